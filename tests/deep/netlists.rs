//! A whole cipher in hardware, and a dependence that is too faint for samples.

use crate::common::Sandbox;
use crate::{ROOT, decide, with_sources};

#[test]
fn a_slightly_biased_mask_leaks_with_an_exact_witness() {
    let report = decide(&with_sources(), "biased_mask.v");
    let witness = &report.assert_verdict("leak").findings()[0]["witness"];
    let [first, second] = [0, 1].map(|side| witness["probabilities"][side].as_f64().unwrap());
    assert_eq!(witness["method"], "exact");
    // Only a draw of zero, one in 256, makes the mask anything but uniform on the other values.
    assert!(first != second && (first - second).abs() <= 1.0 / 256.0, "{report}");
}

/// Its pipeline starts with values that nobody gave, which shifts every pass of renaming by a cycle.
#[test]
fn the_dom_aes_from_any_start() {
    let (sandbox, folder) = (Sandbox::new(), format!("{ROOT}/netlists/dom_aes"));
    let report = sandbox.aleak(&["verify", "--json", "-", &format!("{folder}/dom_aes.v")]).report();
    assert_eq!(report.assert_verdict("secure").output("cipher"), "69c4e0d86a7b0430d8cdb78070b4c55a");
}

#[test]
#[ignore = "too slow for every change"]
fn a_cipher_that_leaks_stops_once_its_rounds_cannot_be_decided() {
    let design = format!("{ROOT}/netlists/present80/present80");
    let (input, policy) = (format!("{design}.v"), format!("{design}_leaky.aleak.toml"));
    let report = Sandbox::new().aleak(&["verify", "--json", "-", &input, "--policy", &policy]).report();
    report.assert_verdict("leak").assert_mentions("end", "the budget for undecided probes");
    assert_eq!(report.leaking_cycles(), [3, 4, 5, 6]);
    assert!(report.checked_cycles() < 12, "{report}");
}
