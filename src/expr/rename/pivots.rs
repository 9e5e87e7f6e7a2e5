//! Names the forms that a mask of their own makes uniform.
//!
//! Some forms are put in echelon form on their masks, and each that is independent gets one, its *pivot*. No
//! pivot is inside a product of any of these forms. So for every value of all else, they are an invertible
//! affine function of the pivots, and may take their place among the jointly uniform masks.
//!
//! It costs one Gaussian elimination over the new forms.

use hashbrown::{HashMap, HashSet};

use super::change::{Change, Rewriter};
use super::matrix::Matrix;
use super::{Form, Pass, Rule};
use crate::expr::{Atom, Expr, Store, Sum};

/// A form with more masks than this is worth a name, even at the cost of a simple bit.
const WIDE: usize = 8;

/// Which forms may take the mask of a simple bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Eviction {
    /// Only those that would otherwise be long, and only from a bit that is less likely to be live.
    None,
    /// The urgent ones from any bit, even if the mask is inside another form's product.
    Urgent,
}

struct PivotRow {
    form: Form,
    masks: Sum,
    /// The masks in its products.
    inside: Sum,
}

/// The independent rows, each with its pivot.
struct Pivots {
    rows: Vec<(PivotRow, Atom)>,
    columns: HashMap<Atom, u32>,
    matrix: Matrix,
}

fn row(store: &Store, form: Form) -> PivotRow {
    let sum = store.sum(form.expr);
    let inside = store.masked_cone(&sum.sift(&store.mask_holders), 0, usize::MAX).unwrap_or_default();
    PivotRow { form, masks: sum.sift(&store.masks), inside: inside.sift(&store.masks) }
}

impl Pass<'_> {
    /// Says whether that changed anything.
    pub(super) fn name_by_pivots(&mut self, forms: &[Form], eviction: Eviction) -> bool {
        let choice = self.choose(forms, eviction);
        let is_worth = |(row, _): &(PivotRow, Atom)| match eviction {
            Eviction::None => !row.inside.is_empty() || row.masks.len() > WIDE,
            Eviction::Urgent => row.form.is_urgent,
        };
        if !choice.rows.iter().any(is_worth) {
            return false;
        }
        if eviction == Eviction::Urgent {
            let products = choice.rows.iter().filter(|(row, _)| !row.inside.is_empty());
            self.displace(&products.map(|&(_, pivot)| pivot).collect());
        }
        self.commit(choice, if eviction == Eviction::None { Rule::Pivot } else { Rule::Forced })
    }

    /// Whether an urgent form could get a name at the cost of other bits.
    pub(super) fn could_evict(&self, forms: &[Form]) -> bool {
        self.choose(forms, Eviction::Urgent).rows.iter().any(|(row, _)| row.form.is_urgent)
    }

    /// Makes the operands of products single masks, which frees the other masks in them.
    pub(super) fn name_operands(&mut self, forms: &[Form]) -> bool {
        let store = &*self.store;
        let is_linear = |expr: Expr| !store.sum(expr).meets(&store.mask_holders);
        let is_blocked = forms.iter().any(|form| form.is_urgent);
        let stuck = forms.iter().filter(|form| form.is_urgent == is_blocked);
        let products = Sum::union(stuck.map(|form| store.sum(form.expr))).sift(&store.mask_holders);
        let mut operands: Vec<Expr> =
            products.atoms().flat_map(|atom| store.node(atom).operands()).copied().collect();
        // An operand that is the XOR of shorter ones needs no name.
        operands.sort_by_cached_key(|&operand| store.sum(operand).sift(&store.masks).len());
        let operands =
            operands.into_iter().map(|expr| Form { expr, is_urgent: true, rank: 0, is_wanted: true });
        let linear: Vec<Form> =
            operands.chain(forms.iter().copied()).filter(|form| is_linear(form.expr)).collect();
        let choice = self.choose(&linear, Eviction::Urgent);
        choice.rows.iter().any(|(row, _)| row.form.is_urgent) && self.commit(choice, Rule::Operand)
    }

    fn choose(&self, forms: &[Form], eviction: Eviction) -> Pivots {
        let (store, held) = (&*self.store, self.held_masks(forms));
        let (simple, forms): (Vec<Form>, Vec<Form>) =
            forms.iter().partition(|form| store.only_mask(form.expr).is_some());
        let mut rows: Vec<PivotRow> = forms.into_iter().map(|form| row(store, form)).collect();
        if eviction != Eviction::Urgent {
            // A share is a better choice than the longer sum that a gadget has just made of it.
            let length = |row: &PivotRow| {
                if row.form.is_wanted || row.form.is_urgent { row.masks.len() } else { usize::MAX }
            };
            rows.sort_by_cached_key(|row| (row.inside.is_empty(), length(row)));
        }
        // A row whose masks are all held by better bits will not get a name, so its products need not block any pivot.
        let has_spare = |row: &PivotRow| {
            row.masks.atoms().any(|mask| held.get(&mask).is_none_or(|&by| by > row.form.rank))
        };
        let guards = |row: &&PivotRow| row.form.is_urgent || eviction != Eviction::Urgent && has_spare(row);
        let inside = rows.iter().filter(guards).map(|row| &row.inside);
        let operands = simple.iter().filter(|form| form.is_urgent).map(|form| store.sum(form.expr));
        let kept = Sum::union(inside.chain(operands).chain([&self.pinned]));
        let mut masks: Vec<Atom> =
            Sum::union(rows.iter().map(|row| &row.masks)).without(&kept).atoms().collect();
        // The highest column is the first choice.
        masks.sort_by_cached_key(|&mask| {
            (held.get(&mask).copied().unwrap_or(usize::MAX), store.names.since[mask.index()])
        });
        let columns: HashMap<Atom, u32> = masks.iter().copied().zip(0..).collect();
        let mut matrix = Matrix::new(masks.len(), rows.len());
        let (mut is_pivot, mut is_kept) = (vec![false; masks.len()], vec![false; masks.len()]);
        let (mut chosen, mut seen) = (Vec::new(), HashSet::new());
        for row in rows.into_iter().take_while(|_| !store.is_halted()) {
            let places = |sum: &Sum| -> Vec<usize> {
                sum.atoms().filter_map(|mask| Some(*columns.get(&mask)? as usize)).collect()
            };
            let (own, inside) = (places(&row.masks), places(&row.inside));
            if own.is_empty() || seen.contains(&own) || inside.iter().any(|&column| is_pivot[column]) {
                continue;
            }
            let may_lead = |column: usize| !is_kept[column] && !inside.contains(&column);
            let Some(lead) = matrix.reduce(own.iter().copied(), may_lead) else { continue };
            let is_forced = eviction == Eviction::Urgent && row.form.is_urgent;
            let yields = |&holder: &usize| is_forced || holder > row.form.rank && matrix.length() > WIDE;
            if held.get(&masks[lead]).is_none_or(yields) {
                matrix.accept(lead);
                is_pivot[lead] = true;
                inside.into_iter().for_each(|column| is_kept[column] = true);
                seen.insert(own);
                chosen.push((row, masks[lead]));
            } else if matrix.length() <= WIDE {
                // The row is short as it is, and a later one must not make it long.
                matrix.columns().for_each(|column| is_kept[column] |= !is_pivot[column]);
            }
        }
        Pivots { rows: chosen, columns, matrix }
    }

    fn commit(&mut self, Pivots { rows, columns, matrix }: Pivots, rule: Rule) -> bool {
        let definitions: Vec<Expr> = rows.iter().map(|(row, _)| row.form.expr).collect();
        let pivots = rows.iter().map(|&(_, pivot)| pivot);
        let names = self.store.begin_change(&definitions, pivots.clone());
        self.store.count(rule, names.len());
        for group in linked(&rows) {
            let (names, pivots): (Vec<Atom>, Vec<Atom>) =
                group.iter().map(|&at| (names[at], rows[at].1)).unzip();
            let others =
                group.iter().flat_map(|&at| rows[at].0.masks.atoms().chain(rows[at].0.inside.atoms()));
            self.store.inherit_age(&names, &pivots, others);
        }
        let pivots = pivots.map(|pivot| (pivot, columns[&pivot])).collect();
        self.apply(Change { names, pivots, matrix: Some(matrix) });
        true
    }

    /// Rewrites the state, and keeps the change for the bits that stay behind.
    pub(super) fn apply(&mut self, mut change: Change) {
        self.rewrite(Rewriter::of_latest(self.store, &mut change));
        let epoch = self.store.epoch();
        self.store.names.changes.by_epoch.insert(epoch, change);
    }
}

/// Groups of rows that have none of another group's pivots.
fn linked(rows: &[(PivotRow, Atom)]) -> Vec<Vec<usize>> {
    let owners: HashMap<Atom, usize> = rows.iter().map(|&(_, pivot)| pivot).zip(0..).collect();
    let owners = &owners;
    let links = rows
        .iter()
        .enumerate()
        .flat_map(|(at, (row, _))| row.masks.atoms().filter_map(move |mask| Some([at, *owners.get(&mask)?])));
    crate::base::partition::connected(rows.len(), links)
}
