//! A dependence that is too faint for samples.

use crate::{decide, with_sources};

#[test]
fn a_slightly_biased_mask_leaks_with_an_exact_witness() {
    let report = decide(&with_sources(), "biased_mask.v");
    let witness = &report.assert_verdict("leak").findings()[0]["witness"];
    let [first, second] = [0, 1].map(|side| witness["probabilities"][side].as_f64().unwrap());
    assert_eq!(witness["method"], "exact");
    // Only a draw of zero, one in 256, makes the mask anything but uniform on the other values.
    assert!(first != second && (first - second).abs() <= 1.0 / 256.0, "{report}");
}
