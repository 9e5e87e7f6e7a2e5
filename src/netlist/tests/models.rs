//! Verilog models as a library, and tables of both formats.

use super::super::{Verilog, from_verilog};
use super::libraries::check;
use super::sequential::{HEADER, SIMULATE, assert_follows, trace};
use super::*;

const MODELS: &str = include_str!("models.v");

const MAPPED: &str = "wire g, bus;
    MUX a(.A(r[0]), .B(r[1]), .S(r[2]), .Y(out[0]));
    MIXED b(.A(r[0]), .B(r[1]), .C(r[2]), .Y(out[1]), .Z(out[2]));
    GATE c(.CK(clk), .E(r[3]), .G(g));
    ENABLED d(.CK(g), .D(r[0]), .E(r[1]), .SN(r[4] | r[5]), .RN(r[6] | r[7]), .Q(out[3]), .QN(out[4]));
    DRIVER e(.A(r[0]), .EN(r[2]), .Z(bus)), f(.A(r[1]), .EN(~r[2]), .Z(bus)); assign out[5] = bus;";

const BEHAVIOUR: &str = "reg q = 0, t = 1; wire set = ~(r[4] | r[5]), keep = r[6] | r[7], shown = keep & (q | set);
    always @(posedge clk) begin q <= keep & (set | (r[3] & r[1] ? r[0] : q)); t <= t ^ r[8]; end
    wire n = r[0] & ~r[1] | r[2] == r[0];
    assign out[5:0] = {~(r[2] ? r[1] : r[0]), ~shown, shown, r[0] ? r[1] : r[2], ~(~(n & r[1]) & r[2]), r[2] ? r[1] : r[0]};";

fn library(folder: &Folder, name: &str, text: &str) -> LoadOptions {
    std::fs::write(folder.file(name), text).unwrap();
    LoadOptions { liberty: vec![folder.file(name)], ..LoadOptions::default() }
}

#[test]
fn models_in_a_library_follow_their_behaviour() {
    check(MAPPED, BEHAVIOUR, |folder| library(folder, "models.v", &MODELS.replace('\n', "\r\n")));
}

#[test]
fn models_among_the_sources_follow_their_behaviour() {
    let mapped = format!("{HEADER}{MAPPED} toggle (out[6], clk, r[8]); endmodule");
    let plain = format!("{HEADER}{BEHAVIOUR} assign out[6] = t; endmodule");
    let folder = Folder::with(&[("models.v", MODELS), ("mapped.v", &mapped), ("plain.v", &plain)]);
    folder.pinned_yosys(&format!("read_verilog plain.v; proc; {SIMULATE}"));
    let verilog =
        Verilog { sources: vec![folder.file("models.v"), folder.file("mapped.v")], ..Verilog::default() };
    let netlist = from_verilog(&verilog, &LoadOptions::default()).unwrap_or_else(|error| panic!("{error}"));
    assert_follows(&netlist, &trace(&folder), "sources");
}

#[test]
fn liberty_buses_and_state_tables_follow_their_behaviour() {
    let liberty = r#"library (l) { revision = 2;
      type (down) { base_type : array; bit_width : 2; bit_from : 1; bit_to : 0; downto : true; }
      cell (BANK) { type (up) { bit_from : 0; bit_to : 1; }
        pin (CK) { direction : input // the clock
        }
        ff_bank (S, SN, 2) { clocked_on : CK; next_state : "D"; }
        bus (D) { bus_type : down; pin (D[1:0]) { direction : input; } }
        bus (Q) { bus_type : up; direction : output; function : "S"; pin (Q[1]) { function : "SN"; } } }
      cell (TABLE) { pin (D, CK, RN) { direction : input; } pin (Q) { direction : output; internal_node : "M"; }
        statetable ("D CK RN", "M") { table : "- - L : - : L, \
          H/L R H : - : H/L, - ~R H : - : N"; } }
      cell (DIGITS) { pin ("1A", "1B") { direction : input; }
        pin (Y) { direction : output; function : " \"1A\"' \
          \"1B\" "; } } }"#;
    let mapped = r"BANK a(.CK(clk), .D(r[1:0]), .Q(out[1:0])); TABLE b(.D(r[0]), .CK(clk), .RN(r[2] | r[3]), .Q(out[2]));
        DIGITS c(.\1A (r[0]), .\1B (r[1]), .Y(out[3]));";
    let behaviour = "reg [1:0] s = 0; reg m = 0; wire keep = r[2] | r[3];
        always @(posedge clk) begin s <= r[1:0]; m <= r[0] & keep; end
        assign out[3:0] = {~r[0] & r[1], m & keep, s[1], ~s[0]};";
    check(mapped, behaviour, |folder| library(folder, "more.lib", liberty));
}

#[test]
fn a_model_that_cannot_be_read_is_refused_where_it_is_used() {
    let with = |models: &str, kind: &str| {
        let folder = Folder::with(&[]);
        from_json(
            design(module(&[], &[(kind, json!({"Y": [2]}))])).as_bytes(),
            &library(&folder, "m.v", models),
        )
    };
    let refused = |from: &str, to: &str, kind, parts: &[&str]| {
        assert!(MODELS.contains(from));
        let models = MODELS.replace(from, to);
        assert!(with(&models, if kind == "MIXED" { "MUX" } else { "MIXED" }).is_ok());
        assert_refused(with(&models, kind), parts);
    };
    refused("", "", "BEHAVIOURAL", &["m.v:104", "`always`", "`sources`"]);
    refused("?01:0;", "", "MUX", &["cell `MUX`", "`choose`", "x for a = 0, b = 0, s = 1"]);
    refused("?01:0;", "?0:0;", "MUX", &["line 9", "no row"]);
    refused("r 0 : ? : -;", "f ? : ? : 0;", "toggle", &["more than one clock edge"]);
    refused("r 0 : ? : -;", "", "toggle", &["x at the clock edge"]);
    refused("(m, n, B)", "(m, n, Y)", "MIXED", &["loop"]);
    refused("(m, n, B)", "(m, n, K)", "MIXED", &["nothing drives its net `K`"]);
    refused("assign Z", "assign Y", "MIXED", &["`Y` has several drivers"]);
    refused("pass (open", "lost (open", "GATE", &["`lost`"]);
    refused("notif0 (Z, A, EN);", "DRIVER inner (Z, A, EN);", "DRIVER", &["too large"]);
    assert_refused(with("`define A `A `A\n`A", "MUX"), &["m.v:2", "without end"]);
    assert_refused(with("`include \"m.v\"", "MUX"), &["m.v:1", "without end"]);
    assert_refused(with("module MUX (Y);", "MUX"), &["m.v:1", "`endmodule`"]);
    assert_refused(with("library (l) { }", "MUX"), &["m.v", "no `module`"]);
}
