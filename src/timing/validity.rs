//! Repairs an input until it satisfies all of the policy's constraints.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use fastrand::Rng;

use super::rules::{Rules, extend, numbers, set_length};
use super::space::{Field, Space, TestInput, number_in, set_number, text_length};
use crate::base::error::{Error, Result};
use crate::policy::{Constraint, FieldRule, LabelRole, Measure, Origin, Relation};

/// Mending one constraint may break another, so a repair goes round this often.
const PASSES: usize = 12;
const FIRST_TRIES: usize = 5000;
pub(super) const ALL_ROLES: &[LabelRole] = &[LabelRole::Secret, LabelRole::Public, LabelRole::Mask];

enum Quantity {
    Number { bits: Range<usize>, signed: bool },
    Length(Range<usize>),
}

impl Quantity {
    fn get(&self, input: &[u8]) -> i128 {
        match self {
            Self::Number { bits, signed } => extend(number_in(input, bits.clone()), bits.len(), *signed),
            Self::Length(bytes) => text_length(&input[bytes.clone()]) as i128,
        }
    }

    fn values(&self) -> RangeInclusive<i128> {
        match self {
            Self::Number { bits, signed } => numbers(bits.len(), *signed),
            Self::Length(bytes) => 0..=bytes.len() as i128,
        }
    }

    fn set(&self, input: &mut [u8], value: i128, rng: &mut Rng) {
        match self {
            Self::Number { bits, .. } => set_number(input, bits.clone(), value as u64),
            Self::Length(bytes) => _ = set_length(&mut input[bytes.clone()], value as usize, rng),
        }
    }
}

struct LinearConstraint {
    origin: Origin,
    summands: Vec<(i128, Quantity, LabelRole)>,
    constant: i128,
    allowed: &'static [Ordering],
}

impl LinearConstraint {
    fn new(origin: &Origin, relation: &Relation, space: &Space, rules: &[Rules]) -> Result<Self> {
        let mut summands = Vec::new();
        for summand in &relation.summands {
            let named = space.fields.iter().zip(rules).find(|(field, _)| field.name == summand.field);
            let (field, rules) = named.expect("the policy has checked the names");
            let (all, Field { name, bits, .. }) = (field.bit_range(), field);
            let number = |bits: Range<usize>| Quantity::Number { signed: rules.is_signed(bits.len()), bits };
            let quantity = match summand.measure {
                Measure::Value if *bits <= 64 => Ok(number(all)),
                Measure::Value => Err("a number has at most 64; compare its bytes or its length".to_owned()),
                Measure::Byte(byte) if byte < field.bytes.len() => {
                    Ok(number(all.start + 8 * byte..all.end.min(all.start + 8 * byte + 8)))
                }
                Measure::Byte(byte) => Err(format!("that leaves no byte {byte}")),
                Measure::Length if bits % 8 == 0 => Ok(Quantity::Length(field.bytes.clone())),
                Measure::Length => Err("text needs whole bytes".to_owned()),
            };
            let quantity =
                quantity.map_err(|cause| origin.error(format!("`{name}` has {bits} bits, but {cause}")))?;
            summands.push((summand.factor, quantity, field.role));
        }
        Ok(Self { origin: origin.clone(), summands, constant: relation.constant, allowed: relation.allowed })
    }

    /// Solves for one summand that may change. Says whether the comparison held.
    fn enforce(&self, input: &mut [u8], roles: &[LabelRole], rng: &mut Rng) -> bool {
        let holds = |total: i128| self.allowed.contains(&total.cmp(&0));
        let total =
            self.summands.iter().fold(self.constant, |sum, (factor, what, _)| sum + factor * what.get(input));
        if holds(total) {
            return true;
        }
        let free: Vec<_> = self.summands.iter().filter(|(.., role)| roles.contains(role)).collect();
        let Some((factor, quantity, _)) = rng.choice(free) else { return false };
        let (old, values) = (quantity.get(input), quantity.values());
        let edge = old - total / factor;
        let far = rng.i128(0..=values.end() - values.start()) >> rng.u32(..8);
        let steps = [rng.i128(-1..=1) * far, 0, 1, -1];
        let mut candidates = steps.into_iter().map(|step| edge + step).filter(|new| values.contains(new));
        let solution = candidates.find(|new| holds(total + factor * (new - old)));
        quantity.set(input, solution.unwrap_or(edge.clamp(*values.start(), *values.end())), rng);
        false
    }
}

pub(super) struct Validity {
    /// For each field.
    pub rules: Vec<Rules>,
    comparisons: Vec<LinearConstraint>,
    /// Where the first constraint on each field stands.
    origins: Vec<Option<Origin>>,
}

impl Validity {
    pub fn new(space: &Space, constraints: &[Constraint]) -> Result<Self> {
        let relations = constraints.iter().filter_map(|Constraint { origin, rule }| match rule {
            FieldRule::Holds(relation) => Some((origin, relation)),
            _ => None,
        });
        let rules = space.fields.iter().map(|field| {
            let mut summands = relations.clone().flat_map(|(_, relation)| &relation.summands);
            let is_text = summands.any(|it| it.field == field.name && it.measure == Measure::Length);
            Rules::new(field, constraints, is_text)
        });
        let rules: Vec<Rules> = rules.collect::<Result<_>>()?;
        let comparisons =
            relations.map(|(origin, relation)| LinearConstraint::new(origin, relation, space, &rules));
        let origin = |field: &Field| {
            constraints.iter().find(|it| it.rule.field() == Some(&field.name)).map(|it| it.origin.clone())
        };
        let origins = space.fields.iter().map(origin).collect();
        Ok(Self { comparisons: comparisons.collect::<Result<_>>()?, rules, origins })
    }

    /// One round of repairs to the fields that have one of the roles. Gives the last constraint that was broken.
    fn pass(&self, space: &Space, input: &mut [u8], roles: &[LabelRole], rng: &mut Rng) -> Option<&Origin> {
        let mut broken = None;
        for ((field, rules), origin) in space.fields.iter().zip(&self.rules).zip(&self.origins) {
            if roles.contains(&field.role) && !rules.enforce(field, input, rng) {
                // Only a relation makes a field without constraints of its own into text.
                broken = origin.as_ref().or(self.comparisons.first().map(|comparison| &comparison.origin));
            }
        }
        for comparison in &self.comparisons {
            if !comparison.enforce(input, roles, rng) {
                broken = Some(&comparison.origin);
            }
        }
        broken
    }

    /// Says whether the input is valid now. Fields with other roles must be valid already, and stay.
    pub fn repair(&self, space: &Space, input: &mut [u8], roles: &[LabelRole], rng: &mut Rng) -> bool {
        (0..PASSES).any(|_| self.pass(space, input, roles, rng).is_none())
    }

    pub fn admits(&self, space: &Space, input: &[u8]) -> bool {
        self.pass(space, &mut input.to_vec(), ALL_ROLES, &mut Rng::with_seed(0)).is_none()
    }

    /// A valid input, as near to `input` as it can be found.
    pub fn first(&self, space: &Space, mut input: TestInput, rng: &mut Rng) -> Result<TestInput> {
        for _ in 0..FIRST_TRIES {
            if self.repair(space, &mut input, ALL_ROLES, rng) {
                return Ok(input);
            }
            input = space.random(rng);
        }
        let broken = (0..PASSES).map_while(|_| self.pass(space, &mut input, ALL_ROLES, rng)).last();
        let unsatisfiable = |origin: &Origin| -> Error {
            origin.error(format!(
                "no input satisfies this and the other constraints, in {FIRST_TRIES} attempts"
            ))
        };
        broken.filter(|_| !self.admits(space, &input)).map_or(Ok(input), |origin| Err(unsatisfiable(origin)))
    }
}
