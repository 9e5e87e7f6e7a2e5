//! Puts other expressions in the place of variables.
//!
//! Each atom that holds one is applied anew to the images of its operands, so the result is the exact composition. Only
//! atoms as new as the variables are looked at, which keeps it cheap for masks that were just drawn.

use hashbrown::{HashMap, HashSet};

use super::names::NEVER;
use super::{Atom, Expr, Store, Sum, Variable};

impl Store {
    /// In order, the atoms from `oldest` on that are in `roots`, or inside their atoms and plain names.
    fn atoms_from(&self, roots: &[Expr], oldest: Atom) -> Vec<Atom> {
        let (mut atoms, mut seen, mut stack) = (HashSet::new(), HashSet::new(), roots.to_vec());
        while let Some(expr) = stack.pop() {
            if self.sum(expr).newest() >= Some(oldest) && seen.insert(expr.plain()) {
                let new = self.sum(expr).atoms().filter(|&atom| atom >= oldest && atoms.insert(atom));
                stack.extend(new.filter(|&atom| !self.masks.has(atom)).flat_map(|atom| self.parts(atom)));
            }
        }
        let mut atoms = Vec::from_iter(atoms);
        atoms.sort_unstable();
        atoms
    }

    /// The user's variables among the same atoms, oldest first.
    pub fn variables_from(&self, roots: &[Expr], oldest: Atom) -> Vec<Variable> {
        let variables = self.atoms_from(roots, oldest).into_iter().filter_map(|atom| self.as_variable(atom));
        variables.filter(|variable| !variable.is_name()).collect()
    }

    /// Whether a name for a mask is among the same atoms. Its definition may hold any older variable.
    pub fn has_mask_names_from(&self, roots: &[Expr], oldest: Atom) -> bool {
        let is_name =
            |atom: Atom| self.masks.has(atom) && self.as_variable(atom).is_some_and(Variable::is_name);
        self.epoch() > 0 && self.atoms_from(roots, oldest).into_iter().any(is_name)
    }

    /// The variable that the expression is, or is the inverse of.
    pub fn sole_variable(&self, expr: Expr) -> Option<Variable> {
        let sum = self.sum(expr);
        sum.newest().filter(|_| sum.len() == 1).and_then(|atom| self.as_variable(atom))
    }

    /// Whether a variable is independent of all names for masks.
    pub fn is_unnamed(&self, variable: Expr) -> bool {
        let is_free = |atom: Atom| self.names.since[atom.index()] == NEVER && !self.names.retired.has(atom);
        self.sum(variable).among(&self.masks).all(is_free)
    }

    /// The images of those `roots` that change, by their plain form. `image` is shown each variable from `oldest` on,
    /// and may refuse. It must leave alone the masks that are not [unnamed](Self::is_unnamed).
    pub fn replaced(
        &mut self,
        roots: &[Expr],
        oldest: Atom,
        image: impl FnMut(&mut Self, Variable, Expr) -> Option<Expr>,
    ) -> Option<HashMap<Expr, Expr>> {
        self.rebuilt(roots, oldest, &HashMap::new(), image)
    }

    /// The same, where each of the `pivots` gives way to a sum of older atoms.
    pub(super) fn rebuilt(
        &mut self,
        roots: &[Expr],
        oldest: Atom,
        pivots: &HashMap<Atom, Expr>,
        mut image: impl FnMut(&mut Self, Variable, Expr) -> Option<Expr>,
    ) -> Option<HashMap<Expr, Expr>> {
        let (mut atoms, mut sums) = (HashMap::<Atom, Expr>::new(), HashMap::<Expr, Expr>::new());
        let mut of_sum = |store: &mut Self, atoms: &HashMap<Atom, Expr>, expr: Expr| {
            if store.sum(expr).newest() < Some(oldest) {
                return expr;
            }
            *sums.entry(expr).or_insert_with(|| {
                let changed: Sum = store.sum(expr).atoms().filter(|atom| atoms.contains_key(atom)).collect();
                if changed.is_empty() {
                    return expr;
                }
                let mut terms = Vec::from_iter(changed.atoms().map(|atom| atoms[&atom]));
                terms.push(store.expr_of(store.sum(expr).without(&changed)));
                let total = store.total(&terms);
                store.folded_on_path(total)
            })
        };
        for atom in self.atoms_from(&Vec::from_iter(roots.iter().chain(pivots.values()).copied()), oldest) {
            (!self.is_halted()).then_some(())?;
            let (old, parts) = (self.alone(atom), Vec::from_iter(self.parts(atom)));
            let new = match self.as_variable(atom) {
                _ if pivots.contains_key(&atom) => {
                    of_sum(self, &atoms, pivots[&atom].plain()).inverted_if(pivots[&atom].is_inverted())
                }
                Some(variable) if !variable.is_name() => image(self, variable, old)?,
                _ if self.masks.has(atom) => old,
                name => match Vec::from_iter(parts.iter().map(|&part| of_sum(self, &atoms, part))) {
                    images if images == parts => old,
                    images if name.is_some() => images[0],
                    images => self.reapply(atom, &images),
                },
            };
            atoms.extend((new != old).then_some((atom, new)));
        }
        let images = roots.iter().map(|root| (root.plain(), of_sum(self, &atoms, root.plain())));
        Some(images.filter(|(root, image)| root != image).collect())
    }
}
