//! The memory of one run: what it has written, over the image that all runs share.

use hashbrown::HashMap;

use crate::base::bits::set_bits;
use crate::cpu::RegisterBit;
use crate::run::{BootState, FreshBit, PeripheralRead, PlaceBit};
use crate::sim::Trit;

/// 32 bits, as a simulator holds them.
pub(crate) trait RamWord: Copy {
    type Bit: Copy;

    fn literal(number: u32) -> Self;

    fn set(&mut self, position: usize, bit: Self::Bit);

    fn set_byte(&mut self, lane: usize, byte: u8);

    /// The word as instructions.
    fn code(&self) -> u32;
}

impl RamWord for u32 {
    type Bit = bool;

    fn literal(number: u32) -> Self {
        number
    }

    fn set(&mut self, position: usize, bit: bool) {
        *self = *self & !(1 << position) | u32::from(bit) << position;
    }

    fn set_byte(&mut self, lane: usize, byte: u8) {
        *self = *self & !(0xff << (8 * lane)) | u32::from(byte) << (8 * lane);
    }

    fn code(&self) -> u32 {
        *self
    }
}

impl RamWord for [Trit; 32] {
    type Bit = Trit;

    fn literal(number: u32) -> Self {
        std::array::from_fn(|bit| Trit::known(number >> bit & 1 == 1))
    }

    fn set(&mut self, position: usize, bit: Trit) {
        self[position] = bit;
    }

    fn set_byte(&mut self, lane: usize, byte: u8) {
        self[8 * lane..][..8].copy_from_slice(&Self::literal(byte.into())[..8]);
    }

    /// A byte with an unknown bit gives all ones, which is no part of an instruction that ends a run.
    fn code(&self) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|lane| {
            Trit::number(&self[8 * lane..][..8]).unwrap_or(0xff) as u8
        }))
    }
}

/// Gives the bits of each share of a label, by the label's position and, for a fresh one, its instance.
pub(crate) trait ShareValues<B>: Fn(usize, u64) -> Vec<Vec<B>> {}

impl<B, F: Fn(usize, u64) -> Vec<Vec<B>>> ShareValues<B> for F {}

pub(crate) struct RunMemory<'a, W> {
    boot: &'a BootState,
    /// By aligned address.
    written: HashMap<u32, W>,
    /// A bit for each hash of a written address, which spares most fetches a look-up.
    touched: u64,
}

fn touch(address: u32) -> u64 {
    1 << ((address >> 8).wrapping_mul(0x9e37_79b9) >> 26)
}

impl<'a, W: RamWord> RunMemory<'a, W> {
    pub fn new(boot: &'a BootState) -> Self {
        Self { boot, written: HashMap::new(), touched: 0 }
    }

    /// The aligned word around `address`, if this run has written it.
    #[inline]
    pub fn written(&self, address: u32) -> Option<W> {
        (self.touched & touch(address) != 0).then(|| self.written.get(&(address & !3)).copied()).flatten()
    }

    /// The aligned word around `address`, if it exists.
    pub fn word(&self, address: u32) -> Option<W> {
        self.written(address).or_else(|| self.boot.word(address & !3).map(W::literal))
    }

    /// The same to be written, which makes it exist.
    pub fn word_mut(&mut self, address: u32) -> &mut W {
        self.touched |= touch(address);
        let original = || W::literal(self.boot.word(address & !3).unwrap_or(0));
        self.written.entry(address & !3).or_insert_with(original)
    }

    /// Leaves out the places in registers.
    fn set(&mut self, places: &[PlaceBit], values: &[W::Bit]) {
        let bits = places.iter().zip(values).filter_map(|(place, &value)| match *place {
            PlaceBit::Memory { address, bit } => {
                Some((address & !3, 8 * (address as usize % 4) + usize::from(bit), value))
            }
            PlaceBit::Register(_) => None,
        });
        let mut bits = bits.peekable();
        while let Some(&(address, ..)) = bits.peek() {
            let word = self.word_mut(address);
            while let Some((_, position, value)) = bits.next_if(|(next, ..)| *next == address) {
                word.set(position, value);
            }
        }
    }

    pub fn renew(&mut self, fresh: &[FreshBit], instance: u64, values: &impl ShareValues<W::Bit>) {
        let places = &self.boot.places;
        for bits in fresh.chunk_by(|a, b| a.label == b.label) {
            let (shares, values) = (&places.labels[bits[0].label].1, values(bits[0].label, instance));
            bits.iter()
                .for_each(|at| self.set(&[shares[at.share][at.position]], &[values[at.share][at.position]]));
        }
    }

    pub fn read_peripheral(&mut self, read: &PeripheralRead, value: impl Fn(usize) -> W::Bit) {
        let word = self.word_mut(read.address);
        set_bits(read.unnamed.into()).for_each(|position| word.set(position, value(position)));
    }

    pub fn write_labels(&mut self, values: &impl ShareValues<W::Bit>) {
        for (label, (_, shares)) in self.boot.places.labels.iter().enumerate() {
            for (places, values) in shares.iter().zip(values(label, 0)) {
                self.set(places, &values);
            }
        }
    }
}

/// What the labels put into the core's flip-flops at the start of a call.
pub(crate) fn register_bits<B>(
    boot: &BootState,
    call: u64,
    values: &impl ShareValues<B>,
) -> Vec<(RegisterBit, B)> {
    let mut bits = Vec::new();
    for (number, (label, shares)) in boot.places.labels.iter().enumerate() {
        if shares.iter().flatten().any(|place| matches!(place, PlaceBit::Register(_))) {
            let values = values(number, if label.fresh { call } else { 0 }).into_iter().flatten();
            bits.extend(shares.iter().flatten().zip(values).filter_map(|(place, value)| match *place {
                PlaceBit::Register(bit) => Some((bit, value)),
                PlaceBit::Memory { .. } => None,
            }));
        }
    }
    bits
}

impl<W: RamWord> RunMemory<'_, W> {
    pub fn write_bytes(&mut self, start: u32, bytes: &[u8]) {
        (start..).zip(bytes).for_each(|(at, &byte)| self.word_mut(at).set_byte(at as usize % 4, byte));
    }

    pub fn code_at(&self, address: u32) -> u32 {
        let code = |address| self.word(address).map_or(0, |word| word.code());
        match 8 * (address % 4) {
            0 => code(address),
            shift => code(address) >> shift | code(address.wrapping_add(4)) << (32 - shift),
        }
    }
}
