//! Many copies of a core at once: each wire is a row of bits, one for each copy.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::circuit::{Circuit, Pin, flop_node};
use crate::run::Script;

pub(super) const LANES: usize = 512;

/// One cache line, and the widest vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([u64; LANES / 64]);

impl Row {
    fn filled(bit: bool) -> Self {
        Self([u64::from(bit).wrapping_neg(); LANES / 64])
    }

    #[inline(always)]
    fn inverted_by(&self, inversion: u32) -> Self {
        Self(from_fn(|at| self.0[at] ^ u64::from(inversion).wrapping_neg()))
    }
}

/// A number of 32 bits for each lane.
#[derive(Clone)]
pub(super) struct Numbers([Row; 32]);

impl Numbers {
    fn filled(number: u32) -> Self {
        Self([Row([u64::from(number) << 32 | u64::from(number); LANES / 64]); 32])
    }

    pub fn get(&self, lane: usize) -> u32 {
        (self.0[lane % 32].0[lane / 64] >> (lane & 32)) as u32
    }

    pub fn set(&mut self, lane: usize, number: u32) {
        let change = u64::from(self.get(lane) ^ number) << (lane & 32);
        self.0[lane % 32].0[lane / 64] ^= change;
    }
}

/// Turns 32 wires into a number for each lane, and back: each square of 32 by 32 bits is mirrored.
#[inline(always)]
fn transpose(rows: &mut [Row; 32]) {
    let mut mask = 0x0000_ffff_0000_ffff_u64;
    for span in [16, 8, 4, 2, 1] {
        for first in (0..32).filter(|first| first & span == 0) {
            let (Row(upper), Row(lower)) = (rows[first], rows[first + span]);
            let moved: [u64; LANES / 64] = from_fn(|at| (upper[at] >> span ^ lower[at]) & mask);
            rows[first] = Row(from_fn(|at| upper[at] ^ moved[at] << span));
            rows[first + span] = Row(from_fn(|at| lower[at] ^ moved[at]));
        }
        mask ^= mask << (span / 2);
    }
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that this processor has.
#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    dispatch!(Level::new(), _simd => work());
}

/// A multiplexer on rows.
struct Operation {
    select: u32,
    low: u32,
    high: Pin,
    output: u32,
}

/// The circuit's gates on as few rows as their lifetimes allow, which keeps them in the cache.
pub(super) struct Schedule {
    operations: Vec<Operation>,
    row_of: Vec<u32>,
    rows: usize,
}

impl Schedule {
    pub fn new(circuit: &Circuit) -> Self {
        let mut last_use = vec![usize::MAX; circuit.sources + circuit.gates.len()];
        for (gate, inputs) in circuit.gates.iter().enumerate() {
            inputs.iter().for_each(|pin| last_use[pin.node()] = gate);
        }
        circuit.outputs().for_each(|pin| last_use[pin.node()] = usize::MAX);
        last_use[..circuit.sources].fill(usize::MAX);
        let mut row_of: Vec<u32> = (0..circuit.sources as u32).collect();
        let (mut operations, mut free, mut rows) = (Vec::new(), Vec::new(), circuit.sources);
        for (gate, inputs) in circuit.gates.iter().enumerate() {
            for node in inputs.map(Pin::node) {
                if last_use[node] == gate {
                    last_use[node] = usize::MAX;
                    free.push(row_of[node]);
                }
            }
            let output = free.pop().unwrap_or(rows as u32);
            rows = rows.max(output as usize + 1);
            let [select, low, high] = inputs.map(|pin| row_of[pin.node()]);
            operations.push(Operation { select, low, high: Pin(high * 2 + inputs[2].inversion()), output });
            row_of.push(output);
        }
        Self { operations, row_of, rows }
    }
}

pub(super) struct Lanes<'a> {
    circuit: &'a Circuit,
    schedule: &'a Schedule,
    rows: Vec<Row>,
    next: Vec<Row>,
    script: &'a Script,
    /// The lanes that begin the script again at the next clock edge.
    restarting: Row,
    /// What each master's read bus carries from the next cycle on.
    pub answers: Vec<Numbers>,
}

impl<'a> Lanes<'a> {
    /// Every lane is where the script begins, and settled.
    pub fn new(circuit: &'a Circuit, schedule: &'a Schedule, script: &'a Script) -> Self {
        let mut lanes = Self {
            circuit,
            schedule,
            rows: vec![Row::filled(false); schedule.rows],
            next: vec![Row::filled(false); script.flops.len()],
            script,
            restarting: Row::filled(true),
            answers: script.answers.iter().map(|&answer| Numbers::filled(answer)).collect(),
        };
        lanes.tick();
        lanes
    }

    /// From the next cycle on, the lane is where the script begins.
    pub fn restart(&mut self, lane: usize) {
        self.restarting.0[lane / 64] |= 1 << (lane % 64);
        self.answers
            .iter_mut()
            .zip(&self.script.answers)
            .for_each(|(answers, &first)| answers.set(lane, first));
    }

    pub fn settle(&mut self) {
        let (rows, operations) = (self.rows.as_mut_slice(), &self.schedule.operations);
        vectorised(
            #[inline(always)]
            move || {
                for operation in operations {
                    let (Row(select), Row(low)) =
                        (rows[operation.select as usize], rows[operation.low as usize]);
                    let Row(high) = rows[operation.high.node()].inverted_by(operation.high.inversion());
                    rows[operation.output as usize] =
                        Row(from_fn(|at| low[at] ^ select[at] & (low[at] ^ high[at])));
                }
            },
        );
    }

    /// Settles the next cycle.
    pub fn tick(&mut self) {
        let Self { circuit, schedule, rows, next, script, .. } = self;
        let Row(restarting) = std::mem::replace(&mut self.restarting, Row::filled(false));
        vectorised(
            #[inline(always)]
            || {
                for ((row, pin), &first) in next.iter_mut().zip(&circuit.next).zip(&script.flops) {
                    let Row(new) = rows[schedule.row_of[pin.node()] as usize].inverted_by(pin.inversion());
                    let first = u64::from(first).wrapping_neg();
                    *row = Row(from_fn(|at| new[at] ^ restarting[at] & (new[at] ^ first)));
                }
            },
        );
        self.rows[flop_node(0)..flop_node(self.next.len())].copy_from_slice(&self.next);
        for (port, Numbers(answers)) in self.circuit.ports.iter().zip(&self.answers) {
            let bus = self.rows[port.read_data..].first_chunk_mut().expect("a read bus has 32 rows");
            *bus = *answers;
            vectorised(
                #[inline(always)]
                || transpose(bus),
            );
        }
        self.settle();
    }

    /// The number on at most 32 outputs of the circuit, in each lane.
    pub fn read(&self, pins: &[Pin]) -> Numbers {
        let mut rows = [Row::filled(false); 32];
        if !pins.is_empty() {
            vectorised(
                #[inline(always)]
                || {
                    for (row, pin) in rows.iter_mut().zip(pins) {
                        *row =
                            self.rows[self.schedule.row_of[pin.node()] as usize].inverted_by(pin.inversion());
                    }
                    transpose(&mut rows);
                },
            );
        }
        Numbers(rows)
    }

    /// The number in some flip-flops of the first lane.
    pub fn read_first(&self, flops: &[Pin]) -> u32 {
        let bit = |pin: &Pin| self.rows[pin.node()].0[0] as u32 & 1 ^ pin.inversion();
        flops.iter().rev().fold(0, |number, pin| number << 1 | bit(pin))
    }

    /// Overwrites a flip-flop. Settle afterwards.
    pub fn force(&mut self, lane: usize, flop: usize, bit: bool) {
        let word = &mut self.rows[flop_node(flop)].0[lane / 64];
        *word = *word & !(1 << (lane % 64)) | u64::from(bit) << (lane % 64);
    }
}
