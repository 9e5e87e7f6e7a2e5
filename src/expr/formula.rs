//! Gates as they are written, with no normal form.
//!
//! The store's flat sums make masks cancel, but a multiplier costs a megabyte there. Arithmetic has nothing to cancel, so
//! it is kept as a plain list of gates, in which only constants are folded.

use std::ops::Not;

use super::{Expr, Store};
use crate::base::bits::counting_word;

/// So many words are counted together: enough for vector instructions, few enough for the cache.
pub(super) const COUNTED_WORDS: usize = 8;
type CountedWords = [u64; COUNTED_WORDS];

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "a test build does not inline iterators")]
fn fill(words: &mut CountedWords, word: impl Fn(usize) -> u64) {
    for at in 0..COUNTED_WORDS {
        words[at] = word(at);
    }
}

/// The number of a step, counted from 1, above one bit that inverts it. 0 and 1 are the literals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Edge(u32);

impl Edge {
    pub const ZERO: Edge = Edge(0);
    pub const ONE: Edge = Edge(1);

    pub fn literal(value: bool) -> Self {
        Self(value.into())
    }

    pub fn to(step: usize) -> Self {
        Self(2 * step as u32 + 2)
    }

    /// `None` for a literal.
    pub fn step(self) -> Option<usize> {
        self.slot().checked_sub(1)
    }

    /// Its place in a list that has the literal 0, and then each step.
    pub fn slot(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert))
    }

    /// Its value in 64 lanes, among those of all [slots](Self::slot).
    pub fn word(self, slots: &[u64]) -> u64 {
        slots[self.slot()] ^ u64::from(self.is_inverted()).wrapping_neg()
    }
}

impl Not for Edge {
    type Output = Self;

    fn not(self) -> Self {
        self.inverted_if(true)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Input(u32),
    And([Edge; 2]),
    Xor([Edge; 2]),
    /// Select, low, high.
    Mux([Edge; 3]),
}

impl Step {
    pub fn operands(&self) -> &[Edge] {
        match self {
            Self::Input(_) => &[],
            Self::And(operands) | Self::Xor(operands) => operands,
            Self::Mux(operands) => operands,
        }
    }
}

/// What a formula can be worked out in. An operation gives `None` once a budget is spent.
pub(crate) trait Algebra {
    type Value: Copy;

    fn constant(value: bool) -> Self::Value;
    fn invert(&mut self, a: Self::Value) -> Option<Self::Value>;
    fn product(&mut self, a: Self::Value, b: Self::Value) -> Option<Self::Value>;
    fn difference(&mut self, a: Self::Value, b: Self::Value) -> Option<Self::Value>;

    fn choice(&mut self, [select, low, high]: [Self::Value; 3]) -> Option<Self::Value> {
        let difference = self.difference(low, high)?;
        let change = self.product(select, difference)?;
        self.difference(low, change)
    }
}

/// Each step reads only earlier ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    pub steps: Vec<Step>,
    pub outputs: Vec<Edge>,
}

impl Formula {
    fn push(&mut self, step: Step) -> Edge {
        self.steps.push(step);
        Edge::to(self.steps.len() - 1)
    }

    pub fn input(&mut self, number: usize) -> Edge {
        self.push(Step::Input(number as u32))
    }

    pub fn inputs(&mut self, numbers: std::ops::Range<usize>) -> Vec<Edge> {
        numbers.map(|number| self.input(number)).collect()
    }

    pub fn and(&mut self, a: Edge, b: Edge) -> Edge {
        match () {
            _ if a == Edge::ZERO || b == Edge::ZERO || a == !b => Edge::ZERO,
            _ if a == Edge::ONE || a == b => b,
            _ if b == Edge::ONE => a,
            _ => self.push(Step::And([a, b])),
        }
    }

    pub fn or(&mut self, a: Edge, b: Edge) -> Edge {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Edge, b: Edge) -> Edge {
        let folds = a.step().is_none() || b.step().is_none() || a.step() == b.step();
        if folds { Edge(a.0 ^ b.0) } else { self.push(Step::Xor([a, b])) }
    }

    pub fn mux(&mut self, select: Edge, low: Edge, high: Edge) -> Edge {
        match (low.step(), high.step()) {
            _ if select == Edge::ZERO || low == high => low,
            _ if select == Edge::ONE => high,
            _ if low == !high => self.xor(select, low),
            (None, _) => self.and(select, high.inverted_if(low.is_inverted())).inverted_if(low.is_inverted()),
            (_, None) => self.mux(!select, high, low),
            _ => self.push(Step::Mux([select, low, high])),
        }
    }

    /// Another formula's step, on the images of its operands.
    pub fn copy(&mut self, step: Step, image: impl Fn(Edge) -> Edge) -> Edge {
        match step {
            Step::Input(number) => self.input(number as usize),
            Step::And([a, b]) => self.and(image(a), image(b)),
            Step::Xor([a, b]) => self.xor(image(a), image(b)),
            Step::Mux([select, low, high]) => self.mux(image(select), image(low), image(high)),
        }
    }

    /// The numbers of its inputs, in the order of their steps.
    pub fn input_numbers(&self) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Input(it) = step { Some(*it as usize) } else { None })
    }

    /// The value of each [slot](Edge::slot) in 64 lanes.
    pub fn slots(&self, mut input: impl FnMut(usize) -> u64) -> Vec<u64> {
        let mut slots = Vec::with_capacity(self.steps.len() + 1);
        slots.push(0);
        for step in &self.steps {
            let word = |edge: &Edge| edge.word(&slots);
            slots.push(match step {
                Step::Input(number) => input(*number as usize),
                Step::And([a, b]) => word(a) & word(b),
                Step::Xor([a, b]) => word(a) ^ word(b),
                Step::Mux([select, low, high]) => word(low) ^ word(select) & (word(low) ^ word(high)),
            });
        }
        slots
    }

    /// The outputs in 64 lanes.
    pub fn evaluate(&self, input: impl FnMut(usize) -> u64) -> Vec<u64> {
        let slots = self.slots(input);
        self.outputs.iter().map(|output| output.word(&slots)).collect()
    }

    /// The outputs under one block of the values that count through all inputs. `slots` is scratch.
    pub fn count_block<'a>(
        &'a self,
        block: u64,
        slots: &'a mut Vec<CountedWords>,
    ) -> impl Iterator<Item = CountedWords> + 'a {
        let inversion = |edge: Edge| u64::from(edge.is_inverted()).wrapping_neg();
        slots.resize(self.steps.len() + 1, [0; COUNTED_WORDS]);
        for (at, &step) in self.steps.iter().enumerate() {
            let (known, rest) = slots.split_at_mut(at + 1);
            let (words, read) = (&mut rest[0], |edge: Edge| (&known[edge.slot()], inversion(edge)));
            match step {
                Step::Input(input) => {
                    fill(words, |at| counting_word(input as usize, block as usize * COUNTED_WORDS + at))
                }
                Step::And([a, b]) => {
                    let ((a, not_a), (b, not_b)) = (read(a), read(b));
                    fill(words, |at| (a[at] ^ not_a) & (b[at] ^ not_b));
                }
                Step::Xor([a, b]) => {
                    let ((a, not_a), (b, not_b)) = (read(a), read(b));
                    fill(words, |at| a[at] ^ b[at] ^ not_a ^ not_b);
                }
                Step::Mux([select, low, high]) => {
                    let ((select, not), (low, not_low), (high, not_high)) =
                        (read(select), read(low), read(high));
                    fill(words, |at| {
                        low[at] ^ not_low ^ (select[at] ^ not) & (low[at] ^ high[at] ^ not_low ^ not_high)
                    });
                }
            }
        }
        self.outputs.iter().map(move |&output| slots[output.slot()].map(|word| word ^ inversion(output)))
    }

    /// The outputs in another algebra.
    pub fn replay<A: Algebra>(
        &self,
        algebra: &mut A,
        mut input: impl FnMut(&mut A, usize) -> A::Value,
    ) -> Option<Vec<A::Value>> {
        let mut slots = Vec::with_capacity(self.steps.len() + 1);
        slots.push(A::constant(false));
        let read = |algebra: &mut A, slots: &[A::Value], edge: Edge| match edge.is_inverted() {
            true => algebra.invert(slots[edge.slot()]),
            false => Some(slots[edge.slot()]),
        };
        for step in &self.steps {
            let mut operands = [A::constant(false); 3];
            for (operand, &edge) in operands.iter_mut().zip(step.operands()) {
                *operand = read(algebra, &slots, edge)?;
            }
            slots.push(match step {
                Step::Input(number) => input(algebra, *number as usize),
                Step::And(_) => algebra.product(operands[0], operands[1])?,
                Step::Xor(_) => algebra.difference(operands[0], operands[1])?,
                Step::Mux(_) => algebra.choice(operands)?,
            });
        }
        self.outputs.iter().map(|&output| read(algebra, &slots, output)).collect()
    }

    /// Copies `other` into this one, and returns its outputs.
    pub fn inline(&mut self, other: &Self, input: impl FnMut(&mut Self, usize) -> Edge) -> Vec<Edge> {
        other.replay(self, input).expect("a formula has no budget")
    }

    /// The same with the inputs as they are, and with `images` in the place of some slots.
    pub fn inline_with(&mut self, other: &Self, images: &hashbrown::HashMap<usize, Edge>) -> Vec<Edge> {
        let mut slots = vec![Edge::ZERO];
        let image = |slots: &[Edge], edge: Edge| slots[edge.slot()].inverted_if(edge.is_inverted());
        for step in &other.steps {
            let edge = images.get(&slots.len()).copied();
            slots.push(edge.unwrap_or_else(|| self.copy(*step, |edge| image(&slots, edge))));
        }
        other.outputs.iter().map(|&output| image(&slots, output)).collect()
    }

    /// By slot, whether `outputs` depend on it.
    pub fn needed(&self, outputs: &[Edge]) -> Vec<bool> {
        let mut is_needed = vec![false; self.steps.len() + 1];
        outputs.iter().for_each(|output| is_needed[output.slot()] = true);
        for (at, step) in self.steps.iter().enumerate().rev() {
            if is_needed[at + 1] {
                step.operands().iter().for_each(|operand| is_needed[operand.slot()] = true);
            }
        }
        is_needed
    }

    /// The steps that `outputs` need, and no other.
    pub fn cone(&self, outputs: &[Edge]) -> Self {
        let is_needed = self.needed(outputs);
        let (mut cone, mut images) = (Self::default(), vec![Edge::ZERO; is_needed.len()]);
        let image = |images: &[Edge], edge: Edge| images[edge.slot()].inverted_if(edge.is_inverted());
        for (at, step) in self.steps.iter().enumerate().filter(|(at, _)| is_needed[at + 1]) {
            images[at + 1] = cone.copy(*step, |edge| image(&images, edge));
        }
        cone.outputs = outputs.iter().map(|&output| image(&images, output)).collect();
        cone
    }

    /// Numbers the inputs in the order of their steps, and returns the old numbers.
    pub fn renumber_inputs(&mut self) -> Vec<usize> {
        let mut old = Vec::new();
        for step in &mut self.steps {
            if let Step::Input(number) = step {
                old.push(std::mem::replace(number, old.len() as u32) as usize);
            }
        }
        old
    }

    /// The positions of the outputs, in groups that share no gate. `link` gives equal keys to inputs that count as
    /// one gate, and `None` to one that joins nothing, nor do the gates that have only such inputs.
    pub fn independent_outputs(&self, link: impl Fn(usize) -> Option<usize>) -> Vec<Vec<usize>> {
        fn root(parents: &mut [usize], mut at: usize) -> usize {
            while parents[at] != at {
                parents[at] = parents[parents[at]];
                at = parents[at];
            }
            at
        }
        let mut parents: Vec<usize> = (0..=self.steps.len()).collect();
        let (mut links, mut first) = (vec![false; parents.len()], hashbrown::HashMap::new());
        for (slot, step) in (1..).zip(&self.steps) {
            let twin = if let Step::Input(number) = step { link(*number as usize) } else { None };
            let twin = twin.map(|key| *first.entry(key).or_insert(slot));
            for other in step.operands().iter().map(|edge| edge.slot()).chain(twin) {
                if links[other] || other == slot {
                    links[slot] = true;
                    let (ours, theirs) = (root(&mut parents, slot), root(&mut parents, other));
                    parents[ours.max(theirs)] = ours.min(theirs);
                }
            }
        }
        let mut rooted: Vec<(usize, usize)> =
            self.outputs.iter().map(|output| root(&mut parents, output.slot())).zip(0..).collect();
        rooted.sort_unstable();
        rooted.chunk_by(|a, b| a.0 == b.0).map(|group| group.iter().map(|&(_, at)| at).collect()).collect()
    }
}

impl Algebra for Formula {
    type Value = Edge;

    fn constant(value: bool) -> Edge {
        Edge::literal(value)
    }

    fn invert(&mut self, a: Edge) -> Option<Edge> {
        Some(!a)
    }

    fn product(&mut self, a: Edge, b: Edge) -> Option<Edge> {
        Some(self.and(a, b))
    }

    fn difference(&mut self, a: Edge, b: Edge) -> Option<Edge> {
        Some(self.xor(a, b))
    }

    fn choice(&mut self, [select, low, high]: [Edge; 3]) -> Option<Edge> {
        Some(self.mux(select, low, high))
    }
}

impl Algebra for Store {
    type Value = Expr;

    fn constant(value: bool) -> Expr {
        Expr::literal(value)
    }

    fn invert(&mut self, a: Expr) -> Option<Expr> {
        Some(!a)
    }

    fn product(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(self.and(a, b))
    }

    fn difference(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(self.add_up(a, b))
    }
}

impl Store {
    /// The outputs of `formula` in normal form.
    pub fn expand(&mut self, formula: &Formula, inputs: &[Expr]) -> Vec<Expr> {
        formula.replay(self, |_, input| inputs[input]).expect("a store has no budget")
    }
}
