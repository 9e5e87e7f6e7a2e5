//! CPU cores: their profiles, building and caching their netlists, the RAM port and the instruction trace.

mod build;
mod bus;
mod counters;
mod folder;
mod load;
mod pipeline;
mod profile;
mod registers;
mod speculation;
mod trace;
#[cfg(test)]
mod trace_tests;

pub(crate) use build::{core_json, core_sources};
pub(crate) use bus::{Bus, RAM_PROBES, RamProbe, Request, SymbolicControl, Wires, control};
pub(crate) use counters::find_counters;
pub(crate) use load::{LinkedCore, is_built, load};
pub(crate) use profile::{MasterProfile, Profile};
pub(crate) use registers::{CheckBits, RegisterBit, find_registers};
pub(crate) use trace::{Fence, Pipeline, Trace, TraceStep};
