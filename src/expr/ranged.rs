//! Masks that are uniform over a range, and the shares of numbers modulo q.
//!
//! The bits of such a mask are not uniform, so no method may eliminate them. They are *publics* to the store, and the last
//! share of a secret number is a *secret*: what is proved for all their values holds for any distribution. Only
//! [`Store::is_share_wise`] and questions that are [flattened](super::flatten) know better, and only the latter may refute.
//!
//! Any n - 1 shares of a number are uniform and independent of all else. So expressions with no other secret, and without
//! all shares of any one number, show nothing. Each atom records which shares of which labels it holds, and that test
//! mostly costs one OR for each.

use hashbrown::{HashMap, HashSet};

use super::names::NEVER;
use super::{Atom, Expr, MaskDomain, Modulus, Role, Rule, Store, Sum, Variable, noise};

/// In the facts of an atom: a secret that is no share.
const SECRET: u32 = 1 << 31;
/// Any variable of a [`RangedGroup`], or a uniform mask that was demoted.
const RANGED: u32 = 1 << 30;
/// The one bit for all shares of the labels that came too late to get their own.
const CROWDED: u32 = 1 << 29;
const SIGNATURE_STREAM: u64 = 13 << 48;
/// How far the test for single numbers looks into the atoms.
const MOST_ATOMS: usize = 4000;

/// Variables with one label. They are the digits of numbers, each uniform over the domain when it is seen alone.
#[derive(Clone)]
pub(crate) struct RangedGroup {
    pub domain: MaskDomain,
    /// The digits of number `n` are the bits from `n * width` on.
    pub width: usize,
    /// By bit.
    pub concrete: Vec<bool>,
    pub share: Option<ModularShare>,
    /// For the digits that a branch has kept, the label of the random word that it tested.
    pub origin: Option<u32>,
}

/// One of the shares that add up to some numbers.
#[derive(Clone)]
pub(crate) struct ModularShare {
    pub modulus: Modulus,
    /// The label of the numbers' own variables, which give them once they are [clamped](Modulus::clamp). Share `i` has the
    /// label `value + 1 + i`.
    pub value: u32,
    pub role: Role,
    /// Their bits in the concrete run.
    pub concrete: Vec<bool>,
    pub index: usize,
    pub count: usize,
}

impl ModularShare {
    pub fn is_last(&self) -> bool {
        self.index + 1 == self.count
    }
}

#[derive(Default)]
pub(super) struct Ranges {
    /// With their bits in the facts of an atom.
    groups: HashMap<u32, (RangedGroup, u32)>,
    /// For each of the user's secrets modulo q, the bits of its shares.
    sharings: Vec<(String, u32)>,
    /// Some label has a modulus.
    is_used: bool,
    /// The labels of uniform masks that are shares.
    shares: HashSet<u32>,
    /// The labels of the random words that a branch has cut a ranged mask from.
    tested: HashSet<u32>,
    keeps_mask_sums: bool,
}

impl Ranges {
    fn bit_of(&mut self, name: &str, share: &ModularShare) -> u32 {
        let known = self.sharings.iter().find(|(known, _)| known == name).map(|&(_, bits)| bits);
        let bits = known.unwrap_or_else(|| {
            let used: u32 = self.sharings.iter().map(|(_, bits)| (bits & !CROWDED).count_ones()).sum();
            let fits = used as usize + share.count <= CROWDED.ilog2() as usize;
            self.sharings
                .push((name.to_owned(), if fits { ((1 << share.count) - 1) << used } else { CROWDED }));
            self.sharings[self.sharings.len() - 1].1
        });
        if bits == CROWDED { bits } else { 1 << (bits.trailing_zeros() as usize + share.index) }
    }

    pub fn facts(&self, variable: Variable) -> u32 {
        let other = if variable.role == Role::Secret { SECRET } else { 0 };
        self.groups.get(&variable.label).map_or(other, |&(_, bits)| bits)
    }

    fn has_whole_label(&self, shares: u32) -> bool {
        self.sharings.iter().any(|&(_, all)| shares & all == all)
    }
}

impl RangedGroup {
    /// The role that its variables have in the store.
    pub fn role(&self) -> Role {
        self.share.as_ref().filter(|share| share.is_last()).map_or(Role::Public, |share| share.role)
    }
}

impl Store {
    /// The digits of each number of a new group, which belongs to the user's label `name`.
    pub fn ranged_variables(&mut self, label: u32, name: &str, group: RangedGroup) -> Vec<Vec<Expr>> {
        let secret = group.share.as_ref().filter(|share| share.role == Role::Secret);
        let bits = RANGED | secret.map_or(0, |share| self.ranges.bit_of(name, share));
        self.ranges.is_used = true;
        self.ranges.tested.extend(group.origin);
        self.ranges.groups.insert(label, (group.clone(), bits));
        let number = |first: usize| {
            let lanes =
                group.domain.draw_lanes(noise(u64::from(label) << 32 | first as u64) ^ SIGNATURE_STREAM);
            let digit = |(bit, lanes): (usize, u64)| {
                let concrete = group.concrete[bit];
                let variable = Variable { role: group.role(), label, bit: bit as u32, concrete };
                self.variable_with_runs(variable, lanes & !1 | u64::from(concrete))
            };
            (first..).zip(lanes).map(digit).collect()
        };
        (0..group.concrete.len()).step_by(group.width).map(number).collect()
    }

    /// Says what the variables with this label are, before they are made.
    pub fn declare_range(&mut self, label: u32, has_modulus: bool, is_share: bool) {
        self.ranges.is_used |= has_modulus;
        self.ranges.shares.extend(is_share.then_some(label));
    }

    /// From now on, masks that go through an adder by themselves are [demoted](Self::demote_masks) as those of a multiplier.
    pub fn keep_mask_sums(&mut self) {
        (self.ranges.is_used, self.ranges.keeps_mask_sums) = (true, true);
    }

    pub fn keeps_mask_sums(&self) -> bool {
        self.ranges.keeps_mask_sums
    }

    pub fn has_ranges(&self) -> bool {
        self.ranges.is_used
    }

    /// Makes ranged masks of the uniform ones in `exprs`, unless one of those is a share or has been renamed.
    ///
    /// A random word that goes into a multiplier will cancel nowhere, and renaming would only tear it apart. Its
    /// distribution stays what it was, and the other methods merely stop using it.
    pub fn demote_masks(&mut self, exprs: &[Expr]) {
        self.demote_masks_of(exprs, |_, _| true);
    }

    pub fn has_tested_words(&self) -> bool {
        !self.ranges.tested.is_empty()
    }

    /// The same where all masks are bits of sampled words. A test against 3328 leaves eight of them uniform, but an adder
    /// takes them as one number with the others.
    pub fn demote_tested_masks(&mut self, exprs: &[Expr]) {
        self.demote_masks_of(exprs, |ranges, label| ranges.tested.contains(&label));
    }

    fn demote_masks_of(&mut self, exprs: &[Expr], allows: impl Fn(&Ranges, u32) -> bool) {
        let top = Sum::union(exprs.iter().map(|&expr| self.sum(expr)));
        let masks = self.masked_cone(&top, 0, MOST_ATOMS).unwrap_or_default().sift(&self.masks);
        let is_spare = |mask: Atom| {
            let is_own = |variable: Variable| {
                !variable.is_name()
                    && !self.ranges.shares.contains(&variable.label)
                    && allows(&self.ranges, variable.label)
            };
            self.as_variable(mask).is_some_and(is_own)
                && self.names.since[mask.index()] == NEVER
                && !self.names.retired.has(mask)
        };
        if !masks.is_empty() && masks.atoms().all(is_spare) {
            self.count(Rule::Demoted, masks.len());
            self.make_plain(&masks, RANGED);
        }
    }

    pub fn ranged_group(&self, label: u32) -> Option<&RangedGroup> {
        self.ranges.groups.get(&label).map(|(group, _)| group)
    }

    pub fn is_modular_share(&self, variable: Variable) -> bool {
        self.ranged_group(variable.label).is_some_and(|group| group.share.is_some())
    }

    /// The label of the random word that the variables of `label` were cut from, or else `label`.
    pub fn origin(&self, label: u32) -> u32 {
        self.ranged_group(label).and_then(|group| group.origin).unwrap_or(label)
    }

    fn shares_in(&self, sum: &Sum) -> u32 {
        sum.atoms().fold(0, |shares, atom| shares | self.facts[atom.index()].shares)
    }

    /// Whether a ranged mask or a share modulo q is in the sum, or inside its atoms or plain names.
    pub fn is_ranged(&self, sum: &Sum) -> bool {
        self.has_ranges() && self.shares_in(sum) & RANGED != 0
    }

    /// Whether a share of a secret modulo q is in the sum, or inside its atoms or plain names.
    pub fn has_modular_share(&self, sum: &Sum) -> bool {
        self.shares_in(sum) & !(RANGED | SECRET) != 0
    }

    /// Whether their only secrets are shares modulo q, and some share of each label is missing.
    pub fn lacks_a_share<'a>(&self, sums: impl Iterator<Item = &'a Sum>) -> bool {
        self.has_ranges() && {
            let shares = sums.fold(0, |shares, sum| shares | self.shares_in(sum));
            shares & SECRET == 0 && !self.ranges.has_whole_label(shares)
        }
    }

    /// As [`Self::lacks_a_share`], where the missing share may differ from number to number.
    pub fn is_share_wise(&self, atoms: &Sum) -> bool {
        if !self.has_ranges() || self.shares_in(atoms) & SECRET != 0 {
            return false;
        }
        // For each number, the shares that were met. What stays closed may hold its shares of any number.
        let (mut met, mut closed): (HashMap<(u32, usize), u128>, u32) = (HashMap::new(), 0);
        let (mut seen, mut layer, mut opened) = (atoms.clone(), atoms.clone(), HashSet::new());
        while !layer.is_empty() {
            let mut parts: Vec<Expr> = Vec::new();
            let has_room = seen.len() <= MOST_ATOMS;
            for atom in layer.atoms().filter(|atom| self.facts[atom.index()].shares & !RANGED != 0) {
                if let Some((share, number)) = self.share_of(atom) {
                    *met.entry((share.value, number)).or_default() |= 1 << share.index;
                } else if !has_room || self.parts(atom).next().is_none() {
                    closed |= self.facts[atom.index()].shares;
                } else if self.block_of(atom).is_none_or(|block| opened.insert(std::sync::Arc::as_ptr(block)))
                {
                    parts.extend(self.parts(atom));
                }
            }
            self.spend((layer.len() + parts.len()) as u64);
            layer = Sum::union(parts.into_iter().map(|part| self.sum(part))).without(&seen);
            seen = seen.or(&layer);
        }
        let is_whole = |(&(value, _), &shares): (&(u32, usize), &u128)| {
            let groups = (1..).map_while(|share| self.ranges.groups.get(&(value + share)));
            let own = groups.map_while(|(group, bits)| {
                Some((group.share.as_ref().filter(|it| it.value == value)?, bits))
            });
            own.into_iter()
                .all(|(share, bits)| shares >> share.index & 1 == 1 || closed & bits & !RANGED != 0)
        };
        !self.ranges.has_whole_label(closed) && !met.iter().any(is_whole)
    }

    fn share_of(&self, atom: Atom) -> Option<(&ModularShare, usize)> {
        let variable = self.as_variable(atom)?;
        let group = self.ranged_group(variable.label)?;
        Some((group.share.as_ref()?, variable.bit as usize / group.width))
    }
}
