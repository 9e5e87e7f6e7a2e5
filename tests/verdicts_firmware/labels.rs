//! The program must work on what the policy labels.

use super::*;

#[test]
fn each_secret_must_be_used() {
    let policy = format!("{CALL}{X}[[secret]]\nname = 'y'\nshares = ['y0[7:0]', 'y1[7:0]']\n");
    let variables = "volatile _Alignas(4) unsigned char y0[4], y1[4];\n";
    for core in CORES {
        // A load of its neighbour brings the share into the core, but is no use of it.
        Firmware::c(
            core,
            "-O1 -e f",
            &format!("{variables} void f(void) {{ out = x0; out = y0[1]; }}"),
            &policy,
        )
        .expect_unknown("no share of `y` is used");
        let source =
            format!("{variables} void f(void) {{ out = *(volatile unsigned char *)&x0; out = y0[0]; }}");
        let report = Firmware::c(core, "-O1 -e f", &source, &policy).expect("secure");
        report.assert_mentions("assumptions", "of `x` are never used: `x0[31:8]`, `x1`");
    }
}

#[test]
fn a_secret_in_registers_must_be_read() {
    let policy = format!("{CALL}[[secret]]\nname = 'x'\nshares = ['reg:a0', 'reg:a1']\n");
    Firmware::assembly(IBEX, "li a2, 1; ret", &policy).expect("unknown");
    Firmware::assembly(IBEX, "li a1, 1; xor a2, a0, a1; ret", &policy).expect_unknown("overwritten");
    Firmware::assembly(IBEX, "mv a2, a0; li a1, 1; ret", &policy).expect("secure");
}

#[test]
fn a_secret_must_be_used_in_a_window() {
    let policy = format!("{CALL}within = ['g']\n{X}");
    for (body, verdict) in [("g(); out = x0;", "unknown"), ("copy = x0; g();", "secure")] {
        let source = format!(
            "volatile unsigned copy; __attribute__((noinline)) void g(void) {{ out = copy; }} void f(void) {{ {body} }}"
        );
        Firmware::c(M3, "-O1 -e f", &source, &policy).expect(verdict);
    }
}

#[test]
fn a_label_that_is_overwritten_and_then_read_gives_no_proof() {
    let source = "volatile unsigned mask;
        __attribute__((noinline)) void g(void) { out = x0 ^ x1; }
        int main(void) { x0 = mask; x1 = 0x2b7e1516 ^ x0; g(); return 0; }";
    for core in CORES {
        let policy = format!("{X}[[mask]]\nat = 'mask'\n");
        let firmware = Firmware::c(core, "-O0 -e main", source, &policy);
        firmware
            .expect("unknown")
            .assert_mentions("findings", "overwritten")
            .assert_mentions("findings", "`start`");
        firmware.sandbox.write("t.aleak.toml", format!("[firmware]\nstart = 'g'\n{policy}"));
        firmware.expect("leak");
    }
    let in_place = "void f(void) { x0 = ~x0; out = x0; x1 = 0; }";
    Firmware::c(M3, "-O1 -e f", in_place, &format!("{CALL}{X}")).expect("secure");
}

#[test]
fn a_mask_may_be_made_from_another_but_not_from_a_constant() {
    for (value, verdict) in [("~masks[0]", "secure"), ("5", "unknown")] {
        let source = format!(
            "volatile unsigned masks[2]; void f(void) {{ masks[1] = {value}; out = x0 ^ masks[1]; }}"
        );
        Firmware::c(IBEX, "-O1 -e f", &source, &format!("{CALL}{X}[[mask]]\nat = 'masks'")).expect(verdict);
    }
}

#[test]
fn a_share_that_is_read_only_before_the_start_gives_no_proof() {
    let source = "__attribute__((noinline)) void g(unsigned a) { out = a ^ x1; } void f(void) { g(x0); }";
    Firmware::c(IBEX, "-O1 -e f", source, &format!("{CALL}start = 'g'\n{X}"))
        .expect_unknown("before the labels");
}

#[test]
fn shares_that_are_combined_before_main_give_no_proof() {
    for (early, verdict) in [("out = x0 ^ x1;", "unknown"), ("x0 = x0; x1 = x1;", "secure")] {
        let source = format!(
            "__attribute__((noinline)) int main(void) {{ out = x0; out = x1; return 0; }}
            void _start(void) {{ {early} main(); for (;;) {{}} }}"
        );
        Firmware::c(M3, "-O1", &source, X).expect(verdict);
    }
}

#[test]
fn a_constant_gives_no_proof() {
    let policy = format!("{CALL}[[secret]]\nname = 'key'\nshares = ['k0', 'k1']\n");
    let arrays = "unsigned k0[4] = {1, 2, 3, 4}, k1[4] = {5, 6, 7, 8}; int n = 4;
        void f(void) { for (int i = 0; i < n; i++) out = k0[i]; out = k0[0] ^ k1[0]; }";
    // RISC-V's linker puts a small constant among the variables.
    let words = "unsigned k1 = 5; unsigned k0 = 1; void f(void) { out = k0 ^ k1; }";
    for (core, source) in [(IBEX, arrays), (M4, arrays), (IBEX, words)] {
        for debug in ["-g", "-g0"] {
            Firmware::c(core, &format!("-O2 -e f {debug}"), &format!("const {source}"), &policy)
                .expect_unknown("folded");
        }
    }
    Firmware::c(M4, "-O2 -e f", &format!("const volatile {words}"), &policy).expect("leak");
    let one_share = "const volatile unsigned k0 = 1, k1 = 5; void f(void) { out = k0; }";
    Firmware::c(M4, "-O2 -e f", one_share, &policy).expect("secure");
}

#[test]
fn the_shares_of_a_fresh_secret_belong_to_one_instance() {
    for (body, verdict) in [
        ("out = x0; out = x0 ^ x1;", "unknown"),
        ("out = x1; unsigned a = x0; out = a ^ x1;", "unknown"),
        ("out = x0; unsigned a = x0; out = a ^ x1; out = x1;", "unknown"),
        ("out = x0; out = x1; out = x0 ^ x1;", "leak"),
        ("out = x0; out = x1; out = x1; out = x0;", "secure"),
    ] {
        Firmware::c(
            IBEX,
            "-O2 -e f",
            &format!("void f(void) {{ {body} }}"),
            &format!("{CALL}{X}fresh = true"),
        )
        .expect(verdict);
    }
}
