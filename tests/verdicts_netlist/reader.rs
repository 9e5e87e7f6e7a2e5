//! The design that is read is the user's.

use crate::common::Sandbox;
use crate::design::{SECRET, design, expect, gated, run};

/// Runs the same text as Verilog and as SystemVerilog.
fn as_both(verilog: &str, options: &str) -> [crate::common::Outcome; 2] {
    let sandbox = design(verilog, "", SECRET);
    sandbox.write("d.sv", verilog);
    ["d.v", "d.sv"].map(|name| sandbox.verify(&format!("{name} {options}")))
}

#[test]
fn a_misspelt_net_is_refused() {
    let through_a_port = "wire v; part u(.a(shar1), .y(v));";
    let part = "module part(input a, output y); assign y = a; endmodule";
    for verilog in [gated("", "", "shar1"), gated("", through_a_port, "v") + "\n" + part] {
        as_both(&verilog, "").iter().for_each(|outcome| outcome.assert_refused(&["shar1", "v:"]));
    }
}

#[test]
fn warnings_reach_the_user() {
    for outcome in as_both(&gated("", "reg v; always @(a0) v = a0 ^ t0;", "0"), "") {
        assert!(outcome.stderr.starts_with("warning: d.") && outcome.stderr.contains("v:1: "), "{outcome}");
    }
}

#[test]
fn a_stub_never_replaces_a_library_cell() {
    let top = "module top(input a0, a1, output y); XOR2_X1 u(.A(a0), .B(a1), .Z(y)); endmodule\n";
    let stub = "module XOR2_X1(A, B, Z); input A, B; output Z; wire A, B; endmodule\n";
    for verilog in [top.to_owned(), format!("{stub}{top}")] {
        for outcome in as_both(&verilog, "--cells nangate45") {
            outcome.report().assert_verdict("leak");
        }
    }
    let without_library = format!("{}{top}", stub.replace("wire A, B;", ""));
    as_both(&without_library, "").iter().for_each(|outcome| outcome.assert_refused(&["--cells nangate45"]));
    let by_position = top.replace(".A(a0), .B(a1), .Z(y)", "y, a0, a1");
    as_both(&by_position, "--cells nangate45")
        .iter()
        .for_each(|outcome| outcome.assert_refused(&["by position"]));
}

#[test]
fn a_cell_with_a_body_is_part_of_the_design() {
    let verilog = "`celldefine\nmodule X2(output Y, input A, B); xor g(Y, A, B); endmodule\n`endcelldefine
                   module top(input a0, a1, output y); X2 u(y, a0, a1); endmodule";
    expect("leak", verilog, "", SECRET).assert_mentions("findings", "d.v:2");
}

#[test]
fn xilinx_primitives_keep_their_parameters() {
    let verilog = "module top(input clk, a0, a1, output y); wire on;
                   FDSE flag(.C(clk), .CE(1'b0), .S(1'b0), .D(1'b0), .Q(on));
                   LUT3 #(.INIT(8'h6c)) u(.I0(on), .I1(a0), .I2(a1), .O(y)); endmodule";
    for (parameters, verdict) in [("", "leak"), ("#(.INIT(1'b0))", "secure")] {
        let sandbox = design(&verilog.replace("FDSE", &format!("FDSE {parameters}")), "", SECRET);
        sandbox.verify("d.v --cells xilinx --model value").report().assert_verdict(verdict);
    }
}

#[test]
fn a_path_is_no_pattern() {
    let sandbox = design("", "include = ['h[1],*']", SECRET);
    for (name, folder, enable) in
        [("core1.v", "h1", "0"), ("core[1].v", "h[1],*", "`ON"), ("c*?\".v", "h[1],*", "`ON")]
    {
        sandbox.write(name, format!("`include \"on.vh\"\n{}", gated("", "", enable)));
        sandbox.write(&format!("{folder}/on.vh"), format!("`define ON {}", u8::from(enable != "0")));
    }
    for name in ["core[1].v", "c*?\".v"] {
        sandbox.verify(&format!("{name} --policy d.aleak.toml")).report().assert_verdict("leak");
    }
}

#[test]
fn the_working_folder_plays_no_part() {
    let sandbox = Sandbox::new();
    let rom = "reg rom [0:1]; initial $readmemh(\"rom.hex\", rom);";
    sandbox.write("rtl/m.v", format!("`include \"cfg.vh\"\n{}", gated("", rom, "`ON & rom[1]")));
    sandbox.write("rtl/m.aleak.toml", SECRET);
    for (folder, on) in [(".", 0), ("rtl", 1)] {
        sandbox.write(&format!("{folder}/cfg.vh"), format!("`define ON {on}"));
        sandbox.write(&format!("{folder}/rom.hex"), format!("0 {on}"));
    }
    sandbox.verify("rtl/m.v").report().assert_verdict("leak").assert_mentions("findings", "\"rtl/m.v:3");
    std::fs::remove_file(sandbox.path("rtl/cfg.vh")).unwrap();
    sandbox.verify("rtl/m.v").assert_refused(&["rtl/m.v:1", "cfg.vh"]);
}

#[test]
fn a_parameter_that_the_top_module_lacks_is_refused() {
    let verilog = gated("", "parameter LEAKY = 0;", "LEAKY");
    expect("leak", &verilog, "parameters = { LEAKY = 1 }", SECRET);
    run(&verilog, "parameters = { LEAKI = 1 }", SECRET).assert_refused(&["no parameter `LEAKI`", "`LEAKY`"]);
}

#[test]
fn the_marked_module_is_the_top() {
    let other = "module other(input a0, a1, output y); assign y = a0; endmodule\n";
    expect("leak", &format!("{other}(* top *) {}", gated("", "", "1")), "", SECRET);
    run(&format!("{other}// (* top *)\n{}", gated("", "", "1")), "", SECRET)
        .assert_refused(&["`m`, `other`"]);
}

#[test]
fn a_memory_that_nothing_reads_stays() {
    let verilog = "module m(input clk, a0, a1, output y); reg ram [0:1]; reg [1:0] n = 0; reg t = 0; assign y = a0;
                   always @(posedge clk) begin n <= n + 1; t <= n == 0 && a0 || n == 2 && a1; if (n[0]) ram[n[0]] <= t; end endmodule";
    let report = design(verilog, "", SECRET).verify("d.v --model transition").report();
    report.assert_verdict("leak").assert_mentions("findings", "ram[1]");
}

#[test]
fn a_table_of_cases_is_no_rom() {
    let cases: String = (0..16).map(|case| format!("{case}: y = {};", (case * 7 + 3) % 16)).collect();
    let verilog = format!(
        "module m(input [3:0] a0, a1, output reg [3:0] y); always @* case (a0) {cases} endcase endmodule"
    );
    let sandbox = design(&verilog, "", SECRET);
    let gates = |name| sandbox.verify(name).report().json["stats"]["gates"].as_u64().unwrap();
    sandbox.write("d.sv", verilog.replace(": y = 3;", ": y = 3 | a1 & 0;"));
    // With one arm that is no constant, nothing would make a ROM of it.
    assert!(gates("d.v").abs_diff(gates("d.sv")) <= 4);
}
