//! The model's half cycles: flip-flops on any clock pin, and latches, simulated as docs/model.md words it.

use crate::domains::{Domains, combinational, of_gate};
use crate::gates::{Gate, Gates, Wire};
use crate::setting::Setting;
use crate::stimulus::Stimulus;
use crate::truth::{Function, FunctionSet, ONE, Tables, ZERO};

/// Repeats `update` on every wire until none changes. A latch may read a later wire.
fn relax<T: PartialEq>(wires: &mut [T], mut update: impl FnMut(Wire, &[T]) -> T) {
    for _ in 0..=wires.len() {
        let mut is_changed = false;
        for wire in 0..wires.len() {
            let new = update(wire, wires);
            is_changed |= wires[wire] != new;
            wires[wire] = new;
        }
        if !is_changed {
            return;
        }
    }
    panic!("open latches form a loop");
}

/// All wires just after the clock has moved, while the inputs, flip-flops and latches still have their values.
fn after_edge(gates: &Gates, last: &[Function], tables: &mut Tables) -> Vec<Function> {
    let mut values = last.to_vec();
    for (wire, &gate) in gates.gates.iter().enumerate() {
        values[wire] = match gate {
            Gate::Clock => tables.not(last[wire]),
            _ => combinational(gate, &values, tables).unwrap_or(last[wire]),
        };
    }
    values
}

/// The values in one half. `last` is the half before, if an edge has passed.
fn settle(
    gates: &Gates,
    ports: &[Vec<Function>],
    is_high: bool,
    last: Option<&[Function]>,
    tables: &mut Tables,
) -> Vec<Function> {
    let moved = last.map(|last| after_edge(gates, last, tables));
    let mut values = vec![ZERO; gates.gates.len()];
    relax(&mut values, |wire, values| match (gates.gates[wire], last.zip(moved.as_ref())) {
        (Gate::Clock, _) => Function::constant(is_high),
        (Gate::Input { port, bit }, _) => ports[port][bit],
        (Gate::FlipFlop { init, .. } | Gate::EdgeTriggered { init, .. }, None) => Function::constant(init),
        (Gate::FlipFlop { next, .. }, Some((last, _))) => last[if is_high { next } else { wire }],
        (Gate::EdgeTriggered { pin, data, .. }, Some((last, moved))) => {
            let [first, second] = [(last[pin], moved[pin]), (moved[pin], values[pin])]
                .map(|(old, new)| tables.mux(old, new, ZERO));
            let rises = tables.mux(first, second, ONE);
            tables.mux(rises, last[wire], last[data])
        }
        (Gate::Latch { init, pin, data }, _) => {
            tables.mux(values[pin], last.map_or(Function::constant(init), |last| last[wire]), values[data])
        }
        (gate, _) => combinational(gate, values, tables).expect("every source has an arm"),
    });
    values
}

fn of_half(gates: &Gates, now: &[Function], before: &[Function], setting: Setting) -> Vec<Domains> {
    let source = |wire: Wire| Domains::of_source(now[wire], before[wire], setting);
    let quiet = |wire| Domains { stable: true, glitches: FunctionSet::default(), ..source(wire) };
    let mut wires: Vec<Domains> = (0..now.len()).map(quiet).collect();
    relax(&mut wires, |wire, wires| match gates.gates[wire] {
        Gate::Latch { pin, data, .. } if now[pin] != ZERO && !wires[data].stable => {
            let enable = if now[pin] == ONE { FunctionSet::default() } else { source(pin).glitches };
            let glitches = [&source(wire).glitches[..], &wires[data].glitches, &enable].concat();
            Domains { stable: false, glitches: glitches.into_iter().collect(), ..source(wire) }
        }
        gate => of_gate(gate, now[wire], before[wire], wires, setting),
    });
    wires
}

/// By half cycle and wire.
pub fn simulate(
    gates: &Gates,
    stimulus: &Stimulus,
    setting: Setting,
    tables: &mut Tables,
) -> Vec<Vec<Domains>> {
    let mut before = settle(gates, &stimulus.before, true, None, tables);
    let mut halves = vec![];
    for (ports, is_high) in stimulus.ports.iter().flat_map(|ports| [(ports, true), (ports, false)]) {
        let now = settle(gates, ports, is_high, (!halves.is_empty()).then_some(&before), tables);
        halves.push(of_half(gates, &now, &before, setting));
        before = now;
    }
    halves
}
