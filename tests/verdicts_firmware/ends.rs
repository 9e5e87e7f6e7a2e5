//! Where a run ends.

use super::*;

const UNMASK: &str = "out = x0 ^ x1;";
const WFI: &str = "__asm__ volatile(\"wfi\" ::: \"memory\");";

fn semihosting(core: &str) -> String {
    let (register, call) = match is_arm(core) {
        true => ("r0", "bkpt 0xab"),
        false => ("a0", ".option norvc; slli zero, zero, 31; ebreak; srai zero, zero, 7; .option rvc"),
    };
    format!(
        "static void host(unsigned operation) {{
            register unsigned first __asm__(\"{register}\") = operation;
            __asm__ volatile(\"{call}\" : \"+r\"(first) : : \"memory\");
        }}\n"
    )
}

#[test]
fn a_call_must_return() {
    for core in [IBEX, M4] {
        for park in ["for (;;) {}", WFI, "host(4);", "host(0x18);", "__builtin_trap();"] {
            let source =
                format!("{} void f(void) {{ out = x0; if (!ready) {park} {UNMASK} }}", semihosting(core));
            let report = Firmware::c(core, "-O2 -e f", &source, &format!("{CALL}{X}")).expect("unknown");
            assert_eq!(
                (&report.json["end"]["complete"], report.json["end"]["pc"].is_string()),
                (&false.into(), true)
            );
        }
    }
}

#[test]
fn a_function_of_within_must_return() {
    let source = "__attribute__((noinline)) void g(void) { out = x0; for (;;) {} } int main(void) { g(); }";
    Firmware::c(IBEX, "-O1 -e main", source, &format!("[firmware]\nwithin = ['g']\n{X}"))
        .expect_unknown("`within`");
}

#[test]
fn an_error_loop_is_not_the_end_of_main() {
    let handler = "__attribute__((noinline, noreturn)) void fail(void) { for (;;) {} }
        __attribute__((noinline)) void check(void) { if (!ready) for (;;) {} }\n";
    for (core, clang, level) in
        [(M4, false, "-O1"), (IBEX, false, "-Os"), (M3, true, "-O2"), (CV32E40P, true, "-O0")]
    {
        for test in ["if (!ready) for (;;) {}", "if (!ready) fail();", "check();"] {
            let source =
                format!("{VARIABLES}{handler} int main(void) {{ out = x0; {test} out = x1; for (;;) {{}} }}");
            let firmware = Firmware::of(core, clang, "t.c", &format!("{level} -e main"), &source, X);
            firmware.expect_unknown("has left out the code");
            firmware.sandbox.write("t.aleak.toml", format!("{X}[[fixed]]\nat = 'ready'\nvalue = 1"));
            firmware.expect("secure").assert_mentions("end", "a jump to itself");
        }
    }
}

#[test]
fn an_error_handler_that_two_tests_share_is_not_the_end_of_main() {
    let report = "__attribute__((noinline)) void report(void) { out = 0; } volatile unsigned late;\n";
    for (core, clang) in [(M3, true), (IBEX, false)] {
        for end in ["for (;;) out = 1;", "goto end;"] {
            let body = format!(
                "out = x0; if (!ready) goto failed; {UNMASK} if (late) goto failed; {end}
                failed: report(); end: for (;;) {{}}"
            );
            let source = format!("{VARIABLES}{report} int main(void) {{ {body} }}");
            Firmware::of(core, clang, "t.c", "-Os -e main", &source, X)
                .expect_unknown("has left out the code");
        }
    }
}

#[test]
fn main_may_idle_or_exit_at_its_end() {
    let helpers = format!(
        "__attribute__((noinline)) void doze(void) {{ {WFI} }}
        __attribute__((noinline)) void say(const char *text) {{ while (*text) out = *text++; }}\n"
    );
    for (core, level) in [(IBEX, "-O0"), (M3, "-O2")] {
        for (end, verdict) in [
            (format!("for (;;) {WFI}"), "secure"),
            ("for (;;) doze();".into(), "secure"),
            (format!("{WFI} return 0;"), "secure"),
            ("if (ready) say(\"failed\"); for (;;) {}".into(), "secure"),
            (format!("host(0x18); {UNMASK}"), "secure"),
            (format!("{WFI} {UNMASK}"), "unknown"),
            (format!("for (;;) {{ doze(); if (ready) {UNMASK} }}"), "unknown"),
            (format!("host(4); {UNMASK}"), "unknown"),
        ] {
            let source = format!("{}{helpers} int main(void) {{ out = x0; {end} }}", semihosting(core));
            Firmware::c(core, &format!("{level} -e main"), &source, X).expect(verdict);
        }
    }
}

#[test]
fn a_return_that_runs_twice_is_no_jump_to_itself() {
    let descend = "volatile unsigned depth;
        __attribute__((noinline)) void descend(int n) { if (n) { depth++; descend(n - 1); } }\n";
    let source = format!("{descend} void f(void) {{ unsigned a = x0; descend(2); out = a ^ x1; }}");
    Firmware::c(M3, "-O1 -e f", &source, &format!("{CALL}{X}")).expect("leak");
}

#[test]
fn a_fetch_from_memory_that_does_not_exist_stops_the_run() {
    let source =
        "extern void rom_copy(unsigned); void helper(void) {} void f(void) { rom_copy(x0); out = 1; }";
    for (core, address) in [(M4, "0x1001"), (IBEX, "0x1000")] {
        let flags = format!("-O2 -fno-optimize-sibling-calls -e f -Wl,--defsym=rom_copy={address}");
        Firmware::c(core, &flags, source, &format!("{CALL}{X}"))
            .expect_unknown("0x1000, where the ELF has no code");
    }
}

#[test]
fn a_store_whose_effect_is_not_modelled_gives_no_proof() {
    for (address, verdict) in [("0x22000000", "unknown"), ("0xe000ed04", "unknown"), ("0x40020018", "secure")]
    {
        let source = format!("void f(void) {{ out = x0; *(volatile unsigned *){address} = 1 << 28; }}");
        Firmware::c(M4, "-O1 -e f", &source, &format!("{CALL}{X}")).expect(verdict);
    }
}

#[test]
fn a_call_has_its_thread_local_variables() {
    let source = "__thread unsigned one = 1, zero; unsigned other = 5;
        void f(void) { if (one == 1 && zero == 0) out = x0 ^ x1; else out = x0; }";
    Firmware::c(IBEX, "-O2 -e f -Wl,-Ttext=0", source, &format!("{CALL}{X}")).expect("leak");
}

#[test]
fn a_report_says_where_and_why_its_run_ended() {
    let firmware = Firmware::c(IBEX, "-O1 -e f", "void f(void) { out = x0; }", &format!("{CALL}{X}"));
    for command in ["verify", "timing"] {
        let text = firmware.sandbox.aleak(&[command, "--cpu", IBEX, "t.elf"]).stdout;
        assert!(text.contains("ended in cycle ") && text.contains(" in f: `f` returned"), "{text}");
    }
}
