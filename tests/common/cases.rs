//! Seeds for randomised tests.
//!
//! `ALEAK_TEST_SCALE=N` runs N times as many cases, and `ALEAK_TEST_SEED=N` starts from another seed.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// One rare fault does not hide the later cases of a long run, and a common one does not make it longer.
const MOST_FAILURES: usize = 5;

/// Runs `case` with `count` generators of consecutive seeds, and names the seeds of those that fail.
pub fn for_each_seed(count: u64, mut case: impl FnMut(&mut Rng)) {
    let (first, count) = (variable("ALEAK_TEST_SEED", 0), count * variable("ALEAK_TEST_SCALE", 1));
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))).is_err();
    let failed =
        Vec::from_iter((0..count).map(|offset| first.wrapping_add(offset)).filter(fails).take(MOST_FAILURES));
    // scripts/nightly adds these lines up.
    println!("{} cases agreed", if failed.len() < MOST_FAILURES { count - failed.len() as u64 } else { 0 });
    assert!(failed.is_empty(), "to run a case that failed first, set ALEAK_TEST_SEED to one of {failed:?}");
}

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
