//! Names long plain values, which would otherwise grow by every product of every round.
//!
//! Only independent values get names, and the others become XORs of those. So plain parts that cancelled before
//! still do. A name is an identity, and nothing is claimed about its distribution.

use hashbrown::{HashMap, HashSet};

use super::change::Change;
use super::matrix::Matrix;
use super::{Pass, Rule};
use crate::expr::{Atom, Expr, Sum};

/// Shorter values keep their terms, which the exact methods can use.
const LONG: usize = 16;

impl Pass<'_> {
    pub(super) fn name_plain_values(&mut self) {
        let store = &mut *self.store;
        let plain_part = |expr: Expr| store.sum(expr).outside(&store.masks).outside(&store.mask_holders);
        let new = self.roots.iter().filter(|root| root.is_new && !store.is_stale(store.sum(root.current)));
        let parts: Vec<Sum> =
            new.map(|root| plain_part(root.current)).filter(|part| part.len() > 1).collect();
        let long = if crate::base::self_check::eager_history().is_some() { 1 } else { LONG };
        if parts.iter().all(|part| part.len() <= long) {
            return;
        }
        let alone = self
            .roots
            .iter()
            .filter(|root| root.rank.is_some())
            .map(|root| plain_part(root.current))
            .filter(|part| part.len() == 1);
        let kept = self.pinned.or(&alone.filter_map(|part| part.newest()).collect());
        // The user's own variables are few, and may come again in later inputs.
        let is_replaceable = |&atom: &Atom| {
            !store.names.retired.has(atom)
                && store.as_variable(atom).is_none_or(|variable| variable.is_name())
        };
        let atoms: Vec<Atom> = Sum::union(&parts).without(&kept).atoms().filter(is_replaceable).collect();
        let columns: HashMap<Atom, u32> = atoms.iter().copied().zip(0..).collect();
        let mut matrix = Matrix::new(atoms.len(), parts.len());
        let (mut definitions, mut pivots, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for part in parts.iter().filter(|&part| seen.insert(part)) {
            let own = part.atoms().filter_map(|atom| Some(*columns.get(&atom)? as usize));
            if let Some(lead) = matrix.reduce(own, |_| true).filter(|_| !store.is_halted()) {
                matrix.accept(lead);
                definitions.push(store.expr_of(part.clone()));
                pivots.push(atoms[lead]);
            }
        }
        if !pivots.is_empty() {
            let names = store.begin_change(&definitions, pivots.iter().copied());
            store.count(Rule::Plain, names.len());
            let pivots = pivots.into_iter().map(|pivot| (pivot, columns[&pivot])).collect();
            self.apply(Change { names, pivots, matrix: Some(matrix) });
        }
    }
}
