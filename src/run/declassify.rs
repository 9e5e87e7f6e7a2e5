//! Makes an output's unshared value a new public variable, by rewriting one of its shares.
//!
//! The new variable is independent of the secrets. Conditioning on the real value instead would all but fix
//! the key, and then everything would pass.

use hashbrown::HashMap;

use super::labels::{Labels, combine, unshare};
use crate::base::error::Result;
use crate::expr::{Constancy, Expr, Role, Store};
use crate::policy::{Output, Sharing};

pub(super) struct Declassified {
    /// The new bits of the last share.
    pub share: Vec<Expr>,
    replacements: HashMap<Expr, Expr>,
}

impl Declassified {
    /// The inner error says why the output's value could not be shown to be free of masks.
    pub fn new(
        store: &mut Store,
        labels: &mut Labels,
        output: &Output,
        shares: &[Vec<Expr>],
        effort: u64,
    ) -> Result<std::result::Result<Self, String>> {
        let value = unshare(store, output.sharing, shares);
        match store.constancy_in_masks(&value, effort) {
            Constancy::Constant(_) => {}
            Constancy::Varies => {
                let cause = format!(
                    "`{}` cannot be declassified: at that point its value depends on masks",
                    output.name
                );
                return Err(output.origin.error(cause));
            }
            Constancy::Undecided => {
                return Ok(Err(format!(
                    "the value of `{}` could not be shown to be free of masks",
                    output.name
                )));
            }
        }
        let concrete: Vec<bool> = value.iter().map(|&bit| store.concrete(bit)).collect();
        let public = labels.add(store, &output.name, Role::Public, &concrete);
        let (old, others) = (&shares[shares.len() - 1], &shares[..shares.len() - 1]);
        let share = combine(store, output.sharing, &public, others, true);
        let is_modular = matches!(output.sharing, Sharing::Modular(_)) && !others.is_empty();
        // A copy of an unmasked bit may be a key bit that happens to be an output, and must go on leaking.
        let masked = old.iter().zip(&share).filter(|(old, _)| {
            store.has_mask(store.sum(**old)) || is_modular && store.is_ranged(store.sum(**old))
        });
        let mut replacements: HashMap<Expr, Expr> = HashMap::new();
        masked.for_each(|(old, new)| {
            _ = replacements.try_insert(old.plain(), new.inverted_if(old.is_inverted()))
        });
        for kept in others.iter().flatten() {
            replacements.remove(&kept.plain());
        }
        Ok(Ok(Self { share, replacements }))
    }

    /// Copies of the old share become copies of the new one.
    pub fn replace(&self, expr: Expr) -> Expr {
        self.replacements.get(&expr.plain()).map_or(expr, |new| new.inverted_if(expr.is_inverted()))
    }
}

pub(super) fn assumption(output: &Output, moment: impl std::fmt::Display) -> String {
    format!("The output `{}` is declassified: its value is public from {moment} on.", output.name)
}
