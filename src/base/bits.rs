//! Bit tricks on machine words.

/// The positions of the bits that are 1, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Bit `position` of the numbers from `64 * word` to `64 * word + 63`.
#[inline]
pub(crate) fn counting_word(position: usize, word: usize) -> u64 {
    match position.checked_sub(6) {
        None => !(u64::MAX / ((1 << (1 << position)) + 1)),
        Some(above) => ((word >> above) as u64 & 1).wrapping_neg(),
    }
}
