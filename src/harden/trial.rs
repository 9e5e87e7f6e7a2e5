//! Builds a plan and runs it on the core.

use super::build::BuildCommand;
use super::harness::{Harness, TrialAction};
use super::history::{SourceHistory, progress_site};
use super::layout::SiteMap;
use super::partial::BestSoFar;
use super::plan::Plan;
use super::policy::{PolicySource, run_of, watch_all_memory};
use super::recording::Recording;
use super::rewrite::Rewrite;
use super::sites::SiteList;
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::policy::{Model, Policy};

/// A run that has found leaks ends after this many steps without a new one.
const QUIET_STEPS: usize = 3000;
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

/// Builds and runs one plan after another, and counts what that costs.
pub(super) struct TrialRunner<'a> {
    pub program: &'a SiteList<'a>,
    pub builder: &'a BuildCommand,
    pub policies: &'a PolicySource,
    pub harness: &'a mut Harness,
    pub progress: &'a dyn Progress,
    pub log: &'a mut TrialLog,
    /// No trial goes past this point of progress.
    pub opening: Option<usize>,
}

#[derive(Default)]
pub(super) struct TrialLog {
    /// The trials so far, and their cost in cycles at order 1.
    pub trials: usize,
    pub work: u64,
    pub best: BestSoFar,
}

impl<'a> TrialRunner<'a> {
    pub fn has_glitches(&self) -> bool {
        matches!(self.harness.settings().model, Model::Glitch | Model::Robust)
    }

    /// Builds the plan and loads it into the harness. Returns where its sites lie, and the policy for it.
    pub fn build(&mut self, plan: &Plan) -> Result<(SiteMap, Policy)> {
        let built = self.builder.build(&Rewrite::new(self.program, plan).text(true));
        self.harness
            .load(built.map_err(|cause| cause.within("the source builds, but not with aleak's additions"))?);
        let layout = SiteMap::read(self.harness.firmware());
        let policy = self.policies.policy(&self.builder.elf, Some((self.program, &layout)))?;
        Ok((layout, policy))
    }

    pub fn trial(&mut self, plan: &Plan, extent: TrialLength) -> Result<SourceHistory<'a>> {
        let (layout, mut policy) = self.build(plan)?;
        let (program, opening) = (self.program, self.opening);
        // Sets of probes span the whole run.
        let extent = if self.harness.settings().order > 1 { TrialLength::Whole } else { extent };
        if matches!(extent, TrialLength::Whole) {
            watch_all_memory(&mut policy, program.firmware);
        }
        let calls = run_of(&mut policy).calls.filter(|_| opening.is_none()).unwrap_or(1) as usize;
        let (mut progress, mut passes, mut is_sampled) = (0usize, vec![0; program.sites.len()], true);
        let schedule = |recording: &Recording| {
            let last = recording.steps.len() - 1;
            if let Some(site) = progress_site(program, &layout, recording.steps[last].pc) {
                let per_call = (program.sites[site].visits / calls).max(1);
                is_sampled = (passes[site] + 1) % per_call <= SAMPLED_PASSES;
                (progress, passes[site]) = (progress + 1, passes[site] + 1);
            }
            let quiet = recording.leaks.last().map(|leak| last - leak.step);
            match extent {
                _ if opening.is_some_and(|end| progress > end) => TrialAction::Stop,
                _ if quiet.is_some_and(|steps| steps >= QUIET_STEPS) => TrialAction::Stop,
                TrialLength::FirstLeak if quiet.is_some() => TrialAction::Stop,
                TrialLength::FirstLeak => TrialAction::SeekFailure,
                TrialLength::Around(points) if points.iter().all(|&point| progress > point + MARGIN) => {
                    TrialAction::Stop
                }
                TrialLength::Around(points)
                    if points.iter().any(|&point| progress.abs_diff(point) <= MARGIN) =>
                {
                    TrialAction::Check
                }
                TrialLength::Sample | TrialLength::Around(_) if !is_sampled => TrialAction::Skip,
                _ => TrialAction::Check,
            }
        };
        let recording = self.harness.check(&policy, schedule)?;
        self.log.trials += 1;
        self.log.work += (recording.cycles + START_CYCLES) * (self.harness.settings().order as u64).pow(2);
        self.progress.advance(1);
        Ok(SourceHistory::new(program, self.harness.firmware(), recording, layout))
    }
}
