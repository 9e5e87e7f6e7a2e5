//! Cuts a witness down to the fewest bits that still leak.
//!
//! It drops one bit at a time and asks the prover again. Among few bits it also tries each one and each pair, since
//! the smallest leak need not be part of the first. Every witness that it keeps has passed the prover's own check.

use crate::expr::{Expr, Store, Sum};
use crate::prove::{Decision, Distinguisher, Goal, Prover};

const MOST_ATTEMPTS: usize = 80;
/// Among this many bits, every one and every pair is tried.
const FEW_MEMBERS: usize = 12;
/// Cones up to this many atoms are worth exact counting.
const SMALL_CONE: usize = 40;

/// A checked witness, with the expressions that its event numbers.
#[derive(Clone)]
pub(super) struct Evidence {
    pub members: Vec<Expr>,
    pub witness: Distinguisher,
}

impl Evidence {
    /// `None` is no proof: only cheap methods are tried.
    pub fn find(prover: &Prover, store: &Store, members: impl IntoIterator<Item = Expr>) -> Option<Self> {
        let mut members: Vec<Expr> =
            members.into_iter().filter(|member| !member.is_literal()).map(Expr::plain).collect();
        members.sort_unstable();
        members.dedup();
        let decision = prover.decide_quickly(store, &members, Goal::NoSecret).or_else(|| {
            store.cone_within(&Sum::union(members.iter().map(|&member| store.sum(member))), SMALL_CONE)?;
            Some(prover.decide(store, &members, Goal::NoSecret))
        });
        let Decision::Leak(witness) = decision? else { return None };
        Some(Self { members, witness: *witness })
    }

    /// The bits that the event looks at.
    pub fn core(&self) -> Vec<Expr> {
        self.witness.members(&self.members)
    }

    pub fn shrink(self, prover: &Prover, store: &Store) -> Self {
        let mut best = self.clone();
        let mut needed = Vec::new();
        for _ in 0..MOST_ATTEMPTS {
            let core = best.core();
            let Some(&spare) = core.iter().find(|member| core.len() > 1 && !needed.contains(*member)) else {
                break;
            };
            match Self::find(prover, store, core.into_iter().filter(|&member| member != spare)) {
                Some(smaller) => best = smaller,
                None => needed.push(spare),
            }
        }
        let (size, all) = (best.core().len(), &self.members);
        if all.len() > FEW_MEMBERS || all.len() == size {
            return best;
        }
        let singles = all.iter().map(|&member| vec![member]);
        let pairs = (0..all.len()).flat_map(|a| (0..a).map(move |b| vec![all[b], all[a]]));
        let mut smaller = singles.chain(pairs).take_while(|set| set.len() < size);
        smaller.find_map(|set| Self::find(prover, store, set)).unwrap_or(best)
    }
}
