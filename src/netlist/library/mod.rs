//! The functions of library cells: from Liberty files, from Verilog models, or built in.

mod declare;
mod expression;
mod files;
mod fpga;
mod liberty;
mod liberty_pins;
mod liberty_table;
mod models;
mod nangate45;
mod standard;
mod state_table;
mod syntax;

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::cells::Pins;
use super::circuit::Circuit;
use super::names::NameTable;
use super::options::{CellFamily, LoadOptions};
use crate::base::error::{Error, Result, suggestion};
use crate::base::input::FileKind;
use crate::yosys::{CellLibrary, Declaration, Verilog};
use fpga::PrimitiveTable;
use models::Models;
use standard::{CellTable, StandardCell};

pub(super) struct Library {
    from_files: CellTable,
    nangate45: CellTable,
    primitives: PrimitiveTable,
    /// The models among a design's sources that stay cells.
    from_sources: CellTable,
}

impl Library {
    /// Verilog models see the macros and include folders of `verilog`.
    pub fn load(options: &LoadOptions, verilog: &Verilog) -> Result<Library> {
        Ok(Library {
            from_files: files::cells(&options.liberty, Models::new(&verilog.include, &verilog.define))?,
            nangate45: if options.cells == Some(CellFamily::Nangate45) {
                nangate45::cells()
            } else {
                CellTable::new()
            },
            primitives: options.cells.map(fpga::primitives).unwrap_or_default(),
            from_sources: CellTable::new(),
        })
    }

    /// Whether it has a function for this cell.
    pub fn knows(&self, kind: &str) -> bool {
        self.standard(kind).map_or_else(|| self.primitives.contains_key(kind), Result::is_ok)
    }

    /// A memory is lowered after all other cells, when it is known which of its pins are tied to constants.
    pub fn is_memory(&self, kind: &str) -> bool {
        self.primitives.get(kind).is_some_and(fpga::FpgaPrimitive::is_memory)
    }

    pub fn lower(&self, pins: &Pins, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
        match (self.standard(pins.kind()), self.primitives.get(pins.kind())) {
            (Some(Ok(cell)), _) => cell.lower(pins, circuit),
            (None, Some(primitive)) => primitive.lower(pins, circuit, names),
            _ => Err(self.lacks(pins.kind())),
        }
    }

    fn standard(&self, kind: &str) -> Option<&Result<StandardCell>> {
        let given =
            self.from_files.get(kind).or_else(|| self.nangate45.get(nangate45::without_strength(kind)));
        match (given, self.from_sources.get(kind)) {
            (Some(Err(_)), Some(own)) => Some(own),
            (None, _) if self.primitives.contains_key(kind) => None,
            (given, own) => given.or(own),
        }
    }
}

impl CellLibrary for Library {
    fn add_models(&mut self, files: &[PathBuf], verilog: &Verilog) -> Result<()> {
        let mut models = Models::new(&verilog.include, &verilog.define);
        for path in files {
            let text = FileKind::Design.lossy_text(path)?;
            if ["endprimitive", "endspecify", "`define", "`undef", "`include"]
                .iter()
                .any(|word| text.contains(word))
            {
                // The Verilog reader reports what is malformed, in better words.
                models
                    .add_file(path, &text)
                    .map(drop)
                    .or_else(|error| if error.is_limit() { Err(error) } else { Ok(()) })?;
            }
        }
        self.from_sources = models.cells_in_sources();
        Ok(())
    }

    fn declarations(&self, supplies: &[String]) -> Vec<Declaration> {
        let named =
            self.from_files.keys().chain(self.from_sources.keys()).chain(self.primitives.keys()).cloned();
        let names: BTreeSet<String> =
            named.chain(self.nangate45.keys().flat_map(|name| nangate45::with_strengths(name))).collect();
        let declare = |name: &String| match self.standard(name) {
            // The source declares it. If its model cannot be read, it must not be elaborated either.
            _ if self.from_sources.contains_key(name) => {
                Some(Declaration { name: name.clone(), verilog: String::new() })
            }
            Some(cell) => cell.as_ref().ok()?.interface().declare(name, supplies),
            None => self.primitives.get(name)?.interface.declare(name, &[]),
        };
        names.iter().filter_map(declare).collect()
    }

    fn lacks(&self, kind: &str) -> Error {
        let has = |family| fpga::primitives(family).contains_key(kind);
        let family = match self.standard(kind) {
            Some(Err(error)) => return error.clone(),
            _ if nangate45::cells().contains_key(nangate45::without_strength(kind)) => {
                Some(("a NanGate45 cell", "nangate45"))
            }
            _ if has(CellFamily::Xilinx) => Some(("a Xilinx primitive", "xilinx")),
            _ if has(CellFamily::Ice40) => Some(("an iCE40 primitive", "ice40")),
            _ => None,
        };
        let advice = match (family, fpga::why_missing(kind)) {
            (Some((cell, family)), _) => {
                format!(
                    "it looks like {cell}, so pass `--cells {family}`, or its library with `--liberty FILE`"
                )
            }
            (None, Some(reason)) => reason.to_owned(),
            (None, None) => format!(
                "add its module to the design, or give its function with `--liberty FILE` or `--cells`{}",
                suggestion(
                    kind,
                    self.from_files
                        .keys()
                        .chain(self.primitives.keys())
                        .map(String::as_str)
                        .collect::<BTreeSet<_>>()
                )
            ),
        };
        Error::new(format!("unknown cell type `{kind}`; {advice}"))
    }
}
