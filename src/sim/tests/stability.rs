//! Stability that rests on what an expression means, where its form does not show it.

use crate::expr::{Expr, Role, Variable};
use crate::netlist::{Gate, Net, Netlist};
use crate::sim::glitch::Glitches;
use crate::sim::{Program, Simulator, Stability};

const CONTROL: Net = Net(2);
const DATA: Net = Net(3);
const OTHER: Net = Net(4);
const AND: Net = Net(5);
const XOR: Net = Net(6);
const MUX: Net = Net(7);
const TIED: [Net; 2] = [Net(8), Net(9)];

fn simulator(stability: Stability) -> Simulator {
    let mux = |select| Gate::Mux { select, low: DATA, high: OTHER };
    let gates =
        [Gate::And(CONTROL, DATA), Gate::Xor(AND, OTHER), mux(CONTROL), mux(Net::ZERO), mux(Net::ONE)];
    let netlist = Netlist::of_gates([&[Gate::Literal; 2][..], &[Gate::Input; 3], &gates].concat());
    Simulator::new(Program::new(&netlist, stability, false))
}

fn variables<const N: usize>(sim: &mut Simulator, role: Role) -> [Expr; N] {
    std::array::from_fn(|bit| {
        sim.store.variable(Variable { role, label: role as u32, bit: bit as u32, concrete: false })
    })
}

/// Gives the control, the data and the other input their values, one cycle after another.
fn run(sim: &mut Simulator, cycles: &[[Expr; 3]]) {
    for values in cycles {
        sim.begin_cycle();
        [CONTROL, DATA, OTHER].into_iter().zip(values).for_each(|(net, &value)| sim.drive(net, value));
        sim.settle();
    }
}

fn seen(sim: &mut Simulator, net: Net, effort: u64) -> Glitches {
    sim.glitches(&[sim.program.cell(net)], true, effort)
}

/// `a & (a ^ b) ^ a & b ^ a`, which is 0.
fn hidden_zero(sim: &mut Simulator, a: Expr, b: Expr) -> Expr {
    let sum = sim.store.xor(a, b);
    let terms = [sim.store.and(a, sum), sim.store.and(a, b), a];
    let zero = sim.store.total(&terms);
    assert!(!zero.is_literal());
    zero
}

#[test]
fn a_hidden_constant_holds_a_gate() {
    let sim = &mut simulator(Stability::Unchanged);
    let [a, b, old, new, other] = variables(sim, Role::Mask);
    let zero = hidden_zero(sim, a, b);
    run(sim, &[[Expr::ZERO, old, other], [zero, new, other]]);
    assert!(!sim.is_stable(sim.program.cell(CONTROL)));
    assert!([CONTROL, AND, XOR].into_iter().all(|net| seen(sim, net, 1).stable));
    assert_eq!(seen(sim, MUX, 1).members, [old, new]);
    assert!(!sim.glitches(&[AND, MUX].map(|net| sim.program.cell(net)), true, 1).stable);

    run(sim, &[[!zero, old, other]]);
    assert!(!seen(sim, AND, 1).stable);
    run(sim, &[[Expr::ONE, new, a]]);
    assert_eq!(seen(sim, MUX, 1).members, [a, other]);
}

#[test]
fn for_composition_only_a_constant_is_stable() {
    let sim = &mut simulator(Stability::Constant);
    let [a, b] = variables(sim, Role::Mask);
    let zero = hidden_zero(sim, a, b);
    run(sim, &[[zero, a, b]; 2]);
    assert!(seen(sim, CONTROL, 1).stable && !seen(sim, DATA, 1).stable);
}

#[test]
fn what_rests_on_an_open_question_is_doubtful() {
    for (effort, is_open) in [(0, true), (1, false)] {
        let sim = &mut simulator(Stability::Unchanged);
        let masks: [Expr; 32] = variables(sim, Role::Mask);
        let rare = masks[2..].iter().fold(Expr::ONE, |product, &mask| sim.store.and(product, mask));
        run(sim, &[[rare, masks[0], Expr::ZERO], [rare, masks[1], Expr::ZERO]]);
        assert_eq!([AND, XOR, DATA].map(|net| seen(sim, net, effort).doubtful), [is_open, is_open, false]);
        run(sim, &[[rare, masks[1], Expr::ZERO]]);
        assert!(!seen(sim, XOR, effort).doubtful);
        run(sim, &[[Expr::ZERO, masks[1], Expr::ZERO]]);
        assert_eq!(seen(sim, XOR, effort).doubtful, is_open);
    }
}

#[test]
fn only_a_public_select_is_named_as_one() {
    let sim = &mut simulator(Stability::Unchanged);
    let ([public], [secret], [old, new]) =
        (variables(sim, Role::Public), variables(sim, Role::Secret), variables(sim, Role::Mask));
    for control in [public, secret, old, Expr::ONE] {
        run(sim, &[[!control, old, old], [control, new, new]]);
        assert_eq!([MUX, AND].map(|net| seen(sim, net, 1).rests_on_public), [control == public, false]);
    }
}

#[test]
fn without_stability_a_tied_select_holds_nothing_back() {
    for (stability, count) in [(Stability::Unchanged, 1), (Stability::Nothing, 2)] {
        let sim = &mut simulator(stability);
        let [a, b] = variables(sim, Role::Mask);
        run(sim, &[[Expr::ZERO, a, b]]);
        assert_eq!(TIED.map(|net| seen(sim, net, 1).members.len()), [count; 2]);
    }
}

/// Only the last of several values in one cycle counts.
#[test]
fn a_source_may_be_driven_twice() {
    let sim = &mut simulator(Stability::Unchanged);
    let [a, b] = variables(sim, Role::Mask);
    let values = [Expr::ZERO, Expr::ONE, a, b];
    for [old, passing, new] in (0..64).map(|case| [0, 2, 4].map(|shift| values[case >> shift & 3])) {
        run(sim, &[[Expr::ONE, old, Expr::ZERO], [Expr::ONE, passing, Expr::ZERO]]);
        sim.expr(XOR);
        sim.drive(DATA, new);
        sim.settle();
        let cell = sim.program.cell(XOR);
        assert_eq!([sim.previous(cell), sim.value(cell)].map(|value| sim.expr_of(value)), [old, new]);
        assert_eq!(
            (sim.is_stable(cell), sim.carries(cell)),
            (old == new, !(old.is_literal() && new.is_literal()))
        );
    }
}

#[test]
fn a_number_is_literal_where_symbolic_inputs_cancel() {
    let sim = &mut simulator(Stability::Untracked);
    let [a] = variables(sim, Role::Mask);
    run(sim, &[[Expr::ONE, a, !a]]);
    assert_eq!(sim.literal(&[XOR, Net::ZERO, CONTROL, XOR]), Some(0b1101));
    assert_eq!(sim.literal(&[XOR, AND]), None);
}
