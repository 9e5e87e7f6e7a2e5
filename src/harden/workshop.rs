//! Builds a plan and runs it on the core.

use super::brief::{Brief, run_of};
use super::build::BuildCommand;
use super::history::{SourceHistory, milestone};
use super::layout::SiteMap;
use super::plan::{Draft, Plan};
use super::program::SiteList;
use super::recording::Recording;
use super::watch::{Bench, Course};
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::policy::Policy;

/// A run that has found leaks ends after this many steps without a new one.
const PATIENCE: usize = 3000;
/// Building and starting a run cost about as much as this many cycles.
pub(super) const START_CYCLES: u64 = 1500;

/// A sample checks this many of the first passes through a loop in each call, and the last.
const SAMPLED_PASSES: usize = 20;
/// It also checks this many instructions on both sides of a point where a leak once showed.
const MARGIN: usize = 100;

/// How much of the program a trial checks. None goes on for long once it has found leaks.
#[derive(Clone, Copy)]
pub(super) enum TrialLength<'a> {
    Whole,
    Sample,
    /// A sample that includes these points of progress, and ends soon after the last.
    Around(&'a [usize]),
    FirstLeak,
}

pub(super) struct Workshop<'a> {
    pub program: &'a SiteList<'a>,
    pub builder: &'a BuildCommand,
    pub brief: &'a Brief,
    pub bench: &'a mut Bench,
    pub progress: &'a dyn Progress,
    /// The trials so far, and their cost in cycles.
    pub trials: usize,
    pub work: u64,
}

impl<'a> Workshop<'a> {
    /// Puts the plan's build on the bench. Returns where its sites lie, and the policy for it.
    pub fn build(&mut self, plan: &Plan) -> Result<(SiteMap, Policy)> {
        let built = self.builder.build(&Draft::new(self.program, plan).text(true));
        self.bench
            .load(built.map_err(|cause| cause.within("the source builds, but not with aleak's additions"))?);
        let layout = SiteMap::read(self.bench.firmware());
        let policy = self.brief.policy(&self.builder.elf, Some((self.program, &layout)))?;
        Ok((layout, policy))
    }

    pub fn trial(&mut self, plan: &Plan, extent: TrialLength) -> Result<SourceHistory<'a>> {
        let (layout, mut policy) = self.build(plan)?;
        let (program, calls) = (self.program, run_of(&mut policy).calls.unwrap_or(1) as usize);
        let (mut progress, mut passes, mut is_sampled) = (0usize, vec![0; program.sites.len()], true);
        let course = |recording: &Recording| {
            let last = recording.steps.len() - 1;
            if let Some(site) = milestone(program, &layout, recording.steps[last].pc) {
                let per_call = (program.sites[site].visits / calls).max(1);
                is_sampled = (passes[site] + 1) % per_call <= SAMPLED_PASSES;
                (progress, passes[site]) = (progress + 1, passes[site] + 1);
            }
            let quiet = recording.leaks.last().map(|leak| last - leak.step);
            match extent {
                _ if quiet.is_some_and(|steps| steps >= PATIENCE) => Course::Stop,
                TrialLength::FirstLeak if quiet.is_some() => Course::Stop,
                TrialLength::Around(points) if points.iter().all(|&point| progress > point + MARGIN) => {
                    Course::Stop
                }
                TrialLength::Around(points)
                    if points.iter().any(|&point| progress.abs_diff(point) <= MARGIN) =>
                {
                    Course::Check
                }
                TrialLength::Sample | TrialLength::Around(_) if !is_sampled => Course::Skip,
                _ => Course::Check,
            }
        };
        let recording = self.bench.check(&policy, course)?;
        self.trials += 1;
        self.work += recording.cycles + START_CYCLES;
        self.progress.advance(1);
        Ok(SourceHistory::new(program, self.bench.firmware(), recording, layout))
    }
}
