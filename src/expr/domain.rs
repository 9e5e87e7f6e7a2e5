//! The values that a ranged mask can take, each as likely as the others.
//!
//! A domain is a reduced decision diagram over the mask's digits, highest first. So equal sets are equal domains, its
//! size is a sum over its branches, and the n-th value is found in one descent, which makes sampling exact.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Bdd, Diagram, Edge, Formula, Modulus, Store, noise};

/// Sizes are counted in 128 bits.
pub(crate) const MOST_DIGITS: usize = 120;
/// A larger domain would be of no use in a decision diagram.
const MOST_FORKS: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Fork {
    /// It tests the highest of so many digits.
    digits: usize,
    /// By that digit's value. 0 is the empty set and 1 the full one.
    children: [usize; 2],
    /// How many values of those digits it holds.
    size: u128,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ValueSet {
    pub digits: usize,
    /// Children come first.
    forks: Vec<Fork>,
    root: usize,
}

pub(crate) type MaskDomain = Arc<ValueSet>;

struct ValueSetBuilder {
    forks: Vec<Fork>,
    numbers: HashMap<(usize, [usize; 2]), usize>,
}

impl ValueSetBuilder {
    fn new() -> Self {
        let leaf = |size| Fork { digits: 0, children: [0; 2], size };
        Self { forks: vec![leaf(0), leaf(1)], numbers: HashMap::new() }
    }

    fn fork(&mut self, digits: usize, children: [usize; 2]) -> usize {
        if children[0] == children[1] {
            return children[0];
        }
        *self.numbers.entry((digits, children)).or_insert_with(|| {
            let sizes =
                children.map(|child| self.forks[child].size << (digits - 1 - self.forks[child].digits));
            self.forks.push(Fork { digits, children, size: sizes[0] + sizes[1] });
            self.forks.len() - 1
        })
    }

    fn copy(&mut self, bdd: &Bdd, diagram: Diagram, done: &mut HashMap<Diagram, usize>) -> usize {
        let Some((level, children)) = bdd.split(diagram) else {
            return usize::from(diagram == Diagram::TRUE);
        };
        if let Some(&known) = done.get(&diagram) {
            return known;
        }
        let children = children.map(|child| self.copy(bdd, child, done));
        let fork = self.fork(bdd.levels.len() - level, children);
        *done.entry(diagram).or_insert(fork)
    }

    /// The values below `weight`, among those of `digits`.
    fn below(&mut self, weight: u32, digits: usize) -> usize {
        match u64::from(weight) >> digits {
            0 => (0..digits).fold(0, |below, digit| {
                self.fork(digit + 1, if weight >> digit & 1 == 1 { [1, below] } else { [below, 0] })
            }),
            _ => 1,
        }
    }

    fn weigh(&mut self, weights: &[u32], extra: usize) -> Option<usize> {
        (self.forks.len() <= MOST_FORKS).then_some(())?;
        if weights.iter().all(|&weight| weight == weights[0]) {
            return Some(self.below(weights[0], extra));
        }
        let (low, high) = weights.split_at(weights.len() / 2);
        let children = [self.weigh(low, extra)?, self.weigh(high, extra)?];
        Some(self.fork(extra + weights.len().ilog2() as usize, children))
    }
}

impl ValueSet {
    /// The values of the inputs `0..digits` under which the formula's first output is 1. `None` past `steps`.
    pub fn of(store: &Store, formula: &Formula, digits: usize, steps: u64) -> Option<MaskDomain> {
        (digits <= MOST_DIGITS).then_some(())?;
        let mut bdd = Bdd::with_levels(store, digits, steps);
        let holds = formula.replay(&mut bdd, |bdd, digit| bdd.variable((digits - 1 - digit) as u32))?[0];
        let mut builder = ValueSetBuilder::new();
        let root = builder.copy(&bdd, holds, &mut HashMap::new());
        Some(Arc::new(Self { digits, forks: builder.forks, root }))
    }

    pub fn modulo(modulus: Modulus) -> MaskDomain {
        let mut formula = Formula::default();
        let digits = formula.inputs(0..modulus.digits());
        formula.outputs = vec![modulus.holds(&mut formula, &digits)];
        Self::of(&Store::new(), &formula, digits.len(), u64::MAX).expect("a modulus has few digits")
    }

    pub fn full(digits: usize) -> MaskDomain {
        Arc::new(Self { digits, forks: ValueSetBuilder::new().forks, root: 1 })
    }

    /// `weights` has a power of two as its length. The weight of a value is the number of values that some extra digits
    /// below it may take. `None` if the weights are too irregular.
    pub fn weighted(weights: &[u32]) -> Option<MaskDomain> {
        let extra = u64::from(*weights.iter().max()?).next_power_of_two().ilog2() as usize;
        let mut builder = ValueSetBuilder::new();
        let root = builder.weigh(weights, extra)?;
        Some(Arc::new(Self { digits: weights.len().ilog2() as usize + extra, forks: builder.forks, root }))
    }

    /// The inverse of [`Self::weighted`], for fewer than 32 `extra` digits.
    pub fn weights(&self, extra: usize) -> Vec<u32> {
        fn fill(set: &ValueSet, fork: usize, extra: usize, weights: &mut [u32]) {
            if set.forks[fork].digits <= extra {
                return weights.fill(set.size_below(fork, extra) as u32);
            }
            let children = set.children(fork, extra + weights.len().ilog2() as usize);
            let halves = weights.chunks_mut(weights.len() / 2);
            halves.zip(children).for_each(|(half, child)| fill(set, child, extra, half));
        }
        let mut weights = vec![0; 1 << (self.digits - extra)];
        fill(self, self.root, extra, &mut weights);
        weights
    }

    fn size_below(&self, fork: usize, digits: usize) -> u128 {
        self.forks[fork].size << (digits - self.forks[fork].digits)
    }

    pub fn size(&self) -> u128 {
        self.size_below(self.root, self.digits)
    }

    pub fn is_full(&self) -> bool {
        self.root == 1
    }

    /// The share of all values of its digits that it holds.
    pub fn density(&self) -> f64 {
        self.size() as f64 * 0.5f64.powi(self.digits as i32)
    }

    fn children(&self, fork: usize, digits: usize) -> [usize; 2] {
        if self.forks[fork].digits == digits { self.forks[fork].children } else { [fork; 2] }
    }

    /// A uniform value, which `seed` determines. The domain must not be empty.
    pub fn draw(&self, seed: u64) -> u128 {
        let wide = |seed: u64| u128::from(noise(seed)) << 64 | u128::from(noise(!seed));
        let indices =
            (0..).map(|attempt| wide(noise(seed) ^ attempt) & (self.size().next_power_of_two() - 1));
        self.value_at(
            indices.into_iter().find(|&index| index < self.size()).expect("the attempts do not end"),
        )
    }

    /// The domain must not be empty.
    pub fn lowest(&self) -> u128 {
        self.value_at(0)
    }

    /// The value with `index` lower ones.
    fn value_at(&self, mut index: u128) -> u128 {
        let (mut fork, mut value) = (self.root, 0);
        for digit in (0..self.digits).rev() {
            let [low, high] = self.children(fork, digit + 1);
            fork = match index.checked_sub(self.size_below(low, digit)) {
                Some(rest) => {
                    (index, value) = (rest, value | 1 << digit);
                    high
                }
                None => low,
            };
        }
        value
    }

    /// Each digit of 64 uniform values.
    pub fn draw_lanes(&self, seed: u64) -> Vec<u64> {
        let word = |position: usize| noise(noise(seed) ^ position as u64);
        if self.is_full() {
            return (0..self.digits).map(word).collect();
        }
        let values: [u128; 64] = std::array::from_fn(|lane| self.draw(word(lane)));
        let lanes = |digit: usize| {
            values.iter().rev().fold(0, |lanes, value| lanes << 1 | (value >> digit & 1) as u64)
        };
        (0..self.digits).map(lanes).collect()
    }

    /// Whether `digits` are one of its values.
    pub fn holds(&self, formula: &mut Formula, digits: &[Edge]) -> Edge {
        let mut edges = vec![Edge::ZERO, Edge::ONE];
        for Fork { digits: above, children: [low, high], .. } in &self.forks[2..] {
            edges.push(formula.mux(digits[above - 1], edges[*low], edges[*high]));
        }
        edges[self.root]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_drawn_by_its_weight() {
        let domain = ValueSet::weighted(&[0, 4, 1, 0, 0, 0, 0, 3]).unwrap();
        assert_eq!(domain.weights(2), [0, 4, 1, 0, 0, 0, 0, 3]);
        let mut counts = [0u32; 8];
        (0..8000).for_each(|seed| counts[(domain.draw(seed) >> (domain.digits - 3)) as usize] += 1);
        assert_eq!(domain.size(), 8);
        assert_eq!(counts.map(|count| (count + 500) / 1000), [0, 4, 1, 0, 0, 0, 0, 3]);
        assert_eq!(counts.iter().filter(|&&count| count > 0).count(), 3);
    }

    #[test]
    fn a_signed_domain_lies_around_zero() {
        let domain = ValueSet::modulo(Modulus { q: 5, is_signed: true });
        let drawn: std::collections::BTreeSet<u128> = (0..200).map(|seed| domain.draw(seed)).collect();
        assert_eq!((domain.size(), Vec::from_iter(drawn)), (5, vec![0, 1, 2, 6, 7]));
    }
}
