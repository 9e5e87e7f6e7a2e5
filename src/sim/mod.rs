//! One cycle in the four domains, and symbolic memory. Knows no CPU.

mod address;
mod blocks;
mod conjunction;
mod frames;
mod glitch;
mod kernel;
mod memory;
mod program;
mod recover;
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
pub(crate) use residual::{Settled, Term};
pub(crate) use simulator::{Holder, Simulator, Visitor};
pub(crate) use stamped::Stamped;
