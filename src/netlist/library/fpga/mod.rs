//! The primitives of FPGAs, whose functions rest on their parameters.

mod array;
mod block_ram;
mod ice40;
mod lut_ram;
mod primitive;
mod xilinx;

use crate::netlist::options::CellFamily;
pub(super) use primitive::{FpgaPrimitive, PrimitiveTable};

pub(super) fn primitives(family: CellFamily) -> PrimitiveTable {
    match family {
        CellFamily::Nangate45 => PrimitiveTable::new(),
        CellFamily::Xilinx => [xilinx::primitives(), lut_ram::primitives(), block_ram::primitives()]
            .into_iter()
            .flatten()
            .collect(),
        CellFamily::Ice40 => ice40::primitives().into_iter().collect(),
    }
}

/// Advice for the hard blocks that have no model.
pub(super) fn why_missing(kind: &str) -> Option<&'static str> {
    let is = |starts: &[&str]| starts.iter().any(|start| kind.starts_with(start));
    if is(&["DSP48", "DSP58", "MULT18X18", "SB_MAC16"]) {
        Some("DSP blocks have no model; synthesise without them (`-max_dsp 0` in Vivado, `-nodsp` in Yosys)")
    } else if is(&["MMCM", "PLLE", "DCM_", "SB_PLL40", "SB_HFOSC", "SB_LFOSC"]) {
        Some("clock generators have no model; verify the module behind it, which has the clock as a port")
    } else {
        None
    }
}
