//! Masked gadgets on the sharings of a draft, with their registers and masks chosen at random.

use fastrand::Rng;

use crate::circuit::{Kind, Role, Signal, Word};
use crate::draft::Draft;

/// Deals out mask bits, each once until they run out.
struct Masks {
    bits: Word,
    width: usize,
}

impl Masks {
    fn next(&mut self) -> Word {
        let word = self.bits.iter().copied().cycle().take(self.width).collect();
        let used = self.width % self.bits.len();
        self.bits.rotate_left(used);
        word
    }
}

impl Draft {
    /// Adds a gadget, and its result as a new sharing.
    pub fn gadget(&mut self, rng: &mut Rng) {
        let [a, b, c] = std::array::from_fn(|_| self.sharings[rng.usize(..self.sharings.len())].clone());
        let mut bits = self.bits_labelled(|role| role == Role::Mask);
        if bits.is_empty() {
            bits.clone_from(&c[0]);
        }
        let start = rng.usize(..bits.len());
        bits.rotate_left(start);
        let masks = &mut Masks { bits, width: a[0].len() };
        let registered = rng.usize(..3) > 0;
        let arithmetic = !self.gate_level && (self.circuit.labels[0].arithmetic || rng.usize(..8) == 0);
        let result = match rng.usize(..10) {
            0..=4 if arithmetic => self.arithmetic(rng, &a, &b, &masks.next()),
            0 => a.iter().zip(&b).map(|(a, b)| self.bitwise("$xor", a, b)).collect(),
            1 => self.refresh(&a, masks),
            2 | 3 => self.domain_oriented_and(&a, &b, masks, registered),
            4 => self.isw_and(&a, &b, masks, registered),
            5 | 6 => self.toffoli(&a, &b, &c, registered),
            7 if a.len() == 3 => self.threshold_and(&a, &b),
            7 => self.private_circuit_and(&a, &b, masks),
            _ => a.iter().map(|share| self.delay(share)).collect(),
        };
        let result =
            if rng.usize(..3) == 0 { result.iter().map(|share| self.delay(share)).collect() } else { result };
        self.sharings.push(result);
    }

    /// A step of a cipher: `target` with `a` added, or with the product of `a` and `b`, or refreshed.
    pub fn update(&mut self, rng: &mut Rng, target: &[Word], a: &[Word], b: &[Word]) -> Vec<Word> {
        let mut bits = self.bits_labelled(|role| role == Role::Mask);
        let kind = rng.usize(..if bits.is_empty() { 4 } else { 9 });
        rng.shuffle(&mut bits);
        let masks = &mut Masks { bits, width: 1 };
        let term = match kind {
            0 => a.to_vec(),
            1..=3 => return self.toffoli(a, b, target, false),
            4 => return self.refresh(target, masks),
            5 => self.isw_and(a, b, masks, false),
            6 => self.private_circuit_and(a, b, masks),
            7 => self.domain_oriented_and(a, b, masks, false),
            _ => return self.domain_oriented_and(target, a, masks, true),
        };
        target.iter().zip(&term).map(|(share, term)| self.bitwise("$xor", share, term)).collect()
    }

    fn xor_stored(&mut self, left: &[Signal], right: &[Signal], registered: bool) -> Word {
        let sum = self.bitwise("$xor", left, right);
        if registered { self.delay(&sum) } else { sum }
    }

    fn sum(&mut self, terms: Vec<Word>) -> Word {
        terms.into_iter().reduce(|sum, term| self.bitwise("$xor", &sum, &term)).expect("a term")
    }

    fn refresh(&mut self, a: &[Word], masks: &mut Masks) -> Vec<Word> {
        let mut shares = a.to_vec();
        for index in 1..a.len() {
            let mask = masks.next();
            for index in [index, 0] {
                shares[index] = self.bitwise("$xor", &shares[index], &mask);
            }
        }
        shares
    }

    /// Sums for each share its own product and one term for each other share. `pair` gives the terms of
    /// shares `i` and `j`, where `i < j`.
    fn pairwise(
        &mut self,
        a: &[Word],
        b: &[Word],
        mut pair: impl FnMut(&mut Self, usize, usize) -> [Word; 2],
    ) -> Vec<Word> {
        let mut terms: Vec<Vec<Word>> =
            a.iter().zip(b).map(|(a, b)| vec![self.bitwise("$and", a, b)]).collect();
        for j in 0..a.len() {
            for i in 0..j {
                let [first, second] = pair(self, i, j);
                terms[i].push(first);
                terms[j].push(second);
            }
        }
        terms.into_iter().map(|terms| self.sum(terms)).collect()
    }

    fn domain_oriented_and(
        &mut self,
        a: &[Word],
        b: &[Word],
        masks: &mut Masks,
        registered: bool,
    ) -> Vec<Word> {
        self.pairwise(a, b, |draft, i, j| {
            let mask = masks.next();
            [(i, j), (j, i)].map(|(i, j)| {
                let product = draft.bitwise("$and", &a[i], &b[j]);
                draft.xor_stored(&product, &mask, registered)
            })
        })
    }

    fn isw_and(&mut self, a: &[Word], b: &[Word], masks: &mut Masks, registered: bool) -> Vec<Word> {
        self.pairwise(a, b, |draft, i, j| {
            let mask = masks.next();
            let sum = [(i, j), (j, i)].into_iter().fold(mask.clone(), |sum, (i, j)| {
                let product = draft.bitwise("$and", &a[i], &b[j]);
                draft.xor_stored(&sum, &product, registered)
            });
            [mask, sum]
        })
    }

    /// In the manner of HPC2: the other domain's share is masked before the product.
    fn private_circuit_and(&mut self, a: &[Word], b: &[Word], masks: &mut Masks) -> Vec<Word> {
        self.pairwise(a, b, |draft, i, j| {
            let mask = masks.next();
            [(i, j), (j, i)].map(|(i, j)| {
                let masked = draft.xor_stored(&b[j], &mask, true);
                let (product, correction) =
                    (draft.bitwise("$and", &a[i], &masked), draft.bitwise("$and", &a[i], &mask));
                let terms = vec![draft.delay(&product), draft.xor_stored(&correction, &mask, true)];
                draft.sum(terms)
            })
        })
    }

    /// `c ^ a & b` with no fresh mask: the shares of `c` hide the products.
    fn toffoli(&mut self, a: &[Word], b: &[Word], c: &[Word], registered: bool) -> Vec<Word> {
        let share = |(a, c): (&Word, &Word)| {
            b.iter().fold(c.clone(), |sum, b| {
                let product = self.bitwise("$and", a, b);
                self.xor_stored(&sum, &product, registered)
            })
        };
        a.iter().zip(c).map(share).collect()
    }

    /// Three shares, each of which misses one share of the inputs.
    fn threshold_and(&mut self, a: &[Word], b: &[Word]) -> Vec<Word> {
        let share = |i: usize| {
            let j = (i + 1) % 3;
            let products = [(i, i), (i, j), (j, i)].map(|(i, j)| self.bitwise("$and", &a[i], &b[j]));
            self.sum(products.to_vec())
        };
        (0..3).map(share).collect()
    }

    fn arithmetic(&mut self, rng: &mut Rng, a: &[Word], b: &[Word], mask: &[Signal]) -> Vec<Word> {
        let mut apply = |name, left: &[Signal], right: &[Signal]| {
            self.circuit.add(Kind::Operator(name), &[left, right], mask.len())
        };
        let mut shares = a.to_vec();
        match rng.usize(..3) {
            0 => shares = a.iter().zip(b).map(|(a, b)| apply("$add", a, b)).collect(),
            1 => (shares[0], shares[1]) = (apply("$add", &a[0], mask), apply("$sub", &a[1], mask)),
            // Half of Goubin's conversion: `(a0 ^ g) - g` is affine in `g`.
            _ => {
                let blind = apply("$xor", &a[1], mask);
                let blinded = apply("$xor", &a[0], &blind);
                shares[0] = apply("$sub", &blinded, &blind);
            }
        }
        shares
    }
}
