//! A second run that goes ahead of the proof, to tell renaming which values are live.
//!
//! It costs a simulation without probes, so it is started only where guessing has not been enough, and on a thread of its own
//! if the run may have two. The proof takes its cycles one by one either way, so a report does not depend on that. What it
//! tells only chooses among renamings, each of which is sound.

use std::collections::VecDeque;
use std::sync::mpsc;

use hashbrown::HashMap;

use super::compaction::{collect, new_values};
use crate::expr::Liveness;
use crate::leakage::Session;

/// It stays ahead by so many stored values, or else cycles. What is used later than that counts as dead.
const VALUES_AHEAD: usize = 1 << 16;
const CYCLES_AHEAD: usize = 1 << 17;
const STORE_BYTES: u64 = 4 << 20;
/// A thread of its own hands over so many cycles at once, and gets further ahead by so many such batches.
const CYCLES_PER_BATCH: usize = 256;
const QUEUED_BATCHES: usize = 64;

struct CycleUses {
    cycle: u64,
    /// How many values it stored, and what those were computed from.
    values: usize,
    uses: Vec<u64>,
}

struct RunAhead {
    session: Session,
    collect_at: u64,
}

impl Iterator for RunAhead {
    type Item = CycleUses;

    fn next(&mut self) -> Option<CycleUses> {
        let session = &mut self.session;
        (session.sim.store().allows_lookahead() && !session.sim.store().is_halted()).then_some(())?;
        // The proof meets any error itself, and reports it.
        let cycle = session.step().ok()??.step();
        let (mut variables, mut uses) = (HashMap::new(), Vec::new());
        for expr in new_values(&session.sim) {
            if !variables.contains_key(&expr) {
                variables.extend(
                    Liveness::stand_in(session.sim.store_mut(), expr, &mut uses).map(|new| (expr, new)),
                );
            }
        }
        if !variables.is_empty() {
            session.sim.visit(&mut |expr, _| variables.get(&expr).copied().unwrap_or(expr));
        }
        if session.sim.store().size() > self.collect_at {
            collect(session, &mut [], 0);
            self.collect_at = 2 * session.sim.store().size() + STORE_BYTES;
        }
        Some(CycleUses { cycle, values: variables.len(), uses })
    }
}

/// The thread ends with `cycles`, or at its first batch that nobody wants.
fn on_another_thread(
    mut cycles: impl Iterator<Item = CycleUses> + Send + 'static,
) -> impl Iterator<Item = CycleUses> {
    let (sender, receiver) = mpsc::sync_channel(QUEUED_BATCHES);
    std::thread::spawn(move || {
        let batch =
            || Some(Vec::from_iter(cycles.by_ref().take(CYCLES_PER_BATCH))).filter(|it| !it.is_empty());
        std::iter::from_fn(batch).try_for_each(|batch| sender.send(batch)).ok();
    });
    receiver.into_iter().flatten()
}

pub(super) struct Lookahead {
    cycles: Box<dyn Iterator<Item = CycleUses> + Send>,
    liveness: Liveness,
    /// The cycles ahead, each with how many values it stored, and the sum of those.
    ahead: VecDeque<(u64, usize)>,
    values: usize,
}

impl Lookahead {
    pub fn new(session: Session) -> Self {
        let run = RunAhead { session, collect_at: STORE_BYTES }.fuse();
        let cycles: Box<dyn Iterator<Item = CycleUses> + Send> =
            if rayon::current_num_threads() > 1 { Box::new(on_another_thread(run)) } else { Box::new(run) };
        Self { cycles, liveness: Liveness::default(), ahead: VecDeque::new(), values: 0 }
    }

    /// As it is after the cycle `now`.
    pub fn liveness(&mut self, now: u64) -> &Liveness {
        loop {
            while let Some(&(_, values)) = self.ahead.front().filter(|(cycle, _)| *cycle <= now) {
                self.values -= values;
                self.ahead.pop_front();
            }
            self.liveness.move_to(now, 2 * VALUES_AHEAD.max(self.values));
            let is_far = self.values >= VALUES_AHEAD || self.ahead.len() >= CYCLES_AHEAD;
            let Some(CycleUses { cycle, values, uses }) = (!is_far).then(|| self.cycles.next()).flatten()
            else {
                return &self.liveness;
            };
            self.liveness.record(&uses, cycle);
            self.ahead.push_back((cycle, values));
            self.values += values;
        }
    }
}
