//! The findings as SARIF 2.1.0, for code scanning and editors.

use serde_json::{Value, json};

use super::phrases::file_and_line;
use super::{Finding, Instruction, Kind, Mechanism, Report, Verdict};
use crate::base::text::printable;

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

/// Relative to the working directory where the file lies under it, since code scanning wants repository paths.
fn uri(file: &str) -> String {
    let path = std::path::Path::new(file);
    let here = std::env::current_dir().ok();
    let path = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.to_string_lossy().bytes().map(encode).collect();
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}

fn physical(source: &str) -> Option<Value> {
    let (file, line) = file_and_line(source)?;
    Some(json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": line } }))
}

fn related(finding: &Finding) -> Vec<Value> {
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
            json!({ "id": id, "physicalLocation": physical(source)?, "message": message(&printable(&what)) }),
        )
    };
    callers.chain(writers).chain(signals).enumerate().filter_map(location).collect()
}

impl Report {
    pub(crate) fn to_sarif(&self) -> String {
        let rules = RULES.map(|(id, text)| {
            json!({
                "id": id,
                "shortDescription": { "text": text },
                "properties": { "tags": ["security", "external/cwe/cwe-1300"] },
            })
        });
        let results: Vec<Value> = self.ranked().into_iter().map(|finding| self.result(finding)).collect();
        super::to_json(&json!({
            "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "aleak", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
                "results": results,
                "properties": { "verdict": self.verdict, "setup": self.setup(), "end": self.end, "assumptions": self.assumptions },
            }],
        }))
    }

    fn result(&self, finding: &Finding) -> Value {
        let place = finding.source().and_then(|source| physical(source));
        let place = place.unwrap_or_else(|| json!({ "artifactLocation": { "uri": uri(&self.input) } }));
        let mut result = json!({
            "ruleId": RULES[rule(finding)].0,
            "ruleIndex": rule(finding),
            "level": if finding.verdict == Verdict::Leak { "error" } else { "warning" },
            "message": message(&format!("{}.\n{}", printable(&finding.heading()), finding.details())),
            "locations": [{ "physicalLocation": place }],
            "relatedLocations": related(finding),
            "partialFingerprints": { "aleak/v1": finding.id },
        });
        if self.baseline.is_some() {
            let suppression =
                |reason| json!({ "kind": "external", "status": "accepted", "justification": reason });
            result["suppressions"] = finding.accepted.iter().map(suppression).collect();
        }
        result
    }
}
