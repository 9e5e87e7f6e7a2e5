//! `aleak harden` on what compilers make of ordinary C: jump tables, and calls of the C library.

use crate::common::{Outcome, Sandbox};
use crate::peripherals::tool;

const RISCV: &str = "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mno-relax";
const ARM: &str = "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb";
const CLANG_RISCV: &str = "clang --target=riscv32-unknown-elf -march=rv32imc -mno-relax -fuse-ld=lld";
const CLANG_ARM: &str = "clang --target=thumbv7m-none-eabi -fuse-ld=lld";

const POLICY: &str =
    "[firmware]\ncall = 'f'\n[[secret]]\nname = 'a'\nshares = ['a0', 'a1']\n[[mask]]\nat = 'r'\n";

/// Only case 0 runs under the policy. The others need values that are live across the gadget and the jump.
const SWITCH: &str = r#"
unsigned a0, a1, r, c0, c1, modes[2], seed = 0x9e3779b9, out[6];
static __attribute__((noinline)) void gadget(void) {
    unsigned x = a0 ^ r; __asm__ volatile("" : "+r"(x));
    unsigned y = a1 ^ r; __asm__ volatile("" : "+r"(y));
    c0 = x, c1 = y;
}
void f(void) {
    unsigned p = seed, q = p * 3, s = p >> 3;
    for (volatile int i = 0; i < 2; i++)
        switch (modes[i]) {
        case 0: gadget(); break;
        case 1: out[0] += p + q; gadget(); out[1] ^= s; break;
        case 2: out[2] += p += q; break;
        case 3: gadget(); out[3] -= q ^= s; break;
        case 4: out[4] += s++; break;
        case 5: out[5] ^= q; gadget(); out[4] += p; break;
        }
}
"#;

/// Runs `f` for each pair of cases, and ends with a hash of its results as the exit status.
const DRIVER: &str = r#"
extern unsigned a0, a1, r, c0, c1, modes[2], out[6];
void f(void);
void _start(void) {
    unsigned hash = 0;
    for (modes[0] = 0; modes[0] < 7; modes[0]++)
        for (modes[1] = 0; modes[1] < 7; modes[1]++) {
            a0 = hash, a1 = hash >> 7, r = ~hash;
            f();
            for (int i = 0; i < 6; i++) hash = hash * 31 + out[i] + c0 + 5 * c1;
        }
#ifdef __riscv
    __asm__ volatile("mv a0, %0; li a7, 93; ecall" : : "r"(hash % 251));
#else
    __asm__ volatile("mov r0, %0; movs r7, 1; svc 0" : : "r"(hash % 251));
#endif
}
"#;

fn harden(sandbox: &Sandbox, cpu: &str, compiler: &str, libraries: &str) -> Outcome {
    sandbox.write("t.aleak.toml", POLICY);
    tool(sandbox, &format!("{compiler} -S t.c -o t.s"));
    let build = format!("{compiler} -nostdlib -Wl,--entry=f {{source}} {libraries} -o {{elf}}");
    sandbox.aleak(&["harden", "--cpu", cpu, "t.s", "--build", &build, "-o", "out.s"])
}

#[test]
fn a_switch_with_a_jump_table_is_hardened_and_keeps_all_its_cases() {
    for (cpu, compiler, flags, jump) in [
        ("ibex", RISCV, "-O2 -mcmodel=medany", "jr"),
        ("cv32e40p", CLANG_RISCV, "-O2", "jr"),
        ("cortex-m3", ARM, "-O0", "ldr\tpc"),
        ("cortex-m3", CLANG_ARM, "-O2", "tbb"),
    ] {
        let (sandbox, compiler) = (Sandbox::new(), format!("{compiler} {flags} -ffreestanding"));
        sandbox.write("t.c", SWITCH);
        sandbox.write("driver.c", DRIVER);
        let outcome = harden(&sandbox, cpu, &compiler, "");
        assert!(outcome.status == Some(0) && !outcome.stdout.contains("no additions"), "{outcome}");
        assert!(std::fs::read_to_string(sandbox.path("out.s")).unwrap().contains(jump), "{compiler}");
        let qemu = if cpu == "cortex-m3" { "qemu-arm" } else { "qemu-riscv32" };
        let [before, after] = ["t.s", "out.s"].map(|source| {
            tool(&sandbox, &format!("{compiler} -O1 -nostdlib driver.c {source} -o driver"));
            std::process::Command::new(qemu).arg(sandbox.path("driver")).status().unwrap().code()
        });
        assert!(before.is_some() && before == after, "{compiler}: {before:?} became {after:?}");
    }
}

#[test]
fn a_leak_in_memcpy_is_named_with_its_caller() {
    let source = "unsigned shares[2], copy[2], r;\nvoid *memcpy(void *, const void *, __SIZE_TYPE__);
        __asm__(\".globl a0, a1; a0 = shares; a1 = shares + 4; .size a0, 4; .size a1, 4\");
        __attribute__((noinline)) void save(void) { memcpy(copy, shares, 8); r = 0; }
        void f(void) { save(); }";
    let library = "void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
        for (unsigned i = 0; i < size / 4; i++) ((volatile unsigned *)to)[i] = ((const unsigned *)from)[i];
        return to; }";
    // Where the call is the last thing in `save`, it becomes a jump.
    for (cpu, compiler, source) in
        [("ibex", RISCV, source.to_owned()), ("cortex-m3", ARM, source.replace(" r = 0;", ""))]
    {
        let (sandbox, compiler) = (Sandbox::new(), format!("{compiler} -O2 -ffreestanding"));
        sandbox.write("t.c", source);
        sandbox.write("library.c", library);
        tool(&sandbox, &format!("{compiler} -c library.c"));
        let outcome = harden(&sandbox, cpu, &compiler, "library.o");
        let said = outcome.to_string();
        let names = ["in `memcpy`", "called from line", "memcpy`) in `save`", "one share in each call"];
        assert!(outcome.status == Some(1) && names.iter().all(|name| said.contains(name)), "{said}");
    }
}
