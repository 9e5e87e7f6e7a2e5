//! The side tables that tie nets to the user's design: names, cells and source positions.

use std::sync::OnceLock;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use yosys_netlist_json::PortDirection;

use super::circuit::NO_CELL;
use super::flatten::{Instance, Leaf};
use super::gate::{Net, Signal};
use super::json::JsonDesign;
use crate::base::error::{Result, bail, suggestion};

/// A stretch of [`NameTable::text`] or [`NameTable::nets`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slice {
    start: u32,
    len: u32,
}

/// A line of RTL. Line 0 is nowhere.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct RtlLine {
    pub file: Slice,
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum NameRole {
    /// A port of the top module or of a linked core.
    Input,
    Output,
    Inner,
    /// Yosys's own name for the output of a word-level cell. It is never shown.
    Hidden,
    /// A port of a CPU's glue.
    Glue,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NameEntry {
    pub text: Slice,
    pub nets: Slice,
    pub offset: i64,
    pub ascending: bool,
    pub role: NameRole,
    pub position: RtlLine,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CellName {
    pub kind: Slice,
    /// The cell's hierarchical name, or only the prefix `outer.inner.` where Yosys made the name up.
    pub name: Slice,
    pub position: RtlLine,
    /// A gate or a library cell, as opposed to a word-level cell.
    pub one_bit: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct NameTable {
    text: String,
    nets: Vec<Net>,
    pub entries: Vec<NameEntry>,
    pub cells: Vec<CellName>,
    /// For each net, the cell that made it.
    pub origins: Vec<u32>,
    /// Sorted pairs of a flip-flop and the output of its asynchronous reset's multiplexer, which has the name.
    pub visible: Vec<(Net, Net)>,
    #[serde(skip)]
    pub index: OnceLock<Index>,
    #[serde(skip)]
    interned: HashMap<String, Slice>,
    /// The user's names for the files in `src` attributes, where they differ.
    #[serde(skip)]
    files: HashMap<String, Slice>,
}

/// From nets to names. Built on first use: a run that finds nothing needs no names.
#[derive(Clone)]
pub(super) struct Index {
    /// Net, entry in [`NameTable::entries`], and the net's position in that name. Sorted.
    pub mentions: Vec<(Net, u32, u32)>,
    /// For each net, the nearest named net that it feeds, or itself if it is named. Else a literal.
    pub nearest: Vec<Net>,
}

impl Slice {
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

impl NameTable {
    pub fn text(&self, span: Slice) -> &str {
        &self.text[span.range()]
    }

    pub fn nets(&self, name: &NameEntry) -> &[Net] {
        &self.nets[name.nets.range()]
    }

    pub fn cell(&self, cell: u32) -> Option<&CellName> {
        self.cells.get(cell as usize)
    }

    pub fn shown(&self) -> impl Iterator<Item = &NameEntry> {
        self.entries.iter().filter(|name| name.role != NameRole::Hidden)
    }

    /// The net that carries a flip-flop's name; any other net stands for itself.
    pub fn visible(&self, net: Net) -> Net {
        self.visible.binary_search_by_key(&net, |pair| pair.0).map_or(net, |found| self.visible[found].1)
    }

    pub fn add(&mut self, prefix: &str, signal: &Signal, role: NameRole, position: RtlLine) {
        let nets = Slice { start: self.nets.len() as u32, len: signal.nets.len() as u32 };
        self.nets.extend(&signal.nets);
        let text = self.store(prefix, &signal.name);
        self.entries.push(NameEntry {
            text,
            nets,
            offset: signal.offset,
            ascending: signal.ascending,
            role,
            position,
        });
    }

    /// Adds an instance's net names. The ports of a top module come first, whether or not they have one.
    pub fn add_instance(&mut self, instance: &Instance) {
        let module = instance.module;
        let mut ports = HashMap::new();
        for (name, port) in module.ports.iter().filter(|_| instance.prefix.is_empty()) {
            ports.insert(&**name, self.entries.len());
            let role =
                if port.direction == PortDirection::Input { NameRole::Input } else { NameRole::Output };
            self.add("", &instance.port(name, port), role, RtlLine::default());
        }
        for (name, net) in module.netnames.iter() {
            let hidden = name.starts_with('$');
            if let Some(&entry) = ports.get(&**name) {
                self.entries[entry].position = self.position(net.attributes.source());
            } else if !hidden || (net.bits.len() > 1 && names_a_cell_output(name)) {
                let name = if hidden { String::new() } else { name.to_string() };
                let signal = Signal {
                    name,
                    nets: instance.wires(&net.bits),
                    offset: net.offset,
                    ascending: net.upto != 0,
                };
                let position = self.position(net.attributes.source());
                self.add(
                    &instance.prefix,
                    &signal,
                    if hidden { NameRole::Hidden } else { NameRole::Inner },
                    position,
                );
            }
        }
    }

    /// Call it before any name is added.
    pub fn rename_files(&mut self, design: &JsonDesign, rename: impl Fn(&str) -> String) {
        for (_, module) in design.modules.iter() {
            let of_cells = module.cells.iter().map(|(_, cell)| &cell.attributes);
            let attributes = of_cells.chain(module.netnames.iter().map(|(_, net)| &net.attributes));
            for (file, _) in attributes.filter_map(|attributes| own_position(attributes.source())) {
                if !self.files.contains_key(file) {
                    let renamed = self.intern(&rename(file));
                    self.files.insert(file.to_owned(), renamed);
                }
            }
        }
    }

    pub fn add_cell(&mut self, prefix: &str, leaf: &Leaf, one_bit: bool) -> u32 {
        let name =
            if leaf.name.starts_with('$') { self.intern(prefix) } else { self.store(prefix, leaf.name) };
        let (kind, position) = (self.intern(&leaf.cell.kind), self.position(leaf.cell.attributes.source()));
        self.cells.push(CellName { kind, name, position, one_bit });
        self.cells.len() as u32 - 1
    }

    pub fn map_nets(&mut self, replace: impl Fn(Net) -> Net) {
        for net in &mut self.nets {
            *net = replace(*net);
        }
    }

    pub fn signal(&self, wanted: &str) -> Option<Signal> {
        let name = self
            .shown()
            .find(|name| name.text.len as usize == wanted.len() && self.text(name.text) == wanted)?;
        let nets = self.nets(name).to_vec();
        Some(Signal { name: wanted.to_owned(), nets, offset: name.offset, ascending: name.ascending })
    }

    /// `None` where the name is unknown. A name may itself end in brackets, as `rows[2]` does.
    pub fn find_place(&self, place: &str) -> Option<Result<Signal>> {
        self.signal(place).map(Ok).or_else(|| {
            let (name, left, right) = split_range(place)?;
            Some(self.signal(name)?.slice(left, right))
        })
    }

    pub fn place(&self, place: &str) -> Result<Signal> {
        self.find_place(place).unwrap_or_else(|| {
            let name = split_range(place).map_or(place, |parts| parts.0);
            let known = || self.shown().map(|name| self.text(name.text));
            let in_a_submodule =
                |known: &&str| known.strip_suffix(name).is_some_and(|path| path.ends_with('.'));
            let hint = match known().find(in_a_submodule) {
                Some(full) => format!("; did you mean `{full}`?"),
                None => suggestion(name, known()),
            };
            bail!("there is no port or net `{name}`{hint}")
        })
    }

    /// Whether every index and span is in range, for a netlist of `net_count` nets.
    pub fn is_consistent(&self, net_count: usize) -> bool {
        let is_text = |span: Slice| self.text.get(span.range()).is_some();
        let is_name = |name: &NameEntry| {
            is_text(name.text) && is_text(name.position.file) && self.nets.get(name.nets.range()).is_some()
        };
        let mut nets =
            self.nets.iter().chain(self.visible.iter().flat_map(|(flop, visible)| [flop, visible]));
        nets.all(|net| net.index() < net_count)
            && self.entries.iter().all(is_name)
            && self
                .cells
                .iter()
                .all(|cell| [cell.kind, cell.name, cell.position.file].into_iter().all(is_text))
            && self.origins.len() == net_count
            && self.origins.iter().all(|&cell| cell == NO_CELL || self.cell(cell).is_some())
    }

    fn store(&mut self, prefix: &str, name: &str) -> Slice {
        let start = self.text.len() as u32;
        self.text.extend([prefix, name]);
        Slice { start, len: self.text.len() as u32 - start }
    }

    fn intern(&mut self, text: &str) -> Slice {
        if let Some(&span) = self.interned.get(text) {
            return span;
        }
        let span = self.store("", text);
        self.interned.insert(text.to_owned(), span);
        span
    }

    fn position(&mut self, source: &str) -> RtlLine {
        let Some((file, line)) = own_position(source) else { return RtlLine::default() };
        RtlLine { file: self.files.get(file).copied().unwrap_or_else(|| self.intern(file)), line }
    }
}

/// The file and line in a `src` attribute such as `top.v:5.6-5.18|alu.v:3.2-3.35`. Older versions of
/// `flatten` put the instances on both sides of the object's own position, and `techmap` adds
/// positions in Yosys's own library.
fn own_position(source: &str) -> Option<(&str, u32)> {
    let positions = source.split('|').filter_map(|position| {
        let (file, rest) = position.rsplit_once(':')?;
        let line = rest.split(['.', '-']).next()?.parse().ok().filter(|&line| line > 0)?;
        let in_yosys = ["share/yosys/", "pyosys/share/", "/techmap.v"].iter().any(|part| file.contains(part));
        (!in_yosys && !file.starts_with("/share/")).then_some((file, line))
    });
    let positions: Vec<_> = positions.collect();
    positions.get(positions.len() / 2).copied()
}

/// `$xor$top.v:3$2_Y` from Yosys's Verilog front end, or `$12y` from slang's.
fn names_a_cell_output(name: &str) -> bool {
    let last = name.rsplit('$').next().unwrap_or("");
    let from_slang = last.strip_suffix('y').is_some_and(|number| number.parse::<u64>().is_ok());
    (from_slang || name.ends_with("_Y"))
        && !["$techmap", "$auto", "$abc"].iter().any(|pass| name.contains(pass))
}

fn split_range(place: &str) -> Option<(&str, i64, i64)> {
    let (name, range) = place.strip_suffix(']')?.rsplit_once('[')?;
    let (left, right) = range.split_once(':').unwrap_or((range, range));
    Some((name, left.trim().parse().ok()?, right.trim().parse().ok()?))
}
