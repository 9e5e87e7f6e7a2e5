//! Byte-addressed memory that follows symbolic addresses exactly.
//!
//! Stores at symbolic addresses go to an overlay, which lists for each byte its content under each value of a
//! few forms. A table filled at `i ^ m` is one overlay over the bits of `m`.

mod compare;
mod neighbours;
mod shuffle;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::select::{Byte, ByteId, Contents, ListSummary, WIDEST_TABLE};
use super::{Address, Holder, Visitor};
use crate::expr::{Basis, Expr, Store};

pub(crate) type Word = [Expr; 32];

const PAGE: usize = 1024;
/// An overlay's size is quadratic in the number of targets.
const WIDEST_STORE: usize = 10;
const KEPT_SUMMARIES: usize = 256;

/// Why an access cannot be followed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    Unmapped(u32),
    TooWide {
        bits: usize,
        limit: usize,
    },
    Unrelated,
    /// A symbolic address may name a place that changes when it is read.
    Volatile,
    /// A peripheral may give back labelled data that was stored to one.
    ReadBack(u32),
    BitBand(u32),
}

#[derive(Clone)]
struct Cases {
    contents: Vec<ByteId>,
    absent: usize,
}

#[derive(Clone)]
struct Overlay {
    basis: Basis,
    bytes: BTreeMap<u32, Cases>,
    /// By the targets of a load. Any change to the overlay clears them.
    summaries: HashMap<Vec<u32>, Arc<ListSummary>>,
}

impl Overlay {
    fn touches(&self, targets: &[u32]) -> bool {
        targets.iter().any(|target| self.bytes.contains_key(target))
    }

    fn content(&self, address: u32, case: usize) -> ByteId {
        self.bytes.get(&address).map_or(ByteId::ABSENT, |cases| cases.contents[case])
    }

    fn forget(&mut self, address: u32) {
        if self.bytes.remove(&address).is_some() {
            self.summaries.clear();
        }
    }

    /// For each of the overlay's cases, the value of `forms`, if the case decides it.
    fn cases_of(&self, store: &Store, forms: &[Expr]) -> Option<Vec<u32>> {
        self.basis.clone().tabulate(store, forms, self.basis.members.len())
    }
}

#[derive(Default, Clone)]
pub(crate) struct Memory {
    pages: HashMap<u32, Box<[ByteId; PAGE]>>,
    /// These exist and are 0 until they are written.
    zeroed: Vec<Range<u64>>,
    /// Oldest first. Where one has no content, the older ones and then the pages show through.
    overlays: Vec<Overlay>,
    contents: Contents,
    summaries: HashMap<Vec<ByteId>, Arc<ListSummary>>,
}

impl Memory {
    pub fn map_zeroes(&mut self, start: u32, length: u32) {
        self.zeroed.push(start.into()..u64::from(start) + u64::from(length));
    }

    pub fn load(&mut self, start: u32, bytes: &[u8]) {
        (0..)
            .zip(bytes)
            .for_each(|(offset, &byte)| self.set(start.wrapping_add(offset), ByteId(byte.into())));
    }

    fn get(&self, address: u32) -> ByteId {
        match self.pages.get(&(address / PAGE as u32)).map(|page| page[address as usize % PAGE]) {
            Some(content) if content != ByteId::ABSENT => content,
            _ if self.zeroed.iter().any(|range| range.contains(&address.into())) => ByteId(0),
            _ => ByteId::ABSENT,
        }
    }

    fn set(&mut self, address: u32, content: ByteId) {
        let page =
            self.pages.entry(address / PAGE as u32).or_insert_with(|| Box::new([ByteId::ABSENT; PAGE]));
        page[address as usize % PAGE] = content;
        self.overlays.iter_mut().for_each(|overlay| overlay.forget(address));
    }

    pub fn byte(&mut self, store: &mut Store, address: u32) -> Result<Byte, Fault> {
        match self.overlays.iter().any(|overlay| overlay.touches(&[address])) {
            true => self.gather(store, &[], &[address]),
            false => Ok(self.contents.byte(self.get(address))),
        }
    }

    pub fn set_byte(&mut self, address: u32, byte: Byte) {
        let content = self.contents.number(byte);
        self.set(address, content);
    }

    pub fn set_bit(&mut self, store: &mut Store, address: u32, bit: usize, expr: Expr) -> Result<(), Fault> {
        let mut byte = self.byte(store, address)?;
        byte[bit] = expr;
        self.set_byte(address, byte);
        Ok(())
    }

    /// Makes a byte exist.
    pub fn map_byte(&mut self, address: u32) {
        if self.get(address) == ByteId::ABSENT {
            self.set(address, ByteId(0));
        }
    }

    /// Four bytes of the concrete run, from any address.
    pub fn concrete_word(&self, store: &Store, address: u32) -> u32 {
        u32::from_le_bytes(
            [0, 1, 2, 3].map(|offset| self.byte_in_run(store, address.wrapping_add(offset), 0)),
        )
    }

    /// Keeps only the concrete run.
    pub fn make_concrete(&mut self, store: &Store) {
        let overlaid = self.overlays.iter().flat_map(|overlay| overlay.bytes.keys().copied());
        let paged = self
            .pages
            .iter()
            .flat_map(|(page, contents)| (page * PAGE as u32..=u32::MAX).zip(contents.iter()));
        let symbolic = paged.filter(|(_, content)| content.is_symbolic()).map(|(address, _)| address);
        let bytes: Vec<_> = overlaid
            .chain(symbolic)
            .map(|address| (address, self.concrete_word(store, address) as u8))
            .collect();
        self.overlays.clear();
        bytes.into_iter().for_each(|(address, byte)| self.load(address, &[byte]));
    }

    fn stored_contents(&mut self) -> impl Iterator<Item = &mut ByteId> {
        let overlaid = self.overlays.iter_mut().flat_map(|overlay| overlay.bytes.values_mut());
        let paged = self.pages.values_mut().flat_map(|page| page.iter_mut());
        paged.chain(overlaid.flat_map(|cases| &mut cases.contents)).filter(|content| content.is_symbolic())
    }

    fn distinct_contents(&mut self) -> Vec<ByteId> {
        let mut stored: Vec<ByteId> = self.stored_contents().map(|content| *content).collect();
        stored.sort_unstable();
        stored.dedup();
        stored
    }

    /// Shows each distinct byte once.
    pub fn visit(&mut self, visitor: Visitor) {
        let stored = self.distinct_contents();
        let mut show = |bit: Expr, holder| if bit.is_literal() { bit } else { visitor(bit, holder) };
        let bytes: Vec<Byte> = stored
            .iter()
            .map(|&content| self.contents.byte(content).map(|bit| show(bit, Holder::State)))
            .collect();
        for overlay in &mut self.overlays {
            overlay.basis.members.iter_mut().for_each(|member| *member = show(*member, Holder::Pinned));
        }
        if stored.iter().zip(&bytes).any(|(&content, &byte)| self.contents.byte(content) != byte) {
            self.renumber(&stored, bytes);
        }
    }

    /// Gives the `stored` contents, which are sorted, new bytes, and drops all others.
    fn renumber(&mut self, stored: &[ByteId], bytes: Vec<Byte>) {
        let mut contents = Contents::default();
        let numbers: Vec<ByteId> = bytes.into_iter().map(|byte| contents.number(byte)).collect();
        self.stored_contents().for_each(|old| *old = numbers[stored.partition_point(|other| other < old)]);
        self.contents = contents;
        self.summaries.clear();
        self.overlays.iter_mut().for_each(|overlay| overlay.summaries.clear());
    }

    /// Call it when the store has been collected, after [`Self::visit`] has put the new expressions in.
    pub fn forget(&mut self, store: &Store) {
        let stored = self.distinct_contents();
        self.renumber(&stored, stored.iter().map(|&content| self.contents.byte(content)).collect());
        for overlay in &mut self.overlays {
            for member in std::mem::take(&mut overlay.basis).members {
                overlay.basis.insert(store, member);
            }
        }
    }

    /// Whether any byte of the aligned word exists.
    pub fn is_mapped(&self, address: u32) -> bool {
        let word = [0, 1, 2, 3].map(|lane| address & !3 | lane);
        word.iter().any(|&byte| self.get(byte) != ByteId::ABSENT)
            || self.overlays.iter().any(|overlay| overlay.touches(&word))
    }

    /// Fails if some values of the labels lead `address` to a word that does not exist.
    pub fn require_mapped(&self, store: &mut Store, address: &Address, effort: u64) -> Result<(), Fault> {
        let outside = address.may_reach(store, effort, |target| !self.is_mapped(target));
        outside.map_or(Ok(()), |target| Err(Fault::Unmapped(target)))
    }

    /// The aligned word around `address`. Bytes that do not exist are 0.
    pub fn read(&mut self, store: &mut Store, address: &Address) -> Result<Word, Fault> {
        // Gathering by distance from the addressed byte gives that byte its plain form, such as `sbox(x) ^ r`,
        // which the core gets back when it picks the lane.
        let mut bytes = [[Expr::ZERO; 8]; 4];
        for distance in 0..4 {
            if !address.is_symbolic() {
                bytes[distance as usize] = self.byte(store, address.concrete ^ distance)?;
                continue;
            }
            let byte =
                self.neighbour(store, address, &bytes[..distance as usize])?.map(|bit| store.awaited(bit));
            store.note_look_up(address.concrete ^ distance, &byte);
            for run in 0..if crate::base::self_check::is_on() { 64 } else { 1 } {
                let in_run = |bit: Expr| store.signature(bit) >> run & 1 == 1;
                let target =
                    address.bits.iter().rev().fold(0, |target, &bit| target << 1 | u32::from(in_run(bit)));
                let expected = self.byte_in_run(store, target ^ distance, run);
                assert_eq!(packed(byte.map(in_run)), expected, "a load disagrees with a concrete run");
            }
            bytes[distance as usize] = byte;
        }
        let lanes = swap_lanes(store, address, bytes);
        Ok(std::array::from_fn(|bit| lanes[bit / 8][bit % 8]))
    }

    /// In one of the runs of [`Store::signature`]. The first is the concrete one.
    fn byte_in_run(&self, store: &Store, address: u32, run: u32) -> u8 {
        let in_run = |bit: Expr| store.signature(bit) >> run & 1 == 1;
        let overlaid = self.overlays.iter().rev().map(|overlay| {
            let members = overlay.basis.members.iter().rev();
            overlay.content(address, members.fold(0, |case, &member| case << 1 | usize::from(in_run(member))))
        });
        let content =
            overlaid.into_iter().find(|&content| content != ByteId::ABSENT).unwrap_or(self.get(address));
        u8::try_from(content.0).unwrap_or_else(|_| packed(self.contents.byte(content).map(in_run)))
    }

    fn gather(&mut self, store: &mut Store, forms: &[Expr], targets: &[u32]) -> Result<Byte, Fault> {
        let mut layers: Vec<(Expr, Byte)> = Vec::new();
        for overlay in (0..self.overlays.len()).rev() {
            if layers.last().is_none_or(|(present, _)| *present != Expr::ONE)
                && self.overlays[overlay].touches(targets)
            {
                let (summary, position) = self.overlay_summary(store, overlay, forms, targets)?;
                let present = summary.is_present(store, &position);
                match shuffle::presence(store, present, &layers) {
                    Expr::ZERO => {}
                    present => layers.push((present, summary.select(store, &position))),
                }
            }
        }
        let mut byte = [Expr::ZERO; 8];
        if layers.last().is_none_or(|(present, _)| *present != Expr::ONE) {
            let or_zero = |content| if content == ByteId::ABSENT { ByteId(0) } else { content };
            let entries = targets.iter().map(|&target| or_zero(self.get(target))).collect();
            byte = self.summary(store, entries)?.select(store, forms);
        }
        for (present, above) in layers.into_iter().rev() {
            byte = std::array::from_fn(|bit| store.mux(present, byte[bit], above[bit]));
        }
        Ok(byte)
    }

    fn summary(&mut self, store: &mut Store, entries: Vec<ByteId>) -> Result<Arc<ListSummary>, Fault> {
        if let Some(summary) = self.summaries.get(&entries) {
            return Ok(summary.clone());
        }
        if self.summaries.len() >= KEPT_SUMMARIES {
            self.summaries.clear();
        }
        let summary = Arc::new(ListSummary::new(store, &self.contents, &entries).ok_or(Fault::Unrelated)?);
        self.summaries.insert(entries, summary.clone());
        Ok(summary)
    }

    /// A summary of what one overlay holds at the targets, and the position to select in it.
    fn overlay_summary(
        &mut self,
        store: &mut Store,
        overlay: usize,
        forms: &[Expr],
        targets: &[u32],
    ) -> Result<(Arc<ListSummary>, Vec<Expr>), Fault> {
        let overlay = &mut self.overlays[overlay];
        let members = overlay.basis.members.clone();
        if let Some(cases) = overlay.cases_of(store, forms) {
            let entries =
                cases.iter().enumerate().map(|(case, &at)| overlay.content(targets[at as usize], case));
            let entries = entries.collect();
            return Ok((self.summary(store, entries)?, members));
        }
        let position = [&members, forms].concat();
        if position.len() > WIDEST_TABLE {
            return Err(Fault::TooWide { bits: position.len(), limit: WIDEST_TABLE });
        }
        if !overlay.summaries.contains_key(targets) {
            let absent = vec![ByteId::ABSENT; 1 << members.len()];
            let cases = targets
                .iter()
                .map(|target| overlay.bytes.get(target).map_or(&absent, |cases| &cases.contents));
            let entries: Vec<ByteId> = cases.flatten().copied().collect();
            let summary = ListSummary::new(store, &self.contents, &entries).ok_or(Fault::Unrelated)?;
            overlay.summaries.insert(targets.to_vec(), Arc::new(summary));
        }
        Ok((overlay.summaries[targets].clone(), position))
    }

    /// Writes the lanes of `data` that `enables` pick to the aligned word around `address`.
    pub fn write(
        &mut self,
        store: &mut Store,
        address: &Address,
        enables: [Expr; 4],
        data: &Word,
    ) -> Result<(), Fault> {
        if address.forms.len() > WIDEST_STORE {
            return Err(Fault::TooWide { bits: address.forms.len(), limit: WIDEST_STORE });
        }
        let enables = swap_lanes(store, address, enables.map(|enable| [enable]));
        let bytes = swap_lanes(
            store,
            address,
            std::array::from_fn(|lane| std::array::from_fn(|bit| data[8 * lane + bit])),
        );
        for (distance, ([enable], byte)) in (0..).zip(enables.into_iter().zip(bytes)) {
            let enable = store.representative(enable);
            if enable == Expr::ZERO {
                continue;
            }
            let mut byte: Byte = byte.map(|bit| store.representative(bit));
            let targets = address.targets_at(distance);
            if enable != Expr::ONE {
                let old = self.gather(store, &address.forms, &targets)?;
                byte = std::array::from_fn(|bit| store.mux(enable, old[bit], byte[bit]));
            }
            match targets[..] {
                [target] => self.set_byte(target, byte),
                _ => {
                    let contents = self.contents_by_case(store, &address.forms, byte);
                    self.scatter(store, &address.forms, &targets, &contents);
                }
            }
        }
        self.overlays.retain(|overlay| !overlay.bytes.is_empty());
        Ok(())
    }

    /// Each target has its content.
    fn scatter(&mut self, store: &Store, forms: &[Expr], targets: &[u32], contents: &[ByteId]) {
        let top = self.overlays.iter().rposition(|overlay| overlay.touches(targets));
        if top.is_none()
            && targets.iter().zip(contents).all(|(&target, &content)| self.get(target) == content)
        {
            return;
        }
        let reused = top.and_then(|top| Some((top, self.overlays[top].cases_of(store, forms)?)));
        let (layer, cases) = reused.unwrap_or_else(|| {
            let mut basis = Basis::default();
            let cases = basis.tabulate(store, forms, WIDEST_STORE).expect("the store's width was checked");
            self.overlays.push(Overlay { basis, bytes: BTreeMap::new(), summaries: HashMap::new() });
            (self.overlays.len() - 1, cases)
        });
        self.overlays[layer].summaries.clear();
        for (case, &at) in cases.iter().enumerate() {
            let (target, content) = (targets[at as usize], contents[at as usize]);
            let empty = || Cases { contents: vec![ByteId::ABSENT; cases.len()], absent: cases.len() };
            let byte = self.overlays[layer].bytes.entry(target).or_insert_with(empty);
            if std::mem::replace(&mut byte.contents[case], content) == ByteId::ABSENT {
                byte.absent -= 1;
                if byte.absent == 0 {
                    self.bury(layer, target);
                }
            }
        }
    }

    /// Forgets what lies under a byte that an overlay now covers in every case.
    fn bury(&mut self, layer: usize, address: u32) {
        self.overlays[..layer].iter_mut().for_each(|overlay| overlay.forget(address));
        if let Some(page) = self.pages.get_mut(&(address / PAGE as u32)) {
            page[address as usize % PAGE] = ByteId::ABSENT;
        }
    }
}

fn packed(bits: [bool; 8]) -> u8 {
    bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))
}

/// Exchanges lane `j` with lane `j ^ address`, which turns lanes into distances and back.
fn swap_lanes<const N: usize>(
    store: &mut Store,
    address: &Address,
    mut lanes: [[Expr; N]; 4],
) -> [[Expr; N]; 4] {
    for bit in [0, 1].into_iter().filter(|&bit| address.bits[bit] != Expr::ZERO) {
        lanes = std::array::from_fn(|lane| {
            std::array::from_fn(|at| {
                store.mux(address.bits[bit], lanes[lane][at], lanes[lane ^ 1 << bit][at])
            })
        });
    }
    lanes
}
