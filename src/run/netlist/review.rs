//! Fills in the coverage and the assumptions of a netlist's run.

use super::reach::Reach;
use super::rest::Rest;
use super::shadow::Repeats;
use super::usage::InputUses;
use super::wiring::{LabelledInput, WiredShare};
use super::{NetlistRun, handshake};
use crate::policy::LabelRole;
use crate::run::{Ending, Gap};
use crate::sim::Simulator;

impl NetlistRun {
    /// Follows the finished run once more as a shadow, to record what it covered.
    pub(super) fn review(&self, sim: &Simulator, Ending { coverage, assumptions, .. }: &mut Ending) {
        let (stimulus, length) = (&self.stimulus, self.next);
        let read = self
            .outputs
            .iter()
            .flat_map(|output| &output.shares)
            .flat_map(|share| share.nets.iter().copied());
        let (mut uses, mut reach) = (InputUses::new(stimulus, read), Reach::new(stimulus, length));
        let (mut shadow, mut repeats) = (stimulus.start(), Repeats::default());
        let steady = stimulus.steady.max(self.check.as_ref().map_or(0, |check| check.start));
        let has_repeated = (0..length).any(|cycle| {
            stimulus.step(&mut shadow, cycle);
            uses.record(stimulus, &shadow, cycle, self.is_checked(cycle));
            reach.record(&shadow);
            sim.store().is_halted()
                || cycle >= steady && repeats.is_repeat(stimulus.signature(&shadow)) && !uses.needs_repeats()
        });
        if sim.store().is_halted() {
            return coverage.gaps.push(Gap::new("a limit was reached before the run's coverage was known"));
        }
        coverage.secrets = uses.secrets(stimulus);
        coverage.gaps.extend(handshake::untaken(stimulus, length));
        coverage.gaps.extend(uses.mixed_instances(stimulus, length));
        coverage.gaps.extend(reach.escapes(stimulus));
        coverage.gaps.extend(reach.held_reset(stimulus, &shadow, length));
        coverage.gaps.extend(match &self.rest {
            Some(Rest { is_reached: false, .. })
                if self.check.as_ref().is_none_or(|check| check.end == length) =>
            {
                let reason = format!(
                    "the labelled data is not at rest after {} cycles",
                    stimulus.steady + stimulus.look_ahead
                );
                Some(
                    Gap::new(reason)
                        .with_remedy("Say under [netlist] when the work is done, with `until` or `cycles`."),
                )
            }
            None if self.check.is_none() && !has_repeated => reach.unfinished(stimulus, &shadow, length),
            _ => None,
        });

        let is_held = |LabelledInput { label, shares, .. }: &&LabelledInput| {
            let lasts = |share: &WiredShare| share.cycles.end >= length && share.cycles.start + 1 < length;
            label.role == LabelRole::Public && !label.fresh && !label.serial && shares.iter().all(lasts)
        };
        let held: Vec<&str> =
            stimulus.inputs.iter().filter(is_held).map(|input| input.label.name.as_str()).collect();
        assumptions.extend((!held.is_empty()).then(|| {
            format!("These publics are held to the end of the run, and `fresh = true` would let them change: `{}`.", held.join("`, `"))
        }));
        assumptions.extend(self.stalls.iter().map(|(&input, cycles)| {
            let (name, cycles) =
                (&stimulus.inputs[input].label.name, crate::base::text::counted(*cycles as usize, "cycle"));
            format!(
                "In {cycles}, bits of the mask `{name}` stay as they were, since their driver does not step."
            )
        }));
    }
}
