//! Bad input gets status 2 and a message that names the file, the place and the cause.

use std::fs;

use crate::common::{Module, Sandbox};
use crate::fixtures::{FIRMWARE_POLICY, NETLIST_POLICY, edited, firmware, netlist};

/// What to replace, by what, and what the message must then hold.
type Mistake = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const IN_NETLIST_POLICIES: &[Mistake] = &[
    ("[netlist]", "[netlist", &["toml:2", "not valid TOML", "`[netlist`"]),
    ("cycles = 2", "cycles =\u{a0}2", &["toml:3", "U+00A0"]),
    ("\"r\"", "“r”", &["toml:13", "U+201C"]),
    ("version = 1", "version = 2", &["toml:1", "version 1, not version 2"]),
    ("version = 1", "modle = \"value\"", &["toml:1", "unknown key `modle`", "did you mean `model`"]),
    ("version = 1", "model = \"robst\"", &["toml:1", "`robst`", "did you mean `robust`"]),
    ("version = 1", "order = 0", &["toml:1", "`order`", "1 or more"]),
    ("version = 1", "json = \"out.json\"", &["toml:1", "cannot name a file to write"]),
    ("version = 1", "build = \"make\"", &["toml:1", "cannot name a command"]),
    ("version = 1", "cpu = \"ibex\"", &["and.json", "not an ELF file"]),
    ("version = 1", "probes = { exclude = [\"nothing\"] }", &["`nothing`"]),
    ("version = 1", "probes = ['a', 'b']", &["toml:1", "`probes`: expected a table, found a list of 2"]),
    ("version = 1", "no_stability = 'yes'", &["toml:1", "expected true or false, found 'yes'"]),
    ("version = 1", "max_memory = '1G'\nmax-memory = '2G'", &["`max_memory`", "given twice"]),
    ("version = 1", "seed = 0x1_0000_0000_0000_0000", &["toml:1", "0x1_0000_0000_0000_0000 is out of range"]),
    ("cycles = 2", "check = [0, 1, 1]", &["toml:3", "[first, last]", "a list of 3"]),
    ("cycles = 2", "until = { from = 1 }", &["toml:3", "`until` needs `at`"]),
    ("\"a[0]\"", "{ at = 'a[0]', rotat = 1 }", &["toml:6", "unknown key `rotat`", "did you mean `rotate`"]),
    ("cycles = 2", "cycles = 2\nmodel = \"value\"", &["toml:4", "belongs at the top"]),
    ("cycles = 2", "cycles = \"two\"", &["toml:3", "a whole number", "\"two\""]),
    ("cycles = 2", "initial = 2", &["toml:3", "does not fit"]),
    ("cycles = 2", "cycles = 2\ncheck = [1, 2]", &["toml:4", "only the cycles 0 to 1"]),
    ("[netlist]\ncycles = 2", "[firmware]", &["toml:2", "is for firmware"]),
    ("[[mask]]", "[[masks]]", &["toml:12", "did you mean `mask`"]),
    ("shares", "shars", &["toml:6", "unknown key `shars` in [[secret]]", "did you mean `shares`"]),
    ("name = \"b\"", "", &["toml:8", "[[secret]] needs `name`"]),
    ("name = \"b\"", "name = \"a\"", &["toml:8", "already a secret named `a`", "toml:4"]),
    ("at = \"r\"", "at = \"R\"", &["toml:13", "`R`", "did you mean `r`"]),
    ("\"a[1]\"", "\"a[2]\"", &["toml:6", "a[2]"]),
    ("\"a[1]\"", "\"a[1\"", &["toml:6", "`a[1` is not a place"]),
    ("[[mask]]\nat = \"r\"", "", &["unlabelled inputs: `r`"]),
    ("\"a[0]\", \"a[1]\"", "\"a[0]\"", &["unlabelled inputs", "`a[1]`"]),
    ("\"b[0]\"", "\"a[0]\"", &["toml:8", "`b` overlaps `a`", "toml:4", "`a[0]`"]),
    ("\"a[0]\", \"a[1]\"", "\"a\", \"r\"", &["toml:4", "unequal widths: 2, 1 bits"]),
    ("at = \"r\"", "at = [\"r\", \"clk\"]", &["toml:13", "`clk`", "the clock"]),
    ("at = \"r\"", "at = \"r\"\ncycles = [1, 0]", &["toml:14", "before the first"]),
    ("value = 1", "value = 2", &["toml:7", "does not fit"]),
    ("value = 1", "value = 1\nbytes = \"01\"", &["toml:8", "not both"]),
    ("value = 1", "sharing = \"arithmetic\"\nmodulus = 3329\nwidth = 8", &["toml:9", "needs 12 bits"]),
    ("expect = \"01\"", "expect = \"00\"", &["toml:14", "`c` is 01", "says 00"]),
    ("expect = \"01\"", "cycle = 2", &["toml:14", "cycle 2", "the last cycle is 1"]),
];

#[rustfmt::skip]
const IN_FIRMWARE_POLICIES: &[Mistake] = &[
    ("\"masked_and\"", "\"maskd_and\"", &["toml:4", "and.elf", "`maskd_and`", "did you mean `masked_and`"]),
    ("at = \"mask\"", "at = \"masks\"", &["toml:14", "`masks`", "did you mean `mask`"]),
    ("at = \"mask\"", "at = \"reg:a8\"", &["toml:14", "no such register", "did you mean"]),
    ("at = \"mask\"", "at = \"0x40000000\"", &["toml:14", "add a range"]),
    ("at = \"mask\"", "at = \"mask[0:7]\"", &["toml:14", "[high:low]"]),
    ("at = \"mask\"", "at = \"mask\"\ncycles = [0, 1]", &["toml:15", "for netlists"]),
    ("at = \"mask\"", "at = \"b+7[0]\"", &["toml:13", "overlaps `b`", "toml:9"]),
    ("a+4[31:0]", "a+4[15:0]", &["toml:5", "unequal widths: 32, 16 bits"]),
    ("78563412", "785634", &["toml:8", "3 bytes", "takes 4"]),
    ("78563412", "7856341g", &["toml:8", "`g` is not a hex digit"]),
    ("call =", "cal =", &["toml:4", "did you mean `call`"]),
    ("call = \"masked_and\"", "args = [1]", &["toml:4", "needs `call`"]),
    ("[firmware]", "[firmware]\nto = \"masked_adn.c:12\"", &["toml:4", "did you mean `masked_and.c`"]),
    ("[firmware]", "[firmware]\nfrom = 0x40", &["toml:4", "`0x40`", "never reached"]),
];

fn assert_each_is_refused(sandbox: &Sandbox, input: &str, policy: &str, mistakes: &[Mistake]) {
    sandbox.verify(input).report().assert_verdict("secure");
    for (right, wrong, fragments) in mistakes {
        sandbox.write("and.aleak.toml", edited(policy, right, wrong));
        let outcome = sandbox.verify(input);
        outcome.assert_refused(&[&["and.aleak.toml"], *fragments].concat());
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn mistakes_in_a_netlists_policy() {
    assert_each_is_refused(&netlist(), "and.json", NETLIST_POLICY, IN_NETLIST_POLICIES);
}

#[test]
fn mistakes_in_a_programs_policy() {
    assert_each_is_refused(&firmware(), "and.elf", FIRMWARE_POLICY, IN_FIRMWARE_POLICIES);
}

#[test]
fn a_wrong_top_module_or_clock() {
    let sandbox = netlist();
    for (key, hint) in
        [("top = \"dom_adn\"", "did you mean `dom_and`"), ("clock = \"ckl\"", "did you mean `clk`")]
    {
        sandbox.write("and.aleak.toml", edited(NETLIST_POLICY, "[netlist]", &format!("[netlist]\n{key}")));
        sandbox.verify("and.json").assert_refused(&["and.json", hint]);
    }
}

#[test]
fn broken_netlists() {
    let sandbox = netlist();
    let sound = sandbox.read("and.json");
    let first_lines = sound.lines().take(20).collect::<Vec<_>>().join("\n");
    for (json, fragments) in [
        (first_lines, &["broken JSON", "line 20"][..]),
        (String::new(), &["broken JSON"]),
        ("{\"verdict\": \"secure\"}".into(), &["not a netlist", "`modules`"]),
        (
            edited(&sound, "\"type\": \"$xor\"", "\"type\": \"$xro\""),
            &["`$xro`", "dom_and.v:", "unknown cell type"],
        ),
        (edited(&sound, "\"type\": \"$and\"", "\"type\": \"AND2_X1\""), &["`AND2_X1`", "--cells nangate45"]),
    ] {
        sandbox.write("and.json", json);
        sandbox.verify("and.json").assert_refused(&[&["and.json"], fragments].concat());
    }
}

fn assert_module_is_refused(module: &Module, fragments: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("top.json", module.to_json());
    sandbox.write("top.aleak.toml", "netlist.cycles = 2\nsecret = { name = 'a', shares = 'a' }");
    sandbox.verify("top.json").assert_refused(&[&["top.json"], fragments].concat());
}

#[test]
fn a_combinational_loop() {
    let mut module = Module::default();
    let (a, back) = (module.input("a", 1)[0], module.nets(1)[0]);
    let forth = module.gate("$_AND_", &[a, back]);
    module.gate_into("$_NOT_", &[forth], back);
    module.name("back", &[back]);
    module.output("forth", &[forth]);
    assert_module_is_refused(&module, &["loop", "`back`", "`forth`"]);
}

#[test]
fn several_clocks() {
    let mut module = Module::default();
    let a = module.input("a", 1);
    for name in ["fast", "slow"] {
        let clock = module.input(name, 1)[0];
        let stored = module.register(clock, &a);
        module.output(&format!("by_{name}"), &stored);
    }
    assert_module_is_refused(&module, &["several clocks", "`fast`", "`slow`"]);
}

#[test]
fn broken_and_foreign_programs() {
    const MACHINE_OFFSET: usize = 18;
    const INTEL_386: u8 = 3;
    let sandbox = firmware();
    let sound = fs::read(sandbox.path("and.elf")).unwrap();
    let mut foreign = sound.clone();
    foreign[MACHINE_OFFSET] = INTEL_386;
    for (bytes, cause) in [
        (&sound[..sound.len() / 2], "damaged or cut short"),
        (&sound[..4], "damaged or cut short"),
        (&[], "not an ELF file"),
        (b":020000040800F2\n", "not an ELF file"),
        (&foreign, "I386"),
    ] {
        sandbox.write("and.elf", bytes);
        sandbox.verify("and.elf").assert_refused(&["and.elf", cause]);
    }
    sandbox.copy_in("programs/aes/aes_thumb.elf", "and.elf");
    sandbox.verify("and.elf").assert_refused(&["and.elf", "Armv7-M", "`ibex` runs RV32"]);
}

#[test]
fn bad_usage() {
    let sandbox = netlist();
    sandbox.copy_in("programs/masked_and/masked_and.elf", "and.elf");
    sandbox.copy_in("programs/masked_and/masked_and.aleak.toml", "elf.toml");
    sandbox.copy_in("netlists/dom_and/dom_and.json", "lone.json");
    for (arguments, fragments) in [
        ("verfy and.json", &["'verify'"][..]),
        ("verify missing.json", &["missing.json", "No such file"]),
        ("verify .", &["not a regular file"]),
        ("verify and.aleak.toml", &["--policy"]),
        ("verify lone.json", &["lone.aleak.toml", "aleak init lone.json"]),
        ("verify and.json --policy missing.toml", &["missing.toml", "No such file"]),
        ("verify and.json --policy and.elf", &["and.elf", "not text"]),
        ("verify and.json --model glich", &["did you mean `glitch`"]),
        ("verify and.json --transition xor", &["only with --model transition"]),
        ("verify and.json --timeout soon", &["`soon` is not a time"]),
        ("verify and.json --max-memory 2X", &["`2X` is not a size"]),
        ("verify and.json --shard 0/2", &["from 1 to N"]),
        ("verify and.json --cpu ibex", &["and.json", "not an ELF file"]),
        ("verify and.json --netlist lone.json", &["only with --cpu"]),
        ("verify and.json --liberty missing.lib", &["missing.lib", "No such file"]),
        ("verify and.json --json no/report.json", &["no/report.json", "folder does not exist"]),
        ("verify and.json --json and.aleak.toml", &["is an input of this run"]),
        ("verify and.elf --policy elf.toml", &["and.elf", "--cpu"]),
        ("verify and.elf --policy elf.toml --cpu ibx", &["did you mean `ibex`"]),
        ("merge and.json", &["and.json", "not a report"]),
    ] {
        sandbox.run(arguments).assert_refused(fragments);
    }
    assert_eq!(sandbox.read("and.aleak.toml"), NETLIST_POLICY);
}
