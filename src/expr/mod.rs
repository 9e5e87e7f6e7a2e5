//! Boolean expressions over labelled bits: the store, its normal forms and tables. Knows no wires.

mod bdd;
mod constant;
mod cut;
mod known;
mod lanes;
mod numbers;
mod print;
mod store;
mod sum;
mod table;
#[cfg(test)]
mod tests;
mod unmask;

pub(crate) use bdd::{Bdd, Diagram};
pub(crate) use constant::Constancy;
pub(crate) use cut::Cut;
pub(crate) use lanes::{Lanes, counting_word, noise};
pub(crate) use store::{Atom, Expr, Node, Role, Store, Variable};
pub(crate) use sum::Sum;
pub(crate) use table::{Basis, Shape, Truth};
