//! A small design and its policy in a sandbox.

use crate::common::{Outcome, Report, Sandbox};

/// A secret `a` on the ports `a0` and `a1`.
pub const SECRET: &str = "[[secret]]\nname = 'a'\nshares = ['a0', 'a1']\n";

/// Writes `d.v` and its policy, whose `[netlist]` has `keys`.
pub fn design(verilog: &str, keys: &str, labels: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("d.v", verilog);
    sandbox.write("d.aleak.toml", format!("[netlist]\n{keys}\n{labels}"));
    sandbox
}

pub fn run(verilog: &str, keys: &str, labels: &str) -> Outcome {
    design(verilog, keys, labels).verify("d.v")
}

#[track_caller]
pub fn expect(verdict: &str, verilog: &str, keys: &str, labels: &str) -> Report {
    let report = run(verilog, keys, labels).report();
    report.assert_verdict(verdict);
    report
}

/// `o` shows the secret where `enable` is 1.
pub fn gated(ports: &str, body: &str, enable: &str) -> String {
    format!(
        "module m(input clk, {ports} a0, a1, output reg o); reg t0, t1; {body}
         always @(posedge clk) begin t0 <= a0; t1 <= a1 & {enable}; o <= t0 ^ t1; end endmodule"
    )
}

pub fn fixed(at: &str, value: u64, cycles: &str) -> String {
    format!("[[fixed]]\nat = '{at}'\nvalue = {value}\ncycles = [{cycles}]\n")
}
