//! How gates pass states on, for 32 at once, in vector instructions.
//!
//! Every gate is taken for a multiplexer: `a ^ b` is `a ? !b : b`, and `a & b` is `a ? b : 0`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, mask8x32, u8x16, u8x32};

use super::blocks::{Blocks, GateGroup, LANES, LINE, LaneBytes, Shuffle, UNREAD};
use super::state::{self, CARRIES, FLAGS, ONE, SYMBOLIC, StateTable, UNSTABLE, VALUE, table};

/// By the state of a select, the bits that the input on this side contributes.
const fn passed(side: u8) -> StateTable {
    table!(|select| match select & (VALUE | UNSTABLE) {
        held if held == side ^ ONE => 0,
        glitching if glitching == side ^ ONE | UNSTABLE => FLAGS,
        _ => VALUE | FLAGS,
    })
}

const PASSED: [StateTable; 2] = [passed(0), passed(ONE)];
const NORMAL: StateTable = table!(|state| state::normal(state));
/// Where only changes matter, glitch sets do not.
const NORMAL_WITHOUT_CARRIES: StateTable = table!(|state| state::normal(state) & !CARRIES);
/// What a wire is if it glitches and then has this literal again.
const GLITCHED: StateTable =
    table!(|state| if state & SYMBOLIC == 0 { state & ONE | UNSTABLE } else { u8::MAX });

/// For each byte, its bits as the bytes of a word.
static SPREAD: [u64; 256] = {
    let (mut words, mut bits) = ([0; 256], 1);
    while bits < 256 {
        words[bits] = words[bits >> 1] << 8 | (bits & 1) as u64;
        bits += 1;
    }
    words
};

/// Whether one instruction shuffles bytes. If not, the tables above are worked out by comparisons.
#[inline(always)]
pub(super) fn has_shuffles(level: Level) -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if matches!(level, Level::Sse2(_)) {
        return false;
    }
    !level.is_fallback()
}

/// `bits` in the lanes where `states`, of which only `among` count, are `wanted`.
#[inline(always)]
fn where_equal<S: Simd>(states: u8x32<S>, among: u8, wanted: u8, bits: u8) -> u8x32<S> {
    let zero = u8x32::splat(states.simd, 0);
    (states & among).simd_eq(wanted).select(zero + bits, zero)
}

/// What `input` contributes on that side of `select`.
#[inline(always)]
fn pass<S: Simd>(input: u8x32<S>, side: u8, select: u8x32<S>) -> u8x32<S> {
    if has_shuffles(input.simd.level()) {
        return input & look_up(&PASSED[usize::from(side)], select);
    }
    input
        & !(where_equal(select, VALUE, side ^ ONE, VALUE)
            | where_equal(select, VALUE | UNSTABLE, side ^ ONE, FLAGS))
}

#[inline(always)]
fn normal<S: Simd, const KEEPS_CARRIES: bool>(states: u8x32<S>) -> u8x32<S> {
    if has_shuffles(states.simd.level()) {
        return look_up(if KEEPS_CARRIES { &NORMAL } else { &NORMAL_WITHOUT_CARRIES }, states);
    }
    let overruled = where_equal(states, SYMBOLIC, SYMBOLIC, ONE);
    if !KEEPS_CARRIES {
        return states & !(overruled | CARRIES);
    }
    states & !(overruled | where_equal(states, UNSTABLE, 0, CARRIES))
        | where_equal(states, SYMBOLIC, SYMBOLIC, CARRIES)
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, lanes: &LaneBytes) -> u8x32<S> {
    u8x32::from_slice(simd, &lanes.0)
}

#[inline(always)]
fn look_up<S: Simd>(table: &StateTable, states: u8x32<S>) -> u8x32<S> {
    u8x32::block_splat(u8x16::from_slice(states.simd, table)).swizzle_dyn_within_blocks(states)
}

/// One bit for each lane in which they differ.
#[inline(always)]
pub(super) fn differences<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u32 {
    !(a.simd_eq(b).to_bitmask() as u32)
}

/// One bit for each lane that has all of `bits`.
#[inline(always)]
pub(super) fn having<S: Simd>(states: u8x32<S>, bits: u8) -> u32 {
    (states & bits).simd_eq(bits).to_bitmask() as u32
}

/// # Safety
///
/// `tap` is one of `blocks`, and `frame` is as long as its groups.
#[inline(always)]
unsafe fn fetch<S: Simd>(simd: S, blocks: &Blocks, tap: &Shuffle, frame: &[LaneBytes]) -> u8x32<S> {
    // SAFETY: a window ends no later than the line of a cell that it reads, and a pattern is one of the list.
    let (pattern, low, high) = unsafe {
        let window = |start: u32| &*frame.as_ptr().byte_add(start as usize).cast::<[u8; LINE]>();
        (
            &*blocks.patterns.as_ptr().byte_add(tap.pattern as usize),
            window(tap.windows[0]),
            window(tap.windows[1]),
        )
    };
    let (pattern, zero) = (load(simd, pattern), u8x32::splat(simd, 0));
    let picked = u8x16::from_slice(simd, low)
        .combine(u8x16::from_slice(simd, high))
        .swizzle_dyn_within_blocks(pattern);
    // The compiler answers this. Vector units give 0 for a lane that is out of range, and plain code need not.
    let skips_unread = (zero + 1).swizzle_dyn_within_blocks(zero + UNREAD).simd_eq(zero).all_true();
    if skips_unread { picked } else { pattern.simd_eq(UNREAD).select(zero, picked) }
}

/// The states of a group's select, low and high inputs.
///
/// # Safety
///
/// `group` is one of `blocks`, and `frame` is as long as its groups.
#[inline(always)]
pub(super) unsafe fn shuffled_inputs<S: Simd>(
    simd: S,
    blocks: &Blocks,
    group: &GateGroup,
    frame: &[LaneBytes],
) -> [u8x32<S>; 3] {
    let mut inputs = [u8x32::splat(simd, 0); 3];
    // SAFETY: the caller promises it.
    unsafe {
        for (states, tap) in inputs.iter_mut().zip(&group.first_taps) {
            *states = fetch(simd, blocks, tap, frame);
        }
        if group.more_taps[0] != group.more_taps[3] {
            for (states, ends) in inputs.iter_mut().zip(group.more_taps.windows(2)) {
                for tap in blocks.taps.get_unchecked(ends[0] as usize..ends[1] as usize) {
                    *states |= fetch(simd, blocks, tap, frame);
                }
            }
        }
    }
    inputs
}

/// Without `GLITCHES`, a literal counts as unstable only if it differs from `before`.
///
/// # Safety
///
/// `group` is one of `blocks`.
#[inline(always)]
pub(super) unsafe fn evaluate<S: Simd, const GLITCHES: bool>(
    blocks: &Blocks,
    group: &GateGroup,
    inputs: [u8x32<S>; 3],
    before: u8x32<S>,
) -> u8x32<S> {
    let (simd, zero) = (before.simd, u8x32::splat(before.simd, 0));
    // SAFETY: the caller promises it.
    let gates = unsafe { blocks.gates.get_unchecked(group.gates as usize) };
    let select = inputs[0];
    let (low, high) =
        (inputs[1] ^ load(simd, &gates.inverted[0]), inputs[2] ^ load(simd, &gates.inverted[1]));
    let passed = pass(low, 0, select) | pass(high, ONE, select);
    // A symbolic select shows where the two differ. Doubling turns `ONE` into `SYMBOLIC`.
    let differs = low ^ high;
    let mut states = passed | select & ((differs + differs) | FLAGS);
    states = differs.simd_eq(load(simd, &gates.holding)).select(zero, states);
    if group.links != 0 {
        states = follow_chains(group, normal::<S, true>(states));
    }
    if GLITCHES {
        return normal::<S, true>(states);
    }
    states = normal::<S, false>(states);
    let glitched = match has_shuffles(simd.level()) {
        true => look_up(&GLITCHED, before),
        false => before & ONE | UNSTABLE | where_equal(before, SYMBOLIC, SYMBOLIC, u8::MAX),
    };
    states ^ states.simd_eq(glitched).select(zero + UNSTABLE, zero)
}

/// The lanes that generate, and those that pass it on from the lane before them: the carries of one addition.
#[inline(always)]
fn ripple(generate: u32, pass: u32) -> u32 {
    let (a, b) = (u64::from(generate | pass), u64::from(generate));
    (((a + b) ^ a ^ b) >> 1) as u32
}

/// ANDs each linked lane, which holds only its other input so far, with the lane before it.
///
/// With the odd links inverted, those are ORs and no link inverts.
#[inline(always)]
fn follow_chains<S: Simd>(&GateGroup { links, odd_links: or, .. }: &GateGroup, states: u8x32<S>) -> u8x32<S> {
    let (one, unstable, carries) = (having(states, ONE), having(states, UNSTABLE), having(states, CARRIES));
    let zero = !(one | having(states, SYMBOLIC));
    let literals = |zero: u32, one: u32| {
        (ripple(zero & !or, links & (!or | one)), ripple(zero & or | one & !links, links & (or | one)))
    };
    let (low, high) = literals(zero, one);
    let (held_low, held_high) = literals(zero & !unstable, one & !unstable);
    let open = !(zero & !unstable | links & (held_low << 1 & !or | held_high << 1 & or));
    let planes = [
        (high & !or | low & or, ONE),
        (!(low | high), SYMBOLIC),
        (ripple(unstable & open, links & open), UNSTABLE),
        (ripple(carries & open, links & open), CARRIES),
    ];
    let (simd, nothing) = (states.simd, u8x32::splat(states.simd, 0));
    if !has_shuffles(simd.level()) {
        let mut bytes = [0; LANES];
        for (at, eight) in bytes.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let spread =
                planes.map(|(lanes, bit)| SPREAD[(lanes >> (8 * at) & 0xff) as usize] * u64::from(bit));
            *eight = (spread[0] | spread[1] | spread[2] | spread[3]).to_le_bytes();
        }
        return u8x32::from_slice(simd, &bytes);
    }
    let mut states = nothing;
    for (lanes, bit) in planes {
        states |= mask8x32::from_bitmask(simd, lanes.into()).select(nothing + bit, nothing);
    }
    states
}
