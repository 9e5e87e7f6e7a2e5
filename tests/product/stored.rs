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
    let files = project(STORED).read_dir().unwrap().map(Result::unwrap).filter(|it| it.path().is_file());
    let stored = files.map(|file| format!("{STORED}/{}", file.file_name().display()));
    stored.chain([NETLIST.to_owned()]).for_each(|path| sandbox.copy_in(&path, &path));
    sandbox
}

/// A C++ program, and what release 0.1.0 read and wrote for it.
fn stored_firmware() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -r '{}'/firmware/. .", project(STORED).display())).assert_prints(0, &[]);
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

#[test]
fn shards_still_merge() {
    let parts = format!("{STORED}/shard-1-of-2-1.json {STORED}/shard-2-of-2-1.json");
    let merged = stored_files().run(&format!("merge {parts} --json -")).report();
    assert_eq!(merged.assert_verdict("leak").json["order"], 2);
    assert!(merged.findings().iter().all(|finding| finding["kind"] == "probe"), "{merged}");
}

#[test]
fn a_report_of_firmware_loses_nothing() {
    let sandbox = stored_firmware();
    let read = aleak::Report::read(&sandbox.path("report-1.json")).unwrap();
    assert!(extends(&serde_json::to_value(read).unwrap(), &sandbox.read_json("report-1.json")));
    sandbox.run("merge report-1.json --html page.html").assert_prints(1, &["leaks.cpp:6"]);
    assert!(sandbox.read("page.html").contains("return a ^ b"));
}

#[test]
fn an_exported_profile_and_a_timing_sample_still_run() {
    let sandbox = stored_firmware();
    let report = sandbox.verify("leaks-1.elf --cpu ./ibex-1 --policy window-1.aleak.toml").report();
    report.assert_verdict("leak").assert_mentions("cpu", "pythondata-cpu-ibex");
    sandbox.run("suite timing-1.sample.toml").assert_prints(0, &["1 of 1 run"]);
}

#[test]
fn baselines_of_firmware_still_accept_their_leaks() {
    let sandbox = stored_firmware();
    sandbox
        .shell("riscv64-unknown-elf-objcopy --compress-debug-sections leaks-1.elf z.elf")
        .assert_prints(0, &[]);
    for (run, baseline) in [
        ("leaks-1.elf", "leaks"),
        ("leaks-1.elf --policy window-1.aleak.toml", "window"),
        ("z.elf --policy leaks-1.aleak.toml --model value", "compressed"),
    ] {
        let outcome = sandbox.run(&format!("verify {run} --baseline {baseline}-baseline-1.toml"));
        assert!(!outcome.assert_prints(0, &["0 new leaks"]).contains("no leak matches"), "{outcome}");
    }
}
