//! Closes leaks at no cost in cycles, by moving instructions and renaming registers, before anything is added.
//!
//! Each leak suggests a few changes. A trial makes one for each of many leaks that lie apart, and those are kept that
//! leave fewer leaks around them. So the count falls with every step, and the search ends.

use std::mem::{Discriminant, discriminant};
use std::ops::RangeInclusive;

use hashbrown::{HashMap, HashSet};

use super::blocks::{self, BlockList, Placed};
use super::diagnose::Diagnosis;
use super::history::{SourceHistory, progress_site};
use super::listing::{Edits, Id};
use super::outcome::Change;
use super::plan::Plan;
use super::policy::has_windows;
use super::recording::{CorePart, Leak};
use super::repair::{avoidable, is_flawed, reason};
use super::search::HardenSearch;
use super::source::BuiltSource;
use super::survey::{SourceSurvey, SourceUsage};
use super::trial::TrialLength;
use crate::base::error::Result;
use crate::isa::{Unit, numbers};
use crate::policy::Probe;

/// Budgets in simulated cycles and in rounds without a gain, so that the result does not depend on the machine.
const WORK: u64 = 150_000;
const FRUITLESS_ROUNDS: usize = 6;
/// The part of a time limit after which the additions begin.
const TIME: f64 = 0.25;
/// How many instructions away a partner is sought, and how many of them are tried.
const REACH: usize = 12;
const TRIED: usize = 2;
/// A change can make or close a leak this many instructions beyond those that it touches.
const AFTERMATH: usize = 2;

pub(super) struct Rearranged {
    pub source: BuiltSource,
    pub usage: SourceUsage,
    pub changes: Vec<Change>,
}

/// One move or renaming that may close a leak.
struct Suggestion {
    placed: Vec<Placed>,
    /// The instruction that it is about.
    subject: Id,
    change: Change,
    /// The ranks of the instructions at which it may show.
    window: RangeInclusive<usize>,
}

/// What a trial showed of one version of the source.
struct Assessment {
    /// By the rank of the instruction's place in the source.
    leaks: HashSet<(Option<usize>, Discriminant<CorePart>)>,
    /// For each leak, the likeliest first.
    suggestions: Vec<Vec<Suggestion>>,
    usage: SourceUsage,
}

impl Assessment {
    fn leaks_in(&self, window: &RangeInclusive<usize>) -> usize {
        self.leaks.iter().filter(|(rank, _)| rank.is_some_and(|rank| window.contains(&rank))).count()
    }
}

struct Rearranger<'a, 's> {
    search: &'a mut HardenSearch<'s>,
    survey: &'a SourceSurvey,
    ranks: HashMap<Id, usize>,
}

/// `None` if nothing helped.
pub(super) fn rearrange(
    search: &mut HardenSearch,
    given: &BuiltSource,
    survey: &SourceSurvey,
) -> Result<Option<Rearranged>> {
    search.progress.stage("rearranging, trials", None);
    let places = given.listing.leaves().into_iter().filter(|id| given.extents.contains_key(id));
    let budget = search.log.work + WORK;
    let mut rearranger = Rearranger { search, survey, ranks: places.zip(0..).collect() };
    let Some(mut assessment) = rearranger.assess(given, &[], usize::MAX)? else { return Ok(None) };
    let (mut best, mut changes, mut tried, mut fruitless) = (None, Vec::new(), HashSet::new(), 0);
    while fruitless < FRUITLESS_ROUNDS
        && rearranger.search.log.work < budget
        && !rearranger.search.harness.has_spent(TIME)
    {
        let source = best.as_ref().unwrap_or(given);
        let mut batch: Vec<Suggestion> = Vec::new();
        for suggestions in &mut assessment.suggestions {
            let key = |it: &Suggestion| (source.listing.origin(it.subject), it.change.action.clone());
            suggestions.retain(|suggestion| !tried.contains(&key(suggestion)));
            let is_apart = |new: &Suggestion| {
                batch
                    .iter()
                    .all(|old| old.window.end() < new.window.start() || new.window.end() < old.window.start())
            };
            if suggestions.first().is_some_and(is_apart) {
                tried.insert(key(&suggestions[0]));
                batch.push(suggestions.remove(0));
            }
        }
        if batch.is_empty() {
            break;
        }
        fruitless += 1;
        if let Some((source, better)) = rearranger.keep_gains(source, &assessment, &mut batch)? {
            changes.extend(batch.into_iter().map(|suggestion| suggestion.change));
            (best, assessment, fruitless) = (Some(source), better, 0);
        }
    }
    changes.sort_by_key(|change: &Change| change.line);
    Ok(best.map(|source| Rearranged { source, usage: assessment.usage, changes }))
}

impl Rearranger<'_, '_> {
    /// Narrows `batch` to the changes that help, and returns the source with them.
    fn keep_gains(
        &mut self,
        source: &BuiltSource,
        before: &Assessment,
        batch: &mut Vec<Suggestion>,
    ) -> Result<Option<(BuiltSource, Assessment)>> {
        while !batch.is_empty() {
            let Some(changed) = self.apply(source, batch) else { break };
            let Some(after) = self.assess(&changed, batch, before.leaks.len())? else { break };
            let count = batch.len();
            batch.retain(|it| after.leaks_in(&it.window) < before.leaks_in(&it.window));
            if batch.len() == count {
                return Ok((after.leaks.len() < before.leaks.len()).then_some((changed, after)));
            }
        }
        Ok(None)
    }

    /// `None` if it does not build, as when an encoding has no room for the new register.
    fn apply(&self, source: &BuiltSource, batch: &[Suggestion]) -> Option<BuiltSource> {
        let (mut listing, builder) = (source.listing.clone(), self.search.builder);
        for Suggestion { placed, subject, change, .. } in batch {
            for Placed { to, from, code, .. } in placed {
                let about = match from == subject {
                    true => Some(format!("{}; {}", change.action, change.reason)),
                    false => (to == from).then(|| change.action.clone()),
                };
                listing.replace(*to, &source.listing, *from, code.clone(), about);
            }
        }
        let firmware = builder.build(&listing.render(&Edits::new())).ok()?;
        let built = BuiltSource::new(
            listing,
            source.dialect,
            source.opaque.clone(),
            source.results,
            firmware,
            builder,
        )
        .ok()??;
        (built.extents.len() == source.extents.len()).then_some(built)
    }

    /// `None` if the build is not what `batch` meant, the scheme is flawed, or the run was not followed. Suggestions
    /// are sought only with fewer leaks than `bar`.
    fn assess(
        &mut self,
        source: &BuiltSource,
        batch: &[Suggestion],
        bar: usize,
    ) -> Result<Option<Assessment>> {
        let program = source.sites(&self.survey.usage, &mut self.search.policy);
        let is_as_meant = |placed: &Placed| {
            let site = program.sites.iter().find(|site| site.id == placed.to);
            site.is_some_and(|site| blocks::registers(&program, site) == [placed.reads, placed.writes])
        };
        if !batch.iter().flat_map(|suggestion| &suggestion.placed).all(is_as_meant) {
            return Ok(None);
        }
        let blocks = BlockList::new(&program, has_windows(&mut self.search.policy));
        let mut runner = self.search.runner(&program, self.survey.opening);
        let history = runner.trial(&Plan::new(), TrialLength::Sample)?;
        let (recording, sees_words) = (&history.recording, runner.harness.settings().probe == Probe::Word);
        if batch.is_empty() {
            runner.log.best.offer(&Plan::new(), &history);
        }
        if recording.limit.is_some()
            || !(recording.is_complete || recording.is_cut)
            || recording.sets().any(|set| is_flawed(&history, set, sees_words))
        {
            return Ok(None);
        }
        let found: Vec<&Leak> = recording.sets().flat_map(|set| avoidable(&history, set)).collect();
        let rank = |leak: &Leak| history.span(leak.step).map(|span| self.ranks[&program.sites[span.site].id]);
        let leaks: HashSet<_> = found.iter().map(|leak| (rank(leak), discriminant(&leak.part))).collect();
        let suggester = Suggester { history: &history, blocks: &blocks, ranks: &self.ranks };
        let suggestions =
            found.iter().filter(|_| leaks.len() < bar).map(|leak| suggester.suggest(leak)).collect();
        let mut usage = self.survey.usage.clone();
        let statement = |pc| progress_site(&program, &history.layout, pc).map(|site| program.sites[site].id);
        usage.add_labelled(recording, statement);
        Ok(Some(Assessment { leaks, suggestions, usage }))
    }
}

struct Suggester<'a> {
    history: &'a SourceHistory<'a>,
    blocks: &'a BlockList<'a>,
    ranks: &'a HashMap<Id, usize>,
}

/// The places of a change, its subject's position, and what it does.
type Proposal = (Vec<Placed>, usize, String);

impl Suggester<'_> {
    fn position(&self, step: usize) -> Option<usize> {
        self.blocks.position(self.history.span(step)?.site)
    }

    fn line(&self, at: usize) -> usize {
        self.history.program.listing.line(self.blocks.instructions[at].id)
    }

    fn suggest(&self, leak: &Leak) -> Vec<Suggestion> {
        let diagnosis = Diagnosis::new(self.history, leak);
        let proposals = match leak.part {
            CorePart::Register(register) => self.other_registers(leak, register),
            CorePart::Memory => Vec::new(),
            _ => self.moves(leak, &diagnosis).into_iter().chain(self.overwrites(&diagnosis)).collect(),
        };
        let shows_at = self.history.span(leak.step).map(|span| self.history.program.sites[span.site].id);
        let suggestion = |(placed, subject, action): Proposal| {
            let ranks = || placed.iter().map(|it| it.to).chain(shows_at).map(|id| self.ranks[&id]);
            let window = ranks().min().unwrap_or(0)..=ranks().max().unwrap_or(0) + AFTERMATH;
            let change =
                Change { line: self.line(subject), action, reason: reason(self.history, leak, &diagnosis) };
            Suggestion { placed, subject: self.blocks.instructions[subject].id, change, window }
        };
        proposals.into_iter().map(suggestion).collect()
    }

    fn renaming(&self, at: usize, from: u8, to: u8) -> Option<Proposal> {
        let [old, new] = [from, to].map(|register| self.history.program.abi().names[register as usize]);
        Some((self.blocks.renamed(at, from, to)?, at, format!("renames {old} to {new}")))
    }

    /// One value overwrites another, so either may go to another register. One without labelled data is best.
    fn other_registers(&self, leak: &Leak, register: u8) -> Vec<Proposal> {
        let history = self.history;
        let writes = |&step: &usize| {
            history.effect(step).is_some_and(|effect| effect.writes >> register & 1 == 1)
                && leak
                    .members
                    .iter()
                    .any(|&member| history.results(step).any(|it| history.recording.has(it, member)))
        };
        let renamings = |step: usize| {
            let at = self.position(step)?;
            let mut free: Vec<u8> = numbers(self.blocks.live_range(at, register)?.1).collect();
            free.sort_by_key(|&other| history.registers_before(step)[other as usize].is_labelled());
            // Leaks that lie side by side should not all turn to the same register.
            let clean =
                free.iter().take_while(|&&it| !history.registers_before(step)[it as usize].is_labelled());
            let clean = clean.count();
            free[..clean].rotate_left(at % clean.max(1));
            Some(free.into_iter().take(TRIED).filter_map(move |to| self.renaming(at, register, to)))
        };
        history.looking_back(leak.step).filter(writes).take(2).filter_map(renamings).flatten().collect()
    }

    /// Puts an instruction between the two that meet, of the kind that replaces what lingers.
    fn moves(&self, leak: &Leak, diagnosis: &Diagnosis) -> Vec<Proposal> {
        let history = self.history;
        let unit = match leak.part {
            CorePart::ReadBus => Some(Unit::Load),
            CorePart::WriteBus => Some(Unit::Store),
            _ => None,
        };
        let is_involved = |step: usize| leak.members.iter().any(|&member| history.handles(step, member));
        let has_unit = |step: usize| unit.is_none() || history.unit(step) == unit;
        let mut meeting =
            history.looking_back(diagnosis.newest).filter(|&it| is_involved(it) && has_unit(it));
        let newer = meeting.next();
        let older = if unit.is_some() { meeting.next() } else { diagnosis.previous() };
        // The nearest instructions of the same block that could separate them.
        let partners = |step: usize, is_later: bool| {
            let block = self.position(step).map_or(0..0, |at| self.blocks.block(at));
            let steps = (1..=REACH)
                .filter_map(move |by| if is_later { Some(step + by) } else { step.checked_sub(by) });
            let near = steps.take_while(|&it| it < history.recording.steps.len());
            let inside =
                near.map_while(move |it| Some((it, self.position(it).filter(|at| block.contains(at))?)));
            inside.filter(move |&(it, _)| has_unit(it) && !is_involved(it)).map(|(_, at)| at)
        };
        let mut proposals = Vec::new();
        for (step, is_later) in [(newer, true), (older, false)] {
            let Some((step, at)) = step.and_then(|step| Some((step, self.position(step)?))) else { continue };
            let either_way = |partner| self.moving(partner, at).or_else(|| self.moving(at, partner));
            proposals.extend(partners(step, is_later).filter_map(either_way).take(TRIED).enumerate());
        }
        // The two may also change places, which gives each of them another neighbour.
        let [newer, older] = [newer, older].map(|step| self.position(step?));
        proposals
            .extend(newer.zip(older).and_then(|(newer, older)| Some((TRIED, self.moving(newer, older)?))));
        proposals.sort_by_key(|&(rank, _)| rank);
        proposals.into_iter().map(|(_, proposal)| proposal).collect()
    }

    fn moving(&self, from: usize, to: usize) -> Option<Proposal> {
        let side = if to < from { "before" } else { "after" };
        Some((self.blocks.moved(from, to)?, from, format!("moves {side} line {}", self.line(to))))
    }

    /// Lets a harmless result overwrite a dead register in which the older value lingers.
    fn overwrites(&self, diagnosis: &Diagnosis) -> Vec<Proposal> {
        let (history, mut proposals) = (self.history, Vec::new());
        for stale in diagnosis.stale_holders() {
            let steps = history.looking_back(diagnosis.newest).skip(1).take(REACH);
            let harmless = steps.filter(|&step| history.results(step).all(|word| !word.is_labelled()));
            let renaming = |step| {
                let at = self.position(step)?;
                self.renaming(at, numbers(self.blocks.instructions[at].writes).next()?, stale)
            };
            proposals.extend(harmless.filter_map(renaming).next());
        }
        proposals
    }
}
