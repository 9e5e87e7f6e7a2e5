//! Free-running counters, such as a core's count of cycles, as publics that take any value in any cycle.
//!
//! They would keep apart two paths that differ only in their length. Any value is a sound stand-in for a function of
//! publics, which is checked at each clock edge. Two sets of variables take turns, so a counter never counts as stable. The
//! caller gives new sets whenever one has reached another flip-flop or the memory.

use super::residual::{Settled, Term};
use super::stamped::Stamped;
use super::{Holder, Simulator, Visitor};
use crate::expr::Expr;

#[derive(Default)]
pub(super) struct FreeCounters {
    /// In order.
    pub cells: Vec<u32>,
    /// For this cycle and the next.
    pub values: [Vec<Expr>; 2],
    is_overwritten: bool,
    seen: Stamped<bool>,
}

impl FreeCounters {
    pub fn visit(&mut self, visitor: Visitor) {
        self.values.iter_mut().flatten().for_each(|value| *value = visitor(*value, Holder::Record));
    }
}

impl Simulator {
    /// From the next cycle on, these flip-flops hold `values` in turn.
    pub fn free_counters(&mut self, flops: &[usize], values: [Vec<Expr>; 2]) {
        self.counters.cells = flops.iter().map(|&flop| self.program.flops[flop].output as u32).collect();
        self.counters.cells.sort_unstable();
        self.counters.values = values;
    }

    pub fn is_counter(&self, cell: u32) -> bool {
        self.counters.cells.binary_search(&cell).is_ok()
    }

    /// Whether a counter was ever due to take a mask or a secret, which a public does not stand for.
    pub fn has_labelled_counter(&self) -> bool {
        self.counters.is_overwritten
    }

    /// Takes the counters out of the `cells` that a clock edge loads.
    pub(super) fn leave_out_counters(&mut self, cells: &mut Vec<u32>) {
        if self.counters.cells.is_empty() {
            return;
        }
        cells.retain(|&cell| !self.is_counter(cell));
        let next = |&cell: &u32| self.pin_value(self.program.next[cell as usize]);
        let next: Vec<Settled> = self.counters.cells.iter().map(next).collect();
        // The condition of a branch may feed a counter, and then has folded.
        if self.has_labelled_source(next.clone()) {
            let exprs = Vec::from_iter(next.into_iter().map(|value| self.expr_of(value)));
            self.counters.is_overwritten |= exprs.into_iter().any(|expr| self.is_labelled(expr));
        }
    }

    fn is_labelled(&self, expr: Expr) -> bool {
        let (store, sum) = (&self.store, self.store.sum(expr));
        store.has_mask(sum) || store.has_secret(sum) || store.is_ranged(sum)
    }

    fn has_labelled_source(&mut self, mut values: Vec<Settled>) -> bool {
        self.counters.seen.clear();
        while let Some(value) = values.pop() {
            match value.term() {
                Term::Gate(gate) if self.counters.seen.get(gate).is_none() => {
                    self.counters.seen.set(gate, true);
                    values.extend(self.residual_inputs(gate));
                }
                Term::Stored(expr) if self.is_labelled(expr) => return true,
                _ => {}
            }
        }
        false
    }

    pub(super) fn advance_counters(&mut self) {
        self.counters.values.swap(0, 1);
        for at in 0..self.counters.cells.len() {
            self.set_source(self.counters.cells[at] as usize, self.counters.values[0][at]);
        }
    }
}
