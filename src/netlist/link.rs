//! Joins a CPU core to the unprobed glue between its bus and the RAM port.

use hashbrown::HashSet;
use yosys_netlist_json::PortDirection;

use super::build::{Ports, finish, ports_of};
use super::circuit::WireId;
use super::flatten::Flat;
use super::gate::{Net, Signal};
use super::graph::Netlist;
use super::json::{self};
use super::library::Library;
use super::names::{NameRole, NameTable, RtlLine};
use super::options::LoadOptions;
use crate::base::error::{Result, bail, suggestion};
use crate::base::text::{counted, listing};
use crate::yosys::Verilog;

#[derive(Debug, Clone, Default)]
pub(crate) struct Link {
    pub core_top: Option<String>,
    pub glue_top: Option<String>,
    /// A glue port and a place in the core. A glue input that is joined to an otherwise undriven core input
    /// (the clock) stays a port and drives both.
    pub connect: Vec<(String, String)>,
    /// A place on a core input, and its constant value.
    pub ties: Vec<(String, u64)>,
    /// Glue ports whose place the core may lack: see [`Netlist::absent_ports`].
    pub optional: Vec<String>,
}

/// Joins a core and its glue, both as Yosys JSON. The result's ports are the glue's unconnected ones.
pub(crate) fn link(core: &[u8], glue: &[u8], link: &Link, options: &LoadOptions) -> Result<Netlist> {
    let library = Library::load(options, &Verilog::default())?;
    let (core, glue) = (json::parse(core)?, json::parse(glue).map_err(|error| error.within("the glue"))?);
    let mut flat = Flat::new(Net::ZERO);
    let core_top = options.top.as_deref().or(link.core_top.as_deref());
    let core = flat.add_design(&core, core_top, |kind| library.knows(kind), true)?;
    let mut names = NameTable::default();
    flat.instances.iter().for_each(|instance| names.add_instance(instance));
    let glue = flat.add_design(&glue, link.glue_top.as_deref(), |kind| library.knows(kind), false);
    let glue = glue.map_err(|error| error.within("the glue"))?;

    let core_inputs: Vec<Signal> = ports_of(&flat, core)
        .into_iter()
        .filter(|port| port.1 == PortDirection::Input)
        .map(|port| port.0)
        .collect();
    let inputs: HashSet<WireId> = core_inputs.iter().flat_map(|port| port.nets.clone()).collect();
    let mut joiner =
        Joiner { undriven: inputs.clone(), inputs, names: &names, flat: &mut flat, absent: Vec::new() };
    let ports = joiner.join_all(glue, link)?;
    let is_open = |port: &&Signal| port.nets.iter().any(|wire| joiner.undriven.contains(wire));
    let open: Vec<&str> = core_inputs.iter().filter(is_open).map(|port| port.name.as_str()).collect();
    if !open.is_empty() {
        bail!("nothing drives the core's inputs {}; connect or tie them in the profile", listing(open));
    }
    let absent_ports = joiner.absent;

    // The result's ports are found first, should the core have a net of the same name.
    let core_names = names.entries.len();
    ports.iter().for_each(|(port, _)| names.add("", port, NameRole::Glue, RtlLine::default()));
    names.entries.rotate_left(core_names);
    Ok(Netlist { absent_ports, ..finish(flat, names, ports, &[], &library, options)? })
}

struct Joiner<'a, 'design> {
    flat: &'a mut Flat<'design>,
    names: &'a NameTable,
    /// The bits of the core's input ports.
    inputs: HashSet<WireId>,
    undriven: HashSet<WireId>,
    absent: Vec<String>,
}

impl Joiner<'_, '_> {
    /// Returns the glue ports that remain.
    fn join_all(&mut self, glue: usize, link: &Link) -> Result<Ports> {
        for (place, value) in &link.ties {
            self.tie(place, *value).map_err(|error| error.within(format!("cannot tie `{place}`")))?;
        }
        let ports = ports_of(self.flat, glue);
        let mut connections = Vec::new();
        for (name, place) in &link.connect {
            let Some((port, direction)) = ports.iter().find(|port| port.0.name == *name) else {
                let known = ports.iter().map(|port| port.0.name.as_str());
                bail!("the glue has no port `{name}`{}", suggestion(name, known))
            };
            connections.push((port, *direction == PortDirection::Output, place));
        }
        // Drivers go first, so that a glue input can watch a core input that the glue drives.
        connections.sort_by_key(|&(_, drives, _)| !drives);
        let mut remains = HashSet::new();
        for (port, drives, place) in connections {
            if link.optional.contains(&port.name) && self.names.find_place(place).is_none() {
                self.absent.push(port.name.clone());
                for &wire in port.nets.iter().filter(|_| !drives) {
                    self.flat.join(wire, Net::ZERO)?;
                }
                continue;
            }
            let context = format!("cannot connect the glue's `{}`", port.name);
            if self.connect(port, drives, place).map_err(|error| error.within(context))? {
                remains.insert(port.name.clone());
            }
        }
        let is_connected = |name: &String| link.connect.iter().any(|(port, _)| port == name);
        Ok(ports
            .into_iter()
            .filter(|(port, _)| remains.contains(&port.name) || !is_connected(&port.name))
            .collect())
    }

    /// Returns whether the glue's port is an input that now feeds the core too.
    fn connect(&mut self, port: &Signal, drives: bool, place: &str) -> Result<bool> {
        let target = self.names.place(place)?;
        if target.nets.len() != port.nets.len() {
            let width = counted(port.nets.len(), "bit");
            bail!("it has {width}, but the core's `{place}` has {}", target.nets.len());
        }
        let feeds_core = !drives && target.nets.iter().all(|wire| self.undriven.contains(wire));
        if drives || feeds_core {
            self.claim(&target)?;
        }
        port.nets.iter().zip(&target.nets).try_for_each(|(&glue, &core)| self.flat.join(glue, core))?;
        Ok(feeds_core)
    }

    fn tie(&mut self, place: &str, value: u64) -> Result<()> {
        let target = self.names.place(place)?;
        if target.nets.len() < 64 && value >> target.nets.len() != 0 {
            bail!("{value} does not fit in {}", counted(target.nets.len(), "bit"));
        }
        self.claim(&target)?;
        let mut bits = target.nets.iter().enumerate();
        bits.try_for_each(|(index, &wire)| {
            self.flat.join(wire, Net::literal(index < 64 && value >> index & 1 == 1))
        })
    }

    fn claim(&mut self, target: &Signal) -> Result<()> {
        for wire in &target.nets {
            if !self.inputs.contains(wire) {
                bail!("`{}` is not an input of the core", target.name);
            }
            if !self.undriven.remove(wire) {
                bail!("`{}` is driven twice", target.name);
            }
        }
        Ok(())
    }
}
