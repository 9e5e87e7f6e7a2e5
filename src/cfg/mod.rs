//! Static analysis of firmware: where its code can lead and which registers are live, also on paths that no run takes.

mod liveness;
mod paths;
mod worklist;

pub(crate) use liveness::{Boundary, FlowGraph, FlowNode, Function};
pub(crate) use paths::{DecodedCode, KnownConstants};
pub(crate) use worklist::reachable;
