//! Gaussian elimination over GF(2).
//!
//! An [`Echelon`] holds rows with distinct leading columns. A new row is reduced by adding the held row that has
//! its lead, until it vanishes or its lead is new. Only XORs of rows are formed, so the span never changes. A pair
//! `(row, tag)` is a row too: its tag is added along, and so tells which rows were added.
//!
//! A reduction costs one binary search and one addition for each step, and at most as many steps as there are rows.

use super::Sum;

/// A vector over GF(2), to which the `Held` rows of an [`Echelon`] can be added.
pub(crate) trait Row<Held = Self> {
    /// The highest column that is 1.
    fn lead(&mut self) -> Option<u32>;

    fn add(&mut self, other: &Held);
}

impl Row for Sum {
    fn lead(&mut self) -> Option<u32> {
        self.newest().map(|atom| atom.0)
    }

    fn add(&mut self, other: &Self) {
        Sum::add(self, other);
    }
}

impl Row for u64 {
    fn lead(&mut self) -> Option<u32> {
        self.checked_ilog2()
    }

    fn add(&mut self, other: &Self) {
        *self ^= other;
    }
}

/// Words of 64 columns, lowest first. All rows have the same length.
impl Row for Vec<u64> {
    fn lead(&mut self) -> Option<u32> {
        self.iter().rposition(|&word| word != 0).map(|word| 64 * word as u32 + self[word].ilog2())
    }

    fn add(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(word, other)| *word ^= other);
    }
}

impl<R: Row, Tag: Row> Row for (R, Tag) {
    fn lead(&mut self) -> Option<u32> {
        self.0.lead()
    }

    fn add(&mut self, other: &Self) {
        self.0.add(&other.0);
        self.1.add(&other.1);
    }
}

#[derive(Clone)]
pub(crate) struct Echelon<R> {
    /// Ascending, one for each row.
    leads: Vec<u32>,
    rows: Vec<R>,
}

impl<R> Default for Echelon<R> {
    fn default() -> Self {
        Self { leads: Vec::new(), rows: Vec::new() }
    }
}

impl<R> Echelon<R> {
    /// By ascending lead.
    pub fn rows(&self) -> &[R] {
        &self.rows
    }

    /// Returns the lead that is left, which no held row has. `None` if the row lies in their span.
    pub fn reduce(&self, row: &mut impl Row<R>) -> Option<u32> {
        let mut below = self.leads.len();
        loop {
            let lead = row.lead()?;
            // Leads only fall, and in a dense row the next one is usually the neighbour.
            below = match self.leads[..below].last() {
                Some(&neighbour) if neighbour == lead => below - 1,
                _ => match self.leads[..below].binary_search(&lead) {
                    Ok(at) => at,
                    Err(_) => return Some(lead),
                },
            };
            row.add(&self.rows[below]);
        }
    }

    /// Holds a row whose reduction has left `lead`.
    pub fn hold(&mut self, lead: u32, row: R) {
        let at = self.leads.partition_point(|&other| other < lead);
        self.leads.insert(at, lead);
        self.rows.insert(at, row);
    }

    pub fn remove(&mut self, at: usize) -> R {
        self.leads.remove(at);
        self.rows.remove(at)
    }
}

impl<R: Row> Echelon<R> {
    /// Holds `row` if it is independent. Otherwise returns it reduced to 0, for the sake of its tag.
    pub fn insert(&mut self, mut row: R) -> Option<R> {
        let Some(lead) = self.reduce(&mut row) else { return Some(row) };
        self.hold(lead, row);
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::base::bits::set_bits;

    #[test]
    fn a_row_vanishes_exactly_if_it_lies_in_the_span_and_its_tag_says_why() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let rows: Vec<u64> = (0..12).map(|_| rng.u64(..256)).collect();
            let (mut echelon, mut span) = (Echelon::default(), BTreeSet::from([0]));
            for (number, &row) in rows.iter().enumerate() {
                let relation = echelon.insert((row, 1u64 << number)).map(|(_, tag)| tag);
                assert_eq!(relation.is_some(), span.contains(&row));
                assert!(relation.is_none_or(|tag| set_bits(tag).fold(0, |sum, at| sum ^ rows[at]) == 0));
                span = span.iter().flat_map(|&known| [known, known ^ row]).collect();
            }
        }
    }
}
