//! Shuffling: masks that choose the order in which the program visits shares.
//!
//! A load at such an index is a sum with one selector for each entry. It becomes simple again once the index has a value,
//! and [`Store::given`] writes it so. That is an identity under the condition, whichever atoms it removes.
//!
//! The atoms that an index is made of are marked. The mark only says what to try: which masks to leave unrenamed, and
//! which to show the observer in a proof by cases. It holds no secret, and all that is inside a marked atom is marked.

use hashbrown::HashMap;

use super::sum::AtomSet;
use super::{Atom, Constancy, Echelon, Expr, Lanes, Store, Sum};
use crate::base::bits::counting_word;

/// A condition on so many variables is evaluated for all their values, in blocks of so many words.
const MOST_VARIABLES: usize = 20;
const BLOCK_WORDS: usize = 64;
const MOST_WORD_STEPS: usize = 1 << 24;

#[derive(Default)]
pub(crate) struct ShuffleOrder {
    pub atoms: AtomSet,
    /// Atoms with one of those inside.
    pub holders: AtomSet,
    is_used: bool,
    never: HashMap<Expr, bool>,
}

impl ShuffleOrder {
    pub(super) fn record(&mut self, atom: Atom, [is_marked, holds]: [bool; 2]) {
        self.atoms.record(atom, is_marked);
        self.holders.record(atom, holds);
        self.is_used |= is_marked;
    }
}

impl Store {
    /// Marks the forms of an index, which hold no secret.
    pub fn mark_order(&mut self, forms: &[Expr]) {
        let top = Sum::union(forms.iter().map(|&form| self.sum(form)));
        assert!(!self.has_secret(&top), "the observer may be shown an order");
        let new = self.cone(&top.outside(&self.order.atoms)).outside(&self.order.atoms);
        let Some(oldest) = new.atoms().min() else { return };
        for atom in (oldest.0..self.atom_count() as u32).map(Atom) {
            let has_order = |sum: &Sum| sum.meets(&self.order.atoms) || sum.meets(&self.order.holders);
            let holds = self.node(atom).operands().iter().any(|&operand| has_order(self.sum(operand)));
            self.order.record(atom, [new.contains(atom), holds]);
        }
    }

    pub fn has_order(&self) -> bool {
        self.order.is_used
    }

    pub(super) fn order_masks(&self) -> Sum {
        let atoms = (0..if self.has_order() { self.atom_count() as u32 } else { 0 }).map(Atom);
        atoms.filter(|&atom| self.order.atoms.has(atom) && self.masks.has(atom)).collect()
    }

    pub fn is_shuffled(&self, sum: &Sum) -> bool {
        self.has_order() && sum.meets(&self.order.holders)
    }

    /// Expressions that equal `roots` wherever the `forms` are the bits of `case`.
    pub fn given(&mut self, roots: &[Expr], forms: &[Expr], case: usize) -> Vec<Expr> {
        // Each row is a sum that is 0, or 1 if its second part is.
        let mut echelon = Echelon::<(Sum, u64)>::default();
        for (at, &form) in forms.iter().enumerate() {
            echelon.insert((self.sum(form).clone(), (case >> at & 1) as u64 ^ u64::from(form.is_inverted())));
        }
        let mut pivots = HashMap::new();
        for (mut sum, value) in echelon.rows().to_vec() {
            let pivot = sum.newest().expect("a row of an echelon form is not empty");
            sum.remove_newest();
            pivots.insert(pivot, self.expr_of(sum).inverted_if(value == 1));
        }
        let Some(&oldest) = pivots.keys().min() else { return roots.to_vec() };
        let images = self.rebuilt(roots, oldest, &pivots, |_, _, old| Some(old)).unwrap_or_default();
        let image =
            |root: &Expr| images.get(&root.plain()).map_or(*root, |it| it.inverted_if(root.is_inverted()));
        roots.iter().map(image).collect()
    }

    /// `true` is a proof that a condition on an order never holds, such as that two entries of a permutation are equal.
    pub fn never_holds(&mut self, condition: Expr) -> bool {
        if condition.is_literal() || self.signature(condition) != 0 {
            return condition == Expr::ZERO;
        }
        if let Some(&known) = self.order.never.get(&condition) {
            return known;
        }
        let never =
            self.vanishes_everywhere(condition) || self.constancy(condition, 1) == Constancy::Constant(false);
        *self.order.never.entry(condition).or_insert(never)
    }

    fn vanishes_everywhere(&self, expr: Expr) -> bool {
        let cone = self.cone(self.sum(expr));
        let positions: HashMap<_, usize> =
            cone.atoms().filter_map(|atom| self.as_variable(atom)).zip(0..).collect();
        let words = 1usize << positions.len().min(MOST_VARIABLES).saturating_sub(6);
        positions.len() <= MOST_VARIABLES
            && words * cone.len() <= MOST_WORD_STEPS
            && (0..words).step_by(BLOCK_WORDS).all(|first| {
                let assign = |variable, word| counting_word(positions[&variable], first + word);
                let values = Lanes::new(BLOCK_WORDS.min(words)).evaluate(self, self.sum(expr), assign);
                values.iter().all(|&word| word == u64::from(expr.is_inverted()).wrapping_neg())
                    && !self.is_halted()
            })
    }
}
