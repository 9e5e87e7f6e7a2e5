//! Linear relations between sampled bits. They only suggest what to prove or to check.

use crate::expr::{Atom, Sum};

/// For each row of bits, the earlier rows whose XOR it is, if there are such.
pub(super) fn dependences(rows: impl Iterator<Item = Vec<u64>>) -> Vec<Option<Vec<usize>>> {
    let mut pivots: Vec<((usize, u32), Vec<u64>, Sum)> = Vec::new();
    let reduce = |(number, mut bits): (u32, Vec<u64>)| {
        let mut parts = Sum::default();
        for ((word, lane), pivot, pivot_parts) in &pivots {
            if bits[*word] >> lane & 1 == 1 {
                bits.iter_mut().zip(pivot).for_each(|(bits, pivot)| *bits ^= pivot);
                parts.add(pivot_parts);
            }
        }
        let Some(word) = bits.iter().position(|&word| word != 0) else {
            return Some(parts.atoms().map(Atom::index).collect());
        };
        pivots.push(((word, bits[word].trailing_zeros()), bits, parts.xor(&Sum::of(Atom(number)))));
        None
    };
    (0..).zip(rows).map(reduce).collect()
}
