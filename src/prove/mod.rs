//! Is this set of expressions independent of the secrets? Knows no wires or cycles.
//!
//! A set is *secure* if, for each value of the publics, its joint distribution over the masks is the same under all
//! secrets. Each method is sound for one of three reasons:
//!
//! | Method | What it does to the question | May say |
//! | --- | --- | --- |
//! | [`eliminate`], [`substitute`] | Keeps the distribution, up to parts that are uniform and independent. | secure |
//! | Opening products, abstracting plain parts, [`view`], [`cases`], [`selectors`] | Gives the observer more, or more secrets to choose from. | secure |
//! | [`count`], [`few_variables`], decision diagrams ([`exact`]) | Computes the distribution. | secure, or a candidate |
//! | [`ranged`] | The same over masks that are uniform in a range, which all other methods take for publics. | secure, or a candidate |
//! | [`search`] | Samples it. | a candidate |
//!
//! They run from cheap to expensive: elimination, opening, sampling, substitution, counting. A candidate is only a
//! claim. [`check`] evaluates it with code of its own, and nothing else can say `leak`. A method that runs out of
//! steps says nothing, and if all do, the answer is `unknown`.

mod cases;
mod check;
mod count;
mod eliminate;
mod exact;
mod few_variables;
mod memo;
mod ranged;
mod samples;
mod search;
mod selectors;
mod substitute;
#[cfg(test)]
mod tests;
mod view;
mod witness;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::expr::{Atom, Expr, Rule, Store, Sum, Unfold, Variable};
use check::Checker;
use eliminate::{Combination, Rows};
pub(crate) use exact::CountingEffort;
use exact::Dependence;
use ranged::{FORGOTTEN, Histograms, Images, Nearness, RangedBudget, RangedProver};
use search::WitnessSearch;
use substitute::PlainParts;
pub(crate) use view::{ObserverView, RankedTerms, TermIndex};
use witness::Candidate;
pub(crate) use witness::{Distinguisher, Method, Scenario};

/// What the cheap methods count as in the work of a whole run, beyond elimination.
const NOMINAL_SEARCH_STEPS: u64 = 10_000;
const FEW_VARIABLES: usize = 16;
const UNFOLDED_ATOMS: usize = 6_000;
/// The reason for what only the exact methods could decide, once a run no longer uses them.
pub(crate) const BUDGET_SPENT: &str = "earlier probes used up the budget for exact counting";
const FAR_APART: &str = "it joins shares from rounds that lie far apart, with no fresh mask between them";
const UNCONFIRMED: &str = "counting found a dependence that is too large for the witness check";

/// What an observation may depend on.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    NoSecret,
    /// Any set of secret variables that this accepts. It must accept the subsets too.
    AtMost(&'a (dyn Fn(&[Variable]) -> bool + Sync)),
}

#[derive(Debug, Clone)]
pub(crate) enum Decision {
    Secure,
    Leak(Box<Distinguisher>),
    /// The limit that was hit.
    Unknown(String),
}

impl Decision {
    /// Goes on to another method if this is `Unknown`. The first reason stands.
    fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Unknown(_) => Some(next()).filter(|next| !matches!(next, Self::Unknown(_))).unwrap_or(self),
            decided => decided,
        }
    }
}

/// Its answers depend on the question alone: what it keeps between calls only saves time.
pub(crate) struct Prover {
    effort: u64,
    /// The statistical distance up to which a dependence passes.
    tolerance: Option<f64>,
    histograms: Histograms,
    images: Images,
    search: Mutex<WitnessSearch>,
    checker: Mutex<Checker>,
    lacked_history: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As [`Prover::proves`], for a set that is likely to fail: it gives up early.
pub(crate) fn proves_by_elimination(store: &Store, members: &[Expr]) -> bool {
    Rows::untracked(store, members).eliminate_briefly(store, Goal::NoSecret)
}

/// As [`Prover::proves`], by counting a small cone. Threshold implementations need it.
pub(crate) fn proves_by_counting(store: &Store, members: &[Expr]) -> bool {
    let mut rows = Rows::untracked(store, members);
    rows.eliminate(store, Goal::NoSecret)
        || rows.unmasked(store).next().is_none() && counts_small_cone(store, &rows)
}

/// In a cipher with fresh masks the last layers are enough, and the whole cone is far too large.
fn counts_small_cone(store: &Store, rows: &Rows) -> bool {
    let proves = |horizon| exact::proves_cheaply(store, rows, horizon);
    let is_small = store.masked_cone(&rows.atoms(), 0, exact::SMALL_CONE_ATOMS).is_some();
    is_small && proves(0) || substitute::horizons(store, rows).into_iter().any(proves)
}

/// Whether counting is sure to decide it.
fn has_few_variables(store: &Store, atoms: &Sum) -> bool {
    let cone = store.cone_within(atoms, exact::SMALL_CONE_ATOMS);
    cone.is_some_and(|cone| cone.atoms().filter_map(|atom| store.as_variable(atom)).count() <= FEW_VARIABLES)
}

/// Members whose XOR has a secret and no mask: the usual core of a leak.
pub(crate) fn unmasked_combination(store: &Store, members: &[Expr]) -> Option<Vec<Expr>> {
    let mut rows = Rows::tracked(store, members);
    rows.eliminate(store, Goal::NoSecret);
    let row = rows.unmasked(store).min_by_key(|row| row.origin.len())?;
    Some(row.members().map(|member| members[member]).collect())
}

impl Prover {
    /// `effort` multiplies the step budgets.
    pub fn new(effort: u64) -> Self {
        let (histograms, images, search, checker, lacked_history) = Default::default();
        Self { effort, tolerance: None, histograms, images, search, checker, lacked_history }
    }

    /// A set then also counts as secure if no two secrets give it distributions further apart than `tolerance`.
    pub fn tolerating(self, tolerance: Option<f64>) -> Self {
        Self { tolerance, ..self }
    }

    fn ranged<'a>(&'a self, store: &'a Store, budget: RangedBudget) -> RangedProver<'a> {
        RangedProver { store, histograms: &self.histograms, images: &self.images, budget }
    }

    /// The quick, incomplete test: `true` is a proof, `false` says nothing.
    pub fn proves(&self, store: &Store, members: &[Expr], goal: Goal) -> bool {
        let mut rows = Rows::untracked(store, members);
        if matches!(goal, Goal::NoSecret) && rows.0.iter().any(|row| store.is_shuffled(&row.sum)) {
            // Opening a selection would show all that it selects from.
            return rows.meet(store, goal) || cases::proves(store, &rows);
        }
        if !matches!(goal, Goal::NoSecret) {
            return rows.prove_by_opening(store, goal);
        }
        let ranged = self.ranged(store, RangedBudget::QUICK);
        rows.eliminate_briefly(store, goal)
            || rows.0.len() <= selectors::FEW_ROWS && selectors::proves(store, &rows)
            || rows.clone().prove_by_opening(store, goal)
            || rows.is_ranged(store) && ranged.refute(&rows).is_none() && ranged.proves(&rows)
            || rows.unmasked(store).next().is_none() && few_variables::proves(store, &rows)
    }

    pub fn has_tolerance(&self) -> bool {
        self.tolerance.is_some()
    }

    /// `true` is a proof that the set is within the tolerance, because its masks are nearly uniform.
    pub fn tolerates(&self, store: &Store, members: &[Expr]) -> bool {
        let is_within = self.tolerance.is_some_and(|tolerance| {
            let mut rows = Rows::untracked(store, members);
            rows.eliminate(store, Goal::NoSecret);
            self.ranged(store, RangedBudget::for_bounds(self.effort)).has_even_masks(&rows, tolerance)
        });
        store.count(Rule::Tolerated, is_within.into());
        is_within
    }

    /// Measures a dependence that may be faint enough to pass.
    fn tolerate(
        &self,
        store: &Store,
        members: &[Expr],
        goal: Goal,
        budget: RangedBudget,
        decision: Decision,
    ) -> Decision {
        let (Some(tolerance), Goal::NoSecret) = (self.tolerance, goal) else { return decision };
        let is_wide = |witness: &Distinguisher| match witness.method {
            Method::Exact => witness.distance.unwrap_or(witness.gap) > tolerance,
            // The true gap is more than half of a sampled one, but for a chance of 2^-26.
            Method::Sampled(_) => witness.gap / 2.0 > tolerance,
        };
        if matches!(&decision, Decision::Leak(witness) if is_wide(witness))
            || matches!(decision, Decision::Secure)
        {
            return decision;
        }
        if self.tolerates(store, members) {
            return Decision::Secure;
        }
        let mut rows = Rows::tracked(store, members);
        rows.eliminate(store, goal);
        match self.ranged(store, budget).nearness(&rows, tolerance) {
            Nearness::AtMost(distance) if distance <= tolerance => {
                store.count(Rule::Tolerated, 1);
                Decision::Secure
            }
            Nearness::AtMost(distance) => Decision::Unknown(format!(
                "no two secrets were found that lie further apart than the tolerance, but the bound that was proved is 2^{:.1}",
                distance.log2()
            )),
            Nearness::Beyond(decision) => decision,
        }
    }

    /// Call it when the store has been collected.
    pub fn forget(&self) {
        *lock(&self.search) = WitnessSearch::default();
        *lock(&self.checker) = Checker::default();
    }

    /// With the cheap methods only. `members` must not be inverted.
    pub fn decide_quickly(&self, store: &Store, members: &[Expr], goal: Goal) -> Option<Decision> {
        let decision = self.try_quickly(store, members, goal).ok()?;
        let decision = self.tolerate(store, members, goal, RangedBudget::QUICK, decision);
        Some(decision).filter(|decision| !matches!(decision, Decision::Unknown(_)))
    }

    /// The error holds what elimination left.
    fn try_quickly(&self, store: &Store, members: &[Expr], goal: Goal) -> Result<Decision, Rows> {
        let mut rows = Rows::tracked(store, members);
        if rows.eliminate(store, goal) {
            return Ok(Decision::Secure);
        }
        store.spend(NOMINAL_SEARCH_STEPS);
        let is_ranged = rows.is_ranged(store);
        let mut uniform = std::borrow::Cow::Borrowed(&rows);
        if is_ranged {
            uniform.to_mut().0.retain(|row| !store.is_ranged(&row.sum));
        }
        let refute = |find: fn(&mut WitnessSearch, &Store, &Rows) -> Option<Candidate>| {
            let candidate =
                matches!(goal, Goal::NoSecret).then(|| find(&mut lock(&self.search), store, &uniform))??;
            self.confirm(store, members, candidate).map(Decision::Leak)
        };
        let in_range = || {
            let decision = is_ranged.then(|| self.ranged(store, RangedBudget::QUICK).decide(&rows, goal));
            decision.filter(|decision| !matches!(decision, Decision::Unknown(_)))
        };
        let by_cases = || {
            matches!(goal, Goal::NoSecret) && (cases::proves(store, &rows) || selectors::proves(store, &rows))
        };
        let decision = refute(WitnessSearch::unmasked)
            .or_else(|| by_cases().then_some(Decision::Secure))
            .or_else(|| rows.clone().prove_by_opening(store, goal).then_some(Decision::Secure))
            .or_else(|| refute(WitnessSearch::quick))
            .or_else(in_range);
        decision.ok_or(rows)
    }

    /// In the check mode, looks for a witness against a set that was proved free of secrets.
    pub fn audit(&self, store: &Store, members: &[Expr]) {
        assert!(
            !(crate::base::self_check::is_on()
                && self.tolerance.is_none()
                && self.has_plain_witness(store, members)),
            "a set that was proved secure has a witness"
        );
    }

    /// The quick search finds only wide gaps, and the least effort confirms those.
    fn has_plain_witness(&self, store: &Store, members: &[Expr]) -> bool {
        let rows = Rows::tracked(store, members);
        if rows.is_ranged(store) {
            return self.ranged(store, RangedBudget::QUICK).refute(&rows).is_some();
        }
        let candidate = lock(&self.search).quick(store, &rows);
        candidate.and_then(|candidate| lock(&self.checker).confirm(store, members, candidate, 0)).is_some()
    }

    fn confirm(&self, store: &Store, members: &[Expr], candidate: Candidate) -> Option<Box<Distinguisher>> {
        lock(&self.checker).confirm(store, members, candidate, self.effort).map(Box::new)
    }

    /// `members` must not be inverted.
    pub fn decide(&self, store: &Store, members: &[Expr], goal: Goal) -> Decision {
        self.decide_with(store, members, goal, CountingEffort::Full)
    }

    pub fn decide_with(
        &self,
        store: &Store,
        members: &[Expr],
        goal: Goal,
        counting: CountingEffort,
    ) -> Decision {
        let decision = self
            .try_quickly(store, members, goal)
            .unwrap_or_else(|rows| self.decide_slowly(store, members, rows, goal, counting));
        let decision =
            self.tolerate(store, members, goal, RangedBudget::new(counting, self.effort), decision);
        if matches!(&decision, Decision::Unknown(reason) if reason == FORGOTTEN) {
            self.lacked_history.store(true, Ordering::Relaxed);
        }
        decision
    }

    /// Whether a question about numbers modulo q stayed undecided because a collection had dropped a part of its past.
    pub fn has_lacked_history(&self) -> bool {
        self.lacked_history.load(Ordering::Relaxed)
    }

    /// `rows` are what elimination left of `members`.
    fn decide_slowly(
        &self,
        store: &Store,
        members: &[Expr],
        rows: Rows,
        goal: Goal,
        counting: CountingEffort,
    ) -> Decision {
        let (is_coherent, is_probing) = (rows.is_coherent(store), matches!(goal, Goal::NoSecret));
        if is_coherent && is_probing && counts_small_cone(store, &rows) {
            return Decision::Secure;
        }
        // The methods below would take a ranged mask for a public, and could refute by a value of it.
        if rows.is_ranged(store) {
            return self.ranged(store, RangedBudget::new(counting, self.effort)).decide(&rows, goal);
        }
        let sums: Vec<&Sum> = rows.0.iter().map(|row| &row.sum).collect();
        let unfold = |what| store.unfolded(&sums, what, UNFOLDED_ATOMS.saturating_mul(self.effort as usize));
        let ask = |unfolded: &(Store, Vec<Expr>), counting| {
            self.decide_unfolded(store, &rows, unfolded, goal, counting)
        };
        let over_names = |counting| match is_coherent {
            true => self.decide_exactly(store, members, &rows, goal, counting),
            false => {
                unfold(Unfold::Masks).map_or(Decision::Unknown(FAR_APART.into()), |it| ask(&it, counting))
            }
        };
        // Names mostly make a question smaller, but they hide how plain values are related.
        let Some(whole) = (store.epoch() > 0 || store.has_plain_name(&rows.atoms()))
            .then(|| unfold(Unfold::Everything))
            .flatten()
        else {
            return over_names(counting);
        };
        if has_few_variables(&whole.0, &Sum::union(whole.1.iter().map(|&member| whole.0.sum(member)))) {
            return ask(&whole, counting);
        }
        let decision = over_names(CountingEffort::Brief).or_else(|| ask(&whole, counting));
        if counting == CountingEffort::Brief { decision } else { decision.or_else(|| over_names(counting)) }
    }

    /// Asks about `rows` in a store in which definitions have taken the place of names.
    fn decide_unfolded(
        &self,
        store: &Store,
        rows: &Rows,
        (unfolded, members): &(Store, Vec<Expr>),
        goal: Goal,
        counting: CountingEffort,
    ) -> Decision {
        let mut decision = Self::new(self.effort).decide_with(unfolded, members, goal, counting);
        store.spend(unfolded.steps());
        store.count(Rule::Unfolded, usize::from(!matches!(decision, Decision::Unknown(_))));
        if let Decision::Leak(witness) = &mut decision {
            for parity in &mut witness.event {
                let origin = Sum::total(parity.members.iter().map(|&row| &rows.0[row].origin));
                parity.members = origin.atoms().map(Atom::index).collect();
            }
        }
        decision
    }

    /// `rows` are what elimination left of `members`, and coherent.
    fn decide_exactly(
        &self,
        store: &Store,
        members: &[Expr],
        rows: &Rows,
        goal: Goal,
        counting: CountingEffort,
    ) -> Decision {
        let confirm = |candidate: Candidate| self.confirm(store, members, candidate);
        let probing = matches!(goal, Goal::NoSecret);
        let count = |unmasked| match exact::decide(store, rows, goal, unmasked, counting, self.effort) {
            Dependence::Allowed => Decision::Secure,
            Dependence::Forbidden(candidates) => {
                let confirmed = candidates.into_iter().map(|candidate| {
                    let sharper = search::between(store, rows, &candidate.scenarios, self.effort);
                    sharper.and_then(confirm).or_else(|| confirm(candidate))
                });
                let witness = confirmed.collect::<Option<Vec<_>>>().and_then(|mut witnesses| witnesses.pop());
                witness.map_or_else(|| Decision::Unknown(UNCONFIRMED.into()), Decision::Leak)
            }
            Dependence::TooLarge(limit) => Decision::Unknown(limit),
        };
        // Counting over plain names would know no more of them than it does of stand-ins.
        let is_named = store.has_plain_name(&rows.atoms());
        // Stand-ins may be more than the variables that they hide.
        if !is_named && has_few_variables(store, &rows.atoms()) {
            return count(PlainParts::Keep);
        }
        let limit = match count(if probing { PlainParts::Abstract(0) } else { PlainParts::Keep }) {
            Decision::Unknown(_) if probing && !is_named => count(PlainParts::Keep),
            decision => decision,
        };
        let Decision::Unknown(limit) = limit else { return limit };
        let sampled = probing.then(|| search::thorough(store, rows, self.effort)).flatten().and_then(confirm);
        sampled.map_or(Decision::Unknown(limit), Decision::Leak)
    }
}
