//! The policy's constraints on one field.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::grammar::Grammar;
use super::space::{Field, number_in, set_number, text_length};
use crate::base::error::Result;
use crate::policy::{Constraint, FieldRule, Origin};

/// Finding the nearest sentence takes up to cubic time.
const LONGEST_SENTENCE: usize = 256;

/// Each piece of `bits` bits is a number from `low` to `high`.
struct NumberRange {
    bits: usize,
    low: i128,
    high: i128,
}

/// All numbers of that width.
pub(super) fn numbers(bits: usize, signed: bool) -> RangeInclusive<i128> {
    let lowest = if signed { -(1 << (bits - 1)) } else { 0 };
    lowest..=lowest + (1 << bits) - 1
}

pub(super) fn extend(number: u64, bits: usize, signed: bool) -> i128 {
    i128::from(number) - if signed { i128::from(number >> (bits - 1)) << bits } else { 0 }
}

#[derive(Default)]
pub(super) struct Rules {
    bounds: Vec<NumberRange>,
    /// Ascending.
    alphabet: Option<Vec<u8>>,
    /// Set if the field is text with zeroes after it.
    lengths: Option<RangeInclusive<usize>>,
    grammars: Vec<Grammar>,
}

fn unsatisfiable<T>(origin: &Origin, field: &Field, cause: &str) -> Result<T> {
    Err(origin.error(format!("no value of `{}` satisfies this: {cause}", field.name)))
}

impl Rules {
    /// Of `constraints`, those on this field count. `is_text` if a relation asks for its length.
    pub fn new(field: &Field, constraints: &[Constraint], is_text: bool) -> Result<Self> {
        let size = field.bytes.len();
        let mut rules = Self { lengths: is_text.then_some(0..=size), ..Self::default() };
        let mut grammars = Vec::new();
        for Constraint { origin, rule } in constraints.iter().filter(|c| c.rule.field() == Some(&field.name))
        {
            match rule {
                &FieldRule::Range { low, high, each, .. } => {
                    rules.add_bounds(
                        origin,
                        field,
                        NumberRange { bits: each.unwrap_or(field.bits), low, high },
                    )?;
                }
                _ if !field.bits.is_multiple_of(8) => {
                    let cause =
                        format!("`{}` has {} bits, but text needs whole bytes", field.name, field.bits);
                    return Err(origin.error(cause));
                }
                FieldRule::Alphabet { bytes, .. } => {
                    let alphabet = rules.alphabet.get_or_insert_with(|| (0..=u8::MAX).collect());
                    alphabet.retain(|byte| bytes.contains(byte));
                    if alphabet.is_empty() {
                        return unsatisfiable(origin, field, "no letter is allowed");
                    }
                }
                FieldRule::Length { low, high, .. } => {
                    let earlier = rules.lengths.take().unwrap_or(0..=size);
                    if rules.lengths.insert(*low.max(earlier.start())..=*high.min(earlier.end())).is_empty() {
                        let cause = format!("its length is from {} to {}", earlier.start(), earlier.end());
                        return unsatisfiable(origin, field, &cause);
                    }
                }
                FieldRule::Grammar { rules, .. } => grammars.push((origin, rules)),
                FieldRule::Holds(_) => {}
            }
        }
        for (origin, grammar) in grammars {
            let lengths = rules.lengths.clone().unwrap_or(0..=size);
            if *lengths.end() > LONGEST_SENTENCE {
                return Err(
                    origin.error(format!("a grammar is for at most {LONGEST_SENTENCE} bytes; add `length`"))
                );
            }
            match Grammar::new(grammar, lengths, |byte| rules.allows(byte)) {
                Some(grammar) => rules.grammars.push(grammar),
                None => return unsatisfiable(origin, field, &format!("no sentence fits its {size} bytes")),
            }
        }
        Ok(rules)
    }

    fn add_bounds(
        &mut self,
        origin: &Origin,
        field: &Field,
        NumberRange { bits, low, high }: NumberRange,
    ) -> Result<()> {
        if bits > 64 || !field.bits.is_multiple_of(bits) {
            let Field { name, bits, .. } = field;
            return Err(origin.error(format!(
                "`{name}` has {bits} bits; a range is for at most 64, or for `each` of its equal pieces"
            )));
        }
        let all = numbers(bits, low < 0);
        let (mut low, mut high) = (low.max(*all.start()), high.min(*all.end()));
        for earlier in self.bounds.extract_if(.., |earlier| earlier.bits == bits) {
            (low, high) = (low.max(earlier.low), high.min(earlier.high));
        }
        if low > high {
            return unsatisfiable(origin, field, &format!("no number of {bits} bits lies in every range"));
        }
        self.bounds.push(NumberRange { bits, low, high });
        Ok(())
    }

    fn allows(&self, byte: u8) -> bool {
        self.alphabet.as_ref().is_none_or(|alphabet| alphabet.binary_search(&byte).is_ok())
    }

    /// Whether numbers of that width in the field may be negative.
    pub fn is_signed(&self, bits: usize) -> bool {
        self.bounds.iter().any(|bounds| bounds.bits == bits && bounds.low < 0)
    }

    /// The value that every valid input has in this bit of the field, where that is plain to see.
    pub fn forced(&self, bit: usize) -> Option<bool> {
        let by_range = self.bounds.iter().find_map(|NumberRange { bits, low, high }| {
            (low >> (bit % bits) == high >> (bit % bits)).then_some(low >> (bit % bits) & 1 == 1)
        });
        let by_length = self.lengths.as_ref().filter(|lengths| bit / 8 >= *lengths.end()).map(|_| false);
        let by_alphabet = self.alphabet.as_ref().and_then(|alphabet| {
            let may_end = self.lengths.is_some() || !self.grammars.is_empty();
            let mut bits =
                alphabet.iter().chain(may_end.then_some(&0)).map(|byte| byte >> (bit % 8) & 1 == 1);
            bits.next().filter(|&first| bits.all(|bit| bit == first))
        });
        by_range.or(by_length).or(by_alphabet)
    }

    /// Moves the field towards its rules. Says whether they all held, and so nothing changed.
    pub fn enforce(&self, field: &Field, input: &mut [u8], rng: &mut Rng) -> bool {
        let mut held = true;
        for &NumberRange { bits, low, high } in &self.bounds {
            for piece in field.bit_range().step_by(bits).map(|start| start..start + bits) {
                let number = extend(number_in(input, piece.clone()), bits, low < 0);
                if !(low..=high).contains(&number) {
                    let wrapped = low + (number - low).rem_euclid(high - low + 1);
                    set_number(
                        input,
                        piece,
                        if rng.u8(..4) == 0 { number.clamp(low, high) } else { wrapped } as u64,
                    );
                    held = false;
                }
            }
        }
        let bytes = &mut input[field.bytes.clone()];
        if let Some(lengths) = &self.lengths {
            held &= set_length(bytes, text_length(bytes).clamp(*lengths.start(), *lengths.end()), rng);
        }
        if let Some(alphabet) = self.alphabet.as_ref().filter(|_| self.grammars.is_empty()) {
            let length = if self.lengths.is_some() { text_length(bytes) } else { bytes.len() };
            for byte in bytes[..length].iter_mut().filter(|byte| !self.allows(**byte)) {
                // A field that was filled with one byte stays filled with one letter.
                (*byte, held) = (alphabet[usize::from(*byte) % alphabet.len()], false);
            }
        }
        self.grammars.iter().fold(held, |held, grammar| grammar.enforce(bytes, rng) && held)
    }
}

/// Makes `bytes` a text of that length with zeroes after it. Says whether it was one.
pub(super) fn set_length(bytes: &mut [u8], length: usize, rng: &mut Rng) -> bool {
    let mut held = true;
    for (at, byte) in bytes.iter_mut().enumerate().filter(|(at, byte)| (**byte == 0) == (*at < length)) {
        (*byte, held) = (if at < length { rng.u8(1..) } else { 0 }, false);
    }
    held
}
