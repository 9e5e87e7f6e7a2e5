//! What is left of a program if some of its cells are assumed constant.
//!
//! Only the gates that the observed cells and the flip-flops still need are kept, and a *guard* for each assumption that they
//! use: the cell's own value, worked out under the assumptions before it. The first wrong assumption therefore has a right
//! guard, so a cycle whose guards all hold is exact.

use super::compile::{Operation, Pin, fold_again};
use super::logic::Opcode;
use super::program::{Cell, Program};

pub(super) struct Specialised {
    /// The sources keep their cells.
    pub gates: Vec<Operation>,
    /// By cell of the program: what it folds to. That is its value only if it is relevant.
    pub pins: Vec<Pin>,
    pub is_relevant: Vec<bool>,
    /// Each must be 0.
    pub guards: Vec<Pin>,
}

/// The cells of the program whose values bear on `roots`, where `pins` says what each folds to.
fn relevant(program: &Program, pins: &[Pin], roots: impl Iterator<Item = Cell>) -> Vec<bool> {
    let mut is_relevant = vec![false; program.cell_count()];
    roots.for_each(|root| is_relevant[root] = true);
    for gate in (program.first_gate..program.cell_count()).rev() {
        let Operation { inputs: inputs @ [a, b, c], kind } = program.operations[gate];
        let read = match (kind, inputs.map(|pin| pin.through(pins))) {
            _ if !is_relevant[gate] => continue,
            (Opcode::And, [Pin::ZERO, ..]) => [a; 3],
            (Opcode::And, [_, Pin::ZERO, _]) => [b; 3],
            (Opcode::Mux, [Pin::ZERO, ..]) => [a, b, b],
            (Opcode::Mux, [Pin::ONE, ..]) => [a, c, c],
            (Opcode::Mux, [_, low, high]) if low == high && low.cell() == 0 => [b, c, c],
            _ => inputs,
        };
        read.iter().for_each(|pin| is_relevant[pin.cell()] = true);
    }
    is_relevant
}

impl Specialised {
    /// `assumed` may have a value for each cell. A source is always guarded. With `only_values`, the program is one of
    /// [`Program::of_values`], and so is the result.
    pub fn new(program: &Program, observed: &[Cell], assumed: &[Option<bool>], only_values: bool) -> Self {
        let (gates, pins, guards) = fold_again(&program.operations, assumed, only_values);
        let stored = program.next.iter().map(|pin| pin.cell());
        let is_relevant =
            relevant(program, &pins, observed.iter().copied().chain(stored).chain(0..program.first_gate));
        let guards = guards.into_iter().filter(|&(cell, _)| is_relevant[cell]).map(|(_, pin)| pin).collect();
        Self { gates, pins, is_relevant, guards }
    }
}

/// The gates that `roots` need, depth first.
pub(super) fn needed(gates: &[Operation], roots: &[Cell]) -> Vec<Cell> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; gates.len()]);
    let mut stack: Vec<(Cell, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((cell, is_ready)) = stack.pop() {
        if is_ready {
            order.push(cell);
        } else if gates[cell].kind != Opcode::Source && !std::mem::replace(&mut is_seen[cell], true) {
            stack.push((cell, true));
            stack.extend(gates[cell].inputs.iter().rev().map(|pin| (pin.cell(), false)));
        }
    }
    order
}
