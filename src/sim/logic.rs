//! What a gate computes, for every kind of value that a run puts on a wire.
//!
//! A kind of value supplies an inverter and a multiplexer, and all other gates follow from those. It overrides AND and
//! XOR where it can be more exact: glitches, for one, do not pass an AND as they pass a multiplexer.

use crate::expr::{Expr, Store};
use crate::netlist::{Gate, Net};

/// The gates of a compiled program. Inversions are on its pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Opcode {
    And,
    Xor,
    /// Select, low, high.
    Mux,
    Source,
}

pub(crate) trait Logic {
    type Bit: Copy;

    fn zero(&self) -> Self::Bit;

    fn not(&self, a: Self::Bit) -> Self::Bit;

    /// `high` where `select` is 1, else `low`.
    fn mux(&mut self, select: Self::Bit, low: Self::Bit, high: Self::Bit) -> Self::Bit;

    #[inline(always)]
    fn and(&mut self, a: Self::Bit, b: Self::Bit) -> Self::Bit {
        self.mux(a, self.zero(), b)
    }

    #[inline(always)]
    fn xor(&mut self, a: Self::Bit, b: Self::Bit) -> Self::Bit {
        self.mux(a, b, self.not(b))
    }

    /// See [`Gate::Latch`]. Only glitches tell it from a wire.
    #[inline(always)]
    fn latch(&mut self, value: Self::Bit, _open: Self::Bit, _data: Self::Bit) -> Self::Bit {
        value
    }

    /// The output of a netlist's gate. `None` for a literal, an input or a register, whose value comes from outside.
    #[inline(always)]
    fn gate(&mut self, gate: Gate, input: impl Fn(Net) -> Self::Bit) -> Option<Self::Bit> {
        Some(match gate {
            Gate::Literal | Gate::Input | Gate::Register => return None,
            Gate::Not(a) => self.not(input(a)),
            Gate::And(a, b) => self.and(input(a), input(b)),
            Gate::Or(a, b) => {
                let neither = self.and(self.not(input(a)), self.not(input(b)));
                self.not(neither)
            }
            Gate::Xor(a, b) => self.xor(input(a), input(b)),
            Gate::Mux { select, low, high } => self.mux(input(select), input(low), input(high)),
            Gate::Latch { value, open, data } => self.latch(input(value), input(open), input(data)),
        })
    }

    /// The output of a compiled gate.
    #[inline(always)]
    fn operate(&mut self, opcode: Opcode, [a, b, c]: [Self::Bit; 3]) -> Self::Bit {
        match opcode {
            Opcode::And => self.and(a, b),
            Opcode::Xor => self.xor(a, b),
            Opcode::Mux | Opcode::Source => self.mux(a, b, c),
        }
    }
}

/// Concrete values: one bit for each of 64 runs.
pub(crate) struct BitSliced;

impl Logic for BitSliced {
    type Bit = u64;

    #[inline(always)]
    fn zero(&self) -> u64 {
        0
    }

    #[inline(always)]
    fn not(&self, a: u64) -> u64 {
        !a
    }

    #[inline(always)]
    fn mux(&mut self, select: u64, low: u64, high: u64) -> u64 {
        low ^ select & (low ^ high)
    }
}

impl Logic for Store {
    type Bit = Expr;

    fn zero(&self) -> Expr {
        Expr::ZERO
    }

    fn not(&self, a: Expr) -> Expr {
        a.inverted_if(true)
    }

    fn mux(&mut self, select: Expr, low: Expr, high: Expr) -> Expr {
        Store::mux(self, select, low, high)
    }

    fn and(&mut self, a: Expr, b: Expr) -> Expr {
        Store::and(self, a, b)
    }

    fn xor(&mut self, a: Expr, b: Expr) -> Expr {
        Store::xor(self, a, b)
    }
}

impl Opcode {
    pub(super) fn arity(self) -> usize {
        match self {
            Opcode::And | Opcode::Xor => 2,
            Opcode::Mux => 3,
            Opcode::Source => 0,
        }
    }

    /// The gate's output in 64 runs.
    #[inline(always)]
    pub(super) fn apply(self, inputs: [u64; 3]) -> u64 {
        BitSliced.operate(self, inputs)
    }
}
