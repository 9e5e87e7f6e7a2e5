//! The simulators of the lanes against an evaluation of every gate of the netlist.

use fastrand::Rng;

use crate::base::lanes::{LaneRow, LaneWords};
use crate::netlist::{Gate, Net, Netlist, Register};
use crate::sim::{BitSliced, LaneSchedule, LaneSimulator, Logic, Program, ToggleCircuit, ToggleSimulator};

const INPUTS: u32 = 6;
const SOURCES: u32 = 2 + INPUTS + 80;

fn random_netlist(rng: &mut Rng) -> Netlist {
    let mut gates = vec![Gate::Literal; 2];
    gates.extend((2..SOURCES).map(|net| if net < 2 + INPUTS { Gate::Input } else { Gate::Register }));
    for count in SOURCES..700 {
        let [a, b, c] = [(); 3].map(|()| Net(rng.u32(..count)));
        let choices = [
            Gate::Not(a),
            Gate::And(a, b),
            Gate::Or(a, b),
            Gate::Xor(a, b),
            Gate::Mux { select: a, low: b, high: c },
        ];
        gates.push(choices[rng.usize(..choices.len())]);
    }
    let mut netlist = Netlist::of_gates(gates);
    netlist.probed.iter_mut().for_each(|is_probed| *is_probed = rng.u8(..8) > 0);
    let register = |net| Register { output: Net(net), next: Net(rng.u32(..700)), start: false };
    netlist.registers = (2 + INPUTS..SOURCES).map(register).collect();
    netlist
}

fn settle(netlist: &Netlist, values: &mut [u64]) {
    for (net, &gate) in netlist.gates.iter().enumerate() {
        values[net] = BitSliced.gate(gate, |input| values[input.index()]).unwrap_or(values[net]);
    }
}

#[test]
fn only_settled_changes_of_probed_nets_count() {
    for mut rng in (0..8).map(Rng::with_seed) {
        let (netlist, inputs) = (random_netlist(&mut rng), Vec::from_iter((2..2 + INPUTS).map(Net)));
        let circuit = ToggleCircuit::new(&netlist, &inputs);
        let mut sim = ToggleSimulator::new(&circuit, []);
        // One word of the lanes is followed, and the others stay at rest.
        let word = rng.usize(..8);
        let row = |bits| LaneRow(std::array::from_fn(|at| if at == word { bits } else { 0 }));
        let mut values = vec![0; netlist.gates.len()];
        values[Net::ONE.index()] = u64::MAX;
        settle(&netlist, &mut values);
        sim.settle();
        sim.take_toggles();
        for _ in 0..30 {
            let before = values.clone();
            netlist.registers.iter().for_each(|it| values[it.output.index()] = before[it.next.index()]);
            sim.clock();
            for _ in 0..rng.usize(..4) {
                let (input, flop) = (inputs[rng.usize(..inputs.len())], rng.usize(..netlist.registers.len()));
                let [driven, forced] = [rng.u64(..), rng.u64(..)];
                (values[input.index()], values[netlist.registers[flop].output.index()]) = (driven, forced);
                sim.settle();
                sim.drive(input, row(driven));
                sim.force(flop, row(forced));
            }
            settle(&netlist, &mut values);
            sim.settle();
            let toggles = sim.take_toggles();
            for lane in 0..64 {
                let toggled =
                    |&net: &usize| netlist.probed[net] && (before[net] ^ values[net]) >> lane & 1 == 1;
                assert_eq!(toggles.get(64 * word + lane) as usize, (0..values.len()).filter(toggled).count());
            }
        }
    }
}

#[test]
fn a_guess_at_the_constants_never_changes_a_value() {
    let (mut guessed, mut broken) = (0, 0);
    for mut rng in (0..24).map(Rng::with_seed) {
        let (netlist, inputs) = (random_netlist(&mut rng), Vec::from_iter((2..2 + INPUTS).map(Net)));
        let observed = Vec::from_iter((0..32).map(|_| Net(rng.u32(..700))));
        let starts = Vec::from_iter(netlist.registers.iter().map(|_| rng.bool()));
        let program = Program::of_values(&netlist, &inputs);
        let schedule = LaneSchedule::new(&program, observed.iter().copied(), &starts);
        let (mut sim, word) = (LaneSimulator::new(&program, &schedule), rng.usize(..8));
        let (mut values, mut parked) = (vec![0; netlist.gates.len()], u64::MAX);
        values[Net::ONE.index()] = u64::MAX;
        for cycle in 0..600 {
            // At first all rests. Then rare events in single lanes wake one part after another.
            let (lane, event) = (rng.usize(..64), if cycle < 70 { 99 } else { rng.usize(..60) });
            let mut restarting = parked;
            if event < 2 {
                sim.restart(64 * word + lane);
                (restarting, parked) = (restarting | 1 << lane, parked & !(1 << lane));
            } else if event < 8 {
                sim.park(64 * word + lane);
                (restarting, parked) = (restarting | 1 << lane, parked | 1 << lane);
            }
            let before = values.clone();
            for (register, &start) in netlist.registers.iter().zip(&starts) {
                let start = u64::from(start).wrapping_neg();
                values[register.output.index()] =
                    BitSliced.mux(restarting, before[register.next.index()], start);
            }
            sim.clock();
            let (mut numbers, number) =
                (LaneWords::filled(0), if event == 8 { 1 << rng.u32(..INPUTS) } else { 0 });
            numbers.set(64 * word + lane, number);
            inputs
                .iter()
                .enumerate()
                .for_each(|(bit, net)| values[net.index()] = u64::from(number >> bit & 1) << lane);
            sim.drive(&inputs, &numbers);
            if event == 9 {
                let flop = rng.usize(..starts.len());
                let held = &mut values[netlist.registers[flop].output.index()];
                *held ^= 1 << lane;
                sim.force(64 * word + lane, flop, *held >> lane & 1 == 1);
            }
            let had_guessed = sim.has_guessed();
            settle(&netlist, &mut values);
            sim.settle();
            guessed += usize::from(sim.has_guessed());
            broken += usize::from(had_guessed && !sim.has_guessed());
            for (row, net) in sim.read(&observed).rows().iter().zip(&observed) {
                assert_eq!(row.0[word], values[net.index()], "cycle {cycle}");
            }
        }
    }
    assert!(guessed > 3000 && broken > 50, "{guessed} cycles were guessed, and {broken} broke a guess");
}
