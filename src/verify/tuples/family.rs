//! Families of probe sets, and how one splits around a large set that is proved at once.

use std::sync::Arc;

/// A position among the pool's items.
pub(super) type ItemNumber = usize;

/// Any `count` of the items.
#[derive(Clone)]
pub(super) struct Selection {
    pub items: Arc<[ItemNumber]>,
    pub count: usize,
}

impl Selection {
    pub fn new(items: impl Into<Arc<[ItemNumber]>>, count: usize) -> Self {
        Self { items: items.into(), count }
    }

    fn size(&self) -> f64 {
        let items = self.items.len() as f64;
        (0..self.count).map(|taken| (items - taken as f64) / (taken + 1) as f64).product()
    }

    pub fn chosen(&self) -> &[ItemNumber] {
        &self.items[..self.count]
    }

    pub fn others(&self) -> &[ItemNumber] {
        &self.items[self.count..]
    }
}

/// What a simulator is given for one set of probes.
#[derive(Clone, Default)]
pub(super) struct SimulatorInputs {
    pub internal_probes: usize,
    pub output_probes: usize,
    /// For PINI, the indices of the probed output shares.
    pub output_indices: Vec<usize>,
}

/// All sets that make each of the choices.
#[derive(Clone)]
pub(super) struct Family {
    pub choices: Vec<Selection>,
    pub allowance: SimulatorInputs,
    /// Its part of the whole work, for the progress bar.
    pub weight: f64,
}

impl Family {
    /// `None` if it has no set.
    pub fn new(choices: impl IntoIterator<Item = Selection>, allowance: SimulatorInputs) -> Option<Self> {
        let choices: Vec<Selection> = choices.into_iter().filter(|choice| choice.count > 0).collect();
        let weight = choices.iter().map(Selection::size).product();
        let exists = !choices.is_empty() && choices.iter().all(|choice| choice.count <= choice.items.len());
        exists.then_some(Self { choices, allowance, weight })
    }

    pub fn first_set(&self) -> Vec<ItemNumber> {
        self.choices.iter().flat_map(Selection::chosen).copied().collect()
    }

    fn part(&self, choices: impl IntoIterator<Item = Selection>) -> Option<Self> {
        let scale = self.weight / self.choices.iter().map(Selection::size).product::<f64>();
        Self::new(choices, self.allowance.clone()).map(|part| Self { weight: part.weight * scale, ..part })
    }

    /// The sets that do not lie within the first set and the items that `joins` accepts.
    pub fn beyond(&self, mut joins: impl FnMut(ItemNumber) -> bool) -> Vec<Self> {
        let halves = self.choices.iter().map(|choice| {
            let (mut inside, mut outside) = (choice.chosen().to_vec(), Vec::new());
            for &item in choice.others() {
                if joins(item) { &mut inside } else { &mut outside }.push(item);
            }
            (Selection::new(inside, choice.count), Arc::from(outside))
        });
        let (insides, outsides): (Vec<Selection>, Vec<Arc<[ItemNumber]>>) = halves.unzip();
        let mut parts = Vec::new();
        // By the first choice that reaches outside, and how far.
        for (at, (inside, outside)) in insides.iter().zip(outsides).enumerate() {
            for taken in 1..=inside.count.min(outside.len()) {
                let split = [
                    Selection::new(outside.clone(), taken),
                    Selection::new(inside.items.clone(), inside.count - taken),
                ];
                parts.extend(
                    self.part(split.iter().chain(&insides[..at]).chain(&self.choices[at + 1..]).cloned()),
                );
            }
        }
        parts
    }

    /// The sets with an item of the first set, and those without it.
    pub fn around(&self, item: ItemNumber) -> [Option<Self>; 2] {
        let at = self.choices.iter().position(|choice| choice.chosen().contains(&item));
        let at = at.expect("the item is in the first set");
        let Selection { items, count } = &self.choices[at];
        let rest: Arc<[ItemNumber]> = items.iter().copied().filter(|&other| other != item).collect();
        let others = || self.choices[..at].iter().chain(&self.choices[at + 1..]).cloned();
        let with = [Selection::new([item], 1), Selection::new(rest.clone(), count - 1)];
        [
            self.part(with.into_iter().chain(others())),
            self.part(others().chain([Selection::new(rest, *count)])),
        ]
    }

    /// In place of the first choice, which is one bound, as many of its `probes` as the order leaves room for.
    pub fn refined(&self, probes: &Arc<[ItemNumber]>, order: usize) -> Vec<Self> {
        let room = order - self.allowance.internal_probes - self.allowance.output_probes;
        let with_extra = |extra: usize| {
            let choices =
                [Selection::new(probes.clone(), 1 + extra)].into_iter().chain(self.choices[1..].to_vec());
            let internal_probes = self.allowance.internal_probes + extra;
            Self::new(choices, SimulatorInputs { internal_probes, ..self.allowance.clone() })
        };
        let mut parts: Vec<Self> = (0..=room).rev().filter_map(with_extra).collect();
        let scale = self.weight / parts.iter().map(|part| part.weight).sum::<f64>();
        parts.iter_mut().for_each(|part| part.weight *= scale);
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_reaches_every_set_exactly_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let choices = [Selection::new([0, 1, 2, 3, 4, 5], 3), Selection::new([6, 7, 8, 9], 2)];
        let mut stack = vec![Family::new(choices, SimulatorInputs::default()).unwrap()];
        let mut sets = Vec::new();
        while let Some(family) = stack.pop() {
            let mut set = family.first_set();
            if family.weight > 1.5 && random.bool() {
                stack.extend(family.around(set[random.usize(..set.len())]).into_iter().flatten());
            } else {
                stack.extend(family.beyond(|_| false));
                set.sort_unstable();
                sets.push(set);
            }
        }
        assert_eq!(sets.len(), 20 * 6);
        sets.sort();
        sets.dedup();
        assert_eq!(sets.len(), 20 * 6);
    }
}
