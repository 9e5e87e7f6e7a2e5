//! Declares library cells in Verilog, since the reader takes no instance of a module that it does not know.

use crate::base::error::{Result, bail, suggestion};
use crate::netlist::cells::Pins;
use crate::yosys::Declaration;

/// The first port of each cell. A library gives its pins no order, so an instance that connects this one is refused.
pub(super) const BY_POSITION: &str = "aleak_by_position";

#[derive(Default)]
pub(super) struct Interface<'a> {
    /// Each with its width.
    pub inputs: Vec<(&'a str, usize)>,
    pub outputs: Vec<(&'a str, usize)>,
    /// Power pins and the like, which may stay open.
    pub optional: Vec<&'a str>,
    /// Each with its default.
    pub parameters: Vec<(String, u8)>,
}

impl Interface<'_> {
    pub fn declare(&self, name: &str) -> Declaration {
        let port =
            |direction, &(pin, width): &(&str, usize)| format!(", {direction} [{}:0] \\{pin} ", width - 1);
        let ports: String = (self.inputs.iter().map(|pin| port("input", pin)))
            .chain(self.outputs.iter().map(|pin| port("output", pin)))
            .chain(self.optional.iter().map(|pin| format!(", input \\{pin} = 1'b0")))
            .collect();
        let parameters: String =
            self.parameters.iter().map(|(name, default)| format!(" parameter {name} = {default};")).collect();
        let verilog = format!("module \\{name} (output {BY_POSITION}{ports});{parameters} endmodule\n");
        Declaration { name: name.to_owned(), verilog }
    }
}

/// A connection to a pin that the cell lacks means that the library is not the design's.
pub(super) fn check_pins<'a>(pins: &Pins, known: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    match pins.connected().find(|&pin| !known.clone().any(|known| known == pin)) {
        Some(pin) if pin.starts_with('$') || pin == BY_POSITION => {
            bail!("its pins are connected by position; connect them by name")
        }
        Some(pin) => bail!("the library's cell has no pin `{pin}`{}", suggestion(pin, known)),
        None => Ok(()),
    }
}
