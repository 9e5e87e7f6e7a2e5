//! Lowers a circuit to NOT, AND, OR, XOR and MUX gates between sources, and says where probes may sit.

use std::collections::HashMap;

use crate::circuit::{Cell, Circuit, Kind, Register, Signal};
use crate::setting::Setting;

pub type Wire = usize;

/// A gate reads earlier wires only; data that is stored may be any wire.
#[derive(Clone, Copy)]
pub enum Gate {
    Literal(bool),
    Input {
        port: usize,
        bit: usize,
    },
    FlipFlop {
        init: bool,
        next: Wire,
    },
    Clock,
    /// Takes `data` when `pin` rises.
    EdgeTriggered {
        init: bool,
        pin: Wire,
        data: Wire,
    },
    /// Open while `pin` is 1.
    Latch {
        init: bool,
        pin: Wire,
        data: Wire,
    },
    Not(Wire),
    And(Wire, Wire),
    Or(Wire, Wire),
    Xor(Wire, Wire),
    Mux {
        select: Wire,
        low: Wire,
        high: Wire,
    },
}

#[derive(Default)]
pub struct Gates {
    pub gates: Vec<Gate>,
    /// The wires that take a bit probe.
    pub probed: Vec<Wire>,
    pub words: Vec<Vec<Wire>>,
    clock: Wire,
    ports: Vec<Vec<Wire>>,
    cells: Vec<Vec<Wire>>,
}

const LOW: Wire = 0;
const HIGH: Wire = 1;

impl Gates {
    pub fn new(circuit: &Circuit) -> Self {
        let mut lowered = Self { gates: vec![Gate::Literal(false), Gate::Literal(true)], ..Self::default() };
        if circuit.has_halves() {
            lowered.clock = lowered.push(Gate::Clock);
        }
        for (port, &width) in circuit.port_widths.iter().enumerate() {
            let driven = circuit.is_driven(port);
            let bits =
                (0..width).map(|bit| if driven { lowered.push(Gate::Input { port, bit }) } else { LOW });
            let bits = bits.collect();
            lowered.ports.push(bits);
        }
        let (mut registers, mut flip_flop_behind) = (vec![], HashMap::new());
        for (index, cell) in circuit.cells.iter().enumerate() {
            let output = if let Kind::Register(register) = cell.kind {
                let (flip_flops, output) = lowered.register_output(cell, register);
                flip_flop_behind.extend(output.iter().copied().zip(flip_flops.clone()));
                registers.push((index, register, flip_flops));
                output
            } else if let Kind::Storage(storage) = cell.kind {
                let (init, pin) = (storage.init, lowered.wires(&cell.operands[1])[0]);
                let pin = if storage.is_positive { pin } else { lowered.push(Gate::Not(pin)) };
                let (latch, flip_flop) =
                    (Gate::Latch { init, pin, data: LOW }, Gate::EdgeTriggered { init, pin, data: LOW });
                vec![lowered.push(if storage.is_latch { latch } else { flip_flop })]
            } else {
                lowered.combinational(cell)
            };
            lowered.cells.push(output);
        }
        for (index, register, flip_flops) in registers {
            lowered.register_input(circuit, index, register, &flip_flops);
        }
        for (index, cell) in
            circuit.cells.iter().enumerate().filter(|(_, cell)| matches!(cell.kind, Kind::Storage(_)))
        {
            let stored = lowered.wires(&cell.operands[0])[0];
            if let Gate::Latch { data, .. } | Gate::EdgeTriggered { data, .. } =
                &mut lowered.gates[lowered.cells[index][0]]
            {
                *data = stored;
            }
        }
        lowered.place_words(circuit);
        // A register keeps its content through the cycle in which an asynchronous reset hides it.
        let behind = |word: &Vec<Wire>| {
            word.iter().filter(|&&wire| wire > HIGH).map(|wire| flip_flop_behind.get(wire).copied()).collect()
        };
        let hidden: Vec<Vec<Wire>> = lowered.words.iter().filter_map(behind).collect();
        lowered.words.extend(hidden);
        lowered
    }

    pub fn wires(&self, word: &[Signal]) -> Vec<Wire> {
        let wire = |signal: &Signal| match *signal {
            Signal::Constant(value) => literal(value),
            Signal::Clock => self.clock,
            Signal::Port { port, bit } => self.ports[port][bit],
            Signal::Cell { cell, bit } => self.cells[cell][bit],
        };
        word.iter().map(wire).collect()
    }

    /// The wires of each place that a probe can sit on.
    pub fn sites(&self, setting: Setting) -> Vec<Vec<Wire>> {
        let words = self.words.iter().filter(|_| setting.word_probes).cloned();
        self.probed.iter().map(|&wire| vec![wire]).chain(words).collect()
    }

    fn place_words(&mut self, circuit: &Circuit) {
        if circuit.has_watch() {
            let watches = circuit.cells.iter().zip(&self.cells).filter(|(cell, _)| cell.kind == Kind::Watch);
            self.words = watches.map(|(_, word)| word.clone()).collect();
            self.probed = self.words.concat();
        } else {
            let outputs =
                circuit.output.iter().flat_map(|output| &output.shares).map(|share| self.wires(share));
            self.words = outputs.chain(self.ports.iter().chain(&self.cells).cloned()).collect();
        }
    }

    /// The value of a wire that literals alone compute.
    fn constant(&self, wire: Wire) -> Option<bool> {
        Some(match self.gates[wire] {
            Gate::Literal(value) => value,
            Gate::Not(a) => !self.constant(a)?,
            Gate::And(a, b) => self.constant(a)? & self.constant(b)?,
            Gate::Or(a, b) => self.constant(a)? | self.constant(b)?,
            Gate::Xor(a, b) => self.constant(a)? ^ self.constant(b)?,
            _ => return None,
        })
    }

    /// A multiplexer with a constant select is a wire.
    fn push(&mut self, gate: Gate) -> Wire {
        if let Gate::Mux { select, low, high } = gate
            && let Some(select) = self.constant(select)
        {
            let chosen = if select { high } else { low };
            self.probed.push(chosen);
            return chosen;
        }
        self.probed.push(self.gates.len());
        self.gates.push(gate);
        self.gates.len() - 1
    }

    fn not(&mut self, gate: Gate) -> Wire {
        let inner = self.push(gate);
        self.push(Gate::Not(inner))
    }

    fn mux(&mut self, select: Wire, low: &[Wire], high: &[Wire]) -> Vec<Wire> {
        low.iter().zip(high).map(|(&low, &high)| self.push(Gate::Mux { select, low, high })).collect()
    }

    fn combinational(&mut self, cell: &Cell) -> Vec<Wire> {
        let operands: Vec<Vec<Wire>> = cell.operands.iter().map(|word| self.wires(word)).collect();
        match cell.kind {
            Kind::Gate(name) => {
                let outer = self.probed.len();
                let output = self.one_bit_cell(name, &operands.concat());
                self.probed.truncate(outer);
                self.probed.push(output);
                vec![output]
            }
            Kind::Operator(name) => self.operator(name, &operands, cell.width),
            Kind::Watch => self.operator("$not", &operands, cell.width),
            Kind::Bundle => operands.concat(),
            Kind::Register(_) | Kind::Storage(_) => unreachable!("a register is not combinational"),
        }
    }

    fn one_bit_cell(&mut self, name: &str, pins: &[Wire]) -> Wire {
        use Gate::{And, Mux, Not, Or, Xor};
        match (name, pins) {
            ("$_NOT_", &[a]) => self.push(Not(a)),
            ("$_AND_", &[a, b]) => self.push(And(a, b)),
            ("$_OR_", &[a, b]) => self.push(Or(a, b)),
            ("$_XOR_", &[a, b]) => self.push(Xor(a, b)),
            ("$_NAND_", &[a, b]) => self.not(And(a, b)),
            ("$_NOR_", &[a, b]) => self.not(Or(a, b)),
            ("$_XNOR_", &[a, b]) => self.not(Xor(a, b)),
            ("$_MUX_", &[low, high, select]) => self.push(Mux { select, low, high }),
            ("$_NMUX_", &[low, high, select]) => self.not(Mux { select, low, high }),
            ("$_ANDNOT_" | "$_ORNOT_", &[a, b]) => {
                let inverse = self.push(Not(b));
                self.push(if name == "$_ANDNOT_" { And(a, inverse) } else { Or(a, inverse) })
            }
            ("$_AOI3_" | "$_AOI4_", &[a, b, c, ..]) => {
                let left = self.push(And(a, b));
                let right = pins.get(3).map_or(c, |&d| self.push(And(c, d)));
                self.not(Or(left, right))
            }
            ("$_OAI3_" | "$_OAI4_", &[a, b, c, ..]) => {
                let left = self.push(Or(a, b));
                let right = pins.get(3).map_or(c, |&d| self.push(Or(c, d)));
                self.not(And(left, right))
            }
            _ => unreachable!("no lowering of {name}"),
        }
    }

    fn operator(&mut self, name: &str, operands: &[Vec<Wire>], width: usize) -> Vec<Wire> {
        let mut bitwise = |cell: &str| -> Vec<Wire> {
            let pins = |bit: usize| operands.iter().map(|word| word[bit]).collect::<Vec<_>>();
            (0..width).map(|bit| self.one_bit_cell(cell, &pins(bit))).collect()
        };
        match (name, operands) {
            ("$not", _) => bitwise("$_NOT_"),
            ("$and", _) => bitwise("$_AND_"),
            ("$or", _) => bitwise("$_OR_"),
            ("$xor", _) => bitwise("$_XOR_"),
            ("$xnor", _) => bitwise("$_XNOR_"),
            ("$mux", [low, high, select]) => self.mux(select[0], low, high),
            ("$bmux", [choices, selects]) => selects.iter().fold(choices.clone(), |level, &select| {
                level
                    .chunks(2 * width)
                    .flat_map(|pair| self.mux(select, &pair[..width], &pair[width..]))
                    .collect()
            }),
            ("$shl" | "$shr", [data, amount]) => {
                amount.iter().enumerate().fold(data.clone(), |word, (stage, &select)| {
                    let distance: isize = if name == "$shr" { 1 << stage } else { -1 << stage };
                    let source = |bit: usize| {
                        bit.checked_add_signed(distance).and_then(|from| word.get(from).copied())
                    };
                    let shifted: Vec<Wire> = (0..width).map(|bit| source(bit).unwrap_or(LOW)).collect();
                    self.mux(select, &word, &shifted)
                })
            }
            ("$add", [left, right]) => self.ripple(left, right, LOW),
            ("$sub", [left, right]) => {
                let inverse: Vec<Wire> = right.iter().map(|&bit| self.push(Gate::Not(bit))).collect();
                self.ripple(left, &inverse, HIGH)
            }
            _ => unreachable!("no lowering of {name}"),
        }
    }

    fn ripple(&mut self, left: &[Wire], right: &[Wire], mut carry: Wire) -> Vec<Wire> {
        let mut sum = vec![];
        for (&a, &b) in left.iter().zip(right) {
            let differ = self.push(Gate::Xor(a, b));
            sum.push(self.push(Gate::Xor(differ, carry)));
            if sum.len() < left.len() {
                let (generated, propagated) =
                    (self.push(Gate::And(a, b)), self.push(Gate::And(differ, carry)));
                carry = self.push(Gate::Or(generated, propagated));
            }
        }
        sum
    }

    /// The flip-flops, not yet fed, and the register's output.
    fn register_output(&mut self, cell: &Cell, register: Register) -> (Vec<Wire>, Vec<Wire>) {
        let flip_flops: Vec<Wire> = (0..cell.width)
            .map(|bit| self.push(Gate::FlipFlop { init: register.init >> bit & 1 == 1, next: LOW }))
            .collect();
        let asynchronous = register.reset.is_some_and(|reset| reset.asynchronous);
        let output =
            if asynchronous { self.reset(cell, register, flip_flops.clone()) } else { flip_flops.clone() };
        (flip_flops, output)
    }

    fn register_input(&mut self, circuit: &Circuit, index: usize, register: Register, flip_flops: &[Wire]) {
        let cell = &circuit.cells[index];
        let mut data = self.wires(&cell.operands[0]);
        if register.has_enable {
            data = self.mux(self.wires(&cell.operands[1])[0], &self.cells[index].clone(), &data);
        }
        for (&flip_flop, wire) in flip_flops.iter().zip(self.reset(cell, register, data)) {
            if let Gate::FlipFlop { next, .. } = &mut self.gates[flip_flop] {
                *next = wire;
            }
        }
    }

    fn reset(&mut self, cell: &Cell, register: Register, data: Vec<Wire>) -> Vec<Wire> {
        let Some(reset) = register.reset else { return data };
        let select = self.wires(&cell.operands[cell.operands.len() - 1])[0];
        let value: Vec<Wire> = (0..cell.width).map(|bit| literal(reset.value >> bit & 1 == 1)).collect();
        self.mux(select, &data, &value)
    }
}

fn literal(value: bool) -> Wire {
    if value { HIGH } else { LOW }
}
