//! Where a run took its shares, and whether they would go further if it went on, or if its reset were released.
//!
//! A shadow records which sets of shares met in each net during the run, and then goes on. If it brings shares together
//! in a new way, the run ended too early and cannot be `secure`. The shadow overstates flows, so an error here costs a
//! verdict and never gives one. It stops when its state repeats, or at the look-ahead.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::shadow::{Repeats, Shadow, ShadowValue, mix};
use super::stimulus::Stimulus;
use crate::netlist::{Gate, Net};
use crate::policy::LabelRole;
use crate::run::Gap;

/// Stands among the shares of a net in which those of one secret meet without a mask.
const BARE: u64 = 1 << 63;

pub(super) struct Reach {
    /// For each net, the largest sets of shares that flowed into it together.
    seen: Vec<SmallVec<[u64; 1]>>,
    /// The shares of each secret, where [`BARE`] counts.
    secrets: Vec<u64>,
}

/// A net that shares flow into as they never did in the run.
struct NewFlow {
    net: Net,
    /// `None` if that may happen at some time beyond the look-ahead.
    cycle: Option<u64>,
}

impl Reach {
    pub fn new(stimulus: &Stimulus, length: u64) -> Self {
        let with_role =
            |role| stimulus.inputs.iter().enumerate().filter(move |(_, input)| input.label.role == role);
        // A policy may spell out the run's end as that of a mask, and does not mean that the mask then stops.
        let masks_end = with_role(LabelRole::Mask)
            .any(|(_, mask)| (length..u64::MAX).contains(&mask.shares[0].cycles.end));
        let secrets = with_role(LabelRole::Secret).filter(|_| !masks_end).map(|(input, secret)| {
            (0..secret.shares.len()).fold(0, |all, share| all | stimulus.share_bit(input, share))
        });
        Self { seen: vec![SmallVec::new(); stimulus.netlist.gates.len()], secrets: secrets.collect() }
    }

    /// What flows into a net, unless the run has seen as much there.
    fn unseen(&self, net: usize, flow: &ShadowValue) -> Option<u64> {
        let meet = || self.secrets.iter().any(|secret| (flow.shares & secret).count_ones() > 1);
        let shares = flow.shares | if flow.shares != 0 && !flow.is_masked && meet() { BARE } else { 0 };
        (shares != 0 && self.seen[net].iter().all(|seen| shares & !seen != 0)).then_some(shares)
    }

    pub fn record(&mut self, shadow: &Shadow) {
        for (net, flow) in shadow.steps().flat_map(|flows| flows.iter().enumerate()) {
            if let Some(shares) = self.unseen(net, flow) {
                self.seen[net].retain(|seen| *seen & !shares != 0);
                self.seen[net].push(shares);
            }
        }
    }

    fn new_flow(&self, stimulus: &Stimulus, shadow: &Shadow) -> Option<Net> {
        let is_new = |&(net, flow): &(usize, &ShadowValue)| {
            self.unseen(net, flow).is_some() && stimulus.netlist.probed[net]
        };
        shadow.steps().flat_map(|flows| flows.iter().enumerate()).find(is_new).map(|(net, _)| Net(net as u32))
    }

    /// Follows `shadow` from `first` on, with the inputs of the policy but for `forced`.
    fn look_ahead(
        &self,
        stimulus: &Stimulus,
        mut shadow: Shadow,
        first: u64,
        forced: Option<(Net, bool)>,
    ) -> Option<NewFlow> {
        let step = |shadow: &mut Shadow, cycle| {
            stimulus.begin(shadow, cycle);
            forced.into_iter().for_each(|(net, value)| shadow.now[net.index()] = ShadowValue::literal(value));
        };
        let (mut repeats, steady) = (Repeats::default(), stimulus.steady.max(first));
        let last = first + stimulus.look_ahead;
        for cycle in first..=last {
            step(&mut shadow, cycle);
            shadow.settle(stimulus.graph());
            if let Some(net) = self.new_flow(stimulus, &shadow) {
                return Some(NewFlow { net, cycle: Some(cycle) });
            }
            if cycle >= steady && repeats.is_repeat(stimulus.signature(&shadow)) {
                return None;
            }
            // A wide counter never repeats in time, but mostly it opens no new way for the shares either.
            if cycle == last || cycle >= steady + 64 && (cycle - steady).is_power_of_two() {
                match self.ever(stimulus, shadow.clone(), cycle, &step) {
                    None => return None,
                    Some(net) if cycle == last => return Some(NewFlow { net, cycle: None }),
                    Some(_) => {}
                }
            }
        }
        None
    }

    /// As [`Self::new_flow`], for all later cycles at once: a source that changes keeps all that flowed into it.
    fn ever(
        &self,
        stimulus: &Stimulus,
        mut shadow: Shadow,
        cycle: u64,
        step: &impl Fn(&mut Shadow, u64),
    ) -> Option<Net> {
        let graph = stimulus.graph();
        let sources =
            (0..graph.gates.len()).filter(|&net| matches!(graph.gates[net], Gate::Input | Gate::Register));
        let sources: Vec<usize> = sources.collect();
        let mut later: Vec<u64> = stimulus.changes().filter(|&change| cycle < change).collect();
        loop {
            step(&mut shadow, later.pop().unwrap_or(cycle));
            let mut is_wider = false;
            for &net in &sources {
                let (old, new) = (shadow.before[net], shadow.now[net]);
                let joined = if old == new { old } else { old.join(new, mix(0, net as u64)) };
                is_wider |= joined.signature() != old.signature();
                shadow.now[net] = joined;
            }
            // A clock with two halves is among the sources that change.
            shadow.propagate(graph);
            let new_flow = self.new_flow(stimulus, &shadow);
            if new_flow.is_some() || !is_wider && later.is_empty() {
                return new_flow;
            }
        }
    }

    /// The shares that went where the proof does not follow them.
    pub fn escapes(&self, stimulus: &Stimulus) -> Vec<Gap> {
        let (netlist, is_reached) = (&stimulus.netlist, |net: &Net| !self.seen[net.index()].is_empty());
        let into_box = netlist.unseen.iter().find(|(net, _)| is_reached(net)).map(|(_, cell)| {
            Gap::new(format!("shares flow into the {cell}, a black box"))
                .with_remedy("Add its module to `sources`.")
        });
        let masks = stimulus.inputs.iter().filter(|input| input.label.role == LabelRole::Mask);
        let tainted: HashSet<Net> =
            netlist.cut_drivers.iter().filter(|(_, driver)| is_reached(driver)).map(|cut| cut.0).collect();
        let into_masks = masks
            .filter(|mask| mask.shares[0].driven().any(|(_, net, _)| tainted.contains(&net)))
            .map(|mask| {
                Gap::new(format!(
                    "shares flow into the driver of the mask `{}`, so it may depend on them",
                    mask.label.name
                ))
                .with_remedy("Remove that label, so that the net keeps its real value.")
            });
        into_box.into_iter().chain(into_masks).collect()
    }

    /// `shadow` is in the run's last cycle.
    pub fn unfinished(&self, stimulus: &Stimulus, shadow: &Shadow, length: u64) -> Option<Gap> {
        let NewFlow { net, cycle } = self.look_ahead(stimulus, shadow.clone(), length, None)?;
        let when = cycle.map_or("later".into(), |cycle| format!("in cycle {cycle}"));
        let reason = format!(
            "the run ends while shares are on their way: {when} they reach `{}`",
            stimulus.netlist.locate(net).name
        );
        let remedy =
            "Raise `cycles` or `extra`, leave out `cycles` and `until`, or state the window with `check`.";
        Some(Gap::new(reason).with_remedy(remedy).at(length - 1, None))
    }

    /// A reset that is active at the end, and keeps the shares from some logic. `shadow` is in
    /// the state that this reset leaves.
    pub fn held_reset(&self, stimulus: &Stimulus, shadow: &Shadow, length: u64) -> Option<Gap> {
        super::reset::active(stimulus, length).into_iter().find_map(|(reset, value)| {
            let NewFlow { net, .. } = self.look_ahead(stimulus, shadow.clone(), 0, Some((reset, !value)))?;
            let [reset, net] = [reset, net].map(|net| stimulus.netlist.locate(net).name);
            let value = u8::from(value);
            let reason = format!("the design stays in reset: `{reset}` is {value}, so no share reaches `{net}`");
            let remedy = format!("Give `{reset}` the value {value} only in the first cycles. Outside its `cycles`, a label is 0.");
            Some(Gap::new(reason).with_remedy(remedy))
        })
    }
}
