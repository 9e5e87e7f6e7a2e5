//! Which gates the lanes evaluate in a cycle, in which order and on which rows.
//!
//! A plan may assume that some cells are constant. It is then [specialised](super::specialise), and checks its guards.
//!
//! The cost of a gate is in the cache, so gates run depth first and share a row once their last reader has run.

use super::compile::{Operation, Pin};
use super::program::{Cell, Program};
use super::specialise::{Specialised, needed};
use crate::base::lanes::{LaneRow, vectorised};

/// So many gates in a row are sorted by level. More would push their values out of the fastest cache.
const STRETCH: usize = 1024;

/// A multiplexer on rows, each given by its first byte.
struct LaneMux {
    select: u32,
    low: u32,
    high: u32,
    output: u32,
    /// All ones if `high` is inverted.
    inversion: u64,
}

/// What a flip-flop takes at a clock edge, and at a restart.
pub(super) struct LaneLoad {
    pub flop: u32,
    pub next: Pin,
    pub start: bool,
}

/// Its pins are positions among the rows. A source's row is its cell.
pub(super) struct LanePlan {
    operations: Vec<LaneMux>,
    rows: usize,
    /// By cell of the program. Only those that were asked for keep their rows.
    places: Vec<Pin>,
    /// Each must be 0.
    guards: Vec<Pin>,
    /// The flip-flops that take a gate, and those that take another source.
    pub loads: Vec<LaneLoad>,
    pub shifts: Vec<LaneLoad>,
}

/// Sorts each stretch of gates by level, so that a gate seldom waits for the one just before it.
fn interleave(gates: &[Operation], order: &mut [Cell]) {
    let mut levels = vec![0; gates.len()];
    for stretch in order.chunks_mut(STRETCH) {
        for &gate in stretch.iter() {
            levels[gate] = 1 + gates[gate].inputs.iter().fold(0, |most, pin| levels[pin.cell()].max(most));
        }
        stretch.sort_by_key(|&gate| levels[gate]);
        stretch.iter().for_each(|&gate| levels[gate] = 0);
    }
}

impl LanePlan {
    /// For a program of [`Program::of_values`]. Of its gates, only the `observed` can be read. `starts` has a value for
    /// each flip-flop, and `assumed` may have one for each cell.
    pub fn new(program: &Program, observed: &[Cell], starts: &[bool], assumed: &[Option<bool>]) -> Self {
        let Specialised { gates, pins, guards, .. } = Specialised::new(program, observed, assumed, true);
        // A source is always guarded, so a flip-flop that would only take its assumed value again needs no load.
        let loads = program.flops.iter().zip(starts).filter_map(|(flop, &start)| {
            let next = program.next[flop.output].through(&pins);
            let rests = assumed[flop.output] == Some(start) && next == Pin(start.into());
            (!rests).then_some(LaneLoad { flop: flop.output as u32, next, start })
        });
        let loads: Vec<LaneLoad> = loads.collect();

        let roots = observed.iter().map(|&cell| pins[cell]).chain(loads.iter().map(|load| load.next));
        let roots: Vec<Cell> = roots.chain(guards.iter().copied()).map(Pin::cell).collect();
        let (operations, row_of, rows) = allocate(&gates, program.first_gate, &roots);
        let loads = loads.into_iter().map(|load| LaneLoad { next: load.next.through(&row_of), ..load });
        let (shifts, loads) = loads.partition(|load| program.is_source(load.next.cell()));
        let [places, guards] =
            [pins, guards].map(|pins| pins.into_iter().map(|pin| pin.through(&row_of)).collect());
        Self { operations, rows, places, guards, loads, shifts }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[cfg(test)]
    pub fn gates(&self) -> usize {
        self.operations.len()
    }

    /// Where a pin of the program is, once the rows have settled.
    #[inline(always)]
    pub fn place(&self, pin: Pin) -> Pin {
        pin.through(&self.places)
    }

    /// Evaluates the gates, and says whether the guards hold. The sources stay as they are.
    pub fn settle(&self, rows: &mut Vec<LaneRow>) -> bool {
        rows.resize(rows.len().max(self.rows), LaneRow::filled(false));
        let (rows, mut is_exact) = (rows.as_mut_slice(), false);
        vectorised(
            #[inline(always)]
            || {
                let first = rows.as_mut_ptr();
                for &LaneMux { select, low, high, output, inversion } in &self.operations {
                    // SAFETY: `allocate` gave each the first byte of one of `self.rows`, and there are that many.
                    unsafe {
                        let high = *first.byte_add(high as usize) ^ LaneRow([inversion; _]);
                        let value =
                            (*first.byte_add(select as usize)).select(*first.byte_add(low as usize), high);
                        *first.byte_add(output as usize) = value;
                    }
                }
                let mut broken = LaneRow::filled(false);
                for &guard in &self.guards {
                    broken = broken.select(LaneRow::at(rows, guard), broken);
                }
                is_exact = broken.is_zero();
            },
        );
        is_exact
    }
}

/// Orders the gates that `roots` need, on as few rows as their lifetimes allow. Also gives each gate's row, and their number.
fn allocate(gates: &[Operation], sources: usize, roots: &[Cell]) -> (Vec<LaneMux>, Vec<Pin>, usize) {
    let mut order = needed(gates, roots);
    interleave(gates, &mut order);
    let mut last_reader = vec![None; gates.len()];
    for &gate in &order {
        gates[gate].inputs.iter().for_each(|pin| last_reader[pin.cell()] = Some(gate));
    }
    roots.iter().copied().chain(0..sources).for_each(|cell| last_reader[cell] = None);
    let mut row_of: Vec<usize> = (0..sources).collect();
    row_of.resize(gates.len(), 0);
    let (mut operations, mut free, mut rows) = (Vec::with_capacity(order.len()), Vec::new(), sources);
    let first_byte =
        |row: usize| u32::try_from(row * size_of::<LaneRow>()).expect("a design has fewer wires");
    for gate in order {
        let inputs = gates[gate].inputs;
        for cell in inputs.map(Pin::cell) {
            free.extend(last_reader[cell].take_if(|last| *last == gate).map(|_| row_of[cell]));
        }
        row_of[gate] = free.pop().unwrap_or(rows);
        rows = rows.max(row_of[gate] + 1);
        let [select, low, high] = inputs.map(|pin| first_byte(row_of[pin.cell()]));
        let inversion = u64::from(inputs[2].inversion()).wrapping_neg();
        operations.push(LaneMux { select, low, high, output: first_byte(row_of[gate]), inversion });
    }
    (operations, row_of.into_iter().map(|row| Pin(2 * row as u32)).collect(), rows)
}
