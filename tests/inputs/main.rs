//! Designs and firmware as real flows produce them.

#[path = "../common/mod.rs"]
pub mod common;
mod elf_files;
mod handshakes;
mod readable_reports;
mod testbench;
mod vhdl;
