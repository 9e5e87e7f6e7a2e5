//! How messages and reports spell nets, cells and source lines.

use super::circuit::WireId;
use super::gate::{hdl_index, range_text};
use super::names::{NameEntry, NameTable, RtlLine};

impl NameTable {
    pub fn source(&self, position: RtlLine) -> Option<String> {
        (position.line > 0).then(|| format!("{}:{}", self.text(position.file), position.line))
    }

    /// `name[high:low]` for these positions, or the bare name where that is all of it.
    pub fn part_text(&self, name: &NameEntry, high: usize, low: usize) -> String {
        let (text, width) = (self.text(name.text), self.nets(name).len());
        if high - low + 1 == width {
            return text.to_owned();
        }
        let index = |position| hdl_index(name.offset, name.ascending, width, position);
        format!("{text}{}", range_text(index(high), index(low)))
    }

    /// "`$dff` cell `u_core.state` (core.v:12)", with the parts that are known.
    pub fn describe_cell(&self, cell: u32) -> String {
        let Some(cell) = self.cell(cell) else { return "a port".to_owned() };
        let name = match self.text(cell.name) {
            "" => String::new(),
            name => {
                name.strip_suffix('.').map_or_else(|| format!(" `{name}`"), |scope| format!(" in `{scope}`"))
            }
        };
        let source = self.source(cell.position).map_or_else(String::new, |source| format!(" ({source})"));
        format!("`{}` cell{name}{source}", self.text(cell.kind))
    }

    /// A name for each of `wires` that has one. It scans all names, so it is for messages.
    pub fn of_wires(&self, wires: impl IntoIterator<Item = WireId>) -> Vec<String> {
        let wires: Vec<WireId> = wires.into_iter().collect();
        let mut found: hashbrown::HashMap<WireId, Option<String>> =
            wires.iter().map(|&wire| (wire, None)).collect();
        for name in self.shown().filter(|_| !wires.is_empty()) {
            for (position, net) in self.nets(name).iter().enumerate() {
                if let Some(slot @ None) = found.get_mut(net) {
                    *slot = Some(self.part_text(name, position, position));
                }
            }
        }
        wires.iter().filter_map(|wire| found.remove(wire)?).collect()
    }

    pub fn of_wire(&self, wire: WireId) -> String {
        self.of_wires([wire]).pop().map_or_else(|| "an unnamed net".to_owned(), |name| format!("`{name}`"))
    }
}
