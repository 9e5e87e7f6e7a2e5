//! Narrower bounds for a wire behind the multiplexers that pick a byte lane by a symbolic address.
//!
//! Such a wire is fed by all lanes, which leak together. But for each value of the selects it is a function of fewer sources.
//! If each of those sets is secure together with the selects, no secret changes how likely that value is along with any value
//! of the wire. So the wire is secure, and needs no expression.

use super::{Bound, Bounds};
use crate::expr::{Expr, Store};
use crate::sim::{Cell, Logic, Settled, Simulator, Stamped, Term};

/// The bits of an address that pick a lane.
const MOST_SELECTS: usize = 2;

/// What is known of a wire where the selects have certain values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cofactor {
    Literal(bool),
    Within(Bound),
}

impl Default for Cofactor {
    fn default() -> Self {
        Self::Literal(false)
    }
}

impl Cofactor {
    fn bound(self) -> Bound {
        if let Self::Within(bound) = self { bound } else { Bound::EMPTY }
    }
}

impl Logic for Bounds {
    type Bit = Cofactor;

    fn zero(&self) -> Cofactor {
        Cofactor::Literal(false)
    }

    fn not(&self, a: Cofactor) -> Cofactor {
        if let Cofactor::Literal(value) = a { Cofactor::Literal(!value) } else { a }
    }

    fn mux(&mut self, select: Cofactor, low: Cofactor, high: Cofactor) -> Cofactor {
        match (select, low) {
            (Cofactor::Literal(false), _) => low,
            (Cofactor::Literal(true), _) => high,
            (_, Cofactor::Literal(_)) if low == high => low,
            (Cofactor::Within(select), _) => {
                let inputs = self.union(low.bound(), high.bound());
                Cofactor::Within(self.union(select, inputs))
            }
        }
    }
}

/// Holds for one cycle.
#[derive(Default)]
pub(crate) struct Cofactors {
    selects: Vec<Expr>,
    /// By case, whose bits are the values of the selects.
    of_gates: [Stamped<Cofactor>; 1 << MOST_SELECTS],
}

/// The members that are a factor in another member, as the address is in the word that it reads.
fn selects_among(store: &Store, members: &[Expr]) -> Vec<Expr> {
    let products = members.iter().flat_map(|&member| store.sum(member).among(&store.mask_holders));
    let factors = products.filter_map(|atom| store.as_product(atom));
    let mut selects =
        Vec::from_iter(factors.flatten().map(Expr::plain).filter(|factor| members.contains(factor)));
    selects.sort_unstable();
    selects.dedup();
    selects
}

impl Cofactors {
    /// Sorted sets, one for each case, that together prove a probe on `cell` without glitches. `bound` is that probe's.
    pub fn of_bit(
        &mut self,
        bounds: &mut Bounds,
        sim: &Simulator,
        cell: Cell,
        bound: Bound,
    ) -> Option<Vec<Vec<Expr>>> {
        if bounds.leakage.glitches {
            return None;
        }
        let selects = selects_among(sim.store(), &bounds.members(bound));
        if !(1..=MOST_SELECTS).contains(&selects.len()) {
            return None;
        }
        if selects != self.selects {
            self.selects = selects;
            self.of_gates.iter_mut().for_each(Stamped::clear);
        }
        let seen = [Some(sim.value(cell)), bounds.leakage.transitions.then(|| sim.previous(cell))];
        let cases = 0..1 << self.selects.len();
        let of_case = |case| {
            let mut narrower = bounds.of_members(&self.selects);
            for &value in seen.iter().flatten() {
                let cofactor = self.of_value(bounds, sim, value, case);
                narrower = bounds.union(narrower, cofactor.bound());
            }
            bounds.members(narrower)
        };
        Some(cases.map(of_case).collect())
    }

    /// `Err` names the gate that has to be worked out first.
    fn known(&self, bounds: &mut Bounds, value: Settled, case: usize) -> Result<Cofactor, usize> {
        let plain = match value.term() {
            Term::Literal => Cofactor::Literal(false),
            Term::Stored(expr) => match self.selects.iter().position(|&select| select == expr) {
                Some(at) => Cofactor::Literal(case >> at & 1 == 1),
                None => Cofactor::Within(bounds.of_expr(expr)),
            },
            Term::Gate(gate) => self.of_gates[case].get(gate).ok_or(gate)?,
        };
        Ok(if value.is_inverted() { bounds.not(plain) } else { plain })
    }

    fn of_value(&mut self, bounds: &mut Bounds, sim: &Simulator, value: Settled, case: usize) -> Cofactor {
        let mut stack = Vec::new();
        loop {
            let gate = match (stack.last(), self.known(bounds, value, case)) {
                (_, Ok(cofactor)) => return cofactor,
                (Some(&gate), _) | (None, Err(gate)) => gate,
            };
            match sim.residual_inputs(gate).map(|input| self.known(bounds, input, case)) {
                [Ok(a), Ok(b), Ok(c)] => {
                    self.of_gates[case].set(gate, bounds.operate(sim.residual_kind(gate), [a, b, c]));
                    stack.pop();
                }
                [Err(input), _, _] | [_, Err(input), _] | [_, _, Err(input)] => stack.push(input),
            }
        }
    }
}
