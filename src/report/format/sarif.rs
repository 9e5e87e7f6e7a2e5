//! The findings as SARIF 2.1.0, for code scanning and editors.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::text::printable;
use crate::report::phrases::file_and_line;
use crate::report::{Finding, Instruction, Kind, Mechanism, Report, Verdict, to_json};

const LAST_COLUMN: usize = 200;

/// A kind of finding. GitHub's code scanning shows these texts above each alert.
struct SarifRule {
    id: &'static str,
    title: &'static str,
    meaning: &'static str,
    remedy: &'static str,
}

const RULES: [SarifRule; 6] = [
    SarifRule {
        id: "value",
        title: "A settled value depends on a secret",
        meaning: "A wire or a word settles to a value whose distribution differs between two secrets.",
        remedy: "Change the masking, or the order of the operations, so that no intermediate value is unmasked.",
    },
    SarifRule {
        id: "overwrite",
        title: "An old and a new value together depend on a secret",
        meaning: "One value replaces another in a register, in memory or on a bus, and the change shows a secret.",
        remedy: "Put something unrelated there in between. In assembly, `aleak harden` does that.",
    },
    SarifRule {
        id: "glitch",
        title: "Values that can pass a gate together depend on a secret",
        meaning: "Before a wire settles it can show several of its inputs, and together they show a secret.",
        remedy: "Add a register before the values meet. In firmware, clear or rename registers, or run `aleak harden`.",
    },
    SarifRule {
        id: "control",
        title: "Control flow depends on a secret",
        meaning: "A fetch address or a bus handshake depends on a secret. Nothing after it was checked.",
        remedy: "Compute both ways, and choose between the results without a branch.",
    },
    SarifRule {
        id: "leak",
        title: "A set of probes breaks the property that was checked",
        meaning: "What several probes see together, or the shares of an output, does not have the property asked for.",
        remedy: "Refresh the shares that the probes combine with a fresh mask, or use more shares.",
    },
    SarifRule {
        id: "unknown",
        title: "A part of the run was neither proved nor refuted",
        meaning: "The run hit a limit, or did not cover what its policy describes. It may or may not leak.",
        remedy: "Follow the reason in the message, which names the limit or the gap.",
    },
];

impl SarifRule {
    fn is_leak(&self) -> bool {
        self.id != "unknown"
    }

    fn level(&self) -> &'static str {
        if self.is_leak() { "error" } else { "warning" }
    }

    fn descriptor(&self) -> Value {
        json!({
            "id": self.id,
            "name": self.id,
            "shortDescription": { "text": self.title },
            "fullDescription": { "text": self.meaning },
            "help": { "text": self.remedy, "markdown": self.remedy },
            "defaultConfiguration": { "level": self.level() },
            "properties": {
                "tags": ["security", "external/cwe/cwe-1300"],
                // A leak has a checked witness.
                "precision": if self.is_leak() { "very-high" } else { "low" },
                "problem.severity": self.level(),
                // GitHub calls these scores high and medium.
                "security-severity": if self.is_leak() { "7.0" } else { "4.0" },
            },
        })
    }
}

fn rule(finding: &Finding) -> usize {
    match (finding.verdict, finding.cause.as_ref().map(|cause| cause.mechanism)) {
        (Verdict::Leak, Some(Mechanism::Value)) => 0,
        (Verdict::Leak, Some(Mechanism::Overwrite)) => 1,
        (Verdict::Leak, Some(Mechanism::Glitch)) => 2,
        (Verdict::Leak, None) if finding.kind == Kind::Control => 3,
        (Verdict::Leak, None) => 4,
        _ => 5,
    }
}

/// In SARIF's plain text, braces are placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

/// Relative to `root` where the file lies under it, since code scanning wants repository paths.
fn uri(file: &str, root: Option<&Path>) -> String {
    let path = Path::new(file);
    let path = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.to_string_lossy().bytes().map(encode).collect();
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}

/// GitHub wants all four bounds. The length of the line is not known here, so the region ends at a column that few
/// lines reach, and viewers cut it to the line.
fn whole_line(file: &str, line: usize, root: Option<&Path>) -> Value {
    let region = json!({ "startLine": line, "startColumn": 1, "endLine": line, "endColumn": LAST_COLUMN });
    json!({ "artifactLocation": { "uri": uri(file, root) }, "region": region })
}

fn physical(source: &str, root: Option<&Path>) -> Option<Value> {
    file_and_line(source).map(|(file, line)| whole_line(file, line, root))
}

fn related(finding: &Finding, root: Option<&Path>) -> Vec<Value> {
    let callers = finding.culprit().into_iter().flat_map(|at| &at.inlined_at);
    let callers = callers.filter_map(|frame| Some((frame.source.as_ref()?, "inlined here".to_owned())));
    let values = finding.cause.iter().flat_map(|cause| &cause.values);
    let writers = values.filter_map(|value| {
        let Instruction { source, text, .. } = value.instruction.as_ref()?;
        Some((source.as_ref()?, format!("`{text}` puts {} into {}", value.expression, value.holder.signal)))
    });
    let signals = finding.signals.iter().take(finding.probe_cycles.len().max(1));
    let signals =
        signals.filter_map(|name| Some((finding.signal_sources.get(name)?, format!("signal {name}"))));
    let location = |(id, (source, what)): (usize, (&String, String))| {
        Some(
            json!({ "id": id, "physicalLocation": physical(source, root)?, "message": message(&printable(&what)) }),
        )
    };
    callers.chain(writers).chain(signals).enumerate().filter_map(location).collect()
}

pub(super) fn log(report: &Report, root: Option<&Path>) -> String {
    // GitHub does not read `suppressions`, and would open an alert for each accepted leak among the results.
    let (accepted, open): (Vec<_>, Vec<_>) =
        report.ranked().into_iter().partition(|it| it.accepted.is_some());
    let results: Vec<Value> = open.into_iter().map(|finding| result(report, finding, root)).collect();
    let entry =
        |leak: &Finding| json!({ "id": leak.id, "what": printable(&leak.title()), "reason": leak.accepted });
    let rules: Vec<Value> = RULES.iter().map(SarifRule::descriptor).collect();
    let version = env!("CARGO_PKG_VERSION");
    to_json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "aleak", "version": version, "semanticVersion": version, "rules": rules } },
            "results": results,
            "properties": {
                "verdict": report.verdict,
                "setup": report.setup(),
                "end": report.end,
                "assumptions": report.assumptions,
                "accepted": accepted.into_iter().map(entry).collect::<Vec<_>>(),
            },
        }],
    }))
}

fn result(report: &Report, finding: &Finding, root: Option<&Path>) -> Value {
    let place = finding.source().and_then(|source| physical(source, root));
    json!({
        "ruleId": RULES[rule(finding)].id,
        "ruleIndex": rule(finding),
        "level": RULES[rule(finding)].level(),
        "message": message(&format!("{}.\n{}", printable(&finding.heading()), finding.details())),
        "locations": [{ "physicalLocation": place.unwrap_or_else(|| whole_line(&report.input, 1, root)) }],
        "relatedLocations": related(finding, root),
        // GitHub reads only the second, by which it follows an alert from one commit to the next.
        "partialFingerprints": { "aleak/v1": finding.id, "primaryLocationLineHash": format!("{}:1", finding.id) },
    })
}
