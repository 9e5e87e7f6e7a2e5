//! The monitor where two paths meet. What it then holds may only lead to more gaps than on either path.

use super::Monitor;
use crate::cpu::Trace;
use crate::isa::Unit;

impl Monitor {
    /// Appends what two paths must agree in before one record can serve for both.
    pub fn key(&self, trace: &Trace, key: &mut Vec<u64>) {
        let flags = [
            self.has_started,
            self.has_left_main,
            self.was_in_window,
            self.is_checked,
            self.uses.is_labelled,
        ];
        key.extend(flags.map(u64::from));
        key.extend([self.main_depth.map_or(!0, |depth| depth as u64), self.tracker.unfinished.len() as u64]);
        let unfinished = self.tracker.unfinished.iter();
        key.extend(unfinished.flat_map(|it| [it.pc.into(), it.closes.into(), u64::from(it.added.is_some())]));
        key.push(self.guesses.len() as u64);
        key.extend(self.guesses.iter().flat_map(|&(fence, pc, _)| [trace.key_of(fence), pc.into()]));
    }

    /// Makes it speak for a path with the same key too. Says whether it did not before.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let facts = |it: &Self| (it.has_read_early, it.has_labelled_stack, it.at_stop, it.checked);
        let before = facts(self);
        self.has_read_early |= other.has_read_early;
        self.has_labelled_stack |= other.has_labelled_stack;
        self.at_stop |= other.at_stop;
        self.checked |= other.checked;
        self.checked_cycles = self.checked_cycles.max(other.checked_cycles);
        if let (Some(ours), Some(theirs)) = (&mut self.executed, &other.executed) {
            theirs.iter().for_each(|(&pc, &registers)| *ours.entry(pc).or_default() |= registers);
        }
        self.tracker.absorb(&other.tracker) | self.uses.absorb(&other.uses) | (facts(self) != before)
    }

    pub fn divides(&mut self, pc: u32) -> bool {
        matches!(self.code.effect(pc).unit, Some(Unit::Divider))
    }

    /// Whether it has met a gap on its way. Those are not absorbed.
    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty() || self.uses.has_gaps()
    }
}
