//! Firmware on the lanes. Those that have taken the same path so far form a *cohort*, and share one driver.
//!
//! A driver's state is a function of the control signals, of the code that ran, and of the addresses that the policy gives
//! a meaning. Lanes that agree on those would each compute the same state, so it is computed once, and only memory is
//! served lane by lane. A cohort splits where its lanes stop agreeing, and never joins another. Constant-time code thus
//! costs one driver for all lanes, and the worst case is one for each.

mod buses;
mod ram;

use std::cell::Cell;
use std::convert::Infallible;

use crate::base::lanes::LaneWords;
use crate::cpu::{RegisterBit, TraceStep};
use crate::netlist::Net;
use crate::run::{
    Backend, BootState, CycleEvents, Driver, FreshBit, PeripheralDoubt, PeripheralRead, Targets, Termination,
};
pub(crate) use buses::{Buses, ControlSignals, request};
pub(crate) use ram::{RamWord, RunMemory, ShareValues, register_bits};

/// The simulator of the lanes and the values of their labels, which each command has its own way.
pub(crate) trait LaneHost {
    /// The number on at most 32 of [`Buses::outputs`], in each lane.
    fn read(&self, nets: &[Net]) -> LaneWords;

    fn settle(&mut self);

    /// These three are as in [`Backend`], for some lanes.
    fn label_registers(&mut self, lanes: &[Lane], call: u64);

    fn label_memory(&mut self, lanes: &mut [Lane]);

    fn renew(&mut self, lanes: &mut [Lane], bits: &[FreshBit], instance: u64);

    /// A peripheral was read, of whose values only one is tried.
    fn note_peripheral(&mut self) {}

    fn note_load(&mut self, _lane: &Lane, _address: u32) {}

    /// `flipped` are the bits of the word in memory that the store has changed.
    fn note_store(&mut self, _lane: &Lane, _address: u32, _data: u32, _flipped: u32) {}
}

/// What one run has of its own.
pub(crate) struct Lane<'a> {
    /// Among the simulator's lanes, and among the host's runs.
    pub position: usize,
    pub number: usize,
    pub ram: RunMemory<'a, u32>,
}

impl<'a> Lane<'a> {
    pub fn new(boot: &'a BootState, position: usize, number: usize) -> Self {
        Self { position, number, ram: RunMemory::new(boot) }
    }
}

pub(crate) struct Cohort<'a, N> {
    /// By rising number. The first one leads.
    pub lanes: Vec<Lane<'a>>,
    pub driver: Driver,
    pub control: ControlSignals,
    pub end: Option<Termination>,
    /// What the host keeps of the path so far.
    pub notes: N,
}

/// Boxed, because the list is rearranged whenever one ends.
pub(crate) type Cohorts<'a, N> = Vec<Box<Cohort<'a, N>>>;

/// All that the cohorts of a batch share.
pub(crate) struct LaneCores<'a, H> {
    boot: &'a BootState,
    pub host: H,
    pub buses: Buses,
    /// A driver asked about memory in which its lanes differ, such as code that they wrote. What followed is void.
    has_diverged: Cell<bool>,
}

impl<'a, H: LaneHost> LaneCores<'a, H> {
    pub fn new(boot: &'a BootState, host: H) -> Self {
        Self { boot, host, buses: Buses::new(boot), has_diverged: false.into() }
    }

    /// Settles the cores, and splits the cohorts until the lanes of each agree on their signals.
    fn regroup<N: Clone>(&mut self, cohorts: &mut Cohorts<'a, N>) {
        self.host.settle();
        self.buses.sample(self.boot, &self.host);
        let mut next = 0;
        while let Some(cohort) = cohorts.get_mut(next) {
            let others = cohort.split(self.boot, &self.buses);
            cohorts.extend(others);
            next += 1;
        }
    }

    /// Settles a cycle whose answers are on the buses, and follows the policy. `visit` sees what each cohort did.
    pub fn follow<N: Clone>(
        &mut self,
        cohorts: &mut Cohorts<'a, N>,
        mut visit: impl FnMut(&mut Cohort<N>, &TraceStep, &CycleEvents),
    ) {
        self.regroup(cohorts);
        let mut changed_registers = false;
        for cohort in cohorts.iter_mut() {
            let ControlSignals { requests, status, arrival } = &cohort.control;
            let step = cohort.driver.trace.advance(requests, *status, *arrival);
            let events =
                cohort.driver.follow(&step, &mut CohortBackend { cores: self, lanes: &mut cohort.lanes });
            let events =
                events.unwrap_or_else(|end| CycleEvents { end: Some(end), ..CycleEvents::default() });
            cohort.end = events.end;
            changed_registers |= events.changed_registers;
            visit(cohort, &step, &events);
        }
        if changed_registers {
            self.regroup(cohorts);
        }
    }

    /// Answers this cycle's requests. `None` if the lanes of a cohort turned out to need drivers of their own.
    pub fn serve<N>(&mut self, cohorts: &mut Cohorts<'a, N>) -> Option<()> {
        for cohort in cohorts.iter_mut().filter(|cohort| cohort.end.is_none()) {
            let mut backend = CohortBackend { cores: self, lanes: &mut cohort.lanes };
            cohort.end = cohort.driver.serve(&cohort.control.requests, &mut backend).err();
        }
        (!self.has_diverged.get()).then_some(())
    }
}

impl<'a, N: Clone> Cohort<'a, N> {
    pub fn new(boot: &BootState, lanes: Vec<Lane<'a>>, notes: N) -> Box<Self> {
        Box::new(Self {
            lanes,
            driver: boot.driver.clone(),
            control: ControlSignals::default(),
            end: None,
            notes,
        })
    }

    /// Reads the leader's control signals, and returns the lanes that have others as a new cohort.
    fn split(&mut self, boot: &BootState, buses: &Buses) -> Option<Box<Self>> {
        let (leader, control) = (self.lanes[0].position, &mut self.control);
        control.requests.clear();
        for (wires, [handshake, address, ..]) in boot.masters.iter().zip(&buses.ports) {
            let Ok(request) =
                request::<Infallible>(wires.fetches, handshake.get(leader), || Ok(address.get(leader)));
            control.requests.push(request);
        }
        control.status = buses.status.get(leader);
        control.arrival = self.driver.trace.arrives(control.status).then(|| buses.pc.get(leader));
        if self.lanes.len() == 1 {
            return None;
        }
        let differs = |lane: &mut Lane| !buses.agree(boot, control, leader, lane.position);
        let lanes: Vec<Lane> = self.lanes.extract_if(1.., differs).collect();
        if lanes.is_empty() {
            return None;
        }
        Some(Box::new(Self {
            lanes,
            driver: self.driver.clone(),
            control: control.clone(),
            end: self.end,
            notes: self.notes.clone(),
        }))
    }
}

/// Does what a driver says in each of its lanes, and answers its questions from the leader.
struct CohortBackend<'a, 'r, H> {
    cores: &'r mut LaneCores<'a, H>,
    lanes: &'r mut [Lane<'a>],
}

impl<'a, H> CohortBackend<'a, '_, H> {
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

impl<H: LaneHost> Backend for CohortBackend<'_, '_, H> {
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
        self.cores.host.label_registers(self.lanes, call);
    }

    fn label_memory(&mut self) -> Result<(), Termination> {
        self.cores.host.label_memory(self.lanes);
        Ok(())
    }

    fn fetch(&mut self, master: usize, address: u32) -> Result<(), Termination> {
        let original = self.cores.boot.word(address & !3).unwrap_or(0);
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
        self.cores.host.renew(self.lanes, bits, instance);
        Ok(())
    }

    fn read_peripheral(&mut self, read: PeripheralRead) -> Result<(), Termination> {
        if read.doubt == Some(PeripheralDoubt::Alias) {
            return Err(Termination::Strayed(read.address));
        }
        self.cores.host.note_peripheral();
        let value = read.sample();
        self.lanes.iter_mut().for_each(|lane| lane.ram.read_peripheral(&read, |bit| value >> bit & 1 == 1));
        Ok(())
    }

    /// These runs cannot tell, and prove nothing once they have read a peripheral.
    fn stores_labels(&mut self, _: usize) -> bool {
        false
    }

    fn load(&mut self, master: usize) -> Result<(), Termination> {
        let LaneCores { host, buses, .. } = self.cores;
        for lane in &*self.lanes {
            let address = buses.ports[master][1].get(lane.position);
            let Some(word) = lane.ram.word(address) else {
                self.shared_memory(address);
                return Err(Termination::Strayed(address));
            };
            buses.answers[master].set(lane.position, word);
            host.note_load(lane, address);
        }
        Ok(())
    }

    fn store(&mut self, master: usize) -> Result<u32, Termination> {
        let [_, addresses, enables, data] = &self.cores.buses.ports[master];
        let mut written_by_all = u32::MAX;
        for lane in &mut *self.lanes {
            let [address, enables, data] = [addresses, enables, data].map(|words| words.get(lane.position));
            let (word, bytes) = (lane.ram.word_mut(address), data.to_le_bytes());
            let old = *word;
            (0..4).filter(|byte| enables >> byte & 1 == 1).for_each(|byte| word.set_byte(byte, bytes[byte]));
            let flipped = old ^ *word;
            self.cores.host.note_store(lane, address, data, flipped);
            written_by_all &= enables;
        }
        Ok(written_by_all)
    }
}
