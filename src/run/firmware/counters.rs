//! Gives the core's free-running counters their variables, and new ones whenever the program has read them.
//!
//! The simulator uses two sets in turn. Once a value that depends on one is stored elsewhere, using that set again would say
//! that the counter has the same value again. So all that is stored is looked at, in the cycle in which it is.

use crate::cpu::RamProbe;
use crate::expr::{Atom, AtomSet, Expr, Role};
use crate::run::Labels;
use crate::sim::{Simulator, Term};

#[derive(Default)]
pub(super) struct CounterLabels {
    flops: Vec<usize>,
    /// Of the variables that are in use.
    label: u32,
    /// The atoms that depend on them, among the first `seen`.
    holders: AtomSet,
    seen: usize,
}

impl CounterLabels {
    pub fn new(flops: Vec<usize>, sim: &mut Simulator, labels: &mut Labels) -> Self {
        let mut counters = Self { flops, ..Self::default() };
        counters.renew(sim, labels);
        counters
    }

    pub fn renew(&mut self, sim: &mut Simulator, labels: &mut Labels) {
        if !self.flops.is_empty() {
            (self.label, self.holders, self.seen) = (labels.groups.len() as u32, AtomSet::default(), 0);
            let concrete = vec![false; 2 * self.flops.len()];
            let mut values =
                labels.add_of_path(sim.store_mut(), ["counters", "the counters"], Role::Public, &concrete);
            sim.free_counters(&self.flops, [values.split_off(self.flops.len()), values]);
        }
    }

    /// Call it when the store has been collected.
    pub fn forget(&mut self) {
        (self.holders, self.seen) = (AtomSet::default(), 0);
    }

    /// Call it after each clock edge, and with what each cycle has put on the bus.
    pub fn watch(&mut self, sim: &mut Simulator, labels: &mut Labels, ram: &[RamProbe]) {
        if self.flops.is_empty() {
            return;
        }
        let store = sim.store();
        for atom in (std::mem::replace(&mut self.seen, store.atom_count())..store.atom_count())
            .map(|at| Atom(at as u32))
        {
            let mut parts = store.node(atom).operands().iter().copied().chain(store.definition(atom));
            let is_ours = store.as_variable(atom).is_some_and(|variable| variable.label == self.label);
            let holds = is_ours || parts.any(|part| store.sum(part).meets(&self.holders));
            self.holders.record(atom, holds);
        }
        let others = sim.changed_sources().iter().filter(|&&cell| !sim.is_counter(cell));
        let stored = others.filter_map(|&cell| {
            if let Term::Stored(expr) = sim.value(cell as usize).term() { Some(expr) } else { None }
        });
        let written = ram.iter().flat_map(|probe| probe.new.iter().chain(&probe.address)).copied();
        if stored.chain(written).any(|expr: Expr| store.sum(expr).meets(&self.holders)) {
            self.renew(sim, labels);
        }
    }
}
