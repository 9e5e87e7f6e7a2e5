//! What shows a leak: a public value, two secrets, and an event whose probability differs.

use crate::expr::{Expr, Store, Variable};

/// A value for every public and every secret variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Scenario {
    /// Among the [standard values](Store::standard_values).
    pub(super) public: u8,
    pub(super) secret: u8,
    /// These take the place of the standard values.
    pub(super) chosen: Vec<(Variable, bool)>,
}

impl Scenario {
    pub(super) fn standard(public: u8, secret: u8) -> Self {
        Self { public, secret, chosen: Vec::new() }
    }

    /// The concrete run, but for `chosen`.
    pub(super) fn with(chosen: Vec<(Variable, bool)>) -> Self {
        Self { public: 0, secret: 0, chosen }
    }

    pub fn value(&self, store: &Store, variable: Variable) -> bool {
        let standard = || store.standard_values(variable)[usize::from(self.public)] >> self.secret & 1 == 1;
        self.chosen.iter().find(|(other, _)| *other == variable).map_or_else(standard, |&(_, value)| value)
    }

    pub fn is_chosen(&self, variable: Variable) -> bool {
        self.chosen.iter().any(|(other, _)| *other == variable)
    }

    /// Whether it gives the plain names their true values.
    pub fn is_standard(&self) -> bool {
        self.chosen.is_empty()
    }
}

/// The XOR of these members of an observation has this value.
#[derive(Debug, Clone)]
pub(crate) struct Parity {
    pub members: Vec<usize>,
    pub value: bool,
}

/// A claim that nobody has checked yet.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub scenarios: [Scenario; 2],
    /// All of these hold.
    pub event: Vec<Parity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Exact,
    /// From this many samples of each scenario.
    Sampled(u64),
}

#[derive(Debug, Clone)]
pub(crate) struct Distinguisher {
    /// They agree on all publics.
    pub scenarios: [Scenario; 2],
    /// All of these hold.
    pub event: Vec<Parity>,
    pub probabilities: [f64; 2],
    /// Their difference, which may be too small to show in them.
    pub gap: f64,
    pub method: Method,
    /// The statistical distance between the two scenarios, where it was computed. No event has a wider gap.
    pub distance: Option<f64>,
}

impl Distinguisher {
    /// Those of an observation's members that the event looks at, sorted.
    pub fn members(&self, observed: &[Expr]) -> Vec<Expr> {
        let mut members: Vec<Expr> =
            self.event.iter().flat_map(|parity| &parity.members).map(|&at| observed[at]).collect();
        members.sort_unstable();
        members.dedup();
        members
    }
}
