//! Flip-flops, memories and clock gates against Yosys's `sim`. Each design makes its own stimulus.

use std::fmt::Write;

use super::*;

const CYCLES: usize = 200;

/// The ports and a register `r` of 64 bits that changes at random.
pub(super) const HEADER: &str = "module top(input clk, output [255:0] out);
    reg [63:0] r = 64'h9e3779b97f4a7c15;
    wire [63:0] r1 = r ^ r << 13, r2 = r1 ^ r1 >> 7;
    always @(posedge clk) r <= r2 ^ r2 << 17;\n";

/// Left to itself, `sim` races where an edge releases an asynchronous control, and loops on two write ports.
pub(super) const SIMULATE: &str =
    "memory_collect; memory_map; async2sync t:$*dff*; sim -zinit -clock clk -n 200 -vcd top.vcd";

/// The value of `out` in each cycle, just before the clock falls.
pub(super) fn trace(folder: &Folder) -> Vec<String> {
    let vcd = folder.read("top.vcd");
    let declaration =
        vcd.lines().find(|line| line.starts_with("$var") && line.split(' ').nth(4) == Some("out"));
    let id = declaration.unwrap().split(' ').nth(3).unwrap();
    let (mut cycles, mut value) = (Vec::new(), "");
    for line in vcd.lines() {
        match (line.strip_prefix('#'), line.strip_prefix('b').and_then(|change| change.split_once(' '))) {
            (Some(time), _) if time.parse::<usize>().unwrap() % 10 == 5 => {
                cycles.push(format!("{value:0>256}"))
            }
            (_, Some((bits, changed))) if changed == id => value = bits,
            _ => {}
        }
    }
    assert_eq!(cycles.len(), CYCLES);
    assert!(
        cycles.windows(2).filter(|pair| pair[0] != pair[1]).count() > CYCLES / 4,
        "the design hardly moves"
    );
    cycles
}

#[track_caller]
pub(super) fn assert_follows(netlist: &Netlist, trace: &[String], context: &str) {
    let mut run = Run::new(netlist);
    // Yosys begins with the clock low, so its first cycle has only a second half.
    if let Some(clock) = netlist.phase {
        run.values[clock.index()] = false;
        run.settle();
    }
    for (cycle, expected) in trace.iter().enumerate() {
        let ours = run.get("out");
        assert!(agrees(&ours, expected), "{context}, cycle {cycle}:\n ours {ours}\nYosys {expected}");
        let _ = if cycle == 0 { run.step() } else { run.tick() };
    }
}

/// Simulates the design as written, and imports what each flow makes of it in both versions of Yosys.
fn check(body: &str, flows: &[&str]) {
    let folder = Folder::with(&[("top.v", &format!("{HEADER}{body}\nendmodule"))]);
    let read = "read_verilog -sv -icells top.v; hierarchy -top top; proc; opt_clean; design -save read\n";
    let write = |(index, flow)| format!("design -load read; {flow}; write_json {index}.json\n");
    let script: String = [read.to_owned()].into_iter().chain(flows.iter().enumerate().map(write)).collect();
    folder.pinned_yosys(&format!("{read}{SIMULATE}"));
    let expected = trace(&folder);
    for (version, yosys) in
        [("pinned", Folder::pinned_yosys as fn(&Folder, &str) -> String), ("system", Folder::system_yosys)]
    {
        yosys(&folder, &script);
        for (index, flow) in flows.iter().enumerate() {
            let netlist = folder.load(&format!("{index}.json"), &LoadOptions::default());
            assert_follows(&netlist, &expected, &format!("{version} Yosys, `{flow}`"));
        }
    }
}

#[test]
fn every_flip_flop_follows_yosys() {
    let kinds = "dff: dffe:EN adff:ARST adffe:ARST,EN sdff:SRST sdffe:SRST,EN sdffce:SRST,EN aldff:ALOAD \
        aldffe:ALOAD,EN dffsr:SET,CLR dffsre:SET,CLR,EN";
    let (mut body, mut count) = (String::new(), 0);
    for (kind, controls) in kinds.split_whitespace().filter_map(|kind| kind.split_once(':')) {
        let controls: Vec<&str> = controls.split_terminator(',').collect();
        for polarities in 0..1 << controls.len() {
            let mut parameters = ".WIDTH(2), .CLK_POLARITY(1)".to_owned();
            let mut pins = format!(".CLK(clk), .D(r[1:0]), .Q(q{count})");
            for (index, &control) in controls.iter().enumerate() {
                let (positive, at) = (polarities >> index & 1, 8 + 4 * index);
                write!(parameters, ", .{control}_POLARITY({positive})").unwrap();
                let high = at + usize::from(["SET", "CLR"].contains(&control));
                write!(pins, ", .{control}(r[{high}:{at}])").unwrap();
                match control {
                    "ARST" | "SRST" => write!(parameters, ", .{control}_VALUE(2'b10)").unwrap(),
                    "ALOAD" => pins += ", .AD(r[3:2])",
                    _ => {}
                }
            }
            writeln!(
                body,
                "(* init = 2'b01 *) wire [1:0] q{count}; assign out[{}+:2] = q{count};",
                2 * count
            )
            .unwrap();
            writeln!(body, "\\${kind} #({parameters}) f{count} ({pins});").unwrap();
            count += 1;
        }
    }
    check(&body, &["", "simplemap"]);
}

#[test]
fn memories_follow_yosys() {
    let body = "
        reg [7:0] ram [3:13]; reg [3:0] wide [0:15]; reg [4:0] rom [0:7];
        integer i;
        initial for (i = 3; i < 14; i = i + 1) ram[i] = 17 * i;
        initial for (i = 0; i < 16; i = i + 1) wide[i] = i;
        initial for (i = 0; i < 8; i = i + 1) rom[i] = i * i + 3;
        wire [3:0] a = 3 + r[2:0] + r[3], b = 6 + r[6:4], c = 4 + r[9:7];
        reg [7:0] old = 1, with_reset = 2, with_enable = 3, cleared = 4; reg [3:0] late = 5;
        always @(posedge clk) begin
            if (r[10]) ram[a][3:0] <= r[19:16];
            if (r[11]) ram[a][7:4] <= r[23:20];
            if (r[12]) ram[b] <= r[31:24];
            if (r[13]) {wide[{r[34:32], 1'b1}], wide[{r[34:32], 1'b0}]} <= r[47:40];
            old <= ram[c];
            late <= c;
            if (r[14]) with_reset <= 8'h5a; else if (r[15]) with_reset <= ram[b];
            if (r[15]) with_enable <= r[14] ? 8'ha5 : ram[a];
        end
        always @(posedge clk, posedge r[50]) if (r[50]) cleared <= 8'h3c; else cleared <= ram[c];
        assign out = {ram[b], old, ram[late], with_reset, with_enable, cleared, rom[r[54:52]],
            wide[{r[58:56], 1'b1}], wide[{r[58:56], 1'b0}], wide[r[63:60]]};";
    let merged = "opt; memory -nomap";
    check(body, &["", "memory_collect", merged, &format!("{merged}; memory_unpack"), "synth -noabc"]);
}

#[test]
fn clock_gates_follow_yosys() {
    let body = "
        reg l1 = 0, l2 = 0, test = 0, own = 0;
        always @* if (!clk) l1 = r[8];
        wire gated = clk & l1;
        always @* if (!gated) l2 = r[9];
        wire twice = gated & l2, inverted = ~clk, bare = clk & r[10], ored = clk | r[11];
        wire mixed = ~(inverted | ~(r[12] & r[13])), self = clk & (own | r[14]);
        reg [7:0] a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0; reg [7:0] ram [0:3];
        always @(posedge gated) a <= r[7:0];
        always @(posedge twice) b <= r[7:0] ^ a;
        always @(negedge inverted) c <= r[7:0];
        always @(posedge bare) d <= r[7:0];
        always @(posedge ored) e <= r[7:0];
        always @(posedge mixed) f <= r[7:0];
        always @(posedge self) {own, g} <= {r[15], r[7:0]};
        always @(posedge gated) ram[r[17:16]] <= r[7:0];
        assign out = {a, b, c, d, e, f, g, ram[r[19:18]]};";
    check(body, &["", "simplemap"]);
}

#[test]
fn a_design_on_the_falling_edge_is_read_like_one_on_the_rising_edge() {
    let verilog = "module top(input clk, d, output reg q); always @(negedge clk) q <= d; endmodule";
    let netlist = import(&json_of(verilog, "")).unwrap();
    assert_eq!(Run::new(&netlist).set("d", "1").tick().get("q"), "1");
    assert_eq!(netlist.inputs.len(), 1);
}

#[test]
fn an_input_that_rises_under_a_high_clock_makes_an_edge() {
    let verilog = "module top(input en, clk, d, output reg q); wire g = en & clk; always @(posedge g) q <= d; endmodule";
    let netlist = import(&json_of(verilog, "")).unwrap();
    let mut run = Run::new(&netlist);
    assert_eq!(run.set("d", "1").tick().get("q"), "0");
    assert_eq!(run.set("d", "0").set("en", "1").get("q"), "1");
    assert_eq!(run.tick().get("q"), "0");
}

#[test]
fn both_edges_latches_and_divided_clocks_follow_yosys() {
    let body = "
        reg half = 0, quarter = 0, l = 0;
        always @(posedge clk) half <= ~half;
        always @(negedge half) quarter <= ~quarter;
        always @* if (!half) l = a[0];
        wire slow = half & l;
        reg [7:0] a = 1, b = 2, c = 3, d = 4, e = 5, master = 9, slave = 7; reg [7:0] ram [0:3];
        always @(negedge clk) a <= r[7:0] ^ b;
        always @(posedge clk) b <= a + slave;
        always @(posedge half) c <= c + a;
        always @(posedge quarter) d <= d ^ a;
        always @(posedge slow) e <= e + a;
        always @* if (!clk) master = slave + b;
        always @* if (clk) slave = master;
        always @(negedge clk) ram[r[17:16]] <= r[7:0];
        assign out = {a, b, c, d, e, master, slave, ram[r[19:18]]};";
    check(body, &["", "simplemap"]);
}
