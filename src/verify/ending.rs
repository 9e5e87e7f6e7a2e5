//! What a finished run adds to the report: its end, gaps, outputs and assumptions.

use super::Verification;
use crate::base::error::Result;
use crate::cpu::SymbolicControl;
use crate::explain::describe::{self, Wording};
use crate::explain::peripherals::steered_by_peripherals;
use crate::expr::Role;
use crate::leakage::Session;
use crate::policy::{Notion, Scope, Settings};
use crate::prove::{Decision, Goal, Prover};
use crate::report::{End, Finding, Kind, Report, Verdict};
use crate::run::Design;
use crate::run::{
    Captured, Doubt, EarlyEnd, Ending, Gap, Grant, Obstacle, RunEnd, check_output, hex, list_numbers, unshare,
};
use crate::sim::Fault;

impl Verification<'_> {
    /// `ending` is `None` if a limit cut the run short.
    pub(super) fn report_ending(
        &self,
        session: &mut Session,
        ending: Option<Ending>,
        report: &mut Report,
    ) -> Result<Option<Grant>> {
        let Some(mut ending) = ending else {
            let cycle = report.simulated_cycles().unwrap_or(0).saturating_sub(1);
            let reason = self.limits.reason().unwrap_or_default();
            report.end = Some(End { cycle, reason, complete: false, instruction: None });
            return Ok(None);
        };
        if self.policy.outputs.iter().any(|output| output.uniform) {
            self.report_uniformity(session, &mut ending, report)?;
        }
        let Ending { stops, outputs, assumptions, mut coverage, .. } = ending;
        if self.design.firmware().is_none() {
            coverage.checked_cycles = report.cycles;
        }
        coverage.doubt.iter().for_each(|doubt| withdraw_leaks(report, doubt));
        let ends =
            stops.into_iter().map(|stop| report_stop(report, self.design, session, &self.prover, stop));
        coverage.end = ends.reduce(|first, _| first).or(coverage.end);
        report.end = coverage.end.as_ref().map(|end| describe::end(self.design, end));
        report.assumptions.extend(assumptions.into_iter().chain(coverage.unused_parts()));
        outputs.iter().try_for_each(|output| report_output(report, session, output))?;
        let grant = coverage.grant();
        grant.as_ref().err().into_iter().flatten().for_each(|gap| report_gap(report, self.design, gap));
        Ok(grant.ok())
    }
}

/// A leak that needs a probe in a doubtful cycle may lie outside the policy's windows, so it refutes nothing.
pub(super) fn withdraw_leaks(report: &mut Report, doubt: &Doubt) {
    let (mut withdrawn, mut standing) = (Vec::<u64>::new(), Vec::<u64>::new());
    for finding in report.findings.iter_mut().filter(|finding| finding.verdict == Verdict::Leak) {
        let is_doubtful = |cycle: &u64| doubt.contains(*cycle);
        if finding.probe_cycles.iter().any(is_doubtful)
            || !finding.cycles.is_empty() && finding.cycles.iter().all(is_doubtful)
        {
            (finding.verdict, finding.witness, finding.cause) = (Verdict::Unknown, None, None);
            finding.reason = Some(format!("it leaks, but {}", doubt.gap.reason));
            finding.notes.extend(doubt.gap.remedy.clone());
            withdrawn.extend(&finding.cycles);
        } else {
            standing.extend(&finding.cycles);
        }
    }
    withdrawn.sort_unstable();
    standing.sort_unstable();
    let is_withdrawn = |cycle: &mut u64| {
        (doubt.contains(*cycle) || withdrawn.binary_search(cycle).is_ok())
            && standing.binary_search(cycle).is_err()
    };
    report.unknown_cycles.extend(report.leaking_cycles.extract_if(.., is_withdrawn));
}

fn report_gap(report: &mut Report, design: &Design, gap: &Gap) {
    let mut finding = Finding::unknown(Kind::Run, &gap.reason);
    finding.notes.extend(gap.remedy.clone());
    finding.cycles.extend(gap.cycle);
    finding.instruction = gap.pc.and_then(|pc| describe::instruction(design, pc));
    report.findings.push(finding);
}

fn report_stop(
    report: &mut Report,
    design: &Design,
    session: &Session,
    prover: &Prover,
    stop: EarlyEnd,
) -> RunEnd {
    let wording = Wording { store: session.sim.store(), labels: &session.labels };
    let mut finding = match stop.obstacle {
        Obstacle::Control(steering) => control(&wording, prover, steering, report.notion),
        Obstacle::Peripherals(tests) => steered_by_peripherals(design, &tests),
        Obstacle::Memory(fault) => Finding::unknown(Kind::Memory, memory(fault)),
        Obstacle::Trap(reason) => Finding::unknown(Kind::Run, reason),
        Obstacle::Run { reason, option } => {
            Finding { option: option.map(Into::into), ..Finding::unknown(Kind::Run, reason) }
        }
    };
    finding.cycles.push(stop.cycle);
    finding.instruction = stop.pc.and_then(|pc| describe::instruction(design, pc));
    if finding.verdict == Verdict::Leak { &mut report.leaking_cycles } else { &mut report.unknown_cycles }
        .push(stop.cycle);
    let reason = finding.reason.clone().unwrap_or_default();
    report.findings.push(finding);
    RunEnd { cycle: stop.cycle, pc: stop.pc, reason, is_complete: false }
}

fn control(
    wording: &Wording,
    prover: &Prover,
    SymbolicControl { signal, mut members, note, .. }: SymbolicControl,
    notion: Notion,
) -> Finding {
    members.sort_unstable();
    members.dedup();
    let labels = wording.labels_in(&members, |_| true).join("`, `");
    let mut finding =
        Finding::unknown(Kind::Control, format!("{signal} depends on `{labels}`, so the proof stops here"));
    finding.signals.push(signal);
    finding.notes.extend(note.map(Into::into));
    finding.expression = Some(wording.list(&members));
    finding.secrets = wording.labels_in(&members, |role| role == Role::Secret);
    if notion == Notion::Probing
        && let Decision::Leak(witness) = prover.decide(wording.store, &members, Goal::NoSecret)
    {
        finding.verdict = Verdict::Leak;
        wording.explain(&mut finding, &members, &witness);
    }
    finding
}

fn memory(fault: Fault) -> String {
    match fault {
        Fault::Unmapped(address) => {
            format!(
                "a load can read {address:#x}, which lies outside the ELF, the stack, written memory and the policy's places; if it is a device, add it to `peripherals`"
            )
        }
        Fault::TooWide { bits, limit } => {
            format!("the access is too wide to follow: it depends on {bits} bits, and the limit is {limit}")
        }
        Fault::Unrelated => {
            "the access is too wide to follow: it picks among too many unrelated labelled values".into()
        }
        Fault::Volatile => "an access at a symbolic address may reach a fresh place or a peripheral".into(),
        Fault::ReadBack(address) => format!(
            "a load reads the peripheral at {address:#x}, which may give back labelled data that was stored to a peripheral; name its whole word in the policy"
        ),
        Fault::BitBand(address) => {
            format!("a load reads {address:#x}, a bit-band alias that the policy does not name")
        }
    }
}

fn report_output(
    report: &mut Report,
    session: &mut Session,
    Captured { output, shares }: &Captured,
) -> Result<()> {
    let store = session.sim.store_mut();
    let literals: Vec<Vec<_>> = shares
        .iter()
        .map(|share| share.iter().map(|&bit| crate::expr::Expr::literal(store.concrete(bit))).collect())
        .collect();
    let value: Vec<bool> =
        unshare(store, output.sharing, &literals).into_iter().map(|bit| store.concrete(bit)).collect();
    check_output(output, &value)?;
    let numbers = output.sharing.layout().map(|layout| list_numbers(&layout.numbers(&value)));
    let numbers = numbers.or_else(|| output.expect.as_ref()?.notate(&value));
    report.numbers.extend(numbers.map(|numbers| (output.name.clone(), numbers)));
    report.outputs.insert(output.name.clone(), hex(value));
    Ok(())
}

pub(super) fn assumptions(design: &Design, settings: &Settings, words: bool) -> Vec<String> {
    let mut assumptions = design.netlist().assumptions.clone();
    let loose = if words { design.netlist().loose_registers() } else { 0 };
    if loose > 0 {
        assumptions.push(format!("{loose} flip-flops lie in no word, so each is probed alone."));
    }
    match settings.scope {
        Scope::Cycle if settings.order > 1 => {
            assumptions.push("All probes lie in one cycle. This is a weaker verdict than --scope all.".into())
        }
        Scope::Wire if settings.order > 1 => {
            assumptions.push("All probes lie on one wire. This is a weaker verdict than --scope all.".into())
        }
        _ => {}
    }
    assumptions
}
