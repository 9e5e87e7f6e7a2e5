//! Sparse sets of atoms, read as their XOR.

use std::cell::RefCell;
use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

use super::Atom;

/// Most sums are a share or two, and need no allocation.
type Chunks = SmallVec<[u64; 2]>;
/// Up to so many chunks are merged on the stack.
const SHORT: usize = 16;
/// Scanning this many empty places costs about as much as sorting one chunk.
const SCANNED_PER_CHUNK: usize = 2;

/// A set of atoms, as sorted chunks of 32: the chunk's number above its bits.
///
/// Bit-sliced ciphers build sums of thousands of atoms, which are dense enough that chunks beat lists.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sum(Chunks);

impl Clone for Sum {
    /// The derived one copies chunk by chunk.
    fn clone(&self) -> Self {
        Self(Chunks::from_slice(&self.0))
    }
}

#[inline]
fn chunk_number(chunk: u64) -> usize {
    (chunk >> 32) as usize
}

#[inline]
fn chunk_of(atom: Atom) -> u64 {
    u64::from(atom.0 / 32) << 32 | 1 << (atom.0 % 32)
}

#[inline]
fn with_bits(chunk: u64, bits: u32) -> u64 {
    chunk & !u64::from(u32::MAX) | u64::from(bits)
}

#[inline]
fn newest_in(chunk: u64) -> Atom {
    Atom(chunk_number(chunk) as u32 * 32 + (chunk as u32).ilog2())
}

#[inline]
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

/// Writes those that have an atom, and says how many. An empty one needs room for a moment too, which spares a
/// branch that cannot be predicted.
#[inline(always)]
fn write_filled(chunks: impl Iterator<Item = u64>, room: &mut [u64]) -> usize {
    chunks.fold(0, |count, chunk| {
        room[count] = chunk;
        count + usize::from(chunk as u32 != 0)
    })
}

/// Moves the chunk with a number out of `dense`.
fn taking(dense: &mut [u32]) -> impl FnMut(usize) -> u64 {
    |number| (number as u64) << 32 | u64::from(std::mem::take(&mut dense[number]))
}

/// `combine` is for chunks that both have. All others are kept. Returns how many were written.
fn merge(ours: &[u64], theirs: &[u64], merged: &mut [u64], combine: impl Fn(u32, u32) -> u32) -> usize {
    let (mut our_place, mut their_place, mut count) = (0, 0, 0);
    while let (Some(&a), Some(&b)) = (ours.get(our_place), theirs.get(their_place)) {
        if chunk_number(a ^ b) == 0 {
            let bits = combine(a as u32, b as u32);
            merged[count] = with_bits(a, bits);
            (our_place, their_place, count) =
                (our_place + 1, their_place + 1, count + usize::from(bits != 0));
        } else {
            merged[count] = a.min(b);
            our_place += usize::from(a < b);
            their_place += usize::from(b < a);
            count += 1;
        }
    }
    let rest = if our_place < ours.len() { &ours[our_place..] } else { &theirs[their_place..] };
    merged[count..][..rest.len()].copy_from_slice(rest);
    count + rest.len()
}

impl Atom {
    /// Atoms with the same number here are stored together.
    pub fn chunk(self) -> usize {
        self.index() / 32
    }
}

/// One bit for each atom of a store, for picking the atoms of one sort out of a [`Sum`].
#[derive(Debug, Clone, Default)]
pub(crate) struct AtomSet(Vec<u32>);

impl AtomSet {
    pub fn record(&mut self, atom: Atom, member: bool) {
        self.0.resize(self.0.len().max(atom.chunk() + 1), 0);
        self.0[atom.chunk()] |= u32::from(member) << (atom.0 % 32);
    }

    pub fn remove(&mut self, atom: Atom) {
        self.0[atom.chunk()] &= !(1 << (atom.0 % 32));
    }

    pub fn has(&self, atom: Atom) -> bool {
        self.0.get(atom.chunk()).is_some_and(|bits| bits >> (atom.0 % 32) & 1 == 1)
    }
}

impl Sum {
    pub fn of(atom: Atom) -> Self {
        Self(smallvec![chunk_of(atom)])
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
        self.select(other, |ours, theirs| ours & !theirs)
    }

    /// The atoms that both have. It costs as little.
    pub fn common(&self, other: &Self) -> Self {
        self.select(other, |ours, theirs| ours & theirs)
    }

    #[inline(always)]
    fn select(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        let (mut kept, mut theirs) = (Chunks::with_capacity(self.0.len()), other.0.as_slice());
        for &chunk in &self.0 {
            theirs = &theirs[count_below(theirs, chunk_number(chunk))..];
            let twin = theirs.first().filter(|&&first| chunk_number(first) == chunk_number(chunk));
            let bits = combine(chunk as u32, twin.map_or(0, |&twin| twin as u32));
            if bits != 0 {
                kept.push(with_bits(chunk, bits));
            }
        }
        Self(kept)
    }

    fn merge(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self::written(self.0.len() + other.0.len(), |merged| merge(&self.0, &other.0, merged, combine))
    }

    /// `write` gets room for `most` chunks, and says how many it wrote.
    #[inline(always)]
    fn written(most: usize, write: impl FnOnce(&mut [u64]) -> usize) -> Self {
        if most <= SHORT {
            let mut chunks = [0; SHORT];
            let count = write(&mut chunks);
            return Self(Chunks::from_slice(&chunks[..count]));
        }
        let mut chunks = vec![0; most];
        let count = write(&mut chunks);
        chunks.truncate(count);
        Self(Chunks::from_vec(chunks))
    }

    /// Newest first, each with the number that [`Atom::chunk`] gives for its atoms.
    pub fn chunks(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = Atom>)> + '_ {
        self.0.iter().rev().map(|&chunk| (chunk_number(chunk), atoms_in(chunk)))
    }

    pub fn meets(&self, set: &AtomSet) -> bool {
        self.0.iter().any(|&chunk| chunk as u32 & set.0[chunk_number(chunk)] != 0)
    }

    /// The atoms that [`Self::sift`] keeps, oldest first.
    pub fn among<'a>(&'a self, set: &'a AtomSet) -> impl Iterator<Item = Atom> + 'a {
        self.0.iter().flat_map(|&chunk| atoms_in(with_bits(chunk, chunk as u32 & set.0[chunk_number(chunk)])))
    }

    pub fn sift(&self, set: &AtomSet) -> Self {
        self.keeping(|number| set.0[number])
    }

    /// The atoms that were not recorded as members.
    pub fn outside(&self, set: &AtomSet) -> Self {
        self.keeping(|number| !set.0.get(number).unwrap_or(&0))
    }

    fn keeping(&self, bits_of: impl Fn(usize) -> u32) -> Self {
        let kept = self.0.iter().map(|&chunk| with_bits(chunk, chunk as u32 & bits_of(chunk_number(chunk))));
        Self::written(self.0.len(), |room| write_filled(kept, room))
    }

    /// The atoms that occur in any of `sums`.
    pub fn union<'a>(sums: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::gather(sums, |a, b| a | b)
    }

    /// The XOR of `sums`.
    pub fn total<'a>(sums: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::gather(sums, |a, b| a ^ b)
    }

    fn gather<'a>(sums: impl IntoIterator<Item = &'a Self>, combine: impl Fn(u32, u32) -> u32) -> Self {
        let lists = sums.into_iter().map(|sum| sum.0.as_slice());
        Self::gather_lists(&lists.collect::<SmallVec<[&[u64]; SHORT]>>(), combine)
    }

    /// Each list is sorted, and may repeat a chunk's number.
    fn gather_lists(lists: &[&[u64]], combine: impl Fn(u32, u32) -> u32) -> Self {
        thread_local!(static ZEROS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) });
        let (mut first, mut end, mut count) = (usize::MAX, 0, 0);
        for list in lists.iter().filter(|list| !list.is_empty()) {
            first = first.min(chunk_number(list[0]));
            end = end.max(chunk_number(list[list.len() - 1]) + 1);
            count += list.len();
        }
        let mut zeros = ZEROS.take();
        zeros.resize(zeros.len().max(end), 0);
        let dense = zeros.as_mut_slice();
        let mut add = |chunk: u64| {
            let bits = &mut dense[chunk_number(chunk)];
            std::mem::replace(bits, combine(*bits, chunk as u32))
        };
        let span = end.saturating_sub(first);
        let gathered = if span <= SCANNED_PER_CHUNK * count {
            lists.iter().for_each(|list| list.iter().for_each(|&chunk| _ = add(chunk)));
            Self::written(span.min(count + 1), |room| write_filled((first..end).map(taking(dense)), room))
        } else {
            let (mut touched, mut length) = (vec![0; count], 0);
            for list in lists {
                for &chunk in *list {
                    touched[length] = chunk_number(chunk);
                    length += usize::from(add(chunk) == 0);
                }
            }
            touched[..length].sort_unstable();
            let numbers = touched[..length].iter().copied();
            Self::written(length, |room| write_filled(numbers.map(taking(dense)), room))
        };
        ZEROS.set(zeros);
        gathered
    }

    pub fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }
}

impl FromIterator<Atom> for Sum {
    /// An atom that repeats counts once.
    fn from_iter<I: IntoIterator<Item = Atom>>(atoms: I) -> Self {
        let mut chunks = SmallVec::<[u64; SHORT]>::new();
        atoms.into_iter().map(chunk_of).for_each(|chunk| match chunks.last_mut() {
            Some(last) if chunk_number(*last) == chunk_number(chunk) => *last |= chunk,
            _ => chunks.push(chunk),
        });
        chunks.sort_unstable();
        Self::gather_lists(&[&chunks], |a, b| a | b)
    }
}
