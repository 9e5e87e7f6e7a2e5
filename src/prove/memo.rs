//! Remembers answers by the shape of a question, since a cipher asks the same one of each S-box in each round.

use std::sync::{LazyLock, Mutex};

use hashbrown::HashMap;

use super::{Rows, lock};
use crate::expr::{Atom, Node, Store, Sum, Truth};

/// The memo is cleared when its keys hold this many numbers.
const CAPACITY: usize = 1 << 21;
const END: u32 = u32::MAX;

#[derive(Default)]
struct Memo {
    answers: HashMap<Vec<u32>, Option<bool>>,
    tables: HashMap<Truth, u32>,
    size: usize,
    /// How often it was cleared. A key from before has other numbers for its tables.
    generation: u64,
}

impl Memo {
    fn number(&mut self, truth: &Truth) -> u32 {
        self.tables.get(truth).copied().unwrap_or_else(|| {
            self.size += 2 * Truth::word_count(truth.arity);
            self.tables.insert(truth.clone(), self.tables.len() as u32);
            self.tables.len() as u32 - 1
        })
    }
}

/// The whole cone, with atoms numbered in their order and variables known only by their role.
fn shape(store: &Store, rows: &Rows, memo: &mut Memo) -> Vec<u32> {
    let cone: Vec<Atom> = store.cone(&rows.atoms()).atoms().collect();
    let mut shape = vec![cone.len() as u32];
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
                shape.extend([END - 5, memo.number(store.truth(*table))]);
                inputs.iter().for_each(|&input| add(&mut shape, store.sum(input)));
            }
        }
    }
    rows.0.iter().for_each(|row| add(&mut shape, &row.sum));
    shape
}

/// `answer` must depend on nothing but the shape of `rows`.
pub(super) fn remembered(store: &Store, rows: &Rows, answer: impl FnOnce() -> Option<bool>) -> Option<bool> {
    static MEMO: LazyLock<Mutex<Memo>> = LazyLock::new(Mutex::default);
    let (key, generation) = {
        let mut memo = lock(&MEMO);
        let key = shape(store, rows, &mut memo);
        if let Some(&known) = memo.answers.get(&key) {
            return known;
        }
        (key, memo.generation)
    };
    let answer = answer();
    let mut memo = lock(&MEMO);
    if !store.is_halted() && memo.generation == generation {
        memo.size += key.len();
        memo.answers.insert(key, answer);
    }
    if memo.size > CAPACITY {
        *memo = Memo { generation: memo.generation + 1, ..Memo::default() };
    }
    answer
}
