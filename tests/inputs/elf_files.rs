//! ELF files as ordinary builds leave them: mangled names, compressed debug sections and optimised line tables.

use std::process::Command;

use serde_json::Value;

use crate::common::{Outcome, Sandbox};

pub const GCC: &str = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Wl,--no-warn-rwx-segments";
const CLANG: &str = "clang --target=thumbv7em-none-eabi -fuse-ld=lld";
pub const KEY: &str = "secret = [{ name = 'key', shares = ['key0', 'key1'] }]";

#[track_caller]
fn run(sandbox: &Sandbox, command: &str) {
    let mut words = command.split_whitespace();
    let mut program = Command::new(words.next().unwrap());
    let output = program.args(words).current_dir(sandbox.root()).output().expect("scripts/test installs it");
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Builds `t.elf`.
#[track_caller]
pub fn built(compiler: &str, file: &str, source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(file, format!("{source}\n"));
    run(&sandbox, &format!("{compiler} -g -nostdlib -Wl,-e,f {file} -o t.elf"));
    sandbox
}

/// `firmware` holds the keys of that table.
pub fn verify(sandbox: &Sandbox, firmware: &str, labels: &str) -> Outcome {
    let policy = format!("cpu = 'cortex-m4'\nmodel = 'value'\nfirmware = {{ {firmware} }}\n{labels}");
    sandbox.write("t.aleak.toml", policy);
    sandbox.verify("t.elf")
}

#[track_caller]
fn culprit(outcome: Outcome) -> Value {
    outcome.report().assert_verdict("leak").findings()[0]["cause"]["instruction"].clone()
}

const CPP: &str = r#"
#define APART __attribute__((noinline, used))
namespace aes { volatile unsigned key0, key1; }
namespace { volatile unsigned out; }
using namespace aes;
APART void refresh(unsigned) { out = key0; }
APART void refresh(char) { out = key0 ^ key1; }
namespace aes {
template <int N> struct Box { APART static void open() { out = N ? key0 ^ key1 : key0; } };
static inline unsigned join() { return key0 ^ key1; }
APART static void finish() { out = join(); }
extern "C" APART void exported() { out = key0 ^ key1; }
}
namespace des { APART void finish() { out = key0; } }
extern "C" void f() { Box<0>::open(); Box<1>::open(); aes::finish(); des::finish(); exported(); }
"#;

#[test]
fn cpp_names_are_written_and_shown_as_in_the_source() {
    for compiler in [GCC, CLANG] {
        let sandbox = built(&format!("{compiler} -O2 -fno-exceptions"), "t.cpp", CPP);
        let labels = "secret = [{ name = 'key', shares = ['aes::key0[31:0]', 'key1'] }]";
        let call = |name: &str| verify(&sandbox, &format!("call = '{name}'"), labels);
        for name in ["refresh(unsigned int)", "_Z7refreshj", "Box<0>::open", "des::finish"] {
            call(name).report().assert_verdict("secure");
        }
        assert_eq!(culprit(call("aes::Box<1>::open"))["function"], "aes::Box<1>::open");
        // Clang does not record the namespace of a C function.
        let exported = if compiler == GCC { "aes::exported" } else { "exported" };
        assert_eq!(culprit(call(exported))["function"], "exported");
        let inlined = culprit(call("aes::finish"));
        assert!(inlined["function"].as_str().unwrap().ends_with("join"), "{inlined}");
        assert_eq!(inlined["inlined_at"][0]["function"], "aes::finish");
        call("refresh").assert_refused(&["ambiguous", "`refresh(unsigned int)`", "`refresh(char)`"]);
        call("refresh(long)").assert_refused(&["did you mean `refresh("]);
        call("des::exported").assert_refused(&["no symbol `des::exported`"]);

        // A window takes every instance and every inlined copy, and no namesake.
        let within = |name: &str| verify(&sandbox, &format!("call = 'f', within = ['{name}']"), labels);
        for (name, line) in [("Box::open", "t.cpp:9"), ("aes::join", "t.cpp:10"), (exported, "t.cpp:12")] {
            within(name).report().assert_verdict("leak").assert_mentions("findings", line);
        }
        within("Box<0>::open").report().assert_verdict("secure");
        within("finish").assert_refused(&["ambiguous", "`aes::finish()`", "`des::finish()`"]);
    }
}

#[test]
fn a_method_called_main_does_not_start_the_window() {
    let source = r#"volatile unsigned key0, key1, out;
        struct Task { __attribute__((noinline)) static void main() { out = key0; } };
        extern "C" void f() { out = key0 ^ key1; out = 0; out = 0; Task::main(); for (;;) {} }"#;
    verify(&built(&format!("{GCC} -O1"), "t.cpp", source), "", KEY).report().assert_verdict("leak");
}

#[test]
fn rust_names_lose_their_hashes() {
    let source = r#"
        volatile unsigned a __asm__("_ZN2fw3aes4KEY017h0123456789abcdefE"), b __asm__("_RNvNtCs1234_2fw3aes4KEY1"), out;
        void g(void) __asm__("_ZN2fw3aes6Masked6unmask17hfedcba9876543210E");
        void g(void) { out = a ^ b; }
        void f(void) {}"#;
    let sandbox = built(&format!("{GCC} -O2"), "t.c", source);
    let labels = "secret = [{ name = 'key', shares = ['crate::aes::KEY0', 'KEY1'] }]";
    assert_eq!(
        culprit(verify(&sandbox, "call = 'Masked::unmask'", labels))["function"],
        "fw::aes::Masked::unmask"
    );
    let starter = sandbox.aleak(&["init", "t.elf", "--output", "-"]).stdout;
    assert!(starter.contains("fw::aes::KEY0") && starter.contains("fw::aes::Masked::unmask"), "{starter}");
}

const LINES: &str = "volatile unsigned key0, key1, out;
static inline unsigned join(void) { return key0 ^ key1; }

void f(void)
{
    out = key0;
    unsigned rounds = 2;
    for (unsigned i = 0; i < rounds; i++) {
        out = i;
    }
    // the shares meet
    out = join();
}
";

#[test]
fn compressed_debug_sections_give_the_same_findings() {
    let sandbox = built(&format!("{GCC} -O2"), "t.c", LINES);
    let findings = || {
        let mut findings = verify(&sandbox, "call = 'f', from = 't.c:12'", KEY).report().findings().to_vec();
        findings.iter_mut().for_each(|finding| finding["former_instruction"] = Value::Null);
        findings
    };
    let plain = findings();
    assert_eq!(plain[0]["cause"]["instruction"]["function"], "join");
    run(&sandbox, "cp t.elf plain.elf");
    for format in ["zlib", "zlib-gnu", "zstd"] {
        run(&sandbox, &format!("arm-none-eabi-objcopy --compress-debug-sections={format} plain.elf t.elf"));
        assert_ne!(
            sandbox.path("t.elf").metadata().unwrap().len(),
            sandbox.path("plain.elf").metadata().unwrap().len()
        );
        assert_eq!(findings(), plain, "{format}");
    }
}

#[test]
fn a_section_that_claims_a_huge_size_is_refused() {
    let sandbox = built(&format!("{GCC} -O2 -gz=zlib-gnu"), "t.c", LINES);
    let mut file = std::fs::read(sandbox.path("t.elf")).unwrap();
    let header = file.windows(4).position(|bytes| bytes == b"ZLIB").unwrap();
    file[header + 8] = 0xff;
    sandbox.write("t.elf", file);
    verify(&sandbox, "call = 'f'", KEY).assert_refused(&["t.elf", "limit of 1024 MiB"]);
}

#[test]
fn a_line_without_code_stands_for_the_next_of_its_function() {
    for compiler in [GCC, CLANG] {
        let sandbox = built(&format!("{compiler} -O2"), "t.c", LINES);
        let window = |points: &str| verify(&sandbox, &format!("call = 'f', {points}"), KEY);
        window("to = 't.c:7'").report().assert_verdict("secure");
        window("from = 't.c:8', to = 't.c:13'").report().assert_verdict("leak");
        let moved = window("from = 't.c:11'").report();
        moved.assert_verdict("leak").assert_mentions("assumptions", "no code of t.c:11, so line 12");
        // Between two functions, and past the last.
        window("to = 't.c:3'").assert_refused(&["no statement starts at t.c:3"]);
        window("to = 't.c:14'").assert_refused(&["no statement starts at t.c:14"]);
    }
}
