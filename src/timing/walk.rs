//! One run in three-valued logic. With unknown labels it covers all inputs; with known ones it replays one.

use super::{Deadline, Machine};
use crate::cohort::{ControlSignals, RamWord, RunMemory, ShareValues, register_bits, request};
use crate::cpu::{RegisterBit, Request, Trace};
use crate::netlist::Net;
use crate::run::{
    Backend, Coverage, Driver, FreshBit, PeripheralDoubt, PeripheralRead, PlaceBit, Targets, Termination,
};
use crate::sim::{Ternary, Trit};

/// A load whose address has more unknown bits gives anything.
const WIDEST_LOAD: u32 = 12;
const WIDEST_STORE: u32 = 14;
/// A memory is taken to fill each aligned block of this many bytes that it has a word in.
const MEMORY_BLOCK: u32 = 1 << 14;

/// Why a walk goes no further.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Halt {
    Ended(Termination),
    /// A signal that steers the run is unknown.
    Steered {
        signal: String,
        unknown: Trit,
        pc: u32,
    },
    /// So is too much of a store's address.
    Scattered(Trit),
    OutOfTime,
}

/// The instructions that may be at work.
#[derive(Clone, Copy, Default)]
pub(super) struct InFlight {
    /// The one that reads its operands, then the earlier ones.
    pcs: [u32; 4],
    /// Where those that have left that stage begin, and how many of them are unfinished.
    issued: usize,
    pending: usize,
}

impl InFlight {
    /// Makes the most of a status that may be partly unknown. Call it before the trace advances.
    fn follow(&mut self, trace: &Trace, status: &[Trit; 32], pc: Option<u32>) {
        let arrives = trace.arrives((status[0] == Trit::known(true)).into());
        let arrival = if trace.is_exact() { pc.filter(|_| arrives) } else { Some(trace.pc) };
        if let Some(pc) = arrival {
            self.pcs.rotate_right(1);
            self.pcs[0] = pc;
        }
        self.issued = usize::from(arrival.is_some() || trace.is_waiting());
        let pending = Trit::number(&status[3..]).ok();
        self.pending = if trace.is_executing_pc(pending) { 0 } else { pending.unwrap_or(1) as usize };
    }

    /// The unfinished instructions that have their operands, latest first, and then the one that reads them.
    pub fn at_work(&self) -> impl Iterator<Item = u32> {
        self.pcs.into_iter().skip(self.issued).take(self.pending).chain([self.pcs[0]])
    }

    /// The instruction that steers. One that has its operands stalls or flushes those behind it, so where only
    /// the buses show anything, it is a jump that is still reading them.
    pub fn culprit(&self, in_status: bool) -> u32 {
        self.at_work().next().filter(|_| in_status).unwrap_or(self.pcs[0])
    }
}

pub(super) struct Walk<'a, V> {
    deadline: Deadline<'a>,
    pub driver: Driver,
    pub core: WalkedCore<'a, V>,
    pub control: ControlSignals,
    pub pipeline: InFlight,
}

/// The core and its memory.
pub(super) struct WalkedCore<'a, V> {
    machine: &'a Machine<'a>,
    values: V,
    is_concrete: bool,
    sim: Ternary<'a>,
    ram: RunMemory<'a, [Trit; 32]>,
    address: [Trit; 32],
    /// What the masters get in the next cycle.
    answers: Vec<(usize, [Trit; 32])>,
    /// This cycle's accesses at unknown addresses, with the blend of each address.
    pub accesses: Vec<(Request, Trit)>,
    /// A load at an unknown address may have read where the ELF has nothing.
    pub may_stray: bool,
    /// It may even have read where there is no memory at all.
    pub may_fault: bool,
}

/// The aligned addresses that `address` may stand for, unless it has more than `widest` unknown bits.
fn candidates(address: &[Trit; 32], widest: u32) -> Option<impl Iterator<Item = u32> + use<>> {
    let bits_that_are =
        |value| (2..32).fold(0u32, |bits, at| bits | u32::from(address[at].value() == value) << at);
    let (ones, unknown) = (bits_that_are(Some(true)), bits_that_are(None));
    let subsets = std::iter::successors(Some(unknown), move |subset| Some(subset.checked_sub(1)? & unknown));
    (unknown.count_ones() <= widest).then(|| subsets.map(move |subset| ones | subset))
}

impl<'a, V: ShareValues<Trit>> Walk<'a, V> {
    /// `is_concrete` says that all `values` are known.
    pub fn new(
        machine: &'a Machine<'a>,
        driver: &Driver,
        deadline: Deadline<'a>,
        values: V,
        is_concrete: bool,
    ) -> Self {
        let mut sim = Ternary::new(&machine.program, &machine.readers, &machine.boot.flops);
        for (wires, &answer) in machine.boot.masters.iter().zip(&machine.boot.answers) {
            sim.drive(&wires.read_data, &<[Trit; 32]>::literal(answer));
        }
        sim.settle();
        let core = WalkedCore {
            machine,
            values,
            is_concrete,
            sim,
            ram: RunMemory::new(&machine.boot),
            address: RamWord::literal(0),
            answers: Vec::new(),
            accesses: Vec::new(),
            may_stray: false,
            may_fault: false,
        };
        Self {
            deadline,
            driver: driver.clone(),
            core,
            control: ControlSignals::default(),
            pipeline: InFlight::default(),
        }
    }

    fn steered(&self, signal: &str, unknown: Trit, in_status: bool) -> Halt {
        Halt::Steered { signal: signal.to_owned(), unknown, pc: self.pipeline.culprit(in_status) }
    }

    fn steering(&self, nets: &[Net], signal: &str) -> Result<u32, Halt> {
        Trit::number(&self.core.sim.read(nets)).map_err(|unknown| self.steered(signal, unknown, false))
    }

    fn requests(&self) -> Result<Vec<Request>, Halt> {
        let ports = self.core.machine.handshakes.iter().zip(&self.core.machine.boot.masters);
        let requests =
            ports.map(|(handshake, wires)| match self.steering(&handshake[..1], &wires.handshake)? {
                0 => Ok(Request::Idle),
                _ => request(wires.fetches, self.steering(handshake, &wires.handshake)?, || {
                    self.steering(&wires.address, "the fetch address")
                }),
            });
        requests.collect()
    }

    /// Runs one cycle.
    pub fn step(&mut self) -> Result<(), Halt> {
        let (boot, sim) = (&self.core.machine.boot, &self.core.sim);
        if self.deadline.interrupts(self.driver.elapsed) {
            return Err(Halt::OutOfTime);
        }
        let [status, pc] = self.driver.trace.nets().map(|nets| sim.read(nets));
        let pc = Trit::number(&pc);
        self.pipeline.follow(&self.driver.trace, &status, pc.ok());
        self.driver.trace.note_executing(Trit::number(&status[3..]).ok(), pc.ok());
        let stalled = |unknown| self.steered("the pipeline's handshake", unknown, true);
        let status = Trit::number(&status).map_err(stalled)?;
        let arrival = self.driver.trace.arrives(status).then_some(pc).transpose().map_err(stalled)?;
        let requests = self.requests()?;
        let step = self.driver.trace.advance(&requests, status, arrival);
        self.control = ControlSignals { requests, status, arrival };
        let cue = self.driver.follow(&step, &mut self.core)?;
        if let Some(end) = cue.end {
            return Err(Halt::Ended(end));
        }
        if cue.changed_registers {
            self.control.requests = self.requests()?;
        }
        self.core.accesses.clear();
        self.driver.serve(&self.control.requests, &mut self.core)?;
        let WalkedCore { sim, answers, .. } = &mut self.core;
        sim.clock();
        answers.drain(..).for_each(|(master, word)| sim.drive(&boot.masters[master].read_data, &word));
        sim.settle();
        Ok(())
    }

    /// Of a walk that has finished.
    pub fn conclude(&mut self) -> Coverage {
        self.driver.conclude(&mut self.core)
    }

    pub fn run(&mut self) -> Halt {
        loop {
            if let Err(halt) = self.step() {
                return halt;
            }
        }
    }
}

impl<V: ShareValues<Trit>> Backend for WalkedCore<'_, V> {
    type Fault = Halt;

    fn is_concrete(&self) -> bool {
        self.is_concrete
    }

    fn write_bytes(&mut self, address: u32, bytes: &[u8]) {
        self.ram.write_bytes(address, bytes);
    }

    fn code_at(&self, address: u32) -> u32 {
        self.ram.code_at(address)
    }

    fn is_mapped(&self, address: u32) -> bool {
        self.ram.word(address).is_some()
    }

    fn register(&mut self, bits: &[RegisterBit]) -> Option<u32> {
        Trit::number(&bits.iter().map(|&bit| self.content(PlaceBit::Register(bit))).collect::<Vec<_>>()).ok()
    }

    fn label_registers(&mut self, call: u64) {
        for (place, trit) in register_bits(&self.machine.boot, call, &self.values) {
            self.sim.force(place.flop, trit.inverted_if(place.inverted));
        }
        self.sim.settle();
    }

    fn label_memory(&mut self) -> Result<(), Halt> {
        self.ram.write_labels(&self.values);
        Ok(())
    }

    fn fetch(&mut self, master: usize, address: u32) -> Result<(), Halt> {
        self.answers.push((master, self.ram.word(address).unwrap_or(RamWord::literal(0))));
        Ok(())
    }

    fn locate(&mut self, master: usize, targets: &mut Targets) -> Result<(), Halt> {
        self.address = self.sim.read(&self.machine.boot.masters[master].address);
        targets.known = Trit::number(&self.address).ok();
        let words = candidates(&self.address, WIDEST_STORE).filter(|_| targets.known.is_none());
        targets.possible.extend(words.into_iter().flatten().flat_map(|word| word..=word + 3));
        Ok(())
    }

    fn renew(&mut self, bits: &[FreshBit], instance: u64) -> Result<(), Halt> {
        self.ram.renew(bits, instance, &self.values);
        Ok(())
    }

    /// Peripherals count as one more label, after those of the policy.
    fn read_peripheral(&mut self, read: PeripheralRead) -> Result<(), Halt> {
        let (unknown, sample) = (Trit::of_label(self.machine.boot.places.labels.len()), read.sample());
        match read.doubt {
            Some(PeripheralDoubt::Alias) => return Err(Halt::Ended(Termination::Strayed(read.address))),
            _ if self.is_concrete => {
                self.ram.read_peripheral(&read, |bit| Trit::known(sample >> bit & 1 == 1))
            }
            // It may then depend on any label, which still allows a proof if it steers nothing.
            Some(PeripheralDoubt::ReadBack) => self.ram.read_peripheral(&read, |_| Trit::ANYTHING),
            None => self.ram.read_peripheral(&read, |_| unknown),
        }
        Ok(())
    }

    fn stores_labels(&mut self, master: usize) -> bool {
        let (boot, port) = (&self.machine.boot, &self.machine.boot.masters[master]);
        let bits = [self.address, self.sim.read(&port.enables), self.sim.read(&port.write_data)];
        let blend = Trit::blend(bits.into_iter().flatten());
        (0..boot.places.labels.len()).any(|label| blend.may_depend_on(label))
    }

    fn load(&mut self, master: usize) -> Result<(), Halt> {
        self.accesses.extend(Trit::number(&self.address).err().map(|unknown| (Request::Load, unknown)));
        let word = match Trit::number(&self.address[2..]) {
            Ok(word) => self.ram.word(word << 2).ok_or(Halt::Ended(Termination::Strayed(word << 2)))?,
            Err(choice) => self.gather(choice),
        };
        self.answers.push((master, word));
        Ok(())
    }

    /// Where it is unknown whether a byte is written, it becomes either its old content or the new.
    fn store(&mut self, master: usize) -> Result<u32, Halt> {
        self.accesses.extend(Trit::number(&self.address).err().map(|unknown| (Request::Store, unknown)));
        let port = &self.machine.boot.masters[master];
        let (enables, data) = (self.sim.read(&port.enables), self.sim.read(&port.write_data));
        let is_chosen = Trit::number(&self.address[2..]).err().unwrap_or(Trit::known(true));
        for candidate in candidates(&self.address, WIDEST_STORE).ok_or(Halt::Scattered(is_chosen))? {
            for (at, bit) in self.ram.word_mut(candidate).iter_mut().enumerate() {
                *bit = is_chosen.select(*bit, enables[at / 8].select(*bit, data[at]));
            }
        }
        Ok(Trit::number(&enables).unwrap_or(0))
    }
}

impl<V> WalkedCore<'_, V> {
    /// What all words have in common that the address may name. `choice` is the blend of its unknown bits.
    fn gather(&mut self, choice: Trit) -> [Trit; 32] {
        let mut joined: Option<[Trit; 32]> = None;
        let mut blocks: Vec<(u32, bool)> = Vec::new();
        for candidate in candidates(&self.address, WIDEST_LOAD).into_iter().flatten() {
            let word = self.ram.word(candidate);
            match blocks.last_mut().filter(|(block, _)| *block == candidate / MEMORY_BLOCK) {
                Some((_, exists)) => *exists |= word.is_some(),
                None => blocks.push((candidate / MEMORY_BLOCK, word.is_some())),
            }
            self.may_stray |= word.is_none();
            let word = word.unwrap_or([choice; 32]);
            joined = Some(
                joined.map_or(word, |joined| std::array::from_fn(|at| choice.select(joined[at], word[at]))),
            );
        }
        self.may_fault |= joined.is_none() || blocks.iter().any(|(_, exists)| !exists);
        joined.unwrap_or([Trit::ANYTHING; 32])
    }

    pub fn content(&self, place: PlaceBit) -> Trit {
        match place {
            PlaceBit::Register(bit) => self.sim.content(bit.flop).inverted_if(bit.inverted),
            PlaceBit::Memory { address, bit } => self
                .ram
                .word(address)
                .map_or(Trit::ZERO, |word| word[8 * (address as usize % 4) + usize::from(bit)]),
        }
    }
}
