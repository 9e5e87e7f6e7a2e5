//! The special registers agree with QEMU's emulation of a whole Cortex-M board.

use std::fmt::Write;

use fastrand::Rng;

use crate::common::{Sandbox, for_each_seed};
use crate::{GCC, M3, M4, MEMORY_OUTPUT, THUMB, compile, tool, verify, words};

const STEPS: usize = 250;
const REGISTERS: [&str; 7] = ["msp", "psp", "primask", "basepri", "basepri_max", "faultmask", "control"];

/// QEMU boots from here, calls `run`, and writes `memory` to a file by semihosting. Unprivileged code may do that too,
/// with the option `userspace`.
const BOOT: &str = ".text\n.word 0x20008000, reset\n.thumb_func
reset: ldr r0, =0xe000ed88; ldr r1, =15 << 20; str r1, [r0]; isb; bl run
    movs r0, 1; ldr r1, =open; bkpt 0xab
    ldr r1, =write; str r0, [r1]; movs r0, 5; bkpt 0xab
    movs r0, 0x18; ldr r1, =0x20026; bkpt 0xab; .ltorg
.data
open: .word name, 5, 8
write: .word 0, memory, memory_end - memory
name: .asciz \"dump.bin\"; .balign 4\n";

/// Writes special registers at random, and after each write stores one of them, `sp` and the flags.
fn program(random: &mut Rng, has_fpu: bool) -> String {
    let mut code = String::from("ldr r7, =memory; ldr r0, =0x20004000; mov sp, r0; b 1f; .ltorg; 1:\n");
    for step in 0..STEPS {
        let register = random.choice(REGISTERS).unwrap();
        let value = match register {
            // A chip's stack pointers lack the lowest bits.
            "msp" | "psp" => random.u32(..) & !3,
            // Privilege cannot be regained, so it is kept until near the end.
            "control" if step < STEPS - 50 => random.u32(..) & !1,
            _ => random.u32(..) & random.choice([0, 0xff, !0, !0]).unwrap(),
        };
        let write = match random.u8(..if has_fpu { 12 } else { 8 }) {
            0 => format!(
                "cpsi{} {}",
                random.choice(["e", "d"]).unwrap(),
                random.choice(["i", "f", "if"]).unwrap()
            ),
            1 => format!("it {0}; msr{0} {register}, r0", random.choice(["eq", "ne"]).unwrap()),
            8 | 9 => "vmsr fpscr, r0".into(),
            // Where a new context begins, QEMU clears all of FPSCR, and Arm's manual only its modes.
            10 => "vmsr fpscr, r0; vmrs APSR_nzcv, fpscr; vmrs r3, fpscr".into(),
            11 => "vmov s0, r0".into(),
            _ => format!("msr {register}, r0"),
        };
        let (low, high, read) = (value & 0xffff, value >> 16, random.choice(REGISTERS).unwrap());
        writeln!(code, "movw r0, {low}; movt r0, {high}; movs r3, {}; cmp r3, 1; {write}", step % 2).unwrap();
        writeln!(code, "mrs r1, {read}; mov r2, sp; mrs r0, apsr; stm r7!, {{r0-r3}}").unwrap();
    }
    let size = 16 * STEPS;
    format!("{THUMB}{BOOT}memory: .space {size}\nmemory_end:\n.text\n.thumb_func\nrun: {code}bx lr\n")
}

#[test]
fn special_registers_behave_as_in_qemu() {
    let sandbox = Sandbox::new();
    sandbox.write("test.aleak.toml", format!("[firmware]\ncall = 'run'\n{MEMORY_OUTPUT}"));
    for (cpu, board) in [(M3, "mps2-an385"), (M4, "mps2-an386")] {
        for_each_seed(2, |random| {
            sandbox.write("test.S", program(random, cpu == M4));
            compile(&sandbox, GCC, cpu, "test.S -Wl,--entry=0,-Ttext=0,-Tdata=0x20000000");
            let options = "-display none -nic none -monitor none -serial none -semihosting-config enable=on,userspace=on";
            tool(&sandbox, &format!("timeout 20 qemu-system-arm -M {board} {options} -kernel test.elf"));
            let dump = std::fs::read(sandbox.path("dump.bin")).unwrap();
            let expected: Vec<u32> =
                dump.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
            let found = words(&verify(&sandbox, cpu));
            assert_eq!((found.len(), expected.len()), (4 * STEPS, 4 * STEPS));
            for (step, (found, expected)) in found.chunks(4).zip(expected.chunks(4)).enumerate() {
                assert_eq!(found, expected, "step {step} on {cpu}");
            }
        });
    }
}
