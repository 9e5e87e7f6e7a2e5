//! Sorts a circuit so that each gate follows its inputs, and numbers its nets.

use super::circuit::{Circuit, CircuitNode, NO_CELL, WireId};
use super::gate::{Gate, Net};
use super::names::NameTable;
use crate::base::error::{Error, Result};
use crate::base::text::listing;

impl CircuitNode {
    /// A latch's data is left out: it is checked apart, and a loop through a latch is the latch's fault.
    pub fn inputs(self) -> impl Iterator<Item = WireId> {
        match self {
            CircuitNode::Gate(gate) => gate,
            CircuitNode::Undriven => Gate::Literal,
            CircuitNode::Alias(wire) | CircuitNode::Latch { enable: wire, .. } => Gate::Not(wire),
            CircuitNode::Clocked { hold, take, .. } => Gate::And(hold, take),
        }
        .inputs()
    }
}

impl Circuit {
    /// All wires, each after its inputs: the literals, the inputs, the flip-flops, and then depth first.
    pub fn sorted(&self, names: &NameTable) -> Result<Vec<WireId>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let wires = || (0..self.nodes.len() as u32).map(Net);
        let sources = |gate| wires().filter(move |&wire| self.node(wire) == CircuitNode::Gate(gate));
        let roots = [Gate::Literal, Gate::Input, Gate::Register].into_iter().flat_map(sources).chain(wires());
        let mut states = vec![Visit::New; self.nodes.len()];
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut path = Vec::new();
        for root in roots {
            if states[root.index()] == Visit::New {
                path.push(root);
            }
            while let Some(&wire) = path.last() {
                states[wire.index()] = Visit::Open;
                match self.node(wire).inputs().find(|input| states[input.index()] != Visit::Done) {
                    Some(input) if states[input.index()] == Visit::New => path.push(input),
                    Some(input) => {
                        let cycle: Vec<WireId> = path.into_iter().skip_while(|&wire| wire != input).collect();
                        return Err(self.loop_error(&cycle, names));
                    }
                    None => {
                        states[wire.index()] = Visit::Done;
                        order.push(wire);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }

    fn loop_error(&self, cycle: &[WireId], names: &NameTable) -> Error {
        let cell = cycle.iter().map(|wire| self.origins[wire.index()]).find(|&cell| cell != NO_CELL);
        let cell = names.describe_cell(cell.unwrap_or(NO_CELL));
        let named = names.of_wires(cycle.iter().rev().copied());
        let nets = if named.is_empty() { String::new() } else { format!(" {} and", listing(named)) };
        Error::new(format!("a combinational loop runs through{nets} the {cell}"))
    }
}
