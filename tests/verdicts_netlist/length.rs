//! A run lasts until the labelled data is at rest, or says what it left out.

use crate::design::{SECRET, design, expect, fixed};

/// Shows `RESULT` in round 10.
const DEEP: &str = "
module deep(input clk, rst, start, input [7:0] key0, key1, output reg [7:0] out, output done);
  reg [7:0] s0, s1, t0, t1; reg [3:0] round; reg busy;
  assign done = !busy;
  always @(posedge clk)
    if (rst) begin busy <= 0; round <= 0; end
    else if (start) begin s0 <= key0; s1 <= key1; round <= 0; busy <= 1; end
    else if (busy) begin
      s0 <= {s0[6:0], s0[7]}; s1 <= {s1[6:0], s1[7]}; round <= round + 1;
      if (round == 10) busy <= 0;
    end
  wire last = busy && round == 10;
  always @(posedge clk) begin t0 <= last ? s0 : 0; t1 <= last ? s1 : 0; out <= RESULT; end
endmodule";

fn deep(result: &str) -> String {
    DEEP.replace("RESULT", result)
}

fn deep_labels(reset: &str) -> String {
    format!(
        "{}{}[[secret]]\nname = 'key'\nshares = ['key0', 'key1']",
        fixed("rst", 1, reset),
        fixed("start", 1, "1, 1")
    )
}

#[test]
fn the_starter_policy_runs_until_the_data_rests() {
    for (result, verdict) in [("t0 ^ t1", "leak"), ("t0", "secure")] {
        let sandbox = design(&deep(result), "", "");
        assert_eq!(sandbox.aleak(&["init", "d.v", "-o", "new.toml"]).status, Some(0));
        sandbox
            .verify("d.v --policy new.toml")
            .report()
            .assert_verdict(verdict)
            .assert_mentions("end", "to rest");
    }
}

#[test]
fn a_run_that_ends_too_soon_is_unknown_unless_it_states_its_window() {
    let labels = deep_labels("0, 0");
    for keys in ["cycles = 8", "until = 'done'", "until = { at = 'done', from = 2 }"] {
        let verilog = deep("t0 ^ t1")
            .replace("out <= t0 ^ t1", "u <= t1; v <= t0; out <= u ^ v")
            .replace("t0, t1;", "t0, t1, u, v;");
        expect("unknown", &verilog, keys, &labels).assert_mentions("findings", "on their way");
    }
    expect("secure", &deep("t0 ^ t1"), "cycles = 8\ncheck = [0, 'end']", &labels);
    expect("secure", &deep("t0"), "until = { at = 'done', from = 2, extra = 1 }", &labels);
}

#[test]
fn until_ignores_the_cycles_before_a_reset_defines_its_signal() {
    let labels = format!("{}{}", fixed("rst", 1, "0, 0"), SECRET);
    let verilog =
        "module m(input clk, rst, a0, a1, output done, output reg y0, y1); reg [2:0] n; assign done = n == 0;
                   always @(posedge clk) begin n <= rst ? 5 : n - !done; y0 <= a0; y1 <= a1; end endmodule";
    assert_eq!(expect("secure", verilog, "until = 'done'", &labels).checked_cycles(), 7);
    expect("unknown", &verilog.replace("rst ? 5 : n - !done", "n + 1"), "until = 'done'", &labels)
        .assert_mentions("findings", "@start");
}

#[test]
fn a_wide_counter_matters_only_if_it_opens_a_way() {
    let verilog = "module m(input clk, a0, a1, output reg o, p); reg [39:0] n = 0; reg t0, t1;
                   always @(posedge clk) begin n <= n + 1; t0 <= a0; t1 <= a1 & OPEN; o <= t0 ^ t1; p <= a1 ^ n[39]; end endmodule";
    expect("secure", &verilog.replace("OPEN", "0"), "cycles = 4", SECRET);
    expect("unknown", &verilog.replace("OPEN", "n[30]"), "cycles = 4", SECRET)
        .assert_mentions("findings", "later they reach");
}

#[test]
fn data_may_rest_in_a_loop_or_behind_a_public_enable_but_not_in_an_accumulator() {
    let labels =
        format!("{}{SECRET}[[public]]\nat = 'p'\n[[mask]]\nat = 'r'\nfresh = true", fixed("load", 1, "0, 0"));
    let verilog = |next: &str| {
        let share =
            |n: &str| format!("always @(posedge clk) s{n} <= load ? a{n} : {};", next.replace('#', n));
        format!(
            "module m(input clk, load, p, input [2:0] a0, a1, r, output reg [2:0] s0, s1); {} {} endmodule",
            share("0"),
            share("1")
        )
    };
    for next in ["{s#[0], s#[2:1]}", "p ? ~a# : s#", "a# ^ r"] {
        expect("secure", &verilog(next), "", &labels);
    }
    expect("unknown", &verilog("s# ^ r"), "", &labels).assert_mentions("findings", "not at rest");
    expect("secure", &verilog("s# ^ r"), "cycles = 6", &labels);
}

#[test]
fn logic_without_registers_shows_two_fresh_secrets_in_a_row() {
    let verilog = "module m(input a0, a1, r, output y); assign y = (a0 ^ r) ^ a1; endmodule";
    let sandbox = design(verilog, "", &format!("{SECRET}fresh = true\n[[mask]]\nat = 'r'"));
    sandbox.verify("d.v --model transition").report().assert_verdict("leak");
}

#[test]
fn a_design_that_stays_in_reset_is_unknown() {
    expect("unknown", &deep("t0 ^ t1"), "", &deep_labels("0, 'end'"))
        .assert_mentions("findings", "stays in reset");
    // A reset of the wrong polarity comes late, and `done` then ends the run at once.
    let late = deep_labels("3, 'end'").replace("[1, 1]", "[2, 2]");
    expect(
        "unknown",
        &deep("t0 ^ t1").replace("last = busy &&", "last = !rst && busy &&"),
        "until = 'done'",
        &late,
    )
    .assert_mentions("findings", "stays in reset");
    // Its first registers have no reset, and the reset has no telling name.
    let verilog = "module m(input clk, go, a0, a1, output reg o); reg [2:0] n; reg s0, s1, t1;
                   always @(posedge clk) begin n <= go ? n + 1 : 0; s0 <= a0; s1 <= a1; t1 <= n == 5 && s1; o <= s0 ^ t1; end endmodule";
    let labels =
        format!("{}{SECRET}cycles = [2, 'end']\n", fixed("go", 1, "0, 0").replace("[0, 0]", "[1, 1]"));
    expect("unknown", verilog, "cycles = 20", &labels).assert_mentions("findings", "`go` is 0");
}

#[test]
fn a_mask_that_stops_after_the_run_is_noticed() {
    let verilog = "module m(input clk, a0, a1, r, output reg o); reg [4:0] n = 0; reg t;
                   always @(posedge clk) begin n <= n + 1; t <= a0 ^ (n == 20 ? 0 : r); o <= t ^ a1; end endmodule";
    let labels = "[[secret]]\nname = 'a'\nshares = ['a0', { at = 'a1', cycles = [1, 'end'] }]\n[[mask]]\nat = 'r'\nfresh = true";
    let verify = |keys| design(verilog, keys, labels).verify("d.v --model value").report();
    verify("cycles = 8").assert_verdict("unknown").assert_mentions("findings", "in cycle 21");
    verify("").assert_verdict("leak");
}
