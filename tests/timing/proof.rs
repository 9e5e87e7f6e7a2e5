//! What is proved constant-time, and what must never be.

use fastrand::Rng;

use crate::common::{Sandbox, for_each_seed};
use crate::{CORES, SAMPLES, SECRET_X, analyse, assert_classes, list, program, sample, set_policy};

#[test]
fn a_proved_count_is_that_of_verify() {
    for (name, cpu) in [("compare", "ibex"), ("compare", "cv32e40p"), ("long_multiply", "cortex-m4")] {
        let report = sample(name, &format!("--cpu {cpu}"));
        assert_classes(&report, "secure", 1);
        assert_eq!(report.json["proof"], "three-valued simulation");
        assert_eq!(report.json["bits"], 0.0);
        assert!(list(&report, "secret_addresses").is_empty(), "{report}");

        // With no label left, `verify` only counts.
        let (sandbox, elf) = (Sandbox::new(), format!("{SAMPLES}/{name}.elf"));
        sandbox.write("bare.toml", format!("[firmware]\ncall = '{name}'"));
        let counted = sandbox.aleak(&["verify", &elf, "--cpu", cpu, "--policy", "bare.toml", "--json", "-"]);
        assert_eq!(report.json["classes"][0]["cycles"], counted.report().checked_cycles());
    }
}

#[test]
fn secret_addresses_are_listed_apart() {
    for cpu in CORES {
        let report = sample("rc4", &format!("--cpu {cpu}"));
        report.assert_verdict("secure");
        let accesses = list(&report, "secret_addresses").iter().map(|access| {
            let line = access["source"].as_str().unwrap().rsplit('/').next().unwrap();
            format!("{line} {} {}", access["store"], access["times"])
        });
        let expected = [
            "rc4.c:10 false 256",
            "rc4.c:11 true 256",
            "rc4.c:10 false 16",
            "rc4.c:11 true 16",
            "rc4.c:27 false 16",
        ];
        assert_eq!(accesses.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_symbolic_run_proves_what_three_values_cannot() {
    let source = "volatile uint32_t x, copy, table[4];
        void f(void) { copy = x; table[x & 3]; delay(copy ^ x); }";
    let report = analyse(&program(source, SECRET_X), "");
    assert_eq!(report.json["proof"], "symbolic simulation", "{report}");
    report.assert_mentions("secret_addresses", "lw");
}

#[test]
fn constraints_and_windows_narrow_a_proof() {
    let source = "uint32_t x; volatile uint32_t quotient;
        __attribute__((noinline)) void after(void) { delay(x & 1); }
        void f(void) { quotient = 1000 / x; after(); quotient = 0; }";
    let range = |low| format!("{SECRET_X}[[constraint]]\nfield = 'x'\nrange = [{low}, 200]");
    let sandbox = program(source, &format!("stop = 'after'\n{}", range(1)));
    assert_eq!(analyse(&sandbox, "").json["proof"], "exhaustion");
    set_policy(&sandbox, &format!("stop = 'after'\n{}", range(0)));
    assert_classes(&analyse(&sandbox, ""), "leak", 2);
    set_policy(&sandbox, &format!("to = 'after'\n{}", range(128)));
    analyse(&sandbox, "")
        .assert_verdict("secure")
        .assert_mentions("assumptions", "no path leads to a window");
    set_policy(&sandbox, &format!("within = 'after'\n{}", range(128)));
    assert_classes(&analyse(&sandbox, ""), "leak", 2);
}

#[test]
fn a_window_that_opens_again_for_one_secret_leaks() {
    let source = r#"uint8_t x; volatile uint8_t sink;
        __attribute__((noinline)) void step(void) { sink = x; }
        void f(void) { step(); if (x == 77) step(); sink = 0; }"#;
    assert_classes(&analyse(&program(source, &format!("within = 'step'\n{SECRET_X}")), ""), "leak", 2);
}

#[test]
fn one_class_without_a_proof_is_unknown() {
    let public = format!("{SECRET_X}[[public]]\nat = 'p[1:0]'");
    let cases = [
        // No search finds the one input in 2^32.
        (
            "uint32_t x; void f(void) { uint32_t h = x * 0x9e3779b1u; h ^= h >> 15;
                if (h * 0x85ebca6bu == 0x1234567) delay(9); }",
            SECRET_X,
            ("obstacles", "may depend on `x`"),
        ),
        (
            r#"uint8_t x; void f(void) { uint32_t to; __asm__ volatile(".option norvc; la %0, 1f; add %0, %0, %1;"
                "jr %0; .balign 4; 1: j 2f; j 2f; 2:" : "=&r"(to) : "r"(x & 4)); }"#,
            SECRET_X,
            ("notes", "differ in their fetches"),
        ),
        ("volatile uint8_t x, p; void f(void) { x; delay(p); }", &public, ("notes", "what is not secret")),
        ("uint8_t x; void f(void) { delay(3); }", SECRET_X, ("obstacles", "no secret or share reached")),
    ];
    for (source, policy, (key, words)) in cases {
        let report = analyse(&program(source, policy), "");
        assert_classes(report.assert_mentions(key, words), "unknown", 1);
    }
}

#[test]
fn a_load_that_can_leave_memory_is_not_proved() {
    let source = "uint8_t x; volatile uint32_t table[4]; void f(void) { table[x << 8]; }";
    analyse(&program(source, SECRET_X), "").assert_verdict("unknown").assert_mentions("failures", "stray");
}

/// Statements on four variables and a table, which the test can run as well as the core.
struct Statement {
    kind: usize,
    target: usize,
    source: usize,
    constant: u8,
}

impl Statement {
    fn random(rng: &mut Rng) -> Self {
        Self { kind: rng.usize(..7), target: rng.usize(..4), source: rng.usize(..4), constant: rng.u8(..) }
    }

    fn text(&self) -> String {
        let Self { kind, target, source, constant } = self;
        let (target, source) = (format!("v[{target}]"), format!("v[{source}]"));
        match kind {
            0 => format!("{target} ^= {source};"),
            1 => format!("{target} += {source};"),
            2 => format!("{target} = {source} & {constant};"),
            3 => format!("{target} = {source} >> {};", constant % 8),
            4 => format!("{target} = table[{source} & {}];", constant % 8),
            5 => format!("table[{source} & {}] = {target};", constant % 8),
            _ => format!("{target} = table[{}];", constant % 8),
        }
    }

    fn run(&self, v: &mut [u8; 4], table: &mut [u8; 8]) {
        let (source, small) = (v[self.source], self.constant % 8);
        let target = &mut v[self.target];
        match self.kind {
            0 => *target ^= source,
            1 => *target = target.wrapping_add(source),
            2 => *target = source & self.constant,
            3 => *target = source >> small,
            4 => *target = table[usize::from(source & small)],
            5 => table[usize::from(source & small)] = *target,
            _ => *target = table[usize::from(small)],
        }
    }
}

#[test]
fn random_programs_have_the_classes_that_their_arithmetic_gives() {
    let mut verdicts = [0, 0];
    for_each_seed(12, |rng| {
        let statements: Vec<Statement> = (0..8).map(|_| Statement::random(rng)).collect();
        let (table, result) = ([0; 8].map(|_: u8| rng.u8(..4)), rng.usize(..4));
        let source = format!(
            "uint8_t x; volatile uint8_t v[4] = {{0, 0, 1, 2}}, table[8] = {{{}}};
            void f(void) {{ v[0] = x; v[1] = x >> 3; {} delay(v[{result}] & 3); }}",
            table.map(|entry| entry.to_string()).join(", "),
            statements.iter().map(Statement::text).collect::<String>()
        );
        let delays = (0..=u8::MAX).map(|x| {
            let (mut v, mut table) = ([x, x >> 3, 1, 2], table);
            statements.iter().for_each(|statement| statement.run(&mut v, &mut table));
            v[result] & 3
        });
        let classes = delays.collect::<std::collections::BTreeSet<_>>().len();
        let report = analyse(&program(&source, SECRET_X), &format!("--cpu {}", CORES[rng.usize(..2)]));
        assert_classes(&report, if classes == 1 { "secure" } else { "leak" }, classes);
        verdicts[usize::from(classes > 1)] += 1;
    });
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}
