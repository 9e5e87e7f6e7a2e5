//! Re-sharing, and the questions that it rests on.

use super::{Case, Tally};
use crate::expr::{Expr, Role, Store, Sum, Variable};
use crate::prove::uniform::{is_unmasked, non_uniform};
use crate::prove::{Resharer, count, exact};

#[test]
fn uniformity_is_exact_and_only_what_no_mask_changes_is_unmasked() {
    let tally = Tally::over(1500, |tally, rng| {
        let mut case = Case::random(rng);
        let (store, members, rows) = (&case.store, &case.members, case.rows());
        let is_flat = |all: &super::Distribution| {
            all.values().all(|&share| share * f64::from(1 << members.len()) == 1.0)
        };
        let is_uniform = tally.note("uniform", case.distributions_of(members).iter().all(is_flat));
        assert_eq!(count::is_uniform(store, &rows, 1 << 40), Some(is_uniform));
        assert_eq!(exact::is_uniform(store, &rows, 1 << 40), Some(is_uniform));
        let parity = |chosen: u32| {
            Sum::total((0..members.len()).filter(|at| chosen >> at & 1 == 1).map(|at| store.sum(members[at])))
        };
        if (1..1 << members.len()).all(|chosen| !parity(chosen).is_empty()) {
            let failing = non_uniform(store, members, 1).expect("few variables");
            assert!(is_uniform || !failing.is_empty());
            let is_linear = members.iter().all(|&member| !store.sum(member).meets(&store.mask_holders));
            tally.note("proved uniform", failing.is_empty() && !is_linear);
        }

        // `a & (a ^ b)` is `a ^ (a & b)` in another form.
        let (store, [a, b]) = (&mut case.store, [0, case.members.len() - 1].map(|at| case.members[at]));
        let sum = store.xor(a, b);
        let terms = [store.and(a, sum), store.and(a, b), if rng.bool() { a } else { b }];
        let expr = store.total(&terms).plain();
        let is_proved = is_unmasked(store, expr, 1);
        tally.note("proved unmasked", is_proved && store.has_mask(store.sum(expr)));
        assert!(!is_proved || case.distributions_of(&[expr]).iter().all(|all| all.len() == 1));
    });
    tally.assert_each_happened();
}

fn new_masks(store: &mut Store, concrete: &[bool]) -> Vec<Expr> {
    (0..)
        .zip(concrete)
        .map(|(bit, &concrete)| store.variable(Variable { role: Role::Mask, label: 9, bit, concrete }))
        .collect()
}

#[test]
fn a_reshared_state_has_the_same_distribution() {
    let tally = Tally::over(1500, |tally, rng| {
        let mut case = Case::random(rng);
        // The other share of a value, so that one form follows from another.
        let secret = Case::variables(&mut case.store, Role::Secret, 1)[0];
        let other = case.store.xor(case.members[0], secret);
        case.members.extend(rng.bool().then_some(other));
        let pinned =
            if rng.usize(..3) == 0 { case.members.split_off(case.members.len() - 1) } else { vec![] };
        let state = Resharer::new(1).reshare(&mut case.store, &case.members, &pinned, new_masks);
        if tally.note("renewed", state.as_ref().is_some_and(|state| *state != case.members)) {
            let [old, new] =
                [case.members.clone(), state.expect("a state")].map(|state| [state, pinned.clone()].concat());
            assert_eq!(case.distributions_of(&new), case.distributions_of(&old));
        }
    });
    assert!(tally.0["renewed"] > 150);
}

/// The second share has the first one's product in another form, and perhaps a term that samples hardly show.
#[test]
fn a_share_follows_from_the_other_only_by_a_proof() {
    for is_exact in [true, false] {
        let mut store = Store::new();
        let (masks, secret) =
            (Case::variables(&mut store, Role::Mask, 15), Case::variables(&mut store, Role::Secret, 1)[0]);
        let sum = store.xor(masks[0], masks[1]);
        let rare =
            masks[3..].iter().fold(Expr::literal(!is_exact), |product, &mask| store.and(product, mask));
        let first = [store.and(masks[0], masks[1]), masks[2]];
        let second = [store.and(masks[0], sum), masks[0], masks[2], secret, rare];
        let state = vec![store.total(&first), store.total(&second)];
        let renewed = Resharer::new(1).reshare(&mut store, &state, &[], new_masks);
        assert!(!is_exact || renewed.as_ref().is_some_and(|renewed| store.total(renewed) == secret));
        let case = Case { store, secrets: 1, publics: 0, members: state };
        assert!(renewed.is_none_or(|renewed| case.distributions_of(&renewed) == case.distributions_of(&case.members)));
    }
}

/// More forms than one word of samples has lanes.
#[test]
fn a_wide_uniform_sharing_loses_its_products() {
    let mut store = Store::new();
    let (masks, secrets) =
        (Case::variables(&mut store, Role::Mask, 900), Case::variables(&mut store, Role::Secret, 300));
    let mut state = Vec::new();
    for (masks, secret) in masks.chunks(3).zip(secrets) {
        let product = store.and(masks[0], masks[1]);
        state.extend([store.xor(product, masks[2]), store.total(&[product, masks[2], secret])]);
    }
    let renewed = Resharer::new(1).reshare(&mut store, &state, &[], new_masks).expect("a uniform sharing");
    assert!(renewed.iter().all(|&bit| !store.sum(bit).meets(&store.mask_holders)));
    for (old, new) in state.chunks(2).zip(renewed.chunks(2)) {
        assert_eq!(store.total(old), store.total(new));
    }
}
