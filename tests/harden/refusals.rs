//! What cannot be hardened, and bad input. None of it leaves an output.

use super::*;

#[track_caller]
fn assert_fails(body: &str, status: i32, fragments: &[&str]) {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox.write("bad.S", function(body));
    let outcome = IBEX.harden(&sandbox, "bad.S", &["--model", "transition"]);
    let text = outcome.to_string();
    assert!(outcome.status == Some(status) && fragments.iter().all(|it| text.contains(it)), "{text}");
    assert!(!sandbox.path("fixed.S").exists());
}

#[test]
fn a_flawed_scheme_is_explained() {
    let body = "lw t1, 0(t0)\nlw t2, 8(t0)\nxor t1, t1, t2\nsw t1, 32(t0)";
    assert_fails(body, 1, &["the masking scheme is flawed", "line 5 (`xor t1, t1, t2`)", "on a"]);
}

#[test]
fn a_branch_on_a_share_stops_the_proof() {
    assert_fails("lw t1, 0(t0)\nbltz t1, 1f\nnop\nnop\n1:", 3, &["the proof stops"]);
}

#[test]
fn code_that_additions_would_change_is_refused() {
    let body = "1: lw t1, 0(t0)\nlw t1, 8(t0)\n2: la t2, 1b\nla t3, 2b\nsub t2, t3, t2\nsw t2, 32(t0)";
    assert_fails(body, 2, &["`c` changes with additions"]);
}

#[test]
fn a_bad_build_or_destination_is_named_and_loses_nothing() {
    let sandbox = sandbox();
    sandbox.write("fixed.S", "precious");
    sandbox.write("typo.S", function("lww t1, 0(t0)"));
    let refused =
        |source, more: &[&str], fragment| IBEX.harden(&sandbox, source, more).assert_refused(&[fragment]);
    refused("typo.S", &[], "typo.S:3");
    refused("riscv.S", &["--build", "true {source} {elf}"], "wrote no file");
    refused("riscv.S", &["--build", "cc {source}"], "lacks {elf}");
    refused("riscv.S", &["-o", "riscv.S"], "is an input");
    refused("riscv.S", &["--notion", "ni"], "probing notion");
    refused("and.c", &[], "is not assembly");
    refused("missing.S", &[], "missing.S");
    assert_eq!(read(&sandbox, "fixed.S"), "precious");
}

#[test]
fn names_stay_text_and_a_full_disk_is_an_error() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox.write(
        "and.aleak.toml",
        read(&sandbox, "and.aleak.toml").replace("name = \"a\"", "name = \"*/ a\\nb\""),
    );
    let name = "it's $(touch marker) `touch marker`; a.S";
    sandbox.write(name, function("lw t1, 0(t0)\nlw t1, 8(t0)"));
    let outcome = IBEX.harden(&sandbox, name, &["--model", "transition"]);
    assert_eq!(outcome.status, Some(0), "{outcome}");
    assert!(!sandbox.path("marker").exists() && read(&sandbox, "fixed.S").contains("* / a\\nb leaked"));
    IBEX.harden(&sandbox, name, &["--model", "value", "-o", "/dev/full"])
        .assert_refused(&["cannot be written"]);
}
