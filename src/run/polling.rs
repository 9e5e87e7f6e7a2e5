//! Finds the peripherals that steer a run, and values that get it past its polling loops.
//!
//! The proof ends at the first branch on a peripheral. So that one report can list them all, the run goes on with
//! concrete labels and a guess for each peripheral. A read still gives variables, which show what each later branch tests.
//! A test that repeats while the program stores nothing new is taken for a polling loop, and its bits get another guess.
//! The guesses only serve as advice: no verdict rests on them.

use hashbrown::{HashMap, HashSet};

use super::labels::Labels;
use super::peripherals::PeripheralRead;
use crate::base::bits::set_bits;
use crate::expr::{Expr, Role, Store, Sum, Variable};

/// A test that repeats this often without progress is a polling loop.
const REPEATS: u32 = 8;
/// A loop that so many guesses do not end is given up.
const GUESSES: u32 = 40;

/// One instruction whose control or address depends on one peripheral word.
#[derive(Debug, Clone)]
pub(crate) struct PeripheralTest {
    pub address: u32,
    /// The bits that it tests, and those of the word that the policy leaves unnamed.
    pub bits: u32,
    pub unnamed: u32,
    /// The load, and the instruction that depends on it.
    pub read_at: u32,
    pub tested_at: u32,
    /// The word when the run last came by, and at its end.
    pub passed_with: u32,
    pub value: u32,
    /// It compares two reads of the word, as a delay does with a counter.
    pub compares_reads: bool,
    /// No guess ended its loop.
    pub is_stuck: bool,
    repeats: u32,
    guesses: u32,
}

#[derive(Default)]
pub(super) struct Polling {
    /// By the number of their variables.
    reads: HashMap<u32, PeripheralRead>,
    /// By address, what the concrete run reads. At first that is 0, as in most registers after reset.
    guesses: HashMap<u32, u32>,
    tests: Vec<PeripheralTest>,
    /// The words that were stored since the first test.
    stored: HashSet<u32>,
}

fn variables(store: &Store, bits: &[Expr]) -> Vec<Variable> {
    let cone = store.cone(&Sum::union(bits.iter().map(|&bit| store.sum(bit))));
    cone.atoms().filter_map(|atom| store.as_variable(atom)).collect()
}

/// The guess of that number for the `bits` of a word: 1, all ones, then 2, 3 and so on, and round again.
fn nth_guess(bits: u32, number: u32) -> u32 {
    let count = match number % (1 << bits.count_ones().min(31)).max(2) {
        2 => u32::MAX,
        low @ (0 | 1) => low,
        high => high - 1,
    };
    set_bits(bits.into()).enumerate().fold(0, |word, (at, bit)| word | (count >> at & 1) << bit)
}

impl Polling {
    /// The 32 variables of a read.
    pub fn read(&mut self, store: &mut Store, labels: &mut Labels, read: PeripheralRead) -> Vec<Expr> {
        let guess = self.guesses.get(&read.address).copied().unwrap_or(0);
        let concrete: [bool; 32] = std::array::from_fn(|bit| guess >> bit & 1 == 1);
        let (label, instance) = (format!("{:#x}", read.address), read.instance);
        self.reads.insert(labels.groups.len() as u32, read);
        labels.add_instance(store, &label, instance, Role::Public, &concrete)
    }

    fn read_of(&self, variable: Variable) -> Option<&PeripheralRead> {
        self.reads.get(&variable.label).filter(|_| !variable.is_name())
    }

    /// Whether `bits` may depend on anything but reads of peripherals.
    pub fn has_labels(&self, store: &Store, bits: &[Expr]) -> bool {
        let is_symbolic = bits.iter().any(|bit| !bit.is_literal());
        is_symbolic
            && (self.reads.is_empty() || variables(store, bits).iter().any(|&it| self.read_of(it).is_none()))
    }

    pub fn note_store(&mut self, address: u32, is_peripheral: bool) {
        if !self.tests.is_empty() && (self.stored.insert(address & !3) || is_peripheral) {
            self.tests.iter_mut().for_each(|test| test.repeats = 0);
        }
    }

    /// Notes that the instruction at `pc` depends on `bits`. Says whether the run has a chance to go on.
    pub fn note_test(&mut self, store: &Store, bits: &[Expr], pc: u32) -> bool {
        let variables = if self.reads.is_empty() { Vec::new() } else { variables(store, bits) };
        let mut found: Vec<(u32, u32, u32)> =
            variables.iter().filter_map(|&it| Some((self.read_of(it)?.address, it.label, it.bit))).collect();
        found.sort_unstable();
        for word in found.chunk_by(|a, b| a.0 == b.0) {
            let (first, latest) = (word[0].1, word[word.len() - 1].1);
            let &PeripheralRead { address, unnamed, pc: read_at, .. } = &self.reads[&latest];
            let known = self.tests.iter().position(|test| (test.address, test.tested_at) == (address, pc));
            let number = known.unwrap_or(self.tests.len());
            self.tests.extend(known.is_none().then_some(PeripheralTest {
                address,
                bits: 0,
                unnamed,
                read_at,
                tested_at: pc,
                passed_with: 0,
                value: 0,
                compares_reads: false,
                is_stuck: false,
                repeats: 0,
                guesses: 0,
            }));
            let (test, guess) = (&mut self.tests[number], self.guesses.entry(address).or_default());
            test.bits |= word.iter().fold(0, |bits, &(.., bit)| bits | 1 << bit);
            test.compares_reads |= first != latest;
            (test.passed_with, test.repeats) = (*guess, test.repeats + 1);
            if test.repeats == REPEATS {
                test.guesses += 1;
                test.is_stuck = test.guesses > GUESSES;
                *guess = *guess & !test.bits | nth_guess(test.bits, test.guesses);
                self.tests.iter_mut().for_each(|test| test.repeats = 0);
            }
        }
        !self.tests.iter().any(|test| test.is_stuck)
    }

    /// In the order in which the run met them.
    pub fn tests(&self) -> Vec<PeripheralTest> {
        self.tests
            .iter()
            .map(|test| PeripheralTest { value: self.guesses[&test.address], ..test.clone() })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_go_through_all_values_of_a_field() {
        assert_eq!([1, 2, 3, 4, 5].map(|number| nth_guess(0b1100, number)), [4, 12, 8, 0, 4]);
        assert_eq!([1, 2, 3].map(|number| nth_guess(1 << 17, number)), [1 << 17, 0, 1 << 17]);
        assert_eq!([1, 2, 3].map(|number| nth_guess(u32::MAX, number)), [1, u32::MAX, 2]);
    }
}
