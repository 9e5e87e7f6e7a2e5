//! Chooses the inputs of a batch: more secrets for the leading public inputs, and rivals for those.

use hashbrown::HashSet;

use super::Machine;
use super::findings::Measurements;
use super::group::SecretTrials;
use super::mutate::{Aids, Mutant, Mutator};
use super::space::TestInput;
use super::validity::ALL_ROLES;
use crate::base::lanes::LANES;
use crate::policy::LabelRole;

/// A batch is dealt out in slices of this many lanes.
const SLICE: usize = 32;
const KEPT_WATCHES: usize = 4;
const SECRET: &[LabelRole] = &[LabelRole::Secret];

pub(super) struct Breeder<'a> {
    machine: &'a Machine<'a>,
    mutator: Mutator<'a>,
    /// The first inputs of the latest batches, each with the values that its registers held.
    watched: Vec<(TestInput, Vec<u32>)>,
    swept: HashSet<TestInput>,
}

impl<'a> Breeder<'a> {
    pub fn new(machine: &'a Machine<'a>, seed: u64) -> Self {
        Self { machine, mutator: Mutator::new(machine, seed), watched: Vec::new(), swept: HashSet::new() }
    }

    pub fn watch(&mut self, input: &TestInput, hints: Vec<u32>) {
        self.watched.insert(0, (input.clone(), hints));
        self.watched.truncate(KEPT_WATCHES);
    }

    /// Its first input is the one to be watched: if `leading`, the latest find of the best group.
    pub fn batch(&mut self, findings: &Measurements, leading: bool) -> Vec<Mutant> {
        let Some(best) = findings.groups.first() else { return self.seeds(leading) };
        let promising: Vec<&SecretTrials> =
            findings.groups[1..].iter().filter(|group| group.credit > 0).collect();
        let watched = match self.mutator.rng.choice(&promising) {
            _ if leading => best.latest(),
            Some(group) => group.latest(),
            None => best.parent(&mut self.mutator.rng),
        };
        let mut batch = vec![watched.clone()];
        let has_context =
            self.machine.space.has(LabelRole::Public) || self.machine.space.has(LabelRole::Mask);
        if leading {
            self.sweep(best, &mut batch);
        }
        for slice in batch.len() / SLICE..LANES / SLICE {
            let other = self.mutator.rng.choice(&promising).copied();
            match slice {
                8..12 if other.is_some() => self.secrets(other.unwrap_or(best), &mut batch),
                // Until two secrets differ, the leak may wait behind a public input.
                6..12 if has_context && !findings.has_leak() => self.scouts(best, &mut batch),
                12 | 13 if has_context => {
                    self.rival(other.filter(|_| slice == 13).unwrap_or(best), &mut batch)
                }
                14 | 15 if has_context => {
                    self.scouts(other.filter(|_| slice == 15).unwrap_or(best), &mut batch)
                }
                _ => self.secrets(best, &mut batch),
            }
        }
        batch.truncate(LANES);
        batch
    }

    /// Before any run has finished: secrets for the policy's own public input, or else anything.
    fn seeds(&mut self, leading: bool) -> Vec<Mutant> {
        let first = &self.machine.first;
        let mut batch = vec![Mutant::from(first.clone())];
        while batch.len() < LANES {
            let base = if leading { first.clone() } else { self.mutator.redraw(first, ALL_ROLES) };
            let roles = if leading { SECRET } else { ALL_ROLES };
            for lane in 0..SLICE.min(LANES - batch.len()) {
                let parent = self.mutator.redraw(&base, SECRET);
                let roles = if lane % 4 == 0 { roles } else { SECRET };
                batch.push(self.mutator.mutate(&parent, [roles; 2], Aids::default()));
            }
        }
        batch
    }

    /// Every value of the byte at which a new find stopped, which passes any test of one byte.
    fn sweep(&mut self, group: &SecretTrials, batch: &mut Vec<Mutant>) {
        let is_secret = |byte: &usize| *byte < self.machine.space.secret_size;
        let finds = [group.slowest(), group.latest()].into_iter();
        let mut finds = finds.filter_map(|find| Some((&find.input, find.hot.filter(is_secret)?)));
        let Some((parent, byte)) = finds.find(|(input, _)| self.swept.insert((*input).clone())) else {
            return;
        };
        batch.extend((1..=u8::MAX).map(|change| {
            let mut input = parent.clone();
            input[byte] ^= change;
            Mutant { input: self.mutator.repaired(input, SECRET, parent), hot: Some(byte) }
        }));
    }

    fn offspring(&mut self, group: &SecretTrials, roles: [&[LabelRole]; 2]) -> Mutant {
        let (space, rng) = (&self.machine.space, &mut self.mutator.rng);
        let (parent, mate) = (group.parent(rng), group.parent(rng));
        let (watched, hints) =
            rng.choice(&self.watched).map_or((None, &[][..]), |(it, hints)| (Some(it), hints));
        match watched
            .filter(|watched| space.context(watched) == space.context(&parent.input) && rng.u8(..5) == 0)
        {
            Some(watched) => self.mutator.hinted(watched, roles, hints),
            None => self.mutator.mutate(
                &parent.input,
                roles,
                Aids { hot: parent.hot, mate: Some(&mate.input), hints },
            ),
        }
    }

    fn secrets(&mut self, group: &SecretTrials, batch: &mut Vec<Mutant>) {
        batch.extend((0..SLICE).map(|_| self.offspring(group, [SECRET; 2])));
    }

    /// An input of the group with another public input or, seldom, other masks.
    fn moved(&mut self, group: &SecretTrials) -> Mutant {
        let space = &self.machine.space;
        let moves_masks =
            !space.has(LabelRole::Public) || space.has(LabelRole::Mask) && self.mutator.rng.u8(..8) == 0;
        self.offspring(group, [&[if moves_masks { LabelRole::Mask } else { LabelRole::Public }], ALL_ROLES])
    }

    /// One lane for each of many public inputs, which is enough to see a new path.
    fn scouts(&mut self, group: &SecretTrials, batch: &mut Vec<Mutant>) {
        batch.extend((0..SLICE).map(|_| self.moved(group)));
    }

    /// The group's secrets, and mutants of them, under one other public input.
    fn rival(&mut self, group: &SecretTrials, batch: &mut Vec<Mutant>) {
        let (base, size) = (self.moved(group).input, self.machine.space.secret_size);
        let examples = group.spread(SLICE / 2);
        for (lane, example) in examples.iter().cycle().take(SLICE).enumerate() {
            let input = self.mutator.repaired([&example[..size], &base[size..]].concat(), SECRET, &base);
            batch.push(match lane < examples.len() {
                true => input.into(),
                false => self.mutator.mutate(&input, [SECRET; 2], Aids::default()),
            });
        }
    }
}
