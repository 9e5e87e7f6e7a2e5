//! A firmware policy's labels and outputs, on the bits of memory and registers that they name.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::labels::{Labels, common_width};
use super::layout::Layout;
use super::peripherals::PeripheralMap;
use crate::base::error::{Result, suggestion};
use crate::cpu::{CheckBits, LinkedCore, RegisterBit};
use crate::expr::{Expr, Store};
use crate::policy::{
    Base, FirmwareSection, Label, LabelRole, MOST_BITS, Origin, Output, Place, Policy, Share, Sharing,
};
use crate::sim::{Fault, Memory, Simulator};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PlaceBit {
    Memory { address: u32, bit: u8 },
    Register(RegisterBit),
}

/// The least that a program reads or writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Granule {
    Byte(u32),
    Register(usize),
}

/// The bits of each share.
pub(crate) type SharePlaces = Vec<Vec<PlaceBit>>;

/// A bit of a label that is written anew: a fresh one at each read, a fixed peripheral after each store.
pub(crate) struct FreshBit {
    pub label: usize,
    pub share: usize,
    pub position: usize,
}

pub(crate) struct Places {
    pub labels: Vec<(Label, SharePlaces)>,
    pub outputs: Vec<(Output, SharePlaces)>,
    /// By aligned word.
    pub fresh: HashMap<u32, Vec<FreshBit>>,
    /// Likewise, the fixed bits of peripherals.
    pub(super) fixed: HashMap<u32, Vec<FreshBit>>,
    pub peripherals: PeripheralMap,
    /// The number of each labelled register, with that of its label.
    pub(super) registers: Vec<(usize, usize)>,
    register_numbers: HashMap<RegisterBit, usize>,
    pub check_bits: CheckBits,
}

struct Resolver<'a> {
    layout: &'a Layout<'a>,
    core: &'a LinkedCore,
    registers: HashMap<usize, Vec<RegisterBit>>,
    check_bits: CheckBits,
}

impl Resolver<'_> {
    fn shares(&mut self, origin: &Origin, shares: &[Share], sharing: Sharing) -> Result<SharePlaces> {
        let mut gathered = SharePlaces::new();
        for share in shares {
            gathered.push(share.gather(|place| self.bits(place))?);
            // Checked as it grows, so that a huge entry is refused before it fills memory.
            common_width(origin, sharing, &gathered.iter().map(Vec::len).collect::<Vec<_>>())?;
        }
        Ok(gathered)
    }

    fn bits(&mut self, place: &Place) -> Result<Vec<PlaceBit>> {
        let range = place.range.map(|range| range.right as u64..range.left as u64 + 1);
        if let Base::Register(name) = &place.base {
            let register = self.register(name).map_err(|cause| place.error(cause))?;
            let range = range.map_or(0..32, |range| range.start as usize..range.end as usize);
            let bits =
                register.get(range).ok_or_else(|| place.error("a register has only the bits [31:0]"))?;
            return Ok(bits.iter().map(|&bit| PlaceBit::Register(bit)).collect());
        }
        let (address, size) = self.layout.locate(place)?;
        let range = match (range, size) {
            (Some(range), Some(size))
                if self.layout.is_buffer(address) && range.end > 8 * u64::from(size) =>
            {
                return Err(place.error("this reaches past the end of the buffer"));
            }
            (Some(range), _) => range,
            (None, Some(size @ 1..)) => 0..8 * u64::from(size),
            (None, _) => {
                return Err(place.error(
                    "its size is not known or it lies past the symbol's end; add a range such as [31:0]",
                ));
            }
        };
        if range.end - range.start > MOST_BITS as u64
            || u64::from(address) + (range.end - 1) / 8 > u32::MAX.into()
        {
            return Err(
                place.error(format!("a place must lie within memory and have at most {MOST_BITS} bits"))
            );
        }
        Ok(range
            .map(|bit| PlaceBit::Memory { address: address + (bit / 8) as u32, bit: (bit % 8) as u8 })
            .collect())
    }

    fn register(&mut self, name: &str) -> std::result::Result<&[RegisterBit], String> {
        let names = self.core.profile.architecture.register_names();
        let Some(&(_, number)) = names.iter().find(|(known, _)| known == name) else {
            return Err(format!(
                "no such register{}",
                suggestion(name, names.iter().map(|(known, _)| known.as_str()))
            ));
        };
        if !self.registers.contains_key(&number) {
            self.registers.insert(
                number,
                self.check_bits.find_register(self.core, number).map_err(|cause| cause.to_string())?,
            );
        }
        Ok(&self.registers[&number])
    }
}

fn check_overlaps(labels: &[(Label, SharePlaces)]) -> Result<()> {
    let mut owners: HashMap<PlaceBit, &Label> = HashMap::new();
    for (label, shares) in labels {
        for &bit in shares.iter().flatten() {
            if let Some(other) = owners.insert(bit, label) {
                let spot = match bit {
                    PlaceBit::Memory { address, .. } => format!("at {address:#x}"),
                    PlaceBit::Register(_) => "in a register".into(),
                };
                return Err(label
                    .origin
                    .error(format!("`{}` overlaps `{}` ({}) {spot}", label.name, other.name, other.origin)));
            }
        }
    }
    Ok(())
}

pub(super) fn read(
    sim: &mut Simulator,
    memory: &mut Memory,
    shares: &SharePlaces,
) -> std::result::Result<Vec<Vec<Expr>>, Fault> {
    let mut read = |&bit: &PlaceBit| match bit {
        PlaceBit::Memory { address, bit } => Ok(memory.byte(sim.store_mut(), address)?[usize::from(bit)]),
        PlaceBit::Register(RegisterBit { flop, inverted }) => Ok(sim.content(flop).inverted_if(inverted)),
    };
    shares.iter().map(|bits| bits.iter().map(&mut read).collect()).collect()
}

pub(super) fn write(
    sim: &mut Simulator,
    memory: &mut Memory,
    bit: PlaceBit,
    expr: Expr,
) -> std::result::Result<(), Fault> {
    match bit {
        PlaceBit::Memory { address, bit } => {
            return memory.set_bit(sim.store_mut(), address, bit.into(), expr);
        }
        PlaceBit::Register(RegisterBit { flop, inverted }) => sim.force(flop, expr.inverted_if(inverted)),
    }
    Ok(())
}

impl Places {
    pub(super) fn new(
        layout: &Layout,
        core: &LinkedCore,
        policy: &Policy,
        run: &FirmwareSection,
    ) -> Result<Self> {
        let mut resolver =
            Resolver { layout, core, registers: HashMap::new(), check_bits: CheckBits::default() };
        let mut places = Self {
            labels: Vec::new(),
            outputs: Vec::new(),
            fresh: HashMap::new(),
            fixed: HashMap::new(),
            peripherals: PeripheralMap::new(layout, core.profile.peripherals.iter().chain(&run.peripherals)),
            registers: Vec::new(),
            register_numbers: HashMap::new(),
            check_bits: CheckBits::default(),
        };
        for (number, label) in policy.labels.iter().enumerate() {
            let shares = resolver.shares(&label.origin, &label.shares, label.sharing)?;
            label.stated_bits(shares[0].len())?;
            let is_fixed = label.role == LabelRole::Fixed;
            for (share, bits) in shares.iter().enumerate().filter(|_| label.fresh || is_fixed) {
                for (position, &bit) in bits.iter().enumerate() {
                    let PlaceBit::Memory { address, .. } = bit else { continue };
                    if label.fresh || places.peripherals.contains(address) {
                        let words = if is_fixed { &mut places.fixed } else { &mut places.fresh };
                        words.entry(address & !3).or_default().push(FreshBit {
                            label: number,
                            share,
                            position,
                        });
                    }
                }
            }
            places.labels.push((label.clone(), shares));
        }
        check_overlaps(&places.labels)?;
        for output in &policy.outputs {
            places
                .outputs
                .push((output.clone(), resolver.shares(&output.origin, &output.shares, output.sharing)?));
        }
        places.check_bits = resolver.check_bits;
        let labelled = places.labels.iter().map(|(_, shares)| shares);
        for &bit in labelled.chain(places.outputs.iter().map(|(_, shares)| shares)).flatten().flatten() {
            if let PlaceBit::Memory { address, bit } = bit {
                places.peripherals.name_bit(address, bit);
            }
        }
        let bits =
            resolver.registers.iter().flat_map(|(&number, bits)| bits.iter().map(move |&bit| (bit, number)));
        places.register_numbers = bits.collect();
        let cells = places.cells().filter_map(|(cell, label)| {
            if let Granule::Register(it) = cell { Some((it, label)) } else { None }
        });
        places.registers = cells.collect::<BTreeSet<_>>().into_iter().collect();
        Ok(places)
    }

    pub(super) fn cell(&self, bit: PlaceBit) -> Granule {
        match bit {
            PlaceBit::Memory { address, .. } => Granule::Byte(address),
            PlaceBit::Register(bit) => Granule::Register(self.register_numbers[&bit]),
        }
    }

    /// For each labelled bit, its cell and the number of its label.
    fn cells(&self) -> impl Iterator<Item = (Granule, usize)> {
        let labels = self.labels.iter().enumerate();
        labels.flat_map(move |(label, (_, shares))| {
            shares.iter().flatten().map(move |&bit| (self.cell(bit), label))
        })
    }

    /// The same with the aligned words of the bits in memory.
    pub(super) fn words(&self) -> impl Iterator<Item = (u32, usize)> {
        self.cells().filter_map(
            |(cell, label)| if let Granule::Byte(it) = cell { Some((it & !3, label)) } else { None },
        )
    }

    /// Whether a bit is a device's, by its address or because the policy gives no symbol for it.
    pub(super) fn is_fixed_from_reset(&self, label: &Label, bit: PlaceBit) -> bool {
        let is_peripheral =
            matches!(bit, PlaceBit::Memory { address, .. } if self.peripherals.contains(address));
        label.role == LabelRole::Fixed
            && (is_peripheral || matches!(label.shares[0].places[0].base, Base::Address(_)))
    }

    /// The named bytes exist from reset on, since start-up code may already poll a device.
    pub fn map(&self, store: &mut Store, memory: &mut Memory, labels: &mut Labels) -> Result<()> {
        let shares =
            self.labels.iter().map(|(_, shares)| shares).chain(self.outputs.iter().map(|(_, shares)| shares));
        for bit in shares.flatten().flatten() {
            if let PlaceBit::Memory { address, .. } = *bit {
                memory.map_byte(address);
            }
        }
        for (label, shares) in self.labels.iter().filter(|(label, _)| label.role == LabelRole::Fixed) {
            let bits = labels.sharing(store, label, shares[0].len(), 0)?[0].clone();
            for (&place, expr) in shares[0].iter().zip(bits) {
                if let PlaceBit::Memory { address, bit } = place
                    && self.is_fixed_from_reset(label, place)
                {
                    memory.set_bit(store, address, bit.into(), expr).expect("no store has run yet");
                }
            }
        }
        Ok(())
    }

    /// Each labelled bit with its expression. `call` numbers the instances of fresh labels in registers.
    pub fn contents(
        &self,
        store: &mut Store,
        labels: &mut Labels,
        in_registers: bool,
        call: u64,
    ) -> Vec<(PlaceBit, Expr)> {
        let mut contents = Vec::new();
        let is_wanted = |bit: &PlaceBit| matches!(bit, PlaceBit::Register(_)) == in_registers;
        for (label, shares) in self.labels.iter().filter(|(_, shares)| shares.iter().flatten().any(is_wanted))
        {
            let exprs = labels
                .sharing(store, label, shares[0].len(), if label.fresh { call } else { 0 })
                .expect("the value's width was checked");
            let pairs = shares.iter().flatten().copied().zip(exprs.iter().flatten().copied());
            contents.extend(pairs.filter(|(bit, _)| is_wanted(bit)));
        }
        contents
    }

    /// The same for some fresh bits.
    pub fn fresh_contents(
        &self,
        store: &mut Store,
        labels: &mut Labels,
        bits: &[FreshBit],
        instance: u64,
    ) -> Vec<(PlaceBit, Expr)> {
        let mut contents = Vec::new();
        for bits in bits.chunk_by(|a, b| a.label == b.label) {
            let (label, shares) = &self.labels[bits[0].label];
            let exprs = labels
                .sharing(store, label, shares[0].len(), instance)
                .expect("the value's width was checked");
            contents
                .extend(bits.iter().map(|at| (shares[at.share][at.position], exprs[at.share][at.position])));
        }
        contents
    }
}
