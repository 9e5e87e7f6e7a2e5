//! `aleak` against the oracle on firmware that branches on masks and publics.
//!
//! The oracle splits the assignments by each control signal that is not constant, and runs each part again from reset. The
//! observer knows which part it is. The generator has only so many words, and paths that want more are left out. So the
//! oracle covers fewer paths than `aleak`, but the programs are such that a leak shows on one of them.

use std::fs;

use fastrand::Rng;

use crate::circuit::Role;
use crate::common::{Report, for_each_seed};
use crate::core::{CORES, Core};
use crate::firmware::{Firmware, Input, address};
use crate::machine::{Machine, Stream, Unfinished};
use crate::oracle::Oracle;
use crate::setting::{Model, Setting};
use crate::truth::{Function, ONE, ZERO};

const DRAWS: usize = 3;
const WIDTH: usize = 2;
const VARIABLES: [&str; 9] =
    ["blank", "share0", "share1", "known", "spare", "generator", "draw0", "draw1", "draw2"];

/// For RISC-V and for Thumb. The mask is in `a1` or `r1`, and `N` is a small number.
pub type Spelling = [&'static str; 2];

pub const BEGIN: Spelling = [
    ".text; .globl body; body: la a0, blank",
    ".syntax unified; .thumb; .text; .globl body; .thumb_func; body: ldr r0, =blank",
];
pub const END: Spelling = ["nop; nop; ret; .data; .balign 256", "nop; nop; bx lr; .data; .balign 256"];
pub const FLUSH: Spelling =
    ["lw a2, 0(a0); lw a3, 0(a0); sw a2, 0(a0)", "ldr r2, [r0]; ldr r3, [r0]; str r2, [r0]"];
const DRAW: Spelling = ["lw a1, 20(a0)", "ldr r1, [r0, #20]"];

/// Each leaves a mask, of which its branches may have shown something.
const SAMPLERS: [Spelling; 7] = [
    ["li t0, N; 1: lw a1, 20(a0); bgeu a1, t0, 1b", "1: ldr r1, [r0, #20]; cmp r1, #N; bhs 1b"],
    ["li t0, N; 1: lw a1, 20(a0); beq a1, t0, 1b", "1: ldr r1, [r0, #20]; cmp r1, #N; beq 1b"],
    // Only the upper bit is tested, and the lower is kept.
    ["1: lw a1, 20(a0); andi t0, a1, 2; bnez t0, 1b", "1: ldr r1, [r0, #20]; tst r1, #2; bne 1b"],
    // The tested word is thrown away.
    [
        "1: lw a1, 20(a0); beqz a1, 1b; lw a1, 20(a0)",
        "1: ldr r1, [r0, #20]; cmp r1, #0; beq 1b; ldr r1, [r0, #20]",
    ],
    [
        "lw a1, 20(a0); lw t0, 12(a0); bltu a1, t0, 1f; lw a1, 20(a0); 1:",
        "ldr r1, [r0, #20]; ldr r5, [r0, #12]; cmp r1, r5; blo 1f; ldr r1, [r0, #20]; 1:",
    ],
    // The time of a division shows the length of the dividend, or that the divisor is 0.
    ["lw a1, 20(a0); li t0, N; divu t0, t0, a1", "ldr r1, [r0, #20]; movs r5, #N; udiv r5, r1, r5"],
    ["lw a1, 20(a0); nop", "ldr r1, [r0, #20]; nop"],
];
/// Each runs what follows on some paths only.
const GUARDS: [Spelling; 4] = [
    ["lw t0, 20(a0); li t1, N; bne t0, t1, 2f", "ldr r5, [r0, #20]; cmp r5, #N; bne 2f"],
    ["lw t0, 12(a0); li t1, N; bltu t0, t1, 2f", "ldr r5, [r0, #12]; cmp r5, #N; blo 2f"],
    ["andi t0, a1, 1; beqz t0, 2f", "tst r1, #1; beq 2f"],
    ["li t1, 3; bne a1, t1, 2f", "cmp r1, #3; bne 2f"],
];
const USES: [Spelling; 6] = [
    ["lw a2, 4(a0); add a2, a2, a1; sw a2, 16(a0)", "ldr r2, [r0, #4]; add r2, r1; str r2, [r0, #16]"],
    ["lw a2, 8(a0); xor a2, a2, a1; sw a2, 16(a0)", "ldr r2, [r0, #8]; eor r2, r1; str r2, [r0, #16]"],
    // The secret under the mask alone, in both bits or in the lower.
    [
        "lw a2, 4(a0); xor a2, a2, a1; lw a3, 8(a0); xor a2, a2, a3",
        "ldr r2, [r0, #4]; eor r2, r1; ldr r3, [r0, #8]; eor r2, r3",
    ],
    [
        "lw a2, 4(a0); xor a2, a2, a1; andi a2, a2, 1; lw a3, 8(a0); andi a3, a3, 1; xor a2, a2, a3",
        "ldr r2, [r0, #4]; eor r2, r1; and r2, #1; ldr r3, [r0, #8]; and r3, #1; eor r2, r3",
    ],
    ["lw a2, 16(a0); lw a3, 8(a0); xor a2, a2, a3", "ldr r2, [r0, #16]; ldr r3, [r0, #8]; eor r2, r3"],
    ["lw a2, 4(a0); sw a2, 16(a0)", "ldr r2, [r0, #4]; str r2, [r0, #16]"],
];

fn program(core: &'static Core, steps: &[(Spelling, usize)]) -> Firmware {
    let spell = |&(step, number): &(Spelling, usize)| {
        step[usize::from(core.is_arm())].replace('N', &number.to_string())
    };
    let first = [(BEGIN, 0), (USES[5], 0), (FLUSH, 0)];
    let code = first.iter().chain(steps).chain(&[(END, 0)]).map(spell);
    let data = VARIABLES.map(|name| format!("{name}: .word 0; .size {name}, 4"));
    let inputs = [(Role::Secret, "share0 share1"), (Role::Public, "known"), (Role::Mask, "generator")];
    let inputs = inputs.map(|(role, places)| Input::new(role, places, 0..WIDTH)).to_vec();
    Firmware { core, function: "body", lines: code.chain(data).map(|line| (line, false)).collect(), inputs }
}

fn random_program(rng: &mut Rng) -> Firmware {
    let mut pick = |list: &[Spelling]| (list[rng.usize(..list.len())], rng.usize(1..4));
    let (sampler, guard, [guarded, last]) = (pick(&SAMPLERS), pick(&GUARDS), [pick(&USES), pick(&USES)]);
    let steps = match rng.usize(..3) {
        0 => vec![sampler, last],
        1 => vec![sampler, guard, guarded, (["2:"; 2], 0), (FLUSH, 0), last],
        _ => vec![(DRAW, 0), guard, guarded, (["2:"; 2], 0), (FLUSH, 0), last],
    };
    program(Core::named(CORES[rng.usize(..CORES.len())]), &steps)
}

/// Whether a path, or a probe together with its path, shows the secret.
fn leaks_on_some_path(firmware: &Firmware, elf: &[u8], setting: Setting) -> bool {
    let mut drawn = firmware.clone();
    drawn.inputs.pop();
    drawn.inputs.extend((0..DRAWS).map(|draw| Input::new(Role::Mask, &format!("draw{draw}"), 0..WIDTH)));
    let draws = (0..DRAWS).rev().map(|draw| address(elf, &format!("draw{draw}"))).collect();
    let stream = Stream { address: address(elf, "generator"), draws, has_run_dry: false };
    let (mut oracle, mut paths, end) = (drawn.oracle(), vec![ONE], address(elf, "end"));
    while let Some(path) = paths.pop() {
        let ram = drawn.ram(elf, &on_path(&mut oracle, path));
        let mut machine = Machine::boot(firmware.core, ram, address(elf, "run"), &mut oracle.tables);
        machine.stream = Some(stream.clone());
        match machine.clone().length(end, &mut oracle.tables) {
            _ if oracle.leaks(&[path].into_iter().collect()) => return true,
            Err(Unfinished::Forks(signal)) => {
                paths.extend(
                    [[path, ZERO], [ZERO, path]].map(|[low, high]| oracle.tables.mux(signal, low, high)),
                );
            }
            Err(Unfinished::RunsDry) => {}
            Ok(cycles) => {
                oracle.path = path;
                let sightings = machine.watch(cycles, end, setting, &mut oracle);
                if oracle.conclude(sightings, setting).leaks {
                    return true;
                }
            }
        }
    }
    false
}

/// The inputs, where each row off the path repeats one on it. What is constant on the path is then constant.
fn on_path(oracle: &mut Oracle, path: Function) -> Vec<Vec<Function>> {
    let Oracle { tables, stimulus, .. } = oracle;
    let row = (0..).find(|&row| tables.value(path, row)).expect("a path has a row");
    let mut restrict = |&bit: &Function| tables.mux(path, Function::constant(tables.value(bit, row)), bit);
    stimulus.ports[0].iter().map(|bits| bits.iter().map(&mut restrict).collect()).collect()
}

/// Panics on a wrong verdict.
fn compare(firmware: &Firmware, setting: Setting, seed: u64) -> Report {
    let sandbox = firmware.build();
    let policy = fs::read_to_string(sandbox.path("program.aleak.toml")).expect("the policy");
    sandbox.write("program.aleak.toml", policy + "fresh = true\n");
    let (core, options) = (firmware.core.name, setting.arguments());
    let report = sandbox
        .verify(&format!("--cpu {core} program.elf --seed {seed} {options} {}", setting.environment))
        .report();
    let elf = fs::read(sandbox.path("program.elf")).expect("the ELF");
    if report.verdict() != "unknown" {
        let leaks = leaks_on_some_path(firmware, &elf, setting);
        assert_eq!(report.verdict() == "leak", leaks, "{}\n{report}", firmware.source());
    }
    report
}

#[test]
fn rejection_loops_diamonds_and_divisions() {
    let mut verdicts = Vec::new();
    for_each_seed(20, |rng| {
        let model = [Model::Value, Model::Value, Model::Transition, Model::Robust][rng.usize(..4)];
        let environment = ["", "ALEAK_CHECK=1 ALEAK_EAGER=99999999"][rng.usize(..2)];
        let report =
            compare(&random_program(rng), Setting { environment, ..Setting::new(model) }, rng.u64(..9));
        verdicts
            .push((report.verdict().to_owned(), report.json["stats"]["covered_states"].as_u64() > Some(0)));
    });
    let count = |verdict: &str| verdicts.iter().filter(|(own, _)| own == verdict).count();
    let counts = ["secure", "leak", "unknown"].map(count);
    println!("secure, leak and unknown: {counts:?}");
    assert!(6 * counts[0].min(counts[1]) >= verdicts.len() && 4 * counts[2] <= verdicts.len(), "{counts:?}");
    assert!(verdicts.contains(&("secure".into(), true)), "no loop was closed in a proof");
}

/// Each of these probes is secure alone, and leaks to an observer who learns the branch after it.
#[test]
fn a_mask_that_has_hidden_a_secret_is_not_tested() {
    let test = (["beqz a1, 2f; nop; 2:", "cbz r1, 2f; nop; nop; 2:"], 0);
    let clear = (["li a1, 0", "movs r1, #0"], 0);
    for (core, environment) in [("ibex", ""), ("cortex-m4", "ALEAK_EAGER=0")] {
        let setting = Setting { environment, ..Setting::new(Model::Value) };
        let verdict =
            |steps: &[_]| compare(&program(Core::named(core), steps), setting, 0).verdict().to_owned();
        assert_eq!(verdict(&[(DRAW, 0), (USES[2], 0), (FLUSH, 0), clear, (DRAW, 0), test]), "secure");
        assert_eq!(verdict(&[(DRAW, 0), (USES[2], 0), (FLUSH, 0), (FLUSH, 0), test]), "unknown");
    }
}
