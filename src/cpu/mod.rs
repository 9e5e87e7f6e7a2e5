//! CPU cores: their profiles, building and caching their netlists, the RAM port, and boot code.

mod build;
mod bus;
mod folder;
mod isa;
mod load;
mod pipeline;
mod profile;
mod registers;
mod riscv;
mod speculation;
mod thumb;
mod trace;
#[cfg(test)]
mod trace_tests;

pub(crate) use build::{core_json, core_sources};
pub(crate) use bus::{Bus, Master as Wires, RAM_PROBES, RamProbe, Request, Steering, control};
pub(crate) use isa::{Call, Isa, Park, ResolvedArgument, Stub, Transfer, isa};
pub(crate) use load::{LinkedCore, is_built, load};
pub(crate) use profile::{MasterProfile, Profile};
pub(crate) use registers::{RegisterBit, find_register, find_registers};
pub(crate) use riscv::NAMES as RISCV_REGISTERS;
pub(crate) use trace::{Fence, Pipeline, Trace, TraceStep};
