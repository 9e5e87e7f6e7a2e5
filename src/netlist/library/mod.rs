//! The functions of library cells: from Liberty files, or built in.

mod declare;
mod expression;
mod liberty;
mod nangate45;
mod standard;
mod syntax;
mod xilinx;

use std::collections::BTreeSet;

use super::cells::Pins;
use super::circuit::Circuit;
use super::options::{CellFamily, LoadOptions};
use crate::base::error::{Error, Result, suggestion};
use crate::base::input::FileKind;
use crate::yosys::Declaration;
use standard::{CellTable, StandardCell};

pub(super) struct Library {
    family: Option<CellFamily>,
    built_in: CellTable,
    from_files: CellTable,
}

impl Library {
    pub fn load(options: &LoadOptions) -> Result<Library> {
        let mut from_files = CellTable::new();
        for path in &options.liberty {
            let cells = liberty::cells(&FileKind::Design.lossy_text(path)?);
            let cells = cells.map_err(|error| error.within(path.display()))?;
            from_files.extend(
                cells
                    .into_iter()
                    .map(|(name, cell)| (name, cell.map_err(|error| error.within(path.display())))),
            );
        }
        let built_in =
            if options.cells == Some(CellFamily::Nangate45) { nangate45::cells() } else { CellTable::new() };
        Ok(Library { family: options.cells, built_in, from_files })
    }

    pub fn knows(&self, kind: &str) -> bool {
        self.standard(kind).is_some() || (self.family == Some(CellFamily::Xilinx) && xilinx::knows(kind))
    }

    pub fn lower(&self, pins: &Pins, circuit: &mut Circuit) -> Result<()> {
        let kind = pins.kind();
        match self.standard(kind) {
            Some(cell) => cell.as_ref().map_err(Error::clone)?.lower(pins, circuit),
            None if self.knows(kind) => xilinx::lower(pins, circuit),
            None => Err(self.lacks(kind)),
        }
    }

    /// Why there is no function for a cell, and how to give one.
    pub fn lacks(&self, kind: &str) -> Error {
        let advice = match self.standard(kind) {
            Some(Err(error)) => return error.clone(),
            _ if nangate45::cells().contains_key(nangate45::without_strength(kind)) => {
                "it looks like a NanGate45 cell, so pass `--cells nangate45`, or its library with `--liberty FILE`".into()
            }
            _ if xilinx::knows(kind) => {
                "it looks like a Xilinx primitive, so pass `--cells xilinx`, or its library with `--liberty FILE`".into()
            }
            _ => format!(
                "add its module to the design, or give its function with `--liberty FILE`, `--cells nangate45` or \
                 `--cells xilinx`{}",
                suggestion(kind, self.from_files.keys().map(String::as_str))
            ),
        };
        Error::new(format!("unknown cell type `{kind}`; {advice}"))
    }

    /// Every cell that has a function.
    pub fn declarations(&self) -> Vec<Declaration> {
        let built_in = self.built_in.keys().flat_map(|name| nangate45::with_strengths(name));
        let primitives = xilinx::names().filter(|_| self.family == Some(CellFamily::Xilinx));
        let names: BTreeSet<String> =
            self.from_files.keys().cloned().chain(built_in).chain(primitives).collect();
        let declare = |name: &String| match self.standard(name) {
            Some(cell) => Some(cell.as_ref().ok()?.interface().declare(name)),
            None => Some(xilinx::interface(name)?.declare(name)),
        };
        // No name in Verilog holds a blank.
        names.iter().filter(|name| !name.contains(char::is_whitespace)).filter_map(declare).collect()
    }

    fn standard(&self, kind: &str) -> Option<&Result<StandardCell>> {
        self.from_files.get(kind).or_else(|| self.built_in.get(nangate45::without_strength(kind)))
    }
}
