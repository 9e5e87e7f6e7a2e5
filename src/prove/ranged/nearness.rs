//! Bounds the statistical distance between two secrets, for `--tolerance`.
//!
//! One bound comes from how far the masks lie from ideal ones under which the observation is secure. The other is computed
//! from the observation's own distribution, and also gives a witness where the tolerance is exceeded.

use super::distribution::{ROUNDING, RangedDistribution};
use super::narrow::{NarrowedQuestion, ResultDomain};
use super::{IndependentPart, RangedProver, too_large};
use crate::expr::Flattened;
use crate::prove::{Decision, Rows};

/// What is known of an observation's statistical distance between two secrets.
pub(in crate::prove) enum Nearness {
    AtMost(f64),
    /// A witness lies beyond the tolerance, or nothing was decided.
    Beyond(Decision),
}

impl RangedProver<'_> {
    /// Two secrets that ideal masks make alike are each as near to that as the masks are to the ideal. The result of a wide
    /// word may be made ideal, or what is computed from it. `first` narrows those words.
    pub(super) fn distance_by_masks(
        &self,
        flat: &Flattened,
        first: impl Fn(ResultDomain) -> Option<NarrowedQuestion>,
    ) -> Option<f64> {
        let exact = first(ResultDomain::Exact).map(|(flat, _)| flat);
        let later = self.without_words(exact.as_ref().unwrap_or(flat), exact.is_some(), ResultDomain::Even);
        let mut ideals = Vec::from_iter(first(ResultDomain::Even).into_iter().chain([later]));
        ideals.sort_by(|a, b| a.1.total_cmp(&b.1));
        let is_proved = |(ideal, _): &NarrowedQuestion| {
            self.is_proved(ideal, || self.without_words(ideal, exact.is_some(), ResultDomain::Exact).0)
        };
        ideals.into_iter().find(is_proved).map(|(_, bias)| 2.0 * bias * ROUNDING)
    }

    fn distance_of_part(&self, rows: &Rows, part: &IndependentPart) -> Option<f64> {
        self.distance_by_masks(&part.flat, |domain| self.without_wide_words(rows, part, domain))
    }

    /// `true` is a proof that the masks are so nearly uniform that no two secrets lie further apart than `tolerance`.
    pub fn has_even_masks(&self, rows: &Rows, tolerance: f64) -> bool {
        let distance = |rows: Rows| {
            let (rows, blinded) = self.without_blinded(rows, ResultDomain::Even);
            self.parts(&rows)
                .ok()?
                .iter()
                .try_fold(blinded, |total, it| Some(total + self.distance_of_part(&rows, it)?))
        };
        self.layers(rows).filter_map(distance).any(|distance| distance <= tolerance)
    }

    /// The distances of independent parts add up to a bound on the whole.
    pub fn nearness(&self, rows: &Rows, tolerance: f64) -> Nearness {
        let parts = match self.parts(rows) {
            Ok(parts) => parts,
            Err(limit) => return Nearness::Beyond(Decision::Unknown(limit)),
        };
        let mut total = 0.0;
        for part in &parts {
            let by_masks = self.distance_of_part(rows, part);
            let flat = self.narrowed(rows, part);
            let mut distribution = RangedDistribution::new(self.store, &flat, self.budget.diagram);
            let widest = distribution.as_mut().and_then(RangedDistribution::widest_distance);
            let bound = widest.iter().map(|&(bound, _)| bound).chain(by_masks).reduce(f64::min);
            let beyond =
                distribution.filter(|_| bound.is_none_or(|bound| bound > tolerance)).and_then(|mut it| {
                    let points = widest.map(|(_, points)| points).or_else(|| it.difference(|_| true)?)?;
                    let (candidate, distance) = it.widen(points);
                    self.confirm(
                        rows,
                        part,
                        &flat,
                        candidate,
                        Some(distance.filter(|&distance| distance > tolerance)?),
                    )
                });
            match (beyond, bound) {
                (Some(leak), _) => return Nearness::Beyond(leak),
                (None, Some(bound)) => total += bound,
                (None, None) => return Nearness::Beyond(too_large(&flat)),
            }
        }
        Nearness::AtMost(total)
    }
}
