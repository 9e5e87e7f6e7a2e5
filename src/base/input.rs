//! Reads the user's files, up to a size that no real one reaches. docs/commands.md states the limits.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use crate::base::error::{Error, Result};

/// What a file is meant to hold, which bounds its size.
#[derive(Debug, Clone, Copy)]
pub(crate) enum FileKind {
    /// A policy, a sample or a CPU profile.
    Toml,
    /// An ELF file, assembly, a report or a baseline.
    Large,
    /// A netlist, a cell library or Verilog.
    Design,
}

/// A pipe or a device has no size to check beforehand, and may never end.
const MOST_STREAMED_MIB: u64 = 256;

impl FileKind {
    fn most_mib(self) -> u64 {
        match self {
            Self::Toml => 16,
            Self::Large => 1 << 10,
            Self::Design => 4 << 10,
        }
    }

    /// The bytes of the whole file. An error names the file.
    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        self.read_unnamed(path).map_err(|cause| Error::in_file(path, cause))
    }

    pub fn most_bytes(self) -> u64 {
        self.most_mib() << 20
    }

    /// The same bytes as [`FileKind::read`] gives, mapped into memory where they are in a regular file.
    pub fn map(self, path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>> {
        if !path
            .metadata()
            .is_ok_and(|found| found.is_file() && (1..=self.most_bytes()).contains(&found.len()))
        {
            return Ok(Box::new(self.read(path)?));
        }
        // SAFETY: aleak never writes to its inputs, and no other program may while it loads them.
        let mapped = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        Ok(Box::new(mapped.map_err(|cause| Error::in_file(path, cause))?))
    }

    /// The whole file as text. Fails on bytes that are no characters.
    pub fn text(self, path: &Path) -> Result<String> {
        match decode(&self.read(path)?) {
            (text, false) => Ok(text.into_owned()),
            (_, true) => Err(Error::in_file(path, "is not text in UTF-8 or UTF-16")),
        }
    }

    /// For Verilog and the like, whose comments are often in an older encoding.
    pub fn lossy_text(self, path: &Path) -> Result<String> {
        Ok(decode(&self.read(path)?).0.into_owned())
    }

    /// For a caller that names the file itself.
    pub fn read_unnamed(self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let found = file.metadata()?;
        let most_mib = if found.is_file() { self.most_mib() } else { self.most_mib().min(MOST_STREAMED_MIB) };
        let most = most_mib << 20;
        let mut bytes = Vec::new();
        if found.len() <= most {
            bytes.try_reserve_exact(found.len() as usize)?;
            if file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most {
                return Ok(bytes);
            }
        }
        Err(io::Error::other(format!("is too large: the limit for such a file is {most_mib} MiB")))
    }
}

/// The one place where a text file's bytes become text: UTF-8, or UTF-16 by its byte-order mark, which is dropped.
/// Also tells whether some bytes were no characters, and were replaced. Valid UTF-8 is not copied.
pub(crate) fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
    (text, is_lossy)
}
