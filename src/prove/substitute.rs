//! Invertible changes of mask variables, also inside products.
//!
//! A cone is copied from the bottom up. Where an operand has a mask `r` that no copied atom holds yet, the
//! operand `r ^ rest` becomes the new `r`, and every later `r` becomes `r ^ rest`. The joint distribution of
//! the rows stays the same, and what only `rest` needed drops out of the cone.
//!
//! Each sum takes all earlier changes, so the cost is quadratic in the cone. A budget of steps bounds it.

use hashbrown::HashMap;

use super::{Combination, Rows};
use crate::expr::{Atom, Echelon, Expr, Role, Store, Sum, Variable};

/// The label of variables that stand for a sum without masks.
const ABSTRACT: u32 = u32::MAX;
/// Changes of masks can make every sum as long as the whole cone.
const STEPS_PER_ATOM: u64 = 10_000;

/// The sums of the first store that new variables stand for.
pub(super) type StandIns = HashMap<Variable, Sum>;

/// What becomes of the parts that have no mask.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlainParts {
    Keep,
    /// Each becomes a new variable that takes any value. That cuts off the earlier rounds of a cipher, and
    /// can prove but never refute. Masked atoms up to this age are treated likewise, as secrets.
    Abstract(u32),
}

/// Ages that cut the cone of `rows` below its last layer of products, and below the one before.
pub(super) fn horizons(store: &Store, rows: &Rows) -> Vec<u32> {
    let (mut layer, mut horizons) = (rows.atoms().sift(&store.mask_holders), Vec::new());
    for _ in 0..2 {
        layer = store.operand_atoms(layer.atoms()).sift(&store.mask_holders);
        horizons.extend(layer.atoms().map(|atom| store.age(atom)).max());
    }
    horizons.dedup();
    horizons
}

struct Copier<'a> {
    from: &'a Store,
    to: Store,
    unmasked: PlainParts,
    atoms: HashMap<Atom, Expr>,
    operands: HashMap<Expr, Expr>,
    /// The masks that a copied atom holds.
    committed: Sum,
    /// In order: a mask, and what is added wherever it occurs.
    changes: Vec<(Atom, Expr)>,
    /// Sums without masks, each with its stand-in. The public ones, then those with secrets.
    abstracted: [Echelon<(Sum, Sum)>; 2],
    stand_ins: StandIns,
    /// What is left of the budget.
    steps: u64,
}

/// The same joint distribution in a store of its own. `None` where the cone has more than `limit` atoms, or takes
/// too long for so many, and where the rows are not coherent.
pub(super) fn substitute(
    store: &Store,
    rows: &Rows,
    unmasked: PlainParts,
    limit: usize,
) -> Option<(Store, Rows, StandIns)> {
    store.is_coherent(&rows.atoms()).then_some(())?;
    let cone = match unmasked {
        PlainParts::Keep => store.cone_within(&rows.atoms(), limit)?,
        PlainParts::Abstract(horizon) => store.masked_cone(&rows.atoms(), horizon, limit)?,
    };
    let mut copier = Copier {
        from: store,
        to: store.scratch(),
        unmasked,
        atoms: HashMap::new(),
        operands: HashMap::new(),
        committed: Sum::default(),
        changes: Vec::new(),
        abstracted: Default::default(),
        stand_ins: StandIns::new(),
        steps: STEPS_PER_ATOM.saturating_mul(limit as u64),
    };
    cone.atoms().try_for_each(|atom| copier.copy_atom(atom))?;
    let rows = rows.0.iter().map(|row| {
        let copy = copier.copy_sum(&row.sum)?;
        Some(Combination { sum: copier.to.sum(copy).clone(), origin: row.origin.clone() })
    });
    let rows = Rows(rows.collect::<Option<_>>()?);
    Some((copier.to, rows, copier.stand_ins))
}

impl Copier<'_> {
    fn copy_atom(&mut self, atom: Atom) -> Option<()> {
        let operands = self.from.node(atom).operands().iter().map(|&operand| self.copy_operand(operand));
        let operands: Vec<Expr> = operands.collect::<Option<_>>()?;
        let copy = self.to.apply(self.from, atom, &operands);
        assert!(!copy.is_inverted(), "every atom is 0 where all variables are, and so is every copy");
        self.atoms.insert(atom, copy);
        Some(())
    }

    /// The copy holds only committed masks, so no later change touches it.
    fn copy_operand(&mut self, operand: Expr) -> Option<Expr> {
        if let Some(&copy) = self.operands.get(&operand) {
            return Some(copy);
        }
        let mut copy = self.copy_sum(self.from.sum(operand))?;
        copy = self.to.simplified(copy);
        if let Some(mask) = self.to.sum(copy).sift(&self.to.masks).without(&self.committed).newest() {
            let alone = self.to.alone(mask);
            let rest = self.to.xor(copy, alone);
            self.changes.push((mask, rest));
            self.committed.add(&Sum::of(mask));
            copy = alone;
        }
        self.operands.insert(operand, copy);
        Some(copy)
    }

    /// Products in `atoms` are copies already; variables are still the old ones, and take the changes here.
    fn copy_sum(&mut self, sum: &Sum) -> Option<Expr> {
        let (copied, settled) = match self.unmasked {
            PlainParts::Keep => (sum.clone(), Expr::ZERO),
            PlainParts::Abstract(horizon) => {
                let masked = self.from.masked_after(sum, horizon);
                let stand_in = self.stand_in(sum.without(&masked));
                (masked, stand_in)
            }
        };
        let [mut changing, fixed] = [true, false].map(|variables| {
            let atoms = copied.atoms().filter(|&atom| self.from.as_variable(atom).is_some() == variables);
            Sum::total(atoms.map(|atom| self.to.sum(self.atoms[&atom])))
        });
        let mut steps = (copied.len() + self.changes.len()) as u64 + fixed.weight();
        // `rest` is written in the variables after the earlier changes, so the changes apply in order.
        for &(mask, rest) in &self.changes {
            if changing.contains(mask) {
                changing.add(self.to.sum(rest));
                steps += changing.weight();
            }
        }
        self.steps = self.steps.checked_sub(steps).filter(|_| !self.from.is_halted())?;
        let total = self.to.expr_of(changing.xor(&fixed));
        Some(self.to.xor(total, settled))
    }

    /// An XOR of earlier stand-ins where that is possible, else one new variable.
    fn stand_in(&mut self, whole: Sum) -> Expr {
        let is_secret = self.from.has_secret(&whole) || self.from.has_mask(&whole);
        let (known, mut row) =
            (&mut self.abstracted[usize::from(is_secret)], (whole.clone(), Sum::default()));
        let Some(lead) = known.reduce(&mut row) else { return self.to.expr_of(row.1) };
        let role = if is_secret { Role::Secret } else { Role::Public };
        let variable = Variable { role, label: ABSTRACT, bit: known.rows().len() as u32, concrete: false };
        let new = self.to.variable(variable);
        self.stand_ins.insert(variable, whole);
        known.hold(lead, (row.0, row.1.xor(self.to.sum(new))));
        new
    }
}
