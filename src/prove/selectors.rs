//! Proves what multiplexers choose among look-ups, one choice at a time.
//!
//! The observer is given the selects. Where they have certain values, the rows equal simpler ones, in which the chosen input
//! stands for each multiplexer. If those are secure together with the selects, no secret changes how likely that choice is along
//! with any value of the rows. The choices cover all runs, so the rows are secure if each is. This never refutes.

use super::{Combination, Goal, Rows};
use crate::expr::{Atom, Expr, Rule, Store, Sum};

/// Two bits of an address pick a byte lane, and each lane may lie outside a table.
const MOST_SELECTS: usize = 6;
/// A byte and its selects. A wider bound mostly holds several lanes, and fails.
pub(super) const FEW_ROWS: usize = 12;
/// A look-up at an index that was itself looked up.
const SHALLOWEST_INPUT: u32 = 2;
const DEEPEST: u32 = 8;

/// `true` is a proof that the rows show no secret.
pub(super) fn proves(store: &Store, rows: &Rows) -> bool {
    let is_shallow = |row: &Combination| store.nesting(&row.sum) <= DEEPEST;
    let applies = store.has_tables() && rows.0.iter().all(is_shallow) && next_select(store, rows).is_some();
    let is_proved = applies && proves_each_choice(store, rows, &mut Vec::new());
    store.count(Rule::BySelects, is_proved.into());
    is_proved
}

/// The operand of the latest product that is the simpler by far.
fn next_select(store: &Store, rows: &Rows) -> Option<Expr> {
    let select = |atom: Atom| {
        let [a, b] = store.as_product(atom)?.map(|operand| (store.nesting(store.sum(operand)), operand));
        (a.0 != b.0 && a.0.max(b.0) >= SHALLOWEST_INPUT).then_some(a.min(b).1)
    };
    rows.atoms().among(&store.mask_holders).filter_map(select).last()
}

/// What `sum` is where the `selects` have their values.
fn chosen(store: &Store, sum: &Sum, selects: &[(Expr, bool)]) -> Sum {
    let mut result = sum.clone();
    for atom in sum.among(&store.mask_holders) {
        let Some([a, b]) = store.as_product(atom) else { continue };
        let Some(&(select, value)) = selects.iter().find(|(select, _)| [a, b].contains(select)) else {
            continue;
        };
        result.add(&Sum::of(atom));
        if value {
            result.add(&chosen(store, store.sum(if select == a { b } else { a }), selects));
        }
    }
    store.spend(result.weight());
    result
}

fn proves_each_choice(store: &Store, rows: &Rows, selects: &mut Vec<(Expr, bool)>) -> bool {
    let simpler = rows.0.iter().map(|row| Combination::untracked(chosen(store, &row.sum, selects)));
    let mut rows = Rows(simpler.collect());
    let Some(select) = next_select(store, &rows).filter(|_| selects.len() < MOST_SELECTS) else {
        rows.0.extend(selects.iter().map(|&(select, _)| Combination::untracked(store.sum(select).clone())));
        return rows.prove_by_opening(store, Goal::NoSecret);
    };
    [false, true].into_iter().all(|value| {
        selects.push((select, value));
        let is_proved = proves_each_choice(store, &rows, selects);
        selects.pop();
        is_proved
    })
}
