//! Finds the cheapest remedy of each pattern that is not secure.
//!
//! Each pattern tries a common list of candidates, by rising cost. At first that holds the single steps and the runs of
//! fillers. Where none works, or only a slow one, a pattern takes all steps together and drops those that it can. What
//! is left joins the list. A remedy counts only once its own vectors are proved, so the search can miss a cheaper one but
//! never give a wrong one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::catalogue::{ALU, Catalogue, Holding, LOAD, NOP};
use super::pattern::{LeakPattern, PatternKind};
use super::runner::{LeakSearch, VectorOutcome, VectorRunner};
use super::study::PatternStudy;
use super::vector::{RemedyStep, ShareWidth, TestVector};
use crate::base::error::{Result, bail};
use crate::base::progress::Progress;

/// A remedy that takes longer than this many nops is worth a search for several steps that are faster.
const SLOW: u64 = 4;

/// The cycles that each step adds on this core, for those that it can run.
#[derive(Default)]
pub(super) struct StepCosts(BTreeMap<RemedyStep, u64>);

impl StepCosts {
    /// Runs each step after the simplest place. A limit leaves some out.
    pub fn measure(runner: &VectorRunner, catalogue: &'static Catalogue) -> Result<Self> {
        let pattern = LeakPattern::alone(catalogue, &catalogue.sites[0]);
        let verify = |steps: &[RemedyStep]| {
            runner.verify(
                &TestVector { catalogue, pattern: &pattern, variant: 0, steps, width: ShareWidth::Whole },
                LeakSearch::FirstFailure,
            )
        };
        let mut costs = BTreeMap::new();
        let without = match verify(&[])? {
            None => return Ok(Self(costs)),
            Some(VectorOutcome::Secure { cycles }) => cycles,
            Some(outcome) => bail!(
                "the simplest test vector, which handles one share, is not proved on `{}`: {}",
                runner.core().profile.name,
                outcome.doubt().unwrap_or("it leaks".into())
            ),
        };
        for step in (0..catalogue.flushes.len()).map(RemedyStep::Flush).chain([RemedyStep::Wipe]) {
            if let Some(VectorOutcome::Secure { cycles }) = verify(&[step])? {
                costs.insert(step, cycles.saturating_sub(without).max(1));
            }
        }
        Ok(Self(costs))
    }

    /// `None` if the core or the pattern has no use for one of the steps.
    pub fn of(&self, study: &PatternStudy, steps: &[RemedyStep]) -> Option<u64> {
        let (vector, [a, b]) = (study.vector(0, &[]), &study.pattern.variants[0]);
        let needs_both = matches!(study.pattern.kind, PatternKind::Joint(joint) if joint.needs_both);
        let each = |count: usize, flush: usize| {
            Some(self.0.get(&RemedyStep::Flush(flush))? * count as u64).filter(|&cycles| cycles > 0)
        };
        let cost = |step: &RemedyStep| match step {
            RemedyStep::Separate => needs_both.then_some(0),
            _ if needs_both => None,
            RemedyStep::Clear => each(a.used_registers().count(), ALU),
            RemedyStep::LoadLate => each(vector.preload(b).len(), LOAD),
            RemedyStep::Wipe if a.holding != Holding::Word || study.is_pair() => None,
            _ => self.0.get(step).copied(),
        };
        steps.iter().map(cost).sum()
    }
}

/// The filler, if the steps only let time pass.
fn filler_of(steps: &[RemedyStep]) -> Option<usize> {
    [NOP, ALU].into_iter().find(|&flush| steps.iter().all(|&step| step == RemedyStep::Flush(flush)))
}

pub(super) struct RemedySearch<'a> {
    pub runner: &'a VectorRunner<'a>,
    pub costs: &'a StepCosts,
    pub reach: usize,
    pub progress: &'a dyn Progress,
}

impl RemedySearch<'_> {
    /// `studies` are those that need a remedy.
    pub fn run(&self, catalogue: &Catalogue, mut studies: Vec<&mut PatternStudy>) -> Result<()> {
        let flushes = (0..catalogue.flushes.len()).map(RemedyStep::Flush);
        let singles = flushes.chain([RemedyStep::Clear, RemedyStep::Wipe, RemedyStep::Separate]);
        let runs = (2..self.reach).flat_map(|count| [NOP, ALU].map(|it| vec![RemedyStep::Flush(it); count]));
        let mut candidates: BTreeSet<Vec<RemedyStep>> = singles.map(|step| vec![step]).chain(runs).collect();
        let mut is_searched = vec![false; studies.len()];
        let mut slow_kinds = BTreeSet::new();
        // Patterns of one component mostly have one remedy, so a few search for all. More do in each round.
        for searchers in (0..).map(|round| 2usize.saturating_pow(round)) {
            self.progress.stage("remedies", Some(studies.len() as u64));
            studies
                .par_iter_mut()
                .with_max_len(1)
                .try_for_each(|study| self.try_candidates(study, &candidates))?;
            let (mut chosen, mut counts) = (Vec::new(), BTreeMap::new());
            for (study, is_searched) in studies.iter_mut().zip(&mut is_searched).filter(|(_, done)| !**done) {
                let component = study.component().map(str::to_owned);
                *is_searched = match &study.remedy {
                    Some(steps) => {
                        self.is_slow(study, steps) && slow_kinds.insert((component, steps.clone()))
                    }
                    None => {
                        *counts.entry(component).and_modify(|count| *count += 1).or_insert(1) <= searchers
                    }
                };
                chosen.extend(is_searched.then_some(study));
            }
            if chosen.is_empty() {
                break;
            }
            let found: Result<Vec<_>> =
                chosen.into_par_iter().with_max_len(1).map(|study| self.prune_all_steps(study)).collect();
            candidates.extend(found?.into_iter().flatten());
        }
        Ok(())
    }

    fn is_slow(&self, study: &PatternStudy, steps: &[RemedyStep]) -> bool {
        self.costs.of(study, steps) > self.costs.of(study, &[RemedyStep::Flush(NOP)]).map(|nop| SLOW * nop)
    }

    fn try_candidates(&self, study: &mut PatternStudy, candidates: &BTreeSet<Vec<RemedyStep>>) -> Result<()> {
        // At one cost, waiting is better than a flush, and that is better than giving up a value.
        let ranked = candidates.iter().filter_map(|steps| {
            let destroys = steps.iter().any(|step| !matches!(step, RemedyStep::Flush(_)));
            Some(((self.costs.of(study, steps)?, filler_of(steps).is_none(), destroys, steps.len()), steps))
        });
        for (_, steps) in ranked.collect::<BTreeSet<_>>() {
            // A distance that is secure by itself is no remedy if a longer one leaks again.
            let is_too_short = filler_of(steps)
                .is_some_and(|it| study.is_pair() && study.end(it).is_none_or(|end| end > steps.len() + 1));
            if !is_too_short && study.is_mended_by(self.runner, steps)? {
                study.remedy = Some(steps.clone());
                break;
            }
        }
        self.progress.advance(1);
        Ok(())
    }

    /// Steps that mend the pattern, and of which none can be dropped.
    fn prune_all_steps(&self, study: &mut PatternStudy) -> Result<Option<Vec<RemedyStep>>> {
        let nop = RemedyStep::Flush(NOP);
        let flushes = (0..study.catalogue.flushes.len()).rev().map(RemedyStep::Flush);
        let all = [nop, RemedyStep::Clear, nop, RemedyStep::Wipe].into_iter().chain(flushes);
        let mut all: Vec<RemedyStep> = all.chain([nop, RemedyStep::LoadLate]).collect();
        all.retain(|&step| self.costs.of(study, &[step]).is_some());
        // A variant that the result does not mend takes part in the next attempt, so this ends.
        while !all.is_empty() && !study.is_cut && study.may_be_mended_by(self.runner, &all)? {
            let steps = self.prune(study, all.clone())?;
            if study.is_mended_by(self.runner, &steps)? {
                return Ok(Some(steps));
            }
        }
        Ok(None)
    }

    /// Drops the slowest step that is not needed, again and again.
    fn prune(&self, study: &mut PatternStudy, steps: Vec<RemedyStep>) -> Result<Vec<RemedyStep>> {
        let mut positions: Vec<usize> = (0..steps.len()).collect();
        positions.sort_by_key(|&at| Reverse(self.costs.of(study, &steps[at..=at])));
        for at in positions {
            let fewer = [&steps[..at], &steps[at + 1..]].concat();
            if !fewer.is_empty() && study.may_be_mended_by(self.runner, &fewer)? {
                return self.prune(study, fewer);
            }
        }
        Ok(steps)
    }
}
