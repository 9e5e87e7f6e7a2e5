//! Errors, files, limits and progress: what every layer needs. Knows nothing of circuits.

pub(crate) mod bits;
pub(crate) mod cancel;
pub(crate) mod error;
pub(crate) mod input;
pub(crate) mod lanes;
pub(crate) mod limits;
pub(crate) mod partition;
pub(crate) mod progress;
pub(crate) mod self_check;
pub(crate) mod text;
