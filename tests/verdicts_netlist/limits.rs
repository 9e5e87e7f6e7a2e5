//! Limits and signals hold while Yosys runs, and leave no stale report.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::Sandbox;
use crate::design::{SECRET, design, gated};

/// Its elaboration takes minutes, and ever more memory.
const ENDLESS: &str = "module m(input a0, a1, output reg o); integer i;
                       always @* begin o = a0; for (i = 7; i >= 0; i = i + 1) o = o ^ a0 ^ a1 ^ o ^ a0 ^ a1; end endmodule";
const EARLIER: &str = "{\"verdict\": \"secure\"}";

fn wait_for<T>(what: &str, found: impl Fn() -> Option<T>) -> T {
    let mut pauses = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
    pauses.find_map(|()| found()).unwrap_or_else(|| panic!("{what} did not happen"))
}

/// Returns aleak and the process number of its Yosys.
fn loading(sandbox: &Sandbox) -> (Child, String) {
    sandbox.write("report.json", EARLIER);
    let mut command = Command::new(env!("CARGO_BIN_EXE_aleak"));
    command.args(["verify", "d.v", "--json", "report.json"]).current_dir(sandbox.root());
    let child =
        command.env("TMPDIR", sandbox.root()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let yosys = wait_for("the start of Yosys", || {
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).ok()?.flatten();
        let children: String =
            threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
        let is_yosys = |id: &&str| {
            fs::read_to_string(format!("/proc/{id}/maps")).is_ok_and(|maps| maps.contains("libyosys"))
        };
        children.split_whitespace().find(is_yosys).map(str::to_owned)
    });
    (child, yosys)
}

fn wait_until_gone(process: &str) {
    let is_running =
        || fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    wait_for("the end of Yosys", || (!is_running()).then_some(()));
}

#[test]
fn limits_hold_while_yosys_runs() {
    let sandbox = design(ENDLESS, "", SECRET);
    for (option, value) in [("--timeout", "0.5"), ("--max-memory", "100M")] {
        let report = sandbox.verify(&format!("d.v {option} {value}")).report();
        report
            .assert_verdict("unknown")
            .assert_mentions("findings", option)
            .assert_mentions("findings", "loading");
    }
    assert_eq!(sandbox.aleak(&["inspect", "d.v", "o", "--cycle", "0", "--timeout", "0.2"]).status, Some(3));
}

#[test]
fn sigterm_acts_as_ctrl_c_does() {
    let sandbox = design(ENDLESS, "", SECRET);
    for signal in ["TERM", "INT"] {
        let (mut aleak, yosys) = loading(&sandbox);
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", aleak.id())]).status().unwrap();
        assert_eq!(aleak.wait().unwrap().code(), Some(3));
        assert!(fs::read_to_string(sandbox.path("report.json")).unwrap().contains("interrupted"));
        wait_until_gone(&yosys);
    }
}

#[test]
fn neither_yosys_nor_an_earlier_report_outlives_a_killed_run() {
    let sandbox = design(ENDLESS, "", SECRET);
    let (mut aleak, yosys) = loading(&sandbox);
    aleak.kill().and_then(|()| aleak.wait()).unwrap();
    wait_until_gone(&yosys);
    assert!(!sandbox.path("report.json").exists());
}

#[test]
fn a_refused_run_removes_earlier_reports_but_no_input() {
    let sandbox = design("module m(", "sources = ['other.v']", SECRET);
    let report = sandbox.write("report.json", EARLIER);
    sandbox.write("other.v", "");
    sandbox.aleak(&["verify", "d.v", "--json", "other.v"]).assert_refused(&["is an input"]);
    sandbox.aleak(&["verify", "d.v", "--json", "report.json"]).assert_refused(&["d.v:1"]);
    assert!(!report.exists());

    sandbox.write("d.v", gated("", "", "0"));
    fs::set_permissions(sandbox.write("report.json", EARLIER), fs::Permissions::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("report.json", sandbox.path("link.json")).unwrap();
    assert_eq!(sandbox.aleak(&["verify", "d.v", "--json", "link.json"]).status, Some(0));
    assert!(fs::read_to_string(&report).unwrap().contains("findings"));
    assert_eq!(report.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
