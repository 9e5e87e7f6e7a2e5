//! Writes a circuit as the Yosys JSON and the policy that `aleak` reads.

use std::ops::RangeInclusive;

use crate::circuit::{Cell, Circuit, Kind, Label, Modulus, Register, Renewal, Role, Signal};
use crate::common::{Bit, Module, Sandbox};

pub const DESIGN: &str = "design.json";

pub fn write(circuit: &Circuit, sandbox: &Sandbox) {
    sandbox.write(DESIGN, netlist(circuit));
    sandbox.write("design.aleak.toml", policy(circuit));
}

pub fn net_name(circuit: &Circuit, cell: usize) -> String {
    format!("{}{cell}", if circuit.cells[cell].kind == Kind::Watch { "watched" } else { "n" })
}

struct Writer {
    module: Module,
    ports: Vec<Vec<Bit>>,
    cells: Vec<Vec<Bit>>,
    clock: Vec<Bit>,
    gate_level: bool,
}

fn netlist(circuit: &Circuit) -> String {
    let mut module = Module::default();
    let clocked =
        circuit.has_halves() || circuit.cells.iter().any(|cell| matches!(cell.kind, Kind::Register(_)));
    let clock = if clocked { module.input("clk", 1) } else { vec![] };
    if circuit.has_halves() {
        // Both edges are in use, whichever cells the circuit has.
        for kind in ["$_DFF_P_", "$_DFF_N_"] {
            let output = module.nets(1);
            module.name_with_init(&kind[2..], &output, 0);
            module.cell(kind, &[], &[("D", &[Bit::Constant(false)]), ("C", &clock)], ("Q", &output));
        }
    }
    let port = |(port, &width): (usize, &usize)| match circuit.is_driven(port) {
        true => module.input(&format!("in{port}"), width),
        false => vec![Bit::Constant(false); width],
    };
    let ports = circuit.port_widths.iter().enumerate().map(port).collect();
    let mut writer = Writer { module, ports, cells: vec![], clock, gate_level: circuit.is_gate_level() };
    for cell in &circuit.cells {
        let bits = if cell.kind == Kind::Bundle {
            writer.bits(&cell.operands[0])
        } else {
            writer.module.nets(cell.width)
        };
        writer.cells.push(bits);
    }
    for (index, cell) in circuit.cells.iter().enumerate() {
        writer.cell(cell, &net_name(circuit, index), &writer.cells[index].clone());
    }
    for (index, share) in circuit.output.iter().flat_map(|output| &output.shares).enumerate() {
        writer.module.output(&format!("out{index}"), &writer.bits(share));
    }
    writer.module.to_json()
}

impl Writer {
    fn bits(&self, word: &[Signal]) -> Vec<Bit> {
        let bit = |signal: &Signal| match *signal {
            Signal::Constant(value) => Bit::Constant(value),
            Signal::Clock => self.clock[0],
            Signal::Port { port, bit } => self.ports[port][bit],
            Signal::Cell { cell, bit } => self.cells[cell][bit],
        };
        word.iter().map(bit).collect()
    }

    fn cell(&mut self, cell: &Cell, name: &str, output: &[Bit]) {
        let operands: Vec<Vec<Bit>> = cell.operands.iter().map(|word| self.bits(word)).collect();
        self.module.name(name, output);
        match cell.kind {
            Kind::Gate(kind) | Kind::Operator(kind) => self.combinational(kind, &operands, output),
            Kind::Watch => self.combinational("$not", &operands, output),
            Kind::Register(register) => {
                self.module.name_with_init(name, output, register.init);
                self.register(register, &operands, output);
            }
            Kind::Storage(storage) => {
                let (family, pin) = if storage.is_latch { ("DLATCH", "E") } else { ("DFF", "C") };
                let kind = format!("$_{family}_{}_", if storage.is_positive { "P" } else { "N" });
                self.module.name_with_init(name, output, storage.init.into());
                self.module.cell(&kind, &[], &[("D", &operands[0]), (pin, &operands[1])], ("Q", output));
            }
            // Among word-level cells a mere name is no word, but a port is.
            Kind::Bundle if !self.gate_level => self.module.output(name, output),
            Kind::Bundle => {}
        }
    }

    fn combinational(&mut self, kind: &str, operands: &[Vec<Bit>], output: &[Bit]) {
        let operands: Vec<&[Bit]> = operands.iter().map(Vec::as_slice).collect();
        let width = ("WIDTH", output.len());
        match (kind, operands.as_slice()) {
            ("$mux", &[a, b, s]) => {
                self.module.cell(kind, &[width], &[("A", a), ("B", b), ("S", s)], ("Y", output))
            }
            ("$bmux", &[a, s]) => {
                self.module.cell(kind, &[width, ("S_WIDTH", s.len())], &[("A", a), ("S", s)], ("Y", output));
            }
            _ if kind.starts_with("$_") => self.module.gate_into(kind, &operands.concat(), output[0]),
            _ => self.module.operator_into(kind, &operands, output),
        }
    }

    fn register(&mut self, register: Register, operands: &[Vec<Bit>], output: &[Bit]) {
        let asynchronous = register.reset.is_some_and(|reset| reset.asynchronous);
        let enable = if register.has_enable { "e" } else { "" };
        let (clock_pin, enable_pin, reset_pin, kind);
        let mut parameters = vec![];
        if self.gate_level {
            let synchronous = if register.reset.is_some() && !asynchronous { "s" } else { "" };
            let reset = register.reset.map_or(String::new(), |reset| format!("P{}", reset.value));
            let enable_level = if register.has_enable { "P" } else { "" };
            kind = format!("$_{synchronous}dff{enable}_P{reset}{enable_level}_").to_uppercase();
            (clock_pin, enable_pin, reset_pin) = ("C", "E", "R");
        } else {
            let (prefix, pin, polarity, value) = if asynchronous {
                ("a", "ARST", "ARST_POLARITY", "ARST_VALUE")
            } else {
                ("s", "SRST", "SRST_POLARITY", "SRST_VALUE")
            };
            kind = format!("${}dff{enable}", if register.reset.is_some() { prefix } else { "" });
            (clock_pin, enable_pin, reset_pin) = ("CLK", "EN", pin);
            parameters.extend([("WIDTH", output.len()), ("CLK_POLARITY", 1)]);
            parameters.extend(register.has_enable.then_some(("EN_POLARITY", 1)));
            parameters.extend(
                register.reset.iter().flat_map(|reset| [(polarity, 1), (value, reset.value as usize)]),
            );
        }
        let pins = [Some("D"), register.has_enable.then_some(enable_pin), register.reset.map(|_| reset_pin)];
        let mut inputs: Vec<(&str, &[Bit])> =
            pins.into_iter().flatten().zip(operands.iter().map(Vec::as_slice)).collect();
        inputs.push((clock_pin, &self.clock));
        self.module.cell(&kind, &parameters, &inputs, ("Q", output));
    }
}

fn policy(circuit: &Circuit) -> String {
    let mut text = String::from("version = 1\n");
    if circuit.has_watch() {
        text += "probes = { include = [\"watched*\"] }\n";
    }
    text += &format!("\n[netlist]\ncycles = {}\n", circuit.cycles);
    // The oracle speaks of these cycles alone, wherever the shares go afterwards.
    text += &format!("check = [{}, {}]\n", circuit.checked.start(), circuit.checked.end());
    for (index, label) in circuit.labels.iter().enumerate() {
        text += &entry(circuit, index, label);
    }
    if let Some(output) = &circuit.output {
        let shares: Vec<String> = (0..output.shares.len()).map(|index| format!("out{index}")).collect();
        text += &format!("\n[[output]]\nname = \"result\"\nshares = {shares:?}\ncycle = {}\n", output.cycle);
        if output.must_be_uniform {
            text += "uniform = true\n";
        }
    }
    text
}

pub fn range_keys(Modulus { q, is_signed, is_boolean }: Modulus, shares: usize) -> String {
    let sharing = format!("sharing = \"{}\"\n", if is_boolean { "boolean" } else { "arithmetic" });
    format!("{}modulus = {q}\nsigned = {is_signed}\n", if shares > 1 { &sharing } else { "" })
}

fn entry(circuit: &Circuit, index: usize, label: &Label) -> String {
    let timing = |cycles: &RangeInclusive<usize>| match (*cycles.start(), *cycles.end()) {
        (first, last) if last + 1 == circuit.cycles && label.renewal != Renewal::Serial => {
            format!("cycles = [{first}, \"end\"]")
        }
        (first, last) => format!("cycles = [{first}, {last}]"),
    };
    let first = &label.shares[0];
    let in_step = label.shares.iter().all(|share| share.cycles == first.cycles);
    let places: Vec<String> = label
        .shares
        .iter()
        .map(|share| match in_step {
            true => format!("\"in{}\"", share.port),
            false => format!("{{ at = \"in{}\", {} }}", share.port, timing(&share.cycles)),
        })
        .collect();
    let shares = format!("shares = [{}]", places.join(", "));
    let mut lines = vec![match label.role {
        Role::Secret => format!("[[secret]]\nname = \"s{index}\"\n{shares}"),
        Role::Public if places.len() > 1 => format!("[[public]]\n{shares}"),
        Role::Public => format!("[[public]]\nat = {}", places[0]),
        Role::Mask => format!("[[mask]]\nat = {}", places[0]),
        Role::Fixed(value) => format!("[[fixed]]\nat = {}\nvalue = {value}", places[0]),
    }];
    if let Some(modulus) = circuit.modulus_of(label) {
        lines.push(range_keys(modulus, places.len()));
    } else if label.arithmetic {
        lines.push(format!("sharing = \"arithmetic\"\nmodulus = {}", 1 << circuit.label_width(label)));
    }
    match label.renewal {
        Renewal::Never => {}
        Renewal::Fresh => lines.push("fresh = true".into()),
        Renewal::Serial => lines.push("serial = true".into()),
    }
    if in_step && (first.cycles != (0..=circuit.cycles - 1) || label.renewal == Renewal::Serial) {
        lines.push(timing(&first.cycles));
    }
    format!("\n{}\n", lines.join("\n"))
}
