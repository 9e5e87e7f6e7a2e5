//! One cycle in the four domains, and symbolic memory. Knows no CPU.

mod address;
mod blocks;
mod frames;
mod glitch;
mod kernel;
mod memory;
mod program;
mod residual;
mod schedule;
mod select;
mod simulator;
mod stamped;
mod state;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use address::Address;
pub(crate) use memory::{Fault, Memory, Word};
pub(crate) use program::{Cell, Program, Stability};
pub(crate) use residual::{Term, Value};
pub(crate) use simulator::Simulator;
pub(crate) use stamped::Stamped;

#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
