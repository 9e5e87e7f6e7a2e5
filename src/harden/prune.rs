//! Removes the additions that the proof does not need.
//!
//! A trial drops many additions that lie far apart, and each leak that comes back names the one to restore.
//! It runs only as far as those additions were first needed, so a last run of the whole program decides.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;

use hashbrown::HashMap;

use super::diagnose::Diagnosis;
use super::history::SourceHistory;
use super::plan::{Addition, Plan, Remedy};
use super::trial::{START_CYCLES, TrialLength, TrialRunner};
use crate::base::error::Result;
use crate::base::limits::is_interrupted;

/// Budgets in simulated cycles, so that the result does not depend on the machine.
const WORK_IN_GROUPS: u64 = 800_000;
const WORK_ONE_BY_ONE: u64 = 300_000;
/// The additions of one trial lie this many instructions apart.
const SPACING: usize = 4;
/// An addition that was restored together with others gets another chance.
const CHANCES: u8 = 2;

/// Returns the smaller plan, and whether each addition in it was shown to be needed.
pub(super) fn prune(runner: &mut TrialRunner, proved: Plan) -> Result<(Plan, bool)> {
    runner.progress.stage("pruning, trials", None);
    let plan = in_groups(runner, proved)?;
    one_by_one(runner, plan)
}

/// The most costly first.
fn by_cost(runner: &TrialRunner, plan: &Plan) -> Vec<Addition> {
    let program = runner.program;
    let cost = |addition: &Addition| {
        let is_spill =
            matches!(addition.remedy, Remedy::Clear(register) if program.is_live(addition.site, register));
        (is_spill, program.sites[addition.site].visits, addition.remedy)
    };
    let mut additions: Vec<Addition> = plan.keys().copied().collect();
    additions.sort_by_key(|addition| Reverse(cost(addition)));
    additions
}

/// Pruning leaves a time limit enough for the final proofs.
fn is_late(runner: &TrialRunner) -> bool {
    runner.harness.has_spent(0.5) || is_interrupted()
}

fn in_groups(runner: &mut TrialRunner, proved: Plan) -> Result<Plan> {
    let (mut plan, mut chances, budget) = (proved.clone(), HashMap::new(), runner.log.work + WORK_IN_GROUPS);
    while runner.log.work < budget && !is_late(runner) {
        let mut group: Vec<Addition> = Vec::new();
        for addition in by_cost(runner, &plan) {
            let is_apart = group.iter().all(|other| other.site.abs_diff(addition.site) >= SPACING);
            group.extend((is_apart && *chances.entry(addition).or_insert(CHANCES) > 0).then_some(addition));
        }
        let dropped = group.iter().filter_map(|addition| plan.remove(addition));
        let points: Vec<usize> = dropped.map(|reason| reason.progress).collect();
        if points.is_empty() {
            break;
        }
        if !restore(runner, &mut plan, &proved, &group, TrialLength::Around(&points), &mut chances)? {
            return Ok(proved);
        }
    }
    let holds = plan.len() == proved.len()
        || restore(runner, &mut plan, &proved, &[], TrialLength::Whole, &mut chances)?;
    Ok(if holds { plan } else { proved })
}

/// Puts additions back until a trial has no leak, and says whether that came about.
fn restore(
    runner: &mut TrialRunner,
    plan: &mut Plan,
    proved: &Plan,
    group: &[Addition],
    extent: TrialLength,
    chances: &mut HashMap<Addition, u8>,
) -> Result<bool> {
    let mut restored: Vec<Addition> = Vec::new();
    loop {
        let history = runner.trial(plan, extent)?;
        if history.recording.leaks.is_empty() || history.recording.limit.is_some() {
            return Ok(history.recording.limit.is_none());
        }
        let missing: Vec<Addition> = proved.keys().filter(|it| !plan.contains_key(it)).copied().collect();
        let recent: Vec<Addition> = group.iter().filter(|it| !plan.contains_key(it)).copied().collect();
        let (progress, is_first_try) = (history.progress(), restored.is_empty());
        if missing.is_empty() {
            return Ok(false);
        }
        for leak in &history.recording.leaks {
            let diagnosis = Diagnosis::new(&history, leak);
            let attempts = diagnosis.attempts(runner.has_glitches());
            let suspects = if recent.is_empty() { &missing } else { &recent };
            let mut suggested = attempts.iter().map(|attempt| {
                attempt
                    .iter()
                    .flatten()
                    .filter(|addition| suspects.contains(addition))
                    .copied()
                    .collect::<Vec<_>>()
            });
            let culprits = suggested.find(|found| !found.is_empty());
            let culprits = culprits.unwrap_or_else(|| latest(&history, leak.step, suspects));
            for &addition in &culprits {
                if let Entry::Vacant(entry) = plan.entry(addition) {
                    let mut reason = proved[&addition].clone();
                    reason.progress = progress[leak.step];
                    entry.insert(reason);
                    let left = chances.entry(addition).or_insert(0);
                    *left = if culprits.len() == 1 && is_first_try { 0 } else { left.saturating_sub(1) };
                    restored.push(addition);
                }
            }
        }
        // The plan is back to one that has passed.
        if !group.is_empty() && group.iter().all(|addition| plan.contains_key(addition)) {
            return Ok(true);
        }
    }
}

/// Those suspects that would have run last before a step; all of them, if none would have.
fn latest(history: &SourceHistory, step: usize, suspects: &[Addition]) -> Vec<Addition> {
    let sites = &history.program.sites;
    let at_step = |step| {
        let pieces = &sites[history.span(step)?.site].pieces;
        let here: Vec<Addition> = suspects.iter().filter(|it| pieces.contains(&it.site)).copied().collect();
        (!here.is_empty()).then_some(here)
    };
    (0..=step).rev().find_map(at_step).unwrap_or_else(|| suspects.to_vec())
}

/// Dropping one addition can free another, so this goes round until all that are left have been needed.
fn one_by_one(runner: &mut TrialRunner, mut plan: Plan) -> Result<(Plan, bool)> {
    let estimate: u64 = plan.values().map(|reason| START_CYCLES + 2 * reason.progress as u64).sum();
    let budget = if estimate <= WORK_ONE_BY_ONE { runner.log.work + 2 * WORK_ONE_BY_ONE } else { 0 };
    let mut needed_in_a_row = 0;
    for addition in by_cost(runner, &plan).into_iter().cycle() {
        if needed_in_a_row == plan.len() || runner.log.work >= budget || is_late(runner) {
            break;
        }
        let Some(reason) = plan.remove(&addition) else { continue };
        if runner.trial(&plan, TrialLength::FirstLeak)?.recording.is_clean() {
            needed_in_a_row = 0;
        } else {
            plan.insert(addition, reason);
            needed_in_a_row += 1;
        }
    }
    let is_minimal = needed_in_a_row == plan.len();
    Ok((plan, is_minimal))
}
