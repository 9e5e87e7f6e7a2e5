//! Recognises a labelled bit by the function that it is, since renaming and collection change its expression.
//!
//! Two bits may share a fingerprint by chance. That can mislead a diagnosis, but no proof rests on it.

use crate::expr::{Expr, Store, noise};

/// A signature with fewer ones, such as that of a zero flag, is shared by many functions.
const FEWEST_ONES: u32 = 4;
const MOST_OPERANDS: usize = 64;

/// A bit and its inverse have the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct BitFingerprint(u32);

impl BitFingerprint {
    /// `None` for a literal.
    pub fn of(store: &Store, bit: Expr) -> Option<Self> {
        (!bit.is_literal()).then(|| Self(hash(store, bit, &mut { MOST_OPERANDS }) as u32))
    }
}

/// A biased bit goes by its operands, of which `left` may still be looked at.
fn hash(store: &Store, bit: Expr, left: &mut usize) -> u64 {
    let signature = store.signature(bit.inverted_if(store.concrete(bit)));
    let mut total = noise(signature);
    if signature.count_ones().min(signature.count_zeros()) < FEWEST_ONES {
        for &operand in store.sum(bit).atoms().flat_map(|atom| store.node(atom).operands()) {
            let Some(fewer) = left.checked_sub(1) else { break };
            *left = fewer;
            total = total.wrapping_add(hash(store, operand, left));
        }
    }
    total
}
