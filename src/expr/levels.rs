//! Decision diagrams of a flattened question, with its numbers side by side.
//!
//! Sums and comparisons have diagrams of constant width if the digits of one weight are neighbours. The digits of ranged
//! masks have known weights. Any other bit takes the weight of the digit that flips the same gates, as one word of samples
//! for each input shows. A bad order costs steps, never truth.

use super::flatten::FlatInput;
use super::{Bdd, Constancy, Diagram, Expr, Flattened, Forgotten, Formula, Store, noise};

const STREAM: u64 = 14 << 48;
const MOST_LEVELS: usize = 1000;
const MOST_ATOMS: usize = 4000;
const SAMPLE_WORDS: u64 = 8;
const STEPS: u64 = 400_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DiagramLevel {
    Input(usize),
    /// It stands for the value of this output.
    Output(usize),
}

pub(crate) struct FlatDiagrams {
    pub bdd: Bdd,
    /// From the top.
    pub levels: Vec<DiagramLevel>,
    pub outputs: Vec<Diagram>,
    /// Each draw lies in its domain.
    pub is_valid: Diagram,
}

impl Flattened {
    /// The inputs of the formula, with all digits of its draws.
    fn all_inputs(&self) -> Vec<usize> {
        let drawn = self.used_draws().into_iter().flat_map(|draw| self.draws[draw].inputs());
        self.given().map(|(input, _)| input).chain(drawn).collect()
    }

    /// By input. Where there are no numbers, the bits of the first label take their place. The digits that a branch has kept
    /// may lie anywhere in a number, so they count only where the user has labelled none.
    pub fn known_weights(&self) -> Vec<Option<usize>> {
        let used = || self.formula.input_numbers().map(|input| self.inputs[input]);
        let is_tested = |input: &FlatInput| input.draw.is_some_and(|draw| self.draws[draw].origin.is_some());
        let has_numbers = used().any(|it| it.digit.is_some() && !is_tested(&it));
        let label = used().next().filter(|_| used().all(|it| it.digit.is_none())).map(|it| it.variable.label);
        let weight = |own: &FlatInput| {
            let digit = own.digit.filter(|_| !(has_numbers && is_tested(own)));
            digit.or((Some(own.variable.label) == label).then_some(own.variable.bit as usize))
        };
        self.inputs.iter().map(weight).collect()
    }

    /// `None` for too many.
    pub fn levels(&self) -> Option<Vec<DiagramLevel>> {
        Some(self.weighted_levels()?.into_iter().map(|(_, level)| level).collect())
    }

    /// The same, each with the weight that it was given.
    pub fn weighted_levels(&self) -> Option<Vec<(usize, DiagramLevel)>> {
        let inputs = self.all_inputs();
        (inputs.len() + self.formula.outputs.len() <= MOST_LEVELS).then_some(())?;
        let mut ranks = vec![0; self.inputs.len()];
        (0..).zip(&inputs).for_each(|(rank, &input)| ranks[input] = rank);
        let word = |input: usize| noise(STREAM + ranks[input]);
        let slots = self.formula.slots(word);
        let flips = |flipped: usize| {
            let others = self.formula.slots(|input| word(input) ^ u64::from(input == flipped).wrapping_neg());
            others.into_iter().zip(&slots).map(|(other, slot)| (other ^ slot).count_ones())
        };
        let weights = self.known_weights();
        let weight = |input: usize| weights[input];
        // For each gate, how often its strongest digit flips it, and that digit's weight.
        let mut strongest = vec![(0, usize::MAX); slots.len()];
        for (input, weight) in inputs.iter().filter_map(|&input| Some((input, weight(input)?))) {
            let flipping = strongest.iter_mut().zip(flips(input)).filter(|(_, count)| *count > 0);
            flipping.for_each(|(best, count)| *best = (count, weight).max(*best));
        }
        let guess = |input: usize| {
            let shared = strongest
                .iter()
                .zip(flips(input))
                .map(|(&(theirs, weight), ours)| (ours.min(theirs), weight));
            shared
                .rev()
                .max_by_key(|&(count, _)| count)
                .filter(|&(count, _)| count > 0)
                .map_or(usize::MAX, |it| it.1)
        };
        let inputs = inputs
            .iter()
            .map(|&input| (weight(input).unwrap_or_else(|| guess(input)), DiagramLevel::Input(input)));
        let outputs = self.formula.outputs.iter().enumerate();
        let outputs = outputs.map(|(at, output)| (strongest[output.slot()].1, DiagramLevel::Output(at)));
        let mut levels: Vec<(usize, DiagramLevel)> = inputs.chain(outputs).collect();
        levels.sort_by_key(|&(weight, _)| weight);
        Some(levels)
    }

    /// The formula with one more output, which says that each draw lies in its domain.
    pub fn with_validity(&self) -> Formula {
        let mut formula = self.formula.clone();
        let is_valid = self.used_draws().into_iter().fold(super::Edge::ONE, |all, draw| {
            let digits = formula.inputs(self.draws[draw].inputs());
            let holds = self.draws[draw].domain.holds(&mut formula, &digits);
            formula.and(all, holds)
        });
        formula.outputs.push(is_valid);
        formula
    }

    /// `None` once the steps are spent.
    pub fn diagrams(&self, store: &Store, steps: u64) -> Option<FlatDiagrams> {
        let levels = self.levels()?;
        let mut places = vec![0; self.inputs.len()];
        for (place, level) in (0..).zip(&levels) {
            if let DiagramLevel::Input(input) = level {
                places[*input] = place;
            }
        }
        let mut bdd = Bdd::with_levels(store, levels.len(), steps);
        let mut outputs = self.with_validity().replay(&mut bdd, |bdd, input| bdd.variable(places[input]))?;
        Some(FlatDiagrams { is_valid: outputs.pop()?, bdd, levels, outputs })
    }
}

impl Store {
    /// Whether `expr` is 0 under all values that its ranged masks and shares can take.
    pub(super) fn decide_zero_in_range(&self, expr: Expr, effort: u64) -> Constancy {
        let decide = || {
            let flat = self.flattened(&[self.sum(expr)], MOST_ATOMS.saturating_mul(effort as usize))?;
            let varies = (flat.forgotten == Forgotten::Nothing).then_some(Constancy::Varies);
            let draws = flat.used_draws();
            let is_hit = (STREAM..STREAM + SAMPLE_WORDS).any(|seed| {
                let words = flat.sample(&draws, seed, |variable| variable.noise(seed));
                flat.formula.evaluate(|input| words[input])[0] != u64::from(expr.is_inverted()).wrapping_neg()
            });
            if is_hit {
                return varies;
            }
            let FlatDiagrams { mut bdd, outputs, is_valid, .. } =
                flat.diagrams(self, STEPS.saturating_mul(effort))?;
            let zero = if expr.is_inverted() { is_valid } else { Diagram::FALSE };
            if bdd.and(outputs[0], is_valid)? == zero { Some(Constancy::Constant(false)) } else { varies }
        };
        decide().unwrap_or(Constancy::Undecided)
    }

    /// The literal that a small function of ranged masks is over their domains, such as the test `r < q`. Else `expr`.
    pub fn folded_in_range(&mut self, expr: Expr) -> Expr {
        const SMALL_CONE: usize = 600;
        let is_candidate = self.has_ranges()
            && matches!(self.signature(expr), 0 | u64::MAX)
            && self.is_ranged(self.sum(expr))
            && !self.has_block(expr)
            && !self.has_mask(self.sum(expr))
            && self.cone_within(self.sum(expr), SMALL_CONE).is_some();
        match is_candidate.then(|| self.constancy(expr, 1)) {
            Some(Constancy::Constant(value)) => {
                self.count(super::Rule::FoldedInRange, 1);
                Expr::literal(value)
            }
            _ => expr,
        }
    }

    /// Whether no ranged mask changes the expressions, once the shares of each number add up to it.
    pub(super) fn constancy_in_ranged_masks(&self, exprs: &[Expr], effort: u64) -> Constancy {
        let decide = |&expr: &Expr| {
            let mut flat =
                self.flattened(&[self.sum(expr)], 16 * MOST_ATOMS.saturating_mul(effort as usize))?;
            (flat.forgotten != Forgotten::Drawn).then_some(())?;
            flat.tie_shares(self);
            let FlatDiagrams { mut bdd, levels, outputs, is_valid } =
                flat.diagrams(self, 16 * STEPS.saturating_mul(effort))?;
            let one = bdd.and(outputs[0], is_valid)?;
            let zero = bdd.xor(one, is_valid)?;
            let drawn = flat.drawn_levels(&levels);
            let [can_be_zero, can_be_one] = [bdd.highest(zero, &drawn)?, bdd.highest(one, &drawn)?];
            let varies = bdd.and(can_be_zero, can_be_one)? != Diagram::FALSE;
            (!varies || flat.forgotten == Forgotten::Nothing).then_some(varies)
        };
        match exprs.iter().map(decide).find(|varies| *varies != Some(false)) {
            None => Constancy::Constant(false),
            Some(Some(_)) => Constancy::Varies,
            Some(None) => Constancy::Undecided,
        }
    }
}

impl Flattened {
    /// For each level, whether it is the digit of a draw.
    pub fn drawn_levels(&self, levels: &[DiagramLevel]) -> Vec<bool> {
        levels
            .iter()
            .map(|level| matches!(level, DiagramLevel::Input(input) if self.inputs[*input].draw.is_some()))
            .collect()
    }
}
