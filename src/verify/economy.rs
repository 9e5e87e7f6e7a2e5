//! How much work the cycles of a first-order run get, given what the earlier ones showed.

use hashbrown::HashMap;

use crate::expr::Store;
use crate::leakage::ProbePoint;
use crate::prove::{Decision, Patience};

/// The first leaking cycles are searched for several causes. In later ones, one leak decides the cycle.
const THOROUGH_CYCLES: usize = 100;
const CURIOSITY: usize = 2000;
/// Once a run leaks its verdict stands, and the expressions of a broken cipher only grow.
const STEPS_AFTER_A_LEAK: u64 = 300_000_000;
const STEPS_PER_LATER_CYCLE: u64 = 30_000;
const MOST_DEBT: u64 = 100_000_000;
/// After this many probes that the dear methods left undecided, a run goes on with the cheap ones alone.
const UNDECIDED: u64 = 32;
/// A probe that was undecided so often under one instruction is not tried there again.
const TRIES_PER_SITE: usize = 2;
const HARD_PROBES_AT_ONCE: usize = 16;
/// The cheap methods go on to so many other probes first, since one leak decides the cycle.
const HARD_PROBES_PUT_OFF: usize = 1024;
const CREDIT_PER_PROOF: usize = 4;
const MOST_CREDIT: usize = 100;

/// A probe, and the instructions in flight.
pub(super) type ProbeContext = (Option<[u32; 2]>, ProbePoint);

pub(crate) struct Economy {
    effort: u64,
    pub leaking_cycles: usize,
    /// How often the dear methods were used in vain.
    pub undecided: usize,
    /// The same for each site, with the last reason.
    failures: HashMap<ProbeContext, (usize, Decision)>,
    /// While this lasts, bounds that fail are counted. Each proof by counting adds to it.
    pub credit: usize,
    /// How many more probes may be looked at for the other causes of cycles that already leak.
    pub curiosity: usize,
    /// Once a run leaks, the steps of the store that it may reach.
    budget: Option<u64>,
    /// By how many steps it is overdrawn.
    debt: u64,
}

impl Economy {
    pub fn new(effort: u64) -> Self {
        Self {
            effort,
            leaking_cycles: 0,
            undecided: 0,
            failures: HashMap::new(),
            credit: 0,
            curiosity: CURIOSITY,
            budget: None,
            debt: 0,
        }
    }

    /// Call it once a cycle. Past the budget, a run that cannot be `secure` gets only the cheapest methods.
    pub fn begin_cycle(&mut self, store: &Store) {
        if self.leaking_cycles == 0 && !self.is_spent() {
            return;
        }
        let scaled = |steps: u64| steps.saturating_mul(self.effort);
        let budget = self.budget.unwrap_or(store.steps().saturating_add(scaled(STEPS_AFTER_A_LEAK)));
        self.budget = Some(budget.saturating_add(scaled(STEPS_PER_LATER_CYCLE)));
        self.debt = store.steps().saturating_sub(budget);
    }

    pub fn is_thorough(&self) -> bool {
        self.leaking_cycles < THOROUGH_CYCLES && self.curiosity > 0
    }

    /// Whether the dear methods are no longer used.
    pub fn is_spent(&self) -> bool {
        self.debt > 0 || self.has_failed_often()
    }

    fn has_failed_often(&self) -> bool {
        self.undecided as u64 >= UNDECIDED.saturating_mul(self.effort)
    }

    /// Whether even the cheap methods overdraw the budget, on probes that nothing decides.
    pub fn is_bankrupt(&self) -> bool {
        self.has_failed_often() && self.debt > MOST_DEBT.saturating_mul(self.effort)
    }

    /// The error is what to say instead of using the dear methods, and is always `Unknown`.
    pub fn patience(&self, site: &ProbeContext) -> Result<Patience, Decision> {
        match self.failures.get(site) {
            Some((tries, decision)) if *tries >= TRIES_PER_SITE => Err(decision.clone()),
            _ if self.is_spent() => Err(Decision::spent()),
            _ if self.leaking_cycles > 0 || self.undecided > 0 => Ok(Patience::Brief),
            _ => Ok(Patience::Full),
        }
    }

    /// Takes note of what the dear methods gave.
    pub fn record(&mut self, site: ProbeContext, decision: &Decision) {
        match decision {
            Decision::Secure => self.credit += 1,
            Decision::Leak(_) => {}
            Decision::Unknown(_) => {
                self.undecided += 1;
                let tries = self.failures.get(&site).map_or(0, |(tries, _)| *tries);
                self.failures.insert(site, (tries + 1, decision.clone()));
            }
        }
    }

    pub fn counts_bounds(&self) -> bool {
        self.credit > 0
    }

    pub fn record_count(&mut self, proved: bool) {
        self.credit = match proved {
            true => (self.credit + CREDIT_PER_PROOF).min(MOST_CREDIT),
            false => self.credit.saturating_sub(1),
        };
    }

    pub fn hard_probes_at_once(&self) -> usize {
        match (self.debt > 0, self.is_spent()) {
            (true, _) => 1,
            (_, true) => HARD_PROBES_AT_ONCE,
            _ => HARD_PROBES_PUT_OFF,
        }
    }

    /// The cheap methods may still find a leak in a cycle that is undecided.
    pub fn hard_probes_after_an_unknown(&self) -> usize {
        if self.debt > 0 { 0 } else { HARD_PROBES_AT_ONCE }
    }
}
