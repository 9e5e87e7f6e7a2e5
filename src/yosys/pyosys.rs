//! The pinned Yosys, which is the Python package `pyosys`: installs it on first use, and runs it in a child process.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Output;

use super::cache::Cache;
use super::process::{self, error_lines};
use super::python::Python;
use super::wheel::{self, Wheel};
use crate::base::error::{Error, Result};

pub(crate) const VERSION: &str = "0.70";

/// `sha256sum` of the `pyosys` wheel for each platform and Python.
const PYOSYS_HASHES: &str = include_str!("pyosys.sha256");

const RUN_SCRIPT: &str = "\
import sys
sys.path.insert(0, sys.argv[1])
from pyosys import libyosys
libyosys.Pass.call(libyosys.Design(), ['script', sys.argv[2]])";

/// Runs a Yosys script in `dir` and returns its log. The first use installs Yosys.
pub(crate) fn run(script: &str, dir: &Path) -> Result<String> {
    let output = run_python(RUN_SCRIPT, script, dir)?;
    let log = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(log);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!("Yosys failed ({}):\n{}", output.status, error_lines(&complaint, &log))))
}

/// The program's arguments are the folder of `pyosys` and a file that holds `script`.
pub(super) fn run_python(program: &str, script: &str, dir: &Path) -> Result<Output> {
    let python = Python::find()?;
    let installed = install(&Cache::open()?, &python)?;
    let cannot_write = |cause| Error::new(format!("cannot write a temporary Yosys script: {cause}"));
    let mut file =
        tempfile::Builder::new().prefix("aleak-").suffix(".ys").tempfile().map_err(cannot_write)?;
    writeln!(file, "{script}").map_err(cannot_write)?;
    let mut command = python.command();
    // `-I` keeps Python modules in `dir` and the user's environment out of the run.
    command.args(["-I", "-B", "-c", &[process::DIE_WITH_PARENT, program].concat()]);
    let output = process::output(command.args([&installed, file.path()]).current_dir(dir))
        .map_err(|cause| Error::in_file(dir, format!("cannot run Yosys here: {cause}")))?;
    crate::base::cancel::check().map(|()| output)
}

fn install(cache: &Cache, python: &Python) -> Result<PathBuf> {
    cache.entry(&format!("yosys/{VERSION}-{}", python.abi()), |folder| {
        let sha256 = PYOSYS_HASHES.lines().filter_map(|line| line.split(' ').next()).collect();
        let wheel = Wheel { name: "pyosys", version: VERSION, sha256 };
        let download = tempfile::tempdir_in(folder).map_err(|cause| Error::in_file(folder, cause))?;
        let file = wheel.download(python, download.path())?;
        wheel::unpack(&file, folder, |path| Some(path.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_in_the_given_folder_and_reports_errors_by_line() {
        let dir = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let write = |name, text| std::fs::write(dir.path().join(name), text).unwrap();
        write("good.sv", "module good(input logic a, output logic y); assign y = ~a; endmodule");
        write("bad.sv", "module bad(output logic y);\nassign y = missing; endmodule");
        assert!(run("read_slang good.sv\nstat", dir.path()).unwrap().contains("$not"));
        let message = run("read_slang bad.sv", dir.path()).unwrap_err().to_string();
        assert!(message.contains("bad.sv:2") && message.contains("missing"), "{message}");
    }
}
