//! Finds an item of a list by its content.

use hashbrown::HashTable;

/// Half of each hash is kept with the item's number, so that the table grows without a visit to each item.
#[derive(Default)]
pub(super) struct Interner(HashTable<(u32, u32)>);

/// The table looks at the lowest and the highest bits.
fn widened(half: u32) -> u64 {
    u64::from(half).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Interner {
    pub fn find(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Option<u32> {
        let half = hash as u32;
        let found =
            self.0.find(widened(half), |&(known, number)| known == half && is_wanted(number as usize));
        found.map(|&(_, number)| number)
    }

    /// The item must be new.
    pub fn insert(&mut self, hash: u64, number: u32) {
        self.0.insert_unique(widened(hash as u32), (hash as u32, number), |&(half, _)| widened(half));
    }
}
