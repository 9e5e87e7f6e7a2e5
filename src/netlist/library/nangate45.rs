//! The functions of the NanGate 45 nm open cell library, written as Liberty with one cell for all strengths.

use super::liberty;
use super::standard::CellTable;

/// `NAND2_X1` is a `NAND2`.
pub(super) fn without_strength(kind: &str) -> &str {
    kind.rsplit_once("_X").filter(|(_, strength)| strength.parse::<u8>().is_ok()).map_or("", |(name, _)| name)
}

pub(super) fn with_strengths(name: &str) -> impl Iterator<Item = String> {
    [1, 2, 3, 4, 6, 8, 12, 16, 32].into_iter().map(move |strength| format!("{name}_X{strength}"))
}

pub(super) fn cells() -> CellTable {
    let cells: String = [simple_gates(), complex_gates(), flip_flops(), latches()].concat().concat();
    let file = liberty::read(&format!("library (nangate45) {{ {cells} }}"))
        .expect("the built-in library is well formed");
    file.cells.into_iter().collect()
}

/// `rest` is more Liberty inside the cell.
fn cell(name: &str, inputs: &str, outputs: &[(&str, &str)], rest: &str) -> String {
    let output = |(pin, function): &(&str, &str)| {
        format!("pin ({pin}) {{ direction : output; function : \"{function}\"; }}")
    };
    let outputs: String = outputs.iter().map(output).collect();
    format!("cell ({name}) {{ pg_pin (VDD, VSS); pin ({inputs}) {{ direction : input; }} {outputs} {rest} }}")
}

fn three_state(pin: &str, function: &str, released: &str) -> String {
    format!("pin ({pin}) {{ direction : output; function : \"{function}\"; three_state : \"{released}\"; }}")
}

fn numbered(letter: char, count: u32) -> Vec<String> {
    if count == 1 {
        vec![letter.to_string()]
    } else {
        (1..=count).map(|index| format!("{letter}{index}")).collect()
    }
}

fn simple_gates() -> Vec<String> {
    let mut cells = vec![
        cell("BUF", "A", &[("Z", "A")], ""),
        cell("CLKBUF", "A", &[("Z", "A")], ""),
        cell("INV", "A", &[("ZN", "!A")], ""),
        cell("XOR2", "A, B", &[("Z", "A ^ B")], ""),
        cell("XNOR2", "A, B", &[("ZN", "!(A ^ B)")], ""),
        cell("MUX2", "A, B, S", &[("Z", "S & B | !S & A")], ""),
        cell("HA", "A, B", &[("S", "A ^ B"), ("CO", "A & B")], ""),
        cell("FA", "A, B, CI", &[("S", "A ^ B ^ CI"), ("CO", "A & B | CI & (A | B)")], ""),
        cell("LOGIC0", "", &[("Z", "0")], ""),
        cell("LOGIC1", "", &[("Z", "1")], ""),
        cell("TBUF", "A, EN", &[], &three_state("Z", "A", "EN")),
        cell("TINV", "I, EN", &[], &three_state("ZN", "!I", "EN")),
        cell("ANTENNA", "A", &[], ""),
        cell("FILLCELL", "", &[], ""),
        cell("TAPCELL", "", &[], ""),
    ];
    for (name, not, operator) in [("AND", "", "&"), ("NAND", "!", "&"), ("OR", "", "|"), ("NOR", "!", "|")] {
        for count in 2..=4 {
            let pins = numbered('A', count);
            let function = format!("{not}({})", pins.join(operator));
            cells.push(cell(&format!("{name}{count}"), &pins.join(","), &[("ZN", &function)], ""));
        }
    }
    cells
}

/// The digits of `AOI221` are the sizes of its groups, from the last letter back: A, B1 B2, C1 C2.
fn complex_gates() -> Vec<String> {
    let both =
        ["21", "22", "211", "221", "222"].into_iter().flat_map(|sizes| [("AOI", sizes), ("OAI", sizes)]);
    let gate = |(family, sizes): (&str, &str)| {
        let (inner, outer) = if family == "AOI" { ("&", "|") } else { ("|", "&") };
        let counts = sizes.chars().rev().filter_map(|digit| digit.to_digit(10));
        let groups: Vec<Vec<String>> =
            ('A'..).zip(counts).map(|(letter, count)| numbered(letter, count)).collect();
        let terms: Vec<String> = groups.iter().map(|pins| format!("({})", pins.join(inner))).collect();
        let function = format!("!({})", terms.join(outer));
        cell(&format!("{family}{sizes}"), &groups.concat().join(","), &[("ZN", &function)], "")
    };
    both.chain([("OAI", "33")]).map(gate).collect()
}

fn flip_flops() -> Vec<String> {
    let (clear, preset) = ("clear : \"!RN\";", "preset : \"!SN\";");
    let both = format!("{clear} {preset} clear_preset_var1 : L; clear_preset_var2 : L;");
    let mut cells = Vec::new();
    for (prefix, data_pins, next) in [("", "D", "D"), ("S", "D, SE, SI", "SE & SI | !SE & D")] {
        for (suffix, pins, forces) in
            [("", "", ""), ("R", "RN", clear), ("S", "SN", preset), ("RS", "RN, SN", &both)]
        {
            let flop = format!("ff (IQ, IQN) {{ clocked_on : CK; next_state : \"{next}\"; {forces} }}");
            let (name, inputs) = (format!("{prefix}DFF{suffix}"), format!("CK, {data_pins}, {pins}"));
            cells.push(cell(&name, &inputs, &[("Q", "IQ"), ("QN", "IQN")], &flop));
        }
    }
    cells
}

fn latches() -> Vec<String> {
    let latch = |enable: &str, data: &str| {
        format!("latch (IQ, IQN) {{ enable : \"{enable}\"; data_in : \"{data}\"; }}")
    };
    vec![
        cell("DLH", "D, G", &[("Q", "IQ")], &latch("G", "D")),
        cell("DLL", "D, GN", &[("Q", "IQ")], &latch("!GN", "D")),
        cell("TLAT", "D, G, OE", &[], &(latch("G", "D") + &three_state("Q", "IQ", "!OE"))),
        cell("CLKGATE", "CK, E", &[("GCK", "CK & IQ")], &latch("!CK", "E")),
        cell("CLKGATETST", "CK, E, SE", &[("GCK", "CK & IQ")], &latch("!CK", "E | SE")),
    ]
}
