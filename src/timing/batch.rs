//! Runs a batch of inputs at once, one in each lane, and notes how long each takes and where it goes.

use std::collections::BTreeSet;
use std::convert::Infallible;

use rayon::prelude::*;

use super::lanes::{LANES, LaneSimulator, LaneWords};
use super::ram::{RamWord, RunMemory, ShareValues, register_bits};
use super::space::TestInput;
use super::walk::ControlSignals;
use super::{Deadline, Machine};
use crate::base::error::Error;
use crate::cpu::{RegisterBit, Request};
use crate::run::{Backend, Driver, FreshBit, Targets, Termination};

/// Edges of the control flow are counted by their hash.
const EDGES: usize = 1 << 10;
/// Up to here, each number of passes over an edge is a feature of its own.
const EXACT_PASSES: u8 = 32;
/// A run is set aside after this many times the longest one that ended, and the grace.
const PATIENCE: u64 = 4;
const GRACE_CYCLES: u64 = 500;
const MOST_HINTS: usize = 1024;

pub(super) struct LaneOutcome {
    pub end: Termination,
    /// In the window, and in all.
    pub cycles: u64,
    pub elapsed: u64,
    pub pc: u32,
    /// The jumps and stalls of the run, each with roughly how often it happened.
    pub features: Vec<u32>,
    /// The secret byte that it loaded last.
    pub last_read: Option<usize>,
}

impl LaneOutcome {
    pub fn count(&self) -> Option<u64> {
        (self.end == Termination::Finished).then_some(self.cycles)
    }
}

pub(super) struct Batch {
    /// For each input; `None` where the time ran out.
    pub outcomes: Vec<Option<LaneOutcome>>,
    /// The inputs that ran together had the same fetches and handshakes in every cycle.
    pub lockstep: bool,
    /// Values that the registers held for the first input.
    pub hints: BTreeSet<u32>,
    /// How many cycles it took.
    pub cycles: u64,
    /// For each input that finished, its complaint if it missed a point that the policy names.
    pub misses: Vec<Option<Error>>,
}

/// When to give up on a run.
#[derive(Clone, Copy)]
pub(super) enum Cutoff {
    /// Well after the longest run that has ended, of which this is the length so far.
    Beyond(Option<u64>),
    At(u64),
}

impl Cutoff {
    fn cycles(self) -> u64 {
        match self {
            Self::Beyond(longest) => longest.map_or(u64::MAX, |longest| PATIENCE * longest + GRACE_CYCLES),
            Self::At(cycles) => cycles,
        }
    }
}

/// What the cores put out in a cycle. For each master: handshake, address, enables and data.
struct Signals {
    ports: Vec<[LaneWords; 4]>,
    status: LaneWords,
    pc: LaneWords,
}

impl Signals {
    fn read(machine: &Machine, lanes: &LaneSimulator) -> Self {
        let circuit = &machine.circuit;
        let ports = circuit.ports.iter().map(|port| {
            [&port.handshake, &port.address, &port.enables, &port.write_data].map(|pins| lanes.read(pins))
        });
        Self { ports: ports.collect(), status: lanes.read(&circuit.status), pc: lanes.read(&circuit.pc) }
    }

    fn requests(&self, machine: &Machine, lane: usize, requests: &mut Vec<Request>) {
        requests.clear();
        for (port, [handshake, address, ..]) in machine.circuit.ports.iter().zip(&self.ports) {
            let Ok(request) = port.request::<Infallible>(handshake.get(lane), || Ok(address.get(lane)));
            requests.push(request);
        }
    }
}

struct LaneRun<'a> {
    /// Of its input.
    number: usize,
    driver: Driver,
    lane: Lane<'a>,
    passes: [u8; EDGES],
    /// The cycles since the last instruction began.
    dwell: u32,
    end: Option<Termination>,
}

/// What one run has beside the gates.
struct Lane<'a> {
    number: usize,
    input: &'a TestInput,
    ram: RunMemory<'a, u32>,
    address: u32,
    last_read: Option<usize>,
}

/// One lane of the cores, for one call of its driver.
struct LaneCore<'a, 'l, 'r> {
    machine: &'a Machine<'a>,
    lanes: &'r mut LaneSimulator<'l>,
    signals: &'r Signals,
    lane: &'r mut Lane<'a>,
}

impl<'a> LaneCore<'a, '_, '_> {
    fn values(&self) -> impl ShareValues<bool> + use<'a> {
        let (machine, input) = (self.machine, self.lane.input);
        move |label, instance| machine.space.shares(input, label, instance)
    }
}

impl Backend for LaneCore<'_, '_, '_> {
    type Fault = Termination;

    fn is_concrete(&self) -> bool {
        true
    }

    fn write_bytes(&mut self, address: u32, bytes: &[u8]) {
        self.lane.ram.write_bytes(address, bytes);
    }

    fn code_at(&self, address: u32) -> u32 {
        self.lane.ram.code_at(address)
    }

    fn is_mapped(&self, address: u32) -> bool {
        self.lane.ram.word(address).is_some()
    }

    /// Only an audit asks, and these runs have none.
    fn register(&mut self, _: &[RegisterBit]) -> Option<u32> {
        None
    }

    fn label_registers(&mut self, call: u64) {
        for (place, bit) in register_bits(&self.machine.script, call, &self.values()) {
            self.lanes.force(self.lane.number, place.flop, bit != place.inverted);
        }
    }

    fn label_memory(&mut self) -> Result<(), Termination> {
        let values = self.values();
        self.lane.ram.lay(&values);
        Ok(())
    }

    fn fetch(&mut self, master: usize, address: u32) -> Result<(), Termination> {
        self.lanes.answers[master].set(self.lane.number, self.lane.ram.word(address).unwrap_or(0));
        Ok(())
    }

    fn locate(&mut self, master: usize, targets: &mut Targets) -> Result<(), Termination> {
        self.lane.address = self.signals.ports[master][1].get(self.lane.number);
        targets.known = Some(self.lane.address);
        Ok(())
    }

    fn renew(&mut self, bits: &[FreshBit], instance: u64) -> Result<(), Termination> {
        let values = self.values();
        self.lane.ram.renew(bits, instance, &values);
        Ok(())
    }

    fn load(&mut self, master: usize) -> Result<(), Termination> {
        let Lane { number, ram, address, last_read, .. } = self.lane;
        self.lanes.answers[master].set(*number, ram.word(*address).ok_or(Termination::Strayed(*address))?);
        *last_read = self.machine.space.secret_bytes.get(address).copied().or(*last_read);
        Ok(())
    }

    fn store(&mut self, master: usize) -> Result<u32, Termination> {
        let [.., enables, data] = &self.signals.ports[master];
        let (enables, bytes) = (enables.get(self.lane.number), data.get(self.lane.number).to_le_bytes());
        let word = self.lane.ram.word_mut(self.lane.address);
        (0..4).filter(|byte| enables >> byte & 1 == 1).for_each(|byte| word.set_byte(byte, bytes[byte]));
        Ok(enables)
    }
}

impl<'a> LaneRun<'a> {
    /// Follows the policy for a cycle. Says whether that changed the core's registers.
    fn follow(
        &mut self,
        machine: &'a Machine<'a>,
        lanes: &mut LaneSimulator,
        signals: &Signals,
        control: &ControlSignals,
    ) -> bool {
        let step = self.driver.trace.advance(&control.requests, control.status, control.arrival);
        self.dwell += 1;
        if step.perhaps.is_some() {
            let (dwell, trace) = (std::mem::take(&mut self.dwell), &self.driver.trace);
            if step.jumped || dwell > 2 {
                let edge =
                    (trace.previous_pc.rotate_left(11) ^ trace.pc ^ dwell << 24).wrapping_mul(0x9e37_79b9);
                let passes = &mut self.passes[(edge >> (32 - EDGES.ilog2())) as usize];
                *passes = passes.saturating_add(1);
            }
        }
        let cue = self.driver.follow(&step, &mut LaneCore { machine, lanes, signals, lane: &mut self.lane });
        self.end = cue.as_ref().map_or_else(|end| Some(*end), |cue| cue.end);
        cue.is_ok_and(|cue| cue.changed_registers)
    }

    fn serve(
        &mut self,
        machine: &'a Machine<'a>,
        lanes: &mut LaneSimulator,
        signals: &Signals,
        requests: &[Request],
    ) {
        self.end = self
            .driver
            .serve(requests, &mut LaneCore { machine, lanes, signals, lane: &mut self.lane })
            .err();
    }

    fn outcome(&self, end: Termination) -> LaneOutcome {
        let roughly = |passes: u8| if passes <= EXACT_PASSES { passes } else { passes | (EXACT_PASSES - 1) };
        let chunks =
            (0..).step_by(16).zip(self.passes.as_chunks::<16>().0).filter(|(_, chunk)| **chunk != [0; 16]);
        let taken = chunks.flat_map(|(first, chunk)| (first..).zip(chunk)).filter(|(_, passes)| **passes > 0);
        let features =
            taken.map(|(edge, &passes): (u32, _)| edge << 8 | u32::from(roughly(passes))).collect();
        let Driver { counted, elapsed, trace, .. } = &self.driver;
        LaneOutcome {
            end,
            cycles: *counted,
            elapsed: *elapsed,
            pc: trace.pc,
            features,
            last_read: self.lane.last_read,
        }
    }
}

/// Where there are more inputs than lanes, a lane whose run has ended takes the next one.
pub(super) fn run<'a>(
    machine: &'a Machine<'a>,
    inputs: &'a [TestInput],
    mut cutoff: Cutoff,
    deadline: Deadline,
) -> Batch {
    let Machine { script, circuit, schedule, .. } = machine;
    let mut lanes = LaneSimulator::new(circuit, schedule, script);
    let begin = |number: usize, lane| {
        let lane = Lane {
            number: lane,
            input: &inputs[number],
            ram: RunMemory::new(script),
            address: 0,
            last_read: None,
        };
        Box::new(LaneRun {
            number,
            driver: script.driver.clone(),
            lane,
            passes: [0; EDGES],
            dwell: 0,
            end: None,
        })
    };
    let mut waiting = 0..inputs.len();
    let mut runs: Vec<Box<LaneRun>> =
        waiting.by_ref().take(LANES).map(|number| begin(number, number)).collect();
    let outcomes = inputs.iter().map(|_| None).collect();
    let mut batch = Batch { outcomes, lockstep: true, hints: BTreeSet::new(), cycles: 0, misses: Vec::new() };
    let (mut control, mut first) = (ControlSignals::default(), ControlSignals::default());
    let mut registers = vec![0; circuit.registers.len()];
    while !runs.is_empty() && !deadline.interrupts(batch.cycles) {
        let (mut signals, mut forced) = (Signals::read(machine, &lanes), false);
        for run in &mut runs {
            signals.requests(machine, run.lane.number, &mut control.requests);
            control.status = signals.status.get(run.lane.number);
            control.arrival =
                run.driver.trace.arrives(control.status).then(|| signals.pc.get(run.lane.number));
            forced |= run.follow(machine, &mut lanes, &signals, &control);
        }
        if forced {
            lanes.settle();
            signals = Signals::read(machine, &lanes);
        }
        let limit = cutoff.cycles();
        for (position, run) in runs.iter_mut().filter(|run| run.end.is_none()).enumerate() {
            signals.requests(machine, run.lane.number, &mut control.requests);
            if batch.lockstep {
                (control.status, control.arrival) =
                    (signals.status.get(run.lane.number), Some(run.driver.trace.pc));
                match position {
                    0 => first = control.clone(),
                    _ => batch.lockstep = control == first,
                }
            }
            run.serve(machine, &mut lanes, &signals, &control.requests);
            run.end = run.end.or((run.driver.elapsed >= limit).then_some(Termination::Endless));
        }
        if runs[0].number == 0 && batch.hints.len() < MOST_HINTS {
            for (old, flops) in registers.iter_mut().zip(&circuit.registers) {
                let new = lanes.read_first(flops);
                batch.hints.extend((std::mem::replace(old, new) != new).then_some(new));
            }
        }
        let mut free = Vec::new();
        for run in runs.extract_if(.., |run| run.end.is_some()) {
            let outcome = run.outcome(run.end.unwrap_or(Termination::Endless));
            if outcome.end == Termination::Finished {
                batch.misses.push(run.driver.require_reached().err());
            }
            if let Cutoff::Beyond(longest) = &mut cutoff
                && outcome.end == Termination::Finished
            {
                *longest = Some(outcome.elapsed).max(*longest);
            }
            batch.outcomes[run.number] = Some(outcome);
            free.push(run.lane.number);
        }
        batch.lockstep &= free.is_empty() || runs.is_empty();
        for (lane, number) in free.into_iter().zip(waiting.by_ref()) {
            lanes.restart(lane);
            runs.push(begin(number, lane));
        }
        batch.cycles += 1;
        lanes.tick();
    }
    batch.lockstep &= runs.is_empty();
    batch
}

/// The count of each input, or `None` for one that fails. Empty if the time runs out.
pub(super) fn measure(
    machine: &Machine,
    inputs: &[TestInput],
    cutoff: Cutoff,
    deadline: Deadline,
) -> Vec<Option<u64>> {
    let outcomes =
        inputs.par_chunks(LANES).flat_map_iter(|inputs| run(machine, inputs, cutoff, deadline).outcomes);
    outcomes.map(|outcome| Some(outcome?.count())).collect::<Option<_>>().unwrap_or_default()
}
