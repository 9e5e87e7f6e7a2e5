//! What the search puts on the lanes, and what it notes of their runs.

use std::sync::atomic::Ordering;

use super::Machine;
use super::space::TestInput;
use crate::base::lanes::LaneWords;
use crate::cohort::{Lane, LaneHost, register_bits};
use crate::cpu::{Trace, TraceStep};
use crate::netlist::Net;
use crate::run::FreshBit;
use crate::sim::LaneSimulator;

/// Edges of the control flow are counted by their hash.
const EDGES: usize = 1 << 10;
/// Up to here, each number of passes over an edge is a feature of its own.
const EXACT_PASSES: u8 = 32;

/// The jumps and stalls of a path.
#[derive(Clone)]
pub(super) struct PathCounts {
    passes: [u8; EDGES],
    /// The cycles since the last instruction began.
    dwell: u32,
}

impl PathCounts {
    pub const NONE: Self = Self { passes: [0; EDGES], dwell: 0 };

    pub fn follow(&mut self, trace: &Trace, step: &TraceStep) {
        self.dwell += 1;
        if step.perhaps.is_some() {
            let dwell = std::mem::take(&mut self.dwell);
            if step.jumped || dwell > 2 {
                let edge =
                    (trace.previous_pc.rotate_left(11) ^ trace.pc ^ dwell << 24).wrapping_mul(0x9e37_79b9);
                let passes = &mut self.passes[(edge >> (32 - EDGES.ilog2())) as usize];
                *passes = passes.saturating_add(1);
            }
        }
    }

    /// The jumps and stalls so far, each with roughly how often it happened.
    pub fn features(&self) -> Vec<u32> {
        let roughly = |passes: u8| if passes <= EXACT_PASSES { passes } else { passes | (EXACT_PASSES - 1) };
        let chunks =
            (0..).step_by(16).zip(self.passes.as_chunks::<16>().0).filter(|(_, chunk)| **chunk != [0; 16]);
        let taken = chunks.flat_map(|(first, chunk)| (first..).zip(chunk)).filter(|(_, passes)| **passes > 0);
        taken.map(|(edge, &passes): (u32, _)| edge << 8 | u32::from(roughly(passes))).collect()
    }
}

pub(super) struct SearchHost<'a> {
    machine: &'a Machine<'a>,
    pub sim: LaneSimulator<'a>,
    inputs: &'a [TestInput],
    /// For each input, the secret byte that its run loaded last.
    pub last_reads: Vec<Option<usize>>,
}

impl<'a> SearchHost<'a> {
    pub fn new(machine: &'a Machine<'a>, inputs: &'a [TestInput]) -> Self {
        let sim = LaneSimulator::new(&machine.program, &machine.schedule);
        Self { machine, sim, inputs, last_reads: vec![None; inputs.len()] }
    }

    fn values(&self, lane: &Lane) -> impl Fn(usize, u64) -> Vec<Vec<bool>> + use<'a> {
        let (space, input) = (&self.machine.space, &self.inputs[lane.number]);
        move |label, instance| space.shares(input, label, instance)
    }
}

impl LaneHost for SearchHost<'_> {
    fn read(&self, nets: &[Net]) -> LaneWords {
        self.sim.read(nets)
    }

    fn settle(&mut self) {
        self.sim.settle();
    }

    fn label_registers(&mut self, lanes: &[Lane], call: u64) {
        for lane in lanes {
            for (place, bit) in register_bits(&self.machine.boot, call, &self.values(lane)) {
                self.sim.force(lane.position, place.flop, bit != place.inverted);
            }
        }
    }

    fn label_memory(&mut self, lanes: &mut [Lane]) {
        for lane in lanes {
            lane.ram.write_labels(&self.values(lane));
        }
    }

    fn renew(&mut self, lanes: &mut [Lane], bits: &[FreshBit], instance: u64) {
        for lane in lanes {
            lane.ram.renew(bits, instance, &self.values(lane));
        }
    }

    fn note_peripheral(&mut self) {
        self.machine.has_sampled_peripherals.store(true, Ordering::Relaxed);
    }

    fn note_load(&mut self, lane: &Lane, address: u32) {
        if let Some(&byte) = self.machine.space.secret_bytes.get(&address) {
            self.last_reads[lane.number] = Some(byte);
        }
    }
}
