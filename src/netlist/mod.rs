//! Yosys JSON in, a levelled graph of one-bit gates out. Knows no secrets.

mod binary;
mod build;
mod cells;
mod circuit;
mod clock;
mod flatten;
mod graph;
mod json;
mod library;
mod link;
mod locate;
mod names;
mod order;
mod patterns;
mod signals;
#[cfg(test)]
mod tests;
mod undefined;
mod verilog;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::input::FileKind;
pub(crate) use crate::yosys::Verilog;
pub(crate) use graph::*;
use library::Library;
pub(crate) use link::{Link, link};
pub(crate) use patterns::glob;
pub(crate) use verilog::from_verilog;

/// A family of library cells whose functions are built in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CellFamily {
    Nangate45,
    Xilinx,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct LoadOptions {
    /// By default the only or the marked top module.
    pub top: Option<String>,
    /// By default the one input that clocks registers.
    pub clock: Option<String>,
    /// Every place that the user drives. Those on inner nets are cut from their drivers and join
    /// [`Netlist::inputs`]; those on input ports change nothing.
    pub cuts: Vec<String>,
    /// Where the user wrote a cut, for messages.
    pub cut_origins: BTreeMap<String, String>,
    pub cells: Option<CellFamily>,
    pub liberty: Vec<PathBuf>,
}

/// Reads a Yosys JSON file.
pub(crate) fn load(path: &Path, options: &LoadOptions) -> Result<Netlist> {
    let library = Library::load(options)?;
    let json = FileKind::Design.read(path)?;
    let netlist = json::parse(&json).and_then(|design| build::design(&design, None, &library, options));
    netlist.map_err(|error| error.within(path.display()))
}

/// Reads Yosys JSON. The caller adds the file's name to an error.
#[cfg(test)]
fn from_json(json: &[u8], options: &LoadOptions) -> Result<Netlist> {
    build::design(&json::parse(json)?, None, &Library::load(options)?, options)
}

/// Lists the first few of many names in a message.
fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
