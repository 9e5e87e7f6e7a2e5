//! From a witness to its cause, its waveform and its replay, in the user's terms. Changes no verdict.

mod cause;
pub(crate) mod describe;
mod inspect;
mod waves;

pub(crate) use cause::{History, Meeting, Narrator, Tracer};
pub use inspect::{Outputs, Simulation, Wire};
