//! Gaussian elimination of the masks that are inside no product, and the opening of products that block it.

use super::Goal;
use crate::expr::{Atom, Expr, Role, Store, Sum, Variable};

/// How many atoms one round may look into, to learn which masks they hold. Small walks come first, because
/// the masks that matter are nearly always recent and a whole cipher lies behind them.
const SHORT_WALK: usize = 160;
const LONG_WALK: usize = 4000;
const OPENING_ROUNDS: usize = 200;
/// Opening a whole cipher would go on for long, and ends where the shares meet.
const OPENING_STEPS: u64 = 2_000_000;
const REDUCTIONS_PER_STEP: u64 = 4;

/// The XOR of some members of an observation.
#[derive(Debug, Clone)]
pub(super) struct Row {
    pub sum: Sum,
    /// The positions of those members, as atoms. Empty where nobody asks.
    pub origin: Sum,
}

impl Row {
    fn untracked(sum: Sum) -> Self {
        Self { sum, origin: Sum::default() }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> + '_ {
        self.origin.atoms().map(Atom::index)
    }

    pub fn add(&mut self, other: &Row) {
        self.sum.add(&other.sum);
        self.origin.add(&other.origin);
    }
}

#[derive(Debug, Clone)]
pub(super) struct Rows(pub Vec<Row>);

impl Rows {
    pub fn untracked(store: &Store, members: &[Expr]) -> Self {
        Self(members.iter().map(|&member| Row::untracked(store.sum(member).clone())).collect())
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

    pub fn unmasked<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = &'a Row> {
        self.0.iter().filter(|row| store.has_secret(&row.sum) && !store.has_mask(&row.sum))
    }

    pub fn meet(&self, store: &Store, goal: Goal) -> bool {
        match goal {
            Goal::NoSecret => !self.0.iter().any(|row| store.has_secret(&row.sum)),
            Goal::AtMost(accepts) => {
                let cone = store.cone(&self.atoms().sift(&store.secret_holders));
                let variables = cone.atoms().filter_map(|atom| store.as_variable(atom));
                accepts(
                    &variables.filter(|variable| variable.role == Role::Secret).collect::<Vec<Variable>>(),
                )
            }
        }
    }

    fn is_hopeless(&self, store: &Store, goal: Goal) -> bool {
        matches!(goal, Goal::NoSecret) && self.unmasked(store).next().is_some()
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
        while !self.meet(store, goal) {
            if self.is_hopeless(store, goal) {
                return false;
            }
            store.spend(self.weight());
            let present = self.atoms();
            let walks = [0, SHORT_WALK, LONG_WALK].into_iter().filter(|&walk| walk <= longest_walk);
            match walks.map(|walk| free_masks(store, &present, walk)).find(|free| !free.is_empty()) {
                Some(free) => self.drop_masked_by(&free),
                None => return false,
            }
        }
        true
    }

    /// Drops the rows that are uniform whatever the others are.
    pub fn drop_uniform(&mut self, store: &Store) {
        loop {
            match free_masks(store, &self.atoms(), usize::MAX) {
                free if free.is_empty() => return,
                free => self.drop_masked_by(&free),
            }
        }
    }

    fn drop_masked_by(&mut self, free: &Sum) {
        let mut pivots: Vec<(Atom, Row)> = Vec::new();
        for mut row in std::mem::take(&mut self.0) {
            while !row.sum.is_empty() {
                let Some(mask) = row.sum.newest_common(free) else {
                    self.0.push(row);
                    break;
                };
                match pivots.binary_search_by_key(&mask, |(pivot, _)| *pivot) {
                    Ok(at) => row.add(&pivots[at].1),
                    Err(at) => {
                        pivots.insert(at, (mask, row));
                        break;
                    }
                }
            }
        }
    }

    /// Drops the rows that are the XOR of others, and keeps the rest as they are. Returns the steps taken.
    fn drop_dependent(&mut self) -> u64 {
        let (mut echelon, mut steps): (Vec<Sum>, u64) = (Vec::new(), 0);
        self.0.retain(|row| {
            let mut rest = row.sum.clone();
            while !rest.is_empty() {
                steps += rest.weight();
                match echelon.binary_search_by_key(&rest.newest(), Sum::newest) {
                    Ok(at) => rest.add(&echelon[at]),
                    Err(at) => {
                        echelon.insert(at, rest);
                        return true;
                    }
                }
            }
            false
        });
        steps
    }

    /// The same span in reduced echelon form, where no row mixes masked atoms that could be kept apart.
    pub fn reduced(self, store: &Store) -> Self {
        let mut reduced: Vec<(Option<Atom>, Row)> = Vec::new();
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
        let mut steps = 0;
        for _ in 0..OPENING_ROUNDS {
            if self.eliminate_briefly(store, goal) {
                return true;
            }
            steps += self.weight();
            if steps > OPENING_STEPS || self.is_hopeless(store, goal) || !self.open_deepest(store) {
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
        self.0.iter_mut().for_each(|row| row.sum = row.sum.without(&opened));
        let mut operands: Vec<Expr> =
            opened.atoms().flat_map(|atom| store.node(atom).operands()).copied().collect();
        operands.sort_unstable();
        operands.dedup();
        self.0.extend(Self::untracked(store, &operands).0);
        true
    }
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
