//! Turns each leaf cell into gates: Yosys's own cells, library cells and black boxes.

use hashbrown::HashMap;
use yosys_netlist_json::PortDirection;

use super::cells::{Memories, Pins, check_cell, in_cell, lower_internal};
use super::circuit::{Circuit, WireId};
use super::flatten::{Flat, is_internal};
use super::json::Module;
use super::library::Library;
use super::names::NameTable;
use crate::base::error::Result;
use crate::yosys::is_supply;

/// Returns assumptions about black boxes.
pub(super) fn all_cells(
    flat: &Flat,
    library: &Library,
    circuit: &mut Circuit,
    names: &mut NameTable,
) -> Result<Vec<String>> {
    let starts = start_values(flat);
    let mut assumptions = Vec::new();
    let (mut memories, mut memory_primitives) = (Memories::default(), Vec::new());
    for leaf in &flat.leaves {
        let (instance, kind) = (&flat.instances[leaf.instance], &*leaf.cell.kind);
        let one_bit = !is_internal(kind) || kind.starts_with("$_") || ["$lut", "$sop"].contains(&kind);
        let pins = Pins {
            flat,
            leaf,
            starts: &starts,
            one_bit,
            number: names.add_cell(&instance.prefix, leaf, one_bit),
        };
        circuit.begin_cell(pins.number, instance.probed);
        let lowered = if kind.starts_with("$mem") {
            memories.add(pins)
        } else if is_internal(kind) {
            lower_internal(&pins, circuit)
        } else if library.is_memory(kind) {
            memory_primitives.push(pins);
            Ok(())
        } else if !library.knows(kind) && has_no_outputs(&pins) {
            Ok(())
        } else if !library.knows(kind) && is_cut_off(&pins, circuit) {
            let ports = leaf.declaration.into_iter().flat_map(|module| module.ports.iter());
            let inputs = ports.filter(|(_, port)| port.direction == PortDirection::Input);
            circuit.unseen.extend(
                inputs.flat_map(|(name, _)| pins.targets(name)).flatten().map(|wire| (wire, pins.number)),
            );
            let cell = names.describe_cell(pins.number);
            assumptions
                .push(format!("The {cell} is a black box whose outputs are cut; its inside is not checked."));
            Ok(())
        } else {
            library.lower(&pins, circuit, names)
        };
        lowered.and_then(|()| check_cell(circuit, names)).map_err(|error| in_cell(error, &pins, names))?;
    }
    memories.lower(circuit, names)?;
    for pins in &memory_primitives {
        circuit.begin_cell(pins.number, pins.instance().probed);
        let lowered = library.lower(pins, circuit, names).and_then(|()| check_cell(circuit, names));
        lowered.map_err(|error| in_cell(error, pins, names))?;
    }
    Ok(assumptions)
}

/// Whether a cell only watches, as a checker does that synthesis sees empty, or has no signal pins, as a tap or a filler.
fn has_no_outputs(pins: &Pins) -> bool {
    let has_only_inputs =
        |module: &Module| module.ports.iter().all(|(_, port)| port.direction == PortDirection::Input);
    pins.leaf.declaration.is_some_and(has_only_inputs) || pins.connected().all(is_supply)
}

/// Whether a black box, such as a random generator, drives only nets that the user has cut.
fn is_cut_off(pins: &Pins, circuit: &Circuit) -> bool {
    let ports = pins.leaf.declaration.into_iter().flat_map(|module| module.ports.iter());
    let outputs = ports.filter(|(_, port)| port.direction != PortDirection::Input);
    let mut driven = outputs.flat_map(|(name, _)| pins.targets(name)).flatten().peekable();
    driven.peek().is_some() && driven.all(|wire| circuit.cuts.contains(&wire))
}

/// The `init` attributes, which may sit on any name of a register's output.
fn start_values(flat: &Flat) -> HashMap<WireId, bool> {
    let mut starts = HashMap::new();
    for instance in &flat.instances {
        for (_, net) in instance.module.netnames.iter() {
            let Some(init) = &net.attributes.init else { continue };
            for (index, &bit) in net.bits.iter().enumerate() {
                starts.extend(init.bit(index).map(|value| (flat.root(instance.wire(bit)), value)));
            }
        }
    }
    starts
}
