//! Many concrete runs of one program at once: each wire is a row of bits, with one bit, or *lane*, for each run.
//!
//! Every gate is evaluated in every cycle, in a few vector instructions for all lanes. The cost is in the cache, so gates
//! run depth first and share a row once their last reader has run.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::compile::Pin;
use super::logic::{BitSliced, Logic};
use super::program::{Cell, Program};
use crate::netlist::Net;

pub(crate) const LANES: usize = 512;
/// So many gates in a row are sorted by level. More would push their values out of the fastest cache.
const STRETCH: usize = 1024;

/// One cache line, and the widest vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct LaneRow(pub [u64; LANES / 64]);

impl LaneRow {
    #[inline(always)]
    pub fn filled(bit: bool) -> Self {
        Self([u64::from(bit).wrapping_neg(); LANES / 64])
    }

    pub fn get(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 == 1
    }

    #[inline(always)]
    pub(super) fn is_zero(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub(super) fn inverted_by(&self, inversion: u32) -> Self {
        Self(from_fn(|at| self.0[at] ^ u64::from(inversion).wrapping_neg()))
    }

    #[inline(always)]
    pub fn select(self, low: Self, high: Self) -> Self {
        Self(from_fn(|at| BitSliced.mux(self.0[at], low.0[at], high.0[at])))
    }
}

impl std::ops::BitXor for LaneRow {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(from_fn(|at| self.0[at] ^ other.0[at]))
    }
}

/// A number of 32 bits for each lane.
#[derive(Clone)]
pub(crate) struct LaneWords([LaneRow; 32]);

impl LaneWords {
    pub fn filled(number: u32) -> Self {
        Self([LaneRow([u64::from(number) << 32 | u64::from(number); LANES / 64]); 32])
    }

    /// From at most 32 bits, lowest first.
    #[inline]
    pub fn of_rows(bits: impl IntoIterator<Item = LaneRow>) -> Self {
        let mut rows = [LaneRow::filled(false); 32];
        vectorised(
            #[inline(always)]
            || {
                if rows.iter_mut().zip(bits).map(|(row, bit)| *row = bit).count() > 0 {
                    transpose(&mut rows);
                }
            },
        );
        Self(rows)
    }

    /// The bits, lowest first.
    pub fn rows(&self) -> [LaneRow; 32] {
        let mut rows = self.0;
        vectorised(
            #[inline(always)]
            || transpose(&mut rows),
        );
        rows
    }

    #[inline]
    pub fn get(&self, lane: usize) -> u32 {
        (self.0[lane % 32].0[lane / 64] >> (lane & 32)) as u32
    }

    #[inline]
    pub fn set(&mut self, lane: usize, number: u32) {
        let change = u64::from(self.get(lane) ^ number) << (lane & 32);
        self.0[lane % 32].0[lane / 64] ^= change;
    }
}

/// Turns 32 wires into a number for each lane, and back: each square of 32 by 32 bits is mirrored.
#[inline(always)]
fn transpose(rows: &mut [LaneRow; 32]) {
    let mut mask = 0x0000_ffff_0000_ffff_u64;
    for span in [16, 8, 4, 2, 1] {
        for first in (0..32).filter(|first| first & span == 0) {
            let (LaneRow(upper), LaneRow(lower)) = (rows[first], rows[first + span]);
            let moved: [u64; LANES / 64] = from_fn(|at| (upper[at] >> span ^ lower[at]) & mask);
            rows[first] = LaneRow(from_fn(|at| upper[at] ^ moved[at] << span));
            rows[first + span] = LaneRow(from_fn(|at| lower[at] ^ moved[at]));
        }
        mask ^= mask << (span / 2);
    }
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that this processor has.
#[inline(always)]
pub(super) fn vectorised(work: impl FnOnce()) {
    dispatch!(Level::new(), _simd => work());
}

/// A multiplexer on rows.
struct LaneMux {
    select: u32,
    low: u32,
    high: Pin,
    output: u32,
}

/// A program's gates on as few rows as their lifetimes allow. A source's row is its cell.
pub(crate) struct LaneSchedule {
    operations: Vec<LaneMux>,
    row_of: Vec<u32>,
    rows: usize,
}

/// The gates that `roots` need, depth first.
fn needed(program: &Program, roots: &[Cell]) -> Vec<Cell> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; program.cell_count()]);
    let mut stack: Vec<(Cell, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((cell, is_ready)) = stack.pop() {
        if is_ready {
            order.push(cell);
        } else if !program.is_source(cell) && !std::mem::replace(&mut is_seen[cell], true) {
            stack.push((cell, true));
            stack.extend(program.mux(cell).iter().rev().map(|pin| (pin.cell(), false)));
        }
    }
    order
}

/// Sorts each stretch of gates by level, so that a gate seldom waits for the one just before it.
fn interleave(program: &Program, order: &mut [Cell]) {
    let mut levels = vec![0; program.cell_count()];
    for stretch in order.chunks_mut(STRETCH) {
        for &gate in stretch.iter() {
            levels[gate] = 1 + program.mux(gate).iter().fold(0, |most, pin| levels[pin.cell()].max(most));
        }
        stretch.sort_by_key(|&gate| levels[gate]);
        stretch.iter().for_each(|&gate| levels[gate] = 0);
    }
}

impl LaneSchedule {
    /// For a program of [`Program::of_values`]. Of its gates, only the `observed` can be read.
    pub fn new(program: &Program, observed: impl Iterator<Item = Net>) -> Self {
        let stored = program.next.iter().map(|pin| pin.cell());
        let roots: Vec<Cell> = observed.map(|net| program.cell(net)).chain(stored).collect();
        let mut order = needed(program, &roots);
        interleave(program, &mut order);
        let mut last_reader = vec![None; program.cell_count()];
        for &gate in &order {
            program.mux(gate).iter().for_each(|pin| last_reader[pin.cell()] = Some(gate));
        }
        roots.into_iter().chain(0..program.first_gate).for_each(|cell| last_reader[cell] = None);
        let mut row_of: Vec<u32> = (0..program.first_gate as u32).collect();
        row_of.resize(program.cell_count(), u32::MAX);
        let (mut operations, mut free, mut rows) = (Vec::new(), Vec::new(), program.first_gate);
        for gate in order {
            let inputs = program.mux(gate);
            for cell in inputs.map(Pin::cell) {
                free.extend(last_reader[cell].take_if(|last| *last == gate).map(|_| row_of[cell]));
            }
            let output = free.pop().unwrap_or(rows as u32);
            rows = rows.max(output as usize + 1);
            let [select, low, high] = inputs.map(|pin| row_of[pin.cell()]);
            operations.push(LaneMux { select, low, high: Pin(high * 2 + inputs[2].inversion()), output });
            row_of[gate] = output;
        }
        Self { operations, row_of, rows }
    }

    #[inline(always)]
    fn row(&self, rows: &[LaneRow], pin: Pin) -> LaneRow {
        rows[self.row_of[pin.cell()] as usize].inverted_by(pin.inversion())
    }
}

pub(crate) struct LaneSimulator<'a> {
    program: &'a Program,
    schedule: &'a LaneSchedule,
    rows: Vec<LaneRow>,
    /// For each source, its next value and the one that it starts from.
    next: Vec<LaneRow>,
    starts: Vec<bool>,
    /// The lanes that start again at the next clock edge.
    restarting: LaneRow,
}

impl<'a> LaneSimulator<'a> {
    /// At the first [`clock`](Self::clock), the flip-flops of all lanes take the values of `start`.
    pub fn new(program: &'a Program, schedule: &'a LaneSchedule, start: &[bool]) -> Self {
        let mut starts = vec![false; program.first_gate];
        program.flops.iter().zip(start).for_each(|(flop, &bit)| starts[flop.output] = bit);
        Self {
            program,
            schedule,
            rows: vec![LaneRow::filled(false); schedule.rows],
            next: vec![LaneRow::filled(false); program.first_gate],
            starts,
            restarting: LaneRow::filled(true),
        }
    }

    /// At the next clock edge, the lane takes the start values again.
    pub fn restart(&mut self, lane: usize) {
        self.restarting.0[lane / 64] |= 1 << (lane % 64);
    }

    pub fn settle(&mut self) {
        let (rows, operations) = (self.rows.as_mut_slice(), &self.schedule.operations);
        vectorised(
            #[inline(always)]
            move || {
                for LaneMux { select, low, high, output } in operations {
                    let high = rows[high.cell()].inverted_by(high.inversion());
                    rows[*output as usize] = rows[*select as usize].select(rows[*low as usize], high);
                }
            },
        );
    }

    /// A clock edge. Drive the inputs afterwards, and settle.
    pub fn clock(&mut self) {
        let restarting = std::mem::replace(&mut self.restarting, LaneRow::filled(false));
        let Self { program, schedule, rows, next, starts, .. } = self;
        vectorised(
            #[inline(always)]
            || {
                for ((row, &pin), &start) in next.iter_mut().zip(&program.next).zip(&*starts) {
                    *row = restarting.select(schedule.row(rows, pin), LaneRow::filled(start));
                }
            },
        );
        rows[..next.len()].copy_from_slice(next);
    }

    /// Puts a number on at most 32 inputs, in each lane.
    pub fn drive(&mut self, inputs: &[Net], numbers: &LaneWords) {
        inputs.iter().zip(numbers.rows()).for_each(|(&net, row)| self.rows[self.program.cell(net)] = row);
        self.rows[0] = LaneRow::filled(false);
    }

    /// The number on at most 32 observed nets, in each lane.
    pub fn read(&self, nets: &[Net]) -> LaneWords {
        LaneWords::of_rows(nets.iter().map(|&net| self.schedule.row(&self.rows, self.program.pin(net))))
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
