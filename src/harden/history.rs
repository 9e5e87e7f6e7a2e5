//! A recorded run in terms of the source: which instruction handled which value, and where additions would run.

use hashbrown::HashMap;

use super::fingerprint::BitFingerprint;
use super::layout::{SiteMap, SiteSpan};
use super::recording::{Recording, WordId};
use super::sites::SiteList;
use crate::firmware::Firmware;
use crate::isa::{Effect, Flow, Unit, numbers};

/// How far back the origin of a value is sought.
pub(super) const LOOK_BACK: usize = 2000;
/// Of a long stretch between two steps, only this many at each end are considered for an addition.
const NEAR_STEPS: usize = 48;

pub(super) struct SourceHistory<'a> {
    pub program: &'a SiteList<'a>,
    pub recording: Recording,
    pub layout: SiteMap,
    /// By address; none for aleak's own calling code.
    effects: HashMap<u32, Option<Effect>>,
    /// The build that ran.
    firmware: Firmware,
}

/// Whether the instruction at `pc` counts towards the progress of a run.
pub(super) fn progress_site(program: &SiteList, layout: &SiteMap, pc: u32) -> Option<usize> {
    layout.span(pc).filter(|span| span.own == pc && program.counts_progress(span.site)).map(|span| span.site)
}

impl<'a> SourceHistory<'a> {
    pub fn new(program: &'a SiteList, firmware: &Firmware, recording: Recording, layout: SiteMap) -> Self {
        let mut effects = HashMap::new();
        for pc in recording.steps.iter().map(|step| step.pc).filter(|_| !recording.leaks.is_empty()) {
            let decode = || (!firmware.bytes_from(pc).is_empty()).then(|| firmware.effect_alone(pc));
            effects.entry(pc).or_insert_with(decode);
        }
        Self { program, recording, layout, effects, firmware: firmware.clone() }
    }

    pub fn pc(&self, step: usize) -> u32 {
        self.recording.steps[step].pc
    }

    pub fn span(&self, step: usize) -> Option<SiteSpan> {
        self.layout.span(self.pc(step))
    }

    pub fn effect(&self, step: usize) -> Option<&Effect> {
        self.effects.get(&self.pc(step))?.as_ref()
    }

    /// The function in which a step lies.
    pub fn function(&self, step: usize) -> Option<String> {
        self.firmware.frames(self.pc(step)).pop()?.function
    }

    /// For a step outside the source, the call or tail call in the source that is under way.
    pub fn caller(&self, step: usize) -> Option<usize> {
        let mut finished_calls = 0;
        (1..step).rev().find(|&earlier| {
            let leaves_source = self.span(earlier).is_some() && self.span(earlier + 1).is_none();
            match self.effect(earlier).map(|effect| effect.flow) {
                Some(Flow::Return) => finished_calls += 1,
                Some(Flow::Call(_)) if finished_calls > 0 => finished_calls -= 1,
                _ => return finished_calls == 0 && leaves_source,
            }
            false
        })
    }

    /// Names the instruction of a step by its line, or else by its function and the line that called that.
    pub fn describe(&self, step: usize) -> String {
        if let Some(span) = self.span(step) {
            return self.program.describe(span.site);
        }
        let named = |step| self.function(step).map_or(String::new(), |function| format!(" in `{function}`"));
        let text = self
            .firmware
            .disassemble(self.pc(step))
            .map_or("the instruction".into(), |it| format!("`{}`", it.text));
        let call = self.caller(step).and_then(|call| Some((call, self.span(call)?.site)));
        let call = call.map_or(String::new(), |(call, site)| {
            format!("; called from {}{}", self.program.describe(site), named(call))
        });
        format!("{text} at {:#x}{} [not in this source{call}]", self.pc(step), named(step))
    }

    pub fn unit(&self, step: usize) -> Option<Unit> {
        self.effect(step)?.unit
    }

    pub fn uses(&self, unit: Unit) -> bool {
        self.effects.values().flatten().any(|effect| effect.unit == Some(unit))
    }

    /// For each step, how many instructions of the source had begun.
    pub fn progress(&self) -> Vec<usize> {
        let count = |total: &mut usize, pc| {
            *total += usize::from(progress_site(self.program, &self.layout, pc).is_some());
            Some(*total)
        };
        self.recording.steps.iter().map(|step| step.pc).scan(0, count).collect()
    }

    /// This step and those before it, the latest first, as far as the origin of a value is sought.
    pub fn looking_back(&self, step: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (step.saturating_sub(LOOK_BACK)..=step).rev()
    }

    pub fn registers_before(&self, step: usize) -> &[WordId; 32] {
        &self.recording.steps[step.saturating_sub(1)].registers
    }

    pub fn operands(&self, step: usize) -> impl Iterator<Item = WordId> {
        let reads = self.effect(step).map_or(0, |effect| effect.reads);
        numbers(reads).map(move |register| self.registers_before(step)[register as usize])
    }

    /// The calling code counts as writing the labels that are put into registers.
    pub fn results(&self, step: usize) -> impl Iterator<Item = WordId> {
        let (before, after) = (self.registers_before(step), &self.recording.steps[step].registers);
        let changed =
            || (0..32).filter(|&at| step == 0 || before[at] != after[at]).fold(0, |set, at| set | 1 << at);
        numbers(self.effect(step).map_or_else(changed, |effect| effect.writes))
            .map(|register| after[register as usize])
    }

    pub fn handles(&self, step: usize, bit: BitFingerprint) -> bool {
        let recorded = &self.recording.steps[step];
        let mut values = self.operands(step).chain(self.results(step)).chain(recorded.loaded.iter().copied());
        values.any(|value| self.recording.has(value, bit)) || recorded.residue.contains(&bit)
    }

    /// The site whose additions start with this step.
    pub fn additions_at(&self, step: usize) -> Option<usize> {
        self.span(step).filter(|span| span.added == self.pc(step)).map(|span| span.site)
    }

    /// The sites whose additions run after one step and not later than another, in the order of the run.
    pub fn sites_between(&self, after: usize, until: usize) -> Vec<usize> {
        let is_near = |step: &usize| step - after <= NEAR_STEPS || until - step < NEAR_STEPS;
        let mut sites = Vec::new();
        for site in (after + 1..=until).filter(is_near).filter_map(|step| self.additions_at(step)) {
            if !sites.contains(&site) {
                sites.push(site);
            }
        }
        sites
    }

    /// Whether a step moves several words at once, and so belongs to a site that can be split.
    pub fn is_whole_transfer(&self, span: &SiteSpan) -> bool {
        let pieces = &self.program.sites[span.site].pieces;
        pieces.len() > 1
            && self.layout.span(span.end).is_none_or(|next| !pieces.contains(&next.site))
            && span.site == pieces.start
    }
}
