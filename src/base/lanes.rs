//! Bit slicing: a row has one bit, or *lane*, for each of many runs, so that one vector instruction serves them all.

use fearless_simd::{Level, dispatch};

use super::bits::counting_word;

pub(crate) const LANES: usize = 512;

/// The words of a row, each from its position. Unlike `array::from_fn`, this is inlined in every build.
macro_rules! words {
    (|$at:ident| $word:expr) => {{
        let (mut words, mut $at) = ([0u64; LANES / 64], 0);
        while $at < LANES / 64 {
            words[$at] = $word;
            $at += 1;
        }
        words
    }};
}

/// One cache line, and the widest vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct LaneRow(pub [u64; LANES / 64]);

impl LaneRow {
    #[inline(always)]
    pub fn filled(bit: bool) -> Self {
        Self([u64::from(bit).wrapping_neg(); LANES / 64])
    }

    /// Bit `position` of the numbers from `LANES * row` on.
    #[inline(always)]
    pub fn counting(position: usize, row: usize) -> Self {
        Self(words!(|at| counting_word(position, row * (LANES / 64) + at)))
    }

    pub fn get(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn inverted_by(&self, inversion: u32) -> Self {
        Self(words!(|at| self.0[at] ^ u64::from(inversion).wrapping_neg()))
    }

    #[inline(always)]
    pub fn select(self, low: Self, high: Self) -> Self {
        Self(words!(|at| low.0[at] ^ self.0[at] & (low.0[at] ^ high.0[at])))
    }
}

impl std::ops::BitXor for LaneRow {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(words!(|at| self.0[at] ^ other.0[at]))
    }
}

/// A number of 32 bits for each lane.
#[derive(Clone)]
pub(crate) struct LaneWords([LaneRow; 32]);

impl LaneWords {
    pub fn filled(number: u32) -> Self {
        Self([LaneRow([u64::from(number) << 32 | u64::from(number); LANES / 64]); 32])
    }

    /// From at most 32 bits, lowest first.
    #[inline]
    pub fn of_rows(bits: impl IntoIterator<Item = LaneRow>) -> Self {
        let mut rows = [LaneRow::filled(false); 32];
        vectorised(
            #[inline(always)]
            || {
                if rows.iter_mut().zip(bits).map(|(row, bit)| *row = bit).count() > 0 {
                    transpose(&mut rows);
                }
            },
        );
        Self(rows)
    }

    /// The bits, lowest first.
    pub fn rows(&self) -> [LaneRow; 32] {
        let mut rows = self.0;
        vectorised(
            #[inline(always)]
            || transpose(&mut rows),
        );
        rows
    }

    #[inline]
    pub fn get(&self, lane: usize) -> u32 {
        (self.0[lane % 32].0[lane / 64] >> (lane & 32)) as u32
    }

    /// Visits each lane with its number, in the order that is fastest.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, u32)) {
        for (first, row) in self.0.iter().enumerate() {
            for (word, &pair) in row.0.iter().enumerate() {
                visit(64 * word + first, pair as u32);
                visit(64 * word + first + 32, (pair >> 32) as u32);
            }
        }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, number: u32) {
        let change = u64::from(self.get(lane) ^ number) << (lane & 32);
        self.0[lane % 32].0[lane / 64] ^= change;
    }
}

/// Turns 32 wires into a number for each lane, and back: each square of 32 by 32 bits is mirrored.
#[inline(always)]
fn transpose(rows: &mut [LaneRow; 32]) {
    let mut mask = 0x0000_ffff_0000_ffff_u64;
    for span in [16, 8, 4, 2, 1] {
        for first in (0..32).filter(|first| first & span == 0) {
            let (LaneRow(upper), LaneRow(lower)) = (rows[first], rows[first + span]);
            let moved: [u64; LANES / 64] = words!(|at| (upper[at] >> span ^ lower[at]) & mask);
            rows[first] = LaneRow(words!(|at| upper[at] ^ moved[at] << span));
            rows[first + span] = LaneRow(words!(|at| lower[at] ^ moved[at]));
        }
        mask ^= mask << (span / 2);
    }
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that this processor has.
#[inline(always)]
pub(crate) fn vectorised(work: impl FnOnce()) {
    dispatch!(Level::new(), _simd => work());
}
