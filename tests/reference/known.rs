//! Circuits whose verdicts are known from the model's text or the literature. They check the oracle too.

use std::ops::RangeInclusive;

use crate::circuit::{Circuit, Kind, Label, Output, Register, Renewal, Reset, Role, Share, Signal, Word};
use crate::compare::{assert_agreement, verify};
use crate::oracle::Oracle;
use crate::setting::{Model, Notion, Scope, Setting};

const LEAK: bool = true;
const SECURE: bool = false;
const ALWAYS: RangeInclusive<usize> = 0..=3;

fn circuit() -> Circuit {
    Circuit::new(ALWAYS.count())
}

/// Adds a label with a port for each share.
fn input<const N: usize>(
    circuit: &mut Circuit,
    role: Role,
    width: usize,
    timing: [RangeInclusive<usize>; N],
) -> [Word; N] {
    let shares = timing.map(|cycles| Share { port: circuit.add_port(width), cycles });
    circuit.labels.push(Label { role, shares: shares.to_vec(), arithmetic: false, renewal: Renewal::Never });
    shares.map(|share| circuit.port_word(share.port))
}

fn bit(circuit: &mut Circuit, role: Role, cycles: RangeInclusive<usize>) -> Signal {
    input(circuit, role, 1, [cycles])[0][0]
}

fn secret<const N: usize>(circuit: &mut Circuit, timing: [RangeInclusive<usize>; N]) -> [Signal; N] {
    input(circuit, Role::Secret, 1, timing).map(|share| share[0])
}

fn register(circuit: &mut Circuit, data: Signal) -> Signal {
    circuit.add(Kind::Register(Register::default()), &[&[data]], 1)[0]
}

fn with_word_probes(model: Model) -> Setting {
    Setting { word_probes: true, ..Setting::new(model) }
}

#[track_caller]
fn check(circuit: &Circuit, setting: Setting, leaks: bool) {
    let mut oracle = Oracle::new(circuit);
    assert_eq!(oracle.judge(circuit, setting).leaks, leaks, "the oracle is wrong under {setting:?}");
    assert_agreement(circuit, setting, &mut oracle);
}

/// In the order value, transition, glitch, robust.
#[track_caller]
fn check_models(circuit: &Circuit, leaks: [bool; 4]) {
    for (model, leaks) in
        [Model::Value, Model::Transition, Model::Glitch, Model::Robust].into_iter().zip(leaks)
    {
        check(circuit, Setting::new(model), leaks);
    }
}

/// `(a0 ^ r) ^ a1`
fn masked_sum(registered: bool) -> Circuit {
    let mut c = circuit();
    let [a0, a1] = secret(&mut c, [ALWAYS, usize::from(registered)..=3]);
    let r = bit(&mut c, Role::Mask, ALWAYS);
    let first = c.gate("$_XOR_", &[a0, r]);
    let first = if registered { register(&mut c, first) } else { first };
    c.gate("$_XOR_", &[first, a1]);
    c
}

fn share_multiplexer(role: Role, select_cycles: RangeInclusive<usize>) -> Circuit {
    let mut c = circuit();
    let [a0, a1] = secret(&mut c, [ALWAYS, ALWAYS]);
    let select = bit(&mut c, role, select_cycles);
    c.gate("$_MUX_", &[a0, a1, select]);
    c
}

#[test]
fn a_masked_sum_glitches_unless_a_register_splits_it() {
    check_models(&masked_sum(false), [SECURE, SECURE, LEAK, LEAK]);
    check_models(&masked_sum(true), [SECURE; 4]);
}

#[test]
fn one_wire_carries_both_shares_in_turn() {
    let mut c = circuit();
    secret(&mut c, [0..=1, 2..=3]);
    c.labels[0].shares[1].port = 0;
    check_models(&c, [SECURE, LEAK, SECURE, LEAK]);
    check(&c, Setting::new(Model::TransitionXor), LEAK);
}

#[test]
fn a_multiplexer_between_shares_is_safe_only_while_its_select_is_held() {
    let held = share_multiplexer(Role::Fixed(1), ALWAYS);
    check_models(&held, [SECURE; 4]);
    check(&held, Setting { stability: false, ..Setting::new(Model::Glitch) }, LEAK);
    check_models(&share_multiplexer(Role::Fixed(1), 2..=3), [SECURE, LEAK, LEAK, LEAK]);
}

#[test]
fn a_public_select_is_never_held_and_the_finding_says_so() {
    let c = share_multiplexer(Role::Public, ALWAYS);
    check_models(&c, [SECURE, SECURE, LEAK, LEAK]);
    verify(&c, "--model glitch").report().assert_mentions("findings", "select is public");
}

#[test]
fn the_product_of_both_shares_leaks_in_every_model() {
    let mut c = circuit();
    let shares = secret(&mut c, [ALWAYS, ALWAYS]);
    c.gate("$_AND_", &shares);
    check_models(&c, [LEAK; 4]);
    let report = verify(&c, "--model value").report();
    let finding = &report.findings()[0];
    assert_eq!(finding["secrets"], serde_json::json!(["s0"]), "{report}");
    assert_eq!(finding["witness"]["method"], "exact", "{report}");
    let probabilities = &finding["witness"]["probabilities"];
    let gap = probabilities[0]
        .as_f64()
        .zip(probabilities[1].as_f64())
        .map(|(first, second)| (first - second).abs());
    assert_eq!(gap, Some(0.5), "{report}");
}

#[test]
fn a_multiplexer_passes_on_the_glitches_of_its_select() {
    let mut c = circuit();
    let [a0, a1] = secret(&mut c, [ALWAYS, ALWAYS]);
    c.gate("$_MUX_", &[a0, a0, a1]);
    check_models(&c, [SECURE, SECURE, LEAK, LEAK]);
}

#[test]
fn a_multiplexer_with_a_literal_select_is_a_wire() {
    for (high_arm, leaks) in [(false, SECURE), (true, LEAK)] {
        let mut c = circuit();
        let [a0, a1] = secret(&mut c, [ALWAYS, ALWAYS]);
        let select = c.gate("$_NOT_", &[Signal::Constant(!high_arm)]);
        let chosen = c.gate("$_MUX_", &[a0, a1, select]);
        c.gate("$_AND_", &[chosen, a0]);
        check(&c, Setting { stability: false, ..Setting::new(Model::Glitch) }, leaks);
    }
}

/// Under any one value of the select or the amount, the output is a single share or a constant.
#[test]
fn a_symbolic_select_or_shift_amount_is_not_decided_by_the_concrete_run() {
    for name in ["$mux", "$shl", "$shr"] {
        let mut c = circuit();
        let [a0, a1] = secret(&mut c, [ALWAYS, ALWAYS]);
        let zero = Signal::Constant(false);
        let operands: &[&[Signal]] =
            if name == "$mux" { &[&[a0, zero], &[zero, a0], &[a1]] } else { &[&[a0, zero], &[a1]] };
        c.add(Kind::Operator(name), operands, 2);
        check_models(&c, [LEAK; 4]);
    }
}

#[test]
fn a_substitution_applies_to_every_use_of_its_mask() {
    let mut c = circuit();
    let [k] = input(&mut c, Role::Secret, 3, [ALWAYS]);
    let [m] = input(&mut c, Role::Mask, 3, [ALWAYS]);
    let both = ["$add", "$sub"].map(|name| c.add(Kind::Operator(name), &[&m, &k], 3));
    for (watched, leaks) in [(&both[0], SECURE), (&both[1], SECURE), (&both.concat(), LEAK)] {
        let mut c = c.clone();
        c.add(Kind::Watch, &[watched], watched.len());
        check(&c, with_word_probes(Model::Value), leaks);
    }
}

#[test]
fn a_word_probe_sees_its_bits_jointly() {
    let mut c = circuit();
    let shares = secret(&mut c, [ALWAYS; 4]);
    c.add(Kind::Bundle, &[&shares[..3]], 3);
    check(&c, with_word_probes(Model::Value), SECURE);
    c.add(Kind::Bundle, &[&shares], 4);
    check(&c, Setting::new(Model::Value), SECURE);
    check(&c, with_word_probes(Model::Value), LEAK);
}

#[test]
fn second_order_probes_join_different_wires_in_different_cycles() {
    let mut c = circuit();
    secret(&mut c, [0..=0, 3..=3]);
    for (scope, leaks) in [(Scope::All, LEAK), (Scope::Cycle, SECURE), (Scope::Wire, SECURE)] {
        check(&c, Setting { order: 2, scope, ..Setting::new(Model::Value) }, leaks);
    }
}

#[test]
fn a_leak_for_one_public_value_is_a_leak() {
    let mut c = circuit();
    let [a0, a1] = secret(&mut c, [ALWAYS, ALWAYS]);
    let [public] = input(&mut c, Role::Public, 10, [ALWAYS]);
    let gated = public.into_iter().fold(a0, |product, bit| c.gate("$_AND_", &[product, bit]));
    c.gate("$_XOR_", &[gated, a1]);
    check(&c, Setting::new(Model::Value), LEAK);
}

fn domain_oriented_and(output_register: bool) -> Circuit {
    let mut c = circuit();
    let [a, b] = [(); 2].map(|()| secret(&mut c, [ALWAYS, ALWAYS]));
    let r = bit(&mut c, Role::Mask, ALWAYS);
    let shares = [0, 1].map(|i| {
        let (own, cross) = (c.gate("$_AND_", &[a[i], b[i]]), c.gate("$_AND_", &[a[i], b[1 - i]]));
        let masked = c.gate("$_XOR_", &[cross, r]);
        let terms = [own, masked].map(|term| register(&mut c, term));
        let sum = c.gate("$_XOR_", &terms);
        vec![if output_register { register(&mut c, sum) } else { sum }]
    });
    c.output = Some(Output { shares: shares.to_vec(), cycle: 3, must_be_uniform: false });
    c
}

#[test]
fn dom_and_is_sni_with_glitches_only_behind_an_output_register_and_never_pini() {
    let under = |notion, model| Setting { notion, ..Setting::new(model) };
    let plain = domain_oriented_and(false);
    check_models(&plain, [SECURE; 4]);
    check(&plain, under(Notion::Ni, Model::Glitch), SECURE);
    check(&plain, under(Notion::Sni, Model::Value), SECURE);
    check(&plain, under(Notion::Sni, Model::Glitch), LEAK);
    check(&plain, under(Notion::Pini, Model::Value), LEAK);
    check(&domain_oriented_and(true), under(Notion::Sni, Model::Glitch), SECURE);
}

#[test]
fn the_threshold_and_is_secure_but_not_uniform() {
    let mut c = circuit();
    let [a, b] = [(); 2].map(|()| secret(&mut c, [ALWAYS; 3]));
    let shares = [(0, 1), (1, 2), (2, 0)].map(|(i, j)| {
        let [first, second, third] = [(i, i), (i, j), (j, i)].map(|(i, j)| c.gate("$_AND_", &[a[i], b[j]]));
        let sum = c.gate("$_XOR_", &[first, second]);
        vec![c.gate("$_XOR_", &[sum, third])]
    });
    check_models(&c, [SECURE; 4]);
    c.output = Some(Output { shares: shares.to_vec(), cycle: 3, must_be_uniform: true });
    check(&c, Setting::new(Model::Value), LEAK);
}

#[test]
fn a_run_in_which_no_secret_reaches_a_wire_is_unknown() {
    let mut c = circuit();
    let masks = [(); 2].map(|()| bit(&mut c, Role::Mask, ALWAYS));
    c.gate("$_AND_", &masks);
    verify(&c, "").report().assert_verdict("unknown");
}

#[test]
fn an_asynchronous_reset_hides_a_register_only_from_its_output() {
    let mut circuit = circuit();
    let shares = secret(&mut circuit, [0..=2, 0..=2]);
    let reset = bit(&mut circuit, Role::Fixed(1), 3..=3);
    let register = Register { reset: Some(Reset { asynchronous: true, value: 0 }), ..Register::default() };
    circuit.add(Kind::Register(register), &[&shares, &[reset]], 2);
    circuit.checked = 3..=3;
    check(&circuit, with_word_probes(Model::Value), LEAK);
    check(&circuit, Setting::new(Model::Value), SECURE);
}
