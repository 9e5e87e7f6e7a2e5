//! Proves that no fetch address, no handshake and so no cycle count depends on a label.
//!
//! Three-valued simulation takes linear time whatever the program computes. The symbolic run is exact where
//! that is too coarse, but its expressions may outgrow their budget.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{LabelValues, Method, ProofObstacle, SecretAccess};
use super::validity::ALL_ROLES;
use super::walk::{Halt, InFlight, Walk};
use super::{Deadline, Machine};
use crate::base::error::Result;
use crate::cohort::ShareValues;
use crate::cpu::Request;
use crate::expr::{Expr, Sum};
use crate::policy::{LabelRole, Policy};
use crate::run::{self, Coverage, FirmwareRun, Gap, Grant, Labels, Run, RunEnd, Termination};
use crate::sim::{Program, Simulator, Stability, Trit};

const MOST_EXPRESSIONS: usize = 1 << 20;
const CYCLES_A_REPORT: u64 = 1024;

/// How far one method got.
pub(super) struct ProofAttempt {
    pub method: Method,
    pub coverage: Coverage,
    /// It has one of the two.
    pub grant: Option<Grant>,
    pub obstacle: Option<ProofObstacle>,
    /// The cycles that it followed, and those of them in the window.
    pub elapsed: u64,
    pub counted: u64,
    /// What a proof takes for granted, which a search can at least put to the test.
    pub past_window: bool,
    pub may_stray: bool,
    pub accesses: Vec<SecretAccess>,
    /// If it has replayed the first input to its end, which spares the report another replay.
    pub outputs: Option<LabelValues>,
}

impl ProofAttempt {
    /// `labels` steer the signal at which the run ended, if it did.
    fn new(machine: &Machine, method: Method, coverage: Coverage, labels: Vec<String>) -> Self {
        let (grant, end) = (coverage.grant(), coverage.end.as_ref().expect("each attempt comes to an end"));
        let obstacle = grant.as_ref().err().map(|gaps| {
            let gap = gaps.first().filter(|gap| end.is_complete || gap.reason == end.reason);
            let reason = gap.map_or(end.reason.clone(), |gap| match &gap.remedy {
                Some(remedy) => format!("{}. {}", gap.reason, remedy.trim_end_matches('.')),
                None => gap.reason.clone(),
            });
            let pc = gap.and_then(|gap| gap.pc).or(end.pc).unwrap_or_default();
            let cycle = gap.and_then(|gap| gap.cycle).unwrap_or(end.cycle);
            ProofObstacle { method, reason, labels, cycle, instruction: machine.instruction(pc) }
        });
        Self {
            method,
            grant: grant.ok(),
            obstacle,
            elapsed: end.cycle,
            counted: 0,
            past_window: false,
            may_stray: false,
            accesses: Vec::new(),
            outputs: None,
            coverage,
        }
    }
}

/// The loads and stores whose address may depend on a secret: how often, and on which labels.
#[derive(Default)]
struct Accesses(BTreeMap<(u32, bool), (u64, BTreeSet<String>)>);

impl Accesses {
    fn note(&mut self, machine: &Machine, pipeline: &InFlight, request: Request) -> &mut BTreeSet<String> {
        let stores = request == Request::Store;
        let is_access = |&pc: &u32| {
            let disassembled = || machine.firmware.disassemble(pc).map(|instruction| instruction.text);
            self.0.contains_key(&(pc, stores))
                || disassembled().is_some_and(|text| {
                    let is_store = ["s", "c.s", "push"].iter().any(|start| text.starts_with(start));
                    text.contains(['(', '[', '{']) && is_store == stores
                })
        };
        let pc = pipeline.at_work().find(is_access).unwrap_or(pipeline.culprit(true));
        let (times, labels) = self.0.entry((pc, stores)).or_default();
        *times += 1;
        labels
    }

    fn list(self, machine: &Machine) -> Vec<SecretAccess> {
        let access = |((pc, store), (times, labels)): (_, (_, BTreeSet<String>))| SecretAccess {
            instruction: machine.instruction(pc),
            store,
            times,
            labels: labels.into_iter().collect(),
        };
        self.0.into_iter().map(access).collect()
    }
}

/// Every labelled bit is unknown, unless the constraints leave it one value.
fn unknowns<'m>(machine: &'m Machine) -> impl ShareValues<Trit> + 'm {
    move |number: usize, _| {
        let Machine { boot, space, validity, first, .. } = machine;
        let (label, shares) = &boot.places.labels[number];
        let Some(position) = space.position_of(number) else {
            return machine.known(first, number, 0);
        };
        let (field, rules) = (&space.fields[position], &validity.rules[position]);
        let forced = |bit| rules.forced(bit).filter(|_| label.shares.len() == 1);
        let bits = (0..field.bits).map(|bit| forced(bit).map_or(Trit::of_label(number), Trit::known));
        vec![bits.collect(); shares.len()]
    }
}

/// The names of the labels that `trit` may depend on, if they have one of the roles.
fn labels_in(machine: &Machine, trit: Trit, roles: &[LabelRole]) -> Vec<String> {
    let labels = machine.boot.places.labels.iter().map(|(label, _)| label).enumerate();
    let labels = labels.filter(|(number, label)| roles.contains(&label.role) && trit.may_depend_on(*number));
    labels.map(|(_, label)| label.name.clone()).collect()
}

fn depends(signal: &str, labels: &[String]) -> String {
    if labels.is_empty() {
        return format!(
            "{signal} depends on a peripheral; `aleak verify` lists the entries to add to the policy"
        );
    }
    format!("{signal} may depend on `{}`", labels.join("`, `"))
}

/// The labels on which a walk stopped.
fn steering(machine: &Machine, halt: &Halt) -> Vec<String> {
    match *halt {
        Halt::Steered { unknown, .. } | Halt::Scattered(unknown) => labels_in(machine, unknown, ALL_ROLES),
        Halt::Ended(_) | Halt::OutOfTime => Vec::new(),
    }
}

/// What a walk covered up to its `halt`.
pub(super) fn coverage(
    machine: &Machine,
    walk: &mut Walk<impl ShareValues<Trit>>,
    halt: &Halt,
) -> Result<Coverage> {
    let (cycle, mut pc) = (walk.driver.elapsed, walk.pipeline.culprit(true));
    let reason = match halt {
        Halt::Ended(Termination::Finished | Termination::Early) => {
            let coverage = walk.conclude();
            if coverage.end.as_ref().is_some_and(|end| end.is_complete) {
                walk.driver.require_reached()?;
            }
            return Ok(coverage);
        }
        Halt::Ended(end) => format!("the run {}", end.describe(cycle)),
        Halt::Steered { signal, pc: culprit, .. } => {
            pc = *culprit;
            depends(signal, &steering(machine, halt))
        }
        Halt::Scattered(_) => depends("too much of a store's address", &steering(machine, halt)),
        Halt::OutOfTime => super::OUT_OF_TIME.to_owned(),
    };
    Ok(walk.driver.coverage(RunEnd { cycle, pc: Some(pc), reason, is_complete: false }))
}

pub(super) fn by_ternary(machine: &Machine, deadline: Deadline) -> Result<ProofAttempt> {
    machine.progress.stage("cycles of the proof", None);
    let mut walk = Walk::new(machine, &machine.boot.monitored, deadline, unknowns(machine), false);
    let mut accesses = Accesses::default();
    let mut fault = None;
    let halt = loop {
        if let Err(halt) = walk.step() {
            break halt;
        }
        fault = fault.or(walk.core.may_fault.then_some((walk.driver.elapsed, walk.driver.trace.executing)));
        for &(request, address) in &walk.core.accesses {
            if !labels_in(machine, address, &[LabelRole::Secret]).is_empty() {
                accesses
                    .note(machine, &walk.pipeline, request)
                    .extend(labels_in(machine, address, ALL_ROLES));
            }
        }
        if walk.driver.elapsed.is_multiple_of(CYCLES_A_REPORT) {
            machine.progress.advance(CYCLES_A_REPORT);
        }
    };
    let past_window =
        matches!(halt, Halt::Steered { .. } | Halt::Scattered(_)) && walk.driver.is_past_windows();
    let mut coverage = coverage(machine, &mut walk, &halt)?;
    coverage.gaps.extend(fault.map(|(cycle, pc)| {
        Gap::new("a load at a labelled address may fall where there is no memory").at(cycle, Some(pc))
    }));
    if past_window {
        // The counts are settled, so it only remains to see that the program comes to its end.
        let rest = machine.coverage_of_one(deadline)?;
        coverage.gaps.extend(rest.gaps);
        coverage.end = rest.end;
    }
    Ok(ProofAttempt {
        elapsed: walk.driver.elapsed,
        counted: walk.driver.counted,
        past_window,
        may_stray: walk.core.may_stray,
        accesses: accesses.list(machine),
        ..ProofAttempt::new(machine, Method::ThreeValued, coverage, steering(machine, &halt))
    })
}

fn labels_of(sim: &Simulator, labels: &Labels, members: &[Expr]) -> Vec<String> {
    let cone = sim.store().cone(&Sum::union(members.iter().map(|&member| sim.store().sum(member))));
    let variables = cone.atoms().filter_map(|atom| sim.store().as_variable(atom));
    let names: BTreeSet<&String> = variables.map(|variable| &labels.group_of(variable).label).collect();
    names.into_iter().cloned().collect()
}

pub(super) fn by_symbols(machine: &Machine, policy: &Policy, deadline: Deadline) -> Result<ProofAttempt> {
    let Machine { core, firmware, run, settings, boot, .. } = machine;
    machine.progress.stage("cycles of the symbolic proof", None);
    let policy = Policy { outputs: Vec::new(), ..policy.clone() };
    let mut run = FirmwareRun::new(core, firmware, &policy, run, false, settings.effort)?;
    run.distrust_guessed_timing(core);
    let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
    sim.prune(&core.netlist);
    let (mut labels, mut accesses) = (Labels::new(settings.seed, false), Accesses::default());
    // As long as the proof lasts, any one input shows which instructions are at work.
    let mut guide = machine.replay(&machine.first, deadline);
    let mut guide_halt = None;
    let (mut reason, mut steering, mut elapsed) = (None, Vec::new(), 0);
    while let Some(cycle) = run.step(&mut sim, &mut labels)? {
        machine.progress.advance(1);
        if sim.store().sum_count() > MOST_EXPRESSIONS.saturating_mul(settings.effort as usize) {
            reason = Some("its expressions have outgrown their budget, which --effort raises".to_owned());
        } else if deadline.has_passed() {
            reason = Some(super::OUT_OF_TIME.to_owned());
        }
        if reason.is_some() || run.has_stopped() {
            break;
        }
        if run.is_symbolic() {
            elapsed = cycle.number + 1;
        }
        while guide.driver.elapsed < elapsed && guide_halt.is_none() {
            guide_halt = guide.step().err();
        }
        for (wires, &request) in boot.masters.iter().zip(&guide.control.requests) {
            if matches!(request, Request::Load | Request::Store) && run.is_symbolic() {
                let address: Vec<Expr> = wires.address.iter().map(|&net| sim.stored(net)).collect();
                if address.iter().any(|&bit| sim.store().has_secret(sim.store().sum(bit))) {
                    let known = accesses.note(machine, &guide.pipeline, request);
                    if known.is_empty() {
                        known.extend(labels_of(&sim, &labels, &address));
                    }
                }
            }
        }
    }
    let ending = if reason.is_none() { run.finish(&mut sim)? } else { run::Ending::default() };
    if let Some(stop) = ending.stops.into_iter().next() {
        reason = Some(match stop.obstacle {
            run::Obstacle::Control(signal) => {
                steering = labels_of(&sim, &labels, &signal.members);
                depends(&signal.signal, &steering)
            }
            run::Obstacle::Peripherals(_) => depends("control", &[]),
            run::Obstacle::Memory(_) => "an access cannot be followed; `aleak verify` says why".to_owned(),
            run::Obstacle::Trap(reason) | run::Obstacle::Run { reason, .. } => reason,
        });
    }
    let has_finished = guide_halt == Some(Halt::Ended(Termination::Finished));
    let outputs = has_finished.then(|| super::conclude::outputs_of(machine, &guide)).transpose()?;
    _ = guide.step();
    let (mut coverage, pc) = (ending.coverage, Some(guide.pipeline.culprit(true)));
    coverage.end =
        reason.map(|reason| RunEnd { cycle: elapsed, pc, reason, is_complete: false }).or(coverage.end);
    Ok(ProofAttempt {
        elapsed,
        counted: guide.driver.counted,
        past_window: ending.concrete,
        outputs,
        accesses: accesses.list(machine),
        ..ProofAttempt::new(machine, Method::Symbolic, coverage, steering)
    })
}
