//! Turns a netlist's gates into operations on pins, and builds each distinct operation once.
//!
//! Inverters move onto the pins. How much else may be folded depends on whether the run asks for glitches: a
//! multiplexer with equal arms has its arms' value, but its select can still glitch.

use hashbrown::{HashMap, HashSet};

use super::logic::{Logic, Opcode};
use crate::netlist::{Gate, Net, Netlist};

/// The number of a cell, above one bit that inverts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pin(pub u32);

impl Pin {
    pub const ZERO: Pin = Pin(0);
    pub const ONE: Pin = Pin(1);

    pub fn cell(self) -> usize {
        self.0 as usize / 2
    }

    pub fn inversion(self) -> u32 {
        self.0 & 1
    }

    pub fn inverted(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// What it becomes where each cell becomes its entry in `pins`.
    #[inline(always)]
    pub fn through(self, pins: &[Pin]) -> Self {
        Self(pins[self.cell()].0 ^ self.inversion())
    }
}

/// Unused inputs are the literal 0. A source with a first input is latched: it takes that pin's value within each step. If
/// its second input is 1, it is the enable of a latch, and counts as stable whenever it is a literal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Operation {
    pub inputs: [Pin; 3],
    pub kind: Opcode,
}

#[derive(Clone, Copy)]
pub(super) enum Folding<'a> {
    /// Only what keeps every glitch set.
    Glitches,
    /// The same where no wire is stable, so that even a literal holds no glitch back.
    NoStability,
    /// All that keeps the values, with every input but these tied to 0. Each gate becomes a multiplexer of which only the
    /// high input may be inverted, so a simulator's inner loop has one operation and no branch.
    Values(&'a [Net]),
}

struct Compiler {
    operations: Vec<Operation>,
    known: HashMap<Operation, Pin>,
    only_values: bool,
    /// Without stability, a gate that a literal decides reads this source in the literal's place. It stays 0.
    unstable_zero: Option<Pin>,
}

/// The operations, each after its inputs and the literal 0 first, and the pin of each net.
pub(super) fn compile(netlist: &Netlist, folding: Folding) -> (Vec<Operation>, Vec<Pin>) {
    let mut compiler = Compiler {
        operations: Vec::new(),
        known: HashMap::with_capacity(netlist.gates.len()),
        only_values: matches!(folding, Folding::Values(_)),
        unstable_zero: None,
    };
    compiler.source();
    compiler.unstable_zero = matches!(folding, Folding::NoStability).then(|| compiler.source());
    let driven: HashSet<Net> =
        if let Folding::Values(nets) = folding { nets.iter().copied().collect() } else { HashSet::new() };
    let mut pins: Vec<Pin> = Vec::with_capacity(netlist.gates.len());
    for (net, &gate) in (0..).map(Net).zip(&netlist.gates) {
        let output =
            compiler.gate(gate, |input| pins[input.index()]).unwrap_or_else(|| match (gate, folding) {
                (Gate::Literal, _) => Pin((net == Net::ONE).into()),
                (Gate::Input, Folding::Values(_)) if !driven.contains(&net) => Pin::ZERO,
                _ => compiler.source(),
            });
        pins.push(output);
    }
    (compiler.operations, pins)
}

/// A cell that was assumed constant, and a pin that is 0 where it is right to.
pub(super) type Guard = (usize, Pin);

/// Folds operations again, where some have an `assumed` value. That keeps their values, but not their glitches. Returns the new
/// ones, the pin of each old one, and the guards. The sources keep their cells.
pub(super) fn fold_again(
    old: &[Operation],
    assumed: &[Option<bool>],
    only_values: bool,
) -> (Vec<Operation>, Vec<Pin>, Vec<Guard>) {
    let known = HashMap::with_capacity(old.len());
    let mut compiler = Compiler { operations: Vec::new(), known, only_values, unstable_zero: None };
    let (mut pins, mut guards) = (Vec::with_capacity(old.len()), Vec::new());
    for (cell, (operation, assumed)) in old.iter().zip(assumed).enumerate() {
        let inputs =
            (operation.kind != Opcode::Source).then(|| operation.inputs.map(|pin| pin.through(&pins)));
        let pin = match inputs {
            None => compiler.source(),
            Some([_, low, high]) if operation.kind == Opcode::Mux && low == high && low.cell() == 0 => low,
            Some(inputs) => compiler.operate(operation.kind, inputs),
        };
        let value = assumed.map_or(pin, |value| Pin(value.into()));
        guards.extend((value != pin).then_some((cell, Pin(pin.0 ^ value.0))));
        pins.push(value);
    }
    (compiler.operations, pins, guards)
}

/// The latched sources, in rounds: the values of each round depend only on those of earlier ones.
pub(super) fn latched_sources(operations: &[Operation]) -> Vec<Vec<Pin>> {
    let is_latched =
        |operation: &Operation| operation.kind == Opcode::Source && operation.inputs[0] != Pin::ZERO;
    let mut rounds: Vec<Vec<Pin>> = Vec::new();
    if operations.iter().any(is_latched) {
        let mut depths = vec![0; operations.len()];
        for (cell, operation) in operations.iter().enumerate() {
            let depth = operation.inputs.iter().fold(0, |most, pin| depths[pin.cell()].max(most));
            depths[cell] = depth + usize::from(is_latched(operation));
            if is_latched(operation) {
                rounds.resize(rounds.len().max(depth + 1), Vec::new());
                rounds[depth].push(Pin(2 * cell as u32));
            }
        }
    }
    rounds
}

impl Compiler {
    fn push(&mut self, operation: Operation) -> Pin {
        self.operations.push(operation);
        Pin((self.operations.len() as u32 - 1) * 2)
    }

    fn source(&mut self) -> Pin {
        self.push(Operation { inputs: [Pin::ZERO; 3], kind: Opcode::Source })
    }

    fn shared(&mut self, kind: Opcode, mut inputs: [Pin; 3]) -> Pin {
        if let Some(zero) = self.unstable_zero {
            inputs[..kind.arity()].iter_mut().filter(|pin| pin.cell() == 0).for_each(|pin| pin.0 |= zero.0);
        }
        let operation = Operation { inputs, kind };
        if let Some(&pin) = self.known.get(&operation) {
            return pin;
        }
        let pin = self.push(operation);
        self.known.insert(operation, pin);
        pin
    }

    fn normal_mux(&mut self, select: Pin, low: Pin, high: Pin) -> Pin {
        match (select.inversion(), low.inversion()) {
            (1, _) => self.normal_mux(select.inverted(), high, low),
            (_, 1) => self.normal_mux(select, low.inverted(), high.inverted()).inverted(),
            _ if low == high => low,
            _ if (low, high) == (Pin::ZERO, Pin::ONE) => select,
            _ => self.shared(Opcode::Mux, [select, low, high]),
        }
    }
}

impl Logic for Compiler {
    type Bit = Pin;

    fn zero(&self) -> Pin {
        Pin::ZERO
    }

    fn not(&self, a: Pin) -> Pin {
        a.inverted()
    }

    fn mux(&mut self, select: Pin, low: Pin, high: Pin) -> Pin {
        match select {
            Pin::ZERO if self.unstable_zero.is_none() => low,
            Pin::ONE if self.unstable_zero.is_none() => high,
            _ if self.only_values => self.normal_mux(select, low, high),
            _ => self.shared(Opcode::Mux, [select, low, high]),
        }
    }

    fn and(&mut self, a: Pin, b: Pin) -> Pin {
        match (a.min(b), a.max(b)) {
            (Pin::ZERO, _) if self.unstable_zero.is_none() => Pin::ZERO,
            (low, high) if low == Pin::ONE || low == high => high,
            (low, high) if self.only_values => self.mux(low, Pin::ZERO, high),
            (low, high) => self.shared(Opcode::And, [low, high, Pin::ZERO]),
        }
    }

    /// A latched source, XORed with `(data ^ data) & open`. That term is always 0, but it has the glitches of `data` unless
    /// `data` is stable or `open` is held at 0. So the rules for gates need no case for latches.
    fn latch(&mut self, value: Pin, open: Pin, data: Pin) -> Pin {
        if self.only_values {
            return value;
        }
        let stored = self.shared(Opcode::Source, [value, Pin::ZERO, Pin::ZERO]);
        if open == Pin::ZERO {
            return stored;
        }
        let open = self.shared(Opcode::Source, [open, Pin::ONE, Pin::ZERO]);
        let glitches = self.shared(Opcode::Xor, [Pin(data.0 & !1), Pin(data.0 & !1), Pin::ZERO]);
        let passed = self.and(open, glitches);
        self.xor(stored, passed)
    }

    fn xor(&mut self, a: Pin, b: Pin) -> Pin {
        match (a.min(b), a.max(b)) {
            (Pin::ZERO | Pin::ONE, _) => Pin(a.0 ^ b.0),
            _ if self.only_values => self.mux(a, b, b.inverted()),
            (low, high) => {
                let plain = self.shared(Opcode::Xor, [Pin(low.0 & !1), Pin(high.0 & !1), Pin::ZERO]);
                Pin(plain.0 ^ a.inversion() ^ b.inversion())
            }
        }
    }
}
