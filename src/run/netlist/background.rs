//! What drives an input while no label does, where that is not simply 0: a waveform, a `valid`, or an inverted copy.

use std::collections::BTreeMap;

use super::waveform::PortTrace;
use super::wiring::LabelledInput;
use crate::netlist::{Gate, Net, Netlist};

#[derive(Default)]
pub(super) struct Background {
    pub traces: Vec<PortTrace>,
    bits: BTreeMap<Net, BackgroundBit>,
}

/// Shares are given by the position of their label, and their own.
#[derive(Default)]
struct BackgroundBit {
    idle: bool,
    /// Its trace and its position there.
    recorded: Option<(usize, usize)>,
    /// The shares that it is the `valid` of. It leaves its idle level while one is offered.
    announces: Vec<(usize, usize)>,
    /// The shares that drive it in their cycles.
    drivers: Vec<(usize, usize)>,
}

impl Background {
    pub fn new(netlist: &Netlist, inputs: &[LabelledInput], traces: Vec<PortTrace>) -> Self {
        let mut bits: BTreeMap<Net, BackgroundBit> = BTreeMap::new();
        for (number, trace) in traces.iter().enumerate() {
            for (bit, &net) in
                trace.nets.iter().enumerate().filter(|(_, net)| netlist.gates[net.index()] == Gate::Input)
            {
                bits.entry(net).or_default().recorded = Some((number, bit));
            }
        }
        let shares = || {
            let labels = inputs.iter().enumerate();
            labels.flat_map(|(input, label)| {
                label.shares.iter().enumerate().map(move |(number, share)| ((input, number), share))
            })
        };
        for (index, share) in shares() {
            for (_, net, _) in share.driven().filter(|&(_, _, is_inverted)| is_inverted) {
                bits.entry(net).or_default().idle = true;
            }
            if let Some(valid) = share.valid() {
                let bit = bits.entry(valid.net).or_default();
                bit.idle = !valid.value;
                bit.announces.push(index);
            }
        }
        for (index, share) in shares().filter(|_| !bits.is_empty()).collect::<Vec<_>>() {
            for (_, net, _) in share.driven() {
                bits.get_mut(&net).into_iter().for_each(|bit| bit.drivers.push(index));
            }
        }
        Self { traces, bits }
    }

    /// The level of each net that no label drives in this cycle. `None` is undefined in the waveform.
    pub fn levels(&self, inputs: &[LabelledInput], cycle: u64) -> impl Iterator<Item = (Net, Option<bool>)> {
        let any_offered = move |shares: &[(usize, usize)]| {
            shares.iter().any(|&(input, share)| inputs[input].shares[share].cycles.contains(&cycle))
        };
        self.bits.iter().filter(move |(_, bit)| !any_offered(&bit.drivers)).map(move |(&net, bit)| match bit
            .recorded
        {
            _ if any_offered(&bit.announces) => (net, Some(!bit.idle)),
            Some((trace, position)) => (net, self.traces[trace].at(cycle)[position]),
            None => (net, Some(bit.idle)),
        })
    }
}
