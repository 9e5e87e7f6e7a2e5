//! Names: variables that stand for expressions, so that a cipher's late rounds look like its first.
//!
//! A name equals its *definition* under all values of the user's labels. A name for a **plain** value, one
//! without masks, is a secret or a public to the prover, which must then cope with any value of it. A name for
//! a **mask** takes the place of an older mask, which *dies*. Each such change begins an *epoch*.
//!
//! All soundness rests on two facts, which [`super::rename`] keeps under all secrets and publics:
//!
//! 1. The masks that are alive in one epoch are jointly uniform. Expressions whose masks were all alive at once
//!    are *coherent*, and every method may treat their names as it treats the user's masks.
//! 2. A living mask is uniform given the other living masks, and given the user's masks that were drawn before
//!    its `since`. So it also hides a value from what is left of much older epochs.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use super::rename::Changes;
use super::rules::Tally;
use super::store::AtomFacts;
use super::sum::AtomSet;
use super::{Atom, Expr, Lanes, Role, Store, Sum, Variable};

/// The label of every name. Its `bit` is the name's place in the list.
const NAME: u32 = u32::MAX - 1;
/// The end of a life that goes on.
pub(super) const NEVER: u32 = u32::MAX;
/// Marks an epoch as the end of a life. Without it, the atom is known to have been alive in that epoch.
const ENDED: u32 = 1 << 31;
const STANDARD_STREAM: u64 = 2 << 48;

/// Witnesses are first sought among standard values: so many of the publics, each with 64 of the secrets.
pub(crate) const PUBLIC_VALUES: usize = 4;

/// 64 standard values of a labelled bit: its concrete one, 0, 1, and then random ones.
fn standard_word(variable: Variable) -> u64 {
    variable.noise(STANDARD_STREAM) & !0b111 | 0b100 | u64::from(variable.concrete)
}

impl Variable {
    pub fn is_name(self) -> bool {
        self.label == NAME
    }

    pub fn is_plain_name(self) -> bool {
        self.is_name() && self.role != Role::Mask
    }
}

#[derive(Clone, Copy)]
pub(super) struct Name {
    /// Collection forgets old ones.
    pub definition: Option<Expr>,
    /// Tells names apart in reports.
    pub serial: u64,
    /// Of a plain name. They outlast its definition, and tie a witness to the user's own labels.
    pub standard_values: [u64; PUBLIC_VALUES],
}

pub(super) struct Names {
    pub list: Vec<Name>,
    pub serials: u64,
    pub epoch: u32,
    /// How many stored values have been screened.
    pub stamps: u32,
    /// How many of the user's masks there have been.
    pub drawn: u32,
    /// By atom. For a product this is a cache, which threads fill with equal values.
    ends: Vec<AtomicU32>,
    /// By atom, for masks. [`NEVER`] for one of the user's that is in no definition.
    pub since: Vec<u32>,
    /// The masks and plain atoms that names have replaced.
    pub retired: AtomSet,
    pub changes: Changes,
    pub tally: Tally,
    /// The user's labels, and for each group of variables its place among them. The last bit takes the rest.
    pub labels: Vec<String>,
    pub families: Vec<u8>,
    standard_lanes: Mutex<Lanes>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            list: Vec::new(),
            serials: 0,
            epoch: 0,
            stamps: 0,
            drawn: 0,
            ends: Vec::new(),
            since: Vec::new(),
            retired: AtomSet::default(),
            changes: Changes::default(),
            tally: Tally::default(),
            labels: Vec::new(),
            families: Vec::new(),
            standard_lanes: Mutex::new(Lanes::new(PUBLIC_VALUES)),
        }
    }
}

impl Names {
    pub fn add_atom(&mut self, atom: Atom) {
        self.ends.push(AtomicU32::new(0));
        self.since.push(NEVER);
        self.retired.record(atom, false);
    }

    /// Takes note of a new variable of the user's.
    pub fn draw(&mut self, variable: Variable) -> AtomFacts {
        let is_mask = variable.role == Role::Mask;
        self.drawn += u32::from(is_mask);
        let families = self.families.get(variable.label as usize).map_or(0, |family| 1 << family);
        AtomFacts { drawn: if is_mask { self.drawn } else { 0 }, families, ..AtomFacts::default() }
    }

    pub fn end(&mut self, mask: Atom, epoch: u32) {
        *self.ends[mask.index()].get_mut() = ENDED | epoch;
    }
}

impl Store {
    /// Says which of the user's labels the variables of a group belong to. Call it before they are made.
    pub fn declare(&mut self, group: u32, label: &str) {
        let Names { labels, families, .. } = &mut self.names;
        let known = labels.iter().take(63).position(|known| known == label);
        if known.is_none() && !labels.iter().rev().any(|known| known == label) {
            labels.push(label.to_owned());
        }
        families.resize(families.len().max(group as usize + 1), 0);
        families[group as usize] = known.unwrap_or(labels.len() - 1).min(63) as u8;
    }

    /// The user's labels that the sum may depend on, also through names.
    pub fn labels_in(&self, sum: &Sum) -> Vec<&str> {
        let families = self.facts_of(sum).families;
        let labels = self.names.labels.iter().enumerate();
        labels.filter(|(at, _)| families >> at.min(&63) & 1 == 1).map(|(_, label)| label.as_str()).collect()
    }

    pub fn epoch(&self) -> u32 {
        self.names.epoch
    }

    pub(super) fn name_of(&self, variable: Variable) -> Option<&Name> {
        variable.is_name().then(|| self.names.list.get(variable.bit as usize)).flatten()
    }

    /// `None` for an atom that is no name, and for a name whose definition was collected.
    pub fn definition(&self, atom: Atom) -> Option<Expr> {
        self.name_of(self.as_variable(atom)?)?.definition
    }

    pub fn has_plain_name(&self, sum: &Sum) -> bool {
        sum.meets(&self.name_holders)
    }

    /// For each standard value of the publics, the value of a secret or public under the 64 of the secrets.
    pub fn standard_values(&self, variable: Variable) -> [u64; PUBLIC_VALUES] {
        match (self.name_of(variable), variable.role) {
            (Some(name), _) => name.standard_values,
            (None, Role::Public) => {
                std::array::from_fn(|at| (standard_word(variable) >> at & 1).wrapping_neg())
            }
            (None, _) => [standard_word(variable); PUBLIC_VALUES],
        }
    }

    /// As [`Self::standard_values`], for a sum without masks.
    pub fn standard_values_of(&self, sum: &Sum) -> [u64; PUBLIC_VALUES] {
        let mut lanes = self.names.standard_lanes.lock().unwrap_or_else(PoisonError::into_inner);
        let words = lanes.evaluate(self, sum, |variable, word| self.standard_values(variable)[word]);
        std::array::from_fn(|word| words[word])
    }

    /// The standard values that a name for the sum keeps. No witness asks for those of a ranged one.
    pub(super) fn kept_values_of(&self, sum: &Sum) -> [u64; PUBLIC_VALUES] {
        if self.is_ranged(sum) { Default::default() } else { self.standard_values_of(sum) }
    }

    /// A name for `definition`, which is not inverted. If that has a mask, the caller must end the life of
    /// another in this epoch.
    pub(super) fn name(&mut self, definition: Expr) -> Atom {
        let sum = self.sum(definition);
        let role = self.role_of(sum);
        let (standard_values, facts) = match role {
            // A name for a mask is uniform whatever shares its definition holds.
            Role::Mask => {
                (Default::default(), AtomFacts { born: self.epoch(), shares: 0, ..self.facts_of(sum) })
            }
            _ => (self.kept_values_of(sum), AtomFacts { born: 0, ..self.facts_of(sum) }),
        };
        self.names.serials += 1;
        let name = Name { definition: Some(definition), serial: self.names.serials, standard_values };
        self.add_name(name, role, self.signature(definition), facts)
    }

    pub(super) fn role_of(&self, sum: &Sum) -> Role {
        match (self.has_mask(sum), self.has_secret(sum)) {
            (true, _) => Role::Mask,
            (false, true) => Role::Secret,
            (false, false) => Role::Public,
        }
    }

    pub(super) fn add_name(&mut self, name: Name, role: Role, signature: u64, facts: AtomFacts) -> Atom {
        let bit = self.names.list.len() as u32;
        self.names.list.push(name);
        self.variable_like(
            Variable { role, label: NAME, bit, concrete: signature & 1 == 1 },
            signature,
            facts,
        );
        Atom(self.atom_count() as u32 - 1)
    }

    /// The epoch in which the atom's newest mask was born.
    pub fn birth(&self, atom: Atom) -> u32 {
        self.facts[atom.index()].born
    }

    fn known_death(&self, atom: Atom) -> Option<u32> {
        let end = self.names.ends[atom.index()].load(Ordering::Relaxed);
        match end & ENDED {
            0 => (end == self.epoch() || !self.mask_holders.has(atom)).then_some(NEVER),
            _ => Some(end & !ENDED),
        }
    }

    /// The first epoch in which one of the atom's masks was dead, or `u32::MAX`.
    pub fn death(&self, atom: Atom) -> u32 {
        let mut stack = Vec::new();
        loop {
            if let Some(death) = self.known_death(atom) {
                return death;
            }
            let (top, waiting) = (stack.last().copied().unwrap_or(atom), stack.len());
            let mut death = NEVER;
            for sum in self.node(top).operands().iter().map(|&operand| self.sum(operand)) {
                for inner in sum.among(&self.names.retired).chain(sum.among(&self.mask_holders)) {
                    self.known_death(inner)
                        .map_or_else(|| stack.push(inner), |known| death = death.min(known));
                }
            }
            if stack.len() == waiting {
                let end = if death == NEVER { self.epoch() } else { ENDED | death };
                self.names.ends[top.index()].store(end, Ordering::Relaxed);
                stack.pop();
            }
        }
    }

    /// The first epoch in which one of the sum's masks was dead, or `u32::MAX`.
    pub fn first_death(&self, sum: &Sum) -> u32 {
        if self.epoch() == 0 {
            return NEVER;
        }
        let mortal = sum.among(&self.names.retired).chain(sum.among(&self.mask_holders));
        mortal.map(|atom| self.death(atom)).min().unwrap_or(NEVER)
    }

    pub fn last_birth(&self, sum: &Sum) -> u32 {
        let masked = sum.among(&self.masks).chain(sum.among(&self.mask_holders));
        masked.map(|atom| self.birth(atom)).max().unwrap_or(0)
    }

    /// Whether it has a mask that is dead by now.
    pub fn is_stale(&self, sum: &Sum) -> bool {
        self.first_death(sum) != NEVER
    }

    /// Whether all masks in and inside these atoms were alive at once.
    pub fn is_coherent(&self, atoms: &Sum) -> bool {
        let death = self.first_death(atoms);
        death == NEVER || self.last_birth(atoms) < death
    }

    /// Those of `masks` that are uniform given all other masks in and inside `atoms`, coherent or not.
    pub fn independent_among(&self, masks: Sum, atoms: &Sum) -> Sum {
        if self.is_coherent(atoms) {
            return masks;
        }
        let epoch = self.last_birth(atoms);
        let stale = atoms.atoms().filter(|&atom| self.death(atom) <= epoch);
        let drawn = stale.map(|atom| self.facts[atom.index()].drawn).max().unwrap_or(0);
        let is_newer = |&mask: &Atom| self.death(mask) > epoch && self.names.since[mask.index()] > drawn;
        masks.atoms().filter(is_newer).collect()
    }
}
