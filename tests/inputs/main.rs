//! Designs and firmware as real flows produce them.

#[path = "../common/mod.rs"]
pub mod common;
mod handshakes;
mod testbench;
mod vhdl;
