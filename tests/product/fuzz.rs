//! Seeded mutations of real files, for every reader. Any verdict or refusal will do, but no panic, signal or hang.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;

use fastrand::Rng;
use serde_json::Value;

use crate::common::{Compiler, Sandbox, for_each_seed};
use crate::fixtures::{FIRMWARE_POLICY, NETLIST_POLICY, firmware};
use crate::stored::{NETLIST, STORED, stored_files};

#[rustfmt::skip]
const NUMBERS: [&str; 16] = [
    "0", "1", "2", "3", "31", "33", "256", "-1", "65536", "2147483647", "4294967295", "4294967296",
    "9223372036854775807", "18446744073709551615", "-9223372036854775808", "1e999",
];
#[rustfmt::skip]
const SCRAPS: [&str; 20] = [
    "", "[]", "{}", "\"\"", "null", "true", "nan", "[", "]", "{", "}", "(", ")", "\"", "\\", ",", "\n", "é", "\u{0}", "/*",
];

const LIBERTY: &str = r#"library (cells) {
  cell (MIX) { pin (A, B) { direction : input; } pin (Y) { direction : output; function : "!(A & B') + (A ^ B) * 1"; } }
  cell (FLOP) {
    ff (IQ, IQN) { next_state : "D"; clocked_on : "CK"; clear : "!RN"; }
    pin (D, CK, RN) { direction : input; }
    pin (Q) { direction : output; function : "IQ"; timing () { values ("1, 2", "3, 4"); } }
  }
}"#;
const MAPPED: &str = r#"{"modules": {"top": {
  "ports": {"clk": {"direction": "input", "bits": [2]}, "a": {"direction": "input", "bits": [3, 4]},
            "y": {"direction": "output", "bits": [6]}},
  "cells": {"mix": {"type": "MIX", "connections": {"A": [3], "B": [4], "Y": [5]}},
            "flop": {"type": "FLOP", "connections": {"D": [5], "CK": [2], "RN": ["1"], "Q": [6]}}}}}}"#;

const CONSTRAINTS: &str = r#"
[[constraint]]
field = "a"
range = [0, 200]
each = 8
alphabet = "0-9a-f\\x20"
length = [1, 4]
grammar = { start = ["<digit>", "-<digit><start>"], digit = "[0-9]" }
holds = ["b == length(a) + 1", "a > 2 * b - 3"]
"#;

/// Holds a memory, several kinds of flip-flop, arithmetic, shifts and a case statement.
const MANY_CELLS: &str = "
module top(input clk, rst, input [2:0] a, b, output reg [2:0] q, p);
  reg [2:0] m [1:4];
  initial m[2] = 1;
  always @(posedge clk) begin m[q] <= b * a + q; if (a < b) p <= -a ^ {3{&b}}; end
  always @(posedge clk, posedge rst)
    if (rst) q <= 1; else case (a) 0: q <= m[b]; 1: q <= a / b; 2: q <= $signed(b) >>> a; endcase
endmodule";

const ASSEMBLY: &str = r#"
#define LOAD(to, offset) lw to, offset(t0) /* a share */
    .macro store from, offset=8
    sw \from, \offset(t0)
    .endm
    .data
a0s: .word 0
a1s: .word 0, 0, 0; .asciz "a;b"
    .text
    .globl copy
copy:
    la t0, a0s
    LOAD(t1, 0); store t1
    .rept 2
    nop # a pause
    .endr
1:  LOAD(t1, 4)
    store t1, 12
    ret
"#;

/// The runs of bytes that belong to one word or number.
fn tokens(text: &[u8], belongs: fn(&u8) -> bool) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = text.chunk_by(|a, b| belongs(a) == belongs(b)).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    runs.filter(|run| belongs(&text[run.start])).collect()
}

/// Mostly keeps the syntax whole, so that the checks behind the parser are reached.
fn mutate_text(text: &mut Vec<u8>, random: &mut Rng) {
    let belongs: fn(&u8) -> bool = match random.u8(..4) {
        0 | 1 => u8::is_ascii_digit,
        2 => |byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte),
        _ => |byte| *byte != b'\n',
    };
    let tokens = tokens(text, belongs);
    let (Some(target), Some(other)) = (random.choice(&tokens), random.choice(&tokens)) else { return };
    // Yosys writes a cell's widths and flags as strings of 32 bits.
    if target.len() == 32 && random.bool() {
        text[target.end - random.usize(1..12)] ^= 1;
        return;
    }
    let replacement = match random.u8(..8) {
        0 => SCRAPS[random.usize(..SCRAPS.len())].into(),
        1 => Vec::new(),
        2..6 if text[target.start].is_ascii_digit() => NUMBERS[random.usize(..NUMBERS.len())].into(),
        _ => text[other.clone()].to_vec(),
    };
    text.splice(target.clone(), replacement);
}

/// Sizes and offsets are aligned words, so half of the changes replace one.
fn mutate_bytes(bytes: &mut [u8], random: &mut Rng) {
    let at = random.usize(..bytes.len() - 3);
    if random.bool() {
        bytes[at] ^= 1 << random.u8(..8);
    } else {
        let word = [0, 1, 0x7fff_ffff, u32::MAX, u32::MAX - 3, random.u32(..4096), random.u32(..)];
        bytes[at & !3..][..4].copy_from_slice(&word[random.usize(..word.len())].to_le_bytes());
    }
}

/// Runs `aleak` on mutants of the file, which must be accepted as it is.
fn fuzz(sandbox: &Sandbox, file: &str, arguments: &str, count: u64, mutate: impl Fn(&mut Vec<u8>, &mut Rng)) {
    let original = fs::read(sandbox.path(file)).unwrap();
    let run = |content: &[u8]| {
        sandbox.write(file, content);
        let _ = fs::remove_dir_all(sandbox.path("out"));
        sandbox.confined(arguments)
    };
    let clean = run(&original);
    assert!(matches!(clean.status, Some(0 | 1 | 3)), "{clean}");
    let mut refusals = 0;
    for_each_seed(count, |random| {
        let mut mutant = original.clone();
        (0..random.u8(1..4)).for_each(|_| mutate(&mut mutant, random));
        let outcome = run(&mutant);
        if !matches!(outcome.status, Some(0..=3)) || outcome.stderr.contains("panicked") {
            let kept = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), file.replace('/', "-"));
            fs::write(&kept, mutant).unwrap();
            panic!("{outcome}\nthe mutant is {kept}");
        }
        refusals += u64::from(outcome.status == Some(2));
    });
    assert!(refusals > 0, "no mutant of {file} was refused, so `aleak {arguments}` does not seem to read it");
    sandbox.write(file, original);
}

/// The whole numbers in a JSON document, each with the last key above it.
fn numbers<'a>(value: &'a mut Value, key: &str) -> Vec<(String, &'a mut Value)> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(|item| numbers(item, key)).collect(),
        Value::Object(fields) => fields.iter_mut().flat_map(|(key, field)| numbers(field, key)).collect(),
        _ if value.is_u64() => vec![(key.to_owned(), value)],
        _ => Vec::new(),
    }
}

/// Sets all numbers under one key after another to their least and greatest value, which chance seldom does.
fn try_extreme_numbers(sandbox: &Sandbox, file: &str, arguments: &str) {
    let mut original: Value = serde_json::from_slice(&fs::read(sandbox.path(file)).unwrap()).unwrap();
    let keys: BTreeSet<String> = numbers(&mut original, "").into_iter().map(|(key, _)| key).collect();
    assert!(keys.contains("leaking_cycles"), "{keys:?}");
    for (chosen, extreme) in keys.iter().flat_map(|key| [(key, 0), (key, u64::MAX)]) {
        let mut mutant = original.clone();
        for (_, number) in numbers(&mut mutant, "").into_iter().filter(|(key, _)| key == chosen) {
            *number = extreme.into();
        }
        sandbox.write(file, mutant.to_string());
        let outcome = sandbox.confined(arguments);
        assert!(matches!(outcome.status, Some(0..=3)), "{chosen} = {extreme}\n{outcome}");
    }
    sandbox.write(file, original.to_string());
}

/// A mutant may ask for a long run, which is no fault.
const BRIEFLY: &str = "--timeout 0.5 --jobs 1";

#[test]
fn policies() {
    let (sandbox, policy) = (stored_files(), format!("{STORED}/netlist-1.aleak.toml"));
    fuzz(&sandbox, &policy, &format!("verify {NETLIST} --policy {policy} {BRIEFLY}"), 150, mutate_text);
    let policy = format!("{STORED}/firmware-1.aleak.toml");
    fuzz(
        &sandbox,
        &policy,
        &format!("verify {STORED}/marks-1.elf --policy {policy} {BRIEFLY}"),
        40,
        mutate_text,
    );
}

#[test]
fn constraints() {
    let sandbox = firmware();
    sandbox.write("tail.toml", CONSTRAINTS);
    let arguments = format!("timing and.elf --policy <(cat and.aleak.toml tail.toml) {BRIEFLY}");
    fuzz(&sandbox, "tail.toml", &arguments, 30, mutate_text);
}

#[test]
fn assembly() {
    let sandbox = Sandbox::new();
    sandbox.write("copy.S", ASSEMBLY);
    sandbox.write(
        "copy.aleak.toml",
        "firmware.call = 'copy'\nsecret = { name = 'a', shares = ['a0s[1:0]', 'a1s[1:0]'] }",
    );
    let harden =
        |build: &str| format!("harden copy.S --cpu ibex --model transition --build '{build}' -o - --jobs 1");
    let build =
        "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mno-relax -nostdlib -e copy {source} -o {elf}";
    fuzz(&sandbox, "copy.S", &format!("{} --timeout 5", harden(build)), 10, mutate_text);

    // This build accepts any text, so what an assembler would refuse reaches aleak's own parser too.
    sandbox.compile(Compiler::Gcc, "-e copy copy.S", "copy.elf");
    let lenient = harden("cp copy.elf {elf} # {source}");
    for_each_seed(30, |random| {
        let mut mutant = ASSEMBLY.into();
        (0..8).for_each(|_| mutate_text(&mut mutant, random));
        sandbox.write("copy.S", mutant);
        sandbox.confined(&lenient).assert_refused(&["error"]);
    });
}

#[test]
fn samples_and_profiles() {
    let sandbox = stored_files();
    fuzz(
        &sandbox,
        &format!("{STORED}/suite-1.sample.toml"),
        &format!("suite {STORED} {BRIEFLY}"),
        60,
        mutate_text,
    );
    // Exporting a profile reads it, but neither fetches its packages nor runs its scripts.
    let profile = format!("{STORED}/profile-1.toml");
    fuzz(&sandbox, &profile, &format!("cpu export {profile} --profile out"), 60, mutate_text);
}

#[test]
fn netlists_and_libraries() {
    let sandbox = stored_files();
    sandbox.write("and.toml", NETLIST_POLICY);
    fuzz(&sandbox, NETLIST, &format!("verify {NETLIST} --policy and.toml {BRIEFLY}"), 150, mutate_text);
    fuzz(&sandbox, NETLIST, &format!("init {NETLIST} -o -"), 30, mutate_text);
    sandbox.write("cells.lib", LIBERTY);
    sandbox.write("mapped.json", MAPPED);
    sandbox
        .write("mapped.aleak.toml", "netlist.cycles = 2\nsecret = { name = 'a', shares = ['a[0]', 'a[1]'] }");
    for file in ["cells.lib", "mapped.json"] {
        fuzz(&sandbox, file, &format!("verify mapped.json --liberty cells.lib {BRIEFLY}"), 60, mutate_text);
    }
}

#[test]
fn word_level_cells() {
    let sandbox = Sandbox::new();
    sandbox.write("top.v", MANY_CELLS);
    let script = "read_verilog top.v; proc; opt; memory -nomap; write_json top.json";
    sandbox.shell(&format!("yosys -q -p '{script}' && aleak init top.json")).assert_prints(0, &[]);
    fuzz(&sandbox, "top.json", "init top.json -o -", 150, mutate_text);
    fuzz(&sandbox, "top.json", &format!("verify top.json {BRIEFLY}"), 15, mutate_text);
}

#[test]
fn programs_and_their_marks() {
    let (sandbox, marked) = (stored_files(), format!("{STORED}/marks-1.elf"));
    let anywhere = |elf: &mut Vec<u8>, random: &mut Rng| mutate_bytes(elf, random);
    fuzz(&sandbox, &marked, &format!("init {marked} -o -"), 100, anywhere);
    // A leak makes aleak read the line tables too.
    sandbox.copy_in("programs/masked_and/masked_and_leaky.elf", "and.elf");
    sandbox.write("and.aleak.toml", FIRMWARE_POLICY);
    fuzz(&sandbox, "and.elf", &format!("verify and.elf {BRIEFLY}"), 30, anywhere);

    let elf = fs::read(sandbox.path(&marked)).unwrap();
    let starts: Vec<usize> = (0..elf.len()).filter(|&at| elf[at..].starts_with(b"aleak\0\0\0")).collect();
    let notes = starts[0] - 12..starts[starts.len() - 1] + 36;
    let in_notes = |elf: &mut Vec<u8>, random: &mut Rng| mutate_bytes(&mut elf[notes.clone()], random);
    fuzz(&sandbox, &marked, &format!("verify {marked} --cpu ibex --model value {BRIEFLY}"), 40, in_notes);
}

#[test]
fn reports_and_baselines() {
    let sandbox = stored_files();
    let suite = format!("{STORED}/suite-report-1.json");
    fuzz(&sandbox, &suite, &format!("merge {suite} --json again.json --junit again.xml"), 60, mutate_text);

    sandbox.copy_in("programs/masked_and/masked_and_leaky.elf", "and.elf");
    sandbox.write("and.aleak.toml", FIRMWARE_POLICY);
    for shard in 1..=2 {
        sandbox.run(&format!("verify and.elf --model transition --shard {shard}/2 --json {shard}.json"));
    }
    let formats = "--verbose --html again.html --sarif again.sarif --junit again.xml";
    fuzz(&sandbox, "1.json", &format!("merge 1.json 2.json {formats}"), 120, mutate_text);
    try_extreme_numbers(&sandbox, "1.json", &format!("merge 1.json 2.json {formats}"));

    sandbox.run("merge 1.json 2.json --baseline known.toml --accept known").assert_prints(0, &[]);
    fuzz(&sandbox, "known.toml", "merge 1.json 2.json --baseline known.toml", 30, mutate_text);
}
