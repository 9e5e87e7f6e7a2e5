//! Finds the one input that clocks the registers.

use hashbrown::HashSet;

use super::phases::steady_levels;
use crate::base::error::{Result, bail};
use crate::base::text::{counted, listing};
use crate::netlist::circuit::{Circuit, CircuitNode, PAD, PAD_ONE, WireId, is_pad};
use crate::netlist::gate::Gate;
use crate::netlist::import::Import;
use crate::netlist::options::LoadOptions;

pub(super) fn clock(import: &Import, order: &[WireId], options: &LoadOptions) -> Result<Option<WireId>> {
    let Import { circuit, names, .. } = import;
    if let Some(place) = &options.clock {
        return match names.place(place)?.nets[..] {
            [wire] => Ok(Some(wire)),
            ref wires => bail!("the clock `{place}` has {}; name one of them", counted(wires.len(), "bit")),
        };
    }
    let levels = steady_levels(circuit, order);
    let inputs_of = |roots: Vec<WireId>| inputs_behind(circuit, &levels, roots);
    let mut clocked = (circuit.domains.iter())
        .map(|domain| (inputs_of(vec![domain.clock.wire]), domain.cell))
        .filter(|(inputs, _)| !inputs.is_empty());
    let Some((mut candidates, first_cell)) = clocked.next() else { return Ok(unused_clock(import, options)) };
    for (inputs, cell) in clocked {
        if !candidates.iter().any(|wire| inputs.contains(wire)) {
            bail!(
                "several clocks: {} clocks the {}, and {} clocks the {}; only one clock is supported",
                listing(names.of_wires(candidates)),
                names.describe_cell(first_cell),
                listing(names.of_wires(inputs)),
                names.describe_cell(cell)
            );
        }
        candidates.retain(|wire| inputs.contains(wire));
    }
    // Every register is behind a gate. Its enable may be data elsewhere; failing that, only names tell.
    if candidates.len() > 1 {
        let data: HashSet<WireId> =
            inputs_of(circuit.flops.iter().map(|flop| flop.next).collect()).into_iter().collect();
        keep_best(&mut candidates, |wire| u8::from(!data.contains(&wire)));
        keep_best(&mut candidates, |wire| {
            names.of_wires([wire]).first().map_or(0, |name| clock_likeness(name))
        });
    }
    match candidates[..] {
        [clock] => Ok(Some(clock)),
        _ => bail!(
            "the clock could be any of {}; name it with `clock` under [netlist]",
            listing(names.of_wires(candidates))
        ),
    }
}

/// A design with no registers may still have a clock port, which nothing reads and the user does not drive.
fn unused_clock(import: &Import, options: &LoadOptions) -> Option<WireId> {
    let is_clock = |name: &String| clock_likeness(name) == 2 && !options.cuts.contains(name);
    let port = import.inputs.iter().find(|port| port.nets.len() == 1 && is_clock(&port.name))?;
    let mut read = (import.circuit.nodes.iter().flat_map(|node| node.inputs()))
        .chain(import.circuit.flops.iter().map(|flop| flop.next))
        .chain(import.outputs.iter().flat_map(|port| port.nets.iter().copied()));
    (!read.any(|wire| wire == port.nets[0])).then_some(port.nets[0])
}

fn clock_likeness(name: &str) -> u8 {
    let name = name.to_lowercase();
    let stem = name.trim_start_matches("i_").trim_end_matches("_i");
    if ["clk", "clock", "ck"].contains(&stem) {
        2
    } else {
        u8::from(stem.contains("clk") || stem.contains("clock"))
    }
}

fn keep_best(candidates: &mut Vec<WireId>, score: impl Fn(WireId) -> u8) {
    let best = candidates.iter().map(|&wire| score(wire)).max();
    candidates.retain(|&wire| Some(score(wire)) == best);
}

/// The inputs that reach `pending` through gates, leaving out what a constant blocks.
fn inputs_behind(circuit: &Circuit, levels: &[WireId], mut pending: Vec<WireId>) -> Vec<WireId> {
    let (mut seen, mut inputs) = (HashSet::new(), Vec::new());
    while let Some(wire) = pending.pop() {
        if is_pad(levels[wire.index()]) || !seen.insert(wire) {
            continue;
        }
        match circuit.node(wire) {
            CircuitNode::Gate(Gate::Input) => inputs.push(wire),
            CircuitNode::Gate(Gate::Mux { select, low, .. }) if levels[select.index()] == PAD => {
                pending.push(low)
            }
            CircuitNode::Gate(Gate::Mux { select, high, .. }) if levels[select.index()] == PAD_ONE => {
                pending.push(high)
            }
            node => pending.extend(node.inputs()),
        }
    }
    inputs.sort_unstable();
    inputs
}
