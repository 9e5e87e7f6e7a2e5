//! Guesses which parts of a core a program leaves alone, so that the lanes need not evaluate them.
//!
//! Most of a core serves instructions that one program never runs: a divider, the traps, the debugger. Their selects and
//! flip-flops keep one value. Those that have kept it in every cycle so far are assumed in a [`LanePlan`], which checks
//! them in each cycle. A cycle that breaks one is evaluated again in full, and is learnt from. So a guess only ever costs
//! time, and it does not matter which thread learns what first.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::compile::Pin;
use super::plan::LanePlan;
use super::program::{Cell, Program};
use crate::base::lanes::LaneRow;
use crate::base::self_check::eager_history;
use crate::netlist::Net;

/// A cell that selects in fewer gates is not worth a guard.
const FEWEST_SELECTED: u32 = 4;
/// A new plan costs about as much as this many cycles in full.
const MISSES_PER_PLAN: u32 = 64;

struct Experience {
    /// The cells that have had one value so far, with that value once there was a cycle.
    constants: Vec<(Cell, Option<bool>)>,
    misses: u32,
    guess: Option<Arc<LanePlan>>,
}

/// What all simulators of one program on the lanes share.
pub(crate) struct LaneSchedule {
    /// It assumes nothing, and keeps the rows that are learnt from.
    pub(super) whole: Arc<LanePlan>,
    observed: Vec<Cell>,
    starts: Vec<bool>,
    experience: Mutex<Experience>,
}

impl LaneSchedule {
    /// For a program of [`Program::of_values`]. Of its gates, only the `observed` can be read. A lane begins with `starts`
    /// in its flip-flops.
    pub fn new(program: &Program, observed: impl Iterator<Item = Net>, starts: &[bool]) -> Self {
        let mut selected = vec![0; program.cell_count()];
        (program.first_gate..program.cell_count())
            .for_each(|gate| selected[program.mux(gate)[0].cell()] += 1);
        let selects =
            (program.first_gate..program.cell_count()).filter(|&gate| selected[gate] >= FEWEST_SELECTED);
        let candidates: Vec<Cell> = program.flops.iter().map(|flop| flop.output).chain(selects).collect();
        let observed: Vec<Cell> = observed.map(|net| program.cell(net)).collect();
        let whole = LanePlan::new(
            program,
            &[&observed[..], &candidates].concat(),
            starts,
            &vec![None; selected.len()],
        );
        let constants = candidates.into_iter().map(|cell| (cell, None)).collect();
        let experience = Mutex::new(Experience { constants, misses: 0, guess: None });
        Self { whole: Arc::new(whole), observed, starts: starts.to_vec(), experience }
    }

    fn experience(&self) -> MutexGuard<'_, Experience> {
        self.experience.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn guess(&self) -> Option<Arc<LanePlan>> {
        self.experience().guess.clone()
    }

    /// Takes in a cycle that the whole plan has settled, and returns the latest guess.
    pub(super) fn learn(&self, program: &Program, rows: &[LaneRow]) -> Option<Arc<LanePlan>> {
        let mut experience = self.experience();
        experience.constants.retain_mut(|(cell, value)| {
            let row = LaneRow::at(rows, self.whole.place(Pin(2 * *cell as u32)));
            (row ^ LaneRow::filled(*value.get_or_insert(row.get(0)))).is_zero()
        });
        experience.misses += 1;
        if experience.misses >= MISSES_PER_PLAN || eager_history().is_some() {
            let mut assumed = vec![None; program.cell_count()];
            experience.constants.iter().for_each(|&(cell, value)| assumed[cell] = value);
            experience.guess = Some(Arc::new(LanePlan::new(program, &self.observed, &self.starts, &assumed)));
            experience.misses = 0;
        }
        experience.guess.clone()
    }
}
