//! One copy of a core whose wires are 0, 1 or unknown. A wire that is known has that value for all inputs.

use std::hint::select_unpredictable;

use super::circuit::{MuxCircuit, MuxPin, flop_node};
use super::ram::RamWord;
use crate::base::bits::set_bits;
use crate::run::Script;

/// 0 or 1; or else unknown, with a bit above the lowest for each label that it may depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Trit(u32);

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

    pub fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert & (self.0 < 2)))
    }

    pub fn select(self, low: Trit, high: Trit) -> Self {
        let agree = (low == high) & (low.0 < 2);
        let either = select_unpredictable(agree, low, Self((self.0 | low.0 | high.0) & !1));
        select_unpredictable(self.0 < 2, select_unpredictable(self.0 == 0, low, high), either)
    }
}

impl RamWord for [Trit; 32] {
    type Bit = Trit;

    fn literal(number: u32) -> Self {
        std::array::from_fn(|bit| Trit(number >> bit & 1))
    }

    fn set(&mut self, position: usize, bit: Trit) {
        self[position] = bit;
    }

    fn set_byte(&mut self, lane: usize, byte: u8) {
        self[8 * lane..][..8].copy_from_slice(&Self::literal(byte.into())[..8]);
    }

    /// A byte with an unknown bit gives all ones, which is no part of an instruction that ends a run.
    fn code(&self) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|lane| number(&self[8 * lane..][..8]).unwrap_or(0xff) as u8))
    }
}

/// The number in `trits`, or else their blend.
pub(super) fn number(trits: &[Trit]) -> Result<u32, Trit> {
    match Trit::blend(trits.iter().copied()) {
        Trit::ZERO => Ok(trits.iter().rev().fold(0, |number, trit| number << 1 | trit.0)),
        unknown => Err(unknown),
    }
}

/// Who reads each node: words of a set of bits, which has one for each gate and then one for each flip-flop.
pub(super) struct Readers {
    starts: Vec<u32>,
    words: Vec<(u32, u64)>,
    everyone: Vec<u64>,
}

impl Readers {
    pub fn new(circuit: &MuxCircuit) -> Self {
        let first_flop = circuit.gates.len().next_multiple_of(64);
        let mut lists: Vec<Vec<(u32, u64)>> = vec![Vec::new(); circuit.sources + circuit.gates.len()];
        let mut everyone = vec![0; (first_flop + circuit.next.len()).div_ceil(64)];
        let gates = circuit.gates.iter().zip(0..).flat_map(|(inputs, gate)| inputs.map(|pin| (pin, gate)));
        for (pin, reader) in gates.chain(circuit.next.iter().copied().zip(first_flop..)) {
            let (word, bit) = ((reader / 64) as u32, 1 << (reader % 64));
            everyone[reader / 64] |= bit;
            match lists[pin.node()].last_mut() {
                Some((last, bits)) if *last == word => *bits |= bit,
                _ => lists[pin.node()].push((word, bit)),
            }
        }
        let mut starts = vec![0];
        lists.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len() as u32));
        Self { starts, words: lists.concat(), everyone }
    }

    fn wake(&self, node: usize, due: &mut [u64]) {
        for &(word, bits) in &self.words[self.starts[node] as usize..self.starts[node + 1] as usize] {
            due[word as usize] |= bits;
        }
    }
}

/// Event-driven: a gate is evaluated only when an input has changed.
pub(super) struct Ternary<'a> {
    circuit: &'a MuxCircuit,
    readers: &'a Readers,
    values: Vec<Trit>,
    due: Vec<u64>,
}

impl<'a> Ternary<'a> {
    /// Where the script begins, and settled.
    pub fn new(circuit: &'a MuxCircuit, readers: &'a Readers, script: &Script) -> Self {
        let values = vec![Trit::ZERO; circuit.sources + circuit.gates.len()];
        let mut sim = Self { circuit, readers, values, due: readers.everyone.clone() };
        for (flop, &bit) in script.flops.iter().enumerate() {
            sim.force(flop, Trit::known(bit));
        }
        for (master, &answer) in script.answers.iter().enumerate() {
            sim.answer(master, &RamWord::literal(answer));
        }
        sim.settle();
        sim
    }

    fn set(&mut self, node: usize, value: Trit) {
        if std::mem::replace(&mut self.values[node], value) != value {
            self.readers.wake(node, &mut self.due);
        }
    }

    pub fn get(&self, pin: MuxPin) -> Trit {
        self.values[pin.node()].inverted_if(pin.inversion() == 1)
    }

    /// At most 32 pins, extended with zeroes.
    pub fn read(&self, pins: &[MuxPin]) -> [Trit; 32] {
        std::array::from_fn(|bit| pins.get(bit).map_or(Trit::ZERO, |&pin| self.get(pin)))
    }

    pub fn settle(&mut self) {
        let (values, due) = (self.values.as_mut_slice(), self.due.as_mut_slice());
        for (word, gates) in self.circuit.gates.chunks(64).enumerate() {
            let first = self.circuit.sources + 64 * word;
            // A gate may wake a later one of its own word.
            while due[word] != 0 {
                let mut changed = 0;
                for gate in set_bits(std::mem::take(&mut due[word])) {
                    let [select, low, high] = gates[gate];
                    let high = values[high.node()].inverted_if(high.inversion() == 1);
                    let value = values[select.node()].select(values[low.node()], high);
                    changed |=
                        u64::from(std::mem::replace(&mut values[first + gate], value) != value) << gate;
                }
                set_bits(changed).for_each(|gate| self.readers.wake(first + gate, due));
            }
        }
    }

    /// A clock edge. Answer the reads afterwards, and settle.
    pub fn clock(&mut self) {
        let (first, mut loads) = (self.circuit.gates.len().div_ceil(64), Vec::new());
        for word in first..self.due.len() {
            for member in set_bits(std::mem::take(&mut self.due[word])) {
                let flop = 64 * (word - first) + member;
                loads.push((flop, self.get(self.circuit.next[flop])));
            }
        }
        loads.into_iter().for_each(|(flop, value)| self.set(flop_node(flop), value));
    }

    pub fn answer(&mut self, master: usize, word: &[Trit; 32]) {
        (self.circuit.ports[master].read_data..).zip(word).for_each(|(node, &trit)| self.set(node, trit));
    }

    /// Overwrites a flip-flop. Settle afterwards.
    pub fn force(&mut self, flop: usize, value: Trit) {
        self.set(flop_node(flop), value);
        self.due[self.circuit.gates.len().div_ceil(64) + flop / 64] |= 1 << (flop % 64);
    }
}
