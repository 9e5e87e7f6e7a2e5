//! Settles only the gates that are needed, and the others when somebody asks for them.
//!
//! A cycle that its whole state proves needs only the next state and the outputs. While nobody asks for more, the frames of a
//! [pruned program](super::prune) *lead*: they hold the sources and take the clock. The frames of all gates are a function of
//! the sources in this cycle and the one before, so they can catch up at any time, and then lead again.

use std::cell::{Cell as Mutable, OnceCell};

use super::blocks::Blocks;
use super::compile::Pin;
use super::frames::{Frames, state_at};
use super::program::{Cell, Program};
use super::prune::{PRUNED, PrunedProgram, Pruner, eagerly};
use super::state::{self, VALUE};
use crate::base::self_check;

/// Going over to the pruned program and back costs about what it saves in so many cycles.
const CALM_CYCLES: u32 = 4;
/// A new pruned program costs about as much as so many cycles of the whole one.
const CYCLES_PER_PRUNING: u32 = 512;
/// The reset turns selects that nothing else does, so the first program learns nothing from this part of those cycles.
const SKIPPED_PART: u32 = 8;

/// The states of a program's cells in some frames.
#[derive(Clone, Copy)]
pub(super) struct CellStates<'a> {
    frames: &'a Frames,
    places: &'a [Pin],
}

impl CellStates<'_> {
    /// Now and one cycle ago. The bit `ONE` of a symbolic state means nothing.
    #[inline(always)]
    pub fn of(self, cell: Cell) -> [u8; 2] {
        let place = self.places[cell];
        [&self.frames.now, &self.frames.before]
            .map(|frame| state_at(frame, place.cell() as u32) ^ place.inversion() as u8)
    }

    #[inline(always)]
    pub fn now(self, cell: Cell) -> u8 {
        let place = self.places[cell];
        state_at(&self.frames.now, place.cell() as u32) ^ place.inversion() as u8
    }
}

pub(super) struct Settler {
    pub leader: Frames,
    /// The frames of the other program, as they were when it last ran.
    follower: Mutable<Option<Frames>>,
    /// Those of the whole program, once they have caught up with a pruned leader.
    caught_up: OnceCell<Frames>,
    pruner: Option<Pruner>,
    pruned: Option<PrunedProgram>,
    is_pruned: bool,
    /// Whether anybody has asked for all gates in this cycle, and for how many cycles before it nobody has.
    is_asked: Mutable<bool>,
    calm: u32,
    /// There is no pruned program, or its guards failed when it was last tried.
    is_stale: bool,
    /// The calm cycles that the whole program has run for that reason, since the start or the last pruning.
    wasted: u32,
}

impl Settler {
    pub fn new(leader: Frames) -> Self {
        let (follower, caught_up, pruner, pruned, is_asked) = Default::default();
        Self {
            leader,
            follower,
            caught_up,
            pruner,
            pruned,
            is_pruned: false,
            is_asked,
            calm: 0,
            is_stale: true,
            wasted: 0,
        }
    }

    pub fn prune_with(&mut self, pruner: Pruner) {
        self.pruner = Some(pruner);
    }

    #[inline(always)]
    fn leading_program(&self) -> Option<&PrunedProgram> {
        self.pruned.as_ref().filter(|_| self.is_pruned)
    }

    pub fn is_pruned(&self) -> bool {
        self.is_pruned
    }

    /// The layout of the leader. That of the sources is the same in all.
    pub fn blocks<'a>(&'a self, program: &'a Program) -> &'a Blocks {
        self.leading_program().map_or(&program.blocks, |pruned| &pruned.blocks)
    }

    /// The frames of all gates.
    #[inline(always)]
    pub fn whole(&self, program: &Program) -> &Frames {
        self.is_asked.set(true);
        if self.is_pruned { self.caught_up.get_or_init(|| self.catch_up(program)) } else { &self.leader }
    }

    #[cold]
    fn catch_up(&self, program: &Program) -> Frames {
        let mut whole = self.follower.take().expect("the whole program has led before");
        whole.follow(&program.blocks, &self.leader);
        whole
    }

    /// States that include `cell`, and all that its value is worked out from.
    #[inline(always)]
    pub fn states<'a>(&'a self, program: &'a Program, cell: Cell) -> CellStates<'a> {
        match self.leading_program() {
            None => CellStates { frames: &self.leader, places: &program.places },
            Some(pruned) if pruned.places[cell] != PRUNED => {
                CellStates { frames: &self.leader, places: &pruned.places }
            }
            Some(_) => CellStates { frames: self.whole(program), places: &program.places },
        }
    }

    fn lead_with(&mut self, frames: Frames) {
        self.follower.set(Some(std::mem::replace(&mut self.leader, frames)));
        self.is_pruned = !self.is_pruned;
    }

    pub fn settle(&mut self, program: &Program) {
        let Some(pruned) = self.pruned.as_ref().filter(|_| self.is_pruned) else {
            return self.leader.settle(&program.blocks);
        };
        if let Some(outdated) = self.caught_up.take() {
            self.follower.set(Some(outdated));
        }
        self.leader.settle(&pruned.blocks);
        if !self.leader.guards_hold(&pruned.blocks) {
            (self.is_stale, self.calm) = (true, 0);
            self.lead_with(self.catch_up(program));
        } else if self_check::is_on() {
            self.check(program, pruned);
        }
    }

    fn check(&self, program: &Program, pruned: &PrunedProgram) {
        let frames = self.catch_up(program);
        let whole = CellStates { frames: &frames, places: &program.places };
        let kept = CellStates { frames: &self.leader, places: &pruned.places };
        for cell in (0..program.cell_count()).filter(|&cell| pruned.places[cell] != PRUNED) {
            let values = |states: CellStates| states.of(cell).map(|it| state::normal(it) & VALUE);
            assert_eq!(values(kept), values(whole), "a pruned program disagrees with the whole one");
        }
        self.follower.set(Some(frames));
    }

    /// See [`Frames::advance`]. Here the lead may change.
    pub fn advance(&mut self, program: &Program, edge: bool) {
        self.calm = if self.is_asked.take() { 0 } else { self.calm.saturating_add(1) };
        match self.caught_up.take() {
            Some(whole) => self.lead_with(whole),
            None if !self.is_pruned && self.calm > 0 => self.try_pruning(program),
            None => {}
        }
        let pruned = self.pruned.as_ref().filter(|_| self.is_pruned);
        self.leader.advance(pruned.map_or(&program.blocks, |pruned| &pruned.blocks), edge);
    }

    fn try_pruning(&mut self, program: &Program) {
        let Some(pruner) = &mut self.pruner else { return };
        if self.is_stale {
            self.wasted += 1;
            if self.pruned.is_some() || self.wasted > eagerly(CYCLES_PER_PRUNING, program) / SKIPPED_PART {
                pruner.learn(&self.leader);
            }
        }
        if self.wasted >= eagerly(CYCLES_PER_PRUNING, program) {
            self.wasted = 0;
            if let Some(pruned) = pruner.prune(program) {
                let mut frames = Frames::new(&pruned.blocks, program.stability);
                frames.settle(&pruned.blocks);
                self.follower.set(Some(frames));
                self.pruned = Some(pruned);
            }
        }
        let Some(pruned) = self.pruned.as_ref().filter(|_| self.calm >= eagerly(CALM_CYCLES, program)) else {
            return;
        };
        let frames = self.follower.get_mut().as_mut().expect("a pruned program has frames");
        frames.repeat(&pruned.blocks, &self.leader.now);
        self.is_stale = !frames.guards_hold(&pruned.blocks);
        match self.follower.get_mut().take_if(|_| !self.is_stale) {
            Some(frames) => self.lead_with(frames),
            None => self.calm = 0,
        }
    }
}
