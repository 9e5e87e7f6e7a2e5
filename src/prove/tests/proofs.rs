//! The methods that can say that there is no leak.

use super::{Case, Tally, distribution};
use crate::expr::{Expr, Role, Store, Sum, Variable};
use crate::prove::exact::{self, Dependence};
use crate::prove::memo::remembered;
use crate::prove::substitute::{PlainParts, horizons, substitute};
use crate::prove::{self, Goal, Rows, count};

const STEPS: u64 = 1 << 40;

#[test]
fn no_method_proves_what_leaks() {
    let tally = Tally::over(2500, |tally, rng| {
        let case = Case::random(rng);
        let (store, members, rows, leaks) = (&case.store, &case.members, case.rows(), case.leaks());
        let eliminated = tally.note("elimination", prove::proves_by_elimination(store, members));
        let cut = |&horizon: &u32| exact::proves_cheaply(store, &rows, horizon);
        let abstracted = exact::decide(
            store,
            &rows,
            Goal::NoSecret,
            PlainParts::Abstract(0),
            exact::CountingEffort::Full,
            1,
        );
        let others = [
            ("opening", prove::Prover::new(1).proves(store, members, Goal::NoSecret)),
            ("counting", prove::proves_by_counting(store, members)),
            ("a horizon", horizons(store, &rows).iter().any(cut)),
            ("any horizon", cut(&rng.u32(1..4))),
            ("abstraction", matches!(abstracted, Dependence::Allowed)),
        ];
        assert!(!(eliminated && leaks));
        for (method, proved) in others {
            assert!(!(proved && leaks), "{method}");
            tally.note(method, proved && !eliminated);
        }
        let core = prove::unmasked_combination(store, members);
        tally.note("a core", core.is_some());
        if let Some(core) = core {
            let total = Sum::total(core.iter().map(|&member| store.sum(member)));
            assert!(store.has_secret(&total) && !store.has_mask(&total));
        }
    });
    tally.assert_each_happened();
}

#[test]
fn only_questions_of_one_shape_share_an_answer() {
    let tally = Tally::over(6000, |tally, rng| {
        let (case, mut is_remembered) = (Case::random(rng), true);
        let answer = remembered(&case.store, &case.rows(), || {
            is_remembered = false;
            Some(!case.leaks())
        });
        assert!(!tally.note("remembered", is_remembered) || answer == Some(!case.leaks()));
    });
    tally.assert_each_happened();
}

#[test]
fn a_shape_tells_all_sums_and_roles_apart() {
    for roles in [[Role::Mask, Role::Secret], [Role::Secret, Role::Mask], [Role::Mask, Role::Public]] {
        let mut store = Store::new();
        let variables = roles.map(|role| Case::variables(&mut store, role, 2)).concat();
        for chosen in 1..16 {
            let members = [store.total(&variables), store.pick(chosen, &variables)];
            let mut asked = 0;
            for _ in 0..2 {
                remembered(&store, &Rows::tracked(&store, &members), || {
                    asked += 1;
                    None
                });
            }
            assert_eq!(asked, 1, "{roles:?} {chosen}");
        }
    }
}

/// `found` holds a sensitivity exactly if the case leaks, and its event tells its two points apart.
fn assert_exact(case: &Case, found: Option<exact::Sensitivity>) {
    assert_eq!(found.is_some(), case.leaks());
    if let Some(sensitivity) = found {
        let flipped = sensitivity.variable;
        let candidate = sensitivity.candidate(&case.rows());
        let [a, b] = case.probabilities(&candidate.scenarios, &candidate.event);
        assert!(a != b && flipped.role == Role::Secret);
        assert_ne!(
            candidate.scenarios[0].value(&case.store, flipped),
            candidate.scenarios[1].value(&case.store, flipped)
        );
    }
}

#[test]
fn counting_and_diagrams_are_exact() {
    let tally = Tally::over(600, |tally, rng| {
        let case = Case::random(rng);
        let (store, rows) = (&case.store, case.rows());
        assert_exact(&case, count::difference(store, &rows, STEPS).expect("few variables"));
        assert_exact(&case, exact::by_diagram(store, &rows, STEPS).expect("few variables").pop());
        match exact::decide(store, &rows, Goal::NoSecret, PlainParts::Keep, exact::CountingEffort::Full, 1) {
            Dependence::Allowed => assert!(tally.note("secure", !case.leaks())),
            Dependence::Forbidden(candidates) => {
                let [a, b] = case.probabilities(&candidates[0].scenarios, &candidates[0].event);
                assert!(tally.note("a leak", a != b));
            }
            Dependence::TooLarge(limit) => panic!("{limit}"),
        }
    });
    tally.assert_each_happened();
}

/// With 17 variables the assignments fall into several tasks and blocks, and only one of them leaks.
#[test]
fn counting_finds_one_odd_assignment_among_many() {
    Tally::over(12, |_, rng| {
        let (mut store, masks) = (Store::new(), [3, 12, 15][rng.usize(..3)]);
        let (secrets, publics) = ((18 - masks) / 2, (17 - masks) / 2);
        let all = [(Role::Mask, masks), (Role::Secret, secrets), (Role::Public, publics)];
        let all: Vec<Expr> =
            all.into_iter().flat_map(|(role, count)| Case::variables(&mut store, role, count)).collect();
        let rare = all
            .iter()
            .fold(Expr::ONE, |product, bit| store.and(product, bit.inverted_if(rng.bool())))
            .plain();
        let spare = store.variable(Variable { role: Role::Mask, label: 9, bit: 0, concrete: false });
        let masked = store.xor(rare, spare);
        let hidden = Rows::tracked(&store, &[masked]);
        assert!(count::difference(&store, &hidden, STEPS).expect("few variables").is_none());

        let skewed = store.xor(rare, all[0]);
        let case = Case { store, secrets, publics, members: vec![skewed] };
        let found =
            count::difference(&case.store, &case.rows(), STEPS).expect("few variables").expect("a leak");
        let candidate = found.candidate(&case.rows());
        let [a, b] = case.probabilities(&candidate.scenarios, &candidate.event);
        assert_ne!(a, b);
    });
}

#[test]
fn a_change_of_masks_keeps_the_distribution() {
    Tally::over(1500, |_, rng| {
        let case = Case::random(rng);
        let (mut copy, rows, _) =
            substitute(&case.store, &case.rows(), PlainParts::Keep, usize::MAX).expect("no limit");
        let copies: Vec<Expr> = rows.0.into_iter().map(|row| copy.expr_of(row.sum)).collect();
        let stream = rng.u64(..);
        let unmasked = |variable: Variable| variable.noise(stream) & 1 == 1;
        assert_eq!(
            distribution(&copy, &copies, unmasked),
            distribution(&case.store, &case.members, unmasked)
        );
    });
}
