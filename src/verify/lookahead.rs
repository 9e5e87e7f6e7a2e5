//! A second run that goes ahead of the proof, to tell renaming which values are live.
//!
//! It costs a simulation without probes, so it is started only where guessing has not been enough. What it
//! tells only chooses among renamings, each of which is sound.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::compaction::{collect, new_values};
use crate::expr::Liveness;
use crate::leakage::Session;

/// It stays ahead by so many stored values, or else cycles. What is used later than that counts as dead.
const VALUES_AHEAD: usize = 1 << 16;
const CYCLES_AHEAD: usize = 1 << 17;
const STORE_BYTES: u64 = 4 << 20;

pub(super) struct Lookahead {
    /// `None` once it has ended.
    session: Option<Session>,
    liveness: Liveness,
    /// The cycles ahead, each with how many values it stored, and the sum of those.
    ahead: VecDeque<(u64, usize)>,
    values: usize,
    collect_at: u64,
}

impl Lookahead {
    pub fn new(session: Session) -> Self {
        let session = Some(session);
        Self {
            session,
            liveness: Liveness::default(),
            ahead: VecDeque::new(),
            values: 0,
            collect_at: STORE_BYTES,
        }
    }

    /// As it is after the cycle `now`.
    pub fn liveness(&mut self, now: u64) -> &Liveness {
        loop {
            while let Some(&(_, values)) = self.ahead.front().filter(|(cycle, _)| *cycle <= now) {
                self.values -= values;
                self.ahead.pop_front();
            }
            self.liveness.move_to(now, 2 * VALUES_AHEAD.max(self.values));
            if self.values >= VALUES_AHEAD || self.ahead.len() >= CYCLES_AHEAD || self.step().is_none() {
                return &self.liveness;
            }
        }
    }

    fn step(&mut self) -> Option<()> {
        let mut session = self.session.take()?;
        (session.sim.store().allows_lookahead() && !session.sim.store().is_halted()).then_some(())?;
        // The proof meets any error itself, and reports it.
        let cycle = session.step().ok()??.step();
        let mut variables = HashMap::new();
        for expr in new_values(&session.sim) {
            if !variables.contains_key(&expr) {
                variables.extend(
                    self.liveness.record(session.sim.store_mut(), expr, cycle).map(|new| (expr, new)),
                );
            }
        }
        if !variables.is_empty() {
            session.sim.visit(&mut |expr, _| variables.get(&expr).copied().unwrap_or(expr));
        }
        if session.sim.store().size() > self.collect_at {
            collect(&mut session, &mut [], 0);
            self.collect_at = 2 * session.sim.store().size() + STORE_BYTES;
        }
        self.ahead.push_back((cycle, variables.len()));
        self.values += variables.len();
        self.session = Some(session);
        Some(())
    }
}
