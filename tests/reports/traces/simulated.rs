//! Simulated traces, against models that are worked out by hand and against the proof.

use std::fs;

use super::{above, bus, load, numbers, traces, welch};
use crate::common::{Module, Sandbox};
use crate::{ROOT, read, tool};

#[test]
fn each_sample_counts_the_toggles_that_the_written_labels_cause() {
    let sandbox = bus();
    let report = traces(&sandbox, "bus.json --count 1100 -o out").report();
    let samples = load(&sandbox, "out/traces.npy", "<i2", "(1100, 10)");
    let groups = load(&sandbox, "out/groups.npy", "<u2", "(1100,)").concat();
    let label = |name: &str| load(&sandbox, &format!("out/labels/{name}.npy"), "|u1", "(1100, 1)").concat();
    let [x, x0, x1, y, y0, y1, p] =
        ["x", "x.share0", "x.share1", "____y_", "____y_.share0", "____y_.share1", "p"].map(label);
    let r = load(&sandbox, "out/labels/r.npy", "|u1", "(1100, 3, 1)");
    for run in 0..1100 {
        assert_eq!([x0[run] ^ x1[run], (y0[run] + y1[run]) % 256, p[run]], [x[run], y[run], 0x5b]);
        assert!(groups[run] == 1 || (groups[run], x[run], y[run]) == (0, 1, 0));
        let data = [&[0, 0, x0[run], x1[run]], &r[run][..], &[0; 5]].concat();
        let other = [&[0; 7][..], &[y0[run], y1[run], p[run], 0, 0]].concat();
        let toggles = |it: &[i64]| i64::from(2 * (it[2] ^ it[1]).count_ones() + (it[1] ^ it[0]).count_ones());
        let expected =
            data.windows(3).zip(other.windows(3)).map(|(data, other)| toggles(data) + toggles(other));
        assert_eq!(samples[run], Vec::from_iter(expected), "run {run}");
    }
    for values in [&x, &x0, &y, &y1, &Vec::from_iter(r.iter().map(|it| it[0] ^ it[2]))] {
        assert!(std::collections::BTreeSet::from_iter(values).len() > 200, "{values:?}");
    }

    for (order, cycle) in [1, 2].into_iter().flat_map(|order| (0..9).map(move |cycle| (order, cycle))) {
        let class = |group| {
            (0..1100).filter(|&run| groups[run] == group).map(|run| samples[run][cycle] as f64).collect()
        };
        let (found, expected) =
            (numbers(&report.json["tests"][order - 1]["t"])[cycle], welch([0, 1].map(class), order));
        assert!((found - expected).abs() < 0.001, "order {order}, cycle {cycle}: {found}, not {expected}");
    }
    assert_eq!(above(report.assert_verdict("leak"), 1), [1, 2, 6, 7]);

    let page = read(&sandbox, "out/report.html");
    assert_eq!(page.matches("<polyline").count(), 2);
    assert!(page.contains("Leak of x") && !page.contains("<y>"), "{page}");
    sandbox.write("schema.json", sandbox.aleak(&["schema", "traces"]).stdout);
    tool(&sandbox, "jsonschema", &["-i", "out/report.json", "schema.json"]);
}

#[test]
fn the_files_depend_on_the_seed_but_not_on_the_threads_or_the_count() {
    let sandbox = bus();
    let run = |name: &str, count: usize, options: &str| {
        let report = traces(&sandbox, &format!("bus.json -n {count} -o {name} {options}")).report();
        (
            load(&sandbox, &format!("{name}/traces.npy"), "<i2", &format!("({count}, 10)")),
            report.without_stats(),
        )
    };
    let noisy = run("one", 9000, "--noise 20 --jobs 1");
    assert!(noisy == run("three", 9000, "--noise 20 --jobs 3"));
    assert!(noisy.0[..700] == run("few", 700, "--noise 20").0);
    assert!(noisy.0[..700] != run("other", 700, "--noise 20 --seed 1").0);

    let clean = run("clean", 9000, "").0;
    let noise: Vec<f64> = noisy.0.concat().iter().zip(clean.concat()).map(|(a, b)| (a - b) as f64).collect();
    let moment = |power| noise.iter().map(|it| (it / 20.0).powi(power)).sum::<f64>() / noise.len() as f64;
    assert!(moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03 && (moment(4) - 3.0).abs() < 0.2);

    traces(&sandbox, "bus.json -n 100 --cycles 5-6 -o part").report();
    let part = load(&sandbox, "part/traces.npy", "<i2", "(100, 2)");
    assert!(part.iter().zip(&clean).all(|(part, whole)| part[..] == whole[5..=6]));
}

#[test]
fn an_overwrite_shows_in_the_cycle_that_the_proof_names_and_a_hardened_gadget_nowhere() {
    let sandbox = Sandbox::new();
    // The shares meet in a word of memory, and then in a register.
    let source = ".globl f\nf: sw a0, -4(sp)\n.rept 4\nsw zero, -8(sp)\n.endr\nsw a1, -4(sp)\n.rept 4\nnop\n.endr\n\
                  mv a0, a1\n.rept 4\nnop\n.endr\nret";
    sandbox.assemble("f", source);
    let policy = "[firmware]\ncall = 'f'\n[[secret]]\nname = 'x'\nshares = ['reg:a0', 'reg:a1']\nvalue = 0\n";
    sandbox.write("f.aleak.toml", policy);
    let proof = sandbox.verify("f.elf --cpu ibex --model transition").report();
    let in_register = |finding: &&serde_json::Value| finding["cause"]["element"] == "register";
    let cycle = proof.findings().iter().find(in_register).expect("an overwritten register")["cycle"]
        .as_u64()
        .unwrap();
    let report = traces(&sandbox, "f.elf --cpu ibex --no-proof -n 4000").report();
    let shown = above(report.assert_verdict("leak"), 1);
    assert!(
        shown.contains(&(cycle as usize)) && shown.iter().all(|it| proof.leaking_cycles().contains(it)),
        "{shown:?}"
    );
    assert_eq!(report.json["samples"], proof.json["stats"]["simulated_cycles"]);

    sandbox.write(
        "f.aleak.toml",
        format!("probes = {{ include = ['ram.written_word', 'ram.last_written_word'] }}\n{policy}"),
    );
    let report = traces(&sandbox, "f.elf --cpu ibex --model transition -n 600 -o ram").report();
    let cycle = report.findings()[0]["finding"]["cycle"].as_u64().unwrap() as usize;
    let samples = load(&sandbox, "ram/traces.npy", "<i2", &format!("(600, {})", report.json["samples"]));
    let ones = |name| {
        let rows = load(&sandbox, &format!("ram/labels/{name}.npy"), "|u1", "(600, 4)");
        Vec::from_iter(
            rows.iter().map(|row| row.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()),
        )
    };
    let column = |cycle: usize| Vec::from_iter(samples.iter().map(|trace| trace[cycle]));
    assert!([column(cycle), column(cycle + 1)] == ["x", "x.share1"].map(ones));

    for (core, policy) in [("ibex", "masked_and"), ("cortex-m4", "masked_and_thumb")] {
        let (elf, policy) = (
            format!("{ROOT}/programs/hardened/masked_and_{core}_robust.elf"),
            format!("{ROOT}/programs/masked_and/{policy}.aleak.toml"),
        );
        let outcome =
            sandbox.aleak(&["traces", &elf, "--cpu", core, "--policy", &policy, "-n", "2000", "-o", core]);
        assert!(outcome.status == Some(3) && outcome.stdout.starts_with("none found"), "{outcome}");
        let [json, html] = ["json", "html"].map(|format| read(&sandbox, &format!("{core}/report.{format}")));
        assert!([&outcome.stdout, &json, &html].iter().all(|text| !text.to_lowercase().contains("secure")));
    }
}

#[test]
fn runs_may_differ_in_length_and_read_fresh_masks() {
    let sandbox = Sandbox::new();
    // A mask decides how long it waits, and two later ones leave a share and its mask side by side on the bus.
    let source = ".globl f\nf: li a2, 0x50000000\nlw a3, 0(a2)\nandi a3, a3, 3\n1: addi a3, a3, -1\nbgez a3, 1b\n\
                  lw a3, 0(a2)\nxor a0, a0, a3\nsw a0, -4(sp)\nlw a4, -4(sp)\nret";
    sandbox.assemble("f", source);
    let policy = "cpu = 'ibex'\n[firmware]\ncall = 'f'\n[[secret]]\nname = 'x'\nshares = ['reg:a0']\nvalue = 0\n\
                  [[mask]]\nname = 'r'\nat = '0x50000000[31:0]'\nfresh = true\n";
    sandbox.write("f.aleak.toml", policy);
    let report = traces(&sandbox, "f.elf --no-proof -n 600 -o out").report();
    report.assert_verdict("leak").assert_mentions("notes", "ended before the last sample");
    let samples = load(&sandbox, "out/traces.npy", "<i2", &format!("(600, {})", report.json["samples"]));
    let masks = load(&sandbox, "out/labels/r.npy", "|u1", "(600, 2, 4)");
    let padding = |trace: &Vec<i64>| trace.iter().rev().take_while(|&&sample| sample == 0).count() as i64;
    let per_pass = samples.iter().map(padding).max().unwrap() / 3;
    assert!(per_pass > 0);
    assert!(samples.iter().zip(&masks).all(|(trace, mask)| padding(trace) == per_pass * (3 - mask[0] % 4)));
}

#[test]
fn counts_beyond_16_bits_are_scaled_without_a_false_leak() {
    // Both shares toggle an odd number of wires, so the parity of the count is the secret.
    let mut module = Module::default();
    let shares = module.input("x", 2);
    let ends = shares.iter().map(|&share| (0..20_000).fold(share, |bit, _| module.gate("$_NOT_", &[bit])));
    let ends: Vec<_> = ends.collect();
    module.output("y", &ends);
    let sandbox = Sandbox::new();
    sandbox.write("long.json", module.to_json());
    sandbox.write(
        "long.aleak.toml",
        "[netlist]\ncycles = 1\n[[secret]]\nname = 'x'\nshares = ['x[0]', 'x[1]']\nvalue = 0",
    );
    let report = traces(&sandbox, "long.json -n 2000 -o out").report();
    assert_eq!((report.verdict(), &report.json["scale"], above(&report, 2)), ("unknown", &2.into(), vec![0]));
    let samples =
        std::collections::BTreeSet::from_iter(load(&sandbox, "out/traces.npy", "<i2", "(2000, 1)").concat());
    assert_eq!(Vec::from_iter(samples), [0, 10_000, 10_001, 20_001]);
    assert_eq!(traces(&sandbox, "long.json -n 2000 --order 2").report().verdict(), "leak");
}

#[test]
fn a_time_limit_leaves_whole_files_and_bad_usage_leaves_none() {
    let sandbox = bus();
    let report = traces(&sandbox, "bus.json -n 1000000000 --timeout 1 -j 1 -o out").report();
    report.assert_mentions("notes", "of 1000000000 traces: the time limit");
    let count = &report.json["traces"];
    load(&sandbox, "out/labels/x.npy", "|u1", &format!("({count}, 1)"));
    assert!(
        load(&sandbox, "out/traces.npy", "<i2", &format!("({count}, 10)")).iter().all(|trace| trace[8] >= 10)
    );

    traces(&sandbox, "bus.json -o out").assert_refused(&["out: exists already"]);
    traces(&sandbox, "bus.json -o new --cycles 3-10").assert_refused(&["only 10 cycles"]);
    traces(&sandbox, "bus.json -o new --cycles 3-2").assert_refused(&["no range of cycles"]);
    traces(&sandbox, "bus.json -o new --noise nan").assert_refused(&["no standard deviation"]);
    traces(&sandbox, "bus.json -o new --count 0").assert_refused(&["--count"]);
    traces(&sandbox, "bus.json -o new --html bus.json").assert_refused(&["is an input"]);
    assert_eq!(fs::read_dir(sandbox.root()).unwrap().count(), 3);
    traces(&sandbox, "bus.json -n 20")
        .report()
        .assert_verdict("unknown")
        .assert_mentions("notes", "at least 30");
}

#[test]
fn numbers_modulo_a_prime_are_uniform_in_their_range() {
    let sandbox = bus();
    let policy = "model = 'transition'\n[netlist]\ncycles = 4\n\
        [[secret]]\nname = 'x'\nvalue = 7\nsharing = 'arithmetic'\nmodulus = 11\n\
        shares = [{ at = 'data', cycle = 0 }, { at = 'data', cycle = 1 }]\n\
        [[mask]]\nname = 'r'\nat = 'other'\nmodulus = 11\n";
    sandbox.write("bus.aleak.toml", policy);
    traces(&sandbox, "bus.json -n 2200 -o out").report().assert_verdict("leak");
    let groups = load(&sandbox, "out/groups.npy", "<u2", "(2200,)").concat();
    let label = |name: &str| load(&sandbox, &format!("out/labels/{name}.npy"), "|u1", "(2200, 1)").concat();
    let [x, x0, x1, r] = ["x", "x.share0", "x.share1", "r"].map(label);
    assert!((0..2200).all(|run| (x0[run] + x1[run]) % 11 == x[run] && (groups[run] == 1 || x[run] == 7)));
    let random = (0..2200).filter(|&run| groups[run] == 1).map(|run| x[run]).collect();
    for values in [random, x0, x1, r] {
        let part = |number| values.iter().filter(|&&it| it == number).count() as f64 / values.len() as f64;
        assert!(values.iter().all(|&it| it < 11) && (0..11).all(|it| (11.0 * part(it) - 1.0).abs() < 0.35));
    }
    // The proof's variables are the shares, of which the last follows from the other files.
    let whole = traces(&sandbox, "bus.json --lab out").report().assert_verdict("leak").without_stats();
    fs::remove_file(sandbox.path("out/labels/x.share1.npy")).unwrap();
    assert!(whole["findings"][0]["peak"]["t"].as_f64().unwrap().abs() > 4.5);
    assert_eq!(traces(&sandbox, "bus.json --lab out").report().without_stats(), whole);
}
