//! Which stored values will be computed with again, as a second run that goes ahead finds it.
//!
//! That run needs no algebra: each value that it stores gives way to a variable with the same signature. The
//! signature then identifies the value in both runs. An error here can only make renaming choose badly.

use hashbrown::HashMap;

use crate::expr::names::Name;
use crate::expr::store::AtomFacts;
use crate::expr::{Expr, Role, Store};

#[derive(Default)]
pub(crate) struct Liveness {
    /// By signature, the last cycle so far that stored something computed from the value.
    last_uses: HashMap<u64, u64>,
    /// The cycle that the run which asks has just checked.
    now: u64,
}

fn identity(store: &Store, expr: Expr) -> u64 {
    store.signature(expr.inverted_if(store.concrete(expr)))
}

impl Liveness {
    /// For the run that goes ahead: adds to `uses` what a newly stored value was computed from, and gives the variable that
    /// stands for it. `None` if it is a variable already.
    pub fn stand_in(store: &mut Store, expr: Expr, uses: &mut Vec<u64>) -> Option<Expr> {
        let sum = store.sum(expr);
        (sum.len() > 1 || store.as_variable(sum.newest()?).is_none()).then_some(())?;
        let cone = store.cone(sum);
        let variables = cone.atoms().filter(|&atom| store.as_variable(atom).is_some());
        uses.extend(variables.map(|atom| identity(store, store.alone(atom))));
        let name = Name { definition: None, serial: 0, standard_values: Default::default() };
        let variable = store.add_name(name, Role::Secret, store.signature(expr), AtomFacts::default());
        Some(store.alone(variable))
    }

    pub fn record(&mut self, uses: &[u64], cycle: u64) {
        self.last_uses.extend(uses.iter().map(|&used| (used, cycle)));
    }

    /// Drops the uses that lie behind `cycle`, once they may outnumber the `coming` ones.
    pub fn move_to(&mut self, cycle: u64, coming: usize) {
        self.now = cycle;
        if self.last_uses.len() > 2 * coming {
            self.last_uses.retain(|_, last| *last > cycle);
        }
    }

    pub(super) fn is_live(&self, store: &Store, expr: Expr) -> bool {
        self.last_uses.get(&identity(store, expr)).is_some_and(|&last| last > self.now)
    }
}
