//! Sums against plain sets, at the lengths and densities that take different paths.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::numbers::Interner;
use super::sum::AtomSet;
use super::{Atom, Sum};

type Set = BTreeSet<Atom>;

fn random_set(rng: &mut Rng, range: u32) -> Set {
    let most = 1 << rng.u32(..8);
    (0..rng.u32(..most)).map(|_| Atom(rng.u32(..range))).collect()
}

fn sum(set: &Set) -> Sum {
    set.iter().copied().collect()
}

/// Equal sets must be equal sums, or masks would not cancel.
fn assert_is(found: Sum, expected: &Set) {
    assert_eq!(found.atoms().collect::<Vec<_>>(), expected.iter().copied().collect::<Vec<_>>());
    assert_eq!(
        found.chunks().count(),
        expected.iter().map(|atom| atom.chunk()).collect::<BTreeSet<_>>().len()
    );
}

#[test]
fn sums_behave_as_sets() {
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let range = 1 << rng.u32(3..16);
        let [a, b, c] = [(); 3].map(|()| random_set(&mut rng, range));
        // Whole chunks cancel against this one.
        let b = if rng.bool() { &a ^ &b } else { b };
        let sums = [&a, &b, &c, &a].map(sum);
        assert_is(sums[0].xor(&sums[1]), &(&a ^ &b));
        assert_is(sums[0].or(&sums[1]), &(&a | &b));
        assert_is(sums[0].without(&sums[1]), &(&a - &b));
        assert_is(Sum::union(&sums), &(&(&a | &b) | &c));
        assert_is(Sum::total(&sums), &(&b ^ &c));

        let mut shuffled: Vec<Atom> = a.iter().chain(&b).copied().collect();
        rng.shuffle(&mut shuffled);
        assert_is(shuffled.into_iter().collect(), &(&a | &b));

        let mut set = AtomSet::default();
        b.iter().rev().for_each(|&atom| set.record(atom, true));
        assert_is(sums[0].outside(&set), &(&a - &b));
        set.record(Atom(range), false);
        assert_is(sums[0].sift(&set), &(&a & &b));
    }
}

#[test]
fn items_with_one_hash_stay_apart() {
    let mut numbers = Interner::default();
    let hash = |number: u32| u64::from(number / 4);
    (0..1000).for_each(|number| numbers.insert(hash(number), number));
    for number in 0..1000 {
        assert_eq!(numbers.find(hash(number), |found| found == number as usize), Some(number));
    }
    assert_eq!(numbers.find(hash(8), |_| false), None);
}
