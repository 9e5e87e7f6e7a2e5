//! The expression, stability and glitch set of every wire in every cycle.

use crate::gates::{Gate, Gates, Wire};
use crate::setting::{Model, Notion, Setting};
use crate::stimulus::Stimulus;
use crate::truth::{Function, FunctionSet, ONE, Tables, ZERO};

#[derive(Clone, PartialEq)]
pub struct Domains {
    pub now: Function,
    pub before: Function,
    pub stable: bool,
    /// Without constants, and with the old values of unstable sources in the robust model.
    pub glitches: FunctionSet,
}

impl Domains {
    fn settled(now: Function, before: Function, setting: Setting) -> Self {
        Self { now, before, stable: setting.stability, glitches: FunctionSet::from_iter([now]) }
    }

    pub fn of_source(now: Function, before: Function, setting: Setting) -> Self {
        let mut source = Self::settled(now, before, setting);
        if now != before || setting.notion != Notion::Probing && !now.is_constant() {
            source.stable = false;
            source.glitches =
                [now].into_iter().chain((setting.model == Model::Robust).then_some(before)).collect();
        }
        source
    }

    fn is_held_at(&self, value: Function) -> bool {
        self.stable && self.now == value
    }
}

/// By cycle and wire.
pub fn simulate(
    gates: &Gates,
    stimulus: &Stimulus,
    setting: Setting,
    tables: &mut Tables,
) -> Vec<Vec<Domains>> {
    let mut before = settle(gates, &stimulus.before, None, tables);
    let mut cycles = vec![];
    for ports in &stimulus.ports {
        // No clock edge falls before cycle 0.
        let now = settle(gates, ports, (!cycles.is_empty()).then_some(&before), tables);
        cycles.push(of_cycle(gates, &now, &before, setting));
        before = now;
    }
    cycles
}

pub fn of_cycle(gates: &Gates, now: &[Function], before: &[Function], setting: Setting) -> Vec<Domains> {
    let mut wires = Vec::with_capacity(now.len() + 200);
    for (wire, &gate) in gates.gates.iter().enumerate() {
        wires.push(of_gate(gate, now[wire], before[wire], &wires, setting));
    }
    wires
}

pub fn settle(
    gates: &Gates,
    ports: &[Vec<Function>],
    clocked: Option<&[Function]>,
    tables: &mut Tables,
) -> Vec<Function> {
    let mut values: Vec<Function> = vec![];
    for &gate in &gates.gates {
        values.push(match gate {
            Gate::Input { port, bit } => ports[port][bit],
            Gate::FlipFlop { init, next } => clocked.map_or(Function::constant(init), |last| last[next]),
            _ => combinational(gate, &values, tables).expect("a circuit without halves has no other sources"),
        });
    }
    values
}

/// `None` for a source.
pub fn combinational(gate: Gate, values: &[Function], tables: &mut Tables) -> Option<Function> {
    Some(match gate {
        Gate::Literal(value) => Function::constant(value),
        Gate::Not(a) => tables.not(values[a]),
        Gate::And(a, b) => tables.mux(values[a], ZERO, values[b]),
        Gate::Or(a, b) => tables.mux(values[a], values[b], ONE),
        Gate::Xor(a, b) => tables.xor(values[a], values[b]),
        Gate::Mux { select, low, high } => tables.mux(values[select], values[low], values[high]),
        _ => return None,
    })
}

pub fn of_gate(gate: Gate, now: Function, before: Function, wires: &[Domains], setting: Setting) -> Domains {
    let stable = Domains::settled(now, before, setting);
    let held = |wire: Wire, value| wires[wire].is_held_at(value);
    let inputs = match gate {
        Gate::Literal(_) => return stable,
        Gate::Input { .. }
        | Gate::FlipFlop { .. }
        | Gate::Clock
        | Gate::EdgeTriggered { .. }
        | Gate::Latch { .. } => return Domains::of_source(now, before, setting),
        Gate::And(a, b) if held(a, ZERO) || held(b, ZERO) => return stable,
        Gate::Or(a, b) if held(a, ONE) || held(b, ONE) => return stable,
        Gate::Mux { select, low, .. } if held(select, ZERO) => &[low][..],
        Gate::Mux { select, high, .. } if held(select, ONE) => &[high],
        Gate::Mux { select, low, high } => &[select, low, high],
        Gate::And(a, b) | Gate::Or(a, b) | Gate::Xor(a, b) => &[a, b],
        Gate::Not(a) => &[a],
    };
    // Only two models look at glitches.
    if inputs.iter().all(|&input| wires[input].stable)
        || !matches!(setting.model, Model::Glitch | Model::Robust)
    {
        return stable;
    }
    let glitches = inputs.iter().flat_map(|&input| wires[input].glitches.iter().copied()).collect();
    Domains { stable: false, glitches, ..stable }
}
