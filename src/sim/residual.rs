//! What is left of a cycle's circuit once constants are folded and multiplexers pass their input on.
//!
//! Residual gates are cheap scratch. One becomes a lasting expression only when it is stored, or when a probe
//! cannot be settled by the sources that feed it.

use super::conjunction;
use super::logic::{Logic, Opcode};
use super::recover::Recovery;
use crate::expr::{Expr, Store};

const RESIDUAL: u32 = 1 << 1;
const NUMBER_SHIFT: u32 = 2;
const UNBUILT: Expr = Expr(u32::MAX);

/// A wire's settled value. Bit 0 inverts it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settled(pub(super) u32);

/// A value, up to inversion.
pub(crate) enum Term {
    Literal,
    Stored(Expr),
    /// The number of a residual gate.
    Gate(usize),
}

impl Settled {
    pub(super) const ONE: Settled = Settled(1);

    pub(super) fn of(expr: Expr) -> Self {
        Self((expr.sum_index() as u32) << NUMBER_SHIFT | u32::from(expr.is_inverted()))
    }

    pub fn is_literal(self) -> bool {
        self.0 < 2
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    pub(super) fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert))
    }

    pub(super) fn plain(self) -> Self {
        Self(self.0 & !1)
    }

    fn number(self) -> usize {
        (self.0 >> NUMBER_SHIFT) as usize
    }

    pub(super) fn gate(number: usize) -> Self {
        Self((number as u32) << NUMBER_SHIFT | RESIDUAL)
    }

    #[inline(always)]
    pub fn term(self) -> Term {
        match (self.0 & RESIDUAL != 0, self.number()) {
            (true, number) => Term::Gate(number),
            (false, 0) => Term::Literal,
            (false, number) => Term::Stored(Expr(number as u32 * 2)),
        }
    }

    /// The gate's output, where that needs no new gate.
    #[inline(always)]
    pub(super) fn fold(kind: Opcode, [a, b, c]: [Settled; 3]) -> Option<Settled> {
        let (a, b, c) = (a.0, b.0, c.0);
        Some(Settled(match kind {
            Opcode::And if a == 0 || b == 0 || a == b ^ 1 => 0,
            Opcode::And if a == 1 || a == b => b,
            Opcode::And if b == 1 => a,
            Opcode::Xor if a < 2 || b < 2 || a / 2 == b / 2 => a ^ b,
            Opcode::Mux if a == 0 || b == c => b,
            Opcode::Mux if a == 1 => c,
            Opcode::Mux if b < 2 && c < 2 => a ^ b,
            _ => return None,
        }))
    }
}

/// Where a gate's expression comes from.
#[derive(Clone, Copy)]
enum ExprSource {
    Inputs,
    /// Products may cancel in it, so [`Recovery`] has a look first.
    Suspect,
    /// Other gates with the same function.
    Equal(Settled),
}

#[derive(Clone, Copy)]
struct ResidualGate {
    inputs: [Settled; 3],
    expr: Expr,
    recipe: ExprSource,
    /// One bit for each source in its cone. Sources may share a bit.
    support: u64,
    /// As the gates are written, as if nothing cancelled.
    degree: u8,
    kind: Opcode,
}

/// Gates on stored expressions and on earlier gates.
#[derive(Default)]
pub(super) struct ResidualCircuit {
    gates: Vec<ResidualGate>,
}

impl ResidualCircuit {
    pub fn len(&self) -> usize {
        self.gates.len()
    }

    pub fn inputs(&self, gate: usize) -> [Settled; 3] {
        self.gates[gate].inputs
    }

    pub fn kind(&self, gate: usize) -> Opcode {
        self.gates[gate].kind
    }

    /// A gate that no wire has, and whose expression follows its inputs.
    pub fn derive(&mut self, kind: Opcode, [a, b]: [Settled; 2]) -> Settled {
        let inputs = [a, b, Settled::default()];
        Settled::fold(kind, inputs).unwrap_or_else(|| self.push(kind, inputs, false))
    }

    #[inline(always)]
    fn push(&mut self, kind: Opcode, inputs: [Settled; 3], is_mapped: bool) -> Settled {
        let [(a, degree_a), (b, degree_b), (c, degree_c)] = inputs.map(|input| match input.term() {
            Term::Literal => (0, 0),
            Term::Stored(expr) => (1u64 << (expr.sum_index() % 64), 1u8),
            Term::Gate(number) => (self.gates[number].support, self.gates[number].degree),
        });
        let degree = match kind {
            Opcode::Xor => degree_a.max(degree_b),
            _ => degree_a.saturating_add(degree_b.max(degree_c)),
        };
        let is_suspect = is_mapped && degree > 2 && a & b | (a | b) & c != 0;
        let recipe = if is_suspect { ExprSource::Suspect } else { ExprSource::Inputs };
        self.gates.push(ResidualGate { inputs, expr: UNBUILT, recipe, support: a | b | c, degree, kind });
        Settled::gate(self.gates.len() - 1)
    }
}

#[derive(Default)]
pub(super) struct Residual {
    circuit: ResidualCircuit,
    recovery: Recovery,
    stack: Vec<usize>,
}

impl Residual {
    pub fn len(&self) -> usize {
        self.circuit.len()
    }

    pub fn clear(&mut self) {
        self.circuit.gates.clear();
        self.recovery.clear();
    }

    pub fn inputs(&self, gate: usize) -> [Settled; 3] {
        self.circuit.inputs(gate)
    }

    /// A gate on these inputs: `old`, if that is one already.
    #[inline(always)]
    pub fn gate(&mut self, kind: Opcode, inputs: [Settled; 3], old: Option<Settled>) -> Settled {
        let (kind, inputs) = match (kind, inputs) {
            (Opcode::Mux, [select, low, high]) if low.0 == high.0 ^ 1 => {
                (Opcode::Xor, [select, low, Settled(0)])
            }
            other => other,
        };
        if let Some(Term::Gate(number)) = old.map(Settled::term)
            && (self.circuit.inputs(number), self.circuit.kind(number)) == (inputs, kind)
        {
            return Settled::gate(number);
        }
        self.circuit.push(kind, inputs, true)
    }

    pub fn kind(&self, gate: usize) -> Opcode {
        self.circuit.kind(gate)
    }

    pub fn degree(&self, gate: usize) -> u8 {
        self.circuit.gates[gate].degree
    }

    pub fn set_expr(&mut self, gate: usize, expr: Expr) {
        self.circuit.gates[gate].expr = expr;
    }

    /// `Err` names the gate that has no expression yet.
    pub fn built(&self, value: Settled) -> Result<Expr, usize> {
        let plain = match value.term() {
            Term::Literal => Expr::ZERO,
            Term::Stored(expr) => expr,
            Term::Gate(number) if self.circuit.gates[number].expr == UNBUILT => return Err(number),
            Term::Gate(number) => self.circuit.gates[number].expr,
        };
        Ok(plain.inverted_if(value.is_inverted()))
    }

    pub fn expr(&mut self, store: &mut Store, value: Settled) -> Expr {
        loop {
            let gate = match (self.stack.last(), self.built(value)) {
                (_, Ok(expr)) => return expr,
                (Some(&gate), _) | (None, Err(gate)) => gate,
            };
            match self.build(store, gate) {
                Ok(expr) => {
                    let expr = store.folded_in_range(expr);
                    self.circuit.gates[gate].expr = store.folded_on_path(expr);
                    self.stack.pop();
                }
                Err(input) => self.stack.push(input),
            }
        }
    }

    /// `Err` names a gate that has to be built first.
    fn build(&mut self, store: &mut Store, gate: usize) -> Result<Expr, usize> {
        if let Some(terms) = conjunction::terms(&self.circuit, gate) {
            let terms = terms.into_iter().map(|term| self.built(term)).collect::<Result<_, _>>()?;
            return Ok(store.all(terms));
        }
        if let ExprSource::Suspect = self.circuit.gates[gate].recipe {
            let equal = self.recovery.equivalent(&mut self.circuit, gate);
            self.circuit.gates[gate].recipe = equal.map_or(ExprSource::Inputs, ExprSource::Equal);
        }
        let ResidualGate { inputs: [a, b, c], recipe, kind, .. } = self.circuit.gates[gate];
        if let ExprSource::Equal(equal) = recipe {
            return self.built(equal);
        }
        let [a, b, c] = [self.built(a)?, self.built(b)?, self.built(c)?];
        let runs = kind.apply([a, b, c].map(|input| store.signature(input)));
        let expr = store.operate(kind, [a, b, c]);
        assert_eq!(store.signature(expr), runs, "an expression disagrees with its gate");
        Ok(expr)
    }
}
