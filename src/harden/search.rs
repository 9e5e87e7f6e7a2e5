//! The stages of the search, in their order: survey, rearrange, repair, prune and confirm.
//!
//! Of a long run, the middle three see only the [opening](super::survey). The rest is then repaired too, by whole runs.

use super::build::BuildCommand;
use super::confirm::{GivenProgram, confirm};
use super::diagnose::Flaw;
use super::harness::Harness;
use super::listing::Edits;
use super::outcome::{Change, HardenReport};
use super::plan::Plan;
use super::policy::{self, PolicySource, run_of};
use super::prune::prune;
use super::rearrange::{Rearranged, rearrange};
use super::repair::{RepairFailure, Repaired, repair};
use super::sites::SiteList;
use super::source::BuiltSource;
use super::survey::{SourceSurvey, SourceUsage};
use super::trial::{TrialLength, TrialLog, TrialRunner};
use crate::base::error::Result;
use crate::base::limits::is_interrupted;
use crate::base::progress::Progress;
use crate::isa::{Registers, numbers};
use crate::policy::Policy;
use crate::report::Verdict;
use crate::verify::verify_with;

/// What a policy allows if it names no limit, and how much longer hardened code may run.
const DEFAULT_CYCLES: u64 = 1_000_000;
const SLOWDOWN: u64 = 64;
/// What a run of more cycles needs after its opening is not pruned.
const PRUNED_CYCLES: u64 = 100_000;
/// Up to this many, two drafts are compared after pruning. Above, only the one that is ahead is pruned.
const GADGET_CYCLES: u64 = 2000;
/// After this part of a time limit, no second draft is begun.
const RIVAL_TIME: f64 = 0.4;

pub(super) struct HardenSearch<'a> {
    pub builder: &'a BuildCommand,
    pub progress: &'a dyn Progress,
    /// As the user wrote it, for the source as it was given.
    pub policy: Policy,
    pub policies: PolicySource,
    pub harness: Harness,
    pub log: TrialLog,
    pub notes: Vec<String>,
}

/// Why a search with some number of calls has no result.
enum Setback {
    Unrepaired(RepairFailure),
    /// The masking scheme is flawed, but only if it is called again.
    SecondCall(RepairFailure),
    /// The proof of the source stops, or does not cover its policy.
    Uncovered,
}

/// One version of the source, with additions that close its leaks.
#[derive(Clone)]
struct Draft<'s> {
    source: &'s BuiltSource,
    usage: SourceUsage,
    rearrangements: Vec<Change>,
    plan: Plan,
    is_minimal: bool,
    cycles: u64,
}

impl<'s> Draft<'s> {
    fn of(source: &'s BuiltSource, usage: SourceUsage, rearrangements: Vec<Change>) -> Self {
        Self { source, usage, rearrangements, plan: Plan::new(), is_minimal: false, cycles: 0 }
    }

    fn cost(&self) -> (u64, usize) {
        (self.cycles, self.plan.len())
    }
}

type Attempt<T> = Result<std::result::Result<T, Setback>>;

/// A run of the source as it was given, with the policy that it ran under.
type Surveyed = (SourceSurvey, Policy);

impl HardenSearch<'_> {
    pub fn run(&mut self, given: &BuiltSource, only_add: bool) -> Result<HardenReport> {
        let shifted = self.policies.shifted_points(&mut self.policy, &given.firmware);
        // A point that counts lines or bytes would come to name another instruction.
        let mut outcome = match self.with_most_calls(given, !only_add && shifted.is_empty()) {
            // Ctrl-C also reaches the build command, whose failure is then no fault of the input.
            Err(_) if is_interrupted() => RepairFailure::unknown("the run was interrupted".into()).into(),
            outcome => outcome?,
        };
        outcome.trials = self.log.trials;
        outcome.partial = self.log.best.result.take().filter(|_| outcome.verdict == Verdict::Unknown);
        if outcome.verdict != Verdict::Secure {
            return Ok(outcome);
        }
        let run = run_of(&mut self.policy);
        if run.call.is_none() {
            self.notes.push(
                "The policy has no `call`, so one run was verified, and not what it leaves for the next."
                    .into(),
            );
        }
        if !shifted.is_empty() && !outcome.changes.is_empty() {
            let points = shifted.join("`, `");
            self.notes.push(format!(
                "The additions move what the policy names as `{points}`; adapt it, or use labels."
            ));
        }
        if run.max_cycles.is_some_and(|most| most * outcome.calls < outcome.cycles_after) {
            self.notes.push("The result runs longer than the policy's `max_cycles`; raise it.".into());
        }
        outcome.notes.append(&mut self.notes);
        Ok(outcome)
    }

    /// Two calls, unless the program as it was given cannot be called twice.
    fn with_most_calls(&mut self, given: &BuiltSource, rearranges: bool) -> Result<HardenReport> {
        let obstacle = match self.with_calls(given, rearranges)? {
            Ok(outcome) => return Ok(outcome),
            Err(Setback::Uncovered) if self.policies.calls.is_none() => return self.explain_stop(given),
            Err(Setback::Uncovered) => "a second call does not run to its end".to_owned(),
            Err(Setback::SecondCall(failure)) => {
                format!("in a second call on the same memory and masks, {}", failure.explanation[0])
            }
            Err(Setback::Unrepaired(failure)) => return Ok(failure.into()),
        };
        (self.policies.calls, self.log.best) = Default::default();
        self.notes.push(format!("Only one call was verified: {obstacle}."));
        self.with_most_calls(given, rearranges)
    }

    fn explain_stop(&mut self, given: &BuiltSource) -> Result<HardenReport> {
        self.builder.build(&given.listing.render(&Edits::new()))?;
        let report =
            verify_with(&self.builder.elf, self.policy.clone(), self.harness.settings(), self.progress)?;
        let explanation =
            "the proof stops or does not cover what the policy describes, and no addition changes that:";
        let mut outcome = HardenReport::new(report.verdict.max(Verdict::Unknown), vec![explanation.into()]);
        (outcome.report, self.log.best) = (Some(report), Default::default());
        Ok(outcome)
    }

    fn survey(&mut self, given: &BuiltSource, may_end_early: bool) -> Attempt<Surveyed> {
        self.progress.stage("running the source", None);
        self.harness.load(self.builder.build(&given.listing.render(&Edits::new()))?);
        let limit = run_of(&mut self.policy).max_cycles.unwrap_or(DEFAULT_CYCLES);
        self.policies.least_cycles = limit.saturating_mul(self.policies.calls.unwrap_or(1));
        let mut policy = self.policies.policy(&self.builder.elf, None)?;
        policy::watch_all_memory(&mut policy, &given.firmware);
        let survey = SourceSurvey::take(given, &self.harness, &policy, may_end_early)?;
        self.policies.least_cycles = SLOWDOWN * survey.cycles;
        Ok(match &survey.limit {
            Some(limit) => Err(Setback::Unrepaired(RepairFailure::unknown(limit.clone()))),
            None if survey.is_sound => Ok((survey, policy)),
            None => Err(Setback::Uncovered),
        })
    }

    pub fn runner<'r>(&'r mut self, program: &'r SiteList, opening: Option<usize>) -> TrialRunner<'r> {
        let Self { builder, progress, policies, harness, log, .. } = self;
        TrialRunner { program, builder, policies, harness, progress: *progress, log, opening }
    }

    /// Fewer leaks can still take more additions, so the source as it was given competes with the rearranged one. It
    /// also stands in if that one fails, and is the one whose failure is explained.
    fn with_calls(&mut self, given: &BuiltSource, rearranges: bool) -> Attempt<HardenReport> {
        let mut surveyed = match self.survey(given, self.harness.settings().order == 1)? {
            Ok(surveyed) => surveyed,
            Err(setback) => return Ok(Err(setback)),
        };
        let (opening, is_gadget) = (surveyed.0.opening, surveyed.0.cycles <= GADGET_CYCLES);
        let as_given = Draft::of(given, surveyed.0.usage.clone(), Vec::new());
        let rearranged = if rearranges { rearrange(self, given, &surveyed.0)? } else { None };
        let mut drafts = Vec::new();
        if let Some(Rearranged { source, usage, changes }) = &rearranged {
            drafts.extend(
                self.repair_opening(Draft::of(source, usage.clone(), changes.clone()), opening)?.ok(),
            );
        }
        if drafts.first().is_none_or(|draft| !draft.plan.is_empty() && !self.harness.has_spent(RIVAL_TIME)) {
            let best = (!drafts.is_empty()).then(|| std::mem::take(&mut self.log.best));
            let rival = self.repair_opening(as_given.clone(), opening);
            self.log.best = best.unwrap_or_else(|| std::mem::take(&mut self.log.best));
            match rival? {
                Ok(draft) => drafts.insert(0, draft),
                Err(setback) if drafts.is_empty() => return Ok(Err(setback)),
                Err(_) => {}
            }
        }
        drafts.sort_by_key(Draft::cost);
        drafts.truncate(if is_gadget { drafts.len() } else { 1 });
        let (mut pruned, has_rival) = (Vec::new(), drafts.len() > 1);
        for draft in drafts {
            pruned.push(self.pruned(draft, opening, has_rival)?);
        }
        let draft = pruned.into_iter().min_by_key(Draft::cost).expect("there is a draft");
        let is_rearranged = !draft.rearrangements.is_empty();
        match self.finish(draft, given, &mut surveyed) {
            ended if !is_rearranged || self.harness.has_spent(1.0) || is_interrupted() => return ended,
            Ok(Ok(outcome)) if outcome.verdict != Verdict::Leak => return Ok(Ok(outcome)),
            Ok(Err(setback @ (Setback::Uncovered | Setback::SecondCall(_)))) => return Ok(Err(setback)),
            _ => self.log.best = Default::default(),
        }
        let (draft, opening) = (Draft { usage: surveyed.0.usage.clone(), ..as_given }, surveyed.0.opening);
        match self.repair_opening(draft, opening)? {
            Ok(draft) => {
                self.pruned(draft, opening, false).and_then(|draft| self.finish(draft, given, &mut surveyed))
            }
            Err(setback) => Ok(Err(setback)),
        }
    }

    fn repair_opening<'s>(&mut self, draft: Draft<'s>, opening: Option<usize>) -> Attempt<Draft<'s>> {
        let program = draft.source.sites(&draft.usage, &mut self.policy);
        self.progress.stage("repairing, trials", None);
        Ok(match repair(&mut self.runner(&program, opening), Plan::new(), TrialLength::Sample)? {
            Ok(Repaired { plan, history }) => Ok(Draft { plan, cycles: history.recording.cycles, ..draft }),
            Err(failure) => Err(self.explained(failure, &program, draft.source.results, opening)),
        })
    }

    /// Its cycles are counted anew only if it `has_rival`.
    fn pruned<'s>(
        &mut self,
        mut draft: Draft<'s>,
        opening: Option<usize>,
        has_rival: bool,
    ) -> Result<Draft<'s>> {
        let program = draft.source.sites(&draft.usage, &mut self.policy);
        let mut runner = self.runner(&program, opening);
        runner.log.best.shorten(&program, &draft.plan);
        (draft.plan, draft.is_minimal) = prune(&mut runner, draft.plan)?;
        if has_rival {
            let (_, policy) = runner.build(&draft.plan)?;
            draft.cycles = runner.harness.simulate(&policy, |_| false)?.cycles;
        }
        Ok(draft)
    }

    /// Repairs what follows the opening, and confirms the result. `surveyed` becomes the whole run.
    fn finish(
        &mut self,
        draft: Draft,
        given: &BuiltSource,
        surveyed: &mut Surveyed,
    ) -> Attempt<HardenReport> {
        let Draft { source, mut usage, rearrangements, mut plan, is_minimal: mut minimal, .. } = draft;
        let (mut program, opening) = (source.sites(&usage, &mut self.policy), surveyed.0.opening);
        self.log.best.shorten(&program, &plan);
        let mut whole_run = None;
        if opening.is_some() {
            match self.survey(given, false)? {
                Ok(whole) => *surveyed = whole,
                Err(setback) => return Ok(Err(setback)),
            }
            let is_new_device = |id| surveyed.0.usage.of(id).is_volatile && !usage.of(id).is_volatile;
            if source.listing.rearranged().any(is_new_device) {
                let reason = "an instruction that was moved reaches a device later in the run";
                return Ok(Err(Setback::Unrepaired(RepairFailure::unknown(reason.into()))));
            }
            usage.update(&surveyed.0.usage);
            program = source.sites(&usage, &mut self.policy);
            let sufficed = plan.clone();
            plan.retain(|addition, _| program.allows(addition));
            let mut runner = self.runner(&program, None);
            runner.progress.stage("repairing the whole run, trials", None);
            let Repaired { plan: grown, history } = match repair(&mut runner, plan, TrialLength::Whole)? {
                Ok(repaired) => repaired,
                Err(failure) => return Ok(Err(self.explained(failure, &program, source.results, None))),
            };
            let is_same = grown.keys().eq(sufficed.keys());
            if is_same || surveyed.0.cycles > PRUNED_CYCLES {
                (plan, minimal, whole_run) = (grown, minimal && is_same, Some(history.recording));
            } else {
                (plan, minimal) = prune(&mut runner, grown)?;
            }
        }
        let given = GivenProgram { firmware: &given.firmware, policy: &surveyed.1, survey: &surveyed.0 };
        let outcome = confirm(&mut self.runner(&program, None), &plan, &given, whole_run)?;
        let rearrangements = if outcome.assembly.is_some() { rearrangements } else { Vec::new() };
        Ok(Ok(HardenReport { minimal, rearrangements, ..outcome }))
    }

    /// Adds what only the calling convention and the number of calls explain.
    fn explained(
        &mut self,
        mut failure: RepairFailure,
        program: &SiteList,
        results: Registers,
        opening: Option<usize>,
    ) -> Setback {
        let (outputs, _) = policy::output_registers(&mut self.policy, program.firmware);
        let is_in_scheme = matches!(failure.flaw, Some(Flaw::Computes | Flaw::Loads));
        let held = numbers(failure.holders & results & !outputs).filter(|_| !is_in_scheme);
        failure.explanation.extend(held.map(|register| {
            format!(
                "{} may hold a result, so it keeps its value at a return. If it holds none, clear it there, \
                 or give --returns-nothing.",
                program.abi().names[register as usize]
            )
        }));
        let counted = (0..program.sites.len()).filter(|&site| program.counts_progress(site));
        let length: usize = counted.map(|site| program.sites[site].visits).sum();
        let is_in_second_call = self.policies.calls.is_some()
            && opening.is_none()
            && matches!(failure.flaw, Some(Flaw::Computes | Flaw::Combines))
            && failure.progress > length / 2;
        if is_in_second_call { Setback::SecondCall(failure) } else { Setback::Unrepaired(failure) }
    }
}
