//! A run of firmware as `aleak harden` needs it: the instructions, the values that they handle, and each leak.
//!
//! It renames and collects as `verify` does, so a cipher's late rounds cost what its first does.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};

use super::fingerprint::BitFingerprint;
use super::recording::{CorePart, Leak, OutputBits, Recorder, Recording};
use crate::base::error::{Result, bail};
use crate::base::limits::Limits;
use crate::cpu::{self, RegisterBit};
use crate::explain::describe::{self, Wording};
use crate::expr::{Expr, Store};
use crate::firmware::Firmware;
use crate::leakage::{Leakage, ProbePoint, Session};
use crate::policy::{Model, Policy, Settings};
use crate::prove::Distinguisher;
use crate::run::{Checked, Cycle, Design, Labels};
use crate::sim::Simulator;
use crate::verify::{Compaction, FailedProbe, FailedSet, FirstOrder, Sink, failed_sets, prover};

/// An instruction that has leaked in this many cycles has shown enough, and is no longer checked.
const LEAKING_CYCLES_PER_INSTRUCTION: usize = 8;

/// A core that runs one build after another.
pub(super) struct Harness {
    design: Design,
    settings: Settings,
    started: Instant,
    /// By register number; empty for one that is not followed.
    registers: Vec<Vec<RegisterBit>>,
}

/// What to do with the cycles of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TrialAction {
    Check,
    /// The same, in a run that stops at its first probe that is not proved.
    SeekFailure,
    Skip,
    Stop,
}

impl Harness {
    /// `followed` are the numbers of the registers whose contents are recorded.
    pub fn new(elf: &Path, policy: &Policy, settings: &Settings, followed: &[usize]) -> Result<Self> {
        let design = Design::load(elf, policy, settings)?;
        let Design::Firmware(core, _) = &design else { unreachable!("the input is an ELF") };
        if !core.has_trace {
            bail!(
                "hardening needs the core's instruction trace, and this netlist has none; harden on the \
                 built-in core, then check the result with `aleak verify --netlist`"
            );
        }
        let found = cpu::find_registers(core, followed)
            .map_err(|cause| cause.within("a register of the core was not found"))?;
        let mut registers = vec![Vec::new(); 32];
        followed.iter().zip(found).for_each(|(&number, bits)| registers[number] = bits);
        Ok(Self { design, settings: settings.clone(), started: Instant::now(), registers })
    }

    pub fn load(&mut self, elf: Firmware) {
        if let Design::Firmware(_, firmware) = &mut self.design {
            **firmware = elf;
        }
    }

    pub fn firmware(&self) -> &Firmware {
        self.design.firmware().expect("a harness runs firmware")
    }

    /// The settings, with what is left of the time limit.
    pub fn settings(&self) -> Settings {
        let timeout = self.settings.timeout.map(|limit| limit.saturating_sub(self.started.elapsed()));
        Settings { timeout, ..self.settings.clone() }
    }

    /// Whether this fraction of the time limit has passed.
    pub fn has_spent(&self, fraction: f64) -> bool {
        self.settings.timeout.is_some_and(|limit| self.started.elapsed() >= limit.mul_f64(fraction))
    }

    /// A run knows only what was left of the time limit, and the user gave all of it.
    pub fn in_users_terms(&self, limit: String) -> String {
        let whole = self.settings.timeout.filter(|_| self.has_spent(1.0));
        whole.map_or(limit, |time| format!("the time limit of {} seconds was reached", time.as_secs_f64()))
    }

    /// `schedule` is asked whenever an instruction begins. Sets of probes are checked once no single one leaks.
    pub fn check(
        &self,
        policy: &Policy,
        schedule: impl FnMut(&Recording) -> TrialAction,
    ) -> Result<Recording> {
        self.follow(policy, &self.settings(), schedule)
    }

    /// Runs without a check, until `is_enough`.
    pub fn simulate(
        &self,
        policy: &Policy,
        mut is_enough: impl FnMut(&Recording) -> bool,
    ) -> Result<Recording> {
        let schedule = |run: &Recording| if is_enough(run) { TrialAction::Stop } else { TrialAction::Skip };
        self.follow(policy, &Settings { model: Model::Value, order: 1, ..self.settings() }, schedule)
    }

    fn follow(
        &self,
        policy: &Policy,
        settings: &Settings,
        mut schedule: impl FnMut(&Recording) -> TrialAction,
    ) -> Result<Recording> {
        let (limits, halt) = (settings.start_limits(), Arc::<AtomicBool>::default());
        let start = || {
            let mut session = Session::start(&self.design, policy, settings, &Leakage::new(settings))?;
            session.sim.store_mut().halt_on(halt.clone());
            Ok(session)
        };
        let mut recording =
            limits.guard(&halt, || self.record(&start, policy, settings, &limits, &mut schedule))?;
        recording.limit = recording.limit.map(|limit| self.in_users_terms(limit));
        Ok(recording)
    }

    fn record(
        &self,
        start: &dyn Fn() -> Result<Session>,
        policy: &Policy,
        settings: &Settings,
        limits: &Limits,
        schedule: &mut dyn FnMut(&Recording) -> TrialAction,
    ) -> Result<Recording> {
        let (mut session, prover) = (start()?, prover(settings));
        let mut checker = FirstOrder::new(Leakage::new(settings), &prover, limits, &session.sim);
        let mut compaction = Compaction::new(settings.effort);
        let mut recorder = Recorder::new(self.design.netlist(), &session.sim, &self.registers);
        let (mut leaking_cycles, mut seen, mut in_flight) = (HashMap::new(), HashSet::new(), HashMap::new());
        let mut current = TrialAction::Check;
        while let Some(mut cycle) = session.step()? {
            if recorder.follow(&mut session.sim, &cycle) {
                current = schedule(&recorder.recording);
            }
            if current == TrialAction::Stop || limits.is_hit() {
                break;
            }
            in_flight.extend((settings.order > 1).then(|| (cycle.number, recorder.in_flight())));
            let count = leaking_cycles.entry(cycle.pcs.map(|[pc, _]| pc)).or_insert(0);
            recorder.recording.has_skipped |= current == TrialAction::Skip;
            if current == TrialAction::SeekFailure {
                checker.seek_one_failure();
            }
            if cycle.checked != Checked::Nothing
                && current != TrialAction::Skip
                && *count < LEAKING_CYCLES_PER_INSTRUCTION
            {
                cycle.ram.retain(|ram| policy.probes.allows(ram.name));
                let log = LeakLog { design: &self.design, labels: &session.labels, recorder: &mut recorder };
                let mut sink = FirstLeaks { log, seen: &mut seen, any: false };
                checker.check(&mut session.sim, &cycle, &mut sink);
                *count += usize::from(sink.any);
            }
            compaction.rename(start, &mut session, &cycle, checker.has_counted())?;
            if compaction.collect(&mut session, &mut []) {
                prover.forget();
                checker.forget();
            }
        }
        recorder.recording.limit = limits.reason();
        if recorder.recording.limit.is_some() {
            return Ok(recorder.recording);
        }
        let (ending, recording) = (session.run.finish(&mut session.sim)?, &mut recorder.recording);
        recording.is_cut = current == TrialAction::Stop && ending.stops.is_empty();
        recording.is_complete = ending.coverage.grant().is_ok();
        recording.outputs = OutputBits::all(session.sim.store(), &ending.outputs);
        recording.device_accesses = ending.device_accesses;
        if settings.order > 1 && recording.is_complete && recording.leaks.is_empty() {
            self.check_sets(policy, &mut recorder, &in_flight)?;
        }
        Ok(recorder.recording)
    }

    /// Runs again, without renaming. `in_flight` has the steps of each cycle.
    fn check_sets(
        &self,
        policy: &Policy,
        recorder: &mut Recorder,
        in_flight: &HashMap<u64, [usize; 2]>,
    ) -> Result<()> {
        let search = |is_exact| failed_sets(&self.design, policy, &self.settings(), is_exact);
        let (mut sets, Session { sim, labels, .. }, limit) = search(false)?;
        recorder.recording.limit = limit;
        // If the exact methods fail on one of the undecided sets, it is cheaper to repair them all than to ask on.
        if sets.first().is_some_and(|set| set.undecided.is_some()) {
            let (failed, _, limit) = search(true)?;
            recorder.recording.limit = limit;
            sets.retain(|_| !failed.is_empty());
        }
        let log = LeakLog { design: &self.design, labels: &labels, recorder };
        for (set, FailedSet { probes, undecided }) in sets.into_iter().enumerate() {
            let together: Vec<Expr> = probes.iter().flat_map(|(.., members)| members).copied().collect();
            let secrets = Wording { store: sim.store(), labels: &labels }.secrets_in(&together);
            for (cycle, probe, members) in probes.iter().filter(|(.., members)| !members.is_empty()) {
                let [oldest_step, step] = in_flight[&cycle.number];
                let leak = log.describe(&sim, cycle, *probe, members, undecided.as_deref());
                log.recorder.recording.leaks.push(Leak {
                    set,
                    step,
                    oldest_step,
                    secrets: secrets.clone(),
                    ..leak
                });
            }
        }
        Ok(())
    }

    /// The outputs as expressions. In the `store` of an earlier run, equal ones get the same number. That rules
    /// out renaming, so it gives up once the store has more than `bytes`.
    pub fn evaluate(
        &self,
        policy: &Policy,
        store: Option<Store>,
        bytes: u64,
    ) -> Result<Option<(Store, Vec<OutputBits>)>> {
        let settings = Settings { model: Model::Value, ..self.settings() };
        let limits = settings.start_limits();
        let mut session = Session::start(&self.design, policy, &settings, &Leakage::new(&settings))?;
        if let Some(store) = store {
            *session.sim.store_mut() = store;
        }
        while session.step()?.is_some() {
            if limits.is_hit() || session.sim.store().size() > bytes {
                return Ok(None);
            }
        }
        let Session { mut sim, mut run, .. } = session;
        let ending = run.finish(&mut sim)?;
        let outputs = OutputBits::all(sim.store(), &ending.outputs);
        Ok(ending.coverage.grant().is_ok().then(|| (sim.into_store(), outputs)))
    }
}

/// Turns failed probes into the leaks of a recording.
struct LeakLog<'a, 'r> {
    design: &'a Design,
    labels: &'a Labels,
    recorder: &'a mut Recorder<'r>,
}

impl LeakLog<'_, '_> {
    /// As a set of its own, in the latest cycle.
    fn describe(
        &self,
        sim: &Simulator,
        cycle: &Cycle,
        probe: ProbePoint,
        members: &[Expr],
        undecided: Option<&str>,
    ) -> Leak {
        let part = match probe {
            ProbePoint::Ram(index, _) if cycle.ram[index].name == "ram.written_word" => CorePart::Memory,
            ProbePoint::Ram(..) => CorePart::WriteBus,
            ProbePoint::Bit(cell) => self.recorder.part(cell),
            ProbePoint::Word(word) => {
                let cells = &sim.program.words[word].cells;
                cells.last().map_or(CorePart::Elsewhere, |&cell| self.recorder.part(cell as usize))
            }
        };
        let wording = Wording { store: sim.store(), labels: self.labels };
        let [oldest_step, step] = self.recorder.in_flight();
        Leak {
            set: self.recorder.recording.leaks.len(),
            step,
            oldest_step,
            part,
            signal: describe::locate(self.design, sim, cycle, probe).name,
            secrets: wording.secrets_in(members),
            expression: wording.list(members),
            members: members.iter().filter_map(|&member| BitFingerprint::of(sim.store(), member)).collect(),
            undecided: undecided.map(str::to_owned),
        }
    }
}

/// Keeps the first leak of each probe under each instruction.
struct FirstLeaks<'a, 'r> {
    log: LeakLog<'a, 'r>,
    seen: &'a mut HashSet<(Option<[u32; 2]>, ProbePoint)>,
    any: bool,
}

impl FirstLeaks<'_, '_> {
    fn record(&mut self, sim: &Simulator, failed: &FailedProbe, members: &[Expr], undecided: Option<&str>) {
        self.any = true;
        if self.seen.insert((failed.cycle.pcs, failed.probe)) {
            let leak = self.log.describe(sim, failed.cycle, failed.probe, members, undecided);
            self.log.recorder.recording.leaks.push(leak);
        }
    }
}

impl Sink for FirstLeaks<'_, '_> {
    fn wants_all_causes(&self) -> bool {
        false
    }

    fn leak(&mut self, sim: &mut Simulator, failed: &FailedProbe, witness: &Distinguisher) {
        self.record(sim, failed, &witness.members(&failed.observation.members), None);
    }

    fn unknown(&mut self, sim: &Simulator, failed: &FailedProbe, limit: &str) {
        self.record(sim, failed, &failed.observation.members, Some(limit));
    }
}
