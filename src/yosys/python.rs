//! Finds the Python that downloads wheels and hosts Yosys.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::base::error::{Result, bail};

/// The versions of Python 3 that the pinned Yosys has wheels for.
const MINOR_VERSIONS: RangeInclusive<u32> = 10..=14;

const DESCRIBE: &str = "\
import sys, sysconfig
print(sys.version_info[1])
print('%s-%s' % (sysconfig.get_config_var('SOABI'), sysconfig.get_platform()))
print(sys.executable)";

pub(super) struct Python {
    /// The interpreter itself: a version manager's shim picks by working folder, which we change.
    executable: PathBuf,
    minor_version: u32,
    abi: String,
}

impl Python {
    /// `ALEAK_PYTHON`, or else the first suitable interpreter on the path.
    pub fn find() -> Result<Self> {
        let candidates: Vec<OsString> = match std::env::var_os("ALEAK_PYTHON").filter(|name| !name.is_empty())
        {
            Some(chosen) => vec![chosen],
            None => std::iter::once("python3".to_owned())
                .chain(MINOR_VERSIONS.rev().map(|minor| format!("python3.{minor}")))
                .map(OsString::from)
                .collect(),
        };
        let mut problem = format!("`{}` cannot be run", candidates[0].display());
        for python in candidates.iter().filter_map(|name| Self::describe(name)) {
            if MINOR_VERSIONS.contains(&python.minor_version) {
                return Ok(python);
            }
            problem = format!("{} is Python 3.{}", python.executable.display(), python.minor_version);
        }
        bail!(
            "building a netlist needs Python 3.{} to 3.{} with pip, but {problem}. Install it (on Debian or \
             Ubuntu: `apt install python3 python3-pip`), or set ALEAK_PYTHON to the interpreter",
            MINOR_VERSIONS.start(),
            MINOR_VERSIONS.end()
        )
    }

    fn describe(name: &OsStr) -> Option<Self> {
        let output = Command::new(name).args(["-I", "-c", DESCRIBE]).stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        let mut lines = text.lines();
        let minor_version = lines.next()?.parse().ok()?;
        Some(Self { minor_version, abi: lines.next()?.to_owned(), executable: lines.next()?.into() })
    }

    /// Differs between interpreters that cannot load each other's native modules.
    pub fn abi(&self) -> &str {
        &self.abi
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        command.stdin(Stdio::null());
        command
    }
}
