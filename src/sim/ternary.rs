//! One run of a program whose wires are 0, 1 or unknown.
//!
//! A gate's output is known only if its known inputs decide it, so a known wire has that value for all values of the
//! unknown ones. The converse fails: `x ^ x` stays unknown. In return a cycle costs only the gates whose inputs changed,
//! whatever the circuit computes.

use std::hint::select_unpredictable;

use super::compile::Pin;
use super::lists::Lists;
use super::program::{Cell, Program};
use crate::base::bits::set_bits;
use crate::netlist::Net;

/// 0 or 1; or else unknown, with a bit above the lowest for each label that it may depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Trit(u32);

impl Trit {
    pub const ZERO: Trit = Trit(0);
    pub const ANYTHING: Trit = Trit(!1);

    pub fn known(bit: bool) -> Self {
        Self(bit.into())
    }

    /// Labels from the 31st on cannot be told apart.
    pub fn of_label(label: usize) -> Self {
        Self(2 << label.min(30))
    }

    pub fn value(self) -> Option<bool> {
        (self.0 < 2).then_some(self.0 == 1)
    }

    pub fn may_depend_on(self, label: usize) -> bool {
        self.0 & Self::of_label(label).0 != 0
    }

    /// An unknown with the labels of all of `trits`, or 0 if they are all known.
    pub fn blend(trits: impl IntoIterator<Item = Trit>) -> Self {
        Self(trits.into_iter().fold(0, |labels, trit| labels | trit.0) & !1)
    }

    /// The number in at most 32 `trits`, lowest first, or else their blend.
    pub fn number(trits: &[Trit]) -> Result<u32, Trit> {
        match Trit::blend(trits.iter().copied()) {
            Trit::ZERO => Ok(trits.iter().rev().fold(0, |number, trit| number << 1 | trit.0)),
            unknown => Err(unknown),
        }
    }

    pub fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert & (self.0 < 2)))
    }

    /// The output of a multiplexer whose select this is.
    #[inline]
    pub fn select(self, low: Trit, high: Trit) -> Self {
        let agree = (low == high) & (low.0 < 2);
        let either = select_unpredictable(agree, low, Self((self.0 | low.0 | high.0) & !1));
        select_unpredictable(self.0 < 2, select_unpredictable(self.0 == 0, low, high), either)
    }
}

/// Who reads each cell, as words of a bit set. That has one bit for each gate, and then one for each flip-flop.
pub(crate) struct Readers {
    words: Lists<(u32, u64)>,
    pub(super) everyone: Vec<u64>,
    /// The word of the first flip-flop.
    pub(super) first_flop: usize,
}

impl Readers {
    /// For a program of [`Program::of_values`].
    pub fn new(program: &Program) -> Self {
        let gates = program.first_gate..program.cell_count();
        let first_flop = gates.len().div_ceil(64);
        let gates = gates.zip(0..).flat_map(|(gate, reader)| program.mux(gate).map(|pin| (pin, reader)));
        let flops = program.flops.iter().map(|flop| program.next[flop.output]).zip(64 * first_flop..);
        let mut everyone = vec![0; first_flop + program.flops.len().div_ceil(64)];
        let (mut reads, mut latest) =
            (Vec::<(u32, (u32, u64))>::new(), vec![usize::MAX; program.cell_count()]);
        for (pin, reader) in gates.chain(flops) {
            let (word, bit) = ((reader / 64) as u32, 1 << (reader % 64));
            everyone[reader / 64] |= bit;
            match reads.get_mut(latest[pin.cell()]) {
                Some((_, (last, bits))) if *last == word => *bits |= bit,
                _ => {
                    latest[pin.cell()] = reads.len();
                    reads.push((pin.cell() as u32, (word, bit)));
                }
            }
        }
        Self { words: Lists::new(program.cell_count(), &reads), everyone, first_flop }
    }

    #[inline(always)]
    pub(super) fn wake(&self, cell: Cell, due: &mut [u64]) {
        self.words.get(cell).iter().for_each(|&(word, bits)| due[word as usize] |= bits);
    }
}

pub(crate) struct Ternary<'a> {
    program: &'a Program,
    readers: &'a Readers,
    values: Vec<Trit>,
    /// The readers of a cell that has changed.
    due: Vec<u64>,
}

impl<'a> Ternary<'a> {
    /// The flip-flops hold `start` and the inputs are 0, but nothing has settled.
    pub fn new(program: &'a Program, readers: &'a Readers, start: &[bool]) -> Self {
        let values = vec![Trit::ZERO; program.cell_count()];
        let mut sim = Self { program, readers, values, due: readers.everyone.clone() };
        start.iter().enumerate().for_each(|(flop, &bit)| sim.force(flop, Trit::known(bit)));
        sim
    }

    fn set(&mut self, cell: Cell, value: Trit) {
        if std::mem::replace(&mut self.values[cell], value) != value {
            self.readers.wake(cell, &mut self.due);
        }
    }

    fn get(&self, pin: Pin) -> Trit {
        self.values[pin.cell()].inverted_if(pin.inversion() == 1)
    }

    /// At most 32 nets, extended with zeroes.
    pub fn read(&self, nets: &[Net]) -> [Trit; 32] {
        let mut trits = [Trit::ZERO; 32];
        trits.iter_mut().zip(nets).for_each(|(trit, &net)| *trit = self.get(self.program.pin(net)));
        trits
    }

    /// What a flip-flop holds, by its position among the netlist's registers.
    pub fn content(&self, flop: usize) -> Trit {
        self.values[self.program.flops[flop].output]
    }

    pub fn settle(&mut self) {
        let (values, due) = (self.values.as_mut_slice(), self.due.as_mut_slice());
        for (word, gates) in self.program.operations[self.program.first_gate..].chunks(64).enumerate() {
            let first = self.program.first_gate + 64 * word;
            // A gate may wake a later one of its own word.
            while due[word] != 0 {
                let mut changed = 0;
                for gate in set_bits(std::mem::take(&mut due[word])) {
                    let [select, low, high] = gates[gate].inputs;
                    let high = values[high.cell()].inverted_if(high.inversion() == 1);
                    let value = values[select.cell()].select(values[low.cell()], high);
                    changed |=
                        u64::from(std::mem::replace(&mut values[first + gate], value) != value) << gate;
                }
                set_bits(changed).for_each(|gate| self.readers.wake(first + gate, due));
            }
        }
    }

    /// A clock edge. Drive the inputs afterwards, and settle.
    pub fn clock(&mut self) {
        let (first, mut loads) = (self.readers.first_flop, Vec::new());
        for word in first..self.due.len() {
            for member in set_bits(std::mem::take(&mut self.due[word])) {
                let cell = self.program.flops[64 * (word - first) + member].output;
                loads.push((cell, self.get(self.program.next[cell])));
            }
        }
        loads.into_iter().for_each(|(cell, value)| self.set(cell, value));
    }

    pub fn drive(&mut self, inputs: &[Net], values: &[Trit]) {
        for (&net, &value) in inputs.iter().zip(values).filter(|(net, _)| !net.is_literal()) {
            self.set(self.program.cell(net), value);
        }
    }

    /// Overwrites a flip-flop. Settle afterwards.
    pub fn force(&mut self, flop: usize, value: Trit) {
        self.set(self.program.flops[flop].output, value);
        self.due[self.readers.first_flop + flop / 64] |= 1 << (flop % 64);
    }
}
