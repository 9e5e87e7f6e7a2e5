//! Gives the masked part of a state new [names](super::names), so that each stored bit stays a few masks, a
//! plain value and a few products, however many rounds came before.
//!
//! A *pass* makes changes of variables until no product has a product in an operand. Each change takes some
//! *forms*, which are stored bits and operands of nested products, and names those that it shows to be uniform:
//! by a mask that is in none of their products ([`pivots`]), or by a truth table ([`components`]). The other
//! bits are then written over the new names ([`change`]), so that a second share finds the name of the first.
//!
//! Only *live* bits, those that will be computed with again, should get names. Where every gadget has a fresh
//! mask, it is enough to guess that from how new a bit is. Otherwise a run that goes ahead tells ([`liveness`]).
//! An error costs time and never truth: a bit that is left *stale* keeps its old masks, which are marked dead,
//! and is brought up to date if it is used after all.
//!
//! A pass reads every bit of the state once, and runs one Gaussian elimination on those that are new.

mod change;
mod components;
mod liveness;
mod matrix;
mod pivots;
mod plain;

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::store::SumUsage;
use super::{Atom, Expr, Node, Rule, Store, Sum};
pub(super) use change::Changes;
use change::{Rewriter, UNLIMITED};
pub(crate) use liveness::Liveness;
use pivots::Eviction;

/// Deeper values are carries or the like, which no pass could make shallow.
const DEEPEST: u32 = 12;
/// The deepest form that is named whole.
const DEEPEST_FORM: u32 = 3;
/// So many layers of a threshold implementation can still be counted.
const PIPELINED: u32 = 3;
const MOST_CHANGES: usize = 32;
/// A cap on evictions, since two bits that need the same mask would take it from each other for ever.
const MOST_FORCED: usize = 4;
/// The zero flag and the carry.
const FLAGS: usize = 2;
/// A bit that is probably dead is rewritten only if that takes no more names than this.
const FEW_NAMES: usize = 12;
/// As many as a processor's registers and a gadget's stack hold.
const MOST_DOUBTFUL: usize = 1024;
/// A stored sum of more atoms is reason enough for a pass.
const LONG_SUM: usize = 512;

pub(crate) struct Renamed {
    /// For those roots that changed. None is inverted.
    pub images: HashMap<Expr, Expr>,
    /// Something that called for the pass is shallower, shorter or up to date now.
    pub has_helped: bool,
    /// No new bit is nested or stale any more.
    pub is_shallow: bool,
    /// Some sharing was uniform without any fresh mask, as in a threshold implementation.
    pub used_tables: bool,
    /// Guessing went wrong, or could not go on. The pass should be made again with a [`Liveness`].
    pub needs_liveness: bool,
}

/// A bit of the state.
struct Root {
    original: Expr,
    current: Expr,
    /// It may get a name: it is shallow enough, and live or else computed since the last pass.
    is_new: bool,
    /// It is live, or probably so.
    is_wanted: bool,
    /// It has been through a pass before. If it does not fit the new names, it is left behind until it is used.
    is_settled: bool,
    /// Its place in the order of how likely bits are to be live. `None` for one that is known to be dead.
    rank: Option<usize>,
    /// How deep its products were nested before the pass. Nesting that the pass makes is no reason to go on.
    nesting: u32,
}

/// A candidate for a name.
#[derive(Clone, Copy)]
struct Form {
    expr: Expr,
    /// It is an operand of a nested product, which the pass is for.
    is_urgent: bool,
    /// That of its bit.
    rank: usize,
    /// Its bit is probably live.
    is_wanted: bool,
}

type Held = HashMap<Atom, usize>;

struct Pass<'a> {
    store: &'a mut Store,
    /// The likeliest to be live come first.
    roots: Vec<Root>,
    /// Atoms that may not be replaced.
    pinned: Sum,
}

impl Store {
    /// A nested value that is nearly constant, such as a zero flag, is no share and would gain nothing from a name.
    fn is_renamable(&self, expr: Expr) -> bool {
        !self.usage[expr.sum_index()].is_passive
            && !self.is_shuffled(self.sum(expr))
            && match self.nesting(self.sum(expr)) {
                0..=2 => true,
                nesting => nesting <= DEEPEST && (3..=61).contains(&self.signature(expr).count_ones()),
            }
    }

    /// Whether values that have just been stored call for a pass: their products are nested deeper than
    /// `nesting`, or they are long, or were computed from stale bits. Each value is considered only once.
    /// With `has_flags`, a few biased bits are taken for a processor's flags.
    pub fn calls_for_renaming(&mut self, mut values: Vec<Expr>, nesting: u32, has_flags: bool) -> bool {
        values.retain(|&expr| {
            let usage = &mut self.usage[expr.sum_index()];
            if usage.stamp != 0 || usage.is_settled {
                return false;
            }
            self.names.stamps = self.names.stamps.saturating_add(1);
            usage.stamp = self.names.stamps;
            let sum = self.sum(expr);
            (self.nesting(sum) > nesting || sum.len() > LONG_SUM || self.is_stale(sum))
                && self.is_renamable(expr)
        });
        if has_flags && values.len() <= FLAGS {
            values.retain(|&expr| {
                let is_balanced = (22..=42).contains(&self.signature(expr).count_ones());
                self.usage[expr.sum_index()].is_passive = !is_balanced && self.nesting(self.sum(expr)) > 1;
                !self.usage[expr.sum_index()].is_passive
            });
        }
        !values.is_empty()
    }

    /// Whether too many new bits of a memory have been computed with to take them all for dead. A cipher that
    /// moves its state between two buffers leaves as many dead bits as live ones.
    pub fn is_hard_to_guess(&self, state: &[Expr]) -> bool {
        let is_doubtful = |bit: &&Expr| {
            let usage = self.usage[bit.sum_index()];
            usage.is_consumed && !usage.is_settled && self.sum(**bit).meets(&self.mask_holders)
        };
        self.allows_lookahead() && state.iter().filter(is_doubtful).count() > MOST_DOUBTFUL
    }

    /// The lookahead replaces each stored value by a variable. A table then has unrelated entries, and each load from it
    /// is expensive.
    pub fn allows_lookahead(&self) -> bool {
        !self.has_tables()
    }

    /// One pass over the bits of a `state`. The masks of `pinned` stay, and so do those inside look-ups, since
    /// the normal form of a table rests on them. With `eagerly`, truth tables are tried on any product.
    pub fn rename(
        &mut self,
        state: &[Expr],
        pinned: &[Expr],
        liveness: Option<&Liveness>,
        eagerly: bool,
    ) -> Renamed {
        let may_ask = liveness.is_none() && self.allows_lookahead();
        let mut pass = Pass::new(self, state, pinned, liveness);
        let before = pass.complexity();
        let mut needs_liveness = !pass.update() && may_ask;
        let (mut nesting, mut used_tables, mut forced) = (1, false, 0);
        for _ in 0..if needs_liveness { 0 } else { MOST_CHANGES } {
            let forms = pass.forms(nesting);
            let is_blocked = forms.iter().any(|form| form.is_urgent);
            // A pipeline with held inputs has a bounded depth and needs no names. A loop deepens in every round.
            let is_iterated = is_blocked
                && liveness.is_some()
                && pass.roots.iter().any(|root| root.is_new && root.nesting > PIPELINED);
            let tries_tables = nesting == 1 && (is_blocked || eagerly || used_tables);
            if pass.name_by_pivots(&forms, Eviction::None) || tries_tables && pass.name_operands(&forms) {
                nesting = 1;
            } else if tries_tables && let Some(plans) = pass.plan_components(&forms, is_iterated) {
                pass.name_components(plans);
                used_tables = true;
            } else if is_blocked
                && may_ask
                && (pass.could_evict(&forms) || tries_tables && pass.plan_components(&forms, true).is_some())
            {
                needs_liveness = true;
                break;
            } else if is_blocked
                && liveness.is_some()
                && forced < MOST_FORCED
                && pass.name_by_pivots(&forms, Eviction::Urgent)
            {
                (nesting, forced) = (1, forced + 1);
            } else if is_blocked && nesting < DEEPEST_FORM && !pass.store.is_halted() {
                nesting += 1;
            } else {
                break;
            }
        }
        // Names would hide how an index is related to the bits that select its byte from a word.
        if !needs_liveness && !pass.store.has_tables() {
            pass.name_plain_values();
        }
        let after = pass.complexity();
        let has_helped = after.iter().zip(before).any(|(&after, before)| after < before);
        let is_shallow = after[2] == 0 && (after[0] == 0 || pass.is_nested_by_indices());
        Renamed { images: pass.finish(), has_helped, is_shallow, used_tables, needs_liveness }
    }
}

impl<'a> Pass<'a> {
    fn new(store: &'a mut Store, state: &[Expr], pinned: &[Expr], liveness: Option<&Liveness>) -> Self {
        let mut state: Vec<Expr> =
            state.iter().filter(|bit| !bit.is_literal()).map(|bit| bit.plain()).collect();
        state.sort_unstable_by_key(|&bit| {
            let usage = store.usage[bit.sum_index()];
            (usage.is_consumed, Reverse(usage.stamp), bit)
        });
        state.dedup();
        // If the lookahead knows none of these bits, it has ended or diverged, and guessing is better.
        let liveness = liveness.filter(|liveness| state.iter().any(|&bit| liveness.is_live(store, bit)));
        let root = |(place, expr): (usize, Expr)| {
            let (usage, nesting) = (store.usage[expr.sum_index()], store.nesting(store.sum(expr)));
            let (is_new, is_wanted, rank) = match liveness.map(|liveness| liveness.is_live(store, expr)) {
                Some(is_live) => (is_live, is_live, is_live.then_some(0)),
                None => (!usage.is_settled, !usage.is_settled && !usage.is_consumed, Some(place)),
            };
            let rank = rank.filter(|_| !usage.is_passive);
            let [is_new, is_wanted] = [is_new, is_wanted].map(|holds| holds && store.is_renamable(expr));
            Root {
                original: expr,
                current: expr,
                is_new,
                is_wanted,
                is_settled: usage.is_settled,
                rank,
                nesting,
            }
        };
        let roots: Vec<Root> = state.into_iter().enumerate().map(root).collect();
        let mut pinned = Sum::union(pinned.iter().map(|&bit| store.sum(bit)));
        if store.has_tables() {
            let holders = roots.iter().flat_map(|root| store.sum(root.current).among(&store.mask_holders));
            let look_ups = holders.filter(|&atom| matches!(store.node(atom), Node::Table { .. }));
            pinned = pinned.or(&store.operand_atoms(look_ups));
        }
        pinned = pinned.or(&store.masked_cone(&pinned, 0, usize::MAX).unwrap_or_default());
        pinned = pinned.or(&store.testable_masks()).or(&store.order_masks());
        Self { store, roots, pinned }
    }

    /// Of the new live bits: how deep they are, how long, and how many are stale.
    fn complexity(&self) -> [usize; 3] {
        let sums = self
            .roots
            .iter()
            .filter(|root| root.is_wanted && !root.is_settled)
            .map(|root| self.store.sum(root.current));
        sums.fold([0; 3], |[depth, length, stale], sum| {
            let nesting = self.store.nesting(sum).saturating_sub(1) as usize;
            [depth + nesting, length + sum.len() / LONG_SUM, stale + usize::from(self.store.is_stale(sum))]
        })
    }

    /// Whether the new nested bits have no mask that could be replaced, like the carries of a table's address.
    fn is_nested_by_indices(&self) -> bool {
        let roots = self.roots.iter().filter(|root| root.is_wanted && !root.is_settled);
        let sums = roots.map(|root| self.store.sum(root.current));
        let nested = Sum::union(sums.filter(|sum| self.store.nesting(sum) > 1));
        let cone = self.store.masked_cone(&nested, 0, usize::MAX).unwrap_or_default();
        !self.store.has_secret(&nested) || cone.sift(&self.store.masks).without(&self.pinned).is_empty()
    }

    /// Brings the new bits into the present epoch and into normal form. Says whether that left the wanted ones
    /// as shallow as they were, which it does unless a live bit was taken for dead.
    fn update(&mut self) -> bool {
        let mut is_harmless = true;
        let mut new: Vec<&mut Root> =
            self.roots.iter_mut().filter(|root| root.is_new && !root.is_settled).collect();
        let mut exprs: Vec<(Expr, usize)> = new.iter().map(|root| (root.current, root.limit())).collect();
        self.store.update_all(&mut exprs);
        for (root, (expr, _)) in new.iter_mut().zip(exprs) {
            root.current = self.store.normalised_throughout(expr);
            let sum = self.store.sum(root.current);
            let before = std::mem::replace(&mut root.nesting, self.store.nesting(sum));
            is_harmless &= !root.is_wanted || root.nesting <= before && !self.store.is_stale(sum);
        }
        is_harmless
    }

    /// Those of at most this `nesting`, in the order in which they should get names.
    fn forms(&mut self, nesting: u32) -> Vec<Form> {
        let (mut forms, mut seen) = (Vec::new(), HashSet::new());
        let store = &mut *self.store;
        for (rank, root) in
            self.roots.iter().filter_map(|root| Some((root.rank.filter(|_| root.is_new)?, root)))
        {
            let mut stack = Vec::new();
            stack.extend((!store.is_stale(store.sum(root.current))).then_some((root.current, false)));
            while let Some((mut expr, is_operand)) = stack.pop() {
                let sum = store.sum(expr);
                let is_nested = |atom: &Atom| store.facts[atom.index()].nesting > nesting;
                let nested: Sum = sum.among(&store.mask_holders).filter(is_nested).collect();
                let is_urgent = is_operand && nested.is_empty() && sum.meets(&store.mask_holders);
                if !seen.insert((expr, is_urgent)) {
                    continue;
                }
                if !nested.is_empty() {
                    let operands = nested.atoms().flat_map(|atom| store.node(atom).operands());
                    stack.extend(
                        operands.map(|&operand| (operand, root.nesting > nesting && !root.is_settled)),
                    );
                    expr = store.expr_of(sum.without(&nested));
                }
                forms.extend(store.has_mask(store.sum(expr)).then_some(Form {
                    expr,
                    is_urgent,
                    rank,
                    is_wanted: root.is_wanted,
                }));
            }
        }
        forms.sort_by_key(|form| (!form.is_urgent, !store.sum(form.expr).meets(&store.mask_holders)));
        forms
    }

    /// The masks of the bits and `forms` that have just one, and would not be simple without it. Each with the
    /// best rank among those.
    fn held_masks(&self, forms: &[Form]) -> Held {
        let roots = self.roots.iter().filter_map(|root| Some((root.current, root.rank?)));
        let mut held = Held::new();
        for (expr, rank) in roots.chain(forms.iter().map(|form| (form.expr, form.rank))) {
            if let Some(mask) = self.store.only_mask(expr) {
                held.entry(mask).and_modify(|best| *best = rank.min(*best)).or_insert(rank);
            }
        }
        held
    }

    /// Gives up the simple bits whose masks are about to be taken. A key that was loaded into a cipher's state
    /// cannot stay simple along with it.
    fn displace(&mut self, masks: &Sum) {
        for root in &mut self.roots {
            if self.store.only_mask(root.current).is_some_and(|mask| masks.contains(mask)) {
                (root.is_new, root.is_wanted, root.rank) = (false, false, None);
                self.store.usage[root.original.sum_index()].is_passive = true;
            }
        }
    }

    /// Writes the state over the names of a change.
    fn rewrite(&mut self, mut rewriter: Rewriter) {
        let store = &mut *self.store;
        for root in &mut self.roots {
            let nesting = store.nesting(store.sum(root.current));
            let is_in_reach =
                nesting <= DEEPEST && store.first_death(store.sum(root.current)) >= store.epoch();
            if is_in_reach
                && let Some(image) = rewriter.image(store, root.current, root.limit())
                && store.nesting(store.sum(image))
                    <= (nesting + u32::from(root.is_wanted && !root.is_settled)).max(1)
            {
                root.current = image;
            }
        }
    }

    fn finish(self) -> HashMap<Expr, Expr> {
        let mut images = HashMap::new();
        for Root { original, current, .. } in self.roots {
            let old = self.store.usage[original.sum_index()];
            let usage = &mut self.store.usage[current.sum_index()];
            // Of two bits that have become one, the likelier to be live comes first.
            if !usage.is_settled {
                *usage = SumUsage { is_settled: true, ..old };
            }
            if current != original {
                let is_same = self.store.signature(current) == self.store.signature(original);
                assert!(is_same, "a renamed bit is another function");
                self.store.redirect(original, current);
                images.insert(original, current);
            }
        }
        images
    }
}

impl Root {
    fn limit(&self) -> usize {
        if self.is_wanted { UNLIMITED } else { FEW_NAMES }
    }
}

impl Store {
    fn only_mask(&self, expr: Expr) -> Option<Atom> {
        let sum = self.sum(expr);
        let mut masks = sum.among(&self.masks);
        masks.next().filter(|_| masks.next().is_none() && !sum.meets(&self.mask_holders))
    }

    /// Normalises the operands of nested products too, which may leave no nesting to remove.
    fn normalised_throughout(&mut self, expr: Expr) -> Expr {
        fn visit(store: &mut Store, expr: Expr, done: &mut HashMap<Expr, Expr>) -> Expr {
            if let Some(&normal) = done.get(&expr) {
                return normal;
            }
            let holders = store.sum(expr).among(&store.mask_holders);
            let nested: Vec<_> = holders.filter(|atom| store.facts[atom.index()].nesting > 1).collect();
            let mut terms = vec![expr];
            for atom in nested {
                let old = store.node(atom).operands().to_vec();
                let new: Vec<Expr> = old.iter().map(|&operand| visit(store, operand, done)).collect();
                if new != old {
                    terms.extend([store.alone(atom), store.reapply(atom, &new)]);
                }
            }
            let whole = if terms.len() > 1 { store.total(&terms) } else { expr };
            let normal = store.normalised(whole);
            done.insert(expr, normal);
            normal
        }
        match self.nesting(self.sum(expr)) {
            0..=1 => self.normalised(expr),
            2..=DEEPEST => visit(self, expr, &mut HashMap::new()),
            _ => expr,
        }
    }
}
