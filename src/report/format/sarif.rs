//! The findings as SARIF 2.1.0, for code scanning and editors.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::text::printable;
use crate::report::phrases::file_and_line;
use crate::report::{Finding, Instruction, Kind, Mechanism, Report, Verdict, to_json};

const RULES: [(&str, &str); 6] = [
    ("value", "A settled value depends on a secret"),
    ("overwrite", "An old and a new value together depend on a secret"),
    ("glitch", "Values that can pass a gate together depend on a secret"),
    ("control", "Control flow depends on a secret"),
    ("leak", "A set of probes breaks the property that was checked"),
    ("unknown", "A part of the run was neither proved nor refuted"),
];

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

fn physical(source: &str, root: Option<&Path>) -> Option<Value> {
    let (file, line) = file_and_line(source)?;
    Some(json!({ "artifactLocation": { "uri": uri(file, root) }, "region": { "startLine": line } }))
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
    let rules = RULES.map(|(id, text)| {
        json!({
            "id": id,
            "shortDescription": { "text": text },
            "properties": { "tags": ["security", "external/cwe/cwe-1300"] },
        })
    });
    let results: Vec<Value> =
        report.ranked().into_iter().map(|finding| result(report, finding, root)).collect();
    to_json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "aleak", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": results,
            "properties": { "verdict": report.verdict, "setup": report.setup(), "end": report.end, "assumptions": report.assumptions },
        }],
    }))
}

fn result(report: &Report, finding: &Finding, root: Option<&Path>) -> Value {
    let place = finding.source().and_then(|source| physical(source, root));
    let place = place.unwrap_or_else(|| json!({ "artifactLocation": { "uri": uri(&report.input, root) } }));
    let mut result = json!({
        "ruleId": RULES[rule(finding)].0,
        "ruleIndex": rule(finding),
        "level": if finding.verdict == Verdict::Leak { "error" } else { "warning" },
        "message": message(&format!("{}.\n{}", printable(&finding.heading()), finding.details())),
        "locations": [{ "physicalLocation": place }],
        "relatedLocations": related(finding, root),
        "partialFingerprints": { "aleak/v1": finding.id },
    });
    if report.baseline.is_some() {
        let suppression =
            |reason| json!({ "kind": "external", "status": "accepted", "justification": reason });
        result["suppressions"] = finding.accepted.iter().map(suppression).collect();
    }
    result
}
