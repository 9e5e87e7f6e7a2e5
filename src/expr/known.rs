//! Gives a look-up the name of its table, such as an S-box of the firmware.
//!
//! A table in normal form no longer says where it was read, and that is on purpose: a load from a masked copy of an
//! S-box becomes a look-up in the S-box itself. So a look-up is named by its content. Where several tables have that
//! content, as the T-tables of AES do, the one that was read wins. Only printing uses these names.

use std::ops::{Range, RangeInclusive};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use super::{Atom, Expr, Node, Store, Truth};

/// Smaller functions match some column of some table by chance.
const FEWEST_INPUTS: usize = 4;
const COMPARED_BYTES: RangeInclusive<usize> = 16..=4096;
const MOST_READS: usize = 1 << 16;

struct NamedTable {
    name: String,
    addresses: Range<u32>,
    /// Empty if it is not compared.
    bytes: Vec<u8>,
}

/// Positions in [`KnownTables::tables`].
type TableNumber = usize;
/// A table, and the bit of its entries.
type TableColumn = (TableNumber, usize);
/// A truth table, and the table that was read.
type LookUp = (u32, Option<TableNumber>);

#[derive(Default)]
pub(super) struct KnownTables {
    tables: Vec<NamedTable>,
    /// By the signature of a look-up, which outlasts a collection.
    reads: HashMap<u64, TableNumber>,
    matches: Mutex<HashMap<LookUp, Option<TableColumn>>>,
}

/// The bit of the entries that is `truth`, up to an inversion and a constant XOR on the index.
fn column(truth: &Truth, bytes: &[u8]) -> Option<usize> {
    let entries = 1 << truth.arity;
    let width = [1, 2, 4].into_iter().find(|width| width * entries == bytes.len())?;
    (0..8 * width).find(|bit| {
        let entry = |index: usize| bytes[index * width + bit / 8] >> (bit % 8) & 1 == 1;
        (0..entries).any(|shift| (1..entries).all(|at| truth.get(at) == (entry(at ^ shift) != entry(shift))))
    })
}

impl Store {
    /// Lets printed expressions use this name for look-ups at `addresses`, or in a copy of `bytes`.
    pub fn name_table(&mut self, name: &str, addresses: Range<u32>, bytes: &[u8]) {
        let is_compared = bytes.len().is_power_of_two() && COMPARED_BYTES.contains(&bytes.len());
        let bytes = if is_compared { bytes.to_vec() } else { Vec::new() };
        self.known_tables.tables.push(NamedTable { name: name.to_owned(), addresses, bytes });
    }

    /// Takes note that a load at a symbolic address gave `bits`. `address` is the one of the concrete run.
    pub fn note_look_up(&mut self, address: u32, bits: &[Expr]) {
        let KnownTables { tables, reads, .. } = &self.known_tables;
        let table = tables.iter().rposition(|table| table.addresses.contains(&address));
        let Some(table) = table.filter(|_| reads.len() < MOST_READS) else { return };
        for &bit in bits {
            if let Some(atom) =
                self.sum(bit).newest().filter(|&it| matches!(self.node(it), Node::Table { .. }))
            {
                let signature = self.signature(self.alone(atom));
                self.known_tables.reads.entry(signature).or_insert(table);
            }
        }
    }

    /// What to write before and after the index of the look-up `atom`, whose truth table is `table`.
    pub(super) fn table_name(&self, atom: Atom, table: u32) -> (String, String) {
        let KnownTables { tables, reads, matches } = &self.known_tables;
        let read = reads.get(&self.signature(self.alone(atom))).copied();
        let search = || {
            let truth = Some(self.truth(table)).filter(|truth| truth.arity >= FEWEST_INPUTS)?;
            let mut candidates = read.into_iter().chain(0..tables.len());
            candidates.find_map(|at| Some((at, column(truth, &tables[at].bytes)?)))
        };
        let mut matches = matches.lock().unwrap_or_else(PoisonError::into_inner);
        match (*matches.entry((table, read)).or_insert_with(search), read) {
            (Some((at, bit)), _) => (tables[at].name.clone(), format!("[{bit}]")),
            (None, Some(at)) => (format!("{}#{table}", tables[at].name), String::new()),
            (None, None) => (format!("table{table}"), String::new()),
        }
    }
}
