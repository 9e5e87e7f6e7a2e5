//! Fetches the inputs of a group of gates where the processor cannot shuffle bytes, as the baseline of x86-64 cannot.
//!
//! Most inputs are a few *pieces*: neighbouring lanes that move together, as the bits of a word do, or one lane that goes
//! to many, as a select does. Each is one load under a mask. Only the others are collected byte by byte.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

use super::blocks::{Blocks, Distinct, LANES, LINE, LaneBytes};
use super::kernel::load;
use super::state::STATES;
use crate::base::bits::set_bits;

/// So many pieces cost as much as a line of single bytes.
const PIECES_PER_LINE: usize = 6;

/// Each state in all lanes.
static FILLED: [LaneBytes; STATES] = {
    let (mut filled, mut state) = ([LaneBytes([0; LANES]); STATES], 0);
    while state < STATES {
        filled[state] = LaneBytes([state as u8; LANES]);
        state += 1;
    }
    filled
};

#[derive(Clone, Copy)]
struct GatherPiece {
    slot: u32,
    mask: u32,
}

/// How many of each kind an input takes, from where the input before it stopped.
#[derive(Clone, Copy, Default)]
struct GatherCounts {
    runs: u8,
    copies: u8,
    lines: u8,
}

#[derive(Clone, Copy)]
struct GroupGather {
    first_piece: u32,
    first_line: u32,
    inputs: [GatherCounts; 3],
}

#[derive(Default)]
pub(super) struct Gathers {
    groups: Vec<GroupGather>,
    pieces: Vec<GatherPiece>,
    masks: Vec<LaneBytes>,
    lines: Vec<[u32; LINE]>,
}

/// The runs and then the copies that cover `slots`, each as its slot and its lanes.
fn cover(slots: &[u32; LANES]) -> [Vec<(u32, u64)>; 2] {
    let lanes_where =
        |is: &dyn Fn(usize) -> bool| (0..LANES).fold(0, |lanes, lane| lanes | u64::from(is(lane)) << lane);
    let (mut open, mut runs, mut copies) = (lanes_where(&|lane| slots[lane] != 0), Vec::new(), Vec::new());
    while let Some(first) = set_bits(open).next() {
        let copied = open & lanes_where(&|lane| slots[lane] == slots[first]);
        let start = slots[first].checked_sub(first as u32);
        let run = start.map(|start| (start, open & lanes_where(&|lane| slots[lane] == start + lane as u32)));
        let (list, piece) = match run.filter(|(_, lanes)| lanes.count_ones() > copied.count_ones()) {
            Some(run) => (&mut runs, run),
            None => (&mut copies, (slots[first], copied)),
        };
        list.push(piece);
        open &= !piece.1;
    }
    [runs, copies]
}

impl Gathers {
    pub fn new(blocks: &Blocks) -> Self {
        let (mut gathers, mut masks) = (Self::default(), Distinct::default());
        for group in 0..blocks.groups.len() {
            let (first_piece, first_line) = (gathers.pieces.len() as u32, gathers.lines.len() as u32);
            let inputs = blocks.input_slots(group).map(|slots| {
                let [runs, copies] = cover(&slots);
                let lines = slots.iter().rposition(|&slot| slot != 0).map_or(0, |last| last / LINE + 1);
                if runs.len() + copies.len() > PIECES_PER_LINE * lines {
                    gathers.lines.extend(&slots.as_chunks::<LINE>().0[..lines]);
                    return GatherCounts { lines: lines as u8, ..GatherCounts::default() };
                }
                gathers.pieces.extend(runs.iter().chain(&copies).map(|&(slot, lanes)| {
                    let mask =
                        LaneBytes(std::array::from_fn(|lane| (lanes >> lane & 1).wrapping_neg() as u8));
                    GatherPiece { slot, mask: masks.number(mask) }
                }));
                GatherCounts { runs: runs.len() as u8, copies: copies.len() as u8, lines: 0 }
            });
            gathers.groups.push(GroupGather { first_piece, first_line, inputs });
        }
        Self { masks: masks.0, ..gathers }
    }

    /// The states of a group's select, low and high inputs.
    ///
    /// # Safety
    ///
    /// `frame` is as long as the groups of the blocks that these gathers were made for.
    #[inline(always)]
    pub unsafe fn inputs<S: Simd>(&self, simd: S, group: usize, frame: &[LaneBytes]) -> [u8x32<S>; 3] {
        let GroupGather { first_piece, first_line, inputs: counts } = self.groups[group];
        let (mut piece, mut line, bytes) =
            (first_piece as usize, first_line as usize, frame.as_ptr().cast::<u8>());
        let mut inputs = [u8x32::splat(simd, 0); 3];
        // SAFETY: the counts are those of the lists. A slot lies in an earlier group, so the 32 bytes from there end no
        // later than this group does.
        unsafe {
            for (states, GatherCounts { runs, copies, lines }) in inputs.iter_mut().zip(counts) {
                for GatherPiece { slot, mask } in self.pieces.get_unchecked(piece..piece + usize::from(runs))
                {
                    let run = u8x32::from_slice(simd, &*bytes.add(*slot as usize).cast::<[u8; LANES]>());
                    *states |= run & load(simd, self.masks.get_unchecked(*mask as usize));
                }
                piece += usize::from(runs);
                for GatherPiece { slot, mask } in
                    self.pieces.get_unchecked(piece..piece + usize::from(copies))
                {
                    let copy = load(simd, &FILLED[usize::from(*bytes.add(*slot as usize)) % STATES]);
                    *states |= copy & load(simd, self.masks.get_unchecked(*mask as usize));
                }
                piece += usize::from(copies);
                if lines > 0 {
                    let low = collect(simd, self.lines.get_unchecked(line), bytes);
                    *states = low.combine(match lines {
                        1 => u8x16::splat(simd, 0),
                        _ => collect(simd, self.lines.get_unchecked(line + 1), bytes),
                    });
                    line += usize::from(lines);
                }
            }
        }
        inputs
    }
}

/// # Safety
///
/// Each of `slots` lies within `bytes`.
#[inline(always)]
unsafe fn collect<S: Simd>(simd: S, slots: &[u32; LINE], bytes: *const u8) -> u8x16<S> {
    let mut states = [0; LINE];
    for (state, &slot) in states.iter_mut().zip(slots) {
        // SAFETY: the caller promises it.
        *state = unsafe { *bytes.add(slot as usize) };
    }
    u8x16::from_slice(simd, &states)
}
