//! What is left of a cycle's circuit once constants are folded and multiplexers pass their input on.
//!
//! Residual gates are cheap scratch. One becomes a lasting expression only when it is stored, or when a probe
//! cannot be settled by the sources that feed it.

use super::program::Kind;
use crate::expr::{Expr, Store};

const RESIDUAL: u32 = 1 << 1;
const NUMBER_SHIFT: u32 = 2;
const UNBUILT: Expr = Expr(u32::MAX);

/// A wire's settled value. Bit 0 inverts it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Value(pub(super) u32);

/// A value, up to inversion.
pub(crate) enum Term {
    Literal,
    Stored(Expr),
    /// The number of a residual gate.
    Gate(usize),
}

impl Value {
    pub(super) fn of(expr: Expr) -> Self {
        Self((expr.sum_index() as u32) << NUMBER_SHIFT | u32::from(expr.is_inverted()))
    }

    pub fn is_literal(self) -> bool {
        self.0 < 2
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    fn number(self) -> usize {
        (self.0 >> NUMBER_SHIFT) as usize
    }

    fn gate(number: usize) -> Self {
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
    pub(super) fn fold(kind: Kind, [a, b, c]: [Value; 3]) -> Option<Value> {
        let (a, b, c) = (a.0, b.0, c.0);
        Some(Value(match kind {
            Kind::And if a == 0 || b == 0 || a == b ^ 1 => 0,
            Kind::And if a == 1 || a == b => b,
            Kind::And if b == 1 => a,
            Kind::Xor if a < 2 || b < 2 || a / 2 == b / 2 => a ^ b,
            Kind::Mux if a == 0 || b == c => b,
            Kind::Mux if a == 1 => c,
            Kind::Mux if b < 2 && c < 2 => a ^ b,
            _ => return None,
        }))
    }
}

#[derive(Clone, Copy)]
struct ResidualGate {
    inputs: [Value; 3],
    expr: Expr,
    kind: Kind,
}

#[derive(Default)]
pub(super) struct Residual {
    gates: Vec<ResidualGate>,
    stack: Vec<usize>,
}

impl Residual {
    pub fn len(&self) -> usize {
        self.gates.len()
    }

    pub fn clear(&mut self) {
        self.gates.clear();
    }

    pub fn inputs(&self, gate: usize) -> [Value; 3] {
        self.gates[gate].inputs
    }

    /// A gate on these inputs: `old`, if that is one already.
    #[inline(always)]
    pub fn gate(&mut self, kind: Kind, inputs: [Value; 3], old: Option<Value>) -> Value {
        if let Some(Term::Gate(number)) = old.map(Value::term)
            && (self.gates[number].inputs, self.gates[number].kind) == (inputs, kind)
        {
            return Value::gate(number);
        }
        self.gates.push(ResidualGate { inputs, expr: UNBUILT, kind });
        Value::gate(self.gates.len() - 1)
    }

    fn built(&self, value: Value) -> Result<Expr, usize> {
        let plain = match value.term() {
            Term::Literal => Expr::ZERO,
            Term::Stored(expr) => expr,
            Term::Gate(number) if self.gates[number].expr == UNBUILT => return Err(number),
            Term::Gate(number) => self.gates[number].expr,
        };
        Ok(plain.inverted_if(value.is_inverted()))
    }

    pub fn expr(&mut self, store: &mut Store, value: Value) -> Expr {
        loop {
            let gate = match (self.stack.last(), self.built(value)) {
                (_, Ok(expr)) => return expr,
                (Some(&gate), _) | (None, Err(gate)) => gate,
            };
            match self.gates[gate].inputs.map(|input| self.built(input)) {
                [Ok(a), Ok(b), Ok(c)] => {
                    self.build(store, gate, [a, b, c]);
                    self.stack.pop();
                }
                [Err(input), _, _] | [_, Err(input), _] | [_, _, Err(input)] => self.stack.push(input),
            }
        }
    }

    fn build(&mut self, store: &mut Store, gate: usize, [a, b, c]: [Expr; 3]) {
        let [runs_a, runs_b, runs_c] = [a, b, c].map(|input| store.signature(input));
        let (expr, runs) = match self.gates[gate].kind {
            Kind::And => (store.and(a, b), runs_a & runs_b),
            Kind::Xor => (store.xor(a, b), runs_a ^ runs_b),
            Kind::Mux | Kind::Source => (store.mux(a, b, c), runs_a & runs_c | !runs_a & runs_b),
        };
        assert_eq!(store.signature(expr), runs, "an expression disagrees with its gate");
        self.gates[gate].expr = expr;
    }
}
