//! Random clocking for a draft: both edges, latches, and divided and gated clocks.

use fastrand::Rng;

use crate::circuit::{Kind, Role, Signal, Storage};
use crate::draft::Draft;

impl Draft {
    /// Adds storage on some clock, or logic between such storage.
    pub fn grow_clocked(&mut self, rng: &mut Rng) {
        match rng.usize(..10) {
            0..=3 => self.store_sharing(rng),
            4 => self.latch_loop(rng),
            5..=7 => {
                let (name, count) =
                    [("$_XOR_", 2), ("$_XOR_", 2), ("$_AND_", 2), ("$_MUX_", 3)][rng.usize(..4)];
                let pins = self.scattered(rng, count);
                self.circuit.gate(name, &pins);
            }
            _ => self.gadget(rng),
        }
    }

    fn store(&mut self, storage: Storage, data: Signal, pin: Signal) -> Signal {
        self.circuit.add(Kind::Storage(storage), &[&[data], &[pin]], 1)[0]
    }

    fn set_data(&mut self, stored: Signal, data: Signal) {
        let Signal::Cell { cell, .. } = stored else { unreachable!("storage is a cell") };
        self.circuit.cells[cell].operands[0] = vec![data];
    }

    /// A flip-flop that toggles at each edge of `pin`.
    fn divider(&mut self, rng: &mut Rng, pin: Signal) -> Signal {
        let divided =
            self.store(Storage { is_latch: false, ..Storage::random(rng) }, Signal::Constant(false), pin);
        let inverse = self.circuit.gate("$_NOT_", &[divided]);
        self.set_data(divided, inverse);
        divided
    }

    /// A fixed or public input, or a divider.
    fn enable(&mut self, rng: &mut Rng) -> Signal {
        let inputs = self.bits_labelled(|role| matches!(role, Role::Fixed(_) | Role::Public));
        rng.choice(inputs).filter(|_| rng.usize(..3) > 0).unwrap_or_else(|| self.divider(rng, Signal::Clock))
    }

    fn clock_pin(&mut self, rng: &mut Rng) -> Signal {
        match rng.usize(..8) {
            0..=3 => Signal::Clock,
            4 => {
                let faster = self.clock_pin(rng);
                self.divider(rng, faster)
            }
            5 => {
                let (enable, closed_when_high) =
                    (self.enable(rng), Storage { is_latch: true, is_positive: false, init: false });
                let latched = self.store(closed_when_high, enable, Signal::Clock);
                self.circuit.gate("$_AND_", &[Signal::Clock, latched])
            }
            _ => {
                let enable = self.enable(rng);
                self.circuit.gate(if rng.bool() { "$_AND_" } else { "$_OR_" }, &[Signal::Clock, enable])
            }
        }
    }

    /// Stores a recent signal, or each share of a sharing.
    fn store_sharing(&mut self, rng: &mut Rng) {
        let (storage, pin) = (Storage::random(rng), self.clock_pin(rng));
        if rng.bool() {
            let data = self.scattered(rng, 1)[0];
            self.store(storage, data, pin);
            return;
        }
        let sharing = self.sharings[rng.usize(..self.sharings.len())].clone();
        let stored =
            sharing.iter().map(|share| share.iter().map(|&bit| self.store(storage, bit, pin)).collect());
        let stored = stored.collect();
        self.sharings.push(stored);
    }

    /// An accumulator of two latches on opposite phases, whose gates form a loop.
    fn latch_loop(&mut self, rng: &mut Rng) {
        let (addend, first) = (self.scattered(rng, 1)[0], Storage { is_latch: true, ..Storage::random(rng) });
        let master = self.store(first, Signal::Constant(false), Signal::Clock);
        let slave = self.store(Storage { is_positive: !first.is_positive, ..first }, master, Signal::Clock);
        let sum = self.circuit.gate("$_XOR_", &[slave, addend]);
        self.set_data(master, sum);
    }
}

impl Storage {
    fn random(rng: &mut Rng) -> Self {
        Self { is_latch: rng.bool(), is_positive: rng.bool(), init: rng.bool() }
    }
}
