//! Tells the resets among the fixed inputs.
//!
//! By the time a design is gates, a reset is an input that alone decides what some flip-flops load. So does an enable
//! that switches a part off, which a policy may well hold. A reset also has a reset's name, acts without a clock, or
//! decides every flip-flop of the design's control.

use super::shadow::{Shadow, ShadowValue};
use super::stimulus::Stimulus;
use super::wiring::Level;
use crate::netlist::{Gate, Net};
use crate::policy::LabelRole;

/// A fixed port that is wider than this is data.
const MOST_BITS: usize = 4;

/// The resets that are active in the last cycle, each with that value. One that also starts the run and then
/// stays away for most of it is left out: it ends the work on purpose.
pub(super) fn active(stimulus: &Stimulus, length: u64) -> Vec<(Net, bool)> {
    let nets = candidates(stimulus);
    let values = |cycle| {
        let mut values = vec![Some(false); nets.len()];
        stimulus.each_bit(cycle, |_, net, flow| {
            nets.binary_search(&net).into_iter().for_each(|at| values[at] = flow.constant())
        });
        values
    };
    const SAMPLES: u64 = 16;
    let samples: Vec<_> = (0..SAMPLES).map(|sample| values(sample * length / SAMPLES)).collect();
    let lasting = values(length - 1).into_iter().enumerate().filter_map(|(at, value)| {
        let count = samples.iter().filter(|sample| sample[at] == value).count() as u64;
        (2 * count >= SAMPLES || samples[0][at] != value).then_some((nets[at], value?))
    });
    lasting.filter(|&(net, value)| is_reset(stimulus, net, value)).collect()
}

/// The bits of the narrow inputs that are fixed or come from a waveform, sorted.
fn candidates(stimulus: &Stimulus) -> Vec<Net> {
    let fixed = stimulus
        .inputs
        .iter()
        .filter(|input| input.label.role == LabelRole::Fixed)
        .flat_map(|input| &input.shares);
    let fixed = fixed
        .filter(|share| share.nets.len() <= MOST_BITS)
        .flat_map(|share| share.driven().map(|(_, net, _)| net));
    let recorded = stimulus.background.traces.iter().filter(|trace| trace.nets.len() <= MOST_BITS);
    let recorded = recorded.flat_map(|trace| trace.nets.iter().copied()).filter(|net| !net.is_literal());
    let mut nets: Vec<Net> = fixed.chain(recorded).collect();
    nets.sort_unstable();
    nets.dedup();
    nets
}

/// The resets that are also named as one, which rules out a `start` or a `load`.
pub(super) fn by_name(stimulus: &Stimulus) -> Vec<Level> {
    let named =
        candidates(stimulus).into_iter().filter(|&net| has_reset_name(&stimulus.netlist.locate(net).name));
    let levels = named.flat_map(|net| [false, true].map(|value| Level { net, value }));
    levels.filter(|level| is_reset(stimulus, level.net, level.value)).collect()
}

fn is_reset(stimulus: &Stimulus, net: Net, value: bool) -> bool {
    let graph = stimulus.graph();
    let is_control = |net: Net| !stimulus.data[net.index()];
    // Only the flow of control registers is marked, in the field that otherwise holds shares.
    let settled = |value: Option<bool>| {
        let unknown = |net: Net, shares| ShadowValue { shares, ..ShadowValue::symbol(net.0.into()) };
        let starts = graph
            .registers
            .iter()
            .map(|register| unknown(register.output, is_control(register.output).into()));
        let mut shadow = Shadow::new(graph, starts);
        let inputs = (0..).zip(graph.gates).filter(|(_, gate)| **gate == Gate::Input);
        inputs.for_each(|(input, _)| shadow.now[input as usize] = unknown(Net(input), 0));
        value.into_iter().for_each(|value| shadow.now[net.index()] = ShadowValue::literal(value));
        shadow.settle(graph);
        shadow
    };
    let decided = |shadow: &Shadow| {
        graph.registers.iter().filter(|register| !shadow.at(register.next).is_symbolic).count()
    };
    let active = settled(Some(value));
    if decided(&active) == 0 || decided(&active) <= decided(&settled(Some(!value))) {
        return false;
    }
    let decides_control = || {
        let control = || {
            graph
                .registers
                .iter()
                .filter(|register| is_control(register.output) && register.next != register.output)
        };
        let free = settled(None);
        control().all(|register| !active.at(register.next).is_symbolic)
            && control().any(|register| free.at(register.next).shares != 0)
    };
    let is_asynchronous = stimulus.netlist.behind_resets().any(|visible| !active.at(visible).is_symbolic);
    is_asynchronous || has_reset_name(&stimulus.netlist.locate(net).name) || decides_control()
}

/// Such as `rst_ni`, `aresetn` or `sysReset`.
fn has_reset_name(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("reset") || name.replace("first", "").replace("burst", "").contains("rst")
}
