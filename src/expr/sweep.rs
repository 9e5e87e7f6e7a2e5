//! Proves that a sticky flag, such as the overflow of a multiply-accumulate, is never set.
//!
//! Such a flag would gather both shares of every number. It stays 0 because the operands are narrow, which shows at gate
//! level as sign bits that are equal. So gates that samples cannot tell apart are merged where that is proved: in a
//! multiplier by trying all its inputs, and in an adder by a truth table over a few gates before the two. The outputs of
//! earlier blocks are merged first, since a product is often stored before it is accumulated.
//!
//! Each merge holds for all values of a block's inputs. Results are kept by formula, so a loop pays once.

use std::sync::Arc;

use hashbrown::HashMap;

use super::formula::{COUNTED_WORDS, Edge, Formula, Step};
use super::{Expr, GateBlock, Node, Rule, Store, noise};
use crate::base::bits::counting_word;

const STREAM: u64 = 18 << 48;
const SAMPLE_WORDS: usize = 32;
/// The most inputs that are counted, try by try: a halfword times a constant, then times a coefficient of ML-KEM.
const COUNTED_INPUTS: [u32; 3] = [16, 24, 28];
/// Gates times words, in a whole run.
const COUNTING_STEPS: u64 = 1 << 36;
const CUT_LEAVES: usize = 10;
const CUT_GATES: usize = 48;
const DEEPEST: usize = 3;

#[derive(Default)]
pub(super) struct Sweeps {
    /// The outputs of a formula, as edges that are equal only if the outputs are.
    outputs: HashMap<(Formula, u32), Arc<[Edge]>>,
    /// Which outputs of a formula are always 0.
    counted: HashMap<Formula, Vec<bool>>,
    steps: u64,
}

impl Formula {
    /// For each slot, an earlier edge that samples cannot tell from it.
    fn twins(&self) -> Vec<Option<Edge>> {
        let mut hashes = vec![0; self.steps.len() + 1];
        let at_zero = self.slots(|_| 0);
        for word in 0..SAMPLE_WORDS as u64 {
            let bits = |input: usize, draw: u64| noise(STREAM + (word << 24 | draw << 16 | input as u64));
            // Long carries need runs of equal bits.
            let slots = self.slots(|input| match word % 4 {
                0 => bits(input, 0) & bits(input, 1) & bits(input, 2),
                1 => bits(input, 0) | bits(input, 1) | bits(input, 2),
                _ => bits(input, 0),
            });
            hashes
                .iter_mut()
                .zip(slots)
                .zip(&at_zero)
                .for_each(|((hash, it), zero)| *hash = noise(*hash ^ it ^ zero));
        }
        let mut first: HashMap<u64, usize> = HashMap::new();
        let twin = |(slot, hash): (usize, u64)| {
            let twin = Some(*first.entry(hash).or_insert(slot)).filter(|&twin| twin < slot)?;
            Some(twin.checked_sub(1).map_or(Edge::ZERO, Edge::to).inverted_if(at_zero[twin] != at_zero[slot]))
        };
        hashes.into_iter().enumerate().map(twin).collect()
    }

    /// `true` is a proof, by a truth table over a few gates from which both are computed.
    fn are_locally_equal(&self, a: Edge, b: Edge) -> bool {
        let (mut leaves, mut inner) = (Vec::from_iter([a, b].into_iter().filter_map(Edge::step)), Vec::new());
        while inner.len() < CUT_GATES {
            let new = |step: usize| {
                let operands = self.steps[step].operands().iter().filter_map(|edge| edge.step());
                Vec::from_iter(operands.filter(|step| !leaves.contains(step) && !inner.contains(step)))
            };
            let gates = (0..leaves.len()).filter(|&at| !matches!(self.steps[leaves[at]], Step::Input(_)));
            let Some((at, new)) = gates.map(|at| (at, new(leaves[at]))).min_by_key(|(_, new)| new.len())
            else {
                break;
            };
            if leaves.len() + new.len() > CUT_LEAVES + 1 {
                break;
            }
            inner.push(leaves.remove(at));
            leaves.extend(new);
        }
        inner.sort_unstable();
        let mut local = Formula::default();
        let mut images: HashMap<usize, Edge> =
            leaves.iter().copied().zip(local.inputs(0..leaves.len())).collect();
        let image = |images: &HashMap<usize, Edge>, edge: Edge| {
            edge.step().map_or(Edge::ZERO, |step| images[&step]).inverted_if(edge.is_inverted())
        };
        for step in inner {
            images.insert(step, local.copy(self.steps[step], |edge| image(&images, edge)));
        }
        local.outputs = vec![local.xor(image(&images, a), image(&images, b))];
        (0..1 << leaves.len().saturating_sub(6))
            .all(|word| local.evaluate(|input| counting_word(input, word))[0] == 0)
    }
}

impl Store {
    /// The literal that the output of a block is proved to be. Else `expr`.
    pub fn folded_by_sweeping(&mut self, expr: Expr) -> Expr {
        let Some((block, output)) = self.as_output(expr).filter(|_| self.signature(expr.plain()) == 0) else {
            return expr;
        };
        let mut tries =
            COUNTED_INPUTS.into_iter().flat_map(|most| (0..=DEEPEST).map(move |depth| (depth, most)));
        let is_zero =
            tries.any(|(depth, most)| self.swept_outputs(&block, depth, most)[output] == Edge::ZERO);
        self.count(Rule::Swept, is_zero.into());
        if is_zero { Expr::literal(expr.is_inverted()) } else { expr }
    }

    fn as_output(&self, expr: Expr) -> Option<(Arc<GateBlock>, usize)> {
        let atom = self.sum(expr).newest().filter(|&atom| self.alone(atom) == expr.plain())?;
        let Node::Output { block, output } = self.node(atom) else { return None };
        Some((block.clone(), *output as usize))
    }

    /// Inputs are merged if they are equal outputs of a block up to `depth` steps back.
    fn swept_outputs(&mut self, block: &GateBlock, depth: usize, most: u32) -> Arc<[Edge]> {
        let mut formula = Formula::default();
        let (mut earlier, mut inputs) = (HashMap::new(), HashMap::new());
        let mut input = |formula: &mut Formula, input: usize| {
            let Some((source, output)) = self.as_output(block.inputs[input]).filter(|_| depth > 0) else {
                return formula.input(input);
            };
            // All outputs are 0 at one point, so equal ones are never inverse.
            let edge = earlier
                .entry(source.clone())
                .or_insert_with(|| self.swept_outputs(&source, depth - 1, most))[output];
            edge.step()
                .map_or(edge, |_| *inputs.entry((source, edge)).or_insert_with(|| formula.input(input)))
        };
        formula.outputs = formula.inline(&block.formula, &mut input);
        let key = (formula, most);
        if let Some(known) = self.sweeps.outputs.get(&key) {
            return known.clone();
        }
        let outputs: Arc<[Edge]> = self.sweep(&key.0, most).into();
        self.sweeps.outputs.entry(key).or_insert(outputs).clone()
    }

    fn sweep(&mut self, formula: &Formula, most: u32) -> Vec<Edge> {
        let twins = formula.twins();
        let is_counted = self.count_twins(formula, &twins, most);
        let (mut swept, mut images) = (Formula::default(), vec![Edge::ZERO]);
        let image = |images: &[Edge], edge: Edge| images[edge.slot()].inverted_if(edge.is_inverted());
        for (slot, &step) in (1..).zip(&formula.steps) {
            let own = swept.copy(step, |edge| image(&images, edge));
            let twin = twins[slot].map(|twin| image(&images, twin));
            images.push(
                twin.filter(|&twin| is_counted[slot] || twin == own || swept.are_locally_equal(own, twin))
                    .unwrap_or(own),
            );
        }
        formula.outputs.iter().map(|&output| image(&images, output)).collect()
    }

    /// For each slot, whether counting shows that it equals its twin.
    fn count_twins(&mut self, formula: &Formula, twins: &[Option<Edge>], most: u32) -> Vec<bool> {
        let mut supports = vec![0u128];
        for step in &formula.steps {
            let own = if let Step::Input(input) = step {
                1u128.checked_shl(*input).unwrap_or(u128::MAX)
            } else {
                0
            };
            supports.push(step.operands().iter().fold(own, |support, edge| support | supports[edge.slot()]));
        }
        let pairs = twins.iter().enumerate().filter_map(|(slot, twin)| Some((slot, (*twin)?)));
        let mut pairs =
            Vec::from_iter(pairs.map(|(slot, twin)| (supports[slot] | supports[twin.slot()], slot, twin)));
        pairs.retain(|(support, ..)| support.count_ones() <= most);
        pairs.sort_by_key(|(support, ..)| std::cmp::Reverse(support.count_ones()));
        let mut is_equal = vec![false; twins.len()];
        while let Some(&(widest, ..)) = pairs.first() {
            let is_within = |support: u128| support & !widest == 0;
            let within = Vec::from_iter(pairs.iter().copied().filter(|&(support, ..)| is_within(support)));
            let mut miter = formula.clone();
            let differences =
                Vec::from_iter(within.iter().map(|&(_, slot, twin)| miter.xor(Edge::to(slot - 1), twin)));
            let mut miter = miter.cone(&differences);
            let inputs = miter.renumber_inputs().len();
            // An adder has few gates for its inputs, and needs no counting.
            let is_worth = inputs <= COUNTED_INPUTS[0] as usize || miter.steps.len() >= inputs * inputs;
            if is_worth {
                let zeros = self.always_zero(miter, inputs as u32);
                within.iter().zip(zeros).for_each(|(&(_, slot, _), is_zero)| is_equal[slot] = is_zero);
            }
            pairs.retain(|&(support, ..)| if is_worth { !is_within(support) } else { support != widest });
        }
        is_equal
    }

    /// Empty if that is too much work.
    fn always_zero(&mut self, formula: Formula, inputs: u32) -> Vec<bool> {
        if let Some(known) = self.sweeps.counted.get(&formula) {
            return known.clone();
        }
        let blocks = 1u64 << inputs.saturating_sub(6 + COUNTED_WORDS.ilog2());
        let steps = self.sweeps.steps + blocks * (COUNTED_WORDS * formula.steps.len()) as u64;
        if steps > COUNTING_STEPS {
            return Vec::new();
        }
        self.sweeps.steps = steps;
        let (mut is_zero, mut slots) = (vec![true; formula.outputs.len()], Vec::new());
        for block in 0..blocks {
            if self.is_halted() {
                return Vec::new();
            }
            let outputs = formula.count_block(block, &mut slots);
            is_zero
                .iter_mut()
                .zip(outputs)
                .for_each(|(is_zero, words)| *is_zero &= words == [0; COUNTED_WORDS]);
        }
        self.sweeps.counted.entry(formula).or_insert(is_zero).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The top bits of a signed product of 5 and 4 bits, and two gates that differ from those under one input alone.
    #[test]
    fn only_equal_outputs_are_merged() {
        let mut formula = Formula::default();
        let inputs = formula.inputs(0..24);
        let widened = |bits: &[Edge]| Vec::from_iter((0..12).map(|at| bits[at.min(bits.len() - 1)]));
        let (a, b) = (widened(&inputs[..5]), widened(&inputs[5..9]));
        let product = (0..12).fold(vec![Edge::ZERO; 12], |total, shift| {
            let row = Vec::from_iter(
                (0..12usize)
                    .map(|at| formula.and(at.checked_sub(shift).map_or(Edge::ZERO, |at| a[at]), b[shift])),
            );
            formula.add(&total, &row, false)
        });
        let rare = |formula: &mut Formula, bits: &[Edge]| {
            let all = (0..)
                .zip(bits)
                .fold(Edge::ONE, |all, (at, bit)| formula.and(all, bit.inverted_if(at % 2 == 0)));
            formula.xor(all, product[11])
        };
        let (counted, wide) = (rare(&mut formula, &inputs[..16]), rare(&mut formula, &inputs));
        formula.outputs = vec![product[11], product[8], product[7], counted, wide];
        let swept = Store::new().sweep(&formula, 16);
        assert_eq!(
            Vec::from_iter(swept.iter().map(|&edge| edge == swept[0])),
            [true, true, false, false, false]
        );
    }
}
