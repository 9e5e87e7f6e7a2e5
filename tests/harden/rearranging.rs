//! Instructions are moved and registers renamed before anything is added, but never so that a result changes.

use super::results::{behaviour, check};
use super::*;

/// The instructions of a text, without their comments.
fn instructions(text: &str) -> Vec<&str> {
    let code = text.lines().map(|line| line.split(['/', ';', '#']).next().unwrap().trim());
    code.filter(|code| !code.is_empty()).collect()
}

fn hardened(body: &str) -> (String, String) {
    let (sandbox, source) = (sandbox(), function(&format!("{body}\nli a0, 0")));
    expect_nothing(&sandbox);
    sandbox.write("own.S", &source);
    (check(&sandbox, IBEX, "own.S", "transition", &[]), source)
}

#[track_caller]
fn assert_in_order(text: &str, wanted: &[&str]) {
    let found: Vec<&str> = instructions(text).into_iter().filter(|code| wanted.contains(code)).collect();
    assert_eq!(found, wanted, "{text}");
}

#[test]
fn a_share_gets_another_register() {
    let (fixed, source) =
        hardened("lw t1, 0(t0)\nlw t2, 48(t0)\nlw t1, 8(t0) # the other share\nsw t1, 32(t0)\nlw t2, 52(t0)");
    assert_eq!(instructions(&fixed).len(), instructions(&source).len(), "{fixed}");
    let renamed = fixed.lines().find(|line| line.contains(" 8(t0)") && line.contains("renames t1 to"));
    assert!(renamed.is_some_and(|line| line.ends_with("# the other share")), "{fixed}");
}

const THREE_LOADS: &str =
    "lw t1, 0(t0)\nlw t2, 8(t0)\nlw t3, 48(t0) # public\nlw t4, 52(t0)\nli t1, 0\nli t2, 0";

#[test]
fn an_independent_load_goes_between_two_shares() {
    let (fixed, source) = hardened(THREE_LOADS);
    assert_in_order(&fixed, &["lw t1, 0(t0)", "lw t3, 48(t0)", "lw t2, 8(t0)"]);
    assert!(fixed.lines().any(|line| line.starts_with("\tlw t3") && line.ends_with("# public")), "{fixed}");
    let [mut after, mut before] = [&fixed, &source].map(|text| instructions(text));
    after.sort_unstable();
    before.sort_unstable();
    assert_eq!(after, before);
}

#[test]
fn a_read_of_a_device_keeps_its_place_among_the_loads() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox
        .write("and.aleak.toml", read(&sandbox, "and.aleak.toml") + "[[mask]]\nat = 'r[31:0]'\nfresh = true");
    sandbox.write("own.S", function(THREE_LOADS));
    let outcome = IBEX.harden(&sandbox, "own.S", &["--model", "transition"]);
    assert_eq!(outcome.status, Some(0), "{outcome}");
    assert_in_order(&read(&sandbox, "fixed.S"), &["lw t2, 8(t0)", "lw t3, 48(t0)", "lw t4, 52(t0)"]);
}

/// The last load would close the leak if it could go before the second. Only another `mode` shows that it cannot.
#[test]
fn no_load_passes_a_label_or_a_store_through_another_pointer() {
    let shares = "lw t1, 0(t0)\nlw t2, 8(t0)";
    let aliased = format!("lw t5, mode\nandi t5, t5, 4\nadd t5, t5, t0\nnop\n{shares}\nsw t2, 40(t5)");
    let labelled = format!("lw t5, mode\nli t3, 5\nbnez t5, .Lon\n{shares}\n.Lon:");
    for start in [aliased, labelled] {
        let (fixed, _) = hardened(&format!("{start}\nlw t3, 44(t0)\nsw t3, 32(t0)\nli t1, 0\nli t2, 0"));
        assert_in_order(&fixed, &["lw t2, 8(t0)", "lw t3, 44(t0)"]);
    }
}

/// Thumb code that copies shares, and computes with flags beside them. `mode` makes `r5` alias other words.
fn random_thumb(random: &mut fastrand::Rng) -> String {
    let mut lines = vec![
        ".syntax unified\n.thumb\n.globl masked_and\n.thumb_func\nmasked_and: push {r4-r7}\nldr r4, =a"
            .to_owned(),
        "ldr r6, [r4, #56]\nand r5, r6, #4\nadd r5, r4\nldr r7, [r4, #48]\nldr r2, [r4]\ncmp r6, #3"
            .to_owned(),
    ];
    lines.extend((0..14).map(|_| {
        let ([share, base], offset) = ([random.u8(2..=3), random.u8(4..=5)], 4 * random.u8(..3));
        match random.u8(..7) {
            0 | 1 => format!("ldr r2, [r4, #{}]", offset & 8),
            2 => format!("ldr r3, [r4, #8]\neor r3, r3, r7\nstr r3, [r{base}, #{}]", 32 + offset),
            3 => format!("ldr r{share}, [r4]\nstr r{share}, [r{base}, #{}]", 32 + offset),
            4 => format!("ldr r7, [r{base}, #{}]", 16 + offset),
            5 => format!("adcs r6, r6, r7\nstr r6, [r{base}, #{}]", 16 + offset),
            _ => "subs r7, r7, r6".to_owned(),
        }
    }));
    lines.join("\n") + "\nstr r2, [r4, #32]\nadc r0, r6, r7\npop {r4-r7}\nbx lr\n#include \"data.h\"\n"
}

#[test]
fn random_code_computes_the_same_on_other_inputs() {
    common::for_each_seed(2, |random| {
        let sandbox = sandbox();
        expect_nothing(&sandbox);
        sandbox.write("own.S", random_thumb(random));
        let outcome = M3.harden(&sandbox, "own.S", &["--model", "transition"]);
        assert_eq!(outcome.status, Some(0), "{outcome}\n{}", read(&sandbox, "own.S"));
        let [before, after] = ["own.S", "fixed.S"].map(|source| behaviour(&sandbox, M3, source));
        assert!(before == after, "it computes something else:\n{}", read(&sandbox, "fixed.S"));
    });
}
