//! Which cycles are checked.

use crate::program::{CORES, KEY, Program};

#[track_caller]
fn check(program: &Program, window: &str, verdict: &str) {
    program.policy(&format!("{window}\n{KEY}")).expect_on_each_core("--model value", verdict);
}

#[test]
fn a_window_runs_from_its_first_instruction_to_just_before_its_last() {
    let program =
        Program::assembly("get_shares; early: mix; open: nop; put t1, out0; nop; late: mix; close: flush");
    check(&program, "from = \"open\"\nto = \"late\"", "secure");
    check(&program, "from = \"early\"\nto = \"late\"", "leak");
    check(&program, "from = \"open\"\nto = \"close\"", "leak");
    check(&program, "from = \"early+4\"\nto = \"late\"", "secure");
    check(&program, &format!("to = \"{}\"", program.address("early")), "secure");
}

#[test]
fn labelled_data_outside_the_window_is_an_assumption() {
    let program = Program::assembly("get_shares; close: mix");
    let report = program.policy(&format!("to = \"close\"\n{KEY}")).expect("ibex", "--model value", "secure");
    report.assert_mentions("assumptions", "outside");

    let program = Program::assembly("nop; nop; open: get_shares; flush");
    let report = program.policy(&format!("from = \"open\"\n{KEY}")).expect("ibex", "--model value", "secure");
    assert!(!report.json["assumptions"].to_string().contains("outside"), "{}", report.json["assumptions"]);
}

#[test]
fn each_from_opens_the_window_again() {
    let program = Program::assembly("get_shares; a: nop; b: mix; c: nop; d: mix; e: nop");
    check(&program, "from = [\"a\", \"c\"]\nto = [\"b\", \"d\"]", "secure");
    check(&program, "from = [\"a\", \"c\"]\nto = [\"b\", \"e\"]", "leak");
}

#[test]
fn a_window_in_a_loop_is_checked_in_every_round() {
    let rounds = |count: usize| {
        Program::assembly(&format!(
            "get_shares; li a0, {count}; li t3, 0
             open: mix t1, t3; close: mv t3, t2; addi a0, a0, -1; bnez a0, open"
        ))
    };
    check(&rounds(1), "from = \"open\"\nto = \"close\"", "secure");
    check(&rounds(2), "from = \"open\"\nto = \"close\"", "leak");
}

#[test]
fn a_point_on_a_wrong_path_does_not_close_the_window() {
    let program = Program::assembly("get_shares; beqz zero, 1f; close: nop; ret; 1: mix; j close");
    check(&program, "to = \"close\"", "leak");
}

#[test]
fn within_checks_a_function_and_its_callees_until_it_returns() {
    let program = Program::assembly(
        "get_shares; mv s1, ra; mix; jal quiet; mix; jal caller; jal late; jr s1
         quiet: nop; put t1, out0; ret
         callee: mix; ret
         caller: mv s2, ra; jal callee; mv ra, s2; ret
         late: mv s2, ra; jal quiet; mv ra, s2; mix",
    );
    check(&program, "within = [\"quiet\"]", "secure");
    check(&program, "within = [\"quiet\", \"caller\"]", "leak");
    check(&program, "within = [\"late\"]", "leak");
}

#[test]
fn stop_ends_the_run_and_outputs_are_read_there() {
    let program = Program::assembly("get_shares; li a0, 7; put a0, out0; halt: put zero, out0; mix");
    let output = "[[output]]\nname = \"seven\"\nshares = [\"out0\"]";
    for report in program
        .policy(&format!("stop = \"halt\"\n{KEY}{output}"))
        .expect_on_each_core("--model value", "secure")
    {
        assert_eq!(report.output("seven"), "07000000");
    }
}

/// The only leak is the overwrite, which shows a cycle or more after the instruction has left decode.
#[test]
fn the_last_write_before_any_end_is_checked() {
    let register = "get t1, share0; flush; get t1, share1";
    let memory = "get t1, share1; flush; put t1, share0";
    for write in [register, memory] {
        for (end, window) in [("nop", "to = \"end\""), ("nop", "stop = \"end\""), ("ebreak", "")] {
            let program = Program::assembly(&format!("{write}; end: {end}"));
            program.policy(&format!("{window}\n{KEY}")).expect_on_each_core("--model transition", "leak");
        }
    }
}

#[test]
fn a_point_that_is_never_reached_is_an_error() {
    let program = Program::assembly("get_shares; ret; unreached: nop");
    for key in ["from", "to", "stop"] {
        let outcome = program.policy(&format!("{key} = \"unreached\"\n{KEY}")).run(CORES[0], "--model value");
        outcome.assert_refused(&["unreached"]);
    }
}
