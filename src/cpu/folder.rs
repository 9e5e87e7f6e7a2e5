//! The files of a profile, from the binary or from disk.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use crate::base::error::{Error, Result, bail, suggestion};
use crate::base::input::FileKind;

const PROFILE_FILE: &str = "profile.toml";

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/cpus");

/// Contents by path from the profile's folder.
pub(super) type Files = BTreeMap<PathBuf, Vec<u8>>;

pub(super) struct Folder {
    /// The profile itself: on disk, or else within `cpus/`.
    pub profile: PathBuf,
    is_built_in: bool,
}

pub(super) fn built_in_names() -> Vec<&'static str> {
    let profiles = BUILT_IN.dirs().filter(|dir| dir.contains(dir.path().join(PROFILE_FILE)));
    let mut names: Vec<_> = profiles.filter_map(|dir| dir.path().to_str()).collect();
    names.sort_unstable();
    names
}

impl Folder {
    /// A built-in name wins over a folder of that name, which `./name` reaches.
    pub fn find(name_or_path: &str) -> Result<Self> {
        let names = built_in_names();
        let is_built_in = names.contains(&name_or_path);
        let path = Path::new(name_or_path);
        if !is_built_in && !path.exists() {
            bail!(
                "`{name_or_path}` is neither a built-in CPU ({}) nor the path of a profile{}",
                names.join(", "),
                suggestion(name_or_path, names.iter().copied())
            );
        }
        let profile = if is_built_in || path.is_dir() { path.join(PROFILE_FILE) } else { path.to_owned() };
        Ok(Self { profile, is_built_in })
    }

    pub fn profile_text(&self) -> Result<String> {
        let bytes = match BUILT_IN.get_file(&self.profile).filter(|_| self.is_built_in) {
            Some(file) => file.contents().to_vec(),
            None => {
                FileKind::Toml.read_unnamed(&self.profile).map_err(|cause| Error::new(cause.to_string()))?
            }
        };
        String::from_utf8(plain_text(bytes)).map_err(|_| Error::new("a profile must be TOML in UTF-8"))
    }

    /// Adds the file `name`, or all that is in the folder `name`.
    pub fn collect(&self, name: &Path, files: &mut Files) -> Result<()> {
        let base = self.profile.parent().unwrap_or(Path::new(""));
        if !self.is_built_in {
            return collect_from_disk(&base.join(name), name, files);
        }
        let path = name.strip_prefix("..").map_or_else(|_| base.join(name), Path::to_owned);
        let entry = BUILT_IN.get_entry(path).ok_or_else(|| Error::in_file(name, "no such built-in file"))?;
        collect_built_in(entry, name, files);
        Ok(())
    }
}

fn collect_built_in(entry: &DirEntry, name: &Path, files: &mut Files) {
    match entry {
        DirEntry::File(file) => drop(files.insert(name.to_owned(), plain_text(file.contents().to_vec()))),
        DirEntry::Dir(dir) => {
            for child in dir.entries() {
                collect_built_in(child, &name.join(child.path().file_name().unwrap_or_default()), files);
            }
        }
    }
}

fn collect_from_disk(path: &Path, name: &Path, files: &mut Files) -> Result<()> {
    let unreadable = |cause| Error::in_file(path, cause);
    if !path.is_dir() {
        files.insert(name.to_owned(), plain_text(FileKind::Design.read(path)?));
        return Ok(());
    }
    for child in fs::read_dir(path).map_err(unreadable)? {
        let child = child.map_err(unreadable)?.file_name();
        // A checkout's `.git` and an editor's swap files would change the cache key.
        if !child.as_encoded_bytes().starts_with(b".") {
            collect_from_disk(&path.join(&child), &name.join(&child), files)?;
        }
    }
    Ok(())
}

/// Drops a byte-order mark and CRLF from text, and leaves other content alone.
pub(super) fn plain_text(bytes: Vec<u8>) -> Vec<u8> {
    match crate::base::input::decode(&bytes) {
        (text, false) => text.replace("\r\n", "\n").into_bytes(),
        (_, true) => bytes,
    }
}

/// `path` without `.` and `..`, so that it cannot lead out of the folder that it is joined to.
pub(super) fn confined(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

pub(super) fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(path, content))
        .map_err(|cause| Error::in_file(path, cause))
}
