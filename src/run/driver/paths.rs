//! What the driver does when a run has several paths.

use super::Driver;
use crate::policy::{Label, LabelRole};
use crate::run::places::PlaceBit;

/// Each read of such a label gives bits that no other read gives, so nothing depends on which instance they are from.
fn is_stream(label: &Label, shares: &[Vec<PlaceBit>]) -> bool {
    let word =
        |bit: &PlaceBit| if let PlaceBit::Memory { address, .. } = bit { Some(address & !3) } else { None };
    // The digits of a number in a range belong together.
    let fits = |bit: &PlaceBit| {
        word(bit).is_some() && (label.sharing.layout().is_none() || word(bit) == word(&shares[0][0]))
    };
    label.fresh && shares.len() == 1 && label.role != LabelRole::Secret && shares[0].iter().all(fits)
}

impl Driver {
    fn is_read_in_step(&self, word: u32) -> bool {
        let mut labels = self.places.fresh[&word].chunk_by(|a, b| a.label == b.label);
        !labels.all(|bits| {
            let (label, shares) = &self.places.labels[bits[0].label];
            is_stream(label, shares)
        })
    }

    pub(in crate::run) fn reads_nothing_in_step(&self) -> bool {
        !self.places.fresh.keys().any(|&word| self.is_read_in_step(word))
    }

    /// Two paths with equal keys, flip-flops and memory go on alike.
    pub(in crate::run) fn key(&self) -> Vec<u64> {
        let trace = &self.trace;
        let mut key = Vec::from_iter(trace.key());
        key.extend([self.caller.in_call, self.is_labelled, self.peripherals.holds_labels].map(u64::from));
        let finish = self.finish.map(|(_, pc, fence)| trace.key_of(fence) << 32 | u64::from(pc));
        key.extend([self.labelling.map(|fence| trace.key_of(fence)), finish].map(|it| it.unwrap_or(!0)));
        key.extend([self.caller.made, self.calls.depth() as u64]);
        key.extend(
            self.calls.0.iter().flat_map(|call| [call.site, call.entry, call.returns_to].map(u64::from)),
        );
        self.window.key(trace, &mut key);
        self.monitor.iter().for_each(|monitor| monitor.key(trace, &mut key));
        let mut reads = Vec::from_iter(self.reads.iter().filter(|(word, _)| self.is_read_in_step(**word)));
        reads.sort_unstable();
        key.extend(reads.into_iter().flat_map(|(&word, &count)| [word.into(), count]));
        key
    }

    /// Makes its record speak for a path with the same key too. Says whether it did not before.
    pub(in crate::run) fn absorb(&mut self, other: &Self) -> bool {
        self.monitor.iter_mut().zip(&other.monitor).any(|(ours, theirs)| ours.absorb(theirs))
    }

    /// Takes over what belongs to all paths from the one that ran last. No two paths read the same instance of a stream.
    pub(in crate::run) fn succeed(&mut self, last: &Self) {
        self.start.add_reached(&last.start);
        self.stop.add_reached(&last.stop);
        self.window.add_reached(&last.window);
        self.reads.extend(last.reads.iter().filter(|(word, _)| !last.is_read_in_step(**word)));
    }

    pub(in crate::run) fn is_dividing(&mut self) -> bool {
        self.monitor.as_mut().is_some_and(|monitor| monitor.divides(self.trace.executing))
    }

    pub(in crate::run) fn has_gaps(&self) -> bool {
        self.monitor.as_ref().is_some_and(|monitor| monitor.has_gaps())
    }

    /// Before this, a label that is still to be applied could bring back a variable that a branch has replaced.
    pub(in crate::run) fn is_labelled(&self) -> bool {
        self.is_labelled
    }

    /// Whether a later call or a later read may give more of what this label has given already.
    pub(in crate::run) fn will_reapply(&self, name: &str) -> bool {
        self.places.labels.iter().filter(|(label, _)| label.name == name).any(|(label, shares)| {
            let in_register = |bit: &PlaceBit| matches!(bit, PlaceBit::Register(_));
            match label.fresh {
                true => !is_stream(label, shares) && !shares.iter().flatten().all(in_register),
                false => self.caller.made < self.caller.calls && shares.iter().flatten().any(in_register),
            }
        })
    }

    /// Whether the policy ties the variables of this name to places, so that no others can stand for them.
    pub(in crate::run) fn is_placed(&self, name: &str) -> bool {
        self.places.labels.iter().any(|(label, shares)| label.name == name && !is_stream(label, shares))
    }
}
