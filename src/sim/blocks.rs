//! Lays a program's cells out in groups of 32 lanes, and works out how each group fetches its inputs.
//!
//! A group is two *lines* of 16 lanes, because that is what a byte shuffle reaches.

use hashbrown::HashMap;

use super::compile::{Operation, Pin};
use super::lists::Lists;
use super::logic::Opcode;
use crate::base::bits::set_bits;

pub(super) const LINE: usize = 16;
pub(super) const LANES: usize = 2 * LINE;
/// In a pattern, a lane that takes nothing from this tap.
pub(super) const UNREAD: u8 = 0x80;

/// One byte for each lane of a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(align(32))]
pub(super) struct LaneBytes(pub [u8; LANES]);

/// Each line of a group reads from 16 earlier lanes in a row. All are counted in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Shuffle {
    /// Where those begin in the frame.
    pub windows: [u32; 2],
    /// Where in the patterns it says which of them each lane takes.
    pub pattern: u32,
}

/// What the gates of a group are, as multiplexers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Gates {
    /// For the low and the high input, 1 where it is inverted.
    pub inverted: [LaneBytes; 2],
    /// The XOR of those inputs' states that holds the output at 0. Only an AND has one.
    pub holding: LaneBytes,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct GateGroup {
    /// Of the select, the low and the high input. A word of gates needs no more.
    pub first_taps: [Shuffle; 3],
    /// Where the further taps of each input begin, and where they end.
    pub more_taps: [u32; 4],
    pub gates: u32,
    /// The ANDs that read the lane before them, as in a carry chain.
    pub links: u32,
    /// Those with an odd number of inversions since their chain began.
    pub odd_links: u32,
}

/// A later group, and the lanes that it reads.
#[derive(Clone, Copy)]
pub(super) struct GroupReader {
    pub group: u32,
    pub lanes: u32,
}

pub(super) struct Blocks {
    /// The sources, the gates, for each group of sources what it holds after a clock edge, and the guards.
    pub groups: Vec<GateGroup>,
    pub source_groups: usize,
    pub taps: Vec<Shuffle>,
    pub patterns: Vec<LaneBytes>,
    pub gates: Vec<Gates>,
    pub readers: Lists<GroupReader>,
    /// The lane of each cell, counted over all groups. That of a source is its own number.
    pub slots: Vec<u32>,
    /// The first cell of each group, and the end of the last.
    starts: Vec<u32>,
}

/// Numbers distinct items. Most groups are whole words, and share their tables in the fastest cache.
#[derive(Default)]
pub(super) struct Distinct<T>(pub Vec<T>, HashMap<T, u32>);

impl<T: Copy + Eq + std::hash::Hash> Distinct<T> {
    pub fn number(&mut self, item: T) -> u32 {
        *self.1.entry(item).or_insert_with(|| {
            self.0.push(item);
            self.0.len() as u32 - 1
        })
    }
}

struct BlockBuilder<'a> {
    slots: &'a [u32],
    groups: Vec<GateGroup>,
    taps: Vec<Shuffle>,
    patterns: Distinct<LaneBytes>,
    gates: Distinct<Gates>,
    reads: Vec<(u32, GroupReader)>,
    /// For each group, its latest entry in `reads`.
    latest_read: Vec<usize>,
}

impl BlockBuilder<'_> {
    fn add(&mut self, members: impl Iterator<Item = Operation>) {
        let mut group = GateGroup::default();
        let mut gates = Gates { inverted: [LaneBytes::default(); 2], holding: LaneBytes([u8::MAX; LANES]) };
        let mut inputs = [[0; LANES]; 3];
        for (lane, Operation { inputs: [a, b, c], kind }) in members.enumerate() {
            let is_link = |pin: Pin| {
                lane > 0 && self.slots[pin.cell()] as usize + 1 == self.groups.len() * LANES + lane
            };
            let [select, low, high] = match kind {
                Opcode::And if is_link(a) || is_link(b) => {
                    let (link, other) = if is_link(a) { (a, b) } else { (b, a) };
                    group.links |= 1 << lane;
                    group.odd_links |= (group.odd_links >> (lane - 1) & 1 ^ link.inversion()) << lane;
                    [Pin::ZERO, other, Pin::ZERO]
                }
                Opcode::And => {
                    gates.holding.0[lane] = 0;
                    [a, Pin::ZERO, b]
                }
                Opcode::Xor => [a, b, b.inverted()],
                Opcode::Mux => [a, b, c],
                Opcode::Source => [Pin::ZERO, a, Pin::ZERO],
            };
            let (low, high) = if select.inversion() == 1 { (high, low) } else { (low, high) };
            gates.inverted[0].0[lane] = low.inversion() as u8;
            gates.inverted[1].0[lane] = high.inversion() as u8;
            for (slots, pin) in inputs.iter_mut().zip([select, low, high]) {
                slots[lane] = self.slots[pin.cell()];
            }
        }
        for (input, slots) in inputs.iter().enumerate() {
            group.more_taps[input] = self.taps.len() as u32;
            group.first_taps[input] = self.add_taps(slots);
        }
        group.more_taps[3] = self.taps.len() as u32;
        group.gates = self.gates.number(gates);
        self.groups.push(group);
    }

    /// Returns the first tap, and lists the others. The literal 0 needs none.
    fn add_taps(&mut self, slots: &[u32; LANES]) -> Shuffle {
        let (mut taps, mut count) = ([([0; 2], LaneBytes([UNREAD; LANES])); LINE], 1);
        for (half, slots) in slots.chunks(LINE).enumerate() {
            let mut open = (0..LINE).fold(0, |open, lane| open | u64::from(slots[lane] != 0) << lane);
            for (number, (windows, pattern)) in taps.iter_mut().enumerate() {
                let Some(lowest) = set_bits(open).map(|lane| slots[lane]).min() else { break };
                let reached =
                    set_bits(open).map(|lane| slots[lane]).filter(|slot| slot - lowest < LINE as u32);
                // A load that spans two recent stores has to wait for them.
                let start = lowest
                    .min((reached.fold(lowest, u32::max) + 1).next_multiple_of(LINE as u32) - LINE as u32);
                for lane in set_bits(open).filter(|&lane| slots[lane] - start < LINE as u32) {
                    pattern.0[half * LINE + lane] = (slots[lane] - start) as u8;
                    self.record_read(slots[lane] as usize);
                    open &= !(1 << lane);
                }
                (windows[half], count) = (start, count.max(number + 1));
            }
        }
        let mut tap =
            |&(windows, pattern)| Shuffle { windows, pattern: self.patterns.number(pattern) * LANES as u32 };
        self.taps.extend(taps[1..count].iter().map(&mut tap));
        tap(&taps[0])
    }

    fn record_read(&mut self, slot: usize) {
        let (read, lanes, group) = (slot / LANES, 1 << (slot % LANES), self.groups.len() as u32);
        match self.reads.get_mut(self.latest_read[read]) {
            Some((_, reader)) if reader.group == group => reader.lanes |= lanes,
            _ => {
                self.latest_read[read] = self.reads.len();
                self.reads.push((read as u32, GroupReader { group, lanes }));
            }
        }
    }
}

impl Blocks {
    /// `starts` cuts the cells into groups, the sources first. No gate reads its own group, but for an AND the
    /// lane before it. `next` is what each source takes at a clock edge.
    pub fn new(operations: &[Operation], starts: Vec<u32>, next: &[Pin], guards: &[Pin]) -> Self {
        let cells = || starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        let slots: Vec<u32> = cells()
            .zip((0..).step_by(LANES))
            .flat_map(|(cells, first)| (first..).take(cells.len()))
            .collect();
        let source_groups = next.len().div_ceil(LANES);
        let mut builder = BlockBuilder {
            slots: &slots,
            groups: vec![GateGroup::default(); source_groups],
            taps: Vec::new(),
            patterns: Distinct(Vec::new(), HashMap::new()),
            gates: Distinct(Vec::new(), HashMap::new()),
            reads: Vec::new(),
            latest_read: vec![usize::MAX; starts.len()],
        };
        cells().skip(source_groups).for_each(|cells| builder.add(operations[cells].iter().copied()));
        let copy = |&pin: &Pin| Operation { inputs: [pin, Pin::ZERO, Pin::ZERO], kind: Opcode::Source };
        next.chunks(LANES).chain(guards.chunks(LANES)).for_each(|pins| builder.add(pins.iter().map(copy)));
        let BlockBuilder { groups, taps, patterns, gates, reads, .. } = builder;
        let readers = Lists::new(groups.len(), &reads);
        Self { groups, source_groups, taps, patterns: patterns.0, gates: gates.0, readers, slots, starts }
    }

    /// Where each lane of a group takes its select, low and high input from.
    pub fn input_slots(&self, group: usize) -> [[u32; LANES]; 3] {
        let GateGroup { first_taps, more_taps, .. } = &self.groups[group];
        let mut inputs = [[0; LANES]; 3];
        for (input, slots) in inputs.iter_mut().enumerate().filter(|_| group >= self.source_groups) {
            let more = &self.taps[more_taps[input] as usize..more_taps[input + 1] as usize];
            for tap in more.iter().chain([&first_taps[input]]) {
                let picks = self.patterns[tap.pattern as usize / LANES].0.into_iter().enumerate();
                for (lane, pick) in picks.filter(|&(_, pick)| pick != UNREAD) {
                    slots[lane] = tap.windows[lane / LINE] + u32::from(pick);
                }
            }
        }
        inputs
    }

    /// How many groups the sources and gates have.
    pub fn cell_groups(&self) -> usize {
        self.starts.len() - 1
    }

    /// The cells in some lanes of a group, in order.
    #[inline(always)]
    pub fn cells(&self, group: usize, lanes: u32) -> impl Iterator<Item = u32> + use<> {
        let first = self.starts[group];
        set_bits(lanes.into()).map(move |lane| first + lane as u32)
    }
}
