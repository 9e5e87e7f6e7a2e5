//! From a witness to its cause, its waveform and its replay, in the user's terms. Changes no verdict.

mod cause;
mod code;
pub(crate) mod describe;
mod inspect;
pub(crate) mod peripherals;
mod waves;

pub(crate) use cause::{CauseBuilder, History, TracedLeak, Tracer};
pub(crate) use code::code_around;
pub use inspect::{Outputs, Simulation, Wire};
