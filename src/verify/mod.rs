//! Models, probes and orders: turns a run into findings.
//!
//! The verdict is `secure` only if no probe is reported and the run's record of its coverage grants it.

mod compaction;
mod ending;
mod findings;
mod fingerprint;
mod first_order;
mod lookahead;
mod paths;
mod stuck;
mod tuples;
mod ungiven;
mod uniformity;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::progress::Progress;
use crate::explain::describe;
use crate::leakage::{Leakage, Session};
use crate::policy::Options;
use crate::policy::{Notion, Policy, Settings, Tolerance};
use crate::prove::Prover;
use crate::report::{Finding, Report, Verdict};
use crate::run::{Checked, Cycle, Design, Ending, Grant, Half};
pub(crate) use compaction::Compaction;
use compaction::SECOND_RUN_FACTOR;
pub(crate) use findings::{FailedProbe, LeakEvent, WitnessObserver};
use findings::{Findings, Groups};
pub(crate) use first_order::{FirstOrder, Sink};
use stuck::{CyclePlace, EarlyStop, RunStatus};
pub(crate) use tuples::{FailedSet, failed_sets};

/// At order 1, a shard takes this many cycles in a row, because a cycle is cheapest after its predecessor.
const CYCLES_PER_PIECE: u64 = 16;

/// Verifies a netlist, or firmware on a core.
pub fn verify(input: &Path, options: &Options, progress: &dyn Progress) -> Result<Report> {
    let (policy, settings) = crate::run::load_policy(input, options)?;
    verify_with(input, policy, settings, progress)
}

pub(crate) fn verify_with(
    input: &Path,
    policy: Policy,
    settings: Settings,
    progress: &dyn Progress,
) -> Result<Report> {
    let started = Instant::now();
    let pool = settings.thread_pool()?;
    let limits = settings.start_limits();
    let design = Design::load_within(input, &policy, &settings, &limits);
    let (design, mut report) = match design {
        Err(error) if !error.is_limit() => return Err(error),
        design => {
            let fingerprint = settings.shard.map(|_| fingerprint::fingerprint(input, &policy, &settings));
            (design, Report::new(input, &settings, fingerprint.transpose()?))
        }
    };
    let Ok(design) = design else {
        report.findings.extend(Finding::of_limit(&limits));
        report
            .findings
            .iter_mut()
            .for_each(|finding| finding.notes.push("The design was still loading.".into()));
        return Ok(report.decide(None));
    };
    let mut report =
        pool.install(|| verify_design(&design, &policy, &settings, limits, progress, None, report))?;
    report.stats.insert("seconds".into(), started.elapsed().as_secs_f64().into());
    Ok(report)
}

/// Verifies a design that is loaded, on the caller's threads. `report` has no result yet.
pub(crate) fn verify_design(
    design: &Design,
    policy: &Policy,
    settings: &Settings,
    limits: Limits,
    progress: &dyn Progress,
    observer: Option<WitnessObserver>,
    mut report: Report,
) -> Result<Report> {
    report.add_to_fingerprint(|| design.netlist().structure());
    if let Design::Firmware(core, _) = design {
        report.cpu = Some(describe::provenance(core));
    }
    let mut verification = Verification {
        history: settings.effort,
        keeps_mask_sums: false,
        design,
        policy,
        settings,
        leakage: Leakage::new(settings),
        prover: prover(settings),
        limits,
        halt: Arc::default(),
        progress,
        observer,
    };
    let blank = report.clone();
    let grant = loop {
        let (grant, stop) =
            verification.limits.guard(&verification.halt, || verification.verify(&mut report))?;
        if verification.limits.is_hit() || !verification.prepare_another_run(&report, stop) {
            break grant;
        }
        report = blank.clone();
    };
    let mut report = verification.confirm_leak(report.decide(grant), &blank)?;
    describe::keep_former_instructions(design, &mut report.findings);
    Ok(report)
}

pub(crate) fn prover(settings: &Settings) -> Prover {
    Prover::new(settings.effort).tolerating(settings.tolerance.map(Tolerance::distance))
}

/// What every part of a verification reads.
struct Verification<'a> {
    design: &'a Design,
    policy: &'a Policy,
    settings: &'a Settings,
    leakage: Leakage,
    prover: Prover,
    /// Multiplies what a collection keeps of the past.
    history: u64,
    /// Masks that go through an adder by themselves count as ranged ones.
    keeps_mask_sums: bool,
    limits: Limits,
    /// Set once a limit is hit.
    halt: Arc<AtomicBool>,
    progress: &'a dyn Progress,
    observer: Option<WitnessObserver<'a>>,
}

impl Verification<'_> {
    /// Says whether a run that gave `report` is worth repeating in another way, and sets that up. Each way is tried once.
    fn prepare_another_run(&mut self, report: &Report, stop: Option<EarlyStop>) -> bool {
        let is_undecided = report.findings.iter().any(|finding| finding.verdict == Verdict::Unknown);
        let has_short_history = self.history < self.settings.effort.saturating_mul(SECOND_RUN_FACTOR);
        if stop == Some(EarlyStop::MaskSums) {
            self.keeps_mask_sums = true;
        } else if is_undecided && self.prover.has_lacked_history() && has_short_history {
            self.history = self.history.saturating_mul(SECOND_RUN_FACTOR);
        } else {
            return false;
        }
        self.prover.forget();
        true
    }

    fn verify(&self, report: &mut Report) -> Result<(Option<Grant>, Option<EarlyStop>)> {
        let mut session = self.start()?;
        let mut status = RunStatus::default();
        let ending = match (self.settings.order, self.settings.notion) {
            (1, Notion::Probing) => self.all_paths(&mut session, report, &mut status)?,
            _ => self.tuples(&mut session, report, &mut status)?,
        };
        report.assumptions = ending::assumptions(self.design, self.settings, self.leakage.words);
        let grant = self.report_ending(&mut session, ending, report)?;
        report.stats.insert("gates".into(), session.sim.program.cell_count().into());
        report.stats.insert("expressions".into(), session.sim.store().sum_count().into());
        report.stats.insert("prover_steps".into(), session.sim.store().steps().into());
        report.stats.extend(session.sim.store().tally().map(|(rule, count)| (rule.into(), count.into())));
        let stop = status.stop;
        self.report_status(status, report);
        Ok((grant, stop))
    }

    fn start(&self) -> Result<Session> {
        let mut session = Session::start(self.design, self.policy, self.settings, &self.leakage)?;
        session.sim.store_mut().halt_on(self.halt.clone());
        if self.keeps_mask_sums {
            session.sim.store_mut().keep_mask_sums();
        }
        Ok(session)
    }

    fn step(&self, session: &mut Session) -> Result<Option<Cycle>> {
        let mut cycle = session.step()?;
        cycle.iter_mut().for_each(|cycle| cycle.ram.retain(|ram| self.policy.probes.allows(ram.name)));
        Ok(cycle)
    }

    /// Hands each cycle to `visit`, until the run ends, a limit is hit or `visit` breaks off.
    fn run(
        &self,
        session: &mut Session,
        report: &mut Report,
        status: &mut RunStatus,
        mut visit: impl FnMut(&mut Session, &Cycle, &mut RunStatus) -> Result<()>,
    ) -> Result<()> {
        self.progress.stage("cycles", session.run.length());
        let mut simulated = 0u64;
        while !(self.limits.is_hit() || status.stop.is_some())
            && let Some(cycle) = self.step(session)?
        {
            report.cycles += u64::from(cycle.checked != Checked::Nothing && cycle.half != Some(Half::Second));
            status.last = Some(CyclePlace::of(&cycle));
            status.ranged_since = session.sim.store().has_ranges().then(Instant::now);
            visit(session, &cycle, status)?;
            status.ranged_since = status.ranged_since.filter(|_| self.limits.reason().is_some());
            simulated = cycle.number + 1;
            self.progress.advance(cycle.is_complete().into());
        }
        report.stats.insert("simulated_cycles".into(), simulated.into());
        Ok(())
    }

    /// `None` if the run was cut short.
    fn end(&self, session: &mut Session, status: &RunStatus) -> Result<Option<Ending>> {
        let is_whole = self.limits.reason().is_none() && status.stop.is_none();
        is_whole.then(|| session.run.finish(&mut session.sim)).transpose()
    }

    fn first_order(
        &self,
        session: &mut Session,
        report: &mut Report,
        status: &mut RunStatus,
    ) -> Result<Option<Ending>> {
        let mut checker = FirstOrder::new(self.leakage, &self.prover, &self.limits, &session.sim);
        let (mut groups, mut compaction) =
            (Groups::new(self.settings.all_causes), Compaction::new(self.history));
        self.run(session, report, status, |session, cycle, status| {
            let Session { sim, labels, .. } = session;
            groups.follow(self.design, sim, cycle);
            let is_ours = self.settings.shard.is_none_or(|shard| shard.owns(cycle.number / CYCLES_PER_PIECE));
            if is_ours && cycle.checked != Checked::Nothing {
                let (design, leakage, prover) = (self.design, self.leakage, &self.prover);
                checker.check(
                    sim,
                    cycle,
                    &mut Findings {
                        groups: &mut groups,
                        design,
                        labels,
                        leakage,
                        prover,
                        observer: self.observer,
                    },
                );
                status.probe = checker.stuck_at.map(|probe| describe::locate(design, sim, cycle, probe));
                status.stop =
                    (self.settings.fail_fast && checker.budget.has_leaked()).then_some(EarlyStop::FailFast);
                if self.limits.reason().is_some() || status.stop.is_some() {
                    return Ok(());
                }
                if cycle.is_complete() {
                    status.finish_cycle(cycle.number);
                }
                let (budget, is_deep) = (&checker.budget, status.deep_from.is_some());
                let may_keep_sums =
                    compaction.has_added_masks() && !self.keeps_mask_sums && !budget.has_leaked();
                status.stop = match is_deep {
                    true if may_keep_sums && budget.has_undecided() => Some(EarlyStop::MaskSums),
                    true if budget.is_exhausted() => Some(EarlyStop::GivenUp),
                    _ => None,
                };
            }
            match compaction.rename(|| self.start(), session, cycle, checker.has_counted())? {
                Some(false) => _ = status.deep_from.get_or_insert(CyclePlace::of(cycle)),
                Some(true) if !checker.budget.has_undecided() => status.deep_from = None,
                _ => {}
            }
            if compaction.collect(session, &mut []) {
                self.prover.forget();
                checker.forget();
                groups.forget();
            }
            Ok(())
        })?;
        groups.report(report);
        self.end(session, status)
    }
}
