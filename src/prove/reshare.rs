//! Rewrites a state over new masks, with the same joint distribution under every secret and public value.
//!
//! In a cipher without fresh masks, each stored bit soon depends on all input shares. But if a stored sharing
//! is uniform, jointly with the rest of the state, new masks and its unshared value serve just as well.
//!
//! The state is a function of some XOR *forms*. Each form with a product in it must be uniform given the
//! others, or else differ from an XOR of others by a value without masks. Products that stand in the way are
//! *opened*: their operands become forms, and they are rebuilt afterwards.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::samples::dependences;
use super::uniform::{is_unmasked, non_uniform};
use crate::expr::{Atom, Expr, Lanes, Role, Store, Sum};

const ROUNDS: usize = 8;
const SAMPLE_STREAM: u64 = 6 << 48;
/// With this many more samples than forms, chance hardly makes them look dependent.
const SPARE_WORDS: usize = 2;

/// In echelon form, by their newest atom. They have only atoms with masks, and no opened one.
#[derive(Default)]
struct Forms(BTreeMap<Atom, Sum>);

impl Forms {
    fn reduce(&self, mut sum: Sum) -> Sum {
        while let Some(form) = sum.newest().and_then(|newest| self.0.get(&newest)) {
            sum.add(form);
        }
        sum
    }

    fn insert(&mut self, sum: Sum) {
        let rest = self.reduce(sum);
        self.0.extend(rest.newest().map(|newest| (newest, rest)));
    }
}

/// What becomes of a form.
enum Fate {
    Kept,
    NewMask,
    /// The XOR of these earlier forms, and of the value that `difference` has under any masks.
    Follows {
        earlier: Vec<usize>,
        difference: Expr,
    },
}

struct Plan {
    opened: Sum,
    forms: Vec<Sum>,
    fates: Vec<Fate>,
}

pub(crate) struct Resharer {
    effort: u64,
    /// Two halves that differ only in the masks. They grow with the store.
    lanes: Lanes,
    words: usize,
}

impl Resharer {
    pub fn new(effort: u64) -> Self {
        Self { effort, lanes: Lanes::new(0), words: 0 }
    }

    /// The expressions that take the place of `state`, or `None` if it cannot be re-shared. Those of `pinned`
    /// will join the state later as they are. `new_masks` gets the concrete values.
    pub fn reshare(
        &mut self,
        store: &mut Store,
        state: &[Expr],
        pinned: &[Expr],
        new_masks: impl FnOnce(&mut Store, &[bool]) -> Vec<Expr>,
    ) -> Option<Vec<Expr>> {
        let Plan { opened, forms, fates } = self.plan(store, state, pinned)?;
        let exprs: Vec<Expr> = forms.iter().map(|form| store.expr_of(form.clone())).collect();
        let renewed = exprs.iter().zip(&fates).filter(|(_, fate)| matches!(fate, Fate::NewMask));
        let concrete: Vec<bool> = renewed.map(|(&expr, _)| store.concrete(expr)).collect();
        let mut masks = new_masks(store, &concrete).into_iter();
        let mut images: Vec<Expr> = Vec::new();
        for (expr, fate) in exprs.into_iter().zip(fates) {
            images.push(match fate {
                Fate::Kept => expr,
                Fate::NewMask => masks.next()?,
                Fate::Follows { earlier, difference } => {
                    let value = store.under_zero_masks(difference);
                    earlier.into_iter().fold(value, |total, form| store.xor(total, images[form]))
                }
            });
        }
        let by_leader =
            forms.into_iter().zip(images).filter_map(|(form, image)| Some((form.newest()?, (form, image))));
        let mut rebuilt = Rebuilt { forms: by_leader.collect(), products: HashMap::new(), opened };
        for atom in rebuilt.opened.clone().atoms() {
            let operands = store.node(atom).operands().to_vec();
            let operands: Vec<Expr> =
                operands.into_iter().map(|operand| rebuilt.image(store, operand)).collect();
            rebuilt.products.insert(atom, store.reapply(atom, &operands));
        }
        Some(state.iter().map(|&expr| rebuilt.image(store, expr)).collect())
    }

    fn plan(&mut self, store: &mut Store, state: &[Expr], pinned: &[Expr]) -> Option<Plan> {
        let pinned = store.cone(&Sum::union(pinned.iter().map(|&expr| store.sum(expr)))).sift(&store.masks);
        let mut opened = Sum::default();
        for _ in 0..ROUNDS {
            let mut forms: Vec<Sum> = forms_of(store, state, &pinned, &mut opened).0.into_values().collect();
            forms.sort_by_key(|form| form.meets(&store.mask_holders));
            let (fates, obstacles) = self.fates(store, &forms)?;
            if obstacles.is_empty() {
                return Some(Plan { opened, forms, fates });
            }
            for form in obstacles {
                let products = forms[form].sift(&store.mask_holders);
                let deepest = products.atoms().map(|atom| store.depth(atom)).max();
                opened =
                    opened.or(&products.atoms().filter(|&atom| Some(store.depth(atom)) == deepest).collect());
            }
        }
        None
    }

    /// With the positions of the forms for which the plan does not hold. Those without products come first.
    fn fates(&mut self, store: &mut Store, forms: &[Sum]) -> Option<(Vec<Fate>, Vec<usize>)> {
        if !forms.iter().any(|form| form.meets(&store.mask_holders)) {
            return Some((forms.iter().map(|_| Fate::Kept).collect(), Vec::new()));
        }
        let (mut fates, mut obstacles, mut independent) = (Vec::new(), Vec::new(), Vec::new());
        for (at, dependence) in self.dependences(store, forms).into_iter().enumerate() {
            let is_linear = !forms[at].meets(&store.mask_holders);
            independent.extend(dependence.is_none().then_some(at));
            fates.push(match dependence {
                None if is_linear => Fate::Kept,
                None => Fate::NewMask,
                Some(earlier) => {
                    let difference =
                        store.expr_of(Sum::total(earlier.iter().chain([&at]).map(|&form| &forms[form])));
                    // Only chance makes a form without products look dependent, and a pinned one must stay.
                    (!is_linear).then_some(())?;
                    if !is_unmasked(store, difference, self.effort) {
                        obstacles.extend(earlier.iter().chain([&at]));
                    }
                    Fate::Follows { earlier, difference }
                }
            });
        }
        let members: Vec<Expr> = independent.iter().map(|&form| store.expr_of(forms[form].clone())).collect();
        obstacles
            .extend(non_uniform(store, &members, self.effort)?.into_iter().map(|member| independent[member]));
        Some((fates, obstacles))
    }

    /// For each form, the earlier ones whose XOR changed with it in all samples of the masks.
    fn dependences(&mut self, store: &Store, forms: &[Sum]) -> Vec<Option<Vec<usize>>> {
        if self.words < forms.len() / 64 + 1 + SPARE_WORDS {
            self.words = forms.len() / 48 + 1 + SPARE_WORDS;
            self.lanes = Lanes::new(2 * self.words);
        }
        let words = self.words;
        dependences(forms.iter().map(|form| {
            let samples = self.lanes.evaluate(store, form, |variable, word| {
                variable.noise(
                    SAMPLE_STREAM + if variable.role == Role::Mask { word } else { word % words } as u64,
                )
            });
            samples.iter().zip(&samples[words..]).map(|(a, b)| a ^ b).collect()
        }))
    }
}

/// Also opens the products whose operands the forms already determine.
fn forms_of(store: &Store, state: &[Expr], pinned: &Sum, opened: &mut Sum) -> Forms {
    loop {
        let closed = |expr: Expr| store.masked_part(store.sum(expr)).without(opened);
        let mut forms = Forms::default();
        // These go first, so that each is a form by itself and is kept.
        pinned.atoms().for_each(|mask| forms.insert(Sum::of(mask)));
        let operands = opened.atoms().flat_map(|atom| store.node(atom).operands());
        state.iter().chain(operands).for_each(|&expr| forms.insert(closed(expr)));
        let is_determined = |&atom: &Atom| {
            store.node(atom).operands().iter().all(|&operand| forms.reduce(closed(operand)).is_empty())
        };
        let determined: Sum =
            Sum::union(forms.0.values()).sift(&store.mask_holders).atoms().filter(is_determined).collect();
        if determined.is_empty() {
            return forms;
        }
        *opened = opened.or(&determined);
    }
}

/// The new expressions of the forms, by their newest atom, and of the opened products.
struct Rebuilt {
    forms: HashMap<Atom, (Sum, Expr)>,
    products: HashMap<Atom, Expr>,
    opened: Sum,
}

impl Rebuilt {
    fn image(&self, store: &mut Store, expr: Expr) -> Expr {
        let masked = store.masked_part(store.sum(expr));
        let mut rest = masked.without(&self.opened);
        let mut terms: Vec<Expr> = masked.without(&rest).atoms().map(|atom| self.products[&atom]).collect();
        while let Some(newest) = rest.newest() {
            let (form, image) = &self.forms[&newest];
            rest.add(form);
            terms.push(*image);
        }
        terms.extend([expr, store.expr_of(masked)]);
        let image = store.total(&terms);
        assert_eq!(
            store.concrete(image),
            store.concrete(expr),
            "a re-shared bit disagrees with the concrete run"
        );
        image
    }
}
