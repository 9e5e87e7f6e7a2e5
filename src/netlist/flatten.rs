//! Expands the hierarchy into leaf cells over one set of wires.
//!
//! Each instance gets its own range of wire numbers, and a union-find forest joins the wires that ports connect. No
//! cell is copied: a leaf is a reference into the JSON and the number of its instance.

use hashbrown::{HashMap, HashSet};
use yosys_netlist_json::PortDirection;

use super::circuit::{RESERVED_WIRES, WireId, as_pad, check_size};
use super::gate::{Net, Signal};
use super::json::{JsonBit, JsonCell, JsonDesign, JsonPort, Module};
use crate::base::error::{Error, Result, bail, suggestion};
use crate::base::text::{counted, listing};

pub(super) struct Instance<'a> {
    pub module: &'a Module<'a>,
    /// Empty for a top module, else `outer.inner.`.
    pub prefix: String,
    pub probed: bool,
    first_wire: u32,
    undefined: WireId,
}

pub(super) struct Leaf<'a> {
    pub instance: usize,
    pub name: &'a str,
    pub cell: &'a JsonCell<'a>,
    /// The cell's ports, where the design declares it as a black box.
    pub declaration: Option<&'a Module<'a>>,
}

pub(super) struct Flat<'a> {
    pub instances: Vec<Instance<'a>>,
    pub leaves: Vec<Leaf<'a>>,
    /// What an `x` or a `z` reads: 0 in a core.
    pub undefined: WireId,
    /// How many `x` and `z` bits the design reads.
    pub undefined_bits: std::cell::Cell<usize>,
    /// A union-find forest of the wires that ports join. The lowest wire is the root, so a literal is one.
    parents: Vec<WireId>,
}

type Modules<'a> = HashMap<&'a str, &'a Module<'a>>;

/// Cells that have no function in hardware.
const IGNORED: [&str; 12] = [
    "$scopeinfo",
    "$print",
    "$check",
    "$assert",
    "$assume",
    "$cover",
    "$live",
    "$fair",
    "$specify2",
    "$specify3",
    "$specrule",
    "$input_port",
];

impl Instance<'_> {
    /// What a select or an address reads where there is nothing.
    pub fn out_of_range(&self) -> WireId {
        as_pad(self.undefined)
    }

    pub fn wire(&self, bit: JsonBit) -> WireId {
        match bit {
            JsonBit::Net(number) => Net(self.first_wire + number),
            JsonBit::Constant(value) => Net::literal(value),
            JsonBit::Unknown | JsonBit::Floating => self.undefined,
        }
    }

    pub fn wires(&self, bits: &[JsonBit]) -> Vec<WireId> {
        bits.iter().map(|&bit| self.wire(bit)).collect()
    }

    pub fn port(&self, name: &str, port: &JsonPort) -> Signal {
        Signal {
            name: name.to_owned(),
            nets: self.wires(&port.bits),
            offset: port.offset,
            ascending: port.upto != 0,
        }
    }
}

impl<'a> Flat<'a> {
    pub fn new(undefined: WireId) -> Flat<'a> {
        let parents = (0..RESERVED_WIRES).map(Net).collect();
        Flat { instances: Vec::new(), leaves: Vec::new(), undefined, undefined_bits: 0.into(), parents }
    }

    pub fn wire_count(&self) -> usize {
        self.parents.len()
    }

    /// Adds a design's top module and all below it, and returns the top's instance.
    pub fn add_design(
        &mut self,
        design: &'a JsonDesign<'a>,
        top: Option<&str>,
        is_library_cell: impl Fn(&str) -> bool,
        probed: bool,
    ) -> Result<usize> {
        let bodies =
            design.modules.iter().filter(|(name, module)| !module.is_box() && !is_library_cell(name));
        let bodies: Modules = bodies.map(|(name, module)| (&**name, module)).collect();
        let declared: Modules = design.modules.iter().map(|(name, module)| (&**name, module)).collect();
        let top = find_top(design, &bodies, top)?;
        check_size(expanded_size(top, &bodies)?)?;
        let first = self.add_instance(bodies[top], String::new(), probed);
        let mut parent = first;
        while let Some(module) = self.instances.get(parent).map(|instance| instance.module) {
            for (name, cell) in module.cells.iter() {
                let added = match (&*cell.kind, bodies.get(&*cell.kind)) {
                    (kind, _) if IGNORED.contains(&kind) => Ok(()),
                    ("$buf" | "$barrier", _) => self.add_connection(parent, cell, "Y"),
                    ("$connect", _) => self.add_connection(parent, cell, "B"),
                    (kind, Some(body)) if !is_internal(kind) => self.add_child(parent, name, cell, body),
                    (kind, _) => {
                        let declaration = declared.get(kind).copied();
                        self.leaves.push(Leaf { instance: parent, name, cell, declaration });
                        Ok(())
                    }
                };
                let prefix = &self.instances[parent].prefix;
                added.map_err(|error| {
                    error.within(format!("cell `{prefix}{name}` of type `{}`", cell.kind))
                })?;
            }
            parent += 1;
        }
        Ok(first)
    }

    pub fn join(&mut self, a: WireId, b: WireId) -> Result<()> {
        let (a, b) = (self.find(a), self.find(b));
        if a != b && a.is_literal() && b.is_literal() {
            bail!("a net is tied to both 0 and 1");
        }
        self.parents[a.max(b).index()] = a.min(b);
        Ok(())
    }

    /// Points each wire straight at its root. Call it after the last [`Flat::join`] and before [`Flat::root`].
    pub fn freeze(&mut self) {
        for wire in 0..self.parents.len() {
            self.parents[wire] = self.parents[self.parents[wire].index()];
        }
    }

    /// The one wire that stands for all that are joined with `wire`.
    pub fn root(&self, wire: WireId) -> WireId {
        self.parents[wire.index()]
    }

    pub fn count_undefined(&self, bits: &[JsonBit]) {
        let count = bits.iter().filter(|bit| matches!(bit, JsonBit::Unknown | JsonBit::Floating)).count();
        self.undefined_bits.set(self.undefined_bits.get() + count);
    }

    fn find(&mut self, mut wire: WireId) -> WireId {
        while self.parents[wire.index()] != wire {
            self.parents[wire.index()] = self.parents[self.parents[wire.index()].index()];
            wire = self.parents[wire.index()];
        }
        wire
    }

    fn add_instance(&mut self, module: &'a Module<'a>, prefix: String, probed: bool) -> usize {
        let first_wire = self.parents.len() as u32;
        self.parents.extend((first_wire..first_wire + module.net_count).map(Net));
        self.instances.push(Instance { module, prefix, probed, first_wire, undefined: self.undefined });
        self.instances.len() - 1
    }

    fn add_connection(&mut self, instance: usize, cell: &JsonCell, output: &str) -> Result<()> {
        match (cell.connections.get("A"), cell.connections.get(output)) {
            (Some(from), Some(to)) if from.len() == to.len() => {
                self.connect((instance, from), (instance, to))?;
                if output == "B" { self.connect((instance, to), (instance, from)) } else { Ok(()) }
            }
            _ => bail!("its pins A and {output} are missing or differ in width"),
        }
    }

    fn add_child(&mut self, parent: usize, name: &str, cell: &JsonCell, body: &'a Module<'a>) -> Result<()> {
        let defaults = &body.parameter_default_values;
        if let Some((changed, _)) =
            cell.parameters.iter().find(|(key, value)| defaults.get(key) != Some(value))
        {
            bail!("its parameter `{changed}` is not applied; run Yosys's `hierarchy` before `write_json`");
        }
        let prefix = format!("{}{name}.", self.instances[parent].prefix);
        check_size(prefix.len().saturating_mul(self.instances.len()) / 64)?;
        let child = self.add_instance(body, prefix, self.instances[parent].probed);
        let ports: HashMap<&str, _> = body.ports.iter().map(|(name, port)| (&**name, port)).collect();
        for (pin, outer) in cell.connections.iter().filter(|(_, bits)| !bits.is_empty()) {
            let Some(port) = ports.get(&**pin) else {
                let hint = match pin.starts_with('$') {
                    true => "; run Yosys's `hierarchy` before `write_json`".to_owned(),
                    false => suggestion(pin, body.ports.keys()),
                };
                bail!("the module has no port `{pin}`{hint}")
            };
            if port.bits.len() != outer.len() {
                let width = counted(port.bits.len(), "bit");
                bail!("port `{pin}` has {width} but is connected to {}", outer.len());
            }
            if port.direction != PortDirection::Output {
                self.connect((parent, outer), (child, &port.bits))?;
            }
            if port.direction != PortDirection::Input {
                self.connect((child, &port.bits), (parent, outer))?;
            }
        }
        Ok(())
    }

    /// Each side is an instance and bits in it. A `z` drives nothing, so that another driver may.
    fn connect(&mut self, from: (usize, &[JsonBit]), to: (usize, &[JsonBit])) -> Result<()> {
        for (&driver, &load) in from.1.iter().zip(to.1) {
            if matches!(load, JsonBit::Net(_)) && driver != JsonBit::Floating {
                self.count_undefined(&[driver]);
                self.join(self.instances[from.0].wire(driver), self.instances[to.0].wire(load))?;
            }
        }
        Ok(())
    }
}

/// Whether this is one of Yosys's own cell types. Modules with parameters get a `$` name too.
pub(super) fn is_internal(kind: &str) -> bool {
    kind.starts_with('$') && !kind.starts_with("$paramod") && !kind.starts_with("$abstract")
}

fn find_top<'a>(design: &'a JsonDesign, bodies: &Modules<'a>, wanted: Option<&str>) -> Result<&'a str> {
    let names = || design.modules.keys().filter(|name| bodies.contains_key(name));
    if let Some(wanted) = wanted {
        return names().find(|&name| name == wanted).ok_or_else(|| {
            let (all, hint) = (listing(names()), suggestion(wanted, names()));
            match design.modules.get(wanted) {
                Some(_) => Error::new(format!("the top module `{wanted}` is a black box or a library cell")),
                None => Error::new(format!("there is no module `{wanted}` among {all}{hint}")),
            }
        });
    }
    let mut tops: Vec<&str> = names().filter(|name| bodies[name].is_marked_top()).collect();
    if tops.is_empty() {
        let cells = bodies.values().flat_map(|module| module.cells.iter());
        let used: HashSet<&str> =
            cells.map(|(_, cell)| &*cell.kind).filter(|kind| !is_internal(kind)).collect();
        tops = names().filter(|name| !used.contains(name)).collect();
    }
    if tops.iter().any(|name| !bodies[name].is_stub()) {
        tops.retain(|name| !bodies[name].is_stub());
    }
    match tops[..] {
        [top] => Ok(top),
        [] => bail!("there is no top module: each is a black box or is instantiated by another"),
        _ => bail!("the top module could be any of {}; name it with `top` under [netlist]", listing(tops)),
    }
}

/// How many wires and cells `top` expands to. Finds recursion, which would expand for ever.
fn expanded_size(top: &str, bodies: &Modules) -> Result<usize> {
    let children = |name: &str| {
        let kinds = bodies[name].cells.iter().map(|(_, cell)| &*cell.kind);
        kinds.filter(|kind| !is_internal(kind) && bodies.contains_key(kind))
    };
    // A size is `None` while its module is open.
    let mut sizes: HashMap<&str, Option<usize>> = HashMap::from([(top, None)]);
    let mut open = vec![(top, children(top))];
    while let Some((name, remaining)) = open.last_mut() {
        let name = *name;
        if let Some(child) = remaining.next() {
            match sizes.get(child) {
                Some(Some(_)) => {}
                Some(None) => bail!("module `{child}` contains itself, through `{name}`"),
                None => {
                    sizes.insert(child, None);
                    open.push((child, children(child)));
                }
            }
        } else {
            let own = bodies[name].net_count as usize + bodies[name].cells.len();
            let size = children(name).filter_map(|child| sizes[child]).fold(own, usize::saturating_add);
            sizes.insert(name, Some(size));
            open.pop();
        }
    }
    Ok(sizes[top].unwrap_or(0))
}
