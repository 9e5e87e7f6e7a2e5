//! Chooses the stored bits whose gates are kept whole, as [blocks](crate::expr::GateBlock), and not built one by one.
//!
//! Either way a bit is the same function, so the choice only trades the normal form for time. It falls on arithmetic in
//! which no mask could cancel: on shares modulo q, and on the multipliers that reduce a random word. It costs one walk of
//! the residual gates that are stored.

use super::logic::Opcode;
use super::program::{Cell, Program};
use super::residual::{Residual, Settled, Term};
use super::stamped::Stamped;
use crate::base::self_check::eager_history;
use crate::expr::{Edge, Expr, Formula, Store};

/// A single adder or comparison has a lower degree, as its gates are written. On ranged masks alone those are built, so that
/// a test of their range can fold.
const HEAVY: u8 = 64;
/// The gadgets of Boolean masking have a lower degree than this in one cycle, and an adder a higher one.
const CARRIES: u8 = 4;
/// A zero flag has as high a degree as a product, but there are few of them.
const FLAGS: usize = 3;
const MASK: u8 = 1;
/// A secret, or any share of one modulo q.
const SECRET: u8 = 1 << 1;
const RANGED: u8 = 1 << 2;
const BLOCK: u8 = 1 << 3;

#[derive(Default)]
pub(super) struct Arithmetic {
    /// A divider takes one light step in each cycle, and only all of them together are as heavy as a multiplier.
    pub is_dividing: bool,
    /// By gate: what its sources hold.
    contents: Stamped<u8>,
    sources: Stamped<u8>,
    edges: Stamped<Edge>,
    inputs: Stamped<Edge>,
}

fn contents_of(store: &Store, expr: Expr) -> u8 {
    let sum = store.sum(expr);
    let holds = [
        (store.has_mask(sum), MASK),
        (store.has_secret(sum) || store.has_modular_share(sum), SECRET),
        (store.is_ranged(sum), RANGED),
        (store.has_block(expr), BLOCK),
    ];
    holds.into_iter().map(|(holds, bit)| if holds { bit } else { 0 }).sum()
}

/// Whether a flip-flop's next value is an AND or an OR with its present one, as that of a flag that is only ever set.
pub(super) fn is_sticky(program: &Program, flop: Cell) -> bool {
    fn feeds(program: &Program, flop: Cell, gate: Cell, levels: u32) -> bool {
        let operation = &program.operations[gate];
        let inputs = match operation.kind {
            Opcode::And => &operation.inputs[..2],
            Opcode::Mux => &operation.inputs[1..],
            Opcode::Xor | Opcode::Source => &[],
        };
        inputs.iter().map(|pin| pin.cell()).any(|input| {
            input == flop && operation.kind == Opcode::And
                || levels > 1 && feeds(program, flop, input, levels - 1)
        })
    }
    feeds(program, flop, program.next[flop].cell(), 4) || eager_history().is_some()
}

/// Visits the gates under `root` that have no expression yet, each after its inputs. `visit` marks a gate in `done`.
fn walk<T: Copy + Default>(
    residual: &Residual,
    root: usize,
    done: &mut Stamped<T>,
    mut visit: impl FnMut(usize, &Stamped<T>) -> T,
) -> T {
    let mut stack = vec![root];
    while let Some(&gate) = stack.last() {
        let is_new = |input: Settled| residual.built(input).err().filter(|&input| done.get(input).is_none());
        match residual.inputs(gate).into_iter().find_map(is_new) {
            Some(input) => stack.push(input),
            None => {
                if done.get(gate).is_none() {
                    done.set(gate, visit(gate, done));
                }
                stack.pop();
            }
        }
    }
    done.get(root).unwrap_or_default()
}

impl Arithmetic {
    /// Gives each of `stored` its expression, if any of them may be worth a block.
    pub fn build(&mut self, residual: &mut Residual, store: &mut Store, stored: &[Settled]) {
        let is_eager = eager_history().is_some() || self.is_dividing;
        let (heavy, multiplier, flags) = if is_eager { (3, 2, 0) } else { (HEAVY, u8::MAX, FLAGS) };
        let multiplier = if store.keeps_mask_sums() { multiplier.min(CARRIES) } else { multiplier };
        // The test of a branch that was just taken must fold wherever it leads.
        let heavy = if store.has_just_branched() { u8::MAX } else { heavy };
        let unbuilt = |residual: &Residual| {
            Vec::from_iter(stored.iter().filter_map(|&value| residual.built(value).err()))
        };
        let (mut whole, mut light) = (Vec::new(), Vec::new());
        self.forget_contents();
        let mut products = unbuilt(residual);
        products.retain(|&gate| {
            residual.degree(gate) >= multiplier
                && self.contents(residual, store, gate) & (MASK | SECRET) == MASK
        });
        if products.len() > flags {
            store.demote_masks(&self.formula(residual, &products).1);
            self.forget_contents();
        }
        let mut sums = if store.has_tested_words() { unbuilt(residual) } else { Vec::new() };
        sums.retain(|&gate| {
            residual.degree(gate) >= CARRIES
                && self.contents(residual, store, gate) & (MASK | RANGED) == MASK | RANGED
        });
        if sums.len() > flags {
            store.demote_tested_masks(&self.formula(residual, &sums).1);
            self.forget_contents();
        }
        let mut linear = Vec::new();
        for gate in unbuilt(residual) {
            let (contents, degree) = (self.contents(residual, store, gate), residual.degree(gate));
            let is_whole = contents & (MASK | RANGED) == RANGED
                && degree >= if contents & (BLOCK | SECRET) == 0 { heavy } else { 2 };
            let is_linear = contents & (MASK | RANGED) == RANGED && degree == 1;
            (if is_whole {
                &mut whole
            } else if is_linear {
                &mut linear
            } else {
                &mut light
            })
            .push(gate);
        }
        // A test that is constant over a mask's range folds here, before a block could hide it.
        light.into_iter().for_each(|gate| _ = residual.expr(store, Settled::gate(gate)));
        whole.retain(|&gate| residual.built(Settled::gate(gate)).is_err());
        if !whole.is_empty() {
            // The lowest bit of a sum is an XOR. It belongs with the others, so that the block alone stands for the number.
            whole.extend(linear.into_iter().filter(|&gate| residual.built(Settled::gate(gate)).is_err()));
            let (formula, inputs) = self.formula(residual, &whole);
            whole
                .into_iter()
                .zip(store.blocks(&formula, &inputs))
                .for_each(|(gate, expr)| residual.set_expr(gate, expr));
        }
    }

    fn forget_contents(&mut self) {
        self.contents.clear();
        self.sources.clear();
    }

    fn contents(&mut self, residual: &Residual, store: &Store, root: usize) -> u8 {
        walk(residual, root, &mut self.contents, |gate, done| {
            let of_input = |input| match residual.built(input) {
                Ok(expr) => self.sources.get(expr.sum_index()).unwrap_or_else(|| {
                    let contents = contents_of(store, expr);
                    self.sources.set(expr.sum_index(), contents);
                    contents
                }),
                Err(input) => done.get(input).unwrap_or_default(),
            };
            residual.inputs(gate).map(of_input).into_iter().fold(0, |all, contents| all | contents)
        })
    }

    fn formula(&mut self, residual: &Residual, roots: &[usize]) -> (Formula, Vec<Expr>) {
        let (mut formula, mut inputs) = (Formula::default(), Vec::new());
        self.edges.clear();
        self.inputs.clear();
        let mut gate = |gate: usize, done: &Stamped<Edge>| {
            let [a, b, c] = residual.inputs(gate).map(|input| match (residual.built(input), input.term()) {
                (Err(gate), _) => done.get(gate).unwrap_or_default().inverted_if(input.is_inverted()),
                (Ok(expr), Term::Literal) | (Ok(expr @ (Expr::ZERO | Expr::ONE)), _) => {
                    Edge::literal(expr == Expr::ONE)
                }
                (Ok(expr), _) => {
                    let edge = self.inputs.get(expr.sum_index()).unwrap_or_else(|| {
                        inputs.push(expr.plain());
                        formula.input(inputs.len() - 1)
                    });
                    self.inputs.set(expr.sum_index(), edge);
                    edge.inverted_if(expr.is_inverted())
                }
            });
            match residual.kind(gate) {
                Opcode::And => formula.and(a, b),
                Opcode::Xor => formula.xor(a, b),
                Opcode::Mux | Opcode::Source => formula.mux(a, b, c),
            }
        };
        let outputs = roots.iter().map(|&root| walk(residual, root, &mut self.edges, &mut gate)).collect();
        (Formula { outputs, ..formula }, inputs)
    }
}
