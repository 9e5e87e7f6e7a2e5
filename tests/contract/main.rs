//! What `aleak verify --cpu` promises about firmware, checked on the real cores.

#[path = "../common/mod.rs"]
pub mod common;

mod control;
mod declassify;
mod hardened;
mod ibex;
mod interpreter;
mod layouts;
mod memory;
mod program;
mod tables;
mod toolchains;
mod windows;
