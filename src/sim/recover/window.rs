//! A function of some signals of the residual circuit, as a polynomial.

use smallvec::SmallVec;

use super::degree::{Sample, UNKNOWN};
use super::polynomial::{Polynomial, VARIABLES};
use crate::base::bits::set_bits;
use crate::sim::residual::{ResidualCircuit, Settled, Term};

#[derive(Clone, Copy)]
pub(super) struct SampledValue {
    pub value: Settled,
    pub sample: Sample,
}

impl SampledValue {
    fn inverted_if(self, invert: bool) -> Self {
        let runs = self.sample.runs ^ u64::from(invert).wrapping_neg();
        Self { value: self.value.inverted_if(invert), sample: Sample { runs, ..self.sample } }
    }
}

#[derive(Clone)]
pub(super) struct PolynomialCut {
    pub polynomial: Polynomial,
    /// What each variable stands for, not inverted. One that the polynomial has lost is free again.
    signals: SmallVec<[SampledValue; 12]>,
}

impl PolynomialCut {
    pub fn sum_of(signals: &[SampledValue]) -> Self {
        let inversions = signals.iter().filter(|signal| signal.value.is_inverted()).map(|_| 0);
        Self {
            polynomial: (0..signals.len()).map(|variable| 1 << variable).chain(inversions).collect(),
            signals: signals.iter().map(|signal| signal.inverted_if(signal.value.is_inverted())).collect(),
        }
    }

    /// The variables in terms of a higher degree than `target`; if that is unknown, those in any product.
    pub fn excess(&self, target: u8) -> u64 {
        if target == UNKNOWN {
            return self.polynomial.multiplied();
        }
        let degree =
            |term: u64| set_bits(term).map(|at| u32::from(self.signals[at].sample.degree)).sum::<u32>();
        let terms = self.polynomial.terms().iter().filter(|&&term| degree(term) > target.into());
        terms.fold(0, |variables, term| variables | term)
    }

    /// The variable to substitute next, and its gate: of the highest degree, then with the fewest new inputs,
    /// then the latest.
    pub fn next(&self, circuit: &ResidualCircuit, candidates: u64) -> Option<(usize, usize)> {
        let present = self.polynomial.variables();
        let is_old = |input: &Settled| {
            input.is_literal() || set_bits(present).any(|at| self.signals[at].value == input.plain())
        };
        let gates = || {
            set_bits(candidates & present).filter_map(|variable| match self.signals[variable].value.term() {
                Term::Gate(gate) => Some((self.signals[variable].sample.degree, variable, gate)),
                _ => None,
            })
        };
        let highest = gates().map(|(degree, ..)| degree).max()?;
        let ties =
            gates().filter(|&(degree, ..)| degree == highest).map(|(_, variable, gate)| (variable, gate));
        ties.max_by_key(|&(_, gate)| (circuit.inputs(gate).into_iter().filter(is_old).count(), gate))
    }

    /// One of `variables` that is `signal`, or else looks like it, and what that stands for in the same polarity.
    pub fn like(&self, signal: SampledValue, variables: u64) -> Option<(usize, SampledValue)> {
        let alike = set_bits(variables).filter_map(|variable| {
            let other = self.signals[variable];
            let other = other.inverted_if(other.sample.runs != signal.sample.runs);
            (other.sample.runs == signal.sample.runs).then_some((variable, other))
        });
        alike.max_by_key(|(_, other)| other.value == signal.value)
    }

    /// Gives `signal` a variable that is not `taken`, if there is one.
    pub fn add(&mut self, signal: SampledValue, taken: &mut u64) -> Option<usize> {
        let free = Some(taken.trailing_ones() as usize).filter(|&free| free < VARIABLES)?;
        self.signals.resize(self.signals.len().max(free + 1), signal);
        self.signals[free] = signal;
        *taken |= 1 << free;
        Some(free)
    }

    /// New gates that compute it.
    pub fn build(self, circuit: &mut ResidualCircuit) -> Settled {
        // A factor that mixes signals of different degrees would raise the degree of its product.
        let factors = set_bits(self.polynomial.multiplied());
        let degrees = factors.fold(0u8, |seen, variable| seen | 1 << self.signals[variable].sample.degree);
        let values: SmallVec<[Settled; 16]> = self.signals.iter().map(|signal| signal.value).collect();
        self.polynomial.build(circuit, &values, degrees.count_ones() <= 1)
    }
}
