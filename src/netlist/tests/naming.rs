//! Places, locations and cuts.

use super::*;

const INNER: &str = "module leaf(input clk, input [1:0] d_i, output [1:0] q_o);
    reg [1:0] state;
    always @(posedge clk)
        state <= (d_i & q_o) ^ 2'b01;
    assign q_o = state;
endmodule";

const OUTER: &str = "module lower(input clk, input [1:0] d, output [1:0] q); leaf l(clk, d, q); endmodule
module upper(input clk, input [1:0] d, output [1:0] q); lower m(clk, d, q); endmodule
module top(input clk, input [9:8] d, input [0:3] up, output [1:0] q); upper u(clk, d, q); endmodule";

#[test]
fn names_and_lines_survive_every_flow() {
    let folder = Folder::with(&[("inner.v", INNER), ("outer.v", OUTER)]);
    let flows =
        "read_verilog inner.v outer.v; hierarchy -top top; proc; write_json tree.json; flatten; opt_clean
        write_json flat.json; techmap; opt_clean; write_json gates.json";
    let check = |file: &str| {
        let netlist = folder.load(file, &LoadOptions::default());
        let state = netlist.locate(netlist.place("q[1]").unwrap().nets[0]);
        assert_eq!((&*state.name, state.source.as_deref()), ("u.m.l.state[1]", Some("inner.v:3")), "{file}");
        let and = netlist.gates.iter().position(|gate| matches!(gate, Gate::And(..))).unwrap();
        let and = netlist.locate(Net(and as u32));
        assert!(
            and.name.to_lowercase().contains("and") && and.name.contains("before u.m.l.state["),
            "{file}: {and:?}"
        );
        assert_eq!(and.source.as_deref(), Some("inner.v:4"), "{file}");
        let words: Vec<String> =
            (0..netlist.words.len()).map(|word| netlist.locate_word(word).name).collect();
        assert!(
            ["d", "up", "u.m.l.state"].iter().all(|name| words.iter().any(|word| word == name)),
            "{file}: {words:?}"
        );
    };
    for yosys in [Folder::pinned_yosys, Folder::system_yosys] {
        yosys(&folder, flows);
        ["tree.json", "flat.json", "gates.json"].into_iter().for_each(check);
    }
    folder.pinned_yosys("read_slang inner.v outer.v; write_json slang.json");
    check("slang.json");
}

#[test]
fn places_use_the_indices_of_the_declaration() {
    let netlist = import(&json_of(&format!("{INNER}\n{OUTER}"), "")).unwrap();
    let nets = |place| netlist.place(place).unwrap().nets;
    assert_eq!(nets("d[9]"), [nets("d")[1]]);
    assert_eq!(nets("up[0:1]"), nets("up")[2..]);
    assert_refused(netlist.place("d[1:0]"), &["out of range", "`d[9:8]`"]);
    assert_refused(netlist.place("up[3:0]"), &["backwards", "`[0:3]`"]);
    assert_refused(netlist.place("upp[1]"), &["`upp`", "did you mean `up`"]);
    assert_refused(netlist.place("state"), &["did you mean `u.m.l.state`"]);
    assert!(netlist.signal_names().any(|name| name == "u.m.q"));
}

#[test]
fn a_cut_net_becomes_an_input() {
    let verilog = "(* blackbox *) module source(output [1:0] bits); endmodule
        module top(input [1:0] a, output [1:0] y, z); wire [1:0] noise, inverse = ~a, zero = 0;
        source s(noise); assign y = a ^ noise, z = inverse & a; endmodule";
    let json = json_of(verilog, "");
    let with_cuts = |cuts: &[&str]| {
        let cuts = cuts.iter().map(|&cut| cut.to_owned()).collect();
        from_json(json.as_bytes(), &LoadOptions { cuts, ..LoadOptions::default() })
    };
    let netlist = with_cuts(&["a[0]", "noise", "inverse[1]"]).unwrap();
    assert_eq!(
        netlist.inputs.iter().map(|input| &*input.name).collect::<Vec<_>>(),
        ["a", "noise", "inverse[1]"]
    );
    let mut run = Run::new(&netlist);
    run.set("a", "11").set("noise", "01").set("inverse[1]", "1");
    assert_eq!([run.get("y"), run.get("z")], ["10", "10"]);
    assert!(["`noise` is cut", "black box"].iter().all(|part| netlist.assumptions.concat().contains(part)));
    assert_refused(with_cuts(&["noise[0]"]), &["unknown cell type `source`"]);
    assert_refused(with_cuts(&["y"]), &["is an output"]);
    assert_refused(with_cuts(&["zero"]), &["constant"]);
}

#[test]
fn undefined_bits_become_registers_without_a_start_value() {
    let verilog =
        "module top(input [2:0] a, output [2:0] y); wire open; assign y = a | {2'bxz, open}; endmodule";
    let netlist = import(&json_of(verilog, "")).unwrap();
    assert_eq!(netlist.undefined, [0, 1, 2]);
    assert!(
        ["(1 bit: `open`)", "any value (2 bits)"]
            .iter()
            .all(|part| netlist.assumptions.concat().contains(part))
    );
}
