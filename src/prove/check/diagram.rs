//! The exact probability of an event over any number of masks, however faint the difference.
//!
//! The event sees the masks only through some XORs of them. A basis of those is uniform too, and makes far
//! better variables for a decision diagram. The diagrams are a library's, so the check shares none with the search.

use biodivine_lib_bdd::{Bdd, BddVariable, BddVariableSet, op_function};
use hashbrown::{HashMap, HashSet};
use num_traits::ToPrimitive;

use super::Equation;
use crate::expr::{Atom, Node, Store, Sum, Truth};

/// A probability must fit the exponent of an `f64`.
const MOST_VARIABLES: usize = 1000;
const MOST_ATOMS: usize = 20_000;

/// The event as a function of independent XORs of masks.
struct EventCircuit {
    /// The products and look-ups with a mask inside, inner ones first.
    holders: Vec<Atom>,
    /// The masks of each operand and condition, as an XOR of variables.
    forms: HashMap<Sum, Vec<usize>>,
    variables: usize,
}

impl EventCircuit {
    /// Variables are ordered as a walk from the condition `first` on meets them.
    fn new(store: &Store, conditions: &[Sum], first: usize) -> Option<Self> {
        let (mut holders, mut forms, mut seen) = (HashSet::new(), Vec::new(), HashSet::new());
        let mut stack: Vec<&Sum> = conditions[first..].iter().chain(&conditions[..first]).rev().collect();
        while let Some(sum) = stack.pop() {
            let masks = sum.sift(&store.masks);
            forms.extend(seen.insert(masks.clone()).then_some(masks));
            let mut new: Vec<Atom> =
                sum.among(&store.mask_holders).filter(|&atom| holders.insert(atom)).collect();
            (holders.len() <= MOST_ATOMS).then_some(())?;
            new.sort_by_key(|&atom| store.depth(atom));
            stack.extend(
                new.into_iter()
                    .flat_map(|atom| store.node(atom).operands())
                    .map(|&operand| store.sum(operand)),
            );
        }
        let mut by_length: Vec<usize> = (0..forms.len()).collect();
        by_length.sort_by_cached_key(|&form| forms[form].len());
        // By their newest mask: XORs of masks, each with the forms of the basis that give it.
        let (mut rows, mut basis): (HashMap<Atom, (Sum, Sum)>, _) = (HashMap::new(), Vec::new());
        let mut parts = vec![Sum::default(); forms.len()];
        for form in by_length {
            let mut rest = forms[form].clone();
            while let Some((row, own)) = rest.newest().and_then(|newest| rows.get(&newest)) {
                rest.add(row);
                parts[form].add(own);
            }
            if let Some(newest) = rest.newest() {
                let own = Sum::of(Atom(form as u32));
                rows.insert(newest, (rest, parts[form].xor(&own)));
                parts[form] = own;
                basis.push(form);
                (basis.len() <= MOST_VARIABLES).then_some(())?;
            }
        }
        basis.sort_unstable();
        let variables =
            |parts: Sum| parts.atoms().map(|form| basis.partition_point(|&at| at < form.index())).collect();
        let mut holders: Vec<Atom> = holders.into_iter().collect();
        holders.sort_unstable();
        Some(Self {
            holders,
            forms: forms.into_iter().zip(parts.into_iter().map(variables)).collect(),
            variables: basis.len(),
        })
    }
}

pub(super) type Connective = fn(Option<bool>, Option<bool>) -> Option<bool>;

struct DiagramBuilder<'a> {
    store: &'a Store,
    circuit: &'a EventCircuit,
    variables: &'a BddVariableSet,
    /// The value of an atom without masks.
    plain: &'a mut dyn FnMut(Atom) -> bool,
    holders: HashMap<Atom, Bdd>,
    /// How many more nodes may be made.
    nodes: usize,
}

impl DiagramBuilder<'_> {
    fn apply(&mut self, a: &Bdd, b: &Bdd, operation: Connective) -> Option<Bdd> {
        let result = Bdd::binary_op_with_limit(self.nodes.min(MOST_ATOMS), a, b, operation)?;
        self.nodes = self.nodes.checked_sub(result.size()).filter(|_| !self.store.is_halted())?;
        Some(result)
    }

    fn literal(&self, value: bool) -> Bdd {
        if value { self.variables.mk_true() } else { self.variables.mk_false() }
    }

    fn total(&mut self, sum: &Sum) -> Option<Bdd> {
        let store = self.store;
        let plain = sum.outside(&store.masks).outside(&store.mask_holders);
        let offset = plain.atoms().fold(false, |offset, atom| offset ^ (self.plain)(atom));
        let variables = self.circuit.forms[&sum.sift(&store.masks)].iter();
        let variables = variables.map(|&at| self.variables.mk_var(BddVariable::from_index(at)));
        let terms: Vec<Bdd> =
            sum.among(&store.mask_holders).map(|atom| self.holders[&atom].clone()).chain(variables).collect();
        terms.iter().try_fold(self.literal(offset), |total, term| self.apply(&total, term, op_function::xor))
    }

    fn look_up(&mut self, truth: &Truth, inputs: &[Bdd], index: usize) -> Option<Bdd> {
        let Some((last, rest)) = inputs.split_last() else { return Some(self.literal(truth.get(index))) };
        let (low, high) =
            (self.look_up(truth, rest, index)?, self.look_up(truth, rest, index | 1 << rest.len())?);
        let (low, high) =
            (self.apply(&low, last, op_function::and_not)?, self.apply(&high, last, op_function::and)?);
        self.apply(&low, &high, op_function::or)
    }

    fn event(&mut self, conditions: &[Sum], event: &[Equation]) -> Option<Bdd> {
        let store = self.store;
        for &atom in &self.circuit.holders {
            let operands = store.node(atom).operands().iter().map(|&operand| self.total(store.sum(operand)));
            let operands: Vec<Bdd> = operands.collect::<Option<_>>()?;
            let diagram = match store.node(atom) {
                Node::Table { table, .. } => self.look_up(store.truth(*table), &operands, 0)?,
                Node::Match { pattern, .. } => {
                    let all =
                        operands.iter().enumerate().try_fold(self.literal(true), |all, (at, input)| {
                            self.apply(
                                &all,
                                input,
                                if pattern >> at & 1 == 1 { op_function::and } else { op_function::and_not },
                            )
                        })?;
                    if *pattern == 0 { all.not() } else { all }
                }
                Node::Output { .. } => return None,
                _ => self.apply(&operands[0], &operands[1], op_function::and)?,
            };
            self.holders.insert(atom, diagram);
        }
        conditions.iter().zip(event).try_fold(self.literal(true), |all, (sum, (_, wanted))| {
            let parity = self.total(sum)?;
            self.apply(&all, &parity, if *wanted { op_function::and } else { op_function::and_not })
        })
    }
}

/// The event's probability in two scenarios, and the exact gap between the two. `plain` gives the value of an
/// atom without masks in one of them.
pub(super) fn probabilities(
    store: &Store,
    event: &[Equation],
    mut plain: impl FnMut(usize, Atom) -> bool,
    nodes: usize,
) -> Option<([f64; 2], f64)> {
    let conditions: Vec<Sum> = event.iter().map(|(atoms, _)| atoms.iter().copied().collect()).collect();
    // The condition with the most products tells best which masks belong together.
    let size =
        |&at: &usize| store.masked_cone(&conditions[at], 0, MOST_ATOMS).map_or(usize::MAX, |cone| cone.len());
    let circuit = EventCircuit::new(store, &conditions, (0..conditions.len()).max_by_key(size)?)?;
    let variables = BddVariableSet::new_anonymous(circuit.variables as u16);
    let mut count = |side: usize| {
        let (plain, holders) = (&mut |atom| plain(side, atom), HashMap::new());
        let mut builder =
            DiagramBuilder { store, circuit: &circuit, variables: &variables, plain, holders, nodes };
        Some(builder.event(&conditions, event)?.exact_cardinality())
    };
    let [first, second] = [count(0)?, count(1)?];
    let gap = if first > second { &first - &second } else { &second - &first };
    let share = 0.5f64.powi(circuit.variables as i32);
    let [first, second, gap] = [first, second, gap].map(|count| count.to_f64().unwrap_or(0.0) * share);
    Some(([first, second], gap))
}
