//! The searches for a leak, and the check that alone may call it one.

use super::{Case, Tally};
use crate::expr::{Expr, Role, Store, Variable};
use crate::prove::check::Checker;
use crate::prove::search::{self, WitnessSearch};
use crate::prove::witness::{Candidate, Method, Parity, Scenario};
use crate::prove::{Prover, Rows};

/// Between the concrete run and the one with the first secret bit flipped.
fn claim(case: &Case, event: Vec<Parity>) -> Candidate {
    let cone = case.store.cone(&case.rows().atoms());
    let secret = cone
        .atoms()
        .filter_map(|atom| case.store.as_variable(atom))
        .find(|variable| variable.role == Role::Secret);
    Candidate {
        scenarios: [false, true]
            .map(|value| Scenario::with(Vec::from_iter(secret.map(|secret| (secret, value))))),
        event,
    }
}

#[test]
fn a_claim_is_confirmed_exactly_if_it_is_true() {
    let tally = Tally::over(2000, |tally, rng| {
        let case = Case::random(rng);
        let mut parity = || Parity {
            members: (0..case.members.len()).filter(|_| rng.bool()).collect(),
            value: rng.bool(),
        };
        let event = [parity(), parity()];
        let candidate = claim(&case, event[rng.usize(..2)..].to_vec());
        let truth = case.probabilities(&candidate.scenarios, &candidate.event);
        let witness = Checker::default().confirm(&case.store, &case.members, candidate, 1);
        let expected = tally.note("true", truth[0] != truth[1]).then_some((truth, Method::Exact));
        assert_eq!(witness.map(|witness| (witness.probabilities, witness.method)), expected);
    });
    tally.assert_each_happened();
}

/// `(secret & bias) ^ noise`, where the noise is mostly 0 and is the product of all but ten of the `masks`.
fn noisy(biased_by: usize, masks: u32) -> Case {
    let mut store = Store::new();
    let (secret, masks) =
        (Case::variables(&mut store, Role::Secret, 1)[0], Case::variables(&mut store, Role::Mask, masks));
    let mut product =
        |factors: &[Expr], first| factors.iter().fold(first, |product, &factor| store.and(product, factor));
    let (signal, noise) = (product(&masks[..biased_by], secret), product(&masks[10..], Expr::ONE));
    let members = vec![store.xor(signal, noise), store.xor(masks[9], signal)];
    Case { store, secrets: 1, publics: 0, members }
}

#[test]
fn sampling_confirms_only_a_gap_that_chance_cannot_explain() {
    let parity = |members: &[usize]| vec![Parity { members: members.to_vec(), value: true }];
    for biased_by in [1, 3, 5] {
        // Too many masks for any exact method.
        let case = noisy(biased_by, 1100);
        let confirm = |members, effort| {
            Checker::default().confirm(&case.store, &case.members, claim(&case, parity(members)), effort)
        };
        let witness = confirm(&[0], 16).expect("a wide gap");
        let (Method::Sampled(samples), [low, high]) = (witness.method, witness.probabilities) else {
            panic!("{witness:?}")
        };
        assert!(low == 0.0 && (high * f64::from(1 << biased_by) - 1.0).abs() < 0.2, "{witness:?}");
        // Hoeffding's bound, for 2^-104.
        assert!(
            2.0 * (-(samples as f64) * high * high).exp() < 0.5f64.powi(104)
                && samples as f64 * high * high < 300.0
        );
        assert_eq!(witness.members(&case.members), case.members[..1]);
        assert!(confirm(&[0, 1], 1).is_none());
    }
}

#[test]
fn a_gap_that_no_sample_shows_is_counted_exactly() {
    let case = noisy(10, 40);
    let claim = claim(&case, vec![Parity { members: vec![0], value: true }]);
    let witness = Checker::default().confirm(&case.store, &case.members, claim, 1).expect("a gap");
    assert_eq!((witness.method, witness.probabilities[0]), (Method::Exact, 0.5f64.powi(30)));
    assert_eq!(witness.gap, 0.5f64.powi(10) * (1.0 - 0.5f64.powi(29)));
}

#[test]
fn a_claim_needs_equal_publics_and_plain_members() {
    let mut store = Store::new();
    let public = Variable { role: Role::Public, label: 0, bit: 0, concrete: false };
    let secret = Variable { role: Role::Secret, label: 1, ..public };
    let members = [public, secret].map(|variable| store.variable(variable));
    let confirm = |member: Expr, scenarios: [Scenario; 2]| {
        let event = vec![Parity { members: vec![0], value: true }];
        Checker::default().confirm(&store, &[member], Candidate { scenarios, event }, 1).is_some()
    };
    let flipping = |variable| [false, true].map(|value| Scenario::with(vec![(variable, value)]));
    assert!(confirm(members[1], flipping(secret)) && !confirm(!members[1], flipping(secret)));
    assert!(!confirm(members[0], flipping(public)));
    assert!(!confirm(members[0], [1, 2].map(|lane| Scenario::standard(lane, 0))));
}

#[test]
fn each_search_proposes_true_claims_for_most_leaks() {
    let tally = Tally::over(400, |tally, rng| {
        let case = Case::random(rng);
        let (store, rows) = (&case.store, case.rows());
        let extremes = [1, 2].map(|secret| Scenario::standard(0, secret));
        tally.note("leaks", case.leaks());
        assert!(
            !tally.note("audited", Prover::new(1).has_plain_witness(store, &case.members)) || case.leaks()
        );
        let proposals = [
            ("unmasked", WitnessSearch::default().unmasked(store, &rows)),
            ("quick", WitnessSearch::default().quick(store, &rows)),
            ("between", search::between(store, &rows, &extremes, 1)),
            (
                "thorough",
                (tally.0["leaks"] < 30 && case.leaks()).then(|| search::thorough(store, &rows, 1)).flatten(),
            ),
        ];
        for (name, proposal) in proposals {
            let gap = proposal.map(|claim| case.probabilities(&claim.scenarios, &claim.event));
            assert!(gap.is_none_or(|[a, b]| a != b), "{name}");
            tally.note(name, gap.is_some());
        }
    });
    tally.assert_each_happened();
    assert!(10 * tally.0["quick"].min(tally.0["audited"]) > 7 * tally.0["leaks"] && tally.0["thorough"] > 24);
}

/// Too many members to try all their parities, or even all pairs.
#[test]
fn the_search_finds_a_parity_of_many_members() {
    let mut store = Store::new();
    let mut members = Case::variables(&mut store, Role::Mask, 140);
    let secret = Case::variables(&mut store, Role::Secret, 1)[0];
    members.push(store.total(&[secret, members[3], members[70], members[139]]));
    let found = WitnessSearch::default().quick(&store, &Rows::tracked(&store, &members));
    assert_eq!(found.expect("a candidate").event[0].members, [3, 70, 139, 140]);
}
