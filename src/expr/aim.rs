//! Samples that are aimed at a wide AND, which random ones would never make true.
//!
//! The masks that stand linearly in its inputs are solved for. A sample only ever shows that an expression varies, so a
//! miss costs nothing but one evaluation of its cone.

use hashbrown::HashMap;

use super::{Atom, Echelon, Expr, Lanes, Node, Role, Store, Sum, Variable};

const STREAM: u64 = 7 << 48;
const MOST_ATOMS: usize = 4000;
const MOST_MATCHES: usize = 3;

impl Store {
    /// `true` shows that `expr`, which must be coherent, is not always 0.
    pub(super) fn is_hit_by_aiming(&self, expr: Expr) -> bool {
        let cone = self.masked_cone(self.sum(expr), 0, MOST_ATOMS).unwrap_or_default();
        let matches = cone.atoms().filter_map(|atom| match self.node(atom) {
            Node::Match { pattern, inputs } => Some((*pattern, inputs)),
            _ => None,
        });
        matches.take(MOST_MATCHES).any(|(pattern, inputs)| {
            let flips = self.flips_towards(pattern, inputs);
            let assign = |variable, _| start(variable) ^ flips.get(&variable).unwrap_or(&0);
            Lanes::new(1).evaluate(self, self.sum(expr), assign)[0]
                != u64::from(expr.is_inverted()).wrapping_neg()
        })
    }

    /// The lanes in which to flip masks that are in none of the inputs' products, so that they match if they can.
    fn flips_towards(&self, pattern: u32, inputs: &[Expr]) -> HashMap<Variable, u64> {
        let holders = Sum::union(inputs.iter().map(|&input| self.sum(input))).sift(&self.mask_holders);
        let inside = self.masked_cone(&holders, 0, usize::MAX).unwrap_or_default();
        let (mut lanes, mut rows) = (Lanes::new(1), Echelon::default());
        for (at, &input) in inputs.iter().enumerate() {
            let value = lanes.evaluate(self, self.sum(input), |variable, _| start(variable))[0];
            let misses = value ^ u64::from(pattern >> at & 1).wrapping_neg();
            rows.insert((self.sum(input).sift(&self.masks).without(&inside), misses));
        }
        // Back substitution: each row's newest mask makes up for its misses and for the older flips.
        let mut flips: HashMap<Atom, u64> = HashMap::new();
        for (masks, misses) in rows.rows() {
            let flip =
                masks.atoms().filter_map(|mask| flips.get(&mask)).fold(*misses, |all, flip| all ^ flip);
            flips.extend(masks.newest().map(|pivot| (pivot, flip)));
        }
        flips.into_iter().filter_map(|(mask, flip)| Some((self.as_variable(mask)?, flip))).collect()
    }
}

/// Random masks, under the secrets and publics of the concrete run.
fn start(variable: Variable) -> u64 {
    if variable.role == Role::Mask {
        variable.noise(STREAM)
    } else {
        u64::from(variable.concrete).wrapping_neg()
    }
}
