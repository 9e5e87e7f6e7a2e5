//! Recognises a wide AND, such as a zero flag, so that it becomes one atom and not a tree of products.

use smallvec::SmallVec;

use super::logic::Opcode;
use super::residual::{ResidualCircuit, Settled, Term};

/// Gadgets multiply two or three values, and their products must stay open to cancelling.
const FEWEST_TERMS: usize = 6;
const SURELY_WIDE: usize = 16;
const MOST_TERMS: usize = 64;

/// The inputs of the tree of ANDs whose root is `gate`, if it is wide.
pub(super) fn terms(circuit: &ResidualCircuit, gate: usize) -> Option<SmallVec<[Settled; 8]>> {
    let factors = |gate| (circuit.kind(gate) == Opcode::And).then(|| circuit.inputs(gate));
    let (mut terms, mut stack) =
        (SmallVec::new(), SmallVec::<[Settled; 8]>::from_slice(&factors(gate)?[..2]));
    while let Some(value) = stack.pop() {
        let inner = if let (Term::Gate(gate), false) = (value.term(), value.is_inverted()) {
            factors(gate)
        } else {
            None
        };
        match inner.filter(|_| terms.len() + stack.len() + 2 <= MOST_TERMS) {
            Some([a, b, _]) => stack.extend([a, b]),
            None => terms.push(value),
        }
    }
    // A mapped XOR is an AND of other ANDs, which recovery must get to see.
    let is_inner =
        |term: &Settled| matches!(term.term(), Term::Gate(gate) if circuit.kind(gate) != Opcode::Xor);
    let fewest = if crate::base::self_check::eager_history().is_some() { 3 } else { FEWEST_TERMS };
    (terms.len() >= SURELY_WIDE || terms.iter().filter(|term| !is_inner(term)).count() >= fewest)
        .then_some(terms)
}
