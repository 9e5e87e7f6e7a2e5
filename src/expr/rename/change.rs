//! One change of variables, and how an expression is written over its names.
//!
//! To remove a replaced atom, add `name ^ definition` for enough names that it cancels. Each of those is 0, so
//! a rewritten expression is the same function whichever names are chosen.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::components::Components;
use super::matrix::Matrix;
use super::{DEEPEST, DEEPEST_FORM, Rule};
use crate::expr::{Atom, Expr, Store, Sum};

pub(super) const UNLIMITED: usize = usize::MAX;
/// A remainder with more masked atoms inside is not tabulated.
const TABULATED_ATOMS: usize = 200;

pub(in crate::expr) struct Change {
    pub names: Vec<Atom>,
    /// The replaced atoms, each with its column in `matrix`.
    pub pivots: HashMap<Atom, u32>,
    /// Of the definitions, in the order of `names`. A change that a truth table proved has none.
    pub matrix: Option<Matrix>,
}

/// The changes that collection has not yet forgotten, by the epoch that they begin.
#[derive(Default)]
pub(in crate::expr) struct Changes {
    pub by_epoch: BTreeMap<u32, Change>,
    /// When each plain atom was replaced.
    pub plain_epochs: HashMap<Atom, u32>,
}

pub(super) enum Substitution<'a> {
    /// With the names that cancel each set of pivots, as far as those are known.
    Linear(&'a mut Change, HashMap<Sum, Vec<usize>>),
    Tabulated(Components),
}

pub(super) struct Rewriter<'a> {
    substitution: Substitution<'a>,
    images: HashMap<Expr, Expr>,
    holders: HashMap<Atom, Expr>,
}

impl<'a> Rewriter<'a> {
    pub fn new(substitution: Substitution<'a>) -> Self {
        Self { substitution, images: HashMap::new(), holders: HashMap::new() }
    }

    /// Knows from the start that a definition's pivots are cancelled by its own name.
    pub fn of_latest(store: &Store, change: &'a mut Change) -> Self {
        let own = |(row, &name): (usize, &Atom)| {
            Some((change.pivots_in(store, store.sum(store.definition(name)?)), vec![row]))
        };
        let known = change.names.iter().enumerate().filter_map(own).collect();
        Self::new(Substitution::Linear(change, known))
    }

    /// `expr` without replaced atoms, unless one of its sums would take more than `limit` names.
    pub fn image(&mut self, store: &mut Store, expr: Expr, limit: usize) -> Option<Expr> {
        let sum = store.sum(expr);
        if !sum.meets(&store.names.retired) && !sum.meets(&store.mask_holders) {
            return Some(expr);
        }
        if let Some(&image) = self.images.get(&expr) {
            return Some(image);
        }
        let is_tabulated = matches!(self.substitution, Substitution::Tabulated(_));
        // A table's names stand for whole products, unless those belong to the next layer already.
        let absorbed = is_tabulated.then(|| self.try_image(store, expr, limit, 1)).flatten();
        let image = absorbed.or_else(|| self.try_image(store, expr, limit, 0))?;
        self.images.insert(expr, image);
        Some(image)
    }

    /// Products up to the nesting `absorbed` are not rebuilt on the images of their operands.
    fn try_image(&mut self, store: &mut Store, expr: Expr, limit: usize, absorbed: u32) -> Option<Expr> {
        let holders = store.sum(expr).among(&store.mask_holders);
        let holders: Vec<Atom> =
            holders.filter(|atom| store.facts[atom.index()].nesting > absorbed).collect();
        let (mut rest, mut rebuilt) = (vec![expr], Vec::new());
        for holder in holders {
            match (self.holder_image(store, holder, limit), &self.substitution) {
                (Some(image), _) if image == store.alone(holder) => {}
                (Some(image), _) => {
                    rest.push(store.alone(holder));
                    rebuilt.push(image);
                }
                (None, Substitution::Tabulated(_)) if store.facts[holder.index()].nesting == 1 => {}
                (None, _) => return None,
            }
        }
        let rest = if rebuilt.is_empty() { expr } else { store.total(&rest) };
        let image = match &mut self.substitution {
            Substitution::Linear(change, known) => change.cancel(store, rest, known, limit)?,
            Substitution::Tabulated(components) => components.cancel(store, rest)?,
        };
        if rebuilt.is_empty() {
            return Some(image);
        }
        rebuilt.push(image);
        let whole = store.total(&rebuilt);
        Some(store.normalised(whole))
    }

    fn holder_image(&mut self, store: &mut Store, holder: Atom, limit: usize) -> Option<Expr> {
        if let Some(&image) = self.holders.get(&holder) {
            return Some(image);
        }
        let old = store.node(holder).operands().to_vec();
        let new: Vec<Expr> =
            old.iter().map(|&operand| self.image(store, operand, limit)).collect::<Option<_>>()?;
        let image = if new == old { store.alone(holder) } else { store.reapply(holder, &new) };
        self.holders.insert(holder, image);
        Some(image)
    }
}

impl Change {
    fn pivots_in(&self, store: &Store, sum: &Sum) -> Sum {
        sum.among(&store.names.retired).filter(|atom| self.pivots.contains_key(atom)).collect()
    }

    /// Removes the pivots that stand in `expr` itself.
    fn cancel(
        &mut self,
        store: &mut Store,
        expr: Expr,
        known: &mut HashMap<Sum, Vec<usize>>,
        limit: usize,
    ) -> Option<Expr> {
        let pivots = self.pivots_in(store, store.sum(expr));
        if pivots.is_empty() {
            return Some(expr);
        }
        let matrix = self.matrix.as_mut()?;
        let rows = known.entry(pivots).or_insert_with_key(|pivots| {
            matrix.reduce(pivots.atoms().map(|pivot| self.pivots[&pivot] as usize), |_| false);
            matrix.combination().collect()
        });
        (rows.len() <= limit).then_some(())?;
        let names = rows.iter().map(|&row| self.names[row]);
        let definitions: Vec<Expr> =
            names.clone().map(|name| store.definition(name)).collect::<Option<_>>()?;
        let remainder = store.total(&[&definitions[..], &[expr]].concat());
        let remainder = store.unmasked_form(remainder).unwrap_or_else(|normal| normal);
        let names = store.expr_of(names.collect());
        Some(store.total(&[names, remainder]))
    }
}

impl Store {
    /// The same function without masks, if there is one that can be found. Else its normal form.
    pub(super) fn unmasked_form(&mut self, expr: Expr) -> Result<Expr, Expr> {
        let normal = self.normalised(expr);
        let sum = self.sum(normal);
        if !self.has_mask(sum) {
            return Ok(normal);
        }
        if self.mask_signature(normal) != 0 || self.masked_cone(sum, 0, TABULATED_ATOMS).is_none() {
            return Err(normal);
        }
        let plain = self.under_zero_masks(normal);
        let difference = self.total(&[normal, plain]);
        if self.is_zero_by_table(difference) { Ok(plain) } else { Err(normal) }
    }

    /// Begins an epoch in which `definitions` have names and `pivots` are replaced.
    pub(super) fn begin_change(
        &mut self,
        definitions: &[Expr],
        pivots: impl Iterator<Item = Atom>,
    ) -> Vec<Atom> {
        self.names.epoch += 1;
        let epoch = self.epoch();
        for pivot in pivots {
            self.names.retired.record(pivot, true);
            match self.masks.has(pivot) {
                true => self.names.end(pivot, epoch),
                false => _ = self.names.changes.plain_epochs.insert(pivot, epoch),
            }
        }
        definitions.iter().map(|&definition| self.name(definition)).collect()
    }

    /// Keeps the second fact of [`crate::expr::names`] where `names` replace `pivots`: the names are only as new
    /// as the oldest pivot, and they tell something of the `others` in their definitions.
    pub(super) fn inherit_age(
        &mut self,
        names: &[Atom],
        pivots: &[Atom],
        others: impl Iterator<Item = Atom>,
    ) {
        let since =
            |store: &Self, mask: Atom| store.names.since[mask.index()].min(store.facts[mask.index()].drawn);
        let oldest = pivots.iter().map(|&pivot| since(self, pivot)).min().unwrap_or(0);
        for mask in others.chain(pivots.iter().chain(names).copied()) {
            self.names.since[mask.index()] = since(self, mask).min(oldest);
        }
    }

    /// The first epoch after `after` that replaced an atom which rewriting would reach.
    fn next_change(&self, expr: Expr, after: u32) -> Option<u32> {
        let sum = self.sum(expr);
        (self.epoch() > after && self.nesting(sum) <= 2 * DEEPEST).then_some(())?;
        let mut reached = sum.sift(&self.names.retired);
        if sum.meets(&self.mask_holders) {
            let cone = self.masked_cone(&sum.sift(&self.mask_holders), 0, usize::MAX)?;
            reached =
                reached.or(&self.operand_atoms(cone.among(&self.mask_holders)).sift(&self.names.retired));
        }
        let epoch = |atom: Atom| match self.masks.has(atom) {
            true => Some(self.death(atom)),
            false => self.names.changes.plain_epochs.get(&atom).copied(),
        };
        reached.atoms().filter_map(epoch).filter(|&epoch| epoch > after).min()
    }

    /// Takes each expression through the changes that it missed, within its limit of names. One that would stay
    /// stale is left as it was.
    pub(super) fn update_all(&mut self, exprs: &mut [(Expr, usize)]) {
        let mut due: BTreeMap<u32, Vec<(usize, Expr)>> = BTreeMap::new();
        for (at, &(expr, _)) in exprs.iter().enumerate() {
            self.next_change(expr, 0)
                .into_iter()
                .for_each(|epoch| due.entry(epoch).or_default().push((at, expr)));
        }
        while let Some((epoch, waiting)) = due.pop_first().filter(|_| !self.is_halted()) {
            let mut change = self.names.changes.by_epoch.remove(&epoch);
            let mut rewriter =
                change.as_mut().map(|change| Rewriter::new(Substitution::Linear(change, HashMap::new())));
            for (at, expr) in waiting {
                let image = rewriter.as_mut().and_then(|rewriter| rewriter.image(self, expr, exprs[at].1));
                let image = image.unwrap_or(expr);
                match self.next_change(image, epoch) {
                    _ if self.first_death(self.sum(image)) <= epoch => {}
                    _ if self.nesting(self.sum(image))
                        > self.nesting(self.sum(exprs[at].0)) + DEEPEST_FORM => {}
                    Some(next) => due.entry(next).or_default().push((at, image)),
                    None => {
                        self.count(Rule::Updated, usize::from(image != exprs[at].0));
                        exprs[at].0 = image;
                    }
                }
            }
            self.names.changes.by_epoch.extend(change.map(|change| (epoch, change)));
        }
    }

    /// The same function over the masks that are alive now, where that can be had.
    pub(in crate::expr) fn up_to_date(&mut self, expr: Expr) -> Expr {
        let mut exprs = [(expr.plain(), UNLIMITED)];
        self.update_all(&mut exprs);
        exprs[0].0.inverted_if(expr.is_inverted())
    }
}
