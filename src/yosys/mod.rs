//! Installs and runs the pinned Yosys, and fetches other pinned wheels into the user's cache.

mod cache;
mod ghdl;
mod inputs;
mod log;
mod process;
mod pyosys;
mod python;
mod recipe;
mod rewrite;
mod scan;
mod sources;
mod supplies;
mod tokens;
mod wheel;

pub(crate) use cache::{Cache, sha256};
pub(crate) use ghdl::{Vhdl, synthesise};
pub(crate) use inputs::Verilog;
pub(crate) use pyosys::{VERSION, run};
pub(crate) use recipe::{CellLibrary, Declaration, Elaborated, elaborate};
pub(crate) use supplies::{is_supply, supply_level};
pub(crate) use tokens::{identifier, tokens};
pub(crate) use wheel::Wheel;
