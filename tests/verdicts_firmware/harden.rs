//! `aleak harden` keeps what a program computes on every path, or writes nothing.

use std::fs;

use super::*;

const SHARES: &str = "[[secret]]\nname = 'a'\nshares = ['a0_', 'a1_']\n[[secret]]\nname = 'b'\nshares = ['b0', 'b1']\n\
    [[mask]]\nat = 'r'\n";

/// A masked AND that holds all shares in registers at once, so that Ibex needs spills.
const AND: &str = "volatile unsigned a0_, a1_, b0, b1, r, c0, c1; unsigned sum;
    #define KEEP(x) __asm__ volatile(\"\" : \"+r\"(x))
    #define AND { unsigned x0 = a0_, y0 = b0, m = r, x1 = a1_, y1 = b1; \\
        unsigned t = x0 & y0; KEEP(t); t ^= m; KEEP(t); c0 = t; \\
        unsigned u = x0 & y1; KEEP(u); u ^= m; KEEP(u); \\
        unsigned v = x1 & y0; KEEP(v); u ^= v; KEEP(u); \\
        unsigned w = x1 & y1; KEEP(w); u ^= w; c1 = u; }\n";

/// Hardens `f.s`, and returns the result if one was written.
fn harden(firmware: &Firmware, policy: &str, model: &str) -> Option<String> {
    firmware.sandbox.write("f.aleak.toml", policy);
    let build = format!("{} -e f {{source}} -o {{elf}}", compiler(firmware.core, false));
    let arguments =
        ["harden", "--cpu", firmware.core, "--model", model, "f.s", "--build", &build, "-o", "h.s"];
    let outcome = firmware.sandbox.aleak(&arguments);
    let result = fs::read_to_string(firmware.sandbox.path("h.s")).ok();
    assert_eq!(outcome.status, Some(if result.is_some() { 0 } else { 1 }), "{outcome}");
    result
}

fn compiled(flags: &str, source: &str) -> Firmware {
    let firmware = Firmware::empty(IBEX);
    firmware.sandbox.write("f.c", source);
    firmware.run(&format!("{} {flags} -S f.c", compiler(IBEX, false)));
    firmware
}

/// The output `result` of another policy, for the result and for the source.
fn results(firmware: &Firmware, more: &str, policy: &str) -> [String; 2] {
    firmware.sandbox.write("t.aleak.toml", policy);
    ["h.s", "f.s"].map(|source| {
        firmware.run(&format!("{} -O1 -e f {source} {more} -o t.elf", compiler(firmware.core, false)));
        firmware.verify("").report().output("result").to_owned()
    })
}

#[test]
fn arguments_on_the_stack_stay_where_the_function_looks_for_them() {
    let variadic = "void f(int n, ...) { AND __builtin_va_list list; __builtin_va_start(list, n);
        while (n--) sum += __builtin_va_arg(list, unsigned); }";
    let named = "void f(int n, int b, int c, int d, int e, int g, int h, int unused, int i) { AND if (n > 2) sum = i; }";
    let split = "typedef struct { unsigned word[2]; } pair;
        void f(int n, int b, int c, int d, int e, int g, int h, pair p) { AND sum = p.word[n > 2]; }";
    for (flags, function) in [("-O2", variadic), ("-O2 -fno-omit-frame-pointer", named), ("-O2", split)] {
        let firmware = compiled(flags, &format!("{AND}{function}"));
        let policy = |first| {
            let output = "[[output]]\nname = 'result'\nshares = ['sum']\n";
            format!("{CALL}args = [{first}, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n{SHARES}{output}")
        };
        if harden(&firmware, &policy(2), "robust").is_some() {
            let [hardened, original] = results(&firmware, "", &policy(9));
            assert_eq!(hardened, original, "{function}");
        }
    }
}

#[test]
fn a_result_in_two_registers_is_kept_or_nothing_is_written() {
    let pair = "typedef struct { unsigned s0, s1; } shared;\n";
    let source = "unsigned k0, gap[4], k1, mask; shared f(void) { return (shared){k0 ^ mask, k1 ^ mask}; }";
    let firmware = compiled("-O2", &format!("{pair}{source}"));
    let labels = "[[secret]]\nname = 'key'\nshares = ['k0', 'k1']\n[[mask]]\nat = 'mask'\n";
    if harden(&firmware, &format!("{CALL}{labels}"), "robust").is_some() {
        let caller =
            "shared f(void); unsigned r0, r1; void caller(void) { shared r = f(); r0 = r.s0, r1 = r.s1; }";
        firmware.sandbox.write("caller.c", format!("{pair}{caller}"));
        let policy = format!(
            "[firmware]\ncall = 'caller'\n{labels}[[output]]\nname = 'result'\nshares = ['r0', 'r1']"
        );
        let [hardened, original] = results(&firmware, "caller.c", &policy);
        assert_eq!(hardened, original);
    }
}

const DATA: &str = ".data\nx0: .word 0\nx1: .word 0\n";

#[test]
fn a_result_at_a_conditional_return_is_kept() {
    let firmware = Firmware::empty(M3);
    let code = "ldr r3, =x0; ldr r1, [r3]; nop; nop; cmp r0, 1; it eq; bxeq lr; ldr r1, [r3, 4]; bx lr";
    firmware.sandbox.write(
        "f.s",
        format!(".syntax unified\n.thumb\n.globl f\n.thumb_func\nf: {}\n{DATA}", code.replace("; ", "\n")),
    );
    harden(&firmware, &format!("{CALL}args = [0]\n{X}"), "transition").expect("a result");
    let policy = format!("{CALL}args = [1]\n{X}[[output]]\nname = 'result'\nshares = ['reg:r1']");
    let [hardened, original] = results(&firmware, "", &policy);
    assert_eq!(hardened, original);
}

#[test]
fn nothing_lies_below_the_stack_pointer_and_no_device_is_written_twice() {
    let firmware = Firmware::empty(IBEX);
    let copy = |to: &str| {
        let code =
            format!("la t0, x0\n{to}\nlw t1, 0(t0)\nsw t1, 0(t2)\nlw t1, 4(t0)\nsw t1, 0(t2)\nli t1, 0\nret");
        firmware.sandbox.write(
            "f.s",
            format!(".globl f\nf: {code}\n{DATA}copy: .word 0\n").replace("x0", "s0_").replace("x1", "s1_"),
        );
        harden(&firmware, &format!("{CALL}{}", X.replace("x0", "s0_").replace("x1", "s1_")), "transition")
    };
    assert_eq!(copy("li t2, 0x40000000"), None);
    let hardened = copy("la t2, copy").expect("a result");
    let below = |line: &str| line.split_once("(sp)").is_some_and(|(start, _)| start.contains('-'));
    assert!(hardened.contains("clears the read bus") && !hardened.lines().any(below), "{hardened}");
}
