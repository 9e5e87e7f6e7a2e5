//! Shards and baselines speak of one design, and of a leak as large as it was.

use std::fs;

use serde_json::json;

use crate::common::Sandbox;
use crate::design::{SECRET, design, gated};

#[test]
fn a_fingerprint_covers_every_file_that_was_read() {
    let rom = "reg rom [0:1]; initial $readmemh(\"rom.hex\", rom);";
    let sandbox = design(&format!("`include \"cfg.vh\"\n{}", gated("", rom, "`ON")), "cycles = 32", SECRET);
    let files = [("cfg.vh", "`include \"deep/on.txt\""), ("deep/on.txt", "`define ON 0"), ("rom.hex", "0 0")];
    files.iter().for_each(|(name, text)| drop(sandbox.write(name, text)));
    sandbox.write("1.json", sandbox.verify("d.v --shard 1/2").stdout);
    let merge = || {
        sandbox.write("2.json", sandbox.verify("d.v --shard 2/2").stdout);
        sandbox.aleak(&["merge", "--json", "-", "1.json", "2.json"])
    };
    merge().report().assert_verdict("secure");
    for (name, text) in files {
        sandbox.write(name, format!("{text}\n"));
        merge().assert_refused(&["not from the same run"]);
        sandbox.write(name, text);
    }
}

/// `o` shows the bits of the secret that `second` lets through.
fn leak(sandbox: &Sandbox, second: &str) {
    let verilog = format!(
        "module m(input clk, input [63:0] a0, a1, output [63:0] o); reg [63:0] t0 = 0, t1 = 0; reg [3:0] n = 0;
         always @(posedge clk) begin n <= n + 1; t0 <= a0; t1 <= {second}; end assign o = t0 ^ t1; endmodule"
    );
    sandbox.write("d.v", verilog);
}

fn against(sandbox: &Sandbox, more: &str) -> (Option<i32>, serde_json::Value) {
    let outcome = sandbox.verify(&format!("d.v --model value --baseline known.toml {more}"));
    (outcome.status, serde_json::from_str::<serde_json::Value>(&outcome.stdout).unwrap()["baseline"].clone())
}

#[test]
fn a_baseline_accepts_a_leak_as_large_as_it_was() {
    let sandbox = design("", "cycles = 10", SECRET);
    leak(&sandbox, "n == 2 || n == 3 ? a1[49:0] : 0");
    assert_eq!(against(&sandbox, "--accept measured").0, Some(0));
    for (second, status) in
        [("n == 5 ? a1[0] : 0", 0), ("n == 2 ? a1[50:0] : 0", 1), ("n < 3 ? a1[0] : 0", 1), ("a1", 1)]
    {
        leak(&sandbox, second);
        let (found, baseline) = against(&sandbox, "");
        assert_eq!((found, baseline["grown"].is_array()), (Some(status), status == 1), "{second}");
    }
    assert_eq!([against(&sandbox, "--accept larger").0, against(&sandbox, "").0], [Some(0); 2]);
}

#[test]
fn an_entry_without_a_size_still_matches_and_is_asked_for_again() {
    let sandbox = design("", "cycles = 10", SECRET);
    leak(&sandbox, "n == 2 ? a1[0] : 0");
    // As release 0.1.0 wrote it.
    sandbox.write("known.toml", "version = 1\n\n[[accept]]\nid = \"e0b1bca1bd33\"\nreason = \"measured\"\n");
    let (status, baseline) = against(&sandbox, "");
    assert_eq!((status, &baseline["without_size"]), (Some(0), &json!(["e0b1bca1bd33"])));
    let text = sandbox.aleak(&["verify", "d.v", "--model=value", "--baseline=known.toml"]).stdout;
    assert!(text.contains("accept them again"), "{text}");
    assert!(against(&sandbox, "--accept again").1["without_size"].is_null());
    assert_eq!(fs::read_to_string(sandbox.path("known.toml")).unwrap().matches("\"measured\"").count(), 2);
    leak(&sandbox, "a1");
    assert_eq!(against(&sandbox, "").0, Some(1));
}
