//! FPGA primitives against Yosys's simulation of its own models of them, or of the source that it mapped to them.

use super::super::{CellFamily, Verilog, from_verilog};
use super::sequential::{HEADER, SIMULATE, assert_follows, trace};
use super::*;

fn options(family: CellFamily) -> LoadOptions {
    LoadOptions { cells: Some(family), ..LoadOptions::default() }
}

fn check_against_models(body: &str, family: CellFamily, models: &str) {
    let folder = Folder::with(&[("top.v", &format!("{HEADER}{body}\nendmodule"))]);
    folder.pinned_yosys(&format!(
        "read_verilog top.v; proc; write_json top.json; design -reset
         read_verilog -defer +/{models}/cells_sim.v; read_verilog top.v; hierarchy -top top; proc; flatten -wb
         hierarchy -top top; {SIMULATE}"
    ));
    assert_follows(&folder.load("top.json", &options(family)), &trace(&folder), models);
}

/// `.A0(r[first]), .A1(r[first + 1]), ...`, with all but two of them tied to 1 so that words are written and read again.
fn address(stem: &str, bits: usize, first: usize) -> String {
    let pin =
        |bit| if bit == 0 || bit == bits - 1 { format!("r[{}]", first + bit) } else { "1'b1".to_owned() };
    (0..bits).map(|bit| format!(".{stem}{bit}({}), ", pin(bit))).collect()
}

#[test]
fn xilinx_primitives_follow_their_models() {
    let write = ".WCLK(clk), .WE(r[0])";
    let each = |pattern: &str| -> String {
        let port = |(index, letter): (usize, char)| {
            pattern.replace('#', &letter.to_string()).replace('@', &index.to_string())
        };
        "ABCD".chars().enumerate().map(port).collect()
    };
    let body = format!(
        "RAM32X1S #(.INIT(32'h9e3779b9)) a({write}, .D(r[1]), {} .O(out[0]));
         RAM64X1D #(.INIT(64'h7f4a7c159e3779b9)) b({write}, .D(r[1]), {} {} .SPO(out[1]), .DPO(out[2]));
         RAM128X1D #(.INIT(~128'd99)) c({write}, .D(r[1]), .A({{r[3:2], 5'd3}}), .DPRA({{r[5:4], 4'd1, r[6]}}), .SPO(out[3]), .DPO(out[4]));
         RAM32M #({} .IS_WCLK_INVERTED(0)) d({} {write});
         RAM64M #({} .IS_WCLK_INVERTED(0)) e({} {write});
         ROM32X1 #(.INIT(32'h9e3779b9)) f({} .O(out[5]));
         CFGLUT5 #(.INIT(32'h9e3779b9)) g(.CLK(clk), .CE(r[0]), .CDI(r[1]), {} .O5(out[6]), .O6(out[7]), .CDO(out[20]));
         SRL16 #(.INIT(16'h79b9)) h(.CLK(clk), .D(r[1]), {} .Q(out[21]));
         FDRSE #(.INIT(1)) i(.C(clk), .CE(r[0]), .R(r[1] & r[2]), .S(r[3] & r[4]), .D(r[5]), .Q(out[22]));
         AND2B1L j(.DI(r[0]), .SRI(r[1]), .O(out[23])); OR2L k(.DI(r[0]), .SRI(r[1]), .O(out[24]));",
        address("A", 5, 2),
        address("A", 6, 2),
        address("DPRA", 6, 8),
        each(".INIT_#(64'h7f4a7c159e3779b9 * (@ + 1)), "),
        each(".ADDR#({2'd0, r[8 + 3 * @ +: 3]}), .DI#(r[30 + 2 * @ +: 2]), .DO#(out[8 + 2 * @ +: 2]), "),
        each(".INIT_#(64'h7f4a7c159e3779b9 * (@ + 1)), "),
        each(".ADDR#({r[8 + 3 * @ +: 3], 3'd5}), .DI#(r[30 + @]), .DO#(out[16 + @]), "),
        address("A", 5, 2),
        address("I", 5, 2),
        address("A", 4, 2),
    );
    check_against_models(&body, CellFamily::Xilinx, "xilinx");
}

#[test]
fn ice40_primitives_follow_their_models() {
    let mut body = "SB_LUT4 #(.LUT_INIT(16'h79b9)) a(.I0(r[0]), .I1(r[1]), .I3(r[2]), .O(out[0]));
        SB_CARRY b(.I0(r[0]), .I1(r[1]), .CI(r[2]), .CO(out[1]));
        wire global, pin; SB_GB c(.USER_SIGNAL_TO_GLOBAL_BUFFER(clk), .GLOBAL_BUFFER_OUTPUT(global));
        SB_IO #(.PIN_TYPE(6'b011100)) d(.PACKAGE_PIN(pin), .D_OUT_0(r[0]), .OUTPUT_CLK(clk), .INPUT_CLK(clk),
            .CLOCK_ENABLE(r[1]), .D_IN_0(out[2]));"
        .to_owned();
    for (bit, kind) in (3..).zip(["", "E", "SR", "R", "SS", "S", "ESR", "ER", "ESS", "ES"]) {
        let enable = if kind.starts_with('E') { ".E(r[0]), " } else { "" };
        let control = kind
            .trim_start_matches('E')
            .chars()
            .last()
            .map_or(String::new(), |pin| format!(".{pin}(r[1] & r[2]), "));
        body += &format!("SB_DFF{kind} f{bit}(.C(global), {enable}{control}.D(r[3]), .Q(out[{bit}]));\n");
    }
    check_against_models(&body, CellFamily::Ice40, "ice40");
}

#[test]
#[ignore = "too slow for every change"]
fn block_rams_follow_the_memories_that_were_mapped_to_them() {
    // A name, a width, and the statements of its ports, in which `m` is the memory and `p` and `q` are what is read.
    let memories = [
        ("table", 8, "if (r[0]) p <= m[r[4:1]];"),
        ("read_first", 9, "if (r[0]) begin if (r[5]) m[r[4:1]] <= r[63:16]; p <= m[r[4:1]]; end"),
        ("write_first", 4, "if (r[5]) begin m[r[4:1]] <= r[63:16]; p <= r[63:16]; end else p <= m[r[4:1]];"),
        ("no_change", 18, "if (r[0]) if (r[5]) m[r[4:1]] <= r[63:16]; else p <= m[r[4:1]];"),
        (
            "simple",
            36,
            "if (r[5]) m[r[4:1]][17:0] <= r[63:16]; if (r[6]) m[r[4:1]][35:18] <= r[63:34]; if (r[7] & r[8]) p <= 36'h89abcdef1; else p <= m[r[12:9]];",
        ),
        ("widest", 54, "if (r[5]) m[r[4:1]] <= r[63:10]; p <= m[r[9:6]];"),
        ("two_ports", 18, "if (r[5]) m[r[4:1]] <= r[63:16]; p <= m[r[4:1]]; q <= m[r[9:6]];"),
    ];
    let (mut body, mut outputs) = ("integer i;".to_owned(), Vec::new());
    for (name, width, ports) in memories {
        body += &format!(
            "if (1) begin : {name}_ram (* ram_style = \"block\" *) reg [{width} - 1:0] m [0:15]; reg [{width} - 1:0] p = 5, q = 6;
             initial for (i = 0; i < 16; i = i + 1) m[i] = 64'h7f4a7c159e3779b9 * (i + 1) >> 9;
             always @(posedge clk) begin {ports} end end\n"
        );
        outputs.push(format!("{name}_ram.p"));
    }
    let folder = Folder::with(&[(
        "top.v",
        &format!("{HEADER}{body} assign out = {{two_ports_ram.q, {}}};\nendmodule", outputs.join(", ")),
    )]);
    folder.pinned_yosys(&format!("read_verilog top.v; proc; {SIMULATE}"));
    for (map, series) in [("xc6v", "E1"), ("xcu", "E2")] {
        folder.pinned_yosys(&format!(
            "read_verilog top.v; proc; opt; memory -nomap; memory_libmap -lib +/xilinx/brams_xc4v.txt -D HAS_SIZE_36 -D HAS_MIXWIDTH_SDP
             techmap -map +/xilinx/brams_{map}_map.v; select -assert-none t:$mem*; select -assert-any t:RAMB18{series}
             select -assert-any t:RAMB36{series}; opt_clean; write_verilog mapped.v"
        ));
        let verilog = Verilog { sources: vec![folder.file("mapped.v")], ..Verilog::default() };
        let netlist =
            from_verilog(&verilog, &options(CellFamily::Xilinx)).unwrap_or_else(|error| panic!("{error}"));
        assert_follows(&netlist, &trace(&folder), series);
        assert!(netlist.registers.len() < 5000, "words that no port reaches are left out");
    }
}

#[test]
fn a_block_ram_has_output_registers_and_ports_of_two_widths() {
    let mapped = "wire [15:0] a, b; assign out[19:0] = {b[3:0], a};
        RAMB18E1 #(.READ_WIDTH_A(18), .WRITE_WIDTH_A(18), .READ_WIDTH_B(4), .DOA_REG(1), .DOB_REG(1), .WRITE_MODE_A(\"READ_FIRST\"),
            .RSTREG_PRIORITY_B(\"REGCE\"), .SRVAL_A(18'h1234), .SRVAL_B(18'h9), .INIT_A(18'h77), .IS_ENARDEN_INVERTED(1))
        m(.CLKARDCLK(clk), .CLKBWRCLK(clk), .ENARDEN(r[0]), .ENBWREN(1'b1), .WEA(r[2:1]), .WEBWE(4'd0), .DIADI(r[63:48]),
            .ADDRARDADDR({8'd0, r[4:3], 4'hf}), .ADDRBWRADDR({8'd0, r[8:5], 2'd3}), .RSTRAMARSTRAM(1'b0), .RSTRAMB(1'b0),
            .REGCEAREGCE(r[9]), .REGCEB(r[9]), .RSTREGARSTREG(r[10] & r[11]), .RSTREGB(r[10] & r[11]), .DOADO(a), .DOBDO(b));";
    let behaviour = "reg [63:0] m = 0; reg [15:0] a0 = 'h77, a = 'h77; reg [3:0] b0 = 0, b = 0; assign out[19:0] = {b, a};
        always @(posedge clk) begin
            if (!r[0]) begin
                a0 <= m[16 * r[4:3] +: 16];
                if (r[1]) m[16 * r[4:3] +: 8] <= r[55:48];
                if (r[2]) m[16 * r[4:3] + 8 +: 8] <= r[63:56];
            end
            b0 <= m[4 * r[8:5] +: 4];
            if (r[10] & r[11]) a <= 'h1234; else if (r[9]) a <= a0;
            if (r[9]) b <= r[10] & r[11] ? 9 : b0;
        end";
    libraries::check(mapped, behaviour, |_| options(CellFamily::Xilinx));
}

#[test]
fn ice40_block_rams_follow_the_memories_that_were_mapped_to_them() {
    // Each shape fills one block, in another mode. The addresses reach eight of its words.
    let memory = |mode: usize| {
        format!(
            "if (1) begin : mode{mode} (* ram_style = \"block\" *) reg [(16 >> {mode}) - 1:0] m [0:(256 << {mode}) - 1], p = 0;
             wire [7 + {mode}:0] from = {{r[1:0], {{5 + {mode}{{1'b0}}}}, r[2]}}, to = {{r[4:3], {{5 + {mode}{{1'b0}}}}, r[5]}};
             initial begin m[0] = 16'h79b9; m[1] = 16'h4a7e; m[(128 << {mode}) + 1] = 16'h9e37; end
             always @(posedge clk) begin if (r[6]) m[to] <= r[63:48]; if (r[7]) p <= m[from]; end
             assign out[16 * {mode} +: 16] = p; end\n"
        )
    };
    let body: String = (0..4).map(memory).collect();
    let folder = Folder::with(&[("top.v", &format!("{HEADER}{body}\nendmodule"))]);
    folder.pinned_yosys(
        "read_verilog top.v; proc; memory_collect; design -save read; sim -zinit -clock clk -n 200 -vcd top.vcd
         design -load read; opt_dff; opt_clean; memory_dff; memory_libmap -lib +/ice40/brams.txt
         techmap -map +/ice40/brams_map.v; select -assert-count 4 t:SB_RAM40_4K; write_json top.json",
    );
    assert_follows(&folder.load("top.json", &options(CellFamily::Ice40)), &trace(&folder), "ice40");
}
