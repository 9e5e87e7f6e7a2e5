//! What the comparison of whole runs with the reference seldom reaches.

mod folding;
mod kernel;
mod lanes;
mod pruning;
mod stability;
