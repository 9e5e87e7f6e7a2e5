//! The word rule: a number that a mask of its own blinds, such as `(x - r) mod q`, is given to the observer.
//!
//! The number is the output of a block, and some of its draws occur nowhere else in the observation. If it has one
//! distribution over those, whatever its other inputs are, it is independent of all the rest. Dropping it then loses nothing.
//!
//! That is a question about one addition, with a narrow diagram. The other inputs keep only their [range](super::image).
//! Each probe that sees the number asks the same one, where the whole observation would ask a new and far wider one.

use std::sync::Arc;

use hashbrown::HashSet;

use super::image::BlockChain;
use super::narrow::{ResultDomain, has_wide_word};
use super::{RangedProver, Rows};
use crate::expr::{Atom, Edge, Flattened, Forgotten, Rule, Step, Store, Sum, Variable};

/// Each costs a walk of the observation.
const MOST_BLOCKS: usize = 8;

/// The first digit of each draw that `atoms` depend on.
fn drawn(store: &Store, atoms: &Sum, limit: usize) -> Option<HashSet<Variable>> {
    let sums = Vec::from_iter(atoms.atoms().map(Sum::of));
    let flat =
        store.flattened(&Vec::from_iter(&sums), limit).filter(|it| it.forgotten != Forgotten::Drawn)?;
    Some(flat.used_draws().into_iter().map(|draw| flat.first_digit(draw)).collect())
}

/// The random word among `draws` that comes in last. One mask is enough to blind a sum, and the others only lengthen it.
fn latest_word(flat: &Flattened, mut draws: Vec<usize>) -> Option<Vec<usize>> {
    let steps = &flat.formula.steps;
    let drawn = |edge: &Edge| match steps[edge.step()?] {
        Step::Input(input) => flat.inputs[input as usize].draw.filter(|draw| draws.contains(draw)),
        _ => None,
    };
    let latest = steps.iter().rev().flat_map(Step::operands).find_map(drawn)?;
    draws.retain(|&draw| flat.are_of_one_word([draw, latest]));
    Some(draws)
}

impl RangedProver<'_> {
    /// `rows` without the numbers that are blinded, and a bound on the statistical distance that those add. It is 0 for the
    /// exact `domain`.
    pub(super) fn without_blinded(&self, mut rows: Rows, domain: ResultDomain) -> (Rows, f64) {
        let (store, mut distance) = (self.store, 0.0);
        let block = |atom: &Atom| store.block_of(*atom).map(Arc::as_ptr);
        let is_candidate = |atom: &Atom| block(atom).is_some() && store.has_modular_share(&Sum::of(*atom));
        let outputs = Vec::from_iter(rows.atoms().atoms().filter(is_candidate));
        for number in outputs.chunk_by(|a, b| block(a) == block(b)).rev().take(MOST_BLOCKS) {
            let number: Sum = number.iter().copied().collect();
            let Some(added) = self.blinding(&rows, &number, domain) else { continue };
            store.count(Rule::Blinded, 1);
            distance += added;
            rows.0.iter_mut().for_each(|row| row.sum = row.sum.without(&number));
            rows.0.retain(|row| !row.sum.is_empty());
        }
        (rows, distance)
    }

    /// `None` unless the block of `number` is blinded.
    fn blinding(&self, rows: &Rows, number: &Sum, domain: ResultDomain) -> Option<f64> {
        let (store, limit) = (self.store, self.budget.atoms);
        // Otherwise the two sides below might be written over different masks.
        rows.is_coherent(store).then_some(())?;
        let (flat, blocks) = store.flattened_with_blocks(&[&Sum::of(number.newest()?)], limit)?;
        let masks = (0..flat.draws.len()).filter(|&draw| !store.is_modular_share(flat.first_digit(draw)));
        let mut own = Vec::from_iter(masks);
        (!own.is_empty() && flat.forgotten != Forgotten::Drawn).then_some(())?;
        let others = drawn(store, &rows.atoms().without(number), limit)?;
        own.retain(|&draw| !others.contains(&flat.first_digit(draw)));
        let own = latest_word(&flat, own)?;

        let mut chain = BlockChain::new(flat, blocks);
        chain.cut_pasts(store, self.images, &own);
        chain.rebuild(|flat| flat.vary_draws(|draw| !own.contains(&draw)));
        let BlockChain { flat: whole, blocks } = chain;
        let flat = Flattened { formula: whole.formula.cone(&whole.formula.outputs), ..whole.clone() };
        let first =
            |domain| has_wide_word(&flat).then(|| self.wide_narrower().wide_words(&whole, &blocks, domain));
        match domain {
            ResultDomain::Exact => {
                self.is_proved(&flat, || self.exactly(&flat, first(domain))).then_some(0.0)
            }
            ResultDomain::Even => self.distance_by_masks(&flat, first),
        }
    }
}
