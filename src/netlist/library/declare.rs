//! Declares library cells in Verilog, since the reader takes no instance of a module that it does not know.

use crate::base::error::{Result, bail, suggestion};
use crate::netlist::cells::{Pins, UNSET};
use crate::yosys::{Declaration, is_supply};

/// The first port of a cell whose library gives its pins no order. An instance that connects it is refused.
const BY_POSITION: &str = "aleak_by_position";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PinRole {
    Input,
    Output,
    /// An input that has this level if it is left out.
    Optional(bool),
    /// The pad of an I/O cell.
    Pad,
}

pub(super) struct DeclaredPin {
    pub name: String,
    pub width: usize,
    pub role: PinRole,
}

#[derive(Default)]
pub(super) struct Interface {
    pub pins: Vec<DeclaredPin>,
    /// Whether an instance may connect the pins by position.
    pub is_ordered: bool,
    pub parameters: Vec<String>,
}

impl Interface {
    /// Of two pins with one name, the first counts.
    pub fn add(&mut self, name: &str, width: usize, role: PinRole) {
        if self.pin(name).is_none() {
            self.pins.push(DeclaredPin { name: name.to_owned(), width, role });
        }
    }

    pub fn pin(&self, name: &str) -> Option<&DeclaredPin> {
        self.pins.iter().find(|pin| pin.name == name)
    }

    /// `supplies` are further pins, which a netlist may connect though the library leaves them out. `None` if Verilog
    /// cannot spell one of the names.
    pub fn declare(&self, name: &str, supplies: &[String]) -> Option<Declaration> {
        let is_spelt = |name: &str| !name.is_empty() && name.bytes().all(|letter| letter.is_ascii_graphic());
        if !is_spelt(name) || !self.pins.iter().all(|pin| is_spelt(&pin.name)) {
            return None;
        }
        let port = |DeclaredPin { name, width, role }: &DeclaredPin| match role {
            PinRole::Input => format!("input [{}:0] \\{name} ", width - 1),
            PinRole::Output => format!("output [{}:0] \\{name} ", width - 1),
            PinRole::Pad => format!("inout [{}:0] \\{name} ", width - 1),
            PinRole::Optional(level) => format!("input [{}:0] \\{name} = '{}", width - 1, u8::from(*level)),
        };
        let supplies = supplies.iter().filter(|supply| self.pin(supply).is_none());
        let ports: Vec<String> = ((!self.is_ordered).then(|| format!("output {BY_POSITION}")).into_iter())
            .chain(self.pins.iter().map(port))
            .chain(supplies.map(|supply| format!("input {supply} = '0")))
            .collect();
        let parameters: String =
            self.parameters.iter().map(|name| format!(" parameter {name} = \"{UNSET}\";")).collect();
        let verilog = format!("module \\{name} ({});{parameters} endmodule\n", ports.join(", "));
        Some(Declaration { name: name.to_owned(), verilog })
    }
}

/// A connection to a pin that the cell lacks means that the library is not the design's.
pub(super) fn check_pins<'a>(pins: &Pins, known: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    match pins.connected().find(|&pin| !known.clone().any(|known| known == pin) && !is_supply(pin)) {
        Some(pin) if pin.starts_with('$') || pin == BY_POSITION => {
            bail!("its pins are connected by position; connect them by name")
        }
        Some(pin) => bail!("the library's cell has no pin `{pin}`{}", suggestion(pin, known)),
        None => Ok(()),
    }
}
