//! What the outcome of a branch says about the variables that it tests.
//!
//! Masks that are uniform over a set are, given an outcome, uniform over the part of the set that has this outcome. That
//! part is a decision diagram. A digit with one value in it is a literal, a digit that it does not test is a uniform mask,
//! and the others form one ranged mask. Putting those in the place of the old masks is exact, and leaves no condition.
//!
//! A condition on publics cannot be put that way. It stays as a *fact* of the path, which only serves to fold wires that it
//! decides. Proofs ignore it, so they cover more values than the path has.

use super::flatten::FlatInput;
use super::{Bdd, Constancy, Diagram, Edge, Expr, Forgotten, Formula, MaskDomain, Store, ValueSet, Variable};

const MOST_ATOMS: usize = 20_000;
const STEPS: u64 = 200_000;
/// A test of a word has fewer atoms. A wire that is left unfolded only costs time.
const SMALL_CONE: usize = 300;
/// So many of the latest facts are also sought in other forms.
const FRESH_FACTS: usize = 2;

/// What takes the place of a tested bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NarrowedBit {
    Literal,
    Uniform,
    /// The next digit of the ranged mask.
    Ranged,
}

pub(crate) struct NarrowedMasks {
    /// Each bit that changes, with a value that it has under the outcome. Those are the concrete ones if they will do.
    pub bits: Vec<(Variable, NarrowedBit, bool)>,
    pub domain: Option<MaskDomain>,
}

pub(crate) enum Solutions {
    None,
    Masks(NarrowedMasks),
    /// Publics take part, and these values of them allow the outcome.
    Publics(Vec<(Variable, bool)>),
    TooMany,
}

#[derive(Default)]
pub(super) struct PathFacts {
    /// Each is 1, oldest first.
    facts: Vec<Expr>,
    /// The path has just branched, so wires that look constant are worth a proof.
    is_fresh: bool,
}

impl Store {
    /// The values under which `outcome`, a function of masks and publics, is 1.
    pub fn solutions(&mut self, outcome: Expr, effort: u64) -> Solutions {
        self.solve(outcome, effort).unwrap_or(Solutions::TooMany)
    }

    fn solve(&self, outcome: Expr, effort: u64) -> Option<Solutions> {
        let flat = self.flattened(&[self.sum(outcome)], MOST_ATOMS.saturating_mul(effort as usize))?;
        (flat.forgotten == Forgotten::Nothing).then_some(())?;
        let mut formula = flat.with_validity();
        formula.outputs =
            vec![formula.and(formula.outputs[0].inverted_if(outcome.is_inverted()), formula.outputs[1])];
        let drawn = flat.used_draws().into_iter().flat_map(|draw| flat.draws[draw].inputs());
        let mut inputs = Vec::from_iter(drawn.chain(flat.given().map(|(input, _)| input)));
        let steps = STEPS.saturating_mul(effort);
        // One number after the other, or else side by side, as a comparison of two needs.
        [false, true].into_iter().find_map(|is_interleaved| {
            inputs.sort_by_key(|&input| {
                let FlatInput { variable, digit, .. } = flat.inputs[input];
                (
                    is_interleaved.then(|| digit.unwrap_or(variable.bit as usize % 32)),
                    variable.label,
                    variable.bit,
                )
            });
            let mut digits = vec![0; flat.inputs.len()];
            inputs.iter().enumerate().for_each(|(digit, &input)| digits[input] = digit);
            let mut sorted = Formula::default();
            sorted.outputs = sorted.inline(&formula, |sorted, input| sorted.input(digits[input]));
            self.solve_in_order(
                &sorted,
                &Vec::from_iter(inputs.iter().map(|&input| flat.inputs[input])),
                steps,
            )
        })
    }

    /// The formula's inputs are the positions in `inputs`, and the last is the highest digit.
    fn solve_in_order(&self, formula: &Formula, inputs: &[FlatInput], steps: u64) -> Option<Solutions> {
        (inputs.len() <= super::domain::MOST_DIGITS).then_some(())?;
        let (mut bdd, level) =
            (Bdd::with_levels(self, inputs.len(), steps), |digit| inputs.len() - 1 - digit);
        let set = formula.replay(&mut bdd, |bdd, digit| bdd.variable(level(digit) as u32))?[0];
        if set == Diagram::FALSE {
            return Some(Solutions::None);
        }
        let (mut values, mut rest) =
            (Vec::from_iter(inputs.iter().map(|input| input.variable.concrete)), set);
        while let Some((at, children)) = bdd.split(rest) {
            let value = &mut values[level(at)];
            *value ^= children[usize::from(*value)] == Diagram::FALSE;
            rest = children[usize::from(*value)];
        }
        let publics = inputs.iter().zip(&values).filter(|(input, _)| input.draw.is_none());
        let publics = Vec::from_iter(publics.map(|(input, &value)| (input.variable, value)));
        if !publics.is_empty() {
            return Some(Solutions::Publics(publics));
        }
        let (mut bits, mut ranged, mut edges) = (Vec::new(), Formula::default(), Vec::new());
        for (digit, (&FlatInput { variable, .. }, &value)) in inputs.iter().zip(&values).enumerate() {
            let mut given = |value: bool| {
                let fixed = (0..inputs.len()).map(|at| (at == level(digit)).then_some(value));
                bdd.restrict(set, &Vec::from_iter(fixed))
            };
            let kind = match given(!value)? {
                Diagram::FALSE => NarrowedBit::Literal,
                other if other == set => NarrowedBit::Uniform,
                _ => NarrowedBit::Ranged,
            };
            edges.push(if kind == NarrowedBit::Ranged {
                ranged.input(ranged.steps.len())
            } else {
                Edge::literal(value)
            });
            let stays = kind == NarrowedBit::Uniform && self.ranged_group(variable.label).is_none();
            bits.extend((!stays).then_some((variable, kind, value)));
        }
        let digits = ranged.steps.len();
        ranged.outputs = ranged.inline(formula, |_, digit| edges[digit]);
        let domain = if digits == 0 { None } else { Some(ValueSet::of(self, &ranged, digits, steps)?) };
        Some(Solutions::Masks(NarrowedMasks { bits, domain }))
    }

    /// From now on, what `facts` decide folds to a literal. With `is_fresh`, so does all that is proved constant.
    pub fn assume(&mut self, facts: &[Expr], is_fresh: bool) {
        facts.clone_into(&mut self.path.facts);
        self.path.is_fresh = is_fresh;
    }

    pub fn has_just_branched(&self) -> bool {
        self.path.is_fresh
    }

    /// The literal that `expr` is on the present path, or else `expr`.
    #[inline]
    pub fn folded_on_path(&mut self, expr: Expr) -> Expr {
        let is_idle = self.path.facts.is_empty() && !self.path.is_fresh || expr.is_literal();
        if is_idle { expr } else { self.value_on_path(expr).map_or(expr, Expr::literal) }
    }

    fn value_on_path(&mut self, expr: Expr) -> Option<bool> {
        if let Some(&fact) = self.path.facts.iter().find(|fact| fact.plain() == expr.plain()) {
            return Some(fact == expr);
        }
        (self.path.is_fresh && !self.has_secret(self.sum(expr))).then_some(())?;
        let latest = Vec::from_iter(self.path.facts.iter().rev().take(FRESH_FACTS).copied());
        [Expr::ONE].into_iter().chain(latest).find_map(|fact| {
            matches!(self.signature(expr) ^ self.signature(fact), 0 | u64::MAX).then_some(())?;
            let difference = self.add_up(expr, fact);
            self.cone_within(self.sum(difference), SMALL_CONE)?;
            if let Constancy::Constant(differs) = self.constancy(difference, 1) {
                Some(!differs)
            } else {
                None
            }
        })
    }
}
