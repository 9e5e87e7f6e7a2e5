//! Reads the user's files, up to a size that no real one reaches. docs/commands.md states the limits.

use std::fs::File;
use std::io::{self, Read};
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

    /// The whole file, with text in UTF-16 turned into UTF-8. An error names the file.
    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        self.read_unnamed(path).map_err(|cause| Error::in_file(path, cause))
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
                return Ok(from_utf16(&bytes).map_or(bytes, String::into_bytes));
            }
        }
        Err(io::Error::other(format!("is too large: the limit for such a file is {most_mib} MiB")))
    }
}

/// The text that PowerShell's `>` writes. It keeps its byte-order mark.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().map(|&pair| unit(pair))).collect::<std::result::Result<_, _>>().ok()
}
