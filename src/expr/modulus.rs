//! Numbers modulo any q: their range, their bits, and their arithmetic as gates.

use std::ops::RangeInclusive;

use super::{Edge, Formula};

/// The numbers 0 to q - 1, or those around zero in two's complement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Modulus {
    pub q: u64,
    pub is_signed: bool,
}

impl Modulus {
    pub fn range(self) -> RangeInclusive<i128> {
        let lowest = if self.is_signed { -i128::from(self.q / 2) } else { 0 };
        lowest..=lowest + i128::from(self.q) - 1
    }

    /// The fewest bits that hold each number.
    pub fn digits(self) -> usize {
        (self.q - 1).ilog2() as usize + 1
    }

    /// The number in the range that is congruent to `number`.
    pub fn reduce(self, number: i128) -> i128 {
        let lowest = *self.range().start();
        (number - lowest).rem_euclid(self.q.into()) + lowest
    }

    /// The number on up to 64 bits, lowest first. It need not be in the range.
    pub fn read(self, bits: &[bool]) -> i128 {
        let sign = -i128::from(self.is_signed && bits.last() == Some(&true));
        bits.iter().rev().fold(sign, |number, &bit| number << 1 | i128::from(bit))
    }

    pub fn write(number: i128, width: usize) -> impl Iterator<Item = bool> {
        (0..width).map(move |bit| number >> bit & 1 == 1)
    }

    /// `digits` on `width` bits.
    pub fn extend<T: Copy>(self, digits: &[T], width: usize, zero: T) -> Vec<T> {
        let fill = if self.is_signed { digits[digits.len() - 1] } else { zero };
        digits.iter().copied().chain(std::iter::repeat(fill)).take(width).collect()
    }

    /// Whether the number on `digits` is in the range.
    pub fn holds(self, formula: &mut Formula, digits: &[Edge]) -> Edge {
        let width = digits.len() + 1;
        let from_lowest =
            formula.add_constant(&self.extend(digits, width, Edge::ZERO), -self.range().start());
        // A number below the range has wrapped around to one above it.
        formula.add_constant(&[&from_lowest[..], &[Edge::ZERO]].concat(), -i128::from(self.q))[width]
    }

    /// `digits` where they are in the range, and else 0. Free bits so give each number, and no other.
    pub fn clamp(self, formula: &mut Formula, digits: &[Edge]) -> Vec<Edge> {
        let holds = self.holds(formula, digits);
        digits.iter().map(|&digit| formula.and(digit, holds)).collect()
    }

    /// The digits of the reduced sum or difference of two numbers in the range.
    pub fn add(self, formula: &mut Formula, [a, b]: [&[Edge]; 2], subtract: bool) -> Vec<Edge> {
        let (digits, q) = (self.digits(), i128::from(self.q));
        let [a, b] = [a, b].map(|number| self.extend(number, digits + 2, Edge::ZERO));
        let mut total = formula.add(&a, &b, subtract);
        let is_below = |formula: &mut Formula, total: &[Edge], bound: i128| {
            formula.add_constant(total, -bound)[digits + 1]
        };
        let too_low = (self.is_signed || subtract).then(|| is_below(formula, &total, *self.range().start()));
        let too_high =
            (self.is_signed || !subtract).then(|| !is_below(formula, &total, self.range().end() + 1));
        total.truncate(digits);
        let unreduced = total.clone();
        for (applies, offset) in [(too_low, q), (too_high, -q)] {
            let Some(applies) = applies else { continue };
            let moved = formula.add_constant(&unreduced, offset);
            total = total.iter().zip(moved).map(|(&kept, moved)| formula.mux(applies, kept, moved)).collect();
        }
        total
    }

    /// The digits of the number in the range that is congruent to the one on `bits`.
    pub fn residue(self, formula: &mut Formula, bits: &[Edge]) -> Vec<Edge> {
        let term = |formula: &mut Formula, at: usize| -> Vec<Edge> {
            let weight = if self.is_signed && at + 1 == bits.len() { -1 << at } else { 1 << at };
            let weight = Self::write(self.reduce(weight), self.digits());
            weight.map(|digit| formula.and(Edge::literal(digit), bits[at])).collect()
        };
        // The lowest bits are a number in the range already.
        let low = self.digits().saturating_sub(2).min(bits.len() - 1);
        let mut total = [&bits[..low], &vec![Edge::ZERO; self.digits() - low]].concat();
        for at in low..bits.len() {
            let term = term(formula, at);
            total = self.add(formula, [&total, &term], false);
        }
        total
    }
}

impl Formula {
    /// The sum of two little-endian numbers of one width, or their difference, modulo that width.
    pub fn add(&mut self, a: &[Edge], b: &[Edge], subtract: bool) -> Vec<Edge> {
        let mut carry = Edge::literal(subtract);
        let digit = |(&a, &b): (&Edge, &Edge)| {
            let half = self.xor(a, b.inverted_if(subtract));
            let digit = self.xor(half, carry);
            carry = self.mux(half, a, carry);
            digit
        };
        a.iter().zip(b).map(digit).collect()
    }

    fn add_constant(&mut self, number: &[Edge], constant: i128) -> Vec<Edge> {
        let constant: Vec<Edge> = Modulus::write(constant, number.len()).map(Edge::literal).collect();
        self.add(&constant, number, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(number: i128, width: usize) -> Vec<Edge> {
        Modulus::write(number, width).map(Edge::literal).collect()
    }

    #[test]
    fn gates_agree_with_integers() {
        for (q, is_signed) in (2..=17).flat_map(|q| [(q, false), (q, true)]) {
            let (modulus, formula) = (Modulus { q, is_signed }, &mut Formula::default());
            let digits = |number| edges(number, modulus.digits());
            for bits in 0..1 << modulus.digits() {
                let number = modulus.read(&Modulus::write(bits, modulus.digits()).collect::<Vec<_>>());
                let holds = modulus.holds(formula, &digits(bits));
                assert_eq!(holds, Edge::literal(modulus.range().contains(&number)), "{modulus:?} {bits}");
            }
            for (a, b) in modulus.range().flat_map(|a| modulus.range().map(move |b| (a, b))) {
                for (subtract, exact) in [(false, a + b), (true, a - b)] {
                    let total = modulus.add(formula, [&digits(a), &digits(b)], subtract);
                    assert_eq!(total, digits(modulus.reduce(exact)), "{modulus:?} {a} {b}");
                }
            }
            for number in if is_signed { -64..64 } else { 0..128 } {
                let residue = modulus.residue(formula, &edges(number, 7));
                assert_eq!(residue, digits(modulus.reduce(number)), "{modulus:?} {number}");
            }
        }
    }
}
