//! Ciphers, adders and tables in firmware, as a compiler emits them.

use fastrand::Rng;

use crate::common::{Compiler, Sandbox};
use crate::{ROOT, decide, run_tool, with_sources};

pub const GENERATOR: &str = r#"mask = [{ at = "0x50060808[31:0]", fresh = true }]"#;

/// The sources, and a table's entries in `permutation.h`.
fn with_table() -> Sandbox {
    let (sandbox, mut entries) = (with_sources(), Vec::from_iter(0..=u8::MAX));
    Rng::with_seed(1).shuffle(&mut entries);
    sandbox.write("permutation.h", entries.iter().map(|entry| format!("{entry},\n")).collect::<String>());
    sandbox
}

/// Builds `run.elf` for the Cortex-M4, with a policy that calls `run` with `args`.
pub fn build(source_and_flags: &str, args: &[u32], labels: &str) -> Sandbox {
    let sandbox = with_table();
    let arguments = format!(
        "-mcpu=cortex-m4 -mthumb -g -ffreestanding -nostdlib -Wl,-Ttext=0x8000000,-Tdata=0x20000000 -e run \
         -o run.elf {source_and_flags}"
    );
    run_tool(&sandbox, "arm-none-eabi-gcc", arguments.split_whitespace());
    let policy = format!("cpu = 'cortex-m4'\nfirmware = {{ call = 'run', args = {args:?} }}\n{labels}");
    sandbox.write("run.aleak.toml", policy);
    sandbox
}

/// Builds `run.elf` from a source that masks a table with `masks`, and looks up `x0 ^ x1`.
fn build_table_for_riscv(source: &str) -> Sandbox {
    let sandbox = with_table();
    sandbox.compile(Compiler::Gcc, &format!("-O2 -msmall-data-limit=0 -e run {source}"), "run.elf");
    let policy = r#"firmware = { call = "run" }
        secret = [{ name = "x", shares = ["x0", "x1"] }]
        mask = [{ at = "masks" }]"#;
    sandbox.write("run.aleak.toml", policy);
    sandbox
}

/// The label of an array of `count` sharings.
fn sharings(name: &str, count: usize) -> String {
    let share = |offset: usize| format!("{{ at = '{name}+{offset}[31:0]', count = {count}, stride = 8 }}");
    format!("[[secret]]\nname = '{name}'\nshares = [{}, {}]\n", share(0), share(4))
}

#[test]
fn a_chain_of_adders() {
    let labels = format!("{GENERATOR}\n{}{}", sharings("a", 12), sharings("b", 12));
    decide(&build("-O2 adder_chain.c", &[6], &labels), "run.elf --model value").assert_verdict("secure");
}

/// The shared value is itself made of masks. After a branch, those of the gadgets are renamed although they are clean.
#[test]
fn a_conversion_to_arithmetic_shares() {
    let labels = format!("model = 'value'\n{GENERATOR}\n{}", sharings("x", 12));
    for (flags, verdict) in [("", "secure"), ("-DSAMPLES", "secure"), ("-DLEAKY", "leak")] {
        decide(&build(&format!("-O2 {flags} to_arithmetic.c"), &[], &labels), "run.elf")
            .assert_verdict(verdict);
    }
}

#[test]
fn a_permutation_with_pini_ands() {
    let labels = format!("{GENERATOR}\n{}", sharings("state", 25));
    decide(&build("-O2 pini_permutation.c", &[4], &labels), "run.elf --model value").assert_verdict("secure");
}

#[test]
fn a_permutation_without_fresh_masks() {
    let sandbox = build("-O2 toffoli_permutation.c", &[12], &sharings("state", 5));
    decide(&sandbox, "run.elf --model value").assert_verdict("secure");
}

#[test]
fn a_table_that_masked_loads_fill() {
    let sandbox = build_table_for_riscv("gathered_table.c");
    decide(&sandbox, "run.elf --cpu ibex --model value");
}

/// The eager mode collects between a load and its write-back.
#[test]
fn the_lanes_of_a_byte_table_need_no_counting() {
    let sandbox = build_table_for_riscv("byte_table.c");
    for core in ["ibex", "cv32e40p"] {
        let arguments = format!("run.elf --cpu {core} --model value --probe bit ALEAK_EAGER=9999999");
        decide(&sandbox, &arguments).assert_verdict("secure");
    }
}

/// Each load leaks a word of entries with one mask, and the bytes that the core selects from it do not.
#[test]
fn an_aes_with_byte_tables_under_word_probes() {
    let sandbox = Sandbox::new();
    for name in ["aes_bytes.elf", "aes_bytes.aleak.toml"] {
        sandbox.write(name, std::fs::read(format!("{ROOT}/programs/aes/{name}")).unwrap());
    }
    decide(&sandbox, "aes_bytes.elf --cpu ibex --model value").assert_verdict("leak");
}

/// The shares are no longer uniform. Under a secret of 0, eight rounds leave the first lane as it was, so it leaks.
#[test]
#[ignore = "takes a minute"]
fn a_key_that_is_fed_forward_ends_the_run_and_is_named() {
    let sandbox = build("-O2 -DFEED_FORWARD toffoli_permutation.c", &[8], &sharings("state", 5));
    let report = sandbox.verify("run.elf --model value --timeout 10m").report();
    report.assert_verdict("leak").assert_mentions("end", "budget for undecided probes");
    report.assert_mentions("findings", "The trouble begins in cycle");
}

#[test]
fn a_table_beside_a_generator() {
    let labels = r#"secret = [{ name = "x", shares = ["x[7:0]", "x+4[7:0]"] }]
        mask = [{ at = "device[31:0]", fresh = true }]"#;
    decide(&build("-O2 table_beside_generator.c", &[], labels), "run.elf --model value")
        .assert_verdict("secure");
}

#[test]
fn undecided_flags_do_not_hide_a_leak_at_order_two() {
    let secret = |name: &str| {
        format!(
            "[[secret]]\nname = '{name}'\nshares = ['{name}[31:0]', '{name}+4[31:0]', '{name}+8[31:0]']\n"
        )
    };
    let sandbox =
        build("-O3 three_share_and.c", &[], &format!("{GENERATOR}\n{}{}", secret("a"), secret("b")));
    sandbox.verify("run.elf --order 2 --timeout 5m").report().assert_verdict("leak");
}

/// Both flags are 1 only if the product is 0. The values have 31 bits, which keeps the sign flag out.
#[test]
fn the_zero_flags_of_two_shares_in_a_row() {
    let labels = r#"secret = [
            { name = "a", shares = ["v[30:0]", "v+4[30:0]"] },
            { name = "b", shares = ["v+8[30:0]", "v+12[30:0]"] },
        ]
        mask = [{ at = "v+16[30:0]" }]"#;
    let verify = |xor: &str| {
        decide(&build(&format!("-DLAST={xor} zero_flag.S"), &[], labels), "run.elf --model transition")
    };
    verify("eor.w").assert_verdict("secure");
    let report = verify("eors");
    let witness = &report.assert_verdict("leak").findings()[0]["witness"];
    let mut probabilities = [0, 1].map(|side| witness["probabilities"][side].as_f64().unwrap());
    probabilities.sort_by(f64::total_cmp);
    assert_eq!(witness["method"], "exact");
    assert_eq!(probabilities[1] - probabilities[0], 0.5f64.powi(31), "{report}");
}
