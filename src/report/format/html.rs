//! One page that works offline: `templates/findings.html`, with its script.
//!
//! The report goes into it as JSON, and the script puts every string into the page as a text node, so no name
//! is ever parsed as markup.

use askama::Template;
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::text::printable;
use crate::report::names::{short, unit};
use crate::report::phrases::{cycle_list, file_and_line, stretches};
use crate::report::{Finding, Instruction, Report, Stop, without_bit};

/// The page stays quick and small however much leaks.
const SHOWN_FINDINGS: usize = 500;
/// Over all findings. Beyond this, a timeline joins cycles that lie close.
const DRAWN_STRETCHES: usize = 60_000;
const LISTED_STRETCHES: usize = 12;

#[derive(Template)]
#[template(path = "findings.html")]
struct FindingsPage {
    json: String,
}

/// The code that the page shows around its findings.
#[derive(Default)]
pub(crate) struct SourceView {
    pub functions: Vec<CodeListing>,
    pub files: Vec<CodeListing>,
}

/// A function or a file.
#[derive(Serialize)]
pub(crate) struct CodeListing {
    pub title: String,
    /// Put before a line's address or number, it gives the name by which findings refer to that line.
    pub prefix: String,
    /// Its address or number, its text, and a remark. `None` stands for lines that are left out.
    pub lines: Vec<Option<[String; 3]>>,
}

fn shown(report: &Report) -> Vec<&Finding> {
    report.ranked().into_iter().take(SHOWN_FINDINGS).collect()
}

/// The instructions that the page marks, and so needs the disassembly around.
pub(crate) fn marked_instructions(report: &Report) -> Vec<&Instruction> {
    shown(report).into_iter().flat_map(instructions).collect()
}

/// The same for source files: each file's name, and a line of it.
pub(crate) fn marked_lines(report: &Report) -> Vec<(&str, usize)> {
    let named = marked_instructions(report).into_iter().filter_map(|at| at.source.as_ref());
    let blamed = shown(report).into_iter().flat_map(blamed_lines);
    blamed.chain(named).filter_map(|source| file_and_line(source)).collect()
}

fn instructions(finding: &Finding) -> impl Iterator<Item = &Instruction> {
    let values = finding.cause.iter().flat_map(|cause| &cause.values);
    finding.culprit().into_iter().chain(values.filter_map(|value| value.instruction.as_ref()))
}

fn sources(at: &Instruction) -> impl Iterator<Item = &String> {
    at.source.iter().chain(at.inlined_at.iter().filter_map(|frame| frame.source.as_ref()))
}

/// The `file:line`s that a finding blames.
fn blamed_lines(finding: &Finding) -> Vec<&String> {
    let probes = finding.signals.iter().take(finding.probe_cycles.len());
    let probes = probes.filter_map(|name| finding.signal_sources.get(name));
    finding
        .source()
        .into_iter()
        .chain(finding.culprit().into_iter().flat_map(sources))
        .chain(probes)
        .collect()
}

/// Joins stretches of cycles across ever wider gaps, until at most `most` are left.
fn coarse(cycles: &[u64], most: usize) -> Vec<[u64; 2]> {
    let (mut runs, mut gap) = (stretches(cycles), 2u64);
    while runs.len() > most {
        runs.dedup_by(|next, run| (next[0].abs_diff(run[1]) <= gap).then(|| run[1] = next[1]).is_some());
        gap = gap.saturating_mul(2);
    }
    runs
}

/// What the script draws: chains of signals that end in one.
fn circuit(finding: &Finding) -> Option<Value> {
    let cause = finding.cause.as_ref()?;
    let node = |stop: &Stop| json!({ "name": short(&stop.signal), "element": stop.element });
    let chains = cause.values.iter().map(|value| {
        let is_own = without_bit(&value.holder.signal) == without_bit(&cause.signal);
        let stops = std::iter::once(&value.holder).filter(|_| !is_own).chain(&value.path);
        json!({
            "value": value.expression,
            "old": value.old,
            "by": value.instruction.as_ref().map(|at| format!("{}  {}", at.pc, at.text)),
            "nodes": stops.map(node).collect::<Vec<_>>(),
        })
    });
    Some(
        json!({ "chains": chains.collect::<Vec<_>>(), "name": cause.short_place(), "element": cause.element }),
    )
}

/// The joint distribution of the witness's bits, or else that of its event.
fn plot(finding: &Finding) -> Option<Value> {
    let witness = finding.witness.as_ref()?;
    let (bits, probabilities) = match finding.cause.as_ref().and_then(|cause| cause.distributions.clone()) {
        Some(counted) => (counted.bits, counted.probabilities),
        None => (
            vec![format!("({})", witness.event)],
            witness.probabilities.map(|holds| vec![1.0 - holds, holds]),
        ),
    };
    let series = [0, 1].map(|side| witness.pairs(side, &witness.secrets[side]).join(", "));
    Some(json!({ "bits": bits, "probabilities": probabilities, "series": series }))
}

fn view(finding: &Finding, most_stretches: usize) -> Value {
    let probes = finding.signals.iter().take(finding.probe_cycles.len());
    let mut units: Vec<&str> =
        finding.main_signal().into_iter().chain(probes).map(|name| unit(name)).collect();
    units.sort_unstable();
    units.dedup();
    let class =
        finding.cause.as_ref().map_or(finding.verdict.to_string(), |cause| cause.mechanism.to_string());
    // Without an instruction, the title names the place.
    let cause = finding.cause.as_ref().filter(|cause| cause.instruction.is_some());
    let writers = instructions(finding).flat_map(|at| at.source.iter().chain([&at.pc]));
    json!({
        "id": finding.id,
        "class": class,
        "accepted": finding.accepted.is_some(),
        "title": finding.title(),
        "place": cause.map(|cause| cause.short_place()).or_else(|| finding.reason.clone()),
        "strength": finding.strength().map(|strength| strength.to_string()),
        "secrets": finding.secrets,
        "units": units,
        "count": finding.cycle_count,
        "cycles": cycle_list(&finding.cycles, LISTED_STRETCHES),
        "stretches": coarse(&finding.cycles, most_stretches),
        "rows": finding.rows(),
        "blamed": finding.culprit().map(|at| &at.pc).into_iter().chain(blamed_lines(finding)).collect::<Vec<_>>(),
        "related": writers.collect::<Vec<_>>(),
        "circuit": circuit(finding),
        "plot": plot(finding),
    })
}

/// Escapes what could hide or reorder text, and cuts what no reader would finish.
fn sanitize(value: &mut Value) {
    const LONGEST: usize = 600;
    match value {
        Value::String(text) if text.chars().nth(LONGEST).is_some() => {
            *text = printable(&text.chars().take(LONGEST).collect::<String>()) + "...";
        }
        Value::String(text) => *text = printable(text),
        Value::Array(items) => items.iter_mut().for_each(sanitize),
        Value::Object(fields) => fields.values_mut().for_each(sanitize),
        _ => {}
    }
}

pub(super) fn page(report: &Report, code: &SourceView) -> String {
    let findings = shown(report);
    let ends = [&report.leaking_cycles, &report.unknown_cycles]
        .map(|cycles| cycles.last().map(|last| last.saturating_add(1)));
    let views: Vec<Value> =
        findings.iter().map(|finding| view(finding, DRAWN_STRETCHES / findings.len())).collect();
    let mut data = json!({
        "verdict": report.verdict,
        "header": report.header(),
        "length": ends.into_iter().fold(report.simulated_cycles(), Option::max).unwrap_or(0).max(report.cycles),
        "leaking": coarse(&report.leaking_cycles, DRAWN_STRETCHES / 10),
        "findings": views,
        "omitted": report.findings.len() - findings.len(),
        "functions": code.functions,
        "files": code.files,
        "outputs": crate::report::finding::named_values(&report.outputs, &report.numbers),
        "assumptions": report.assumptions,
    });
    sanitize(&mut data);
    FindingsPage { json: data.to_string() }.to_string()
}
