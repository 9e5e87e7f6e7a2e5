//! Liberty files and the built-in cells.

use super::super::CellFamily;
use super::sequential::{HEADER, SIMULATE, assert_follows, trace};
use super::*;

const LIBERTY: &str = r#"/* Made up for these tests. */
library (tiny) {
  define (note, cell, string); voltage : 1.1 * 2
  cell (ODD) { pin (A, B, C) { direction : input; }
    pin (Y) { direction : output; function : "A B' + !C ^ A"; timing () { rise (t) { values ("1, 2", \
      "3, 4"); } } } }
  cell ("SCAN") { pg_pin (VDD) { } pin (D, SI, SE, CK, RN) { direction : input }
    ff ("IQ", "IQN") { clocked_on : "CK"; next_state : "(SE*SI)+(!SE*D)"; clear : "RN'"; }
    test_cell () { ff (IQ, IQN) { clocked_on : CK; next_state : D; } }
    pin (Q) { direction : output; function : "IQ"; } pin (QN) { direction : output; function : "IQN"; } }
  cell (TABLE_GATE) { pin (CK, E) { direction : input; }
    statetable ("CK E", "M") { table : "L L : - : L, \
      L H : - : H, H - : - : N"; }
    pin (STATE) { direction : internal; internal_node : "M"; }
    pin (G) { direction : output; state_function : "CK * STATE"; } }
  cell (STYLE_GATE) { clock_gating_integrated_cell : latch_posedge_precontrol;
    pin (CK) { direction : input; clock_gate_clock_pin : true; }
    pin (E) { direction : input; clock_gate_enable_pin : true; }
    pin (T) { direction : input; clock_gate_test_pin : true; }
    pin (G) { direction : output; clock_gate_out_pin : true; } }
  cell (PAIR) { pin (CK) { direction : input; } ff_bank (IQ, IQN, 2) { clocked_on : CK; next_state : D; }
    bundle (D) { members (D0, D1); direction : input; }
    bundle (Q) { members (Q0, Q1); direction : output; function : IQ; pin (Q0) { } } }
  cell (HIGH) { pin (Y) { direction : output; function : "1"; } }
  cell (MACRO) { pin (Y) { direction : output; } }
}"#;

/// `mapped` instantiates cells, and `behaviour` says the same in plain Verilog for Yosys to simulate.
pub(super) fn check(mapped: &str, behaviour: &str, options: impl Fn(&Folder) -> LoadOptions) {
    let [mapped, behaviour] = [mapped, behaviour].map(|body| format!("{HEADER}{body}\nendmodule"));
    let folder = Folder::with(&[("mapped.v", &mapped), ("plain.v", &behaviour), ("tiny.lib", LIBERTY)]);
    folder.pinned_yosys(&format!(
        "read_verilog mapped.v; proc; write_json top.json; design -reset; read_verilog plain.v; proc; {SIMULATE}"
    ));
    assert_follows(&folder.load("top.json", &options(&folder)), &trace(&folder), "mapped");
}

#[test]
fn liberty_cells_follow_their_behaviour() {
    let mapped = "wire g, h, one; HIGH t(.Y(one)); ODD o(.A(r[0]), .B(r[1]), .C(r[2]), .Y(out[0]));
        SCAN s(.D(r[0]), .SI(r[1]), .SE(r[2]), .CK(clk), .RN(r[3]), .Q(), .QN(out[1]));
        TABLE_GATE a(.CK(clk), .E(r[4]), .G(g)); STYLE_GATE b(.CK(clk), .E(r[5]), .T(r[6]), .G(h));
        SCAN u(.D(r[0]), .CK(g), .RN(one), .Q(out[2]));
        PAIR p(.CK(h), .D0(r[0]), .D1(r[1]), .Q0(out[3]), .Q1(out[4]));";
    let behaviour = "reg s = 0, u = 0; reg [1:0] p = 0;
        always @(posedge clk, negedge r[3]) if (!r[3]) s <= 0; else s <= r[2] ? r[1] : r[0];
        always @(posedge clk) begin if (r[4]) u <= r[0]; if (r[5] | r[6]) p <= r[1:0]; end
        assign out = {p, u, ~s, r[0] & ~r[1] | (~r[2] ^ r[0])};";
    check(mapped, behaviour, |folder| LoadOptions {
        liberty: vec![folder.file("tiny.lib")],
        ..LoadOptions::default()
    });
}

#[test]
fn nangate_cells_follow_their_behaviour() {
    let gates = [
        ("INV_X32", "A", "ZN", "~a"),
        ("CLKBUF_X2", "A", "Z", "a"),
        ("LOGIC1_X1", "", "Z", "1"),
        ("AND3_X1", "A1 A2 A3", "ZN", "a&b&c"),
        ("NAND2_X1", "A1 A2", "ZN", "~(a&b)"),
        ("OR2_X4", "A1 A2", "ZN", "a|b"),
        ("NOR4_X1", "A1 A2 A3 A4", "ZN", "~(a|b|c|d)"),
        ("XOR2_X1", "A B", "Z", "a^b"),
        ("XNOR2_X1", "A B", "ZN", "a~^b"),
        ("MUX2_X1", "A B S", "Z", "c?b:a"),
        ("AOI21_X1", "A B1 B2", "ZN", "~(a|b&c)"),
        ("AOI211_X1", "A B C1 C2", "ZN", "~(a|b|c&d)"),
        ("AOI222_X1", "A1 A2 B1 B2 C1 C2", "ZN", "~(a&b|c&d|e&f)"),
        ("OAI22_X1", "A1 A2 B1 B2", "ZN", "~((a|b)&(c|d))"),
        ("OAI221_X1", "A B1 B2 C1 C2", "ZN", "~(a&(b|c)&(d|e))"),
        ("OAI33_X1", "A1 A2 A3 B1 B2 B3", "ZN", "~((a|b|c)&(d|e|f))"),
        ("HA_X1", "A B", "S", "a^b"),
        ("FA_X1", "A B CI", "CO", "a&b|b&c|a&c"),
        ("TINV_X1", "I EN", "ZN", "~a&~b"),
    ];
    let names = "wire a, b, c, d, e, f; assign {a, b, c, d, e, f} = r[5:0];\n";
    let mut mapped = format!(
        "{names} wire g; CLKGATETST_X1 cg(.CK(clk), .E(a), .SE(b), .GCK(g));
        DFF_X1 x(.CK(g), .D(c), .QN(out[0])); SDFFS_X2 y(.CK(clk), .D(a), .SI(b), .SE(c), .SN(d), .Q(out[1]));
        DFFRS_X1 z(.CK(clk), .D(a), .RN(b), .SN(c), .Q(out[2]), .QN(out[3]));"
    );
    let mut behaviour = format!(
        "{names} reg x = 0, y = 0, z = 0; wire vy = y | ~d, vz = b & (z | ~c);
        always @(posedge clk) begin if (a | b) x <= c; y <= (c ? b : a) | ~d; z <= b & (a | ~c); end
        assign out[3:0] = {{~vz & c, vz, vy, ~x}};"
    );
    for (bit, (kind, inputs, output, function)) in (4..).zip(gates) {
        let pins: String =
            inputs.split_whitespace().zip('a'..).map(|(pin, net)| format!(".{pin}({net}), ")).collect();
        mapped += &format!("{kind} g{bit}({pins}.{output}(out[{bit}]));\n");
        behaviour += &format!("assign out[{bit}] = {function};\n");
    }
    check(&mapped, &behaviour, |_| LoadOptions {
        cells: Some(CellFamily::Nangate45),
        ..LoadOptions::default()
    });
}

#[test]
fn a_design_mapped_to_xilinx_primitives_follows_its_source() {
    let body = "reg [7:0] sum = 3; reg [3:0] set = 15, cleared = 0; reg [19:0] delay = 5;
        always @(posedge clk) begin
            if (r[8] & r[9]) sum <= 0; else if (r[10]) sum <= sum + r[7:0];
            if (r[11]) set <= 15; else set <= r[15:12];
            if (r[16]) delay <= {delay, r[17]};
        end
        always @(posedge clk, posedge r[20]) if (r[20]) cleared <= 4'b0110; else cleared <= r[24:21];
        wire [15:0] cases = r[47:32];
        assign out[18:0] = {sum, set, cleared, delay[19], cases[r[51:48]], r[59:52] < sum};";
    let folder = Folder::with(&[("top.v", &format!("{HEADER}{body}\nendmodule"))]);
    // Yosys 0.23 drops the enable of a shift register here.
    folder.pinned_yosys("read_verilog top.v; synth_xilinx -top top -widemux 8; write_json top.json");
    folder.pinned_yosys(&format!("read_verilog top.v; proc; {SIMULATE}"));
    let json = folder.read("top.json");
    for kind in ["CARRY4", "FDRE", "FDSE", "FDCE", "FDPE", "SRLC32E", "MUXF7", "LUT6", "BUFG"] {
        assert!(json.contains(&format!("\"type\": \"{kind}\"")), "{kind} is not exercised");
    }
    let options = LoadOptions { cells: Some(CellFamily::Xilinx), ..LoadOptions::default() };
    assert_follows(&folder.load("top.json", &options), &trace(&folder), "xilinx");
}

#[test]
fn liberty_errors_name_the_line_or_the_cell() {
    let with = |liberty: &str, kind, pins| {
        let folder = Folder::with(&[("tiny.lib", liberty)]);
        let options = LoadOptions { liberty: vec![folder.file("tiny.lib")], ..LoadOptions::default() };
        from_json(design(module(&[], &[(kind, pins)])).as_bytes(), &options)
    };
    let read = |liberty: &str| with(liberty, "HIGH", json!({"Y": [2]}));
    assert!(read(&format!("\u{feff}{}", LIBERTY.replace('\n', "\r\n"))).is_ok());
    assert_refused(
        with(&LIBERTY.replace("A B'", "A (B'"), "ODD", json!({"Y": [2]})),
        &["tiny.lib", "cell `ODD`", "line 5", "`)` is missing"],
    );
    assert_refused(read(&LIBERTY.replace("cell (HIGH)", "cell HIGH")), &["line 24", "after `cell`"]);
    assert_refused(read(LIBERTY.trim_end_matches('}')), &["line 2", "not closed"]);
    assert_refused(read(""), &["not a Liberty file"]);
    assert_refused(read(&"a(){".repeat(100_000)), &["not closed"]);
    assert_refused(
        with(&LIBERTY.replace("A B'", &"(".repeat(100_000)), "ODD", json!({"Y": [2]})),
        &["nested"],
    );
    assert_refused(with(LIBERTY, "MACRO", json!({"Y": [2]})), &["line 25", "`Y` has no function"]);
    assert_refused(with(LIBERTY, "HIGH", json!({"Z": [2]})), &["no pin `Z`"]);
    assert_refused(with(LIBERTY, "SCAM", json!({"Y": [2]})), &["did you mean `SCAN`"]);
}
