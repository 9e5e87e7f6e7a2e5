//! Remembers answers by the shape of a question, since a cipher asks the same one of each S-box in each round.
//!
//! The key spells out the whole cone, with each variable known only by its role. Questions with one key differ by a
//! renaming of variables, and so have one answer. Keys are compared in full, never by a hash. Building one costs a walk
//! of the cone, far less than counting it.

use std::sync::{Arc, LazyLock, Mutex};

use hashbrown::{HashMap, HashSet};

use super::{Rows, lock};
use crate::expr::{Atom, Flattened, Formula, MaskDomain, Node, Store, Sum, Truth};

/// The memo is cleared when its keys hold this many numbers.
const CAPACITY: usize = 1 << 21;
const END: u32 = u32::MAX;

#[derive(Default)]
struct Memo {
    answers: HashMap<QuestionKey, Option<bool>>,
    /// Many questions have the same large tables, which are kept and counted once.
    tables: HashSet<Arc<Truth>>,
    size: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct QuestionKey {
    structure: Vec<u32>,
    /// In the order of their first use.
    tables: Vec<Arc<Truth>>,
    formulas: Vec<Arc<Formula>>,
    domains: Vec<MaskDomain>,
}

/// The whole cone, with atoms numbered in their order and variables known only by their role.
fn key(store: &Store, rows: &Rows) -> QuestionKey {
    let cone: Vec<Atom> = store.cone(&rows.atoms()).atoms().collect();
    let (mut shape, mut tables, mut formulas) = (vec![cone.len() as u32], Vec::new(), Vec::new());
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
            Node::Output { block, output } => {
                shape.extend([END - 6, *output]);
                formulas.push(block.formula.clone());
                block.inputs.iter().for_each(|&input| add(&mut shape, store.sum(input)));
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
        formulas,
        domains: Vec::new(),
        tables: tables.into_iter().map(|table| Arc::new(store.truth(table).clone())).collect(),
    }
}

/// The gates, with each input known only by its role, or by its draw and its place in that.
fn flat_key(flat: &Flattened, steps: u64) -> QuestionKey {
    let (mut formula, draws, weights) = (flat.formula.clone(), flat.used_draws(), flat.known_weights());
    let describe = |input: usize| {
        let own = flat.inputs[input];
        let place = own.draw.map_or([END, own.variable.role as u32], |draw| {
            [draws.partition_point(|&other| other < draw) as u32, (input - flat.draws[draw].first) as u32]
        });
        [place[0], place[1], weights[input].map_or(END, |weight| weight as u32)]
    };
    let inputs = formula.renumber_inputs().into_iter().flat_map(describe);
    QuestionKey {
        structure: inputs.chain([steps as u32, (steps >> 32) as u32]).collect(),
        tables: Vec::new(),
        formulas: vec![Arc::new(formula)],
        domains: draws.iter().map(|&draw| flat.draws[draw].domain.clone()).collect(),
    }
}

/// `answer` must depend on nothing but the shape of `rows`.
pub(super) fn remembered(store: &Store, rows: &Rows, answer: impl FnOnce() -> Option<bool>) -> Option<bool> {
    look_up(store, key(store, rows), answer)
}

/// The same for the shape of `flat`, and a budget of `steps`.
pub(super) fn remembered_flat(
    store: &Store,
    flat: &Flattened,
    steps: u64,
    answer: impl FnOnce() -> Option<bool>,
) -> Option<bool> {
    look_up(store, flat_key(flat, steps), answer)
}

fn look_up(store: &Store, mut key: QuestionKey, answer: impl FnOnce() -> Option<bool>) -> Option<bool> {
    static MEMO: LazyLock<Mutex<Memo>> = LazyLock::new(Mutex::default);
    if let Some(&known) = lock(&MEMO).answers.get(&key) {
        return known;
    }
    let answer = answer();
    let mut memo = lock(&MEMO);
    if !store.is_halted() {
        let mut table_words = 0;
        for table in &mut key.tables {
            table_words += if memo.tables.contains(table) { 0 } else { Truth::word_count(table.arity) };
            *table = memo.tables.get_or_insert(table.clone()).clone();
        }
        let gates: usize = key.formulas.iter().map(|formula| formula.steps.len()).sum();
        memo.size += key.structure.len() + 2 * table_words + 4 * gates;
        memo.answers.insert(key, answer);
    }
    if memo.size > CAPACITY {
        *memo = Memo::default();
    }
    answer
}
