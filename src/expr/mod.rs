//! Boolean expressions over labelled bits: the store, its normal forms and tables. Knows no wires.

mod aim;
mod bdd;
mod collect;
mod constant;
mod cut;
mod echelon;
mod known;
mod lanes;
mod names;
mod normal;
mod numbers;
mod print;
mod rename;
mod rules;
mod store;
mod sum;
mod table;
mod tabulate;
#[cfg(test)]
mod tests;
mod unmask;

pub(crate) use bdd::{Bdd, Diagram};
pub(crate) use collect::Unfold;
pub(crate) use constant::Constancy;
pub(crate) use cut::Cut;
pub(crate) use echelon::{Echelon, Row};
pub(crate) use lanes::{Lanes, counting_word, noise};
pub(crate) use names::PUBLIC_VALUES;
pub(crate) use rename::{Liveness, Renamed};
pub(crate) use rules::Rule;
pub(crate) use store::{Atom, Expr, Node, Role, Store, Variable};
pub(crate) use sum::Sum;
pub(crate) use table::{Basis, Shape, Truth};
