//! Evaluates expressions on many assignments at once, one in each bit.

use hashbrown::HashMap;

use super::sum::AtomSet;
use super::{Atom, Expr, Node, Store, Sum, Variable};

/// The values of a sum of this weight are kept, like those of operands.
const KEPT_FROM: u64 = 16;
/// So many words are summed in registers.
const BLOCK: usize = 8;

/// The finaliser of SplitMix64: reproducible bits that look random.
pub(crate) fn noise(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The values of atoms in `64 * words` lanes. They are kept, so later expressions cost only what is new.
pub(crate) struct Lanes {
    words: usize,
    known: AtomSet,
    /// For each known atom, where its words start.
    starts: Vec<u32>,
    operand_starts: HashMap<Expr, u32>,
    values: Vec<u64>,
}

impl Lanes {
    pub fn new(words: usize) -> Self {
        Self {
            words,
            known: AtomSet::default(),
            starts: Vec::new(),
            operand_starts: HashMap::new(),
            values: Vec::new(),
        }
    }

    /// `assign` gives one word of a variable's lanes, and must be the same in every call.
    pub fn evaluate(
        &mut self,
        store: &Store,
        sum: &Sum,
        assign: impl Fn(Variable, usize) -> u64,
    ) -> Vec<u64> {
        let kept = (sum.weight() >= KEPT_FROM).then(|| store.find(sum)).flatten();
        if let Some(&start) = kept.and_then(|expr| self.operand_starts.get(&expr)) {
            return self.values[start as usize..][..self.words].to_vec();
        }
        let mut missing = Sum::default();
        let mut layer = sum.outside(&self.known);
        while !layer.is_empty() {
            missing = missing.or(&layer);
            layer.atoms().for_each(|atom| self.known.record(atom, true));
            layer = store.operand_atoms(layer.atoms()).outside(&self.known);
        }
        for atom in missing.atoms() {
            self.compute(store, atom, &assign);
        }
        match kept.map(|expr| self.operand(store, expr)) {
            Some(start) => self.values[start..][..self.words].to_vec(),
            None => self.total(sum),
        }
    }

    /// Gives an atom its words, so that nothing under it is evaluated.
    pub fn assume(&mut self, atom: Atom, word: impl Fn(usize) -> u64) {
        self.known.record(atom, true);
        self.starts.resize(self.starts.len().max(atom.index() + 1), 0);
        self.starts[atom.index()] = self.values.len() as u32;
        self.values.extend((0..self.words).map(word));
    }

    fn compute(&mut self, store: &Store, atom: Atom, assign: impl Fn(Variable, usize) -> u64) {
        let node = store.node(atom);
        let operands: Vec<usize> =
            node.operands().iter().map(|&operand| self.operand(store, operand)).collect();
        self.starts.resize(self.starts.len().max(atom.index() + 1), 0);
        self.starts[atom.index()] = self.values.len() as u32;
        for word in 0..self.words {
            let inputs = operands.iter().map(|start| self.values[start + word]);
            let value = match node {
                Node::Variable(variable) => assign(*variable, word),
                _ => store.evaluate(node, inputs),
            };
            self.values.push(value);
        }
    }

    fn operand(&mut self, store: &Store, operand: Expr) -> usize {
        if let Some(&start) = self.operand_starts.get(&operand) {
            return start as usize;
        }
        let start = self.values.len();
        self.values.extend(self.total(store.sum(operand)));
        self.operand_starts.insert(operand, start as u32);
        start
    }

    fn total(&self, sum: &Sum) -> Vec<u64> {
        let mut total = vec![0; self.words];
        let starts: Vec<usize> = sum.atoms().map(|atom| self.starts[atom.index()] as usize).collect();
        let (blocks, rest) = total.as_chunks_mut::<BLOCK>();
        for (block, first) in blocks.iter_mut().zip((0..).step_by(BLOCK)) {
            *block = starts.iter().fold([0; BLOCK], |block, start| {
                let values = &self.values[start + first..][..BLOCK];
                std::array::from_fn(|word| block[word] ^ values[word])
            });
        }
        for (word, at) in rest.iter_mut().zip(self.words / BLOCK * BLOCK..) {
            *word = starts.iter().fold(0, |word, start| word ^ self.values[start + at]);
        }
        total
    }
}
