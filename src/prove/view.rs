//! What an observer has learnt so far, kept so that one more probe costs only its own rows.
//!
//! Atoms are ranked so that a mask stands above every product that does not hold it. A row that a mask leads
//! is then uniform whatever lies below, and rows with different leading masks are jointly so. A product that
//! leads a row is opened: the observer is given its operands. This can prove but never refute.
//!
//! Learning a row costs one reduction, and is undone by a trail. Reduction and opening alternate, so this keeps its
//! own pivots and not an [`Echelon`](crate::expr::Echelon).

use std::borrow::Cow;

use hashbrown::HashMap;

use crate::expr::{Atom, Expr, Node, Store, Sum};

/// The number of an expression in a [`RankedTerms`].
pub(crate) type TermIndex = u32;

enum Column {
    Mask,
    Product(Box<[TermIndex]>),
    /// A variable of this label.
    Secret(u32),
    /// It has a secret and no mask, and no secret is allowed.
    Forbidden,
}

/// Some expressions and all operands inside them, over ranked atoms and without what is public.
pub(crate) struct RankedTerms {
    columns: Vec<Column>,
    rows: Vec<Sum>,
    entries: HashMap<Expr, TermIndex>,
}

impl RankedTerms {
    /// Without `some_secrets`, what has a secret and no mask is not looked into.
    pub fn new(store: &Store, members: impl Iterator<Item = Expr>, some_secrets: bool) -> Self {
        let mut entries: HashMap<Expr, TermIndex> = HashMap::new();
        let mut exprs: Vec<Expr> = Vec::new();
        let mut enter = |exprs: &mut Vec<Expr>, expr: Expr| {
            *entries.entry(expr).or_insert_with(|| {
                exprs.push(expr);
                exprs.len() as TermIndex - 1
            })
        };
        members.for_each(|member| _ = enter(&mut exprs, member));
        let (mut columns, mut seen, mut done) = (Vec::new(), Sum::default(), 0);
        while done < exprs.len() {
            let layer = Sum::union(exprs[done..].iter().map(|&expr| store.sum(expr))).without(&seen);
            (seen, done) = (seen.or(&layer), exprs.len());
            for atom in layer.atoms() {
                let alone = store.sum(store.alone(atom));
                let column = match (store.node(atom), store.has_mask(alone)) {
                    _ if store.masks.has(atom) => Column::Mask,
                    (_, false) if !store.has_secret(alone) => continue,
                    (_, false) if !some_secrets => Column::Forbidden,
                    (Node::Variable(variable), _) => Column::Secret(variable.label),
                    (node, _) => Column::Product(
                        node.operands().iter().map(|&operand| enter(&mut exprs, operand)).collect(),
                    ),
                };
                columns.push((atom, column));
            }
        }
        // A product is newer than the mask whose age it has, so it comes above that one.
        columns.sort_unstable_by_key(|&(atom, _)| (store.age(atom), atom));
        let ranks: HashMap<Atom, Atom> = columns.iter().map(|&(atom, _)| atom).zip((0..).map(Atom)).collect();
        let row =
            |&expr: &Expr| store.sum(expr).atoms().filter_map(|atom| ranks.get(&atom).copied()).collect();
        let rows = exprs.iter().map(row).collect();
        Self { columns: columns.into_iter().map(|(_, column)| column).collect(), rows, entries }
    }

    pub fn entries(&self, members: &[Expr]) -> Vec<TermIndex> {
        members.iter().map(|member| self.entries[member]).collect()
    }
}

const UNKNOWN: u32 = 0;
const KNOWN: u32 = 1;
const FIRST_PIVOT: u32 = 2;

pub(crate) struct ObserverView<'a> {
    terms: &'a RankedTerms,
    /// For each column, one of the constants above, or the pivot that it leads.
    states: Vec<u32>,
    learnt: Vec<bool>,
    pivots: Vec<Cow<'a, Sum>>,
    /// The labels of the secret variables that the observer has to be given.
    labels: Vec<u32>,
    changed_columns: Vec<usize>,
    learnt_rows: Vec<TermIndex>,
    queue: Vec<TermIndex>,
    pub steps: u64,
}

impl<'a> ObserverView<'a> {
    pub fn new(terms: &'a RankedTerms) -> Self {
        Self {
            terms,
            states: vec![UNKNOWN; terms.columns.len()],
            learnt: vec![false; terms.rows.len()],
            pivots: Vec::new(),
            labels: Vec::new(),
            changed_columns: Vec::new(),
            learnt_rows: Vec::new(),
            queue: Vec::new(),
            steps: 0,
        }
    }

    pub fn forget(&mut self) {
        self.undo([0; 4]);
    }

    fn undo(&mut self, [pivots, labels, columns, rows]: [usize; 4]) {
        self.pivots.truncate(pivots);
        self.labels.truncate(labels);
        self.changed_columns.drain(columns..).for_each(|column| self.states[column] = UNKNOWN);
        self.learnt_rows.drain(rows..).for_each(|row| self.learnt[row as usize] = false);
    }

    /// Adds `entries` if all that is then known needs only secrets whose labels `accepts` allows.
    pub fn learn(&mut self, entries: &[TermIndex], accepts: &impl Fn(&[u32]) -> bool) -> bool {
        let before =
            [self.pivots.len(), self.labels.len(), self.changed_columns.len(), self.learnt_rows.len()];
        self.steps += entries.len() as u64;
        for &entry in entries {
            self.queue.push(entry);
            while let Some(entry) = self.queue.pop() {
                if !self.learnt[entry as usize] && !self.insert(entry, accepts) {
                    self.queue.clear();
                    self.undo(before);
                    return false;
                }
            }
        }
        true
    }

    fn insert(&mut self, entry: TermIndex, accepts: &impl Fn(&[u32]) -> bool) -> bool {
        self.learnt[entry as usize] = true;
        self.learnt_rows.push(entry);
        let mut row = Cow::Borrowed(&self.terms.rows[entry as usize]);
        while let Some(leader) = row.newest().map(Atom::index) {
            self.steps += 1;
            match (self.states[leader], &self.terms.columns[leader]) {
                (KNOWN, _) => row.to_mut().remove_newest(),
                (UNKNOWN, Column::Forbidden) => return false,
                (UNKNOWN, Column::Mask) => {
                    self.set(leader, FIRST_PIVOT + self.pivots.len() as u32);
                    self.pivots.push(row);
                    break;
                }
                (UNKNOWN, Column::Product(operands)) => {
                    self.set(leader, KNOWN);
                    self.queue.extend_from_slice(operands);
                }
                (UNKNOWN, Column::Secret(label)) => {
                    self.set(leader, KNOWN);
                    if !self.labels.contains(label) {
                        self.labels.push(*label);
                        if !accepts(&self.labels) {
                            return false;
                        }
                    }
                }
                (pivot, _) => row = Cow::Owned(row.xor(&self.pivots[(pivot - FIRST_PIVOT) as usize])),
            }
        }
        true
    }

    fn set(&mut self, column: usize, state: u32) {
        self.states[column] = state;
        self.changed_columns.push(column);
    }
}
