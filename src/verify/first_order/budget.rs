//! Decides how much work the cycles of a first-order run get, given what the earlier ones showed.
//!
//! Exact counting can take seconds for one probe. Once a run has leaked, or has left many probes undecided, it cannot
//! be `secure` any more, so the steps that go to listing further leaks are capped. A probe that is refused the exact
//! methods is reported as undecided. Nothing here sees an expression or gives a proof.

use hashbrown::HashMap;

use crate::expr::Store;
use crate::leakage::ProbePoint;
use crate::prove::{BUDGET_SPENT, CountingEffort, Decision};

/// The first leaking cycles are searched for several causes. In later ones, one leak decides the cycle.
const THOROUGH_CYCLES: usize = 100;
const CAUSES_PER_CYCLE: usize = 12;
/// After a cycle's first leak, so many more probes are looked at for other causes: in that cycle, and in all.
const EXTRA_PROBES_PER_CYCLE: usize = 200;
const EXTRA_PROBES_PER_RUN: usize = 2000;
/// A probe on numbers modulo q takes a decision diagram, and counts as so many.
const RANGED_PROBE_WEIGHT: usize = 25;
const UNKNOWNS_PER_CYCLE: usize = 4;
/// The expressions of a broken cipher only grow, so its steps are capped.
const STEPS_AFTER_A_LEAK: u64 = 300_000_000;
const STEPS_PER_LATER_CYCLE: u64 = 30_000;
const MOST_EXCESS_STEPS: u64 = 100_000_000;
/// A run that has leaked is not worth more steps than this between one decided cycle and the next.
const STEPS_WITHOUT_A_VERDICT: u64 = 30_000_000;
/// After this many probes that the exact methods left undecided, a run goes on with the cheap ones alone.
const MOST_UNDECIDED: u64 = 32;
/// A probe that was undecided so often under one instruction is not tried there again.
const TRIES_PER_CONTEXT: usize = 2;
/// So many probes wait for the exact methods while the cheap ones go on, since one leak decides the cycle.
const MANY_PUT_OFF: usize = 1024;
const FEW_PUT_OFF: usize = 16;
const TRIES_PER_PROOF: usize = 4;
const MOST_COUNTING_TRIES: usize = 100;

/// The instructions in flight, and a probe.
type ProbeContext = (Option<[u32; 2]>, ProbePoint);

/// What the search of one cycle has found so far.
pub(super) struct CycleFailures {
    pub leaks: usize,
    pub unknowns: usize,
    /// Several causes are sought.
    pub is_thorough: bool,
    wants_all_causes: bool,
    extra_probes: usize,
}

impl CycleFailures {
    /// Whether the exact methods should be spared the other probes of a cycle that has failed.
    pub fn has_counted_enough(&self) -> bool {
        self.leaks > 0 && !self.wants_all_causes || self.unknowns >= UNKNOWNS_PER_CYCLE
    }
}

#[derive(Default)]
pub(in crate::verify) struct Budget {
    effort: u64,
    leaking_cycles: usize,
    /// How often the exact methods were used in vain.
    undecided: usize,
    /// The same for each probe, with the last reason.
    undecided_at: HashMap<ProbeContext, (usize, String)>,
    /// How many more failing bounds may be counted. Each proof by counting adds to it.
    counting_tries: usize,
    extra_probes: usize,
    /// Any failure ends the run, so a cheap leak is worth no more than an undecided probe.
    wants_one_failure: bool,
    /// Once a run cannot be `secure`, the steps of the store that it may reach.
    step_limit: Option<u64>,
    excess_steps: u64,
    /// The steps of the store after the last cycle that was decided, and those spent since.
    steps_at_verdict: u64,
    steps_since_verdict: u64,
}

impl Budget {
    pub(super) fn new(effort: u64) -> Self {
        Self { effort, ..Self::default() }
    }

    pub(super) fn begin_cycle(&mut self, store: &Store) {
        if !self.has_leaked() && !self.is_spent() {
            return;
        }
        let scaled = |steps: u64| steps.saturating_mul(self.effort);
        let limit = self.step_limit.unwrap_or(store.steps().saturating_add(scaled(STEPS_AFTER_A_LEAK)));
        self.step_limit = Some(limit.saturating_add(scaled(STEPS_PER_LATER_CYCLE)));
        self.excess_steps = store.steps().saturating_sub(limit);
    }

    pub(super) fn end_cycle(&mut self, store: &Store, is_decided: bool) {
        if is_decided {
            self.steps_at_verdict = store.steps();
        }
        self.steps_since_verdict = store.steps() - self.steps_at_verdict;
    }

    pub(super) fn begin_search(&self, wants_all_causes: bool) -> CycleFailures {
        let is_thorough = wants_all_causes || self.is_thorough();
        CycleFailures { leaks: 0, unknowns: 0, is_thorough, wants_all_causes, extra_probes: 0 }
    }

    pub(super) fn seek_one_failure(&mut self) {
        self.wants_one_failure = true;
    }

    pub fn has_leaked(&self) -> bool {
        self.leaking_cycles > 0
    }

    pub fn has_undecided(&self) -> bool {
        self.undecided > 0
    }

    pub(super) fn is_thorough(&self) -> bool {
        !self.wants_one_failure
            && self.leaking_cycles < THOROUGH_CYCLES
            && self.extra_probes < EXTRA_PROBES_PER_RUN
    }

    /// Whether the exact methods are no longer used.
    fn is_spent(&self) -> bool {
        self.excess_steps > 0 || self.has_failed_often()
    }

    fn has_failed_often(&self) -> bool {
        self.undecided as u64 >= MOST_UNDECIDED.saturating_mul(self.effort)
    }

    /// Whether too many steps have gone to probes that nothing decides.
    pub fn is_exhausted(&self) -> bool {
        let exceeds = |steps: u64, most: u64| steps > most.saturating_mul(self.effort);
        self.has_failed_often() && exceeds(self.excess_steps, MOST_EXCESS_STEPS)
            || self.has_leaked() && exceeds(self.steps_since_verdict, STEPS_WITHOUT_A_VERDICT)
    }

    /// Whether to leave a cycle that has failed, while `put_off` of its probes wait for the exact methods.
    pub(super) fn has_searched_enough(&self, failures: &CycleFailures, put_off: usize) -> bool {
        let has_causes = failures.leaks >= if failures.is_thorough { CAUSES_PER_CYCLE } else { 1 }
            || failures.extra_probes >= EXTRA_PROBES_PER_CYCLE;
        // The cheap methods may still find a leak in a cycle that is undecided.
        let is_hopeless = failures.unknowns > 0 && (self.excess_steps > 0 || put_off >= FEW_PUT_OFF);
        has_causes && !failures.wants_all_causes || is_hopeless
    }

    pub(super) fn probes_to_put_off(&self) -> usize {
        match (self.excess_steps > 0, self.wants_one_failure || self.has_failed_often()) {
            (true, _) => 1,
            (_, true) => FEW_PUT_OFF,
            _ => MANY_PUT_OFF,
        }
    }

    /// The error says why the probe stays undecided without the exact methods.
    pub(super) fn counting_effort(&self, context: &ProbeContext) -> Result<CountingEffort, String> {
        match self.undecided_at.get(context) {
            Some((tries, reason)) if *tries >= TRIES_PER_CONTEXT => Err(reason.clone()),
            _ if self.is_spent() => Err(BUDGET_SPENT.into()),
            _ if self.has_leaked() || self.has_undecided() => Ok(CountingEffort::Brief),
            _ => Ok(CountingEffort::Full),
        }
    }

    /// Counting a whole bound pays in threshold implementations, and is wasted elsewhere.
    pub fn may_count_bounds(&self) -> bool {
        self.counting_tries > 0
    }

    pub(super) fn record_leaking_cycle(&mut self) {
        self.leaking_cycles += 1;
    }

    /// Takes note of a probe that is looked at on its own.
    pub(super) fn record_probe(&mut self, store: &Store, failures: &mut CycleFailures) {
        if failures.leaks > 0 {
            let weight = if store.has_ranges() { RANGED_PROBE_WEIGHT } else { 1 };
            self.extra_probes += weight;
            failures.extra_probes += weight;
        }
    }

    /// Takes note of what the exact methods gave for a probe.
    pub(super) fn record_decision(&mut self, context: ProbeContext, decision: &Decision) {
        match decision {
            Decision::Secure => self.counting_tries += 1,
            Decision::Leak(_) => {}
            Decision::Unknown(reason) => {
                self.undecided += 1;
                let tries = self.undecided_at.get(&context).map_or(0, |(tries, _)| *tries);
                self.undecided_at.insert(context, (tries + 1, reason.clone()));
            }
        }
    }

    /// Takes note of what counting gave for a bound.
    pub(super) fn record_count(&mut self, proved: bool) {
        self.counting_tries = match proved {
            true => (self.counting_tries + TRIES_PER_PROOF).min(MOST_COUNTING_TRIES),
            false => self.counting_tries.saturating_sub(1),
        };
    }
}
