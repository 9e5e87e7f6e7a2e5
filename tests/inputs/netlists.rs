//! Cell libraries, vendors' netlists and file lists.

use std::io::Write;

use crate::common::Sandbox;

/// `y` is to be the share `a[0]` under a fresh mask.
const LABELS: &str = "[[secret]]\nname = 'a'\nshares = ['a[0]', 'a[1]']\n[[mask]]\nat = 'r'\nfresh = true\n";

const GATES: &str = r#"library (gates) {
  cell (X2) { pin (A, B) { direction : input; } pin (Y) { direction : output; function : "A ^ B"; } } }"#;
const FLOPS: &str = r#"library (flops) { cell (FF) { ff (S, SN) { clocked_on : "CK"; next_state : "D"; }
  pin (CK, D) { direction : input; } pin (Q) { direction : output; function : "S"; } } }"#;
const MAPPED: &str = "wire n; X2 g(.A(a[0]), .B(OTHER), .Y(n)); FF f(.CK(clk), .D(n), .Q(y));";

/// `t.v` holds `top` and then `rest`. `options` and `netlist` are lines of the policy.
fn design(top: &str, rest: &str, options: &str, netlist: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.v",
        format!("module top(input clk, input [1:0] a, input r, output y);\n{top}\nendmodule\n{rest}"),
    );
    sandbox.write(
        "t.aleak.toml",
        format!("{options}\n[netlist]\ncycles = 3\ncheck = [0, 'end']\n{netlist}\n{LABELS}"),
    );
    sandbox
}

/// The design is secure with the mask in the place of `OTHER`, and leaks with the second share there.
#[track_caller]
fn assert_both_verdicts(sandbox: &Sandbox, file: &str, arguments: &str) {
    let text = std::fs::read_to_string(sandbox.path(file)).unwrap();
    for (other, verdict) in [("r", "secure"), ("a[1]", "leak")] {
        sandbox.write(file, text.replace("OTHER", other));
        sandbox.verify(arguments).report().assert_verdict(verdict);
    }
    sandbox.write(file, text);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_library_may_be_several_files_and_gzipped() {
    let sandbox = design(MAPPED, "", "liberty = ['gates.lib', 'flops.lib.gz']", "");
    sandbox.write("gates.lib", GATES);
    sandbox.write("flops.lib.gz", gzip(FLOPS));
    sandbox.write("both.lib.gz", [gzip(GATES), gzip(FLOPS)].concat());
    sandbox.write("outer.lib", "library (outer) { include_file (gates.lib); include_file (outer.lib); }");
    assert_both_verdicts(&sandbox, "t.v", "t.v");
    assert_both_verdicts(&sandbox, "t.v", "t.v --liberty outer.lib --liberty both.lib.gz");

    sandbox.write("cut.lib.gz", &gzip(GATES)[..40]);
    sandbox.write("other.lib", GATES.replace('^', "&"));
    sandbox.verify("t.v --liberty cut.lib.gz").assert_refused(&["cut.lib.gz", "cannot unpack"]);
    sandbox.verify("t.v --liberty gates.lib").assert_refused(&["t.v:2", "`FF`"]);
    sandbox
        .verify("t.v --liberty both.lib.gz --liberty other.lib")
        .assert_refused(&["both.lib.gz and other.lib", "`X2`"]);
}

#[test]
fn the_library_option_of_the_first_release_still_names_a_file() {
    let sandbox = design(&MAPPED.replace("OTHER", "r"), "", "", "");
    let liberty = Some(sandbox.write("both.lib", format!("{GATES}{FLOPS}")));
    let report =
        aleak::verify(&sandbox.path("t.v"), &aleak::Options { liberty, ..Default::default() }, &()).unwrap();
    assert_eq!(report.verdict, aleak::Verdict::Secure);
}

#[test]
fn unused_cells_and_cells_without_pins_cause_no_error() {
    let odd = r#"library (odd) {
      cell (OR) { pin ("1A", "1B") { direction : input; } pin (Y) { direction : output; function : " \"1A\" + \"1B\" "; } }
      cell (BROKEN) { pin (Y) { direction : output; function : "A + ("; } }
      cell (RAM) { bus (D) { bus_type : missing; } } cell ("two words") { } cell () { } }"#;
    let fillers = "WELLTAP tap0 (); WELLTAP tap1 (); DECAP fill (.VPWR(1'b1), .VGND(1'b0));";
    let sandbox = design(&format!("{MAPPED}\n{fillers}"), "", "liberty = 'all.lib'", "");
    sandbox.write("all.lib", format!("{GATES}{odd}{FLOPS}"));
    assert_both_verdicts(&sandbox, "t.v", "t.v");

    // A missing module with any other connection is no filler.
    for instance in ["WELLTAP tap2 (.*);", "WELLTAP tap2 (.A(r));"] {
        let sandbox = design(&format!("{fillers}\n{instance}"), "", "", "");
        sandbox.verify("t.v").assert_refused(&["unknown cell type `WELLTAP`"]);
    }
}

#[test]
fn verilog_models_serve_as_sources_and_as_a_library() {
    let models = "primitive rising (q, c, d); output q; reg q; input c, d;
        table r 0 : ? : 0; r 1 : ? : 1; f ? : ? : -; ? * : ? : -; endtable endprimitive
        `celldefine
        module X2 (output Y, input A, B); xor g (Y, A, B); endmodule
        module FF (Q, CK, D); output Q; input CK, D; reg notifier; wire ck, d; rising (Q, ck, d);
          specify $setuphold(posedge CK, D, 0, 0, notifier,,, ck, d); endspecify endmodule
        module UNUSED (output Y); buf (Y, undeclared.net); endmodule
        `endcelldefine";
    let by_position = "wire n, m; FF f(n, clk, a[0]), g(m, clk, OTHER); X2 h(y, n, m);";
    for (options, netlist) in [("", "sources = ['cells.v']\ntop = 'top'"), ("liberty = 'cells.v'", "")] {
        let sandbox = design(by_position, "", options, netlist);
        sandbox.write("cells.v", models);
        assert_both_verdicts(&sandbox, "t.v", "t.v");
    }
    // Read as plain Verilog, this flip-flop would never see its data.
    let sandbox = design(&by_position.replace("OTHER", "a[1]"), "", "", "sources = ['cells.v']");
    sandbox.write(
        "cells.v",
        models.replace("rising (Q, ck, d);", "reg q; assign Q = q; always @(posedge CK) q <= d;"),
    );
    sandbox.verify("t.v").assert_refused(&["cells.v:5", "`FF`"]);
}

#[test]
fn netlists_of_asic_tools_load() {
    let sandbox = design("", "", "cells = 'nangate45'", "");
    sandbox.write(
        "t.v",
        r#"module part_W2 ( .d({d1, d0}), q, VDD, VSS ); input d1, d0; output q; inout VDD, VSS; tri q;
             XOR2_X1 U1 ( .A(d0), .B(d1), .Z(q), .VDD(VDD), .VSS(VSS), .VNW(VDD) );
           endmodule
           module top ( clk, a, r, y, VDD, VSS ); input [1:0] a; input clk, r; output y; inout VDD, VSS;
             supply1 VDD; supply1 \*Logic1* ; supply0 [1:0] gnd; wire n1, n2, SYNOPSYS_UNCONNECTED__0;
             initial $sdf_annotate("top.sdf");
             AND2_X1 U2 ( .A1(OTHER), .A2(\*Logic1* ), .ZN(n2) );
             part_W2 \u/p  ( .d({n2, a[0]}), .q(n1), .VDD(VDD), .VSS(gnd[1]) );
             DFF_X1 \y_reg[0]  ( .D(n1), .CK(clk), .Q(y), .QN(SYNOPSYS_UNCONNECTED__0) );
             FILLCELL_X4 FILLER_0_1 (.VDD(VDD), .VSS(VSS));
           endmodule"#,
    );
    assert_both_verdicts(&sandbox, "t.v", "t.v");
}

#[test]
fn a_netlist_of_vivado_loads_with_its_memories() {
    let top = r#"wire \<const0> , \<const1> , c, m, n; GND GND (.G(\<const0> )); VCC VCC (.P(\<const1> ));
        BUFGCE #(.SIM_DEVICE("ULTRASCALE")) b (.I(clk), .CE(\<const1> ), .O(c));
        (* RTL_RAM_BITS = "32" *) RAM32X1S #(.INIT(32'h00000000)) ram (.WCLK(c), .WE(\<const1> ), .D(a[0]), .A0(\<const0> ),
            .A1(\<const0> ), .A2(\<const0> ), .A3(\<const0> ), .A4(\<const0> ), .O(m));
        FDRE #(.INIT(1'b0), .IS_C_INVERTED(1'b0)) f (.C(c), .CE(\<const1> ), .R(\<const0> ), .D(OTHER), .Q(n));
        LUT2 #(.INIT(4'h6)) g (.I0(m), .I1(n), .O(y));"#;
    let global = "`ifndef GLBL\n`define GLBL\nmodule glbl (); tri1 up; tri (weak1, strong0) locked = up;
        reg GSR_int; initial begin GSR_int = 1; #100 GSR_int = 0; end endmodule\n`endif";
    assert_both_verdicts(&design(top, global, "cells = 'xilinx'", ""), "t.v", "t.v");
    design("DSP48E1 d (.A(a));", "", "cells = 'xilinx'", "")
        .verify("t.v")
        .assert_refused(&["t.v:2", "-nodsp"]);
}

#[test]
fn a_table_in_block_ram_gives_the_value_at_its_address() {
    let top = r#"wire [15:0] word; assign y = word[0];
        RAMB18E1 #(.READ_WIDTH_A(1), .INIT_00(256'h6), .RAM_MODE("TDP"), .INIT_FILE("NONE")) rom (.CLKARDCLK(clk), .ENARDEN(1'b1),
            .RSTRAMARSTRAM(1'b0), .ADDRARDADDR({12'd0, OTHER, a[0]}), .DOADO(word));"#;
    assert_both_verdicts(&design(top, "", "cells = 'xilinx'", ""), "t.v", "t.v");
    let top = "wire n; SB_LUT4 #(.LUT_INIT(16'h6)) g (.I0(a[0]), .I1(OTHER), .O(n)); SB_DFFE f (.C(clk), .D(n), .Q(y));";
    assert_both_verdicts(&design(top, "", "", ""), "t.v", "t.v --cells ice40");
}

#[test]
fn yosys_cells_load_from_verilog() {
    let top = r"wire m, n; \$_XOR_ g (.A(a[0]), .B(OTHER), .Y(m)); \$_DFF_P_ f (.C(clk), .D(m), .Q(n));
        \$not #(.A_SIGNED(32'd0), .A_WIDTH(32'd1), .Y_WIDTH(32'd1)) h (.A(n), .Y(y));";
    assert_both_verdicts(&design(top, "", "", ""), "t.v", "t.v");
}

#[test]
fn systemverilog_may_place_cells_by_hand() {
    let sandbox = design("", "", "cells = 'nangate45'", "");
    sandbox.write(
        "t.sv",
        "package p; typedef struct packed { logic s1, s0; } pair_t; endpackage
         module top import p::*; (input logic [1:0] a, input logic r, output logic y);
           pair_t t; assign t = '{s1: OTHER, s0: a[0]};
           for (genvar i = 0; i < 1; i++) begin : lane XOR2_X1 g (.A(t.s0), .B(t.s1), .Z(y)); end
         endmodule",
    );
    assert_both_verdicts(&sandbox, "t.sv", "t.sv");
}

/// `top` needs a package, a header, a module in a folder, and a model that this module uses.
fn scattered(netlist: &str) -> Sandbox {
    let sandbox = design("part #(widths::ONE) u (.x({OTHER, a[0]}), .y);", "", "", netlist);
    sandbox.write("my lib/widths.sv", "package widths; parameter ONE = 1; endpackage");
    sandbox.write("my lib/part.sv", "`include \"gate.svh\"\nmodule part #(W = 0)(input [W:0] x, output y); `GATE g(y, x[0], x[W]); endmodule");
    sandbox.write("my lib/gate.svh", "`define GATE X2");
    sandbox.write(
        "my lib/X2.v",
        "\u{feff}`celldefine\nmodule X2(output Y, input A, do); xor(Y, A, do); endmodule",
    );
    sandbox.write("my lib/unused.sv", "this is never read");
    sandbox
}

#[test]
fn library_folders_supply_modules_packages_and_headers() {
    assert_both_verdicts(&scattered("library_folders = ['my lib']"), "t.v", "t.v");
    scattered("").verify("t.v -y missing").assert_refused(&["missing", "library folder does not exist"]);
}

#[test]
fn file_lists_gather_a_design() {
    let sandbox = scattered("");
    let parts = "# Beside the list, and from the working folder.\r\n\"../my lib/widths.sv\" /* two\nlines */ \"my lib/part.sv\"\r\n";
    sandbox.write(
        "lists/parts.f",
        format!("{parts}+libext+.vlib +define+A=1+B -sv\n-v \"../my lib/X2.v\" // a model"),
    );
    sandbox.write("t.f", "-F lists/parts.f\n--top-module top\nt.v");
    assert_both_verdicts(&sandbox, "t.v", "t.f");
    sandbox.write("t.v", std::fs::read_to_string(sandbox.path("t.v")).unwrap().replace("OTHER", "r"));
    sandbox.verify("t.v -f lists/parts.f").report().assert_verdict("secure");
    sandbox.aleak(&["verify", "t.f", "--json", "my lib/part.sv"]).assert_refused(&["part.sv"]);

    sandbox.write("lists/t.v", "");
    for (list, parts) in [
        ("\n\nlost.v", &["bad.f:3", "`lost.v`"][..]),
        ("t.v", &["bad.f:1", "could be"]),
        ("-f bad.f", &["bad.f:1", "includes itself"]),
        ("-frob", &["bad.f:1", "`-frob`"]),
        ("-y", &["bad.f:1", "needs a value"]),
        ("${ALEAK_NOT_SET}/a.v", &["bad.f:1", "`ALEAK_NOT_SET`"]),
    ] {
        sandbox.write("lists/bad.f", list);
        sandbox.verify("t.v -f lists/bad.f").assert_refused(parts);
    }
}

#[test]
fn a_multiplexer_with_a_literal_select_is_a_wire() {
    let top = "function pick(input [1:0] v, input integer i); pick = v >> i; endfunction
        wire low, p, q, s; reg t; LOGIC0_X1 tie (.Z(low));
        MUX2_X1 cell_mux (.A(a[0]), .B(a[1]), .S(SELECT), .Z(p));
        assign q = ~low ? p : a[1];
        always @* case ({low, ~low}) 2'd1: t = q; 2'd2: t = a[1]; default: t = ~a[1]; endcase
        assign y = pick({a[1], t}, 0) ^ OTHER;";
    let arguments = "t.v --cells nangate45 --model glitch --no-stability";
    assert_both_verdicts(&design(&top.replace("SELECT", "low"), "", "", ""), "t.v", arguments);
    // A register that stays 0 is no literal.
    let top = top.replace("SELECT", "s").replace("OTHER", "r")
        + "reg z = 0; always @(posedge clk) z <= 0; assign s = z;";
    design(&top, "", "", "").verify(arguments).report().assert_verdict("leak");
}
