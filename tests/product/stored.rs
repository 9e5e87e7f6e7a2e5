//! Files in each version of each stored format still open.
//!
//! Those in `stored/` stand for the files that users have, so they are never edited or made again. A new
//! version of a format adds a file.

use serde_json::Value;

use crate::common::Sandbox;
use crate::fixtures::project;
use crate::marks::assert_values_were_read;

/// Laid out as in the project, since the sample names its netlist by a relative path.
pub fn stored_files() -> Sandbox {
    let sandbox = Sandbox::new();
    let stored = project("tests/product/stored").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let stored = stored.map(|name| format!("{STORED}/{}", name.display()));
    stored.chain([NETLIST.to_owned()]).for_each(|path| sandbox.copy_in(&path, &path));
    sandbox
}

pub const STORED: &str = "tests/product/stored";
pub const NETLIST: &str = "netlists/dom_and/dom_and.json";

/// Whether `new` has all that `old` has. A later release may add keys.
fn extends(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| extends(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| extends(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn policies_and_marks() {
    let sandbox = stored_files();
    let report = sandbox.verify(&format!("{NETLIST} --policy {STORED}/netlist-1.aleak.toml")).report();
    report.assert_verdict("secure").assert_mentions("transition", "xor");
    assert_eq!([report.output("c"), report.output("second")], ["05", "00"]);

    let report =
        sandbox.verify(&format!("{STORED}/marks-1.elf --policy {STORED}/firmware-1.aleak.toml")).report();
    // The program never reads these two secrets, and nothing else stands between it and a proof.
    assert_values_were_read(
        report.assert_verdict("unknown").assert_mentions("findings", "`spare`, `spilt` is used"),
    );
    assert_eq!(report.findings().len(), 1);
    assert_eq!(report.output("stored").len(), 16);
}

#[test]
fn a_sample_and_a_profile() {
    let sandbox = stored_files();
    sandbox.run(&format!("suite {STORED}")).assert_prints(0, &["2 of 2 runs"]);
    sandbox.run(&format!("cpu export {STORED}/profile-1.toml --profile copy")).assert_prints(0, &[]);
    assert_eq!(sandbox.read("copy/stored/profile.toml"), sandbox.read(&format!("{STORED}/profile-1.toml")));
}

#[test]
fn a_baseline_still_accepts_its_leak() {
    let sandbox = stored_files();
    let design = project("netlists/dom_and/dom_and_leaky.json").display().to_string();
    let outcome = sandbox.aleak(&["verify", &design, "--baseline", &format!("{STORED}/baseline-1.toml")]);
    outcome.assert_prints(0, &["0 new leaks"]);
}

#[test]
fn reports_lose_nothing_and_a_later_version_is_refused_by_number() {
    let sandbox = stored_files();
    for (name, status) in [("report-1.json", 1), ("suite-report-1.json", 0)] {
        let path = format!("{STORED}/{name}");
        sandbox.run(&format!("merge {path} --json again.json")).assert_prints(status, &[]);
        let (mut old, again) = (sandbox.read_json(&path), sandbox.read_json("again.json"));
        assert!(extends(&again, &old), "{again:#}");
        old["version"] = 99.into();
        sandbox.write("later.json", old.to_string());
        sandbox.run("merge later.json").assert_refused(&["later.json", "not version 99"]);
    }
}
