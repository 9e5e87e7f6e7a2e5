//! Learns which selects a run leaves alone, and lays out the gates that the next state and the outputs then need.
//!
//! A core's multiplier works on the operands of every instruction, and a select drops its result. Such a select is assumed
//! constant and [guarded](super::specialise), so a wrong guess only costs time.

use super::blocks::{Blocks, LANES, LaneBytes};
use super::compile::{Operation, Pin};
use super::frames::{Frames, state_at};
use super::logic::Opcode;
use super::program::{Cell, Program};
use super::schedule::schedule;
use super::specialise::{Specialised, needed};
use super::state::{ONE, VALUE};
use crate::base::self_check::eager_history;
use crate::netlist::{Net, Netlist};

/// The place of a cell that is left out.
pub(super) const PRUNED: Pin = Pin(u32::MAX);
/// A cell that steers fewer gates is not worth a guard, and is often the bit of a counter.
const FEWEST_STEERED: u32 = 8;
/// Beside the bits of [`VALUE`], in what a wire has been.
const WAS_NOT_ONE: u8 = 1 << 2;

/// A threshold for a whole core. In the eager mode a smaller design has a lower one, since only for those is the truth known.
pub(super) fn eagerly(threshold: u32, program: &Program) -> u32 {
    eager_history().map_or(threshold, |_| threshold.min(1 + program.cell_count() as u32 / 1024))
}

pub(super) struct PrunedProgram {
    pub blocks: Blocks,
    /// By cell of the whole program: its lane, and whether that holds its inverse.
    pub places: Vec<Pin>,
}

pub(super) struct Pruner {
    observed: Vec<Cell>,
    words: Vec<Vec<Cell>>,
    /// By group of the whole program.
    seen: Vec<LaneBytes>,
    /// How many cells the last program assumed. They only get fewer.
    assumptions: usize,
}

impl Pruner {
    pub fn new(program: &Program, netlist: &Netlist) -> Self {
        let cells = |nets: &Vec<Net>| Vec::from_iter(nets.iter().map(|&net| program.cell(net)));
        Self {
            observed: netlist.outputs.iter().flat_map(|port| cells(&port.nets)).collect(),
            words: netlist.words.iter().map(cells).collect(),
            seen: vec![LaneBytes::default(); program.blocks.cell_groups()],
            assumptions: usize::MAX,
        }
    }

    /// Takes in a cycle in which all gates have settled.
    pub fn learn(&mut self, frames: &Frames) {
        for (seen, now) in self.seen.iter_mut().zip(&frames.now) {
            for lane in 0..LANES {
                seen.0[lane] |= now.0[lane] & VALUE | if now.0[lane] & ONE == 0 { WAS_NOT_ONE } else { 0 };
            }
        }
    }

    /// For each cell that steers enough gates, the one value that it has had so far.
    fn constants(&self, program: &Program) -> Vec<Option<bool>> {
        let mut steered = vec![0; program.cell_count()];
        for Operation { inputs, kind } in &program.operations {
            let controls = match kind {
                Opcode::And => &inputs[..2],
                Opcode::Mux => &inputs[..1],
                Opcode::Xor | Opcode::Source => &[],
            };
            controls.iter().for_each(|pin| steered[pin.cell()] += 1);
        }
        let fewest = eagerly(FEWEST_STEERED, program);
        let constant = |(steered, place): (u32, &Pin)| match state_at(&self.seen, place.cell() as u32) {
            seen @ (ONE | WAS_NOT_ONE) if steered >= fewest => Some(seen == ONE),
            _ => None,
        };
        steered.into_iter().zip(&program.places).map(constant).collect()
    }

    /// `None` if nothing was learnt since the last one.
    pub fn prune(&mut self, program: &Program) -> Option<PrunedProgram> {
        let assumed = self.constants(program);
        let assumptions = assumed.iter().flatten().count();
        (assumptions < std::mem::replace(&mut self.assumptions, assumptions)).then_some(())?;
        let Specialised { gates, pins, is_relevant, guards } =
            Specialised::new(program, &self.observed, &assumed, false);
        let kept = (0..program.cell_count()).filter(|&cell| is_relevant[cell]).map(|cell| pins[cell]);
        let mut kept = needed(&gates, &Vec::from_iter(kept.chain(guards.iter().copied()).map(Pin::cell)));
        kept.sort_unstable();
        let (mut operations, mut numbers) = (Vec::new(), vec![Pin::ZERO; gates.len()]);
        for gate in (0..program.first_gate).chain(kept) {
            numbers[gate] = Pin(2 * operations.len() as u32);
            operations.push(Operation {
                inputs: gates[gate].inputs.map(|pin| pin.through(&numbers)),
                ..gates[gate]
            });
        }
        let [mut pins, mut guards] =
            [pins, guards].map(|pins| Vec::from_iter(pins.into_iter().map(|pin| pin.through(&numbers))));
        let words = self.words.iter().map(|word| word.iter().map(|&cell| pins[cell].cell() as u32).collect());
        let (operations, starts) = schedule(&operations, words.collect(), pins.iter_mut().chain(&mut guards));
        let next = Vec::from_iter(program.next.iter().map(|pin| pin.through(&pins)));
        let blocks = Blocks::new(&operations, starts, &next, &guards);
        let place = |(cell, pin): (Cell, &Pin)| match is_relevant[cell] {
            _ if program.is_source(cell) => program.places[cell],
            true => Pin(2 * blocks.slots[pin.cell()] + pin.inversion()),
            false => PRUNED,
        };
        Some(PrunedProgram { places: pins.iter().enumerate().map(place).collect(), blocks })
    }
}
