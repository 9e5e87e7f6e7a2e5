//! Decides whether an expression is constant, and so whether two are the same function.
//!
//! Samples only ever show that an expression varies. That it is constant takes a proof: a truth table over a small cut,
//! or a decision diagram. Most expressions differ in their signatures, which costs nothing to see.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::{Bdd, Cut, Diagram, Expr, Lanes, Role, Store, Unfold};

/// How far the search for a small cut goes back.
const CUT_STEPS: usize = 192;
/// Cuts are tried at these ranks: most identities are local, and a wide table costs much more.
const QUICK_RANKS: [usize; 2] = [7, 10];
const THOROUGH_RANK: usize = 18;
const SAMPLE_WORDS: usize = 32;
const SAMPLE_STREAM: u64 = 1 << 48;
const BDD_STEPS: u64 = 200_000;
/// Two words, for a load that is not aligned.
const AWAITED_BITS: usize = 64;
const UNFOLDED_ATOMS: usize = 4_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Constancy {
    Constant(bool),
    Varies,
    /// The budget ran out.
    Undecided,
}

#[derive(Default)]
pub(super) struct Equalities {
    /// The first stored expression of each signature, inverted so that its concrete value is 0.
    by_signature: HashMap<u64, Expr>,
    replacements: HashMap<Expr, Expr>,
    /// What renaming has made of stored values, for logic that computes them again from inputs that are held.
    renamed: HashMap<Expr, Expr>,
    decided: HashMap<Expr, Constancy>,
    samples: Option<Lanes>,
    /// The latest bits that were looked up. No wire holds them until the core has picked their lane.
    pub awaited: VecDeque<Expr>,
}

impl Store {
    /// An earlier expression that is proved to be the same function, else `expr`.
    ///
    /// Called on what is stored, so that logic which undoes itself leaves no trace: a byte that a symbolic
    /// address put in some lane of the bus, and that the same address then selects.
    pub fn representative(&mut self, mut expr: Expr) -> Expr {
        while let Some(image) = self.equalities.renamed.get(&expr.plain()) {
            expr = image.inverted_if(expr.is_inverted());
        }
        // No small cut reaches through a block.
        if expr.is_literal() || !self.formulas.is_empty() && self.has_block(expr) {
            return expr;
        }
        let flip = self.concrete(expr);
        let expr = expr.inverted_if(flip);
        let signature = self.signature(expr);
        let earlier = match signature {
            0 => Expr::ZERO,
            _ => *self.equalities.by_signature.entry(signature).or_insert(expr),
        };
        if earlier == expr {
            return expr.inverted_if(flip);
        }
        if self.is_stale(self.sum(earlier)) {
            self.prefer(expr);
            return expr.inverted_if(flip);
        }
        if let Some(known) = self.equalities.replacements.get(&expr) {
            return known.inverted_if(flip);
        }
        let difference = self.add_up(expr, earlier);
        let chosen = if self.vanishes_on_a_cut(difference, &QUICK_RANKS) { earlier } else { expr };
        assert!(
            chosen == expr || !crate::base::self_check::is_on() || self.vanishes_on_samples(difference),
            "two different functions were merged"
        );
        self.equalities.replacements.insert(expr, chosen);
        chosen.inverted_if(flip)
    }

    /// The [`Self::representative`] of a bit that a load gave, which stays one across a collection.
    pub fn awaited(&mut self, bit: Expr) -> Expr {
        let bit = self.representative(bit);
        let awaited = &mut self.equalities.awaited;
        awaited.truncate(AWAITED_BITS - 1);
        awaited.push_front(bit);
        bit
    }

    /// `image` is the same function as `original`, and takes its place from now on. Neither is inverted.
    pub(super) fn redirect(&mut self, original: Expr, image: Expr) {
        self.equalities.renamed.remove(&image);
        self.equalities.renamed.insert(original, image);
        self.prefer(image);
    }

    /// Makes `expr` the representative of its function from now on.
    pub(super) fn prefer(&mut self, expr: Expr) {
        let expr = expr.inverted_if(self.concrete(expr));
        self.equalities.by_signature.insert(self.signature(expr), expr);
    }

    /// `true` is a proof that the expression is 0.
    pub(super) fn is_zero_by_table(&self, expr: Expr) -> bool {
        self.vanishes_on_a_cut(expr, &[QUICK_RANKS[1], THOROUGH_RANK])
    }

    /// Look-ups stay closed at first: a product may be older than they are and still belong to the identity.
    fn vanishes_on_a_cut(&self, expr: Expr, ranks: &[usize]) -> bool {
        let cuts = |opens_tables| Cut::deepest(self, expr, CUT_STEPS, ranks, opens_tables);
        let tries = if self.tables.is_empty() { &[true][..] } else { &[false, true] };
        tries.iter().copied().flat_map(cuts).any(|cut| cut.tabulate(self, &[expr])[0].is_zero())
    }

    pub fn constancy(&mut self, expr: Expr, effort: u64) -> Constancy {
        let value = self.concrete(expr);
        let zero = expr.inverted_if(value);
        if self.signature(zero) != 0 {
            return Constancy::Varies;
        }
        let known = if zero == Expr::ZERO {
            Some(&Constancy::Constant(false))
        } else {
            self.equalities.decided.get(&zero)
        };
        let answer = known.copied().unwrap_or_else(|| self.decide_zero(zero, effort));
        self.equalities.decided.insert(zero, answer);
        if answer == Constancy::Constant(false) { Constancy::Constant(value) } else { answer }
    }

    fn vanishes_on_samples(&mut self, expr: Expr) -> bool {
        let mut lanes = self.equalities.samples.take().unwrap_or_else(|| Lanes::new(SAMPLE_WORDS));
        // Names for plain values are not independent, so next to them only real values of the labels will do.
        let is_named = self.has_plain_name(self.sum(expr));
        let mut named = is_named.then(|| Lanes::new(SAMPLE_WORDS));
        let samples =
            named.as_mut().unwrap_or(&mut lanes).evaluate(self, self.sum(expr), |variable, word| {
                match is_named && variable.role != Role::Mask {
                    true => self.standard_values(variable)[word % super::PUBLIC_VALUES],
                    false => variable.noise(SAMPLE_STREAM + word as u64),
                }
            });
        self.equalities.samples = Some(lanes);
        samples.iter().all(|&word| word == u64::from(expr.is_inverted()).wrapping_neg())
    }

    /// An identity holds for any values of the names, but only values that occur together refute one.
    fn decide_zero(&mut self, expr: Expr, effort: u64) -> Constancy {
        if self.is_ranged(self.sum(expr)) {
            return self.decide_zero_in_range(expr, effort);
        }
        let is_coherent = self.is_coherent(self.sum(expr));
        let unfolded = |store: &Self, what| {
            let limit = UNFOLDED_ATOMS.saturating_mul(effort as usize);
            let Some((mut store, sums)) = store.unfolded(&[store.sum(expr)], what, limit) else {
                return Constancy::Undecided;
            };
            match sums[0].inverted_if(expr.is_inverted()) {
                Expr::ZERO => Constancy::Constant(false),
                unfolded => store.decide_zero(unfolded, effort),
            }
        };
        if !is_coherent {
            return unfolded(self, Unfold::Masks);
        }
        if self.is_hit_by_aiming(expr) || !self.vanishes_on_samples(expr) {
            return Constancy::Varies;
        }
        if self.is_zero_by_table(expr) {
            return Constancy::Constant(false);
        }
        match Bdd::of(self, &[self.sum(expr)], BDD_STEPS.saturating_mul(effort)) {
            Some((_, diagrams)) if matches!(diagrams[0], Diagram::FALSE | Diagram::TRUE) => {
                Constancy::Constant(false)
            }
            Some((mut bdd, diagrams)) if self.has_plain_name(self.sum(expr)) => {
                let concrete = |level: &Option<_>| {
                    let variable = self.as_variable((*level)?)?;
                    (variable.role != Role::Mask).then_some(variable.concrete)
                };
                match bdd.restrict(diagrams[0], &bdd.levels.iter().map(concrete).collect::<Vec<_>>()) {
                    Some(Diagram::FALSE | Diagram::TRUE) | None => unfolded(self, Unfold::Everything),
                    Some(_) => Constancy::Varies,
                }
            }
            Some(_) => Constancy::Varies,
            None => Constancy::Undecided,
        }
    }
}
