//! Each hazard of Ibex that `ibex-hardened` closes, and those that it leaves to the programmer.

use crate::program::{KEY, Program};

const WORDS: [&str; 2] = ["share0", "share1"];
/// Few enough bits that a product or a quotient is counted at once.
const NIBBLES: [&str; 2] = ["share0[3:0]", "share1[3:0]"];

/// Probes only the signals that match `pattern`.
#[track_caller]
fn expect(program: &Program, shares: [&str; 2], pattern: &str, [core, arguments, verdict]: [&str; 3]) {
    program.whole_policy(&format!(
        "probes.include = [{pattern:?}]\nfirmware.call = 'run'\n[[secret]]\nname = 'key'\nshares = {shares:?}"
    ));
    program.expect(core, arguments, verdict);
}

/// The program leaks in that `part` of the plain core, and nowhere on the hardened one.
#[track_caller]
fn assert_closed(part: &str, arguments: &str, shares: [&str; 2], body: &str) {
    let program = Program::assembly(body);
    expect(&program, shares, &format!("*{part}*"), ["ibex", arguments, "leak"]);
    expect(&program, shares, "*", ["ibex-hardened", arguments, "secure"]);
}

#[test]
fn registers_that_are_not_read_stay_out_of_the_read_ports() {
    let neighbours = "get x6, share0; flush; get x7, share1; flush;";
    assert_closed("rf_rdata", "--model transition", WORDS, &format!("{neighbours} mv a0, x12; mv a0, x13"));
    assert_closed("rf_rdata", "--model glitch", WORDS, &format!("{neighbours} mv a0, x6; nop"));
}

#[test]
fn an_immediate_reads_no_register() {
    let body = "get x5, share0; flush; get x6, share1; flush; li a0, 5; li a0, 6";
    assert_closed("rf_rdata", "--model transition", WORDS, body);
}

#[test]
fn a_result_reaches_only_its_own_register() {
    let program = Program::assembly("get x6, share1; flush; get x20, share0; flush; not a0, x20; nop");
    // The multiplexer in front of a register has no name that a pattern could match.
    program.policy(KEY).expect("ibex", "--model robust", "leak").assert_mentions("findings", "g_rf_flops[6]");
    program.expect("ibex-hardened", "--model robust", "secure");
}

#[test]
fn a_bitwise_instruction_leaves_the_other_units_at_rest() {
    // No bit of the result holds both shares. Only a unit that joins different bits can.
    let (one_word, xor) =
        ("get t1, share0; flush; xori a0, t1, 0x63; nop", "get_shares; xor a0, t1, t2; nop");
    let bits = "--model value --probe bit";
    assert_closed("adder_result", bits, ["share0[0]", "share0[1]"], one_word);
    assert_closed("shift_result", bits, ["share0[1]", "share1[0]"], xor);
    assert_closed("mac_res", bits, ["share0[8]", "share1[9]"], xor);
}

#[test]
fn a_nop_leaves_the_adder_closed_for_the_next_instruction() {
    let body = "get t1, share0; flush; xori a0, t1, 0x60; nop";
    assert_closed("adder_result", "--model robust --probe bit", ["share0[7:0]", "share0[23:16]"], body);
}

#[test]
fn the_multiplier_and_the_divider_keep_nothing() {
    for operation in ["mul", "divu"] {
        let body = format!(
            "get t1, share0; flush; li a1, 1; {operation} a0, t1, a1; li a0, 0; li t1, 0; flush
             get t2, share1; flush; not t2, t2; nop"
        );
        assert_closed("multdiv_i", "--model robust", NIBBLES, &body);
    }
}

#[test]
fn the_load_store_unit_forgets_a_misaligned_word() {
    let load = |share| format!("lw t1, {share}_offset+1(s0); li t1, 0; flush;");
    assert_closed("rdata_q", "--model transition", WORDS, &WORDS.map(load).concat());
}

#[test]
fn the_load_store_unit_forgets_an_address() {
    let look_up =
        |share| format!("andi {share}, {share}, 28; add {share}, {share}, s0; lw zero, 0({share}); nop;");
    let program = Program::assembly(&format!("get_shares; {} {}", look_up("t1"), look_up("t2")));
    // The RAM keeps an address too, and is not the core's to mend.
    for (core, verdict) in [("ibex", "leak"), ("ibex-hardened", "secure")] {
        expect(&program, WORDS, "*addr_last_q", [core, "--model transition", verdict]);
    }
}

#[test]
fn shares_still_meet_in_successive_instructions_and_in_one_register() {
    for (body, verdict) in [
        ("not a0, t1; not a1, t2", "leak"),
        ("not a0, t1; nop; not a1, t2", "secure"),
        ("mv t1, t2", "leak"),
        ("li t1, 0; nop; mv t1, t2", "secure"),
    ] {
        let program = Program::assembly(&format!("get_shares; {body}"));
        expect(&program, WORDS, "*", ["ibex-hardened", "--model robust", verdict]);
    }
}
