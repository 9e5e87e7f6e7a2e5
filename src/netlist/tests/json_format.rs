//! Holds our reader of Yosys JSON to that of `yosys-netlist-json`.

use std::collections::HashMap;

use yosys_netlist_json::{AttributeVal, BitVal, SpecialBit};

use super::super::json::{self, JsonBit};
use super::json_of;

/// Compares lists of bits within one module, whose nets our reader numbers anew.
#[derive(Default)]
struct Numbering {
    ours_of_theirs: HashMap<usize, u32>,
}

impl Numbering {
    fn assert_same(&mut self, ours: &[JsonBit], theirs: &[BitVal]) {
        assert_eq!(ours.len(), theirs.len());
        for (&ours, &theirs) in ours.iter().zip(theirs) {
            let expected = match (theirs, ours) {
                (BitVal::N(net), JsonBit::Net(own)) => {
                    JsonBit::Net(*self.ours_of_theirs.entry(net).or_insert(own))
                }
                (BitVal::N(net), _) => panic!("net {net} was read as a constant"),
                (BitVal::S(SpecialBit::X), _) => JsonBit::Unknown,
                (BitVal::S(SpecialBit::Z), _) => JsonBit::Floating,
                (BitVal::S(level), _) => JsonBit::Constant(level == SpecialBit::_1),
            };
            assert!(ours == expected, "{theirs:?}");
        }
    }
}

#[test]
fn both_readers_see_the_same_design() {
    let verilog = "module part(input [0:2] a, inout b, output [5:2] y); assign y = {a + b, 1'bz}; endmodule
        module top(input clk, input [2:0] a, inout b, output [3:0] y, output reg [2:0] q);
        reg [2:0] m [1:4]; part u(a, b, y);
        always @(posedge clk) begin m[a] <= {2'b1x, b}; q <= m[y]; end endmodule";
    let text = json_of(verilog, "opt_clean");
    let design = json::parse(text.as_bytes()).unwrap();
    let reference = yosys_netlist_json::Netlist::from_slice(text.as_bytes()).unwrap();
    assert_eq!([design.modules.len(), reference.modules.len()], [2, 2]);
    for (name, ours) in design.modules.iter() {
        let (theirs, mut nets) = (&reference.modules[&**name], Numbering::default());
        assert_eq!(
            [ours.ports.len(), ours.cells.len(), ours.netnames.len(), ours.memories.len()],
            [theirs.ports.len(), theirs.cells.len(), theirs.netnames.len(), theirs.memories.len()]
        );
        for (name, port) in ours.ports.iter() {
            let other = &theirs.ports[&**name];
            assert_eq!(
                (port.direction, port.offset, port.upto.into()),
                (other.direction, other.offset, other.upto)
            );
            nets.assert_same(&port.bits, &other.bits);
        }
        for (name, cell) in ours.cells.iter() {
            let other = &theirs.cells[&**name];
            assert_eq!(cell.kind, other.cell_type);
            for (name, value) in &other.parameters {
                assert_eq!(&AttributeVal::S(cell.parameters.get(name).unwrap().text().to_owned()), value);
            }
            for (pin, bits) in &other.connections {
                nets.assert_same(cell.connections.get(pin).unwrap(), bits);
            }
        }
        for (name, net) in ours.netnames.iter() {
            nets.assert_same(&net.bits, &theirs.netnames[&**name].bits);
        }
        assert_eq!(nets.ours_of_theirs.len(), ours.net_count as usize);
    }
}
