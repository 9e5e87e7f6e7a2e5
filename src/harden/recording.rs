//! What each instruction of a run left in the registers, loaded and left elsewhere in the core.

use std::ops::Range;

use hashbrown::HashSet;

use super::fingerprint::BitFingerprint;
use crate::cpu::RegisterBit;
use crate::expr::{Expr, Store};
use crate::netlist::Netlist;
use crate::run::{Captured, Checked, Cycle};
use crate::sim::{Cell, Simulator};

/// So many bits are remembered as having been seen.
const MOST_KNOWN: usize = 1 << 20;

/// The labelled bits of a word, as a number in its [`Recording`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct WordId(u32);

impl WordId {
    pub fn is_labelled(self) -> bool {
        self.0 != 0
    }
}

/// One instruction that ran.
pub(super) struct Executed {
    pub pc: u32,
    /// Once it had finished.
    pub registers: [WordId; 32],
    /// The words that came over a read bus while it was the oldest unfinished instruction.
    pub loaded: Vec<WordId>,
    /// What first showed in some other flip-flop at about that time, such as a flag.
    pub residue: Vec<BitFingerprint>,
}

/// The kind of place that a probe sits on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CorePart {
    Register(u8),
    ReadBus,
    /// The RAM's last address or last written word.
    WriteBus,
    /// The word that is being written.
    Memory,
    Elsewhere,
}

/// A probe that leaks, or that was not proved.
#[derive(Debug, Clone)]
pub(super) struct Leak {
    /// Above order 1, the probes that fail only together have the same number, and follow one another.
    pub set: usize,
    /// The latest instruction to have begun, and the oldest that had not finished.
    pub step: usize,
    pub oldest_step: usize,
    pub part: CorePart,
    pub signal: String,
    pub secrets: Vec<String>,
    /// The bits that leak together, and the same in the user's terms.
    pub members: Vec<BitFingerprint>,
    pub expression: String,
    /// The limit that was hit, if there is no witness.
    pub undecided: Option<String>,
}

/// An output at the end of a run.
pub(super) struct OutputBits {
    pub name: String,
    /// The words of all shares. Each bit has its expression and that one's [signature](Store::signature).
    pub words: Vec<Vec<(Expr, u64)>>,
}

impl OutputBits {
    pub fn all(store: &Store, outputs: &[Captured]) -> Vec<Self> {
        let word = |bits: &[Expr]| bits.iter().map(|&bit| (bit, store.signature(bit))).collect();
        let output = |Captured { output, shares }: &Captured| Self {
            name: output.name.clone(),
            words: shares.iter().flat_map(|share| share.chunks(32)).map(word).collect(),
        };
        outputs.iter().map(output).collect()
    }
}

pub(super) struct Recording {
    /// The first stands for all that came before the firmware.
    pub steps: Vec<Executed>,
    pub leaks: Vec<Leak>,
    pub cycles: u64,
    pub checked_cycles: u64,
    /// The run reached its end, and nothing stopped the proof.
    pub is_complete: bool,
    /// It was stopped on purpose, before anything else stopped the proof.
    pub is_cut: bool,
    pub outputs: Vec<OutputBits>,
    /// See [`Ending::device_accesses`](crate::run::Ending::device_accesses).
    pub device_accesses: Vec<u32>,
    /// Some instructions were skipped.
    pub has_skipped: bool,
    /// The limit on time or memory that ended it.
    pub limit: Option<String>,
    values: Vec<Range<u32>>,
    bits: Vec<BitFingerprint>,
}

impl Recording {
    /// Every probe was proved, as far as the run was meant to go.
    pub fn is_clean(&self) -> bool {
        (self.is_complete || self.is_cut)
            && !self.has_skipped
            && self.leaks.is_empty()
            && self.limit.is_none()
    }

    /// The leaks, with those together that make one failing set.
    pub fn sets(&self) -> impl Iterator<Item = &[Leak]> {
        self.leaks.chunk_by(|a, b| a.set == b.set)
    }

    pub fn has(&self, value: WordId, bit: BitFingerprint) -> bool {
        let range = &self.values[value.0 as usize];
        self.bits[range.start as usize..range.end as usize].binary_search(&bit).is_ok()
    }

    fn value(&mut self, store: &Store, bits: &[Expr]) -> WordId {
        let mut bits: Vec<_> = bits.iter().filter_map(|&bit| BitFingerprint::of(store, bit)).collect();
        if bits.is_empty() {
            return WordId::default();
        }
        bits.sort_unstable();
        let start = self.bits.len() as u32;
        self.bits.extend(bits);
        self.values.push(start..self.bits.len() as u32);
        WordId(self.values.len() as u32 - 1)
    }
}

pub(super) struct Recorder<'a> {
    pub recording: Recording,
    /// How many steps have finished.
    finished: usize,
    flops: &'a [Vec<RegisterBit>],
    buses: Vec<Vec<Cell>>,
    parts: Vec<CorePart>,
    registers: [WordId; 32],
    known: HashSet<BitFingerprint>,
}

impl<'a> Recorder<'a> {
    pub fn new(netlist: &Netlist, sim: &Simulator, flops: &'a [Vec<RegisterBit>]) -> Self {
        let mut parts = vec![CorePart::Elsewhere; sim.program.cell_count()];
        let ports = netlist.inputs.iter().filter(|port| port.name.ends_with("_rdata"));
        let buses: Vec<Vec<Cell>> =
            ports.map(|port| port.nets.iter().map(|&net| sim.program.cell(net)).collect()).collect();
        buses.iter().flatten().for_each(|&cell| parts[cell] = CorePart::ReadBus);
        for (number, bits) in (0..).zip(flops) {
            for bit in bits {
                parts[sim.program.cell(netlist.registers[bit.flop].output)] = CorePart::Register(number);
            }
        }
        let registers = [WordId::default(); 32];
        let recording = Recording {
            is_cut: false,
            outputs: Vec::new(),
            device_accesses: Vec::new(),
            steps: vec![Executed { pc: u32::MAX, registers, loaded: Vec::new(), residue: Vec::new() }],
            leaks: Vec::new(),
            cycles: 0,
            checked_cycles: 0,
            is_complete: false,
            has_skipped: false,
            limit: None,
            values: vec![Range::default()],
            bits: Vec::new(),
        };
        Self { recording, finished: 0, flops, buses, parts, registers, known: HashSet::new() }
    }

    pub fn part(&self, cell: Cell) -> CorePart {
        self.parts[cell]
    }

    /// The oldest step that has not finished, and the latest to have begun.
    pub fn in_flight(&self) -> [usize; 2] {
        [self.finished, self.recording.steps.len() - 1]
    }

    /// Says whether an instruction began in this cycle.
    pub fn follow(&mut self, sim: &mut Simulator, cycle: &Cycle) -> bool {
        self.recording.cycles += 1;
        self.recording.checked_cycles += u64::from(cycle.checked != Checked::Nothing);
        let sources: Vec<Cell> = sim.changed_sources().iter().map(|&cell| cell as Cell).collect();
        let (mut written, mut loads, mut residue) = (0u32, Vec::new(), Vec::new());
        if self.known.len() > MOST_KNOWN {
            self.known.clear();
        }
        for cell in sources {
            let bit = sim.expr_of(sim.value(cell));
            let new = BitFingerprint::of(sim.store(), bit).filter(|&bit| self.known.insert(bit));
            match self.parts[cell] {
                CorePart::Register(number) => written |= 1 << number,
                CorePart::ReadBus => loads.extend(self.buses.iter().position(|bus| bus.contains(&cell))),
                _ => residue.extend(new),
            }
        }
        for number in crate::base::bits::set_bits(written.into()) {
            let bits: Vec<Expr> = self.flops[number].iter().map(|bit| sim.content(bit.flop)).collect();
            self.registers[number] = self.recording.value(sim.store(), &bits);
        }
        let began = cycle.pcs.filter(|_| cycle.pipeline.began).map(|[pc, _]| pc);
        let (registers, steps) = (self.registers, &mut self.recording.steps);
        steps.extend(began.map(|pc| Executed { pc, registers, loaded: Vec::new(), residue: Vec::new() }));
        let finished = steps.len().saturating_sub(cycle.pipeline.unfinished).max(self.finished).max(1);
        // Labels are put into registers as the first instruction of a call begins, so they count as earlier.
        let from = if began.is_some() && finished + 1 == steps.len() { finished - 1 } else { finished };
        steps[self.finished.min(from)..].iter_mut().for_each(|step| step.registers = registers);
        steps[finished - 1].residue.extend(residue);
        self.finished = finished;
        loads.sort_unstable();
        loads.dedup();
        for bus in loads {
            let bits: Vec<Expr> = self.buses[bus].iter().map(|&cell| sim.expr_of(sim.value(cell))).collect();
            let word = self.recording.value(sim.store(), &bits);
            let step = finished.min(self.recording.steps.len() - 1);
            self.recording.steps[step].loaded.push(word);
        }
        began.is_some()
    }
}
