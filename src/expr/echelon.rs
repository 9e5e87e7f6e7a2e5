//! Gaussian elimination over GF(2), for thousands of rows that fill in.
//!
//! Rows are stored sparsely and reduced in one dense buffer. Below its columns each row has one bit for each
//! accepted row, which tells what it is the XOR of.

use crate::base::bits::set_bits;

/// The words that are not 0, each with its position.
type SparseRow = Box<[(u32, u64)]>;

pub(super) struct Echelon {
    /// By the column that leads them. Empty where none does.
    rows: Vec<SparseRow>,
    accepted: usize,
    /// The position of the first word of columns.
    first: usize,
    work: Vec<u64>,
}

fn positions(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(word, &bits)| set_bits(bits).map(move |bit| 64 * word + bit))
}

impl Echelon {
    pub fn new(columns: usize, most_rows: usize) -> Self {
        let first = most_rows.min(columns).div_ceil(64);
        Self {
            rows: vec![SparseRow::default(); columns],
            accepted: 0,
            first,
            work: vec![0; first + columns.div_ceil(64)],
        }
    }

    /// Clears the columns that lead rows, from the highest down, until one is left that `may_lead`. Returns that.
    /// A column that is passed over must never lead a later row.
    pub fn reduce(
        &mut self,
        columns: impl Iterator<Item = usize>,
        may_lead: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        self.work.fill(0);
        columns.for_each(|column| self.work[self.first + column / 64] ^= 1 << (column % 64));
        for word in (self.first..self.work.len()).rev() {
            let mut below = u64::MAX;
            while let Some(bit) = (self.work[word] & below).checked_ilog2() {
                let column = 64 * (word - self.first) + bit as usize;
                if self.rows[column].is_empty() && may_lead(column) {
                    return Some(column);
                }
                self.rows[column].iter().for_each(|&(at, bits)| self.work[at as usize] ^= bits);
                below = (1 << bit) - 1;
            }
        }
        None
    }

    /// The accepted rows, numbered from 0, that the last reduction added.
    pub fn combination(&self) -> impl Iterator<Item = usize> {
        positions(&self.work[..self.first])
    }

    /// The columns that the last reduction left.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        positions(&self.work[self.first..])
    }

    /// How many rows the last reduction added and columns it left.
    pub fn length(&self) -> usize {
        self.work.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Keeps the row whose reduction stopped at `lead`.
    pub fn accept(&mut self, lead: usize) {
        self.work[self.accepted / 64] ^= 1 << (self.accepted % 64);
        self.accepted += 1;
        self.rows[lead] =
            (0..).zip(&self.work).filter(|(_, bits)| **bits != 0).map(|(at, &bits)| (at, bits)).collect();
    }

    /// Roughly in bytes.
    pub fn size(&self) -> u64 {
        self.rows.iter().map(|row| 16 + 16 * row.len() as u64).sum()
    }
}
