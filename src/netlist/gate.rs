//! Nets, gates and signals: what a netlist and the circuit that becomes one are both made of.

use serde::{Deserialize, Serialize};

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
    /// Storage whose content is decided within the step: a latch, or a flip-flop whose clock is late. It has the settled
    /// value of `value`, and glitches like a source. Unless `open` is 0, the glitches of `data` pass through it as well.
    Latch {
        value: Net,
        open: Net,
        data: Net,
    },
}

impl Gate {
    pub fn inputs(self) -> impl Iterator<Item = Net> {
        let (nets, count) = match self {
            Gate::Literal | Gate::Input | Gate::Register => ([Net::ZERO; 3], 0),
            Gate::Not(a) => ([a; 3], 1),
            Gate::And(a, b) | Gate::Or(a, b) | Gate::Xor(a, b) => ([a, b, b], 2),
            Gate::Mux { select, low, high } => ([select, low, high], 3),
            Gate::Latch { value, open, data } => ([value, open, data], 3),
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
            Gate::Latch { value, open, data } => {
                Gate::Latch { value: replace(value), open: replace(open), data: replace(data) }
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
