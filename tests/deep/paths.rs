//! Rejection sampling, other branches on masks and publics, and shuffling, as a compiler emits them.

use crate::common::{Compiler, Report, Sandbox};
use crate::{decide, run_tool, with_sources};

const GENERATOR: &str = r#"mask = [{ at = "0x50060808[31:0]", fresh = true }]"#;

fn build(core: &str, source_and_flags: &str) -> Sandbox {
    let sandbox = with_sources();
    if core.starts_with("cortex") {
        let arguments =
            format!("-mcpu={core} -mthumb -g -ffreestanding -nostdlib -o run.elf {source_and_flags}");
        run_tool(&sandbox, "arm-none-eabi-gcc", arguments.split_whitespace());
    } else {
        sandbox.compile(
            if core == "ibex" { Compiler::Gcc } else { Compiler::Clang },
            source_and_flags,
            "run.elf",
        );
    }
    sandbox
}

/// `firmware` has the keys of that section.
fn verify(core: &str, level: &str, firmware: &str, options: &str) -> Report {
    let sandbox = build(core, &format!("{level} -e refresh branches.c"));
    let labels = "secret = [{ name = 'x', shares = ['x0', 'x1'] }]\npublic = [{ at = 'known' }]";
    sandbox.write("run.aleak.toml", format!("firmware = {{ {firmware} }}\n{labels}\n{GENERATOR}"));
    sandbox.verify(&format!("run.elf --cpu {core} --model value --timeout 5m {options}")).report()
}

#[test]
fn rejection_sampling_is_proved_on_each_core() {
    for core in ["cortex-m4", "cortex-m3", "ibex", "cv32e40p"] {
        let report = verify(core, "-O2", "call = 'rejection'", "");
        report.assert_verdict("secure").assert_mentions("assumptions", "The observer learns the path");
    }
}

#[test]
#[ignore = "too slow for every change"]
fn paths_meet_again() {
    for (function, core, level) in [
        ("fill", "ibex", "-O0"),
        ("two_candidates", "cortex-m4", "-Os"),
        ("wide_bound", "cv32e40p", "-O3"),
        ("diamonds", "cortex-m3", "-O1"),
        ("on_a_public", "ibex", "-O2"),
    ] {
        let report = verify(core, level, &format!("call = '{function}'"), "");
        // Twelve samples that never met again would take half a million.
        assert!(
            report.assert_verdict("secure").json["stats"]["explored_states"].as_u64() < Some(1000),
            "{report}"
        );
    }
}

#[test]
fn a_division_of_a_mask_before_the_window() {
    verify("cortex-m4", "-O2", "call = 'division', within = ['refresh']", "").assert_verdict("secure");
}

#[test]
fn a_leak_on_any_path_is_found() {
    for seed in 0..6 {
        verify("cortex-m4", "-O1", "call = 'leak_on_one_side'", &format!("--seed {seed}"))
            .assert_verdict("leak");
    }
    for (function, core) in [("leak_after_two_rejections", "ibex"), ("leak_under_one_public", "cortex-m3")] {
        let report = verify(core, "-O2", &format!("call = '{function}'"), "");
        report.assert_verdict("leak").assert_mentions("findings", "another path than the concrete run's");
    }
    verify("cortex-m4", "-O2", "call = 'leak_by_the_range'", "").assert_verdict("leak");
}

#[test]
fn a_loop_that_counts_its_rejections_is_unknown() {
    let report = verify("cortex-m4", "-O2", "call = 'endless_count'", "");
    report.assert_verdict("unknown").assert_mentions("findings", "never comes back to the same state");
}

#[test]
fn a_higher_order_stops_at_a_branch() {
    let report = verify("cortex-m4", "-O2", "call = 'rejection'", "--order 2");
    assert!(report.verdict() != "secure" && report.json["end"]["complete"] == false, "{report}");
}

#[test]
#[ignore = "too slow for every change"]
fn shuffled_look_ups() {
    for (flags, options, verdict) in [("", "", "secure"), ("-DUNMASKED", "--fail-fast", "leak")] {
        let sandbox = build("cortex-m4", &format!("-O2 -e run {flags} shuffle.c"));
        let shares =
            ["x0", "x1"].map(|name| format!("{{ at = '{name}[7:0]', count = 16, stride = 4 }}")).join(", ");
        let labels = format!("secret = [{{ name = 'x', shares = [{shares}] }}]\n{GENERATOR}");
        sandbox
            .write("run.aleak.toml", format!("cpu = 'cortex-m4'\nfirmware = {{ call = 'run' }}\n{labels}"));
        let arguments = format!("run.elf --model value --probe bit {options}");
        let report = if options.is_empty() {
            decide(&sandbox, &arguments)
        } else {
            sandbox.verify(&arguments).report()
        };
        report.assert_verdict(verdict);
    }
}

/// A rejected index shares its low bits with the accepted one, which meets the secret before the loop has closed.
#[test]
fn a_shuffle_from_rejection_sampling() {
    let sandbox = build("cortex-m4", "-O2 -e run fisher_yates.c");
    let shares =
        ["x0", "x1"].map(|name| format!("{{ at = '{name}[3:0]', count = 4, stride = 4 }}")).join(", ");
    let labels = format!("secret = [{{ name = 'x', shares = [{shares}] }}]\n{GENERATOR}");
    sandbox.write("run.aleak.toml", format!("cpu = 'cortex-m4'\nfirmware = {{ call = 'run' }}\n{labels}"));
    decide(&sandbox, "run.elf --model value").assert_verdict("secure");
}
