//! Truth tables of expressions over a few XOR forms.
//!
//! [`Lanes`](super::Lanes) gives values to variables. Here independent *forms* take their place, however long they
//! are, and only the atoms between them and the expression are evaluated. A table has `2^forms` bits.

use hashbrown::HashMap;

use super::{Atom, Echelon, Expr, Store, Sum, Truth};
use crate::base::bits::counting_word;
use crate::base::bits::set_bits;

pub(super) struct Tabulator {
    /// Each with the bits of the index whose XOR it is.
    forms: Echelon<(Sum, u64)>,
    words: usize,
    opened: HashMap<Atom, Vec<u64>>,
}

impl Tabulator {
    /// Each form comes with its bit in the index of a table, which has `arity` bits.
    pub fn new(forms: impl Iterator<Item = (Sum, usize)>, arity: usize) -> Self {
        let mut echelon = Echelon::default();
        forms.for_each(|(form, bit)| _ = echelon.insert((form, 1 << bit)));
        Self { forms: echelon, words: Truth::word_count(arity), opened: HashMap::new() }
    }

    /// Lets later sums hold a product or look-up. `None` if its operands have no table.
    pub fn open(&mut self, store: &Store, atom: Atom) -> Option<()> {
        let node = store.node(atom);
        let operands = node.operands().iter().map(|&operand| self.of_expr(store, operand));
        let operands: Vec<Vec<u64>> = operands.collect::<Option<_>>()?;
        let word = |word: usize| store.evaluate(node, operands.iter().map(|operand| operand[word]));
        self.opened.insert(atom, (0..self.words).map(word).collect());
        Some(())
    }

    pub fn of_expr(&self, store: &Store, expr: Expr) -> Option<Vec<u64>> {
        let mut words = self.of_sum(store.sum(expr))?;
        words.iter_mut().for_each(|word| *word ^= u64::from(expr.is_inverted()).wrapping_neg());
        Some(words)
    }

    /// `None` unless it is an XOR of forms and opened atoms.
    pub fn of_sum(&self, sum: &Sum) -> Option<Vec<u64>> {
        let (mut words, mut rest) = (vec![0; self.words], (sum.clone(), 0));
        while let Some(lead) = self.forms.reduce(&mut rest) {
            words.iter_mut().zip(self.opened.get(&Atom(lead))?).for_each(|(word, atom)| *word ^= atom);
            rest.0.remove_newest();
        }
        for bit in set_bits(rest.1) {
            words.iter_mut().enumerate().for_each(|(at, word)| *word ^= counting_word(bit, at));
        }
        Some(words)
    }
}
