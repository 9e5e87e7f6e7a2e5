//! Handshakes, waveforms and inverted copies against the oracle, which gets the same stimulus cycle by cycle.

use std::fs;

use fastrand::Rng;

use crate::circuit::{Cell, Circuit, Kind, Label, Renewal, Role, Share, Signal};
use crate::common::{Sandbox, for_each_seed};
use crate::compare::of_probes;
use crate::files::{self, DESIGN};
use crate::generate::Grower;
use crate::oracle::Oracle;
use crate::setting::Setting;

const POLICY: &str = "design.aleak.toml";

/// Whether its shares have one timing, and their ports to themselves.
fn can_wait(circuit: &Circuit, label: &Label) -> bool {
    let users = |port| circuit.labels.iter().flat_map(|it| &it.shares).filter(|it| it.port == port).count();
    !matches!(label.role, Role::Fixed(_))
        && label.shares.iter().all(|share| share.cycles == label.shares[0].cycles && users(share.port) == 1)
}

fn pulse(port: usize, cycle: usize) -> Label {
    let shares = vec![Share { port, cycles: cycle..=cycle }];
    Label { role: Role::Fixed(1), shares, arithmetic: false, renewal: Renewal::Never }
}

/// Has some readers of bit 0 of a port take it through an inverter from a new port, which is returned.
fn add_inverse(circuit: &mut Circuit, port: usize, rng: &mut Rng) -> usize {
    let inverse = circuit.add_port(circuit.port_widths[port]);
    let operands = vec![vec![Signal::Port { port: inverse, bit: 0 }]];
    circuit.insert_cell(0, Cell { kind: Kind::Gate("$_NOT_"), operands, width: 1 });
    for signal in circuit.cells.iter_mut().flat_map(|cell| &mut cell.operands).flatten() {
        if *signal == (Signal::Port { port, bit: 0 }) && rng.bool() {
            *signal = Signal::Cell { cell: 0, bit: 0 };
        }
    }
    inverse
}

/// The ports of these fixed labels, and a waveform of them.
fn waveform(circuit: &Circuit, fixed: &[&Label]) -> (Vec<String>, String) {
    let mut ports: Vec<usize> = fixed.iter().map(|label| label.shares[0].port).collect();
    ports.sort_unstable();
    ports.dedup();
    let mut text = String::from("$scope module tb $end\n$var wire 1 ! tick $end\n");
    for &port in &ports {
        text += &format!("$var wire {} p{port} in{port} $end\n", circuit.port_widths[port]);
    }
    text += "$upscope $end\n$enddefinitions $end\n";
    for cycle in 0..circuit.cycles {
        text += &format!("#{}\n0!\n", 2 * cycle);
        for &port in &ports {
            let label =
                fixed.iter().find(|it| it.shares[0].port == port && it.shares[0].cycles.contains(&cycle));
            let value = if let Some(Label { role: Role::Fixed(value), .. }) = label { *value } else { 0 };
            text += &format!("b{value:0width$b} p{port}\n", width = circuit.port_widths[port]);
        }
        text += &format!("#{}\n1!\n", 2 * cycle + 1);
    }
    (ports.iter().map(|port| format!("in{port}")).collect(), text)
}

/// Writes the files for a run in which the labels wait at random. Returns that run with one label for each wait.
fn write_with_waits(plain: &Circuit, sandbox: &Sandbox, rng: &mut Rng) -> Circuit {
    let (mut driven, mut counted) = (plain.clone(), Circuit { labels: Vec::new(), ..plain.clone() });
    let (mut handshakes, mut copy) = (vec![String::new(); plain.labels.len()], None);
    for (label, keys) in plain.labels.iter().zip(&mut handshakes) {
        if !can_wait(plain, label) {
            counted.labels.push(label.clone());
            continue;
        }
        let (mut start, last) = label.shares[0].cycles.clone().into_inner();
        let is_transfer = |&cycle: &usize| cycle == last || label.renewal != Renewal::Never && rng.bool();
        let (transfers, ready): (Vec<usize>, _) =
            ((start..=last).filter(is_transfer).collect(), driven.add_port(1));
        *keys = format!("when = 'in{ready}'\ncycles = [{start}, 'end']\n");
        if label.renewal != Renewal::Fresh || last + 1 < plain.cycles {
            *keys += &format!("transfers = {}\n", transfers.len());
        }
        for cycle in transfers {
            let shares = label.shares.iter().map(|share| Share { port: share.port, cycles: start..=cycle });
            counted.labels.push(Label { shares: shares.collect(), renewal: Renewal::Never, ..label.clone() });
            driven.labels.push(pulse(ready, cycle));
            start = cycle + 1;
        }
        copy = copy.or(Some(label.shares[0].port));
    }
    let recorded = driven.clone();
    let copy = copy.map(|port| (port, add_inverse(&mut driven, port, rng)));
    // Only a port with a label is written.
    driven.labels.extend(copy.map(|(_, inverse)| pulse(inverse, 0)));
    files::write(&driven, sandbox);

    let written = fs::read_to_string(sandbox.path(POLICY)).unwrap();
    let mut entries = written.split("\n[[");
    let mut policy = entries.next().unwrap().to_owned();
    for (entry, keys) in entries.zip(&handshakes).filter(|(entry, _)| !entry.starts_with("fixed")) {
        let lines = entry.lines().filter(|line| keys.is_empty() || !line.starts_with("cycles"));
        policy += &format!("\n[[{}\n{keys}", lines.collect::<Vec<_>>().join("\n"));
    }
    if let Some((port, inverse)) = copy {
        policy = policy
            .replace(&format!("\"in{port}\""), &format!("{{ at = 'in{port}', also = '!in{inverse}' }}"));
    }
    let fixed: Vec<&Label> =
        recorded.labels.iter().filter(|label| matches!(label.role, Role::Fixed(_))).collect();
    let (inputs, vcd) = waveform(&recorded, &fixed);
    sandbox.write("tb.vcd", vcd);
    sandbox.write(
        POLICY,
        policy + &format!("\n[testbench]\nfile = 'tb.vcd'\nclock = 'tick'\ninputs = {inputs:?}"),
    );
    counted
}

#[test]
fn waiting_labels_recorded_inputs_and_inverted_copies() {
    let mut verdicts = [0, 0];
    for_each_seed(60, |rng| {
        let setting = Setting::random(rng);
        let mut grower = Grower::new(rng, setting);
        grower.grow(rng);
        let sandbox = Sandbox::new();
        let counted = write_with_waits(grower.circuit(), &sandbox, rng);
        let expected = Oracle::new(&counted).judge(&counted, setting);
        let report = sandbox.verify(&format!("{DESIGN} {}", setting.arguments())).report();
        let policy = fs::read_to_string(sandbox.path(POLICY)).unwrap();
        assert_eq!(of_probes(&report), if expected.leaks { "leak" } else { "secure" }, "{policy}\n{report}");
        assert_eq!(report.leaking_cycles(), expected.leaking_cycles, "{policy}\n{report}");
        verdicts[usize::from(expected.leaks)] += 1;
    });
    assert!(verdicts.iter().all(|&count| count >= 6), "{verdicts:?}");
}
