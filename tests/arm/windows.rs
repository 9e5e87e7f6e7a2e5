//! Where runs and windows begin and end, on a core whose stores finish two stages after they are decoded.

use crate::common::Sandbox;
use crate::{M3, MEMORY_OUTPUT, assemble, verify, words};

const SECRET: &str = "[[secret]]\nname = 'a'\nshares = ['memory+4[31:0]', 'memory+8[31:0]']\n";

#[test]
fn each_way_of_ending_ends_the_run() {
    let sandbox = Sandbox::new();
    for end in ["bkpt 1", "wfi", "wfi.w", "b.n .", "b.w ."] {
        let code = format!("ldr r0, =memory; movs r1, 5; str r1, [r0]; {end}");
        assemble(&sandbox, &code, "");
        sandbox.write("test.aleak.toml", MEMORY_OUTPUT);
        let report = verify(&sandbox, M3);
        assert_eq!(words(report.assert_mentions("end", "the program ends in"))[0], 5, "{end}");
    }
}

#[test]
fn an_end_that_an_it_block_skips_is_none() {
    let sandbox = Sandbox::new();
    for end in ["wfine", "bne.n .", "bne.w ."] {
        assemble(
            &sandbox,
            &format!("ldr r0, =memory; movs r1, 5; cmp r0, r0; it ne; {end}; str r1, [r0]"),
            MEMORY_OUTPUT,
        );
        assert_eq!(words(&verify(&sandbox, M3))[0], 5, "{end}");
    }
}

#[test]
fn a_store_just_before_the_start_does_not_overwrite_a_label() {
    let sandbox = Sandbox::new();
    for store in ["str r1, [r0, 4]", "str r1, [r0, 5]", "strd r1, r2, [r0]"] {
        for pause in ["", "nop"] {
            let unmask = "ldr r1, [r0, 4]; ldr r2, [r0, 8]; eors r1, r2";
            let code = format!("ldr r0, =memory; nop; nop; {store}; begin: {pause}; {unmask}");
            assemble(&sandbox, &code, &format!("start = 'begin'\n{SECRET}"));
            verify(&sandbox, M3).assert_verdict("leak").assert_mentions("findings", "\"a\"");
        }
    }
}

#[test]
fn a_store_just_before_the_start_does_not_hide_a_branch_from_the_timing_check() {
    let sandbox = Sandbox::new();
    for (branch, status) in [("cbz r1, 1f; nop; nop; 1:", 1), ("", 0)] {
        let code = format!("ldr r0, =memory; nop; nop; str r1, [r0]; begin: ldr r1, [r0]; {branch}");
        assemble(&sandbox, &code, "start = 'begin'\n[[secret]]\nname = 'a'\nshares = ['memory[0]']");
        let outcome = sandbox.aleak(&["timing", "--cpu", M3, "test.elf"]);
        assert_eq!(outcome.status, Some(status), "{outcome}");
    }
}

#[test]
fn a_window_covers_its_last_store() {
    let sandbox = Sandbox::new();
    // Only the RAM word sees both shares. The unaligned store reaches it with the last of its three parts.
    for (store, offset) in [("str r1, [r0, 8]", 0), ("stm r3, {r0, r1}", 0), ("str r1, [r0, 5]", 24)] {
        for (code, verdict) in
            [(format!("{store}; end:"), "leak"), (format!("end: nop; nop; {store}"), "secure")]
        {
            let code = format!(
                "ldr r0, =memory; adds r3, r0, 4; lsls r1, {offset}; nop; {code}; .rept 8; nop; .endr"
            );
            let secret = "[[secret]]\nname = 'a'\nshares = ['memory+8[7:0]', 'reg:r1[7:0]']";
            assemble(&sandbox, &code, &format!("to = 'end'\n{secret}"));
            sandbox.verify("--cpu cortex-m3 --model transition test.elf").report().assert_verdict(verdict);
        }
    }
}

#[test]
fn a_window_within_a_function_follows_both_kinds_of_call() {
    let sandbox = Sandbox::new();
    let policy = "within = ['inner']\n[[secret]]\nname = 'a'\nshares = ['reg:r0', 'reg:r1']\n";
    let unmask = "eors r0, r1";
    for call in ["bl leaf", "ldr r2, =leaf + 1; blx r2"] {
        for (inside, outside, verdict) in [("", unmask, "secure"), (unmask, "", "leak")] {
            let code = format!(
                "push {{lr}}; bl inner; nop; {outside}; pop {{pc}}
                inner: push {{lr}}; {call}; nop; nop; {inside}; pop {{pc}}
                leaf: mov r3, r0"
            );
            assemble(&sandbox, &code, policy);
            verify(&sandbox, M3).assert_verdict(verdict);
        }
    }
}
