//! Code for another instruction set than the core's is named as that.

use crate::common::Sandbox;
use crate::peripherals::tool;

const ARM: &str = "arm-none-eabi-gcc -nostdlib -e f -o t.elf";
const KEY: &str = "[[secret]]\nname = 'key'\nshares = ['0x20000000[31:0]', '0x20000004[31:0]']\n";

#[test]
fn a32_code_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.c", "void f(void) { *(volatile int *)0x20000008 = *(volatile int *)0x20000000; }");
    sandbox.write("t.aleak.toml", format!("cpu = 'cortex-m4'\n{KEY}"));
    for flags in ["-O2", "-O0 -mcpu=cortex-a9", "-O2 -s"] {
        tool(&sandbox, &format!("{ARM} {flags} t.c"));
        for command in ["verify", "timing"] {
            sandbox.aleak(&[command, "t.elf"]).assert_refused(&["t.elf", "A32", "-mthumb"]);
        }
    }
}

#[test]
fn an_instruction_that_the_core_lacks_is_named_by_its_extension() {
    let sandbox = Sandbox::new();
    sandbox.write("t.aleak.toml", format!("[firmware]\ncall = 'f'\n{KEY}"));
    let riscv =
        "riscv64-unknown-elf-gcc -march=rv32imafc_zba_zbb_zkne_zknh -mabi=ilp32 -nostdlib -e f -o t.elf";
    for (cpu, code, cause) in [
        ("cortex-m4", ".cpu cortex-a9; blx g; .arm; .type g, %function; g:", "calls A32 code"),
        ("cortex-m4", ".cpu cortex-m33; lda r0, [sp]", "Armv8-M"),
        ("cortex-m4", ".cpu cortex-m33; ldaex r0, [sp]", "Armv8-M"),
        ("cortex-m3", ".cpu cortex-m33; stlb r0, [sp]", "Armv8-M"),
        ("cortex-m3", ".cpu cortex-m33; tt r0, r1", "Armv8-M"),
        ("cortex-m3", ".arch armv8.1-m.main; csel r0, r1, r2, eq", "Armv8-M"),
        ("cortex-m4", ".cpu cortex-m33; msr msplim, r0", "Armv8-M"),
        ("cortex-m4", ".arch armv8.1-m.main; .arch_extension mve; veor q0, q1, q2", "vector extension"),
        ("ibex", "ror a0, a0, a1", "Zbb"),
        ("cv32e40p", "rori a0, a0, 3", "Zbb"),
        ("ibex", "amoadd.w a0, a1, (sp)", "atomic extension"),
        ("cv32e40p", "flw fa0, 0(sp)", "floating-point extension"),
        ("ibex", "aes32esi a0, a0, a1, 1", "cryptography extension"),
        ("cv32e40p", "sha256sig0 a0, a0", "cryptography extension"),
    ] {
        let is_arm = cpu.starts_with("cortex");
        let (head, tail) =
            if is_arm { (".syntax unified; .thumb; .thumb_func", "bx lr") } else { ("", "ret") };
        sandbox.write("t.s", format!(".globl f\n{head}\nf: {code}\n{tail}\n"));
        tool(&sandbox, &format!("{} t.s", if is_arm { ARM } else { riscv }));
        let report = sandbox.verify(&format!("--cpu {cpu} --model value t.elf")).report();
        report.assert_verdict("unknown").assert_mentions("findings", cause);
    }
}
