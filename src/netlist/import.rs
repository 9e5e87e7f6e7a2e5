//! A design on its way to a netlist: its ports, the nets that the user cuts, and the final numbering.

use super::circuit::{Circuit, CircuitNode, UNDEFINED, WireId};
use super::gate::{Gate, Net, Register, Signal};
use super::graph::Netlist;
use super::names::{NameRole, NameTable};
use super::options::LoadOptions;
use crate::base::error::{Error, Result, bail};
use crate::yosys::is_supply;

/// A design between lowering and numbering. Its signals hold wires.
pub(super) struct Import {
    pub circuit: Circuit,
    pub names: NameTable,
    pub inputs: Vec<Signal>,
    pub outputs: Vec<Signal>,
    pub assumptions: Vec<String>,
    /// See [`Netlist::phase`].
    pub phase: Option<WireId>,
}

impl Import {
    pub fn add_input(&mut self, port: Signal) -> Result<()> {
        for &wire in &port.nets {
            if self.circuit.node(wire) != CircuitNode::Undriven {
                bail!("the input `{}` is also driven by a constant or another input", port.name);
            }
            self.circuit.make_input(wire);
        }
        self.inputs.push(port);
        Ok(())
    }

    pub fn add_inout(&mut self, port: Signal) -> Result<()> {
        let undriven =
            port.nets.iter().filter(|&&wire| self.circuit.node(wire) == CircuitNode::Undriven).count();
        if undriven == port.nets.len() {
            return self.add_input(port);
        }
        if undriven > 0 || port.nets.iter().any(|wire| self.circuit.tristates.contains(wire)) {
            bail!("the port `{}` is bidirectional; split it into an input and an output", port.name);
        }
        self.outputs.push(port);
        Ok(())
    }

    /// A power or ground port that feeds only the supply pins of cells is no input, unless the user labels it.
    pub fn drop_supply_ports(&mut self, options: &LoadOptions) {
        let supplies =
            self.inputs.iter().filter(|port| is_supply(&port.name) && !options.cuts.contains(&port.name));
        let unread: Vec<WireId> = supplies
            .filter(|port| port.nets.len() == 1 && !self.is_read(port.nets[0]))
            .map(|port| port.nets[0])
            .collect();
        for wire in unread {
            self.circuit.nodes[wire.index()] = CircuitNode::Alias(Net::ZERO);
        }
    }

    /// Whether a gate, a register or an output reads `wire`.
    fn is_read(&self, wire: WireId) -> bool {
        let circuit = &self.circuit;
        let mut is_read = circuit.flops.iter().any(|flop| flop.next == wire)
            || circuit.domains.iter().any(|domain| domain.clock.wire == wire)
            || self.outputs.iter().any(|port| port.nets.contains(&wire));
        for node in &circuit.nodes {
            node.map(|input| {
                is_read |= input == wire;
                input
            });
        }
        is_read
    }

    /// Returns the cuts that made new inputs.
    pub fn cut_all(&mut self, options: &LoadOptions, inouts: &[Signal]) -> Result<Vec<Signal>> {
        let mut cuts = Vec::new();
        for place in options.clock.iter().chain(&options.cuts) {
            let placed = |error: Error| match options.cut_origins.get(place) {
                Some(origin) => error.within(format_args!("the place at {origin}")),
                None => error,
            };
            let mut signal = self.names.place(place).map_err(placed)?;
            let is_named = |port: &Signal| {
                place.strip_prefix(&port.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
            };
            if inouts.iter().any(is_named) {
                continue;
            }
            if self.outputs.iter().any(is_named) {
                let cause = format!("`{place}` is an output; only inputs and inner nets can be driven");
                return Err(placed(Error::new(cause)));
            }
            for wire in &mut signal.nets {
                if wire.is_literal() || *wire == UNDEFINED {
                    bail!(
                        "`{place}` cannot be cut from its driver: the netlist holds a constant in its place"
                    );
                } else if self.circuit.node(*wire) == CircuitNode::Undriven {
                    self.circuit.make_input(*wire);
                    self.circuit.cuts.insert(*wire);
                } else {
                    *wire = Net::ZERO;
                }
            }
            if !signal.nets.iter().all(|wire| wire.is_literal()) {
                self.assumptions.push(format!("The inner net `{place}` is cut from its driver."));
                cuts.push(signal);
            }
        }
        Ok(cuts)
    }

    pub fn into_netlist(self, cuts: Vec<Signal>) -> Result<Netlist> {
        let Import { circuit, mut names, mut inputs, mut outputs, assumptions, phase } = self;
        let mut nets = vec![Net::ZERO; circuit.nodes.len()];
        let (mut gates, mut probed) = (Vec::new(), Vec::new());
        for wire in circuit.sorted(&names)? {
            nets[wire.index()] = match circuit.node(wire) {
                CircuitNode::Gate(gate) => {
                    gates.push(gate.map(|input| nets[input.index()]));
                    probed.push(circuit.probed[wire.index()]);
                    names.origins.push(circuit.origins[wire.index()]);
                    Net(gates.len() as u32 - 1)
                }
                CircuitNode::Alias(driver) => nets[driver.index()],
                CircuitNode::Undriven => Net::ZERO,
                CircuitNode::Latch { .. } | CircuitNode::Clocked { .. } => {
                    unreachable!("the clock is resolved")
                }
            };
        }
        let net = |wire: WireId| nets[wire.index()];
        let all = |wires: &[WireId]| wires.iter().map(|&wire| net(wire)).collect::<Vec<Net>>();
        names.map_nets(net);
        inputs.iter_mut().chain(&mut outputs).for_each(|port| port.nets = all(&port.nets));
        inputs.retain(|port| !port.nets.iter().all(|net| net.is_literal()));
        // What a core's glue drives into the core is the core's port, and so is probed.
        for port in names.entries.iter().filter(|name| name.role == NameRole::Input) {
            names.nets(port).iter().for_each(|net| probed[net.index()] = gates[net.index()] != Gate::Literal);
        }
        let flops = circuit.flops.iter();
        let behind_reset = flops.clone().filter(|flop| flop.visible != flop.output);
        names.visible = behind_reset.map(|flop| (net(flop.output), net(flop.visible))).collect();
        let undefined = flops
            .clone()
            .enumerate()
            .filter(|(_, flop)| flop.start.is_none())
            .map(|(index, _)| index)
            .collect();
        let registers = flops
            .map(|flop| Register {
                output: net(flop.output),
                next: net(flop.next),
                start: flop.start == Some(true),
            })
            .collect();
        let mut netlist = Netlist {
            gates,
            probed,
            registers,
            inputs,
            outputs,
            words: Vec::new(),
            assumptions,
            absent_ports: Vec::new(),
            undefined,
            clock: None,
            unseen: circuit
                .unseen
                .iter()
                .map(|&(wire, cell)| (net(wire), names.describe_cell(cell)))
                .collect(),
            cut_drivers: circuit.cut_drivers.iter().map(|&(cut, driver)| (net(cut), net(driver))).collect(),
            phase: phase.map(net),
            word_cells: Vec::new(),
            loose_registers: 0,
            names,
        };
        let cell_outputs = circuit.words.iter().map(|(wires, cell)| (all(wires), *cell)).collect();
        netlist.find_words(cell_outputs, cuts.iter().map(|cut| all(&cut.nets)).collect());
        debug_assert!(netlist.is_consistent());
        Ok(netlist)
    }
}
