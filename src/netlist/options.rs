//! What the user says about how to read a design.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// A family of library cells whose functions are built in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CellFamily {
    Nangate45,
    Xilinx,
    Ice40,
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
    /// Liberty files and Verilog models.
    pub liberty: Vec<PathBuf>,
}
