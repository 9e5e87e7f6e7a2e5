//! The pins of a Liberty cell, with its bundles and buses taken apart into single bits.

use super::syntax::LibertyGroup;
use crate::base::error::{Result, bail};

/// In one cell.
const MAX_PINS: usize = 4096;

pub(super) struct LibertyPin<'a> {
    pub name: String,
    /// Its own groups, and then its bundle or bus, whose attributes it inherits.
    groups: Vec<&'a LibertyGroup<'a>>,
    /// Its place in its bundle or bus.
    pub lane: usize,
}

#[derive(Default)]
pub(super) struct PinList<'a> {
    pub all: Vec<LibertyPin<'a>>,
    /// Each bus with its bits, in Verilog's order from the right.
    pub buses: Vec<(String, Vec<String>)>,
    /// Each bundle and bus with its bits by lane.
    members: Vec<(&'a str, Vec<String>)>,
}

impl<'a> LibertyPin<'a> {
    pub fn holder(&self, attribute: &str) -> Option<&'a LibertyGroup<'a>> {
        self.groups.iter().copied().find(|group| group.attribute(attribute).is_some())
    }

    pub fn value(&self, attribute: &str) -> Option<&'a str> {
        self.holder(attribute)?.value(attribute)
    }
}

impl<'a> PinList<'a> {
    /// `types` are the library's `type` groups.
    pub fn new(cell: &'a LibertyGroup<'a>, types: &[&LibertyGroup]) -> Result<Self> {
        let mut list = PinList::default();
        for pin in cell.children("pin") {
            for &name in &pin.arguments {
                list.add(LibertyPin { name: name.to_owned(), groups: vec![pin], lane: 0 })?;
            }
        }
        for group in cell.children("bundle").chain(cell.children("bus")) {
            for &name in &group.arguments {
                let members: Vec<String> = if group.kind == "bus" {
                    let bits = bus_bits(name, group, cell.children("type").chain(types.iter().copied()))?;
                    list.buses.push((name.to_owned(), bits.iter().rev().cloned().collect()));
                    bits
                } else {
                    let members = group.children("members").flat_map(|members| &members.arguments);
                    members.map(|&member| member.to_owned()).collect()
                };
                for (lane, member) in members.iter().enumerate() {
                    let own = group
                        .children("pin")
                        .filter(|pin| pin.arguments.iter().any(|name| holds(name, member)));
                    list.add(LibertyPin {
                        name: member.clone(),
                        groups: own.chain([group]).collect(),
                        lane,
                    })?;
                }
                list.members.push((name, members));
            }
        }
        Ok(list)
    }

    /// The bit that the name of a bundle or bus stands for in this lane.
    pub fn member(&self, name: &str, lane: usize) -> Option<&str> {
        Some(self.members.iter().find(|(own, _)| *own == name)?.1.get(lane)?)
    }

    fn add(&mut self, pin: LibertyPin<'a>) -> Result<()> {
        if self.all.len() == MAX_PINS {
            bail!("it has more than {MAX_PINS} pins");
        }
        self.all.push(pin);
        Ok(())
    }
}

/// From `bit_from` to `bit_to`, which is from left to right in Verilog.
fn bus_bits<'a>(
    name: &str,
    bus: &LibertyGroup,
    mut types: impl Iterator<Item = &'a LibertyGroup<'a>>,
) -> Result<Vec<String>> {
    let wanted = bus.value("bus_type").unwrap_or("");
    let Some(found) = types.find(|group| group.arguments == [wanted]) else {
        bail!("the file has no `type ({wanted})` for its bus `{name}`")
    };
    let number = |attribute| found.value(attribute).and_then(|value| value.parse::<u16>().ok());
    let last = number("bit_width").unwrap_or(1).saturating_sub(1);
    let (from, to) = match (number("bit_from"), number("bit_to")) {
        (None, None) if found.value("downto") == Some("true") => (last, 0),
        (None, None) => (0, last),
        (from, to) => (from.unwrap_or(0), to.unwrap_or(0)),
    };
    let mut bits: Vec<String> =
        (from.min(to)..=from.max(to)).take(MAX_PINS + 1).map(|index| format!("{name}[{index}]")).collect();
    if from > to {
        bits.reverse();
    }
    Ok(bits)
}

/// Whether the name of a `pin` group, which may be a range such as `D[3:0]`, covers `bit`.
fn holds(name: &str, bit: &str) -> bool {
    let in_range = || {
        let (bus, range) = name.strip_suffix(']')?.rsplit_once('[')?;
        let (left, right) = range.split_once(':')?;
        let index = bit.strip_prefix(bus)?.strip_prefix('[')?.strip_suffix(']')?;
        let [left, right, index] = [left, right, index].map(|number| number.trim().parse::<u16>().ok());
        Some((left?.min(right?)..=left?.max(right?)).contains(&index?))
    };
    name == bit || in_range() == Some(true)
}
