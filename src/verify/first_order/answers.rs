//! Asks the prover about sets of expressions, and keeps its answers: most sets are seen in several cycles.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::expr::{Expr, Store};
use crate::prove::{self, Decision, Goal, Prover};

/// Fewer questions are not worth a second thread.
const PARALLEL_FROM: usize = 16;
/// A cache is cleared when it holds this many expressions.
const CACHED_MEMBERS: usize = 1 << 21;

/// By sorted set of expressions.
struct AnswerCache<T> {
    answers: HashMap<Vec<Expr>, T>,
    members: usize,
}

impl<T> AnswerCache<T> {
    fn new() -> Self {
        Self { answers: HashMap::new(), members: 0 }
    }

    fn insert(&mut self, members: Vec<Expr>, answer: T) {
        self.members += members.len() + 8;
        if self.members > CACHED_MEMBERS {
            *self = Self::new();
        }
        self.answers.insert(members, answer);
    }
}

fn proves(prover: &Prover, store: &Store, bound: &[Expr]) -> bool {
    prover.proves(store, bound, Goal::NoSecret) || prover.tolerates(store, bound)
}

pub(super) struct Answers<'a> {
    prover: &'a Prover,
    /// Of bounds. `false` says nothing about the probes under one.
    proofs: AnswerCache<bool>,
    /// Of what single probes see.
    decisions: AnswerCache<Decision>,
}

impl<'a> Answers<'a> {
    pub fn new(prover: &'a Prover) -> Self {
        Self { prover, proofs: AnswerCache::new(), decisions: AnswerCache::new() }
    }

    /// `true` is a proof that the bound is secure.
    pub fn holds(&mut self, store: &Store, bound: Vec<Expr>) -> bool {
        if let Some(&known) = self.proofs.answers.get(&bound) {
            return known;
        }
        let proved = proves(self.prover, store, &bound);
        self.record_proof(store, bound, proved)
    }

    /// `true` is a proof of each of the bounds. Under a tolerance there is none, since their distances would add up.
    pub fn hold_exactly(&mut self, store: &Store, bounds: Vec<Vec<Expr>>) -> bool {
        !self.prover.has_tolerance() && bounds.into_iter().all(|bound| self.holds(store, bound))
    }

    /// Works out on all threads what [`Self::holds`] is about to be asked.
    pub fn prove_in_parallel(&mut self, store: &Store, bounds: impl ExactSizeIterator<Item = Vec<Expr>>) {
        if bounds.len() >= PARALLEL_FROM {
            let new: Vec<Vec<Expr>> =
                bounds.filter(|bound| !self.proofs.answers.contains_key(bound)).collect();
            if new.len() >= PARALLEL_FROM {
                let prover = self.prover;
                self.prove_all(store, new, |bound| proves(prover, store, bound));
            }
        }
    }

    /// Says for each bound whether counting proves it.
    pub fn count(&mut self, store: &Store, bounds: Vec<Vec<Expr>>) -> Vec<bool> {
        self.prove_all(store, bounds, |bound| prove::proves_by_counting(store, bound))
    }

    fn prove_all(
        &mut self,
        store: &Store,
        bounds: Vec<Vec<Expr>>,
        proves: impl Fn(&[Expr]) -> bool + Sync,
    ) -> Vec<bool> {
        let answers: Vec<bool> = bounds.par_iter().map(|bound| proves(bound)).collect();
        bounds
            .into_iter()
            .zip(answers)
            .map(|(bound, proved)| self.record_proof(store, bound, proved))
            .collect()
    }

    fn record_proof(&mut self, store: &Store, bound: Vec<Expr>, proved: bool) -> bool {
        if proved {
            self.prover.audit(store, &bound);
        }
        self.proofs.insert(bound, proved);
        proved
    }

    /// What was recorded, or else what the cheap methods give.
    pub fn decide_quickly(&self, store: &Store, members: &[Expr]) -> Option<Decision> {
        let known = self.decisions.answers.get(members).cloned();
        known.or_else(|| self.prover.decide_quickly(store, members, Goal::NoSecret))
    }

    pub fn record(&mut self, members: Vec<Expr>, decision: Decision) {
        self.decisions.insert(members, decision);
    }
}
