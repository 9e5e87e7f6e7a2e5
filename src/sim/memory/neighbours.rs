//! The other bytes of the word that a look-up in a masked table puts on the bus.
//!
//! They are entries of the same table at another index, but for the first and the last word of a table that is not aligned.
//! Gathered on their own, they would each be a truth table over the index and all masks, since the mask of the index does not
//! cancel there. So the table is asked again at the other index, and a multiplexer puts in the few bytes that lie outside.

use hashbrown::HashMap;

use super::{Fault, Memory};
use crate::expr::{Expr, Rule, Store, Truth};
use crate::sim::Address;
use crate::sim::select::Byte;

/// One before the table and one behind it.
const MOST_OUTSIDE: usize = 2;

/// Whether the masks of the index have cancelled against those of the table.
fn is_masked_look_up(store: &Store, address: &Address, byte: &Byte) -> bool {
    let is_masked = |bit: &Expr| store.has_mask(store.sum(*bit));
    let is_flat = |bit: &Expr| store.nesting(store.sum(*bit)) == 0 && !store.is_shuffled(store.sum(*bit));
    address.forms.iter().any(is_masked) && byte.iter().any(is_masked) && byte.iter().all(is_flat)
}

impl Memory {
    /// The byte whose address differs by an XOR with the number of `nearer` ones, which have been gathered before.
    pub(super) fn neighbour(
        &mut self,
        store: &mut Store,
        address: &Address,
        nearer: &[Byte],
    ) -> Result<Byte, Fault> {
        let (forms, targets) = (&address.forms, address.targets_at(nearer.len() as u32));
        for (distance, byte) in (0..).zip(nearer) {
            if !is_masked_look_up(store, address, byte) {
                continue;
            }
            let table = address.targets_at(distance);
            let cases: HashMap<u32, usize> = table.iter().copied().zip(0..).collect();
            let mut outside = Vec::from_iter(targets.iter().copied().filter(|it| !cases.contains_key(it)));
            outside.sort_unstable();
            outside.dedup();
            if !(1..=MOST_OUTSIDE.min(cases.len() / 2)).contains(&outside.len()) {
                continue;
            }
            store.count(Rule::BesideTable, 1);
            let others = Vec::from_iter(targets.iter().map(|target| cases.get(target).copied()));
            let mut of_case =
                |holds: &dyn Fn(usize) -> bool| store.table(&Truth::from_fn(forms.len(), holds), forms);
            let digit = |bit: usize| of_case(&|case| others[case].unwrap_or(case) >> bit & 1 == 1);
            let index = Vec::from_iter((0..forms.len()).map(digit));
            let is_outside = of_case(&|case| others[case].is_none());
            let is_last = of_case(&|case| Some(&targets[case]) == outside.last());
            let inside = self.gather(store, &index, &table)?;
            let (first, last) =
                (self.byte(store, outside[0])?, self.byte(store, outside[outside.len() - 1])?);
            return Ok(std::array::from_fn(|bit| {
                let beside = store.mux(is_last, first[bit], last[bit]);
                store.mux(is_outside, inside[bit], beside)
            }));
        }
        self.gather(store, forms, &targets)
    }
}
