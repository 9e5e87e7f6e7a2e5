//! Proves a set whose expressions are large but have only a few variables, as behind a multiplier on one byte.
//!
//! The algebraic methods spend their budgets on such a set, and then again on each probe under it. Here its gates are
//! evaluated under all values of the variables, and each distribution is compared with that under the secrets 0. That is the
//! definition of security.

use hashbrown::HashMap;

use super::exact::SMALL_CONE_ATOMS;
use super::{FEW_VARIABLES, Rows};
use crate::base::bits::counting_word;
use crate::base::self_check::eager_history;
use crate::expr::{Flattened, Forgotten, Role, Rule, Store, Sum};

const MOST_ATOMS: usize = 1 << 16;
/// The check mode takes smaller sets too, but leaves the smallest to the other methods.
const EAGER_ATOMS: usize = 24;
/// Gates times words.
const MOST_STEPS: u64 = 1 << 27;
/// So many of those count as one step in the work of a whole run.
const WORDS_PER_STEP: u64 = 16;

/// The walk ends as soon as it has met too many variables, which in a cipher is at once.
fn is_large_but_narrow(store: &Store, top: Sum) -> bool {
    let (mut cone, mut layer, mut variables) = (top.clone(), top, 0);
    while !layer.is_empty() && variables <= FEW_VARIABLES && cone.len() <= MOST_ATOMS {
        variables += layer.atoms().filter(|&atom| store.as_variable(atom).is_some()).count();
        layer = store.operand_atoms(layer.atoms()).without(&cone);
        cone = cone.or(&layer);
    }
    let is_large = cone.len() > if eager_history().is_some() { EAGER_ATOMS } else { SMALL_CONE_ATOMS };
    layer.is_empty() && variables <= FEW_VARIABLES && is_large
}

/// `true` is a proof that the rows show no secret.
pub(super) fn proves(store: &Store, rows: &Rows) -> bool {
    let flat = || store.flattened(&Vec::from_iter(rows.0.iter().map(|row| &row.sum)), MOST_ATOMS);
    let flat = is_large_but_narrow(store, rows.atoms()).then(flat).flatten();
    let is_proved = flat.filter(|flat| flat.forgotten != Forgotten::Drawn).is_some_and(|mut flat| {
        flat.tie_shares(store);
        has_one_distribution(store, &flat) == Some(true)
    });
    store.count(Rule::FewVariables, is_proved.into());
    is_proved
}

/// An assignment is a number: the digits of the draws in its lowest bits, then the secrets, then the publics.
fn has_one_distribution(store: &Store, flat: &Flattened) -> Option<bool> {
    let drawn = Vec::from_iter(flat.used_draws().into_iter().flat_map(|draw| flat.draws[draw].inputs()));
    let given = |is_secret| {
        Vec::from_iter(flat.given().filter(|(_, it)| (it.role == Role::Secret) == is_secret).map(|it| it.0))
    };
    let (secrets, formula) = (given(true), flat.with_validity());
    let inputs = [&drawn[..], &secrets, &given(false)].concat();
    let words = (inputs.len() <= FEW_VARIABLES).then(|| 1usize << inputs.len().saturating_sub(6))?;
    let steps = Some((words * formula.steps.len()) as u64).filter(|&steps| steps <= MOST_STEPS)?;
    store.spend(steps / WORDS_PER_STEP);
    // For each assignment, a number for what is observed. The last output is whether the draws are valid.
    let (mut numbers, mut observed) = (HashMap::new(), Vec::new());
    for word in (0..words).take_while(|_| !store.is_halted()) {
        let position =
            |input| inputs.iter().position(|&other| other == input).expect("all inputs are listed");
        let outputs = formula.evaluate(|input| counting_word(position(input), word));
        for lane in 0..(1usize << inputs.len()).min(64) {
            let (bits, next) =
                (Vec::from_iter(outputs.iter().map(|word| word >> lane & 1 == 1)), numbers.len());
            observed.push((bits.last() == Some(&true)).then(|| *numbers.entry(bits).or_insert(next)));
        }
    }
    observed.chunks_mut(1 << drawn.len()).for_each(<[_]>::sort_unstable);
    let mut by_public = observed.chunks(1 << (drawn.len() + secrets.len()));
    let is_alike = by_public.all(|all| all.chunks(1 << drawn.len()).all(|own| own == &all[..own.len()]));
    (!store.is_halted()).then_some(is_alike)
}
