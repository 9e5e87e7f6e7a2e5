//! A netlist is `secure` only for what its run really checked.

#[path = "../common/mod.rs"]
pub mod common;

mod design;
mod generated;
mod labels;
mod length;
mod limits;
mod reader;
mod stored;
mod undefined;
