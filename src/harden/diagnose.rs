//! From a leak to the additions that may close it, cheapest and likeliest first.
//!
//! Values leak together because an older one lingers when a newer one arrives. So the older one is traced to
//! the registers and units that still hold it, and those are cleared in between. The evidence only guides the
//! search: the proof decides.

use super::fingerprint::BitFingerprint;
use super::history::{LOOK_BACK, SourceHistory};
use super::plan::{Addition, Remedy};
use super::recording::{CorePart, Leak, WordId};
use crate::isa::{FLAGS, Unit, numbers};

const MOST_MEMBERS: usize = 64;
/// Instructions this close can be in the pipeline together.
const PIPELINE: usize = 3;
const SETTLES: u8 = 3;
/// When nothing else has helped, everything is cleared at this many sites before the leak.
const CLEAR_ALL_SITES: [usize; 2] = [3, 10];

/// Additions with one purpose, of which one is enough. The best comes first.
pub(super) type Alternatives = Vec<Addition>;
/// Choices that are tried together.
pub(super) type RepairAttempt = Vec<Alternatives>;

/// Why no addition can close a leak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    Computes,
    Loads,
    /// Its operands leak together.
    Combines,
}

/// The leaking bits that one step was the last to handle.
struct LeakGroup {
    step: usize,
    members: Vec<BitFingerprint>,
}

pub(super) struct Diagnosis<'a> {
    history: &'a SourceHistory<'a>,
    leak: &'a Leak,
    /// Oldest first, without those of `newest`.
    stale: Vec<LeakGroup>,
    pub newest: usize,
}

impl<'a> Diagnosis<'a> {
    pub fn new(history: &'a SourceHistory, leak: &'a Leak) -> Self {
        let horizon = leak.step.saturating_sub(LOOK_BACK);
        let last_use = |&member: &BitFingerprint| {
            let is_held =
                || history.registers_before(horizon + 1).iter().any(|&it| history.recording.has(it, member));
            let found = (horizon..=leak.step).rev().find(|&step| history.handles(step, member));
            (found.unwrap_or_else(|| if is_held() { horizon } else { leak.step }), member)
        };
        let mut uses: Vec<(usize, BitFingerprint)> =
            leak.members.iter().take(MOST_MEMBERS).map(last_use).collect();
        uses.sort_unstable();
        let group = |uses: &[(usize, BitFingerprint)]| LeakGroup {
            step: uses[0].0,
            members: uses.iter().map(|it| it.1).collect(),
        };
        let mut stale: Vec<LeakGroup> = uses.chunk_by(|a, b| a.0 == b.0).map(group).collect();
        let newest = stale.pop().map_or(leak.step, |group| group.step);
        Self { history, leak, stale, newest }
    }

    /// The step that last handled the older of the values.
    pub fn oldest(&self) -> Option<usize> {
        self.stale.first().map(|group| group.step)
    }

    /// The step that last handled one of the older values.
    pub fn previous(&self) -> Option<usize> {
        self.stale.last().map(|group| group.step)
    }

    /// The step near the leak that handles all its bits at once.
    pub fn flaw(&self) -> Option<(usize, Flaw)> {
        self.handler(self.leak.oldest_step.saturating_sub(1))
    }

    /// The same for any earlier step. A probe can then see those bits whatever is added.
    pub fn origin(&self) -> Option<(usize, Flaw)> {
        self.handler(self.leak.step.saturating_sub(LOOK_BACK))
    }

    fn handler(&self, since: usize) -> Option<(usize, Flaw)> {
        let (history, members) = (self.history, &self.leak.members);
        let has = |value: WordId, member: &BitFingerprint| history.recording.has(value, *member);
        let has_all = |value: WordId| members.iter().all(|member| has(value, member));
        let steps = since.max(1)..=self.leak.step;
        let in_one_word = steps.clone().find_map(|step| {
            let is_load = history.unit(step) == Some(Unit::Load);
            let loads = is_load && history.recording.steps[step].loaded.iter().any(|&word| has_all(word));
            let flaw = if is_load { Flaw::Loads } else { Flaw::Computes };
            (loads || history.results(step).any(has_all)).then_some((step, flaw))
        });
        let combines =
            |&step: &usize| members.iter().all(|member| history.operands(step).any(|it| has(it, member)));
        in_one_word.or_else(|| Some((steps.into_iter().find(combines)?, Flaw::Combines)))
    }

    /// The registers that hold a leaking bit as the leak shows.
    pub fn holders(&self) -> impl Iterator<Item = u8> {
        self.holding(self.leak.step + 1, &self.leak.members)
    }

    /// The registers that hold an older value as the newest arrives.
    pub fn stale_holders(&self) -> impl Iterator<Item = u8> {
        self.stale.iter().flat_map(|group| self.holding(self.newest, &group.members))
    }

    fn holding(&self, before: usize, members: &[BitFingerprint]) -> impl Iterator<Item = u8> {
        let holds = |value: WordId| members.iter().any(|&member| self.history.recording.has(value, member));
        (0..)
            .zip(self.history.registers_before(before))
            .filter(move |(_, value)| holds(**value))
            .map(|it| it.0)
    }

    /// Additions that the program does not allow are left out.
    pub fn attempts(&self, has_glitches: bool) -> Vec<RepairAttempt> {
        let mut attempts = self.at_the_probe();
        if self.stale.is_empty() {
            let here = |remedy| {
                vec![self.history.span(self.newest).map(|it| at(it.site, remedy)).into_iter().collect()]
            };
            attempts.push(vec![self.split(self.newest)]);
            attempts
                .extend((self.history.unit(self.newest) == Some(Unit::Load)).then(|| here(Remedy::Reroute)));
        }
        // With glitches, two registers meet in the register file's multiplexers whatever is read.
        let is_between_registers = has_glitches && self.leak.part == CorePart::Elsewhere;
        attempts.extend(self.stale.iter().map(|group| self.against(group, is_between_registers)));
        if !has_glitches || !self.history.program.dialect.spills() {
            attempts.push(self.settle(1));
        }
        attempts.extend(self.stale.iter().map(|group| self.clear(group, true)));
        attempts.extend([self.settle(2), self.settle(SETTLES)]);
        attempts.extend(CLEAR_ALL_SITES.map(|sites| self.clear_all(sites)));
        for choice in attempts.iter_mut().flatten() {
            choice.retain(|addition| self.history.program.allows(addition));
        }
        attempts
    }

    /// The places that run least often come first.
    fn between(&self, after: usize, until: usize, remedies: &[Remedy]) -> Alternatives {
        let mut sites = self.history.sites_between(after, until);
        sites.sort_by_key(|&site| self.history.program.sites[site].visits);
        remedies.iter().flat_map(|&remedy| sites.iter().map(move |&site| at(site, remedy))).collect()
    }

    fn split(&self, step: usize) -> Alternatives {
        let span = self.history.span(step).filter(|span| self.history.is_whole_transfer(span));
        span.map(|span| at(span.site, Remedy::Split)).into_iter().collect()
    }

    fn remedy_for(&self, unit: Unit) -> Remedy {
        match unit {
            Unit::Store if self.history.program.dialect.spills() => Remedy::WriteBus,
            Unit::Load | Unit::Store => Remedy::ReadBus,
            Unit::Multiplier => Remedy::Multiplier,
            Unit::Divider => Remedy::Divider,
        }
    }

    /// A probe on a bus or in the RAM names its own remedy.
    fn at_the_probe(&self) -> Vec<RepairAttempt> {
        let (history, leak) = (self.history, self.leak);
        let unit = match leak.part {
            CorePart::ReadBus => Unit::Load,
            CorePart::WriteBus | CorePart::Memory => Unit::Store,
            CorePart::Register(_) | CorePart::Elsewhere => return self.stale_scratch(),
        };
        let latest =
            leak.oldest_step.saturating_sub(usize::from(leak.part == CorePart::WriteBus)).min(leak.step);
        let mut steps = history.looking_back(latest).filter(|&step| history.unit(step) == Some(unit));
        let Some((last, span)) = steps.next().and_then(|step| Some((step, history.span(step)?))) else {
            return Vec::new();
        };
        let is_save = history.pc(last) < span.added
            || history.program.sites[span.site].effect.unit != Some(Unit::Store);
        let here = |remedy| vec![vec![at(span.site, remedy)]];
        if leak.part == CorePart::Memory {
            let wipe = if is_save { Remedy::WipeSlot } else { Remedy::Wipe };
            return vec![vec![self.split(last)], here(wipe), here(Remedy::ReadBus)];
        }
        let is_involved = |&step: &usize| leak.members.iter().any(|&member| history.handles(step, member));
        let mut attempts = self.stale_scratch();
        let earlier = steps.find(is_involved).unwrap_or(last);
        attempts.extend(self.stale.is_empty().then(|| vec![self.split(last)]));
        attempts.extend((unit == Unit::Store && is_save).then(|| here(Remedy::WipeSlot)));
        attempts.push(vec![self.between(earlier, last, &[self.remedy_for(unit)])]);
        attempts.extend((unit == Unit::Load).then(|| vec![self.between(earlier, last, &[Remedy::CodeBus])]));
        attempts.push(vec![self.split(last)]);
        attempts
    }

    /// The word that was loaded to clear the read bus held labelled data itself.
    fn stale_scratch(&self) -> Vec<RepairAttempt> {
        let history = self.history;
        let steps = self.stale.iter().map(|group| group.step).chain([self.newest]);
        let clearing = steps.filter(|&step| {
            history.effect(step).is_some_and(|it| it.unit == Some(Unit::Load) && it.kills == 0)
        });
        vec![clearing.filter_map(|step| Some(vec![at(history.span(step)?.site, Remedy::WriteBus)])).collect()]
    }

    /// Clears the registers that hold the group; only with `even_live` if they have to be saved.
    fn clear(&self, group: &LeakGroup, even_live: bool) -> RepairAttempt {
        let (history, program) = (self.history, self.history.program);
        let choice = |register: u8| {
            let is_access = |&step: &usize| {
                history.effect(step).is_some_and(|it| (it.reads | it.writes) >> register & 1 == 1)
            };
            let since = history.looking_back(group.step).find(is_access).unwrap_or(group.step);
            let mut choice = self.between(since, self.newest, &[Remedy::Clear(register)]);
            choice.retain(|addition| even_live || !program.is_live(addition.site, register));
            choice.sort_by_key(|addition| program.is_live(addition.site, register));
            choice
        };
        self.holding(self.newest, &group.members).map(choice).collect()
    }

    /// Clears the registers and units in which the group lingers.
    fn against(&self, group: &LeakGroup, even_live: bool) -> RepairAttempt {
        let history = self.history;
        let mut attempt = self.clear(group, even_live);
        if let CorePart::Register(overwritten) = self.leak.part {
            attempt.retain(|choice| choice.first().is_some_and(|it| it.remedy == Remedy::Clear(overwritten)));
            if !attempt.is_empty() {
                return attempt;
            }
        }
        let earlier = || (self.newest.saturating_sub(LOOK_BACK)..self.newest).rev();
        let is_involved = |&step: &usize| group.members.iter().any(|&member| history.handles(step, member));
        for unit in [Unit::Load, Unit::Store, Unit::Multiplier, Unit::Divider] {
            let last = earlier().find(|&step| history.unit(step) == Some(unit)).filter(is_involved);
            attempt.extend(last.map(|step| self.between(step, self.newest, &[self.remedy_for(unit)])));
        }
        let flags = earlier().find(|&step| history.effect(step).is_some_and(|it| it.writes & FLAGS != 0));
        attempt
            .extend(flags.filter(is_involved).map(|step| self.between(step, self.newest, &[Remedy::Flags])));
        if self.newest - group.step < PIPELINE {
            attempt.push(
                self.between(group.step, self.newest, &[Remedy::Settle(0)]).into_iter().rev().collect(),
            );
        }
        attempt
    }

    /// The latest sites up to the leak, each with the step at which its additions start.
    fn latest_sites(&self, until: usize) -> impl Iterator<Item = (usize, usize)> {
        self.history.looking_back(until).filter_map(|step| Some((step, self.history.additions_at(step)?)))
    }

    /// Keeps the instructions in flight apart.
    fn settle(&self, count: u8) -> RepairAttempt {
        let first = self.leak.oldest_step.min(self.newest).saturating_sub(usize::from(count > 1));
        let in_flight = self.latest_sites(self.leak.step).enumerate();
        let sites = in_flight.take_while(|&(at, (step, _))| at == 0 || step >= first && at <= PIPELINE);
        sites
            .flat_map(|(_, (_, site))| (0..count).map(move |level| vec![at(site, Remedy::Settle(level))]))
            .collect()
    }

    fn clear_all(&self, sites: usize) -> RepairAttempt {
        let history = self.history;
        let units = [Unit::Multiplier, Unit::Divider].into_iter().filter(|&unit| history.uses(unit));
        let mut remedies: Vec<Remedy> = units.map(|unit| self.remedy_for(unit)).collect();
        remedies.extend([Remedy::Pause, Remedy::WriteBus, Remedy::ReadBus, Remedy::CodeBus, Remedy::Flags]);
        remedies.extend((0..SETTLES).map(Remedy::Settle).chain([Remedy::WipeSlot, Remedy::Split]));
        let everything = |(step, site): (usize, usize)| {
            let before = history.registers_before(step);
            let labelled =
                numbers(u32::MAX.into()).filter(|&register| before[register as usize].is_labelled());
            labelled.map(Remedy::Clear).chain(remedies.clone()).map(move |remedy| vec![at(site, remedy)])
        };
        self.latest_sites(self.leak.step).take(sites).flat_map(everything).collect()
    }
}

fn at(site: usize, remedy: Remedy) -> Addition {
    Addition { site, remedy }
}
