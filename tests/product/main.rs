//! What a user meets around the verdict: bad input, the suite, labels in the source, stored files and the docs.

#[path = "../common/mod.rs"]
pub mod common;

mod bad_input;
mod fixtures;
mod fuzz;
mod hazards;
mod init;
mod interrupt;
mod library;
mod limits;
mod marks;
mod schemas;
mod setup;
mod spelling;
mod stored;
mod suite;
mod tutorials;
