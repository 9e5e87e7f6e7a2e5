//! Re-checks a candidate witness about ranged masks, on gates over independent draws.
//!
//! It evaluates those with its own code, and counts with another crate's diagrams. It trusts that the gates are the
//! observed bits, which the concrete run bears out, and it trusts the histogram of a narrowed word.

use biodivine_lib_bdd::{Bdd, BddVariable, BddVariableSet, op_function};
use num_traits::ToPrimitive;

use super::SIGNIFICANCE;
use crate::expr::{DiagramLevel, Edge, Flattened, Forgotten, Formula, Step, Store};
use crate::prove::witness::{Candidate, Distinguisher, Method, Parity, Scenario};

/// No search uses these samples, so they did not choose the event.
const STREAM: u64 = 17 << 48;
/// More gates are a multiplier's, and are sampled first.
const FEW_GATES: usize = 1500;
const MOST_BLOCKS: u64 = 1 << 14;
const MOST_NODES: usize = 50_000;

/// In 64 lanes.
pub(super) fn outputs(formula: &Formula, input: impl Fn(usize) -> u64) -> Vec<u64> {
    let read = |values: &[u64], edge: Edge| {
        let value = edge.step().map_or(0, |step| values[step]);
        if edge.is_inverted() { !value } else { value }
    };
    let mut values = Vec::with_capacity(formula.steps.len());
    for step in &formula.steps {
        let read = |edge| read(&values, edge);
        values.push(match *step {
            Step::Input(number) => input(number as usize),
            Step::And([a, b]) => read(a) & read(b),
            Step::Xor([a, b]) => read(a) ^ read(b),
            Step::Mux([select, low, high]) => read(select) & read(high) | !read(select) & read(low),
        });
    }
    formula.outputs.iter().map(|&output| read(&values, output)).collect()
}

/// The event numbers the formula's outputs. `sampled` is a budget of gates times words, and `nodes` one for diagrams.
pub(in crate::prove) fn confirm_in_range(
    store: &Store,
    flat: &Flattened,
    Candidate { scenarios, event }: Candidate,
    sampled: u64,
    nodes: u64,
) -> Option<Distinguisher> {
    let agree = |variable| scenarios[0].value(store, variable) == scenarios[1].value(store, variable);
    flat.given()
        .all(|(_, variable)| variable.role == crate::expr::Role::Secret || agree(variable))
        .then_some(())?;
    // Only standard values of the labels say what the plain names are.
    let is_standard = scenarios.iter().all(Scenario::is_standard);
    (flat.forgotten == Forgotten::Nothing || flat.forgotten == Forgotten::Plain && is_standard)
        .then_some(())?;
    let looked_at = event_alone(flat, &event);
    let weigh = || weigh(store, &looked_at, &scenarios, nodes as usize);
    let sample = || sample(store, &looked_at, &scenarios, sampled);
    let (probabilities, gap, method) = if looked_at.formula.steps.len() <= FEW_GATES {
        weigh().or_else(sample)
    } else {
        sample().or_else(weigh)
    }?;
    (gap > 0.0).then_some(Distinguisher { scenarios, event, probabilities, gap, method, distance: None })
}

/// Its one output says whether the event holds.
fn event_alone(flat: &Flattened, event: &[Parity]) -> Flattened {
    let mut formula = flat.formula.clone();
    let holds = event.iter().fold(Edge::ONE, |all, Parity { members, value }| {
        let total =
            members.iter().fold(Edge::literal(!value), |total, &at| formula.xor(total, formula.outputs[at]));
        formula.and(all, total)
    });
    Flattened { formula: formula.cone(&[holds]), ..flat.clone() }
}

fn sample(
    store: &Store,
    flat: &Flattened,
    scenarios: &[Scenario; 2],
    steps: u64,
) -> Option<([f64; 2], f64, Method)> {
    let (draws, mut totals) = (flat.used_draws(), [0u64; 2]);
    let cost = 2 * flat.formula.steps.len() as u64 + 4096 * draws.len() as u64 + 1;
    for block in (0..MOST_BLOCKS.min(4 * steps / cost)).take_while(|_| !store.is_halted()) {
        for (side, scenario) in scenarios.iter().enumerate() {
            let given = |variable| u64::from(scenario.value(store, variable)).wrapping_neg();
            let words = flat.sample(&draws, STREAM + 2 * block + side as u64, given);
            totals[side] += u64::from(outputs(&flat.formula, |input| words[input])[0].count_ones());
        }
        let samples = 64 * (block + 1);
        let probabilities = totals.map(|total| total as f64 / samples as f64);
        let gap = (probabilities[0] - probabilities[1]).abs();
        if samples.is_power_of_two() && samples as f64 * gap * gap >= SIGNIFICANCE {
            return Some((probabilities, gap, Method::Sampled(samples)));
        }
    }
    None
}

fn weigh(
    store: &Store,
    flat: &Flattened,
    scenarios: &[Scenario; 2],
    mut nodes: usize,
) -> Option<([f64; 2], f64, Method)> {
    let is_drawn = |level| {
        if let DiagramLevel::Input(input) = level { flat.inputs[input].draw.map(|_| input) } else { None }
    };
    let order: Vec<usize> = flat.levels()?.into_iter().filter_map(is_drawn).collect();
    let (variables, formula) = (BddVariableSet::new_anonymous(order.len() as u16), flat.with_validity());
    let mut count = |scenario: &Scenario| {
        let mut values: Vec<Bdd> = Vec::new();
        let read = |values: &[Bdd], edge: Edge| {
            let value = edge.step().map_or_else(|| variables.mk_false(), |step| values[step].clone());
            if edge.is_inverted() { value.not() } else { value }
        };
        let mut apply = |a: &Bdd, b: &Bdd, operation: super::diagram::Connective| {
            let result = Bdd::binary_op_with_limit(nodes.min(MOST_NODES), a, b, operation)?;
            nodes = nodes.checked_sub(result.size()).filter(|_| !store.is_halted())?;
            Some(result)
        };
        for step in &formula.steps {
            let operands: Vec<Bdd> = step.operands().iter().map(|&edge| read(&values, edge)).collect();
            values.push(match *step {
                Step::Input(input) => match order.iter().position(|&drawn| drawn == input as usize) {
                    Some(place) => variables.mk_var(BddVariable::from_index(place)),
                    None => {
                        read(&[], Edge::literal(scenario.value(store, flat.inputs[input as usize].variable)))
                    }
                },
                Step::And(_) => apply(&operands[0], &operands[1], op_function::and)?,
                Step::Xor(_) => apply(&operands[0], &operands[1], op_function::xor)?,
                Step::Mux(_) => {
                    let low = apply(&operands[1], &operands[0], op_function::and_not)?;
                    let high = apply(&operands[2], &operands[0], op_function::and)?;
                    apply(&low, &high, op_function::or)?
                }
            });
        }
        let [holds, is_valid] = [0, 1].map(|output| read(&values, formula.outputs[output]));
        Some((apply(&holds, &is_valid, op_function::and)?.exact_cardinality(), is_valid.exact_cardinality()))
    };
    let [(first, all), (second, _)] = [count(&scenarios[0])?, count(&scenarios[1])?];
    let gap = if first > second { &first - &second } else { &second - &first };
    let [first, second, gap] = [first, second, gap].map(|count| Some(count.to_f64()? / all.to_f64()?));
    Some(([first?, second?], gap?, Method::Exact))
}
