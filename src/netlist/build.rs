//! The importer's steps in order: flatten, cut, lower the cells, resolve the clock, number the nets.

use super::LoadOptions;
use super::cells;
use super::circuit::{Circuit, CircuitNode, UNDEFINED, WireId};
use super::clock;
use super::flatten::Flat;
use super::graph::{Gate, Net, Netlist, Register, Signal};
use super::json::{self, Direction};
use super::library::Library;
use super::names::{NameRole, NameTable};
use crate::base::error::{Error, Result, bail};
use crate::yosys::Elaborated;

pub(super) type Ports = Vec<(Signal, Direction)>;

/// `read` is the reader's account, where the design was Verilog.
pub(super) fn design(
    design: &json::JsonDesign,
    read: Option<&Elaborated>,
    library: &Library,
    options: &LoadOptions,
) -> Result<Netlist> {
    let mut flat = Flat::new(UNDEFINED);
    let top = flat.add_design(design, options.top.as_deref(), library, true)?;
    let mut names = NameTable::default();
    if let Some(read) = read {
        names.rename_files(design, |file| read.file_name(file));
    }
    flat.instances.iter().for_each(|instance| names.add_instance(instance));
    let ports = ports_of(&flat, top);
    finish(flat, names, ports, read.map_or(&[], |read| &read.implicit_nets), library, options)
}

pub(super) fn ports_of(flat: &Flat, instance: usize) -> Ports {
    let instance = &flat.instances[instance];
    let ports = instance.module.ports.iter();
    ports
        .inspect(|(_, port)| flat.count_undefined(&port.bits))
        .map(|(name, port)| (instance.port(name, port), port.direction))
        .collect()
}

/// Turns a flattened design whose wires are all joined into a netlist.
pub(super) fn finish(
    mut flat: Flat,
    mut names: NameTable,
    mut ports: Ports,
    implicit_nets: &[(String, String)],
    library: &Library,
    options: &LoadOptions,
) -> Result<Netlist> {
    flat.freeze();
    names.map_nets(|wire| flat.root(wire));
    ports.iter_mut().flat_map(|port| &mut port.0.nets).for_each(|wire| *wire = flat.root(*wire));
    let circuit = Circuit::new(flat.wire_count());
    let mut import =
        Import { circuit, names, inputs: Vec::new(), outputs: Vec::new(), assumptions: Vec::new() };

    let mut inouts = Vec::new();
    for (port, direction) in ports {
        match direction {
            Direction::Input => import.add_input(port)?,
            Direction::Output => import.outputs.push(port),
            Direction::Inout => inouts.push(port),
        }
    }
    let cuts = import.cut_all(options, &inouts)?;
    let black_boxes = cells::lower_all(&flat, library, &mut import.circuit, &mut import.names)?;
    import.assumptions.extend(black_boxes);
    inouts.into_iter().try_for_each(|port| import.add_inout(port))?;
    import.inputs.extend(cuts.iter().cloned());
    match flat.undefined {
        UNDEFINED => import.free_undefined(implicit_nets)?,
        _ => import.zero_undefined(flat.undefined_bits.get()),
    }
    clock::resolve(&mut import, options)?;
    import.into_netlist(cuts)
}

/// A design between lowering and numbering. Its signals hold wires.
pub(super) struct Import {
    pub circuit: Circuit,
    pub names: NameTable,
    pub inputs: Vec<Signal>,
    pub outputs: Vec<Signal>,
    pub assumptions: Vec<String>,
}

impl Import {
    fn add_input(&mut self, port: Signal) -> Result<()> {
        for &wire in &port.nets {
            if self.circuit.node(wire) != CircuitNode::Undriven {
                bail!("the input `{}` is also driven by a constant or another input", port.name);
            }
            self.circuit.make_input(wire);
        }
        self.inputs.push(port);
        Ok(())
    }

    fn add_inout(&mut self, port: Signal) -> Result<()> {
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

    /// Returns the cuts that made new inputs.
    fn cut_all(&mut self, options: &LoadOptions, inouts: &[Signal]) -> Result<Vec<Signal>> {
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

    fn into_netlist(self, cuts: Vec<Signal>) -> Result<Netlist> {
        let Import { circuit, mut names, mut inputs, mut outputs, assumptions } = self;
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
            unseen: circuit
                .unseen
                .iter()
                .map(|&(wire, cell)| (net(wire), names.describe_cell(cell)))
                .collect(),
            cut_drivers: circuit.cut_drivers.iter().map(|&(cut, driver)| (net(cut), net(driver))).collect(),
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
