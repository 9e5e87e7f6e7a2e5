//! Looks for a leak in concrete runs, where a circuit has too many inputs to try them all.
//!
//! It knows the glitch model without stability, at order 1, on gates and plain registers without feedback.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::circuit::{Circuit, Kind, Renewal, Role, Signal};

/// One comparison errs with a chance of about `exp(-CONFIDENCE)`.
const CONFIDENCE: f64 = 25.0;

/// Evaluates the circuit on anything that gates can pass on.
trait Wire: Clone {
    fn gate(name: &str, inputs: &[&Self]) -> Self;
}

/// One bit for each run.
impl Wire for Vec<u64> {
    fn gate(name: &str, inputs: &[&Self]) -> Self {
        let pairs = inputs[0].iter().zip(inputs[inputs.len() - 1]);
        match name {
            "$_AND_" => pairs.map(|(a, b)| a & b).collect(),
            "$_XOR_" => pairs.map(|(a, b)| a ^ b).collect(),
            _ => panic!("an unexpected gate: {name}"),
        }
    }
}

/// Whether a share reaches the wire.
impl Wire for bool {
    fn gate(_: &str, inputs: &[&Self]) -> Self {
        inputs.iter().any(|&&is_reached| is_reached)
    }
}

/// Wires are numbered: the two constants, the bits of the ports, then the cells.
fn wire(circuit: &Circuit, signal: Signal) -> usize {
    let before = |port: usize| 2 + circuit.port_widths[..port].iter().sum::<usize>();
    match signal {
        Signal::Constant(bit) => bit.into(),
        Signal::Clock => unreachable!("the examples have one clock edge"),
        Signal::Port { port, bit } => before(port) + bit,
        Signal::Cell { cell, .. } => before(circuit.port_widths.len()) + cell,
    }
}

fn first_cell(circuit: &Circuit) -> usize {
    wire(circuit, Signal::Cell { cell: 0, bit: 0 })
}

/// By cycle and wire. `shares` gives one bit of a label, by its role, its position and its number of shares.
fn simulate<W: Wire>(
    circuit: &Circuit,
    [zero, one]: [&W; 2],
    mut shares: impl FnMut(Role, usize, usize) -> Vec<W>,
) -> Vec<Vec<W>> {
    let mut idle = vec![zero.clone(); first_cell(circuit)];
    idle[1] = one.clone();
    let mut cycles = vec![idle; circuit.cycles];
    for label in &circuit.labels {
        assert!(label.renewal == Renewal::Fresh || label.shares[0].cycles.clone().count() == 1);
        for cycle in label.shares[0].cycles.clone() {
            for bit in 0..circuit.label_width(label) {
                for (share, value) in label.shares.iter().zip(shares(label.role, bit, label.shares.len())) {
                    cycles[cycle][wire(circuit, Signal::Port { port: share.port, bit })] = value;
                }
            }
        }
    }
    for cycle in 0..circuit.cycles {
        for cell in &circuit.cells {
            let operands = cell.operands.iter().map(|word| wire(circuit, word[0]));
            let value = match cell.kind {
                Kind::Gate(name) => W::gate(name, &operands.map(|at| &cycles[cycle][at]).collect::<Vec<_>>()),
                _ if cycle == 0 => zero.clone(),
                _ => cycles[cycle - 1][wire(circuit, cell.operands[0][0])].clone(),
            };
            cycles[cycle].push(value);
        }
    }
    cycles
}

/// The sources that each probe sees, without the sets that others contain.
fn probes(circuit: &Circuit) -> Vec<BTreeSet<usize>> {
    let mut seen: Vec<BTreeSet<usize>> = (0..first_cell(circuit)).map(|source| [source].into()).collect();
    for cell in &circuit.cells {
        let inputs = cell.operands.iter().flat_map(|word| &seen[wire(circuit, word[0])]).copied();
        seen.push(if matches!(cell.kind, Kind::Gate(_)) { inputs.collect() } else { [seen.len()].into() });
    }
    let seen: BTreeSet<BTreeSet<usize>> = seen.into_iter().collect();
    let is_largest = |set: &&BTreeSet<usize>| seen.iter().filter(|other| set.is_subset(other)).count() == 1;
    seen.iter().filter(is_largest).cloned().collect()
}

/// What a probe sees in each run, as a number.
fn observations(wires: &[Vec<u64>], probe: &BTreeSet<usize>) -> Vec<u64> {
    assert!(probe.len() < 64);
    let mut seen = vec![0; 64 * wires[0].len()];
    for &source in probe {
        for (runs, word) in seen.chunks_mut(64).zip(&wires[source]) {
            (0..).zip(runs).for_each(|(run, bits)| *bits = *bits << 1 | word >> run & 1);
        }
    }
    seen
}

/// A chi-squared test that stays centred where most values are rare, against the tail bound of Laurent and Massart.
fn differ(first: &[u64], second: &[u64]) -> bool {
    let tagged = first.iter().map(|seen| 2 * seen).chain(second.iter().map(|seen| 2 * seen + 1));
    let mut tagged: Vec<u64> = tagged.collect();
    tagged.sort_unstable();
    let (mut excess, mut values) = (0.0, 0.0);
    for same in tagged.chunk_by(|a, b| a / 2 == b / 2).filter(|same| same.len() > 1) {
        let gap = same.len() as f64 - 2.0 * same.partition_point(|seen| seen % 2 == 0) as f64;
        (excess, values) = (excess + gap * gap / same.len() as f64 - 1.0, values + 1.0);
    }
    excess > 2.0 * (values * CONFIDENCE).sqrt() + 2.0 * CONFIDENCE
}

/// Whether `runs` runs under each tell the first of the `secrets` from another.
pub fn shows_leak(circuit: &Circuit, secrets: &[u64], runs: usize, rng: &mut Rng) -> bool {
    let [zero, one] = [0, u64::MAX].map(|word| vec![word; runs / 64]);
    let sample = |secret: u64, rng: &mut Rng| {
        simulate(circuit, [&zero, &one], |role, bit, count| {
            let mut shares: Vec<Vec<u64>> =
                (0..count).map(|_| zero.iter().map(|_| rng.u64(..)).collect()).collect();
            if role == Role::Secret {
                let value = vec![(secret >> bit & 1).wrapping_neg(); zero.len()];
                shares[0] = shares[1..].iter().fold(value, |sum, share| Wire::gate("$_XOR_", &[&sum, share]));
            }
            shares
        })
    };
    let reached = simulate(circuit, [&false; 2], |role, _, count| vec![role == Role::Secret; count]);
    let (probes, first) = (probes(circuit), sample(secrets[0], rng));
    secrets[1..].iter().any(|&secret| {
        let second = sample(secret, rng);
        (0..circuit.cycles).any(|cycle| {
            let mut exposed =
                probes.iter().filter(|probe| probe.iter().any(|&source| reached[cycle][source]));
            exposed.any(|probe| {
                differ(&observations(&first[cycle], probe), &observations(&second[cycle], probe))
            })
        })
    })
}
