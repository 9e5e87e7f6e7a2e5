//! Turns each `x` and each net without a driver into a flip-flop that keeps an unknown value.
//!
//! A register without an initial value is then the only kind of bit that nobody gave, and a run treats all alike.

use super::circuit::{Circuit, CircuitNode, Flop, UNDEFINED, WireId};
use super::gate::Gate;
use super::import::Import;
use crate::base::error::{Result, bail};
use crate::base::text::{counted, listing};

impl CircuitNode {
    pub fn map(self, mut replace: impl FnMut(WireId) -> WireId) -> CircuitNode {
        match self {
            CircuitNode::Gate(gate) => CircuitNode::Gate(gate.map(replace)),
            CircuitNode::Undriven => self,
            CircuitNode::Alias(wire) => CircuitNode::Alias(replace(wire)),
            CircuitNode::Latch { enable, data } => {
                CircuitNode::Latch { enable: replace(enable), data: replace(data) }
            }
            CircuitNode::Clocked { domain, hold, take } => {
                CircuitNode::Clocked { domain, hold: replace(hold), take: replace(take) }
            }
        }
    }
}

impl Circuit {
    fn unknown_constant(&mut self, cell: u32) -> WireId {
        self.begin_cell(cell, false);
        let output = self.add(CircuitNode::Gate(Gate::Register));
        self.flops.push(Flop { output, visible: output, next: output, start: None, domain: None });
        output
    }

    /// Lets each bus carry an `x` while all its drivers are released.
    fn float_buses(&mut self) {
        let mut enables = std::mem::take(&mut self.bus_enables);
        enables.sort_unstable();
        for drivers in enables.chunk_by(|a, b| a.0 == b.0) {
            let bus = drivers[0].0;
            let CircuitNode::Alias(driven) = self.node(bus) else { continue };
            self.begin_cell(self.origins[bus.index()], self.probed[driven.index()]);
            let floating = self.opaque(|circuit| {
                let is_driven = circuit.any(&drivers.iter().map(|driver| driver.1).collect::<Vec<_>>());
                circuit.mux(is_driven, UNDEFINED, driven)
            });
            self.nodes[bus.index()] = CircuitNode::Alias(floating);
        }
    }

    /// The undriven wires that logic reads.
    fn undriven(&self) -> Vec<WireId> {
        let mut read: Vec<WireId> = self.flops.iter().map(|flop| flop.next).collect();
        for node in &self.nodes {
            node.map(|wire| {
                read.extend(Some(wire).filter(|&wire| self.node(wire) == CircuitNode::Undriven));
                wire
            });
        }
        read.retain(|&wire| self.node(wire) == CircuitNode::Undriven);
        read.sort_unstable();
        read.dedup();
        read
    }
}

impl Import {
    /// In the user's design, such bits may have any value. `implicit` are the nets that no declaration names.
    pub fn free_undefined(&mut self, implicit: &[(String, String)]) -> Result<()> {
        self.circuit.float_buses();
        let undriven = self.circuit.undriven();
        self.refuse_misspelt(&undriven, implicit)?;
        self.note_undriven(&undriven, "may have any constant value");
        let circuit = &mut self.circuit;
        let (nodes, flops) = (circuit.nodes.len(), circuit.flops.len());
        // Two uses of one `x` need not agree.
        let free = |circuit: &mut Circuit, wire, cell| {
            if wire == UNDEFINED { circuit.unknown_constant(cell) } else { wire }
        };
        for index in 0..nodes {
            let (node, cell) = (circuit.nodes[index], circuit.origins[index]);
            circuit.nodes[index] = node.map(|wire| free(circuit, wire, cell));
        }
        for index in 0..flops {
            let Flop { output, next, .. } = circuit.flops[index];
            circuit.flops[index].next = free(circuit, next, circuit.origins[output.index()]);
        }
        if circuit.flops.len() > flops {
            let count = counted(circuit.flops.len() - flops, "bit");
            self.assumptions
                .push(format!("Each x or z is a constant of any value ({count}), not a copy of a signal."));
        }
        for wire in undriven {
            circuit.nodes[wire.index()] =
                CircuitNode::Alias(circuit.unknown_constant(circuit.origins[wire.index()]));
        }
        Ok(())
    }

    /// In a core, they read 0.
    pub fn zero_undefined(&mut self, constants: usize) {
        if constants > 0 {
            self.assumptions
                .push(format!("Constants that are x or z read as 0 ({}).", counted(constants, "bit")));
        }
        let circuit = &self.circuit;
        let others = (circuit.domains.iter().map(|domain| domain.clock.wire))
            .chain(self.outputs.iter().flat_map(|port| port.nets.iter().copied()));
        let mut undriven = circuit.undriven();
        undriven.extend(others.filter(|&wire| circuit.node(wire) == CircuitNode::Undriven));
        undriven.sort_unstable();
        undriven.dedup();
        self.note_undriven(&undriven, "read as 0");
    }

    fn note_undriven(&mut self, undriven: &[WireId], meaning: &str) {
        if !undriven.is_empty() {
            let (count, named) =
                (counted(undriven.len(), "bit"), self.names.of_wires(undriven.iter().copied()));
            let named = if named.is_empty() { String::new() } else { format!(": {}", listing(named)) };
            self.assumptions.push(format!("Nets with no driver {meaning} ({count}{named})."));
        }
    }

    /// No value of such a net gives the design that its author meant.
    fn refuse_misspelt(&self, undriven: &[WireId], implicit: &[(String, String)]) -> Result<()> {
        let is_undriven = |wire: &WireId| undriven.binary_search(wire).is_ok();
        for name in self.names.shown().filter(|name| self.names.nets(name).iter().any(is_undriven)) {
            let text = self.names.text(name.text);
            let is_named = |net: &str| {
                text.strip_suffix(net).is_some_and(|scope| scope.is_empty() || scope.ends_with('.'))
            };
            let source = self.names.source(name.position);
            if let Some((_, place)) =
                implicit.iter().find(|(net, place)| is_named(net) && source.as_ref() == Some(place))
            {
                bail!("{place}: `{text}` is read, but nothing declares or drives it; is it misspelt?");
            }
        }
        Ok(())
    }
}
