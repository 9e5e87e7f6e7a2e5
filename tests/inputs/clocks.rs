//! Designs that use both clock edges, latches, and divided or gated clocks.

use crate::common::{Outcome, Report, Sandbox};

const TWO_SECRETS: &str = "[[secret]]\nname = 'a'\nshares = ['a0', 'a1']\n\
                           [[secret]]\nname = 'b'\nshares = ['b0', 'b1']\n[[mask]]\nat = 'r'\n";

fn design(verilog: &str, policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("d.sv", verilog);
    sandbox.write("d.aleak.toml", format!("[netlist]\n{policy}"));
    sandbox
}

/// A DOM AND whose glitch barrier is `barrier`, which stores `p` and `q` in `x` and `y`.
fn dom_and(barrier: &str) -> Sandbox {
    let verilog = format!(
        "module d(input clk, a0, a1, b0, b1, r, output reg c0, c1);
           reg x, y; wire p = a0 & b1 ^ r, q = a1 & b0 ^ r;
           {barrier}
           always @(posedge clk) begin c0 <= a0 & b0 ^ x; c1 <= a1 & b1 ^ y; end
         endmodule"
    );
    design(&verilog, &format!("{TWO_SECRETS}[[output]]\nname = 'c'\nshares = ['c0', 'c1']\n"))
}

fn glitches(sandbox: &Sandbox) -> Report {
    sandbox.verify("d.sv --model glitch").report()
}

#[test]
fn the_falling_edge_is_a_glitch_barrier() {
    let sandbox = dom_and("always @(negedge clk) begin x <= p; y <= q; end");
    glitches(&sandbox).assert_verdict("secure");
    let Outcome { stdout, .. } = sandbox.aleak(&["inspect", "d.sv", "x", "--cycle", "0"]);
    assert!(stdout.contains("r") && stdout.contains("a0"), "{stdout}");
}

#[test]
fn a_latch_is_a_barrier_only_if_its_data_has_settled_when_it_opens() {
    glitches(&dom_and("always_latch if (!clk) begin x = p; y = q; end")).assert_verdict("secure");
    let transparent = glitches(&dom_and("always_latch if (clk) begin x = p; y = q; end"));
    assert_eq!(transparent.assert_verdict("leak").leaking_cycles(), [0]);
}

/// The latches form a loop through the XOR, which their opposite phases break.
#[test]
fn two_phase_latches_with_a_reset_accumulate() {
    let verilog = "module d(input clk, rst_n, s, output logic q); logic m;
        always_latch if (!rst_n) m = 0; else if (!clk) m = q ^ s;
        always_latch if (!rst_n) q = 0; else if (clk) q = m; endmodule";
    let report = |cycles: [u64; 2]| {
        let policy = format!(
            "cycles = 6\n[[fixed]]\nat = 'rst_n'\nvalue = 1\ncycles = [1, 'end']\n[[secret]]\nname = 'a'\n\
             shares = [{{ at = 's', cycle = {} }}, {{ at = 's', cycle = {} }}]",
            cycles[0], cycles[1]
        );
        design(verilog, &policy).verify("d.sv --model value").report()
    };
    assert_eq!(report([1, 3]).assert_verdict("leak").leaking_cycles(), [3, 4, 5]);
    report([0, 3]).assert_verdict("secure");
}

#[test]
fn a_divided_clock_loads_in_its_own_cycles() {
    let divider = "reg half = 0, quarter = 0; always @(posedge clk) half <= ~half; always @(negedge half) quarter <= ~quarter;";
    glitches(&dom_and(&format!("{divider} always @(posedge quarter) begin x <= p; y <= q; end")))
        .assert_verdict("secure");
    let late = format!(
        "module d(input clk, a0, a1, output o); reg t0 = 0, t1 = 0; {divider}
           always @(posedge quarter) t0 <= a0; always @(negedge quarter) t1 <= a1; assign o = t0 ^ t1; endmodule"
    );
    let report =
        design(&late, "[[secret]]\nname = 'a'\nshares = ['a0', 'a1']").verify("d.sv --model value").report();
    assert_eq!(report.assert_verdict("leak").leaking_cycles()[0], 4);
}

/// `en` rises in cycle 2 while the clock is high. That edge takes the share of cycle 1, which then meets the other one.
#[test]
fn an_input_that_gates_the_clock_can_make_an_edge_that_leaks() {
    let verdict = |gate: &str| {
        let verilog = format!(
            "module d(input clk, en, a0, a1, output o); reg t0 = 0, t1 = 0; {gate}
               always @(posedge gated) t0 <= a0; always @(posedge clk) t1 <= a1; assign o = t0 ^ t1; endmodule"
        );
        let policy = "cycles = 5\n[[fixed]]\nat = 'en'\nvalue = 1\ncycles = [2, 2]\n\
                      [[secret]]\nname = 'a'\nshares = ['a0', 'a1']\ncycles = [1, 1]";
        design(&verilog, policy).verify("d.sv --model value").report().verdict().to_owned()
    };
    assert_eq!(verdict("wire gated = clk & en;"), "leak");
    assert_eq!(verdict("reg l; always_latch if (!clk) l = en; wire gated = clk & l;"), "secure");
}

#[test]
fn a_clock_from_another_input_is_refused_by_name() {
    for other in [
        "always @(negedge clk_b) q <= a1;",
        "always_latch if (clk_b) q = a1;",
        "always @(posedge (clk_b & p)) q <= a1;",
    ] {
        let verilog = format!(
            "module d(input clk, clk_b, a0, a1, output reg p, q); always @(posedge clk) p <= a0; {other} endmodule"
        );
        let sandbox = design(&verilog, "[[secret]]\nname = 'a'\nshares = ['a0', 'a1']");
        sandbox.verify("d.sv").assert_refused(&["several clocks", "`clk`", "`clk_b`"]);
    }
}
