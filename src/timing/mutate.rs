//! Makes new valid inputs from old ones.

use std::ops::Range;

use fastrand::Rng;

use super::Machine;
use super::space::{Field, TestInput, bit_of, number_in, set_bit, set_number};
use crate::policy::LabelRole;

/// What a mutation may draw on.
#[derive(Clone, Copy, Default)]
pub(super) struct Aids<'a> {
    /// The secret byte that the parent loaded last, or else the byte whose change led to it. Code that goes
    /// through a buffer stopped there, or at a neighbour.
    pub hot: Option<usize>,
    /// An input to take a part from.
    pub mate: Option<&'a TestInput>,
    /// Values that the processor's registers held.
    pub hints: &'a [u32],
}

#[derive(Clone)]
pub(super) struct Mutant {
    pub input: TestInput,
    pub hot: Option<usize>,
}

impl From<TestInput> for Mutant {
    fn from(input: TestInput) -> Self {
        Self { input, hot: None }
    }
}

pub(super) struct Mutator<'a> {
    machine: &'a Machine<'a>,
    pub rng: Rng,
}

impl<'a> Mutator<'a> {
    pub fn new(machine: &'a Machine<'a>, seed: u64) -> Self {
        Self { machine, rng: Rng::with_seed(seed) }
    }

    /// `input` made valid by changes to the fields with those roles, or else `fallback`.
    pub fn repaired(&mut self, mut input: TestInput, roles: &[LabelRole], fallback: &TestInput) -> TestInput {
        let Machine { space, validity, .. } = self.machine;
        space.fields.iter().for_each(|field| field.trim(&mut input));
        if validity.repair(space, &mut input, roles, &mut self.rng) { input } else { fallback.clone() }
    }

    /// The parent with random values in all fields that have one of the roles.
    pub fn redraw(&mut self, parent: &TestInput, roles: &[LabelRole]) -> TestInput {
        let mut input = parent.clone();
        for field in self.machine.space.fields.iter().filter(|field| roles.contains(&field.role)) {
            self.rng.fill(&mut input[field.bytes.clone()]);
        }
        self.repaired(input, roles, parent)
    }

    fn field(&mut self, roles: &[LabelRole]) -> Option<&'a Field> {
        let mut fields = self.machine.space.fields.iter().filter(|field| roles.contains(&field.role));
        let count = fields.clone().count();
        fields.nth(self.rng.usize(..count.max(1)))
    }

    /// Changes fields that have one of `roles`, and then mends those with one of `mended`.
    pub fn mutate(&mut self, parent: &TestInput, [roles, mended]: [&[LabelRole]; 2], aids: Aids) -> Mutant {
        let (mut input, mut hot) = (parent.clone(), None);
        for _ in 0..[1, 1, 1, 1, 2, 2, 3, 5][self.rng.usize(..8)] {
            if let Some(field) = self.field(roles) {
                hot = Some(self.change(field, &mut input, aids));
            }
        }
        Mutant { input: self.repaired(input, mended, parent), hot }
    }

    /// One change that a value in a register suggests: it may be what a piece of the input was compared with,
    /// or their difference.
    pub fn hinted(
        &mut self,
        parent: &TestInput,
        [roles, mended]: [&[LabelRole]; 2],
        hints: &[u32],
    ) -> Mutant {
        let mut input = parent.clone();
        let hot = self.field(roles).map(|field| self.apply_hint(field, &mut input, hints));
        Mutant { input: self.repaired(input, mended, parent), hot }
    }

    /// The bits of an aligned piece of one of these sizes in bytes.
    fn piece(&mut self, field: &Field, sizes: &[usize]) -> Range<usize> {
        let (size, all) = (8 * sizes[self.rng.usize(..sizes.len())], field.bit_range());
        let start = all.start + size * self.rng.usize(..field.bits.div_ceil(size));
        start..all.end.min(start + size)
    }

    /// Some bytes of the field, often from its start or to its end.
    fn stretch(&mut self, field: &Field) -> Range<usize> {
        let (a, b) = (self.rng.usize(field.bytes.clone()), self.rng.usize(field.bytes.clone()));
        match self.rng.u8(..7) {
            0 => field.bytes.clone(),
            1 | 2 => field.bytes.start..a + 1,
            3 | 4 => a..field.bytes.end,
            _ => a.min(b)..a.max(b) + 1,
        }
    }

    fn apply_hint(&mut self, field: &Field, input: &mut [u8], hints: &[u32]) -> usize {
        let piece = self.piece(field, &[1, 1, 2, 4, 4]);
        let hint = self.rng.choice(hints).copied().unwrap_or(0);
        let (old, wide) = (number_in(input, piece.clone()), u64::from(hint));
        let new = match self.rng.u8(..10) {
            0 => old ^ wide,
            1 => old.wrapping_sub(wide),
            2 => old.wrapping_add(wide),
            3 => wide.wrapping_add_signed(self.rng.i64(-1..=1)),
            4 => u64::from(hint.swap_bytes()) >> (32 - piece.len()),
            _ => wide,
        };
        set_number(input, piece.clone(), new);
        piece.start / 8
    }

    /// Gives the byte at which the change matters most.
    fn change(&mut self, field: &Field, input: &mut [u8], aids: Aids) -> usize {
        let (byte, stretch) = (self.rng.usize(field.bytes.clone()), self.stretch(field));
        match (self.rng.u8(..20), aids.hot.filter(|hot| field.bytes.contains(hot))) {
            (0..=3, Some(hot)) => {
                let near = hot.saturating_add_signed([0, 0, 1, 1, -1, -1, 2, 3][self.rng.usize(..8)]);
                let near = near.clamp(field.bytes.start, field.bytes.end - 1);
                input[near] = self.rng.u8(..);
                return near;
            }
            (0 | 1 | 4, _) => input[byte] = self.rng.u8(..),
            (2 | 5 | 6, _) => input[byte] ^= 1 << self.rng.usize(..field.bits.min(8)),
            (3 | 7..=10, _) => return self.change_number(field, input),
            (11 | 12, _) => return self.apply_hint(field, input, aids.hints),
            (13, _) => self.set_weight(field, input),
            (14, _) => self.shift(field, input),
            (15, _) => input[stretch].fill([0, 0, u8::MAX, self.rng.u8(..)][self.rng.usize(..4)]),
            (16, _) => self.rng.fill(&mut input[stretch]),
            (17, _) => {
                aids.mate.into_iter().for_each(|mate| stretch.clone().for_each(|at| input[at] = mate[at]))
            }
            _ => {
                let fields = &self.machine.space.fields;
                let other = &fields[self.rng.usize(..fields.len())];
                let theirs = |at: usize| other.bytes.start + (at - field.bytes.start) % other.bytes.len();
                stretch.clone().for_each(|at| input[at] = input[theirs(at)]);
                return stretch.end - 1;
            }
        }
        byte
    }

    fn change_number(&mut self, field: &Field, input: &mut [u8]) -> usize {
        let piece = self.piece(field, &[1, 2, 4, 4, 8]);
        let (old, width) = (number_in(input, piece.clone()), piece.len());
        let (ones, shift) = (u64::MAX >> (64 - width), self.rng.usize(..width));
        let new = match self.rng.u8(..8) {
            0 => [0, 1, ones, ones >> 1][self.rng.usize(..4)],
            1 => (1u64 << shift).wrapping_add_signed(self.rng.i64(-1..=1)),
            2 => old.wrapping_add_signed(self.rng.i64(-16..=16)),
            3 => old.wrapping_add_signed(self.rng.i64(-1..=1)),
            4 => self.rng.u64(..=ones) >> shift,
            5 => !(self.rng.u64(..=ones) >> shift),
            6 => self.rng.u64(..) << shift,
            _ => self.rng.u64(..),
        };
        set_number(input, piece.clone(), new);
        piece.start / 8
    }

    /// Any number of set bits is as likely as any other.
    fn set_weight(&mut self, field: &Field, input: &mut [u8]) {
        let (bits, mut missing) = (field.bit_range(), self.rng.usize(..=field.bits));
        for bit in bits.clone() {
            let is_set = self.rng.usize(..bits.end - bit) < missing;
            set_bit(input, bit, is_set);
            missing -= usize::from(is_set);
        }
    }

    /// The whole field as one long number, by any distance either way.
    fn shift(&mut self, field: &Field, input: &mut [u8]) {
        let old = field.of(input).to_vec();
        let distance = self.rng.isize(-(field.bits as isize)..=field.bits as isize) >> self.rng.u32(..4);
        for (at, bit) in field.bit_range().enumerate() {
            let from = at.checked_add_signed(distance).filter(|&from| from < field.bits);
            set_bit(input, bit, from.is_some_and(|from| bit_of(&old, from)));
        }
    }
}
