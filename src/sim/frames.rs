//! The states of all wires, in this cycle and the one before.
//!
//! Following single events costs more in mispredicted branches than it saves. So a group of gates that had a
//! new input once is evaluated in every cycle, until all are put to sleep again. A group that sleeps is the
//! same in both frames.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::blocks::{Blocks, LANES, LaneBytes};
use super::gather::Gathers;
use super::kernel::{self, differences, has_shuffles, having, load};
use super::program::Stability;
use super::state::{self, ONE, SYMBOLIC, UNSTABLE, VALUE};

const CYCLES_AWAKE: u32 = 256;

pub(super) struct Frames {
    level: Level,
    /// Empty if the level has shuffles.
    gathers: Gathers,
    stability: Stability,
    pub now: Vec<LaneBytes>,
    pub before: Vec<LaneBytes>,
    /// One bit for each group. The sources never sleep.
    awake: Vec<u64>,
    /// For each group, the lanes whose readers may be asleep.
    watched: Vec<u32>,
    cycles: u32,
}

#[inline(always)]
pub(super) fn state_at(frame: &[LaneBytes], slot: u32) -> u8 {
    frame[slot as usize / LANES].0[slot as usize % LANES]
}

fn first_bits(bits: &mut [u64], count: usize) {
    for (at, word) in bits.iter_mut().enumerate() {
        *word =
            u64::MAX.checked_shl(count.saturating_sub(64 * at).min(64) as u32).map_or(u64::MAX, |rest| !rest);
    }
}

impl Frames {
    /// Every wire is 0, and nothing has settled.
    pub fn new(blocks: &Blocks, stability: Stability) -> Self {
        let level =
            if std::env::var_os("ALEAK_PORTABLE").is_some() { Level::baseline() } else { Level::new() };
        Self::with(blocks, stability, level)
    }

    pub fn with(blocks: &Blocks, stability: Stability, level: Level) -> Self {
        let count = blocks.groups.len();
        let (frame, mut awake) = (vec![LaneBytes::default(); count], vec![0; count.div_ceil(64)]);
        first_bits(&mut awake, count);
        // The frame before the first did not settle, so the groups may sleep only after two more.
        let cycles = CYCLES_AWAKE - 2;
        let gathers = if has_shuffles(level) { Gathers::default() } else { Gathers::new(blocks) };
        Self {
            level,
            gathers,
            stability,
            now: frame.clone(),
            before: frame,
            awake,
            watched: vec![0; count],
            cycles,
        }
    }

    pub fn settle(&mut self, blocks: &Blocks) {
        assert_eq!(self.now.len(), blocks.groups.len(), "the frames are those of these blocks");
        match self.stability {
            Stability::Untracked => dispatch!(self.level, simd => self.sweep::<_, false>(simd, blocks)),
            _ => dispatch!(self.level, simd => self.sweep::<_, true>(simd, blocks)),
        }
    }

    /// Settles another cycle, with the sources of a `frame` of any program.
    pub fn repeat(&mut self, blocks: &Blocks, frame: &[LaneBytes]) {
        self.advance(blocks, false);
        self.now[..blocks.source_groups].copy_from_slice(&frame[..blocks.source_groups]);
        self.settle(blocks);
    }

    /// Catches up with the last two cycles of `leader`. Of the earlier one, only the values are right.
    pub fn follow(&mut self, blocks: &Blocks, leader: &Self) {
        if self.now[..blocks.source_groups] != leader.before[..blocks.source_groups] {
            self.repeat(blocks, &leader.before);
        }
        self.repeat(blocks, &leader.now);
    }

    pub fn guards_hold(&self, blocks: &Blocks) -> bool {
        let guards = &self.now[blocks.cell_groups() + blocks.source_groups..];
        guards.iter().fold(0, |any, group| group.0.iter().fold(any, |any, state| any | state)) & VALUE == 0
    }

    /// Appends the sources that a clock edge may change from or to a symbolic value. With `all` unset, each was
    /// loaded at the end of the previous cycle.
    pub fn list_loads(&self, blocks: &Blocks, all: bool, cells: &mut Vec<u32>) {
        let due = if all { SYMBOLIC } else { SYMBOLIC | UNSTABLE };
        dispatch!(self.level, simd => {
            for (group, (held, next)) in self.now[..blocks.source_groups].iter().zip(&self.now[blocks.cell_groups()..]).enumerate() {
                let (held, next) = (load(simd, held), load(simd, next));
                let lanes = having(next, due) | having(held & !next, SYMBOLIC);
                if lanes != 0 {
                    cells.extend(blocks.cells(group, lanes));
                }
            }
        });
    }

    /// The present frame, which must have settled, becomes the previous one. At a clock `edge`, the sources that
    /// go from a literal to a literal take it.
    pub fn advance(&mut self, blocks: &Blocks, edge: bool) {
        std::mem::swap(&mut self.now, &mut self.before);
        self.cycles += 1;
        if self.cycles == CYCLES_AWAKE {
            self.cycles = 0;
            self.now.copy_from_slice(&self.before);
            self.watched.fill(u32::MAX);
            first_bits(&mut self.awake, blocks.source_groups);
        }
        let next = &self.before[if edge { blocks.cell_groups() } else { 0 }..][..blocks.source_groups];
        let [literal, symbolic] = [0, SYMBOLIC].map(|value| state::source(self.stability, value, false));
        dispatch!(self.level, simd => {
            for ((now, held), next) in self.now.iter_mut().zip(&self.before).zip(next) {
                let (held, next) = (load(simd, held) & VALUE, load(simd, next) & VALUE);
                let is_literal = (held & SYMBOLIC).simd_eq(0);
                let kept = is_literal.select(held | literal, held | symbolic);
                ((held ^ next).simd_eq(ONE) & is_literal).select(next | UNSTABLE, kept).store_array(&mut now.0);
            }
        });
        self.now[0].0[0] = 0;
    }

    /// Visits the first `groups` that have cells with all of `bits`. With `lately`, a cell counts as symbolic if
    /// it was so in the previous cycle.
    #[inline(always)]
    pub fn find(&self, groups: usize, bits: u8, lately: bool, mut visit: impl FnMut(usize, u32)) {
        let kept = if lately { SYMBOLIC } else { 0 };
        dispatch!(self.level, simd => {
            for (group, (now, before)) in self.now[..groups].iter().zip(&self.before).enumerate() {
                let lanes = having(load(simd, now) | load(simd, before) & kept, bits);
                if lanes != 0 {
                    visit(group, lanes);
                }
            }
        });
    }

    #[inline(always)]
    fn sweep<S: Simd, const GLITCHES: bool>(&mut self, simd: S, blocks: &Blocks) {
        let groups = &blocks.groups[..];
        let (now, before) = (&mut self.now[..groups.len()], &self.before[..groups.len()]);
        let (awake, watched) = (&mut self.awake[..], &mut self.watched[..groups.len()]);
        for word in 0..awake.len() {
            let mut due = awake[word];
            while due != 0 {
                let number = 64 * word + due.trailing_zeros() as usize;
                due &= due - 1;
                let old = load(simd, &before[number]);
                let new = match number < blocks.source_groups {
                    true => load(simd, &now[number]),
                    // SAFETY: the group is one of `blocks`, which the gathers are for, and `now` was cut to their number.
                    false => unsafe {
                        let inputs = match has_shuffles(simd.level()) {
                            true => kernel::shuffled_inputs(simd, blocks, &groups[number], now),
                            false => self.gathers.inputs(simd, number, now),
                        };
                        kernel::evaluate::<S, GLITCHES>(blocks, &groups[number], inputs, old)
                    },
                };
                new.store_array(&mut now[number].0);
                let news = differences(old, new) & watched[number];
                if news != 0 {
                    watched[number] &= !news;
                    wake(blocks, number, news, awake);
                    due = awake[word] & !1 << (number % 64);
                }
            }
        }
    }
}

#[inline(always)]
fn wake(blocks: &Blocks, group: usize, lanes: u32, awake: &mut [u64]) {
    for reader in blocks.readers.get(group) {
        awake[reader.group as usize / 64] |= u64::from(reader.lanes & lanes != 0) << (reader.group % 64);
    }
}
