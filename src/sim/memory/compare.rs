//! Memories of two paths, side by side.

use super::{Memory, Overlay, PAGE, Word};
use crate::expr::{Expr, Store, noise};
use crate::sim::select::ByteId;

impl Memory {
    /// A copy without the contents that nothing holds any more.
    pub fn snapshot(&mut self, store: &Store) -> Self {
        self.forget(store);
        self.clone()
    }

    /// Whether `replace` left the forms of each overlay independent and upright. If not, the memory is useless.
    pub fn replace(&mut self, store: &Store, replace: impl Fn(Expr) -> Expr) -> bool {
        self.visit(&mut |expr, _| replace(expr));
        let forms = self.overlay_forms();
        self.forget(store);
        self.overlay_forms() == forms
    }

    /// What the stores at symbolic addresses depend on.
    pub fn overlay_forms(&self) -> Vec<Expr> {
        self.overlays.iter().flat_map(|overlay| &overlay.basis.members).copied().collect()
    }

    /// The same for two memories whose pages have equal literals, and symbolic bytes in the same places.
    pub fn fingerprint(&self) -> u64 {
        let of_page = |(&page, contents): (&u32, &[ByteId; PAGE])| {
            let visible = contents.iter().map(|content| if content.is_symbolic() { 256 } else { content.0 });
            // A byte that was never written may be 0.
            let weighted = (1u64..).zip(visible).filter(|&(_, content)| content != ByteId::ABSENT.0);
            weighted
                .map(|(at, content)| at * at * u64::from(content))
                .sum::<u64>()
                .wrapping_mul(noise(page.into()))
        };
        self.pages.iter().map(|(page, contents)| of_page((page, contents))).fold(0, u64::wrapping_add)
    }

    /// In order, each word of the pages that is symbolic in either. `None` if they differ in any other, or in what exists.
    pub fn paired_words(&self, other: &Self) -> Option<Vec<(u32, [Word; 2])>> {
        let mut pages = Vec::from_iter(self.pages.keys().chain(other.pages.keys()).copied());
        pages.sort_unstable();
        pages.dedup();
        let mut pairs = Vec::new();
        for page in pages {
            let stored = [self, other]
                .map(|memory| memory.pages.get(&page).map_or(&[ByteId::ABSENT; PAGE], |it| &**it));
            for (at, (ours, theirs)) in stored[0].chunks(4).zip(stored[1].chunks(4)).enumerate() {
                if ours == theirs && !ours.iter().any(|content| content.is_symbolic()) {
                    continue;
                }
                let address = page * PAGE as u32 + 4 * at as u32;
                let [ours, theirs] =
                    [self, other].map(|memory| [0, 1, 2, 3].map(|lane| memory.get(address + lane)));
                (ours.map(|it| it == ByteId::ABSENT) == theirs.map(|it| it == ByteId::ABSENT))
                    .then_some(())?;
                if ours.iter().chain(&theirs).any(|content| content.is_symbolic()) {
                    pairs.push((address, [self.word_of(ours), other.word_of(theirs)]));
                } else if ours != theirs {
                    return None;
                }
            }
        }
        Some(pairs)
    }

    fn word_of(&self, contents: [ByteId; 4]) -> Word {
        let bytes = contents.map(|content| self.contents.byte(content));
        std::array::from_fn(|bit| bytes[bit / 8][bit % 8])
    }

    /// Changes a word of [`Self::paired_words`], and leaves the overlays above it as they are.
    pub fn set_paired_word(&mut self, address: u32, word: &Word) {
        let overlays = std::mem::take(&mut self.overlays);
        for (address, &byte) in (address..=address | 3).zip(word.as_chunks().0) {
            if self.get(address) != ByteId::ABSENT {
                self.set_byte(address, byte);
            }
        }
        self.overlays = overlays;
    }

    pub fn has_overlays_of(&self, other: &Self) -> bool {
        let is_same = |(&ours, &theirs): (&ByteId, &ByteId)| {
            (ours == ByteId::ABSENT) == (theirs == ByteId::ABSENT)
                && self.contents.byte(ours) == other.contents.byte(theirs)
        };
        let is_same = |(ours, theirs): (&Overlay, &Overlay)| {
            let mut cases = ours.bytes.values().zip(theirs.bytes.values());
            ours.basis.members == theirs.basis.members
                && ours.bytes.keys().eq(theirs.bytes.keys())
                && cases.all(|(ours, theirs)| ours.contents.iter().zip(&theirs.contents).all(is_same))
        };
        self.overlays.len() == other.overlays.len() && self.overlays.iter().zip(&other.overlays).all(is_same)
    }
}
