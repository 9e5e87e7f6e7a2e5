//! Exact stability and glitch sets, for the cone of one probe in the present cycle.

use super::compile::Pin;
use super::logic::Opcode;
use super::program::{Cell, Stability};
use super::{Simulator, Stamped};
use crate::expr::{Constancy, Expr};

#[derive(Clone, Copy, Default)]
struct Status {
    stable: bool,
    /// For a multiplexer whose select is held, the chosen input.
    passes: Option<u32>,
    /// It counts as unstable only because a question about a function stayed open.
    doubtful: bool,
}

/// What a glitch-extended probe sees.
#[derive(Default)]
pub(crate) struct Glitches {
    /// Without literals and inversions.
    pub members: Vec<Expr>,
    /// There may be too many members, so they can prove but not refute.
    pub doubtful: bool,
    /// Glitches passed a multiplexer that its public select would hold, if it were fixed.
    pub rests_on_public: bool,
    /// Whether all the cells are stable.
    pub stable: bool,
}

/// What walks have found since the circuit last settled. The probes of a cycle share most of their cones.
#[derive(Default)]
pub(super) struct Walked {
    statuses: Stamped<Status>,
    seen: Stamped<()>,
}

impl Walked {
    pub fn forget(&mut self) {
        self.statuses.clear();
    }
}

struct GlitchWalk<'a> {
    sim: &'a mut Simulator,
    effort: u64,
}

impl Simulator {
    /// With `transitions`, an unstable source also gives its previous value.
    pub fn glitches(&mut self, cells: &[Cell], transitions: bool, effort: u64) -> Glitches {
        let mut walk = GlitchWalk { sim: self, effort };
        let mut glitches = Glitches { stable: true, ..Glitches::default() };
        for &cell in cells {
            let status = walk.status(cell);
            glitches.doubtful |= status.doubtful;
            glitches.stable &= status.stable;
        }
        walk.collect(cells, transitions, &mut glitches);
        glitches.members.retain(|member| !member.is_literal());
        glitches.members.sort_unstable();
        glitches.members.dedup();
        glitches
    }
}

impl GlitchWalk<'_> {
    /// The simulator can only be wrong about a cell that something symbolic reaches.
    fn known(&self, cell: Cell) -> Option<Status> {
        match self.sim.is_glitching(cell) {
            true => self.sim.walked.statuses.get(cell),
            false => Some(Status { stable: self.sim.is_stable(cell), passes: None, doubtful: false }),
        }
    }

    fn status(&mut self, cell: Cell) -> Status {
        let mut stack = Vec::new();
        loop {
            if let Some(status) = self.known(cell) {
                return status;
            }
            let top = stack.last().copied().unwrap_or(cell);
            let status = if self.sim.program.is_source(top) { Ok(self.source(top)) } else { self.gate(top) };
            match status {
                Ok(status) => {
                    self.sim.walked.statuses.set(top, status);
                    stack.pop();
                }
                Err(input) => stack.push(input),
            }
        }
    }

    fn source(&mut self, cell: Cell) -> Status {
        let [old, new] = [self.sim.previous(cell), self.sim.value(cell)].map(|value| self.sim.expr_of(value));
        let store = &mut self.sim.store;
        let may_equal = store.signature(old) == store.signature(new);
        let same = match self.sim.program.stability {
            Stability::Unchanged | Stability::Constant if may_equal => {
                let difference = store.xor(old, new);
                store.constancy(difference, self.effort)
            }
            _ => Constancy::Varies,
        };
        let answer = match (self.sim.program.stability, same) {
            (Stability::Constant, Constancy::Constant(_)) => store.constancy(new, self.effort),
            _ => same,
        };
        Status {
            stable: matches!(answer, Constancy::Constant(_)),
            passes: None,
            doubtful: answer == Constancy::Undecided,
        }
    }

    /// `Err` names an input whose status is needed first.
    fn gate(&mut self, cell: Cell) -> Result<Status, Cell> {
        let operation = self.sim.program.operations[cell];
        let input = |walk: &Self, pin: Pin| walk.known(pin.cell()).ok_or(pin.cell());
        let controls = match operation.kind {
            Opcode::And => &operation.inputs[..2],
            Opcode::Mux => &operation.inputs[..1],
            Opcode::Xor | Opcode::Source => &[],
        };
        let mut doubtful = false;
        for &control in controls {
            let held = if input(self, control)?.stable { self.constancy(control) } else { Constancy::Varies };
            match (operation.kind, held) {
                (Opcode::And, Constancy::Constant(false)) => {
                    return Ok(Status { stable: true, passes: None, doubtful: false });
                }
                (Opcode::Mux, Constancy::Constant(high)) => {
                    let chosen = operation.inputs[1 + usize::from(high)];
                    return Ok(Status { passes: Some(chosen.cell() as u32), ..input(self, chosen)? });
                }
                _ => doubtful |= held == Constancy::Undecided,
            }
        }
        let mut stable = true;
        for pin in operation.inputs {
            let status = input(self, pin)?;
            stable &= status.stable;
            doubtful |= status.doubtful;
        }
        Ok(Status { stable, passes: None, doubtful: doubtful && !stable })
    }

    fn expr(&mut self, cell: Cell) -> Expr {
        self.sim.expr_of(self.sim.value(cell))
    }

    fn constancy(&mut self, pin: Pin) -> Constancy {
        let expr = self.expr(pin.cell()).inverted_if(pin.inversion() == 1);
        self.sim.store.constancy(expr, self.effort)
    }

    fn collect(&mut self, cells: &[Cell], transitions: bool, glitches: &mut Glitches) {
        self.sim.walked.seen.clear();
        let mut stack = cells.to_vec();
        while let Some(cell) = stack.pop() {
            let status = self.status(cell);
            if !(status.stable || self.sim.is_glitching(cell)) || self.sim.walked.seen.get(cell).is_some() {
                continue;
            }
            self.sim.walked.seen.set(cell, ());
            let operation = self.sim.program.operations[cell];
            if status.stable || operation.kind == Opcode::Source {
                glitches.members.push(self.expr(cell).plain());
                if transitions && !status.stable {
                    glitches.members.push(self.sim.expr_of(self.sim.previous(cell)).plain());
                }
            } else if let Some(chosen) = status.passes {
                stack.push(chosen as Cell);
            } else {
                stack.extend(operation.inputs.map(Pin::cell));
                glitches.rests_on_public |=
                    operation.kind == Opcode::Mux && self.is_public(operation.inputs[0].cell());
            }
        }
    }

    fn is_public(&mut self, cell: Cell) -> bool {
        let expr = self.expr(cell);
        let (store, sum) = (&self.sim.store, self.sim.store.sum(expr));
        !expr.is_literal() && !store.has_secret(sum) && !store.has_mask(sum) && !store.is_ranged(sum)
    }
}
