//! Copies what some expressions reach into a new store: to free the rest, or to undo names.
//!
//! The plain values of a cipher reach back to its first round. Beyond a budget they are *frozen*: each becomes
//! a name without a definition. A proof then has to hold for any value of it, and a witness can still use its
//! standard values, so this can cost a verdict but never change one.
//!
//! A collection reads each atom once, and copies those that stay.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::names::{NEVER, Name};
use super::store::AtomFacts;
use super::{Atom, Expr, GateBlock, Node, Rule, Store, Sum};

/// What an atom costs in a budget, beside its sums.
const BYTES_PER_ATOM: u64 = 250;

/// Those of the last pass are kept at any size, since the next round overwrites what they left stale.
const LATEST_CHANGES: usize = 2;

/// Which names to replace by their definitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfold {
    /// Just enough to make the masks coherent. Plain values are frozen.
    Masks,
    /// The plain names too.
    Everything,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Retention {
    Dropped,
    /// Without its operands or definition.
    Closed,
    Open,
}

impl Store {
    /// The operands of a product, or the definition of a name.
    pub(super) fn parts(&self, atom: Atom) -> impl Iterator<Item = Expr> {
        self.node(atom).operands().iter().copied().chain(self.definition(atom))
    }

    /// Adds an atom of `from` as a variable: itself if it is one, else a name for its plain value.
    fn copy_closed(&mut self, from: &Self, atom: Atom, definition: Option<Expr>, facts: AtomFacts) -> Atom {
        let alone = from.alone(atom);
        let (sum, signature) = (from.sum(alone), from.signature(alone));
        let name = match from.as_variable(atom).map(|variable| (variable, from.name_of(variable))) {
            Some((_, Some(&name))) => Name { definition, ..name },
            Some((variable, None)) => {
                self.variable_like(variable, signature, facts);
                return Atom(self.atom_count() as u32 - 1);
            }
            None => {
                self.names.serials += 1;
                Name {
                    definition: None,
                    serial: self.names.serials,
                    standard_values: from.kept_values_of(sum),
                }
            }
        };
        self.add_name(name, from.role_of(sum), signature, facts)
    }

    /// The same functions in a store of their own, where they are coherent. `None` where that needs a forgotten
    /// definition or more than `limit` atoms, and where there is nothing to unfold.
    pub fn unfolded(&self, sums: &[&Sum], what: Unfold, limit: usize) -> Option<(Self, Vec<Expr>)> {
        let top = Sum::union(sums.iter().copied());
        // A definition has only masks that were alive just before its name was born.
        let epoch = self.first_death(&top);
        let is_open = |atom: Atom| match (self.masks.has(atom), self.mask_holders.has(atom)) {
            (true, _) => self.birth(atom) >= epoch,
            (_, true) => true,
            _ => what == Unfold::Everything && self.parts(atom).next().is_some(),
        };
        let (mut cone, mut layer, mut seen) = (top.clone(), top, HashSet::new());
        while !layer.is_empty() {
            (cone.len() <= limit && !self.is_halted()).then_some(())?;
            layer.atoms().all(|atom| !is_open(atom) || self.parts(atom).next().is_some()).then_some(())?;
            let parts = layer.atoms().filter(|&atom| is_open(atom)).flat_map(|atom| self.parts(atom));
            layer =
                Sum::union(parts.filter(|&part| seen.insert(part)).map(|part| self.sum(part))).without(&cone);
            cone = cone.or(&layer);
        }
        cone.atoms().any(|atom| is_open(atom) && self.definition(atom).is_some()).then_some(())?;
        let (mut to, mut images) = (self.scratch(), HashMap::new());
        let image = |to: &mut Self, images: &HashMap<Atom, Expr>, sum: &Sum| {
            to.total(&sum.atoms().map(|atom| images[&atom]).collect::<Vec<_>>())
        };
        let mut parts: HashMap<Expr, Expr> = HashMap::new();
        for atom in cone.atoms() {
            (!self.is_halted()).then_some(())?;
            let copy = if is_open(atom) {
                let mut part = |part: Expr| {
                    *parts.entry(part).or_insert_with(|| image(&mut to, &images, self.sum(part)))
                };
                let operands: Vec<Expr> = self.parts(atom).map(&mut part).collect();
                to.apply(self, atom, &operands)
            } else {
                let closed = to.copy_closed(self, atom, None, AtomFacts::default());
                to.alone(closed)
            };
            images.insert(atom, copy);
        }
        let exprs = sums.iter().map(|sum| image(&mut to, &images, sum)).collect();
        Some((to, exprs))
    }

    /// The product or look-up of an atom of `from` on operands of this store. A name has its definition as one.
    pub fn apply(&mut self, from: &Self, atom: Atom, operands: &[Expr]) -> Expr {
        match from.node(atom) {
            Node::Variable(variable) => operands.first().copied().unwrap_or_else(|| self.variable(*variable)),
            Node::And(_) => self.and(operands[0], operands[1]),
            Node::Match { pattern, .. } => self.matches(*pattern, operands),
            Node::Table { table, .. } => self.look_up(from.truth(*table), operands),
            Node::Output { block, output } => self.reapply_block(block, *output, operands),
        }
    }

    /// Frees what `roots` do not reach, and gives the new expression of each, without its inversion. All other
    /// expressions become meaningless. About `history` bytes go to plain cones, and as much to old changes.
    pub fn collect(&mut self, roots: &[Expr], history: u64) -> HashMap<Expr, Expr> {
        let awaited = std::mem::take(&mut self.equalities.awaited);
        let roots = &Vec::from_iter(roots.iter().chain(&awaited).copied());
        let contacts = self.suspend_contacts();
        self.forget_old_changes(history);
        let retentions = self.retentions(roots, history);
        let mut to = self.scratch();
        (to.names.serials, to.tables) = (self.names.serials, self.tables.clone());
        let mut copies =
            Copies { atoms: vec![Atom(NEVER); retentions.len()], sums: HashMap::new(), block: None };
        for (atom, &retention) in
            (0..).map(Atom).zip(&retentions).filter(|(_, retention)| **retention != Retention::Dropped)
        {
            let mut parts = self.parts(atom).take(if retention == Retention::Open { usize::MAX } else { 0 });
            let mut next = || parts.next().map(|part| copies.expr(self, &mut to, part));
            let copy = match (self.node(atom), retention) {
                (Node::Variable(_), _) | (_, Retention::Closed) => {
                    let definition = next();
                    to.copy_closed(self, atom, definition, self.facts[atom.index()])
                }
                (Node::Output { block, output }, _) => {
                    let block = copies.block(self, &mut to, block);
                    to.block_output(&block, *output, self.signature(self.alone(atom)));
                    Atom(to.atom_count() as u32 - 1)
                }
                (node, _) => {
                    let operands: Vec<Expr> = std::iter::from_fn(next).collect();
                    // Distinct operands stay distinct, so each of these makes just one atom.
                    match *node {
                        Node::Table { table, .. } => to.atom(Node::Table { table, inputs: operands.into() }),
                        _ => to.apply(self, atom, &operands),
                    };
                    Atom(to.atom_count() as u32 - 1)
                }
            };
            copies.atoms[atom.index()] = copy;
            if self.order.atoms.has(atom) {
                to.order.record(copy, [true, to.as_variable(copy).is_none()]);
            }
            to.names.since[copy.index()] = self.names.since[atom.index()];
            to.names.retired.record(copy, self.names.retired.has(atom));
            if self.masks.has(atom) && self.death(atom) != NEVER {
                to.names.end(copy, self.death(atom));
            }
        }
        let mut roots: Vec<Expr> =
            roots.iter().filter(|root| !root.is_literal()).map(|root| root.plain()).collect();
        roots.sort_unstable();
        roots.dedup();
        let images: HashMap<Expr, Expr> =
            roots.iter().map(|&root| (root, copies.expr(self, &mut to, root))).collect();
        roots.iter().for_each(|root| to.prefer(images[root]));
        to.equalities.awaited = awaited.iter().filter_map(|bit| images.get(&bit.plain()).copied()).collect();
        let old = std::mem::replace(self, to);
        self.take_over(old, &copies.atoms);
        self.resume_contacts(contacts);
        self.count(Rule::Collected, 1);
        images
    }

    fn forget_old_changes(&mut self, history: u64) {
        let (changes, mut total) = (self.names.changes.by_epoch.iter().rev(), 0);
        let kept = changes.enumerate().map_while(|(age, (&epoch, change))| {
            let definitions = change.names.iter().filter_map(|&name| self.definition(name));
            let size = definitions.map(|definition| BYTES_PER_ATOM + 8 * self.sum(definition).weight());
            total += size.sum::<u64>() + change.matrix.as_ref().map_or(0, |rows| rows.size());
            (total <= history || age < LATEST_CHANGES && history > 0).then_some(epoch)
        });
        let oldest = kept.last().unwrap_or(NEVER);
        let changes = &mut self.names.changes;
        changes.by_epoch = changes.by_epoch.split_off(&oldest);
        changes.plain_epochs.retain(|_, epoch| *epoch >= oldest);
    }

    fn retentions(&self, roots: &[Expr], mut budget: u64) -> Vec<Retention> {
        let (mut retentions, mut is_marked) =
            (vec![Retention::Dropped; self.atom_count()], vec![false; self.sum_count()]);
        let mut mark = |retentions: &mut [Retention], expr: Expr| {
            if std::mem::replace(&mut is_marked[expr.sum_index()], true) {
                return 0;
            }
            for atom in self.sum(expr).atoms() {
                if retentions[atom.index()] == Retention::Dropped {
                    retentions[atom.index()] = Retention::Closed;
                }
            }
            8 * self.sum(expr).weight()
        };
        roots.iter().for_each(|&root| _ = mark(&mut retentions, root));
        for change in self.names.changes.by_epoch.values() {
            change.names.iter().for_each(|name| retentions[name.index()] = Retention::Open);
        }
        let mut last_block = None;
        // An atom is newer than all that it reaches, so one sweep finds everything, and the newest history first.
        for atom in (0..self.atom_count() as u32).rev().map(Atom) {
            let is_plain = !self.masks.has(atom) && !self.mask_holders.has(atom);
            let is_needed = retentions[atom.index()] == Retention::Open || self.mask_holders.has(atom);
            if retentions[atom.index()] != Retention::Dropped && (is_needed || is_plain && budget > 0) {
                retentions[atom.index()] = Retention::Open;
                let block = self.block_of(atom).map(Arc::as_ptr);
                let is_known = block.is_some() && std::mem::replace(&mut last_block, block) == block;
                let parts = self.parts(atom).take(if is_known { 0 } else { usize::MAX });
                let own =
                    block.map_or(self.parts(atom).count() as u64 * BYTES_PER_ATOM / 2, |_| BYTES_PER_ATOM);
                let cost = own + parts.map(|part| mark(&mut retentions, part)).sum::<u64>();
                budget = budget.saturating_sub(if is_needed { 0 } else { cost });
            }
        }
        retentions
    }

    /// What `old` knew beside its expressions.
    fn take_over(&mut self, old: Self, atoms: &[Atom]) {
        self.spend(old.steps());
        let Self { names, known_tables, ranges, sweeps, .. } = old;
        (self.known_tables, self.ranges, self.sweeps) = (known_tables, ranges, sweeps);
        (self.names.epoch, self.names.drawn, self.names.tally) = (names.epoch, names.drawn, names.tally);
        self.names.stamps = names.stamps;
        (self.names.labels, self.names.families) = (names.labels, names.families);
        let renumbered = |old: &HashMap<Atom, u32>| {
            let new = old.iter().map(|(atom, &value)| (atoms[atom.index()], value));
            new.filter(|(atom, _)| atom.0 != NEVER).collect()
        };
        self.names.changes = names.changes;
        self.names.changes.plain_epochs = renumbered(&self.names.changes.plain_epochs);
        for change in self.names.changes.by_epoch.values_mut() {
            change.names.iter_mut().for_each(|name| *name = atoms[name.index()]);
            change.pivots = renumbered(&change.pivots);
        }
    }
}

struct Copies {
    atoms: Vec<Atom>,
    sums: HashMap<Expr, Expr>,
    /// The latest block and its copy. The outputs of a block are neighbours.
    block: Option<[Arc<GateBlock>; 2]>,
}

impl Copies {
    fn block(&mut self, from: &Store, to: &mut Store, block: &Arc<GateBlock>) -> Arc<GateBlock> {
        if let Some([_, copy]) = self.block.as_ref().filter(|[old, _]| Arc::ptr_eq(old, block)) {
            return copy.clone();
        }
        let inputs = block.inputs.iter().map(|&input| self.expr(from, to, input)).collect();
        self.block.insert([block.clone(), to.apply_formula(block.formula.clone(), inputs)])[1].clone()
    }

    fn expr(&mut self, from: &Store, to: &mut Store, expr: Expr) -> Expr {
        *self.sums.entry(expr).or_insert_with(|| {
            let sum = from.sum(expr).atoms().map(|atom| self.atoms[atom.index()]).collect();
            let copy = to.intern(sum, from.signature(expr));
            to.usage[copy.sum_index()] = from.usage[expr.sum_index()];
            copy
        })
    }
}
