//! Runs whose control flow is not constant, or that do not end properly.

use crate::program::{CORES, KEY, Program, assert_finding};

const MASK: &str = "[[mask]]\nat = \"mask\"\n";
const BRANCH_ON_MASK: &str = "get a0, mask; andi a0, a0, 1; branch: beqz a0, 1f; nop; nop; 1: nop";
const BRANCH_ON_SHARE: &str = "get a0, share0; andi a0, a0, 1; branch: beqz a0, 1f; nop; nop; 1: nop";

#[test]
fn a_branch_on_a_secret_is_a_control_leak() {
    let program = Program::assembly("get_shares; beq t1, t2, 1f; nop; nop; 1: nop");
    program.policy("[[secret]]\nname = \"key\"\nshares = [\"share0[3:0]\", \"share1[3:0]\"]");
    for core in CORES {
        assert_finding(
            &program.run(core, "--model value").report(),
            &[("verdict", "leak"), ("kind", "control")],
        );
    }
}

#[test]
fn both_sides_of_a_branch_on_a_mask_or_a_public_are_checked() {
    for (side, verdict) in [("nop", "secure"), ("mix", "leak")] {
        for (label, branch) in [("mask", "beqz"), ("public", "bnez")] {
            let program =
                Program::assembly(&format!("get_shares; get a0, mask; {branch} a0, 1f; {side}; 1: nop"));
            program
                .policy(&format!("{KEY}[[{label}]]\nat = \"mask\""))
                .expect_on_each_core("--model value", verdict);
        }
    }
}

#[test]
fn a_branch_on_a_share_is_unknown_and_is_named() {
    let program = Program::assembly(&format!("get_shares; {BRANCH_ON_SHARE}"));
    for report in program.policy(KEY).expect_on_each_core("--model value", "unknown") {
        assert_finding(&report, &[("verdict", "unknown"), ("pc", &program.address("branch"))]);
        report.assert_mentions("findings", "have met no secret");
    }
}

#[test]
fn each_target_of_a_jump_to_a_masked_address_is_checked() {
    for (skipped, verdict) in [("nop; nop", "secure"), ("mix", "leak")] {
        let jump = "get_shares; get a0, mask; andi a0, a0, 16; la a1, 1f; add a1, a1, a0; jr a1";
        let program = Program::assembly(&format!("{jump}; .balign 16; 1: {skipped}; .balign 16; nop"));
        program.policy(&format!("{KEY}{MASK}")).expect_on_each_core("--model value", verdict);
    }
}

#[test]
fn a_leak_before_a_masked_branch_is_still_a_leak() {
    let program = Program::assembly(&format!("get_shares; mix; {BRANCH_ON_MASK}"));
    program.policy(&format!("{KEY}{MASK}")).run("ibex", "--model value").report().assert_verdict("leak");
}

#[test]
fn control_may_follow_the_concrete_run_only_after_the_last_window() {
    let program = Program::assembly(&format!("get_shares; a: nop; b: {BRANCH_ON_SHARE}; c: nop; d: nop"));
    for (window, verdict) in [
        ("to = \"b\"", "secure"),
        ("from = \"c\"", "unknown"),
        ("from = [\"a\", \"c\"]\nto = [\"b\", \"d\"]", "unknown"),
    ] {
        program.policy(&format!("{window}\n{KEY}{MASK}")).expect_on_each_core("--model value", verdict);
    }
}

#[test]
fn a_trap_is_unknown() {
    for instruction in [".word 0xffffffff", "ecall"] {
        let program = Program::assembly(&format!("get_shares; {instruction}"));
        program.policy(KEY).expect_on_each_core("--model value", "unknown");
    }
}

#[test]
fn a_run_that_never_ends_is_unknown_and_names_the_limit() {
    let program = Program::assembly("get_shares; 1: addi a0, a0, 1; j 1b");
    for report in
        program.policy(&format!("max_cycles = 300\n{KEY}")).expect_on_each_core("--model value", "unknown")
    {
        report.assert_mentions("findings", "max_cycles");
    }
}

#[test]
fn a_program_ends_at_a_breakpoint_a_wait_or_a_jump_to_itself_but_a_call_does_not() {
    for end in ["ebreak", "wfi", "j ."] {
        let program = Program::assembly(&format!("get_shares; {end}"));
        program.whole_policy(KEY).expect_on_each_core("--model value", "secure");
        program.policy(KEY).expect_on_each_core("--model value", "unknown");
    }
}

#[test]
fn a_run_that_never_touches_the_secret_is_unknown() {
    Program::assembly("get t1, mask").policy(&format!("{KEY}{MASK}")).expect_on_each_core("", "unknown");
}

#[test]
fn a_read_of_unmapped_memory_stops_the_run_and_names_the_address() {
    let program = Program::assembly("get_shares; li a0, 0x50060808; lw a0, 0(a0)");
    let outcome = program.policy(KEY).run("ibex", "--model value");
    assert!(matches!(outcome.status, Some(2 | 3)) && outcome.to_string().contains("0x50060808"), "{outcome}");
}
