//! Finds the one input that clocks the registers.

use hashbrown::HashSet;

use super::cones::sources_behind;
use super::phases::steady_levels;
use crate::base::error::{Result, bail};
use crate::base::text::{counted, listing};
use crate::netlist::circuit::{CircuitNode, WireId};
use crate::netlist::gate::{Gate, Net};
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
    let is_input = |wire: &WireId| circuit.node(*wire) == CircuitNode::Gate(Gate::Input);
    let inputs_of =
        |roots| sources_behind(circuit, &levels, roots).into_iter().filter(is_input).collect::<Vec<_>>();
    let is_named_clock = |wire: &WireId| names.of_wires([*wire]).iter().any(|name| is_clock_name(name));
    // The inputs at a pin that a flip-flop also drives may only gate a divided clock.
    let mut clocked = Vec::new();
    for domain in &circuit.domains {
        let (inputs, stored): (Vec<_>, Vec<_>) =
            sources_behind(circuit, &levels, vec![domain.clock.wire]).into_iter().partition(is_input);
        clocked.extend((!inputs.is_empty()).then_some((inputs, domain.cell, !stored.is_empty())));
    }
    if clocked.is_empty() {
        let enables = order.iter().filter_map(|&wire| match circuit.node(wire) {
            CircuitNode::Latch { enable, .. } => Some(enable),
            _ => None,
        });
        let clocks: Vec<Net> = inputs_of(enables.collect()).into_iter().filter(is_named_clock).collect();
        return Ok(clocks.first().copied().or_else(|| unused_clock(import, options)));
    }
    let first =
        clocked.iter().position(|(inputs, _, has_stored)| !has_stored || inputs.iter().any(is_named_clock));
    let (mut candidates, first_cell, _) = clocked.remove(first.unwrap_or(0));
    for (inputs, cell, has_stored) in clocked {
        if !candidates.iter().any(|wire| inputs.contains(wire)) {
            if has_stored && !inputs.iter().any(is_named_clock) {
                continue;
            }
            bail!(
                "several clocks: {} clocks the {}, and {} clocks the {}; all clocks must be made from one input",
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

/// Such as `clk2` or `sysClock`, but not `clk_en`.
pub(super) fn is_clock_name(name: &str) -> bool {
    clock_likeness(name) > 0
        && !["en", "sel", "gat", "div", "on", "off", "st"].iter().any(|control| {
            let name = name.to_lowercase().replace("clock", "clk").replace('_', "");
            name.contains(&format!("clk{control}")) || name.starts_with(&format!("{control}clk"))
        })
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
