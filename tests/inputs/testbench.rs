//! Inputs from the waveform of a user's testbench.

use std::fs;

use crate::common::{Outcome, Sandbox};
use crate::vhdl::simulate;

const DESIGN: &str = "
module d(input clk, rst_n, load_valid, add_valid, input [3:0] k0, k1, pad, output reg [3:0] y0, y1);
  always @(posedge clk)
    if (!rst_n) {y0, y1} <= 0;
    else if (load_valid) {y0, y1} <= {k0 ^ pad, k1};
    else if (add_valid) y0 <= y0 ^ (y1 & {4{add_valid}});
endmodule";

/// It leaves `pad` undefined at first, and adds the shares only with `ADD`.
const TESTBENCH: &str = "
module tb;
  reg clk = 0, rst_n = 0, load_valid = 0, add_valid = 0;
  reg [3:0] pad;
  d dut(.clk(clk), .rst_n(rst_n), .load_valid(load_valid), .add_valid(add_valid), .k0(4'h9), .k1(4'h3), .pad(pad));
  always #5 clk = !clk;
  initial begin
    $dumpfile(\"tb.vcd\"); $dumpvars;
    @(posedge clk) rst_n <= 1;
    @(posedge clk) {load_valid, pad} <= {1'b1, 4'h5};
    @(posedge clk) {load_valid, add_valid} <= `ADD;
    @(posedge clk) add_valid <= 0;
    repeat (2) @(posedge clk);
    #1 $finish;
  end
endmodule";

const KEY: &str = "secret = { name = 'k', shares = ['k0', 'k1'], value = 10 }";

fn simulated(adds: u8) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("d.v", DESIGN);
    sandbox.write("tb.v", TESTBENCH);
    let netlist = "yosys -q -p 'read_verilog d.v; proc; write_json d.json'";
    simulate(
        &sandbox,
        &format!("iverilog -DADD={adds} tb.v d.v; vvp a.out; vcd2fst tb.vcd tb.fst; {netlist}"),
    );
    sandbox
}

fn verify(sandbox: &Sandbox, labels: &str, keys: &str) -> Outcome {
    let output = "output = { name = 'y', shares = ['y0', 'y1'] }";
    sandbox.write("d.aleak.toml", format!("model = 'value'\n{labels}\n{output}\n[testbench]\n{keys}"));
    sandbox.verify("d.json")
}

#[test]
fn the_waveform_drives_the_named_ports_and_the_report_lists_them() {
    let sandbox = simulated(0);
    let report = verify(&sandbox, KEY, "file = 'tb.vcd'\ninputs = ['rst_n', '*_valid', 'pad']").report();
    report.assert_verdict("secure");
    for listed in ["`rst_n`", "`load_valid`", "`add_valid`", "`pad`", "agree with tb.vcd", "`y0`, `y1`"] {
        report.assert_mentions("assumptions", listed);
    }
    assert_eq!((report.checked_cycles(), report.output("y")), (6, "0f"));
    let from_fst = verify(&sandbox, KEY, "file = 'tb.fst'\nscope = 'tb.dut'\ninputs = '*'").report();
    assert_eq!(
        from_fst.without_stats().to_string().replace("tb.fst", "tb.vcd"),
        report.without_stats().to_string()
    );

    let adding = verify(&simulated(1), KEY, "file = 'tb.vcd'\ninputs = '*'").report();
    assert_eq!(adding.leaking_cycles(), [3, 4, 5]);
}

#[test]
fn a_forgotten_share_does_not_become_a_constant() {
    let sandbox = simulated(0);
    let half = "secret = { name = 'k', shares = ['k0[1:0]', 'k1[1:0]'] }";
    verify(&sandbox, half, "file = 'tb.vcd'\ninputs = '*'").assert_refused(&["unlabelled inputs", "`k0[2]`"]);
    verify(&sandbox, KEY, "file = 'tb.vcd'\ninputs = '*_*'").assert_refused(&["unlabelled inputs: `pad`"]);
    let named = verify(&sandbox, half, "file = 'tb.vcd'\ninputs = ['*', 'k0', 'k1']");
    assert!(named.stderr.is_empty(), "{named}");
    named.report().assert_mentions("assumptions", "`k0` where it has no label");
}

#[test]
fn a_waveform_of_another_design_or_a_damaged_one_is_refused() {
    let sandbox = simulated(0);
    for (keys, fragments) in [
        ("inputs = 'rstn'", &["toml:6", "`rstn` matches no input", "did you mean `rst_n`"][..]),
        ("scope = 'tb.dot'", &["tb.vcd", "did you mean `tb.dut`"]),
        ("clock = 'clock'", &["tb.vcd", "no clock `clock`"]),
        ("scope = 'tb'\ninputs = 'k0'", &["tb.vcd lacks the input `k0`"]),
    ] {
        verify(&sandbox, KEY, &format!("file = 'tb.vcd'\n{keys}")).assert_refused(fragments);
    }
    let (vcd, fst) =
        (fs::read_to_string(sandbox.path("tb.vcd")).unwrap(), fs::read(sandbox.path("tb.fst")).unwrap());
    sandbox.write("bad.vcd", vcd.replace("b1100 ", "b1101 "));
    verify(&sandbox, KEY, "file = 'bad.vcd'").assert_refused(&[
        "cycle 3",
        "`y0` is 4'hc",
        "has 4'hd",
        "time 35",
    ]);
    for (name, bytes) in [
        ("bad.vcd", &vcd.as_bytes()[..200]),
        ("bad.vcd", vcd.replace("b1100 ", "b1?00111 ").as_bytes()),
        ("bad.vcd", b""),
        ("bad.fst", &fst[..fst.len() / 2]),
    ] {
        sandbox.write(name, bytes);
        let outcome = verify(&sandbox, KEY, &format!("file = '{name}'"));
        outcome.assert_refused(&[name]);
        assert!(!outcome.stderr.contains("panicked"), "{outcome}");
    }
}
