//! Decides observations of ranged masks and of shares modulo q, with their true distributions.
//!
//! The rows are [flattened](Flattened) to gates over independent draws. Rows that share no draw are independent, so each
//! such part is decided alone: [sampled](sample) for a wide gap, and else [computed](distribution) in a decision diagram.
//! A sum that a ranged mask makes uniform is [dropped](blind) before that, which keeps the diagrams narrow.
//!
//! A multiplier has no small diagram. One that works on random bits alone is [narrowed](narrow) to its result. One that
//! works on a masked value is opened: the observer is given its operands, which can prove but not refute.

mod automaton;
mod blind;
mod distribution;
mod histogram;
mod image;
mod narrow;
mod nearness;
mod sample;
mod words;

use super::check::confirm_in_range;
use super::memo::remembered_flat;
use super::witness::Candidate;
use super::{CountingEffort, Decision, Goal, Rows, UNCONFIRMED};
use crate::expr::{Atom, Flattened, Forgotten, Role, Rule, Store, Sum, Variable};
use distribution::RangedDistribution;
pub(super) use image::Images;
pub(super) use narrow::Histograms;
use narrow::{NarrowedQuestion, Narrower, ResultDomain, has_wide_word};
pub(super) use nearness::Nearness;

/// What a gate counts as in the work of a whole run, whether its diagram is made or remembered.
const NOMINAL_STEPS: u64 = 300;
/// Gates times words: enough for a division of 32 bits, and for one of its result.
const WIDE_WORD_STEPS: u64 = 1 << 39;
const RESULT_STEPS: u64 = 1 << 31;
const TRIED_ROWS: usize = 3;
const OPENED_LAYERS: usize = 64;
pub(super) const FORGOTTEN: &str =
    "it depends on values from so long ago that their expressions are no longer kept";

/// How much one question may cost, before `--effort`.
#[derive(Clone, Copy)]
pub(super) struct RangedBudget {
    atoms: usize,
    /// Gates times words.
    sampled: u64,
    enumerated: u64,
    diagram: u64,
}

impl RangedBudget {
    pub const QUICK: Self = Self { atoms: 4_000, sampled: 1 << 22, enumerated: 1 << 24, diagram: 1_500_000 };

    /// For a set that may well fail, but whose masks have to be counted in any case.
    pub fn for_bounds(effort: u64) -> Self {
        Self { enumerated: Self::new(CountingEffort::Full, effort).enumerated, ..Self::QUICK }
    }

    pub fn new(counting: CountingEffort, effort: u64) -> Self {
        let [sampled, enumerated, diagram] = match counting {
            CountingEffort::Brief => [1 << 27, 1 << 29, 3_000_000],
            CountingEffort::Full => [1 << 29, WIDE_WORD_STEPS, 12_000_000],
        }
        .map(|steps: u64| steps.saturating_mul(effort));
        Self { atoms: (1usize << 20).saturating_mul(effort as usize), sampled, enumerated, diagram }
    }
}

/// Some rows that share no draw with the others, and may hold a secret.
struct IndependentPart {
    rows: Vec<usize>,
    flat: Flattened,
}

impl IndependentPart {
    fn has_secret(&self) -> bool {
        self.flat.given().any(|(_, variable)| variable.role == Role::Secret)
    }
}

pub(super) struct RangedProver<'a> {
    pub store: &'a Store,
    pub histograms: &'a Histograms,
    pub images: &'a Images,
    pub budget: RangedBudget,
}

impl RangedProver<'_> {
    /// The smallest first. The error is the limit that was hit.
    fn parts(&self, rows: &Rows) -> Result<Vec<IndependentPart>, String> {
        let (store, atoms) = (self.store, self.budget.atoms);
        let sums: Vec<&Sum> = rows.0.iter().map(|row| &row.sum).collect();
        let mut flat =
            store.flattened(&sums, atoms).ok_or(format!("the expressions have more than {atoms} terms"))?;
        if flat.forgotten == Forgotten::Drawn {
            return Err(FORGOTTEN.into());
        }
        flat.tie_shares(store);
        let concrete = flat.formula.evaluate(|input| flat.inputs[input].variable.concrete.into());
        for (sum, word) in sums.iter().zip(concrete) {
            let expected = sum.atoms().fold(false, |value, atom| value ^ store.concrete(store.alone(atom)));
            assert_eq!(word & 1 == 1, expected, "a flattened expression is another function");
        }
        let groups = flat.formula.independent_outputs(|input| flat.inputs[input].draw);
        let parts = groups.into_iter().map(|rows| IndependentPart { flat: flat.part(&rows), rows });
        let mut parts = Vec::from_iter(parts.filter(IndependentPart::has_secret));
        parts.sort_by_key(|part| part.flat.formula.steps.len());
        Ok(parts)
    }

    fn narrower(&self, steps: u64) -> Narrower<'_> {
        Narrower { store: self.store, histograms: self.histograms, steps }
    }

    /// All questions about a wide word share one count, so even a quick one may pay for it.
    fn wide_narrower(&self) -> Narrower<'_> {
        self.narrower(WIDE_WORD_STEPS)
    }

    /// A part of `rows`, with a draw in the place of each wide word's result. `None` if it has no such word.
    fn without_wide_words(
        &self,
        rows: &Rows,
        part: &IndependentPart,
        domain: ResultDomain,
    ) -> Option<NarrowedQuestion> {
        has_wide_word(&part.flat).then_some(())?;
        let sums = Vec::from_iter(part.rows.iter().map(|&row| &rows.0[row].sum));
        let (whole, blocks) = self.store.flattened_with_blocks(&sums, self.budget.atoms)?;
        let (mut flat, bias) = self.wide_narrower().wide_words(&whole, &blocks, domain);
        flat.tie_shares(self.store);
        Some((flat, bias))
    }

    /// What is left to do with a wide word's result is cheap to count, and may still be a piece of a divider.
    fn without_words(&self, flat: &Flattened, follows_wide: bool, domain: ResultDomain) -> NarrowedQuestion {
        let narrower = self.narrower(self.budget.enumerated.max(if follows_wide { RESULT_STEPS } else { 0 }));
        narrower.words(flat, domain, domain == ResultDomain::Exact && !follows_wide)
    }

    /// `flat` with its words narrowed. `first` is what the wide ones have made of it.
    fn exactly(&self, flat: &Flattened, first: Option<NarrowedQuestion>) -> Flattened {
        self.without_words(
            first.as_ref().map_or(flat, |(flat, _)| flat),
            first.is_some(),
            ResultDomain::Exact,
        )
        .0
    }

    fn narrowed(&self, rows: &Rows, part: &IndependentPart) -> Flattened {
        self.exactly(&part.flat, self.without_wide_words(rows, part, ResultDomain::Exact))
    }

    /// `None` where the diagrams are too large.
    fn is_secure(&self, flat: &Flattened) -> Option<bool> {
        let steps = self.budget.diagram;
        self.store.spend(steps.min(NOMINAL_STEPS * flat.formula.steps.len() as u64));
        remembered_flat(self.store, flat, steps, || {
            Some(RangedDistribution::new(self.store, flat, steps)?.difference(|_| true)?.is_none())
        })
    }

    /// As [`Self::is_secure`], where the answer may well be no.
    fn is_proved(&self, flat: &Flattened, narrowed: impl FnOnce() -> Flattened) -> bool {
        sample::candidate(self.store, flat, RangedBudget::QUICK.sampled).is_none()
            && self.is_secure(&narrowed()) == Some(true)
    }

    /// What the rows are computed from by blocks, layer by layer, and last the rows themselves. All that is computed from
    /// one masked sum so asks the same question, which is remembered.
    fn layers(&self, rows: &Rows) -> impl Iterator<Item = Rows> {
        let layers = std::iter::successors(Some(rows.clone()), |rows| rows.opened_blocks(self.store));
        Vec::from_iter(layers.take(OPENED_LAYERS)).into_iter().rev()
    }

    /// `true` is a proof that the rows show no secret.
    pub fn proves(&self, rows: &Rows) -> bool {
        let holds = |rows: Rows| {
            let (rows, _) = self.without_blinded(rows, ResultDomain::Exact);
            let is_proved =
                |part: &IndependentPart| self.is_proved(&part.flat, || self.narrowed(&rows, part));
            self.parts(&rows).is_ok_and(|parts| parts.iter().all(is_proved))
        };
        let is_proved = self.layers(rows).any(holds);
        self.store.count(Rule::CountedInRange, is_proved.into());
        is_proved
    }

    /// A sampled witness, if there is a wide gap.
    pub fn refute(&self, rows: &Rows) -> Option<Decision> {
        self.parts(rows).ok()?.iter().find_map(|part| self.refute_part(rows, part))
    }

    fn refute_part(&self, rows: &Rows, part: &IndependentPart) -> Option<Decision> {
        let candidate = sample::candidate(self.store, &part.flat, self.budget.sampled)?;
        self.confirm(rows, part, &part.flat, candidate, None)
    }

    /// The event of `candidate` numbers the outputs of `flat`, which are the rows of `part`.
    fn confirm(
        &self,
        rows: &Rows,
        part: &IndependentPart,
        flat: &Flattened,
        candidate: Candidate,
        distance: Option<f64>,
    ) -> Option<Decision> {
        let RangedBudget { sampled, diagram, .. } = self.budget;
        let mut witness = confirm_in_range(self.store, flat, candidate, sampled, diagram)?;
        for parity in &mut witness.event {
            let origin = Sum::total(parity.members.iter().map(|&output| &rows.0[part.rows[output]].origin));
            parity.members = origin.atoms().map(Atom::index).collect();
        }
        witness.distance = distance;
        Some(Decision::Leak(Box::new(witness)))
    }

    pub fn decide(&self, rows: &Rows, goal: Goal) -> Decision {
        let parts = match self.parts(rows) {
            Ok(parts) => parts,
            Err(limit) => return Decision::Unknown(limit),
        };
        let is_probing = matches!(goal, Goal::NoSecret);
        if let Some(leak) = parts.iter().filter(|_| is_probing).find_map(|part| self.refute_part(rows, part))
        {
            return leak;
        }
        if is_probing && (RangedProver { budget: RangedBudget::QUICK, ..*self }).proves(rows) {
            return Decision::Secure;
        }
        let (mut decision, mut needed) = (Decision::Secure, Vec::new());
        for part in &parts {
            let by_a_row = || is_probing.then(|| self.refute_by_a_row(rows, part)).flatten();
            match by_a_row().unwrap_or_else(|| self.decide_part(rows, part, goal, &mut needed)) {
                Decision::Secure => {}
                leak @ Decision::Leak(_) => return leak,
                unknown => decision = unknown,
            }
        }
        self.store.count(Rule::CountedInRange, matches!(decision, Decision::Secure).into());
        decision
    }

    /// A faint dependence mostly shows in single bits too, whose diagrams are far smaller than that of a word.
    fn refute_by_a_row(&self, rows: &Rows, part: &IndependentPart) -> Option<Decision> {
        (part.rows.len() > 1).then_some(())?;
        let single =
            |(at, &row): (usize, &usize)| IndependentPart { rows: vec![row], flat: part.flat.part(&[at]) };
        let mut singles = Vec::from_iter(part.rows.iter().enumerate().map(single));
        singles.retain(|single| {
            single.has_secret() && !self.store.lacks_a_share([&rows.0[single.rows[0]].sum].into_iter())
        });
        singles.sort_by_key(|single| single.flat.formula.steps.len());
        let decide = |single| self.decide_part(rows, single, Goal::NoSecret, &mut Vec::new());
        singles.iter().take(TRIED_ROWS).map(decide).find(|decision| matches!(decision, Decision::Leak(_)))
    }

    /// `needed` are the secret variables that the earlier parts depend on.
    fn decide_part(
        &self,
        rows: &Rows,
        part: &IndependentPart,
        goal: Goal,
        needed: &mut Vec<Variable>,
    ) -> Decision {
        let flat = self.narrowed(rows, part);
        let distribution = match self.is_secure(&flat) {
            Some(true) => return Decision::Secure,
            Some(false) => RangedDistribution::new(self.store, &flat, self.budget.diagram),
            None => None,
        };
        let Some(mut distribution) = distribution else { return too_large(&flat) };
        let confirm = |(candidate, distance)| {
            let doubt = if flat.forgotten == Forgotten::Nothing { UNCONFIRMED } else { FORGOTTEN };
            self.confirm(rows, part, &flat, candidate, distance).unwrap_or(Decision::Unknown(doubt.into()))
        };
        let Goal::AtMost(accepts) = goal else {
            let points = distribution.difference(|_| true).flatten();
            return points.map_or_else(|| too_large(&flat), |points| confirm(distribution.widen(points)));
        };
        for secret in distribution.secrets() {
            let Some(points) = distribution.difference(|other| other.label == secret.label) else {
                return too_large(&flat);
            };
            let Some(points) = points else { continue };
            needed.push(secret);
            let decision = confirm((distribution.candidate(&points), None));
            if !(matches!(decision, Decision::Leak(_)) && accepts(needed)) {
                return decision;
            }
        }
        Decision::Secure
    }
}

fn too_large(flat: &Flattened) -> Decision {
    let (bits, inputs) = (flat.formula.outputs.len(), flat.formula.input_numbers().count());
    Decision::Unknown(format!("{bits} bits that depend on {inputs} variables are too many to count"))
}
