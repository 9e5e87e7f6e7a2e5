//! How much a leak gives away: its strength in bits, and the two distributions of its witness.
//!
//! The strength is a mutual information. Bits that a free mask hides are dropped by Gaussian elimination, the rest fall
//! into independent parts, and each part is enumerated. Where a part has too many variables for that, the entropy of the
//! bits without masks is sampled. The limits below keep each finding to a few thousand words of evaluation. These
//! figures rank and illustrate, and no verdict rests on them.

use hashbrown::HashMap;

use crate::base::bits::counting_word;
use crate::expr::{Echelon, Expr, Lanes, Role, Store, Sum, Variable};
use crate::prove::Scenario;
use crate::report::{Accuracy, Strength};

const COUNTED_VARIABLES: usize = 14;
const COUNTED_ATOMS: usize = 300;
const SAMPLE_WORDS: usize = 16;
/// With more, the samples would be too few for their values.
const SAMPLED_BITS: usize = 8;
const SAMPLE_STREAM: u64 = 12 << 48;
const PLOTTED_BITS: usize = 4;
const PLOTTED_MASKS: usize = 12;
const KEPT_SCENARIOS: usize = 16;

/// Keeps what it has evaluated, since the late leaks of a cipher share the cones of the early ones.
pub(super) struct LeakMeter {
    samples: Lanes,
    /// One word for each of the two scenarios.
    unmasked: HashMap<[Scenario; 2], Lanes>,
}

impl Default for LeakMeter {
    fn default() -> Self {
        Self { samples: Lanes::new(SAMPLE_WORDS), unmasked: HashMap::new() }
    }
}

/// The atoms in and under `top` that vary with the masks.
fn masked_cone(store: &Store, top: &Sum) -> Option<Sum> {
    let masked = |atoms: &Sum| atoms.sift(&store.masks).or(&atoms.sift(&store.mask_holders));
    let (mut cone, mut layer) = (Sum::default(), masked(top));
    while !layer.is_empty() {
        cone = cone.or(&layer);
        (cone.len() <= COUNTED_ATOMS).then_some(())?;
        layer = masked(&store.operand_atoms(layer.atoms())).without(&cone);
    }
    Some(cone)
}

/// Rows that are independent in `pivots`, and the combinations of the others that have none of them.
fn split(rows: Vec<Sum>, pivots: &Sum) -> (Vec<Sum>, Vec<Sum>) {
    let (mut echelon, mut leading, mut rest) = (Echelon::default(), Vec::new(), Vec::new());
    for row in rows {
        let mut tagged = (row.common(pivots), row);
        match echelon.reduce(&mut tagged) {
            Some(lead) => {
                leading.push(tagged.1.clone());
                echelon.hold(lead, tagged);
            }
            None => rest.extend(Some(tagged.1).filter(|row| !row.is_empty())),
        }
    }
    (leading, rest)
}

/// A word of the values of `variable`, such that the lanes count through all values of `all`.
fn counting(all: &[Variable], variable: Variable, word: usize) -> u64 {
    counting_word(all.iter().take_while(|&&other| other != variable).count(), word)
}

/// The value of the rows in each lane, with the first row as the lowest bit.
fn outcomes(rows: &[Vec<u64>], lanes: usize) -> Vec<u64> {
    let outcome =
        |lane: usize| rows.iter().rev().fold(0, |bits, row| bits << 1 | row[lane / 64] >> (lane % 64) & 1);
    (0..lanes).map(outcome).collect()
}

/// Also says how many different outcomes there are.
fn entropy(outcomes: &mut [u64]) -> (f64, usize) {
    outcomes.sort_unstable();
    let shares = outcomes.chunk_by(|a, b| a == b).map(|run| run.len() as f64 / outcomes.len() as f64);
    shares.fold((0.0, 0), |(bits, count), share| (bits - share * share.log2(), count + 1))
}

/// Groups of rows that share no mask and no secret, each with its cone.
fn independent_parts(store: &Store, rows: &[Sum]) -> Option<Vec<(Sum, Vec<Sum>)>> {
    let mut parts: Vec<(Sum, Vec<Sum>)> = Vec::new();
    for row in rows {
        let cone = store.cone_within(row, COUNTED_ATOMS)?;
        let hidden = cone.sift(&store.masks).or(&cone.sift(&store.secret_holders));
        let linked = parts.extract_if(.., |(other, _)| other.newest_common(&hidden).is_some());
        let part = linked.fold((cone, vec![row.clone()]), |(cone, rows), (other, others)| {
            (cone.or(&other), [rows, others].concat())
        });
        parts.push(part);
    }
    Some(parts)
}

/// The mutual information of independent rows, by enumeration.
fn count(store: &Store, cone: &Sum, rows: &[Sum]) -> Option<f64> {
    let with_role = |role| {
        cone.atoms().filter_map(|atom| store.as_variable(atom)).filter(move |variable| variable.role == role)
    };
    let variables: Vec<Variable> =
        [Role::Mask, Role::Secret, Role::Public].into_iter().flat_map(with_role).collect();
    let (masks, secrets) = (with_role(Role::Mask).count(), with_role(Role::Secret).count());
    if secrets == 0 {
        return Some(0.0);
    }
    if masks == 0 && variables.len() == cone.len() {
        return Some(rows.len() as f64);
    }
    (variables.len() <= COUNTED_VARIABLES && rows.len() <= 64).then_some(())?;
    let mut lanes = Lanes::new(1 << variables.len().saturating_sub(6));
    let assign = |variable, word| counting(&variables, variable, word);
    let rows: Vec<Vec<u64>> = rows.iter().map(|row| lanes.evaluate(store, row, assign)).collect();
    let mut outcomes = outcomes(&rows, 1 << variables.len());
    let [given_secrets, given_publics] = [masks, masks + secrets].map(|free| {
        let total: f64 = outcomes.chunks_mut(1 << free).map(|chunk| entropy(chunk).0).sum();
        total / f64::from(1 << (variables.len() - free))
    });
    Some(given_publics - given_secrets)
}

impl LeakMeter {
    pub fn strength(&mut self, store: &Store, members: &[Expr]) -> Option<Strength> {
        let rows: Vec<Sum> = members.iter().map(|&member| store.sum(member).clone()).collect();
        let present = Sum::union(&rows);
        (store.is_coherent(&present) && !store.is_ranged(&present)).then_some(())?;
        let (masks, holders) = (present.sift(&store.masks), present.sift(&store.mask_holders));
        let free = masked_cone(store, &holders).map(|inside| masks.without(&inside)).unwrap_or_default();
        let (masked, unmasked) = split(split(rows, &free).1, &masks.or(&holders));
        let unmasked = split(unmasked, &present.sift(&store.secret_holders)).0;
        let counted = independent_parts(store, &[&masked[..], &unmasked].concat())
            .and_then(|parts| parts.iter().map(|(cone, rows)| count(store, cone, rows)).sum::<Option<f64>>());
        // Names for plain values need not be uniform or independent, as the user's secrets are taken to be.
        let is_named = masked.iter().chain(&unmasked).any(|row| store.has_plain_name(row));
        if let Some(bits) = counted.filter(|_| !is_named) {
            // The last digits of a logarithm differ between platforms.
            return Some(Strength { bits: (bits * 1e9).round() / 1e9, accuracy: Accuracy::Exact });
        }
        let assign = |variable: Variable, word: usize| match variable.role {
            Role::Public => u64::from(variable.concrete).wrapping_neg(),
            _ => variable.noise(SAMPLE_STREAM + word as u64),
        };
        let sampled: Vec<Vec<u64>> =
            unmasked.iter().take(SAMPLED_BITS).map(|row| self.samples.evaluate(store, row, assign)).collect();
        let (seen, distinct) = entropy(&mut outcomes(&sampled, 64 * SAMPLE_WORDS));
        // Miller and Madow's correction for the entropy that a sample misses.
        let missed = (distinct - 1) as f64 / (128 * SAMPLE_WORDS) as f64 / std::f64::consts::LN_2;
        let bits = ((seen + missed).min(sampled.len() as f64) * 10.0).round() / 10.0;
        let is_whole = masked.is_empty() && sampled.len() == unmasked.len();
        let accuracy = if is_whole { Accuracy::Sampled } else { Accuracy::Partial };
        (bits > 0.0).then_some(Strength { bits, accuracy })
    }

    /// The probability of each value of `bits` in each scenario, over all masks.
    pub fn distributions(
        &mut self,
        store: &Store,
        bits: &[Expr],
        scenarios: &[Scenario; 2],
    ) -> Option<[Vec<f64>; 2]> {
        let top = Sum::union(bits.iter().map(|&bit| store.sum(bit)));
        let is_known = !store.has_plain_name(&top) || scenarios.iter().all(Scenario::is_standard);
        let cone = masked_cone(store, &top)
            .filter(|_| is_known && store.is_coherent(&top) && !store.is_ranged(&top))?;
        let masks: Vec<Variable> = cone.atoms().filter_map(|atom| store.as_variable(atom)).collect();
        (bits.len() <= PLOTTED_BITS && masks.len() <= PLOTTED_MASKS).then_some(())?;
        if self.unmasked.len() >= KEPT_SCENARIOS {
            self.unmasked.clear();
        }
        let unmasked = self.unmasked.entry(scenarios.clone()).or_insert_with(|| Lanes::new(2));
        // The words of the first scenario, then those of the second.
        let words = 1usize << masks.len().saturating_sub(6);
        let mut lanes = Lanes::new(2 * words);
        // What has no mask may be a whole cipher, so it is evaluated once for each scenario, not in every lane.
        for atom in top.or(&store.operand_atoms(cone.atoms())).without(&cone).atoms() {
            let fixed = unmasked.evaluate(store, &Sum::of(atom), |variable, side| {
                u64::from(scenarios[side].value(store, variable)).wrapping_neg()
            });
            lanes.assume(atom, |word| fixed[word / words]);
        }
        let assign = |mask, word| counting(&masks, mask, word % words);
        let rows: Vec<Vec<u64>> =
            bits.iter().map(|&bit| lanes.evaluate(store, store.sum(bit), assign)).collect();
        let mut probabilities = [0, 1].map(|_| vec![0.0; 1 << bits.len()]);
        for (lane, outcome) in outcomes(&rows, 128 * words).into_iter().enumerate() {
            probabilities[lane / (64 * words)][outcome as usize] += 1.0 / (64 * words) as f64;
        }
        Some(probabilities)
    }
}
