//! A netlist is proved as its RTL is, whatever cells its XORs were built from.

use std::fs;

use crate::common::Sandbox;
use crate::{ROOT, decide, run_tool, with_sources};

const WITHOUT_XORS: &str = "abc -g NAND,NOR,AOI3,OAI3,AOI4,OAI4";

fn map(sandbox: &Sandbox, sources: &str, top: &str, mapper: &str) {
    let script = format!(
        "read_verilog {sources}; synth -flatten -noabc -top {top}; dffunmap; {mapper}; opt_clean; \
         select -assert-none t:$_XOR_ t:$_XNOR_; write_json {top}.json"
    );
    run_tool(sandbox, "yosys", ["-q", "-p", &script]);
}

#[test]
fn a_loop_of_dom_ands_and_xors_in_any_cells() {
    let sandbox = with_sources();
    let restructured = "abc -g NAND,NOR -script +strash;dc2;resub,-K,10,-N,2;refactor,-z;balance;dch;map";
    for mapper in
        [WITHOUT_XORS, "abc -g NAND", "abc -g NOR,MUX", "aigmap", "abc -lut 4", "abc -lut 6", restructured]
    {
        map(&sandbox, "dom_loop.v", "dom_loop", mapper);
        println!("{mapper}");
        assert_eq!(decide(&sandbox, "dom_loop.json").assert_verdict("secure").checked_cycles(), 10);
    }
}

#[test]
#[ignore = "too slow for every change"]
fn the_dom_aes_without_xor_cells() {
    let sandbox = Sandbox::new();
    let sources = format!("\"{ROOT}/netlists/dom_aes/*.v\" \"{ROOT}/netlists/dom_aes_sbox/*.v\"");
    map(&sandbox, &sources, "dom_aes", WITHOUT_XORS);
    let mut policy: toml::Table =
        fs::read_to_string(format!("{ROOT}/netlists/dom_aes/dom_aes.aleak.toml")).unwrap().parse().unwrap();
    policy["netlist"].as_table_mut().unwrap().remove("sources");
    sandbox.write("dom_aes.aleak.toml", policy.to_string());
    let report = decide(&sandbox, "dom_aes.json --model value");
    assert_eq!(report.assert_verdict("secure").output("cipher"), "69c4e0d86a7b0430d8cdb78070b4c55a");
}
