//! Keeps an array simple while it is visited in an order that masks choose.
//!
//! A stored byte is only ever read where the index had the value of its place, so it is kept as it is under that value. A
//! layer that provably never has a byte is skipped, and one that has it wherever no later layer does ends the search. All
//! three are identities. After a whole permutation, each entry is then what it would be without shuffling.

use super::Memory;
use crate::expr::{Expr, Rule, Store, Sum};
use crate::sim::select::{Byte, ByteId};

/// Each value of the index costs one pass over the stored byte, which has a term for each value too.
const WIDEST_INDEX: usize = 6;

/// The condition under which a layer has a byte, or a literal that does as well below the `later` ones.
pub(super) fn presence(store: &mut Store, present: Expr, later: &[(Expr, Byte)]) -> Expr {
    if !store.has_order() || store.has_secret(store.sum(present)) {
        return present;
    }
    if store.never_holds(present) {
        return Expr::ZERO;
    }
    let absences = Vec::from_iter(later.iter().map(|&(present, _)| !present).chain([!present]));
    let seems_covered = absences.iter().fold(u64::MAX, |all, &absent| all & store.signature(absent)) == 0;
    let is_covered = seems_covered && {
        let nowhere = store.all(absences);
        store.never_holds(nowhere)
    };
    if is_covered { Expr::ONE } else { present }
}

impl Memory {
    /// What a store of `byte` leaves for each value of its address's forms.
    pub(super) fn contents_by_case(&mut self, store: &mut Store, forms: &[Expr], byte: Byte) -> Vec<ByteId> {
        let is_order = |&form: &Expr| store.sum(form).outside(&store.order.atoms).is_empty();
        let is_shuffled = store.is_shuffled(&Sum::union(byte.iter().map(|&bit| store.sum(bit))));
        if !(is_shuffled && forms.len() <= WIDEST_INDEX && forms.iter().all(is_order)) {
            return vec![self.contents.number(byte); 1 << forms.len()];
        }
        store.count(Rule::StoredByCases, 1);
        let content = |case: usize| {
            let bits = store.given(&byte, forms, case);
            self.contents.number(std::array::from_fn(|bit| bits[bit]))
        };
        (0..1 << forms.len()).map(content).collect()
    }
}
