//! A run of firmware as `aleak harden` needs it: the instructions, the values that they handle, and each leak.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};

use super::recording::{CorePart, Leak, Recorder, Recording};
use crate::base::error::{Result, bail};
use crate::base::limits::Limits;
use crate::cpu::{self, RegisterBit};
use crate::explain::describe::{self, Wording};
use crate::expr::{Constancy, Expr, Store};
use crate::firmware::Firmware;
use crate::leakage::Session;
use crate::leakage::{Leakage, ProbePoint};
use crate::policy::{Model, Policy, Settings};
use crate::prove::{Distinguisher, Prover};
use crate::run::Design;
use crate::run::{Captured, Checked, Labels};
use crate::sim::Simulator;
use crate::verify::FailedProbe;
use crate::verify::{FirstOrder, Sink};

/// An instruction that has leaked in this many cycles has shown enough, and is no longer checked.
const LEAKING_CYCLES_PER_INSTRUCTION: usize = 8;

/// A core that runs one build after another.
pub(crate) struct Harness {
    design: Design,
    settings: Settings,
    started: Instant,
    /// By register number; empty for one that is not followed.
    registers: Vec<Vec<RegisterBit>>,
}

/// What to do with the cycles of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TrialAction {
    Check,
    Skip,
    Stop,
}

/// The outputs of a run, as functions of its labels.
pub(crate) struct Results {
    store: Store,
    outputs: Vec<Captured>,
}

/// How the outputs of two runs compare.
pub(crate) enum Agreement {
    Proved,
    /// The named output agrees on random inputs, but no proof was found.
    Sampled(String),
    Differs(String),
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

    /// `schedule` is asked whenever an instruction begins.
    pub fn check(
        &self,
        policy: &Policy,
        schedule: impl FnMut(&Recording) -> TrialAction,
    ) -> Result<Recording> {
        let settings = self.settings();
        let (limits, halt) = (settings.start_limits(), Arc::<AtomicBool>::default());
        let mut session = Session::start(&self.design, policy, &settings, &Leakage::new(&settings))?;
        session.sim.store_mut().halt_on(halt.clone());
        limits.guard(&halt, || self.follow(session, policy, &limits, schedule))
    }

    fn follow(
        &self,
        mut session: Session,
        policy: &Policy,
        limits: &Limits,
        mut schedule: impl FnMut(&Recording) -> TrialAction,
    ) -> Result<Recording> {
        let prover = Prover::new(self.settings.effort);
        let mut checker = FirstOrder::new(Leakage::new(&self.settings), &prover, limits, &session.sim);
        let mut recorder = Recorder::new(self.design.netlist(), &session.sim, &self.registers);
        let (mut leaking_cycles, mut seen) = (HashMap::new(), HashSet::new());
        let mut current = TrialAction::Check;
        while let Some(mut cycle) = session.step()? {
            if recorder.follow(&mut session.sim, &cycle) {
                current = schedule(&recorder.recording);
            }
            if current == TrialAction::Stop || limits.is_hit() {
                recorder.recording.limit = limits.reason();
                return Ok(recorder.recording);
            }
            let count = leaking_cycles.entry(cycle.pcs.map(|[pc, _]| pc)).or_insert(0);
            recorder.recording.has_skipped |= current == TrialAction::Skip;
            if cycle.checked == Checked::Nothing
                || current == TrialAction::Skip
                || *count >= LEAKING_CYCLES_PER_INSTRUCTION
            {
                continue;
            }
            cycle.ram.retain(|ram| policy.probes.allows(ram.name));
            let (design, labels) = (&self.design, &session.labels);
            let mut sink = Leaks { design, labels, recorder: &mut recorder, seen: &mut seen, any: false };
            checker.check(&mut session.sim, &cycle, &mut sink);
            *count += usize::from(sink.any);
        }
        recorder.recording.limit = limits.reason();
        recorder.recording.is_complete = session.run.finish(&mut session.sim)?.coverage.grant().is_ok();
        Ok(recorder.recording)
    }

    /// Runs without a check. With `earlier`, equal expressions of the two runs get the same number.
    pub fn simulate(&self, policy: &Policy, earlier: Option<&mut Results>) -> Result<(Recording, Results)> {
        let settings = Settings { model: Model::Value, ..self.settings() };
        let limits = settings.start_limits();
        let mut session = Session::start(&self.design, policy, &settings, &Leakage::new(&settings))?;
        if let Some(earlier) = earlier {
            std::mem::swap(session.sim.store_mut(), &mut earlier.store);
        }
        let mut recorder = Recorder::new(self.design.netlist(), &session.sim, &self.registers);
        while !limits.is_hit()
            && let Some(cycle) = session.step()?
        {
            recorder.follow(&mut session.sim, &cycle);
        }
        let Session { mut sim, mut run, .. } = session;
        let ending = run.finish(&mut sim)?;
        recorder.recording.limit = limits.reason();
        recorder.recording.is_complete = ending.coverage.grant().is_ok() && !limits.is_hit();
        recorder.recording.device_stores = ending.device_stores;
        Ok((recorder.recording, Results { store: sim.into_store(), outputs: ending.outputs }))
    }

    /// `later` must have been simulated with `earlier`. A word is left out if `is_pointer` holds of its
    /// concrete value in both runs, since code that grows moves what follows it.
    pub fn compare(&self, earlier: &Results, later: Results, is_pointer: impl Fn(u32) -> bool) -> Agreement {
        let Results { mut store, outputs } = later;
        let mut agreement = Agreement::Proved;
        for (old, new) in earlier.outputs.iter().zip(&outputs) {
            let shares = old.shares.iter().zip(&new.shares);
            for (old_word, new_word) in shares.flat_map(|(old, new)| old.chunks(32).zip(new.chunks(32))) {
                let number = |word: &[Expr]| {
                    word.iter().rev().fold(0, |number, &bit| number << 1 | u32::from(store.concrete(bit)))
                };
                if is_pointer(number(old_word)) && is_pointer(number(new_word)) {
                    continue;
                }
                for (&before, &after) in old_word.iter().zip(new_word).filter(|(a, b)| a != b) {
                    let difference = store.xor(before, after);
                    match store.constancy(difference, self.settings.effort) {
                        Constancy::Constant(false) => {}
                        Constancy::Undecided => agreement = Agreement::Sampled(old.output.name.clone()),
                        _ => return Agreement::Differs(old.output.name.clone()),
                    }
                }
            }
        }
        agreement
    }
}

/// Keeps the first leak of each probe under each instruction.
struct Leaks<'a, 'r> {
    design: &'a Design,
    labels: &'a Labels,
    recorder: &'a mut Recorder<'r>,
    seen: &'a mut HashSet<(Option<[u32; 2]>, ProbePoint)>,
    any: bool,
}

impl Leaks<'_, '_> {
    fn record(
        &mut self,
        sim: &Simulator,
        sighting: &FailedProbe,
        members: Vec<Expr>,
        undecided: Option<&str>,
    ) {
        let &FailedProbe { cycle, probe, .. } = sighting;
        self.any = true;
        if !self.seen.insert((cycle.pcs, probe)) {
            return;
        }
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
        let leak = Leak {
            step: self.recorder.recording.steps.len() - 1,
            oldest_step: self.recorder.finished,
            part,
            signal: describe::locate(self.design, sim, cycle, probe).name,
            secrets: wording.secrets_in(&members),
            expression: wording.list(&members),
            members,
            undecided: undecided.map(str::to_owned),
        };
        self.recorder.recording.leaks.push(leak);
    }
}

impl Sink for Leaks<'_, '_> {
    fn wants_all_causes(&self) -> bool {
        false
    }

    fn leak(&mut self, sim: &mut Simulator, sighting: &FailedProbe, witness: &Distinguisher) {
        self.record(sim, sighting, witness.members(&sighting.observation.members), None);
    }

    fn unknown(&mut self, sim: &Simulator, sighting: &FailedProbe, limit: &str) {
        self.record(sim, sighting, sighting.observation.members.clone(), Some(limit));
    }
}
