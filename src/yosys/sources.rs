//! Hands the user's files to the reader, and gives them their names back in what it says.
//!
//! The reader takes a path on its command line for a pattern, and looks for memory files in its working folder. So it
//! runs in an empty folder, and gets one file that includes each source, and a link to each folder that it may search.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::inputs::Verilog;
use super::{rewrite, scan};
use crate::base::error::{Error, Result};
use crate::base::input::{FileKind, decode};

pub(super) struct Sources {
    _keep: tempfile::TempDir,
    /// The reader's working folder.
    pub folder: PathBuf,
    files: Vec<Source>,
    /// The user's name for each folder that has a link, and its real path.
    folders: Vec<(PathBuf, PathBuf)>,
    /// The names of the links to the folders with headers, and to those with modules.
    pub include: Vec<String>,
    pub libraries: Vec<String>,
    pub marked_tops: Vec<String>,
    pub yosys_cells: BTreeSet<String>,
    pub supply_pins: BTreeSet<String>,
}

struct Source {
    named: PathBuf,
    real: PathBuf,
    /// What the reader gets: the file, or a copy.
    read: PathBuf,
    /// Its modules count only where the design uses them.
    is_library: bool,
    has_models: bool,
}

/// Whether `text` looks like a foundry's cell models.
fn has_models(text: &str) -> bool {
    ["`celldefine", "endprimitive", "endspecify"].iter().any(|word| text.contains(word))
}

impl Sources {
    pub fn new(verilog: &Verilog) -> Result<Self> {
        let unwritable = |cause| Error::new(format!("cannot make a temporary folder: {cause}"));
        let keep = tempfile::tempdir().map_err(unwritable)?;
        let mut prepared = Self {
            folder: keep.path().canonicalize().map_err(unwritable)?,
            _keep: keep,
            files: Vec::new(),
            folders: Vec::new(),
            include: Vec::new(),
            libraries: Vec::new(),
            marked_tops: Vec::new(),
            yosys_cells: BTreeSet::new(),
            supply_pins: BTreeSet::new(),
        };
        verilog.sources.iter().try_for_each(|source| prepared.add_file(source, false))?;
        verilog.library_files.iter().try_for_each(|source| prepared.add_file(source, true))?;
        for (folders, kind) in [(&verilog.include, "include"), (&verilog.library_folders, "library")] {
            for folder in folders {
                if !folder.is_dir() {
                    return Err(Error::in_file(folder, format!("the {kind} folder does not exist")));
                }
                let link = prepared.add_folder(folder)?;
                prepared.libraries.extend((kind == "library").then_some(link));
            }
        }
        Ok(prepared)
    }

    pub fn add_file(&mut self, named: &Path, is_library: bool) -> Result<()> {
        let bytes = FileKind::Design.read(named)?;
        let real = named.canonicalize().map_err(|cause| Error::in_file(named, cause))?;
        if self.files.iter().any(|file| file.real == real) {
            return Ok(());
        }
        let (text, _) = decode(&bytes);
        self.marked_tops.extend(if is_library { Vec::new() } else { scan::marked_tops(&text) });
        self.yosys_cells.extend(scan::yosys_cells(&text).map(str::to_owned));
        self.supply_pins.extend(scan::supply_pins(&text).map(str::to_owned));
        let respelt = rewrite::for_reader(&text);
        let mut read = real.clone();
        // The reader takes only plain UTF-8, and these characters cannot stand in an `include.
        if respelt.as_bytes() != bytes
            || real.to_str().is_none_or(|path| path.contains(['"', '\\', '\n', '\r']))
        {
            self.add_folder(real.parent().unwrap_or(&real))?;
            read = self.write(&format!("source{}", self.files.len()), &respelt)?;
        }
        self.files.push(Source {
            named: named.to_owned(),
            real,
            read,
            is_library,
            has_models: has_models(&text),
        });
        Ok(())
    }

    /// Whether a file that the reader found in a library folder is read right only through [`Sources::add_file`].
    pub fn needs_preparing(named: &Path) -> Result<bool> {
        let bytes = FileKind::Design.read(named)?;
        let (text, _) = decode(&bytes);
        Ok(has_models(&text) || rewrite::for_reader(&text).as_bytes() != bytes)
    }

    /// Keeps the unused cells of a library from being checked, or taken for top modules. Returns whether there were any.
    pub fn treat_models_as_library(&mut self) -> bool {
        let has_source =
            |has_models| self.files.iter().any(|file| !file.is_library && file.has_models == has_models);
        let changes = has_source(true) && has_source(false);
        self.files.iter_mut().for_each(|file| file.is_library |= changes && file.has_models);
        changes
    }

    /// The user's names for the files so far.
    pub fn named(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| file.named.clone()).collect()
    }

    /// Any folder serves for headers.
    fn add_folder(&mut self, folder: &Path) -> Result<String> {
        let link = format!("include{}", self.include.len());
        let real = folder.canonicalize().map_err(|cause| Error::in_file(folder, cause))?;
        std::os::unix::fs::symlink(&real, self.folder.join(&link))
            .map_err(|cause| Error::in_file(folder, cause))?;
        self.include.push(link.clone());
        self.folders.push((folder.to_owned(), real));
        Ok(link)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(|cause| Error::in_file(&path, cause))?;
        Ok(path)
    }

    pub fn has_plain_verilog(&self) -> bool {
        self.files.iter().any(|file| !is_system_verilog(&file.named))
    }

    /// Verilog that includes each source, or each library file. With `old_keywords`, names such as `do` are free in
    /// plain Verilog.
    pub fn listing(&self, is_library: bool, old_keywords: bool) -> String {
        let include = |Source { named, read, .. }: &Source| match old_keywords && !is_system_verilog(named) {
            true => {
                format!("`begin_keywords \"1364-2005\"\n`include \"{}\"\n`end_keywords\n", read.display())
            }
            false => format!("`include \"{}\"\n", read.display()),
        };
        self.files.iter().filter(|file| file.is_library == is_library).map(include).collect()
    }

    /// The user's name for a file, given the reader's.
    pub fn name(&self, spelt: &str) -> PathBuf {
        let mut path = PathBuf::new();
        for part in self.folder.join(spelt).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        let path = path.canonicalize().unwrap_or(path);
        if let Some(file) = self.files.iter().find(|file| file.read == path) {
            return file.named.clone();
        }
        let beside =
            |file: &Source| Some(file.named.with_file_name(path.strip_prefix(file.real.parent()?).ok()?));
        let inside = |(named, real): &(PathBuf, PathBuf)| Some(named.join(path.strip_prefix(real).ok()?));
        let mut candidates =
            self.files.iter().filter_map(beside).chain(self.folders.iter().filter_map(inside));
        candidates.find(|named| named.exists()).unwrap_or(path)
    }
}

fn is_system_verilog(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sv"))
}
