//! Works through families of probe sets: proves large sets at once, and splits only where that fails.

use hashbrown::HashSet;

use super::family::{Family, ItemNumber, SimulatorInputs};
use super::pool::{Detail, Pool};
use crate::expr::{Expr, Store, Variable};
use crate::leakage::Observation;
use crate::policy::Notion;
use crate::prove::{BUDGET_SPENT, Decision, Goal, ObserverView, Prover, RankedTerms, TermIndex};
use crate::run::Labels;

/// A turn ends after this many steps, so that the threads stay evenly loaded and limits are noticed.
const STEPS_PER_TASK: u64 = 400_000;
const STEPS_PER_HARD_SET: u64 = 4_000;

/// The pool's items in the form that [`ObserverView`] takes.
pub(super) struct Compiled {
    terms: RankedTerms,
    entries: Vec<Vec<TermIndex>>,
}

impl Compiled {
    pub fn new(store: &Store, pool: &Pool, notion: Notion) -> Self {
        let members = pool.items.iter().flat_map(|item| item.seen.members.iter().copied());
        let terms = RankedTerms::new(store, members, notion != Notion::Probing);
        let entries = pool.items.iter().map(|item| terms.entries(&item.seen.members)).collect();
        Self { terms, entries }
    }

    pub fn view(&self) -> ObserverView<'_> {
        ObserverView::new(&self.terms)
    }
}

/// A set of probes that was not proved.
pub(super) struct Failure {
    pub set: Vec<ItemNumber>,
    pub allowance: SimulatorInputs,
    pub seen: Observation,
    pub decision: Decision,
}

/// What is left of a family after some work on it.
#[derive(Default)]
pub(super) struct Worklist {
    pub open: Vec<Family>,
    /// Their first choice is one bound, whose probes are not known yet.
    pub blocked: Vec<Family>,
    pub failures: Vec<Failure>,
}

pub(super) struct TupleSearch<'a> {
    pub store: &'a Store,
    pub labels: &'a Labels,
    pub pool: &'a Pool,
    pub compiled: &'a Compiled,
    pub prover: &'a Prover,
    pub notion: Notion,
    pub order: usize,
    pub set_aside: &'a HashSet<ItemNumber>,
    /// Whether the exact methods may still be used.
    pub thorough: bool,
}

impl TupleSearch<'_> {
    /// Whether the simulator may have the input shares that are these groups of variables.
    fn allows(&self, allowance: &SimulatorInputs, groups: &[u32]) -> bool {
        let mut shares: Vec<(usize, usize)> =
            groups.iter().filter_map(|&group| self.labels.groups[group as usize].share).collect();
        if self.notion == Notion::Pini {
            shares.retain(|(_, index)| !allowance.output_indices.contains(index));
            shares.iter_mut().for_each(|(sharing, _)| *sharing = 0);
        }
        shares.sort_unstable();
        shares.dedup();
        shares.chunk_by(|a, b| a.0 == b.0).all(|of_one| of_one.len() <= allowance.internal_probes)
    }

    fn learn(&self, view: &mut ObserverView, allowance: &SimulatorInputs, item: ItemNumber) -> bool {
        view.learn(&self.compiled.entries[item], &|groups| self.allows(allowance, groups))
    }

    /// The parts of a family that one large set leaves. `None` if not even its first set is proved.
    pub fn split(&self, view: &mut ObserverView, family: &Family) -> Option<Vec<Family>> {
        view.forget();
        let mut learn = |item| self.learn(view, &family.allowance, item);
        family.first_set().into_iter().all(&mut learn).then(|| family.beyond(learn))
    }

    pub fn work_on(&self, view: &mut ObserverView, family: Family) -> Worklist {
        let mut worklist = Worklist { open: vec![family], ..Worklist::default() };
        view.steps = 0;
        while view.steps < STEPS_PER_TASK
            && worklist.failures.is_empty()
            && let Some(family) = worklist.open.pop()
        {
            match self.split(view, &family) {
                Some(parts) => worklist.open.extend(parts),
                None => self.settle_first_set(view, family, &mut worklist),
            }
        }
        worklist
    }

    fn settle_first_set(&self, view: &mut ObserverView, family: Family, worklist: &mut Worklist) {
        let (set, items) = (family.first_set(), &self.pool.items);
        if let Some(&item) = set.iter().find(|item| self.set_aside.contains(*item)) {
            let [_, without] = family.around(item);
            return worklist.open.extend(without);
        }
        view.steps += STEPS_PER_HARD_SET;
        let members = set.iter().flat_map(|&item| items[item].seen.members.iter().copied());
        let seen = Observation {
            doubtful: set.iter().any(|&item| items[item].seen.doubtful),
            rests_on_public: set.iter().any(|&item| items[item].seen.rests_on_public),
            ..Observation::of(members)
        };
        let accepts = |variables: &[Variable]| {
            self.allows(
                &family.allowance,
                &variables.iter().map(|variable| variable.label).collect::<Vec<_>>(),
            )
        };
        let goal = if self.notion == Notion::Probing { Goal::NoSecret } else { Goal::AtMost(&accepts) };
        let bounds = set.iter().copied().filter(|&item| !matches!(items[item].detail, Detail::Probe(_)));
        let weakest = bounds.max_by_key(|&item| {
            view.forget();
            (!self.learn(view, &family.allowance, item), items[item].seen.members.len())
        });
        let decision = match weakest {
            Some(_) if self.prover.proves(self.store, &seen.members, goal) => Decision::Secure,
            Some(bound) => {
                let [with, without] = family.around(bound);
                worklist.open.extend(without);
                with.into_iter().for_each(|with| self.refine(with, worklist));
                return;
            }
            None => self.decide(&seen.members, goal),
        };
        worklist.open.extend(family.beyond(|_| false));
        if !matches!(decision, Decision::Secure) {
            worklist.failures.push(Failure { set, allowance: family.allowance, seen, decision });
        }
    }

    fn decide(&self, members: &[Expr], goal: Goal) -> Decision {
        match self.thorough {
            true => self.prover.decide(self.store, members, goal),
            false => self
                .prover
                .decide_quickly(self.store, members, goal)
                .unwrap_or_else(|| Decision::Unknown(BUDGET_SPENT.into())),
        }
    }

    /// `family` has one bound as its first choice.
    pub fn refine(&self, family: Family, worklist: &mut Worklist) {
        match &self.pool.items[family.choices[0].items[0]].detail {
            Detail::Bound { .. } => worklist.blocked.push(family),
            Detail::Refined(probes) => worklist.open.extend(family.refined(probes, self.order)),
            Detail::Probe(_) => worklist.open.push(family),
        }
    }
}
