//! All that a path of firmware is between two cycles, apart from the run that goes on with it.

use std::hash::BuildHasher;

use hashbrown::HashMap;

use super::branch::{BranchSite, Pause};
use super::{FirmwareRun, Phase};
use crate::cpu::{Bus, Fence};
use crate::expr::{Expr, Store, Variable};
use crate::run::Ending;
use crate::run::driver::Driver;
use crate::sim::Simulator;

/// A cycle that has settled, and that the run has done nothing about yet.
#[derive(Clone)]
pub(crate) struct PathState {
    /// The sources one cycle ago, and now.
    pub(super) core: [Vec<Expr>; 2],
    pub(super) bus: Bus,
    pub(super) driver: Driver,
    declassifications: Vec<Option<Fence>>,
    cycle: u64,
    /// Conditions on publics, each of which is 1.
    pub(super) facts: Vec<Expr>,
    /// Only states that agree in this may stand for each other.
    pub(super) key: Vec<u64>,
}

impl PathState {
    /// Every expression in it, with repeats.
    pub fn roots(&mut self) -> Vec<Expr> {
        let mut roots = Vec::from_iter(self.core.iter().flatten().chain(&self.facts).copied());
        self.bus.visit(&mut |expr, _| {
            roots.push(expr);
            expr
        });
        roots.retain(|root| !root.is_literal());
        roots
    }

    /// `images` are by plain form. Says whether the memory could follow.
    pub fn replace(&mut self, store: &Store, images: &HashMap<Expr, Expr>) -> bool {
        let image = |expr: Expr| match expr.is_literal() {
            true => expr,
            false => images.get(&expr.plain()).map_or(expr, |image| image.inverted_if(expr.is_inverted())),
        };
        self.core.iter_mut().flatten().chain(&mut self.facts).for_each(|bit| *bit = image(*bit));
        self.bus.rewrite(image);
        self.bus.memory.replace(store, image)
    }

    /// Puts what `image` gives in the place of the variables of some labels. `None` if that or the memory refuses.
    pub(super) fn substitute(
        &mut self,
        store: &mut Store,
        labels: impl IntoIterator<Item = u32>,
        image: impl FnMut(&mut Store, Variable, Expr) -> Option<Expr>,
    ) -> Option<()> {
        let oldest = store.first_atom_of(labels);
        let images = store.replaced(&self.roots(), oldest, image)?;
        self.replace(store, &images).then_some(())
    }

    /// Equal for two states of which one covers the other, and seldom otherwise.
    pub fn fingerprint(&self) -> u64 {
        let literals = Vec::from_iter(self.core.iter().flatten().map(|bit| bit.0.min(2) as u8));
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        hasher.hash_one((&self.key, literals, self.bus.memory.fingerprint()))
    }

    /// How many instructions the path has run.
    pub fn instructions(&self) -> u64 {
        self.driver.trace.issued()
    }

    pub fn has_gaps(&self) -> bool {
        self.driver.has_gaps()
    }

    /// Drops the facts about publics that are gone, which would keep a loop from closing.
    fn forget_facts(&mut self, store: &mut Store) {
        let facts = std::mem::take(&mut self.facts);
        let tested =
            Vec::from_iter(facts.iter().map(|&fact| store.variables_from(&[fact], crate::expr::Atom(0))));
        if !facts.is_empty() {
            let oldest = store.first_atom_of(tested.iter().flatten().map(|variable| variable.label));
            let live: hashbrown::HashSet<Variable> =
                store.variables_from(&self.roots(), oldest).into_iter().collect();
            let kept =
                facts.into_iter().zip(tested).filter(|(_, tested)| tested.iter().any(|it| live.contains(it)));
            self.facts = kept.map(|(fact, _)| fact).collect();
        }
    }
}

impl FirmwareRun {
    /// Call it while the run is paused.
    pub fn snapshot(&mut self, sim: &mut Simulator) -> PathState {
        let memory = self.bus.memory.snapshot(sim.store());
        let own = std::mem::take(&mut self.bus.memory);
        let mut bus = self.bus.clone();
        (bus.memory, self.bus.memory) = (memory, own);
        let declassifications = Vec::from_iter(self.declassifications.iter().map(|(_, due)| *due));
        let mut key = self.driver.key();
        key.extend(
            declassifications.iter().map(|due| due.map_or(!0, |fence| self.driver.trace.key_of(fence))),
        );
        key.push(if let Some(Pause::Branch(BranchSite { net, .. })) = self.pause() {
            net.index() as u64
        } else {
            !0
        });
        let (core, driver, facts) = (sim.snapshot(), self.driver.clone(), self.branching.facts.clone());
        let mut state = PathState { core, bus, driver, declassifications, cycle: self.cycle, facts, key };
        state.forget_facts(sim.store_mut());
        state
    }

    /// The next step finishes the cycle of `state`. The run pauses again once it has run `pause_after` instructions.
    pub fn resume(&mut self, sim: &mut Simulator, mut state: PathState, pause_after: Option<u64>) {
        state.driver.succeed(&self.driver);
        self.declassifications
            .iter_mut()
            .zip(state.declassifications)
            .for_each(|((_, ours), due)| *ours = due);
        (self.bus, self.driver, self.cycle) = (state.bus, state.driver, state.cycle);
        self.branching.resume(state.facts, pause_after);
        self.ending =
            Ending { assumptions: std::mem::take(&mut self.ending.assumptions), ..Ending::default() };
        (self.phase, self.pending, self.stop_after_windows) = (Phase::Resumed, None, None);
        sim.restore(&state.core);
    }
}
