//! A slow, exhaustive reference of the leakage model that shares no code with the engine, and the tests that
//! hold `aleak` to it on netlists and firmware.

#[path = "../common/mod.rs"]
pub mod common;

mod circuit;
mod clocking;
mod compare;
mod core;
mod domains;
mod draft;
mod driven;
mod files;
mod firmware;
mod gadgets;
mod gates;
mod generate;
mod halves;
mod known;
mod labels;
mod look_ups;
mod machine;
mod mapped;
mod mutants;
mod oracle;
mod paths;
mod programs;
mod random;
mod ranges;
mod renaming;
mod setting;
mod shuffles;
mod statistics;
mod stimulus;
mod truth;
