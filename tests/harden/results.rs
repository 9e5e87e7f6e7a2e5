//! Each result is checked from outside: by `aleak verify` on two calls, and by QEMU on other inputs and paths.

use super::*;

pub fn verdict(sandbox: &Sandbox, target: Target, source: &str, model: &str) -> String {
    shell(sandbox, &target.build().replace("{source}", source).replace("{elf}", "check.elf"));
    sandbox
        .write("twice.toml", read(sandbox, "and.aleak.toml").replace("[firmware]", "[firmware]\ncalls = 2"));
    let arguments = format!("--cpu {} --model {model} --policy twice.toml check.elf", target.core);
    sandbox.verify(&arguments).report().verdict().to_owned()
}

pub fn behaviour(sandbox: &Sandbox, target: Target, source: &str) -> Vec<u8> {
    let Target { compiler, qemu, .. } = target;
    let flags = "-O1 -fomit-frame-pointer -ffreestanding -nostdlib";
    shell(sandbox, &format!("{compiler} {flags} driver.c {source} -o driver && {qemu} ./driver"))
}

/// Returns the hardened text.
#[track_caller]
pub fn check(sandbox: &Sandbox, target: Target, source: &str, model: &str, more: &[&str]) -> String {
    let original = read(sandbox, source);
    assert_eq!(verdict(sandbox, target, source, model), "leak");
    let outcome = target.harden(sandbox, source, &[&["--model", model], more].concat());
    assert_eq!(outcome.status, Some(0), "{outcome}");
    assert_eq!(read(sandbox, source), original);
    let fixed = read(sandbox, "fixed.S");
    assert_eq!(verdict(sandbox, target, "fixed.S", model), "secure", "{fixed}");
    let expected = behaviour(sandbox, target, source);
    assert_eq!(expected.len(), 8 * 27 * 4);
    assert!(behaviour(sandbox, target, "fixed.S") == expected, "it computes something else:\n{fixed}");
    fixed
}

fn check_compiled(target: Target, level: &str, model: &str) -> String {
    let sandbox = sandbox();
    shell(&sandbox, &format!("{} {level} -g -ffreestanding -S and.c", target.compiler));
    check(&sandbox, target, "and.s", model, &[])
}

#[track_caller]
fn assert_has(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "there is no {fragment:?} in\n{text}");
    }
}

#[test]
fn hand_written_riscv_is_spilled_around_its_macros_and_stack_arguments() {
    let fixed = check(&sandbox(), IBEX, "riscv.S", "robust", &["--only-add"]);
    assert_has(
        &fixed,
        &["expands `LOAD_SHARES", "expands `product", "aleak: reloads", "skips the saved", "# counts bytes"],
    );
}

#[test]
fn hand_written_thumb_keeps_its_flags_blocks_and_short_references() {
    let fixed = check(&sandbox(), M3, "thumb.S", "robust", &["--only-add"]);
    assert_has(&fixed, &["splits `strd", "is split, to make room", "cbnz r7", "tbh [pc", "movt r7"]);
}

#[test]
fn clangs_output_for_thumb() {
    check_compiled(M4_CLANG, "-O2", "transition");
}

#[test]
#[ignore = "too slow for every change"]
fn clangs_output_for_riscv() {
    check_compiled(CV32E40P_CLANG, "-Os", "transition");
}

#[test]
fn clang_assembles_an_addition_that_ends_with_a_register() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    let product = |share| format!("lw t1, {share}(t0)\nmul t1, t1, t0\nli t1, 0\nlw zero, 32(t0)\n");
    sandbox.write("products.S", function(&(product(0) + &product(8) + "li a0, 0")));
    // The preprocessor would take the comments out.
    shell(&sandbox, &format!("{} -E -P products.S -o products.s", CV32E40P_CLANG.compiler));
    assert_has(
        &check(&sandbox, CV32E40P_CLANG, "products.s", "transition", &["--only-add"]),
        &["mul zero, zero, zero;"],
    );
}

#[test]
#[ignore = "takes minutes"]
fn every_source_on_every_core_in_every_model() {
    for (target, source) in
        [(IBEX, "riscv.S"), (CV32E40P_CLANG, "riscv.S"), (M3, "thumb.S"), (M4_CLANG, "thumb.S")]
    {
        for model in ["transition", "robust"] {
            check(&sandbox(), target, source, model, &[]);
            ["-O0", "-O2", "-Os"].iter().for_each(|level| _ = check_compiled(target, level, model));
        }
    }
}

#[test]
fn every_addition_names_its_leak_and_is_needed() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    let source = function("lw t1, 0(t0)\nsw t1, 32(t0)\nlw t1, 8(t0)\nsw t1, 32(t0)\nli a0, 0");
    sandbox.write("copy.S", &source);
    let fixed = check(&sandbox, IBEX, "copy.S", "transition", &["--only-add"]);
    let (added, kept): (Vec<&str>, Vec<&str>) = fixed.lines().partition(|line| line.contains("/* aleak: "));
    assert_eq!(kept, source.lines().collect::<Vec<_>>());
    assert_has(&fixed, &["clears t1", "clears the read bus", "wipes what is overwritten"]);
    for (number, line) in
        fixed.lines().enumerate().filter(|(_, line)| added.contains(line) && !line.contains("addi sp"))
    {
        assert_has(line, &["a leaked on ", ", line"]);
        let others = fixed.lines().enumerate().filter(|&(other, _)| other != number);
        sandbox.write("less.S", others.map(|(_, line)| format!("{line}\n")).collect::<String>());
        assert_eq!(verdict(&sandbox, IBEX, "less.S", "transition"), "leak", "{line} is not needed");
    }
}

#[test]
fn a_secure_source_comes_back_as_it_is() {
    let sandbox = sandbox();
    expect_nothing(&sandbox);
    sandbox.write("one.S", function("lw t1, 8(t0) # one share\nsw t1, 32(t0)"));
    let outcome = IBEX.harden(&sandbox, "one.S", &["--json", "-"]);
    let json: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        (outcome.status, &json["calls"], &json["report"]["verdict"]),
        (Some(0), &2.into(), &"secure".into())
    );
    assert_eq!(read(&sandbox, "fixed.S"), read(&sandbox, "one.S"));
}
