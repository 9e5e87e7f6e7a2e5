//! Replaces a large function of one random word, such as `r % q`, by a draw of its result.
//!
//! The gates that depend on that word alone reach the rest through a few wires. Counting all values of the word gives the
//! histogram of those wires, and a draw with that histogram leaves the joint distribution of the outputs as it was.
//! Wires that samples show to be XORs of others are left out, and the count checks each such relation on every value.
//!
//! It costs one evaluation of those gates for each 64 values of the word, so histograms are kept.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hashbrown::HashMap;

use crate::expr::{COUNTED_WORDS, Edge, Flattened, Formula, MaskDomain, Rule, Step, Store, ValueSet};
use crate::prove::lock;
use crate::prove::samples::dependences;

/// An adder has fewer gates for each bit, and a small diagram.
const GATES_PER_BIT: usize = 24;
const MOST_WIRES: usize = 32;
const MOST_VALUES: usize = 1 << 16;
const SAMPLE_WORDS: u64 = 256;
const STREAM: u64 = 16 << 48;

/// By the gates of a word. `None` where they have too many results, or the samples misled.
#[derive(Default)]
pub(in crate::prove) struct Histograms(Mutex<HashMap<Formula, Option<Frequencies>>>);

#[derive(Clone)]
struct Frequencies {
    exact: MaskDomain,
    /// The same values, each as likely as the others.
    even: MaskDomain,
    /// The statistical distance between the two.
    bias: f64,
}

impl Frequencies {
    fn new(counts: BTreeMap<u128, u128>, digits: usize) -> Self {
        let common = counts.values().fold(0, |common, &count| greatest_common_divisor(common, count));
        let weights = Vec::from_iter(counts.iter().map(|(&value, count)| (value, count / common)));
        let (total, values): (u128, u128) = (counts.values().sum(), counts.len() as u128);
        let excess: u128 = counts.values().map(|count| (count * values).saturating_sub(total)).sum();
        Self {
            exact: ValueSet::weighted(&weights, digits),
            even: ValueSet::weighted(&Vec::from_iter(counts.keys().map(|&value| (value, 1))), digits),
            bias: excess as f64 / (total * values) as f64,
        }
    }
}

pub(super) struct Narrower<'a> {
    pub store: &'a Store,
    pub histograms: &'a Histograms,
    /// Gates times words.
    pub steps: u64,
}

impl Narrower<'_> {
    /// The same joint distribution.
    pub fn exactly(&self, flat: &Flattened) -> Flattened {
        let is_eager = crate::base::self_check::eager_history().is_some();
        narrowed(self, flat, if is_eager { 0 } else { GATES_PER_BIT }, |histogram| Some(histogram.exact))
    }

    /// With each biased result made uniform, and the statistical distance that this moves the outputs by at most.
    pub fn ideally(&self, flat: &Flattened) -> (Flattened, f64) {
        let mut bias = 0.0;
        let even = narrowed(self, flat, 0, |histogram| {
            bias += histogram.bias;
            (histogram.bias > 0.0).then_some(histogram.even)
        });
        (even, bias)
    }
}

/// The draws of one random word: the uniform masks of one label, or one ranged mask.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum RandomWord {
    Uniform(u32),
    Ranged(usize),
}

/// For each slot, the word that it depends on, if it depends on nothing else.
fn sole_words(flat: &Flattened) -> Vec<Option<RandomWord>> {
    let mut words = vec![None];
    for step in &flat.formula.steps {
        words.push(match *step {
            Step::Input(input) => {
                flat.inputs[input as usize].draw.map(|draw| match flat.draws[draw].domain.digits {
                    1 => RandomWord::Uniform(flat.inputs[input as usize].variable.label),
                    _ => RandomWord::Ranged(draw),
                })
            }
            _ => {
                let of = |edge: &Edge| words[edge.slot()];
                of(&step.operands()[0])
                    .filter(|&first| step.operands().iter().all(|edge| of(edge) == Some(first)))
            }
        });
    }
    words
}

/// `choose` gives the domain of a word's results, if that word is to be replaced.
fn narrowed(
    narrowing: &Narrower,
    flat: &Flattened,
    gates_per_bit: usize,
    mut choose: impl FnMut(Frequencies) -> Option<MaskDomain>,
) -> Flattened {
    let words = sole_words(flat);
    // For each word: its inputs, its gates, and those of its slots that the rest reads.
    let mut parts: BTreeMap<RandomWord, (usize, usize, Vec<usize>)> = Default::default();
    let readers = flat.formula.steps.iter().zip(&words[1..]).map(|(step, &word)| (step.operands(), word));
    for (operands, word) in readers.chain([(&flat.formula.outputs[..], None)]) {
        if let Some(word) = word {
            let (inputs, gates, _) = parts.entry(word).or_default();
            *(if operands.is_empty() { inputs } else { gates }) += 1;
            continue;
        }
        for (slot, word) in operands.iter().filter_map(|edge| Some((edge.slot(), words[edge.slot()]?))) {
            parts.entry(word).or_default().2.push(slot);
        }
    }
    let mut narrow = Flattened { formula: Formula::default(), ..flat.clone() };
    let mut images: HashMap<usize, Edge> = HashMap::new();
    let is_large = |inputs: usize, gates: usize| gates > gates_per_bit * inputs.max(8);
    for (_, _, mut slots) in parts.into_values().filter(|&(inputs, gates, _)| is_large(inputs, gates)) {
        slots.sort_unstable();
        slots.dedup();
        let wires: Vec<Edge> = slots.iter().map(|slot| Edge::to(slot - 1)).collect();
        let word = Flattened { formula: flat.formula.cone(&wires), ..flat.clone() };
        let edges = draw_results(narrowing, word, &mut choose, &mut narrow);
        narrowing.store.count(Rule::Narrowed, edges.is_some().into());
        images.extend(slots.into_iter().zip(edges.unwrap_or_default()));
    }
    let outputs = narrow.formula.inline_with(&flat.formula, &images);
    narrow.formula = narrow.formula.cone(&outputs);
    narrow
}

/// Adds a draw to `narrow`, and returns the outputs of `word` as functions of that.
fn draw_results(
    narrowing: &Narrower,
    word: Flattened,
    choose: impl FnOnce(Frequencies) -> Option<MaskDomain>,
    narrow: &mut Flattened,
) -> Option<Vec<Edge>> {
    let (draws, wires) = (word.used_draws(), word.formula.outputs.clone());
    let mut columns = vec![Vec::new(); wires.len()];
    for seed in STREAM..STREAM + SAMPLE_WORDS {
        let drawn = word.sample(&draws, seed, |_| 0);
        columns
            .iter_mut()
            .zip(word.formula.evaluate(|input| drawn[input]))
            .for_each(|(column, it)| column.push(it));
    }
    // The first column is the constant 1.
    let relations = dependences([vec![u64::MAX; SAMPLE_WORDS as usize]].into_iter().chain(columns));
    let kept: Vec<usize> = (0..wires.len()).filter(|&wire| relations[wire + 1].is_none()).collect();
    (kept.len() <= MOST_WIRES).then_some(())?;
    let all_wires = |formula: &mut Formula, digits: &[Edge]| -> Vec<Edge> {
        let (mut columns, mut digits) = (vec![Edge::ONE], digits.iter());
        for relation in &relations[1..] {
            let total = |parts: &Vec<usize>| {
                parts.iter().fold(Edge::ZERO, |total, &it| formula.xor(total, columns[it]))
            };
            columns.extend(relation.as_ref().map(total).or_else(|| digits.next().copied()));
        }
        columns.split_off(1)
    };

    let mut counted = word.with_validity();
    let (is_valid, digits) =
        (counted.outputs[wires.len()], Vec::from_iter(kept.iter().map(|&wire| wires[wire])));
    let is_misled =
        all_wires(&mut counted, &digits).into_iter().zip(&wires).fold(Edge::ZERO, |any, (claimed, &wire)| {
            let differs = counted.xor(claimed, wire);
            counted.or(any, differs)
        });
    let inputs: Vec<usize> = draws.iter().flat_map(|&draw| word.draws[draw].inputs()).collect();
    counted = counted.cone(&[&[is_valid, is_misled][..], &digits].concat());
    for step in &mut counted.steps {
        if let Step::Input(input) = step {
            *input = inputs.partition_point(|&other| other < *input as usize) as u32;
        }
    }
    let domain = choose(narrowing.histograms.of(narrowing.store, counted, narrowing.steps)?)?;
    let (variable, extra) = (word.inputs[inputs[0]].variable, domain.digits - kept.len());
    let drawn = narrow.draw(domain, vec![(variable, None); extra + kept.len()]);
    Some(all_wires(&mut narrow.formula, &drawn[extra..]))
}

impl Histograms {
    /// The outputs of `formula` are whether to count a value, whether to give up at it, and its digits.
    fn of(&self, store: &Store, formula: Formula, steps: u64) -> Option<Frequencies> {
        // Probes of one word come together, and the others wait for the first one's count.
        let mut known = lock(&self.0);
        if let Some(domain) = known.get(&formula) {
            return domain.clone();
        }
        let bits = formula.input_numbers().max().map_or(0, |highest| highest as u32 + 1);
        let blocks = 1u64.checked_shl(bits.saturating_sub(6 + COUNTED_WORDS.ilog2()))?;
        (blocks.checked_mul((COUNTED_WORDS * formula.steps.len()) as u64)? <= steps).then_some(())?;
        let threads = (rayon::current_num_threads() as u64).min(blocks.div_ceil(1024));
        // Rayon's own threads may be the ones that wait.
        let counts: Option<Vec<HashMap<u32, u64>>> = std::thread::scope(|scope| {
            let formula = &formula;
            let start =
                |first| scope.spawn(move || count(store, formula, (first..blocks).step_by(threads as usize)));
            let threads: Vec<_> = (0..threads).map(start).collect();
            threads.into_iter().map(|thread| thread.join().expect("counting does not panic")).collect()
        });
        let domain = counts.and_then(|counts| {
            let mut weights: BTreeMap<u128, u128> = Default::default();
            counts
                .into_iter()
                .flatten()
                .for_each(|(value, count)| *weights.entry(value.into()).or_default() += u128::from(count));
            (weights.len() <= MOST_VALUES).then(|| Frequencies::new(weights, formula.outputs.len() - 2))
        });
        known.extend((!store.is_halted()).then(|| (formula, domain.clone())));
        domain
    }
}

fn greatest_common_divisor(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// With fewer inputs than a block has lanes, each value counts equally often.
fn count(store: &Store, formula: &Formula, blocks: impl Iterator<Item = u64>) -> Option<HashMap<u32, u64>> {
    let (mut counts, mut slots) = (HashMap::new(), Vec::new());
    for block in blocks {
        (counts.len() <= MOST_VALUES && !store.is_halted()).then_some(())?;
        let outputs = Vec::from_iter(formula.count_block(block, &mut slots));
        for word in 0..COUNTED_WORDS {
            let is_valid = outputs[0][word];
            (is_valid & outputs[1][word] == 0).then_some(())?;
            let mut values = [0u32; 64];
            for (digit, output) in outputs[2..].iter().enumerate() {
                for (half, values) in values.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                    let bits = (output[word] >> (32 * half)) as u32;
                    (0..32).for_each(|lane| values[lane] |= u32::from(bits & 1 << lane != 0) << digit);
                }
            }
            crate::base::bits::set_bits(is_valid)
                .for_each(|lane| *counts.entry(values[lane]).or_default() += 1);
        }
    }
    Some(counts)
}
