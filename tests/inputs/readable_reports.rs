//! A report names the instruction, the table and the variable that its reader would look for.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::Sandbox;
use crate::elf_files::{GCC, KEY, built, verify};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

const LEFTOVERS: &str = "\
    .syntax unified; .thumb; .global f; .type f, %function; .type g, %function
f:  push {r4, r5, lr}
    ldr r0, =key
    ldr r4, [r0]
    ldr r5, [r0, #4]
    ldr r0, [r0, #8]
    nop; nop; nop
    bl g
    pop {r4, r5, pc}
g:  mvn r3, r4
    mvn r3, r5
    bx lr
    .data
key: .word 0
pin: .word 0
zero: .word 0";

#[test]
fn each_value_left_before_the_window_names_its_own_instruction() {
    let sandbox = built(GCC, "t.S", LEFTOVERS);
    let labels = "secret = [{ name = 'key', shares = ['key'] }, { name = 'pin', shares = ['pin'] }]";
    verify(&sandbox, "call = 'f', within = ['g']", labels).report().assert_mentions("findings", "t.S:4");
    let report = sandbox.verify("t.elf --all-causes").report();
    for (secret, line) in [("key", "t.S:4"), ("pin", "t.S:5")] {
        let finding = report.findings().iter().find(|it| it["secrets"][0] == secret).unwrap();
        assert!(text(&finding["cause"]["instruction"]["source"]).ends_with(line), "{finding}");
        assert!(text(&finding["notes"][0]).contains("before the window"), "{finding}");
    }
}

#[test]
fn a_label_in_a_register_is_left_by_no_instruction() {
    let sandbox = Sandbox::new();
    sandbox.assemble("t", ".globl _start; _start: nop; nop; nop; here: nop; nop; nop; open: mv t0, s2; ret");
    let firmware = "firmware = { call = '_start', start = 'here', from = 'open' }";
    sandbox.write("t.aleak.toml", format!("{firmware}\nsecret = [{{ name = 'key', shares = ['reg:s2'] }}]"));
    let report = sandbox.verify("t.elf --cpu ibex --model value").report();
    let finding = &report.assert_verdict("leak").findings()[0];
    assert!(
        finding["notes"].is_null() && finding["cause"]["values"][0]["instruction"].is_null(),
        "{finding}"
    );
}

#[test]
fn an_overwritten_leftover_names_both_instructions() {
    let source =
        LEFTOVERS.replace("ldr r5, [r0, #4]", "mov r5, r0").replace("mvn r3, r4", "ldr r4, [r5, #4]");
    let sandbox = built(GCC, "t.S", &source);
    verify(&sandbox, "call = 'f', within = ['g']", "secret = [{ name = 'k', shares = ['key', 'pin'] }]");
    let report = sandbox.verify("t.elf --model transition").report();
    let mut causes = report.findings().iter().map(|finding| &finding["cause"]);
    let cause = causes.find(|cause| cause["element"] == "register").unwrap();
    let sources =
        [&cause["values"][0], &cause["values"][1], cause].map(|at| text(&at["instruction"]["source"]));
    assert_eq!(sources.map(|source| source.rsplit(':').next().unwrap()), ["4", "10", "10"]);
}

#[test]
fn a_table_carries_its_own_symbol() {
    let mut entries: Vec<u32> = (0..256).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut entries);
    let list = |shift: u32| entries.iter().map(|entry| format!("{}u,", entry << shift)).collect::<String>();
    let source = format!(
        "unsigned first[256] = {{{}}}, rotated[256] = {{{}}}, computed[256], y; unsigned char k;
         void f(void) {{ y = first[k]; }}
         void g(void) {{ y = rotated[k]; }}
         void h(void) {{ for (int i = 0; i < 16; i++) computed[i] = first[i] * 3; y = computed[k & 15]; }}",
        list(0),
        list(8)
    );
    // This linker puts `__DATA_BEGIN__` at the first variable.
    let compiler = "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mno-relax -O2 -fno-toplevel-reorder";
    let sandbox = built(compiler, "t.c", &source);
    let names = ["first(", "rotated(", "computed#"];
    for (function, name) in ["f", "g", "h"].into_iter().zip(names) {
        let labels = "secret = [{ name = 'k', shares = ['k'] }]";
        sandbox.write("t.aleak.toml", format!("firmware = {{ call = '{function}' }}\n{labels}"));
        let findings = sandbox.verify("t.elf --cpu ibex --model value").report().json["findings"].to_string();
        assert_eq!(
            names.map(|other| findings.contains(other)),
            names.map(|other| other == name),
            "{findings}"
        );
        assert!(!findings.contains("__DATA_BEGIN__"), "{findings}");
    }
}

fn expression(sandbox: &Sandbox, signal: &str, cycle: u64) -> String {
    let outcome = sandbox.aleak(&["inspect", "d.v", signal, "--json", &format!("--cycle={cycle}")]);
    let json: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"));
    text(&json["bits"][0]["expression"]).to_owned()
}

#[test]
fn two_variables_never_print_under_one_name() {
    let sandbox = Sandbox::new();
    let ports = "input clk, input [3:0] a, input [1:0] p, q, output [1:0] sum, other";
    sandbox
        .write("d.v", format!("module d({ports}); assign sum = a[1:0] ^ a[3:2], other = p ^ q; endmodule"));
    let secrets = "{ name = 'a', shares = ['a[1:0]', 'a[3:2]'] },
        { name = 'b', shares = ['p', 'q'], cycles = [0, 0] }, { name = 'c', shares = ['p', 'q'], cycles = [1, 1] }";
    sandbox.write("d.aleak.toml", format!("netlist = {{ cycles = 2 }}\nsecret = [{secrets}]"));
    let wires = [("sum[0]", 0), ("a[0]", 0), ("a[2]", 0), ("p[0]", 0), ("p[0]", 1)];
    let names = wires.map(|(signal, cycle)| expression(&sandbox, signal, cycle));
    assert_eq!(names, ["a[0]", "a.share0[0]", "a[2]", "p[0]", "c.share0[0]"]);
}

#[test]
fn a_part_that_is_left_out_names_what_it_depends_on() {
    let sandbox = Sandbox::new();
    let body = "wire [15:0] b = a ^ a[14:0] & a[15:1], c = b ^ b[13:0] & b[15:2], d = c ^ c[12:0] & c[15:3],
        e = d ^ d[10:0] & d[15:5]; assign o = e[0] & e[1];";
    sandbox.write("d.v", format!("module d(input [15:0] a, output o); {body} endmodule"));
    sandbox.write("d.aleak.toml", "netlist = { cycles = 1 }\nsecret = [{ name = 'key', shares = ['a'] }]");
    let printed = expression(&sandbox, "o", 0);
    let parts: BTreeSet<&str> =
        printed.split("f_").skip(1).map(|rest| &rest[..rest.find(')').unwrap()]).collect();
    assert!(
        !printed.contains("(..)") && parts.len() > 1 && parts.iter().all(|part| part.contains("(key")),
        "{printed}"
    );
}

#[test]
fn a_run_that_stops_before_its_window_counts_no_checked_cycle() {
    let source = "volatile unsigned key0, key1, out; __attribute__((noinline)) void g(void) { out = key0; }
        void f(void) { if (key0 ^ key1) out = 1; else out = 2, out = 3, out = 4, out = 5, out = 6; g(); }";
    let sandbox = built(&format!("{GCC} -O0"), "t.c", source);
    assert_eq!(verify(&sandbox, "call = 'f', within = ['g']", KEY).report().checked_cycles(), 0);
    let printed = sandbox.aleak(&["verify", "t.elf"]).stdout;
    assert!(printed.contains(", before any cycle was checked") && !printed.contains(" of 0 "), "{printed}");
}
