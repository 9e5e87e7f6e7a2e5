//! Decides whether the XOR of some shares is the same for all values of the masks.
//!
//! Each atom is split into its value under zero masks and what the masks add to that. The split is an identity, and the
//! XOR has no mask exactly if its second part is 0. It costs three products for each product of the cone.

use hashbrown::HashMap;

use super::{Atom, Constancy, Expr, Lanes, Node, Role, Store, Sum};

const SAMPLE_WORDS: usize = 4;
const SAMPLE_STREAM: u64 = 5 << 48;

impl Store {
    /// `Constant` where no mask changes any of `exprs`.
    pub fn constancy_in_masks(&mut self, exprs: &[Expr], effort: u64) -> Constancy {
        if exprs.iter().any(|&expr| self.is_ranged(self.sum(expr))) {
            return self.constancy_in_ranged_masks(exprs, effort);
        }
        let exprs: Vec<Expr> = exprs.iter().copied().filter(|&expr| self.has_mask(self.sum(expr))).collect();
        if exprs.iter().any(|&expr| self.mask_signature(expr) != 0) {
            return Constancy::Varies;
        }
        // Samples treat names as independent, which they need not be.
        let is_named =
            |&expr: &Expr| self.has_plain_name(self.sum(expr)) || !self.is_coherent(self.sum(expr));
        if exprs.iter().any(is_named) {
            let current: Vec<Expr> = exprs.iter().map(|&expr| self.up_to_date(expr)).collect();
            let parts = self.masked_parts(&current);
            let is_constant = |part| matches!(self.constancy(part, effort), Constancy::Constant(_));
            let is_proved = parts.into_iter().all(is_constant);
            let is_coherent = current.iter().all(|&expr| self.is_coherent(self.sum(expr)));
            return if is_proved && is_coherent { Constancy::Constant(false) } else { Constancy::Undecided };
        }
        // The second half of the lanes repeats the first with other masks.
        let mut lanes = Lanes::new(2 * SAMPLE_WORDS);
        for &expr in &exprs {
            let words = lanes.evaluate(self, self.sum(expr), |variable, word| {
                variable.noise(
                    SAMPLE_STREAM
                        + if variable.role == Role::Mask { word } else { word % SAMPLE_WORDS } as u64,
                )
            });
            if words[..SAMPLE_WORDS] != words[SAMPLE_WORDS..] {
                return Constancy::Varies;
            }
        }
        for masked in self.masked_parts(&exprs) {
            match self.constancy(masked, effort) {
                Constancy::Constant(_) => {}
                other => return other,
            }
        }
        Constancy::Constant(false)
    }

    /// The expression with every mask at 0.
    pub fn under_zero_masks(&mut self, expr: Expr) -> Expr {
        let mut images: HashMap<Atom, Expr> = HashMap::new();
        let image = |store: &mut Store, images: &HashMap<Atom, Expr>, expr: Expr| {
            let masked = store.masked_part(store.sum(expr));
            let mut terms: Vec<Expr> = masked.atoms().filter_map(|atom| images.get(&atom).copied()).collect();
            terms.extend([expr, store.expr_of(masked)]);
            store.total(&terms)
        };
        let cone = self.masked_cone(self.sum(expr), 0, usize::MAX).unwrap_or_default();
        for atom in cone.sift(&self.mask_holders).atoms() {
            let operands = self.node(atom).operands().to_vec();
            let operands: Vec<Expr> =
                operands.into_iter().map(|operand| image(self, &images, operand)).collect();
            images.insert(atom, self.reapply(atom, &operands));
        }
        image(self, &images, expr)
    }

    /// For each expression, what the masks add to its value under zero masks.
    ///
    /// Products are multiplied out over the two parts. In a two-share gadget the shares' masked parts are then
    /// the same sums, round after round, and cancel without any search.
    fn masked_parts(&mut self, exprs: &[Expr]) -> Vec<Expr> {
        let cone = self.cone(&Sum::union(exprs.iter().map(|&expr| self.sum(expr))));
        let mut atoms: HashMap<Atom, [Expr; 2]> = HashMap::new();
        let mut sums: HashMap<Expr, [Expr; 2]> = HashMap::new();
        for atom in cone.atoms() {
            let (node, alone) = (self.node(atom).clone(), self.alone(atom));
            let operands: Vec<[Expr; 2]> =
                node.operands().iter().map(|&operand| self.split_sum(operand, &atoms, &mut sums)).collect();
            let parts = match (node, &operands[..]) {
                _ if !self.has_mask(self.sum(alone)) => [alone, Expr::ZERO],
                (Node::And(_), &[[a, masked_a], [b, masked_b]]) => {
                    let products =
                        [(a, masked_b), (masked_a, b), (masked_a, masked_b)].map(|(x, y)| self.and(x, y));
                    [self.and(a, b), self.pick(0b111, &products)]
                }
                (Node::Table { .. } | Node::Match { .. } | Node::Output { .. }, _) => {
                    let inputs: Vec<Expr> =
                        operands.iter().map(|&[plain, masked]| self.xor(plain, masked)).collect();
                    let whole = self.reapply(atom, &inputs);
                    let plain =
                        self.reapply(atom, &operands.iter().map(|parts| parts[0]).collect::<Vec<_>>());
                    [plain, self.xor(plain, whole)]
                }
                _ => [Expr::ZERO, alone],
            };
            atoms.insert(atom, parts);
        }
        exprs.iter().map(|&expr| self.split_sum(expr, &atoms, &mut sums)[1]).collect()
    }

    fn split_sum(
        &mut self,
        expr: Expr,
        atoms: &HashMap<Atom, [Expr; 2]>,
        sums: &mut HashMap<Expr, [Expr; 2]>,
    ) -> [Expr; 2] {
        *sums.entry(expr).or_insert_with(|| {
            [0, 1].map(|part| {
                let terms: Vec<Expr> = self.sum(expr).atoms().map(|atom| atoms[&atom][part]).collect();
                self.total(&terms)
            })
        })
    }
}
