//! Learns a short condition on an input's fields that tells the slow runs from the fast ones.

use std::fmt::{self, Display};
use std::ops::Range;

use super::space::{Field, TestInput, bit_of, number_in};

const MOST_TESTS: usize = 3;
/// Of a long field, the terms cover so many bytes at each end, and so many where two examples differ.
const BYTES_AT_A_PLACE: usize = 32;
/// A further test must put right this part of all the weight, or all that is left.
const LEAST_GAIN: f64 = 0.01;

pub(super) struct TimedInput {
    pub input: TestInput,
    pub slow: bool,
}

/// Some bits of an input, and their name.
#[derive(Clone)]
pub(super) struct BitField {
    name: String,
    bits: Range<usize>,
}

impl BitField {
    fn of(field: &Field, suffix: String, bits: Range<usize>) -> Self {
        let start = field.bit_range().start;
        Self {
            name: field.name.clone() + &suffix,
            bits: start + bits.start..start + bits.end.min(field.bits),
        }
    }

    fn bytes(&self) -> Range<usize> {
        self.bits.start / 8..self.bits.end.div_ceil(8)
    }
}

/// A number that an input gives.
#[derive(Clone)]
pub(super) enum InputNumber {
    Number(BitField),
    /// 0, 1 or 2 if the first is less than the second, equal or greater.
    Order(BitField, BitField),
    Weight(BitField),
}

impl InputNumber {
    fn of(&self, input: &[u8]) -> u64 {
        let bytes = |piece: &BitField| input[piece.bytes()].iter();
        match self {
            Self::Number(piece) if piece.bits.len() == 1 => bit_of(input, piece.bits.start).into(),
            Self::Number(piece) => number_in(input, piece.bits.clone()),
            Self::Order(a, b) => (bytes(a).rev().cmp(bytes(b).rev()) as i8 + 1) as u64,
            Self::Weight(piece) => bytes(piece).map(|byte| u64::from(byte.count_ones())).sum(),
        }
    }
}

/// All terms over `fields`, the plainest first.
pub(super) fn terms(fields: &[&Field], [fast, slow]: [&TestInput; 2]) -> Vec<InputNumber> {
    let whole = |field: &Field| BitField::of(field, String::new(), 0..field.bits);
    let byte = |field: &Field, at: usize| BitField::of(field, format!("[{at}]"), 8 * at..8 * at + 8);
    let places = |field: &Field| -> Vec<usize> {
        let size = field.bytes.len();
        let ends = (0..size).filter(|&at| at.min(size - 1 - at) < BYTES_AT_A_PLACE);
        let differing = (0..size).filter(|&at| field.of(fast)[at] != field.of(slow)[at]);
        let places = ends.chain(differing.take(BYTES_AT_A_PLACE)).filter(|_| size > 1);
        places.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    };
    let word = |field: &Field, at: usize| {
        let fits = at.is_multiple_of(4) && at + 4 <= field.bytes.len() && field.bytes.len() > 4;
        fits.then(|| BitField::of(field, format!("[{at}..{}]", at + 4), 8 * at..8 * at + 32))
    };
    let (mut terms, mut details) = (Vec::new(), Vec::new());
    for (number, &field) in fields.iter().enumerate() {
        for &other in &fields[number + 1..] {
            terms.extend((field.bits == other.bits).then(|| InputNumber::Order(whole(field), whole(other))));
            for at in places(field) {
                let theirs = if other.bytes.len() == 1 { whole(other) } else { byte(other, at) };
                terms.extend((!theirs.bits.is_empty()).then(|| InputNumber::Order(byte(field, at), theirs)));
                terms.extend(word(field, at).zip(word(other, at)).map(|(a, b)| InputNumber::Order(a, b)));
            }
        }
        terms.extend((field.bits <= 64).then(|| InputNumber::Number(whole(field))));
        terms.push(InputNumber::Weight(whole(field)));
        for at in places(field) {
            terms.extend([byte(field, at)].into_iter().chain(word(field, at)).map(InputNumber::Number));
            details.extend((at > 0).then(|| InputNumber::Order(byte(field, at - 1), byte(field, at))));
        }
        let bits = (0..field.bits).filter(|bit| bit.min(&(field.bits - 1 - bit)) < &(2 * BYTES_AT_A_PLACE));
        details.extend(
            bits.map(|bit| InputNumber::Number(BitField::of(field, format!(".bit({bit})"), bit..bit + 1))),
        );
    }
    terms.extend(details);
    terms
}

/// A term is equal to a number or below it, or else not.
#[derive(Clone)]
struct Test {
    term: InputNumber,
    number: u64,
    below: bool,
    negated: bool,
}

impl Test {
    fn holds(&self, input: &[u8]) -> bool {
        let value = self.term.of(input);
        self.negated != if self.below { value < self.number } else { value == self.number }
    }
}

impl Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, negated) = (self.number, usize::from(self.negated));
        let operator = [["==", "!="], ["<", ">="]][usize::from(self.below)][negated];
        match &self.term {
            InputNumber::Order(a, b) => {
                let operators = [["<", ">="], ["==", "!="], [">", "<="]];
                // Below 1 is equal to 0, and below 2 is other than 2.
                let (order, negated) = match (self.below, number) {
                    (true, 1) => (0, negated),
                    (true, _) => (2, 1 - negated),
                    (false, _) => (number as usize, negated),
                };
                write!(out, "{} {} {}", a.name, operators[order][negated], b.name)
            }
            InputNumber::Number(piece) if number > 9 => write!(out, "{} {operator} {number:#x}", piece.name),
            InputNumber::Number(piece) => write!(out, "{} {operator} {number}", piece.name),
            InputNumber::Weight(piece) if number == 0 => write!(out, "{} {operator} 0", piece.name),
            InputNumber::Weight(piece) => write!(out, "popcount({}) {operator} {number}", piece.name),
        }
    }
}

/// The number above `low` and up to `high` that ends in the most zero bits.
fn roundest(low: u64, high: u64) -> u64 {
    high & u64::MAX << (low ^ high).ilog2()
}

/// The test with the least weight of wrong answers, and that weight. A slow sample's weight is positive.
fn best_test(terms: &[InputNumber], samples: &[(&TimedInput, i64)]) -> Option<(u64, Test)> {
    let slow: i64 = samples.iter().map(|(_, weight)| weight.max(&0)).sum();
    let all: i64 = samples.iter().map(|(_, weight)| weight.abs()).sum();
    let mut best: Option<(u64, Test)> = None;
    for term in terms {
        let mut values: Vec<(u64, i64)> =
            samples.iter().map(|(it, weight)| (term.of(&it.input), *weight)).collect();
        values.sort_unstable();
        let mut consider = |number, below, passed: i64| {
            for (wrong, negated) in [(slow - passed, false), (all - slow + passed, true)] {
                if best.as_ref().is_none_or(|(least, _)| (wrong as u64) < *least) {
                    best = Some((wrong as u64, Test { term: term.clone(), number, below, negated }));
                }
            }
        };
        let (mut previous, mut passed) = (None, 0);
        for equal in values.chunk_by(|a, b| a.0 == b.0) {
            let (value, weight) = (equal[0].0, equal.iter().map(|(_, weight)| weight).sum::<i64>());
            consider(value, false, weight);
            if let Some(previous) = previous.replace(value) {
                consider(roundest(previous, value), true, passed);
            }
            passed += weight;
        }
    }
    best
}

/// Tests that are joined from left to right, each by "and" if its flag is set and else by "or".
pub(super) struct Condition(Vec<(bool, Test)>);

impl Condition {
    /// Both sides weigh the same, however rare one is.
    pub fn learn(terms: &[InputNumber], samples: &[TimedInput]) -> Option<Self> {
        let slow = samples.iter().filter(|sample| sample.slow).count() as i64;
        let fast = samples.len() as i64 - slow;
        let weighed: Vec<_> = samples.iter().map(|it| (it, if it.slow { fast } else { -slow })).collect();
        let greedy = Self::grow(terms, &weighed, best_test(terms, &weighed)?.1);
        // The best single test may be a mere symptom, which a later one makes needless.
        let others: Vec<_> =
            greedy.1.0[1..].iter().map(|(_, test)| Self::grow(terms, &weighed, test.clone())).collect();
        let best =
            [greedy].into_iter().chain(others).min_by_key(|(wrong, condition)| (*wrong, condition.0.len()));
        best.map(|(_, condition)| condition)
    }

    /// Adds the best test while that pays. Also gives the weight of the samples that it still gets wrong.
    fn grow(terms: &[InputNumber], weighed: &[(&TimedInput, i64)], first: Test) -> (u64, Self) {
        let weight_of = |wanted: &dyn Fn(&TimedInput) -> bool| -> u64 {
            weighed.iter().filter(|(sample, _)| wanted(sample)).map(|(_, weight)| weight.unsigned_abs()).sum()
        };
        let mut wrong = weight_of(&|sample| first.holds(&sample.input) != sample.slow);
        let (mut condition, all) = (Self(vec![(true, first)]), weight_of(&|_| true));
        while wrong > 0 && condition.0.len() < MOST_TESTS {
            let extensions = [true, false].into_iter().filter_map(|and| {
                let (open, decided): (Vec<_>, Vec<_>) =
                    weighed.iter().partition(|(sample, _)| condition.holds(&sample.input) == and);
                let lost =
                    decided.iter().filter(|(it, _)| it.slow == and).map(|(_, weight)| weight.unsigned_abs());
                best_test(terms, &open).map(|(wrong, test)| (wrong + lost.sum::<u64>(), and, test))
            });
            let Some((left, and, test)) = extensions.min_by_key(|(wrong, ..)| *wrong) else { break };
            if left > 0 && (wrong.saturating_sub(left) as f64) < LEAST_GAIN * all as f64 {
                break;
            }
            condition.0.push((and, test));
            wrong = left;
        }
        (wrong, condition)
    }

    pub fn holds(&self, input: &[u8]) -> bool {
        let join =
            |so_far, (and, test): &(bool, Test)| if so_far == *and { test.holds(input) } else { so_far };
        self.0.iter().fold(true, join)
    }

    /// The bytes of an input that it reads.
    pub fn bytes(&self) -> Vec<usize> {
        let pieces = self.0.iter().flat_map(|(_, test)| match &test.term {
            InputNumber::Number(piece) | InputNumber::Weight(piece) => vec![piece],
            InputNumber::Order(a, b) => vec![a, b],
        });
        pieces.flat_map(BitField::bytes).collect()
    }
}

impl Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.0[0].1.to_string();
        for (number, (and, test)) in self.0.iter().enumerate().skip(1) {
            if number > 1 && self.0[number - 1].0 != *and {
                text = format!("({text})");
            }
            text = format!("{text} {} {test}", if *and { "&&" } else { "||" });
        }
        out.write_str(&text)
    }
}
