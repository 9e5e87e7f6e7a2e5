//! The values of symbolic gates, worked out only when somebody asks. Most cycles ask only for what is stored.

use super::compile::Pin;
use super::logic::Opcode;
use super::program::{Cell, Program};
use super::residual::{Residual, Settled};
use super::settle::CellStates;
use super::stamped::Stamped;
use super::state::{ONE, SYMBOLIC, UNSTABLE};

/// With more than these at the end of a cycle, the next begins with none.
const MOST_RESIDUAL_GATES: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tense {
    Now,
    Before,
}

pub(super) struct Values {
    /// By moment, the value of each source whose state is symbolic.
    pub sources: [Vec<Settled>; 2],
    pub residual: Residual,
    known: [Stamped<Settled>; 2],
    stack: Vec<(Cell, Tense)>,
}

impl Values {
    pub fn new(program: &Program) -> Self {
        Self {
            sources: [(); 2].map(|()| vec![Settled(0); program.first_gate]),
            residual: Residual::default(),
            known: Default::default(),
            stack: Vec::new(),
        }
    }

    /// Call it when a source has changed.
    pub fn forget_present(&mut self) {
        self.known[Tense::Now as usize].clear();
    }

    /// Call it when sources have got other expressions, at both moments.
    pub fn forget(&mut self) {
        self.residual.clear();
        self.known.iter_mut().for_each(Stamped::clear);
    }

    /// Ends a cycle, in which only the `changed` sources got another value.
    pub fn advance(&mut self, changed: &[u32]) {
        let [now, before] = &mut self.sources;
        changed.iter().for_each(|&cell| before[cell as usize] = now[cell as usize]);
        if self.residual.len() > MOST_RESIDUAL_GATES {
            self.residual.clear();
            self.forget_present();
        }
        self.known.swap(0, 1);
        self.forget_present();
    }

    #[inline(always)]
    pub fn get(&mut self, program: &Program, states: CellStates, cell: Cell, moment: Tense) -> Settled {
        self.look_up(program, states, cell, moment).unwrap_or_else(|gate| self.resolve(program, states, gate))
    }

    /// `Err` names the gate that has to be worked out first.
    #[inline(always)]
    fn look_up(
        &self,
        program: &Program,
        states: CellStates,
        cell: Cell,
        moment: Tense,
    ) -> Result<Settled, (Cell, Tense)> {
        let now = states.now(cell);
        let state = if moment == Tense::Now { now } else { states.of(cell)[1] };
        if state & SYMBOLIC == 0 {
            Ok(Settled((state & ONE).into()))
        } else if program.is_source(cell) {
            Ok(self.sources[moment as usize][cell])
        } else if now & UNSTABLE == 0 {
            self.known[0].get(cell).or(self.known[1].get(cell)).ok_or((cell, Tense::Now))
        } else {
            self.known[moment as usize].get(cell).ok_or((cell, moment))
        }
    }

    #[inline(always)]
    fn input(
        &self,
        program: &Program,
        states: CellStates,
        pin: Pin,
        moment: Tense,
    ) -> Result<Settled, (Cell, Tense)> {
        Ok(Settled(self.look_up(program, states, pin.cell(), moment)?.0 ^ pin.inversion()))
    }

    fn resolve(&mut self, program: &Program, states: CellStates, mut gate: (Cell, Tense)) -> Settled {
        loop {
            match self.evaluate(program, states, gate) {
                Ok(value) => {
                    self.known[gate.1 as usize].set(gate.0, value);
                    match self.stack.pop() {
                        Some(waiting) => gate = waiting,
                        None => return value,
                    }
                }
                Err(input) => self.stack.push(std::mem::replace(&mut gate, input)),
            }
        }
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        program: &Program,
        states: CellStates,
        (cell, moment): (Cell, Tense),
    ) -> Result<Settled, (Cell, Tense)> {
        let operation = &program.operations[cell];
        let [a, b, c] = operation.inputs;
        let first = self.input(program, states, a, moment)?;
        let inputs = match operation.kind {
            Opcode::Mux if first.is_literal() => {
                return self.input(program, states, if first.is_inverted() { c } else { b }, moment);
            }
            Opcode::Mux => {
                [first, self.input(program, states, b, moment)?, self.input(program, states, c, moment)?]
            }
            _ => [first, self.input(program, states, b, moment)?, Settled(0)],
        };
        // A gate on the same inputs is the same gate at both moments, and so does not count as a change.
        let twin = self.known[1 - moment as usize].get(cell);
        Ok(Settled::fold(operation.kind, inputs)
            .unwrap_or_else(|| self.residual.gate(operation.kind, inputs, twin)))
    }
}
