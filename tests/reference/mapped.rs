//! XORs as a mapper builds them for a library that has none.

use fastrand::Rng;

use crate::circuit::{Circuit, Signal};
use crate::draft::Draft;

impl Circuit {
    /// The style changes with the number of cells, so that one circuit has many.
    pub fn mapped_xor(&mut self, a: Signal, b: Signal) -> Signal {
        let style = (self.cells.len() + self.cells.len() / 5) % 6;
        let mut gate = |name, pins: &[Signal]| self.gate(name, pins);
        match style {
            0 => {
                let shared = gate("$_NAND_", &[a, b]);
                let halves = [a, b].map(|input| gate("$_NAND_", &[input, shared]));
                gate("$_NAND_", &halves)
            }
            1 => {
                let neither = gate("$_NOR_", &[a, b]);
                gate("$_AOI3_", &[a, b, neither])
            }
            2 => {
                let [not_a, not_b] = [a, b].map(|input| gate("$_NOT_", &[input]));
                gate("$_OAI4_", &[a, not_b, not_a, b])
            }
            3 => {
                let halves = [[a, b], [b, a]].map(|pins| gate("$_ANDNOT_", &pins));
                gate("$_OR_", &halves)
            }
            4 => {
                let (only_b, not_b) = (gate("$_ANDNOT_", &[b, a]), gate("$_NAND_", &[a, b]));
                gate("$_MUX_", &[only_b, not_b, a])
            }
            _ => {
                let (either, both) = (gate("$_OR_", &[a, b]), gate("$_AND_", &[a, b]));
                gate("$_ANDNOT_", &[either, both])
            }
        }
    }
}

impl Draft {
    /// Adds the XOR of a few signals and products, and mostly stores it.
    pub fn mapped_sum(&mut self, rng: &mut Rng) {
        let mut sum = self.scattered(rng, 1)[0];
        for _ in 0..rng.usize(1..=3) {
            let factors = self.scattered(rng, 2);
            let term = if rng.bool() { factors[0] } else { self.circuit.gate("$_AND_", &factors) };
            sum = self.circuit.mapped_xor(sum, term);
        }
        if rng.usize(..3) > 0 {
            self.delay(&[sum]);
        }
    }
}
