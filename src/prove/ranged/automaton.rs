//! Decides whether a count over the draws depends on the secrets, without writing the count down.
//!
//! The sum of two ranged numbers has millions of different probabilities, and a diagram of those as many leaves. But the
//! relation between draws and outputs is narrow. Read level by level it is a weighted automaton: a choice of the upper
//! secrets, publics and outputs gives a vector of counts over the nodes below. The count is linear in that vector, so it
//! is enough to follow a basis of all such vectors, side by side with those under the secrets 0 (Tzeng, 1992).
//!
//! The arithmetic is modulo primes whose product exceeds any count. Counts that agree modulo all of them are equal.
//!
//! A basis costs the cube of the diagram's width. So one random combination of all choices is followed first. It finds nearly
//! any difference in one pass, but only the basis proves that there is none.

use hashbrown::HashMap;

use crate::expr::{Bdd, Diagram, noise};

const STREAM: u64 = 19 << 48;
/// Passing a zero costs far less than a multiplication.
const SCANNED_PER_STEP: usize = 4;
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

/// Whether it is on the side with the varied levels at 0, and a node.
type AutomatonState = (bool, Diagram);
/// By the place of a state among those of its level, without zeros.
type Counts = Vec<(u32, u64)>;

#[derive(Clone, Copy)]
struct PrimeField {
    offset: u64,
}

impl PrimeField {
    fn prime(self) -> u64 {
        (1 << PRIME_BITS) - self.offset
    }

    #[inline(always)]
    fn add(self, a: u64, b: u64) -> u64 {
        (a + b).checked_sub(self.prime()).unwrap_or(a + b)
    }

    #[inline(always)]
    fn multiply(self, a: u64, b: u64) -> u64 {
        let fold =
            |number: u128| (number >> PRIME_BITS) * u128::from(self.offset) + number % (1 << PRIME_BITS);
        self.add(fold(fold(u128::from(a) * u128::from(b))) as u64, 0)
    }

    fn inverse(self, number: u64) -> u64 {
        let step = |power, bit: u32| {
            let square = self.multiply(power, power);
            if (self.prime() - 2) >> bit & 1 == 1 { self.multiply(square, number) } else { square }
        };
        (0..PRIME_BITS).rev().fold(1, step)
    }
}

/// From the states of one level to those of the next.
struct LevelMoves {
    /// For each old state, where the values 0 and 1 lead, unless that is to no count at all.
    targets: Vec<[Option<u32>; 2]>,
    states: Vec<AutomatonState>,
}

impl LevelMoves {
    fn new(bdd: &Bdd, old: &[AutomatonState], level: usize, usage: LevelUse) -> Self {
        let (mut states, mut places) = (Vec::new(), HashMap::new());
        let mut target = |(is_reference, node): AutomatonState, value: bool| {
            let branch = usize::from(value && !(is_reference && usage == LevelUse::Varied));
            let state = (is_reference, bdd.cofactors(node, level as u32)[branch]);
            let place = || (states.len() as u32, states.push(state)).0;
            (state.1 != Diagram::FALSE).then(|| *places.entry(state).or_insert_with(place))
        };
        Self {
            targets: old.iter().map(|&state| [target(state, false), target(state, true)]).collect(),
            states,
        }
    }

    /// The counts after any of `values`, with one entry for each new state.
    fn image(&self, field: PrimeField, counts: &Counts, values: &[bool]) -> Vec<u64> {
        let mut image = vec![0; self.states.len()];
        for &(place, count) in counts {
            for target in values.iter().filter_map(|&value| self.targets[place as usize][usize::from(value)])
            {
                image[target as usize] = field.add(image[target as usize], count);
            }
        }
        image
    }
}

fn sparse(counts: &[u64]) -> Counts {
    (0..).zip(counts.iter().copied()).filter(|&(_, count)| count != 0).collect()
}

/// The values that a level can take in one step.
fn choices(usage: LevelUse) -> &'static [&'static [bool]] {
    if usage == LevelUse::Summed { &[&[false, true]] } else { &[&[false], &[true]] }
}

struct Automaton {
    levels: Vec<(LevelUse, LevelMoves)>,
}

impl Automaton {
    const START: [(u32, u64); 2] = [(0, 1), (1, 1)];

    fn new(bdd: &Bdd, relation: Diagram, uses: &[LevelUse], steps: &mut u64) -> Option<Self> {
        let (mut levels, start) =
            (Vec::<(LevelUse, LevelMoves)>::new(), [(false, relation), (true, relation)]);
        for (level, &usage) in uses.iter().enumerate() {
            let states = levels.last().map_or(&start[..], |(_, moves)| &moves.states);
            *steps = steps.checked_sub(states.len() as u64).filter(|_| !bdd.is_halted())?;
            levels.push((usage, LevelMoves::new(bdd, states, level, usage)));
        }
        Some(Self { levels })
    }

    /// For each state at the end, what it adds to the difference between the sides.
    fn signs(&self, field: PrimeField) -> Vec<u64> {
        let states = self.levels.last().map_or(&[][..], |(_, moves)| &moves.states);
        states.iter().map(|&(is_reference, _)| if is_reference { field.prime() - 1 } else { 1 }).collect()
    }

    fn total(field: PrimeField, counts: &Counts, weights: &[u64]) -> u64 {
        counts
            .iter()
            .fold(0, |total, &(at, count)| field.add(total, field.multiply(count, weights[at as usize])))
    }

    /// A point with a difference, if one random combination of all points shows that there is any.
    fn sampled_difference(&self, field: PrimeField) -> Option<Vec<bool>> {
        // From the end: what each state adds to the combined difference.
        let mut weights = vec![self.signs(field)];
        for (level, (usage, moves)) in (0..).zip(self.levels.iter().rev()) {
            let factor = if *usage == LevelUse::Summed { 1 } else { noise(STREAM + level) % field.prime() };
            let of =
                |target: Option<u32>| target.map_or(0, |target| weights[weights.len() - 1][target as usize]);
            let combined = |&[low, high]: &[_; 2]| field.add(of(low), field.multiply(factor, of(high)));
            weights.push(moves.targets.iter().map(combined).collect());
        }
        let (mut counts, mut point) = (Self::START.to_vec(), Vec::new());
        for ((usage, moves), weights) in self.levels.iter().zip(weights.iter().rev().skip(1)) {
            let mut images = choices(*usage)
                .iter()
                .map(|values| (values[0], sparse(&moves.image(field, &counts, values))));
            let (value, image) = images.find(|(_, image)| Self::total(field, image, weights) != 0)?;
            point.push(value);
            counts = image;
        }
        Some(point)
    }

    /// As [`difference`], modulo one prime.
    fn exact_difference(&self, bdd: &Bdd, field: PrimeField, steps: &mut u64) -> Option<Option<Vec<bool>>> {
        let mut basis = vec![(Self::START.to_vec(), Vec::new())];
        for (usage, moves) in &self.levels {
            (!bdd.is_halted()).then_some(())?;
            let mut rows = vec![Counts::new(); moves.states.len()];
            for (counts, point) in std::mem::take(&mut basis) {
                for values in choices(*usage) {
                    let image = moves.image(field, &counts, values);
                    let counts = sparse(&image);
                    *steps = steps.checked_sub((counts.len() + image.len() / SCANNED_PER_STEP) as u64)?;
                    if *usage == LevelUse::Summed || extend(field, &mut rows, image, steps)? {
                        basis.push((counts, [&point[..], &values[..1]].concat()));
                    }
                }
            }
        }
        let signs = self.signs(field);
        Some(
            basis
                .into_iter()
                .find(|(counts, _)| Self::total(field, counts, &signs) != 0)
                .map(|(_, point)| point),
        )
    }
}

/// Adds `counts` to the `rows`, which begin with a 1 and are filed by its place. Says whether it was independent of them.
fn extend(field: PrimeField, rows: &mut [Counts], mut counts: Vec<u64>, steps: &mut u64) -> Option<bool> {
    for first in 0..counts.len() {
        if counts[first] == 0 {
            continue;
        }
        if rows[first].is_empty() {
            let inverse = field.inverse(counts[first]);
            rows[first] =
                sparse(&counts).into_iter().map(|(at, count)| (at, field.multiply(count, inverse))).collect();
            return Some(true);
        }
        *steps = steps.checked_sub(rows[first].len() as u64)?;
        let factor = field.prime() - counts[first];
        for &(at, count) in &rows[first] {
            counts[at as usize] = field.add(counts[at as usize], field.multiply(count, factor));
        }
    }
    Some(false)
}

/// Values of all levels under which the count of `relation` differs from the one with the varied levels at 0, if there are
/// any. `None` once `steps` are spent.
pub(super) fn difference(
    bdd: &Bdd,
    relation: Diagram,
    uses: &[LevelUse],
    mut steps: u64,
) -> Option<Option<Vec<bool>>> {
    if !uses.contains(&LevelUse::Varied) {
        return Some(None);
    }
    let automaton = Automaton::new(bdd, relation, uses, &mut steps)?;
    let summed = uses.iter().filter(|&&usage| usage == LevelUse::Summed).count();
    let fields = PRIME_OFFSETS.map(|offset| PrimeField { offset });
    if let Some(point) = automaton.sampled_difference(fields[0]) {
        return Some(Some(point));
    }
    for &field in fields.get(..=summed / (PRIME_BITS as usize - 1))? {
        if let Some(point) = automaton.exact_difference(bdd, field, &mut steps)? {
            return Some(Some(point));
        }
    }
    Some(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fermat's test, which also exercises the reduction and the inverse.
    #[test]
    fn the_moduli_are_prime() {
        for (offset, base) in
            PRIME_OFFSETS.into_iter().flat_map(|offset| [2, 3, 5, 7].map(|base| (offset, base)))
        {
            let field = PrimeField { offset };
            assert_eq!(field.multiply(base, field.inverse(base)), 1, "2^62 - {offset}");
        }
    }

    /// In a whole question the random combination would cover up for a basis that misses differences.
    #[test]
    fn each_method_alone_agrees_with_counting() {
        const LEVELS: usize = 7;
        let (mut rng, field, mut outcomes) = (fastrand::Rng::with_seed(1), PrimeField { offset: 57 }, [0; 2]);
        for _ in 0..400 {
            let uses =
                [(); LEVELS].map(|()| [LevelUse::Summed, LevelUse::Shared, LevelUse::Varied][rng.usize(..3)]);
            let mut bdd = Bdd::with_levels(&crate::expr::Store::new(), LEVELS, u64::MAX);
            let mut parts = Vec::from_iter((0..LEVELS as u32).map(|level| bdd.variable(level)));
            for _ in 0..8 {
                let (a, b) = (parts[parts.len() - 1], parts[rng.usize(..parts.len())]);
                parts.push(if rng.usize(..3) == 0 { bdd.and(a, b) } else { bdd.xor(a, b) }.unwrap());
            }
            let relation = parts[parts.len() - 1];
            let those =
                |usage| (0..LEVELS).fold(0, |bits, level| bits | usize::from(uses[level] == usage) << level);
            let count = |point: usize| {
                let holds = |point: &usize| {
                    let follow = |node, level: usize| bdd.cofactors(node, level as u32)[point >> level & 1];
                    (0..LEVELS).fold(relation, follow) == Diagram::TRUE
                };
                (0..1 << LEVELS)
                    .filter(|other| (other ^ point) & !those(LevelUse::Summed) == 0)
                    .filter(holds)
                    .count()
            };
            let differs = |point: usize| count(point) != count(point & !those(LevelUse::Varied));
            let expected = (0..1 << LEVELS).any(differs);
            let automaton = Automaton::new(&bdd, relation, &uses, &mut u64::MAX.clone()).unwrap();
            let exact = automaton.exact_difference(&bdd, field, &mut u64::MAX.clone()).unwrap();
            for point in [exact, automaton.sampled_difference(field)] {
                let number =
                    |point: Vec<bool>| point.iter().rev().fold(0, |bits, &bit| bits << 1 | usize::from(bit));
                assert_eq!(point.map(number).map(differs), expected.then_some(true));
            }
            outcomes[usize::from(expected)] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
    }
}
