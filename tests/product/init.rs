//! `aleak init` writes a policy that runs as it is, and overwrites nothing.

use crate::common::{Compiler, Sandbox};
use crate::fixtures::project_text;

const VERILOG: &str = "
module gadget(input clk, rst_n, start, input [3:0] key_s0_i, key_s1_i, plain, rnd, output reg [3:0] q0, q1);
  always @(posedge clk)
    if (!rst_n) {q0, q1} <= 0;
    else if (start) {q0, q1} <= {key_s0_i ^ plain ^ rnd, key_s1_i ^ rnd};
endmodule";

const PROGRAM: &str = "
volatile unsigned key0, key1, masks[2], plain, cipher0, cipher1, rounds = 10;
int main(void) { cipher0 = key1 ^ masks[0] ^ plain; cipher0 ^= KEY; cipher1 = masks[0]; return 0; }";

#[track_caller]
fn assert_holds(policy: &str, entries: &[&str]) {
    for entry in entries {
        assert!(policy.contains(entry), "no {entry:?} in\n{policy}");
    }
}

#[test]
fn ports_become_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("gadget.v", VERILOG);
    sandbox.run("init gadget.v").assert_prints(0, &[]);
    let entries = [
        "[[secret]]\nname = \"key_i\"\nshares = [\"key_s0_i\", \"key_s1_i\"]",
        "[[mask]]\nat = \"rnd\"\nfresh = true",
        "[[public]]\nat = \"plain\"",
        "at = \"rst_n\"\nvalue = 1\ncycles = [1, \"end\"]",
        "[[output]]\nname = \"q\"\nshares = [\"q0\", \"q1\"]",
    ];
    assert_holds(&sandbox.read("gadget.aleak.toml"), &entries);
    sandbox.verify("gadget.v").report().assert_verdict("secure");
}

#[test]
fn the_policy_repeats_how_verilog_was_read() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rtl/top.v",
        "module top(input a0, a1, r, output c0, c1); half x(a0, r, c0), y(a1, r, c1); endmodule",
    );
    sandbox.write(
        "rtl/half.v",
        "`include \"gate.vh\"\nmodule half(input a, r, output c); assign c = `GATE; endmodule",
    );
    sandbox.write("headers/gate.vh", "`define GATE a `OPERATOR r\n");
    sandbox.run("init rtl/top.v rtl/half.v rtl/top.v -I headers -D OPERATOR=^").assert_prints(0, &[]);
    let keys = ["sources = [\"half.v\"]", "include = [\"../headers\"]", "define = [\"OPERATOR=^\"]"];
    assert_holds(&sandbox.read("rtl/top.aleak.toml"), &keys);
    sandbox.verify("rtl/top.v").report().assert_verdict("secure");
}

#[test]
fn an_input_that_cannot_be_guessed_is_a_secret_and_so_never_passes_unseen() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("netlists/dom_and/dom_and.json", "and.json");
    sandbox.run("init and.json").assert_prints(0, &[]);
    sandbox.verify("and.json").report().assert_verdict("leak");
}

#[test]
fn symbols_become_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", PROGRAM);
    sandbox.compile(Compiler::Gcc, "-O2 -DKEY=1 -e main main.c", "main.elf");
    sandbox.run("init main.elf").assert_prints(0, &[]);
    let entries = [
        "cpu = \"ibex\"",
        "[[secret]]\nname = \"key\"\nshares = [\"key0\", \"key1\"]",
        "[[mask]]\nat = \"masks\"",
        "[[output]]\nname = \"cipher\"",
        "rounds (4 bytes)",
    ];
    assert_holds(&sandbox.read("main.aleak.toml"), &entries);
    sandbox.verify("main.elf --model value").report().assert_verdict("secure");
    sandbox.compile(Compiler::Gcc, "-O2 -DKEY=key0^key1 -e main main.c", "main.elf");
    sandbox.verify("main.elf --model value").report().assert_verdict("leak");
}

#[test]
fn a_generator_is_fresh_and_its_seed_is_not() {
    let sandbox = Sandbox::new();
    let program = "volatile unsigned trngData, random_word, rng_seed; unsigned prng, rnd[4]; int main(void) { return 0; }";
    sandbox.write("main.c", program);
    sandbox.compile(Compiler::Gcc, "-g -e main main.c", "main.elf");
    sandbox.run("init main.elf").assert_prints(0, &[]);
    let policy = sandbox.read("main.aleak.toml");
    let is_fresh = |name| policy.contains(&format!("[[mask]]\nat = \"{name}\"\nfresh = true"));
    assert_eq!(
        ["trngData", "random_word", "rng_seed", "prng", "rnd"].map(is_fresh),
        [true, true, false, false, false]
    );
}

#[test]
fn either_all_files_are_new_or_none_is_written() {
    let sandbox = crate::fixtures::netlist();
    sandbox.run("init and.json --header").assert_refused(&["and.aleak.toml", "not overwritten"]);
    assert_eq!(sandbox.read("and.aleak.toml"), crate::fixtures::NETLIST_POLICY);
    assert!(!sandbox.path("aleak.h").exists());
    sandbox.run("init and.json -o - --header").assert_prints(0, &["[netlist]"]);
    assert_eq!(sandbox.read("aleak.h"), project_text("include/aleak.h"));
}
