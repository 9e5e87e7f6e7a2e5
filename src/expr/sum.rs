//! Sparse sets of atoms, read as their XOR.

use std::cell::RefCell;
use std::cmp::Ordering;

use super::Atom;

/// A set of atoms, as sorted chunks of 32: the chunk's number above its bits.
///
/// Bit-sliced ciphers build sums of thousands of atoms, which are dense enough that chunks beat lists.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sum(Vec<u64>);

fn chunk_number(chunk: u64) -> usize {
    (chunk >> 32) as usize
}

fn chunk_of(atom: Atom) -> u64 {
    u64::from(atom.0 / 32) << 32 | 1 << (atom.0 % 32)
}

fn with_bits(chunk: u64, bits: u32) -> u64 {
    chunk & !u64::from(u32::MAX) | u64::from(bits)
}

fn newest_in(chunk: u64) -> Atom {
    Atom(chunk_number(chunk) as u32 * 32 + (chunk as u32).ilog2())
}

fn atoms_in(chunk: u64) -> impl Iterator<Item = Atom> {
    let mut bits = chunk as u32;
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(Atom(chunk_number(chunk) as u32 * 32 + lowest))
    })
}

/// How many of `chunks` have a lower number. The cost grows with the logarithm of the answer.
fn count_below(chunks: &[u64], number: usize) -> usize {
    let mut reach = 1;
    while chunks.get(reach).is_some_and(|&chunk| chunk_number(chunk) < number) {
        reach *= 2;
    }
    chunks[..reach.min(chunks.len())].partition_point(|&chunk| chunk_number(chunk) < number)
}

impl Atom {
    /// Atoms with the same number here are stored together.
    pub fn chunk(self) -> usize {
        self.index() / 32
    }
}

/// One bit for each atom of a store, for picking the atoms of one sort out of a [`Sum`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Sieve(Vec<u32>);

impl Sieve {
    /// Atoms are recorded in the order of their numbers.
    pub fn record(&mut self, atom: Atom, member: bool) {
        self.0.resize(atom.index() / 32 + 1, 0);
        self.0[atom.index() / 32] |= u32::from(member) << (atom.0 % 32);
    }
}

impl Sum {
    pub fn of(atom: Atom) -> Self {
        Self(vec![chunk_of(atom)])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|&chunk| (chunk as u32).count_ones() as usize).sum()
    }

    /// What one pass over the sum costs, in steps.
    pub fn weight(&self) -> u64 {
        self.0.len() as u64 + 1
    }

    /// Oldest first.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> + '_ {
        self.0.iter().copied().flat_map(atoms_in)
    }

    pub fn newest(&self) -> Option<Atom> {
        self.0.last().map(|&chunk| newest_in(chunk))
    }

    pub fn remove_newest(&mut self) {
        if let Some(chunk) = self.0.pop() {
            let bits = chunk as u32 ^ 1 << (chunk as u32).ilog2();
            if bits != 0 {
                self.0.push(with_bits(chunk, bits));
            }
        }
    }

    pub fn contains(&self, atom: Atom) -> bool {
        self.0
            .binary_search_by_key(&(atom.index() / 32), |&chunk| chunk_number(chunk))
            .is_ok_and(|at| self.0[at] >> (atom.0 % 32) & 1 == 1)
    }

    pub fn newest_common(&self, other: &Self) -> Option<Atom> {
        let (mut ours, mut theirs) = (self.0.as_slice(), other.0.as_slice());
        while let ([our_rest @ .., a], [their_rest @ .., b]) = (ours, theirs) {
            match chunk_number(*a).cmp(&chunk_number(*b)) {
                Ordering::Greater => ours = our_rest,
                Ordering::Less => theirs = their_rest,
                Ordering::Equal if (a & b) as u32 != 0 => return Some(newest_in(a & b)),
                Ordering::Equal => (ours, theirs) = (our_rest, their_rest),
            }
        }
        None
    }

    pub fn xor(&self, other: &Self) -> Self {
        self.merge(other, |a, b| a ^ b)
    }

    pub fn add(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.xor(other);
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        self.merge(other, |a, b| a | b)
    }

    /// Costs little where `other` is much larger, as the atoms that a walk has seen are.
    pub fn without(&self, other: &Self) -> Self {
        let (mut kept, mut theirs) = (Vec::with_capacity(self.0.len()), other.0.as_slice());
        for &chunk in &self.0 {
            theirs = &theirs[count_below(theirs, chunk_number(chunk))..];
            let removed = theirs.first().filter(|&&first| chunk_number(first) == chunk_number(chunk));
            let bits = chunk as u32 & !removed.map_or(0, |&removed| removed as u32);
            kept.extend((bits != 0).then_some(with_bits(chunk, bits)));
        }
        Self(kept)
    }

    /// `combine` is for chunks that both have. All others are kept.
    fn merge(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        let (mut ours, mut theirs) = (self.0.as_slice(), other.0.as_slice());
        let mut merged = Vec::with_capacity(ours.len() + theirs.len());
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            let (chunk, rests) = match chunk_number(*a).cmp(&chunk_number(*b)) {
                Ordering::Less => (*a, (our_rest, theirs)),
                Ordering::Greater => (*b, (ours, their_rest)),
                Ordering::Equal => (with_bits(*a, combine(*a as u32, *b as u32)), (our_rest, their_rest)),
            };
            if chunk as u32 != 0 {
                merged.push(chunk);
            }
            (ours, theirs) = rests;
        }
        merged.extend_from_slice(ours);
        merged.extend_from_slice(theirs);
        Self(merged)
    }

    /// Newest first, each with the number that [`Atom::chunk`] gives for its atoms.
    pub fn chunks(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = Atom>)> + '_ {
        self.0.iter().rev().map(|&chunk| (chunk_number(chunk), atoms_in(chunk)))
    }

    pub fn meets(&self, sieve: &Sieve) -> bool {
        self.0.iter().any(|&chunk| chunk as u32 & sieve.0[chunk_number(chunk)] != 0)
    }

    pub fn sift(&self, sieve: &Sieve) -> Self {
        let sifted =
            self.0.iter().map(|&chunk| with_bits(chunk, chunk as u32 & sieve.0[chunk_number(chunk)]));
        Self(sifted.filter(|&chunk| chunk as u32 != 0).collect())
    }

    /// The atoms that occur in any of `sums`.
    pub fn union<'a>(sums: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::gather(sums.into_iter().flat_map(|sum| sum.0.iter().copied()), |a, b| a | b)
    }

    /// The XOR of `sums`.
    pub fn total<'a>(sums: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::gather(sums.into_iter().flat_map(|sum| sum.0.iter().copied()), |a, b| a ^ b)
    }

    fn gather(chunks: impl Iterator<Item = u64>, combine: impl Fn(u32, u32) -> u32) -> Self {
        thread_local!(static SCRATCH: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) });
        let mut dense = SCRATCH.take();
        let mut touched = Vec::new();
        for chunk in chunks {
            let number = chunk_number(chunk);
            if number >= dense.len() {
                dense.resize(2 * number + 1, 0);
            }
            if dense[number] == 0 {
                touched.push(with_bits(chunk, 0));
            }
            dense[number] = combine(dense[number], chunk as u32);
        }
        touched.sort_unstable();
        touched.retain_mut(|chunk| {
            *chunk |= u64::from(std::mem::take(&mut dense[chunk_number(*chunk)]));
            *chunk as u32 != 0
        });
        SCRATCH.set(dense);
        Self(touched)
    }

    pub fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }
}

impl FromIterator<Atom> for Sum {
    /// An atom that repeats counts once.
    fn from_iter<I: IntoIterator<Item = Atom>>(atoms: I) -> Self {
        Self::gather(atoms.into_iter().map(chunk_of), |a, b| a | b)
    }
}
