//! Decides what a word probe may sit on: ports, registers, outputs of word-level cells, and names.

use bitvec::bitvec;
use hashbrown::{HashMap, HashSet};

use super::circuit::NO_CELL;
use super::gate::{Gate, Net};
use super::graph::Netlist;
use super::locate::is_made_up;
use super::names::{NameEntry, NameRole};

const WORD_BITS: usize = 32;

type Bundle = (Vec<Net>, u32);

impl Netlist {
    /// `cell_outputs` are those of the word-level cells, and `cuts` the cut nets, which count as ports.
    pub(super) fn find_words(&mut self, cell_outputs: Vec<Bundle>, cuts: Vec<Vec<Net>>) {
        let word_level = cell_outputs.iter().any(|(nets, _)| nets.len() > 1);
        let mut flop_behind = vec![None; self.gates.len()];
        for register in &self.registers {
            flop_behind[self.names.visible(register.output).index()] = Some(register.output);
        }
        let mut bundles = if word_level { cell_outputs } else { Vec::new() };
        bundles.extend(cuts.into_iter().map(|nets| (nets, NO_CELL)));
        bundles.extend(self.named_words(word_level, &flop_behind).into_iter().map(|nets| (nets, NO_CELL)));

        let mut words = Vec::new();
        for (nets, cell) in &bundles {
            for word in nets.chunks(WORD_BITS) {
                words.push((word.to_vec(), *cell));
                // Behind an asynchronous reset, a register's flip-flops and its output are two words.
                let flops = word.iter().filter(|net| !net.is_literal()).map(|net| flop_behind[net.index()]);
                words.extend(flops.collect::<Option<Vec<Net>>>().map(|flops| (flops, *cell)));
            }
        }
        let mut in_word = bitvec![0; self.gates.len()];
        bundles.iter().flat_map(|(nets, _)| nets).for_each(|net| in_word.set(net.index(), true));
        // A word that shows a flip-flop's inverse, as behind a QN pin, holds it too.
        for (net, gate) in self.gates.iter().enumerate().rev() {
            if let Gate::Not(input) = gate
                && in_word[net]
            {
                in_word.set(input.index(), true);
            }
        }
        let flops = self.registers.iter().map(|register| register.output);
        let is_loose = |flop: &Net| self.probed[flop.index()] && !in_word[self.names.visible(*flop).index()];
        self.loose_registers = flops.filter(is_loose).count();
        self.set_words(words);
    }

    /// Keeps the probed nets of each word, and each distinct word of several nets once.
    pub(super) fn set_words(&mut self, words: impl IntoIterator<Item = Bundle>) {
        let mut seen = HashSet::new();
        for (nets, cell) in words {
            let mut word = Vec::with_capacity(nets.len());
            for net in nets {
                if self.probed[net.index()] && !word.contains(&net) {
                    word.push(net);
                }
            }
            let mut sorted = word.clone();
            sorted.sort_unstable();
            if word.len() > 1 && seen.insert(sorted) {
                self.words.push(word);
                self.word_cells.push(cell);
            }
        }
    }

    fn named_words(&self, word_level: bool, flop_behind: &[Option<Net>]) -> Vec<Vec<Net>> {
        let names = &self.names;
        let candidates = || names.entries.iter().filter(|name| name.role != NameRole::Glue);
        let wires =
            |name: &NameEntry| names.nets(name).iter().filter(|net| !net.is_literal()).map(|net| net.index());
        let mut narrowest = vec![usize::MAX; self.gates.len()];
        for name in candidates().filter(|name| name.role != NameRole::Hidden) {
            wires(name).for_each(|net| narrowest[net] = narrowest[net].min(names.nets(name).len()));
        }
        let cell_of = |flop: Net| names.origins[flop.index()];
        let mut flops_in_cell: HashMap<u32, usize> = HashMap::new();
        self.registers.iter().for_each(|flop| *flops_in_cell.entry(cell_of(flop.output)).or_default() += 1);
        let from_one_bit_cell = |net: usize| names.cell(names.origins[net]).is_some_and(|cell| cell.one_bit);
        let is_word = |name: &&NameEntry| {
            let width = names.nets(name).len();
            let is_bundle = wires(name).all(|net| narrowest[net] < width);
            if word_level && name.role == NameRole::Input {
                // Names are no words here, so no narrower word would take the port's place.
                return true;
            }
            if width > WORD_BITS && is_bundle {
                return false;
            }
            if width == 1 && is_split_off(names.text(name.text)) {
                return false;
            }
            let is_port = matches!(name.role, NameRole::Input | NameRole::Output);
            // One register may be several cells, where its parts have different enables or resets.
            let is_register = !is_bundle && wires(name).all(|net| flop_behind[net].is_some()) && {
                let cells: HashSet<u32> =
                    wires(name).filter_map(|net| flop_behind[net]).map(cell_of).collect();
                cells.iter().map(|cell| flops_in_cell[cell]).sum::<usize>() <= width
            };
            let is_gate_level = wires(name).any(from_one_bit_cell)
                && wires(name).all(|net| from_one_bit_cell(net) || self.gates[net] == Gate::Input);
            !word_level || is_port || is_register || is_gate_level
        };
        candidates().filter(is_word).map(|name| names.nets(name).to_vec()).collect()
    }
}

/// Whether a one-bit name is likely what remains of a wider one: `state[3]`, `state_3_` or `n123`.
fn is_split_off(name: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    name.strip_suffix([']', '_']).is_some_and(|rest| rest.ends_with(is_digit)) || is_made_up(name)
}
