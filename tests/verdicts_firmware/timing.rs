//! `aleak timing` needs the same coverage, and proves nothing that rests on a guess.

use super::*;

const UNSHARED: &str = "[firmware]\ncall = 'f'\n[[secret]]\nname = 'x'\nshares = ['x0']\n";

#[test]
fn a_run_that_covers_too_little_is_no_proof() {
    for (body, reason) in [
        ("out = x0; if (!ready) for (;;) {} if (x0 == 77) out = 1;", "has not returned"),
        ("x0 = 1; if (x0 == 77) out = 1;", "overwritten"),
    ] {
        // Four bits are few enough to try all values.
        for policy in [UNSHARED, &UNSHARED.replace("'x0'", "'x0[3:0]'")] {
            let firmware = Firmware::c(M4, "-O1 -e f", &format!("void f(void) {{ {body} }}"), policy);
            firmware.timing().assert_verdict("unknown").assert_mentions("obstacles", reason);
        }
    }
}

#[test]
fn a_long_multiplication_of_labelled_data_is_not_constant_time_on_the_m3() {
    let source = |factor: &str| {
        format!(
            "volatile unsigned long long product;
            void f(void) {{ out = x0; product = (unsigned long long)({factor} | 1u << 31) * (ready | 1u << 31); }}"
        )
    };
    let firmware = Firmware::c(M3, "-O2 -e f", &source("x0"), &UNSHARED.replace("'x0'", "'x0[3:0]'"));
    firmware.timing().assert_verdict("unknown").assert_mentions("obstacles", "`umull` has labelled operands");
    Firmware::c(M3, "-O2 -e f", &source("x1"), UNSHARED).timing().assert_verdict("secure");
    Firmware::c(M4, "-O2 -e f", &source("x0"), UNSHARED).timing().assert_verdict("secure");
}

#[test]
fn a_window_that_only_a_rare_secret_opens_is_not_left_to_the_search() {
    let policy = UNSHARED.replace("[[secret]]", "within = ['g']\n[[secret]]");
    let source = "__attribute__((noinline)) void g(void) { out = x0; }
        void f(void) { g(); unsigned y = x0 * 0x9e3779b9; if ((y ^ y >> 15) * 0x2545f491 == 0x12345678) g(); out = 0; }";
    assert_ne!(Firmware::c(M4, "-O1 -e f", source, &policy).timing().verdict(), "secure");
}

#[test]
fn a_load_that_a_rare_secret_sends_astray_is_no_proof() {
    let source = "void f(void) { unsigned y = x0 * 0x9e3779b9; out = (&ready)[(y == 0x12345678) << 24]; }";
    assert_ne!(Firmware::c(IBEX, "-O1 -e f", source, UNSHARED).timing().verdict(), "secure");
}
