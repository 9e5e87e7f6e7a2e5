//! `aleak` against the oracle on toy ciphers, with masks renamed and expressions collected at every chance.
//!
//! Without history a verdict may be `unknown`, but each cycle that is decided must be decided rightly.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::circuit::{Circuit, Kind, Label, Renewal, Role, Share, Signal, Word};
use crate::common::{Report, for_each_seed};
use crate::compare::{keep, shrink, verify};
use crate::core::{CORES, Core};
use crate::draft::Draft;
use crate::firmware::{Firmware, Input};
use crate::oracle::{Oracle, Verdict};
use crate::setting::{Model, Setting};

const MOST_VARIABLES: usize = 13;
const ENVIRONMENTS: [&str; 3] = ["ALEAK_EAGER=0", "ALEAK_EAGER=3000", "ALEAK_EAGER=99999999 ALEAK_CHECK=1"];

/// What the runs decided, and the rules that they used on the way to `secure`.
#[derive(Default, Debug)]
struct Tally {
    verdicts: BTreeMap<String, usize>,
    rules: BTreeMap<String, usize>,
    reasons: BTreeSet<String>,
}

impl Tally {
    fn add(&mut self, report: &Report) {
        *self.verdicts.entry(report.verdict().into()).or_default() += 1;
        self.reasons
            .extend(report.findings().iter().filter_map(|at| Some(at["reason"].as_str()?.to_owned())));
        let stats = report.json["stats"].as_object().expect("statistics").keys();
        stats
            .filter(|_| report.verdict() == "secure")
            .for_each(|rule| *self.rules.entry(rule.clone()).or_default() += 1);
    }

    fn assert_used(&self, rules: &[&str]) {
        println!("{self:?}");
        let count = |verdict: &str| self.verdicts.get(verdict).copied().unwrap_or(0);
        assert!(count("leak") > 0 && 5 * count("unknown") < count("secure"), "{self:?}");
        for rule in rules {
            assert!(self.rules.contains_key(*rule), "no proof used {rule}: {self:?}");
        }
    }
}

pub fn fault(report: &Report, expected: &Verdict) -> Option<&'static str> {
    let (leaking, unknown) = (report.leaking_cycles(), report.unknown_cycles());
    if expected.leaking_cycles.iter().any(|cycle| !leaking.contains(cycle) && !unknown.contains(cycle)) {
        return Some("a missed leak");
    }
    leaking.iter().any(|cycle| !expected.leaking_cycles.contains(cycle)).then_some("a false alarm")
}

/// Some one-bit secrets and masks, which arrive in cycle 0 or are held.
fn inputs(rng: &mut Rng, shares: usize, rounds: usize) -> Circuit {
    let mut circuit = Circuit::new(rounds + 2);
    let cycles = if rng.bool() { 0..=0 } else { 0..=rounds + 1 };
    let mut add = |role, count, cycles: std::ops::RangeInclusive<usize>| {
        let shares =
            (0..count).map(|_| Share { port: circuit.add_port(1), cycles: cycles.clone() }).collect();
        circuit.labels.push(Label { role, shares, arithmetic: false, renewal: Renewal::Never });
    };
    let secrets = rng.usize(shares.min(3)..=4);
    (0..secrets).for_each(|_| add(Role::Secret, shares, cycles.clone()));
    for _ in 0..rng.usize(..=(MOST_VARIABLES - secrets * shares).min(5)) {
        // A mask that comes late hides a value from all earlier epochs.
        let first = if rng.bool() { 0 } else { rng.usize(..rounds) };
        add(if rng.usize(..8) == 0 { Role::Public } else { Role::Mask }, 1, first..=rounds + 1);
    }
    circuit
}

/// Each output's linear terms and products, as sets of inputs.
type Quadratic = Vec<Vec<u8>>;

/// The halves of the PRESENT S-box, whose direct sharings are uniform, or anything.
fn quadratic(rng: &mut Rng, width: usize) -> Quadratic {
    match rng.usize(..3) {
        0 if width == 4 => vec![vec![1, 6, 10, 12], vec![2, 8, 3, 5], vec![2, 4], vec![1, 2, 4]],
        1 if width == 4 => vec![vec![2, 5], vec![2, 4, 9], vec![8, 3], vec![1, 2, 4, 9]],
        _ => {
            let mut term = || 1 << rng.usize(..width) | 1 << rng.usize(..width);
            (0..width).map(|output| vec![1 << output, term(), term()]).collect()
        }
    }
}

impl Draft {
    /// Shares a quadratic map `q` in three: the values `q(a ^ b) ^ q(b)` over neighbouring shares add up to it.
    fn threshold_layer(&mut self, rng: &mut Rng, state: &[Vec<Word>]) -> Vec<Vec<Word>> {
        let map = quadratic(rng, state.len());
        let mut outputs = vec![Vec::new(); state.len()];
        for [a, b] in [[1, 2], [2, 0], [0, 1]] {
            let pair: Vec<Word> = state.iter().map(|bit| self.bitwise("$xor", &bit[a], &bit[b])).collect();
            let alone: Vec<Word> = state.iter().map(|bit| bit[b].clone()).collect();
            for (terms, output) in map.iter().zip(&mut outputs) {
                let mut total = vec![Signal::Constant(false)];
                for (inputs, &term) in [&pair, &alone]
                    .into_iter()
                    .flat_map(|inputs| terms.iter().map(move |term| (inputs, term)))
                {
                    let factors =
                        (0..inputs.len()).filter(|at| term >> at & 1 == 1).map(|at| inputs[at].clone());
                    let product = factors.reduce(|a, b| self.bitwise("$and", &a, &b)).expect("a factor");
                    total = self.bitwise("$xor", &total, &product);
                }
                output.push(total);
            }
        }
        outputs
    }

    /// The shares of `one` if `choice` is 1, else those of `zero`. That is uniform beside `one` under only one secret.
    fn select(&mut self, choice: &[Word], zero: &[Word], one: &[Word]) -> Vec<Word> {
        let share = |(zero, one): (&Word, &Word)| {
            let difference = self.bitwise("$xor", zero, one);
            choice.iter().fold(zero.clone(), |sum, choice| {
                let product = self.bitwise("$and", choice, &difference);
                self.bitwise("$xor", &sum, &product)
            })
        };
        zero.iter().zip(one).map(share).collect()
    }

    /// One round, and a register on every share.
    fn round(&mut self, rng: &mut Rng, state: &mut Vec<Vec<Word>>) {
        if state[0].len() == 3 && rng.usize(..4) > 0 {
            *state = self.threshold_layer(rng, state);
        } else {
            for _ in 0..rng.usize(1..=2) {
                rng.shuffle(state);
                let (target, others) = state.split_first_mut().expect("a state");
                let (a, b) = (&others[0], &others[others.len() - 1]);
                *target = if rng.usize(..5) == 0 {
                    self.select(a, target, b)
                } else {
                    self.update(rng, target, a, b)
                };
            }
        }
        state.iter_mut().flatten().for_each(|share| *share = self.delay(share));
        self.sharings.extend(state.iter().cloned());
    }

    /// Shows a probe shares of any rounds together.
    fn look_back(&mut self, rng: &mut Rng) {
        let mut share = |draft: &mut Self| {
            let sharing = &draft.sharings[rng.usize(..draft.sharings.len())];
            let mut share = sharing[rng.usize(..sharing.len())].clone();
            (0..rng.usize(..4)).for_each(|_| share = draft.delay(&share));
            share[0]
        };
        let bits: Word = (0..4).map(|_| share(self)).collect();
        let seen = match rng.usize(..4) {
            0 => self.circuit.add(Kind::Bundle, &[&bits[..3]], 3),
            1 => vec![self.circuit.gate("$_AND_", &bits[..2])],
            2 => bits
                .chunks(1)
                .map(<[Signal]>::to_vec)
                .reduce(|a, b| self.bitwise("$and", &a, &b))
                .expect("bits"),
            _ => vec![self.circuit.gate("$_XOR_", &bits[..2])],
        };
        if rng.bool() {
            self.delay(&seen);
        }
    }
}

fn random_setting(rng: &mut Rng) -> Setting {
    let environment = ENVIRONMENTS[rng.usize(..ENVIRONMENTS.len())];
    let setting = Setting { environment, ..Setting::random(rng) };
    if rng.bool() { Setting { model: Model::Value, stability: true, ..setting } } else { setting }
}

/// Most steps are kept only if nothing leaks after them.
fn random_cipher(rng: &mut Rng, setting: Setting) -> (Circuit, Oracle) {
    let (shares, rounds) = (rng.usize(2..=3), rng.usize(3..=6));
    let mut draft = Draft::new(inputs(rng, shares, rounds), false);
    let (mut oracle, mut state) = (Oracle::new(&draft.circuit), draft.sharings.clone());
    let is_flawed = rng.bool();
    for step in 0..rounds + 4 {
        for _attempt in 0..4 {
            let (mut next, mut next_state) = (draft.clone(), state.clone());
            if step < rounds {
                next.round(rng, &mut next_state)
            } else {
                next.look_back(rng)
            }
            if is_flawed && rng.usize(..3) == 0 || !oracle.judge(&next.circuit, setting).leaks {
                (draft, state) = (next, next_state);
                break;
            }
        }
    }
    (draft.circuit, oracle)
}

/// Unmasks a secret under a quadratic function of masks that come only in cycle 0. That function may be biased, and a
/// name for it would hide the bias.
fn computed_mask(rng: &mut Rng) -> (Circuit, Oracle) {
    let mut circuit = Circuit::new(5);
    for (role, count, last) in
        [(Role::Secret, 2, 4), (Role::Mask, 1, 0), (Role::Mask, 1, 0), (Role::Mask, 1, 0)]
    {
        let shares = (0..count).map(|_| Share { port: circuit.add_port(1), cycles: 0..=last }).collect();
        circuit.labels.push(Label { role, shares, arithmetic: false, renewal: Renewal::Never });
    }
    let mut draft = Draft::new(circuit, false);
    let masks = draft.bits_labelled(|role| role == Role::Mask);
    let product = draft.bitwise("$and", &masks[..1], &masks[1..2]);
    let mut sum = draft.bitwise("$xor", &product, &[masks[rng.usize(..3)]]);
    // Before the mask arrives, the second share must be held back too.
    for (delays, mut share) in draft.sharings[0].clone().into_iter().enumerate() {
        (0..=delays).for_each(|_| share = draft.delay(&share));
        sum = draft.delay(&sum);
        sum = draft.bitwise("$xor", &sum, &share);
    }
    let oracle = Oracle::new(&draft.circuit);
    (draft.circuit, oracle)
}

#[test]
fn netlists() {
    let mut tally = Tally::default();
    for_each_seed(250, |rng| {
        let setting = random_setting(rng);
        let (circuit, mut oracle) =
            if rng.usize(..12) == 0 { computed_mask(rng) } else { random_cipher(rng, setting) };
        let run =
            |circuit: &Circuit| verify(circuit, &format!("{} {}", setting.arguments(), setting.environment));
        let outcome = run(&circuit);
        let symptom = outcome.try_report().map_or(Some("no report"), |report| {
            tally.add(&report);
            fault(&report, &oracle.judge(&circuit, setting))
        });
        if let Some(symptom) = symptom {
            let small = shrink(circuit, |circuit| {
                let found = run(circuit)
                    .try_report()
                    .map(|report| fault(&report, &Oracle::new(circuit).judge(circuit, setting)));
                found.unwrap_or(Some("no report")) == Some(symptom)
            });
            panic!("{symptom}\n{}\n{}", keep(&small), run(&small));
        }
    });
    tally.assert_used(&[
        "named_by_pivot",
        "named_operands",
        "named_by_force",
        "named_by_table",
        "named_plain",
        "cancelled_masks",
        "updated_stale",
        "collections",
        "hidden_beside_operands",
        "proofs_across_epochs",
        "proofs_by_definitions",
        "decided_unfolded",
        "counted_whole",
        "pruned_cycles",
    ]);
}

/// Words of memory: a blank, the shares of the state, masks, and temporaries that keep what they were last given.
struct Program {
    lines: Vec<(String, bool)>,
    is_arm: bool,
}

const SECRETS: usize = 3;
const MASKS: usize = 3;
const FIRST_MASK: usize = 1 + 2 * SECRETS;
const FIRST_TEMPORARY: usize = FIRST_MASK + MASKS;
const TEMPORARIES: usize = 4;

impl Program {
    /// Each step goes through memory, and mostly clears its registers.
    fn step(&mut self, rng: &mut Rng, is_and: bool, [to, a, b]: [usize; 3]) {
        let [to, a, b] = [to, a, b].map(|word| 4 * word);
        let (work, clear) = match (
            self.is_arm,
            if is_and { "and" } else { ["xor", "eor"][usize::from(self.is_arm)] },
        ) {
            (true, name) => {
                let flags = ["", "s"][rng.usize(..2)];
                let work = format!(
                    "ldr r1, [r0, #{a}]; ldr r2, [r0, #{b}]; {name}{flags} r1, r1, r2; str r1, [r0, #{to}]"
                );
                (work, "mov r1, #0; mov r2, #0; ldr r3, [r0]; str r3, [r0]")
            }
            (false, name) => {
                let work = format!("lw a1, {a}(a0); lw a2, {b}(a0); {name} a1, a1, a2; sw a1, {to}(a0)");
                (work, "li a1, 0; li a2, 0; lw a3, 0(a0); sw a3, 0(a0)")
            }
        };
        self.lines.push((work, true));
        self.lines.extend((rng.usize(..12) > 0).then(|| (clear.to_owned(), true)));
    }

    /// `c ^= a & b` as a Toffoli gate or with a mask, or `c ^= a`.
    fn gadget(&mut self, rng: &mut Rng) {
        let mut order: Vec<usize> = (0..SECRETS).collect();
        rng.shuffle(&mut order);
        let [a, b, c] = [0, 1, 2].map(|at| [1 + 2 * order[at], 2 + 2 * order[at]]);
        let (kind, mask) = (rng.usize(..4), FIRST_MASK + rng.usize(..MASKS));
        for share in 0..2 {
            let [t, u] = [0, 1].map(|at| FIRST_TEMPORARY + (share + at) % TEMPORARIES);
            let (own, steps) =
                (c[share], |other: usize| [(true, [t, a[share], other]), (false, [c[share], c[share], t])]);
            let steps = match kind {
                0 => vec![(false, [own, own, a[share]])],
                1 => [
                    &[(false, [u, b[1 - share], mask]), (false, [own, own, mask])][..],
                    &steps(u),
                    &steps(mask),
                    &steps(b[share]),
                ]
                .concat(),
                _ => [steps(b[0]), steps(b[1])].concat(),
            };
            steps.into_iter().for_each(|(is_and, words)| self.step(rng, is_and, words));
        }
    }
}

fn random_firmware(rng: &mut Rng) -> Firmware {
    let core = Core::named(CORES[rng.usize(..CORES.len())]);
    let begin = match core.is_arm() {
        true => ".syntax unified; .thumb; .text; .globl body; .thumb_func; body: ldr r0, =words",
        false => ".text; .globl body; body: la a0, words",
    };
    let mut program = Program { lines: vec![(begin.into(), false)], is_arm: core.is_arm() };
    // A secret that is never used is rightly `unknown`.
    (0..SECRETS).for_each(|secret| program.step(rng, false, [FIRST_TEMPORARY + 3, 1 + 2 * secret, 0]));
    (0..rng.usize(3..=5)).for_each(|_| program.gadget(rng));
    if rng.bool() {
        let words = [FIRST_TEMPORARY, rng.usize(1..FIRST_TEMPORARY + TEMPORARIES), rng.usize(1..FIRST_MASK)];
        program.step(rng, false, words);
    }
    let bytes = 4 * (FIRST_TEMPORARY + TEMPORARIES);
    let end = if core.is_arm() { "bx lr; .ltorg" } else { "ret" };
    program
        .lines
        .push((format!("{end}\n.data; .balign 256; words: .zero {bytes}; .size words, {bytes}"), false));
    let secrets = (0..SECRETS)
        .map(|at| Input::new(Role::Secret, &format!("words+{} words+{}", 4 + 8 * at, 8 + 8 * at), 0..1));
    let masks =
        (FIRST_MASK..FIRST_TEMPORARY).map(|at| Input::new(Role::Mask, &format!("words+{}", 4 * at), 0..1));
    Firmware { core, function: "body", lines: program.lines, inputs: secrets.chain(masks).collect() }
}

#[test]
fn firmware() {
    let mut tally = Tally::default();
    for_each_seed(8, |rng| {
        let (setting, firmware) = (random_setting(rng), random_firmware(rng));
        let (report, expected) = firmware.verify_and_judge(setting);
        tally.add(&report);
        assert_eq!(fault(&report, &expected), None, "{}\nexpected {expected:?}\n{report}", firmware.source());
    });
    tally.assert_used(&["named_by_pivot", "cancelled_masks", "collections", "pruned_cycles"]);
}
