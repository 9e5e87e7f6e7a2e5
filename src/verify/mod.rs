//! Models, probes and orders: turns a run into findings.

mod bounds;
mod cause;
mod describe;
mod design;
mod economy;
mod ending;
mod findings;
mod first_order;
mod inspect;
mod limits;
mod observe;
mod recording;
mod state;
mod tuples;
mod uniformity;
mod watch;
mod waves;

use std::path::Path;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::expr::Role;
use crate::policy::{self, Notion, Policy, Settings};
use crate::prove::{Prover, Resharer};
use crate::report::{Finding, Kind, Report};
use crate::run::{Checked, Cycle, Ending, Grant};
use crate::{Options, Progress};
pub(crate) use describe::instruction;
use design::Session;
pub(crate) use design::{Design, provenance};
use economy::Resharing;
pub(crate) use ending::{check_output, describe_end};
use findings::{Findings, Groups};
use first_order::FirstOrder;
pub use inspect::{Outputs, Simulation, Wire};
pub(crate) use limits::{Limits, interrupt, is_interrupted};
use observe::Leakage;
pub(crate) use recording::{Leak, Recording, Seat, Value};
pub(crate) use watch::{Agreement, Bench, Course, Results};

/// At order 1, a shard takes this many cycles in a row, because a cycle is cheapest after its predecessor.
const CYCLES_PER_PIECE: u64 = 16;
/// From this many cycles on, a run is re-shared before the dear methods are tried on a large cone.
const LONG_RUN: u64 = 20;

/// Verifies a netlist, or firmware on a core.
pub fn verify(input: &Path, options: &Options, progress: &dyn Progress) -> Result<Report> {
    let (policy, settings) = policy::load(input, options)?;
    verify_with(input, policy, settings, progress)
}

pub(crate) fn verify_with(
    input: &Path,
    policy: Policy,
    settings: Settings,
    progress: &dyn Progress,
) -> Result<Report> {
    let started = Instant::now();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs.unwrap_or(0)).build();
    let pool = pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
    let limits = Limits::start(&settings);
    let design = Design::load_within(input, &policy, &settings, &limits);
    let (design, mut report) = match design {
        Err(error) if !error.is_limit() => return Err(error),
        design => (design, Report::new(input, &policy, &settings)?),
    };
    let Ok(design) = design else {
        report.findings.extend(limits.finding());
        report
            .findings
            .iter_mut()
            .for_each(|finding| finding.notes.push("The design was still loading.".into()));
        return Ok(report.decide(None));
    };
    report.add_to_fingerprint(|| design.netlist().structure());
    if let Design::Firmware(core, _) = &design {
        report.cpu = Some(provenance(core));
    }
    let job = Job {
        design: &design,
        policy: &policy,
        settings: &settings,
        leakage: Leakage::new(&settings),
        prover: Prover::new(settings.effort),
        limits,
        progress,
    };
    let grant = pool.install(|| job.verify(&mut report))?;
    report.stats.insert("seconds".into(), started.elapsed().as_secs_f64().into());
    Ok(report.decide(grant))
}

/// What every part of a verification reads.
struct Job<'a> {
    design: &'a Design,
    policy: &'a Policy,
    settings: &'a Settings,
    leakage: Leakage,
    prover: Prover,
    limits: Limits,
    progress: &'a dyn Progress,
}

impl Job<'_> {
    fn verify(&self, report: &mut Report) -> Result<Option<Grant>> {
        let mut session = self.design.start(self.policy, self.settings, &self.leakage)?;
        let ending = match (self.settings.order, self.settings.notion) {
            (1, Notion::Probing) => self.first_order(&mut session, report)?,
            _ => self.tuples(&mut session, report)?,
        };
        report.assumptions = ending::assumptions(self.design, self.settings, self.leakage.words);
        let grant = self.report_ending(&mut session, ending, report)?;
        report.stats.insert("gates".into(), session.sim.program.cell_count().into());
        report.stats.insert("expressions".into(), session.sim.store.sum_count().into());
        report.stats.insert("prover_steps".into(), session.sim.store.steps().into());
        report.findings.extend(self.limits.finding());
        Ok(grant)
    }

    fn step(&self, session: &mut Session) -> Result<Option<Cycle>> {
        let mut cycle = session.step()?;
        cycle.iter_mut().for_each(|cycle| cycle.ram.retain(|ram| self.policy.probes.allows(ram.name)));
        Ok(cycle)
    }

    /// Hands each cycle to `visit`, until the run ends or a limit is hit.
    fn run(
        &self,
        session: &mut Session,
        report: &mut Report,
        mut visit: impl FnMut(&mut Session, &Cycle) -> Result<()>,
    ) -> Result<()> {
        self.progress.stage("cycles", session.run.length());
        let mut simulated = 0u64;
        while !self.limits.is_hit()
            && let Some(cycle) = self.step(session)?
        {
            report.cycles += u64::from(cycle.checked != Checked::Nothing);
            visit(session, &cycle)?;
            simulated += 1;
            self.progress.advance(1);
        }
        report.stats.insert("simulated_cycles".into(), simulated.into());
        Ok(())
    }

    /// `None` if a limit cut the run short.
    fn end(&self, session: &mut Session) -> Result<Option<Ending>> {
        self.limits.finding().is_none().then(|| session.run.finish(&mut session.sim)).transpose()
    }

    fn first_order(&self, session: &mut Session, report: &mut Report) -> Result<Option<Ending>> {
        let mut checker = FirstOrder::new(self.leakage, &self.prover, &self.limits, &session.sim);
        checker.economy.resharing = match (session.run.still_to_come(&session.labels), session.run.length()) {
            (None, _) => Resharing::Unavailable,
            (_, Some(..LONG_RUN)) => Resharing::IfUndecided,
            _ => Resharing::IfDeep,
        };
        let reason = "the design leaks earlier, and the budget for listing its later leaks is spent";
        let mut skipped = Finding { option: Some("--effort".into()), ..Finding::unknown(Kind::Run, reason) };
        let (mut groups, mut resharer) = (Groups::new(self.settings.all_causes), None);
        if crate::self_check::is_on() && checker.economy.resharing == Resharing::IfUndecided {
            // Small designs never need it, and only for those is the truth known.
            (checker.economy.resharing, resharer) =
                (Resharing::Begun, Some(Resharer::new(self.settings.effort)));
        }
        self.run(session, report, |session, cycle| {
            if cycle.checked != Checked::Nothing {
                groups.follow(self.design, &session.sim, cycle);
            }
            let is_ours = self.settings.shard.is_none_or(|shard| shard.owns(cycle.number / CYCLES_PER_PIECE));
            let mut check = |checker: &mut FirstOrder, Session { sim, labels, .. }: &mut Session| {
                let (design, leakage, prover) = (self.design, self.leakage, &self.prover);
                checker.check(
                    sim,
                    cycle,
                    &mut Findings { groups: &mut groups, design, labels, leakage, prover },
                )
            };
            if is_ours && cycle.checked != Checked::Nothing {
                if checker.economy.gives_up(&session.sim.store) {
                    skipped.cycles.push(cycle.number);
                    return Ok(());
                }
                while check(&mut checker, session).is_err() {
                    checker.economy.resharing = Resharing::Begun;
                    resharer = self.replay_reshared(session, cycle.number)?;
                }
            }
            resharer.take_if(|resharer| !reshare(resharer, session));
            Ok(())
        })?;
        groups.report(report);
        report.unknown_cycles.extend(&skipped.cycles);
        report.findings.extend((!skipped.cycles.is_empty()).then_some(skipped));
        self.end(session)
    }

    /// Brings a new session to the same cycle, re-sharing on the way for as long as that works.
    fn replay_reshared(&self, session: &mut Session, cycle: u64) -> Result<Option<Resharer>> {
        let mut replay = self.design.start(self.policy, self.settings, &self.leakage)?;
        // What the prover remembers is about this store.
        std::mem::swap(&mut replay.sim.store, &mut session.sim.store);
        *session = replay;
        let mut resharer = Some(Resharer::new(self.settings.effort));
        while self.step(session)?.is_some_and(|reached| reached.number < cycle) {
            resharer.take_if(|resharer| !reshare(resharer, session));
        }
        Ok(resharer)
    }
}

/// Puts the state over new masks after a cycle. That is exact for probes that see at most two cycles in a row.
fn reshare(resharer: &mut Resharer, Session { sim, labels, run }: &mut Session) -> bool {
    let Some(pinned) = run.still_to_come(labels) else { return false };
    let state = sim.state();
    let new_masks = |store: &mut _, concrete: &[bool]| labels.add(store, "reshared", Role::Mask, concrete);
    resharer.reshare(&mut sim.store, &state, &pinned, new_masks).map(|state| sim.set_state(&state)).is_some()
}
