//! Many copies of a core at once: each wire is a row of bits, one for each copy.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::circuit::{MuxCircuit, MuxPin, flop_node};
use crate::run::Script;

pub(super) const LANES: usize = 512;

/// One cache line, and the widest vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct LaneRow([u64; LANES / 64]);

impl LaneRow {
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
pub(super) struct LaneWords([LaneRow; 32]);

impl LaneWords {
    fn filled(number: u32) -> Self {
        Self([LaneRow([u64::from(number) << 32 | u64::from(number); LANES / 64]); 32])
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
fn vectorised(work: impl FnOnce()) {
    dispatch!(Level::new(), _simd => work());
}

/// A multiplexer on rows.
struct LaneMux {
    select: u32,
    low: u32,
    high: MuxPin,
    output: u32,
}

/// The circuit's gates on as few rows as their lifetimes allow, which keeps them in the cache.
pub(super) struct Schedule {
    operations: Vec<LaneMux>,
    row_of: Vec<u32>,
    rows: usize,
}

impl Schedule {
    pub fn new(circuit: &MuxCircuit) -> Self {
        let mut last_use = vec![usize::MAX; circuit.sources + circuit.gates.len()];
        for (gate, inputs) in circuit.gates.iter().enumerate() {
            inputs.iter().for_each(|pin| last_use[pin.node()] = gate);
        }
        circuit.outputs().for_each(|pin| last_use[pin.node()] = usize::MAX);
        last_use[..circuit.sources].fill(usize::MAX);
        let mut row_of: Vec<u32> = (0..circuit.sources as u32).collect();
        let (mut operations, mut free, mut rows) = (Vec::new(), Vec::new(), circuit.sources);
        for (gate, inputs) in circuit.gates.iter().enumerate() {
            for node in inputs.map(MuxPin::node) {
                if last_use[node] == gate {
                    last_use[node] = usize::MAX;
                    free.push(row_of[node]);
                }
            }
            let output = free.pop().unwrap_or(rows as u32);
            rows = rows.max(output as usize + 1);
            let [select, low, high] = inputs.map(|pin| row_of[pin.node()]);
            operations.push(LaneMux { select, low, high: MuxPin(high * 2 + inputs[2].inversion()), output });
            row_of.push(output);
        }
        Self { operations, row_of, rows }
    }
}

pub(super) struct LaneSimulator<'a> {
    circuit: &'a MuxCircuit,
    schedule: &'a Schedule,
    rows: Vec<LaneRow>,
    next: Vec<LaneRow>,
    script: &'a Script,
    /// The lanes that begin the script again at the next clock edge.
    restarting: LaneRow,
    /// What each master's read bus carries from the next cycle on.
    pub answers: Vec<LaneWords>,
}

impl<'a> LaneSimulator<'a> {
    /// Every lane is where the script begins, and settled.
    pub fn new(circuit: &'a MuxCircuit, schedule: &'a Schedule, script: &'a Script) -> Self {
        let mut lanes = Self {
            circuit,
            schedule,
            rows: vec![LaneRow::filled(false); schedule.rows],
            next: vec![LaneRow::filled(false); script.flops.len()],
            script,
            restarting: LaneRow::filled(true),
            answers: script.answers.iter().map(|&answer| LaneWords::filled(answer)).collect(),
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
                    let (LaneRow(select), LaneRow(low)) =
                        (rows[operation.select as usize], rows[operation.low as usize]);
                    let LaneRow(high) = rows[operation.high.node()].inverted_by(operation.high.inversion());
                    rows[operation.output as usize] =
                        LaneRow(from_fn(|at| low[at] ^ select[at] & (low[at] ^ high[at])));
                }
            },
        );
    }

    /// Settles the next cycle.
    pub fn tick(&mut self) {
        let Self { circuit, schedule, rows, next, script, .. } = self;
        let LaneRow(restarting) = std::mem::replace(&mut self.restarting, LaneRow::filled(false));
        vectorised(
            #[inline(always)]
            || {
                for ((row, pin), &first) in next.iter_mut().zip(&circuit.next).zip(&script.flops) {
                    let LaneRow(new) =
                        rows[schedule.row_of[pin.node()] as usize].inverted_by(pin.inversion());
                    let first = u64::from(first).wrapping_neg();
                    *row = LaneRow(from_fn(|at| new[at] ^ restarting[at] & (new[at] ^ first)));
                }
            },
        );
        self.rows[flop_node(0)..flop_node(self.next.len())].copy_from_slice(&self.next);
        for (port, LaneWords(answers)) in self.circuit.ports.iter().zip(&self.answers) {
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
    pub fn read(&self, pins: &[MuxPin]) -> LaneWords {
        let mut rows = [LaneRow::filled(false); 32];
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
        LaneWords(rows)
    }

    /// The number in some flip-flops of the first lane.
    pub fn read_first(&self, flops: &[MuxPin]) -> u32 {
        let bit = |pin: &MuxPin| self.rows[pin.node()].0[0] as u32 & 1 ^ pin.inversion();
        flops.iter().rev().fold(0, |number, pin| number << 1 | bit(pin))
    }

    /// Overwrites a flip-flop. Settle afterwards.
    pub fn force(&mut self, lane: usize, flop: usize, bit: bool) {
        let word = &mut self.rows[flop_node(flop)].0[lane / 64];
        *word = *word & !(1 << (lane % 64)) | u64::from(bit) << (lane % 64);
    }
}
