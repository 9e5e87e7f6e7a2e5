//! The vectors of one pattern: at which distances it leaks, and what ends that.

use std::collections::BTreeSet;

use super::catalogue::{ALU, Catalogue, NOP};
use super::pattern::{LeakPattern, PatternKind};
use super::runner::{LeakSearch, Meeting, VectorOutcome, VectorRunner};
use super::vector::{RemedyStep, ShareWidth, TestVector};
use crate::base::error::Result;
use crate::report::Verdict;

/// A vector that was verified.
pub(super) struct VectorTrial {
    pub variant: usize,
    pub steps: Vec<RemedyStep>,
    pub width: ShareWidth,
    pub outcome: VectorOutcome,
}

pub(super) struct PatternStudy {
    pub catalogue: &'static Catalogue,
    pub pattern: LeakPattern,
    /// First those of the survey, by filler and then by distance. The rest were tried as remedies.
    pub trials: Vec<VectorTrial>,
    surveyed: usize,
    /// No limit cut the survey short.
    pub is_surveyed: bool,
    /// A limit kept a vector from being verified.
    pub is_cut: bool,
    /// Proved for each variant.
    pub remedy: Option<Vec<RemedyStep>>,
}

fn fillers(flush: usize, count: usize) -> Vec<RemedyStep> {
    vec![RemedyStep::Flush(flush); count]
}

impl PatternStudy {
    /// Tries each variant, and a pair at each distance up to `reach`: with nops between and, if any of that fails, with
    /// ALU instructions. A pipeline can bring two values together at one distance alone, so none is left out.
    pub fn survey(runner: &VectorRunner, pattern: LeakPattern, reach: usize) -> Result<Self> {
        let catalogue = Catalogue::of(runner.core().profile.architecture);
        let mut study = Self {
            catalogue,
            pattern,
            trials: Vec::new(),
            surveyed: 0,
            is_surveyed: false,
            is_cut: false,
            remedy: None,
        };
        for variant in 0..study.pattern.variants.len() {
            study.verify(runner, variant, &[], LeakSearch::AllCycles)?;
        }
        if study.is_pair() {
            for flush in [NOP, ALU] {
                for count in 1..reach {
                    study.verify(runner, 0, &fillers(flush, count), LeakSearch::AllCycles)?;
                }
                if study.trials.iter().all(|trial| trial.outcome.is_secure()) {
                    break;
                }
            }
        }
        (study.surveyed, study.is_surveyed) = (study.trials.len(), !study.is_cut);
        Ok(study)
    }

    pub fn is_pair(&self) -> bool {
        matches!(self.pattern.kind, PatternKind::Pair(_))
    }

    pub fn vector<'a>(&'a self, variant: usize, steps: &'a [RemedyStep]) -> TestVector<'a> {
        TestVector {
            catalogue: self.catalogue,
            pattern: &self.pattern,
            variant,
            steps,
            width: ShareWidth::Whole,
        }
    }

    pub fn outcome(&self, variant: usize, steps: &[RemedyStep]) -> Option<&VectorOutcome> {
        let trial = self.trials.iter().find(|trial| trial.variant == variant && trial.steps == steps)?;
        Some(&trial.outcome)
    }

    /// Whether it is secure. One that is likely to leak is first tried with narrow shares, which can only refute it.
    fn verify(
        &mut self,
        runner: &VectorRunner,
        variant: usize,
        steps: &[RemedyStep],
        search: LeakSearch,
    ) -> Result<bool> {
        if let Some(outcome) = self.outcome(variant, steps) {
            return Ok(outcome.is_secure());
        }
        let shorter = steps.split_last().and_then(|(_, shorter)| self.outcome(variant, shorter));
        let is_suspect =
            shorter.map_or(self.pattern.variants.len() == 1 || !steps.is_empty(), |it| !it.is_secure());
        for width in is_suspect.then_some(ShareWidth::TwoBits).into_iter().chain([ShareWidth::Whole]) {
            match runner.verify(&TestVector { width, ..self.vector(variant, steps) }, search)? {
                None => self.is_cut = true,
                Some(outcome) if width == ShareWidth::TwoBits && outcome.verdict() != Verdict::Leak => {}
                Some(outcome) => {
                    let is_secure = outcome.is_secure();
                    self.trials.push(VectorTrial { variant, steps: steps.to_vec(), width, outcome });
                    return Ok(is_secure);
                }
            }
        }
        Ok(false)
    }

    /// The first variant that fails, and each on which a remedy has failed.
    fn hard_variants(&self) -> BTreeSet<usize> {
        let unmended = self.trials[self.surveyed..].iter().filter(|trial| !trial.outcome.is_secure());
        self.failures().take(1).chain(unmended).map(|trial| trial.variant).collect()
    }

    fn mends(
        &mut self,
        runner: &VectorRunner,
        variants: impl IntoIterator<Item = usize>,
        steps: &[RemedyStep],
    ) -> Result<bool> {
        for variant in variants {
            if !self.verify(runner, variant, steps, LeakSearch::FirstFailure)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A quick test of what [`Self::is_mended_by`] proves.
    pub fn may_be_mended_by(&mut self, runner: &VectorRunner, steps: &[RemedyStep]) -> Result<bool> {
        self.mends(runner, self.hard_variants(), steps)
    }

    /// Whether the steps make each variant secure. The likeliest to fail are tried first.
    pub fn is_mended_by(&mut self, runner: &VectorRunner, steps: &[RemedyStep]) -> Result<bool> {
        let variants: Vec<usize> =
            self.failures().chain(self.runnable()).map(|trial| trial.variant).collect();
        Ok(self.is_surveyed
            && self.may_be_mended_by(runner, steps)?
            && self.mends(runner, variants, steps)?)
    }

    /// The trials of the survey, but for those with an instruction or a register that the core lacks. Both places of a
    /// pair are known to run, so there a trap is a failure.
    pub fn runnable(&self) -> impl DoubleEndedIterator<Item = &VectorTrial> {
        self.trials[..self.surveyed]
            .iter()
            .filter(|trial| self.is_pair() || trial.outcome != VectorOutcome::Traps)
    }

    pub fn failures(&self) -> impl DoubleEndedIterator<Item = &VectorTrial> {
        self.runnable().filter(|trial| !trial.outcome.is_secure())
    }

    pub fn is_untested(&self) -> bool {
        !self.is_cut && self.runnable().next().is_none()
    }

    pub fn verdict(&self) -> Verdict {
        let otherwise = if self.is_cut || self.is_untested() { Verdict::Unknown } else { Verdict::Secure };
        self.runnable().map(|trial| trial.outcome.verdict()).fold(otherwise, Verdict::max)
    }

    /// The distances at which it is not secure with this filler between.
    pub fn failing_distances(&self, flush: usize) -> impl Iterator<Item = usize> {
        let is_filled = move |trial: &&VectorTrial| trial.steps == fillers(flush, trial.steps.len());
        self.failures().filter(is_filled).map(|trial| trial.steps.len() + 1)
    }

    /// The distance from which on each that was tried is secure with this filler between.
    pub fn end(&self, flush: usize) -> Option<usize> {
        let end = self.failing_distances(flush).max().map_or(1, |last| last + 1);
        let is_secure = self.outcome(0, &fillers(flush, end - 1)).is_some_and(VectorOutcome::is_secure);
        (is_secure && self.is_pair() && self.is_surveyed).then_some(end)
    }

    /// Where the shares meet, beginning with the place that outlasts the most instructions.
    pub fn meetings(&self) -> impl Iterator<Item = &Meeting> {
        let mut failures: Vec<&VectorTrial> = self.failures().collect();
        let has_alu = |trial: &VectorTrial| trial.steps.contains(&RemedyStep::Flush(ALU));
        failures.sort_by_key(|trial| std::cmp::Reverse((has_alu(trial), trial.steps.len())));
        failures.into_iter().flat_map(|trial| match &trial.outcome {
            VectorOutcome::Leak(meetings) => &meetings[..],
            _ => &[],
        })
    }

    pub fn component(&self) -> Option<&str> {
        self.meetings().next().map(|meeting| &*meeting.component)
    }
}
