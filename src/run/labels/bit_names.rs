//! The names under which labelled bits are printed. No two variables get the same.
//!
//! A share is called by its place, as the policy wrote it. But a secret is often named after the array that holds its
//! shares, and one port may carry several labels in turn. Then the share is called `LABEL.shareN`.

use std::ops::RangeInclusive;

use hashbrown::HashMap;

use crate::policy::Label;

/// Bit 2 of `pool[11:8]@1` is `pool[10]@1`.
pub(super) fn bit_name(name: &str, bit: u32, width: usize) -> String {
    match indexed(name, width) {
        _ if width == 1 => name.to_owned(),
        Some((base, bits, instance)) => format!("{base}[{}]{instance}", bits.start() + u64::from(bit)),
        None => format!("{name}[{bit}]"),
    }
}

/// Splits a name around its range, if that has `width` bits.
fn indexed(name: &str, width: usize) -> Option<(&str, RangeInclusive<u64>, &str)> {
    let (base, rest) = name.rsplit_once('[')?;
    let (range, instance) = rest.split_once(']')?;
    let (high, low) = range.split_once(':').unwrap_or((range, range));
    let (high, low): (u64, u64) = (high.parse().ok()?, low.parse().ok()?);
    (high.checked_sub(low)? == width as u64 - 1).then_some((base, low..=high, instance))
}

/// What the bits of `name` print as: a base, and its indices unless it stands alone.
fn printed(name: &str, width: usize) -> (&str, Option<RangeInclusive<u64>>) {
    match indexed(name, width) {
        Some((base, bits, "")) => (base, Some(bits)),
        _ => (name, (width > 1).then(|| 0..=width as u64 - 1)),
    }
}

#[derive(Default)]
pub(super) struct BitNames {
    /// The names of all labels, also of those that have no variables yet.
    pub labels: hashbrown::HashSet<String>,
    /// By base.
    taken: HashMap<String, Vec<Option<RangeInclusive<u64>>>>,
    /// By label and share, so that all instances of a fresh label agree.
    chosen: HashMap<(String, Option<usize>), String>,
}

impl BitNames {
    fn is_free(&self, name: &str, width: usize) -> bool {
        let (base, bits) = printed(name, width);
        let overlaps = |other: &Option<RangeInclusive<u64>>| match (&bits, other) {
            (Some(bits), Some(other)) => bits.start() <= other.end() && other.start() <= bits.end(),
            _ => bits == *other,
        };
        !self.taken.get(base).is_some_and(|taken| taken.iter().any(overlaps))
    }

    /// The name of a label's value, or of one of its shares, whose own choice is `wanted`.
    pub fn choose(&mut self, label: &Label, share: Option<usize>, wanted: &str, width: usize) -> String {
        let key = (label.name.clone(), share);
        if let Some(name) = self.chosen.get(&key) {
            return name.clone();
        }
        let base = printed(wanted, width).0;
        let is_another_label = share.is_some() && base != label.name && self.labels.contains(base);
        let numbered = share.map_or(label.name.clone(), |share| format!("{}.share{share}", label.name));
        let first = (!is_another_label).then(|| wanted.to_owned());
        let later = (2..).map(|number| format!("{numbered}#{number}"));
        let mut candidates = first.into_iter().chain([numbered.clone()]).chain(later);
        let name = candidates.find(|name| self.is_free(name, width)).expect("the numbers do not end");
        let (base, bits) = printed(&name, width);
        self.taken.entry_ref(base).or_default().push(bits);
        self.chosen.insert(key, name.clone());
        name
    }
}
