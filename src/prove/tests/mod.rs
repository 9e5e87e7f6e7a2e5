//! Each method alone against plain enumeration. In a whole run, one method covers up for another.

mod proofs;
mod witnesses;

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Rows;
use super::witness::{Parity, Scenario};
use crate::expr::{Atom, Expr, Node, Role, Store, Sum, Truth, Variable};

/// The probability of each value of some members, the first in the lowest bit.
type Distribution = BTreeMap<u32, f64>;

fn distribution(store: &Store, members: &[Expr], unmasked: impl Fn(Variable) -> bool) -> Distribution {
    let cone: Vec<Atom> =
        store.cone(&Sum::union(members.iter().map(|&member| store.sum(member)))).atoms().collect();
    let masks: Vec<Variable> =
        cone.iter().filter_map(|&atom| store.as_variable(atom)).filter(|at| at.role == Role::Mask).collect();
    let value = |values: &[bool], expr: Expr| {
        store.sum(expr).atoms().fold(expr.is_inverted(), |sum, atom| sum ^ values[atom.index()])
    };
    let number = |values: &[bool], exprs: &[Expr]| {
        exprs.iter().rev().fold(0, |high, &bit| high << 1 | u32::from(value(values, bit)))
    };
    let (mut found, mut values) =
        (Distribution::new(), vec![false; cone.last().map_or(0, |atom| atom.index() + 1)]);
    for row in 0..1u32 << masks.len() {
        for &atom in &cone {
            values[atom.index()] = match store.node(atom) {
                Node::Variable(variable) => masks
                    .iter()
                    .position(|mask| mask == variable)
                    .map_or_else(|| unmasked(*variable), |at| row >> at & 1 == 1),
                Node::Output { .. } => unreachable!("these tests make no blocks"),
                Node::And(operands) => number(&values, operands) == 3,
                Node::Match { pattern, inputs } => (number(&values, inputs) == *pattern) != (*pattern == 0),
                Node::Table { table, inputs } => store.truth(*table).get(number(&values, inputs) as usize),
            };
        }
        *found.entry(number(&values, members)).or_default() += 0.5f64.powi(masks.len() as i32);
    }
    found
}

/// Random expressions over a few variables, some of which are observed.
struct Case {
    store: Store,
    secrets: u32,
    publics: u32,
    members: Vec<Expr>,
}

impl Case {
    fn variables(store: &mut Store, role: Role, count: u32) -> Vec<Expr> {
        (0..count)
            .map(|bit| store.variable(Variable { role, label: role as u32, bit, concrete: bit % 3 == 0 }))
            .collect()
    }

    fn random(rng: &mut Rng) -> Self {
        let (mut store, secrets, publics) = (Store::new(), rng.u32(1..=3), rng.u32(..=2));
        let mut masks = Self::variables(&mut store, Role::Mask, secrets + rng.u32(..=4));
        let mut pool = Self::variables(&mut store, Role::Public, publics);
        for (secret, mask) in Self::variables(&mut store, Role::Secret, secrets)
            .into_iter()
            .zip(masks.drain(..secrets as usize))
        {
            pool.extend([mask, store.xor(secret, mask)]);
        }
        for _ in 0..rng.usize(4..20) {
            let mut pick = || {
                pool[rng.usize(pool.len() / 2 * usize::from(pool.len() % 2 == 0)..pool.len())]
                    .inverted_if(rng.bool())
            };
            let [a, b, c] = [(); 3].map(|()| pick());
            let mut new = match rng.usize(..9) {
                8 => store.all(vec![a, b, c]),
                0 => store.table(&Truth::from_words(3, vec![rng.u64(..)]), &[a, b, c]),
                1..=4 => store.and(a, b),
                _ => store.xor(a, b),
            };
            if rng.usize(..3) == 0
                && let Some(mask) = masks.pop()
            {
                new = store.xor(new, mask);
                pool.extend(rng.bool().then_some(mask));
            }
            pool.extend((!new.is_literal()).then_some(new));
        }
        let mut members: Vec<Expr> =
            (0..rng.usize(1..=4)).map(|_| pool[rng.usize(pool.len() / 2..pool.len())].plain()).collect();
        members.sort_unstable();
        members.dedup();
        Self { store, secrets, publics, members }
    }

    fn rows(&self) -> Rows {
        Rows::tracked(&self.store, &self.members)
    }

    /// For each value of the publics and then the secrets.
    fn distributions_of(&self, members: &[Expr]) -> Vec<Distribution> {
        let position =
            |variable: Variable| variable.bit + if variable.role == Role::Public { self.secrets } else { 0 };
        let under =
            |row: u32| distribution(&self.store, members, |variable| row >> position(variable) & 1 == 1);
        (0..1 << (self.secrets + self.publics)).map(under).collect()
    }

    fn leaks(&self) -> bool {
        self.distributions_of(&self.members)
            .chunks(1 << self.secrets)
            .any(|all| all.iter().any(|one| *one != all[0]))
    }

    fn probabilities(&self, scenarios: &[Scenario; 2], event: &[Parity]) -> [f64; 2] {
        let has = |value: u32, parity: &Parity| {
            parity.members.iter().fold(parity.value, |rest, at| rest ^ (value >> at & 1 == 1))
        };
        scenarios.each_ref().map(|scenario| {
            let all =
                distribution(&self.store, &self.members, |variable| scenario.value(&self.store, variable));
            all.iter()
                .filter(|(value, _)| !event.iter().any(|parity| has(**value, parity)))
                .map(|(_, share)| share)
                .sum()
        })
    }
}

/// Counts how often each named thing happened, so that no check holds merely because it never applied.
#[derive(Default, Debug)]
struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    fn over(count: u64, mut case: impl FnMut(&mut Self, &mut Rng)) -> Self {
        let mut tally = Self::default();
        (0..count).for_each(|seed| case(&mut tally, &mut Rng::with_seed(seed)));
        println!("{tally:?}");
        tally
    }

    fn note(&mut self, name: &'static str, happened: bool) -> bool {
        *self.0.entry(name).or_default() += usize::from(happened);
        happened
    }

    fn assert_each_happened(&self) {
        assert!(self.0.values().all(|&count| count > 0), "{self:?}");
    }
}
