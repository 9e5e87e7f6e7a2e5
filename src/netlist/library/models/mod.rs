//! Reads a foundry's Verilog models as a cell library.
//!
//! Such a model is a few gate primitives and table primitives between one-bit nets, wrapped in timing checks that
//! synthesis tools do not read. `preprocess` and `parse` turn the files into definitions, and `inline` turns each
//! definition into the same [`StandardCell`](super::standard::StandardCell) that its Liberty entry would give.

mod cursor;
mod inline;
mod parse;
mod preprocess;
mod primitive;

use std::path::{Path, PathBuf};

use super::standard::{CellTable, StandardCell};
use crate::base::error::Result;
use parse::Definitions;
use preprocess::Preprocessor;

/// The definitions of several files, which share their macros.
pub(super) struct Models {
    preprocessor: Preprocessor,
    definitions: Definitions,
}

impl Models {
    /// `define` holds `NAME` or `NAME=VALUE`.
    pub fn new(include: &[PathBuf], define: &[String]) -> Self {
        Self { preprocessor: Preprocessor::new(include, define), definitions: Definitions::new() }
    }

    /// Returns how many modules and primitives the file has.
    pub fn add_file(&mut self, path: &Path, text: &str) -> Result<usize> {
        parse::definitions(&self.preprocessor.run(path, text)?, &mut self.definitions)
    }

    /// Every module and primitive.
    pub fn cells(&self) -> CellTable {
        self.definitions.keys().map(|name| (name.clone(), self.cell(name))).collect()
    }

    /// The definitions among a design's sources that the Verilog reader cannot elaborate: the primitives, and the
    /// flip-flops and latches with timing checks. All other modules are part of the design.
    pub fn cells_in_sources(&self) -> CellTable {
        let cell = |(name, definition): (&String, &parse::ModelDefinition)| {
            let is_table = definition.is_primitive;
            if !is_table && !definition.has_timing {
                return None;
            }
            let cell = self.cell(name);
            let stores = cell.as_ref().is_ok_and(|cell| !cell.storage.is_empty());
            (is_table || stores || definition.has_delayed_nets).then(|| (name.clone(), cell))
        };
        self.definitions.iter().filter_map(cell).collect()
    }

    fn cell(&self, name: &str) -> Result<StandardCell> {
        let place = &self.definitions[name].place;
        inline::cell(name, &self.definitions).map_err(|error| error.within(format!("{place}: cell `{name}`")))
    }
}
