//! `aleak` against the oracle on seeded random firmware, on each built-in core.

use fastrand::Rng;

use crate::circuit::Role;
use crate::common::for_each_seed;
use crate::core::{CORES, Core, MORE_CORES};
use crate::firmware::{Firmware, Input};
use crate::setting::{Scope, Setting};

const VARIABLES: [&str; 8] = ["blank", "share0", "share1", "share2", "mask0", "mask1", "known", "spare"];
const TABLE: usize = 4 * VARIABLES.len();
const REGISTERS: usize = 4;

/// The same steps in either instruction set. `D`, `A` and `B` stand for registers, and `N` for a number.
type Spelling = [&'static str; 2];

const BEGIN: Spelling = [
    ".text; .globl body; body: la a0, blank",
    ".syntax unified; .thumb; .text; .globl body; .thumb_func; body: ldr r0, =blank",
];
const END: Spelling = ["ret", "bx lr"];
const LOAD: Spelling = ["lw D, N(a0)", "ldr D, [r0, #N]"];
const CLEAR: Spelling = ["li D, 0", "mov D, #0"];
const XOR: Spelling = ["xor D, A, B", "eor D, A, B"];
const FLUSH: Spelling = ["lw t0, 0(a0); sw t0, 0(a0)", "ldr r5, [r0]; str r5, [r0]"];
const COMPUTE: [Spelling; 14] = [
    ["and D, A, B", "ands D, A, B"],
    ["or D, A, B", "orr D, A, B"],
    ["add D, A, B", "adds D, A, B"],
    ["sub D, A, B", "sub D, A, B"],
    ["mul D, A, B", "mul D, A, B"],
    ["sll D, A, B", "lsl D, A, B"],
    ["sra D, A, B", "ror D, A, B"],
    ["sltu D, A, B", "adc D, A, B"],
    ["mv D, A", "mov D, A"],
    ["xori D, A, N", "eor D, A, #N"],
    ["addi D, A, N", "bic D, A, B, lsl #1"],
    ["slli D, A, N", "lsl D, A, #N"],
    ["nop", "nop"],
    ["bnez a0, 1f; xor D, A, B; 1:", "cmp r0, #0; bne 1f; eor D, A, B; 1:"],
];
/// Loads and stores, with their sizes.
const TRANSFERS: [(Spelling, usize); 6] = [
    (["lw D, N(P)", "ldr D, [P, #N]"], 4),
    (["lh D, N(P)", "ldrsh D, [P, #N]"], 2),
    (["lbu D, N(P)", "ldrb D, [P, #N]"], 1),
    (["sw B, N(P)", "str B, [P, #N]"], 4),
    (["sh B, N(P)", "strh B, [P, #N]"], 2),
    (["sb B, N(P)", "strb B, [P, #N]"], 1),
];
/// Sums and differences modulo `N`, and a product that is left as it is.
const MODULAR: [Spelling; 3] = [
    [
        "add D, A, B; addi D, D, -N; srai t0, D, 31; andi t0, t0, N; add D, D, t0; li t0, 0",
        "add D, A, B; sub D, D, #N; mov r5, #N; and r5, r5, D, asr #31; add D, D, r5; mov r5, #0",
    ],
    [
        "sub D, A, B; srai t0, D, 31; andi t0, t0, N; add D, D, t0; li t0, 0",
        "sub D, A, B; mov r5, #N; and r5, r5, D, asr #31; add D, D, r5; mov r5, #0",
    ],
    ["li t0, N; mul D, A, t0; mulh t0, D, A; li t0, 0", "mov r5, #N; mla D, A, r5, B; mov r5, #0"],
];
const INDEX: Spelling =
    ["andi t0, A, 3; slli t0, t0, N; add t0, t0, a0", "and r5, A, #3; add r5, r0, r5, lsl #N"];

struct Writer<'a> {
    rng: &'a mut Rng,
    firmware: Firmware,
}

impl Writer<'_> {
    fn spell(&self, spelling: Spelling, registers: [usize; 3], number: usize) -> String {
        let is_arm = self.firmware.core.is_arm();
        let named = ["D", "A", "B"].into_iter().zip(registers);
        named.fold(
            spelling[usize::from(is_arm)].replace('N', &number.to_string()),
            |text, (letter, register)| {
                text.replace(letter, &format!("{}{}", if is_arm { "r" } else { "a" }, 1 + register))
            },
        )
    }

    fn add(&mut self, spelling: Spelling, registers: [usize; 3], number: usize) {
        self.firmware.lines.push((self.spell(spelling, registers, number), true));
    }

    fn transfer(&mut self, registers: [usize; 3]) {
        let (spelling, size) = TRANSFERS[self.rng.usize(..TRANSFERS.len())];
        let offset = TABLE + size * self.rng.usize(..3);
        let mut line = self.spell(spelling, registers, offset);
        let mut pointer = ["a0", "r0"];
        if self.rng.bool() {
            line = format!("{}; {line}", self.spell(INDEX, registers, size.ilog2() as usize));
            pointer = ["t0", "r5"];
        }
        let pointer = pointer[usize::from(self.firmware.core.is_arm())];
        self.firmware.lines.push((line.replace('P', pointer), true));
    }

    /// Loads a few values, works on them, and mostly tidies up. Otherwise the first leak would never end.
    fn add_block(&mut self) {
        let mut live = vec![];
        for _ in 0..self.rng.usize(1..=3) {
            let reach = if self.rng.bool() { self.firmware.inputs[0].shares.len() } else { VARIABLES.len() };
            let (register, variable) = (self.rng.usize(..REGISTERS), self.rng.usize(1..=reach));
            self.add(LOAD, [register; 3], 4 * variable);
            live.push(register);
        }
        for _ in 0..self.rng.usize(1..=3) {
            let mut registers = [(); 3].map(|()| live[self.rng.usize(..live.len())]);
            if self.rng.usize(..3) == 0 {
                registers[0] = self.rng.usize(..REGISTERS);
                live.push(registers[0]);
            }
            let (spelling, number) = (COMPUTE[self.rng.usize(..COMPUTE.len())], self.rng.usize(1..32));
            if let Some(modulus) = self.firmware.inputs[0].modulus.filter(|_| self.rng.bool()) {
                let spelling = MODULAR[self.rng.usize(..MODULAR.len())];
                self.add(spelling, registers, modulus.q);
                continue;
            }
            match self.rng.usize(..7) {
                0 | 1 => self.add(XOR, registers, 0),
                2 | 3 => self.transfer(registers),
                _ => self.add(spelling, registers, number),
            }
        }
        for register in 0..REGISTERS {
            if live.contains(&register) && self.rng.usize(..8) > 0 {
                self.add(CLEAR, [register; 3], 0);
            }
        }
        if self.rng.usize(..4) > 0 {
            self.add(FLUSH, [0; 3], 0);
        }
    }
}

fn random_firmware(rng: &mut Rng, cores: &[&str], order: usize) -> Firmware {
    let width = if order == 1 { rng.usize(1..=2) } else { 1 };
    let inputs = vec![
        Input::new(Role::Secret, if order == 1 { "share0 share1" } else { "share0 share1 share2" }, 0..width),
        Input::new(Role::Mask, "mask0", 0..width),
        if rng.bool() {
            Input::new(Role::Mask, "mask1", 0..width)
        } else {
            Input::new(Role::Public, "known", 0..width)
        },
    ];
    on_one_of(rng, cores, inputs)
}

/// The secret comes first. Each input is among the variables.
pub fn with_inputs(rng: &mut Rng, inputs: Vec<Input>) -> Firmware {
    on_one_of(rng, &CORES, inputs)
}

fn on_one_of(rng: &mut Rng, cores: &[&str], inputs: Vec<Input>) -> Firmware {
    let core = Core::named(cores[rng.usize(..cores.len())]);
    let mut writer = Writer { rng, firmware: Firmware { core, function: "body", lines: vec![], inputs } };
    let fixed = |writer: &mut Writer, line: String| writer.firmware.lines.push((line, false));
    // A run in which no share reaches a wire is rightly `unknown`.
    let begin = [(BEGIN, 0), (LOAD, 8), (CLEAR, 0), (FLUSH, 0)]
        .map(|(step, offset)| writer.spell(step, [0; 3], offset));
    fixed(&mut writer, begin.join("\n"));
    (0..writer.rng.usize(2..=4)).for_each(|_| writer.add_block());
    fixed(&mut writer, format!("{}\n.data; .balign 256", END[usize::from(core.is_arm())]));
    for name in VARIABLES {
        let upper = if name != "blank" && writer.rng.usize(..4) == 0 { writer.rng.u32(..) } else { 0 };
        fixed(&mut writer, format!("{name}: .word {upper}; .size {name}, 4"));
    }
    let entries: Vec<String> = (0..24).map(|_| writer.rng.u8(..4).to_string()).collect();
    fixed(&mut writer, format!(".byte {}", entries.join(", ")));
    writer.firmware
}

/// Both verdicts must be common.
fn check(cores: &[&str], count: u64, setting: impl Fn(&mut Rng) -> Setting) {
    let mut verdicts = [0, 0];
    for_each_seed(count, |rng| {
        let setting = setting(rng);
        verdicts[usize::from(random_firmware(rng, cores, setting.order).assert_agreement(setting).leaks)] +=
            1;
    });
    let [secure, leaking] = verdicts;
    println!("{secure} secure, {leaking} leaking");
    assert!(secure < 12 * leaking && leaking < 12 * secure, "{secure} secure, {leaking} leaking");
}

#[test]
fn first_order_cycle_by_cycle() {
    check(&CORES, 32, |rng| Setting {
        environment: ["", "ALEAK_CHECK=1 ALEAK_EAGER=99999999"][rng.usize(..2)],
        ..Setting::random(rng)
    });
}

#[test]
#[ignore = "two more cores, one of them large"]
fn first_order_on_the_other_ibexes() {
    check(&MORE_CORES, 32, Setting::random);
}

#[test]
fn second_order() {
    check(&CORES, 16, |rng| Setting {
        order: 2,
        scope: [Scope::All, Scope::Cycle][rng.usize(..2)],
        ..Setting::random(rng)
    });
}
