//! Recovers the latch that the designer wrote from what a Verilog reader makes of `always_latch`.
//!
//! The reader builds two trees of multiplexers on the same conditions. One gives the enable. The other gives the data, and
//! has an `x` wherever the latch is closed. Left there, the clock would select data, and a reset would hide which latches
//! are never open together.

use hashbrown::HashMap;

use super::cones::{Images, is_low};
use crate::base::error::Result;
use crate::netlist::circuit::{Circuit, CircuitNode, PAD, PAD_ONE, UNDEFINED, WireId};
use crate::netlist::gate::{Gate, Net};
use crate::netlist::import::Import;

/// A tree is followed this deep. What lies below only keeps its `x`.
const DEEPEST: usize = 32;

/// Whether an enable is 0 while some selects have given levels.
type LatchAnswers = HashMap<(WireId, Vec<(WireId, WireId)>), bool>;

/// Call it while each `x` is still [`UNDEFINED`].
pub(in crate::netlist) fn simplify_latches(
    Import { circuit, outputs, names, .. }: &mut Import,
) -> Result<()> {
    let mut latches: Vec<WireId> = circuit.latches.keys().copied().collect();
    if latches.is_empty() {
        return Ok(());
    }
    // A loop is refused here, before anything follows it.
    circuit.sorted(names)?;
    latches.sort_unstable();
    let mut readers = vec![0u32; circuit.nodes.len()];
    let data =
        |node: &CircuitNode| if let CircuitNode::Latch { data, .. } = *node { Some(data) } else { None };
    let read = circuit.nodes.iter().flat_map(|node| node.inputs().chain(data(node)));
    let kept =
        circuit.flops.iter().map(|flop| flop.next).chain(circuit.domains.iter().map(|it| it.clock.wire));
    let shown = outputs.iter().flat_map(|port| port.nets.iter().copied());
    read.chain(kept).chain(shown).for_each(|wire| readers[wire.index()] += 1);
    let mut answers = LatchAnswers::new();
    for mut latch in latches {
        let CircuitNode::Latch { enable, data } = circuit.node(latch) else { continue };
        let mut pending = vec![(data, Vec::new())];
        while let Some((wire, path)) = pending.pop() {
            if readers[wire.index()] == 1 && path.len() < DEEPEST {
                drop_unused_arm(circuit, enable, wire, path, &mut answers, &mut pending);
            }
        }
        while let Some(inner) = split_reset(circuit, latch) {
            latch = inner;
        }
    }
    Ok(())
}

/// `wire` reaches the latch's data while the selects of `path` have their levels. Adds the wires behind it to `pending`.
fn drop_unused_arm(
    circuit: &mut Circuit,
    enable: WireId,
    wire: WireId,
    path: Vec<(WireId, WireId)>,
    answers: &mut LatchAnswers,
    pending: &mut Vec<(WireId, Vec<(WireId, WireId)>)>,
) {
    match circuit.node(wire) {
        CircuitNode::Alias(driver) => pending.push((driver, path)),
        CircuitNode::Gate(Gate::Mux { select, low, high }) => {
            for (arm, other, level) in [(low, high, PAD), (high, low, PAD_ONE)] {
                let path = [&path[..], &[(select, level)]].concat();
                if arm != UNDEFINED {
                    pending.push((arm, path));
                    continue;
                }
                let mut levels: Images = path.iter().copied().collect();
                if *answers.entry((enable, path)).or_insert_with(|| is_low(circuit, enable, &mut levels)) {
                    circuit.nodes[wire.index()] = CircuitNode::Alias(other);
                }
            }
        }
        _ => {}
    }
}

fn driver(circuit: &Circuit, wire: WireId) -> CircuitNode {
    let mut node = circuit.node(wire);
    while let CircuitNode::Alias(driver) = node {
        node = circuit.node(driver);
    }
    node
}

/// If one condition opens the latch and makes its data a constant, moves that behind it, as for a flip-flop's
/// asynchronous reset. Returns the latch that remains.
fn split_reset(circuit: &mut Circuit, latch: WireId) -> Option<WireId> {
    let CircuitNode::Latch { enable, data } = circuit.node(latch) else { return None };
    let [
        CircuitNode::Gate(Gate::Mux { select, low, high }),
        CircuitNode::Gate(Gate::Mux { select: same, low: data_low, high: data_high }),
    ] = [enable, data].map(|wire| driver(circuit, wire))
    else {
        return None;
    };
    let resets_high = high == Net::ONE && data_high.is_literal();
    if select != same || !(resets_high || low == Net::ONE && data_low.is_literal()) {
        return None;
    }
    circuit.begin_cell(circuit.origins[latch.index()], circuit.probed[latch.index()]);
    let (enable, data) = if resets_high { (low, data_low) } else { (high, data_high) };
    let inner = circuit.add(CircuitNode::Latch { enable, data });
    let (low, high) = if resets_high { (inner, data_high) } else { (data_low, inner) };
    circuit.nodes[latch.index()] = CircuitNode::Gate(Gate::Mux { select, low, high });
    let stored = circuit.latches.remove(&latch)?;
    circuit.latches.insert(inner, stored);
    Some(inner)
}
