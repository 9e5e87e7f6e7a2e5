//! A simulator that prunes against one that does not, on runs whose selects seldom turn.

use fastrand::Rng;

use crate::expr::{Expr, Role, Variable};
use crate::netlist::{Gate, Net, Netlist, Register, Signal};
use crate::sim::{Cell, Program, Simulator, Stability};

const SELECTS: std::ops::Range<u32> = 2..6;
const DATA: std::ops::Range<u32> = 6..12;
const REGISTERS: std::ops::Range<u32> = 12..20;
const GATES: u32 = 200;
const CYCLES: u64 = 2500;

/// No register feeds itself or an earlier one, so expressions stay small.
fn random_netlist(rng: &mut Rng) -> Netlist {
    let mut gates = [vec![Gate::Literal; 2], vec![Gate::Input; SELECTS.len() + DATA.len()]].concat();
    gates.resize(REGISTERS.end as usize, Gate::Register);
    let (mut readable, mut registers) = (Vec::from_iter(DATA.map(Net)), Vec::new());
    for output in REGISTERS.map(Net) {
        for _ in 0..GATES / REGISTERS.len() as u32 {
            let [a, b, c] = [(); 3].map(|()| readable[rng.usize(..readable.len())]);
            let rare = Net(rng.u32(SELECTS));
            let mux = |select| Gate::Mux { select, low: a, high: b };
            readable.push(Net(gates.len() as u32));
            gates.push(
                [Gate::Not(a), Gate::And(a, b), Gate::Or(a, rare), Gate::Xor(a, b), mux(c), mux(rare)]
                    [rng.usize(..6)],
            );
        }
        registers.push(Register { output, next: readable[readable.len() - 1], start: rng.bool() });
        readable.push(output);
    }
    let outputs = vec![Signal {
        name: "out".into(),
        nets: readable[readable.len() - 6..].to_vec(),
        offset: 0,
        ascending: false,
    }];
    let mut netlist = Netlist::of_gates(gates);
    (netlist.registers, netlist.outputs) = (registers, outputs);
    netlist
}

fn drive(sim: &mut Simulator, values: &[(u32, usize)]) {
    let mask = |bit| Variable { role: Role::Mask, label: 0, bit, concrete: false };
    let choices = [Expr::ZERO, Expr::ONE, sim.store.variable(mask(0)), sim.store.variable(mask(1))];
    values.iter().for_each(|&(input, value)| sim.drive(Net(input), choices[value]));
    sim.settle();
}

/// One cycle ago and now.
fn runs(sim: &mut Simulator, cell: Cell) -> [u64; 2] {
    [sim.previous(cell), sim.value(cell)]
        .map(|value| sim.expr_of(value))
        .map(|expr| sim.store.signature(expr))
}

fn assert_all_cells_agree([whole, pruned]: &mut [Simulator; 2]) {
    let mut changing = Vec::new();
    for cell in 0..whole.program.cell_count() {
        let [old, new] = runs(whole, cell);
        assert_eq!(runs(pruned, cell), [old, new]);
        changing.extend((old != new && !whole.value(cell).is_literal()).then_some(cell as u32));
    }
    let mut listed = Vec::new();
    pruned.list_changing(false, &mut listed);
    assert!(changing.iter().all(|cell| listed.contains(cell)));
    for cell in (0..whole.program.cell_count()).filter(|_| whole.program.stability != Stability::Untracked) {
        let flags = |sim: &Simulator| [sim.is_stable(cell), sim.carries(cell)];
        assert_eq!(flags(pruned), flags(whole));
    }
}

#[test]
fn pruning_changes_no_value_and_no_glitch() {
    let mut rng = Rng::with_seed(1);
    for stability in [Stability::Untracked, Stability::Unchanged, Stability::Nothing].repeat(2) {
        let netlist = random_netlist(&mut rng);
        let mut sims = [(); 2].map(|()| Simulator::new(Program::new(&netlist, stability, false)));
        sims[1].prune(&netlist);
        let (usual, mut missed) = (Vec::from_iter(SELECTS.map(|select| (select, rng.usize(..2)))), 0);
        for cycle in 0..CYCLES {
            let mut values =
                Vec::from_iter(usual.iter().copied().chain(DATA.map(|input| (input, rng.usize(..4)))));
            // The first guess is made on cycles in which no select turns.
            if cycle > CYCLES / 4 && rng.usize(..30) == 0 {
                values.push((rng.u32(SELECTS), rng.usize(..4)));
            }
            // A cycle may settle twice, and be asked for all gates in between.
            for values in values.chunks(if rng.usize(..10) == 0 { 7 } else { values.len() }) {
                let was_pruned = sims[1].is_pruned();
                sims.iter_mut().for_each(|sim| drive(sim, values));
                missed += u32::from(was_pruned && !sims[1].is_pruned());
                if cycle > 0 && rng.usize(..40) == 0 {
                    assert_all_cells_agree(&mut sims);
                }
            }
            for &net in &netlist.outputs[0].nets {
                let [whole, pruned] = sims.each_mut().map(|sim| runs(sim, sim.program.cell(net))[1]);
                assert_eq!(pruned, whole);
            }
            sims.iter_mut().for_each(Simulator::tick);
        }
        let pruned = sims[1].store.tally().find(|&(rule, _)| rule == "pruned_cycles").map_or(0, |it| it.1);
        assert!(pruned > CYCLES / 3 && missed > 0, "{pruned} cycles pruned, {missed} guards failed");
    }
}
