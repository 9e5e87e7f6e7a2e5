//! How often some wires take each value, over all values of the random word that they are computed from.
//!
//! Every value of the word is tried, bit-sliced and on all threads. A remainder of 32 bits has some 4,000 gates and takes many
//! seconds. So the upper bits are folded into the gates for each *stretch* of values, and those that are left share as few rows
//! as their lifetimes allow, to stay in the fastest cache.

use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u64x8};

use crate::base::lanes::{LANES, LaneRow, LaneWords};
use crate::expr::{Edge, Formula, Step, Store};

/// The table of counts has an entry for each value of so many wires.
pub(super) const MOST_DIGITS: usize = 24;
/// So many rows go through a gate at once, to make up for fetching it.
const BATCH: usize = 4;
const BATCH_BITS: usize = (BATCH * LANES).ilog2() as usize;
/// A shorter stretch has fewer gates, but folding them must pay.
const STRETCH_BITS: usize = 17;

/// A row, and whether to invert it.
type RowPin = (usize, bool);

/// A multiplexer, of which only `high` may be inverted.
struct RowGate {
    select: u32,
    low: u32,
    high: u32,
    output: u32,
    is_inverted: bool,
}

/// Row 0 is the constant 0, and input `i` has row `i + 1`.
struct RowProgram {
    bits: usize,
    rows: usize,
    gates: Vec<RowGate>,
    outputs: Vec<RowPin>,
}

impl RowProgram {
    fn new(formula: &Formula, bits: usize) -> Self {
        let mut last_readers = vec![None; formula.steps.len() + 1];
        for (at, step) in formula.steps.iter().enumerate() {
            step.operands().iter().for_each(|operand| last_readers[operand.slot()] = Some(at));
        }
        formula.outputs.iter().for_each(|output| last_readers[output.slot()] = None);
        let (mut pins, mut gates, mut free, mut rows) = (vec![(0, false)], Vec::new(), Vec::new(), bits + 1);
        let pin =
            |pins: &[RowPin], edge: Edge| (pins[edge.slot()].0, pins[edge.slot()].1 != edge.is_inverted());
        for (at, step) in formula.steps.iter().enumerate() {
            let operands = match *step {
                Step::Input(input) => {
                    pins.push((input as usize + 1, false));
                    continue;
                }
                Step::And([a, b]) => [a, Edge::ZERO, b],
                Step::Xor([a, b]) => [a, b, !b],
                Step::Mux(operands) => operands,
            };
            let [select, low, high] = operands.map(|edge| pin(&pins, edge));
            let (low, high) = if select.1 { (high, low) } else { (low, high) };
            for slot in operands.map(Edge::slot).into_iter().filter(|&slot| pins[slot].0 > bits) {
                free.extend(last_readers[slot].take_if(|last| *last == at).map(|_| pins[slot].0));
            }
            let output = free.pop().unwrap_or(rows);
            rows = rows.max(output + 1);
            pins.push((output, low.1));
            let is_inverted = low.1 != high.1;
            let (select, low, high, output) = (select.0 as u32, low.0 as u32, high.0 as u32, output as u32);
            gates.push(RowGate { select, low, high, output, is_inverted });
        }
        Self { bits, rows, gates, outputs: formula.outputs.iter().map(|&edge| pin(&pins, edge)).collect() }
    }

    /// `rows` has a power of two as its length, and keeps the inputs from one batch to the next.
    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, rows: &mut [[LaneRow; BATCH]], batch: usize) {
        for bit in if batch == 0 { 0 } else { BATCH_BITS }..self.bits {
            for (part, row) in rows[bit + 1].iter_mut().enumerate() {
                *row = LaneRow::counting(bit, batch * BATCH + part);
            }
        }
        // The mask changes no row, and spares the checks of bounds.
        let mask = rows.len().checked_sub(1).expect("there is a row for 0");
        for gate in &self.gates {
            let (select, low) = (gate.select as usize & mask, gate.low as usize & mask);
            let (high, output) = (gate.high as usize & mask, gate.output as usize & mask);
            let inversion = u64x8::splat(simd, u64::from(gate.is_inverted).wrapping_neg());
            #[allow(clippy::needless_range_loop, reason = "the output may be one of the inputs")]
            for part in 0..BATCH {
                let unselected = u64x8::from_slice(simd, &rows[low][part].0);
                let difference = unselected ^ u64x8::from_slice(simd, &rows[high][part].0) ^ inversion;
                let value = unselected ^ u64x8::from_slice(simd, &rows[select][part].0) & difference;
                value.store_array(&mut rows[output][part].0);
            }
        }
    }

    /// Shows each value of the stretch from `start`, with the number that the outputs then form.
    #[inline(always)]
    fn visit(&self, start: usize, mut visit: impl FnMut(usize, usize)) {
        let mut rows = vec![[LaneRow::filled(false); BATCH]; self.rows.next_power_of_two()];
        let mut digits = vec![LaneRow::filled(false); self.outputs.len()];
        for batch in 0..1 << self.bits.saturating_sub(BATCH_BITS) {
            dispatch!(Level::new(), simd => self.evaluate(simd, &mut rows, batch));
            for (part, first) in (start + batch * BATCH * LANES..).step_by(LANES).take(BATCH).enumerate() {
                for (digit, &(row, is_inverted)) in digits.iter_mut().zip(&self.outputs) {
                    *digit = rows[row][part].inverted_by(is_inverted.into());
                }
                LaneWords::of_rows(digits.iter().copied())
                    .for_each(|lane, bin| visit(first + lane, bin as usize));
            }
        }
    }
}

/// What counting a formula of so many input bits costs, in gates times words.
pub(super) fn counting_steps(gates: usize, bits: usize) -> Option<u64> {
    1u64.checked_shl(bits.max(BATCH_BITS) as u32 - 6)?.checked_mul(gates as u64)
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum WordCount {
    /// For each bin, a number that is proportional to how often the outputs form it.
    Whole(Vec<u32>),
    /// This value of the inputs gives the last bin, which was to stay empty.
    Refuted(usize),
}

/// Each value of the `bits` inputs counts with its entry in `weights`, which repeats. `None` if a count overflows or the store is
/// halted.
pub(super) fn count_values(
    store: &Store,
    formula: &Formula,
    bits: usize,
    weights: &[u32],
    bins: usize,
) -> Option<WordCount> {
    let varying = bits.min(STRETCH_BITS);
    let (stretches, refuting) = (1usize << (bits - varying), OnceLock::new());
    let weight = |value: usize| weights[value & (weights.len() - 1)];
    let count = |first: usize, step: usize| {
        let mut counts = vec![0u32; bins];
        let goes_on = |_: &usize| !store.is_halted() && refuting.get().is_none();
        for start in (first..stretches).step_by(step).map(|it| it << varying).take_while(goes_on) {
            let mut folded = Formula::default();
            let outputs = folded.inline(formula, |folded, bit| match bit < varying {
                true => folded.input(bit),
                false => Edge::literal(start >> bit & 1 == 1),
            });
            let program = RowProgram::new(&folded.cone(&outputs), varying);
            program.visit(start, |value, bin| counts[bin] = counts[bin].wrapping_add(weight(value)));
            if counts[bins - 1] > 0 {
                program.visit(start, |value, bin| {
                    if bin == bins - 1 && weight(value) > 0 {
                        refuting.get_or_init(|| value);
                    }
                });
            }
        }
        counts
    };
    let threads = rayon::current_num_threads().min(stretches);
    // Rayon's own threads may be the ones that wait for this count.
    let counts = std::thread::scope(|scope| {
        let start = |thread| scope.spawn(move || count(thread, threads));
        let threads = Vec::from_iter((0..threads).map(start));
        threads.into_iter().map(|thread| thread.join().expect("counting does not panic")).reduce(
            |mut all, own| {
                all.iter_mut().zip(own).for_each(|(all, own)| *all = all.wrapping_add(own));
                all
            },
        )
    })?;
    if let Some(&value) = refuting.get() {
        return Some(WordCount::Refuted(value));
    }
    let total = |numbers: &[u32]| numbers.iter().map(|&number| u128::from(number)).sum::<u128>();
    let repeats = (1u128 << bits.max(BATCH_BITS)) / weights.len() as u128;
    (total(&counts) == repeats * total(weights) && !store.is_halted()).then_some(WordCount::Whole(counts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_agree_with_one_value_after_another() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in [1, 5, 11, 13, STRETCH_BITS + 1] {
            let mut formula = Formula::default();
            let mut edges = formula.inputs(0..bits);
            for _ in 0..60 {
                let [a, b, c] = [(); 3].map(|()| edges[rng.usize(..edges.len())].inverted_if(rng.bool()));
                let gates = [formula.and(a, b), formula.xor(a, b), formula.mux(a, b, c)];
                edges.push(gates[rng.usize(..3)]);
            }
            formula.outputs =
                (0..4).map(|_| edges[rng.usize(..edges.len())].inverted_if(rng.bool())).collect();
            let (weights, mut expected) = (Vec::from_iter((0..1 << bits).map(|_| rng.u32(..4))), vec![0; 17]);
            for (value, weight) in weights.iter().enumerate() {
                let outputs = formula.evaluate(|input| value as u64 >> input & 1);
                let bin = outputs.iter().rev().fold(0, |bin, output| bin << 1 | *output as usize & 1);
                expected[bin] += weight << BATCH_BITS.saturating_sub(bits);
            }
            assert_eq!(
                count_values(&Store::new(), &formula, bits, &weights, 17),
                Some(WordCount::Whole(expected))
            );
        }
    }

    #[test]
    fn a_count_that_overflows_is_refused() {
        let mut formula = Formula::default();
        formula.outputs = formula.inputs(0..1);
        assert_eq!(count_values(&Store::new(), &formula, 1, &[1 << 22, 1], 3), None);
    }

    #[test]
    fn the_one_value_in_the_last_bin_is_named() {
        let (mut formula, bits, rare) = (Formula::default(), STRETCH_BITS + 2, 0x5_1234);
        let digits = formula.inputs(0..bits).into_iter().enumerate();
        formula.outputs =
            vec![digits.fold(Edge::ONE, |all, (at, digit)| {
                formula.and(all, digit.inverted_if(rare >> at & 1 == 0))
            })];
        assert_eq!(count_values(&Store::new(), &formula, bits, &[1], 2), Some(WordCount::Refuted(rare)));
    }
}
