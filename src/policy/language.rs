//! Tells what kind of input a file is.

use std::io::Read;
use std::path::Path;

use crate::base::error::{Error, Result};

/// Of a design's sources.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Verilog,
    Vhdl,
}

impl Language {
    /// By the file's extension.
    pub fn of(input: &Path) -> Option<Self> {
        let is_vhdl = ["vhd", "vhdl", "vho"].iter().any(|extension| has_extension(input, extension));
        is_vhdl.then_some(Self::Vhdl).or(is_verilog(input).then_some(Self::Verilog))
    }
}

pub(crate) fn is_firmware(input: &Path) -> Result<bool> {
    // It is read more than once, which would drain a pipe.
    if input.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Error::in_file(input, "is not a regular file; give a netlist, Verilog, VHDL or an ELF"));
    }
    let mut magic = Vec::new();
    let read = std::fs::File::open(input).and_then(|file| file.take(4).read_to_end(&mut magic));
    read.map_err(|cause| Error::in_file(input, cause))?;
    let firmware = magic == b"\x7fELF";
    if !firmware && has_extension(input, "elf") {
        return Err(Error::in_file(input, "is not an ELF file: it does not start with the ELF magic number"));
    }
    if has_extension(input, "toml") {
        return Err(Error::in_file(input, "give the netlist or the ELF here, and a policy with --policy"));
    }
    Ok(firmware)
}

pub(crate) fn is_verilog(input: &Path) -> bool {
    ["v", "sv", "vg", "gv", "vm", "f"].iter().any(|extension| has_extension(input, extension))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
