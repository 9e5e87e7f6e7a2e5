//! Proves what shuffled code shows, one value of the index at a time.
//!
//! The observer is given the masks that choose the order. They hold no secret and are independent of all other masks, so the
//! set is secure if it is for each of their values. In a copy, every atom of the order is therefore a public that takes any
//! value, and every atom without a mask is a secret or a public. Where elimination then sticks at a selector, the question
//! is asked again under each value of the selector's inputs. All this shows the observer more, so it never refutes.

use hashbrown::HashMap;

use super::{Goal, Rows};
use crate::expr::{Atom, Expr, Node, Role, Rule, Store, Sum, Variable};

const MOST_ATOMS: usize = 20_000;
/// Enough for two indices of four bits, or one of eight.
const MOST_CASES: usize = 600;
const WIDEST_INDEX: usize = 8;
/// The label of the copy's variables.
const COPIED: u32 = u32::MAX;

/// `true` is a proof that the rows show no secret.
pub(super) fn proves(store: &Store, rows: &Rows) -> bool {
    if !rows.0.iter().any(|row| store.is_shuffled(&row.sum)) || !rows.is_coherent(store) {
        return false;
    }
    let Some((mut copy, members)) = with_public_order(store, rows) else { return false };
    let is_proved = proves_each_case(&mut copy, &members, &mut { MOST_CASES });
    store.spend(copy.steps() + copy.sum_count() as u64);
    store.count(Rule::ByCases, usize::from(is_proved));
    is_proved
}

fn with_public_order(store: &Store, rows: &Rows) -> Option<(Store, Vec<Expr>)> {
    let is_open = |&atom: &Atom| {
        !store.order.atoms.has(atom) && (store.mask_holders.has(atom) || store.order.holders.has(atom))
    };
    let (mut cone, mut layer) = (rows.atoms(), rows.atoms());
    while !layer.is_empty() {
        (cone.len() <= MOST_ATOMS).then_some(())?;
        layer = store.operand_atoms(layer.atoms().filter(is_open)).without(&cone);
        cone = cone.or(&layer);
    }
    let (mut copy, mut atoms, mut operands) = (store.scratch(), HashMap::new(), HashMap::new());
    let total = |copy: &mut Store, atoms: &HashMap<Atom, Expr>, sum: &Sum| {
        copy.total(&Vec::from_iter(sum.atoms().map(|atom| atoms[&atom])))
    };
    for atom in cone.atoms() {
        let image = if is_open(&atom) {
            let image = |&operand: &Expr| {
                *operands.entry(operand).or_insert_with(|| total(&mut copy, &atoms, store.sum(operand)))
            };
            let images = Vec::from_iter(store.node(atom).operands().iter().map(image));
            copy.apply(store, atom, &images)
        } else {
            let role = match () {
                _ if store.secret_holders.has(atom) => Role::Secret,
                _ if store.masks.has(atom) && !store.order.atoms.has(atom) => Role::Mask,
                _ => Role::Public,
            };
            copy.variable(Variable { role, label: COPIED, bit: atom.0, concrete: false })
        };
        atoms.insert(atom, image);
    }
    let members = rows.0.iter().map(|row| total(&mut copy, &atoms, &row.sum)).collect();
    Some((copy, members))
}

fn proves_each_case(store: &mut Store, members: &[Expr], cases: &mut usize) -> bool {
    let mut rows = Rows::untracked(store, members);
    if rows.eliminate_briefly(store, Goal::NoSecret) {
        return true;
    }
    let Some(forms) = index_of_a_selector(store, &rows) else {
        return rows.prove_by_opening(store, Goal::NoSecret);
    };
    let Some(left) = cases.checked_sub(1 << forms.len()) else { return false };
    *cases = left;
    let members = Vec::from_iter(rows.0.into_iter().map(|row| store.expr_of(row.sum)));
    (0..1 << forms.len()).all(|case| {
        let members = store.given(&members, &forms, case);
        !store.is_halted() && proves_each_case(store, &members, cases)
    })
}

/// The inputs of the widest public factor of a mask.
fn index_of_a_selector(store: &Store, rows: &Rows) -> Option<Vec<Expr>> {
    let cone = store.masked_cone(&rows.atoms(), 0, MOST_ATOMS)?;
    let products = cone.atoms().filter(|&atom| matches!(store.node(atom), Node::And(_)));
    let is_public =
        |factor: &&Expr| !store.has_mask(store.sum(**factor)) && !store.has_secret(store.sum(**factor));
    let factors = products.flat_map(|atom| store.node(atom).operands()).filter(is_public);
    let indices =
        factors.map(|factor| match store.sum(*factor).newest().map(|atom| store.node(atom).operands()) {
            Some(inputs @ [_, ..]) => inputs,
            _ => std::slice::from_ref(factor),
        });
    indices.filter(|forms| forms.len() <= WIDEST_INDEX).max_by_key(|forms| forms.len()).map(<[Expr]>::to_vec)
}
