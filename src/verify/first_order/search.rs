//! Looks at the probes of a cycle whose bounds did not all hold.
//!
//! Probes are taken from the sources to the outputs, so a leak is met first where its values meet. Each is cleared by
//! its own bound, decided by the cheap methods, or put off for the exact ones, which run in batches on all threads.
//!
//! A probe is skipped only after [`CycleSearch::has_failed`], or when a limit ends the run. So a cycle that comes out as
//! proved has had every probe proved.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::budget::CycleFailures;
use super::{CycleVerdict, FirstOrder, Sink};
use crate::expr::{Expr, Rule};
use crate::leakage::{Bound, Cofactors, Observation, ProbePoint};
use crate::prove::{self, Decision, Goal};
use crate::run::Cycle;
use crate::sim::Simulator;
use crate::verify::findings::{DOUBTFUL_GLITCHES, FailedProbe};

/// Fixed, so that the work done does not depend on the number of threads.
const DECIDED_AT_ONCE: usize = 8;

struct ObservedProbe {
    probe: ProbePoint,
    bound: Bound,
    observation: Observation,
}

pub(super) struct CycleSearch<'a, 'b> {
    checker: &'a mut FirstOrder<'b>,
    sim: &'a mut Simulator,
    cycle: &'a Cycle,
    sink: &'a mut dyn Sink,
    failures: CycleFailures,
    first_leak: Option<ProbePoint>,
    /// What the witnesses so far look at, filed by a chunk that each needs. A probe that sees all of one shows
    /// nothing new.
    leaking_sets: HashMap<usize, Vec<Vec<Bound>>>,
    /// Waiting for the exact methods.
    put_off: Vec<ObservedProbe>,
    /// What those see. A second probe that sees the same gets the same verdict.
    put_off_sets: HashSet<Vec<Expr>>,
    cofactors: Cofactors,
}

impl<'a, 'b> CycleSearch<'a, 'b> {
    pub fn new(
        checker: &'a mut FirstOrder<'b>,
        sim: &'a mut Simulator,
        cycle: &'a Cycle,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let failures = checker.budget.begin_search(sink.wants_all_causes());
        Self {
            checker,
            sim,
            cycle,
            sink,
            failures,
            first_leak: None,
            leaking_sets: HashMap::new(),
            put_off: Vec::new(),
            put_off_sets: HashSet::new(),
            cofactors: Cofactors::default(),
        }
    }

    /// Whether the sink has a leak or an undecided probe of this cycle.
    fn has_failed(&self) -> bool {
        self.failures.leaks + self.failures.unknowns > 0
    }

    /// `failing` are the members of a bound that was not proved.
    pub fn run(mut self, failing: &[Expr]) -> CycleVerdict {
        let probes = self.checker.due.probes(self.sim, self.cycle, &self.checker.leakage);
        let covers = self.checker.bounds.covers();
        if !self.failures.is_thorough
            && let Some((probe, bound)) = self.likeliest_leak(&probes, failing)
        {
            self.examine(probe, bound);
        }
        let mut verdicts: Vec<Option<bool>> = Vec::new();
        for probe in probes {
            // The store is halted only once a limit is hit, and asking it needs no clock.
            if self.has_failed()
                && self.checker.budget.has_searched_enough(&self.failures, self.put_off.len())
                || self.sim.store().is_halted()
            {
                break;
            }
            let bound = self.checker.bounds.of_probe(self.sim, self.cycle, probe);
            if self.repeats_a_leak(bound) {
                continue;
            }
            let FirstOrder { bounds, answers, .. } = &mut *self.checker;
            verdicts.resize(bounds.count(), None);
            let holds = |bound: &Bound| {
                *verdicts[bound.index()]
                    .get_or_insert_with(|| answers.holds(self.sim.store(), bounds.members(*bound)))
            };
            if !covers.get(bound.index()).into_iter().chain([&bound]).any(holds)
                && !self.holds_in_each_case(probe, bound)
            {
                self.checker.budget.record_probe(self.sim.store(), &mut self.failures);
                self.examine(probe, bound);
                if self.failures.unknowns == 0
                    && self.put_off.len() >= self.checker.budget.probes_to_put_off()
                {
                    self.decide_exactly();
                }
            }
        }
        self.decide_exactly();
        match self.first_leak {
            Some(probe) => CycleVerdict::Leaks(probe),
            None if self.has_failed() || self.checker.limits.is_hit() => CycleVerdict::Undecided,
            None => CycleVerdict::Proved,
        }
    }

    /// `true` is a proof, by a narrower bound for each lane that a look-up may pick.
    fn holds_in_each_case(&mut self, probe: ProbePoint, bound: Bound) -> bool {
        let (FirstOrder { bounds, answers, .. }, store) = (&mut *self.checker, self.sim.store());
        let (ProbePoint::Bit(cell), true) = (probe, store.has_tables()) else { return false };
        let cases = self.cofactors.of_bit(bounds, self.sim, cell, bound);
        let holds = cases.is_some_and(|cases| answers.hold_exactly(store, cases));
        store.count(Rule::ByCofactors, holds.into());
        holds
    }

    /// The first probe that sees some of `failing` whose XOR has no mask.
    fn likeliest_leak(&mut self, probes: &[ProbePoint], failing: &[Expr]) -> Option<(ProbePoint, Bound)> {
        let unmasked = self.leaves(&prove::unmasked_combination(self.sim.store(), failing)?)?;
        // Glitch bounds are built in order, so all are asked for.
        let bound = |&probe: &ProbePoint| (probe, self.checker.bounds.of_probe(self.sim, self.cycle, probe));
        let bounded: Vec<_> = probes.iter().map(bound).collect();
        bounded.into_iter().find(|&(_, bound)| self.sees(bound, &unmasked))
    }

    fn leaves(&self, members: &[Expr]) -> Option<Vec<Bound>> {
        members.iter().map(|&member| self.checker.bounds.leaf(member)).collect()
    }

    fn sees(&self, bound: Bound, leaves: &[Bound]) -> bool {
        leaves.iter().all(|&leaf| self.checker.bounds.contains(bound, leaf))
    }

    fn repeats_a_leak(&self, bound: Bound) -> bool {
        let known =
            self.checker.bounds.chunk_numbers(bound).filter_map(|chunk| self.leaking_sets.get(&chunk));
        known.flatten().any(|leaves| self.sees(bound, leaves))
    }

    fn examine(&mut self, probe: ProbePoint, bound: Bound) {
        let observation = self.checker.leakage.observe(self.sim, self.cycle, probe);
        match self.checker.answers.decide_quickly(self.sim.store(), &observation.members) {
            Some(decision) => self.conclude(ObservedProbe { probe, bound, observation }, decision),
            None if self.put_off_sets.contains(&observation.members) => {}
            None => {
                self.put_off_sets.extend((!observation.doubtful).then(|| observation.members.clone()));
                self.put_off.push(ObservedProbe { probe, bound, observation });
            }
        }
    }

    fn decide_exactly(&mut self) {
        let mut waiting = std::mem::take(&mut self.put_off).into_iter();
        while waiting.len() > 0
            && !(self.has_failed() && self.failures.has_counted_enough() || self.checker.limits.is_hit())
        {
            let batch: Vec<ObservedProbe> = waiting.by_ref().take(DECIDED_AT_ONCE).collect();
            let decisions = self.decide_batch(&batch);
            // What a limit cut short says nothing about the probe.
            let is_cut = |decision: &Decision| {
                matches!(decision, Decision::Unknown(_)) && self.checker.limits.is_hit()
            };
            if let Some(at) = decisions.iter().position(is_cut) {
                self.checker.stuck_at = Some(batch[at].probe);
                return;
            }
            batch.into_iter().zip(decisions).for_each(|(probe, decision)| self.conclude(probe, decision));
        }
    }

    fn decide_batch(&mut self, batch: &[ObservedProbe]) -> Vec<Decision> {
        let (FirstOrder { prover, budget, .. }, store, pcs) =
            (&mut *self.checker, self.sim.store(), self.cycle.pcs);
        let decide = |ObservedProbe { probe, observation, .. }: &ObservedProbe| {
            let effort = budget.counting_effort(&(pcs, *probe))?;
            Ok(prover.decide_with(store, &observation.members, Goal::NoSecret, effort))
        };
        let tried: Vec<Result<Decision, String>> = batch.par_iter().map(decide).collect();
        for (ObservedProbe { probe, .. }, decision) in batch.iter().zip(&tried) {
            decision.iter().for_each(|decision| budget.record_decision((pcs, *probe), decision));
        }
        tried.into_iter().map(|tried| tried.unwrap_or_else(Decision::Unknown)).collect()
    }

    fn conclude(&mut self, ObservedProbe { probe, bound, observation }: ObservedProbe, decision: Decision) {
        let failed = FailedProbe { cycle: self.cycle, probe, observation: &observation };
        match &decision {
            Decision::Secure => self.checker.prover.audit(self.sim.store(), &observation.members),
            Decision::Leak(witness) if !observation.doubtful => {
                self.sink.leak(self.sim, &failed, witness);
                self.first_leak.get_or_insert(probe);
                self.failures.leaks += 1;
                let leaves = self.leaves(&witness.members(&observation.members)).unwrap_or(vec![bound]);
                let chunk = leaves.iter().flat_map(|&leaf| self.checker.bounds.chunk_numbers(leaf)).next();
                self.leaking_sets.entry(chunk.unwrap_or(0)).or_default().push(leaves);
            }
            Decision::Leak(_) => {
                self.failures.unknowns += 1;
                self.sink.unknown(self.sim, &failed, DOUBTFUL_GLITCHES);
            }
            Decision::Unknown(limit) => {
                self.failures.unknowns += 1;
                self.sink.unknown(self.sim, &failed, limit);
            }
        }
        self.checker.answers.record(observation.members, decision);
    }
}
