//! VHDL in, a netlist out.

use super::graph::Netlist;
use super::library::Library;
use super::options::LoadOptions;
use super::{build, json};
use crate::base::error::Result;
use crate::base::text::printable;
use crate::yosys::{self, Verilog, Vhdl};

const WARNINGS_SHOWN: usize = 10;

/// Synthesises VHDL with GHDL. Its warnings go to standard error.
pub(crate) fn from_vhdl(vhdl: &Vhdl, options: &LoadOptions) -> Result<Netlist> {
    let read = || {
        let synthesised = yosys::synthesise(vhdl, options.top.as_deref())?;
        for warning in synthesised.warnings.iter().take(WARNINGS_SHOWN) {
            eprintln!("warning: {}", printable(warning));
        }
        // GHDL has chosen the top, whose name may be spelt in another letter case.
        let options = LoadOptions { top: None, ..options.clone() };
        build::design(
            &json::parse(&synthesised.json)?,
            None,
            &Library::load(&options, &Verilog::default())?,
            &options,
        )
    };
    read().map_err(|error| error.within(vhdl.sources[vhdl.sources.len() - 1].display()))
}
