//! The leakage models: which probes a cycle has, and what each of them sees. Gives no verdict.

mod bounds;
mod observe;
mod session;
mod state;

pub(crate) use bounds::{Bound, Bounds, Cofactors};
pub(crate) use observe::{Due, Leakage, Observation, ProbePoint};
pub(crate) use session::Session;
pub(crate) use state::WholeState;
