//! Draws the ports and labels of a random circuit.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::circuit::{Circuit, Label, Renewal, Role, Share};
use crate::setting::{Notion, Setting};

/// Truth tables have 2 to the power of this many rows.
const MAX_VARIABLES: usize = 12;

/// A circuit with no cells yet.
pub fn random_inputs(rng: &mut Rng, setting: Setting) -> Circuit {
    loop {
        let circuit = draw(rng, setting);
        if circuit.variable_count() <= MAX_VARIABLES {
            return circuit;
        }
    }
}

fn draw(rng: &mut Rng, setting: Setting) -> Circuit {
    let probing = setting.notion == Notion::Probing;
    let mut circuit = Circuit::new(rng.usize(1..=if setting.order == 1 { 5 } else { 4 }));
    if probing && rng.usize(..5) == 0 {
        circuit.checked = random_cycles(rng, circuit.cycles);
    }
    let share_count = match rng.usize(..12) {
        0 | 1 => setting.order + 2,
        2 | 3 => setting.order.max(2),
        _ => setting.order + 1,
    };
    let width = [1, 1, 1, 2, 2, 3][rng.usize(..6)];
    let arithmetic = probing && width > 1 && rng.usize(..3) == 0;
    let arrival = random_arrival(rng, circuit.cycles);
    for _ in 0..rng.usize(1..=3) {
        let cycles = if rng.usize(..4) == 0 { random_cycles(rng, circuit.cycles) } else { arrival.clone() };
        let mut label = new_label(&mut circuit, Role::Secret, width, share_count, cycles);
        label.arithmetic = arithmetic;
        vary_timing(rng, &mut label, circuit.cycles, probing && !arithmetic);
        circuit.labels.push(label);
    }
    let mut others = vec![(Role::Mask, 1); rng.usize(..=4)];
    for (count, odds) in [(1, 3), (1, 6), (share_count, 8)] {
        others.extend((rng.usize(..odds) == 0).then_some((Role::Public, count)));
    }
    for (role, count) in others {
        let cycles = if rng.bool() { arrival.clone() } else { random_arrival(rng, circuit.cycles) };
        let mut label =
            new_label(&mut circuit, role, if rng.usize(..4) == 0 { 1 } else { width }, count, cycles);
        if rng.usize(..3) == 0 {
            label.renewal = Renewal::Fresh;
        }
        circuit.labels.push(label);
    }
    for _ in 0..rng.usize(..=2) {
        add_control(rng, &mut circuit);
    }
    circuit
}

pub fn new_label(
    circuit: &mut Circuit,
    role: Role,
    width: usize,
    count: usize,
    cycles: RangeInclusive<usize>,
) -> Label {
    let shares =
        (0..count).map(|_| Share { port: circuit.add_port(width), cycles: cycles.clone() }).collect();
    Label { role, shares, arithmetic: false, renewal: Renewal::Never }
}

fn random_cycles(rng: &mut Rng, cycles: usize) -> RangeInclusive<usize> {
    let first = rng.usize(..cycles);
    first..=rng.usize(first..cycles)
}

pub fn random_arrival(rng: &mut Rng, cycles: usize) -> RangeInclusive<usize> {
    match rng.usize(..4) {
        0 => random_cycles(rng, cycles),
        1 => 1.min(cycles - 1)..=cycles - 1,
        _ => 0..=cycles - 1,
    }
}

pub fn vary_timing(rng: &mut Rng, secret: &mut Label, cycles: usize, may_be_serial: bool) {
    match rng.usize(..10) {
        0 => secret.renewal = Renewal::Fresh,
        1 if may_be_serial => secret.renewal = Renewal::Serial,
        2 | 3 => secret.shares.iter_mut().for_each(|share| share.cycles = random_cycles(rng, cycles)),
        // Two shares take turns on one port, with or without a gap.
        4 if cycles > 1 => {
            let turn = rng.usize(1..cycles);
            secret.shares[0].cycles = 0..=rng.usize(..turn);
            secret.shares[1] = Share { port: secret.shares[0].port, cycles: turn..=cycles - 1 };
        }
        _ => {}
    }
}

/// A fixed input that changes now and then.
fn add_control(rng: &mut Rng, circuit: &mut Circuit) {
    let width = rng.usize(1..=2);
    let port = circuit.add_port(width);
    let mut first = 0;
    while first < circuit.cycles {
        let last = rng.usize(first..circuit.cycles);
        let (role, shares) = (Role::Fixed(rng.u64(..1 << width)), vec![Share { port, cycles: first..=last }]);
        circuit.labels.push(Label { role, shares, arithmetic: false, renewal: Renewal::Never });
        first = last + rng.usize(1..=2);
    }
}
