//! Looks for a witness by random simulation. What it finds is only a candidate for the checker.
//!
//! The rows are sampled with the same masks under two secrets, and the XOR of rows whose frequency differs most becomes
//! the event. A wrong guess costs time alone, since the checker counts or samples afresh. The quick search keeps its
//! samples as the store grows, so a probe costs only its new atoms.

use super::samples::dependences;
use super::witness::{Candidate, Parity, Scenario};
use super::{Combination, Rows};
use crate::expr::{Atom, Lanes, Role, Store, Sum};

const STREAM: u64 = 3 << 48;
/// For each public value, the secrets to compare with the first.
pub(super) const QUICK_SCENARIOS: [(u8, &[u8]); 2] = [(0, &[0, 1, 2, 3, 4]), (1, &[1, 2, 3])];
const QUICK_WORDS: usize = 8;
/// Words times atoms, over all scenarios of a search.
const THOROUGH_STEPS: u64 = 1 << 24;
const THOROUGH_SECRETS: u8 = 24;
const MOST_WORDS: u64 = 1 << 10;
const ALL_PARITIES_UP_TO: usize = 12;
const ALL_PAIRS_UP_TO: usize = 128;

/// Simulations of the standard scenarios, which grow with the store and serve all observations.
pub(super) struct WitnessSearch {
    quick: Vec<Vec<Sampler>>,
}

struct Sampler {
    scenario: Scenario,
    lanes: Lanes,
}

/// The sampled values of each row.
type Samples = Vec<Vec<u64>>;

impl Sampler {
    fn new(scenario: Scenario, words: usize) -> Self {
        Self { scenario, lanes: Lanes::new(words) }
    }

    fn sample(&mut self, store: &Store, rows: &Rows) -> Samples {
        let Self { scenario, lanes } = self;
        let sample = |row: &Combination| {
            lanes.evaluate(store, &row.sum, |variable, word| match variable.role {
                Role::Mask => variable.noise(STREAM + word as u64),
                _ => u64::from(scenario.value(store, variable)).wrapping_neg(),
            })
        };
        rows.0.iter().map(sample).collect()
    }
}

impl Default for WitnessSearch {
    fn default() -> Self {
        let samplers = |&(public, secrets): &(u8, &[u8])| {
            secrets
                .iter()
                .map(|&secret| Sampler::new(Scenario::standard(public, secret), QUICK_WORDS))
                .collect()
        };
        Self { quick: QUICK_SCENARIOS.iter().map(samplers).collect() }
    }
}

impl WitnessSearch {
    /// Two secrets that give a row without masks different values.
    pub fn unmasked(&mut self, store: &Store, rows: &Rows) -> Option<Candidate> {
        let mut unmasked: Vec<&Combination> = rows.unmasked(store).collect();
        unmasked.sort_by_key(|row| row.origin.len());
        unmasked.into_iter().find_map(|row| {
            let words = store.standard_values_of(&row.sum);
            let differences = words.iter().map(|word| word ^ (word & 1).wrapping_neg());
            let (public, lanes) = (0..).zip(differences).find(|&(_, lanes)| lanes != 0)?;
            let scenarios =
                [0, lanes.trailing_zeros() as u8].map(|secret| Scenario::standard(public, secret));
            Some(Candidate {
                scenarios,
                event: vec![Parity { members: row.members().collect(), value: true }],
            })
        })
    }

    /// Rows that are not coherent are tried in their newest epoch, and in their oldest.
    pub fn quick(&mut self, store: &Store, rows: &Rows) -> Option<Candidate> {
        let atoms = rows.atoms();
        if store.is_coherent(&atoms) {
            return self.sample(store, rows);
        }
        [store.last_birth(&atoms), store.first_death(&atoms) - 1].into_iter().find_map(|epoch| {
            let is_alive = |row: &&Combination| {
                store.last_birth(&row.sum) <= epoch && epoch < store.first_death(&row.sum)
            };
            self.sample(store, &Rows(rows.0.iter().filter(is_alive).cloned().collect()))
        })
    }

    fn sample(&mut self, store: &Store, rows: &Rows) -> Option<Candidate> {
        self.quick.iter_mut().find_map(|samplers| {
            let (first, others) = samplers.split_first_mut()?;
            let baseline = first.sample(store, rows);
            others.iter_mut().find_map(|other| compare(store, rows, (&first.scenario, &baseline), other))
        })
    }
}

fn affordable_words(store: &Store, rows: &Rows, scenarios: u64, effort: u64) -> Option<usize> {
    let steps = THOROUGH_STEPS.saturating_mul(effort) / scenarios;
    let cone = store.cone(&rows.atoms());
    let operands = cone.atoms().flat_map(|atom| store.node(atom).operands());
    let cost = operands.map(|&operand| store.sum(operand).weight()).sum::<u64>() + 1;
    Some((steps / cost).min(MOST_WORDS.saturating_mul(effort)) as usize).filter(|&words| words >= QUICK_WORDS)
}

/// More secrets and more samples, for what counting could not decide.
pub(super) fn thorough(store: &Store, rows: &Rows, effort: u64) -> Option<Candidate> {
    let words = affordable_words(store, rows, 2 * u64::from(THOROUGH_SECRETS), effort)?;
    (0..2).find_map(|public| {
        let mut samplers =
            (0..THOROUGH_SECRETS).map(|secret| Sampler::new(Scenario::standard(public, secret), words));
        let mut first = samplers.next()?;
        let baseline = first.sample(store, rows);
        samplers.find_map(|mut other| compare(store, rows, (&first.scenario, &baseline), &mut other))
    })
}

/// An event with a wide gap, between two scenarios that are known to differ.
pub(super) fn between(
    store: &Store,
    rows: &Rows,
    scenarios: &[Scenario; 2],
    effort: u64,
) -> Option<Candidate> {
    let words = affordable_words(store, rows, 2, effort)?.min(64 * effort as usize);
    let [mut first, mut second] = scenarios.clone().map(|scenario| Sampler::new(scenario, words));
    let baseline = first.sample(store, rows);
    compare(store, rows, (&first.scenario, &baseline), &mut second)
}

fn compare(
    store: &Store,
    rows: &Rows,
    baseline: (&Scenario, &Samples),
    other: &mut Sampler,
) -> Option<Candidate> {
    (!store.is_halted()).then_some(())?;
    let samples = other.sample(store, rows);
    if samples == *baseline.1 {
        return None;
    }
    let chosen = widest_parity(baseline.1, &samples)?;
    let origin = chosen.iter().fold(Sum::default(), |origin, &row| origin.xor(&rows.0[row].origin));
    let event = vec![Parity { members: origin.atoms().map(Atom::index).collect(), value: true }];
    Some(Candidate { scenarios: [baseline.0.clone(), other.scenario.clone()], event })
}

/// The rows whose XOR is 1 most unequally often, if chance does not explain that.
pub(super) fn widest_parity(first: &Samples, second: &Samples) -> Option<Vec<usize>> {
    let (rows, words) = (first.len(), first.first()?.len());
    // Both sides in one row, so that a parity is one run of XORs.
    let joined: Vec<Vec<u64>> =
        first.iter().zip(second).map(|(first, second)| [&first[..], second].concat()).collect();
    let (mut gap, mut parity, mut bits) = (0, Vec::new(), vec![0; 2 * words]);
    let mut consider = |set: &[usize]| {
        bits.fill(0);
        set.iter().for_each(|&row| bits.iter_mut().zip(&joined[row]).for_each(|(bits, row)| *bits ^= row));
        let ones = |side: &[u64]| side.iter().map(|word| word.count_ones()).sum::<u32>();
        let own = ones(&bits[..words]).abs_diff(ones(&bits[words..]));
        if own > gap || own == gap && set.len() < parity.len() {
            (gap, parity) = (own, set.to_vec());
        }
    };
    if rows <= ALL_PARITIES_UP_TO && words << rows <= 1 << 18 {
        let mut set = Vec::new();
        for chosen in 1..1usize << rows {
            set.clear();
            set.extend((0..rows).filter(|row| chosen >> row & 1 == 1));
            consider(&set);
        }
    } else {
        (0..rows).for_each(|row| consider(&[row]));
        if rows <= ALL_PAIRS_UP_TO {
            (0..rows).for_each(|a| (0..a).for_each(|b| consider(&[b, a])));
        }
        constant_parities(first).iter().chain(&constant_parities(second)).for_each(|set| consider(set));
    }
    // About five and a half standard deviations.
    (u64::from(gap).pow(2) > 15 * 64 * words as u64).then_some(parity)
}

/// A basis of the sets of rows whose XOR is the same in all samples.
fn constant_parities(samples: &Samples) -> Vec<Vec<usize>> {
    let changes =
        samples.iter().map(|bits| bits.iter().map(|word| word ^ (bits[0] & 1).wrapping_neg()).collect());
    let parity = |(row, earlier): (usize, Option<Vec<usize>>)| Some([earlier?, vec![row]].concat());
    dependences(changes).into_iter().enumerate().filter_map(parity).collect()
}
