//! The gate graph that everything after the importer works on.

use serde::{Deserialize, Serialize};

use super::gate::{Gate, Net, Register, Signal};
use super::names::NameTable;

/// Where a net or a word is in the user's design.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    /// A hierarchical name, such as `u_core.alu.result[3]`.
    pub name: String,
    /// `file:line` in the RTL.
    pub source: Option<String>,
}

/// The input that clocks a design, and the edge of it that ends a cycle.
#[derive(Clone)]
pub(crate) struct ClockPort {
    pub name: String,
    pub is_rising: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Netlist {
    /// Indexed by [`Net`].
    pub gates: Vec<Gate>,
    /// Indexed by [`Net`]. False for the inner gates of a one-bit cell and for a CPU's glue.
    pub probed: Vec<bool>,
    pub registers: Vec<Register>,
    /// The input ports without the clock, then the cut nets. Each [`Gate::Input`] is here once: a bit that
    /// is the clock, or that an earlier entry holds, is a literal.
    pub inputs: Vec<Signal>,
    pub outputs: Vec<Signal>,
    /// What one word probe sees: 2 to 32 distinct probed nets.
    pub words: Vec<Vec<Net>>,
    /// What the import took for granted, as sentences for the report.
    pub assumptions: Vec<String>,
    /// The optional glue ports that [`link`](super::link) found no core net for. They read 0.
    pub absent_ports: Vec<String>,
    /// The positions of the registers without an initial value. In the user's design, each `x` and each net without
    /// a driver is one too. A stored netlist is a core's, and lacks this and the next two.
    #[serde(skip)]
    pub undefined: Vec<usize>,
    /// Each cut net that has a driver, with the driver's own output.
    #[serde(skip)]
    pub cut_drivers: Vec<(Net, Net)>,
    /// The nets that flow into black boxes, each with a description of its box.
    #[serde(skip)]
    pub unseen: Vec<(Net, String)>,
    /// `None` if nothing is clocked.
    #[serde(skip)]
    pub clock: Option<ClockPort>,
    /// Where a step of a run is half a cycle, the register that is the clock. It starts at its level in the first half.
    #[serde(skip)]
    pub phase: Option<Net>,
    /// For each word, the cell in `names` that it comes from.
    pub(super) word_cells: Vec<u32>,
    pub(super) loose_registers: usize,
    pub(super) names: NameTable,
}

impl Netlist {
    /// How many probed flip-flops lie in no word, so that word probes see them only one by one.
    pub fn loose_registers(&self) -> usize {
        self.loose_registers
    }
}

#[cfg(test)]
impl Netlist {
    /// Without registers, words and names.
    pub fn of_gates(gates: Vec<Gate>) -> Self {
        Self {
            probed: vec![true; gates.len()],
            gates,
            registers: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            words: Vec::new(),
            assumptions: Vec::new(),
            absent_ports: Vec::new(),
            undefined: Vec::new(),
            clock: None,
            unseen: Vec::new(),
            cut_drivers: Vec::new(),
            phase: None,
            word_cells: Vec::new(),
            loose_registers: 0,
            names: NameTable::default(),
        }
    }
}
