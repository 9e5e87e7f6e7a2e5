//! Free-running counters, such as a core's count of cycles, as publics that take any value in any cycle.
//!
//! They would keep apart two paths that differ only in their length. Any value is a sound stand-in for a function of
//! publics, which is checked at each clock edge. Two sets of variables take turns, so a counter never counts as stable. The
//! caller gives new sets whenever one has reached another flip-flop or the memory.

use super::residual::{Settled, Term};
use super::stamped::Stamped;
use super::{Holder, Simulator, Visitor};
use crate::expr::Expr;

const PUBLIC: u8 = 1;
const LABELLED: u8 = 1 << 1;

#[derive(Default)]
pub(super) struct FreeCounters {
    /// In order.
    pub cells: Vec<u32>,
    /// For this cycle and the next.
    pub values: [Vec<Expr>; 2],
    is_overwritten: bool,
    /// By gate, what its sources hold.
    seen: Stamped<u8>,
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
        self.counters.seen.clear();
        for at in 0..self.counters.cells.len() {
            let next = self.pin_value(self.program.next[self.counters.cells[at] as usize]);
            let is_labelled = self.sources_of(next) & LABELLED != 0 && self.contents_of(next) == LABELLED;
            self.counters.is_overwritten |= is_labelled;
        }
    }

    /// What the expression of a value holds.
    fn contents_of(&mut self, value: Settled) -> u8 {
        let expr = self.expr_of(value);
        let (store, sum) = (&self.store, self.store.sum(expr));
        let is_labelled = store.has_mask(sum) || store.has_secret(sum) || store.is_ranged(sum);
        if is_labelled { LABELLED } else { PUBLIC * u8::from(!expr.is_literal()) }
    }

    /// At least as much, without building the carries.
    fn sources_of(&mut self, value: Settled) -> u8 {
        let Term::Gate(gate) = value.term() else { return self.contents_of(value) };
        if let Some(known) = self.counters.seen.get(gate) {
            return known;
        }
        let inputs = self.residual_inputs(gate).map(|input| (input, self.sources_of(input)));
        let counts = inputs.iter().any(|&(_, sources)| sources & PUBLIC != 0);
        // The condition of a branch may enable a counter, and then folds.
        let refined =
            inputs.map(
                |(input, sources)| {
                    if counts && sources == LABELLED { self.contents_of(input) } else { sources }
                },
            );
        let sources = refined[0] | refined[1] | refined[2];
        self.counters.seen.set(gate, sources);
        sources
    }

    pub(super) fn advance_counters(&mut self) {
        self.counters.values.swap(0, 1);
        for at in 0..self.counters.cells.len() {
            self.set_source(self.counters.cells[at] as usize, self.counters.values[0][at]);
        }
    }
}
