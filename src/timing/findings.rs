//! What the runs so far have shown.

use std::cmp::Reverse;
use std::mem::discriminant;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};

use super::batch::LaneOutcome;
use super::group::SecretTrials;
use super::mutate::Mutant;
use super::space::{Space, TestInput};
use crate::base::lanes::LANES;
use crate::run::Termination;

/// So many groups stay for their classes, and so many in all.
const LEADERS: usize = 3;
const MOST_GROUPS: usize = 16;
/// How many generations a group gets to catch up.
const CREDIT: u32 = 4;

/// The runs that ended badly in one way.
pub(super) struct Failures {
    pub runs: u64,
    pub example: TestInput,
    pub outcome: LaneOutcome,
}

#[derive(Default)]
pub(super) struct Measurements {
    /// The one with the most classes comes first.
    pub groups: Vec<SecretTrials>,
    features: HashSet<u32>,
    most_classes: usize,
    pub last_class_at: Option<Instant>,
    /// The lowest and the highest count under any public input.
    pub extremes: Option<(u64, u64)>,
    /// The most cycles that a finished run took, inside its window or not.
    pub longest: Option<u64>,
    pub failures: Vec<Failures>,
    /// Some of the inputs that were given up early.
    pub stragglers: Vec<TestInput>,
}

impl Measurements {
    /// No two runs differed, and none failed.
    pub fn is_uniform(&self) -> bool {
        self.failures.is_empty() && self.extremes.is_none_or(|(lowest, highest)| lowest == highest)
    }

    pub fn has_leak(&self) -> bool {
        self.most_classes > 1
    }

    /// Takes in the runs of a generation. Says whether they found another class or a new path.
    pub fn absorb(
        &mut self,
        space: &Space,
        epsilon: u64,
        runs: impl Iterator<Item = (Mutant, LaneOutcome)>,
    ) -> bool {
        let contexts = self.groups.iter().map(|group| space.context(&group.latest().input).to_vec());
        let mut positions: HashMap<Vec<u8>, usize> = contexts.zip(0..).collect();
        let (known_features, old_groups) = (self.features.len(), self.groups.len());
        let widest = self.groups.iter().map(SecretTrials::span).max().unwrap_or(0);
        self.groups.iter_mut().for_each(|group| group.credit = group.credit.saturating_sub(1));
        let mut last = None;
        for (mut mutant, outcome) in runs {
            let Some(cycles) = outcome.count() else {
                self.fail(mutant.input, outcome);
                continue;
            };
            mutant.hot = outcome.last_read.or(mutant.hot);
            let (lowest, highest) = self.extremes.unwrap_or((cycles, cycles));
            self.extremes = Some((lowest.min(cycles), highest.max(cycles)));
            self.longest = self.longest.max(Some(outcome.elapsed));
            let position = *positions.entry_ref(space.context(&mutant.input)).or_insert(self.groups.len());
            self.groups.resize_with(self.groups.len().max(position + 1), SecretTrials::default);
            let (group, known) = (&mut self.groups[position], self.features.len());
            if group.add(&mutant, cycles, &outcome.features) {
                self.features.extend(&outcome.features);
                if position < old_groups || self.features.len() > known || group.span() > widest {
                    group.credit = CREDIT;
                }
            }
            last = Some(position);
        }
        let more_classes = self.rank(epsilon, last);
        self.last_class_at = self.last_class_at.max(more_classes.then(Instant::now));
        more_classes || self.features.len() > known_features
    }

    /// Says whether the best group has more classes than before. The `last` one to get a run stays, since an
    /// enumeration is in the middle of it.
    fn rank(&mut self, epsilon: u64, last: Option<usize>) -> bool {
        let numbered = self.groups.drain(..).enumerate();
        let mut ranked: Vec<_> =
            numbered.map(|(at, group)| (group.classes(epsilon).len(), at, group)).collect();
        ranked.sort_by_key(|(classes, ..)| Reverse(*classes));
        let most = ranked.first().map_or(0, |(classes, ..)| *classes);
        for (_, position, group) in ranked {
            let kept = self.groups.len();
            if kept < LEADERS || kept < MOST_GROUPS && group.credit > 0 || Some(position) == last {
                self.groups.push(group);
            }
        }
        std::mem::replace(&mut self.most_classes, most) < most
    }

    fn fail(&mut self, input: TestInput, outcome: LaneOutcome) {
        if outcome.end == Termination::Endless
            && self.stragglers.len() < LANES
            && !self.stragglers.contains(&input)
        {
            self.stragglers.push(input.clone());
        }
        match self.failures.iter_mut().find(|it| discriminant(&it.outcome.end) == discriminant(&outcome.end))
        {
            Some(known) if outcome.end == Termination::Endless && outcome.elapsed > known.outcome.elapsed => {
                *known = Failures { runs: known.runs + 1, example: input, outcome };
            }
            Some(known) => known.runs += 1,
            None => self.failures.push(Failures { runs: 1, example: input, outcome }),
        }
    }

    /// Takes out the record of the runs that were given up, before some of them are tried again.
    pub fn take_endless(&mut self) -> Option<Failures> {
        self.failures.extract_if(.., |it| it.outcome.end == Termination::Endless).next()
    }

    /// Where all `retried` inputs have ended, the rest of the `earlier` ones were only slow as well.
    pub fn restore_endless(&mut self, earlier: Option<Failures>, retried: u64, cut_short: bool) {
        match (self.failures.iter_mut().find(|it| it.outcome.end == Termination::Endless), earlier) {
            (Some(now), Some(earlier)) => now.runs += earlier.runs.saturating_sub(retried),
            (None, earlier) => self.failures.extend(earlier.filter(|_| cut_short)),
            (Some(_), None) => {}
        }
    }
}
