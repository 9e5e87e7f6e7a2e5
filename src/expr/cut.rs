//! Finds a few XOR forms that some expressions are functions of.
//!
//! Atoms are opened newest first, which undoes the latest operations: the carries of `table + index` go and
//! leave the bits of the index. An opened atom is a function of its operands, so the expressions stay exact functions of
//! the forms. Each opening costs one reduction for each operand, and the caller limits their number.

use super::tabulate::Tabulator;
use super::{Atom, Echelon, Expr, Node, Store, Sum, Truth};

/// The walk gives up once it needs this many forms more than at its best point.
const SLACK: usize = 20;

/// Forms that determine the targets, and the atoms that lie between the two.
#[derive(Clone)]
pub(crate) struct Cut {
    forms: Echelon<Sum>,
    opened: Vec<Atom>,
    opens_tables: bool,
}

impl Cut {
    /// The cut with the fewest forms that `steps` openings reach; among equals, the deepest.
    pub fn narrowest(store: &Store, targets: &[Expr], steps: usize) -> Self {
        Self::at(store, targets).narrowed(store, steps)
    }

    /// As [`Self::narrowest`], for an address. Its carries may be older than a look-up in its index, because an
    /// earlier address had them too, so the index is first sought with the look-ups closed.
    pub fn of_address(store: &Store, bits: &[Expr], steps: usize) -> Self {
        let index = Self { opens_tables: false, ..Self::at(store, bits) }.narrowed(store, steps);
        if !store.has_tables() {
            return index;
        }
        let deeper = Self { opens_tables: true, ..index.clone() }.narrowed(store, steps);
        if deeper.rank() < index.rank() { deeper } else { index }
    }

    fn narrowed(self, store: &Store, steps: usize) -> Self {
        let ranks = self.clone().ranks(store, steps);
        let best = (0..ranks.len()).rev().min_by_key(|&step| ranks[step]).unwrap_or(0);
        self.after(store, best)
    }

    pub fn has_opened(&self, atom: Atom) -> bool {
        self.opened.contains(&atom)
    }

    /// For each of `limits`, the deepest cut of at most that many forms, unless an earlier one is as deep.
    pub fn deepest(
        store: &Store,
        target: Expr,
        steps: usize,
        limits: &[usize],
        opens_tables: bool,
    ) -> impl Iterator<Item = Self> {
        let start = Self { opens_tables, ..Self::at(store, &[target]) };
        let ranks = start.clone().ranks(store, steps);
        let mut depths: Vec<usize> =
            limits.iter().filter_map(|limit| ranks.iter().rposition(|rank| rank <= limit)).collect();
        depths.dedup();
        depths.into_iter().map(move |depth| start.clone().after(store, depth))
    }

    fn at(store: &Store, targets: &[Expr]) -> Self {
        let mut cut = Self { forms: Echelon::default(), opened: Vec::new(), opens_tables: true };
        for &target in targets {
            cut.forms.insert(store.sum(target).clone());
        }
        cut
    }

    /// The rank after each number of openings.
    fn ranks(mut self, store: &Store, steps: usize) -> Vec<usize> {
        let mut ranks = vec![self.rank()];
        let mut best = self.rank();
        while ranks.len() <= steps && self.rank() <= best + SLACK && self.open_newest(store) {
            ranks.push(self.rank());
            best = best.min(self.rank());
        }
        ranks
    }

    fn after(mut self, store: &Store, steps: usize) -> Self {
        (0..steps).all(|_| self.open_newest(store));
        self
    }

    pub fn rank(&self) -> usize {
        self.forms.rows().len()
    }

    pub fn forms(&self, store: &mut Store) -> Vec<Expr> {
        self.forms.rows().iter().map(|form| store.expr_of(form.clone())).collect()
    }

    /// A form that a variable leads takes both values whatever the older forms are, so it stays closed.
    fn open_newest(&mut self, store: &Store) -> bool {
        let mut leaders =
            self.forms.rows().iter().enumerate().rev().filter_map(|(at, form)| Some((at, form.newest()?)));
        let Some((at, atom)) = leaders.find(|&(_, atom)| match store.node(atom) {
            Node::Variable(_) => false,
            Node::And(_) | Node::Match { .. } | Node::Output { .. } => true,
            Node::Table { .. } => self.opens_tables,
        }) else {
            return false;
        };
        let mut rest = self.forms.remove(at);
        rest.remove_newest();
        self.forms.insert(rest);
        for &operand in store.node(atom).operands() {
            self.forms.insert(store.sum(operand).clone());
        }
        self.opened.push(atom);
        true
    }

    /// Each of the cut's targets as a function of its forms.
    pub fn tabulate(&self, store: &Store, targets: &[Expr]) -> Vec<Truth> {
        let mut tabulator = Tabulator::new(self.forms.rows().iter().cloned().zip(0..), self.rank());
        let opened: Sum = self.opened.iter().copied().collect();
        opened.atoms().try_for_each(|atom| tabulator.open(store, atom)).expect("a cut spans its operands");
        let words = |&target| tabulator.of_expr(store, target).expect("a cut spans its targets");
        targets.iter().map(|target| Truth::from_words(self.rank(), words(target))).collect()
    }
}
