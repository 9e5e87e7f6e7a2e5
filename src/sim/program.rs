//! A netlist compiled for simulation.
//!
//! Inverters, gates that a literal decides, and repeated gates disappear here. A probe on one of those sees
//! exactly what a probe on the cell that stands for it sees, or nothing.

use hashbrown::{HashMap, HashSet};

use super::blocks::Blocks;
use super::schedule::schedule;
use crate::netlist::{Gate, Net, Netlist};

/// Which sources count as stable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stability {
    /// Nobody asks for glitches.
    Untracked,
    /// Those whose function did not change.
    Unchanged,
    /// Those that keep one constant value.
    Constant,
    Nothing,
}

/// The literal 0, then the sources, then the gates level by level.
pub(crate) type Cell = usize;

/// A cell above one bit that inverts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pin(pub u32);

impl Pin {
    pub const ZERO: Pin = Pin(0);
    const ONE: Pin = Pin(1);

    pub fn cell(self) -> Cell {
        self.0 as usize / 2
    }

    pub fn inversion(self) -> u32 {
        self.0 & 1
    }

    pub fn inverted(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Opcode {
    And,
    Xor,
    /// Select, low, high.
    Mux,
    Source,
}

impl Opcode {
    pub fn arity(self) -> usize {
        match self {
            Opcode::And | Opcode::Xor => 2,
            Opcode::Mux => 3,
            Opcode::Source => 0,
        }
    }

    /// The gate's output in 64 runs.
    #[inline(always)]
    pub fn apply(self, [a, b, c]: [u64; 3]) -> u64 {
        match self {
            Opcode::And => a & b,
            Opcode::Xor => a ^ b,
            Opcode::Mux | Opcode::Source => a & c | !a & b,
        }
    }
}

/// Unused inputs are the literal 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Operation {
    pub inputs: [Pin; 3],
    pub kind: Opcode,
}

pub(super) struct StateCell {
    pub output: Cell,
    pub start: bool,
}

/// One list for each number, in two allocations.
pub(super) struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// The items of each list keep their order.
    pub fn new(count: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0u32; count + 2];
        pairs.iter().for_each(|&(list, _)| starts[list as usize + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(list, item) in pairs {
            items[starts[list as usize + 1] as usize] = item;
            starts[list as usize + 1] += 1;
        }
        Self { starts, items }
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}

/// The cells that one word probe sees.
pub(crate) struct WordProbe {
    /// In [`Netlist::words`].
    pub index: usize,
    /// Ascending.
    pub cells: Vec<u32>,
}

pub(crate) struct Program {
    pub(super) stability: Stability,
    pub(super) operations: Vec<Operation>,
    /// The cells below this are the literal 0 and the sources.
    pub(super) first_gate: Cell,
    pub(super) blocks: Blocks,
    pub(super) flops: Vec<StateCell>,
    /// What each source takes at a clock edge. An input keeps its value.
    pub(super) next: Vec<Pin>,
    pins: Vec<Pin>,
    /// For each cell, a probed net that it stands for.
    probes: Vec<Option<Net>>,
    /// Ordered by their last cell.
    pub words: Vec<WordProbe>,
    words_of: Lists<u32>,
}

struct ProgramBuilder {
    operations: Vec<Operation>,
    known: HashMap<Operation, Pin>,
    /// Without stability a literal holds nothing back, so the gate that it decides still passes glitches. Such
    /// a gate reads this source, which stays 0, in its place.
    unstable_zero: Option<Pin>,
}

impl ProgramBuilder {
    fn push(&mut self, operation: Operation) -> Pin {
        self.operations.push(operation);
        Pin((self.operations.len() as u32 - 1) * 2)
    }

    fn source(&mut self) -> Pin {
        self.push(Operation { inputs: [Pin::ZERO; 3], kind: Opcode::Source })
    }

    fn gate(&mut self, kind: Opcode, mut inputs: [Pin; 3]) -> Pin {
        if let Some(zero) = self.unstable_zero {
            inputs[..kind.arity()].iter_mut().filter(|pin| pin.cell() == 0).for_each(|pin| pin.0 |= zero.0);
        }
        let operation = Operation { inputs, kind };
        if let Some(&pin) = self.known.get(&operation) {
            return pin;
        }
        let pin = self.push(operation);
        self.known.insert(operation, pin);
        pin
    }

    fn and(&mut self, a: Pin, b: Pin) -> Pin {
        match (a.min(b), a.max(b)) {
            (Pin::ZERO, _) if self.unstable_zero.is_none() => Pin::ZERO,
            (low, high) if low == Pin::ONE || low == high => high,
            (low, high) => self.gate(Opcode::And, [low, high, Pin::ZERO]),
        }
    }

    fn xor(&mut self, a: Pin, b: Pin) -> Pin {
        match (a.min(b), a.max(b)) {
            (Pin::ZERO | Pin::ONE, _) => Pin(a.0 ^ b.0),
            (low, high) => {
                let plain = self.gate(Opcode::Xor, [Pin(low.0 & !1), Pin(high.0 & !1), Pin::ZERO]);
                Pin(plain.0 ^ a.inversion() ^ b.inversion())
            }
        }
    }

    fn mux(&mut self, select: Pin, low: Pin, high: Pin) -> Pin {
        match select {
            Pin::ZERO if self.unstable_zero.is_none() => low,
            Pin::ONE if self.unstable_zero.is_none() => high,
            _ => self.gate(Opcode::Mux, [select, low, high]),
        }
    }
}

impl Program {
    pub fn new(netlist: &Netlist, stability: Stability, word_probes: bool) -> Self {
        let mut builder = ProgramBuilder {
            operations: Vec::new(),
            known: HashMap::with_capacity(netlist.gates.len()),
            unstable_zero: None,
        };
        builder.source();
        builder.unstable_zero = (stability == Stability::Nothing).then(|| builder.source());
        let mut pins: Vec<Pin> = Vec::with_capacity(netlist.gates.len());
        for (net, gate) in netlist.gates.iter().enumerate() {
            let pin = |net: Net| pins[net.index()];
            let output = match *gate {
                Gate::Literal => Pin((net == Net::ONE.index()).into()),
                Gate::Input | Gate::Register => builder.source(),
                Gate::Not(a) => pin(a).inverted(),
                Gate::And(a, b) => builder.and(pin(a), pin(b)),
                Gate::Or(a, b) => builder.and(pin(a).inverted(), pin(b).inverted()).inverted(),
                Gate::Xor(a, b) => builder.xor(pin(a), pin(b)),
                Gate::Mux { select, low, high } => builder.mux(pin(select), pin(low), pin(high)),
            };
            pins.push(output);
        }
        let cells_of = |nets: &Vec<Net>| nets.iter().map(|net| pins[net.index()].cell() as u32).collect();
        let mut word_cells: Vec<Vec<u32>> = netlist.words.iter().map(cells_of).collect();
        for cells in &mut word_cells {
            cells.sort_unstable();
            cells.dedup();
        }
        let (operations, group_starts) = schedule(&builder.operations, &word_cells, &mut pins);
        let flop = |register: &crate::netlist::Register| StateCell {
            output: pins[register.output.index()].cell(),
            start: register.start,
        };
        let flops: Vec<StateCell> = netlist.registers.iter().map(flop).collect();
        let mut probes = vec![None; operations.len()];
        for net in (0..pins.len()).rev().filter(|&net| netlist.probed[net]) {
            probes[pins[net].cell()] = Some(Net(net as u32));
        }
        let words = if word_probes { distinct_words(netlist, &pins) } else { Vec::new() };
        let memberships =
            (0..).zip(&words).flat_map(|(word, probe)| probe.cells.iter().map(move |&cell| (cell, word)));
        let words_of = Lists::new(operations.len(), &memberships.collect::<Vec<_>>());
        let first_gate = operations.partition_point(|operation| operation.kind == Opcode::Source);
        let mut next: Vec<Pin> = (0..first_gate as u32).map(|cell| Pin(2 * cell)).collect();
        for (flop, register) in flops.iter().zip(&netlist.registers) {
            next[flop.output] = pins[register.next.index()];
        }
        let blocks = Blocks::new(&operations, group_starts, &next);
        Self { stability, operations, first_gate, blocks, flops, next, pins, probes, words, words_of }
    }

    pub fn cell_count(&self) -> usize {
        self.operations.len()
    }

    pub(super) fn pin(&self, net: Net) -> Pin {
        self.pins[net.index()]
    }

    pub fn cell(&self, net: Net) -> Cell {
        self.pin(net).cell()
    }

    pub fn is_source(&self, cell: Cell) -> bool {
        cell < self.first_gate
    }

    pub fn probe(&self, cell: Cell) -> Option<Net> {
        self.probes[cell]
    }

    /// Positions in [`Program::words`].
    pub fn words_of(&self, cell: Cell) -> &[u32] {
        self.words_of.get(cell)
    }
}

fn distinct_words(netlist: &Netlist, pins: &[Pin]) -> Vec<WordProbe> {
    let mut seen = HashSet::new();
    let mut words = Vec::new();
    for (index, nets) in netlist.words.iter().enumerate() {
        let mut cells: Vec<u32> =
            nets.iter().map(|net| pins[net.index()].cell() as u32).filter(|&cell| cell != 0).collect();
        cells.sort_unstable();
        cells.dedup();
        if cells.len() > 1 && seen.insert(cells.clone()) {
            words.push(WordProbe { index, cells });
        }
    }
    words.sort_by_key(|word| word.cells.last().copied());
    words
}
