//! One probe at a time, cycle by cycle.
//!
//! Most cycles are cleared by their few largest bounds. Only where one of those fails are the probes
//! themselves looked at.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::economy::Economy;
use super::findings::Sighting;
use crate::base::limits::Limits;
use crate::cpu::RamProbe;
use crate::expr::{Expr, Store};
use crate::leakage::WholeState;
use crate::leakage::{Bound, Bounds};
use crate::leakage::{Due, Leakage, Observation, ProbePoint};
use crate::prove::{self, Decision, Distinguisher, Goal, Prover};
use crate::run::{Checked, Cycle};
use crate::sim::Simulator;

const CAUSES_PER_CYCLE: usize = 12;
/// After a cycle's first leak, this many more probes are looked at for other causes.
const PROBES_AFTER_A_LEAK: usize = 200;
const UNKNOWNS_PER_CYCLE: usize = 4;
/// Fixed, so that the work done does not depend on the number of threads.
const BATCH: usize = 8;
const PARALLEL_FROM: usize = 16;
/// The caches are cleared when they hold this many expressions.
const CACHED_MEMBERS: usize = 1 << 21;

/// Takes the probes that were not proved.
pub(crate) trait Sink {
    fn wants_all_causes(&self) -> bool;
    fn leak(&mut self, sim: &mut Simulator, sighting: &Sighting, witness: &Distinguisher);
    fn unknown(&mut self, sim: &Simulator, sighting: &Sighting, limit: &str);
}

/// Answers by sorted set of expressions.
struct AnswerCache<T> {
    answers: HashMap<Vec<Expr>, T>,
    members: usize,
}

impl<T> Default for AnswerCache<T> {
    fn default() -> Self {
        Self { answers: HashMap::new(), members: 0 }
    }
}

impl<T> AnswerCache<T> {
    fn insert(&mut self, members: Vec<Expr>, answer: T) {
        self.members += members.len() + 8;
        if self.members > CACHED_MEMBERS {
            *self = Self::default();
        }
        self.answers.insert(members, answer);
    }
}

pub(crate) struct FirstOrder<'a> {
    leakage: Leakage,
    prover: &'a Prover,
    limits: &'a Limits,
    bounds: Bounds,
    due: Due,
    state: WholeState,
    proofs: AnswerCache<bool>,
    decisions: AnswerCache<Decision>,
    /// The last cycle in which every probe was proved.
    cleared: Option<u64>,
    /// For the instructions in flight, and whether they were the same a cycle ago: the probe that last leaked.
    suspects: HashMap<(Option<[u32; 2]>, bool), ProbePoint>,
    last_pcs: Option<[u32; 2]>,
    /// The probe that was being counted when a limit was hit.
    pub stuck_at: Option<ProbePoint>,
    pub economy: Economy,
}

/// The search of one cycle whose bounds did not all hold.
#[derive(Default)]
struct CycleSearch {
    /// A probe that sees all of one of these shows nothing new. They are filed by a chunk that they need.
    explained: HashMap<usize, Vec<Vec<Bound>>>,
    leaks: usize,
    /// Beyond the cheap methods.
    hard: Vec<(ProbePoint, Bound, Observation)>,
    hard_sets: HashSet<Vec<Expr>>,
    first_leak: Option<ProbePoint>,
    unknowns: usize,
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
            proofs: AnswerCache::default(),
            decisions: AnswerCache::default(),
            cleared: None,
            suspects: HashMap::new(),
            last_pcs: None,
            stuck_at: None,
            economy: Economy::new(leakage.effort),
        }
    }

    pub fn check(&mut self, sim: &mut Simulator, cycle: &Cycle, findings: &mut dyn Sink) {
        self.economy.begin_cycle(sim.store());
        let follows_a_proof =
            self.cleared.is_some_and(|cleared| cleared + 1 == cycle.number) && !cycle.rewritten;
        let moment = (cycle.pcs, std::mem::replace(&mut self.last_pcs, cycle.pcs) == cycle.pcs);
        if !(self.economy.is_thorough() || findings.wants_all_causes())
            && let Some(&probe) = self.suspects.get(&moment)
            && self.leaks_again(sim, cycle, probe, findings)
        {
            self.economy.leaking_cycles += 1;
            return;
        }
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
        let search = match self.first_failure(sim.store()) {
            None => CycleSearch::default(),
            Some(failure) => self.search(sim, cycle, &failure, findings),
        };
        self.economy.leaking_cycles += usize::from(search.first_leak.is_some());
        self.suspects.extend(search.first_leak.map(|probe| (moment, probe)));
        let proved = search.first_leak.is_none() && search.unknowns == 0;
        if proved && cycle.checked == Checked::Everything {
            self.cleared = Some(cycle.number);
        }
    }

    /// Call it when the store has been collected.
    pub fn forget(&mut self) {
        (self.state, self.proofs, self.decisions) = Default::default();
    }

    /// In a loop, an instruction mostly leaks where it did the last time, and then the cycle needs no bounds.
    fn leaks_again(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        probe: ProbePoint,
        findings: &mut dyn Sink,
    ) -> bool {
        if cycle.checked != Checked::Everything
            || matches!(probe, ProbePoint::Ram(index, _) if index >= cycle.ram.len())
        {
            return false;
        }
        let observation = self.leakage.observe(sim, cycle, probe);
        let Some(decision) = self.decide_quickly(sim.store(), &observation) else { return false };
        let mut leaks = false;
        if let (Decision::Leak(witness), false) = (&decision, observation.doubtful) {
            findings.leak(sim, &Sighting { cycle, probe, observation: &observation }, witness);
            leaks = true;
        }
        self.decisions.insert(observation.members, decision);
        leaks
    }

    fn decide_quickly(&self, store: &Store, Observation { members, .. }: &Observation) -> Option<Decision> {
        let known = self.decisions.answers.get(members).cloned();
        known.or_else(|| self.prover.decide_quickly(store, members, Goal::NoSecret))
    }

    fn first_failure(&mut self, store: &Store) -> Option<Vec<Expr>> {
        let maximal = self.bounds.maximal();
        if maximal.len() >= PARALLEL_FROM && self.economy.is_thorough() {
            let sets = maximal.iter().map(|&bound| self.bounds.members(bound));
            let new: Vec<Vec<Expr>> = sets.filter(|set| !self.proofs.answers.contains_key(set)).collect();
            if new.len() >= PARALLEL_FROM {
                let answers: Vec<bool> =
                    new.par_iter().map(|set| prove::proves(store, set, Goal::NoSecret)).collect();
                new.into_iter().zip(answers).for_each(|(set, answer)| self.remember(store, set, answer));
            }
        }
        if self.economy.counts_bounds() {
            self.count_bounds(store, &maximal);
        }
        let failing = maximal.into_iter().find(|&bound| !self.holds(store, bound))?;
        Some(self.bounds.members(failing))
    }

    fn count_bounds(&mut self, store: &Store, bounds: &[Bound]) {
        let failing: Vec<Bound> = bounds.iter().copied().filter(|&bound| !self.holds(store, bound)).collect();
        for batch in failing.chunks(4 * BATCH) {
            if self.economy.credit == 0 || self.limits.is_hit() {
                break;
            }
            let sets: Vec<Vec<Expr>> = batch.iter().map(|&bound| self.bounds.members(bound)).collect();
            let answers: Vec<bool> =
                sets.par_iter().map(|set| prove::proves_by_counting(store, set)).collect();
            for (set, proved) in sets.into_iter().zip(answers) {
                self.economy.record_count(proved);
                self.remember(store, set, proved);
            }
        }
    }

    fn remember(&mut self, store: &Store, members: Vec<Expr>, proved: bool) {
        if proved {
            self.prover.audit(store, &members);
        }
        self.proofs.insert(members, proved);
    }

    fn holds(&mut self, store: &Store, bound: Bound) -> bool {
        let members = self.bounds.members(bound);
        if let Some(&known) = self.proofs.answers.get(&members) {
            return known;
        }
        let answer = prove::proves(store, &members, Goal::NoSecret);
        self.remember(store, members, answer);
        answer
    }

    fn search(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        failure: &[Expr],
        findings: &mut dyn Sink,
    ) -> CycleSearch {
        let probes = self.due.probes(sim, cycle, &self.leakage);
        let (mut search, covers) = (CycleSearch::default(), self.bounds.covers());
        let exhaustive = findings.wants_all_causes();
        let thorough = exhaustive || self.economy.is_thorough();
        if !thorough {
            let core = prove::unmasked_combination(sim.store(), failure);
            let first = core.and_then(|core| self.leaves(&core)).and_then(|core| {
                let bounded = probes.iter().map(|&probe| (probe, self.bounds.of_probe(sim, cycle, probe)));
                let bounded: Vec<_> = bounded.collect();
                bounded.into_iter().find(|&(_, bound)| self.sees(bound, &core))
            });
            first
                .into_iter()
                .for_each(|(probe, bound)| self.examine(sim, cycle, (probe, bound), &mut search, findings));
        }
        let mut verdicts: Vec<Option<bool>> = Vec::new();
        let mut patience = PROBES_AFTER_A_LEAK;
        for probe in probes {
            let enough = search.leaks >= if thorough { CAUSES_PER_CYCLE } else { 1 };
            let hopeless =
                search.unknowns > 0 && search.hard.len() >= self.economy.hard_probes_after_an_unknown();
            if !exhaustive && (enough || patience == 0) || hopeless || self.limits.is_hit() {
                break;
            }
            let bound = self.bounds.of_probe(sim, cycle, probe);
            verdicts.resize(self.bounds.count(), None);
            let cores = self.bounds.chunk_numbers(bound).filter_map(|chunk| search.explained.get(&chunk));
            let is_explained = cores.flatten().any(|core| self.sees(bound, core));
            let mut holds =
                |bound: Bound| *verdicts[bound.index()].get_or_insert_with(|| self.holds(sim.store(), bound));
            if !(is_explained || covers.get(bound.index()).is_some_and(|&cover| holds(cover)) || holds(bound))
            {
                self.economy.curiosity = self.economy.curiosity.saturating_sub(usize::from(search.leaks > 0));
                patience = patience.saturating_sub(usize::from(search.leaks > 0));
                self.examine(sim, cycle, (probe, bound), &mut search, findings);
                if search.unknowns == 0 && search.hard.len() >= self.economy.hard_probes_at_once() {
                    self.decide_hard(sim, cycle, &mut search, findings);
                }
            }
        }
        self.decide_hard(sim, cycle, &mut search, findings);
        search
    }

    fn leaves(&self, members: &[Expr]) -> Option<Vec<Bound>> {
        members.iter().map(|&member| self.bounds.leaf(member)).collect()
    }

    fn sees(&self, bound: Bound, core: &[Bound]) -> bool {
        core.iter().all(|&part| self.bounds.contains(bound, part))
    }

    fn examine(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        (probe, bound): (ProbePoint, Bound),
        search: &mut CycleSearch,
        findings: &mut dyn Sink,
    ) {
        let observation = self.leakage.observe(sim, cycle, probe);
        match self.decide_quickly(sim.store(), &observation) {
            Some(decision) => {
                self.conclude(sim, cycle, (probe, bound, observation), decision, search, findings)
            }
            None if search.hard_sets.contains(&observation.members) => {}
            None => {
                search.hard_sets.extend((!observation.doubtful).then(|| observation.members.clone()));
                search.hard.push((probe, bound, observation));
            }
        }
    }

    /// A cycle that already leaks is not worth the dear methods.
    fn decide_hard(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        search: &mut CycleSearch,
        findings: &mut dyn Sink,
    ) {
        let mut hard = std::mem::take(&mut search.hard).into_iter().peekable();
        while hard.peek().is_some()
            && (search.leaks == 0 || findings.wants_all_causes())
            && search.unknowns < UNKNOWNS_PER_CYCLE
            && !self.limits.is_hit()
        {
            let batch: Vec<_> = hard.by_ref().take(BATCH).collect();
            let (prover, store, economy) = (self.prover, sim.store(), &self.economy);
            let decide = |(probe, _, seen): &(ProbePoint, Bound, Observation)| {
                let patience = economy.patience(&(cycle.pcs, *probe))?;
                Ok(prover.decide_with(store, &seen.members, Goal::NoSecret, patience))
            };
            let tried: Vec<Result<Decision, Decision>> = batch.par_iter().map(decide).collect();
            for ((probe, ..), decision) in batch.iter().zip(&tried) {
                decision.iter().for_each(|decision| self.economy.record((cycle.pcs, *probe), decision));
            }
            let decisions: Vec<Decision> =
                tried.into_iter().map(|(Ok(decision) | Err(decision))| decision).collect();
            // What a limit cut short says nothing about the probe.
            let is_cut =
                |decision: &Decision| matches!(decision, Decision::Unknown(_)) && self.limits.is_hit();
            if let Some(at) = decisions.iter().position(is_cut) {
                self.stuck_at = Some(batch[at].0);
                return;
            }
            for (probe, decision) in batch.into_iter().zip(decisions) {
                self.conclude(sim, cycle, probe, decision, search, findings);
            }
        }
    }

    fn conclude(
        &mut self,
        sim: &mut Simulator,
        cycle: &Cycle,
        (probe, bound, observation): (ProbePoint, Bound, Observation),
        decision: Decision,
        search: &mut CycleSearch,
        findings: &mut dyn Sink,
    ) {
        let sighting = Sighting { cycle, probe, observation: &observation };
        match &decision {
            Decision::Secure => self.prover.audit(sim.store(), &observation.members),
            Decision::Leak(witness) if !observation.doubtful => {
                findings.leak(sim, &sighting, witness);
                search.first_leak.get_or_insert(probe);
                search.leaks += 1;
                let core = self.leaves(&witness.members(&observation.members)).unwrap_or(vec![bound]);
                let chunk = core.iter().flat_map(|&part| self.bounds.chunk_numbers(part)).next();
                search.explained.entry(chunk.unwrap_or(0)).or_default().push(core);
            }
            Decision::Leak(_) => {
                search.unknowns += 1;
                findings.unknown(sim, &sighting, super::findings::DOUBTFUL_GLITCHES);
            }
            Decision::Unknown(limit) => {
                search.unknowns += 1;
                findings.unknown(sim, &sighting, limit);
            }
        }
        self.decisions.insert(observation.members, decision);
    }
}
