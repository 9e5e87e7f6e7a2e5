//! Several probes at once, and the composition notions.
//!
//! Sets are tried by rising size, and the search ends with the first size that leaks.
//!
//! There are far too many to try each. So one set is proved, and grown while the proof holds. All its subsets are then
//! secure, and the sets that reach outside it are split into [families](family) that are worked on alike. The families
//! partition the sets, so none is missed. A probe is set aside only after a set with it has failed.

mod failure;
mod family;
mod listing;
mod pool;
mod search;

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::Verification;
use super::stuck::RunStatus;
use crate::base::error::{Error, Result};
use crate::leakage::Session;
use crate::policy::Notion;
use crate::prove::Decision;
use crate::report::Report;
use crate::run::Design;
use crate::run::{Checked, Ending};
use family::{Family, ItemNumber, Selection, SimulatorInputs};
pub(crate) use listing::{FailedSet, failed_sets};
use pool::{Pool, ProbeGroup, ProbeLister, Refinement};
use search::{Compiled, Failure, TupleSearch, Worklist};

/// Fixed, so that the work done does not depend on the number of threads.
const FAMILIES_PER_ROUND: usize = 32;
const PIECES_PER_SHARD: usize = 64;
const FOR_A_VERDICT: Persistence = Persistence { leaks: 1, thorough_unknowns: 16 };
/// A probe that is in this many undecided sets, or is undecided alone, is set aside.
const UNKNOWNS_PER_PROBE: usize = 8;
const PROGRESS_STEPS: f64 = 10_000.0;

/// How long a search goes on once sets have failed.
#[derive(Clone, Copy)]
struct Persistence {
    /// It ends with this many.
    leaks: usize,
    /// After this many undecided sets only the cheap methods go on looking for a leak.
    thorough_unknowns: usize,
}

/// The subsets of `0..count` with `size` members.
fn subsets(count: usize, size: usize) -> Vec<Vec<usize>> {
    (0..size).fold(vec![Vec::new()], |shorter, _| {
        let extend = |set: Vec<usize>| {
            (set.last().map_or(0, |last| last + 1)..count).map(move |next| [&set[..], &[next]].concat())
        };
        shorter.into_iter().flat_map(extend).collect()
    })
}

/// All sets of `size` probes in a group.
fn families(group: &ProbeGroup, notion: Notion, size: usize) -> Vec<Family> {
    let mut families = Vec::new();
    for outputs in 0..=size {
        let internal_probes = size - outputs;
        let internal = Selection::new(group.internal.clone(), internal_probes);
        let of_shares = |wanted: &dyn Fn(usize) -> bool| -> Vec<_> {
            group.outputs.iter().filter(|(index, _)| wanted(*index)).map(|&(_, item)| item).collect()
        };
        if notion != Notion::Pini {
            let allowance =
                SimulatorInputs { internal_probes, output_probes: outputs, output_indices: Vec::new() };
            families
                .extend(Family::new([internal, Selection::new(of_shares(&|_| true), outputs)], allowance));
            continue;
        }
        let shares = group.outputs.iter().map(|(index, _)| index + 1).max().unwrap_or(0);
        for output_indices in subsets(shares, outputs) {
            let items = of_shares(&|index| output_indices.contains(&index));
            let all = Selection::new(items.clone(), items.len());
            let allowance = SimulatorInputs { internal_probes, output_probes: outputs, output_indices };
            families.extend(Family::new([internal.clone(), all], allowance));
        }
    }
    families
}

struct Tuples<'a> {
    verification: &'a Verification<'a>,
    session: &'a mut Session,
    pool: Pool,
    compiled: Compiled,
    leaks: Vec<Failure>,
    persistence: Persistence,
    unknowns: Vec<Failure>,
    /// For each probe, how many undecided sets it is in.
    doubts: HashMap<ItemNumber, usize>,
    /// The verdict is `unknown` at best, and sets with these would only keep the search from the others.
    set_aside: HashSet<ItemNumber>,
}

impl Verification<'_> {
    /// The ending is `None` if a limit cut the run short.
    pub(super) fn tuples(
        &self,
        session: &mut Session,
        report: &mut Report,
        status: &mut RunStatus,
    ) -> Result<Option<Ending>> {
        let searched = self.search_tuples(session, report, status, FOR_A_VERDICT)?;
        Ok(searched.map(|(tuples, ending)| {
            tuples.report(report);
            ending
        }))
    }

    fn search_tuples<'a>(
        &'a self,
        session: &'a mut Session,
        report: &mut Report,
        status: &mut RunStatus,
        persistence: Persistence,
    ) -> Result<Option<(Tuples<'a>, Ending)>> {
        let notion = self.settings.notion;
        let has_output_probes = matches!(notion, Notion::Sni | Notion::Pini);
        if has_output_probes && self.policy.outputs.is_empty() {
            let cause = format!("--notion {notion} needs an [[output]] that names the output shares");
            return Err(Error::in_file(&self.policy.path, cause));
        }
        let mut pool = Pool::default();
        let mut lister = ProbeLister::new(self.leakage, self.settings.scope, &session.sim);
        let mut last = 0;
        self.run(session, report, status, |Session { sim, .. }, cycle, _| {
            if cycle.checked != Checked::Nothing {
                pool.add_cycle(&mut lister, sim, cycle);
            }
            if has_output_probes {
                pool.add_outputs(self.design, &lister, notion, sim, cycle);
            }
            last = cycle.number;
            Ok(())
        })?;
        let Some(mut ending) = self.end(session, status)? else { return Ok(None) };
        if has_output_probes && matches!(self.design, Design::Firmware(..)) {
            ending.require_symbolic(last, "the output probes");
            pool.add_results(&lister, notion, last, &ending.outputs);
        }
        pool.close();
        report.stats.insert(
            "probes".into(),
            pool.groups.iter().map(|group| group.internal.len()).sum::<usize>().into(),
        );
        let compiled = Compiled::new(session.sim.store(), &pool, notion);
        let mut tuples = Tuples {
            verification: self,
            session,
            pool,
            compiled,
            leaks: Vec::new(),
            persistence,
            unknowns: Vec::new(),
            doubts: HashMap::new(),
            set_aside: HashSet::new(),
        };
        // Shards must agree on the pieces, so those are cut before any of them refines a bound.
        let largest = tuples.pool.groups.iter().map(|group| group.internal.len() + group.outputs.len()).max();
        let sizes = 1..=self.settings.order.min(largest.unwrap_or(0));
        let pieces: Vec<Vec<Family>> = sizes.map(|size| tuples.pieces(size)).collect();
        for (size, pieces) in (1..).zip(pieces) {
            self.progress.stage(&format!("sets of {size}"), Some(PROGRESS_STEPS as u64));
            if !self.limits.is_hit() {
                status.set_size = Some(size);
            }
            tuples.work_through(pieces)?;
        }
        Ok(Some((tuples, ending)))
    }
}

impl Tuples<'_> {
    fn search(&self) -> TupleSearch<'_> {
        TupleSearch {
            store: self.session.sim.store(),
            labels: &self.session.labels,
            pool: &self.pool,
            compiled: &self.compiled,
            prover: &self.verification.prover,
            notion: self.verification.settings.notion,
            order: self.verification.settings.order,
            set_aside: &self.set_aside,
            thorough: self.unknowns.len() < self.persistence.thorough_unknowns,
        }
    }

    /// This shard's part of the sets of one size, the first to do last.
    fn pieces(&self, size: usize) -> Vec<Family> {
        let search = self.search();
        let mut pieces: VecDeque<Family> =
            self.pool.groups.iter().flat_map(|group| families(group, search.notion, size)).collect();
        let Some(shard) = self.verification.settings.shard else { return pieces.into_iter().rev().collect() };
        let (wanted, mut view) = (PIECES_PER_SHARD * shard.count as usize, self.compiled.view());
        let mut single = Vec::new();
        while pieces.len() + single.len() < wanted
            && let Some(family) = pieces.pop_front()
        {
            match (
                search.split(&mut view, &family),
                family.choices.iter().find(|choice| !choice.others().is_empty()),
            ) {
                (Some(parts), _) => pieces.extend(parts),
                (None, Some(choice)) => pieces.extend(family.around(choice.items[0]).into_iter().flatten()),
                (None, None) => single.push(family),
            }
        }
        single.extend(pieces);
        single.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        (0..).zip(single).filter(|(piece, _)| shard.owns(*piece)).map(|(_, family)| family).collect()
    }

    fn is_over(&self) -> bool {
        self.leaks.len() >= self.persistence.leaks || self.verification.limits.is_hit()
    }

    fn work_through(&mut self, open: Vec<Family>) -> Result<()> {
        let weight = |families: &[Family]| families.iter().map(|family| family.weight).sum::<f64>();
        let (total, mut done, mut shown) = (weight(&open), 0.0, 0);
        let mut left = Worklist { open, ..Worklist::default() };
        // Early replays find a leak early, and ever rarer ones keep a proof cheap.
        let mut replay_at = 1;
        while !(self.is_over() || left.open.is_empty() && left.blocked.is_empty()) {
            if left.open.is_empty() || left.blocked.len() >= replay_at {
                replay_at *= 4;
                self.find_probes(&left.blocked)?;
                std::mem::take(&mut left.blocked)
                    .into_iter()
                    .rev()
                    .for_each(|family| self.search().refine(family, &mut left));
            }
            let round = left.open.split_off(left.open.len().saturating_sub(FAMILIES_PER_ROUND));
            done += weight(&round);
            let search = self.search();
            let worklists: Vec<Worklist> = round
                .into_par_iter()
                .map_init(|| search.compiled.view(), |view, family| search.work_on(view, family))
                .collect();
            for worklist in worklists {
                done -= weight(&worklist.open) + weight(&worklist.blocked);
                left.open.extend(worklist.open);
                left.blocked.extend(worklist.blocked);
                worklist.failures.into_iter().for_each(|failure| self.record(failure));
            }
            let steps = ((done / total * PROGRESS_STEPS) as u64).max(shown);
            self.verification.progress.advance(steps - std::mem::replace(&mut shown, steps));
        }
        Ok(())
    }

    fn record(&mut self, mut failure: Failure) {
        if let (Decision::Leak(_), Some(doubt)) = (&failure.decision, self.doubt(&failure)) {
            failure.decision = Decision::Unknown(doubt.into());
        }
        if matches!(failure.decision, Decision::Leak(_)) {
            if self.persistence.leaks > 1 {
                self.set_aside.extend(self.fullest_probes(&failure));
            }
            return self.leaks.push(failure);
        }
        // What a limit cut short says nothing about the set.
        if self.verification.limits.is_hit() {
            return;
        }
        for &item in &failure.set {
            let doubts = self.doubts.entry(item).or_default();
            *doubts += 1;
            if failure.set.len() == 1 || *doubts >= UNKNOWNS_PER_PROBE {
                self.set_aside.insert(item);
            }
        }
        self.unknowns.push(failure);
    }

    /// Replays the run to find the probes under the bounds that block these families.
    fn find_probes(&mut self, blocked: &[Family]) -> Result<()> {
        let verification = self.verification;
        let mut refinement =
            Refinement::new(&self.pool, blocked.iter().map(|family| family.choices[0].items[0]));
        let mut replay = verification.start()?;
        let mut lister = ProbeLister::new(verification.leakage, verification.settings.scope, &replay.sim);
        std::mem::swap(replay.sim.store_mut(), self.session.sim.store_mut());
        while !refinement.is_done() && !verification.limits.is_hit() {
            let cycle = verification.step(&mut replay)?.expect("a replay has the cycles of its run");
            if cycle.checked != Checked::Nothing {
                refinement.add_cycle(&self.pool, &mut lister, &mut replay.sim, cycle);
            }
        }
        *self.session.sim.store_mut() = replay.sim.into_store();
        if refinement.is_done() {
            refinement.apply(&mut self.pool);
            self.compiled = Compiled::new(self.session.sim.store(), &self.pool, verification.settings.notion);
        }
        Ok(())
    }
}
