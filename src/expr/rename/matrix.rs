//! The definitions of one change of variables, as a matrix over the atoms that names may replace.
//!
//! It has thousands of rows that fill in, so they are held sparsely and reduced in one dense buffer. Below its
//! columns each row has one bit for each accepted row, which tells what it is the XOR of.

use crate::base::bits::set_bits;
use crate::expr::{Echelon, Row};

/// The words that are not 0, each with its position.
type SparseRow = Box<[(u32, u64)]>;

/// The row that is being reduced.
struct DenseRow {
    words: Vec<u64>,
    /// The position of the first word of columns.
    first: usize,
    /// The columns from here on are cleared or passed over.
    end: usize,
}

impl Row<SparseRow> for DenseRow {
    fn lead(&mut self) -> Option<u32> {
        while let Some(last) = self.end.checked_sub(1) {
            let word = self.words[self.first + last / 64] & u64::MAX >> (63 - last % 64);
            self.end = last / 64 * 64;
            if let Some(bit) = word.checked_ilog2() {
                self.end += bit as usize;
                return Some(self.end as u32);
            }
        }
        None
    }

    fn add(&mut self, other: &SparseRow) {
        other.iter().for_each(|&(at, bits)| self.words[at as usize] ^= bits);
    }
}

pub(in crate::expr) struct Matrix {
    echelon: Echelon<SparseRow>,
    columns: usize,
    work: DenseRow,
}

fn positions(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(word, &bits)| set_bits(bits).map(move |bit| 64 * word + bit))
}

impl Matrix {
    pub fn new(columns: usize, most_rows: usize) -> Self {
        let first = most_rows.min(columns).div_ceil(64);
        let work = DenseRow { words: vec![0; first + columns.div_ceil(64)], first, end: 0 };
        Self { echelon: Echelon::default(), columns, work }
    }

    /// Clears the columns that lead rows, from the highest down, until one is left that `may_lead`. Returns that.
    /// A column that is passed over must never lead a later row.
    pub fn reduce(
        &mut self,
        columns: impl Iterator<Item = usize>,
        may_lead: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let work = &mut self.work;
        work.words.fill(0);
        work.end = self.columns;
        columns.for_each(|column| work.words[work.first + column / 64] ^= 1 << (column % 64));
        std::iter::from_fn(|| self.echelon.reduce(work))
            .map(|lead| lead as usize)
            .find(|&lead| may_lead(lead))
    }

    /// The accepted rows, numbered from 0, that the last reduction added.
    pub fn combination(&self) -> impl Iterator<Item = usize> {
        positions(&self.work.words[..self.work.first])
    }

    /// The columns that the last reduction left.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        positions(&self.work.words[self.work.first..])
    }

    /// How many rows the last reduction added and columns it left.
    pub fn length(&self) -> usize {
        self.work.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Keeps the row whose reduction stopped at `lead`.
    pub fn accept(&mut self, lead: usize) {
        let (number, words) = (self.echelon.rows().len(), &mut self.work.words);
        words[number / 64] ^= 1 << (number % 64);
        let filled = (0..).zip(words.iter().copied()).filter(|&(_, bits)| bits != 0);
        self.echelon.hold(lead as u32, filled.collect());
    }

    /// Roughly in bytes.
    pub fn size(&self) -> u64 {
        16 * (self.columns + self.echelon.rows().iter().map(|row| row.len()).sum::<usize>()) as u64
    }
}
