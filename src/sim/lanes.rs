//! Many concrete runs of one program at once: each wire is a row of bits, with one bit, or *lane*, for each run.
//!
//! A gate takes a few vector instructions for all lanes. [`LaneSchedule`] decides which gates a cycle needs.

use std::sync::Arc;

use super::compile::Pin;
use super::plan::{LaneLoad, LanePlan};
use super::program::Program;
use super::speculate::LaneSchedule;
use crate::base::lanes::{LaneRow, LaneWords, vectorised};
use crate::netlist::Net;

impl LaneRow {
    /// The row of a pin whose cell is a position in `rows`.
    #[inline(always)]
    pub(super) fn at(rows: &[Self], pin: Pin) -> Self {
        rows[pin.cell()].inverted_by(pin.inversion())
    }
}

pub(crate) struct LaneSimulator<'a> {
    program: &'a Program,
    schedule: &'a LaneSchedule,
    /// The plan to try first, and the one that gave the gates their rows.
    guess: Option<Arc<LanePlan>>,
    settled_by: Arc<LanePlan>,
    rows: Vec<LaneRow>,
    staged: Vec<LaneRow>,
    /// The lanes that start again at the next clock edge, and those that do at each.
    restarting: LaneRow,
    parked: LaneRow,
}

impl<'a> LaneSimulator<'a> {
    /// All lanes are parked.
    pub fn new(program: &'a Program, schedule: &'a LaneSchedule) -> Self {
        Self {
            program,
            schedule,
            guess: schedule.guess(),
            settled_by: schedule.whole.clone(),
            rows: vec![LaneRow::filled(false); schedule.whole.rows()],
            staged: Vec::new(),
            restarting: LaneRow::filled(true),
            parked: LaneRow::filled(true),
        }
    }

    /// At the next clock edge the lane takes the start values, and runs from there.
    pub fn restart(&mut self, lane: usize) {
        self.restarting.0[lane / 64] |= 1 << (lane % 64);
        self.parked.0[lane / 64] &= !(1 << (lane % 64));
    }

    /// Holds a lane at the start values. Left to itself it would run wild, and wake parts that no real run uses.
    pub fn park(&mut self, lane: usize) {
        self.restarting.0[lane / 64] |= 1 << (lane % 64);
        self.parked.0[lane / 64] |= 1 << (lane % 64);
    }

    pub fn settle(&mut self) {
        if let Some(guess) = self.guess.as_ref().filter(|guess| guess.settle(&mut self.rows)) {
            if !Arc::ptr_eq(&self.settled_by, guess) {
                self.settled_by = guess.clone();
            }
            return;
        }
        self.settled_by = self.schedule.whole.clone();
        self.settled_by.settle(&mut self.rows);
        self.guess = self.schedule.learn(self.program, &self.rows);
    }

    /// Whether the last cycle left gates out.
    #[cfg(test)]
    pub fn has_guessed(&self) -> bool {
        self.settled_by.gates() < self.schedule.whole.gates()
    }

    /// A clock edge, after the gates have settled. Drive the inputs afterwards, and settle.
    pub fn clock(&mut self) {
        let restarting = std::mem::replace(&mut self.restarting, self.parked);
        let (plan, rows, staged) = (&*self.settled_by, self.rows.as_mut_slice(), &mut self.staged);
        staged.resize(plan.shifts.len(), LaneRow::filled(false));
        vectorised(
            #[inline(always)]
            || {
                for (row, LaneLoad { next, start, .. }) in staged.iter_mut().zip(&plan.shifts) {
                    *row = restarting.select(LaneRow::at(rows, *next), LaneRow::filled(*start));
                }
                for LaneLoad { flop, next, start } in &plan.loads {
                    rows[*flop as usize] =
                        restarting.select(LaneRow::at(rows, *next), LaneRow::filled(*start));
                }
                for (row, load) in staged.iter().zip(&plan.shifts) {
                    rows[load.flop as usize] = *row;
                }
            },
        );
    }

    /// Puts a number on at most 32 inputs, in each lane.
    pub fn drive(&mut self, inputs: &[Net], numbers: &LaneWords) {
        inputs.iter().zip(numbers.rows()).for_each(|(&net, row)| self.rows[self.program.cell(net)] = row);
        self.rows[0] = LaneRow::filled(false);
    }

    /// The number on at most 32 observed nets, in each lane.
    pub fn read(&self, nets: &[Net]) -> LaneWords {
        LaneWords::of_rows(
            nets.iter().map(|&net| LaneRow::at(&self.rows, self.settled_by.place(self.program.pin(net)))),
        )
    }

    /// The number on some sources in the first lane.
    pub fn read_first(&self, sources: &[Net]) -> u32 {
        let bit = |pin: Pin| self.rows[pin.cell()].0[0] as u32 & 1 ^ pin.inversion();
        sources.iter().rev().fold(0, |number, &net| number << 1 | bit(self.program.pin(net)))
    }

    /// Overwrites a flip-flop, by its position among the netlist's registers. Settle afterwards.
    pub fn force(&mut self, lane: usize, flop: usize, bit: bool) {
        let word = &mut self.rows[self.program.flops[flop].output].0[lane / 64];
        *word = *word & !(1 << (lane % 64)) | u64::from(bit) << (lane % 64);
    }
}
