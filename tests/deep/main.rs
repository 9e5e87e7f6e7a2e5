//! Designs with many rounds, which are decided only if a round's cost does not grow with those before it.

#[path = "../common/mod.rs"]
pub mod common;

mod firmware;
mod mapped;
mod moduli;
mod netlists;
mod paths;

use std::fs;
use std::process::Command;

use common::{Report, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A sandbox that holds the files of `sources`.
fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(format!("{ROOT}/tests/deep/sources")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), sandbox.root().join(entry.file_name())).unwrap();
    }
    sandbox
}

#[track_caller]
fn run_tool<'a>(sandbox: &Sandbox, program: &str, arguments: impl IntoIterator<Item = &'a str>) {
    let output = Command::new(program).args(arguments).current_dir(sandbox.root()).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test installs: {error}"));
    assert!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Asserts that the run came to its end, with a verdict for every cycle. An engine that fails here would run for
/// ever, which is all that the time limit is for.
#[track_caller]
fn decide(sandbox: &Sandbox, arguments: &str) -> Report {
    let report = sandbox.verify(&format!("{arguments} --timeout 5m")).report();
    assert!(report.json["end"]["complete"] == true && report.unknown_cycles().is_empty(), "{report}");
    assert!(report.findings().iter().all(|finding| finding["verdict"] == "leak"), "{report}");
    report
}
