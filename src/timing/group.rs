//! The secrets that were tried under one public input, and their classes.

use std::collections::BTreeMap;

use fastrand::Rng;
use hashbrown::HashSet;

use super::mutate::Mutant;
use super::space::TestInput;

const LARGEST_CORPUS: usize = 4096;
/// The latest finds are parents more often.
const RECENT: usize = 4;

/// Cycle counts that an observer cannot tell apart.
pub(super) struct Class<'g> {
    pub lowest: u64,
    pub highest: u64,
    /// An input that takes the lowest count.
    pub example: &'g TestInput,
    pub runs: u64,
}

#[derive(Default)]
pub(super) struct SecretTrials {
    /// For each count, the first input that took it, and how many did.
    counts: BTreeMap<u64, (Mutant, u64)>,
    /// The inputs that brought a new count or a new feature.
    corpus: Vec<Mutant>,
    features: HashSet<u32>,
    /// For how many more generations it stays, even if it has few classes.
    pub credit: u32,
}

impl SecretTrials {
    /// Says whether the run showed anything new.
    pub fn add(&mut self, mutant: &Mutant, cycles: u64, features: &[u32]) -> bool {
        let known = self.features.len();
        self.features.extend(features);
        let (_, runs) = self.counts.entry(cycles).or_insert_with(|| (mutant.clone(), 0));
        *runs += 1;
        let is_new = *runs == 1 || self.features.len() > known;
        if is_new {
            if self.corpus.len() == LARGEST_CORPUS {
                self.corpus = self.corpus.drain(..).skip(1).step_by(2).collect();
            }
            self.corpus.push(mutant.clone());
        }
        is_new
    }

    /// Greedily, from the fastest on: a class takes every count within `epsilon` of its lowest.
    pub fn classes(&self, epsilon: u64) -> Vec<Class<'_>> {
        let mut classes: Vec<Class> = Vec::new();
        for (&cycles, (first, runs)) in &self.counts {
            match classes.last_mut().filter(|class| cycles - class.lowest <= epsilon) {
                Some(class) => (class.highest, class.runs) = (cycles, class.runs + runs),
                None => classes.push(Class {
                    lowest: cycles,
                    highest: cycles,
                    example: &first.input,
                    runs: *runs,
                }),
            }
        }
        classes
    }

    /// From the fastest run to the slowest.
    pub fn span(&self) -> u64 {
        let mut counts = self.counts.keys();
        counts.next().zip(counts.next_back()).map_or(0, |(lowest, highest)| highest - lowest)
    }

    /// At most so many inputs, evenly spread over the counts from the fastest to the slowest.
    pub fn spread(&self, most: usize) -> Vec<&TestInput> {
        let all: Vec<&TestInput> = self.counts.values().map(|(first, _)| &first.input).collect();
        let taken = all.len().min(most);
        (0..taken).map(|at| all[at * (all.len() - 1) / (taken - 1).max(1)]).collect()
    }

    /// A group always has a run.
    pub fn latest(&self) -> &Mutant {
        &self.corpus[self.corpus.len() - 1]
    }

    pub fn slowest(&self) -> &Mutant {
        self.counts.values().next_back().map_or(self.latest(), |(first, _)| first)
    }

    pub fn parent(&self, rng: &mut Rng) -> &Mutant {
        let extreme = match rng.u8(..10) {
            0 => self.counts.values().next(),
            1..=3 => return self.slowest(),
            4 | 5 => {
                return &self.corpus[rng.usize(self.corpus.len().saturating_sub(RECENT)..self.corpus.len())];
            }
            _ => None,
        };
        extreme.map_or_else(|| &self.corpus[rng.usize(..self.corpus.len())], |(first, _)| first)
    }
}
