//! A circuit under construction, and the random logic that can be added to it.

use fastrand::Rng;

use crate::circuit::{Circuit, Kind, Register, Reset, Role, Signal, Word};

const GATES: [(&str, usize); 19] = [
    ("$_NOT_", 1),
    ("$_AND_", 2),
    ("$_AND_", 2),
    ("$_OR_", 2),
    ("$_XOR_", 2),
    ("$_XOR_", 2),
    ("$_XOR_", 2),
    ("$_NAND_", 2),
    ("$_NOR_", 2),
    ("$_XNOR_", 2),
    ("$_ANDNOT_", 2),
    ("$_ORNOT_", 2),
    ("$_MUX_", 3),
    ("$_MUX_", 3),
    ("$_NMUX_", 3),
    ("$_AOI3_", 3),
    ("$_OAI3_", 3),
    ("$_AOI4_", 4),
    ("$_OAI4_", 4),
];

#[derive(Clone)]
pub struct Draft {
    pub circuit: Circuit,
    /// Words that are meant to share a value, oldest first.
    pub sharings: Vec<Vec<Word>>,
    /// Whether to keep to one-bit cells.
    pub gate_level: bool,
    /// Whether the one-bit XORs of gadgets are built from other gates.
    pub mapped: bool,
}

impl Draft {
    pub fn new(circuit: Circuit, gate_level: bool) -> Self {
        let secrets = circuit.labels.iter().filter(|label| label.role == Role::Secret);
        let sharings =
            secrets.map(|label| label.shares.iter().map(|share| circuit.port_word(share.port)).collect());
        Self { sharings: sharings.collect(), circuit, gate_level, mapped: false }
    }

    /// Adds one random piece of logic.
    pub fn grow(&mut self, rng: &mut Rng) {
        match rng.usize(..20) {
            0..=4 => {
                let (name, pin_count) = GATES[rng.usize(..GATES.len())];
                let mut pins = self.scattered(rng, pin_count);
                if pin_count > 1 && rng.usize(..3) == 0 {
                    pins[pin_count - 1] = self.control(rng);
                }
                self.circuit.gate(name, &pins);
            }
            5..=7 if !self.gate_level => self.random_operator(rng),
            5..=9 => self.random_register(rng),
            10 | 11 => self.disguise(rng),
            12 => self.rewire(rng),
            13 => self.gather(rng, Kind::Bundle),
            _ => self.gadget(rng),
        }
    }

    /// Adds a bundle or a watch on a few signals.
    pub fn gather(&mut self, rng: &mut Rng, kind: Kind) {
        let width = rng.usize(1..=4);
        let word = self.scattered(rng, width);
        self.circuit.add(kind, &[&word], width);
    }

    /// Moves one pin, as a slip in a design would. On a register's data this may close a loop.
    pub fn rewire(&mut self, rng: &mut Rng) {
        let Some(index) = rng.choice(0..self.circuit.cells.len()) else { return };
        let cell = &self.circuit.cells[index];
        let operand = rng.usize(..cell.operands.len());
        let may_loop = operand == 0 && matches!(cell.kind, Kind::Register(_));
        let signal = self.signal_before(rng, if may_loop { self.circuit.cells.len() } else { index });
        let word = &mut self.circuit.cells[index].operands[operand];
        let bit = rng.usize(..word.len());
        word[bit] = signal;
    }

    /// `$and` or `$xor` on two words, as one-bit cells if the circuit keeps to those.
    pub fn bitwise(&mut self, operator: &'static str, left: &[Signal], right: &[Signal]) -> Word {
        if !self.gate_level {
            return self.circuit.add(Kind::Operator(operator), &[left, right], left.len());
        }
        let gate = |(&left, &right)| match operator {
            "$and" => self.circuit.gate("$_AND_", &[left, right]),
            _ if self.mapped => self.circuit.mapped_xor(left, right),
            _ => self.circuit.gate("$_XOR_", &[left, right]),
        };
        left.iter().zip(right).map(gate).collect()
    }

    pub fn delay(&mut self, word: &[Signal]) -> Word {
        let size = if self.gate_level { 1 } else { word.len() };
        word.chunks(size)
            .flat_map(|part| self.circuit.add(Kind::Register(Register::default()), &[part], size))
            .collect()
    }

    pub fn bits_labelled(&self, wanted: impl Fn(Role) -> bool) -> Word {
        let labels = self.circuit.labels.iter().filter(|label| wanted(label.role));
        labels.flat_map(|label| self.circuit.port_word(label.shares[0].port)).collect()
    }

    fn signal_before(&self, rng: &mut Rng, cell_count: usize) -> Signal {
        let word = match rng.usize(..30) {
            0 => return Signal::Constant(rng.bool()),
            // Recent cells make deep logic.
            1..=12 if cell_count > 0 => {
                self.circuit.cell_word(rng.usize(cell_count.saturating_sub(3)..cell_count))
            }
            13..=19 if cell_count > 0 => self.circuit.cell_word(rng.usize(..cell_count)),
            _ => self.circuit.port_word(rng.usize(..self.circuit.port_widths.len())),
        };
        word[rng.usize(..word.len())]
    }

    pub fn scattered(&self, rng: &mut Rng, width: usize) -> Word {
        (0..width).map(|_| self.signal_before(rng, self.circuit.cells.len())).collect()
    }

    /// Mostly a whole port or cell output.
    fn word(&self, rng: &mut Rng, width: usize) -> Word {
        let ports = (0..self.circuit.port_widths.len()).map(|port| self.circuit.port_word(port));
        let cells = (0..self.circuit.cells.len()).map(|cell| self.circuit.cell_word(cell));
        let words: Vec<Word> = ports.chain(cells).filter(|word| word.len() == width).collect();
        rng.choice(words).filter(|_| rng.usize(..4) > 0).unwrap_or_else(|| self.scattered(rng, width))
    }

    /// Mostly a fixed or a public input.
    fn control(&self, rng: &mut Rng) -> Signal {
        let controls = self.bits_labelled(|role| matches!(role, Role::Fixed(_) | Role::Public));
        rng.choice(controls).filter(|_| rng.usize(..4) > 0).unwrap_or_else(|| self.scattered(rng, 1)[0])
    }

    fn random_operator(&mut self, rng: &mut Rng) {
        let names = [
            "$not", "$and", "$or", "$xor", "$xor", "$xnor", "$mux", "$mux", "$bmux", "$shl", "$shr", "$add",
            "$sub",
        ];
        let name = names[rng.usize(..names.len())];
        let width = if rng.bool() { self.sharings[0][0].len() } else { rng.usize(1..=3) };
        let (left, right) = (self.word(rng, width), self.word(rng, width));
        let selects = [self.control(rng), self.control(rng)];
        let choices = [&left[..], &right, &self.word(rng, width), &self.word(rng, width)].concat();
        let operands: &[&[Signal]] = match name {
            "$not" => &[&left],
            "$mux" => &[&left, &right, &selects[..1]],
            "$bmux" => &[&choices, &selects],
            "$shl" | "$shr" => &[&left, &selects[..width.div_ceil(2)]],
            _ => &[&left, &right],
        };
        self.circuit.add(Kind::Operator(name), operands, width);
    }

    fn random_register(&mut self, rng: &mut Rng) {
        let width = if self.gate_level { 1 } else { rng.usize(1..=3) };
        let reset = Reset { asynchronous: rng.bool(), value: rng.u64(..1 << width) };
        let reset = (rng.usize(..3) == 0).then_some(reset);
        let register = Register { init: rng.u64(..1 << width), has_enable: rng.usize(..3) == 0, reset };
        let mut operands = vec![self.word(rng, width)];
        operands.extend(
            (0..usize::from(register.has_enable) + reset.iter().len()).map(|_| vec![self.control(rng)]),
        );
        self.circuit.add(
            Kind::Register(register),
            &operands.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            width,
        );
    }

    /// Adds a signal that equals another, or a constant, in a way that its structure does not show,
    /// and lets stability rest on that.
    fn disguise(&mut self, rng: &mut Rng) {
        let [x, y, z, other] = std::array::from_fn(|_| self.scattered(rng, 1)[0]);
        let control = self.control(rng);
        let mut gate = |name, pins: &[Signal]| self.circuit.gate(name, pins);
        let (both, only_x) = (gate("$_AND_", &[x, y]), gate("$_ANDNOT_", &[x, y]));
        let select = match rng.usize(..5) {
            0 => gate("$_AND_", &[both, only_x]),
            1 => gate("$_ORNOT_", &[x, both]),
            2 => {
                let (sum, second) = (gate("$_XOR_", &[y, z]), gate("$_AND_", &[x, z]));
                let (product, expanded) = (gate("$_AND_", &[x, sum]), gate("$_XOR_", &[both, second]));
                gate("$_XOR_", &[product, expanded])
            }
            _ => {
                let same = gate(["$_OR_", "$_XOR_"][rng.usize(..2)], &[both, only_x]);
                let either = gate("$_MUX_", &[x, same, control]);
                let stored = self.delay(&[either])[0];
                self.circuit.gate("$_XOR_", &[stored, other]);
                return;
            }
        };
        let select = if rng.bool() { self.delay(&[select])[0] } else { select };
        self.circuit.gate("$_MUX_", &[z, other, select]);
    }
}
