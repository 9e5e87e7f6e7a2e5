//! A netlist compiled for simulation: what the symbolic, the three-valued and the lane simulator all run.
//!
//! Inverters, gates that a literal decides, and repeated gates have no cell. A probe on one of those sees exactly what a
//! probe on the cell that stands for it sees, or nothing.

use hashbrown::HashSet;

use super::blocks::Blocks;
use super::compile::{Folding, Operation, Pin, compile, latched_sources};
use super::lists::Lists;
use super::logic::Opcode;
use super::schedule::schedule;
use crate::netlist::{Net, Netlist};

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

pub(super) struct StateCell {
    pub output: Cell,
    pub start: bool,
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
    /// The lane of each cell in the blocks.
    pub(super) places: Vec<Pin>,
    pub(super) flops: Vec<StateCell>,
    /// What each source takes at a clock edge. An input keeps its value.
    pub(super) next: Vec<Pin>,
    /// The sources that take their values within a step, round by round.
    pub(super) latched: Vec<Vec<Pin>>,
    pins: Vec<Pin>,
    /// For each cell, a probed net that it stands for.
    probes: Vec<Option<Net>>,
    /// Ordered by their last cell.
    pub words: Vec<WordProbe>,
    words_of: Lists<u32>,
}

impl Program {
    /// For the symbolic simulator.
    pub fn new(netlist: &Netlist, stability: Stability, word_probes: bool) -> Self {
        let folding = if stability == Stability::Nothing { Folding::NoStability } else { Folding::Glitches };
        Self::compiled(netlist, folding, stability, word_probes)
    }

    /// For the simulators that follow only values. Every input that is not `driven` stays 0.
    pub fn of_values(netlist: &Netlist, driven: &[Net]) -> Self {
        Self::compiled(netlist, Folding::Values(driven), Stability::Untracked, false)
    }

    fn compiled(netlist: &Netlist, folding: Folding, stability: Stability, word_probes: bool) -> Self {
        let (operations, mut pins) = compile(netlist, folding);
        let cells_of = |nets: &Vec<Net>| nets.iter().map(|net| pins[net.index()].cell() as u32).collect();
        let word_cells = netlist.words.iter().map(cells_of).collect();
        let mut latched = latched_sources(&operations);
        let renumbered = pins.iter_mut().chain(latched.iter_mut().flatten());
        let (operations, group_starts) = schedule(&operations, word_cells, renumbered);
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
        let blocks = Blocks::new(&operations, group_starts, &next, &[]);
        Self {
            stability,
            operations,
            first_gate,
            places: blocks.slots.iter().map(|&slot| Pin(2 * slot)).collect(),
            blocks,
            flops,
            next,
            latched,
            pins,
            probes,
            words,
            words_of,
        }
    }

    pub fn cell_count(&self) -> usize {
        self.operations.len()
    }

    /// Select, low and high of a gate of [`Program::of_values`]. Only the last may be inverted.
    #[inline(always)]
    pub(super) fn mux(&self, cell: Cell) -> [Pin; 3] {
        debug_assert_eq!(self.operations[cell].kind, Opcode::Mux);
        self.operations[cell].inputs
    }

    pub(super) fn pin(&self, net: Net) -> Pin {
        self.pins[net.index()]
    }

    pub fn cell(&self, net: Net) -> Cell {
        self.pin(net).cell()
    }

    /// Equal for bundles that are the same wires.
    pub fn pins_of(&self, nets: &[Net]) -> Vec<u32> {
        nets.iter().map(|&net| self.pin(net).0).collect()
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
