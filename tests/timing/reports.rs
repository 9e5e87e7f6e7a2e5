//! The text, the page, limits and bad input.

use crate::{SECRET_X, analyse, program, set_policy, timing};

const FOUR_CLASSES: &str = "uint8_t x, copy; void f(void) { copy = x; delay(x & 3); }";

#[test]
fn the_text_and_the_page_have_a_bar_for_each_class() {
    let sandbox = program(FOUR_CLASSES, "[[secret]]\nname = '<b>'\nshares = ['x']");
    let outcome = sandbox.aleak(&["timing", "f.elf", "--html", "f.html"]);
    assert_eq!(outcome.status, Some(1), "{outcome}");
    assert!(
        outcome.stdout.starts_with("leak: f.elf, 4 classes of cycle counts, at least 2.00 bits"),
        "{outcome}"
    );
    assert_eq!(outcome.stdout.lines().filter(|line| line.contains("64 ####")).count(), 4, "{outcome}");
    let page = std::fs::read_to_string(sandbox.path("f.html")).unwrap();
    assert_eq!(page.matches("<rect ").count(), 4);
    assert!(page.contains("&#60;b&#62; = ") && !page.contains("<b>"), "{page}");
}

#[test]
fn one_class_is_called_none_found() {
    let outcome = program(FOUR_CLASSES, SECRET_X).aleak(&["timing", "f.elf", "--epsilon", "100"]);
    assert!(outcome.status == Some(3) && outcome.stdout.starts_with("none found: "), "{outcome}");
}

#[test]
fn a_limit_gives_a_report() {
    let sandbox = program(FOUR_CLASSES, SECRET_X);
    // A first run may have to build the core, which a limit would stop.
    analyse(&sandbox, "").assert_verdict("leak");
    let report = analyse(&sandbox, "--timeout 0");
    assert_eq!(report.assert_verdict("unknown").json["search"], "limit");
    assert!(report.json["bits"].is_null(), "{report}");
}

#[test]
fn bad_input_is_refused() {
    let sandbox = program(&format!("{FOUR_CLASSES} void unused(void) {{}}"), SECRET_X);
    timing(&sandbox, "f.c", "").assert_refused(&["is not an ELF file"]);
    timing(&sandbox, "f.elf", "--model value").assert_refused(&["no option about probes"]);
    timing(&sandbox, "f.elf", "--html f.elf").assert_refused(&["is not overwritten"]);
    let output = "value = 7\n[[output]]\nname = 'copy'\nshares = ['copy']\nexpect = '08'";
    let policies = [
        ("[[public]]\nat = 'x'".to_owned(), "nothing is secret"),
        (format!("from = 'unused'\n{SECRET_X}"), "never reached"),
        (format!("{SECRET_X}{output}"), "is 07, but `expect` says 08"),
    ];
    for (policy, words) in policies {
        set_policy(&sandbox, &policy);
        timing(&sandbox, "f.elf", "").assert_refused(&[words]);
    }
}

#[test]
fn a_limit_that_is_hit_while_the_core_loads_gives_a_report() {
    let report = analyse(&program(FOUR_CLASSES, SECRET_X), "--max-memory 1M");
    assert_eq!(report.assert_verdict("unknown").json["cpu"]["name"], "ibex");
    assert!(report.json["end"]["reason"].to_string().contains("while the design was loaded"), "{report}");
}
