//! Takes masks out of the products in which they cancel.
//!
//! `a & (b ^ r) ^ a & r` does not depend on `r`, though no two of its products are equal. Flipping a mask
//! changes a sum of products by the XOR of the operands that stand opposite it. Where that *slope* is a
//! constant, the mask may be set to 0 in all operands, and is added once if the constant is 1. A sum of
//! products that no mask changes loses all its masks this way, and what is left is the plain value.
//!
//! That is an identity whatever the atoms stand for. It costs one sort of the masks in the operands.

use smallvec::SmallVec;

use super::{Atom, Expr, Rule, Store, Sum};

/// A stored value with more products than this is left as it is, until masks are renamed.
const FEW_PRODUCTS: usize = 8;
/// How far a look into nested products goes.
const DEEPER_ATOMS: usize = 400;

/// The masked atoms in operands whose slope is constant.
struct Inert {
    atoms: Sum,
    /// Those whose slope is 1.
    linear: Sum,
    /// No other masked atom is in an operand.
    are_all: bool,
}

impl Store {
    fn masked_products(&self, expr: Expr) -> impl Iterator<Item = (Atom, [Expr; 2])> {
        self.sum(expr).among(&self.mask_holders).filter_map(|atom| Some((atom, self.as_product(atom)?)))
    }

    fn inert(&self, expr: Expr) -> Option<Inert> {
        self.masked_products(expr).nth(1)?;
        // Each with the opposite operand, inverted once where the atom is in both.
        let mut slopes: SmallVec<[(Atom, Expr); 32]> = SmallVec::new();
        for (_, [a, b]) in self.masked_products(expr) {
            let masked = |operand| {
                self.sum(operand).among(&self.masks).chain(self.sum(operand).among(&self.mask_holders))
            };
            slopes.extend(masked(a).map(|atom| (atom, b.inverted_if(self.sum(b).contains(atom)))));
            slopes.extend(masked(b).map(|atom| (atom, a)));
        }
        slopes.sort_unstable();
        let (mut atoms, mut linear, mut active) = (Vec::new(), Vec::new(), Vec::new());
        for terms in slopes.chunk_by(|a, b| a.0 == b.0) {
            let runs = terms.iter().fold(0, |runs, (_, term)| runs ^ self.signature(*term));
            if (runs == 0 || runs == !0)
                && Sum::total(terms.iter().map(|(_, term)| self.sum(*term))).is_empty()
            {
                atoms.push(terms[0].0);
                linear.extend((runs != 0).then_some(terms[0].0));
            } else {
                active.push(terms[0].0);
            }
        }
        (!atoms.is_empty()).then_some(())?;
        // A mask that stays inside a deeper product is not freed. Moving it would only make a share that is
        // added differ from its copy in an operand, and one name could no longer serve both.
        let deeper: Sum = active.iter().copied().filter(|&atom| self.mask_holders.has(atom)).collect();
        let inside = self.masked_cone(&deeper, 0, DEEPER_ATOMS).unwrap_or_default();
        let [atoms, linear] =
            [atoms, linear].map(|atoms| atoms.into_iter().collect::<Sum>().without(&inside));
        (!atoms.is_empty()).then_some(Inert { atoms, linear, are_all: active.is_empty() })
    }

    fn without_inert(&mut self, expr: Expr, Inert { atoms, linear, .. }: Inert) -> Expr {
        let mut terms = vec![expr, self.expr_of(linear)];
        for (product, operands) in self.masked_products(expr).collect::<Vec<_>>() {
            let [a, b] = operands.map(|operand| match self.sum(operand).newest_common(&atoms) {
                Some(_) => self.expr_of(self.sum(operand).without(&atoms)),
                None => operand,
            });
            if [a, b] != operands {
                terms.extend([self.alone(product), self.and(a, b)]);
            }
        }
        let normal = self.total(&terms);
        self.count(Rule::Cancelled, 1);
        assert_eq!(self.signature(normal), self.signature(expr), "a normal form is another function");
        normal
    }

    /// The same function, without the masks that cancel among its products.
    pub(super) fn normalised(&mut self, expr: Expr) -> Expr {
        self.inert(expr).map_or(expr, |inert| self.without_inert(expr, inert))
    }

    /// As [`Self::normalised`], but only where that frees a mask to hide the value, or ends all products.
    /// Otherwise whole shares make better operands, since a proof may show those to the observer.
    pub fn simplified(&mut self, expr: Expr) -> Expr {
        if self.masked_products(expr).nth(FEW_PRODUCTS).is_some() {
            return expr;
        }
        let is_useful = |inert: &Inert| inert.are_all || inert.atoms.newest_common(self.sum(expr)).is_some();
        self.inert(expr).filter(is_useful).map_or(expr, |inert| self.without_inert(expr, inert))
    }
}
