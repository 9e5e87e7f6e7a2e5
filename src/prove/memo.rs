//! Remembers answers by the shape of a question, since a cipher asks the same one of each S-box in each round.
//!
//! The key spells out the whole cone, with each variable known only by its role. Questions with one key differ by a
//! renaming of variables, and so have one answer. Keys are compared in full, never by a hash. Building one costs a walk
//! of the cone, far less than counting it.

use std::sync::{LazyLock, Mutex};

use hashbrown::HashMap;

use super::{Rows, lock};
use crate::expr::{Atom, Node, Store, Sum, Truth};

/// The memo is cleared when its keys hold this many numbers.
const CAPACITY: usize = 1 << 21;
const END: u32 = u32::MAX;

#[derive(Default)]
struct Memo {
    answers: HashMap<QuestionKey, Option<bool>>,
    size: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct QuestionKey {
    structure: Vec<u32>,
    /// In the order of their first use.
    tables: Vec<Truth>,
}

/// The whole cone, with atoms numbered in their order and variables known only by their role.
fn key(store: &Store, rows: &Rows) -> QuestionKey {
    let cone: Vec<Atom> = store.cone(&rows.atoms()).atoms().collect();
    let (mut shape, mut tables) = (vec![cone.len() as u32], Vec::new());
    let add = |shape: &mut Vec<u32>, sum: &Sum| {
        shape.extend(sum.atoms().map(|atom| cone.partition_point(|&other| other < atom) as u32).chain([END]));
    };
    for &atom in &cone {
        match store.node(atom) {
            Node::Variable(variable) => shape.push(END - 1 - variable.role as u32),
            Node::And(operands) => operands.iter().for_each(|&operand| add(&mut shape, store.sum(operand))),
            Node::Match { pattern, inputs } => {
                shape.extend([END - 4, *pattern, inputs.len() as u32]);
                inputs.iter().for_each(|&input| add(&mut shape, store.sum(input)));
            }
            Node::Table { table, inputs } => {
                let number = tables.iter().position(|known| known == table).unwrap_or(tables.len());
                tables.extend((number == tables.len()).then_some(*table));
                shape.extend([END - 5, number as u32]);
                inputs.iter().for_each(|&input| add(&mut shape, store.sum(input)));
            }
        }
    }
    rows.0.iter().for_each(|row| add(&mut shape, &row.sum));
    QuestionKey {
        structure: shape,
        tables: tables.into_iter().map(|table| store.truth(table).clone()).collect(),
    }
}

/// `answer` must depend on nothing but the shape of `rows`.
pub(super) fn remembered(store: &Store, rows: &Rows, answer: impl FnOnce() -> Option<bool>) -> Option<bool> {
    static MEMO: LazyLock<Mutex<Memo>> = LazyLock::new(Mutex::default);
    let key = key(store, rows);
    if let Some(&known) = lock(&MEMO).answers.get(&key) {
        return known;
    }
    let answer = answer();
    let mut memo = lock(&MEMO);
    if !store.is_halted() {
        let table_words: usize = key.tables.iter().map(|table| Truth::word_count(table.arity)).sum();
        memo.size += key.structure.len() + 2 * table_words;
        memo.answers.insert(key, answer);
    }
    if memo.size > CAPACITY {
        *memo = Memo::default();
    }
    answer
}
