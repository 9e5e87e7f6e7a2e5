//! Finds the cause of a leak: where its values first meet, and who put them there.
//!
//! The probe that the prover refutes often lies far behind the flaw. So its witness is shrunk to the fewest bits that
//! still leak ([`shrink`]), and those bits are followed backwards through the gates for as long as one input alone
//! shows them all ([`trace`]). In firmware, a record of the last write to each register names the instructions
//! ([`history`]). [`build`] puts all that into the report's terms, with a size from [`measure`].
//!
//! No verdict rests on any of it: the leak is already proved, and a smaller witness passes the same check as the first.
//! It costs up to a few hundred small questions to the prover, so it runs once for each cause, and it must run while
//! the leaking cycle is still in the simulator.

mod build;
mod fan_in;
mod history;
mod measure;
mod shrink;
mod trace;

pub(crate) use build::CauseBuilder;
pub(crate) use history::History;
pub(crate) use trace::{TracedLeak, Tracer};
