//! Questions about the logic behind a wire, and copies of it in which some wires are replaced.

use hashbrown::{HashMap, HashSet};

use super::phases::constant;
use crate::netlist::circuit::{Circuit, CircuitNode, PAD, PAD_ONE, WireId, as_pad, is_pad};
use crate::netlist::gate::{Gate, Net};

/// What each wire has become so far.
pub(super) type Images = HashMap<WireId, WireId>;

/// Rewrites the gates behind `root`, back to the sources and latches. `leaf` may replace any wire, and `gate` gets a gate
/// of which some input was replaced.
fn rewrite(
    circuit: &mut Circuit,
    root: WireId,
    images: &mut Images,
    mut leaf: impl FnMut(&mut Circuit, WireId) -> Option<WireId>,
    gate: impl Fn(&mut Circuit, WireId, Gate) -> WireId,
) -> WireId {
    let mut pending = vec![root];
    while let Some(&wire) = pending.last() {
        if images.contains_key(&wire) {
            pending.pop();
            continue;
        }
        let node = circuit.node(wire);
        let mut inputs = node.inputs().filter(|_| !matches!(node, CircuitNode::Latch { .. }));
        if let Some(image) = leaf(circuit, wire) {
            images.insert(wire, image);
        } else if let Some(input) = inputs.find(|input| !images.contains_key(input)) {
            pending.push(input);
        } else {
            let image = match node {
                CircuitNode::Alias(driver) if images[&driver] != driver => images[&driver],
                CircuitNode::Gate(old) if old.inputs().any(|input| images[&input] != input) => {
                    gate(circuit, wire, old.map(|input| images[&input]))
                }
                _ => wire,
            };
            images.insert(wire, image);
        }
    }
    images[&root]
}

/// `root` with the wires replaced that `leaf` names. Only the gates behind which one lies are built again.
pub(super) fn copy(
    circuit: &mut Circuit,
    root: WireId,
    images: &mut Images,
    leaf: impl FnMut(&mut Circuit, WireId) -> Option<WireId>,
) -> WireId {
    rewrite(circuit, root, images, leaf, |circuit, _, gate| circuit.gate(gate))
}

/// Whether `root` must be 0 if the wires in `levels` have those levels, which are padding.
pub(super) fn is_low(circuit: &mut Circuit, root: WireId, levels: &mut Images) -> bool {
    let literal = |_: &mut Circuit, wire: WireId| wire.is_literal().then(|| as_pad(wire));
    rewrite(circuit, root, levels, literal, |_, wire, gate| constant(gate).unwrap_or(wire)) == PAD
}

/// The levels that sources, latches and other gates must have for `root` to be 1, as far as ANDs and inverters show.
/// `steady` tells the wires that are constant.
pub(super) fn implied(circuit: &Circuit, steady: &[WireId], root: WireId) -> Vec<(WireId, WireId)> {
    let level = |wire: WireId| steady.get(wire.index()).copied().filter(|&level| is_pad(level));
    let (mut levels, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(root, true)]);
    while let Some((wire, value)) = pending.pop() {
        let opposite = Some(as_pad(Net::literal(!value)));
        match circuit.node(wire) {
            _ if level(wire).is_some() || !seen.insert(wire) => {}
            CircuitNode::Alias(driver) => pending.push((driver, value)),
            CircuitNode::Gate(Gate::Not(a)) => pending.push((a, !value)),
            CircuitNode::Gate(gate @ (Gate::And(a, b) | Gate::Or(a, b)))
                if value == matches!(gate, Gate::And(..)) || level(a).or(level(b)).is_some() =>
            {
                pending.extend([(a, value), (b, value)]);
            }
            CircuitNode::Gate(Gate::Mux { select, low, high }) if level(select).is_some() => {
                pending.push((if level(select) == Some(PAD_ONE) { high } else { low }, value));
            }
            CircuitNode::Gate(Gate::Mux { select, low, high })
                if [low, high].map(level).contains(&opposite) =>
            {
                let is_high = level(low) == opposite;
                pending.extend([(select, is_high), (if is_high { high } else { low }, value)]);
            }
            _ => levels.push((wire, as_pad(Net::literal(value)))),
        }
    }
    levels.sort_unstable();
    levels
}

/// The inputs, flip-flops and latches that reach `pending` through gates, leaving out what a constant blocks. What opens a
/// latch counts too.
pub(super) fn sources_behind(circuit: &Circuit, steady: &[WireId], mut pending: Vec<WireId>) -> Vec<WireId> {
    let level = |wire: WireId| steady.get(wire.index()).copied().unwrap_or(wire);
    let (mut seen, mut sources) = (HashSet::new(), Vec::new());
    while let Some(wire) = pending.pop() {
        if is_pad(level(wire)) || !seen.insert(wire) {
            continue;
        }
        match circuit.node(wire) {
            CircuitNode::Gate(Gate::Input | Gate::Register) | CircuitNode::Undriven => sources.push(wire),
            CircuitNode::Gate(Gate::Mux { select, low, .. }) if level(select) == PAD => pending.push(low),
            CircuitNode::Gate(Gate::Mux { select, high, .. }) if level(select) == PAD_ONE => {
                pending.push(high)
            }
            node => {
                sources.extend(matches!(node, CircuitNode::Latch { .. }).then_some(wire));
                pending.extend(node.inputs());
            }
        }
    }
    sources.sort_unstable();
    sources
}
