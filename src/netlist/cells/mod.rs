//! Lowers each leaf cell to gates.

mod arithmetic;
mod flop;
mod logic;
mod memory;
mod pins;
mod ram;
mod select;

use hashbrown::HashMap;

use super::circuit::{Circuit, WireId, check_size};
use super::flatten::{Flat, Leaf, is_internal};
use super::json::Direction;
use super::library::Library;
use super::names::NameTable;
use crate::base::error::{Error, Result, bail};
pub(super) use flop::{FlipFlop, latch};
pub(super) use pins::Pins;
pub(super) use select::{lookup, mux_tree};

/// Returns assumptions about black boxes.
pub(super) fn lower_all(
    flat: &Flat,
    library: &Library,
    circuit: &mut Circuit,
    names: &mut NameTable,
) -> Result<Vec<String>> {
    let starts = start_values(flat);
    let mut assumptions = Vec::new();
    let mut memories = memory::Memories::default();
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
        } else if !library.knows(kind) && has_no_outputs(&pins) {
            Ok(())
        } else if !library.knows(kind) && is_cut_off(&pins, circuit) {
            let ports = leaf.declaration.into_iter().flat_map(|module| module.ports.iter());
            let inputs = ports.filter(|(_, port)| port.direction == Direction::Input);
            circuit.unseen.extend(
                inputs.flat_map(|(name, _)| pins.targets(name)).flatten().map(|wire| (wire, pins.number)),
            );
            let cell = names.describe_cell(pins.number);
            assumptions
                .push(format!("The {cell} is a black box whose outputs are cut; its inside is not checked."));
            Ok(())
        } else {
            library.lower(&pins, circuit)
        };
        lowered.and_then(|()| check_cell(circuit, names)).map_err(|error| in_cell(error, &pins, names))?;
    }
    memories.lower(circuit, names)?;
    Ok(assumptions)
}

fn lower_internal(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let families = [logic::gate, flop::lower, logic::word, select::lower, arithmetic::lower];
    for lower in families {
        if lower(pins, circuit)? {
            return Ok(());
        }
    }
    match pins.kind() {
        "$fsm" => bail!("state machine cells are not supported; run Yosys's `fsm_map` first"),
        "$anyconst" | "$anyseq" | "$anyinit" | "$allconst" | "$allseq" | "$initstate" | "$equiv" => {
            bail!("this cell belongs to a formal proof, not to hardware; read the design without `-formal`")
        }
        kind => bail!("unknown cell type `{kind}`; Yosys's `techmap` may turn it into known cells"),
    }
}

/// What can go wrong with any cell.
fn check_cell(circuit: &Circuit, names: &NameTable) -> Result<()> {
    match circuit.conflict {
        Some(wire) if wire.is_literal() => bail!("it drives a net that is also tied to a constant"),
        Some(wire) => {
            let other = names.describe_cell(circuit.origins[wire.index()]);
            bail!(
                "{} has several drivers; another is {}",
                names.of_wire(wire),
                other.replacen('`', "the `", 1)
            )
        }
        None => check_size(circuit.nodes.len()),
    }
}

fn in_cell(error: Error, pins: &Pins, names: &NameTable) -> Error {
    let Leaf { name, cell, .. } = pins.leaf;
    let source = names.cell(pins.number).and_then(|cell| names.source(cell.position));
    let source = source.map_or_else(String::new, |source| format!(" ({source})"));
    error.within(format!("cell `{}{name}` of type `{}`{source}", pins.instance().prefix, cell.kind))
}

/// Whether a black box only watches, as a checker does that synthesis sees empty.
fn has_no_outputs(pins: &Pins) -> bool {
    pins.leaf
        .declaration
        .is_some_and(|module| module.ports.iter().all(|(_, port)| port.direction == Direction::Input))
}

/// Whether a black box, such as a random generator, drives only nets that the user has cut.
fn is_cut_off(pins: &Pins, circuit: &Circuit) -> bool {
    let ports = pins.leaf.declaration.into_iter().flat_map(|module| module.ports.iter());
    let outputs = ports.filter(|(_, port)| port.direction != Direction::Input);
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
