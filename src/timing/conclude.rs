//! Turns the proofs and the search into a report.

use std::time::Instant;

use rayon::prelude::*;

use super::explain::{Inquiry, parting};
use super::group;
use super::report::{
    self, Explanation, FailedRuns, LabelValues, Method, Parting, Stats, Stop, TimeClass, TimingReport,
};
use super::search::TimingSearch;
use super::space::join;
use super::validity::ALL_ROLES;
use super::walk::{Halt, Walk};
use super::{Analysis, Deadline, Machine};
use crate::base::error::{Result, bail};
use crate::cohort::ShareValues;
use crate::policy::{LabelRole, Policy};
use crate::report::Verdict;
use crate::run::check_output;
use crate::run::{Termination, hex};
use crate::sim::Trit;

/// Classes are replayed, to see where they part, for at most this many cycles in all.
const REPLAYED_CYCLES: u64 = 100_000;
const MOST_PARTINGS: u64 = 64;

/// Whether there are outputs, and the first input has the policy's own values. The constraints may have changed them.
fn shows_outputs(machine: &Machine) -> bool {
    !machine.boot.places.outputs.is_empty() && machine.space.as_stated(machine.first.clone()) == machine.first
}

fn outputs(machine: &Machine, deadline: Deadline) -> Result<LabelValues> {
    let mut walk = machine.replay(&machine.first, deadline);
    let has_finished = shows_outputs(machine) && walk.run() == Halt::Ended(Termination::Finished);
    if has_finished { outputs_of(machine, &walk) } else { Ok(LabelValues::new()) }
}

/// The outputs of the first input's finished run, which must be those that the policy expects.
pub(super) fn outputs_of(machine: &Machine, walk: &Walk<impl ShareValues<Trit>>) -> Result<LabelValues> {
    let mut values = LabelValues::new();
    for (output, shares) in machine.boot.places.outputs.iter().filter(|_| shows_outputs(machine)) {
        let bits =
            |share: &Vec<_>| share.iter().map(|&bit| walk.core.content(bit).value() == Some(true)).collect();
        let value = join(output.sharing, &shares.iter().map(bits).collect::<Vec<_>>(), false);
        check_output(output, &value)?;
        values.insert(output.name.clone(), hex(value));
    }
    Ok(values)
}

fn assumptions(machine: &Machine, policy: &Policy, analysis: &Analysis) -> Vec<String> {
    let mut assumptions = vec!["RAM is synchronous, has no wait states and no cache.".to_owned()];
    assumptions.push("Each run starts from reset.".to_owned());
    assumptions.extend(machine.core.profile.assumptions.iter().cloned());
    assumptions.extend(crate::run::moved_points(machine.firmware, machine.run));
    if !machine.core.has_trace {
        assumptions.push(
            "The netlist has no instruction trace, so windows and instructions go by the fetches.".into(),
        );
    }
    if !policy.constraints.is_empty() {
        assumptions.push("Only inputs that satisfy the policy's constraints count.".to_owned());
    }
    for proof in analysis.attempts.iter().filter(|it| it.obstacle.is_none() && analysis.proof().is_some()) {
        assumptions.extend(proof.past_window.then(|| {
            format!("The proof ends in cycle {}, where no path leads to a window any more.", proof.elapsed)
        }));
        assumptions.extend(proof.coverage.unused_parts().chain(proof.coverage.peripherals.clone()));
        assumptions.extend(proof.may_stray.then(|| {
            "Memory fills each aligned 16 KiB that the program uses; no sampled load fell outside the ELF.".to_owned()
        }));
    }
    assumptions
}

fn add_search(
    report: &mut TimingReport,
    machine: &Machine,
    search: &TimingSearch,
    deadline: Deadline,
    started: Instant,
) -> Result<()> {
    let TimingSearch { findings, work, .. } = search;
    report.search = Some(match (search.exhaustive, search.timed_out) {
        (true, _) => Stop::Exhausted,
        (false, true) => Stop::Limit,
        (false, false) => Stop::Settled,
    });
    report.stats.runs = work.runs;
    report.stats.simulated_cycles = work.cycles;
    report.stats.search_seconds = work.time.as_secs_f64();
    report.stats.seconds_to_last_class =
        findings.last_class_at.map_or(0.0, |at| (at - started).as_secs_f64());
    let failures = findings.failures.iter().map(|failures| FailedRuns {
        kind: report::kind(failures.outcome.end),
        runs: failures.runs,
        reason: failures.outcome.end.describe(failures.outcome.elapsed),
        example: machine.space.show(&failures.example, ALL_ROLES),
        instruction: machine.instruction(failures.outcome.pc),
    });
    report.failures = failures.collect();
    let Some(best) = findings.groups.first() else { return Ok(()) };
    let classes = best.classes(report.epsilon);
    let class = |class: &group::Class| TimeClass {
        cycles: class.lowest,
        max_cycles: class.highest,
        runs: class.runs,
        secrets: machine.space.show(class.example, &[LabelRole::Secret]),
        parts_at: None,
    };
    report.classes = classes.iter().map(class).collect();
    report.public = machine.space.show(classes[0].example, &[LabelRole::Public]);
    report.least_gap = classes.windows(2).map(|pair| pair[1].lowest - pair[0].highest).min();
    report.bits = Some((classes.len() as f64).log2());
    if report.proof.is_none() {
        machine.progress.stage("explaining", None);
        explain(report, machine, search, &classes, deadline)?;
    }
    Ok(())
}

fn explain(
    report: &mut TimingReport,
    machine: &Machine,
    search: &TimingSearch,
    classes: &[group::Class],
    deadline: Deadline,
) -> Result<()> {
    // The other simulator must agree, on the runs that the verdict rests on.
    for class in classes.iter().take(2) {
        let mut walk = machine.replay(class.example, deadline);
        if walk.run() != Halt::OutOfTime && walk.driver.counted != class.lowest {
            bail!(
                "a run took {} cycles, but {} in its replay; this is a bug in aleak",
                class.lowest,
                walk.driver.counted
            );
        }
    }
    let longest = search.findings.longest.unwrap_or(1);
    let pairs = classes.par_windows(2).take((REPLAYED_CYCLES / longest).clamp(1, MOST_PARTINGS) as usize);
    let partings: Vec<_> =
        pairs.map(|pair| parting(machine, [pair[0].example, pair[1].example], deadline)).collect();
    for (class, parting) in report.classes.iter_mut().skip(1).zip(partings) {
        class.parts_at = parting.map(|(cycle, pc)| Parting { cycle, instruction: machine.instruction(pc) });
    }
    let mut inquiry = Inquiry::new(machine, search.cutoff(), deadline);
    if machine.space.has(LabelRole::Mask) {
        let dependence = inquiry.mask_dependence(classes);
        report.bits = report.bits.filter(|_| matches!(dependence, Some(None)));
        report.notes.extend(dependence.is_none().then(|| "No time was left to try other masks.".to_owned()));
        report.varies_with_masks = dependence.flatten();
    }
    if let [_, second, ..] = &report.classes[..] {
        report.explanation =
            Some(Explanation { parting: second.parts_at.clone(), separation: inquiry.separate(classes) });
    } else if report.varies_with_masks.is_none() {
        report.notes.extend(advice(search, &classes[0]));
    }
    Ok(())
}

/// What a user can make of one class without a proof.
fn advice(search: &TimingSearch, class: &group::Class) -> Option<String> {
    let (lowest, highest) = search.findings.extremes?;
    if class.lowest != class.highest {
        Some("The count does depend on the secrets, but by no more than --epsilon.".to_owned())
    } else if lowest != highest {
        Some(format!(
            "The count varies with what is not secret, from {lowest} to {highest} cycles. To prove one case, make \
             what steers the run [[fixed]]."
        ))
    } else {
        let note =
            "Runs differ in their fetches or handshakes but not in their counts. A cache would show that.";
        (!search.lockstep && search.findings.failures.is_empty()).then(|| note.to_owned())
    }
}

pub(super) fn report(
    machine: &Machine,
    policy: &Policy,
    mut analysis: Analysis,
    deadline: Deadline,
    started: Instant,
) -> Result<TimingReport> {
    let (proof, assumptions) =
        (analysis.proof().map(|(method, _)| method), assumptions(machine, policy, &analysis));
    let exhausted = analysis.exhausted.take().filter(|_| proof == Some(Method::Exhaustion));
    let furthest = analysis.attempts.iter_mut().max_by_key(|it| (it.obstacle.is_none(), it.elapsed));
    let furthest = furthest.expect("a proof is always attempted");
    let end =
        exhausted.as_ref().unwrap_or(&furthest.coverage).end.as_ref().expect("each attempt comes to an end");
    let blank = TimingReport::new(
        machine.settings,
        crate::explain::describe::provenance(machine.core),
        crate::explain::describe::end(machine.design, end),
    );
    let mut report = TimingReport {
        verdict: if proof.is_some() { Verdict::Secure } else { Verdict::Unknown },
        proof,
        bits: proof.map(|_| 0.0),
        public: machine.space.show(&machine.first, &[LabelRole::Public]),
        secret_addresses: std::mem::take(&mut furthest.accesses),
        secret_addresses_before: furthest.obstacle.as_ref().map(|obstacle| obstacle.cycle),
        outputs: furthest.outputs.take().map_or_else(|| outputs(machine, deadline), Ok)?,
        assumptions,
        stats: Stats { gates: machine.program.cell_count(), ..Stats::default() },
        ..blank
    };
    let cycles = furthest.counted;
    if let Some(search) = &analysis.search {
        add_search(&mut report, machine, search, deadline, started)?;
    } else {
        let secrets = machine.space.show(&machine.first, &[LabelRole::Secret]);
        report.classes.push(TimeClass { cycles, max_cycles: cycles, runs: 0, secrets, parts_at: None });
    }
    match proof {
        Some(Method::Exhaustion) => {}
        Some(_) => {
            report.search = report.search.filter(|_| analysis.attempts.iter().any(|it| it.past_window))
        }
        None => {
            report.verdict = if report.classes.len() > 1 { Verdict::Leak } else { Verdict::Unknown };
            let doubt = "The proof rests on something that the runs do not bear out, so it does not count.";
            let is_withdrawn = analysis.attempts.iter().any(|attempt| attempt.obstacle.is_none());
            report.notes.extend(is_withdrawn.then(|| doubt.to_owned()));
            report.obstacles = analysis.attempts.into_iter().filter_map(|attempt| attempt.obstacle).collect();
        }
    }
    Ok(report)
}
