//! Whatever folds away, a gate keeps its function.

use crate::expr::{Expr, Role, Variable};
use crate::netlist::{Gate, Net, Netlist};
use crate::sim::{Program, Simulator, Stability};

const INPUTS: usize = 4;

#[test]
fn gates_on_literals_inverses_and_repeated_inputs() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut gates = [&[Gate::Literal; 2][..], &[Gate::Input; INPUTS]].concat();
        while gates.len() < 24 {
            let [a, b, c] = [(); 3].map(|()| Net(rng.u32(..gates.len() as u32)));
            let mux = Gate::Mux { select: a, low: b, high: c };
            gates.push([Gate::Not(a), Gate::And(a, b), Gate::Or(a, b), Gate::Xor(a, b), mux][rng.usize(..5)]);
        }
        let mut sim =
            Simulator::new(Program::new(&Netlist::of_gates(gates.clone()), Stability::Unchanged, false));
        let variable = |bit| Variable { role: Role::Mask, label: 0, bit, concrete: false };
        let values = [Expr::ZERO, sim.store.variable(variable(0)), sim.store.variable(variable(1))];
        let mut runs = vec![0, u64::MAX];
        for input in 2..2 + INPUTS as u32 {
            let value = values[rng.usize(..values.len())].inverted_if(rng.bool());
            sim.drive(Net(input), value);
            runs.push(sim.store.signature(value));
        }
        sim.settle();
        for (net, &gate) in gates.iter().enumerate().skip(runs.len()) {
            let of = |net: Net| runs[net.index()];
            runs.push(match gate {
                Gate::Not(a) => !of(a),
                Gate::And(a, b) => of(a) & of(b),
                Gate::Or(a, b) => of(a) | of(b),
                Gate::Xor(a, b) => of(a) ^ of(b),
                Gate::Mux { select, low, high } => !of(select) & of(low) | of(select) & of(high),
                _ => unreachable!("the sources come first"),
            });
            let expr = sim.expr(Net(net as u32));
            assert_eq!(sim.store.signature(expr), runs[net], "{gates:?}");
        }
    }
}
