//! Causes, report formats and baselines, through the command line.

#[path = "../common/mod.rs"]
pub mod common;
#[path = "../contract/program.rs"]
pub mod program;

mod baseline;
mod causes;
mod designs;
mod formats;
mod page;
mod summary;
mod traces;

use std::process::Command;

use common::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The standard output of a tool that must succeed.
#[track_caller]
fn tool(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(sandbox.root()).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test installs: {error}"));
    assert!(output.status.success(), "{program} {arguments:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
