//! Finds the wires that literals alone compute.

use hashbrown::HashMap;

use super::circuit::{Circuit, CircuitNode, UNDEFINED, WireId};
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
