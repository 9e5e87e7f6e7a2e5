//! Re-checks a candidate witness on the observed expressions themselves.
//!
//! It shares no evaluator with the search or the counters, and knows nothing of rows or substitutions, so a
//! fault in those cannot make a `leak`. It does trust renaming: it counts over names as over the user's masks,
//! where they are coherent, and takes a plain name's standard values as given.

mod diagram;
mod ranged;

use std::collections::BTreeSet;

use hashbrown::HashMap;

pub(super) use ranged::confirm_in_range;

use super::witness::{Candidate, Distinguisher, Method, Scenario};
use crate::base::bits::counting_word;
use crate::expr::{Atom, Expr, Node, Role, Store, Sum, Variable};

/// No search uses these samples, so they did not choose the event.
const STREAM: u64 = 4 << 48;
/// Two means of `n` samples of one distribution lie `gap` apart with probability below `2 exp(-n gap^2)`
/// (Hoeffding). This bound on `n gap^2` makes that 2^-104, which leaves 2^-64 after 2^40 checks.
const SIGNIFICANCE: f64 = 73.0;
/// Up to this many masks, counting is no slower than sampling.
const FEW_MASKS: usize = 14;
const MOST_MASKS: usize = 24;
/// Evaluations of one atom in 64 lanes.
const STEPS: u64 = 1 << 24;
const DIAGRAM_NODES: u64 = 1 << 19;
const MOST_BLOCKS: u64 = 1 << 14;
/// The first blocks of samples are kept, since a cipher's later leaks reuse the cones of earlier ones.
const KEPT_BLOCKS: u64 = 32;
const KEPT_VALUES: usize = 1 << 22;

/// The XOR of the atoms has the value.
type Equation = (Vec<Atom>, bool);

/// Values in 64 lanes of everything evaluated so far.
#[derive(Default)]
struct Block {
    atoms: Vec<u64>,
    known: Vec<bool>,
    operands: HashMap<Expr, u64>,
    steps: u64,
}

impl Block {
    fn get(&self, atom: Atom) -> Option<u64> {
        self.known.get(atom.index()).is_some_and(|&known| known).then(|| self.atoms[atom.index()])
    }

    fn atom(&mut self, store: &Store, atom: Atom, assign: &dyn Fn(Variable) -> u64) -> u64 {
        if self.known.len() <= atom.index() {
            self.known.resize(atom.index() + 1, false);
            self.atoms.resize(atom.index() + 1, 0);
        }
        let mut stack = vec![atom];
        while let Some(&top) = stack.last() {
            let waiting = stack.len();
            if self.get(top).is_none() {
                for &operand in store.node(top).operands() {
                    self.try_operand(store, operand, &mut stack);
                }
                if stack.len() > waiting {
                    continue;
                }
                self.atoms[top.index()] = apply(store, top, |operand| self.operands[&operand], assign);
                self.known[top.index()] = true;
            }
            stack.pop();
        }
        self.atoms[atom.index()]
    }

    fn try_operand(&mut self, store: &Store, operand: Expr, missing: &mut Vec<Atom>) {
        if self.operands.contains_key(&operand) {
            return;
        }
        let (before, mut total) = (missing.len(), 0);
        for atom in store.sum(operand).atoms() {
            self.get(atom).map_or_else(|| missing.push(atom), |value| total ^= value);
        }
        self.steps += store.sum(operand).weight();
        if missing.len() == before {
            self.operands.insert(operand, total);
        }
    }
}

fn apply(store: &Store, atom: Atom, operand: impl Fn(Expr) -> u64, assign: &dyn Fn(Variable) -> u64) -> u64 {
    match store.node(atom) {
        Node::Variable(variable) => assign(*variable),
        Node::And([a, b]) => operand(*a) & operand(*b),
        Node::Match { pattern, inputs } => {
            let miss = |(at, &input): (usize, &Expr)| {
                if pattern >> at & 1 == 1 { !operand(input) } else { operand(input) }
            };
            let misses = inputs.iter().enumerate().map(miss).fold(0, |any, miss| any | miss);
            if *pattern == 0 { misses } else { !misses }
        }
        Node::Output { block, output } => {
            ranged::outputs(&block.formula, |input| operand(block.inputs[input]))[*output as usize]
        }
        Node::Table { table, inputs } => {
            let inputs: Vec<u64> = inputs.iter().map(|&input| operand(input)).collect();
            let entry = |lane: u32| {
                let index = inputs.iter().rev().fold(0, |index, input| index << 1 | input >> lane & 1);
                u64::from(store.truth(*table).get(index as usize))
            };
            match inputs.iter().all(|&input| input == 0 || input == u64::MAX) {
                true => entry(0).wrapping_neg(),
                false => (0..64).fold(0, |bits, lane| bits | entry(lane) << lane),
            }
        }
    }
}

fn hits(event: &[Equation], mut value: impl FnMut(Atom) -> u64) -> u64 {
    let holds = event.iter().fold(u64::MAX, |holds, (atoms, wanted)| {
        let parity = atoms.iter().fold(0, |parity, &atom| parity ^ value(atom));
        holds & if *wanted { parity } else { !parity }
    });
    holds.count_ones().into()
}

fn sampled(store: &Store, scenario: &Scenario, stream: u64) -> impl Fn(Variable) -> u64 {
    move |variable| match variable.role {
        Role::Mask => variable.noise(STREAM + stream),
        _ => u64::from(scenario.value(store, variable)).wrapping_neg(),
    }
}

#[derive(Default)]
pub(super) struct Checker {
    concrete: Block,
    kept: HashMap<(Scenario, u64), Block>,
}

impl Checker {
    pub fn confirm(
        &mut self,
        store: &Store,
        members: &[Expr],
        candidate: Candidate,
        effort: u64,
    ) -> Option<Distinguisher> {
        let Candidate { scenarios, event } = candidate;
        let chosen = scenarios.iter().flat_map(|scenario| &scenario.chosen).map(|&(variable, _)| variable);
        let mut publics = chosen.filter(|variable| variable.role == Role::Public);
        if scenarios[0].public != scenarios[1].public
            || publics.any(|at| scenarios[0].value(store, at) != scenarios[1].value(store, at))
        {
            return None;
        }
        let mut conditions = Vec::new();
        for parity in &event {
            let mut atoms = BTreeSet::new();
            for member in parity.members.iter().map(|&member| members[member]) {
                self.agrees_with_concrete_run(store, member).then_some(())?;
                atoms = &atoms ^ &store.sum(member).atoms().collect();
            }
            conditions.push((atoms.into_iter().collect(), parity.value));
        }
        let atoms: Sum = conditions.iter().flat_map(|(atoms, _): &Equation| atoms.iter().copied()).collect();
        // Only standard values of the labels say what the plain names are.
        let is_standard = scenarios.iter().all(Scenario::is_standard);
        (store.is_coherent(&atoms) && (is_standard || !store.has_plain_name(&atoms))).then_some(())?;
        // Here a ranged mask would pass for a public.
        (!store.is_ranged(&atoms)).then_some(())?;
        if self.kept.values().map(|block| block.atoms.len()).sum::<usize>() > KEPT_VALUES {
            self.kept.clear();
        }
        let steps = STEPS.saturating_mul(effort);
        let with_gap = |(probabilities, method): ([f64; 2], Method)| {
            (probabilities, (probabilities[0] - probabilities[1]).abs(), method)
        };
        let blocks = MOST_BLOCKS.saturating_mul(effort);
        let (probabilities, gap, method) = self
            .count(store, &conditions, &scenarios, FEW_MASKS, steps)
            .or_else(|| self.sample(store, &conditions, &scenarios, KEPT_BLOCKS, steps))
            .map(with_gap)
            .or_else(|| self.weigh(store, &conditions, &scenarios, effort))
            .or_else(|| self.count(store, &conditions, &scenarios, MOST_MASKS, steps).map(with_gap))
            .or_else(|| self.sample(store, &conditions, &scenarios, blocks, steps).map(with_gap))?;
        (gap > 0.0).then_some(Distinguisher { scenarios, event, probabilities, gap, method, distance: None })
    }

    fn weigh(
        &mut self,
        store: &Store,
        event: &[Equation],
        scenarios: &[Scenario; 2],
        effort: u64,
    ) -> Option<([f64; 2], f64, Method)> {
        let mut blocks =
            scenarios.each_ref().map(|scenario| self.kept.remove(&(scenario.clone(), 0)).unwrap_or_default());
        let plain =
            |side: usize, atom| blocks[side].atom(store, atom, &sampled(store, &scenarios[side], 0)) != 0;
        let weighed =
            diagram::probabilities(store, event, plain, DIAGRAM_NODES.saturating_mul(effort) as usize);
        self.kept.extend(scenarios.iter().map(|scenario| (scenario.clone(), 0)).zip(blocks));
        weighed.map(|(probabilities, gap)| (probabilities, gap, Method::Exact))
    }

    fn agrees_with_concrete_run(&mut self, store: &Store, member: Expr) -> bool {
        let assign = |variable: Variable| u64::from(variable.concrete).wrapping_neg();
        let value =
            store.sum(member).atoms().fold(0, |value, atom| value ^ self.concrete.atom(store, atom, &assign));
        !member.is_inverted() && (value != 0) == store.concrete(member)
    }

    fn count(
        &mut self,
        store: &Store,
        event: &[Equation],
        scenarios: &[Scenario; 2],
        most_masks: usize,
        steps: u64,
    ) -> Option<([f64; 2], Method)> {
        let (masked, masks) = masked_cone(store, event, most_masks)?;
        let words = 1usize << masks.len().saturating_sub(6);
        ((words * masked.len()) as u64 <= steps).then_some(())?;
        let [first, second] = scenarios.each_ref().map(|scenario| {
            let unmasked = self.kept.entry((scenario.clone(), 0)).or_default();
            let mut unmasked = |atom| unmasked.atom(store, atom, &sampled(store, scenario, 0));
            let mut values: HashMap<Atom, u64> = HashMap::new();
            let inside = masked.iter().flat_map(|&atom| store.node(atom).operands());
            let inside = inside.flat_map(|&operand| store.sum(operand).atoms());
            for atom in inside.chain(event.iter().flat_map(|(atoms, _)| atoms.iter().copied())) {
                values.entry(atom).or_insert_with(|| if masked.contains(&atom) { 0 } else { unmasked(atom) });
            }
            let mut total = 0;
            for word in 0..words {
                (!store.is_halted()).then_some(())?;
                let assign =
                    |mask| counting_word(masks.iter().take_while(|&&other| other != mask).count(), word);
                for &atom in &masked {
                    let operand =
                        |operand| store.sum(operand).atoms().fold(0, |bits, atom| bits ^ values[&atom]);
                    let value = apply(store, atom, operand, &assign);
                    values.insert(atom, value);
                }
                total += hits(event, |atom| values[&atom]);
            }
            Some(total as f64 / (64 * words) as f64)
        });
        Some(([first?, second?], Method::Exact))
    }

    fn sample(
        &mut self,
        store: &Store,
        event: &[Equation],
        scenarios: &[Scenario; 2],
        blocks: u64,
        mut steps: u64,
    ) -> Option<([f64; 2], Method)> {
        let mut totals = [0, 0];
        for block in 0..blocks {
            for (side, scenario) in scenarios.iter().enumerate() {
                let stream = 2 * block + side as u64;
                let mut passing = Block::default();
                let values = match block < KEPT_BLOCKS {
                    true => self.kept.entry((scenario.clone(), stream)).or_default(),
                    false => &mut passing,
                };
                totals[side] +=
                    hits(event, |atom| values.atom(store, atom, &sampled(store, scenario, stream)));
                steps = steps.checked_sub(passing.steps).filter(|_| !store.is_halted())?;
            }
            let samples = 64 * (block + 1);
            let probabilities = totals.map(|total| total as f64 / samples as f64);
            if samples.is_power_of_two()
                && samples as f64 * (probabilities[0] - probabilities[1]).powi(2) >= SIGNIFICANCE
            {
                return Some((probabilities, Method::Sampled(samples)));
            }
        }
        None
    }
}

/// The atoms that vary with the masks, inner ones first, and those masks. `None` for too many.
fn masked_cone(
    store: &Store,
    event: &[Equation],
    most_masks: usize,
) -> Option<(BTreeSet<Atom>, Vec<Variable>)> {
    let mut stack: Vec<Atom> = event.iter().flat_map(|(atoms, _)| atoms.iter().copied()).collect();
    let (mut masked, mut masks) = (BTreeSet::new(), Vec::new());
    while let Some(atom) = stack.pop() {
        if store.has_mask(&Sum::of(atom)) && masked.insert(atom) {
            masks.extend(store.as_variable(atom));
            (masks.len() <= most_masks).then_some(())?;
            stack.extend(store.node(atom).operands().iter().flat_map(|&operand| store.sum(operand).atoms()));
        }
    }
    Some((masked, masks))
}
