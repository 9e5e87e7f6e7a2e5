//! Yosys JSON or Verilog in, a sorted graph of one-bit gates out. Knows no secrets.
//!
//! `json` parses, `flatten` expands the hierarchy, `lower` turns each leaf cell into gates (with `cells` for Yosys's
//! cells and `library` for all others), `clock` takes the clock out, and `import` numbers the nets. `build` runs
//! these steps in order.

mod binary;
mod build;
mod cells;
mod circuit;
mod clock;
mod constants;
mod flatten;
mod gate;
mod graph;
mod import;
mod json;
mod library;
mod link;
mod locate;
mod lower;
mod names;
mod options;
mod order;
mod patterns;
mod signals;
#[cfg(test)]
mod tests;
mod undefined;
mod verilog;
mod vhdl;
mod wording;
mod words;

use std::path::Path;

use crate::base::error::Result;
use crate::base::input::{FileKind, decode};
pub(crate) use crate::yosys::{Verilog, Vhdl};
pub(crate) use gate::{Gate, Net, Register, Signal};
pub(crate) use graph::{Location, Netlist};
use library::Library;
pub(crate) use link::{Link, link};
pub(crate) use options::{CellFamily, LoadOptions};
pub(crate) use verilog::from_verilog;
pub(crate) use vhdl::from_vhdl;

/// Reads a Yosys JSON file.
pub(crate) fn load(path: &Path, options: &LoadOptions) -> Result<Netlist> {
    let library = Library::load(options, &Verilog::default())?;
    let bytes = FileKind::Design.map(path)?;
    let (json, _) = decode(&bytes);
    let netlist =
        json::parse(json.as_bytes()).and_then(|design| build::design(&design, None, &library, options));
    netlist.map_err(|error| error.within(path.display()))
}

/// Reads Yosys JSON. The caller adds the file's name to an error.
#[cfg(test)]
fn from_json(json: &[u8], options: &LoadOptions) -> Result<Netlist> {
    build::design(&json::parse(json)?, None, &Library::load(options, &Verilog::default())?, options)
}
