//! The inputs of a program: every labelled bit in one string of bytes, the secrets first.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use hashbrown::HashMap;

use crate::base::error::Result;
use crate::expr::{Expr, Store, noise};
use crate::policy::{Label, LabelRole, Sharing};
use crate::run::{BootState, Labels, PlaceBit, combine, hex};

pub(super) type TestInput = Vec<u8>;

const SEED_BITS: usize = 64;

/// A label's value, one of its random shares, or the seed of a fresh label's later values.
pub(super) struct Field {
    pub name: String,
    pub role: LabelRole,
    pub bits: usize,
    /// Its place in an input. Bits beyond its width are 0.
    pub bytes: Range<usize>,
}

pub(super) fn bit_of(bytes: &[u8], bit: usize) -> bool {
    bytes[bit / 8] >> (bit % 8) & 1 == 1
}

pub(super) fn set_bit(bytes: &mut [u8], bit: usize, value: bool) {
    bytes[bit / 8] = bytes[bit / 8] & !(1 << (bit % 8)) | u8::from(value) << (bit % 8);
}

/// The number in at most 64 of the bits.
pub(super) fn number_in(bytes: &[u8], bits: Range<usize>) -> u64 {
    bits.rev().fold(0, |number, bit| number << 1 | u64::from(bit_of(bytes, bit)))
}

pub(super) fn set_number(bytes: &mut [u8], bits: Range<usize>, number: u64) {
    bits.zip(0..u64::BITS).for_each(|(bit, at)| set_bit(bytes, bit, number >> at & 1 == 1));
}

/// How many bytes come before the first zero.
pub(super) fn text_length(bytes: &[u8]) -> usize {
    bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())
}

impl Field {
    /// Its place in an input, in bits.
    pub fn bit_range(&self) -> Range<usize> {
        8 * self.bytes.start..8 * self.bytes.start + self.bits
    }

    pub fn of<'i>(&self, input: &'i [u8]) -> &'i [u8] {
        &input[self.bytes.clone()]
    }

    pub fn trim(&self, input: &mut [u8]) {
        input[self.bytes.end - 1] &= u8::MAX >> (8 * self.bytes.len() - self.bits);
    }
}

/// Where the shares of a label come from.
struct ShareSource {
    sharing: Sharing,
    stated: Option<Vec<bool>>,
    /// The fields of the value and of all shares but the last; none for a fixed label.
    fields: Range<usize>,
    seed: Option<usize>,
}

impl ShareSource {
    /// What the bits of one of its fields stand for. A field may hold any bits, and a number only those in its range.
    fn in_range(&self, field: usize, bits: Vec<bool>) -> Vec<bool> {
        match self.sharing {
            Sharing::Modular(layout) => layout.reduce(&bits),
            Sharing::BooleanInRange(layout) if field == self.fields.start => layout.reduce(&bits),
            _ => bits,
        }
    }
}

pub(super) struct Space {
    pub fields: Vec<Field>,
    sources: Vec<ShareSource>,
    size: usize,
    /// What follows this many bytes is the context of the secrets: the publics and the masks.
    pub secret_size: usize,
    /// For each address that holds a secret or a share of one, the byte of an input that it stands for.
    pub secret_bytes: HashMap<u32, usize>,
}

fn add_fields(fields: &mut Vec<Field>, label: &Label, bits: usize) -> Result<ShareSource> {
    let mut add = |name, role, bits| {
        fields.push(Field { name, role, bits, bytes: 0..0 });
        fields.len() - 1
    };
    let stated = label.stated_bits(bits)?;
    if label.role == LabelRole::Fixed {
        return Ok(ShareSource { sharing: label.sharing, stated, fields: 0..0, seed: None });
    }
    let first = add(label.name.clone(), label.role, bits);
    for share in 0..label.shares.len() - 1 {
        add(format!("{}.share{share}", label.name), LabelRole::Mask, bits);
    }
    let seed = label.fresh.then(|| add(format!("{}.seed", label.name), label.role, SEED_BITS));
    Ok(ShareSource { sharing: label.sharing, stated, fields: first..first + label.shares.len(), seed })
}

impl Space {
    pub fn new(boot: &BootState, seed: u64) -> Result<Self> {
        let (mut fields, mut sources) = (Vec::new(), Vec::new());
        for (label, shares) in &boot.places.labels {
            let mut source = add_fields(&mut fields, label, shares[0].len())?;
            if label.role == LabelRole::Fixed {
                source
                    .stated
                    .get_or_insert_with(|| Labels::new(seed, false).random(&label.name, shares[0].len()));
            }
            sources.push(source);
        }
        let (mut size, mut secret_size) = (0, 0);
        for is_secret in [true, false] {
            secret_size = size;
            for field in fields.iter_mut().filter(|field| (field.role == LabelRole::Secret) == is_secret) {
                field.bytes = size..size + field.bits.div_ceil(8);
                size = field.bytes.end;
            }
        }
        let mut secret_bytes = HashMap::new();
        let labels = boot.places.labels.iter().zip(&sources);
        for ((_, shares), source) in labels.filter(|((label, _), _)| label.role == LabelRole::Secret) {
            let bits = fields[source.fields.start].bit_range();
            secret_bytes.extend(shares.iter().flatten().zip(bits.cycle()).filter_map(|(place, bit)| {
                match *place {
                    PlaceBit::Memory { address, .. } => Some((address, bit / 8)),
                    PlaceBit::Register(_) => None,
                }
            }));
        }
        Ok(Self { fields, sources, size, secret_size, secret_bytes })
    }

    pub fn has(&self, role: LabelRole) -> bool {
        self.fields.iter().any(|field| field.role == role)
    }

    /// Of the field with a label's value.
    pub fn position_of(&self, label: usize) -> Option<usize> {
        self.sources[label].fields.clone().next()
    }

    pub fn context<'i>(&self, input: &'i [u8]) -> &'i [u8] {
        &input[self.secret_size..]
    }

    pub fn random(&self, rng: &mut Rng) -> TestInput {
        let mut input = vec![0; self.size];
        rng.fill(&mut input);
        self.fields.iter().for_each(|field| field.trim(&mut input));
        input
    }

    /// `input` with the values that the policy states.
    pub fn as_stated(&self, mut input: TestInput) -> TestInput {
        for (label, source) in self.sources.iter().enumerate() {
            if let (Some(field), Some(bits)) = (self.position_of(label), &source.stated) {
                self.fields[field].bit_range().zip(bits).for_each(|(at, &bit)| set_bit(&mut input, at, bit));
            }
        }
        input
    }

    /// The bits of each share of a label. `instance` counts the values of a fresh one.
    pub fn shares(&self, input: &[u8], label: usize, instance: u64) -> Vec<Vec<bool>> {
        let source = &self.sources[label];
        let bits = |number: usize| -> Vec<bool> {
            let field = &self.fields[number];
            match source.seed.filter(|_| instance > 0) {
                None => field.bit_range().map(|bit| bit_of(input, bit)).collect(),
                Some(seed) => {
                    let seed = noise(number_in(input, self.fields[seed].bit_range()));
                    let seed = noise(noise(seed ^ instance) ^ number as u64);
                    (0..field.bits as u64)
                        .map(|bit| noise(seed ^ (bit / 64)) >> (bit % 64) & 1 == 1)
                        .collect()
                }
            }
        };
        let mut shares: Vec<Vec<bool>> =
            source.fields.clone().map(|number| source.in_range(number, bits(number))).collect();
        if shares.is_empty() {
            shares.extend(source.stated.clone());
        } else if shares.len() > 1 {
            shares[0] = join(source.sharing, &shares, true);
            shares.rotate_left(1);
        }
        shares
    }

    /// The fields that have one of the roles, in hex with the lowest byte first.
    pub fn show(&self, input: &[u8], roles: &[LabelRole]) -> BTreeMap<String, String> {
        let show = |(number, field): (usize, &Field)| {
            let bits = Vec::from_iter(field.bit_range().map(|bit| bit_of(input, bit)));
            let bits = match self.sources.iter().find(|source| source.fields.contains(&number)) {
                Some(source) => source.in_range(number, bits),
                None => bits,
            };
            (field.name.clone(), hex(bits))
        };
        self.fields.iter().enumerate().filter(|(_, field)| roles.contains(&field.role)).map(show).collect()
    }
}

/// The first of `shares` combined with the others, or with their inverses.
pub(super) fn join(sharing: Sharing, shares: &[Vec<bool>], inverse: bool) -> Vec<bool> {
    let literals = |bits: &Vec<bool>| bits.iter().map(|&bit| Expr::literal(bit)).collect();
    let shares: Vec<Vec<Expr>> = shares.iter().map(literals).collect();
    let joined = combine(&mut Store::new(), sharing, &shares[0], &shares[1..], inverse);
    joined.into_iter().map(|bit| bit == Expr::ONE).collect()
}
