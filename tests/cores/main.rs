//! The RV32 cores through the command line: results against QEMU, users' netlists and profiles.

#[path = "../common/mod.rs"]
pub mod common;
mod opentitan;
mod program;

use std::fs;
use std::process::Command;

use common::{Compiler, Sandbox, for_each_seed};
use fastrand::Rng;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PICORV32: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/picorv32");

const QEMU_CPU: &str = "rv32,zba=true,zbb=true,zbc=true,zbs=true,zbkb=true,zbkx=true";

const RUN_POLICY: &str = r#"
version = 1
firmware = { call = "run" }
output = [{ name = "memory", shares = ["memory"] }]
"#;

/// Runs the example AES on arbitrary shares and masks, and keeps both shares of its result.
const AES_DRIVER: &str = r#"
#include "aes.c"
uint8_t memory[256];
void run(void) {
    uint32_t seed = 1;
    for (int i = 0; i < 16; i++) {
        seed = seed * 1664525 + 1013904223;
        key0[i] = seed >> 24, key1[i] = seed >> 16, plain[i] = seed >> 8, masks[i % 6] = seed >> 20;
    }
    aes_encrypt();
    for (int i = 0; i < 32; i++) ((volatile uint8_t *)memory)[i] = i < 16 ? cipher0[i] : cipher1[i - 16];
}
"#;

/// Loads both shares of a secret, and with `-DLEAKY` combines them.
const GADGET: &str = "
    .data
a0_share: .word 0
a1_share: .word 0
    .text
    .globl _start
_start:
    la t0, a0_share
    lw t1, 0(t0)
    li t1, 0
    lw t2, 4(t0)
#ifdef LEAKY
    lw t1, 0(t0)
    xor t1, t1, t2
#endif
    ret
";

const GADGET_POLICY: &str = r#"
version = 1
model = "value"
firmware = { call = "_start" }
secret = [{ name = "a", shares = ["a0_share[7:0]", "a1_share[7:0]"] }]
"#;

/// Runs a tool in the sandbox and returns its standard output.
fn tool(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(arguments).current_dir(sandbox.root()).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test installs: {error}"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn succeed(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let outcome = sandbox.aleak(arguments);
    assert_eq!(outcome.status, Some(0), "{outcome}");
    outcome.stdout
}

fn verify(sandbox: &Sandbox, core: &[&str], rest: &[&str]) -> common::Report {
    sandbox.aleak(&[&["verify", "--json", "-", "--cpu"], core, rest].concat()).report()
}

fn assert_matches_qemu(sandbox: &Sandbox, core: &[&str], random: &mut Rng, misaligned: bool) {
    sandbox.assemble("random", &program::random_program(random, 300, misaligned));
    assert_same_memory(sandbox, core, "random.elf");
}

fn assert_same_memory(sandbox: &Sandbox, core: &[&str], elf: &str) {
    let expected = tool(sandbox, "qemu-riscv32", &["-cpu", QEMU_CPU, elf]);
    assert_eq!(expected.len(), program::MEMORY_SIZE);
    let expected: String = expected.iter().map(|byte| format!("{byte:02x}")).collect();
    sandbox.write("run.toml", RUN_POLICY);
    let report = verify(sandbox, core, &["--model", "value", "--policy", "run.toml", elf]);
    assert_eq!(report.output("memory"), expected);
}

fn assert_tells_the_twins_apart(sandbox: &Sandbox, core: &[&str]) {
    sandbox.write("gadget.S", GADGET);
    sandbox.write("gadget.aleak.toml", GADGET_POLICY);
    for (flag, verdict) in [("", "secure"), ("-DLEAKY", "leak")] {
        sandbox.compile(Compiler::Gcc, &format!("{flag} gadget.S"), "gadget.elf");
        verify(sandbox, core, &["gadget.elf"]).assert_verdict(verdict);
    }
}

fn check_core(cpu: &str, misaligned: bool) {
    let sandbox = Sandbox::new();
    for_each_seed(4, |random| assert_matches_qemu(&sandbox, &[cpu], random, misaligned));
    assert_tells_the_twins_apart(&sandbox, &[cpu]);
    sandbox.write("aes_driver.c", AES_DRIVER);
    sandbox.write("start.S", program::qemu_start());
    for folder in ["aes", "common"] {
        for file in fs::read_dir(format!("{ROOT}/programs/{folder}")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), sandbox.root().join(file.file_name())).unwrap();
        }
    }
    for (compiler, flags) in [(Compiler::Gcc, "-O2"), (Compiler::Clang, "-Os -DBYTE_TABLES")] {
        sandbox.compile(compiler, &format!("{flags} aes_driver.c start.S"), "driver.elf");
        assert_same_memory(&sandbox, &[cpu], "driver.elf");
    }
}

#[test]
fn ibex_runs_programs_as_qemu_does() {
    check_core("ibex", true);
}

#[test]
fn the_hardened_ibex_runs_programs_as_qemu_does() {
    let sandbox = Sandbox::new();
    for_each_seed(4, |random| assert_matches_qemu(&sandbox, &["ibex-hardened"], random, true));
}

#[test]
#[ignore = "whole ciphers on two more cores"]
fn the_other_ibexes_run_compiled_code_as_qemu_does() {
    check_core("ibex-hardened", true);
    check_core("ibex-opentitan", true);
}

#[test]
fn cv32e40p_runs_programs_as_qemu_does() {
    check_core("cv32e40p", true);
}

#[test]
fn picorv32_runs_from_a_profile_given_by_path() {
    check_core(PICORV32, false);
}

#[test]
fn an_exported_netlist_gives_the_built_in_report() {
    let sandbox = Sandbox::new();
    succeed(&sandbox, &["cpu", "export", "ibex", "-o", "ibex.json"]);
    assert_tells_the_twins_apart(&sandbox, &["ibex"]);
    let built_in = verify(&sandbox, &["ibex"], &["gadget.elf"]);
    let exported = verify(&sandbox, &["ibex", "--netlist", "ibex.json"], &["gadget.elf"]);
    assert_eq!(built_in.findings(), exported.findings());
    let hash = String::from_utf8(tool(&sandbox, "sha256sum", &["ibex.json"])).unwrap();
    assert!([built_in, exported].iter().all(|report| report.json.to_string().contains(&hash[..64])));
}

#[test]
fn a_core_mapped_to_gates_runs_with_and_without_its_inner_names() {
    let sandbox = Sandbox::new();
    succeed(&sandbox, &["cpu", "export", "ibex", "--profile", "mine"]);
    let profile = fs::read_to_string(sandbox.path("mine/ibex/profile.toml")).unwrap();
    let mapping = "memory\ntechmap\nopt_expr\nopt_clean\nabc -script +strash;map\nopt_clean\n'''\n\n[glue]";
    sandbox.write("mine/ibex/mapped.toml", profile.replace("'''\n\n[glue]", mapping));
    let gates = succeed(&sandbox, &["cpu", "export", "mine/ibex/mapped.toml"]);
    assert!(gates.contains("$_NAND_") && !gates.contains("\"$pmux\""));
    sandbox.write("nameless.json", gates.replace("pc_id", "renamed"));
    sandbox.write("gates.json", gates);
    for netlist in ["gates.json", "nameless.json"] {
        let core = ["ibex", "--netlist", netlist];
        assert_matches_qemu(&sandbox, &core, &mut Rng::with_seed(0), true);
        assert_tells_the_twins_apart(&sandbox, &core);
    }
}

#[test]
fn an_exported_profile_can_be_edited() {
    let sandbox = Sandbox::new();
    succeed(&sandbox, &["cpu", "export", "ibex", "-o", "ibex.json", "--profile", "mine"]);
    sandbox
        .aleak(&["cpu", "export", "ibex", "--profile", "mine"])
        .assert_refused(&["mine", "not overwritten"]);
    let netlist = fs::read_to_string(sandbox.path("ibex.json")).unwrap();
    sandbox.write("renamed.json", netlist.replace("\"rst_ni\"", "\"rst_n\""));
    let profile = fs::read_to_string(sandbox.path("mine/ibex/profile.toml")).unwrap();
    sandbox.write("mine/ibex/renamed.toml", profile.replace("\"rst_ni\"", "\"rst_n\""));
    assert_tells_the_twins_apart(&sandbox, &["mine/ibex/renamed.toml", "--netlist", "renamed.json"]);
    sandbox
        .verify("--cpu ibex --netlist renamed.json gadget.elf")
        .assert_refused(&["renamed.json", "rst_ni"]);

    for (right, wrong, named) in [
        ("irq_nm_i = 0", "", "irq_nm_i"),
        ("u_ibex_core.pc_id", "u_ibex_core.pc_idd", "did you mean"),
        ("name = \"fetch\"", "name = \"code\"", "code_rdata"),
    ] {
        sandbox.write("mine/ibex/wrong.toml", profile.replace(right, wrong));
        sandbox.aleak(&["cpu", "build", "mine/ibex/wrong.toml"]).assert_refused(&["wrong.toml", named]);
    }
}

#[test]
fn the_list_shows_what_is_built() {
    let sandbox = Sandbox::new();
    assert!(
        succeed(&sandbox, &["cpu", "build", "ibex"]).contains("pythondata-cpu-ibex 0.0.post2937, Yosys 0.70")
    );
    let list = succeed(&sandbox, &["cpu", "list"]);
    assert!(list.lines().any(|line| line.starts_with("ibex") && line.contains("  built")), "{list}");
    assert!(list.contains("cv32e40p") && !list.contains("picorv32"), "{list}");
    let mut fresh = Command::new(env!("CARGO_BIN_EXE_aleak"));
    let output = fresh.arg("cpu").env("ALEAK_CACHE", sandbox.path("cache")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("not built yet"));
}
