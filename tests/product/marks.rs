//! Labels in the source, with aleak.h: C and assembly, GCC and Clang.

use crate::common::{Compiler, Report, Sandbox};
use crate::fixtures::{edited, project, project_text};

const COMPILERS: [Compiler; 2] = [Compiler::Gcc, Compiler::Clang];
const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";
const VERIFY: &str = "--cpu ibex --model value marks.elf";

const ASSEMBLY: &str = r#"
#include "aleak.h"
    ALEAK_SECRET(a, reg:a0, share[31:0])
    ALEAK_SET(a, value = 5)
    ALEAK_MASK(reg:a1)
    ALEAK_FIXED(0x40000000[7:0], 2)
    ALEAK_OUTPUT(c, reg:a0, reg:a1)
    ALEAK_CALL(gadget)
    .data
share: .word 0
    .text
    .globl _start
_start: j _start
gadget:
    ALEAK_BEGIN()
#ifndef LEAKY
    xor a0, a0, a1
#endif
    la t0, share
    lw t1, 0(t0)
    xor a1, a1, t1
    li t0, 0x40000000
    lbu t0, 0(t0)
    xor a0, a0, t0
#ifdef LEAKY
    xor t0, a0, t1
#endif
    li t1, 0
    ALEAK_END()
    xor t0, a0, a1
    ret
"#;

fn with_source() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = project_text("tests/product/stored/marks.c");
    sandbox
        .write("marks.c", edited(&source, "    ALEAK_END();", "    scratch = spare[0];\n    ALEAK_END();"));
    sandbox
}

#[track_caller]
fn assert_marks_were_read(report: &Report) {
    assert_values_were_read(report.assert_verdict("secure"));
}

#[track_caller]
pub fn assert_values_were_read(report: &Report) {
    report.assert_mentions("assumptions", "`total` is declassified");
    assert_eq!([report.output("result"), report.output("total")], ["3100000032000000", "40000000"]);
}

#[test]
fn c_needs_no_policy_at_any_level() {
    let sandbox = with_source();
    for compiler in COMPILERS {
        for level in ["-O0", "-O2", "-Os -ffunction-sections -fdata-sections -Wl,--gc-sections"] {
            println!("{compiler:?} {level}");
            sandbox.compile(compiler, &format!("{STRICT} {level} -e run marks.c"), "marks.elf");
            assert_marks_were_read(&sandbox.verify(VERIFY).report());
        }
        sandbox.compile(compiler, "-O2 -DLEAKY -e run marks.c", "marks.elf");
        sandbox.verify(VERIFY).report().assert_verdict("leak").assert_mentions("findings", "\"key\"");
    }
    sandbox.compile(Compiler::Gcc, "-O2 -flto -e run marks.c", "marks.elf");
    assert_marks_were_read(&sandbox.verify(VERIFY).report());
}

#[test]
fn c_for_thumb_needs_no_policy() {
    let sandbox = with_source();
    let flags =
        format!("{STRICT} -mcpu=cortex-m3 -mthumb -nostdlib -e run -I'{}'", project("include").display());
    for compiler in ["arm-none-eabi-gcc", "clang --target=thumbv7m-none-eabi -fuse-ld=lld"] {
        for level in ["-O0", "-Os -ffunction-sections -fdata-sections -Wl,--gc-sections"] {
            sandbox.shell(&format!("{compiler} {flags} {level} marks.c -o marks.elf")).assert_prints(0, &[]);
            assert_marks_were_read(&sandbox.verify("--cpu cortex-m3 --model value marks.elf").report());
        }
    }
}

#[test]
fn assembly_needs_no_policy() {
    let sandbox = Sandbox::new();
    sandbox.write("marks.S", ASSEMBLY);
    for compiler in COMPILERS {
        sandbox.compile(compiler, "marks.S", "marks.elf");
        assert_eq!(sandbox.verify(VERIFY).report().assert_verdict("secure").output("c"), "07000000");
        sandbox.compile(compiler, "-DLEAKY marks.S", "marks.elf");
        sandbox.verify(VERIFY).report().assert_verdict("leak");
    }
}

#[test]
fn a_function_is_the_window_and_a_policy_adds_to_the_marks() {
    let source = "#include \"aleak.h\"
        volatile unsigned key[2], other[2], out;
        ALEAK_SECRET(key, key[0], key[1]);
        ALEAK_WITHIN(masked);
        __attribute__((noinline)) static void masked(void) { out = other[0] ^ other[1]; out = key[0]; }
        int main(void) { masked(); out = key[0] ^ key[1]; return 0; }";
    for compiler in COMPILERS {
        let sandbox = Sandbox::new();
        sandbox.write("marks.c", source);
        sandbox.compile(compiler, "-O2 -e main marks.c", "marks.elf");
        sandbox.run("init marks.elf").assert_prints(0, &[]);
        sandbox.verify(VERIFY).report().assert_verdict("secure");
        sandbox.write("marks.aleak.toml", "secret = { name = 'other', shares = ['other[31:0]', 'other+4'] }");
        sandbox.verify(VERIFY).report().assert_verdict("leak");
        sandbox.write("marks.aleak.toml", "mask = { at = 'key' }");
        sandbox.verify(VERIFY).assert_refused(&["marks.aleak.toml:1", "overlaps `key`", "marks.c:3"]);
    }
}

#[test]
fn a_wrong_mark_is_reported_at_its_source_line() {
    let (sandbox, source) = (Sandbox::new(), project_text("tests/product/stored/marks.c"));
    for (right, wrong, fragments) in [
        ("SET(plain,", "SET(plian,", ["marks.c:16", "did you mean `plain`"]),
        ("value = 0x40", "valeu = 0x40", ["marks.c:14", "did you mean `value`"]),
        ("spare[0], spare[1]", "spare, scratch", ["marks.c:12", "unequal widths"]),
        ("DECLASSIFY(total)", "DECLASSIFY(totl)", ["marks.c:42", "did you mean `total`"]),
    ] {
        sandbox.write("marks.c", edited(&source, right, wrong));
        sandbox.compile(Compiler::Gcc, "-O2 -e run marks.c", "marks.elf");
        sandbox.verify(VERIFY).assert_refused(&fragments);
    }
}

#[test]
fn the_header_compiles_for_other_targets_and_refuses_a_constant() {
    let sandbox = with_source();
    let flags = format!("{STRICT} -c -I'{}'", project("include").display());
    for compiler in
        ["cc -std=c99", "clang -x c++", "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -DALEAK_DISABLE"]
    {
        sandbox.shell(&format!("{compiler} {flags} -Wno-deprecated marks.c")).assert_prints(0, &[]);
    }
    sandbox.write("constant.c", "#include \"aleak.h\"\nconst char key[2] = {1};\nALEAK_SECRET(key, key);");
    for compiler in
        ["riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32", "clang --target=thumbv7m-none-eabi"]
    {
        let outcome = sandbox.shell(&format!("{compiler} {flags} constant.c"));
        assert!(outcome.stderr.contains("cannot label a const object: key"), "{outcome}");
    }
}
