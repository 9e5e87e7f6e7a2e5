//! The exact distribution of a flattened observation, as a function of the secrets and publics.
//!
//! One diagram says which draws give which outputs. A probability is its count over the draws, which are counted only inside
//! their domains. That scales each probability by one factor, which no secret changes.

use hashbrown::HashMap;

use super::automaton::{self, LevelUse};
use crate::expr::{
    Bdd, Diagram, DiagramLevel, Edge, FlatDiagrams, Flattened, Formula, MaskDomain, Role, Store, ValueSet,
    Variable,
};
use crate::prove::witness::{Candidate, Parity, Scenario};

/// Covers the rounding of a few operations on `f64`.
pub(super) const ROUNDING: f64 = 1.0 + 1e-12;
/// A step of the automaton costs a fraction of one in a diagram.
const AUTOMATON_STEPS: u64 = 8;
/// The standard secrets that are compared with 0, for the size of a leak.
const TRIED_SECRETS: std::ops::Range<u8> = 3..9;

pub(super) struct RangedDistribution<'a> {
    store: &'a Store,
    flat: &'a Flattened,
    bdd: Bdd,
    levels: Vec<DiagramLevel>,
    relation: Diagram,
    /// For each question.
    steps: u64,
}

impl<'a> RangedDistribution<'a> {
    pub fn new(store: &'a Store, flat: &'a Flattened, steps: u64) -> Option<Self> {
        let FlatDiagrams { mut bdd, levels, outputs, is_valid } = flat.diagrams(store, steps)?;
        let mut relation = is_valid;
        for (place, level) in levels.iter().enumerate() {
            let DiagramLevel::Output(output) = *level else { continue };
            let value = bdd.variable(place as u32);
            let differs = bdd.xor(outputs[output], value)?;
            let agrees = bdd.xor(differs, Diagram::TRUE)?;
            relation = bdd.and(relation, agrees)?;
        }
        Some(Self { store, flat, bdd, levels, relation, steps })
    }

    /// The values that the outputs can take together, under any secrets and publics.
    pub fn image(&mut self) -> Option<MaskDomain> {
        fn copy(
            this: &RangedDistribution,
            node: Diagram,
            to: &mut Formula,
            done: &mut HashMap<Diagram, Edge>,
        ) -> Edge {
            let Some((level, children)) = this.bdd.split(node) else {
                return Edge::literal(node == Diagram::TRUE);
            };
            if let Some(&known) = done.get(&node) {
                return known;
            }
            let DiagramLevel::Output(output) = this.levels[level] else {
                unreachable!("the inputs are quantified")
            };
            let ([low, high], digit) = (children.map(|child| copy(this, child, to, done)), to.input(output));
            let edge = to.mux(digit, low, high);
            *done.entry(node).or_insert(edge)
        }
        let inputs = Vec::from_iter(self.levels.iter().map(|level| matches!(level, DiagramLevel::Input(_))));
        let (image, mut formula) = (self.bdd.highest(self.relation, &inputs)?, Formula::default());
        formula.outputs = vec![copy(self, image, &mut formula, &mut HashMap::new())];
        ValueSet::of(self.store, &formula, self.flat.formula.outputs.len(), self.steps)
    }

    /// The secret or public at a level.
    fn given(&self, place: usize) -> Option<Variable> {
        let DiagramLevel::Input(input) = self.levels[place] else { return None };
        Some(self.flat.inputs[input]).filter(|input| input.draw.is_none()).map(|input| input.variable)
    }

    fn secret(&self, place: usize) -> Option<Variable> {
        self.given(place).filter(|variable| variable.role == Role::Secret)
    }

    /// One variable for each label of the secrets.
    pub fn secrets(&self) -> Vec<Variable> {
        let mut secrets = Vec::from_iter((0..self.levels.len()).filter_map(|place| self.secret(place)));
        secrets.sort_by_key(|variable| variable.label);
        secrets.dedup_by_key(|variable| variable.label);
        secrets
    }

    /// Two points that differ only in secrets that `is_varied`, and whose outputs have different probabilities. `None` once
    /// the steps are spent.
    pub fn difference(&self, is_varied: impl Fn(Variable) -> bool) -> Option<Option<[Vec<bool>; 2]>> {
        let usage = |(place, is_drawn): (usize, bool)| match self.secret(place) {
            Some(secret) if is_varied(secret) => LevelUse::Varied,
            _ if is_drawn => LevelUse::Summed,
            _ => LevelUse::Shared,
        };
        let uses = Vec::from_iter(self.flat.drawn_levels(&self.levels).into_iter().enumerate().map(usage));
        let point = automaton::difference(
            &self.bdd,
            self.relation,
            &uses,
            self.steps.saturating_mul(AUTOMATON_STEPS),
        )?;
        let zero = |point: &[bool]| {
            point.iter().zip(&uses).map(|(&value, &it)| value && it != LevelUse::Varied).collect()
        };
        Some(point.map(|point| [zero(&point), point]))
    }

    /// The event that the outputs have their values of the first point.
    pub fn candidate(&self, points: &[Vec<bool>; 2]) -> Candidate {
        let scenario = |point: &Vec<bool>| {
            Scenario::with(
                (0..point.len()).filter_map(|place| Some((self.given(place)?, point[place]))).collect(),
            )
        };
        let event = self.levels.iter().zip(&points[0]).filter_map(|(level, &value)| match *level {
            DiagramLevel::Output(output) => Some(Parity { members: vec![output], value }),
            DiagramLevel::Input(_) => None,
        });
        Candidate { scenarios: points.each_ref().map(scenario), event: event.collect() }
    }

    /// The probability of each value of the outputs, under the secrets and publics that `value` gives.
    fn probability(&mut self, value: impl Fn(usize, Variable) -> Option<bool>) -> Option<Diagram> {
        (self.levels.len() - self.flat.given().count() <= Bdd::EXACT_LEVELS).then_some(())?;
        let fixed = Vec::from_iter((0..self.levels.len()).map(|place| value(place, self.given(place)?)));
        let relation = self.bdd.restrict(self.relation, &fixed)?;
        self.bdd.average(relation, &self.flat.drawn_levels(&self.levels))
    }

    /// The greatest half sum of `gaps` over the outputs' values, and where it is reached.
    fn half_sum(&mut self, gaps: Diagram) -> Option<(f64, Vec<bool>)> {
        let outputs: Vec<bool> =
            self.levels.iter().map(|level| matches!(level, DiagramLevel::Output(_))).collect();
        let mean = self.bdd.average(gaps, &outputs)?;
        let (mean, point) = self.bdd.peak(mean)?;
        let density: f64 =
            self.flat.used_draws().iter().map(|&draw| self.flat.draws[draw].domain.density()).product();
        Some((mean * 2f64.powi(self.flat.formula.outputs.len() as i32 - 1) / density, point))
    }

    /// The statistical distance between the secrets of two points, and those points with the outputs that differ most.
    fn measure(&mut self, points: &[Vec<bool>; 2]) -> Option<(f64, [Vec<bool>; 2])> {
        let [first, second] = points.each_ref().map(|point| self.probability(|place, _| Some(point[place])));
        let gaps = self.bdd.distance(first?, second?)?;
        let (distance, values) = (self.half_sum(gaps)?.0, self.bdd.peak(gaps)?.1);
        let merge = |point: &Vec<bool>| {
            (0..point.len())
                .map(|place| if self.given(place).is_some() { point[place] } else { values[place] })
                .collect()
        };
        Some((distance, points.each_ref().map(merge)))
    }

    /// The widest of a few differences, `known` among them, with its statistical distance where that can be computed.
    pub fn widen(&mut self, known: [Vec<bool>; 2]) -> (Candidate, Option<f64>) {
        self.bdd.allow(self.steps / 2);
        let other = |secret: u8| {
            let value =
                |place| self.secret(place).map(|it| Scenario::standard(0, secret).value(self.store, it));
            [
                known[0].clone(),
                (0..known[0].len()).map(|place| value(place).unwrap_or(known[0][place])).collect(),
            ]
        };
        let pairs = Vec::from_iter([known.clone()].into_iter().chain(TRIED_SECRETS.map(other)));
        let measured = pairs.iter().map_while(|points| self.measure(points));
        let widest = measured.max_by(|a, b| a.0.total_cmp(&b.0));
        (
            self.candidate(widest.as_ref().map_or(&known, |(_, points)| points)),
            widest.map(|(distance, _)| distance),
        )
    }

    /// An upper bound on the statistical distance between any two secrets, under any public. With it come 0 and the secret
    /// that is farthest from that.
    ///
    /// The way through 0 gives one bound. Another is that no probability moves further than from its lowest to its highest,
    /// which is exact for one bit.
    pub fn widest_distance(&mut self) -> Option<(f64, [Vec<bool>; 2])> {
        self.bdd.allow(self.steps);
        let secrets = Vec::from_iter((0..self.levels.len()).map(|place| self.secret(place).is_some()));
        let (all, zero) =
            (self.probability(|_, _| None)?, self.probability(|place, _| secrets[place].then_some(false))?);
        let (highest, lowest) = (self.bdd.highest(all, &secrets)?, self.bdd.lowest(all, &secrets)?);
        let (gaps, spread) = (self.bdd.distance(all, zero)?, self.bdd.distance(highest, lowest)?);
        let (farthest, point) = self.half_sum(gaps)?;
        let bound = (2.0 * farthest).min(self.half_sum(spread)?.0);
        // A short fraction over a power of two was not rounded.
        let is_exact = self.flat.used_draws().iter().all(|&draw| self.flat.draws[draw].domain.is_full())
            && self.levels.len() - self.flat.given().count() < f64::MANTISSA_DIGITS as usize;
        let zero = point.iter().zip(secrets).map(|(&value, is_secret)| value && !is_secret).collect();
        Some((if is_exact { bound } else { bound * ROUNDING }, [zero, point]))
    }
}
