//! Polynomials over GF(2) in a few variables, and gates that compute them with few products.

use smallvec::{SmallVec, smallvec};

use crate::base::bits::set_bits;
use crate::sim::logic::Opcode;
use crate::sim::residual::{ResidualCircuit, Settled};

pub(super) const VARIABLES: usize = u64::BITS as usize;

/// An XOR of terms, ascending. A term is the product of the variables whose bits it has, so 0 is the constant 1.
#[derive(Clone, Default)]
pub(super) struct Polynomial(SmallVec<[u64; 16]>);

fn is_product(term: u64) -> bool {
    term & term.wrapping_sub(1) != 0
}

impl FromIterator<u64> for Polynomial {
    fn from_iter<I: IntoIterator<Item = u64>>(terms: I) -> Self {
        let mut polynomial = Self(terms.into_iter().collect());
        polynomial.cancel();
        polynomial
    }
}

impl Polynomial {
    fn cancel(&mut self) {
        let terms = &mut self.0[..];
        terms.sort_unstable();
        let mut kept = 0;
        for at in 0..terms.len() {
            if kept > 0 && terms[kept - 1] == terms[at] {
                kept -= 1;
            } else {
                terms[kept] = terms[at];
                kept += 1;
            }
        }
        self.0.truncate(kept);
    }

    pub fn terms(&self) -> &[u64] {
        &self.0
    }

    pub fn variable(variable: usize) -> Self {
        Self(smallvec![1 << variable])
    }

    pub fn invert_if(&mut self, invert: bool) {
        if invert {
            self.0.push(0);
            self.cancel();
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }

    pub fn times(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|left| other.0.iter().map(move |right| left | right)).collect()
    }

    /// `function` does not have `variable` itself.
    pub fn substitute(&mut self, variable: usize, function: &Self) {
        let (old, bit) = (std::mem::take(&mut self.0), 1 << variable);
        for term in old {
            match term & bit {
                0 => self.0.push(term),
                _ => self.0.extend(function.0.iter().map(|part| term ^ bit | part)),
            }
        }
        self.cancel();
    }

    pub fn variables(&self) -> u64 {
        self.0.iter().fold(0, |variables, term| variables | term)
    }

    fn product_terms(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied().filter(|&term| is_product(term))
    }

    pub fn products(&self) -> usize {
        self.product_terms().count()
    }

    /// The variables that stand in a product.
    pub fn multiplied(&self) -> u64 {
        self.product_terms().fold(0, |variables, term| variables | term)
    }

    /// Whether some variable stands in no product, or there is no product at all.
    pub fn is_an_xor(&self) -> bool {
        let multiplied = self.multiplied();
        multiplied == 0 || multiplied != self.variables()
    }

    /// What `variable` is multiplied by.
    fn cofactor(&self, variable: usize) -> Self {
        let bit = 1 << variable;
        self.product_terms().filter(|term| term & bit != 0).map(|term| term ^ bit).collect()
    }

    /// Gates on `signals`, one for each variable. If `may_mix`, any of those may meet in one factor; a quadratic
    /// polynomial then gets the fewest products that it can have.
    pub fn build(mut self, circuit: &mut ResidualCircuit, signals: &[Settled], may_mix: bool) -> Settled {
        let is_quadratic = self.0.iter().all(|term| term.count_ones() <= 2);
        let mut total = Settled::default();
        let uses =
            |of: &Self, variable: usize| of.product_terms().filter(|term| term >> variable & 1 == 1).count();
        while let Some(variable) = set_bits(self.multiplied()).max_by_key(|&variable| uses(&self, variable)) {
            let right = self.cofactor(variable);
            // x·y + x·A + y·B is (x + B)·(y + A) + A·B, which leaves no product with x or y.
            let left = match may_mix && is_quadratic {
                true => self.cofactor(right.variables().trailing_zeros() as usize),
                false => Self::variable(variable),
            };
            self = self.plus(&left.times(&right));
            let factors = [left, right].map(|factor| factor.build(circuit, signals, may_mix));
            let product = circuit.derive(Opcode::And, factors);
            total = circuit.derive(Opcode::Xor, [total, product]);
        }
        self.0.iter().fold(total, |total, &term| {
            let signal = set_bits(term).next().map_or(Settled::ONE, |variable| signals[variable]);
            circuit.derive(Opcode::Xor, [total, signal])
        })
    }
}
