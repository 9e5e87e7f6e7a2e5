//! Designs and firmware as real flows produce them.

mod clocks;
#[path = "../common/mod.rs"]
pub mod common;
mod elf_files;
mod handshakes;
mod harden;
mod instruction_sets;
mod netlists;
mod peripherals;
mod readable_reports;
mod testbench;
mod vhdl;
