//! How long a run must be for its labelled data to come to rest.
//!
//! Once the inputs no longer change and the state repeats, every later cycle is a copy of one before it.

use hashbrown::HashMap;

use super::shadow::Repeats;
use super::stimulus::Stimulus;

/// A design that never rests is still checked for this long at most, since a leak says more than `unknown`.
const MOST_RESTLESS_CYCLES: u64 = 1 << 10;

pub(super) struct Rest {
    pub cycles: u64,
    pub is_reached: bool,
}

pub(super) fn find(stimulus: &Stimulus, order: usize) -> Rest {
    let (mut shadow, mut states, mut signatures) = (stimulus.start(), HashMap::new(), Repeats::default());
    let mut restless = None;
    let is_fresh = stimulus.inputs.iter().any(|input| input.label.fresh);
    // An instance that waits for its handshake may be older still, and must pass through the design first.
    let held =
        u64::from(stimulus.inputs.iter().flat_map(|input| &input.shares).any(|share| share.is_endless()));
    for cycle in 0..stimulus.steady + stimulus.look_ahead {
        stimulus.step(&mut shadow, cycle);
        if cycle < stimulus.steady {
            continue;
        }
        let signature = stimulus.signature(&shadow);
        if let Some(first) = states.insert((signature, shadow.hash(&stimulus.state, |flow| flow.id)), cycle) {
            let cycles = match (is_fresh, cycle - first) {
                // The state is that at a cycle's end, and tells nothing of a first half.
                (false, 1) if stimulus.netlist.phase.is_none() => cycle,
                (false, _) => cycle + 1,
                // A register may still hold an instance from before the period. Each further probe may lie as far on.
                (true, period) => (cycle + 1 + period + held * (cycle + 1 - stimulus.steady)) * order as u64,
            };
            return Rest { cycles, is_reached: true };
        }
        restless = restless.or(signatures.is_repeat(signature).then_some(4 * cycle));
    }
    let most = stimulus.steady + MOST_RESTLESS_CYCLES;
    Rest { cycles: restless.unwrap_or(most).min(most), is_reached: false }
}
