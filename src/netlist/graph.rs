//! The gate graph that everything after the importer works on.

use serde::{Deserialize, Serialize};

use super::names::NameTable;
use crate::base::error::{Result, bail};

/// One wire, numbered by the gate that drives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Net(pub u32);

impl Net {
    pub const ZERO: Net = Net(0);
    pub const ONE: Net = Net(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn literal(value: bool) -> Net {
        Net(value.into())
    }

    pub fn is_literal(self) -> bool {
        self <= Net::ONE
    }
}

/// What drives a net. A gate's inputs have lower numbers than its output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Gate {
    /// [`Net::ZERO`] or [`Net::ONE`].
    Literal,
    /// A bit of an input port, or an inner net that was cut from its driver.
    Input,
    /// The output of one of [`Netlist::registers`].
    Register,
    Not(Net),
    And(Net, Net),
    Or(Net, Net),
    Xor(Net, Net),
    /// `high` where `select` is 1, else `low`.
    Mux {
        select: Net,
        low: Net,
        high: Net,
    },
}

impl Gate {
    pub fn inputs(self) -> impl Iterator<Item = Net> {
        let (nets, count) = match self {
            Gate::Literal | Gate::Input | Gate::Register => ([Net::ZERO; 3], 0),
            Gate::Not(a) => ([a; 3], 1),
            Gate::And(a, b) | Gate::Or(a, b) | Gate::Xor(a, b) => ([a, b, b], 2),
            Gate::Mux { select, low, high } => ([select, low, high], 3),
        };
        nets.into_iter().take(count)
    }

    /// The same gate on other inputs.
    pub fn map(self, mut replace: impl FnMut(Net) -> Net) -> Gate {
        match self {
            Gate::Literal | Gate::Input | Gate::Register => self,
            Gate::Not(a) => Gate::Not(replace(a)),
            Gate::And(a, b) => Gate::And(replace(a), replace(b)),
            Gate::Or(a, b) => Gate::Or(replace(a), replace(b)),
            Gate::Xor(a, b) => Gate::Xor(replace(a), replace(b)),
            Gate::Mux { select, low, high } => {
                Gate::Mux { select: replace(select), low: replace(low), high: replace(high) }
            }
        }
    }
}

/// A plain flip-flop on the one clock. Enables, resets and clock gates are multiplexers around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Register {
    pub output: Net,
    pub next: Net,
    /// 0 where the design gives none.
    pub start: bool,
}

/// A named bundle of nets, lowest bit first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signal {
    pub name: String,
    pub nets: Vec<Net>,
    /// The smaller index of the HDL declaration.
    pub offset: i64,
    /// Declared `[0:7]`: the lowest bit has the largest index.
    pub ascending: bool,
}

impl Signal {
    /// The HDL index of `nets[position]`.
    pub fn index_of(&self, position: usize) -> i64 {
        hdl_index(self.offset, self.ascending, self.nets.len(), position)
    }

    /// The bits `[left:right]`, by the indices of the HDL declaration.
    pub fn slice(&self, left: i64, right: i64) -> Result<Signal> {
        let name = format!("{}{}", self.name, range_text(left, right));
        let Some(top) = self.nets.len().checked_sub(1) else { bail!("`{}` has no bits", self.name) };
        let declared = format!("{}[{}:{}]", self.name, self.index_of(top), self.index_of(0));
        let position = |index: i64| {
            let step = usize::try_from(index.checked_sub(self.offset)?).ok().filter(|&step| step <= top)?;
            Some(if self.ascending { top - step } else { step })
        };
        let (Some(high), Some(low)) = (position(left), position(right)) else {
            bail!("`{name}` is out of range: the signal is `{declared}`")
        };
        if high < low {
            bail!("`{name}` runs backwards: the signal is `{declared}`, so write `[{right}:{left}]`");
        }
        let nets = self.nets[low..=high].to_vec();
        Ok(Signal { name, nets, offset: left.min(right), ascending: self.ascending })
    }
}

pub(super) fn hdl_index(offset: i64, ascending: bool, width: usize, position: usize) -> i64 {
    offset.saturating_add(if ascending { width - 1 - position } else { position } as i64)
}

pub(super) fn range_text(left: i64, right: i64) -> String {
    if left == right { format!("[{left}]") } else { format!("[{left}:{right}]") }
}

/// Where a net or a word is in the user's design.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    /// A hierarchical name, such as `u_core.alu.result[3]`.
    pub name: String,
    /// `file:line` in the RTL.
    pub source: Option<String>,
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
    /// Each cut net that has a driver, with the net that this drives now.
    #[serde(skip)]
    pub cut_drivers: Vec<(Net, Net)>,
    /// The nets that flow into black boxes, each with the words for its box.
    #[serde(skip)]
    pub unseen: Vec<(Net, String)>,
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
            unseen: Vec::new(),
            cut_drivers: Vec::new(),
            word_cells: Vec::new(),
            loose_registers: 0,
            names: NameTable::default(),
        }
    }
}
