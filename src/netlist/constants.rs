//! Turns each multiplexer with a constant select into a wire.
//!
//! Such a multiplexer is wiring in the source, as in `v >> 1` or `x[i]` with a constant `i`, or it has a pin tied to a
//! supply. No glitch can come through its other input in any chip, even if no stability is assumed. A select counts
//! only if literals alone compute it. The probe on the multiplexer moves to the chosen input, so no probe is lost. The
//! cost is one walk over the selects, which stops at the first signal that is not constant.

use hashbrown::{HashMap, HashSet};

use super::circuit::{Circuit, CircuitNode, RESERVED_WIRES, UNDEFINED, WireId};
use super::gate::{Gate, Net};

/// Remembers which wires literals alone compute.
#[derive(Default)]
pub(super) struct Constants(HashMap<WireId, Option<bool>>);

impl Constants {
    pub fn level(&mut self, circuit: &Circuit, wire: WireId) -> Option<bool> {
        let mut path = vec![wire];
        while let Some(&wire) = path.last() {
            // While a wire is being worked out it counts as no constant, which ends a loop.
            self.0.entry(wire).or_insert(None);
            match self.evaluate(circuit, wire) {
                Ok(level) => {
                    self.0.insert(wire, level);
                    path.pop();
                }
                Err(input) => path.push(input),
            }
        }
        self.0[&wire]
    }

    /// Fails with an input that has to be worked out first.
    fn evaluate(&self, circuit: &Circuit, wire: WireId) -> Result<Option<bool>, WireId> {
        let level = |input: WireId| self.0.get(&input).copied().ok_or(input);
        let both = |a, b, gate: fn(bool, bool) -> bool| {
            let Some(a) = level(a)? else { return Ok(None) };
            Ok(level(b)?.map(|b| gate(a, b)))
        };
        match circuit.node(wire) {
            _ if wire == UNDEFINED => Ok(None),
            CircuitNode::Alias(driver) => level(driver),
            CircuitNode::Gate(Gate::Literal) => Ok(Some(wire == Net::ONE)),
            CircuitNode::Gate(Gate::Not(a)) => Ok(level(a)?.map(|a| !a)),
            CircuitNode::Gate(Gate::And(a, b)) => both(a, b, |a, b| a & b),
            CircuitNode::Gate(Gate::Or(a, b)) => both(a, b, |a, b| a | b),
            CircuitNode::Gate(Gate::Xor(a, b)) => both(a, b, |a, b| a ^ b),
            CircuitNode::Gate(Gate::Mux { select, low, high }) => {
                level(select)?.map_or(Ok(None), |select| level(if select { high } else { low }))
            }
            _ => Ok(None),
        }
    }
}

impl Circuit {
    pub fn bypass_constant_selects(&mut self) {
        let (mut constants, mut bypassed) = (Constants::default(), Vec::new());
        for (gate, select) in std::mem::take(&mut self.case_gates) {
            let CircuitNode::Gate(Gate::And(a, b)) = self.node(gate) else { continue };
            if constants.level(self, select).is_none() {
                continue;
            }
            let passed = |(tied, other)| Some(if constants.level(self, tied)? { other } else { Net::ZERO });
            if let Some(passed) = [(b, a), (a, b)].into_iter().find_map(passed) {
                self.nodes[gate.index()] = CircuitNode::Alias(passed);
                bypassed.push(gate);
            }
        }
        for wire in (0..self.nodes.len() as u32).map(Net) {
            if let CircuitNode::Gate(Gate::Mux { select, low, high }) = self.node(wire)
                && let Some(select) = constants.level(self, select)
            {
                self.nodes[wire.index()] = CircuitNode::Alias(if select { high } else { low });
                bypassed.push(wire);
            }
        }
        let mut seen = HashSet::new();
        bypassed.retain(|wire| self.probed[wire.index()]);
        for mut wire in bypassed {
            while let (CircuitNode::Alias(driver), true) = (self.node(wire), seen.insert(wire)) {
                wire = driver;
            }
            self.probed[wire.index()] |= wire.0 >= RESERVED_WIRES;
        }
        // A flip-flop whose asynchronous resets are all tied off has none.
        for index in 0..self.flops.len() {
            let (output, mut visible) = (self.flops[index].output, self.flops[index].visible);
            while let CircuitNode::Alias(inner) = self.node(visible) {
                visible = if (output..visible).contains(&inner) { inner } else { output };
            }
            self.flops[index].visible = visible;
        }
    }
}
