//! `aleak` against the oracle on shares modulo q, ranged masks and a tolerance, in random circuits and firmware.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::circuit::{Circuit, Kind, Modulus, Renewal, Role, Signal, Word};
use crate::common::{Report, for_each_seed};
use crate::compare::{assert_agreement, keep, verify};
use crate::draft::Draft;
use crate::firmware::Input;
use crate::generate::Grower;
use crate::labels::{new_label, random_arrival, vary_timing};
use crate::oracle::Oracle;
use crate::programs;
use crate::renaming::fault;
use crate::setting::{Model, Notion, Setting};

const MOST_ROWS: usize = 2500;
const EAGER: &str = "ALEAK_CHECK=1 ALEAK_EAGER=99999999";

fn random_modulus(rng: &mut Rng) -> Modulus {
    Modulus {
        q: [3, 5, 7, 13][rng.usize(..4)],
        is_signed: rng.usize(..4) == 0,
        is_boolean: rng.usize(..6) == 0,
    }
}

fn inputs(rng: &mut Rng, setting: Setting) -> Circuit {
    let mut modulus = random_modulus(rng);
    modulus.is_boolean &= setting.notion == Notion::Probing;
    for _attempt in 0..10_000 {
        let mut circuit = Circuit::new(rng.usize(1..=4));
        circuit.modulus = Some(modulus);
        let shares = setting.order + 1 + usize::from(rng.usize(..6) == 0);
        let mut labels = vec![(Role::Secret, shares); rng.usize(1..=2)];
        labels.extend(vec![(Role::Mask, 1); rng.usize(..=3)]);
        labels.extend((rng.usize(..5) == 0).then(|| (Role::Public, rng.usize(1..=2))));
        for (role, count) in labels {
            let (is_ranged, cycles) =
                (role == Role::Secret || rng.usize(..4) > 0, random_arrival(rng, circuit.cycles));
            let mut label = new_label(&mut circuit, role, modulus.digits(), count, cycles);
            label.arithmetic = is_ranged;
            match role {
                Role::Secret => vary_timing(rng, &mut label, circuit.cycles, false),
                _ if rng.usize(..5) == 0 => label.renewal = Renewal::Fresh,
                _ => {}
            }
            circuit.labels.push(label);
        }
        // At order 2 the oracle takes each pair of cycles.
        if circuit.rows().saturating_mul(circuit.cycles.pow(2 * (setting.order as u32 - 1))) <= MOST_ROWS {
            return circuit;
        }
    }
    // Three shares of some moduli never fit.
    inputs(rng, setting)
}

impl Draft {
    fn operator(&mut self, name: &'static str, operands: &[&[Signal]]) -> Word {
        self.circuit.add(Kind::Operator(name), operands, operands[0].len())
    }

    /// The sum or difference modulo q of two numbers below q. A careless one leaves out the reduction.
    fn add_modulo(&mut self, rng: &mut Rng, [a, b]: [&[Signal]; 2], subtract: bool) -> Word {
        let (q, digits) = (self.circuit.modulus.expect("a modulus").q, a.len());
        let [a, b] = [a, b].map(|word| [word, &[Signal::Constant(false)]].concat());
        let q: Word = (0..=digits).map(|bit| Signal::Constant(q >> bit & 1 == 1)).collect();
        let raw = self.operator(if subtract { "$sub" } else { "$add" }, &[&a, &b]);
        let moved = self.operator(if subtract { "$add" } else { "$sub" }, &[&raw, &q]);
        let (low, high, sign) =
            if subtract { (&raw, &moved, raw[digits]) } else { (&moved, &raw, moved[digits]) };
        match rng.usize(..10) {
            0 => raw[..digits].to_vec(),
            _ => self.operator("$mux", &[&low[..digits], &high[..digits], &[sign]]),
        }
    }

    /// A flag that is set for good once the top bits of a sum differ. With enough sign bits they never do.
    fn sticky_overflow(&mut self, rng: &mut Rng, [a, b]: [&[Signal]; 2]) {
        let spare = rng.usize(1..=2);
        let [a, b] = [a, b].map(|word| [word, &vec![word[word.len() - 1]; spare]].concat());
        let mut sum = self.operator("$add", &[&a, &b]);
        if rng.bool() {
            sum = self.delay(&sum);
        }
        let overflow = self.circuit.gate("$_XOR_", &sum[sum.len() - 2..]);
        let rare = sum[..rng.usize(1..sum.len())]
            .iter()
            .fold(overflow, |all, &bit| self.circuit.gate("$_AND_", &[all, bit]));
        let flag = self.delay(&[rare])[0];
        let (register, next) = (self.circuit.cells.len() - 1, self.circuit.gate("$_OR_", &[flag, rare]));
        self.circuit.cells[register].operands[0] = vec![next];
    }

    /// A refresh, a sum of two sharings, two shares that are folded into one, or any other logic.
    fn grow_modular(&mut self, rng: &mut Rng) {
        let digits = self.circuit.modulus.expect("a modulus").digits();
        let fits = |sharing: &&Vec<Word>| sharing.iter().all(|share| share.len() == digits);
        let sharings: Vec<Vec<Word>> = self.sharings.iter().filter(fits).cloned().collect();
        let [mut shares, other] = [(); 2].map(|()| sharings[rng.usize(..sharings.len())].clone());
        let masks = self.bits_labelled(|role| role == Role::Mask);
        let (first, second) = (rng.usize(..shares.len()), rng.usize(..other.len()));
        match (rng.usize(..9), rng.choice(masks.chunks(digits).collect::<Vec<_>>())) {
            (0..=2, Some(mask)) => {
                let next = (first + 1) % shares.len();
                shares[first] = self.add_modulo(rng, [&shares[first], mask], false);
                shares[next] = self.add_modulo(rng, [&shares[next], mask], true);
            }
            (3, _) => (0..shares.len().min(other.len()))
                .for_each(|at| shares[at] = self.add_modulo(rng, [&shares[at], &other[at]], false)),
            (4 | 5, _) => shares[first] = self.add_modulo(rng, [&shares[first], &other[second]], false),
            (6, _) => return self.sticky_overflow(rng, [&shares[first], &other[second]]),
            _ => return self.grow(rng),
        }
        if rng.usize(..3) > 0 {
            shares = shares.iter().map(|share| self.delay(share)).collect();
        }
        self.sharings.push(shares);
    }
}

fn grown(rng: &mut Rng, setting: Setting) -> Grower {
    let mut grower = Grower::with_inputs(rng, setting, inputs);
    grower.draft.gate_level = false;
    let steps = rng.usize(2..=6);
    if setting.notion == Notion::Probing && rng.usize(..3) == 0 {
        (0..steps).for_each(|_| grower.draft.grow_modular(rng));
        grower.grow_watched(rng);
    } else {
        grower.grow_to_border(rng, steps, Draft::grow_modular);
    }
    grower
}

/// How often each verdict came, and how often each rule served in a run.
#[derive(Debug, Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, report: &Report) {
        let rules = report.json["stats"].as_object().expect("statistics").keys().cloned();
        rules.chain([report.verdict().to_owned()]).for_each(|key| *self.0.entry(key).or_default() += 1);
    }

    fn assert_has(&self, keys: &[&str]) {
        assert!(keys.iter().all(|&key| self.0.contains_key(key)), "{self:?}");
    }
}

#[test]
fn circuits_cycle_by_cycle() {
    let mut tally = Tally::default();
    for_each_seed(120, |rng| {
        let setting = Setting { environment: ["", EAGER][rng.usize(..2)], ..Setting::random(rng) };
        let mut grower = grown(rng, setting);
        let circuit = grower.circuit().clone();
        assert_agreement(&circuit, setting, &mut grower.oracle);
        tally.add(&verify(&circuit, &format!("{} {}", setting.arguments(), setting.environment)).report());
    });
    tally.assert_has(&["secure", "leak", "share_wise", "counted_in_range"]);
    tally.assert_has(&["blocks", "narrowed_masks", "folded_in_range", "swept_flags", "demoted_masks"]);
}

/// A mask is doubled and stored, and refreshes a share that may have been refreshed before. That meets the other share. Now
/// and then the mask is no uniform one, or is seen again.
#[test]
fn a_stored_sum_meets_the_other_share() {
    let inputs = |rng: &mut Rng, _| {
        let modulus = Modulus { q: [5, 7][rng.usize(..2)], is_signed: false, is_boolean: false };
        let mut circuit = Circuit::new(3);
        circuit.modulus = Some(modulus);
        for (role, count) in [(Role::Secret, 2), (Role::Mask, 1), (Role::Mask, 1)] {
            let mut label = new_label(&mut circuit, role, modulus.digits(), count, 0..=2);
            label.arithmetic = role == Role::Secret || rng.usize(..4) > 0;
            circuit.labels.push(label);
        }
        circuit.checked = 2..=2;
        circuit
    };
    let mut tally = Tally::default();
    for_each_seed(60, |rng| {
        let setting = Setting { environment: ["", EAGER][rng.usize(..2)], ..Setting::new(Model::Value) };
        let Grower { mut draft, mut oracle, .. } = Grower::with_inputs(rng, setting, inputs);
        draft.gate_level = false;
        let (shares, masks) = (draft.sharings[0].clone(), draft.bits_labelled(|role| role == Role::Mask));
        let (raw, second_mask) = (masks[..masks.len() / 2].to_vec(), &masks[masks.len() / 2..]);
        let doubled = draft.add_modulo(rng, [&raw, &raw], false);
        let mask = if rng.usize(..3) > 0 { draft.delay(&doubled) } else { raw.clone() };
        let mask = if rng.usize(..3) == 0 { draft.add_modulo(rng, [&mask, &mask], false) } else { mask };
        let (subtract, mut first) = (rng.bool(), shares[0].clone());
        if rng.bool() {
            let older = draft.add_modulo(rng, [&first, second_mask], false);
            first = draft.delay(&older);
        }
        let refreshed = draft.add_modulo(rng, [&first, &mask], subtract);
        let mut sum = draft.delay(&refreshed);
        for addend in [&shares[1], &raw, &shares[0]].into_iter().take([1, 1, 1, 2, 3][rng.usize(..5)]) {
            sum = draft.add_modulo(rng, [&sum, addend], false);
        }
        assert_agreement(&draft.circuit, setting, &mut oracle);
        tally.add(
            &verify(&draft.circuit, &format!("{} {}", setting.arguments(), setting.environment)).report(),
        );
    });
    tally.assert_has(&["secure", "leak", "blinded_numbers", "narrowed_at_blocks", "pasts_cut"]);
}

#[test]
fn second_order_and_notions() {
    let mut verdicts = [0, 0];
    for_each_seed(16, |rng| {
        let setting = match rng.usize(..4) {
            0 => Setting { notion: Notion::Ni, ..Setting::new(Model::Value) },
            1 => Setting { notion: Notion::Sni, ..Setting::new(Model::Glitch) },
            _ => Setting { order: 2, ..Setting::random(rng) },
        };
        let mut grower = grown(rng, setting);
        if setting.notion == Notion::Sni {
            grower.add_output(rng, false);
        }
        verdicts[usize::from(assert_agreement(&grower.circuit().clone(), setting, &mut grower.oracle))] += 1;
    });
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}

#[test]
fn a_tolerance_passes_only_what_lies_within_it() {
    let mut tally = Tally::default();
    for_each_seed(40, |rng| {
        let (setting, exponent) = (Setting::random(rng), rng.i32(1..=3));
        let mut grower = if rng.bool() { grown(rng, setting) } else { Grower::new(rng, setting) };
        grower.extend(rng, 2, true, Draft::grow);
        let (circuit, mut oracle) = (grower.circuit(), Oracle::new(grower.circuit()));
        oracle.tolerance = 0.5f64.powi(exponent);
        let expected = oracle.judge(circuit, setting);
        let arguments = format!("{} --tolerance 2^-{exponent}", setting.arguments());
        let report = verify(circuit, &arguments).report();
        assert_eq!(fault(&report, &expected), None, "{arguments}\n{}\n{expected:?}\n{report}", keep(circuit));
        tally.add(&report);
    });
    tally.assert_has(&["secure", "leak", "tolerated"]);
}

#[test]
fn firmware_cycle_by_cycle() {
    let mut verdicts = [0, 0];
    for_each_seed(8, |rng| {
        let modulus = Modulus { is_signed: false, ..random_modulus(rng) };
        let ranged =
            |role, shares| Input { modulus: Some(modulus), ..Input::new(role, shares, 0..modulus.digits()) };
        let mut inputs = vec![ranged(Role::Secret, "share0 share1"), ranged(Role::Mask, "mask0")];
        inputs.extend((modulus.q < 7).then(|| Input::new(Role::Mask, "mask1", 0..2)));
        let setting = Setting { environment: ["", EAGER][rng.usize(..2)], ..Setting::random(rng) };
        verdicts[usize::from(programs::with_inputs(rng, inputs).assert_agreement(setting).leaks)] += 1;
    });
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}
