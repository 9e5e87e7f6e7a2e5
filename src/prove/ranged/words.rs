//! Finds the random words of a question, and for each a few wires through which alone it reaches the rest.
//!
//! The gates of a word are those that depend on nothing else. They come in the order in which the design computed them, so
//! the values that are still needed after some gate form a cut. Any cut is sound. The choice only decides how much there is
//! to count, and how many questions share one count. It costs one walk and a few samples of the question.

use crate::base::partition::connected;
use crate::expr::{Edge, FlatInput, Flattened, Step, Variable};
use crate::prove::samples::dependences;

/// The last reader of a slot that more than its word depends on.
const OUTSIDE: usize = usize::MAX;
const SAMPLE_WORDS: u64 = 4;
const STREAM: u64 = 18 << 48;

pub(super) struct RandomWord {
    /// Its inputs and the gates that the outputs need, in order.
    inputs: Vec<usize>,
    gates: Vec<usize>,
}

impl RandomWord {
    pub fn bits(&self) -> usize {
        self.inputs.len()
    }

    pub fn gate_count(&self) -> usize {
        self.gates.len()
    }
}

pub(super) struct WordCuts<'a> {
    flat: &'a Flattened,
    pub words: Vec<RandomWord>,
    /// By slot.
    owners: Vec<Option<usize>>,
    last_readers: Vec<usize>,
    samples: std::cell::OnceCell<Vec<Vec<u64>>>,
}

/// For each slot, the word that it depends on, if it depends on nothing else. With it comes the number of words.
fn owners(flat: &Flattened) -> (Vec<Option<usize>>, usize) {
    let (mut draws, mut links) = (vec![None], Vec::new());
    for step in &flat.formula.steps {
        let of = |edge: &Edge| draws[edge.slot()];
        let draw = match *step {
            Step::Input(input) => flat.inputs[input as usize].draw,
            _ => of(&step.operands()[0]).filter(|&first| {
                step.operands()
                    .iter()
                    .all(|edge| of(edge).is_some_and(|it| flat.are_of_one_word([first, it])))
            }),
        };
        let joined = step.operands().iter().filter_map(|edge| Some([draw?, of(edge)?]));
        links.extend(joined.filter(|[a, b]| a != b));
        draws.push(draw);
    }
    let (words, mut word_of) = (connected(flat.draws.len(), links.into_iter()), vec![0; flat.draws.len()]);
    for (word, draws) in words.iter().enumerate() {
        draws.iter().for_each(|&draw| word_of[draw] = word);
    }
    (draws.into_iter().map(|draw| Some(word_of[draw?])).collect(), words.len())
}

impl<'a> WordCuts<'a> {
    pub fn new(flat: &'a Flattened) -> Self {
        let ((owners, count), formula) = (owners(flat), &flat.formula);
        let mut words =
            Vec::from_iter((0..count).map(|_| RandomWord { inputs: Vec::new(), gates: Vec::new() }));
        let (is_needed, mut last_readers) = (formula.needed(&formula.outputs), vec![0; owners.len()]);
        for (slot, step) in (1..).zip(&formula.steps).filter(|&(slot, _)| is_needed[slot]) {
            let reader = if owners[slot].is_some() { slot } else { OUTSIDE };
            step.operands()
                .iter()
                .for_each(|it| last_readers[it.slot()] = last_readers[it.slot()].max(reader));
            if let Some(word) = owners[slot].map(|word| &mut words[word]) {
                (if step.operands().is_empty() { &mut word.inputs } else { &mut word.gates }).push(slot);
            }
        }
        formula.outputs.iter().for_each(|output| last_readers[output.slot()] = OUTSIDE);
        Self { flat, words, owners, last_readers, samples: Default::default() }
    }

    fn first_input(&self, word: &RandomWord) -> Option<FlatInput> {
        let Step::Input(input) = self.flat.formula.steps[word.inputs.first()? - 1] else { return None };
        Some(self.flat.inputs[input as usize])
    }

    /// One of the variables that a word consists of.
    pub fn variable(&self, word: &RandomWord) -> Option<Variable> {
        Some(self.first_input(word)?.variable)
    }

    /// The cut before all gates of a word that reads only some digits of a draw, if their number `is_wide`.
    pub fn used_digits(&self, word: &RandomWord, is_wide: fn(usize) -> bool) -> Option<Vec<usize>> {
        let digits = self.flat.draws[self.first_input(word)?.draw?].domain.digits;
        (is_wide(digits) && word.bits() < digits).then(|| word.inputs.clone())
    }

    fn sampled(&self, slot: usize) -> impl Iterator<Item = u64> {
        let samples = self.samples.get_or_init(|| {
            let draws = self.flat.used_draws();
            let inputs = (STREAM..STREAM + SAMPLE_WORDS).map(|seed| self.flat.sample(&draws, seed, |_| 0));
            inputs.map(|inputs| self.flat.formula.slots(|input| inputs[input])).collect()
        });
        samples.iter().map(move |slots| slots[slot])
    }

    fn varies(&self, slot: usize) -> bool {
        [0, u64::MAX].iter().all(|&constant| self.sampled(slot).any(|word| word != constant))
    }

    /// What is still needed of a word once the gates up to `end` are done, in order.
    fn after(&self, word: &RandomWord, end: usize) -> Vec<usize> {
        let done = word.inputs.iter().chain(word.gates.iter().take_while(|&&gate| gate <= end));
        let mut slots = Vec::from_iter(done.copied().filter(|&slot| self.last_readers[slot] > end));
        slots.sort_unstable();
        slots
    }

    /// The ascending `slots`, but for those that are computed from the others alone, as a zero flag is.
    fn without_implied(&self, mut slots: Vec<usize>) -> Vec<usize> {
        let (mut is_implied, mut is_known) = (vec![true], vec![true]);
        for (slot, step) in (1..=slots.last().copied().unwrap_or(0)).zip(&self.flat.formula.steps) {
            let operands = step.operands();
            is_implied.push(!operands.is_empty() && operands.iter().all(|it| is_known[it.slot()]));
            is_known.push(is_implied[slot] || slots.binary_search(&slot).is_ok());
        }
        slots.retain(|&slot| !is_implied[slot]);
        slots
    }

    /// The cut with the fewest varying wires behind more than `skipped` gates, and among equals the last.
    pub fn narrowest(&self, word: &RandomWord, skipped: usize) -> Option<Vec<usize>> {
        (word.gates.len() > skipped).then_some(())?;
        // By gate, how many more wires are needed after it than before.
        let mut changes = vec![0isize; word.gates.len() + 1];
        let births = word.inputs.iter().map(|&slot| (0, slot)).chain(word.gates.iter().copied().enumerate());
        for (birth, slot) in births.filter(|&(_, slot)| self.varies(slot)) {
            changes[birth] += 1;
            changes[word.gates.partition_point(|&gate| gate < self.last_readers[slot])] -= 1;
        }
        let widths = changes.iter().scan(0, |width, change| {
            *width += change;
            Some(*width)
        });
        let (_, &end) = widths.zip(&word.gates).skip(skipped).min_by_key(|&(width, &end)| (width, !end))?;
        Some(self.after(word, end))
    }

    /// The first cut behind one of `blocks` and more than `skipped` gates that has at most `rank` independent wires. It takes
    /// all outputs of that block, so that a question about some bits of a result has the same cut as one about all.
    pub fn behind_a_block(
        &self,
        word: &RandomWord,
        blocks: &[Vec<Edge>],
        skipped: usize,
        rank: usize,
    ) -> Option<Vec<usize>> {
        let first = *word.gates.get(skipped)?;
        let owner = self.owners[*word.inputs.first()?];
        let is_own = |outputs: &&Vec<Edge>| outputs.iter().all(|output| self.owners[output.slot()] == owner);
        blocks.iter().filter(is_own).find_map(|outputs| {
            let end = outputs.iter().map(|output| output.slot()).max().filter(|&end| end >= first)?;
            let mut slots = self.after(word, end);
            slots.extend(outputs.iter().map(|output| output.slot()));
            slots.sort_unstable();
            slots.dedup();
            let slots = self.without_implied(slots);
            let columns = slots.iter().map(|&slot| self.sampled(slot).collect());
            let relations = dependences([vec![u64::MAX; SAMPLE_WORDS as usize]].into_iter().chain(columns));
            (relations[1..].iter().filter(|relation| relation.is_none()).count() <= rank).then_some(slots)
        })
    }
}
