//! Runs that are too long to search whole, higher orders, and searches that are cut short.

use serde_json::Value;

use super::results::verdict;
use super::*;

fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"))
}

/// The loop is slow but simple, and one leak lies behind it, where the opening does not reach.
#[test]
#[ignore = "takes a minute"]
fn a_long_run_is_repaired_to_its_end() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    let body = "lw t1, 0(t0)\nlw t2, 8(t0)\nli t1, 0\nli t2, 0\nli t3, 7700\n1: addi t3, t3, -1\nbnez t3, 1b\n\
        lw t1, 4(t0)\nlw t2, 12(t0)";
    sandbox.write("long.S", function(body));
    let outcome = IBEX.harden(&sandbox, "long.S", &["--model", "transition", "--json", "-"]);
    let json = json(&outcome);
    let lines: Vec<_> = json["changes"].as_array().unwrap().iter().map(|change| &change["line"]).collect();
    assert!(
        json["verdict"] == "secure" && lines.contains(&&4.into()) && lines.contains(&&11.into()),
        "{outcome}"
    );
    assert!(json["report"]["cycles"].as_u64().unwrap() > 60_000, "{outcome}");
}

const THREE_SHARES: &str = "secret = [{ name = 'a', shares = ['a[31:0]', 'a+4[31:0]', 'a+8[31:0]'] }]
    mask = [{ at = 'r' }]\n[firmware]\ncall = 'masked_and'";

#[test]
fn a_refresh_of_three_shares_is_hardened_at_order_2() {
    let sandbox = sandbox();
    sandbox.write("and.aleak.toml", THREE_SHARES);
    let source = "unsigned a[3], c[3], r[2];\n#define KEEP(x) __asm__ volatile(\"\" : \"+r\"(x))
        void masked_and(void) { unsigned last = a[2] ^ r[0]; KEEP(last);
            c[0] = a[0] ^ r[0], c[1] = a[1] ^ r[1], c[2] = last ^ r[1]; }";
    sandbox.write("refresh.c", source);
    shell(&sandbox, &format!("{} -O2 -S refresh.c", M3.compiler));
    assert_eq!(verdict(&sandbox, M3, "refresh.s", "robust"), "secure");
    assert_eq!(verdict(&sandbox, M3, "refresh.s", "robust --order 2"), "leak");
    let outcome = M3.harden(&sandbox, "refresh.s", &["--order", "2", "--returns-nothing", "--only-add"]);
    assert!(outcome.status == Some(0) && outcome.stdout.contains("order 2"), "{outcome}");
    assert_eq!(verdict(&sandbox, M3, "fixed.S", "robust --order 2"), "secure");
}

#[test]
fn two_shares_are_too_few_for_order_2() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox.write("two.S", function("lw t1, 0(t0)\nli t1, 0\nlw t2, 48(t0)\nlw t1, 8(t0)"));
    let outcome = IBEX.harden(&sandbox, "two.S", &["--model", "value", "--order", "2"]);
    let said = ["flawed at order 2", "line 3 (`lw t1, 0(t0)`)", "line 6 (`lw t1, 8(t0)`)", "D + 1 shares"];
    assert!(outcome.status == Some(1) && said.iter().all(|it| outcome.stdout.contains(it)), "{outcome}");
    assert!(!sandbox.path("fixed.S").exists());
}

/// `stop` runs in the build that follows the first with additions, which leaves a leak.
fn cut_short(sandbox: &Sandbox, stop: &str, more: &[&str]) -> Outcome {
    let build = format!(
        "if [ -e tried ]; then rm tried; {stop}; elif grep -q 'aleak: clears' {{source}}; then touch tried; fi; {}",
        IBEX.build()
    );
    IBEX.harden(sandbox, "riscv.S", &[&["--only-add", "--build", &build], more].concat())
}

#[test]
fn ctrl_c_keeps_the_best_result_apart_and_says_what_still_leaks() {
    let sandbox = sandbox();
    sandbox.write("fixed.S", "precious");
    sandbox.write("fixed.partial.S", "earlier");
    // A terminal signals the build too, which then fails.
    let outcome = cut_short(&sandbox, "kill -INT $PPID; sleep 0.3; exit 130", &["--json", "outcome.json"]);
    let said = ["interrupted", "is in fixed.partial2.S", "It is not proved", "It still leaks", " leaked on "];
    assert!(outcome.status == Some(3) && said.iter().all(|it| outcome.stdout.contains(it)), "{outcome}");
    assert_eq!([read(&sandbox, "fixed.S"), read(&sandbox, "fixed.partial.S")], ["precious", "earlier"]);
    let partial = read(&sandbox, "fixed.partial2.S");
    assert!(partial.starts_with("/* aleak: NOT PROVED") && partial.contains("aleak: clears"), "{partial}");
    assert_eq!(verdict(&sandbox, IBEX, "fixed.partial2.S", "robust"), "leak");
    let json: Value = serde_json::from_str(&read(&sandbox, "outcome.json")).unwrap();
    assert!(
        json["partial"]["file"] == "fixed.partial2.S" && json["partial"]["leaks"][0]["line"].is_u64(),
        "{json}"
    );
}

#[test]
fn a_time_out_names_the_whole_limit_and_leaves_no_output() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox.write("two.S", function("lw t1, 0(t0)\nlw t2, 8(t0)"));
    let build = format!("grep -q 'aleak: clears' {{source}} && sleep 2; {}", IBEX.build());
    let outcome = IBEX.harden(&sandbox, "two.S", &["--timeout", "2", "--build", &build]);
    assert!(outcome.status == Some(3) && outcome.stdout.contains("time limit of 2 seconds"), "{outcome}");
    assert!(!sandbox.path("fixed.S").exists());
}
