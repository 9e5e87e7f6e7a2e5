//! Linear relations between sampled bits. They only suggest what to prove or to check.

use crate::expr::{Atom, Echelon, Sum};

/// For each row of bits, the earlier rows whose XOR it is, if there are such.
pub(super) fn dependences(rows: impl Iterator<Item = Vec<u64>>) -> Vec<Option<Vec<usize>>> {
    let mut echelon = Echelon::default();
    let relation = |(number, bits): (u32, Vec<u64>)| {
        let (_, mut parts) = echelon.insert((bits, Sum::of(Atom(number))))?;
        parts.remove_newest();
        Some(parts.atoms().map(Atom::index).collect())
    };
    (0..).zip(rows).map(relation).collect()
}
