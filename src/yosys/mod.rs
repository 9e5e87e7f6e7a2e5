//! Installs and runs the pinned Yosys, and fetches other pinned wheels into the user's cache.

mod cache;
mod process;
mod pyosys;
mod python;
mod recipe;
mod sources;
mod wheel;

pub(crate) use cache::{Cache, sha256};
pub(crate) use pyosys::{VERSION, run};
pub(crate) use recipe::{Declaration, Elaborated, Verilog, code, elaborate, is_name_letter};
pub(crate) use wheel::Wheel;
