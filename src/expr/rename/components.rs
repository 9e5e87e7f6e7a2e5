//! Names the outputs of small S-boxes that are uniform without any fresh mask, as threshold sharings are.
//!
//! Masks that meet in products form a *component*. Its *parts* are what each form has of it. A truth table
//! shows which parts are jointly uniform over the component's masks, for *every* value of the plain terms in
//! their products. Those get names, and all masks of the component die, except those that the same table shows
//! to be uniform along with the names. No other mask is involved, so all stay jointly uniform.
//!
//! A table has at most 2^18 bits, and `n` parts take `2^n` passes over it.

use hashbrown::HashMap;

use super::change::{Change, Rewriter, Substitution};
use super::{Form, Held, Pass, Rule};
use crate::base::partition::connected;
use crate::expr::tabulate::Tabulator;
use crate::expr::{Atom, Basis, Echelon, Expr, Store, Sum, Truth};

const MOST_MASKS: usize = 12;
const MOST_VARIABLES: usize = 18;

/// Parts that are jointly uniform.
#[derive(Default)]
struct UniformParts {
    parts: Vec<Expr>,
    /// Mask signatures, each with the parts whose XOR has it.
    signatures: Echelon<(u64, u64)>,
}

impl UniformParts {
    /// The parts whose XOR has this mask signature, if there are such.
    fn matching(&self, signature: u32) -> Option<u32> {
        let mut row = (u64::from(signature), 0);
        self.signatures.reduce(&mut row).is_none().then_some(row.1 as u32)
    }

    fn insert(&mut self, part: Expr, signature: u32) {
        self.signatures.insert((signature.into(), 1 << self.parts.len()));
        self.parts.push(part);
    }
}

/// Truth tables over a component: its masks in the lowest bits of the index, then its plain terms.
struct ComponentTables {
    tabulator: Tabulator,
    /// At least 6, so that each value of the plain terms has whole words.
    mask_bits: usize,
    /// Of the parts that were found uniform.
    uniform: Vec<Vec<u64>>,
}

impl ComponentTables {
    fn new(store: &mut Store, masks: &[Atom], products: &[Atom]) -> Option<Self> {
        let (mask_bits, mut plain) = (masks.len().max(6), Basis::default());
        let operands: Vec<Expr> =
            products.iter().flat_map(|&atom| store.node(atom).operands()).copied().collect();
        for operand in operands {
            let rest = store.expr_of(store.sum(operand).outside(&store.masks));
            plain.insert(store, rest)?;
        }
        let arity = Some(mask_bits + plain.members.len()).filter(|&arity| arity <= MOST_VARIABLES)?;
        let plain = plain.members.iter().map(|&member| store.sum(member).clone()).zip(mask_bits..);
        let mut tabulator =
            Tabulator::new(masks.iter().map(|&mask| Sum::of(mask)).zip(0..).chain(plain), arity);
        products.iter().try_for_each(|&product| tabulator.open(store, product))?;
        Some(Self { tabulator, mask_bits, uniform: Vec::new() })
    }

    /// Bits are jointly uniform exactly if every XOR of some of them is balanced.
    fn add_if_uniform(&mut self, part: &Sum) -> bool {
        let Some(table) = self.tabulator.of_sum(part) else { return false };
        let (mut total, block) = (table.clone(), Truth::word_count(self.mask_bits));
        let is_balanced =
            |words: &[u64]| words.iter().map(|word| word.count_ones()).sum::<u32>() == 32 * block as u32;
        let is_uniform = (1..=1usize << self.uniform.len()).all(|step| {
            let holds = total.chunks(block).all(is_balanced);
            let next = self.uniform.get(step.trailing_zeros() as usize).map_or(&[][..], Vec::as_slice);
            total.iter_mut().zip(next).for_each(|(word, other)| *word ^= other);
            holds
        });
        self.uniform.extend(is_uniform.then_some(table));
        is_uniform
    }
}

/// The components of one change.
pub(super) struct Components {
    of_masks: HashMap<Atom, usize>,
    /// Each with what takes the place of its parts. `None` for a component that stays as it is.
    spans: Vec<Option<(UniformParts, Vec<Expr>)>>,
}

/// The atoms of `sum` by the component that they belong to, in order.
fn split(store: &Store, of_masks: &HashMap<Atom, usize>, sum: &Sum) -> Vec<(usize, Sum)> {
    let component = |atom: Atom| {
        let inside =
            store.node(atom).operands().iter().flat_map(|&operand| store.sum(operand).among(&store.masks));
        Some((inside.chain([atom]).find_map(|mask| of_masks.get(&mask).copied())?, atom))
    };
    let masked = sum.among(&store.masks).chain(sum.among(&store.mask_holders));
    let mut atoms: Vec<(usize, Atom)> = masked.filter_map(component).collect();
    atoms.sort_unstable();
    let part = |atoms: &[(usize, Atom)]| (atoms[0].0, atoms.iter().map(|&(_, atom)| atom).collect());
    atoms.chunk_by(|a, b| a.0 == b.0).map(part).collect()
}

impl Components {
    /// Writes the parts of `expr` that have a dead mask over the names.
    pub(super) fn cancel(&self, store: &mut Store, expr: Expr) -> Option<Expr> {
        let mut terms = vec![expr];
        for (component, part) in split(store, &self.of_masks, store.sum(expr)) {
            let Some((span, images)) = self.spans[component].as_ref().filter(|_| store.is_stale(&part))
            else {
                continue;
            };
            let part = store.expr_of(part);
            let chosen = span.matching(store.mask_signature(part))?;
            let definitions = store.pick(chosen, &span.parts);
            let remainder = store.total(&[part, definitions]);
            terms.extend([part, store.unmasked_form(remainder).ok()?, store.pick(chosen, images)]);
        }
        Some(store.total(&terms))
    }
}

/// What is to become of a component.
struct ComponentPlan {
    masks: Vec<Atom>,
    dead: Vec<Atom>,
    span: UniformParts,
}

pub(super) struct Plans {
    of_masks: HashMap<Atom, usize>,
    plans: Vec<Option<ComponentPlan>>,
}

impl Pass<'_> {
    /// `None` if there is nothing to name. A simple bit whose mask dies here is stale for good, so that happens
    /// only with `displaces`.
    pub(super) fn plan_components(&mut self, forms: &[Form], displaces: bool) -> Option<Plans> {
        let (held, store) = (self.held_masks(forms), &mut *self.store);
        let is_blocked = forms.iter().any(|form| form.is_urgent);
        let is_stuck = |store: &Store, form: &Form| {
            form.is_urgent == is_blocked && store.sum(form.expr).meets(&store.mask_holders)
        };
        let stuck = forms.iter().filter(|form| is_stuck(store, form));
        let products = Sum::union(stuck.map(|form| store.sum(form.expr))).sift(&store.mask_holders);
        let groups = linked_masks(store, &products);
        let of_masks: HashMap<Atom, usize> = groups
            .iter()
            .zip(0..)
            .flat_map(|(masks, at)| masks.iter().map(move |&mask| (mask, at)))
            .collect();
        let mut parts = vec![Vec::new(); groups.len()];
        for form in forms {
            for (component, part) in split(store, &of_masks, store.sum(form.expr)) {
                // A share that is named whole needs no plain term afterwards, which keeps the next tables small.
                let is_whole =
                    part == store.masked_part(store.sum(form.expr)) && store.only_mask(form.expr).is_none();
                let part = if is_whole { form.expr } else { store.expr_of(part) };
                parts[component].push((part, is_stuck(store, form)));
            }
        }
        let mut plans = Vec::new();
        for (masks, parts) in groups.into_iter().zip(parts) {
            let is_needed =
                |&mask: &Atom| self.pinned.contains(mask) || !displaces && held.contains_key(&mask);
            // Each plan lets a mask die.
            let is_worth = masks.len() <= MOST_MASKS && !masks.iter().all(is_needed) && !store.is_halted();
            let plan = is_worth.then(|| uniform_span(store, &masks, parts, &held)).flatten().map(|span| {
                let is_dead = |mask: &Atom| !span.parts.contains(&store.alone(*mask));
                ComponentPlan { dead: masks.iter().copied().filter(is_dead).collect(), masks, span }
            });
            plans.push(plan.filter(|plan| !plan.dead.iter().any(is_needed)));
        }
        plans.iter().any(Option::is_some).then_some(Plans { of_masks, plans })
    }

    pub(super) fn name_components(&mut self, Plans { of_masks, plans }: Plans) {
        self.displace(&plans.iter().flatten().flat_map(|plan| &plan.dead).copied().collect());
        let store = &mut *self.store;
        let is_mask = |store: &Store, part: Expr| store.only_mask(part).is_some();
        let chosen = plans.iter().flatten();
        let definitions: Vec<Expr> = chosen
            .clone()
            .flat_map(|plan| &plan.span.parts)
            .copied()
            .filter(|&part| !is_mask(store, part))
            .collect();
        let names = store.begin_change(&definitions, chosen.flat_map(|plan| &plan.dead).copied());
        store.count(Rule::Component, names.len());
        let mut unused = names.iter().copied();
        let mut named = |ComponentPlan { masks, span, .. }| {
            let atoms: Vec<Atom> = span
                .parts
                .iter()
                .filter_map(|&part| store.only_mask(part).or_else(|| unused.next()))
                .collect();
            store.inherit_age(&atoms, &masks, std::iter::empty());
            (span, atoms.into_iter().map(|atom| store.alone(atom)).collect())
        };
        let spans = plans.into_iter().map(|plan| plan.map(&mut named)).collect();
        let epoch = store.epoch();
        store.names.changes.by_epoch.insert(epoch, Change { names, pivots: HashMap::new(), matrix: None });
        self.rewrite(Rewriter::new(Substitution::Tabulated(Components { of_masks, spans })));
    }
}

fn linked_masks(store: &Store, products: &Sum) -> Vec<Vec<Atom>> {
    let masks: Vec<Atom> = store.operand_atoms(products.atoms()).among(&store.masks).collect();
    let place = |mask: Atom| masks.partition_point(|&other| other < mask);
    let links = products.atoms().flat_map(|atom| {
        let inside =
            store.node(atom).operands().iter().flat_map(|&operand| store.sum(operand).among(&store.masks));
        let places = inside.map(place).collect::<Vec<_>>();
        (1..places.len()).map(move |at| [places[0], places[at]])
    });
    connected(masks.len(), links)
        .into_iter()
        .map(|group| group.into_iter().map(|at| masks[at]).collect())
        .collect()
}

/// As many of `parts` as are jointly uniform, and then of the `held` masks. `None` unless that gives all the
/// parts that are marked as needed.
fn uniform_span(
    store: &mut Store,
    masks: &[Atom],
    parts: Vec<(Expr, bool)>,
    held: &Held,
) -> Option<UniformParts> {
    let needed =
        Sum::union(parts.iter().filter(|(_, is_needed)| *is_needed).map(|&(part, _)| store.sum(part)));
    let products: Vec<Atom> = needed.among(&store.mask_holders).collect();
    let (mut tables, mut span) = (ComponentTables::new(store, masks, &products)?, UniformParts::default());
    let alone = masks.iter().filter(|&mask| held.contains_key(mask)).map(|&mask| (store.alone(mask), false));
    for (expr, is_needed) in parts.into_iter().chain(alone) {
        let signature = store.mask_signature(expr);
        if span.matching(signature).is_some() {
            continue;
        }
        if tables.add_if_uniform(&store.masked_part(store.sum(expr))) {
            span.insert(expr, signature);
        } else if is_needed {
            return None;
        }
    }
    span.parts.iter().any(|&part| store.sum(part).meets(&store.mask_holders)).then_some(span)
}
