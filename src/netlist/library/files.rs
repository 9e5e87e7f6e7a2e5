//! Reads the files of a cell library: Liberty or Verilog models, each plain or gzipped.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use hashbrown::{HashMap, HashSet};

use super::liberty;
use super::models::Models;
use super::standard::{CellTable, StandardCell};
use crate::base::error::{Error, Result};
use crate::base::input::{FileKind, decode};

/// The cells of all `paths`. Where Liberty and Verilog both define a cell, Liberty counts.
pub(super) fn cells(paths: &[PathBuf], mut models: Models) -> Result<CellTable> {
    let mut merged = LibertyCells::default();
    for path in paths {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit('.').next() {
            Some("v" | "sv" | "vh" | "udp") => {
                if models.add_file(path, &text(path)?)? == 0 {
                    return Err(Error::in_file(
                        path,
                        "has no `module` or `primitive`, so it is no library of Verilog models",
                    ));
                }
            }
            Some("db") => {
                return Err(Error::in_file(
                    path,
                    "is a compiled library; give the Liberty file that it was made from",
                ));
            }
            _ => merged.add_file(path)?,
        }
    }
    let mut cells = models.cells();
    for (name, (cell, _)) in merged.cells {
        if cell.is_ok() || merged.disputed.contains(&name) || !cells.get(&name).is_some_and(Result::is_ok) {
            cells.insert(name, cell);
        }
    }
    Ok(cells)
}

fn text(path: &Path) -> Result<String> {
    let mut bytes = FileKind::Design.read(path)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let (mut plain, most) = (Vec::new(), FileKind::Design.most_bytes());
        let unpacked = MultiGzDecoder::new(&bytes[..]).take(most + 1).read_to_end(&mut plain);
        if unpacked.map_err(|cause| Error::in_file(path, format!("cannot unpack it: {cause}")))? as u64 > most
        {
            return Err(Error::in_file(
                path,
                format!("is too large: it unpacks to more than {} MiB", most >> 20),
            ));
        }
        bytes = plain;
    }
    Ok(decode(&bytes).0.into_owned())
}

#[derive(Default)]
struct LibertyCells {
    /// Each with its file.
    cells: HashMap<String, (Result<StandardCell>, PathBuf)>,
    /// The cells that have two different functions.
    disputed: HashSet<String>,
}

impl LibertyCells {
    fn add_file(&mut self, first: &Path) -> Result<()> {
        let (mut pending, mut seen) = (vec![first.to_owned()], HashSet::new());
        while let Some(path) = pending.pop() {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let file = liberty::read(&text(&path)?).map_err(|error| error.within(path.display()))?;
            if path == first && !file.is_library {
                return Err(Error::in_file(first, "no `library` group: this is not a Liberty file"));
            }
            pending.extend(file.includes.iter().map(|name| path.parent().unwrap_or(&path).join(name)));
            for (name, cell) in file.cells {
                self.add(name, cell.map_err(|error| error.within(path.display())), &path);
            }
        }
        Ok(())
    }

    /// The corners of one library define each cell alike.
    fn add(&mut self, name: String, cell: Result<StandardCell>, path: &Path) {
        let cell = match (self.cells.get(&name), cell) {
            _ if self.disputed.contains(&name) => return,
            (Some((Ok(first), origin)), Ok(second)) if !first.is_same_as(&second) => {
                self.disputed.insert(name.clone());
                let (first, second) = (origin.display(), path.display());
                Err(Error::new(format!(
                    "{first} and {second} give the cell `{name}` different functions; pass only one"
                )))
            }
            (Some((Ok(_), _)), _) => return,
            (_, cell) => cell,
        };
        self.cells.insert(name, (cell, path.to_owned()));
    }
}
