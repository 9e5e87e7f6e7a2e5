//! Gaussian elimination of the masks that are inside no product, and the opening of products that block it.
//!
//! A row with a *free* mask, one that no other row and no product holds, is uniform and independent of the rest.
//! Dropping it loses nothing, and may free more masks. If no secret is left, the observation is secure.
//!
//! Where products block that, the observer is given their operands instead. The old rows are a function of the new
//! ones, so a proof carries over, but a failure says nothing.
//!
//! A round is quadratic in the rows, and looks into a bounded number of atoms.

use super::Goal;
use crate::expr::{Atom, Echelon, Expr, Node, Role, Row, Rule, Store, Sum, Variable};

/// How many atoms one round may look into, to learn which masks they hold. Small walks come first, because
/// the masks that matter are nearly always recent and a whole cipher lies behind them.
const SHORT_WALK: usize = 160;
const LONG_WALK: usize = 4000;
const OPENING_ROUNDS: usize = 200;
/// Opening a whole cipher would go on for long, and ends where the shares meet.
const OPENING_STEPS: u64 = 2_000_000;
const MERGED_PRODUCTS: usize = 16;
const REDUCTIONS_PER_STEP: u64 = 4;

/// The XOR of some members of an observation.
#[derive(Debug, Clone)]
pub(super) struct Combination {
    pub sum: Sum,
    /// The positions of those members, as atoms. Empty where nobody asks.
    pub origin: Sum,
}

impl Combination {
    pub fn untracked(sum: Sum) -> Self {
        Self { sum, origin: Sum::default() }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> + '_ {
        self.origin.atoms().map(Atom::index)
    }
}

impl Row for Combination {
    fn lead(&mut self) -> Option<u32> {
        self.sum.lead()
    }

    fn add(&mut self, other: &Self) {
        self.sum.add(&other.sum);
        self.origin.add(&other.origin);
    }
}

/// A row that only the masks in `free` may lead.
struct LedByMask<'a> {
    row: Combination,
    free: &'a Sum,
}

impl Row for LedByMask<'_> {
    fn lead(&mut self) -> Option<u32> {
        self.row.sum.newest_common(self.free).map(|mask| mask.0)
    }

    fn add(&mut self, other: &Self) {
        self.row.add(&other.row);
    }
}

/// A row that adds up the work of its reduction.
struct Metered<'a> {
    sum: Sum,
    steps: &'a mut u64,
}

impl Row<Sum> for Metered<'_> {
    fn lead(&mut self) -> Option<u32> {
        self.sum.lead().inspect(|_| *self.steps += self.sum.weight())
    }

    fn add(&mut self, other: &Sum) {
        self.sum.add(other);
    }
}

#[derive(Debug, Clone)]
pub(super) struct Rows(pub Vec<Combination>);

impl Rows {
    pub fn untracked(store: &Store, members: &[Expr]) -> Self {
        Self(members.iter().map(|&member| Combination::untracked(store.sum(member).clone())).collect())
    }

    pub fn tracked(store: &Store, members: &[Expr]) -> Self {
        let mut rows = Self::untracked(store, members);
        (0..).zip(&mut rows.0).for_each(|(position, row)| row.origin = Sum::of(Atom(position)));
        rows
    }

    fn weight(&self) -> u64 {
        self.0.iter().map(|row| row.sum.weight()).sum()
    }

    pub fn atoms(&self) -> Sum {
        Sum::union(self.0.iter().map(|row| &row.sum))
    }

    pub fn unmasked<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = &'a Combination> {
        self.0.iter().filter(|row| store.has_secret(&row.sum) && !store.has_mask(&row.sum))
    }

    pub fn meet(&self, store: &Store, goal: Goal) -> bool {
        let is_met = match goal {
            Goal::NoSecret if !self.0.iter().any(|row| store.has_secret(&row.sum)) => true,
            Goal::NoSecret => {
                let is_share_wise = store.lacks_a_share(self.0.iter().map(|row| &row.sum));
                store.count(Rule::ShareWise, is_share_wise.into());
                is_share_wise
            }
            Goal::AtMost(accepts) => {
                let cone = store.cone(&self.atoms().sift(&store.secret_holders));
                let variables = cone.atoms().filter_map(|atom| store.as_variable(atom));
                accepts(
                    &variables.filter(|variable| variable.role == Role::Secret).collect::<Vec<Variable>>(),
                )
            }
        };
        // Masks of different epochs may be related through a secret.
        is_met && self.is_coherent(store)
    }

    pub fn is_coherent(&self, store: &Store) -> bool {
        !self.0.iter().any(|row| store.is_stale(&row.sum)) || store.is_coherent(&self.atoms())
    }

    fn is_hopeless(&self, store: &Store, goal: Goal) -> bool {
        // Shares modulo q need no mask, and what is left beside them is decided in the end.
        let is_bare = |row: &Combination| !store.is_ranged(&row.sum);
        matches!(goal, Goal::NoSecret) && self.unmasked(store).any(is_bare)
    }

    pub fn is_ranged(&self, store: &Store) -> bool {
        self.0.iter().any(|row| store.is_ranged(&row.sum))
    }

    /// The test for single numbers walks the cone, so it comes when no more masks can be eliminated.
    fn is_share_wise(&self, store: &Store, present: &Sum, goal: Goal) -> bool {
        let holds = matches!(goal, Goal::NoSecret) && store.is_share_wise(present) && self.is_coherent(store);
        store.count(Rule::ShareWiseByNumber, holds.into());
        holds
    }

    /// Drops what is uniform and independent of the rest, which loses nothing. Says whether `goal` is met.
    pub fn eliminate(&mut self, store: &Store, goal: Goal) -> bool {
        let met = self.eliminate_within(store, goal, LONG_WALK);
        if !met {
            self.drop_dependent();
        }
        met
    }

    pub fn eliminate_briefly(&mut self, store: &Store, goal: Goal) -> bool {
        self.eliminate_within(store, goal, SHORT_WALK)
    }

    fn eliminate_within(&mut self, store: &Store, goal: Goal, longest_walk: usize) -> bool {
        let mut crosses_epochs = false;
        while !self.meet(store, goal) {
            if self.is_hopeless(store, goal) || store.is_halted() {
                return false;
            }
            store.spend(self.weight());
            let present = self.atoms();
            let walks = [0, SHORT_WALK, LONG_WALK].into_iter().filter(|&walk| walk <= longest_walk);
            let free = |walk| store.independent_among(free_masks(store, &present, walk), &present);
            match walks.map(free).find(|free| !free.is_empty()) {
                Some(free) => self.drop_masked_by(&free),
                None if self.drop_masked_beside_operands(store, &present, longest_walk) => {}
                None => return self.is_share_wise(store, &present, goal),
            }
            crosses_epochs |= !store.is_coherent(&present);
        }
        store.count(Rule::HiddenByNewer, usize::from(crosses_epochs));
        true
    }

    /// Flipping several masks at once changes no product if each operand has an even number of them. A row that
    /// such a flip changes is as good as one with a free mask. Says whether there was any.
    fn drop_masked_beside_operands(&mut self, store: &Store, present: &Sum, budget: usize) -> bool {
        let holders = present.sift(&store.mask_holders);
        let is_worth = present.meets(&store.masks) && !holders.is_empty();
        let Some(cone) = is_worth.then(|| store.masked_cone(&holders, 0, 4 * budget)).flatten() else {
            return false;
        };
        let masks = store.independent_among(present.or(&cone).sift(&store.masks), present);
        let mut operands: Vec<Expr> =
            cone.atoms().flat_map(|atom| store.node(atom).operands()).copied().collect();
        operands.sort_unstable();
        operands.dedup();
        store.spend(cone.len() as u64 + self.weight());
        // Each is the masks of some operands and of the XOR of rows that is kept with it.
        let mut echelon = Echelon::default();
        for operand in operands {
            echelon.insert((store.sum(operand).common(&masks), Combination::untracked(Sum::default())));
        }
        let count = self.0.len();
        let dependent = self.0.drain(..).filter_map(|row| echelon.insert((row.sum.common(&masks), row)));
        self.0 = dependent.map(|(_, row)| row).collect();
        let has_dropped = self.0.len() < count;
        store.count(Rule::HiddenBesideOperands, usize::from(has_dropped));
        self.0.retain(|row| !row.sum.is_empty());
        has_dropped
    }

    fn drop_masked_by(&mut self, free: &Sum) {
        let mut echelon = Echelon::default();
        let rest = self.0.drain(..).filter_map(|row| echelon.insert(LedByMask { row, free }));
        self.0 = rest.map(|rest| rest.row).filter(|row| !row.sum.is_empty()).collect();
    }

    /// Drops the rows that are the XOR of others, and keeps the rest as they are. Returns the steps taken.
    fn drop_dependent(&mut self) -> u64 {
        let (mut echelon, mut steps) = (Echelon::default(), 0);
        self.0.retain(|row| {
            let mut rest = Metered { sum: row.sum.clone(), steps: &mut steps };
            echelon.reduce(&mut rest).map(|lead| echelon.hold(lead, rest.sum)).is_some()
        });
        steps
    }

    /// The same span in reduced echelon form, where no row mixes masked atoms that could be kept apart. The rows
    /// stay in their order, which an [`Echelon`] would not keep.
    pub fn reduced(self, store: &Store) -> Self {
        let mut reduced: Vec<(Option<Atom>, Combination)> = Vec::new();
        for mut row in self.0 {
            for (pivot, other) in &reduced {
                if pivot.is_some_and(|pivot| row.sum.contains(pivot)) {
                    row.add(other);
                }
            }
            let pivot = store.masked_part(&row.sum).newest();
            let holders =
                reduced.iter_mut().filter(|(_, other)| pivot.is_some_and(|pivot| other.sum.contains(pivot)));
            holders.for_each(|(_, other)| other.add(&row));
            reduced.push((pivot, row));
        }
        Self(reduced.into_iter().map(|(_, row)| row).collect())
    }

    /// Alternates elimination with showing the observer the operands of the latest products. The rows are a
    /// function of what takes their place, so this can prove but never refute.
    pub fn prove_by_opening(mut self, store: &Store, goal: Goal) -> bool {
        let (mut steps, mut opened_names) = (0, false);
        for _ in 0..OPENING_ROUNDS {
            if self.eliminate_briefly(store, goal) {
                store.count(Rule::OpenedName, usize::from(opened_names));
                return true;
            }
            steps += self.weight();
            if steps > OPENING_STEPS || self.is_hopeless(store, goal) || store.is_halted() {
                break;
            }
            let is_coherent = self.is_coherent(store);
            opened_names |= !is_coherent;
            if !(if is_coherent { self.open_deepest(store) } else { self.open_newest_epoch(store) }) {
                break;
            }
            // Reducing is quadratic in the rows, and each of its steps is cheap.
            let reduction = self.drop_dependent() / REDUCTIONS_PER_STEP;
            store.spend(reduction);
            steps += reduction;
        }
        false
    }

    fn open_deepest(&mut self, store: &Store) -> bool {
        let blockers = self.atoms().sift(&store.mask_holders);
        let Some(deepest) = blockers.atoms().map(|atom| store.depth(atom)).max() else {
            return false;
        };
        let opened: Sum = blockers.atoms().filter(|&atom| store.depth(atom) == deepest).collect();
        self.open(store, &opened);
        true
    }

    /// With the operands in the place of the latest atoms that join all shares of a label, and are wide ANDs or built on a
    /// block. The operands come first, so that they stay as they are. `None` if there is no such atom.
    pub fn opened_blocks(&self, store: &Store) -> Option<Self> {
        let is_joining = |&atom: &Atom| {
            let alone = store.alone(atom);
            store.depth(atom) > 0
                && (store.has_block(alone) || matches!(store.node(atom), Node::Match { .. }))
                && !store.lacks_a_share([store.sum(alone)].into_iter())
        };
        let joining = Vec::from_iter(self.atoms().among(&store.secret_holders).filter(is_joining));
        let deepest = joining.iter().map(|&atom| store.depth(atom)).max()?;
        let mut rows = self.clone();
        rows.open(store, &joining.into_iter().filter(|&atom| store.depth(atom) == deepest).collect());
        rows.0.rotate_left(self.0.len());
        rows.drop_dependent();
        Some(rows)
    }

    /// Goes back by one epoch: its names give way to their definitions, once the products on them are opened.
    fn open_newest_epoch(&mut self, store: &Store) -> bool {
        let atoms = self.atoms();
        let epoch = store.last_birth(&atoms);
        let newest = |sort| -> Sum { atoms.among(sort).filter(|&atom| store.birth(atom) == epoch).collect() };
        let (products, names) = (newest(&store.mask_holders), newest(&store.masks));
        if !products.is_empty() {
            self.open(store, &products);
            return true;
        }
        for row in &mut self.0 {
            let own = row.sum.common(&names);
            let definitions = own.atoms().map(|name| Some(store.sum(store.definition(name)?)));
            let Some(definitions) = definitions.collect::<Option<Vec<&Sum>>>() else { return false };
            row.sum = Sum::total(definitions.into_iter().chain([&row.sum, &own]));
        }
        true
    }

    /// Takes the `opened` atoms out of the rows, and adds rows that determine what each has lost.
    fn open(&mut self, store: &Store, opened: &Sum) {
        let (mut whole, mut merged): (Vec<Expr>, Vec<Sum>) = Default::default();
        for row in &mut self.0 {
            let own = row.sum.common(opened);
            row.sum.add(&own);
            match merged_factors(store, &own) {
                Some(factors) => merged.extend(factors),
                None => whole.extend(own.atoms().flat_map(|atom| store.node(atom).operands())),
            }
        }
        whole.sort_unstable();
        whole.dedup();
        self.0.extend(Self::untracked(store, &whole).0);
        self.0.extend(merged.into_iter().map(Combination::untracked));
    }
}

/// The factors of a few products, once those with a factor in common are merged: `a & b ^ a & c` needs only `a`
/// and `b ^ c`. `None` if no two have one.
fn merged_factors(store: &Store, products: &Sum) -> Option<Vec<Sum>> {
    (2..=MERGED_PRODUCTS).contains(&products.len()).then_some(())?;
    let products: Vec<[Expr; 2]> =
        products.atoms().map(|atom| store.as_product(atom)).collect::<Option<_>>()?;
    let all = products.as_flattened();
    (1..all.len()).any(|at| all[..at].contains(&all[at])).then_some(())?;
    let mut merged: Vec<[Sum; 2]> = Vec::new();
    for product in products {
        let mut new = product.map(|factor| store.sum(factor).clone());
        let twin = |merged: &[[Sum; 2]], new: &[Sum; 2]| {
            let sides = (0..merged.len()).flat_map(|at| [(at, 0, 0), (at, 0, 1), (at, 1, 0), (at, 1, 1)]);
            sides.into_iter().find(|&(at, theirs, ours)| merged[at][theirs] == new[ours])
        };
        while let Some((at, theirs, ours)) = twin(&merged, &new) {
            new[1 - ours].add(&merged.swap_remove(at)[1 - theirs]);
        }
        merged.extend(new.iter().all(|factor| !factor.is_empty()).then_some(new));
    }
    Some(merged.into_flattened())
}

/// Those masks among `present` that are inside none of its atoms, as far as a walk of `budget` atoms shows.
fn free_masks(store: &Store, present: &Sum, mut budget: usize) -> Sum {
    let mut free = present.sift(&store.masks);
    let mut seen = present.sift(&store.mask_holders);
    let mut layer = seen.clone();
    while let Some(oldest) = free.atoms().map(|mask| store.age(mask)).min().filter(|_| !layer.is_empty()) {
        let (suspects, age) = store.latest(&layer, oldest, budget);
        if age > oldest {
            // Atoms that are left closed may hold any mask up to their age.
            free = free.atoms().filter(|&mask| store.age(mask) >= age).collect();
        }
        budget -= suspects.len();
        store.spend((layer.len() + free.len()) as u64 + seen.weight());
        let inside = store.operand_atoms(suspects.into_iter());
        free = free.without(&inside);
        layer = inside.sift(&store.mask_holders).without(&seen);
        seen = seen.or(&layer);
    }
    free
}
