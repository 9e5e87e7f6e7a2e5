//! Runs a netlist cycle by cycle, and holds symbolic memory. Knows no CPU.
//!
//! `compile` turns a netlist into a [`Program`], with gates as [`Logic`] defines them. Four simulators run one:
//! [`Simulator`] on expressions, with stability and glitches; [`Ternary`] on 0, 1 and unknown; [`LaneSimulator`] on
//! 512 concrete inputs at once; and [`ToggleSimulator`], which does that and counts the wires that toggle.

mod address;
mod arithmetic;
mod blocks;
mod compile;
mod conjunction;
mod counters;
mod frames;
mod gather;
mod glitch;
mod kernel;
mod lanes;
mod lists;
mod logic;
mod memory;
mod plan;
mod program;
mod prune;
mod recover;
mod residual;
mod schedule;
mod select;
mod settle;
mod simulator;
mod specialise;
mod speculate;
mod stamped;
mod state;
mod ternary;
#[cfg(test)]
mod tests;
mod toggles;
mod values;

pub(crate) use address::Address;
pub(crate) use lanes::LaneSimulator;
pub(crate) use logic::{BitSliced, Logic};
pub(crate) use memory::{Fault, Memory, Word};
pub(crate) use program::{Cell, Program, Stability};
pub(crate) use residual::{Settled, Term};
pub(crate) use simulator::{Holder, Simulator, StimulusEvent, Visitor};
pub(crate) use speculate::LaneSchedule;
pub(crate) use stamped::Stamped;
pub(crate) use ternary::{Readers, Ternary, Trit};
pub(crate) use toggles::{ToggleCircuit, ToggleSimulator};
