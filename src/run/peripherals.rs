//! Which addresses are peripherals, and what the policy says of their bits.
//!
//! A bit that the policy does not name is a new public variable at each read, so a proof covers whatever the device
//! answers. That is sound while the device knows no label. Once labelled data has been stored to any peripheral, another
//! may hand it back, so from then on an unnamed read stops the proof. Each read costs 32 variables.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use hashbrown::HashMap;

use super::layout::Layout;
use crate::expr::noise;
use crate::isa::AddressMap;

pub(crate) struct PeripheralMap {
    architecture: &'static AddressMap,
    /// From the profile and the policy.
    given: Vec<RangeInclusive<u32>>,
    /// What the ELF and the run's own stack and buffers take up is memory, wherever it lies.
    memory: Vec<Range<u32>>,
    /// By aligned address, the bits that the policy names.
    named: HashMap<u32, u32>,
}

/// A load from a peripheral's word of which the policy leaves some bits unnamed.
pub(crate) struct PeripheralRead {
    /// Aligned.
    pub address: u32,
    pub unnamed: u32,
    /// How often it was read before.
    pub instance: u64,
    pub pc: u32,
    /// Why its value cannot count as public.
    pub doubt: Option<PeripheralDoubt>,
}

impl PeripheralRead {
    /// A value for a run that is only a sample. It changes from read to read, so that polling loops end.
    pub fn sample(&self) -> u32 {
        noise(self.instance << 32 | u64::from(self.address)) as u32
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PeripheralDoubt {
    /// Labelled data has been stored to a peripheral.
    ReadBack,
    /// The address is a bit-band alias, which the cores do not model.
    Alias,
}

impl PeripheralMap {
    pub(super) fn new<'a>(layout: &Layout, given: impl Iterator<Item = &'a [u32; 2]>) -> Self {
        let segments = layout.firmware.segments.iter();
        let images =
            segments.map(|it| it.load_address..it.load_address.saturating_add(it.bytes.len() as u32));
        Self {
            architecture: layout.firmware.architecture.address_map(),
            given: given.map(|&[first, last]| first & !3..=last | 3).collect(),
            memory: layout.memory().chain(images).collect(),
            named: HashMap::new(),
        }
    }

    /// Whether the word around `address` is a peripheral's, or an alias of one.
    pub fn contains(&self, address: u32) -> bool {
        let overlaps = |range: &Range<u32>| range.start <= address | 3 && address & !3 < range.end;
        self.architecture.peripherals.iter().chain(&self.given).any(|range| range.contains(&address))
            && !self.memory.iter().any(overlaps)
    }

    pub(super) fn name_bit(&mut self, address: u32, bit: u8) {
        if self.contains(address) {
            *self.named.entry(address & !3).or_default() |= 1 << (8 * (address % 4) + u32::from(bit));
        }
    }

    /// The bits of an aligned word whose value only the device knows.
    pub(super) fn unnamed_bits(&self, address: u32) -> u32 {
        match self.named.get(&address) {
            // An alias has one bit, and the others read as 0.
            Some(_) if self.is_alias(address) => 0,
            Some(named) => !named,
            None if self.contains(address) => u32::MAX,
            None => 0,
        }
    }

    fn is_alias(&self, address: u32) -> bool {
        let holds = |range: &RangeInclusive<u32>| range.contains(&address);
        self.architecture.aliases.iter().any(holds) && !self.given.iter().any(holds)
    }
}

/// What one run has done to the peripherals.
#[derive(Clone, Default)]
pub(super) struct PeripheralLog {
    reads: HashMap<u32, u64>,
    pub holds_labels: bool,
}

impl PeripheralLog {
    /// `None` if the aligned word is memory, or the policy names all of it.
    pub fn read(&mut self, map: &PeripheralMap, address: u32, pc: u32) -> Option<PeripheralRead> {
        let unnamed = map.contains(address).then(|| map.unnamed_bits(address)).filter(|&bits| bits != 0)?;
        let reads = self.reads.entry(address).or_default();
        let instance = std::mem::replace(reads, *reads + 1);
        let doubt = match map.is_alias(address) {
            true => Some(PeripheralDoubt::Alias),
            false => self.holds_labels.then_some(PeripheralDoubt::ReadBack),
        };
        Some(PeripheralRead { address, unnamed, instance, pc, doubt })
    }

    pub fn has_reads(&self) -> bool {
        !self.reads.is_empty()
    }

    pub fn assumption(&self) -> Option<String> {
        const LISTED: usize = 12;
        let addresses: BTreeSet<u32> = self.reads.keys().copied().collect();
        let mut listed: Vec<String> = addresses.iter().take(LISTED).map(|it| format!("{it:#x}")).collect();
        listed.extend((addresses.len() > LISTED).then(|| format!("and {} more", addresses.len() - LISTED)));
        self.has_reads().then(|| {
            format!(
                "The unnamed bits of these peripherals are publics, and no secret, mask or copy of memory: {}.",
                listed.join(", ")
            )
        })
    }
}
