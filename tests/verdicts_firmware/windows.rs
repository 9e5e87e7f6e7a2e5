//! All code of a window is checked.

use super::*;

/// Without `volatile`, the compiler is free to move what is computed from these.
const PLAIN: &str = "unsigned k0, k1, mask; int wanted = 1; ALEAK_SECRET(key, k0, k1); ALEAK_MASK(mask);
    __attribute__((noinline)) void send(unsigned x) { out = x; }\n";

#[test]
fn the_concrete_run_does_not_decide_that_no_window_follows() {
    let policy = format!("{CALL}within = ['touch']\n{X}[[public]]\nat = 'ready'\n");
    let touch = "__attribute__((noinline)) void touch(volatile unsigned *p) { out = out ^ *p; }
        void (*volatile pointer)(volatile unsigned *) = touch;\n";
    for (later, verdict) in [("touch(&x1);", "leak"), ("pointer(&x1);", "leak"), ("out = 1;", "secure")] {
        let pause = "__asm__ volatile(\"nop; nop; nop; nop\");";
        let source =
            format!("{touch} void f(void) {{ touch(&x0); {pause} if (ready & 1) {later} out = 0; }}");
        let firmware = Firmware::c(M3, "-O1 -e f", &source, &policy);
        for seed in 0..4 {
            firmware.verify(&format!("--seed {seed}")).report().assert_verdict(verdict);
        }
    }
}

#[test]
fn an_inlined_copy_is_checked() {
    for core in [IBEX, M4] {
        for (second, debug, verdict) in [
            ("k1", "-g", "leak"),
            ("k1", "-g0", "unknown"),
            ("mask", "-g", "secure"),
            ("mask", "-g0", "secure"),
        ] {
            let source = format!(
                "{PLAIN} unsigned gadget(unsigned *a, unsigned *b) {{ return *a ^ *b; }}
                ALEAK_WITHIN(gadget);
                unsigned (*volatile op)(unsigned *, unsigned *) = gadget;
                int main(void) {{ out = op(&k0, &mask); out = gadget(&k0, &{second}); return 0; }}"
            );
            Firmware::c(core, &format!("-O2 -e main {debug}"), &source, "").expect(verdict);
        }
    }
}

#[test]
fn a_branch_to_a_return_address_does_not_close_the_window() {
    let source =
        "__attribute__((noinline)) void descend(int n) { if (n) descend(n - 1); if (n == 2) out = x0 ^ x1; }
        void f(void) { descend(2); out = 0; }";
    for core in [IBEX, M3] {
        Firmware::c(core, "-O0 -e f", source, &format!("{CALL}within = ['descend']\n{X}")).expect("leak");
    }
}

#[test]
fn code_that_sinks_behind_the_end_is_checked() {
    for (clang, debug, end) in
        [(false, "-g", "END"), (false, "-g0", "END"), (true, "-g", "END"), (false, "-g", "STOP")]
    {
        for (second, is_secure) in [("k1", false), ("mask", true)] {
            let source = format!(
                "{VARIABLES}{PLAIN} int main(void) {{
                    ALEAK_BEGIN();
                    unsigned x = k0 ^ {second};
                    ALEAK_{end}();
                    if (wanted) {{ send(0); send(x); }}
                    return 0;
                }}"
            );
            let report = Firmware::of(IBEX, clang, "t.c", &format!("-O2 -e main {debug}"), &source, "")
                .verify("")
                .report();
            assert_eq!(report.verdict() == "secure", is_secure && end == "END", "{report}");
        }
    }
}

#[test]
fn a_program_may_unmask_its_result_after_the_end() {
    for result in ["send(a ^ b);", "send(k0 ^ k1);"] {
        let source = format!(
            "{PLAIN} int main(void) {{
                ALEAK_BEGIN();
                unsigned a = k0 ^ mask, b = k1 ^ mask;
                __asm__ volatile(\"\" : \"+r\"(a), \"+r\"(b));
                k0 = a, k1 = b;
                ALEAK_END();
                if (wanted) {result}
                return 0;
            }}"
        );
        Firmware::c(M4, "-O2 -e main", &source, "").expect("secure");
    }
}

#[test]
fn the_read_ports_of_the_first_instruction_count() {
    let policy = format!("{CALL}from = 'open'\n[[secret]]\nname = 'x'\nshares = ['reg:r4', 'reg:r8']\n");
    // The immediate addresses a register on port B, which showed r4 a cycle ago.
    for (immediate, verdict) in [(8, "leak"), (1, "secure")] {
        let code =
            format!("nop; orr.w r0, r1, r4; open: add.w r2, r1, #{immediate}; orr.w r3, r1, r1; bx lr");
        Firmware::assembly(M3, &code, &policy).verify("--model robust").report().assert_verdict(verdict);
    }
    // The instruction before is executing in that cycle, and is no part of the window.
    Firmware::assembly(M3, "cmp r0, r0; it ne; eorne r1, r4, r8; open: mov r0, r4; bx lr", &policy)
        .expect("secure");
}

#[test]
fn a_netlist_with_another_pipeline_is_noticed() {
    let policy = format!("{CALL}to = 'done'\n[[secret]]\nname = 'x'\nshares = ['reg:a0', 'reg:a7']\n");
    let firmware = Firmware::assembly(IBEX, "nop; nop; mv a7, a0; done: nop; nop; nop; ret", &policy);
    let aleak = |arguments: &str| {
        let outcome = firmware.sandbox.aleak(&arguments.split(' ').collect::<Vec<_>>());
        assert_eq!(outcome.status, Some(0), "{outcome}");
    };
    aleak("cpu export ibex --profile mine");
    let profile = std::fs::read_to_string(firmware.sandbox.path("mine/ibex/profile.toml")).unwrap();
    firmware.sandbox.write(
        "mine/ibex/profile.toml",
        profile.replace("--top ibex_top", "--top ibex_top -G WritebackStage=1"),
    );
    for (core, is_other) in [("mine/ibex", true), ("ibex", false)] {
        aleak(&format!("cpu export {core} -o core.json"));
        let report = firmware.verify("--model transition --netlist core.json").report();
        report.assert_verdict("leak");
        assert_eq!(report.json["assumptions"].to_string().contains("pipeline differs"), is_other, "{report}");
    }
}
