//! What is left of a cycle's circuit once constants are folded and multiplexers pass their input on.
//!
//! Residual gates are cheap scratch. One becomes a lasting expression only when it is stored, or when a probe
//! cannot be settled by the sources that feed it.

use super::conjunction;
use super::program::Kind;
use super::recover::Recovery;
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
    pub(super) const ONE: Value = Value(1);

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

/// Where a gate's expression comes from.
#[derive(Clone, Copy)]
enum Recipe {
    Inputs,
    /// Products may cancel in it, so [`Recovery`] has a look first.
    Suspect,
    /// Other gates with the same function.
    Equal(Value),
}

#[derive(Clone, Copy)]
struct ResidualGate {
    inputs: [Value; 3],
    expr: Expr,
    recipe: Recipe,
    /// One bit for each source in its cone. Sources may share a bit.
    support: u64,
    /// As the gates are written, as if nothing cancelled.
    degree: u8,
    kind: Kind,
}

/// Gates on stored expressions and on earlier gates.
#[derive(Default)]
pub(super) struct Circuit {
    gates: Vec<ResidualGate>,
}

impl Circuit {
    pub fn len(&self) -> usize {
        self.gates.len()
    }

    pub fn inputs(&self, gate: usize) -> [Value; 3] {
        self.gates[gate].inputs
    }

    pub fn kind(&self, gate: usize) -> Kind {
        self.gates[gate].kind
    }

    /// A gate that no wire has, and whose expression follows its inputs.
    pub fn derive(&mut self, kind: Kind, [a, b]: [Value; 2]) -> Value {
        let inputs = [a, b, Value::default()];
        Value::fold(kind, inputs).unwrap_or_else(|| self.push(kind, inputs, false))
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, inputs: [Value; 3], is_mapped: bool) -> Value {
        let [(a, degree_a), (b, degree_b), (c, degree_c)] = inputs.map(|input| match input.term() {
            Term::Literal => (0, 0),
            Term::Stored(expr) => (1u64 << (expr.sum_index() % 64), 1u8),
            Term::Gate(number) => (self.gates[number].support, self.gates[number].degree),
        });
        let degree = match kind {
            Kind::Xor => degree_a.max(degree_b),
            _ => degree_a.saturating_add(degree_b.max(degree_c)),
        };
        let is_suspect = is_mapped && degree > 2 && a & b | (a | b) & c != 0;
        let recipe = if is_suspect { Recipe::Suspect } else { Recipe::Inputs };
        self.gates.push(ResidualGate { inputs, expr: UNBUILT, recipe, support: a | b | c, degree, kind });
        Value::gate(self.gates.len() - 1)
    }
}

#[derive(Default)]
pub(super) struct Residual {
    circuit: Circuit,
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

    pub fn inputs(&self, gate: usize) -> [Value; 3] {
        self.circuit.inputs(gate)
    }

    /// A gate on these inputs: `old`, if that is one already.
    #[inline(always)]
    pub fn gate(&mut self, kind: Kind, inputs: [Value; 3], old: Option<Value>) -> Value {
        let (kind, inputs) = match (kind, inputs) {
            (Kind::Mux, [select, low, high]) if low.0 == high.0 ^ 1 => (Kind::Xor, [select, low, Value(0)]),
            other => other,
        };
        if let Some(Term::Gate(number)) = old.map(Value::term)
            && (self.circuit.inputs(number), self.circuit.kind(number)) == (inputs, kind)
        {
            return Value::gate(number);
        }
        self.circuit.push(kind, inputs, true)
    }

    fn built(&self, value: Value) -> Result<Expr, usize> {
        let plain = match value.term() {
            Term::Literal => Expr::ZERO,
            Term::Stored(expr) => expr,
            Term::Gate(number) if self.circuit.gates[number].expr == UNBUILT => return Err(number),
            Term::Gate(number) => self.circuit.gates[number].expr,
        };
        Ok(plain.inverted_if(value.is_inverted()))
    }

    pub fn expr(&mut self, store: &mut Store, value: Value) -> Expr {
        loop {
            let gate = match (self.stack.last(), self.built(value)) {
                (_, Ok(expr)) => return expr,
                (Some(&gate), _) | (None, Err(gate)) => gate,
            };
            match self.build(store, gate) {
                Ok(expr) => {
                    self.circuit.gates[gate].expr = expr;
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
        if let Recipe::Suspect = self.circuit.gates[gate].recipe {
            let equal = self.recovery.equivalent(&mut self.circuit, gate);
            self.circuit.gates[gate].recipe = equal.map_or(Recipe::Inputs, Recipe::Equal);
        }
        let ResidualGate { inputs: [a, b, c], recipe, kind, .. } = self.circuit.gates[gate];
        if let Recipe::Equal(equal) = recipe {
            return self.built(equal);
        }
        let [a, b, c] = [self.built(a)?, self.built(b)?, self.built(c)?];
        let runs = kind.apply([a, b, c].map(|input| store.signature(input)));
        let expr = match kind {
            Kind::And => store.and(a, b),
            Kind::Xor => store.xor(a, b),
            Kind::Mux | Kind::Source => store.mux(a, b, c),
        };
        assert_eq!(store.signature(expr), runs, "an expression disagrees with its gate");
        Ok(expr)
    }
}
