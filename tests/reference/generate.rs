//! Grows random circuits along the border between secure and leaking.
//!
//! Random logic on shares nearly always leaks, and one plain leak hides every mistake in its cycle. So logic
//! is kept only while the oracle finds no new leak, and at the end some circuits get one small flaw.

use fastrand::Rng;

use crate::circuit::{Circuit, Kind, Output};
use crate::draft::Draft;
use crate::labels::random_inputs;
use crate::oracle::Oracle;
use crate::setting::{Notion, Setting};

pub struct Grower {
    pub oracle: Oracle,
    pub draft: Draft,
    setting: Setting,
}

impl Grower {
    /// Starts from ports that do not leak by themselves.
    pub fn new(rng: &mut Rng, setting: Setting) -> Self {
        Self::with_inputs(rng, setting, random_inputs)
    }

    pub fn with_inputs(rng: &mut Rng, setting: Setting, inputs: fn(&mut Rng, Setting) -> Circuit) -> Self {
        loop {
            let circuit = inputs(rng, setting);
            let mut oracle = Oracle::new(&circuit);
            if !oracle.judge(&circuit, setting).leaks {
                return Self { oracle, draft: Draft::new(circuit, rng.usize(..3) == 0), setting };
            }
        }
    }

    pub fn circuit(&self) -> &Circuit {
        &self.draft.circuit
    }

    /// Every wire is probed.
    pub fn grow(&mut self, rng: &mut Rng) {
        let steps = rng.usize(3..=16);
        if self.setting.notion == Notion::Probing {
            self.grow_to_border(rng, steps, Draft::grow);
        } else {
            self.extend(rng, steps / 3, false, Draft::gadget);
            self.grow_to_border(rng, steps / 3, Draft::grow);
        }
    }

    /// As [`Self::grow`], with XORs that are built from other gates. If `watched`, only a few words are probed.
    pub fn grow_mapped(&mut self, rng: &mut Rng, watched: bool) {
        (self.draft.gate_level, self.draft.mapped) = (true, true);
        let step = |draft: &mut Draft, rng: &mut Rng| match rng.usize(..5) {
            0 => draft.grow(rng),
            1 | 2 => draft.gadget(rng),
            _ => draft.mapped_sum(rng),
        };
        let steps = rng.usize(2..=8);
        if watched {
            (0..steps).for_each(|_| step(&mut self.draft, rng));
            self.grow_watched(rng);
        } else {
            self.grow_to_border(rng, steps, step);
        }
    }

    /// Every wire is probed, and storage is on both edges, in latches and on derived clocks.
    pub fn grow_clocked(&mut self, rng: &mut Rng) {
        self.draft.gate_level = true;
        let (steps, flaws) = (rng.usize(3..=10), rng.usize(..2));
        self.extend(rng, steps, false, Draft::grow_clocked);
        self.extend(rng, flaws, true, Draft::grow_clocked);
    }

    /// Only a few words are probed, so that the logic before them is free to be deep and to mix the shares.
    pub fn grow_watched(&mut self, rng: &mut Rng) {
        self.draft.gate_level = false;
        for _ in 0..rng.usize(3..=12) {
            self.draft.grow(rng);
        }
        let watch = |draft: &mut Draft, rng: &mut Rng| draft.gather(rng, Kind::Watch);
        self.grow_to_border(rng, 3, watch);
        if !self.circuit().has_watch() {
            watch(&mut self.draft, rng);
        }
    }

    /// Makes the newest sharing the output. Uniformity is asked only of a sharing whose value no mask changes.
    pub fn add_output(&mut self, rng: &mut Rng, must_be_uniform: bool) {
        let circuit = &mut self.draft.circuit;
        let cycle = if rng.bool() { *circuit.checked.end() } else { rng.usize(circuit.checked.clone()) };
        let mut outputs = self.draft.sharings.iter().map(|shares| Output {
            shares: shares.clone(),
            cycle,
            must_be_uniform,
        });
        circuit.output = outputs.rfind(|output| !must_be_uniform || self.oracle.is_sharing(circuit, output));
    }

    /// Takes up to `steps` steps after which the circuit leaks, or does not, as asked.
    pub fn extend(
        &mut self,
        rng: &mut Rng,
        steps: usize,
        must_leak: bool,
        step: impl Fn(&mut Draft, &mut Rng),
    ) {
        for _ in 0..steps {
            for _attempt in 0..8 {
                let mut draft = self.draft.clone();
                step(&mut draft, rng);
                if self.oracle.judge(&draft.circuit, self.setting).leaks == must_leak {
                    self.draft = draft;
                    break;
                }
            }
        }
    }

    pub fn grow_to_border(
        &mut self,
        rng: &mut Rng,
        steps: usize,
        step: impl Fn(&mut Draft, &mut Rng) + Copy,
    ) {
        self.extend(rng, steps, false, step);
        match rng.usize(..4) {
            0 => self.extend(rng, 1, true, step),
            1 => self.extend(rng, 1, true, Draft::rewire),
            _ => {}
        }
    }
}
