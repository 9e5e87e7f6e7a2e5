//! Runs the source as it was given, without a check, to learn which instructions run and what they hold.
//!
//! A cipher's rounds repeat the same instructions. So the survey of a long run first ends after its *opening*: once it has
//! gone on without a new instruction for as long as it took to meet the last. The search works on that part alone.

use hashbrown::{HashMap, HashSet};

use super::harness::Harness;
use super::listing::Id;
use super::recording::{Executed, OutputBits, Recording};
use super::source::BuiltSource;
use crate::base::error::Result;
use crate::isa::Registers;
use crate::policy::Policy;

/// A run of fewer cycles is always taken whole.
const LONG_RUN: u64 = 30_000;
const SHORTEST_OPENING: usize = 4000;

/// What the runs so far have shown of one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct StatementUsage {
    pub visits: usize,
    /// The registers that have held labelled data.
    pub labelled_before: Registers,
    pub labelled_after: Registers,
    pub is_volatile: bool,
}

#[derive(Clone, Default)]
pub(super) struct SourceUsage {
    statements: HashMap<Id, StatementUsage>,
    /// Where the run begins, if that is in the source.
    pub start: Option<Id>,
}

impl SourceUsage {
    pub fn of(&self, id: Id) -> StatementUsage {
        self.statements.get(&id).copied().unwrap_or_default()
    }

    /// Adds the registers that are labelled in a run. `statement` names the one that begins at an address.
    pub fn add_labelled(&mut self, recording: &Recording, statement: impl Fn(u32) -> Option<Id>) {
        let labelled = |step: &Executed| {
            step.registers.iter().rev().fold(0, |set, value| set << 1 | Registers::from(value.is_labelled()))
        };
        for pair in recording.steps.windows(2) {
            let Some(id) = statement(pair[1].pc) else { continue };
            let used = self.statements.entry(id).or_default();
            used.labelled_before |= labelled(&pair[0]);
            used.labelled_after |= labelled(&pair[1]);
        }
    }

    /// Takes over what a longer run shows.
    pub fn update(&mut self, longer: &Self) {
        for (&id, &new) in &longer.statements {
            let old = self.of(id);
            let labelled_before = old.labelled_before | new.labelled_before;
            let labelled_after = old.labelled_after | new.labelled_after;
            self.statements.insert(id, StatementUsage { labelled_before, labelled_after, ..new });
        }
    }
}

pub(super) struct SourceSurvey {
    pub usage: SourceUsage,
    /// The instructions of the source, in the order in which they ran.
    pub path: Vec<Id>,
    /// If the survey ended early, how many of those are the opening.
    pub opening: Option<usize>,
    pub outputs: Vec<OutputBits>,
    pub cycles: u64,
    pub checked_cycles: u64,
    /// Nothing stopped the proof, and a run that ended covers its policy.
    pub is_sound: bool,
    pub limit: Option<String>,
}

impl SourceSurvey {
    /// The harness must hold the source's build.
    pub fn take(
        source: &BuiltSource,
        harness: &Harness,
        policy: &Policy,
        may_end_early: bool,
    ) -> Result<Self> {
        let (mut transfers, mut opening_steps) = (HashSet::new(), SHORTEST_OPENING);
        let recording = harness.simulate(policy, |Recording { steps, cycles, .. }| {
            if steps.last_chunk().is_some_and(|[from, to]| transfers.insert((from.pc, to.pc))) {
                opening_steps = opening_steps.max(2 * steps.len());
            }
            may_end_early && *cycles >= LONG_RUN && steps.len() > opening_steps
        })?;
        let starts: HashMap<u32, Id> =
            source.extents.iter().map(|(&id, extent)| (extent.start, id)).collect();
        let statement = |pc| starts.get(&pc).copied();
        let path = |steps: &[Executed]| Vec::from_iter(steps.iter().filter_map(|step| statement(step.pc)));
        let start = recording.steps.get(1).and_then(|step| statement(step.pc));
        let (mut usage, whole_path) =
            (SourceUsage { start, ..SourceUsage::default() }, path(&recording.steps));
        usage.add_labelled(&recording, statement);
        whole_path.iter().for_each(|&id| usage.statements.entry(id).or_default().visits += 1);
        for (id, used) in &mut usage.statements {
            used.is_volatile = recording.device_accesses.iter().any(|pc| source.extents[id].contains(pc));
        }
        Ok(Self {
            usage,
            path: whole_path,
            opening: recording.is_cut.then(|| path(&recording.steps[..opening_steps]).len()),
            is_sound: recording.is_complete || recording.is_cut,
            cycles: recording.cycles,
            checked_cycles: recording.checked_cycles,
            outputs: recording.outputs,
            limit: recording.limit,
        })
    }
}
