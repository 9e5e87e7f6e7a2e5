//! However its XORs are built, a function gets the form that it has with XOR gates.

use fastrand::Rng;

use crate::base::bits::counting_word;
use crate::expr::{Expr, Role, Store, Variable};
use crate::sim::logic::Opcode;
use crate::sim::residual::{Residual, Settled};

/// Builds gates, with each XOR in a random style.
struct Mapper {
    store: Store,
    residual: Residual,
    rng: Rng,
}

/// A signal and its inverse, which mappers often build apart.
type Rails = [Settled; 2];

fn not(value: Settled) -> Settled {
    value.inverted_if(true)
}

impl Mapper {
    fn new(seed: u64) -> Self {
        Self { store: Store::new(), residual: Residual::default(), rng: Rng::with_seed(seed) }
    }

    fn variable(&mut self, bit: usize) -> Expr {
        self.store.variable(Variable { role: Role::Mask, label: 0, bit: bit as u32, concrete: false })
    }

    fn input(&mut self, bit: usize) -> Rails {
        let value = Settled::of(self.variable(bit));
        [value, not(value)]
    }

    fn gate(&mut self, kind: Opcode, inputs: [Settled; 3]) -> Settled {
        Settled::fold(kind, inputs).unwrap_or_else(|| self.residual.gate(kind, inputs, None))
    }

    fn nand(&mut self, a: Settled, b: Settled) -> Settled {
        not(self.gate(Opcode::And, [a, b, Settled::default()]))
    }

    fn and(&mut self, [a, not_a]: Rails, [b, not_b]: Rails) -> Rails {
        [not(self.nand(a, b)), self.nand(not(not_a), not(not_b))]
    }

    fn one_xor(&mut self, [a, not_a]: Rails, [b, not_b]: Rails) -> Settled {
        let (left, right) = match self.rng.usize(..4) {
            0 => return self.gate(Opcode::Mux, [a, b, not_b]),
            1 => (self.nand(a, not_b), self.nand(not_a, b)),
            2 => {
                let (both, neither) = (self.nand(a, b), self.nand(not_a, not_b));
                return not(self.nand(both, neither));
            }
            _ => {
                let shared = self.nand(a, b);
                (self.nand(a, shared), self.nand(b, shared))
            }
        };
        self.nand(left, right)
    }

    fn xor(&mut self, a: Rails, b: Rails) -> Rails {
        let sum = self.one_xor(a, b);
        [sum, if self.rng.bool() { not(sum) } else { self.one_xor(a, [b[1], b[0]]) }]
    }

    /// In a random tree.
    fn total(&mut self, mut terms: Vec<Rails>) -> Rails {
        while terms.len() > 1 {
            self.rng.shuffle(&mut terms);
            let (a, b) = (terms.swap_remove(0), terms.swap_remove(0));
            terms.push(self.xor(a, b));
        }
        terms[0]
    }

    fn sum_of(&mut self, bits: impl Iterator<Item = usize>) -> Rails {
        let terms = bits.map(|bit| self.input(bit)).collect();
        self.total(terms)
    }

    fn expr(&mut self, value: Settled) -> Expr {
        self.residual.expr(&mut self.store, value)
    }

    /// Asserts that `mask` stands in the sum and in none of its products, and returns their greatest depth.
    fn depth_beside(&mut self, value: Settled, mask: usize) -> u32 {
        let (expr, mask) = (self.expr(value), self.variable(mask));
        let rest = self.store.xor(expr, mask);
        assert!(!self.store.cone(self.store.sum(rest)).atoms().any(|atom| self.store.alone(atom) == mask));
        self.store.sum(rest).atoms().map(|atom| self.store.depth(atom)).max().unwrap_or(0)
    }
}

#[test]
fn a_parity_has_no_product() {
    for seed in 0..200 {
        let mut mapper = Mapper::new(seed);
        let width = mapper.rng.usize(2..100);
        let [parity, _] = mapper.sum_of(0..width);
        let variables: Vec<Expr> = (0..width).map(|bit| mapper.variable(bit)).collect();
        assert_eq!(mapper.expr(parity), mapper.store.total(&variables), "seed {seed}");
    }
}

#[test]
fn a_masked_sum_of_products_is_quadratic_with_the_mask_outside() {
    const MASK: usize = 99;
    for seed in 0..300 {
        let mut mapper = Mapper::new(seed);
        let mut terms = vec![mapper.input(MASK)];
        for _ in 0..mapper.rng.usize(1..10) {
            let [a, b] = [0..8, 8..16].map(|bits| {
                let width = mapper.rng.usize(1..=4);
                let chosen = mapper.rng.choose_multiple(bits, width);
                mapper.sum_of(chosen.into_iter())
            });
            terms.push(mapper.and(a, b));
        }
        let [sum, _] = mapper.total(terms);
        assert!(mapper.depth_beside(sum, MASK) <= 1, "seed {seed}");
    }
}

#[test]
fn a_mask_stays_outside_logic_of_a_high_degree() {
    for seed in 0..100 {
        let mut mapper = Mapper::new(seed);
        let (mut deep, degree) = (mapper.input(0), mapper.rng.usize(3..12));
        for bit in 1..degree {
            let (factor, term) = (mapper.input(2 * bit), mapper.input(2 * bit + 1));
            let product = mapper.and(deep, factor);
            let sum = mapper.one_xor([product[0], not(product[0])], term);
            deep = [sum, not(sum)];
        }
        assert_eq!(mapper.depth_beside(deep[0], 2 * degree - 1), degree as u32 - 1, "seed {seed}");
    }
}

#[test]
fn any_gate_keeps_its_truth_table() {
    for seed in 0..500 {
        let mut mapper = Mapper::new(seed);
        let inputs = mapper.rng.usize(2..=6);
        let mut wires: Vec<(Settled, u64)> =
            (0..inputs).map(|bit| (mapper.input(bit)[0], counting_word(bit, 0))).collect();
        while wires.len() < 40 {
            let kind =
                [Opcode::And, Opcode::And, Opcode::And, Opcode::Xor, Opcode::Mux][mapper.rng.usize(..5)];
            let mut pins = [(Settled::default(), 0); 3];
            for pin in &mut pins[..kind.arity()] {
                let (value, table) = wires[mapper.rng.usize(wires.len().saturating_sub(8)..wires.len())];
                *pin = if mapper.rng.bool() { (not(value), !table) } else { (value, table) };
            }
            wires.push((mapper.gate(kind, pins.map(|pin| pin.0)), kind.apply(pins.map(|pin| pin.1))));
        }
        for (value, table) in wires.into_iter().rev() {
            let expr = mapper.expr(value);
            let mut lanes = crate::expr::Lanes::new(1);
            let store = &mapper.store;
            let found =
                lanes.evaluate(store, store.sum(expr), |variable, _| counting_word(variable.bit as usize, 0));
            assert_eq!(found[0] ^ u64::from(expr.is_inverted()).wrapping_neg(), table, "seed {seed}");
        }
    }
}
