//! The classes that the search finds, and how it explains them.

use crate::common::Sandbox;
use crate::{SAMPLES, SECRET_X, analyse, assert_classes, bytes, list, program, sample, set_policy};

#[test]
fn an_early_exit_has_a_class_for_each_prefix() {
    let report = sample("compare_leaky", "--cpu ibex");
    assert_classes(&report, "leak", 17);
    let guess = bytes(&report.json["public"]["guess"]);
    let shared = |class: &serde_json::Value| {
        bytes(&class["secrets"]["secret"]).iter().zip(&guess).take_while(|(a, b)| a == b).count()
    };
    let mut prefixes: Vec<usize> = list(&report, "classes").iter().map(shared).collect();
    prefixes.sort_unstable();
    assert_eq!(prefixes, Vec::from_iter(0..=16));
    assert!((report.json["bits"].as_f64().unwrap() - 17f64.log2()).abs() < 1e-9);

    report.assert_mentions("explanation", "compare.c:12");
    let explanation = &report.json["explanation"];
    assert_eq!(explanation["condition"], "secret[0] == guess[0]");
    assert_eq!([&explanation["precision"], &explanation["recall"]], [1.0, 1.0]);
    assert!(explanation["unseen_slow"].as_u64().unwrap() > 50, "{report}");
}

#[test]
fn bytes_that_are_hashed_before_they_are_compared_are_found() {
    let source = "uint8_t x[6]; void f(void) { uint32_t i = 0;
        for (; i < 6; i++) { uint8_t h = x[i] * 37; if ((uint8_t)((h ^ h >> 3) * 11) != i + 90) break; }
        delay(i); }";
    assert_classes(&analyse(&program(source, SECRET_X), ""), "leak", 7);
}

#[test]
fn the_instruction_that_stalls_is_named() {
    let cases = [("divide", "cv32e40p", 33, "divu"), ("long_multiply", "cortex-m3", 3, "umull")];
    for (name, cpu, classes, instruction) in cases {
        let report = sample(name, &format!("--cpu {cpu}"));
        assert_classes(&report, "leak", classes);
        assert!(
            report.json["explanation"]["instruction"].as_str().unwrap().starts_with(instruction),
            "{report}"
        );
        assert!(report.json["explanation"]["precision"].as_f64().unwrap() > 0.95, "{report}");
    }
}

#[test]
fn a_small_space_is_counted_exactly_and_epsilon_joins_classes() {
    let sandbox = program("uint8_t x; void f(void) { delay(x % 8); }", SECRET_X);
    let exact = analyse(&sandbox, "");
    assert_classes(&exact, "leak", 8);
    assert_eq!(exact.json["search"], "exhausted");
    assert!(list(&exact, "classes").iter().all(|class| class["runs"] == 32), "{exact}");
    let gap = exact.json["least_gap"].as_u64().unwrap();
    for (epsilon, verdict, classes) in
        [(gap - 1, "leak", 8), (gap, "leak", 4), (2 * gap, "leak", 3), (7 * gap, "unknown", 1)]
    {
        assert_classes(&analyse(&sandbox, &format!("--epsilon {epsilon}")), verdict, classes);
    }
}

#[test]
#[ignore = "two whole searches"]
fn a_leak_behind_two_magic_words_is_found_whatever_the_threads() {
    let source = "uint32_t x, mode; void f(void) { if (mode == 0x1badcafe && *(volatile uint32_t *)&x == 0xdeadbeef) delay(2); }";
    let sandbox = program(source, &format!("{SECRET_X}[[public]]\nat = 'mode'"));
    let report = analyse(&sandbox, "--jobs 1");
    assert_classes(&report, "leak", 2);
    assert_eq!(report.json["public"]["mode"], "fecaad1b");
    assert_eq!(report.json["classes"][1]["secrets"]["x"], "efbeadde");
    assert_eq!(report.without_stats(), analyse(&sandbox, "--jobs 3").without_stats());
}

#[test]
fn failing_inputs_are_shown_and_slow_ones_are_waited_for() {
    let source = "volatile uint8_t x; void f(void) {
        if (x == 1) trap();
        while (x == 2) {}
        delay(x == 3 ? 400 : x & 4); }";
    let report = analyse(&program(source, &format!("max_cycles = 2500\n{SECRET_X}")), "");
    assert_classes(&report, "leak", 3);
    let shown = |it: &serde_json::Value| format!("{} {}", it["kind"], it["example"]["x"]).replace('"', "");
    let mut failures: Vec<String> = list(&report, "failures").iter().map(shown).collect();
    failures.sort();
    assert_eq!(failures, ["endless 02", "trap 01"]);
}

#[test]
fn a_count_that_varies_with_the_masks_gives_no_bits() {
    let shares = "[[secret]]\nname = 'x'\nshares = ['a[3:0]', 'b[3:0]']\n";
    let report = analyse(&program("uint8_t a, b; void f(void) { delay(b & 1); }", shares), "");
    assert!(report.json["bits"].is_null() && report.json["varies_with_masks"].is_object(), "{report}");

    let sum = format!("{shares}sharing = 'arithmetic'");
    let report = analyse(&program("uint8_t a, b; void f(void) { delay((a + b) & 3); }", &sum), "");
    assert_eq!(report.json["bits"], 2.0, "{report}");
    assert_eq!(bytes(&report.json["classes"][3]["secrets"]["x"])[0] & 3, 3);

    let source = "volatile uint32_t x, noise; void f(void) { x; delay((noise ^ noise) & 1); }";
    let fresh = "[[secret]]\nname = 'x'\nshares = ['x[0]']\n[[mask]]\nat = 'noise'\nfresh = true";
    let report = analyse(&program(source, fresh), "");
    assert!(report.assert_verdict("unknown").json["bits"].is_null(), "{report}");
}

#[test]
fn labels_in_registers_are_laid_for_each_call() {
    let policy =
        |calls| format!("args = [0]\ncalls = {calls}\n[[secret]]\nname = 'x'\nshares = ['reg:a0[2:1]']");
    let sandbox = program("void f(uint32_t x) { delay(x); }", &policy(1));
    let once = analyse(&sandbox, "");
    set_policy(&sandbox, &policy(3));
    let thrice = analyse(&sandbox, "");
    assert_classes(&thrice, "leak", 4);
    assert_eq!(thrice.json["least_gap"], 3 * once.json["least_gap"].as_u64().unwrap());
}

#[test]
fn the_suite_compares_class_counts() {
    let sandbox = Sandbox::new();
    for (classes, status, words) in [(13, 0, "passed"), (14, 1, "missed leak"), (12, 1, "false alarm")] {
        let expect =
            format!("[[expect]]\ncpu = 'ibex'\nclasses = {classes}\nverdict = 'leak'\ntruth = 'paper'");
        let files = format!("input = '{SAMPLES}/set_bits.elf'\npolicy = '{SAMPLES}/set_bits_12.aleak.toml'");
        sandbox.write("bits.sample.toml", format!("{files}\n{expect}"));
        let outcome = sandbox.aleak(&["suite"]);
        assert!(outcome.status == Some(status) && outcome.stdout.contains(words), "{outcome}");
    }
}

/// The runs agree on every fetch address up to an instruction that ends only some of them.
#[test]
fn runs_that_write_different_code_are_told_apart() {
    let source = "uint8_t x; uint32_t code[4] = {0, 0x13, 0x13, 0x8067};
        void f(void) { code[0] = 0x13 + (x & 1) * 0x5c; __asm__ volatile(\"\" ::: \"memory\"); ((void (*)(void))code)(); }";
    let report = analyse(&program(source, SECRET_X), "");
    assert_classes(&report, "leak", 2);
    assert!(list(&report, "classes").iter().all(|class| class["runs"] == 128), "{report}");
}

#[test]
fn exhaustion_finds_the_few_inputs_that_wake_an_idle_unit() {
    // For most of the run the lanes leave the multiplier and the divider out. Only their true results give these counts.
    let source = "uint8_t x; volatile uint32_t seven = 7;
        void f(void) { delay(60); if (x == 200) delay(x * seven - 1390); if (x == 77) delay(x / seven + 30); }";
    let (sandbox, count) =
        (program(source, SECRET_X), |class: &serde_json::Value| class["cycles"].as_u64().unwrap());
    let report = analyse(&sandbox, "");
    assert_classes(&report, "leak", 3);
    assert_eq!(analyse(&sandbox, "ALEAK_EAGER=1").without_stats(), report.without_stats());
    assert_eq!(report.json["search"], "exhausted");
    // The concrete run of `aleak verify` has a simulator of its own.
    let surplus = |(class, value): (&serde_json::Value, u8)| {
        set_policy(&sandbox, &format!("{SECRET_X}value = {value}"));
        let concrete = sandbox.verify("f.elf --model value").report();
        concrete.json["stats"]["simulated_cycles"].as_u64().unwrap() - count(class)
    };
    let surpluses = Vec::from_iter(list(&report, "classes").iter().zip([0, 200, 77]).map(surplus));
    assert_eq!(surpluses, [surpluses[0]; 3]);
}
