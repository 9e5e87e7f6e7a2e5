//! Checks one probe at a time, cycle by cycle.
//!
//! Every probe of a cycle sees a subset of some *bound*, and a subset of a secure set is secure. So a cycle is proved
//! by its whole state, or else by its few largest bounds. Only where one of those fails does [`search`] look at the
//! probes themselves. After a proved cycle, the probes that see nothing new are left out.
//!
//! This file and [`search`] decide which probes are covered. [`budget`] only chooses among the methods of proof, and
//! says how long to go on in a cycle that has already failed. So no budget can yield `secure`.

mod answers;
mod budget;
mod search;

use hashbrown::HashMap;

use super::findings::FailedProbe;
use crate::base::limits::Limits;
use crate::cpu::RamProbe;
use crate::expr::{Expr, Store};
use crate::leakage::{Bound, Bounds, Due, Leakage, ProbePoint, WholeState};
use crate::prove::{Decision, Distinguisher, Prover};
use crate::run::{Checked, Cycle};
use crate::sim::Simulator;
use answers::Answers;
use budget::Budget;
use search::CycleSearch;

/// Fixed, so that the work done does not depend on the number of threads.
const COUNTED_AT_ONCE: usize = 32;

/// Takes the probes that were not proved.
pub(crate) trait Sink {
    fn wants_all_causes(&self) -> bool;
    fn leak(&mut self, sim: &mut Simulator, failed: &FailedProbe, witness: &Distinguisher);
    fn unknown(&mut self, sim: &Simulator, failed: &FailedProbe, limit: &str);
}

enum CycleVerdict {
    /// Every probe was.
    Proved,
    /// First at this probe.
    Leaks(ProbePoint),
    /// The sink has an undecided probe, or a limit ends the run.
    Undecided,
}

/// The instructions in flight, and whether they were the same a cycle ago.
type PipelineState = (Option<[u32; 2]>, bool);

pub(crate) struct FirstOrder<'a> {
    leakage: Leakage,
    prover: &'a Prover,
    limits: &'a Limits,
    bounds: Bounds,
    due: Due,
    state: WholeState,
    answers: Answers<'a>,
    /// The last cycle in which every probe was proved.
    cleared: Option<u64>,
    last_leaks: HashMap<PipelineState, ProbePoint>,
    last_pcs: Option<[u32; 2]>,
    /// The probe that was being counted when a limit was hit.
    pub(super) stuck_at: Option<ProbePoint>,
    pub(super) budget: Budget,
}

impl<'a> FirstOrder<'a> {
    pub fn new(leakage: Leakage, prover: &'a Prover, limits: &'a Limits, sim: &Simulator) -> Self {
        Self {
            leakage,
            prover,
            limits,
            bounds: Bounds::new(leakage, sim.program.cell_count()),
            due: Due::default(),
            state: WholeState::default(),
            answers: Answers::new(prover),
            cleared: None,
            last_leaks: HashMap::new(),
            last_pcs: None,
            stuck_at: None,
            budget: Budget::new(leakage.effort),
        }
    }

    pub fn check(&mut self, sim: &mut Simulator, cycle: &Cycle, sink: &mut dyn Sink) {
        self.budget.begin_cycle(sim.store());
        let pipeline = (cycle.pcs, std::mem::replace(&mut self.last_pcs, cycle.pcs) == cycle.pcs);
        let wants_one_leak = !(self.budget.is_thorough() || sink.wants_all_causes());
        let verdict = match self.last_leaks.get(&pipeline).copied() {
            Some(probe) if wants_one_leak && self.leaks_again(sim, cycle, probe, sink) => {
                CycleVerdict::Leaks(probe)
            }
            _ => self.check_all(sim, cycle, sink),
        };
        self.budget.end_cycle(sim.store(), !matches!(verdict, CycleVerdict::Undecided));
        match verdict {
            CycleVerdict::Proved if cycle.checked == Checked::Everything => self.cleared = Some(cycle.step()),
            CycleVerdict::Leaks(probe) => {
                self.budget.record_leaking_cycle();
                self.last_leaks.insert(pipeline, probe);
            }
            _ => {}
        }
    }

    /// For a caller that stops at the first probe that is not proved, whether it leaks or not.
    pub fn seek_one_failure(&mut self) {
        self.budget.seek_one_failure();
    }

    /// Whether counting has lately proved what elimination could not.
    pub fn has_counted(&self) -> bool {
        self.budget.may_count_bounds()
    }

    /// Call it when the next cycle does not follow the last one that was checked, whatever its number.
    pub fn change_path(&mut self) {
        self.cleared = None;
    }

    /// Call it when the store has been collected.
    pub fn forget(&mut self) {
        (self.state, self.answers) = (WholeState::default(), Answers::new(self.prover));
    }

    /// In a loop, an instruction mostly leaks where it did the last time, and then the cycle needs no bounds.
    fn leaks_again(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        probe: ProbePoint,
        sink: &mut dyn Sink,
    ) -> bool {
        if cycle.checked != Checked::Everything
            || matches!(probe, ProbePoint::Ram(index, _) if index >= cycle.ram.len())
        {
            return false;
        }
        let observation = self.leakage.observe(sim, cycle, probe);
        let Some(decision) = self.answers.decide_quickly(sim.store(), &observation.members) else {
            return false;
        };
        let mut leaks = false;
        if let (Decision::Leak(witness), false) = (&decision, observation.doubtful) {
            sink.leak(sim, &FailedProbe { cycle, probe, observation: &observation }, witness);
            leaks = true;
        }
        self.answers.record(observation.members, decision);
        leaks
    }

    fn check_all(&mut self, sim: &mut Simulator, cycle: &Cycle, sink: &mut dyn Sink) -> CycleVerdict {
        self.bound_probes(sim, cycle);
        match self.failing_bound(sim.store()) {
            None => CycleVerdict::Proved,
            Some(failing) => CycleSearch::new(self, sim, cycle, sink).run(&failing),
        }
    }

    /// Gives a bound to each probe that neither the whole state nor the last cycle's proof covers.
    fn bound_probes(&mut self, sim: &Simulator, cycle: &Cycle) {
        let follows_a_proof =
            self.cleared.is_some_and(|cleared| cleared + 1 == cycle.step()) && !cycle.rewritten;
        if self.state.is_secure(sim, &self.leakage, self.prover) {
            self.due.cells.clear();
        } else {
            self.due.list_cells(sim, cycle, &self.leakage, !follows_a_proof);
        }
        self.due.list_words(sim, cycle);
        self.bounds.begin_cycle();
        for &cell in &self.due.cells {
            self.bounds.of_bit(sim, cell as usize);
        }
        let words = self.due.words.iter().map(|&word| ProbePoint::Word(word as usize));
        let is_new = |ram: &RamProbe| !follows_a_proof || ram.target.is_some() || ram.old != ram.new;
        for probe in words.chain(Due::ram_probes(cycle, &self.leakage, is_new)) {
            self.bounds.of_probe(sim, cycle, probe);
        }
    }

    /// The members of one of the largest bounds that was not proved.
    fn failing_bound(&mut self, store: &Store) -> Option<Vec<Expr>> {
        let maximal = self.bounds.maximal();
        if self.budget.is_thorough() {
            self.answers.prove_in_parallel(store, maximal.iter().map(|&bound| self.bounds.members(bound)));
        }
        if self.budget.may_count_bounds() {
            self.count_bounds(store, &maximal);
        }
        let failing =
            maximal.into_iter().find(|&bound| !self.answers.holds(store, self.bounds.members(bound)))?;
        Some(self.bounds.members(failing))
    }

    /// Tries counting on the bounds that elimination cannot prove, while that pays.
    fn count_bounds(&mut self, store: &Store, bounds: &[Bound]) {
        let fails = |&bound: &Bound| !self.answers.holds(store, self.bounds.members(bound));
        let failing: Vec<Bound> = bounds.iter().copied().filter(fails).collect();
        for batch in failing.chunks(COUNTED_AT_ONCE) {
            if !self.budget.may_count_bounds() || self.limits.is_hit() {
                break;
            }
            let sets = batch.iter().map(|&bound| self.bounds.members(bound)).collect();
            self.answers.count(store, sets).into_iter().for_each(|proved| self.budget.record_count(proved));
        }
    }
}
