//! Verdicts on Ibex that exhaustive gate-level simulation has established.

use crate::program::{KEY, Program, assert_finding};

/// In the order value, transition, robust.
#[track_caller]
fn check(body: &str, verdicts: &[&str]) {
    let program = Program::assembly(body);
    program.policy(KEY);
    for (model, verdict) in ["value", "transition", "robust"].into_iter().zip(verdicts) {
        program.expect("ibex", &format!("--model {model}"), verdict);
    }
}

const ONLY_VALUES_ARE_SAFE: &[&str] = &["secure", "leak", "leak"];
const TRANSITIONS_ARE_SAFE: &[&str] = &["secure", "secure"];

#[test]
fn both_shares_as_operands_leak_even_into_x0() {
    check("get_shares; mix", &["leak"; 3]);
    let program = Program::assembly("get_shares; culprit: mix; flush");
    let report = program.policy(KEY).expect("ibex", "--model value", "leak");
    assert_finding(&report, &[("kind", "probe"), ("pc", &program.address("culprit"))]);
    assert_eq!(report.leaking_cycles().len(), 1, "{report}");
}

#[test]
fn one_share_replaces_the_other_in_a_register() {
    check("get t1, share0; flush; get t1, share1; flush", ONLY_VALUES_ARE_SAFE);
    check("get t1, share0; flush; get t3, share1; flush", TRANSITIONS_ARE_SAFE);
}

#[test]
fn one_share_replaces_the_other_in_a_ram_word() {
    let copy = |from: &str, to: &str| format!("get t1, {from}; put t1, {to}; li t1, 0; flush;");
    check(&(copy("share0", "out0") + &copy("share1", "out0")), ONLY_VALUES_ARE_SAFE);
    check(&(copy("share0", "out0") + &copy("share1", "out1")), TRANSITIONS_ARE_SAFE);
}

#[test]
fn the_shares_are_loaded_back_to_back() {
    check("get t1, share0; get t2, share1", ONLY_VALUES_ARE_SAFE);
}

#[test]
fn the_read_bus_keeps_its_word_until_the_next_read() {
    check("get t1, share0; li t1, 0; .rept 9; nop; .endr; get t2, share1", ONLY_VALUES_ARE_SAFE);
}

#[test]
fn stores_to_different_words_meet_however_far_apart() {
    let body = "get t1, share0; put t1, out0; li t1, 0; get zero, blank; .rept 9; nop; .endr
                get t2, share1; nop; put t2, out1";
    check(body, ONLY_VALUES_ARE_SAFE);
}

#[test]
fn immediates_address_a_read_port() {
    let shares = "get x5, share0; flush; get x6, share1; flush;";
    check(&format!("{shares} li a0, 5; li a0, 6"), ONLY_VALUES_ARE_SAFE);
    check(&format!("{shares} li a0, 5; nop; li a0, 6"), TRANSITIONS_ARE_SAFE);
}

#[test]
fn one_share_at_a_time_is_secure_at_first_order_only() {
    let body = "get t1, share0; not t1, t1; put t1, out0; li t1, 0; flush
                get t1, share1; put t1, out1; li t1, 0; flush";
    check(body, &["secure"; 3]);
    let program = Program::assembly(body);
    program.policy(KEY).expect("ibex", "--model value --order 2", "leak");
    program.expect("ibex", "--model value --order 2 --scope cycle", "secure");
    program.policy("[[secret]]\nname = \"key\"\nshares = [\"share0\", \"share1\", \"share2\"]");
    program.expect("ibex", "--model value --order 2", "secure");
}

#[test]
fn a_probe_pattern_may_name_the_ram_alone() {
    let program = Program::assembly("get_shares; mix; put t1, out0; put t2, out1");
    let policy =
        |name: &str| format!("probes = {{ include = [\"{name}\"] }}\n[firmware]\ncall = \"run\"\n{KEY}");
    program.whole_policy(&policy("ram.last_written_word")).expect("ibex", "--model transition", "leak");
    program.expect("ibex", "--model transition --probe bit", "leak");
    program.whole_policy(&policy("ram.written_word")).expect("ibex", "--model transition", "secure");
}
