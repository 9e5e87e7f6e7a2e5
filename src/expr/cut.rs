//! Finds a few XOR forms that some expressions are functions of.
//!
//! Atoms are opened newest first, which undoes the latest operations: the carries of `table + index` go and
//! leave the bits of the index.

use hashbrown::HashMap;

use super::{Atom, Expr, Node, Store, Sum, Truth, counting_word};

/// The walk gives up once it needs this many forms more than at its best point.
const SLACK: usize = 20;

/// Forms that determine the targets, and the atoms that lie between the two.
#[derive(Clone)]
pub(crate) struct Cut {
    /// In echelon form, sorted by newest atom.
    forms: Vec<Sum>,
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
        let ranks = self.clone().survey(store, steps);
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
        let ranks = start.clone().survey(store, steps);
        let mut depths: Vec<usize> =
            limits.iter().filter_map(|limit| ranks.iter().rposition(|rank| rank <= limit)).collect();
        depths.dedup();
        depths.into_iter().map(move |depth| start.clone().after(store, depth))
    }

    fn at(store: &Store, targets: &[Expr]) -> Self {
        let mut cut = Self { forms: Vec::new(), opened: Vec::new(), opens_tables: true };
        for &target in targets {
            cut.insert(store.sum(target).clone());
        }
        cut
    }

    /// The rank after each number of openings.
    fn survey(mut self, store: &Store, steps: usize) -> Vec<usize> {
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
        self.forms.len()
    }

    pub fn forms(&self, store: &mut Store) -> Vec<Expr> {
        self.forms.iter().map(|form| store.expr_of(form.clone())).collect()
    }

    fn led_by(&self, atom: Atom) -> Result<usize, usize> {
        self.forms.binary_search_by_key(&Some(atom), Sum::newest)
    }

    fn insert(&mut self, mut form: Sum) {
        while let Some(newest) = form.newest() {
            match self.led_by(newest) {
                Ok(at) => form.add(&self.forms[at]),
                Err(at) => return self.forms.insert(at, form),
            }
        }
    }

    /// A form that a variable leads takes both values whatever the older forms are, so it stays closed.
    fn open_newest(&mut self, store: &Store) -> bool {
        let mut leaders =
            self.forms.iter().enumerate().rev().filter_map(|(at, form)| Some((at, form.newest()?)));
        let Some((at, atom)) = leaders.find(|&(_, atom)| match store.node(atom) {
            Node::Variable(_) => false,
            Node::And(_) | Node::Match { .. } => true,
            Node::Table { .. } => self.opens_tables,
        }) else {
            return false;
        };
        let mut rest = self.forms.remove(at);
        rest.remove_newest();
        self.insert(rest);
        for &operand in store.node(atom).operands() {
            self.insert(store.sum(operand).clone());
        }
        self.opened.push(atom);
        true
    }

    /// Each of the cut's targets as a function of its forms.
    pub fn tabulate(&self, store: &Store, targets: &[Expr]) -> Vec<Truth> {
        let mut opened: HashMap<Atom, Vec<u64>> = HashMap::new();
        for atom in self.opened.iter().copied().collect::<Sum>().atoms() {
            let node = store.node(atom);
            let operands: Vec<Vec<u64>> =
                node.operands().iter().map(|&operand| self.evaluate(store, operand, &opened)).collect();
            let words = (0..Truth::word_count(self.rank()))
                .map(|word| store.evaluate(node, operands.iter().map(|bits| bits[word])));
            opened.insert(atom, words.collect());
        }
        let truth = |&target| Truth::from_words(self.rank(), self.evaluate(store, target, &opened));
        targets.iter().map(truth).collect()
    }

    fn evaluate(&self, store: &Store, expr: Expr, opened: &HashMap<Atom, Vec<u64>>) -> Vec<u64> {
        let mut words = vec![u64::from(expr.is_inverted()).wrapping_neg(); Truth::word_count(self.rank())];
        let mut rest = store.sum(expr).clone();
        while let Some(newest) = rest.newest() {
            if let Ok(form) = self.led_by(newest) {
                rest.add(&self.forms[form]);
                words.iter_mut().enumerate().for_each(|(word, bits)| *bits ^= counting_word(form, word));
            } else {
                rest.remove_newest();
                words.iter_mut().zip(&opened[&newest]).for_each(|(bits, atom)| *bits ^= atom);
            }
        }
        words
    }
}
