//! A baseline lets known leaks pass, and nothing else.

use serde_json::{Value, json};

use crate::common::{Compiler, Outcome};
use crate::designs::{self, DESIGN};
use crate::program::{ELF, KEY, Program};
use crate::read;

/// The secret stays in `a0`, so every later cycle leaks too.
const KNOWN: &str = "get_shares; xor a0, t1, t2; .rept 120; nop; .endr";
const AGAINST: &str = "--model value --baseline known.toml";

#[track_caller]
fn expect(outcome: Outcome, status: i32, [accepted, new]: [usize; 2]) -> Value {
    assert_eq!(outcome.status, Some(status), "{outcome}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["verdict"], "leak");
    assert_eq!([&report["baseline"]["accepted"], &report["baseline"]["new"]], [accepted, new], "{outcome}");
    report
}

/// Another build, beside the baseline of `known`.
fn rebuilt(known: &Program, body: &str) -> Program {
    let program = Program::assembly(body);
    program.policy(KEY).sandbox.write("known.toml", read(&known.sandbox, "known.toml"));
    program
}

#[test]
fn an_accepted_leak_survives_a_move_and_a_new_one_fails() {
    let known = Program::assembly(KNOWN);
    let before = expect(known.policy(KEY).run("ibex", &format!("{AGAINST} --accept harmless")), 0, [1, 0]);
    assert_eq!(before["findings"][0]["accepted"], "harmless");

    let moved = rebuilt(&known, &format!("nop\n\n.rept 37; nop; .endr\n{KNOWN}"));
    moved.sandbox.compile(Compiler::Gcc, "program.S -Wl,-Ttext=0x80000000", ELF);
    let after = expect(moved.run("ibex", AGAINST), 0, [1, 0]);
    for key in ["pc", "cycle", "source"] {
        assert_ne!(before["findings"][0][key], after["findings"][0][key]);
    }

    for late in ["and a1, t1, t2", "xor a0, t1, t2"] {
        expect(rebuilt(&known, &format!("{KNOWN}; {late}; nop")).run("ibex", AGAINST), 1, [1, 1]);
    }

    let mended = rebuilt(&known, "get_shares").expect("ibex", AGAINST, "secure");
    assert_eq!(mended.json["baseline"]["unused"], json!([before["findings"][0]["id"]]));
}

#[test]
fn a_leak_that_stops_the_proof_leaves_the_rest_unknown() {
    let program = Program::assembly("get_shares; beq t1, t2, 1f; nop; 1: nop");
    let outcome = program.policy(KEY).run("ibex", &format!("{AGAINST} --accept later"));
    assert_eq!(outcome.status, Some(3), "{outcome}");
}

#[test]
fn accepting_keeps_what_the_file_says_and_every_format_shows_it() {
    let sandbox = designs::two_leaks();
    let id = sandbox.verify(&format!("{DESIGN} --model value")).report().findings()[0]["id"].clone();
    let written =
        format!("\u{feff}# ours\r\nversion = 1\r\n[[accept]]\r\nid = {id}\r\nreason = 'measured'\r\n");
    sandbox.write("known.toml", &written);
    expect(sandbox.verify(&format!("{DESIGN} {AGAINST} --sarif out.sarif --junit out.xml")), 1, [1, 1]);
    assert_eq!(read(&sandbox, "known.toml"), written);
    assert_eq!(read(&sandbox, "out.sarif").matches("\"reason\": \"measured\"").count(), 1);
    assert!(read(&sandbox, "out.xml").contains("<skipped message=\"measured\""));

    let report = expect(sandbox.verify(&format!("{DESIGN} {AGAINST} --accept later")), 0, [2, 0]);
    assert_eq!([0, 1].map(|at| &report["findings"][at]["accepted"]), ["measured", "later"]);
    assert!(read(&sandbox, "known.toml").starts_with("# ours"));
    let text = sandbox.aleak(&["verify", DESIGN, "--model=value", "--baseline=known.toml"]).stdout;
    assert!(
        text.starts_with("leak:") && text.contains("0 new leaks, and 2 that known.toml accepts"),
        "{text}"
    );
}

#[test]
fn a_bad_baseline_is_refused() {
    let sandbox = designs::two_leaks();
    let run = || sandbox.verify(&format!("{DESIGN} {AGAINST}"));
    run().assert_refused(&["known.toml", "--accept"]);
    for (text, fragment) in [
        ("version = 2", "version 2"),
        ("version = 1\n[[accept]]\nid = 'a'", "reason"),
        ("version = 1\n[[accept]]\nid = 'a'\nreason = ' '", "gives no reason"),
        ("version = 1\n\n[[acept]]", "known.toml:3"),
    ] {
        sandbox.write("known.toml", text);
        run().assert_refused(&[fragment]);
    }
    sandbox
        .aleak(&["verify", DESIGN, "--baseline=new.toml", "--accept="])
        .assert_refused(&["needs a reason"]);
}
