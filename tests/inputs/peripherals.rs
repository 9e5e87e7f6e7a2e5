//! Firmware that starts a chip: peripherals, polling loops and special registers.

use std::process::Command;

use crate::common::{Compiler, Report, Sandbox};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs/boot");
const KEY: &str = "[[secret]]\nname = 'key'\nshares = ['key0', 'key1']\n";

/// Runs a command, split at spaces.
pub fn tool(sandbox: &Sandbox, command: &str) {
    let words: Vec<&str> = command.split_whitespace().collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(sandbox.root()).output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn build_for_arm(sandbox: &Sandbox, arguments: &str) {
    let flags = "-mcpu=cortex-m4 -mthumb -g -ffreestanding -nostdlib -Wl,--no-warn-rwx-segments";
    tool(sandbox, &format!("arm-none-eabi-gcc {flags} {arguments} -o t.elf"));
}

fn verify(sandbox: &Sandbox, cpu: &str, policy: &str) -> Report {
    sandbox.write("t.aleak.toml", format!("[firmware]\nmax_cycles = 20000\n{policy}\n{KEY}"));
    sandbox.verify(&format!("--cpu {cpu} --model value t.elf")).report()
}

fn function(body: &str) -> String {
    format!(
        "#define R(a) (*(volatile unsigned *)(a))\nvolatile unsigned key0, key1, out;\nvoid f(void) {{ {body} }}\n"
    )
}

/// Verifies a function `f` with that body on the Cortex-M4. `policy` continues the table `[firmware]`.
fn verify_body(body: &str, policy: &str) -> Report {
    let sandbox = Sandbox::new();
    sandbox.write("t.c", function(body));
    build_for_arm(&sandbox, "-O2 -e f -Wl,-Ttext=0x8000000,-Tdata=0x20000000 t.c");
    verify(&sandbox, "cortex-m4", &format!("call = 'f'\n{policy}"))
}

/// The lines that a report asks to be added to the policy.
fn advice(report: &Report) -> String {
    let notes = report.findings()[0]["notes"].as_array().unwrap();
    notes[1..].iter().map(|line| format!("{}\n", line.as_str().unwrap())).collect()
}

#[test]
fn one_report_gives_the_entries_with_which_a_build_runs_from_reset() {
    let policy = "within = ['refresh']\n[[mask]]\nat = '0x50060808[31:0]'\nfresh = true\n";
    // The linker script names no entry, so the first build is entered through its vector table.
    for (cpu, flags) in
        [("cortex-m3", "-O0"), ("cortex-m4", "-O2 -e reset -mfpu=fpv4-sp-d16 -mfloat-abi=hard")]
    {
        let sandbox = Sandbox::new();
        let arguments = format!("{flags} -T {SOURCES}/chip.ld {SOURCES}/startup.c");
        build_for_arm(&sandbox, &arguments);
        let report = verify(&sandbox, cpu, policy);
        report.assert_verdict("unknown").assert_mentions("findings", "0x40023808[31:0]");
        let entries = advice(&report);
        assert!(
            report.findings().len() == 1 && entries.contains("`ldr") && entries.contains("startup.c:"),
            "{report}"
        );
        assert!(entries.contains("value = 0x2020000\n") && entries.contains("value = 0x8\n"), "{entries}");
        let text = sandbox.aleak(&["verify", "--cpu", cpu, "--model", "value", "t.elf"]).stdout;
        assert!(text.contains("  value = 0x8\n"), "the text is cut short:\n{text}");
        let policy = format!("{policy}{entries}");
        verify(&sandbox, cpu, &policy).assert_verdict("secure").assert_mentions("assumptions", "0x40023830");
        build_for_arm(&sandbox, &format!("{arguments} -DFLAWED"));
        verify(&sandbox, cpu, &policy).assert_verdict("leak");
    }
}

#[test]
fn an_unnamed_peripheral_is_a_new_public_at_each_read() {
    verify_body("R(0xe000edfc) |= 1 << 24; R(0x40023830) |= 1; out = key0;", "").assert_verdict("secure");
    // Each of these unmasks the key unless the peripheral reads as 0, as it was written, or the same twice.
    for select in ["R(0x40000000)", "(R(0x40000000) = 0, R(0x40000000))", "R(0xe0001004) ^ R(0xe0001004)"] {
        verify_body(&format!("out = key1 & ({select}); out ^= key0;"), "").assert_verdict("leak");
    }
    let some_bits = "[[fixed]]\nat = '0x40000000[7:0]'\nvalue = 0";
    verify_body("out = key1 & R(0x40000000); out ^= key0;", some_bits).assert_verdict("leak");
    // An unnamed generator is no mask.
    verify_body("out = key0 ^ R(0x50060808); out ^= key1;", "").assert_verdict("leak");
}

#[test]
fn a_peripheral_may_give_back_labelled_data() {
    for store in ["R(0x40023000) = key0", "R(0x42000000) = key0", "R(0x40023000 + (key0 & 4)) = 1"] {
        let report = verify_body(&format!("{store}; out = R(0x40023008) ^ key1;"), "");
        report.assert_verdict("unknown").assert_mentions("findings", "0x40023008");
    }
    verify_body("out = key0; R(0x40020014) |= 1; out = key1; R(0x40020014) ^= 1;", "")
        .assert_verdict("secure");
}

#[test]
fn other_stray_loads_are_unknown() {
    for load in ["R(0x60000000)", "R(0x10000130)", "R(0x42470060)", "(R(0x42470060) = 1, R(0x42470060))"] {
        verify_body(&format!("out = key0; out = {load};"), "").assert_verdict("unknown");
    }
    verify_body("R(0x40000000) = R(0x40000004) = 0; out = R(0x40000000 + (key0 & 4));", "")
        .assert_verdict("unknown");
    verify_body("out = key0; out = R(0x10000130);", "peripherals = [[0x10000000, 0x10001fff]]")
        .assert_verdict("secure");
}

#[test]
fn a_fixed_peripheral_keeps_its_value_and_fixed_ram_does_not() {
    for (address, verdict) in [("0x50060804", "secure"), ("0x20008000", "leak")] {
        let body = format!("out = key0; R({address}) = 0; if (!(R({address}) & 1)) out ^= key1;");
        verify_body(&body, &format!("[[fixed]]\nat = '{address}[31:0]'\nvalue = 1")).assert_verdict(verdict);
    }
}

#[test]
fn waits_that_no_fixed_value_ends_are_named() {
    for (wait, why) in [
        ("unsigned t = R(0xe0001004); while (R(0xe0001004) - t < 999) {}", "two reads are compared"),
        ("while (R(0x40000000) & 2) {} while (!(R(0x40000000) & 2)) {}", "with other bits"),
        ("while (R(0x40000000) != 0x12345678) {}", "no value that was tried"),
    ] {
        verify_body(&format!("{wait} out = key0;"), "")
            .assert_verdict("unknown")
            .assert_mentions("findings", why);
    }
}

#[test]
fn a_proof_of_constant_time_covers_every_value_of_a_peripheral() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.aleak.toml", "[firmware]\ncall = 'f'\n[[secret]]\nname = 'key'\nshares = ['key0[1:0]']\n");
    for (body, status) in [
        ("R(0x40023830) |= 1; out = key0;", 0),
        // Trying all keys would prove these, with the one value that the search gives the peripheral.
        ("out = key0; if (R(0x40000000) == 0x1234 && key0) out = out + 1;", 3),
        ("R(0x40023000) = key0; if (R(0x40023000) == 1) out = out + 1;", 3),
    ] {
        sandbox.write("t.c", function(body));
        build_for_arm(&sandbox, "-O0 -e f -Wl,-Ttext=0x8000000,-Tdata=0x20000000 t.c");
        let outcome = sandbox.aleak(&["timing", "--cpu", "cortex-m4", "t.elf"]);
        assert_eq!(outcome.status, Some(status), "{outcome}");
    }
}

#[test]
fn the_policy_gives_the_peripherals_of_a_riscv_chip() {
    let sandbox = Sandbox::new();
    sandbox.write("t.c", function("R(0x10008000) |= 1; while (R(0x10008004) >> 31 == 0) {} out = key0;"));
    sandbox.compile(Compiler::Gcc, "-O2 -e f t.c", "t.elf");
    verify(&sandbox, "ibex", "call = 'f'")
        .assert_verdict("unknown")
        .assert_mentions("findings", "`peripherals`");
    let policy = "call = 'f'\nperipherals = [[0x10000000, 0x1fffffff]]\n";
    let entries = advice(&verify(&sandbox, "ibex", policy));
    assert!(entries.ends_with("at = \"0x10008004[31:0]\"\nvalue = 0x80000000\n"), "{entries}");
    verify(&sandbox, "ibex", &format!("{policy}{entries}")).assert_verdict("secure");
}
