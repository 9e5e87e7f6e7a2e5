//! Proves all sources of a cycle at once, which clears every gate without a look at it.
//!
//! Every gate is a function of the sources, and a glitch shows no more than they do. It costs one elimination, which is
//! tried less often while it fails.

use super::observe::Leakage;
use crate::expr::Expr;
use crate::prove::{self, Prover};
use crate::sim::Simulator;

/// Elimination is quadratic.
const MOST_SOURCES: usize = 4096;
const LONGEST_PAUSE: u32 = 8;

#[derive(Default)]
pub(crate) struct WholeState {
    members: Vec<Expr>,
    /// By sum: whether it is in `proved`.
    is_proved: Vec<bool>,
    proved: Vec<Expr>,
    /// After a failure, the cycles to wait, and how long the next wait is.
    pause: u32,
    next_pause: u32,
}

impl WholeState {
    pub fn is_secure(&mut self, sim: &Simulator, leakage: &Leakage, prover: &Prover) -> bool {
        self.members.clear();
        sim.list_source_exprs(leakage.transitions, &mut self.members);
        self.is_proved.resize(sim.store().sum_count(), false);
        if self.members.iter().all(|member| self.is_proved[member.sum_index()]) {
            return true;
        }
        self.pause = self.pause.saturating_sub(1);
        if self.pause > 0 || self.members.len() > MOST_SOURCES {
            return false;
        }
        self.members.sort_unstable();
        self.members.dedup();
        if !prove::proves_by_elimination(sim.store(), &self.members) {
            self.next_pause = (self.next_pause + 1).min(LONGEST_PAUSE);
            self.pause = self.next_pause;
            return false;
        }
        prover.audit(sim.store(), &self.members);
        self.next_pause = 0;
        self.proved.iter().for_each(|member| self.is_proved[member.sum_index()] = false);
        std::mem::swap(&mut self.proved, &mut self.members);
        self.proved.iter().for_each(|member| self.is_proved[member.sum_index()] = true);
        true
    }
}
