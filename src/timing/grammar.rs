//! Turns any bytes into the nearest sentence of a grammar, so that a mutation keeps what it can.

use std::ops::RangeInclusive;

use fastrand::Rng;
use hashbrown::HashMap;

use crate::policy::GrammarSymbol;

const IMPOSSIBLE: u32 = u32::MAX;

enum GrammarNode {
    Empty,
    Letter(Vec<u8>),
    Pair(usize, usize),
    Choice(Vec<usize>),
}

pub(super) struct Grammar {
    /// The rules come first, and the first of them is the start.
    nodes: Vec<GrammarNode>,
    /// For each length and each node, whether it derives a text of that length.
    derives: Vec<Vec<bool>>,
    /// Those of the sentences that are allowed, ascending.
    lengths: Vec<usize>,
}

/// A node, and the start and the length of the part of the text that it is to derive.
type Task = (usize, usize, usize);

impl Grammar {
    /// `None` if no sentence has one of the `lengths` and only letters that are `allowed`.
    pub fn new(
        rules: &[Vec<Vec<GrammarSymbol>>],
        lengths: RangeInclusive<usize>,
        allowed: impl Fn(u8) -> bool,
    ) -> Option<Self> {
        let mut nodes: Vec<GrammarNode> = rules.iter().map(|_| GrammarNode::Empty).collect();
        for (rule, alternatives) in rules.iter().enumerate() {
            let mut add = |node| {
                nodes.push(node);
                nodes.len() - 1
            };
            let sequence = |symbols: &Vec<GrammarSymbol>| {
                let parts = symbols.iter().map(|symbol| match symbol {
                    GrammarSymbol::Rule(rule) => *rule,
                    GrammarSymbol::OneOf(bytes) => {
                        add(GrammarNode::Letter(bytes.iter().copied().filter(|&b| allowed(b)).collect()))
                    }
                });
                let parts: Vec<usize> = parts.collect();
                let chain = parts.into_iter().rev().reduce(|rest, first| add(GrammarNode::Pair(first, rest)));
                chain.unwrap_or_else(|| add(GrammarNode::Empty))
            };
            let choices = alternatives.iter().map(sequence).collect();
            nodes[rule] = GrammarNode::Choice(choices);
        }
        let mut grammar = Self { nodes, derives: Vec::new(), lengths: Vec::new() };
        for length in 0..=*lengths.end() {
            grammar.derives.push(vec![false; grammar.nodes.len()]);
            while grammar.learn(length) {}
        }
        grammar.lengths = lengths.filter(|&length| grammar.derives[length][0]).collect();
        (!grammar.lengths.is_empty()).then_some(grammar)
    }

    /// Says whether it found another node that derives a text of this length.
    fn learn(&mut self, length: usize) -> bool {
        let mut learnt = false;
        for (number, node) in self.nodes.iter().enumerate() {
            let derives = match node {
                GrammarNode::Empty => length == 0,
                GrammarNode::Letter(bytes) => length == 1 && !bytes.is_empty(),
                &GrammarNode::Pair(first, rest) => self.splits(first, rest, length).next().is_some(),
                GrammarNode::Choice(choices) => choices.iter().any(|&choice| self.derives[length][choice]),
            };
            learnt |= std::mem::replace(&mut self.derives[length][number], derives) != derives;
        }
        learnt
    }

    fn splits(&self, first: usize, rest: usize, length: usize) -> impl Iterator<Item = usize> {
        (0..=length).filter(move |&split| self.derives[split][first] && self.derives[length - split][rest])
    }

    /// Makes `field` a sentence with zeroes after it. Says whether it was one.
    pub fn enforce(&self, field: &mut [u8], rng: &mut Rng) -> bool {
        let used = field.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let fitting = self.lengths.partition_point(|&length| length < used);
        let length = self.lengths[fitting.min(self.lengths.len() - 1)];
        field[length..].fill(0);
        let mut repair = Repair { grammar: self, text: field, rng, best: HashMap::new() };
        let cost = repair.cost((0, 0, length));
        if cost != 0 && cost != IMPOSSIBLE {
            repair.apply((0, 0, length));
        }
        cost == 0 && used <= length
    }
}

struct Repair<'a> {
    grammar: &'a Grammar,
    text: &'a mut [u8],
    rng: &'a mut Rng,
    /// The fewest bytes to change, and the split or the choice that achieves it.
    best: HashMap<Task, (u32, usize)>,
}

impl Repair<'_> {
    fn cost(&mut self, task @ (node, start, length): Task) -> u32 {
        let grammar = self.grammar;
        let options: Vec<usize> = match &grammar.nodes[node] {
            GrammarNode::Empty => return 0,
            GrammarNode::Letter(bytes) => return u32::from(!bytes.contains(&self.text[start])),
            _ if self.best.contains_key(&task) => return self.best[&task].0,
            &GrammarNode::Pair(first, rest) => grammar.splits(first, rest, length).collect(),
            GrammarNode::Choice(choices) => {
                choices.iter().copied().filter(|&c| grammar.derives[length][c]).collect()
            }
        };
        // A rule that derives itself and nothing more must not recur for ever.
        let mut best = (IMPOSSIBLE, 0);
        self.best.insert(task, best);
        let first = self.rng.usize(..options.len());
        for &option in options[first..].iter().chain(&options[..first]) {
            let cost = self.parts(task, option).fold(0u32, |cost, part| cost.saturating_add(self.cost(part)));
            if cost < best.0 {
                best = (cost, option);
            }
            if cost == 0 {
                break;
            }
        }
        self.best.insert(task, best);
        best.0
    }

    fn parts(&self, (node, start, length): Task, option: usize) -> impl Iterator<Item = Task> + use<> {
        let parts = match self.grammar.nodes[node] {
            GrammarNode::Pair(first, rest) => {
                [Some((first, start, option)), Some((rest, start + option, length - option))]
            }
            _ => [Some((option, start, length)), None],
        };
        parts.into_iter().flatten()
    }

    fn apply(&mut self, task @ (node, start, _): Task) {
        match &self.grammar.nodes[node] {
            GrammarNode::Letter(bytes) if !bytes.contains(&self.text[start]) => {
                self.text[start] = bytes[self.rng.usize(..bytes.len())];
            }
            GrammarNode::Empty | GrammarNode::Letter(_) => {}
            _ => self.parts(task, self.best[&task].1).for_each(|part| self.apply(part)),
        }
    }
}
