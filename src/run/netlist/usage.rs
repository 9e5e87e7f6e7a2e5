//! Which parts of the secrets a run uses, and whether the shares of a fresh one are those of one instance.
//!
//! A bit is used in a cycle if no constant blocks its way to a flip-flop, an output or a gate that nothing reads.

use hashbrown::HashMap;

use super::shadow::{Repeats, Shadow, open_inputs};
use super::stimulus::{DrivenShare, Stimulus};
use super::wiring::{LabelledInput, bit_ranges};
use crate::netlist::{Gate, Net};
use crate::policy::LabelRole;
use crate::run::{Gap, Usage};

pub(super) struct InputUses {
    sinks: Vec<bool>,
    /// By input, share and bit. Empty but for secrets.
    used: Vec<Vec<Vec<bool>>>,
    /// For each fresh secret that has not yet had all shares of one instance used: those used of each instance.
    instances: HashMap<usize, HashMap<u64, Vec<usize>>>,
    /// The shares that were on a probed wire in a checked cycle.
    probed: u64,
}

fn is_fresh_sharing(input: &LabelledInput) -> bool {
    input.label.role == LabelRole::Secret && input.label.fresh && input.shares.len() > 1
}

impl InputUses {
    pub fn new(stimulus: &Stimulus, read: impl Iterator<Item = Net>) -> Self {
        let netlist = &stimulus.netlist;
        let mut sinks: Vec<bool> = netlist.gates.iter().map(|&gate| gate != Gate::Input).collect();
        netlist.gates.iter().flat_map(|gate| gate.inputs()).for_each(|net| sinks[net.index()] = false);
        let outputs = netlist.outputs.iter().flat_map(|port| port.nets.iter().copied());
        let loaded = netlist.registers.iter().map(|register| register.next);
        outputs.chain(loaded).chain(read).for_each(|net| sinks[net.index()] = true);
        let unused = |input: &LabelledInput| match input.label.role {
            LabelRole::Secret => vec![vec![false; input.width]; input.shares.len()],
            _ => Vec::new(),
        };
        let fresh = (0..stimulus.inputs.len()).filter(|&input| is_fresh_sharing(&stimulus.inputs[input]));
        let instances = fresh.map(|input| (input, HashMap::new())).collect();
        Self { sinks, used: stimulus.inputs.iter().map(unused).collect(), instances, probed: 0 }
    }

    /// Whether cycles that repeat earlier ones could still add to this.
    pub fn needs_repeats(&self) -> bool {
        self.instances.keys().any(|&input| self.uses_each_share(input))
    }

    fn uses_each_share(&self, input: usize) -> bool {
        self.used[input].iter().all(|bits| bits.contains(&true))
    }

    pub fn record(&mut self, stimulus: &Stimulus, shadow: &Shadow, cycle: u64, is_checked: bool) {
        let netlist = &stimulus.netlist;
        if is_checked {
            let probed = shadow.steps().flat_map(|flows| flows.iter().zip(&netlist.probed));
            let probed = probed.filter(|(_, is_probed)| **is_probed);
            self.probed = probed.fold(self.probed, |all, (flow, _)| all | flow.shares);
        }
        let mut live = Vec::new();
        for (input, LabelledInput { label, shares, .. }) in
            stimulus.inputs.iter().enumerate().filter(|(_, input)| input.label.role == LabelRole::Secret)
        {
            for (share, wired) in shares.iter().enumerate().filter(|(_, share)| share.cycles.contains(&cycle))
            {
                let elapsed = wired.steps_before(cycle);
                let first = if label.serial { elapsed as usize * wired.nets.len() } else { 0 };
                let (used, instances) = (
                    &mut self.used[input][share][first..][..wired.nets.len()],
                    self.instances.get_mut(&input),
                );
                if !used.contains(&false) && instances.is_none() {
                    continue;
                }
                if live.is_empty() {
                    live.clone_from(&self.sinks);
                    for (net, &gate) in netlist.gates.iter().enumerate().rev() {
                        if live[net] {
                            shadow
                                .steps()
                                .flat_map(|flows| open_inputs(flows, gate))
                                .for_each(|input| live[input.index()] = true);
                        }
                    }
                }
                wired.driven().for_each(|(bit, net, _)| used[bit] |= live[net.index()]);
                if let Some(instances) =
                    instances.filter(|_| wired.driven().any(|(_, net, _)| live[net.index()]))
                {
                    let together = instances.entry(elapsed).or_default();
                    together.extend((!together.contains(&share)).then_some(share));
                    if together.len() == shares.len() {
                        self.instances.remove(&input);
                    }
                }
            }
        }
    }

    pub fn secrets(&self, stimulus: &Stimulus) -> Vec<Usage> {
        let usage = |(input, LabelledInput { label, shares, .. }): (usize, &LabelledInput)| {
            let is_probed =
                (0..shares.len()).any(|share| self.probed & stimulus.share_bit(input, share) != 0);
            let mut unused = Vec::new();
            for (wired, used) in shares.iter().zip(&self.used[input]) {
                for (number, slice) in used.chunks(wired.nets.len()).enumerate() {
                    let cycle = wired.cycle_of(number).filter(|_| label.serial);
                    let nets = wired.nets.iter().zip(slice).filter(|(_, is_used)| !**is_used);
                    let parts = bit_ranges(nets.map(|(&net, _)| stimulus.netlist.locate(net).name));
                    unused.extend(
                        parts
                            .into_iter()
                            .map(|(part, _)| cycle.map_or(part.clone(), |cycle| format!("{part}@{cycle}"))),
                    );
                }
            }
            let is_used = is_probed && self.used[input].iter().flatten().any(|&is_used| is_used);
            Usage { secret: label.name.clone(), is_used, unused }
        };
        stimulus
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| input.label.role == LabelRole::Secret)
            .map(usage)
            .collect()
    }

    /// Shares of different instances are independent, so a design that only ever combines those could unmask unseen.
    pub fn mixed_instances(&self, stimulus: &Stimulus, length: u64) -> Vec<Gap> {
        let fresh = stimulus.inputs.iter().enumerate().filter(|(_, input)| is_fresh_sharing(input));
        let is_mixed = |input| {
            self.instances.contains_key(&input) && self.uses_each_share(input)
                || meet_only_across_instances(stimulus, input, length)
        };
        let gap = |input: &LabelledInput| {
            let reason = format!(
                "the design takes the shares of the fresh secret `{}` from different instances",
                input.label.name
            );
            Gap::new(reason).with_remedy(
                "Give each share the `cycles` in which the design takes it, or hold the secret without `fresh`.",
            )
        };
        fresh.filter(|&(input, _)| is_mixed(input)).map(|(_, input)| gap(input)).collect()
    }
}

/// Whether different shares of a secret flow into one net, but never two of one instance.
fn meet_only_across_instances(stimulus: &Stimulus, secret: usize, length: u64) -> bool {
    // Each share gets a field of `slots` bits, with a bit for each instance modulo that.
    let count = stimulus.inputs[secret].shares.len().min(8);
    let slots = 64 / count;
    let fields = |shares: u64| (0..count).map(move |share| shares >> (share * slots) & ((1 << slots) - 1));
    let (mut shadow, mut repeats, mut have_met) = (stimulus.start(), Repeats::default(), false);
    for cycle in 0..length {
        stimulus.begin(&mut shadow, cycle);
        stimulus.each_bit(cycle, |driven, net, _| {
            let own = driven.filter(|driven| driven.input == secret && driven.share < count);
            let bit =
                own.map(|DrivenShare { share, elapsed, .. }| 1 << (share * slots + elapsed as usize % slots));
            shadow.now[net.index()].shares = bit.unwrap_or(0);
        });
        shadow.settle(stimulus.graph());
        for flow in shadow.steps().flatten().filter(|flow| flow.shares.count_ones() > 1) {
            if fields(flow.shares).fold(0, |all, field| all | field).count_ones() < flow.shares.count_ones() {
                return false;
            }
            have_met |= fields(flow.shares).filter(|&field| field != 0).count() > 1;
        }
        if cycle >= stimulus.steady && repeats.is_repeat(stimulus.signature(&shadow) ^ (cycle % slots as u64))
        {
            break;
        }
    }
    have_met
}
