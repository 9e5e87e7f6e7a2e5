//! Which gates the lanes evaluate in a cycle, in which order and on which rows.
//!
//! A plan may assume that some cells are constant. It then has only the gates that the outputs and the flip-flops still
//! need, and a *guard* for each assumption that it used: the cell's own value, worked out under the assumptions before it.
//! The first wrong assumption therefore has a right guard, so a cycle whose guards all hold is exact in every lane.
//!
//! The cost of a gate is in the cache, so gates run depth first and share a row once their last reader has run.

use super::compile::{Operation, Pin, specialise};
use super::logic::Opcode;
use super::program::{Cell, Program};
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

/// The gates that `roots` need, depth first.
fn needed(gates: &[Operation], roots: &[Cell]) -> Vec<Cell> {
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

/// The cells of the program whose values bear on `roots`, where `pins` says what each folds to.
fn relevant(program: &Program, pins: &[Pin], roots: impl Iterator<Item = Cell>) -> Vec<bool> {
    let mut is_relevant = vec![false; program.cell_count()];
    roots.for_each(|root| is_relevant[root] = true);
    for gate in (program.first_gate..program.cell_count()).rev() {
        let [select, low, high] = program.mux(gate);
        let inputs = match [select, low, high].map(|pin| pin.through(pins)) {
            _ if !is_relevant[gate] => continue,
            [Pin::ZERO, ..] => [select, low, low],
            [Pin::ONE, ..] => [select, high, high],
            [_, a, b] if a == b => [low, high, high],
            _ => [select, low, high],
        };
        inputs.iter().for_each(|pin| is_relevant[pin.cell()] = true);
    }
    is_relevant
}

impl LanePlan {
    /// For a program of [`Program::of_values`]. Of its gates, only the `observed` can be read. `starts` has a value for
    /// each flip-flop, and `assumed` may have one for each cell.
    pub fn new(program: &Program, observed: &[Cell], starts: &[bool], assumed: &[Option<bool>]) -> Self {
        let (gates, pins, guards) = specialise(&program.operations, assumed);
        // A source is always guarded, so a flip-flop that would only take its assumed value again needs no load.
        let stored = program.next.iter().map(|pin| pin.cell());
        let is_relevant =
            relevant(program, &pins, observed.iter().copied().chain(stored).chain(0..program.first_gate));
        let guards: Vec<Pin> =
            guards.into_iter().filter(|&(cell, _)| is_relevant[cell]).map(|(_, pin)| pin).collect();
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
