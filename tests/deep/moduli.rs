//! Shares modulo the primes of ML-KEM and ML-DSA, at their full width.

use crate::common::{Report, Sandbox};
use crate::firmware::{GENERATOR, build};
use crate::{ROOT, decide, with_sources};

/// `hidden_sum.c`, whose `MASK` is a C expression.
fn hidden_sum(q: u32, flags: &str) -> Sandbox {
    let labels = format!(
        "model = 'value'
        secret = [{{ name = 'x', shares = ['x0', 'x1'], sharing = 'arithmetic', modulus = {q}, value = 1234 }}]
        output = [{{ name = 'y', shares = ['x0', 'x1'], sharing = 'arithmetic', modulus = {q} }}]\n{}",
        GENERATOR.replace("[{", &format!("[{{ at = 'mask', modulus = {q} }}, {{"))
    );
    build(&format!("-O2 -DQ={q} {flags} hidden_sum.c"), &[], &labels)
}

/// The first finding's witness, whose secrets are numbers below `q`.
fn witness(report: &Report, q: u32) -> &serde_json::Value {
    let witness = &report.assert_verdict("leak").findings()[0]["witness"];
    let numbers = [0, 1].map(|side| witness["numbers"][side]["x"].as_str().unwrap().parse::<u32>().unwrap());
    assert!(numbers[0] != numbers[1] && numbers.iter().all(|&number| number < q), "{report}");
    witness
}

#[test]
fn a_ranged_mask_hides_a_sum_and_what_is_computed_from_it() {
    for (q, flags) in [(8380417, ""), (3329, "-DSCALED")] {
        let report = decide(&hidden_sum(q, &format!("-DMASK=mask {flags}")), "run.elf");
        assert_eq!(report.assert_verdict("secure").json["numbers"]["y"], "1234");
    }
}

/// The last mask alone hides the sum, whatever the first share has been through.
#[test]
fn a_share_with_a_long_past() {
    let sandbox = hidden_sum(8380417, "-DMASK=mask -DREFRESHES=5");
    decide(&sandbox, "run.elf").assert_verdict("secure");
}

#[test]
fn flawed_masks_leak() {
    for (q, flags) in
        [(8380417, "-DMASK=mask -DUNREDUCED"), (3329, "-DMASK=reduce_once(RNG&4095)"), (3329, "-DMASK=x0")]
    {
        witness(&hidden_sum(q, flags).verify("run.elf --fail-fast").report(), q);
    }
}

/// 2,285 of the 3,329 remainders of a 16-bit number come once more than the others. So the mask lies 0.0109 from uniform,
/// and two secrets lie up to 1,044 / 65,536 = 0.0159 apart.
#[test]
fn a_remainder_is_a_faint_leak_that_a_tolerance_lets_pass() {
    let sandbox = hidden_sum(3329, "-DMASK=(RNG&0xffff)%Q");
    let report = sandbox.verify("run.elf --fail-fast").report();
    let distance = witness(&report, 3329)["distance"].as_f64().unwrap();
    assert!(0.0 < distance && distance <= 1044.0 / 65536.0, "{report}");
    let report = decide(&sandbox, "run.elf --tolerance 2^-5");
    assert_eq!(report.assert_verdict("secure").json["tolerance"], "2^-5");
}

/// The remainders below `2^bits % q` come once more than the others, and a secret can move all of those or all the others.
fn check_wide_remainder(q: u32, bits: u32) {
    let sandbox = hidden_sum(q, &format!("-DMASK=(RNG>>{})%Q", 32 - bits));
    let frequent = ((1u64 << bits) % u64::from(q)) as u32;
    let widest = f64::from(frequent.min(q - frequent)) / 2f64.powi(bits as i32);
    let report = sandbox.verify("run.elf --fail-fast").report();
    let distance = witness(&report, q)["distance"].as_f64().unwrap();
    assert!(0.0 < distance && distance <= widest * 1.000001, "{widest}\n{report}");
    let report = decide(&sandbox, &format!("run.elf --tolerance 2^{}", widest.log2().ceil() + 2.0));
    assert!(report.assert_verdict("secure").json["stats"]["narrowed_at_blocks"].is_u64(), "{report}");
}

#[test]
fn a_remainder_of_a_wide_word() {
    check_wide_remainder(3329, 25);
}

#[test]
#[ignore = "counts all values of 32 bits four times"]
fn a_remainder_of_a_whole_word() {
    [3329, 8380417].into_iter().for_each(|q| check_wide_remainder(q, 32));
}

/// One word too many makes the masks 0 and 0 more likely, by one in 3 * 3329^2.
#[test]
fn a_quotient_and_a_remainder_are_two_masks() {
    let labels = format!(
        "model = 'value'\n{GENERATOR}
        secret = [{{ name = 'x', shares = ['x0', 'x1'], sharing = 'arithmetic', modulus = 3329, width = 32 }}]"
    );
    decide(&build("-O2 -DLAST=3*Q*Q-1 two_masks.c", &[], &labels), "run.elf").assert_verdict("secure");
    let report = build("-O2 -DLAST=3*Q*Q two_masks.c", &[], &labels).verify("run.elf --fail-fast").report();
    let distance = report.assert_verdict("leak").findings()[0]["witness"]["distance"].as_f64().unwrap();
    assert!(0.0 < distance && distance <= 1.0 / (3.0 * 3329.0 * 3329.0), "{report}");
}

#[test]
fn the_overflow_flag_does_not_gather_the_shares() {
    let sandbox = build(&format!("-O2 -I{ROOT}/include montgomery.c"), &[], "");
    let report = decide(&sandbox, "run.elf --model value --probe bit");
    assert_eq!(report.assert_verdict("secure").json["numbers"]["y"], "[5, 10, 15, 20]");
}

/// Shares of different numbers are independent. The product of one number's two shares is 0 less often if that number is 0.
#[test]
fn shares_may_meet_if_they_belong_to_different_numbers() {
    for (first, second) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let sandbox = Sandbox::new();
        let design = format!(
            "module meet (input clk, input [5:0] a0, a1, output reg [5:0] y);
              always @(posedge clk) y <= a0[3 * {first} +: 3] * a1[3 * {second} +: 3];
            endmodule"
        );
        sandbox.write("meet.v", design);
        sandbox.write(
            "meet.aleak.toml",
            "[netlist]\ninitial = 0\n[[secret]]\nname = 'x'\nshares = ['a0', 'a1']
            sharing = 'arithmetic'\nmodulus = 5\nwidth = 3",
        );
        let report = decide(&sandbox, "meet.v");
        report.assert_verdict(if first == second { "leak" } else { "secure" });
        assert!(first == second || report.json["stats"].get("share_wise_by_number").is_some(), "{report}");
    }
}

const REFRESH: &str = "
    module refresh (input clk, input [7:0] a0, a1, r, output reg [7:0] b0, b1);
      wire [8:0] sum = a0 + r, difference = a1 - r;
      always @(posedge clk) begin
        b0 <= sum >= 251 ? sum - 251 : sum;
        b1 <= difference[8] ? difference + 251 : difference;
      end
    endmodule";

fn refresh(secret_keys: &str, mask_keys: &str, output_keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("refresh.v", REFRESH);
    let policy = format!(
        "[netlist]\ninitial = 0\n[[secret]]\nname = 'x'\nshares = ['a0', 'a1']\n{secret_keys}\n[[mask]]\nat = 'r'\n{mask_keys}
        [[output]]\nname = 'y'\nshares = ['b0', 'b1']\nsharing = 'arithmetic'\nmodulus = 251\n{output_keys}"
    );
    sandbox.write("refresh.aleak.toml", policy);
    sandbox
}

const SHARED: &str = "sharing = 'arithmetic'\nmodulus = 251\nvalue = 200";

#[test]
fn an_output_is_uniform_and_may_be_declassified() {
    decide(&refresh(SHARED, "modulus = 251", "expect = 200\nuniform = true"), "refresh.v")
        .assert_verdict("secure");
    decide(&refresh(SHARED, "modulus = 251", "declassify = 1"), "refresh.v --model value")
        .assert_verdict("secure");
    // A mask beyond the range breaks the sum.
    refresh(SHARED, "", "declassify = 1").verify("refresh.v").assert_refused(&["depends on masks"]);
}

#[test]
fn a_wrong_range_is_refused() {
    let arithmetic = |keys: &str| format!("sharing = 'arithmetic'\n{keys}");
    for (keys, fragment) in [
        (arithmetic("modulus = 251\nvalue = 251"), "the value is 251, outside the range 0 to 250"),
        (arithmetic("modulus = 251\nsigned = true\nvalue = 126"), "outside the range -125 to 125"),
        (arithmetic("modulus = 3329"), "modulo 3329 needs 12 bits, and has only 8"),
        (arithmetic("modulus = 5\nwidth = 3"), "8 bits do not divide into numbers of `width = 3`"),
        (arithmetic("modulus = 1"), "a whole number from 2 on"),
        (arithmetic("signed = true"), "only with `modulus`"),
        ("modulus = 251".into(), "say how the shares combine"),
    ] {
        refresh(&keys, "modulus = 251", "").verify("refresh.v").assert_refused(&[fragment]);
    }
    refresh(SHARED, "modulus = 251", "").verify("refresh.v --tolerance 0.1").assert_refused(&["2^-N"]);
}

#[test]
fn an_output_follows_the_number_that_a_caller_assigns() {
    let sandbox = refresh(SHARED, "modulus = 251", "");
    let simulation = aleak::Simulation::open(&sandbox.path("refresh.v"), &aleak::Options::default()).unwrap();
    let assignment = [("x".to_owned(), vec![17]), ("a0".to_owned(), vec![250])].into();
    assert_eq!(simulation.outputs().unwrap().value_under("y", &assignment).unwrap(), [17]);
}

#[test]
fn a_replay_that_stores_other_expressions_loses_no_probe() {
    with_sources().verify("replay.v --order 2 --probe word --model value").report().assert_verdict("leak");
}
