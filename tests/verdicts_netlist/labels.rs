//! Each secret is used, the shares of a fresh one belong together, and a cut makes no stale mask fresh.

use crate::design::{SECRET, design, expect, fixed, gated};

#[test]
fn each_secret_must_be_used_and_its_unused_parts_are_named() {
    let verilog = "module m(input clk, load, input [3:0] a0, a1, b0, b1, output reg [3:0] y, z);
                   always @(posedge clk) begin y <= a0; if (load) z <= ~b0; end endmodule";
    let labels = |load| {
        format!("{SECRET}[[secret]]\nname = 'b'\nshares = ['b0', 'b1']\n{}", fixed("load", load, "0, 'end'"))
    };
    expect("unknown", verilog, "", &labels(0)).assert_mentions("findings", "no share of `b`");
    expect("secure", verilog, "", &labels(1)).assert_mentions("assumptions", "`a1[3:0]`");
    let gone = format!("{SECRET}cycles = [0, 0]");
    expect("unknown", &gated("", "", "0"), "cycles = 9\ncheck = [5, 8]", &gone);
}

#[test]
fn the_shares_of_a_fresh_secret_belong_to_one_instance() {
    let verilog = "module m(input clk, a0, a1, output reg o); reg t0, t1, u;
                   always @(posedge clk) begin t0 <= a0; u <= a1; t1 <= u; o <= t0 ^ t1; end endmodule";
    let report = design(verilog, "", &format!("{SECRET}fresh = true")).verify("d.v --model value").report();
    report.assert_verdict("unknown").assert_mentions("findings", "different instances");
    let skewed = "[[secret]]\nname = 'a'\nfresh = true\nshares = [{ at = 'a0', cycles = [1, 'end'] }, 'a1']";
    expect("leak", verilog, "", skewed);
    let one_after_the_other = "module m(input clk, a0, a1, output reg o); reg [1:0] n = 0;
                               always @(posedge clk) begin n <= n + (n < 2); o <= n == 0 ? a0 : n == 1 ? a1 : 0; end endmodule";
    let sandbox = design(one_after_the_other, "", &format!("{SECRET}fresh = true"));
    sandbox
        .verify("d.v --model transition")
        .report()
        .assert_verdict("unknown")
        .assert_mentions("findings", "instances");
}

/// Two bytes in a row that get the same mask make `out` toggle by their XOR.
const GENERATOR: &str = "
module rng(input clk, step, load, input [15:0] seed, output [7:0] bits);
  reg [15:0] s;
  always @(posedge clk) if (load) s <= SEED; else if (step) s <= {s[7:0], s[15:8] ^ s[7:0] ^ {s[14:8], s[15]}};
  assign bits = s[7:0] ^ s[15:8];
endmodule
module d(input clk, load, input [15:0] seed, input [7:0] a0, a1, output reg [7:0] out);
  wire [7:0] m; reg [7:0] t, u; reg odd = 0;
  rng u_rng(.clk(clk), .step(STEP), .load(load), .seed(seed), .bits(m));
  always @(posedge clk) begin odd <= !odd; t <= a0 ^ m; u <= a1; out <= t ^ u; end
endmodule";

#[test]
fn a_mask_on_a_cut_net_is_new_only_when_its_driver_steps() {
    let secret = format!(
        "{}{SECRET}fresh = true\ncycles = [1, 'end']\n[[mask]]\nat = 'seed'\n",
        fixed("load", 1, "0, 0")
    );
    let verify = |seed, step, cut: &str| {
        let verilog = GENERATOR.replace("SEED", seed).replace("STEP", step);
        design(&verilog, "cycles = 12", &format!("{secret}{cut}")).verify("d.v --model transition").report()
    };
    for (seed, step, at, verdict) in [
        ("seed", "1'b0", "u_rng.bits", "leak"),
        ("seed", "odd", "u_rng.bits", "leak"),
        ("seed", "1'b0", "u_rng.s", "leak"),
        ("seed", "1'b1", "u_rng.bits", "secure"),
        ("16'hace1", "1'b1", "u_rng.bits", "secure"),
        ("16'hace1", "1'b1", "u_rng.s", "secure"),
        ("16'hace1", "odd", "u_rng.bits", "leak"),
        ("16'h0000", "1'b1", "u_rng.bits", "leak"),
    ] {
        let report = verify(seed, step, &format!("[[mask]]\nat = '{at}'\nfresh = true"));
        assert_eq!(report.verdict(), verdict, "{seed}, {step}, {at}\n{report}");
    }
    let late = GENERATOR.replace("SEED", "seed").replace("STEP", "n != 40");
    let late =
        late.replace("reg odd = 0;", "reg odd = 0; reg [5:0] n = 0; always @(posedge clk) n <= n + 1;");
    let until_rest = design(&late, "", &format!("{secret}[[mask]]\nat = 'm'\nfresh = true"));
    until_rest.verify("d.v --model transition").report().assert_verdict("leak");
    let mask = |cycles: String| format!("[[mask]]\nat = 'm'\ncycles = [{cycles}]\n");
    let one_by_one: String = (1..12).map(|cycle| mask(format!("{cycle}, {cycle}"))).collect();
    verify("seed", "1'b0", &one_by_one).assert_verdict("unknown").assert_mentions("findings", "no new mask");
}

#[test]
fn shares_may_not_vanish_into_a_cut() {
    let verilog = |source: &str| {
        format!(
            "module noise(input seed, output bits); endmodule module watch(input a, b); endmodule
             module m(input clk, a0, a1, output reg y, z); wire r; {source} watch w(a0, a1);
             always @(posedge clk) begin y <= a0 ^ r; z <= a1; end endmodule"
        )
    };
    let labels = format!("{SECRET}[[mask]]\nat = 'r'\nfresh = true");
    expect("secure", &verilog("noise n(1'b0, r);"), "", &labels);
    expect("unknown", &verilog("noise n(a1, r);"), "", &labels).assert_mentions("findings", "black box");
    expect("unknown", &verilog("assign r = ~a1;"), "", &labels)
        .assert_mentions("findings", "driver of the mask");
}
