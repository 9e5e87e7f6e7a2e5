//! Seeded random RV32IMC programs, dense in hazards, that run both on a core and under QEMU.

use fastrand::Rng;

/// Loads and stores stay within the first half of `memory`, and the registers end up in the second. A sum
/// of results has the place of `x0`.
pub const MEMORY_SIZE: usize = 256;
const DATA_SIZE: u32 = MEMORY_SIZE as u32 / 2;

const REGISTER_OPERATIONS: [&str; 18] = [
    "add", "sub", "and", "or", "xor", "sll", "srl", "sra", "slt", "sltu", "mul", "mulh", "mulhsu", "mulhu",
    "div", "divu", "rem", "remu",
];
const IMMEDIATE_OPERATIONS: [&str; 6] = ["addi", "andi", "ori", "xori", "slti", "sltiu"];
const BRANCHES: [&str; 6] = ["beq", "bne", "blt", "bge", "bltu", "bgeu"];
const ACCESSES: [(&str, u32); 8] =
    [("lb", 1), ("lbu", 1), ("sb", 1), ("lh", 2), ("lhu", 2), ("sh", 2), ("lw", 4), ("sw", 4)];
const CORNER_VALUES: [u32; 5] = [0, 1, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff];

/// `sp` and `s0` point at `memory`, as compressed accesses need, and `gp` counts a loop.
const RESERVED: [u32; 3] = [2, 8, 3];

/// The entry point for QEMU, which calls `run` and prints `memory`.
pub fn qemu_start() -> String {
    let write = format!("li a0, 1; la a1, memory; li a2, {MEMORY_SIZE}; li a7, 64; ecall");
    format!(".text\n.globl _start\n_start: call run\n{write}\nli a0, 0; li a7, 93; ecall\n")
}

/// Makes an instruction of a further extension from the numbers of its target and of three sources.
pub type Extension = fn(&mut Rng, [u32; 4]) -> String;

/// Assembly for the function `run`. Between the labels `body` and `body_end` all registers have defined values.
pub fn random_program(random: &mut Rng, steps: usize, misaligned: bool) -> String {
    extended_program(random, steps, misaligned, None)
}

pub fn extended_program(
    random: &mut Rng,
    steps: usize,
    misaligned: bool,
    extension: Option<Extension>,
) -> String {
    let mut lines = vec![".data\n.balign 4\nsaved: .space 8\nmemory:".to_owned()];
    lines.extend((0..MEMORY_SIZE / 4).map(|_| format!(".word {}", value(random))));
    lines.push(qemu_start() + "run: la t0, saved\nsw ra, 0(t0)\nsw sp, 4(t0)");
    lines.extend((1..32).map(|register| format!("li x{register}, {}", value(random))));
    lines.push("la sp, memory\nmv s0, sp\nbody:".into());
    let mut generator = Generator { random, misaligned, extension, last_written: 0 };
    lines.extend((0..steps).map(|_| generator.step()));
    lines.extend((1..32).map(|register| format!("sw x{register}, {}(sp)", DATA_SIZE + 4 * register)));
    lines.push("body_end: la t0, saved\nlw ra, 0(t0)\nlw sp, 4(t0)\nret\n".into());
    lines.join("\n")
}

fn value(random: &mut Rng) -> u32 {
    match random.u32(..4) {
        0 => random.choice(CORNER_VALUES).unwrap(),
        _ => random.u32(..) >> (8 * random.u32(..3)),
    }
}

struct Generator<'a> {
    random: &'a mut Rng,
    misaligned: bool,
    extension: Option<Extension>,
    last_written: u32,
}

impl Generator<'_> {
    fn step(&mut self) -> String {
        let (a, b) = (self.source(), self.source());
        match self.random.u32(..16) {
            0 | 1 => format!("{} x{a}, x{b}, 1f\n{}\n1:", self.pick(BRANCHES), self.simple()),
            2 => format!("{} x{a}, 1f\n{}\n1:", self.pick(["beqz", "bnez"]), self.simple()),
            3 => format!("jal x{}, 1f\n{}\n1:", self.target(), self.simple()),
            4 => format!("la gp, 1f\njalr x{}, gp\n{}\n1:", self.target(), self.simple()),
            5 => format!("li gp, 3\n1: {}\n{}\naddi gp, gp, -1\nbnez gp, 1b", self.simple(), self.simple()),
            _ => self.simple(),
        }
    }

    fn simple(&mut self) -> String {
        if let Some(extension) = self.extension.filter(|_| self.random.bool()) {
            let [a, b, c] = [(); 3].map(|()| self.source());
            let target = self.target();
            // A result that is overwritten before the end would go unchecked, so half are added to a word that stays.
            let sum = format!("lw ra, {DATA_SIZE}(sp)\nadd ra, ra, x{target}\nsw ra, {DATA_SIZE}(sp)");
            let then = if target != 1 && self.random.bool() { &sum[..] } else { "" };
            return format!("{}\n{then}", extension(self.random, [target, a, b, c]));
        }
        let (a, b, target) = (self.source(), self.source(), self.target());
        // The assembler compresses an instruction whose target is its first source.
        let a = if self.random.bool() { target } else { a };
        match self.random.u32(..12) {
            0..4 => format!("{} x{target}, x{a}, x{b}", self.pick(REGISTER_OPERATIONS)),
            4 | 5 => {
                let immediate = self.random.i32(-2048..2048) >> self.pick([0, 6]);
                format!("{} x{target}, x{a}, {immediate}", self.pick(IMMEDIATE_OPERATIONS))
            }
            6 => {
                format!("{} x{target}, x{a}, {}", self.pick(["slli", "srli", "srai"]), self.random.u32(..32))
            }
            7 => format!("{} x{target}, {}", self.pick(["lui", "auipc"]), value(self.random) >> 12),
            _ => {
                let (access, size) = self.pick(ACCESSES);
                let offset = self.random.u32(..=DATA_SIZE - size);
                let offset =
                    if self.misaligned && self.random.bool() { offset } else { offset / size * size };
                let register = if access.starts_with('s') { b } else { target };
                format!("{access} x{register}, {offset}({})", self.pick(["sp", "s0"]))
            }
        }
    }

    fn source(&mut self) -> u32 {
        if self.random.u32(..3) == 0 { self.last_written } else { self.register() }
    }

    fn target(&mut self) -> u32 {
        self.last_written =
            std::iter::repeat_with(|| self.register()).find(|x| !RESERVED.contains(x)).unwrap();
        self.last_written
    }

    /// Most compressed instructions reach only `x8` to `x15`.
    fn register(&mut self) -> u32 {
        if self.random.bool() { self.random.u32(8..16) } else { self.random.u32(..32) }
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }
}
