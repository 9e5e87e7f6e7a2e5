//! The algebraic degree of a residual gate in its sources, by simulation.
//!
//! Each source is given a random affine function of six variables, whose truth table is one word. A gate then has
//! at most its true degree in those six, and nearly always exactly that in one of several such trials.

use crate::base::bits::counting_word;
use crate::expr::{Expr, noise};
use crate::sim::residual::{ResidualCircuit, Settled, Term};

/// Five or more, or nothing could be seen: a wide AND looks constant.
pub(super) const UNKNOWN: u8 = 5;
const TRIALS: usize = 8;
const DIMENSIONS: usize = 6;

type TrialTables = [u64; TRIALS];

/// By degree, the positions in a table of the terms that have it.
const TERMS: [u64; DIMENSIONS + 1] = {
    let (mut terms, mut term) = ([0; DIMENSIONS + 1], 0u32);
    while term < u64::BITS {
        terms[term.count_ones() as usize] |= 1 << term;
        term += 1;
    }
    terms
};

/// What the simulation shows of a signal.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// Equal for equal functions, and inverted for inverse ones.
    pub runs: u64,
    pub degree: u8,
}

#[derive(Default)]
pub(super) struct Degrees {
    /// By gate, one more than its place in `simulated`, or 0.
    places: Vec<u32>,
    simulated: Vec<(TrialTables, u8)>,
    stack: Vec<usize>,
}

impl Degrees {
    pub fn clear(&mut self) {
        self.places.clear();
        self.simulated.clear();
    }

    pub fn of(&mut self, circuit: &ResidualCircuit, value: Settled) -> Sample {
        if let Term::Gate(gate) = value.term()
            && self.place(gate).is_none()
        {
            self.simulate(circuit, gate);
        }
        let (table, degree) = match value.term() {
            Term::Literal => (0, 0),
            Term::Stored(expr) => (digest(source(expr)), 1),
            Term::Gate(gate) => {
                let (tables, degree) = self.simulated[self.places[gate] as usize - 1];
                (digest(tables), degree)
            }
        };
        Sample { runs: table ^ u64::from(value.is_inverted()).wrapping_neg(), degree }
    }

    fn place(&self, gate: usize) -> Option<usize> {
        self.places.get(gate)?.checked_sub(1).map(|place| place as usize)
    }

    /// `Err` names a gate that has to be simulated first.
    fn tables(&self, value: Settled) -> Result<TrialTables, usize> {
        let tables = match value.term() {
            Term::Literal => [0; TRIALS],
            Term::Stored(expr) => source(expr),
            Term::Gate(gate) => self.simulated[self.place(gate).ok_or(gate)?].0,
        };
        Ok(tables.map(|table| table ^ u64::from(value.is_inverted()).wrapping_neg()))
    }

    fn simulate(&mut self, circuit: &ResidualCircuit, mut gate: usize) {
        self.places.resize(circuit.len(), 0);
        loop {
            match self.evaluate(circuit, gate) {
                Ok(tables) => {
                    self.simulated.push((tables, degree(tables)));
                    self.places[gate] = self.simulated.len() as u32;
                    match self.stack.pop() {
                        Some(waiting) => gate = waiting,
                        None => return,
                    }
                }
                Err(input) => self.stack.push(std::mem::replace(&mut gate, input)),
            }
        }
    }

    fn evaluate(&self, circuit: &ResidualCircuit, gate: usize) -> Result<TrialTables, usize> {
        let ([a, b, c], kind) = (circuit.inputs(gate), circuit.kind(gate));
        let (a, b, c) = (self.tables(a)?, self.tables(b)?, self.tables(c)?);
        Ok(std::array::from_fn(|trial| kind.apply([a[trial], b[trial], c[trial]])))
    }
}

fn source(expr: Expr) -> TrialTables {
    noise(expr.0.into()).to_le_bytes().map(affine)
}

/// One word for all trials, which an inversion inverts.
fn digest(tables: TrialTables) -> u64 {
    let flip = (tables[0] & 1).wrapping_neg();
    let mix =
        |digest: u64, table: u64| (digest.rotate_left(29) ^ table ^ flip).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    tables.into_iter().fold(0, mix) << 1 ^ flip
}

/// The XOR of the variables that the low bits choose, and of the bit above them.
fn affine(choice: u8) -> u64 {
    let chosen = |bit: usize| u64::from(choice >> bit & 1).wrapping_neg();
    (0..DIMENSIONS).fold(chosen(DIMENSIONS), |table, bit| table ^ chosen(bit) & counting_word(bit, 0))
}

fn degree(mut tables: TrialTables) -> u8 {
    // The Möbius transform turns a truth table into the terms of its polynomial.
    for bit in 0..DIMENSIONS {
        tables = tables.map(|table| table ^ table << (1 << bit) & counting_word(bit, 0));
    }
    let terms = tables.into_iter().fold(0, |terms, table| terms | table);
    (1..=DIMENSIONS)
        .rfind(|&degree| terms & TERMS[degree] != 0)
        .map_or(UNKNOWN, |degree| UNKNOWN.min(degree as u8))
}
