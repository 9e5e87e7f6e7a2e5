//! Compares `aleak` with the oracle on one circuit, and shrinks a disagreement.

use std::fs;

use crate::circuit::{Circuit, Role, Signal};
use crate::common::{Outcome, Report, Sandbox};
use crate::files::{self, DESIGN};
use crate::oracle::{Oracle, Verdict};
use crate::setting::Setting;

pub fn verify(circuit: &Circuit, arguments: &str) -> Outcome {
    let sandbox = Sandbox::new();
    files::write(circuit, &sandbox);
    sandbox.verify(&format!("{DESIGN} {arguments}"))
}

/// Panics with the files of a shrunk circuit unless `aleak` agrees with the oracle. Returns whether it leaks.
pub fn assert_agreement(circuit: &Circuit, setting: Setting, oracle: &mut Oracle) -> bool {
    let expected = oracle.judge(circuit, setting);
    let Some((symptom, _)) = disagreement(circuit, setting, &expected) else { return expected.leaks };
    let examine = |circuit: &Circuit| {
        let mut oracle = Oracle::new(circuit);
        let asks_uniformity = circuit.output.iter().filter(|output| output.must_be_uniform);
        if asks_uniformity.into_iter().any(|output| !oracle.is_sharing(circuit, output)) {
            return None;
        }
        disagreement(circuit, setting, &oracle.judge(circuit, setting)).filter(|(other, _)| *other == symptom)
    };
    let small = shrink(circuit.clone(), |circuit| examine(circuit).is_some());
    let details = examine(&small).map(|(_, details)| details).unwrap_or_default();
    panic!("{symptom}\n{}\n{details}", keep(&small));
}

/// The verdict on the probes, which is all that the oracle defines. Random logic often leaves a secret unused, holds a
/// reset or mixes instances, and such a run is `unknown` even though each of its probes is proved.
pub fn of_probes(report: &Report) -> &str {
    const STIMULUS: [&str; 4] =
        ["nothing was proved", "no share of", "stays in reset", "from different instances"];
    let is_about_stimulus = |finding: &serde_json::Value| {
        finding["kind"] == "run"
            && STIMULUS.iter().any(|phrase| finding["reason"].to_string().contains(phrase))
    };
    if report.findings().iter().all(is_about_stimulus) && report.verdict() != "leak" {
        "secure"
    } else {
        report.verdict()
    }
}

/// The symptom, and what each side said.
fn disagreement(circuit: &Circuit, setting: Setting, expected: &Verdict) -> Option<(&'static str, String)> {
    let outcome = verify(circuit, &format!("{} {}", setting.arguments(), setting.environment));
    let symptom = match outcome.try_report() {
        None => "no report",
        Some(report) if of_probes(&report) == "secure" && expected.leaks => "a missed leak",
        Some(report) if report.verdict() == "leak" && !expected.leaks => "a false alarm",
        Some(report) if of_probes(&report) == "unknown" || !report.unknown_cycles().is_empty() => "undecided",
        Some(report) if report.checked_cycles() != circuit.checked.clone().count() as u64 => {
            "a wrong count of cycles"
        }
        Some(report)
            if compares_cycles(circuit, setting) && report.leaking_cycles() != expected.leaking_cycles =>
        {
            "wrong leaking cycles"
        }
        Some(_) => return None,
    };
    Some((symptom, format!("expected {expected:?}\n{outcome}")))
}

/// The model does not say whether an output that is not uniform counts as a leaking cycle.
fn compares_cycles(circuit: &Circuit, setting: Setting) -> bool {
    setting.lists_cycles() && !circuit.output.as_ref().is_some_and(|output| output.must_be_uniform)
}

/// Leaves the circuit's files on disk, and describes it.
pub fn keep(circuit: &Circuit) -> String {
    let sandbox = Sandbox::new();
    files::write(circuit, &sandbox);
    let folder = sandbox.keep();
    let read = |name| fs::read_to_string(folder.join(name)).expect("a file just written");
    let cells: Vec<String> =
        circuit.cells.iter().enumerate().map(|(index, cell)| format!("{index}: {cell:?}")).collect();
    let (policy, design) = (read("design.aleak.toml"), read(DESIGN));
    format!("files in {}\n{}\n{:?}\n{policy}\n{design}", folder.display(), cells.join("\n"), circuit.output)
}

pub fn shrink(mut circuit: Circuit, still_fails: impl Fn(&Circuit) -> bool) -> Circuit {
    while let Some(smaller) = simplifications(&circuit).into_iter().find(&still_fails) {
        circuit = smaller;
    }
    circuit
}

fn simplifications(circuit: &Circuit) -> Vec<Circuit> {
    let mut smaller = vec![];
    let mut add = |change: &dyn Fn(&mut Circuit)| {
        let mut changed = circuit.clone();
        change(&mut changed);
        smaller.push(changed);
    };
    for (index, cell) in circuit.cells.iter().enumerate().rev() {
        let is_later = |signal: &Signal| matches!(*signal, Signal::Cell { cell, .. } if cell >= index);
        add(&|circuit| circuit.remove_cell(index, &[Signal::Constant(false)]));
        for operand in cell.operands.iter().filter(|word| !word.iter().any(is_later)) {
            add(&|circuit| circuit.remove_cell(index, operand));
        }
    }
    for index in 0..circuit.labels.len() {
        add(&|circuit| drop(circuit.labels.remove(index)));
    }
    let (first, last) = (*circuit.checked.start(), *circuit.checked.end());
    if first < last && circuit.output.is_none() {
        add(&|circuit| circuit.checked = first + 1..=last);
        add(&|circuit| circuit.checked = first..=last - 1);
    }
    // With no secret, the verdict is rightly `unknown`.
    smaller.retain(|circuit| circuit.labels.iter().any(|label| label.role == Role::Secret));
    smaller
}
