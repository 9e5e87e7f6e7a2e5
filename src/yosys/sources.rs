//! Hands the user's files to the reader, and gives them their names back in what it says.
//!
//! The reader takes a path on its command line for a pattern, and looks for memory files in its working folder. So it
//! runs in an empty folder, and gets one file that includes each source, and a link to each include folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::input::FileKind;

/// The reader would take such a module for a black box, but its body is part of the design.
const CELL_MARK: &str = "`celldefine";

pub(super) struct Sources {
    _keep: tempfile::TempDir,
    /// The reader's working folder.
    pub folder: PathBuf,
    files: Vec<Source>,
    /// The names of the links in `folder`.
    pub include: Vec<String>,
}

struct Source {
    named: PathBuf,
    /// What the reader gets: the file, or a copy.
    read: PathBuf,
}

impl Sources {
    pub fn new(sources: &[PathBuf], include: &[PathBuf]) -> Result<Self> {
        let unwritable = |cause| Error::new(format!("cannot make a temporary folder: {cause}"));
        let keep = tempfile::tempdir().map_err(unwritable)?;
        let folder = keep.path().canonicalize().map_err(unwritable)?;
        let mut prepared = Self { _keep: keep, folder, files: Vec::new(), include: Vec::new() };
        sources.iter().try_for_each(|source| prepared.add_file(source))?;
        for folder in include {
            if !folder.is_dir() {
                return Err(Error::in_file(folder, "the include folder does not exist"));
            }
            prepared.add_folder(folder)?;
        }
        Ok(prepared)
    }

    fn add_file(&mut self, named: &Path) -> Result<()> {
        let bytes = FileKind::Design.read(named)?;
        let mut read = named.canonicalize().map_err(|cause| Error::in_file(named, cause))?;
        let (text, _) = crate::base::input::decode(&bytes);
        // The reader takes only plain UTF-8, and these characters cannot stand in an `include.
        let needs_copy = text.as_bytes() != bytes
            || text.contains(CELL_MARK)
            || read.to_str().is_none_or(|path| path.contains(['"', '\\', '\n', '\r']));
        if needs_copy {
            self.add_folder(read.parent().unwrap_or(&read))?;
            read = self.write(&format!("source{}", self.files.len()), &text.replace(CELL_MARK, ""))?;
        }
        if self.files.iter().all(|file| file.read != read) {
            self.files.push(Source { named: named.to_owned(), read });
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let link = format!("include{}", self.include.len());
        let linked = folder
            .canonicalize()
            .and_then(|target| std::os::unix::fs::symlink(target, self.folder.join(&link)));
        self.include.push(link);
        linked.map_err(|cause| Error::in_file(folder, cause))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(|cause| Error::in_file(&path, cause))?;
        Ok(path)
    }

    pub fn has_plain_verilog(&self) -> bool {
        self.files.iter().any(|file| !is_system_verilog(&file.named))
    }

    /// Verilog that includes each source. With `old_keywords`, names such as `do` are free in plain Verilog.
    pub fn listing(&self, old_keywords: bool) -> String {
        let include = |Source { named, read }: &Source| match old_keywords && !is_system_verilog(named) {
            true => {
                format!("`begin_keywords \"1364-2005\"\n`include \"{}\"\n`end_keywords\n", read.display())
            }
            false => format!("`include \"{}\"\n", read.display()),
        };
        self.files.iter().map(include).collect()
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
            |file: &Source| Some(file.named.with_file_name(path.strip_prefix(file.read.parent()?).ok()?));
        self.files.iter().filter_map(beside).find(|named| named.exists()).unwrap_or(path)
    }
}

fn is_system_verilog(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sv"))
}
