//! The exact distribution of a flattened observation, as a function of the secrets and publics.
//!
//! The draws are averaged over all values of their digits, and count only inside their domains. That scales each
//! probability by one factor, which no secret changes. The diagram is canonical, so it has a secret's level exactly if the
//! distribution depends on that secret.

use crate::expr::{Bdd, Diagram, FlatDiagrams, Flattened, Level, Role, Store, Variable};
use crate::prove::witness::{Candidate, Parity, Scenario};

/// Covers the rounding of a few operations on `f64`.
const ROUNDING: f64 = 1.0 + 1e-12;

pub(super) struct Distribution<'a> {
    flat: &'a Flattened,
    bdd: Bdd,
    levels: Vec<Level>,
    probability: Diagram,
}

impl<'a> Distribution<'a> {
    pub fn new(store: &Store, flat: &'a Flattened, steps: u64) -> Option<Self> {
        store.spend(steps / 8);
        let FlatDiagrams { mut bdd, levels, outputs, is_valid } = flat.diagrams(store, steps)?;
        let mut relation = is_valid;
        for (place, level) in levels.iter().enumerate().rev() {
            let Level::Output(output) = *level else { continue };
            let value = bdd.variable(place as u32);
            let differs = bdd.xor(outputs[output], value)?;
            let agrees = bdd.xor(differs, Diagram::TRUE)?;
            relation = bdd.and(relation, agrees)?;
        }
        let probability = bdd.average(relation, &flat.drawn_levels(&levels))?;
        Some(Self { flat, bdd, levels, probability })
    }

    /// The secret or public at a level.
    fn given(&self, place: usize) -> Option<Variable> {
        let Level::Input(input) = self.levels[place] else { return None };
        Some(self.flat.inputs[input]).filter(|input| input.draw.is_none()).map(|input| input.variable)
    }

    fn secret_levels(&self) -> Vec<bool> {
        (0..self.levels.len())
            .map(|place| self.given(place).is_some_and(|it| it.role == Role::Secret))
            .collect()
    }

    /// The event that the outputs have their values of the first point.
    fn candidate(&self, points: [&[bool]; 2]) -> Candidate {
        let scenario = |point: &[bool]| {
            Scenario::with(
                (0..point.len()).filter_map(|place| Some((self.given(place)?, point[place]))).collect(),
            )
        };
        let event = self.levels.iter().zip(points[0]).filter_map(|(level, &value)| match *level {
            Level::Output(output) => Some(Parity { members: vec![output], value }),
            Level::Input(_) => None,
        });
        Candidate { scenarios: points.map(scenario), event: event.collect() }
    }

    /// The secret variables that the distribution depends on.
    pub fn sensitivities(&self) -> Vec<(Variable, Candidate)> {
        let secrets = self.secret_levels();
        let points = self.bdd.sensitive_points(self.probability, |place| secrets[place]);
        let sensitivity = |(place, point): (usize, Vec<bool>)| {
            let mut flipped = point.clone();
            flipped[place] ^= true;
            Some((self.given(place)?, self.candidate([&point, &flipped])))
        };
        points.into_iter().filter_map(sensitivity).collect()
    }

    /// The greatest half sum of `gaps` over the outputs' values, and where it is reached.
    fn half_sum(&mut self, gaps: Diagram) -> Option<(f64, Vec<bool>)> {
        let outputs: Vec<bool> = self.levels.iter().map(|level| matches!(level, Level::Output(_))).collect();
        (self.levels.len() - self.flat.given().count() <= Bdd::EXACT_LEVELS).then_some(())?;
        let mean = self.bdd.average(gaps, &outputs)?;
        let (mean, point) = self.bdd.peak(mean)?;
        let density: f64 =
            self.flat.used_draws().iter().map(|&draw| self.flat.draws[draw].domain.density()).product();
        Some((mean * 2f64.powi(self.flat.formula.outputs.len() as i32 - 1) / density, point))
    }

    /// How far each probability lies from the one under the secret 0.
    fn gaps_to_zero(&mut self) -> Option<Diagram> {
        let zero: Vec<Option<bool>> =
            self.secret_levels().into_iter().map(|it| it.then_some(false)).collect();
        let reference = self.bdd.restrict(self.probability, &zero)?;
        self.bdd.distance(self.probability, reference)
    }

    /// The secret whose distribution is farthest from that of 0, with its statistical distance if that is not 0.
    pub fn farthest(&mut self) -> Option<(Candidate, f64)> {
        let gaps = self.gaps_to_zero()?;
        let (distance, point) = self.half_sum(gaps).filter(|&(distance, _)| distance > 0.0)?;
        let fixed: Vec<Option<bool>> =
            (0..point.len()).map(|place| self.given(place).map(|_| point[place])).collect();
        let gaps = self.bdd.restrict(gaps, &fixed)?;
        let values = self.bdd.peak(gaps)?.1;
        let far: Vec<bool> = fixed.iter().zip(values).map(|(fixed, value)| fixed.unwrap_or(value)).collect();
        let zero: Vec<bool> =
            far.iter().zip(self.secret_levels()).map(|(&value, is_secret)| value && !is_secret).collect();
        Some((self.candidate([&zero, &far]), distance))
    }

    /// An upper bound on the statistical distance between any two secrets, under any public.
    ///
    /// The way through the secret 0 gives one. Another is that no probability moves further than from its lowest to its
    /// highest, which is exact for one bit.
    pub fn widest_distance(&mut self) -> Option<f64> {
        let (gaps, secrets) = (self.gaps_to_zero()?, self.secret_levels());
        let highest = self.bdd.highest(self.probability, &secrets)?;
        let lowest = self.bdd.lowest(self.probability, &secrets)?;
        let spread = self.bdd.distance(highest, lowest)?;
        let bound = (2.0 * self.half_sum(gaps)?.0).min(self.half_sum(spread)?.0);
        // A power of two with no ranged mask behind it was not rounded.
        let is_dyadic = self.flat.used_draws().iter().all(|&draw| self.flat.draws[draw].domain.is_full())
            && self.levels.len() - self.flat.given().count() < f64::MANTISSA_DIGITS as usize;
        Some(if is_dyadic { bound } else { bound * ROUNDING })
    }
}
