//! Replaces a large function of one random word, such as `r % q`, by a draw of its result.
//!
//! The gates that depend on that word alone reach the rest through a [few wires](super::words). Counting all values of the
//! word gives the [histogram](super::histogram) of those wires, and a draw with that histogram leaves the joint distribution
//! of the outputs as it was. Wires that samples show to be XORs of others are left out, and the count checks each such
//! relation on every value. One that breaks a relation becomes a sample. The new draw is a random word again, so a quotient of a remainder takes two steps.
//!
//! A wide word takes seconds to count, so histograms are kept.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use num_integer::Integer;

use super::histogram::{MOST_DIGITS, WordCount, count_values, counting_steps};
use super::words::{RandomWord, WordCuts};
use crate::base::self_check::eager_history;
use crate::expr::{Edge, Flattened, Formula, MaskDomain, Rule, Step, Store, ValueSet};
use crate::prove::lock;
use crate::prove::samples::dependences;

/// A few adders have no more.
const GATES_PER_BIT: usize = 24;
const SAMPLE_WORDS: u64 = 256;
const STREAM: u64 = 16 << 48;

/// The gates of a word, with its digits numbered from 0, and the domains of its draws.
type WordKey = (Formula, Vec<MaskDomain>);

/// `None` where a word has too many results.
#[derive(Default)]
pub(in crate::prove) struct Histograms(Mutex<HashMap<WordKey, Option<Arc<WordResults>>>>);

/// For the constant 1 and then each wire, the earlier ones whose XOR it is. The others are the digits of the result.
type Relations = Vec<Option<Vec<usize>>>;

struct WordResults {
    relations: Relations,
    exact: MaskDomain,
    /// The same values, each as likely as the others.
    even: MaskDomain,
    /// The statistical distance between the two.
    bias: f64,
}

/// All wires, from the `digits` among them.
fn related(relations: &[Option<Vec<usize>>], formula: &mut Formula, digits: &[Edge]) -> Vec<Edge> {
    let (mut columns, mut digits) = (vec![Edge::ONE], digits.iter());
    for relation in &relations[1..] {
        let total =
            |parts: &Vec<usize>| parts.iter().fold(Edge::ZERO, |total, &it| formula.xor(total, columns[it]));
        columns.extend(relation.as_ref().map(total).or_else(|| digits.next().copied()));
    }
    columns.split_off(1)
}

/// A word and the wires at its cut, as the outputs of a formula.
struct CutWord {
    flat: Flattened,
    /// The digits of its draws, in order.
    inputs: Vec<usize>,
    /// So many of the lowest only give the others their weights.
    unread: usize,
}

impl CutWord {
    fn new(whole: &Flattened, slots: &[usize]) -> Option<Self> {
        let wires = Vec::from_iter(slots.iter().map(|slot| Edge::to(slot - 1)));
        let flat = Flattened { formula: whole.formula.cone(&wires), ..whole.clone() };
        let draws = flat.used_draws();
        let inputs = Vec::from_iter(draws.iter().flat_map(|&draw| flat.draws[draw].inputs()));
        let unread = flat.formula.input_numbers().min()? - inputs[0];
        let is_weighted = draws.len() == 1 && unread < 32 && inputs.len() - unread <= MOST_DIGITS;
        Some(Self { flat, inputs, unread: if is_weighted { unread } else { 0 } })
    }

    fn renumbered(&self, mut formula: Formula, first: usize) -> Formula {
        for step in &mut formula.steps {
            if let Step::Input(input) = step {
                *input = (self.inputs.partition_point(|&other| other < *input as usize) - first) as u32;
            }
        }
        formula
    }

    fn key(&self) -> WordKey {
        let domains = self.flat.used_draws().into_iter().map(|draw| self.flat.draws[draw].domain.clone());
        (self.renumbered(self.flat.formula.clone(), 0), domains.collect())
    }

    /// The relations that hold for all values of the word, and how often each value of the independent wires comes.
    fn histogram(&self, store: &Store) -> Option<(Relations, Vec<u32>)> {
        let (draws, formula) = (self.flat.used_draws(), &self.flat.formula);
        let sample = |seed| {
            let drawn = self.flat.sample(&draws, seed, |_| 0);
            formula.evaluate(|input| drawn[input])
        };
        let mut samples = Vec::from_iter((STREAM..STREAM + SAMPLE_WORDS).map(sample));
        loop {
            let column = |wire: usize| samples.iter().map(|wires| wires[wire]).collect();
            let columns = (0..formula.outputs.len()).map(column);
            let relations = dependences([vec![u64::MAX; samples.len()]].into_iter().chain(columns));
            match self.counts(store, &relations)? {
                WordCount::Whole(counts) => return Some((relations, counts)),
                WordCount::Refuted(value) => {
                    let formula = self.renumbered(formula.clone(), self.unread);
                    samples.push(formula.evaluate(|bit| (value as u64 >> bit & 1).wrapping_neg()));
                }
            }
        }
    }

    fn counts(&self, store: &Store, relations: &[Option<Vec<usize>>]) -> Option<WordCount> {
        let (wires, mut formula) = (&self.flat.formula.outputs, self.flat.with_validity());
        let (is_valid, weights) = match self.unread {
            0 => (formula.outputs[wires.len()], vec![1]),
            unread => (Edge::ONE, self.flat.draws[self.flat.used_draws()[0]].domain.weights(unread)),
        };
        let digits =
            Vec::from_iter(wires.iter().zip(&relations[1..]).filter(|it| it.1.is_none()).map(|it| *it.0));
        (digits.len() <= MOST_DIGITS).then_some(())?;
        let claims = related(relations, &mut formula, &digits).into_iter().zip(wires);
        let is_misled = claims.fold(Edge::ZERO, |any, (claimed, &wire)| {
            let differs = formula.xor(claimed, wire);
            formula.or(any, differs)
        });
        // Two bins follow the results: one for values outside the domain, and one for those that break a relation.
        let (is_result, is_broken) = (formula.and(is_valid, !is_misled), formula.and(is_valid, is_misled));
        let mut bin = Vec::from_iter(digits.iter().map(|&digit| formula.and(digit, is_result)));
        bin.resize(bin.len().max(1), Edge::ZERO);
        bin[0] = formula.or(bin[0], is_broken);
        let results = 1 << bin.len();
        bin.push(!is_result);
        let (formula, bits) =
            (self.renumbered(formula.cone(&bin), self.unread), self.inputs.len() - self.unread);
        let mut count = count_values(store, &formula, bits, &weights, results + 2)?;
        if let WordCount::Whole(counts) = &mut count {
            counts.truncate(1 << digits.len());
        }
        Some(count)
    }

    fn results(&self, store: &Store) -> Option<WordResults> {
        let (relations, mut counts) = self.histogram(store)?;
        let common = counts.iter().fold(0, |common, count| if common == 1 { 1 } else { count.gcd(&common) });
        let occurring = || counts.iter().filter(|&&count| count > 0).map(|&count| u128::from(count));
        let (total, values) = (occurring().sum::<u128>(), occurring().count() as u128);
        let excess: u128 = occurring().map(|count| (count * values).saturating_sub(total)).sum();
        counts.iter_mut().filter(|_| common > 1).for_each(|count| *count /= common);
        let exact = ValueSet::weighted(&counts)?;
        counts.iter_mut().for_each(|count| *count = u32::from(*count > 0));
        let (even, bias) = (ValueSet::weighted(&counts)?, excess as f64 / (total * values) as f64);
        Some(WordResults { relations, exact, even, bias })
    }
}

/// What a result's draw is taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ResultDomain {
    Exact,
    /// The values of a biased result, each as likely as the others.
    Even,
}

/// A question with some words replaced, and the statistical distance by which that has moved its outputs at most.
pub(super) type NarrowedQuestion = (Flattened, f64);

pub(super) struct Narrower<'a> {
    pub store: &'a Store,
    pub histograms: &'a Histograms,
    /// Gates times words.
    pub steps: u64,
}

/// Such a word takes too long to count for each question anew.
fn is_wide(bits: usize) -> bool {
    bits > if eager_history().is_some() { 2 } else { MOST_DIGITS }
}

/// A word with no more gates has a small diagram as it is.
fn adder_gates(word: &RandomWord) -> usize {
    if eager_history().is_some() { 0 } else { GATES_PER_BIT * word.bits().max(8) }
}

pub(super) fn has_wide_word(flat: &Flattened) -> bool {
    WordCuts::new(flat).words.iter().any(|word| is_wide(word.bits()) && word.gate_count() > adder_gates(word))
}

impl Narrower<'_> {
    /// Cuts each wide word behind the first of the `blocks` that has made it a narrow one. Shares modulo q stay, since
    /// `flat` has not [tied](Flattened::tie_shares) them yet.
    pub fn wide_words(
        &self,
        flat: &Flattened,
        blocks: &[Vec<Edge>],
        domain: ResultDomain,
    ) -> NarrowedQuestion {
        let cuts = WordCuts::new(flat);
        let wide = cuts.words.iter().filter(|word| is_wide(word.bits()) && !self.is_share(&cuts, word));
        let slots = wide.filter_map(|word| cuts.behind_a_block(word, blocks, adder_gates(word), MOST_DIGITS));
        self.replaced(flat, slots, domain, Rule::NarrowedAtBlock)
    }

    /// Cuts each word where it is narrowest. With `spares_adders`, one with only a few adders' worth of gates stays, as
    /// a share always does.
    pub fn words(&self, flat: &Flattened, domain: ResultDomain, spares_adders: bool) -> NarrowedQuestion {
        let cuts = WordCuts::new(flat);
        let skipped = |word| if spares_adders || self.is_share(&cuts, word) { adder_gates(word) } else { 0 };
        // The result of a wide word may hold a flag that this question does not read, and that is far from even.
        let used_digits = |word| cuts.used_digits(word, is_wide).filter(|_| domain == ResultDomain::Even);
        let slots = cuts
            .words
            .iter()
            .filter_map(|word| cuts.narrowest(word, skipped(word)).or_else(|| used_digits(word)));
        self.replaced(flat, slots, domain, Rule::Narrowed)
    }

    fn is_share(&self, cuts: &WordCuts, word: &RandomWord) -> bool {
        cuts.variable(word).is_some_and(|variable| self.store.is_modular_share(variable))
    }

    fn replaced(
        &self,
        flat: &Flattened,
        cuts: impl Iterator<Item = Vec<usize>>,
        domain: ResultDomain,
        rule: Rule,
    ) -> NarrowedQuestion {
        let mut narrow = Flattened { formula: Formula::default(), ..flat.clone() };
        let (mut images, mut bias) = (HashMap::new(), 0.0);
        for slots in cuts {
            let Some(word) = CutWord::new(flat, &slots) else { continue };
            let Some(results) = self.results(&word) else { continue };
            let values = match domain {
                ResultDomain::Exact => results.exact.clone(),
                ResultDomain::Even if results.bias == 0.0 && matches!(rule, Rule::Narrowed) => continue,
                ResultDomain::Even => {
                    bias += results.bias;
                    results.even.clone()
                }
            };
            let digits = results.relations[1..].iter().filter(|relation| relation.is_none()).count();
            let (count, variable) = (values.digits, flat.inputs[word.inputs[0]].variable);
            let drawn = narrow.draw(values, None, vec![(variable, None); count]);
            let wires = related(&results.relations, &mut narrow.formula, &drawn[count - digits..]);
            images.extend(slots.into_iter().zip(wires));
            self.store.count(rule, 1);
        }
        let outputs = narrow.formula.inline_with(&flat.formula, &images);
        narrow.formula = narrow.formula.cone(&outputs);
        (narrow, bias)
    }

    fn results(&self, word: &CutWord) -> Option<Arc<WordResults>> {
        // Probes of one word come together, and the others wait for the first one's count.
        let (key, mut known) = (word.key(), lock(&self.histograms.0));
        if let Some(results) = known.get(&key) {
            return results.clone();
        }
        (counting_steps(key.0.steps.len(), word.inputs.len() - word.unread)? <= self.steps).then_some(())?;
        let results = word.results(self.store).map(Arc::new);
        known.extend((!self.store.is_halted()).then(|| (key, results.clone())));
        results
    }
}
