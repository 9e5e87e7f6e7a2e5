//! Decides whether a count over the draws depends on the secrets, without writing the count down.
//!
//! The sum of two ranged numbers has millions of different probabilities, and a diagram of those as many leaves. But the
//! relation between draws and outputs is narrow. Read level by level it is a weighted automaton: a choice of the upper
//! secrets, publics and outputs gives a vector of counts over the nodes below. The count is linear in that vector, so it
//! is enough to follow a basis of all such vectors, side by side with those under the secrets 0 (Tzeng, 1992).
//!
//! The arithmetic is modulo primes whose product exceeds any count. Counts that agree modulo all of them are equal.

use hashbrown::HashMap;

use crate::expr::{Bdd, Diagram};

const PRIME_BITS: u32 = 62;
/// Each is the distance of a prime below `2^PRIME_BITS`.
const PRIME_OFFSETS: [u64; 8] = [57, 87, 117, 143, 153, 167, 171, 195];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LevelUse {
    Summed,
    /// Both sides have the same value: a public, or an output.
    Shared,
    /// One side has any value, and the other 0.
    Varied,
}

/// By side and node, in order and without zeros.
type Counts = Vec<((bool, Diagram), u64)>;

struct PrimeField {
    offset: u64,
    /// What is left of the budget.
    steps: u64,
}

impl PrimeField {
    fn prime(&self) -> u64 {
        (1 << PRIME_BITS) - self.offset
    }

    fn multiply(&self, a: u64, b: u64) -> u64 {
        let fold =
            |number: u128| (number >> PRIME_BITS) * u128::from(self.offset) + number % (1 << PRIME_BITS);
        let folded = fold(fold(u128::from(a) * u128::from(b))) as u64;
        folded.checked_sub(self.prime()).unwrap_or(folded)
    }

    /// Adds up the terms of each node.
    fn gather(&mut self, mut terms: Counts) -> Option<Counts> {
        self.steps = self.steps.checked_sub(terms.len() as u64)?;
        terms.sort_by_key(|&(node, _)| node);
        terms.dedup_by(|next, kept| {
            let total = next.1 + kept.1;
            (next.0 == kept.0).then(|| kept.1 = total.checked_sub(self.prime()).unwrap_or(total)).is_some()
        });
        terms.retain(|&(_, count)| count != 0);
        Some(terms)
    }

    /// Adds `counts` to the `rows`, which are filed by their first node. Says whether it was independent of them.
    fn extend(&mut self, rows: &mut HashMap<(bool, Diagram), Counts>, mut counts: Counts) -> Option<bool> {
        while let Some(&(first, own)) = counts.first() {
            let Some(row) = rows.get(&first) else { return Some(rows.insert(first, counts).is_none()) };
            let scaled = |counts: &Counts, factor| {
                Vec::from_iter(counts[1..].iter().map(|&(at, it)| (at, self.multiply(it, factor))))
            };
            counts = self.gather([scaled(&counts, row[0].1), scaled(row, self.prime() - own)].concat())?;
        }
        Some(false)
    }
}

/// Values of all levels under which the count of `relation` differs from the one with the varied levels at 0, if there are
/// any. `None` once `steps` are spent.
pub(super) fn difference(
    bdd: &Bdd,
    relation: Diagram,
    levels: &[LevelUse],
    steps: u64,
) -> Option<Option<Vec<bool>>> {
    let summed = levels.iter().filter(|&&level| level == LevelUse::Summed).count();
    let mut field = PrimeField { offset: 0, steps };
    for &offset in PRIME_OFFSETS.get(..=summed / (PRIME_BITS as usize - 1))? {
        field.offset = offset;
        let mut basis: Vec<(Counts, Vec<bool>)> =
            vec![(vec![((false, relation), 1), ((true, relation), 1)], Vec::new())];
        for (level, &usage) in levels.iter().enumerate() {
            (!bdd.is_halted()).then_some(())?;
            let image = |counts: &Counts, value: bool| {
                let moved = counts.iter().map(|&((is_reference, node), count)| {
                    let branch = usize::from(value && !(is_reference && usage == LevelUse::Varied));
                    ((is_reference, bdd.cofactors(node, level as u32)[branch]), count)
                });
                Vec::from_iter(moved.filter(|&((_, node), _)| node != Diagram::FALSE))
            };
            let mut rows = HashMap::new();
            for (counts, point) in std::mem::take(&mut basis) {
                let [low, high] = [false, true].map(|value| image(&counts, value));
                if usage == LevelUse::Summed {
                    basis.push((field.gather([low, high].concat())?, [&point[..], &[false]].concat()));
                    continue;
                }
                for (value, terms) in [(false, low), (true, high)] {
                    let counts = field.gather(terms)?;
                    if field.extend(&mut rows, counts.clone())? {
                        basis.push((counts, [&point[..], &[value]].concat()));
                    }
                }
            }
        }
        let count =
            |counts: &Counts, side| counts.iter().find(|it| it.0 == (side, Diagram::TRUE)).map(|it| it.1);
        if let Some((_, point)) =
            basis.into_iter().find(|(counts, _)| count(counts, false) != count(counts, true))
        {
            return Some(Some(point));
        }
    }
    Some(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fermat's test, which also exercises the reduction.
    #[test]
    fn the_moduli_are_prime() {
        for (offset, base) in
            PRIME_OFFSETS.into_iter().flat_map(|offset| [2, 3, 5, 7].map(|base| (offset, base)))
        {
            let field = PrimeField { offset, steps: 0 };
            let step = |power, bit: u32| {
                field.multiply(
                    field.multiply(power, power),
                    [1, base][((field.prime() - 1) >> bit & 1) as usize],
                )
            };
            assert_eq!((0..PRIME_BITS).rev().fold(1, step), 1, "2^62 - {offset}");
        }
    }
}
