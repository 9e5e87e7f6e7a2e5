//! The importer's steps in order: flatten, cut, lower the cells, resolve the clock, number the nets.

use yosys_netlist_json::PortDirection;

use super::circuit::{Circuit, UNDEFINED};
use super::flatten::Flat;
use super::gate::Signal;
use super::graph::Netlist;
use super::import::Import;
use super::json::{self};
use super::library::Library;
use super::names::NameTable;
use super::options::LoadOptions;
use super::{clock, lower};
use crate::base::error::Result;
use crate::yosys::Elaborated;

pub(super) type Ports = Vec<(Signal, PortDirection)>;

/// `read` has the file names and implicit nets of a design that came as Verilog.
pub(super) fn design(
    design: &json::JsonDesign,
    read: Option<&Elaborated>,
    library: &Library,
    options: &LoadOptions,
) -> Result<Netlist> {
    let mut flat = Flat::new(UNDEFINED);
    let top = flat.add_design(design, options.top.as_deref(), |kind| library.knows(kind), true)?;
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
    let mut import = Import {
        circuit,
        names,
        inputs: Vec::new(),
        outputs: Vec::new(),
        assumptions: Vec::new(),
        phase: None,
    };

    let mut inouts = Vec::new();
    for (port, direction) in ports {
        match direction {
            PortDirection::Input => import.add_input(port)?,
            PortDirection::Output => import.outputs.push(port),
            PortDirection::InOut => inouts.push(port),
        }
    }
    let cuts = import.cut_all(options, &inouts)?;
    let black_boxes = lower::all_cells(&flat, library, &mut import.circuit, &mut import.names)?;
    import.assumptions.extend(black_boxes);
    inouts.into_iter().try_for_each(|port| import.add_inout(port))?;
    import.drop_supply_ports(options);
    import.inputs.extend(cuts.iter().cloned());
    match flat.undefined {
        UNDEFINED => {
            clock::simplify_latches(&mut import)?;
            import.circuit.bypass_constant_selects();
            import.free_undefined(implicit_nets)?;
        }
        _ => import.zero_undefined(flat.undefined_bits.get()),
    }
    let clock = clock::resolve(&mut import, options, flat.undefined != UNDEFINED)?;
    Ok(Netlist { clock, ..import.into_netlist(cuts)? })
}
