//! Which masks have met a secret, in any expression that the store has ever held.
//!
//! Two masks are in *contact* if they are in one sum or one atom, or are digits of one number. A class of masks in contact
//! is *clean* while no secret, share or renamed mask has joined it. Every set that was proved so far then falls into two
//! independent parts: expressions over clean masks and publics, and the rest. Its proof shows that the rest is secure
//! alone, so the set stays secure for an observer who also learns anything about the clean masks. That is what lets a
//! later branch test them.
//!
//! Each new sum is read once. Before a collection the classes are brought up to date, and only the variables that are
//! clean then start clean again. Renaming leaves alone the clean masks that a branch may yet test.

use hashbrown::{HashMap, HashSet};

use super::sum::AtomSet;
use super::{Atom, Expr, Role, Store, Sum, Variable};

/// A sampler may join the bits of so many random words before it tests them.
const TESTED_DRAWS: usize = 2;

#[derive(Default)]
pub(super) struct Contacts {
    /// How many sums were read.
    sums: usize,
    /// The atoms that a mask or a secret may change, and those of them that are not clean.
    random: AtomSet,
    soiled: AtomSet,
    /// By atom: a union-find forest, and a ring through each class.
    parents: Vec<u32>,
    rings: Vec<u32>,
    /// Uniform masks that were clean when last asked.
    masks: Vec<Atom>,
    /// By label, and by label and number for ranged masks: the first atom.
    labels: HashMap<u32, Atom>,
    numbers: HashMap<(u32, usize), Atom>,
    /// After a collection: how many atoms it made, and which of their variables are clean.
    carried: (usize, HashSet<Variable>),
    /// A proof of some path rests on their being clean.
    trusted: HashSet<Variable>,
    /// How many of those have met a secret since, on another path.
    betrayals: u64,
}

impl Contacts {
    fn root(&mut self, mut atom: u32) -> u32 {
        while self.parents[atom as usize] != atom {
            self.parents[atom as usize] = self.parents[self.parents[atom as usize] as usize];
            atom = self.parents[atom as usize];
        }
        atom
    }

    fn soil(&mut self, store: &Store, mut atom: Atom) {
        while !self.soiled.has(atom) {
            self.soiled.record(atom, true);
            self.betrayals += u64::from(store.as_variable(atom).is_some_and(|it| self.trusted.remove(&it)));
            atom = Atom(self.rings[atom.index()]);
        }
    }

    fn link(&mut self, store: &Store, a: Atom, b: Atom) {
        if self.soiled.has(a) || self.soiled.has(b) {
            return [a, b].into_iter().for_each(|atom| self.soil(store, atom));
        }
        let (a, b) = (self.root(a.0), self.root(b.0));
        if a != b {
            self.parents[a.max(b) as usize] = a.min(b);
            self.rings.swap(a as usize, b as usize);
        }
    }

    fn add_atom(&mut self, store: &Store, atom: Atom) {
        self.parents.push(atom.0);
        self.rings.push(atom.0);
        self.random.record(atom, false);
        self.soiled.record(atom, false);
        let is_defined = store.definition(atom).is_some();
        if let Some(variable) = store.as_variable(atom).filter(|it| it.role != Role::Public || !is_defined) {
            self.add_variable(store, atom, variable);
        }
        // The sum of a part is read too, so any one of its atoms stands for all.
        for part in store.parts(atom) {
            let member = store.sum(part).among(&self.random).next();
            if let Some(member) = member {
                self.random.record(atom, true);
                self.link(store, atom, member);
            }
        }
    }

    fn add_variable(&mut self, store: &Store, atom: Atom, variable: Variable) {
        self.labels.entry(variable.label).or_insert(atom);
        if variable.role == Role::Public && !store.is_ranged(&Sum::of(atom)) {
            return;
        }
        self.random.record(atom, true);
        let group = store.ranged_group(variable.label);
        let was_soiled = atom.index() < self.carried.0 && !self.carried.1.contains(&variable);
        let is_share = group.is_some_and(|group| group.share.is_some());
        if variable.role == Role::Secret || variable.is_name() || is_share || was_soiled {
            self.soil(store, atom);
        }
        match group {
            Some(group) => {
                let first = *self
                    .numbers
                    .entry((variable.label, variable.bit as usize / group.width))
                    .or_insert(atom);
                self.link(store, atom, first);
            }
            None => self.masks.push(atom),
        }
    }

    fn update(&mut self, store: &Store) {
        (self.parents.len()..store.atom_count()).for_each(|atom| self.add_atom(store, Atom(atom as u32)));
        for number in std::mem::replace(&mut self.sums, store.sum_count())..store.sum_count() {
            let sum = store.sum(Expr(2 * number as u32));
            let clean = sum.sift(&self.random).outside(&self.soiled);
            let first = sum.among(&self.soiled).next().or(clean.newest());
            if let Some(first) = first {
                clean.atoms().for_each(|atom| self.link(store, atom, first));
            }
        }
    }

    fn is_clean(&self, atom: Atom) -> bool {
        self.random.has(atom) && !self.soiled.has(atom)
    }
}

impl Store {
    /// Call it before the first expression is made. Without it no mask counts as clean.
    pub fn track_contacts(&mut self) {
        assert_eq!(self.atom_count(), 0, "earlier contacts would be missed");
        self.contacts = Some(Box::default());
    }

    pub fn tracks_contacts(&self) -> bool {
        self.contacts.is_some()
    }

    fn contacts(&mut self) -> Option<&mut Contacts> {
        let mut contacts = self.contacts.take()?;
        contacts.update(self);
        Some(self.contacts.insert(contacts))
    }

    /// Whether it depends on nothing but clean masks and publics.
    pub fn is_clean(&mut self, expr: Expr) -> bool {
        self.contacts();
        self.contacts.as_ref().is_some_and(|contacts| !self.sum(expr).meets(&contacts.soiled))
    }

    /// Notes that a proof rests on these variables being clean up to now.
    pub fn trust(&mut self, variables: impl IntoIterator<Item = Variable>) {
        self.contacts().into_iter().next().expect("only a tracked mask is clean").trusted.extend(variables);
    }

    /// Grows whenever a [trusted](Self::trust) variable meets a secret. What was proved of one path holds for another in
    /// the same state only if this has not grown in between.
    pub fn betrayals(&mut self) -> u64 {
        self.contacts().map_or(0, |contacts| contacts.betrayals)
    }

    /// No older atom holds a variable of these labels.
    pub fn first_atom_of(&mut self, labels: impl IntoIterator<Item = u32>) -> Atom {
        let end = Atom(self.atom_count() as u32);
        let Some(contacts) = self.contacts() else { return Atom(0) };
        labels.into_iter().filter_map(|label| contacts.labels.get(&label).copied()).min().unwrap_or(end)
    }

    /// The clean masks that a branch may yet test. A class with masks of several draws is taken for a gadget's, which works
    /// on a sharing without a secret. It has to be renamed as any other, and is then no longer clean.
    pub(super) fn testable_masks(&mut self) -> Sum {
        self.contacts();
        let Some(mut contacts) = self.contacts.take() else { return Sum::default() };
        let mut masks = std::mem::take(&mut contacts.masks);
        masks.retain(|&mask| !contacts.soiled.has(mask));
        let label = |mask: Atom| self.as_variable(mask).map(|variable| variable.label);
        let mut classed =
            Vec::from_iter(masks.iter().map(|&mask| (contacts.root(mask.0), label(mask), mask)));
        classed.sort_unstable();
        contacts.masks = masks;
        self.contacts = Some(contacts);
        let classes = classed.chunk_by(|a, b| a.0 == b.0);
        let testable = classes.filter(|class| class.chunk_by(|a, b| a.1 == b.1).count() <= TESTED_DRAWS);
        testable.flatten().map(|&(.., mask)| mask).collect()
    }

    /// What outlasts a collection. Hand it to [`Self::resume_contacts`] afterwards.
    pub(super) fn suspend_contacts(&mut self) -> Option<Box<Contacts>> {
        self.contacts()?;
        let old = self.contacts.take()?;
        let atoms = (0..self.atom_count() as u32).map(Atom).filter(|&atom| old.is_clean(atom));
        let clean: HashSet<Variable> = atoms.filter_map(|atom| self.as_variable(atom)).collect();
        let trusted = old.trusted.intersection(&clean).copied().collect();
        Some(Box::new(Contacts {
            carried: (0, clean),
            trusted,
            betrayals: old.betrayals,
            ..Contacts::default()
        }))
    }

    pub(super) fn resume_contacts(&mut self, mut contacts: Option<Box<Contacts>>) {
        contacts.iter_mut().for_each(|contacts| contacts.carried.0 = self.atom_count());
        self.contacts = contacts;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables<const N: usize>(roles: [Role; N]) -> (Store, [Expr; N]) {
        let mut store = Store::new();
        store.track_contacts();
        let variable = |at: usize| {
            store.variable(Variable { role: roles[at], label: at as u32, bit: 0, concrete: false })
        };
        let exprs = std::array::from_fn(variable);
        (store, exprs)
    }

    #[test]
    fn a_secret_soils_a_chain_of_masks_but_does_not_pass_a_public() {
        let (mut store, [x, p, a, b, c]) =
            variables([Role::Secret, Role::Public, Role::Mask, Role::Mask, Role::Mask]);
        store.and(a, b);
        store.xor(c, p);
        store.xor(x, p);
        assert_eq!([a, b, c].map(|mask| store.is_clean(mask)), [true; 3]);
        store.xor(b, x);
        assert_eq!([a, b, c, p].map(|mask| store.is_clean(mask)), [false, false, true, true]);
    }

    #[test]
    fn a_collection_forgets_no_contact_and_invents_none() {
        let (mut store, [x, a, b]) = variables([Role::Secret, Role::Mask, Role::Mask]);
        store.xor(a, x);
        let images = store.collect(&[a, b], 0);
        assert_eq!([a, b].map(|mask| store.is_clean(images[&mask])), [false, true]);
    }

    #[test]
    fn a_trusted_mask_that_meets_a_secret_is_counted() {
        let (mut store, [x, a, b]) = variables([Role::Secret, Role::Mask, Role::Mask]);
        store.trust(store.as_variable(Atom(1)));
        store.xor(b, x);
        assert_eq!(store.betrayals(), 0);
        store.xor(a, b);
        assert_eq!(store.betrayals(), 1);
    }
}
