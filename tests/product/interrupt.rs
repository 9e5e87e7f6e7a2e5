//! Ctrl-C, `--timeout`, `--max-memory` and `--fail-fast` each give a whole report, and never `secure`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::common::{Outcome, Sandbox};
use crate::fixtures::{ALEAK, NETLIST_POLICY, edited, netlist};

/// A secure design, whose run would take many minutes.
fn endless() -> Sandbox {
    let sandbox = netlist();
    sandbox.write("and.aleak.toml", edited(NETLIST_POLICY, "cycles = 2", "cycles = 1_000_000_000"));
    sandbox
}

/// Sends the signal twice, as `timeout -s INT` does, once the process has worked for a while.
fn interrupted(sandbox: &Sandbox, arguments: &str) -> Outcome {
    const USER_TIME_FIELD: usize = 13;
    const ENOUGH_TICKS: u64 = 20;
    let mut command = Command::new(ALEAK);
    command.args(arguments.split(' ')).current_dir(sandbox.root());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let id = child.id();
    let ticks = || -> u64 {
        let status = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        status.split(' ').nth(USER_TIME_FIELD).unwrap().parse().unwrap()
    };
    while ticks() < ENOUGH_TICKS {
        assert!(child.try_wait().unwrap().is_none(), "`aleak {arguments}` ended by itself");
        std::thread::sleep(Duration::from_millis(10));
    }
    sandbox.shell(&format!("kill -INT {id} {id}")).assert_prints(0, &[]);
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { command: arguments.to_owned(), status: output.status.code(), stdout, stderr }
}

#[test]
fn ctrl_c_gives_what_was_decided() {
    let sandbox = endless();
    let report = interrupted(&sandbox, "verify and.json --json -").report();
    report.assert_verdict("unknown").assert_mentions("findings", "interrupted");
    assert!(report.checked_cycles() > 0);
    report.assert_mentions("findings", "checked cycles, from 0 to").assert_mentions("findings", "--shard");

    sandbox.copy_in("netlists/dom_and/dom_and_leaky.json", "and.json");
    interrupted(&sandbox, "verify and.json --json report.json").assert_prints(1, &["leak", "interrupted"]);
    assert_eq!(sandbox.read_json("report.json")["leaking_cycles"][0], 0);
}

#[test]
fn fail_fast_ends_a_run_at_its_first_leak() {
    let sandbox = endless();
    sandbox.copy_in("netlists/dom_and/dom_and_leaky.json", "and.json");
    let report = sandbox.verify("and.json --fail-fast").report();
    report.assert_verdict("leak").assert_mentions("end", "--fail-fast");
    assert_eq!((report.leaking_cycles(), report.checked_cycles()), (vec![0], 1));
    sandbox.verify("and.json --fail-fast --all-causes").assert_refused(&["--fail-fast"]);
    netlist().verify("and.json --fail-fast").report().assert_verdict("secure");
}

#[test]
fn an_interrupted_suite_never_passes() {
    let sandbox = endless();
    sandbox.write("short.toml", NETLIST_POLICY);
    let expect = "input = 'and.json'\nexpect = { verdict = 'secure', truth = 'paper' }";
    sandbox.write("1.sample.toml", format!("policy = 'short.toml'\n{expect}"));
    sandbox.write("2.sample.toml", expect);
    interrupted(&sandbox, "suite --allow-unknown --json suite.json")
        .assert_prints(3, &["undecided", "interrupted after 1 of 2 runs"]);
    sandbox.run("merge suite.json").assert_prints(3, &["interrupted"]);
}

#[test]
fn time_and_memory_limits_name_their_options() {
    for (option, value) in [("--timeout", "0.05"), ("--max-memory", "1K")] {
        let report = endless().confined(&format!("verify and.json --json - {option} {value}")).report();
        report.assert_verdict("unknown").assert_mentions("findings", option);
    }
}
