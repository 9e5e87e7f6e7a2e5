//! Replaces the past of a number by the set of values that it can take.
//!
//! A share that was refreshed ten times has a long history, but a question about all its values needs only their range. Where
//! the outputs of a block are all that is used of what lies before them, a draw over their image takes their place. That draw
//! is not distributed as they are, so it serves only where it is then [varied](Flattened::vary_draws). Each image is taken
//! from the cuts before it, so its diagram spans one or two additions.

use std::sync::Mutex;

use hashbrown::HashMap;

use super::distribution::RangedDistribution;
use crate::expr::{DiagramLevel, Edge, Flattened, Formula, MaskDomain, Rule, Step, Store};
use crate::prove::lock;

/// Each costs a walk of the question.
const MOST_BLOCKS: usize = 256;
const STEPS: u64 = 400_000;

/// The gates, and for each input its draw and its digit in that. Then the domains of those draws.
type ImageKey = (Formula, Vec<Option<[usize; 2]>>, Vec<MaskDomain>);

/// `None` where the diagram is too large.
#[derive(Default)]
pub(in crate::prove) struct Images(Mutex<HashMap<ImageKey, Option<MaskDomain>>>);

/// A question whose outputs are those of its last block.
pub(super) struct BlockChain {
    pub flat: Flattened,
    pub blocks: Vec<Vec<Edge>>,
}

impl BlockChain {
    pub fn new(mut flat: Flattened, blocks: Vec<Vec<Edge>>) -> Self {
        flat.formula.outputs = blocks.last().cloned().unwrap_or_default();
        Self { flat, blocks }
    }

    /// `change` may rebuild the formula, if it keeps its outputs in their order.
    pub fn rebuild(&mut self, change: impl FnOnce(&mut Flattened)) {
        self.flat.formula.outputs = self.blocks.concat();
        change(&mut self.flat);
        let mut edges = std::mem::take(&mut self.flat.formula.outputs).into_iter();
        self.blocks.iter_mut().flatten().for_each(|edge| *edge = edges.next().expect("the outputs stay"));
        self.flat.formula.outputs = self.blocks.last().cloned().unwrap_or_default();
    }

    /// Whether the outputs depend on the draws under `block` only through it.
    fn is_cut(&self, block: &[Edge], draws: &[usize]) -> bool {
        let formula = &self.flat.formula;
        let mut is_needed = vec![false; formula.steps.len() + 1];
        formula.outputs.iter().for_each(|output| is_needed[output.slot()] = true);
        let mut is_used = false;
        for (at, step) in formula.steps.iter().enumerate().rev() {
            match *step {
                _ if !is_needed[at + 1] => {}
                _ if block.iter().any(|edge| edge.slot() == at + 1) => is_used = true,
                Step::Input(input)
                    if self.flat.inputs[input as usize].draw.is_some_and(|it| draws.contains(&it)) =>
                {
                    return false;
                }
                _ => step.operands().iter().for_each(|operand| is_needed[operand.slot()] = true),
            }
        }
        is_used
    }

    /// Cuts the past off each number that depends on none of the `kept` draws.
    pub fn cut_pasts(&mut self, store: &Store, images: &Images, kept: &[usize]) {
        for at in 0..self.blocks.len().saturating_sub(1).min(MOST_BLOCKS) {
            let block = self.blocks[at].clone();
            let past = Flattened { formula: self.flat.formula.cone(&block), ..self.flat.clone() };
            let draws = past.used_draws();
            let is_free = !draws.is_empty() && !draws.iter().any(|draw| kept.contains(draw));
            // A single draw is as simple as its image.
            if !is_free || draws.len() + past.given().count() < 2 || !self.is_cut(&block, &draws) {
                continue;
            }
            let Some(domain) = images.of(store, &past) else { continue };
            store.count(Rule::PastCut, 1);
            let mut digits = vec![(past.first_digit(draws[0]), None); block.len()];
            for (weight, level) in past.weighted_levels().unwrap_or_default() {
                if let DiagramLevel::Output(output) = level {
                    digits[output].1 = Some(weight);
                }
            }
            self.rebuild(|flat| {
                let old = std::mem::take(&mut flat.formula);
                let digits = flat.draw(domain, None, digits);
                let slots = block
                    .iter()
                    .zip(digits)
                    .map(|(old, new)| (old.slot(), new.inverted_if(old.is_inverted())));
                flat.formula.outputs = flat.formula.inline_with(&old, &slots.collect());
            });
        }
    }
}

impl Images {
    fn of(&self, store: &Store, flat: &Flattened) -> Option<MaskDomain> {
        let (mut formula, draws) = (flat.formula.clone(), flat.used_draws());
        let place = |input: usize| {
            let draw = flat.inputs[input].draw?;
            Some([draws.partition_point(|&other| other < draw), input - flat.draws[draw].first])
        };
        let places = formula.renumber_inputs().into_iter().map(place).collect();
        let key = (formula, places, draws.iter().map(|&draw| flat.draws[draw].domain.clone()).collect());
        if let Some(known) = lock(&self.0).get(&key) {
            return known.clone();
        }
        let image = RangedDistribution::new(store, flat, STEPS).and_then(|mut it| it.image());
        lock(&self.0).extend((!store.is_halted()).then(|| (key, image.clone())));
        image
    }
}
