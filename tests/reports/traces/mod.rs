//! `aleak traces`: its arrays, its t-tests, and its ranking by a lab's traces.

mod lab;
mod simulated;

use serde_json::Value;

use crate::common::{Module, Outcome, Report, Sandbox};

/// Runs the command with a JSON report. `arguments` are split at spaces.
fn traces(sandbox: &Sandbox, arguments: &str) -> Outcome {
    let words = ["traces", "--json", "-"].into_iter().chain(arguments.split_whitespace());
    sandbox.aleak(&words.collect::<Vec<_>>())
}

/// An array of 8 or 16 bits, as a row of numbers for each trace.
#[track_caller]
fn load(sandbox: &Sandbox, name: &str, descr: &str, shape: &str) -> Vec<Vec<i64>> {
    let file = std::fs::read(sandbox.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
    let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
    assert_eq!(&file[..8], b"\x93NUMPY\x01\x00");
    assert_eq!(
        String::from_utf8_lossy(header).trim_end(),
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}")
    );
    let number = |bytes: &[u8]| match *bytes {
        [low, high] => i16::from_le_bytes([low, high]).into(),
        _ => i64::from(bytes[0]),
    };
    let numbers: Vec<i64> = data.chunks(descr[2..].parse().unwrap()).map(number).collect();
    let lengths: Vec<usize> = shape.split(['(', ',', ')']).filter_map(|it| it.trim().parse().ok()).collect();
    assert_eq!(numbers.len(), lengths.iter().product::<usize>(), "{name}");
    numbers.chunks(numbers.len() / lengths[0]).map(<[i64]>::to_vec).collect()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).expect("a list of numbers")
}

/// The samples in which the test of the groups passes the threshold.
fn above(report: &Report, order: usize) -> Vec<usize> {
    serde_json::from_value(report.json["tests"][order - 1]["above"].clone()).expect("a list of samples")
}

/// Welch's t by its definition, in two passes.
fn welch(classes: [Vec<f64>; 2], order: usize) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let squares = |values: &[f64]| {
        let centre = mean(values);
        values.iter().map(|value| (value - centre).powi(2)).collect::<Vec<_>>()
    };
    let [a, b] = classes.map(|values| if order == 1 { values } else { squares(&values) });
    (mean(&a) - mean(&b)) / (mean(&squares(&a)) / a.len() as f64 + mean(&squares(&b)) / b.len() as f64).sqrt()
}

/// `bus.json`: on each of two buses, a byte goes through an inverter into a register. The shares of `x` and then fresh
/// masks follow each other on one, and later the shares of `y` and a public on the other.
fn bus() -> Sandbox {
    let mut module = Module::default();
    let clock = module.input("clk", 1)[0];
    for name in ["data", "other"] {
        let data = module.input(name, 8);
        let inverse = module.operator("$not", &[&data], 8);
        let held = module.register(clock, &inverse);
        module.name_with_init(&format!("held_{name}"), &held, 0xff);
        module.output(&format!("out_{name}"), &held);
    }
    let sandbox = Sandbox::new();
    sandbox.write("bus.json", module.to_json());
    let policy = "model = 'transition'\n[netlist]\ncycles = 10\n\
        [[secret]]\nname = 'x'\nvalue = 1\nshares = [{ at = 'data', cycle = 0 }, { at = 'data', cycle = 1 }]\n\
        [[mask]]\nname = 'r'\nat = 'data'\ncycles = [2, 4]\nfresh = true\n\
        [[secret]]\nname = '../<y>'\nvalue = 0\nsharing = 'arithmetic'\n\
        shares = [{ at = 'other', cycle = 5 }, { at = 'other', cycle = 6 }]\n\
        [[public]]\nname = 'p'\nvalue = 0x5b\nat = 'other'\ncycles = [7, 7]\n";
    sandbox.write("bus.aleak.toml", policy);
    sandbox
}
