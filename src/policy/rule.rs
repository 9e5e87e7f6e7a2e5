//! What a `[[constraint]]` says, as plain data: which inputs `aleak timing` may try.

use std::cmp::Ordering;

use super::document::Origin;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Constraint {
    pub origin: Origin,
    pub rule: FieldRule,
}

/// A `field` is the name of a label.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum FieldRule {
    /// Inclusive, for the whole field or for `each` piece of so many bits. Signed if `low` is negative.
    Range {
        field: String,
        low: i128,
        high: i128,
        each: Option<usize>,
    },
    Alphabet {
        field: String,
        bytes: Vec<u8>,
    },
    /// The field is text of so many bytes, and zeroes after it.
    Length {
        field: String,
        low: usize,
        high: usize,
    },
    /// For each rule, its alternatives. The first rule is the start.
    Grammar {
        field: String,
        rules: Vec<Vec<Vec<GrammarSymbol>>>,
    },
    Holds(Relation),
}

impl FieldRule {
    /// The one field that it is about, unless it is a relation.
    pub fn field(&self) -> Option<&String> {
        match self {
            Self::Range { field, .. }
            | Self::Alphabet { field, .. }
            | Self::Length { field, .. }
            | Self::Grammar { field, .. } => Some(field),
            Self::Holds(_) => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum GrammarSymbol {
    OneOf(Vec<u8>),
    Rule(usize),
}

/// What a relation reads of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    Value,
    Byte(usize),
    /// How many bytes come before the first zero.
    Length,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Summand {
    pub factor: i128,
    pub field: String,
    pub measure: Measure,
}

/// The summands and the constant add up to a number that compares to 0 in one of the `allowed` ways.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Relation {
    pub summands: Vec<Summand>,
    pub constant: i128,
    pub allowed: &'static [Ordering],
}
