//! What the comparison of whole runs with the reference seldom reaches.

mod kernel;
mod stability;
