//! Looks for a witness among samples of the draws. What it finds is only a candidate for the checker.

use crate::expr::{Flattened, Store};
use crate::prove::search::{QUICK_SCENARIOS, widest_parity};
use crate::prove::witness::{Candidate, Parity, Scenario};

const STREAM: u64 = 15 << 48;
/// Most gaps show in few samples.
const WORDS: [u64; 2] = [8, 128];
const SCENARIOS: u64 = 8;

/// `steps` are gates times words. The event numbers the formula's outputs.
pub(super) fn candidate(store: &Store, flat: &Flattened, steps: u64) -> Option<Candidate> {
    let draws = flat.used_draws();
    let cost = SCENARIOS * flat.formula.steps.len() as u64 + 4096 * draws.len() as u64;
    let words = WORDS.into_iter().filter(|words| words.saturating_mul(cost) <= steps);
    words.take(if steps > 1 << 22 { WORDS.len() } else { 1 }).find_map(|words| {
        store.spend(words * cost / 16);
        let drawn: Vec<Vec<u64>> = (0..words).map(|word| flat.sample(&draws, STREAM + word, |_| 0)).collect();
        let sample = |scenario: &Scenario| {
            let mut rows = vec![Vec::new(); flat.formula.outputs.len()];
            for drawn in drawn.iter().take_while(|_| !store.is_halted()) {
                let outputs = flat.formula.evaluate(|input| match flat.inputs[input] {
                    given if given.draw.is_none() => {
                        u64::from(scenario.value(store, given.variable)).wrapping_neg()
                    }
                    _ => drawn[input],
                });
                rows.iter_mut().zip(outputs).for_each(|(row, word)| row.push(word));
            }
            (!store.is_halted()).then_some(rows)
        };
        QUICK_SCENARIOS.iter().find_map(|&(public, secrets)| {
            let first = Scenario::standard(public, secrets[0]);
            let baseline = sample(&first)?;
            secrets[1..].iter().find_map(|&secret| {
                let other = Scenario::standard(public, secret);
                let members =
                    widest_parity(&baseline, &sample(&other).filter(|samples| *samples != baseline)?)?;
                Some(Candidate {
                    scenarios: [first.clone(), other],
                    event: vec![Parity { members, value: true }],
                })
            })
        })
    })
}
