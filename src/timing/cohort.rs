//! Lanes that have taken the same path so far, and therefore share one driver.
//!
//! A driver's state is a function of the control signals, of the code that ran, and of the addresses that the policy gives
//! a meaning. Lanes that agree on those would each compute the same state, so it is computed once, and only memory is
//! served lane by lane. A cohort splits where its lanes stop agreeing, and never joins another. Constant-time code thus
//! costs one driver for all lanes, and the worst case is one for each.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::atomic::Ordering;

use super::Machine;
use super::ram::{RamWord, RunMemory, register_bits};
use super::space::TestInput;
use super::walk::{ControlSignals, request};
use crate::cpu::{RegisterBit, Request};
use crate::run::{Backend, Driver, FreshBit, PeripheralDoubt, PeripheralRead, Targets, Termination};
use crate::sim::{LaneSimulator, LaneWords};

/// Edges of the control flow are counted by their hash.
const EDGES: usize = 1 << 10;
/// Up to here, each number of passes over an edge is a feature of its own.
const EXACT_PASSES: u8 = 32;

/// What the cores of all lanes put out in a cycle, and what they get in the next.
pub(super) struct Buses {
    /// For each master: handshake, address, enables and data.
    ports: Vec<[LaneWords; 4]>,
    status: LaneWords,
    pc: LaneWords,
    /// The read data of each master.
    pub answers: Vec<LaneWords>,
}

impl Buses {
    pub fn new(machine: &Machine) -> Self {
        let answers = machine.boot.answers.iter().map(|&answer| LaneWords::filled(answer)).collect();
        Self { ports: Vec::new(), status: LaneWords::filled(0), pc: LaneWords::filled(0), answers }
    }

    pub fn sample(&mut self, machine: &Machine, sim: &LaneSimulator) {
        let ports = machine.boot.masters.iter().zip(&machine.handshakes).map(|(wires, handshake)| {
            [handshake, &wires.address, &wires.enables, &wires.write_data].map(|nets| sim.read(nets))
        });
        self.ports.splice(.., ports);
        [self.status, self.pc] = machine.boot.driver.trace.nets().map(|nets| sim.read(nets));
    }

    /// Whether a driver does the same for `lane` as for `leader`, whose signals are `control`.
    fn agree(&self, machine: &Machine, control: &ControlSignals, leader: usize, lane: usize) -> bool {
        let is_same = |words: &LaneWords| words.get(lane) == words.get(leader);
        let is_plain_memory = |address: u32| {
            machine.boot.word(address & !3).is_some()
                && !machine.boot.places.fresh.contains_key(&(address & !3))
                && !machine.boot.places.peripherals.contains(address)
        };
        let port_agrees = |([handshake, address, ..], request): (&[LaneWords; 4], &Request)| match request {
            Request::Idle => handshake.get(lane) & 1 == 0,
            Request::Fetch(_) => is_same(handshake) && is_same(address),
            Request::Load | Request::Store => {
                is_same(handshake)
                    && (is_same(address) || [leader, lane].iter().all(|&at| is_plain_memory(address.get(at))))
            }
        };
        is_same(&self.status)
            && (control.arrival.is_none() || is_same(&self.pc))
            && self.ports.iter().zip(&control.requests).all(port_agrees)
    }
}

/// What one run has of its own.
pub(super) struct Lane<'a> {
    /// Among the simulator's lanes, and of its input in the batch.
    pub position: usize,
    pub number: usize,
    input: &'a TestInput,
    ram: RunMemory<'a, u32>,
    /// The secret byte that it loaded last.
    pub last_read: Option<usize>,
}

impl<'a> Lane<'a> {
    pub fn new(machine: &'a Machine, position: usize, number: usize, input: &'a TestInput) -> Self {
        Self { position, number, input, ram: RunMemory::new(&machine.boot), last_read: None }
    }
}

pub(super) struct Cohort<'a> {
    /// By rising number. The first one leads.
    pub lanes: Vec<Lane<'a>>,
    pub driver: Driver,
    pub control: ControlSignals,
    pub end: Option<Termination>,
    passes: [u8; EDGES],
    /// The cycles since the last instruction began.
    dwell: u32,
}

/// All that the cohorts of a batch share.
pub(super) struct LaneCores<'a> {
    pub machine: &'a Machine<'a>,
    pub sim: LaneSimulator<'a>,
    pub buses: Buses,
    /// A driver asked about memory in which its lanes differ, such as code that they wrote. What followed is void.
    pub has_diverged: Cell<bool>,
}

impl<'a> Cohort<'a> {
    pub fn new(machine: &Machine, lanes: Vec<Lane<'a>>) -> Self {
        let (driver, control) = (machine.boot.driver.clone(), ControlSignals::default());
        Self { lanes, driver, control, end: None, passes: [0; EDGES], dwell: 0 }
    }

    /// Reads the leader's control signals, and returns the lanes that have others as a new cohort.
    pub fn split(&mut self, LaneCores { machine, buses, .. }: &LaneCores) -> Option<Box<Self>> {
        let (leader, control) = (self.lanes[0].position, &mut self.control);
        control.requests.clear();
        for (wires, [handshake, address, ..]) in machine.boot.masters.iter().zip(&buses.ports) {
            let Ok(request) =
                request::<Infallible>(wires.fetches, handshake.get(leader), || Ok(address.get(leader)));
            control.requests.push(request);
        }
        control.status = buses.status.get(leader);
        control.arrival = self.driver.trace.arrives(control.status).then(|| buses.pc.get(leader));
        if self.lanes.len() == 1 {
            return None;
        }
        let differs = |lane: &mut Lane| !buses.agree(machine, control, leader, lane.position);
        let lanes: Vec<Lane> = self.lanes.extract_if(1.., differs).collect();
        if lanes.is_empty() {
            return None;
        }
        Some(Box::new(Self { lanes, driver: self.driver.clone(), control: control.clone(), ..*self }))
    }

    /// Follows the policy for a cycle. Says whether that changed the core's registers.
    pub fn follow(&mut self, cores: &mut LaneCores<'a>) -> bool {
        let ControlSignals { requests, status, arrival } = &self.control;
        let step = self.driver.trace.advance(requests, *status, *arrival);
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
        let cue = self.driver.follow(&step, &mut CohortBackend { cores, lanes: &mut self.lanes });
        self.end = cue.as_ref().map_or_else(|end| Some(*end), |cue| cue.end);
        cue.is_ok_and(|cue| cue.changed_registers)
    }

    pub fn serve(&mut self, cores: &mut LaneCores<'a>) {
        let mut backend = CohortBackend { cores, lanes: &mut self.lanes };
        self.end = self.driver.serve(&self.control.requests, &mut backend).err();
    }

    /// The jumps and stalls so far, each with roughly how often it happened.
    pub fn features(&self) -> Vec<u32> {
        let roughly = |passes: u8| if passes <= EXACT_PASSES { passes } else { passes | (EXACT_PASSES - 1) };
        let chunks =
            (0..).step_by(16).zip(self.passes.as_chunks::<16>().0).filter(|(_, chunk)| **chunk != [0; 16]);
        let taken = chunks.flat_map(|(first, chunk)| (first..).zip(chunk)).filter(|(_, passes)| **passes > 0);
        taken.map(|(edge, &passes): (u32, _)| edge << 8 | u32::from(roughly(passes))).collect()
    }
}

/// Does what a driver says in each of its lanes, and answers its questions from the leader.
struct CohortBackend<'a, 'r> {
    cores: &'r mut LaneCores<'a>,
    lanes: &'r mut [Lane<'a>],
}

impl<'a> CohortBackend<'a, '_> {
    /// The leader's memory, to read the word at `address`.
    fn shared_memory(&self, address: u32) -> &RunMemory<'a, u32> {
        let (leader, others) = self.lanes.split_first().expect("a cohort has a lane");
        if !others.is_empty() {
            let word = leader.ram.written(address);
            if others.iter().any(|lane| lane.ram.written(address) != word) {
                self.cores.has_diverged.set(true);
            }
        }
        &leader.ram
    }
}

impl Backend for CohortBackend<'_, '_> {
    type Fault = Termination;

    fn is_concrete(&self) -> bool {
        true
    }

    fn write_bytes(&mut self, address: u32, bytes: &[u8]) {
        self.lanes.iter_mut().for_each(|lane| lane.ram.write_bytes(address, bytes));
    }

    fn code_at(&self, address: u32) -> u32 {
        if !address.is_multiple_of(4) {
            self.shared_memory(address.wrapping_add(4));
        }
        self.shared_memory(address).code_at(address)
    }

    fn is_mapped(&self, address: u32) -> bool {
        self.shared_memory(address).word(address).is_some()
    }

    /// Only a monitor asks, and these runs have none.
    fn register(&mut self, _: &[RegisterBit]) -> Option<u32> {
        None
    }

    fn label_registers(&mut self, call: u64) {
        let Machine { boot, space, .. } = self.cores.machine;
        for Lane { position, input, .. } in &*self.lanes {
            for (place, bit) in
                register_bits(boot, call, &|label, instance| space.shares(input, label, instance))
            {
                self.cores.sim.force(*position, place.flop, bit != place.inverted);
            }
        }
    }

    fn label_memory(&mut self) -> Result<(), Termination> {
        for Lane { input, ram, .. } in &mut *self.lanes {
            ram.write_labels(&|label, instance| self.cores.machine.space.shares(input, label, instance));
        }
        Ok(())
    }

    fn fetch(&mut self, master: usize, address: u32) -> Result<(), Termination> {
        let original = self.cores.machine.boot.word(address & !3).unwrap_or(0);
        for Lane { position, ram, .. } in &*self.lanes {
            self.cores.buses.answers[master].set(*position, ram.written(address).unwrap_or(original));
        }
        Ok(())
    }

    /// The addresses of the other lanes are the same, or like the leader's in plain memory.
    fn locate(&mut self, master: usize, targets: &mut Targets) -> Result<(), Termination> {
        targets.known = Some(self.cores.buses.ports[master][1].get(self.lanes[0].position));
        Ok(())
    }

    fn renew(&mut self, bits: &[FreshBit], instance: u64) -> Result<(), Termination> {
        for Lane { input, ram, .. } in &mut *self.lanes {
            ram.renew(bits, instance, &|label, instance| {
                self.cores.machine.space.shares(input, label, instance)
            });
        }
        Ok(())
    }

    fn read_peripheral(&mut self, read: PeripheralRead) -> Result<(), Termination> {
        if read.doubt == Some(PeripheralDoubt::Alias) {
            return Err(Termination::Strayed(read.address));
        }
        self.cores.machine.has_sampled_peripherals.store(true, Ordering::Relaxed);
        let value = read.sample();
        self.lanes.iter_mut().for_each(|lane| lane.ram.read_peripheral(&read, |bit| value >> bit & 1 == 1));
        Ok(())
    }

    /// These runs cannot tell, and prove nothing once they have read a peripheral.
    fn stores_labels(&mut self, _: usize) -> bool {
        false
    }

    fn load(&mut self, master: usize) -> Result<(), Termination> {
        let LaneCores { machine, buses, .. } = self.cores;
        for Lane { position, ram, last_read, .. } in &mut *self.lanes {
            let address = buses.ports[master][1].get(*position);
            let Some(word) = ram.word(address) else {
                self.shared_memory(address);
                return Err(Termination::Strayed(address));
            };
            buses.answers[master].set(*position, word);
            *last_read = machine.space.secret_bytes.get(&address).copied().or(*last_read);
        }
        Ok(())
    }

    fn store(&mut self, master: usize) -> Result<u32, Termination> {
        let [_, address, enables, data] = &self.cores.buses.ports[master];
        let mut written_by_all = u32::MAX;
        for Lane { position, ram, .. } in &mut *self.lanes {
            let (enables, bytes) = (enables.get(*position), data.get(*position).to_le_bytes());
            let word = ram.word_mut(address.get(*position));
            (0..4).filter(|byte| enables >> byte & 1 == 1).for_each(|byte| word.set_byte(byte, bytes[byte]));
            written_by_all &= enables;
        }
        Ok(written_by_all)
    }
}
