//! Takes inputs from the waveform of the user's testbench, and holds the design's outputs to it.
//!
//! Such an input is a constant in each cycle, so a share among them would go unchecked. Only the ports that the policy
//! names are taken, a wildcard never completes a port that has a label, and the report lists them all.

use hashbrown::HashSet;

use super::shadow::{GateGraph, Shadow, ShadowValue};
use super::waveform::{self, PortTrace, Sampled, Viewpoint};
use super::wiring::LabelledInput;
use crate::base::error::{Result, suggestion};
use crate::base::text::counted;
use crate::netlist::{Gate, Net, Netlist, Signal};
use crate::policy::{Pattern, Testbench};

/// What a run takes from a waveform.
#[derive(Default)]
pub(super) struct Recorded {
    pub inputs: Vec<PortTrace>,
    pub cycles: Option<u64>,
    pub assumptions: Vec<String>,
}

/// `starts` has the start value of each register that has one.
pub(super) fn read(
    netlist: &Netlist,
    testbench: &Testbench,
    labels: &[LabelledInput],
    starts: &[Option<bool>],
) -> Result<Recorded> {
    let own_clock = netlist.clock.as_ref();
    let Some(clock) = testbench.clock.as_deref().or(own_clock.map(|clock| clock.name.as_str())) else {
        return Err(testbench
            .origin
            .error("the design has no clock; name that of the waveform with `clock`"));
    };
    let is_rising = own_clock.is_none_or(|clock| clock.is_rising);
    let viewpoint = Viewpoint { scope: testbench.scope.as_deref(), clock, is_rising };
    let mut sampled = waveform::sample(&testbench.file, netlist, &viewpoint)
        .map_err(|cause| cause.within(&testbench.origin))?;

    let shares = labels.iter().flat_map(|label| &label.shares);
    let labelled: HashSet<Net> = shares
        .flat_map(|share| share.driven().map(|(_, net, _)| net).chain(share.valid().map(|valid| valid.net)))
        .collect();
    let has_label = |port: &Signal| port.nets.iter().any(|net| labelled.contains(net));
    let patterns = testbench.inputs.iter().filter(|pattern| pattern.text != clock);
    let inputs = select(testbench, patterns, "input", &netlist.inputs, &sampled.inputs, has_label)?;
    if let Some(patterns) = &testbench.outputs {
        let outputs =
            select(testbench, patterns.iter(), "output", &netlist.outputs, &sampled.outputs, |_| false)?;
        sampled.outputs.retain(|trace| outputs.iter().any(|port| port.name == trace.name));
    }
    let compared = replay(netlist, testbench, &sampled, starts)?;

    let file = testbench.file.file_name().unwrap_or_default().display();
    let described = |port: &&Signal| {
        format!("`{}`{}", port.name, if has_label(port) { " where it has no label" } else { "" })
    };
    let taken = inputs.iter().map(described).collect::<Vec<_>>().join(", ");
    let cycles = sampled.edges.len();
    let assumptions = [
        (!inputs.is_empty()).then(|| {
            format!("These inputs hold no secret and no share, and have only the values in {file}: {taken}.")
        }),
        Some(match compared.is_empty() {
            true => format!("No output was compared with {file}."),
            false => format!(
                "Over {}, these outputs agree with {file} wherever both are defined: `{}`.",
                counted(cycles, "cycle"),
                compared.join("`, `")
            ),
        }),
    ];
    let assumptions = assumptions.into_iter().flatten().collect();
    sampled.inputs.retain(|trace| inputs.iter().any(|port| port.name == trace.name));
    Ok(Recorded { inputs: sampled.inputs, cycles: Some(cycles as u64), assumptions })
}

/// The ports that the patterns name, each of which the waveform must have. A wildcard leaves out those that `skips`.
fn select<'n, 'p>(
    testbench: &Testbench,
    patterns: impl Iterator<Item = &'p Pattern>,
    kind: &str,
    ports: &'n [Signal],
    traces: &[PortTrace],
    skips: impl Fn(&Signal) -> bool,
) -> Result<Vec<&'n Signal>> {
    let mut is_named = vec![false; ports.len()];
    for pattern @ Pattern { origin, text } in patterns {
        if !ports.iter().any(|port| pattern.matches(&port.name)) {
            let hint = suggestion(text, ports.iter().map(|port| port.name.as_str()));
            return Err(origin.error(format!("`{text}` matches no {kind} of the design{hint}")));
        }
        for (port, is_named) in ports.iter().zip(&mut is_named) {
            if pattern.matches(&port.name) && (*text == port.name || !skips(port)) {
                *is_named = true;
                if !traces.iter().any(|trace| trace.name == port.name) {
                    let (file, bits) = (testbench.file.display(), counted(port.nets.len(), "bit"));
                    return Err(origin.error(format!("{file} lacks the {kind} `{}` of {bits}", port.name)));
                }
            }
        }
    }
    Ok(ports.iter().zip(is_named).filter_map(|(port, is_named)| is_named.then_some(port)).collect())
}

/// Runs the design on the testbench's own values of all inputs, labelled or not. Fails where an output differs from
/// the waveform, and else returns the outputs that could be compared.
fn replay<'s>(
    netlist: &Netlist,
    testbench: &Testbench,
    sampled: &'s Sampled,
    starts: &[Option<bool>],
) -> Result<Vec<&'s str>> {
    let graph = GateGraph { gates: &netlist.gates, registers: &netlist.registers, clock: netlist.phase };
    let flow = |bit: Option<bool>| bit.map_or(ShadowValue::symbol(1), ShadowValue::literal);
    let is_input = |net: &Net| netlist.gates[net.index()] == Gate::Input;
    let mut shadow = Shadow::new(graph, starts.iter().map(|&start| flow(start)));
    let mut is_compared = vec![false; sampled.outputs.len()];
    for (cycle, time) in (0..).zip(&sampled.edges) {
        if cycle > 0 {
            shadow.tick(graph);
        }
        netlist
            .inputs
            .iter()
            .flat_map(|port| &port.nets)
            .filter(|net| is_input(net))
            .for_each(|net| shadow.now[net.index()] = flow(None));
        for port in &sampled.inputs {
            port.nets
                .iter()
                .zip(port.at(cycle))
                .filter(|(net, _)| is_input(net))
                .for_each(|(net, &bit)| shadow.now[net.index()] = flow(bit));
        }
        // The testbench saw no cuts, so each cut net takes its driver's value, which may lie behind another.
        loop {
            shadow.settle(graph);
            let is_found =
                |&&(cut, driver): &&(Net, Net)| shadow.at(cut).is_symbolic && !shadow.at(driver).is_symbolic;
            let found: Vec<_> = netlist.cut_drivers.iter().filter(is_found).collect();
            if found.is_empty() {
                break;
            }
            found.into_iter().for_each(|&(cut, driver)| shadow.now[cut.index()] = shadow.at(driver));
        }
        for (port, is_compared) in sampled.outputs.iter().zip(&mut is_compared) {
            let own: Vec<Option<bool>> = port.nets.iter().map(|&net| shadow.at(net).constant()).collect();
            let pairs = || own.iter().zip(port.at(cycle)).filter_map(|(own, theirs)| own.zip(*theirs));
            *is_compared |= pairs().next().is_some();
            if pairs().any(|(own, theirs)| own != theirs) {
                return Err(testbench.origin.error(format!(
                    "in cycle {cycle} the output `{}` is {}, but {} has {} before the clock edge at time {time}; \
                     the waveform is of another design, or its inputs change on that edge",
                    port.name,
                    digits(&own),
                    testbench.file.display(),
                    digits(port.at(cycle)),
                )));
            }
        }
    }
    Ok(sampled
        .outputs
        .iter()
        .zip(is_compared)
        .filter_map(|(port, is)| is.then_some(port.name.as_str()))
        .collect())
}

/// In hex as Verilog writes it, with `x` for a digit that has an undefined bit.
fn digits(bits: &[Option<bool>]) -> String {
    let digit = |bits: &[Option<bool>]| {
        let value = bits.iter().rev().try_fold(0, |value, &bit| Some(value << 1 | u32::from(bit?)));
        value.and_then(|value| char::from_digit(value, 16)).unwrap_or('x')
    };
    format!("{}'h{}", bits.len(), bits.chunks(4).rev().map(digit).collect::<String>())
}
