//! A netlist with its policy's inputs, as a [`Shadow`] sees them.

use std::sync::Arc;

use super::background::Background;
use super::shadow::{GateGraph, Shadow, ShadowValue, mix};
use super::waveform::PortTrace;
use super::wiring::LabelledInput;
use crate::base::error::Result;
use crate::netlist::{Gate, Net, Netlist};
use crate::policy::LabelRole;

/// At effort 1, a shadow looks ahead for this many gates times cycles, and at least for [`LEAST_LOOK_AHEAD`] cycles.
const LOOK_AHEAD_WORK: u64 = 1 << 27;
const LEAST_LOOK_AHEAD: u64 = 1 << 10;
const MOST_LOOK_AHEAD: u64 = 100_000;

pub(super) struct Stimulus {
    pub netlist: Arc<Netlist>,
    pub inputs: Vec<LabelledInput>,
    pub background: Background,
    /// For each register; `None` where nobody gave one.
    pub starts: Vec<Option<bool>>,
    /// From this cycle on, each cycle has the inputs of the one before, but for fresh ones.
    pub steady: u64,
    /// The nets that a mask or a share can reach.
    pub data: Vec<bool>,
    /// The registers that bear on those nets, on `until`, on a `when` or on the steps of a generator. No others need to come to rest.
    pub state: Vec<Net>,
    /// How many cycles a shadow may follow beyond those of the proof.
    pub look_ahead: u64,
    /// For each input: the bits of a fixed value, and the position of its first share in [`ShadowValue::shares`].
    values: Vec<(Vec<bool>, usize)>,
}

/// One share in one cycle.
#[derive(Clone, Copy)]
pub(super) struct DrivenShare {
    pub input: usize,
    pub share: usize,
    /// The instance of a fresh label, or the slice of a serial one.
    pub elapsed: u64,
}

impl Stimulus {
    /// `watched` are the nets that time the run: those of `until` and of each `when`.
    pub fn new(
        netlist: Arc<Netlist>,
        inputs: Vec<LabelledInput>,
        traces: Vec<PortTrace>,
        starts: Vec<Option<bool>>,
        watched: Vec<Net>,
        effort: u64,
    ) -> Result<Self> {
        let graph = GateGraph { gates: &netlist.gates, registers: &netlist.registers, clock: netlist.phase };
        let labelled = inputs.iter().filter(|input| input.is_labelled()).flat_map(|input| &input.shares);
        let data = graph.downstream(labelled.flat_map(|share| share.driven().map(|(_, net, _)| net)));
        // A generator need not rest, but what tells it when to step must.
        let generators = graph.upstream(netlist.cut_drivers.iter().map(|&(_, driver)| driver));
        let enables = netlist.gates.iter().zip(generators).filter_map(|(gate, is_in_generator)| match gate {
            Gate::Mux { select, .. } if is_in_generator => Some(*select),
            _ => None,
        });
        let bears = graph.upstream(
            (0..)
                .zip(&data)
                .filter(|(_, is_data)| **is_data)
                .map(|(net, _)| Net(net))
                .chain(watched)
                .chain(enables),
        );
        let state = netlist
            .registers
            .iter()
            .map(|register| register.output)
            .filter(|net| bears[net.index()])
            .collect();
        let (mut values, mut first_share) = (Vec::new(), 0);
        for LabelledInput { label, width, shares } in &inputs {
            let value = label
                .value
                .as_ref()
                .filter(|_| label.role == LabelRole::Fixed)
                .map(|value| value.bits(*width));
            values.push((value.transpose()?.unwrap_or_default(), first_share));
            first_share += if label.role == LabelRole::Secret { shares.len() } else { 0 };
        }
        let look_ahead =
            (LOOK_AHEAD_WORK / netlist.gates.len() as u64).clamp(LEAST_LOOK_AHEAD, MOST_LOOK_AHEAD) * effort;
        let background = Background::new(&netlist, &inputs, traces);
        let mut stimulus =
            Self { netlist, inputs, background, starts, steady: 0, data, state, look_ahead, values };
        stimulus.find_steady();
        Ok(stimulus)
    }

    /// Must follow each change to the cycles of a share.
    pub fn find_steady(&mut self) {
        self.steady = self.changes().max().unwrap_or(0);
    }

    /// The cycles in which a label starts, ends or follows its handshake, or a recorded input changes.
    pub fn changes(&self) -> impl Iterator<Item = u64> {
        let labelled = self.inputs.iter().flat_map(|input| &input.shares).flat_map(|share| share.changes());
        labelled.chain(self.background.traces.iter().flat_map(PortTrace::change_cycles))
    }

    /// The shares that follow a handshake, each by the position of its label and its own.
    pub fn with_handshake(&self) -> impl Iterator<Item = (usize, usize)> {
        let inputs = self.inputs.iter().enumerate().filter(|(_, input)| input.label.handshake.is_some());
        inputs.flat_map(|(input, label)| (0..label.shares.len()).map(move |share| (input, share)))
    }

    pub fn graph(&self) -> GateGraph<'_> {
        GateGraph {
            gates: &self.netlist.gates,
            registers: &self.netlist.registers,
            clock: self.netlist.phase,
        }
    }

    /// The registers without a start value, each with its bit in [`ShadowValue::undefined`].
    pub fn undefined(&self) -> impl Iterator<Item = (usize, u64)> {
        let registers = || (0..self.starts.len()).filter(|&register| self.starts[register].is_none());
        let count = registers().count();
        registers().enumerate().map(move |(rank, register)| (register, 1 << (rank * 64 / count)))
    }

    pub fn start_flows(&self) -> Vec<ShadowValue> {
        let mut flows: Vec<ShadowValue> =
            self.starts.iter().map(|start| ShadowValue::literal(*start == Some(true))).collect();
        for (register, undefined) in self.undefined() {
            flows[register] = ShadowValue { undefined, ..ShadowValue::symbol(mix(!0, register as u64)) };
        }
        flows
    }

    /// A shadow before cycle 0, when only the fixed inputs have their values.
    pub fn start(&self) -> Shadow {
        let mut shadow = Shadow::new(self.graph(), self.start_flows());
        self.each_bit(0, |_, net, flow| {
            if !flow.is_symbolic {
                shadow.now[net.index()] = flow;
            }
        });
        shadow.propagate(self.graph());
        shadow.before.clone_from(&shadow.now);
        shadow
    }

    /// The bit of a secret's share in [`ShadowValue::shares`]. None has the highest.
    pub fn share_bit(&self, input: usize, share: usize) -> u64 {
        1 << ((self.values[input].1 + share) % 63)
    }

    /// Visits the input bits that are driven in this cycle, each with its share if it has one. The others are 0.
    pub fn each_bit(&self, cycle: u64, mut visit: impl FnMut(Option<DrivenShare>, Net, ShadowValue)) {
        for (net, level) in self.background.levels(&self.inputs, cycle) {
            visit(None, net, level.map_or(ShadowValue::symbol(mix(!1, net.0.into())), ShadowValue::literal));
        }
        for (input, entry @ LabelledInput { label, shares, .. }) in self.inputs.iter().enumerate() {
            for (share, wired) in shares.iter().enumerate().filter(|(_, share)| share.cycles.contains(&cycle))
            {
                let elapsed = wired.steps_before(cycle);
                let first = if label.serial { elapsed as usize * wired.nets.len() } else { 0 };
                let kind = ShadowValue {
                    shares: if label.role == LabelRole::Secret { self.share_bit(input, share) } else { 0 },
                    is_labelled: entry.is_labelled(),
                    is_masked: label.role == LabelRole::Mask,
                    is_fresh: label.fresh,
                    ..ShadowValue::symbol(mix(input as u64, share as u64))
                };
                for (bit, net, is_inverted) in wired.driven() {
                    let bit = first + bit;
                    let fixed = self.values[input].0.get(bit).map(|&value| ShadowValue::literal(value));
                    let symbol = || ShadowValue { id: mix(kind.id, bit as u64), ..kind };
                    let flow = fixed.unwrap_or_else(symbol);
                    visit(
                        Some(DrivenShare { input, share, elapsed }),
                        net,
                        if is_inverted { flow.inverted() } else { flow },
                    );
                }
            }
        }
    }

    /// Begins a cycle and sets its inputs. Nothing has settled yet.
    pub fn begin(&self, shadow: &mut Shadow, cycle: u64) {
        if cycle > 0 {
            shadow.tick(self.graph());
        }
        let nets = self.netlist.inputs.iter().flat_map(|port| &port.nets).filter(|net| !net.is_literal());
        nets.for_each(|net| shadow.now[net.index()] = ShadowValue::literal(false));
        self.each_bit(cycle, |_, net, flow| shadow.now[net.index()] = flow);
    }

    pub fn step(&self, shadow: &mut Shadow, cycle: u64) {
        self.begin(shadow, cycle);
        shadow.settle(self.graph());
    }

    /// From [`Self::steady`] on, once this repeats, so do all later cycles in their signature.
    pub fn signature(&self, shadow: &Shadow) -> u64 {
        shadow.hash(&self.state, ShadowValue::signature)
    }
}
