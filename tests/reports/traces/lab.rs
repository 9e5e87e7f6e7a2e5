//! Traces that aleak did not make, from a made-up chip.

use std::fs;

use fastrand::Rng;

use super::{bus, traces, welch};
use crate::ROOT;
use crate::common::{Report, Sandbox};

const RUNS: usize = 3000;
/// Four to a cycle.
const SAMPLES: usize = 40;

fn save(sandbox: &Sandbox, name: &str, descr: &str, shape: &str, data: impl IntoIterator<Item = u8>) {
    let (descr, order) = descr.strip_suffix(" F").map_or((descr, "False"), |descr| (descr, "True"));
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    sandbox.write(&format!("lab/{name}.npy"), [start, Vec::from_iter(data)].concat());
}

struct Chip {
    /// The shares of `x`, then those of `y`.
    shares: Vec<[u8; 4]>,
    traces: Vec<[f32; SAMPLES]>,
}

impl Chip {
    /// It shows the toggles of the bus only in `cycle`, on a large offset.
    fn measure(cycle: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        let shares: Vec<[u8; 4]> = (0..RUNS).map(|_| rng.u32(..).to_le_bytes()).collect();
        let trace = |[x0, x1, y0, y1]: &[u8; 4]| {
            let mut trace = [(); SAMPLES].map(|()| 1000.0 + rng.f32());
            trace[4 * cycle + 2] += (if cycle == 1 { x0 ^ x1 } else { y0 ^ y1 }).count_ones() as f32 / 4.0;
            trace
        };
        Self { traces: shares.iter().map(trace).collect(), shares }
    }

    fn save(&self, sandbox: &Sandbox) {
        save(
            sandbox,
            "traces",
            "<f4",
            "(3000, 40)",
            self.traces.concat().into_iter().flat_map(f32::to_le_bytes),
        );
        for (at, name) in ["x.share0", "x.share1", "____y_.share0", "____y_.share1"].into_iter().enumerate() {
            save(sandbox, &format!("labels/{name}"), "|u1", "(3000, 1)", self.shares.iter().map(|it| it[at]));
        }
    }
}

fn ranked(sandbox: &Sandbox, options: &str) -> Report {
    traces(sandbox, &format!("bus.json --lab lab {options}")).report()
}

fn height(tested: &serde_json::Value) -> f64 {
    tested["peak"]["t"].as_f64().unwrap_or_else(|| panic!("{tested}")).abs()
}

#[test]
fn findings_are_ranked_by_what_the_chip_shows() {
    let sandbox = bus();
    for (cycle, secret) in [(6, "../<y>"), (1, "x")] {
        Chip::measure(cycle).save(&sandbox);
        for options in ["", "--cycles 0-9"] {
            let report = ranked(&sandbox, options);
            assert_eq!(report.assert_verdict("leak").findings()[0]["peak"]["sample"], 4 * cycle + 2);
            let is_shown = |tested: &serde_json::Value| tested["finding"]["secrets"][0] == secret;
            assert!(is_shown(&report.findings()[0]) && !report.findings().iter().all(is_shown), "{report}");
            assert!(report.findings().iter().all(|it| is_shown(it) || height(it) < 4.5), "{report}");
        }
    }
    let (chip, report) = (Chip::measure(1), ranked(&sandbox, ""));
    let event = report.findings()[0]["finding"]["witness"]["event"].as_str().unwrap();
    let position = (0..8).find(|position| event.starts_with(&format!("x[{position}] = "))).expect(event);
    let runs = || chip.shares.iter().zip(&chip.traces);
    let class = |bit| {
        runs().filter(|(it, _)| (it[0] ^ it[1]) >> position & 1 == bit).map(|(_, it)| it[6].into()).collect()
    };
    assert!((height(&report.findings()[0]) - welch([0, 1].map(class), 1).abs()).abs() < 0.001, "{report}");
    // If the traces began later, that sample is far from the finding's cycle.
    ranked(&sandbox, "--cycles 5-14")
        .assert_verdict("unknown")
        .assert_mentions("findings", "leave out its cycles");
}

#[test]
fn the_way_in_which_numpy_stored_the_arrays_changes_nothing() {
    let (sandbox, chip) = (bus(), Chip::measure(1));
    chip.save(&sandbox);
    let plain = ranked(&sandbox, "").without_stats();
    let columns =
        (0..SAMPLES).flat_map(|sample| chip.traces.iter().map(move |trace| f64::from(trace[sample])));
    save(&sandbox, "traces", ">f8 F", "(3000, 40)", columns.flat_map(f64::to_be_bytes));
    save(
        &sandbox,
        "labels/x",
        "<i8",
        "(3000,)",
        chip.shares.iter().flat_map(|it| i64::from(it[0] ^ it[1]).to_le_bytes()),
    );
    fs::remove_file(sandbox.path("lab/labels/x.share1.npy")).unwrap();
    assert_eq!(ranked(&sandbox, "").without_stats(), plain);

    fs::remove_file(sandbox.path("lab/labels/____y_.share1.npy")).unwrap();
    ranked(&sandbox, "").assert_verdict("leak").assert_mentions("findings", "it needs labels/____y_.npy");
}

#[test]
fn arrays_of_the_wrong_shape_or_type_are_refused() {
    let (sandbox, chip) = (bus(), Chip::measure(1));
    let cases = [
        ("traces", "<f4", "(3000,)", 12_000, 0, "has the shape (3000,); it needs two axes"),
        ("traces", "<i2", "(3000, 2, 2)", 24_000, 0, "it needs two axes"),
        ("traces", "<i2", "(3000, 0)", 0, 0, "has the shape (3000, 0)"),
        ("traces", "<i2", "(3000, 40)", 1000, 0, "may be cut off"),
        ("traces", "<i2", "(4294967296, 4294967296)", 0, 0, "do not fit its shape"),
        ("traces", "<c8", "(3000, 1)", 24_000, 0, "complex numbers"),
        ("traces", "|O", "(3000,)", 100, 0, "Python objects"),
        ("traces", "<f4", "(3000, 1)", 12_000, 0xff, "[0, 0] is NaN"),
        ("traces", "<f4", "3000 x 1", 12_000, 0, "is not a NumPy array"),
        ("groups", "|u1", "(2999,)", 2999, 0, "it needs (3000,)"),
        ("groups", "|u1", "(3000,)", 3000, 2, "[0] is 2"),
        ("labels/x", "|u1", "(1, 3000)", 3000, 0, "the 1 byte of a value"),
        ("labels/x", "|u1", "(40, 1)", 40, 0, "a row for each trace"),
        ("labels/x", "<f8", "(3000,)", 24_000, 0, "holds floats"),
        ("labels/x", "<u2", "(3000,)", 6000, 1, "row 0 holds no value of 8 bits"),
        ("labels/r", "|u1", "(3000, 3)", 9000, 0, "since `r` is fresh"),
        ("labels/x.share2", "|u1", "(3000,)", 3000, 0, "belongs to no label"),
    ];
    for (name, descr, shape, bytes, byte, cause) in cases {
        chip.save(&sandbox);
        save(&sandbox, name, descr, shape, vec![byte; bytes]);
        traces(&sandbox, "bus.json --lab lab").assert_refused(&[&format!("lab/{name}.npy: "), cause]);
        fs::remove_dir_all(sandbox.path("lab")).unwrap();
    }
    traces(&sandbox, "bus.json --lab lab").assert_refused(&["lab: is no folder"]);
    save(&sandbox, "traces", "|i1", "(1, 1)", [0]);
    traces(&sandbox, "bus.json --lab lab").assert_refused(&["nothing to test"]);
}

#[test]
fn simulated_traces_are_a_lab_too_and_events_are_evaluated_through_renaming() {
    let sandbox = Sandbox::new();
    let input = format!("{ROOT}/netlists/skinny_sbox/skinny_sbox_leaky.json");
    let run = |words: &[&str]| sandbox.aleak(&[&["traces", "--json", "-", &input], words].concat()).report();
    let simulated = run(&["-n", "3000", "-o", "out"]);
    let [plain, renamed] =
        [&[][..], &["ALEAK_EAGER=1000000"]].map(|mode| run(&[&["--lab", "out"], mode].concat()));
    assert_eq!(plain.json["tests"], simulated.json["tests"]);
    for report in [plain, renamed] {
        assert!(!report.findings().is_empty());
        for tested in report.findings() {
            // The event is about random secrets, so it holds neither always nor never.
            let [without, with] = [0, 1].map(|class| tested["classes"][class].as_u64().unwrap());
            assert!(without > 30 && with > 30 && without + with == report.json["groups"][1], "{tested}");
        }
    }
}
