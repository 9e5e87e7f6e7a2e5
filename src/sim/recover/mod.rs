//! Recovers the algebra of logic that was mapped to other gates, such as an XOR that is built from NANDs.
//!
//! Gate by gate, such an XOR becomes nested products, in which masks no longer cancel. But its *degree* gives it
//! away: an AND of two quadratic gates that is itself linear must be full of terms that cancel. So we write the
//! gate as a polynomial in its inputs, and substitute the gates that stand in terms of too high a degree, until
//! those terms are gone. What remains are XORs and products of the signals that the RTL had. This works on the
//! residual circuit, where control signals have folded away, and so needs no pattern for any cell or mapper.
//!
//! Every substitution is an identity. Degrees are sampled, but they only steer the search: a wrong one costs a
//! good form, and never changes a function. Probes, glitches and bounds keep to the mapped gates.
//!
//! It runs only for a gate whose expression is wanted, whose inputs share a source, and which is more than
//! quadratic as it is written. Word-level logic has few of those.

mod degree;
mod polynomial;
#[cfg(test)]
mod tests;
mod window;

use hashbrown::HashMap;

use self::degree::{Degrees, UNKNOWN};
use self::polynomial::Polynomial;
use self::window::{PolynomialCut, SampledValue};
use super::logic::Opcode;
use super::residual::{ResidualCircuit, Settled, Term};

/// How far the search for one gate goes.
#[derive(Clone, Copy)]
struct Budget {
    substitutions: usize,
    terms: usize,
}

/// The degree is known, so the search has a goal that it nearly always reaches.
const GUIDED: Budget = Budget { substitutions: 160, terms: 1024 };
/// Enough for an XOR of three signals. Adders and multipliers search in vain, so this has to be cheap.
const BLIND: Budget = Budget { substitutions: 12, terms: 48 };
/// One proof that two signals are equal may need another, down to this depth.
const NESTED_PROOFS: usize = 32;

#[derive(Default)]
pub(super) struct Recovery {
    degrees: Degrees,
    /// For pairs that the simulation cannot tell apart, whether they were proved equal.
    twins: HashMap<[Settled; 2], bool>,
    open_proofs: usize,
}

impl Recovery {
    /// Call it when the circuit is cleared.
    pub fn clear(&mut self) {
        self.degrees.clear();
        self.twins.clear();
    }

    /// The same function as `gate` with fewer nested products, in new gates, if the search finds one.
    pub fn equivalent(&mut self, circuit: &mut ResidualCircuit, gate: usize) -> Option<Settled> {
        let value = self.search(circuit, gate)?.build(circuit);
        let [new, old] = [value, Settled::gate(gate)].map(|value| self.degrees.of(circuit, value).runs);
        assert_eq!(new, old, "a recovered gate has another function");
        Some(value)
    }

    fn signal(&mut self, circuit: &ResidualCircuit, value: Settled) -> SampledValue {
        SampledValue { value, sample: self.degrees.of(circuit, value) }
    }

    fn search(&mut self, circuit: &ResidualCircuit, gate: usize) -> Option<PolynomialCut> {
        let root = self.signal(circuit, Settled::gate(gate));
        let target = root.sample.degree;
        if target == UNKNOWN && !may_hide_an_xor(circuit, gate) {
            return None;
        }
        let budget = if target == UNKNOWN { BLIND } else { GUIDED };
        let mut window = PolynomialCut::sum_of(&[root]);
        let is_xor_gate = circuit.kind(gate) == Opcode::Xor;
        let (mut best, mut fewest) = (None, if is_xor_gate { 0 } else { usize::MAX });
        let mut excess = u64::MAX;
        for step in 0..budget.substitutions {
            if self.substitute(circuit, &mut window, excess, budget).is_none() {
                break;
            }
            excess = window.excess(target);
            // The first step gives the gate itself, unless two of its inputs were twins.
            let is_an_xor = window.polynomial.is_an_xor() && !(step == 0 && is_xor_gate);
            // A product of a higher degree is best proved as it stands, by giving the observer its operands.
            if excess == 0 && (is_an_xor || target <= 2 && step > 0) {
                return Some(window);
            }
            if is_an_xor && window.polynomial.products() < fewest {
                (best, fewest) = (Some(window.clone()), window.polynomial.products());
            }
        }
        best
    }

    /// Replaces one gate among the `candidates` by the function of its inputs, if the budget has room for it.
    fn substitute(
        &mut self,
        circuit: &ResidualCircuit,
        window: &mut PolynomialCut,
        candidates: u64,
        budget: Budget,
    ) -> Option<()> {
        let (variable, gate) = window.next(circuit, candidates)?;
        let mut taken = window.polynomial.variables();
        let mut inputs: [Polynomial; 3] = Default::default();
        for (polynomial, input) in inputs.iter_mut().zip(circuit.inputs(gate)) {
            let mut inverted = input.is_inverted();
            if !input.is_literal() {
                let signal = self.signal(circuit, input.plain());
                let twin = window.like(signal, taken & !(1 << variable));
                let number = match twin.filter(|&(_, twin)| self.are_equal(circuit, signal, twin)) {
                    Some((number, twin)) => {
                        inverted ^= twin.value.is_inverted();
                        number
                    }
                    None => window.add(signal, &mut taken)?,
                };
                *polynomial = Polynomial::variable(number);
            }
            polynomial.invert_if(inverted);
        }
        let [a, b, c] = inputs;
        let function = match circuit.kind(gate) {
            Opcode::And => a.times(&b),
            Opcode::Xor => a.plus(&b),
            Opcode::Mux | Opcode::Source => a.times(&b.plus(&c)).plus(&b),
        };
        window.polynomial.substitute(variable, &function);
        (window.polynomial.terms().len() <= budget.terms).then_some(())
    }

    /// Mappers build a signal twice, often once in each polarity. Their difference is much smaller to multiply
    /// out than the products that hold both.
    fn are_equal(&mut self, circuit: &ResidualCircuit, a: SampledValue, b: SampledValue) -> bool {
        if a.value == b.value || a.sample.degree == UNKNOWN || self.open_proofs == NESTED_PROOFS {
            return a.value == b.value;
        }
        if let Some(&known) = self.twins.get(&[a.value, b.value]) {
            return known;
        }
        self.open_proofs += 1;
        let mut window = PolynomialCut::sum_of(&[a, b]);
        let mut steps = 0..GUIDED.substitutions;
        while steps.next().is_some() && self.substitute(circuit, &mut window, u64::MAX, GUIDED).is_some() {}
        self.open_proofs -= 1;
        let equal = window.polynomial.terms().is_empty();
        self.twins.insert([a.value, b.value], equal);
        equal
    }
}

/// The last gate of an XOR joins two halves, and neither is a source or an XOR gate. A carry fails this test.
fn may_hide_an_xor(circuit: &ResidualCircuit, gate: usize) -> bool {
    let is_half = |input: Settled| match input.term() {
        Term::Literal => true,
        Term::Stored(_) => false,
        Term::Gate(gate) => circuit.kind(gate) != Opcode::Xor,
    };
    circuit.kind(gate) != Opcode::Xor && circuit.inputs(gate).into_iter().all(is_half)
}
