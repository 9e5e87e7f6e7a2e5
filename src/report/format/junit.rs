//! The findings as JUnit XML: one test case for each, or one that passes.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::base::error::{Error, Result};
use crate::base::text::printable;
use crate::report::{Finding, Report, Verdict};

/// A whole file with one test suite. `aleak suite` writes its own cases through it too.
pub(crate) fn document(name: &str, cases: impl IntoIterator<Item = TestCase>) -> Result<String> {
    let (mut suite, mut report) = (TestSuite::new(name), quick_junit::Report::new("aleak"));
    suite.add_test_cases(cases);
    report.add_test_suite(suite);
    report.to_string().map_err(|cause| Error::new(format!("the JUnit report cannot be made: {cause}")))
}

fn case(finding: &Finding) -> TestCase {
    let mut status = match (&finding.accepted, finding.verdict) {
        (Some(_), _) => TestCaseStatus::skipped(),
        (None, Verdict::Leak) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        (None, _) => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let message = finding.accepted.clone().or_else(|| finding.summary()).unwrap_or_else(|| finding.title());
    status.set_type(finding.verdict.to_string()).set_message(printable(&message));
    status.set_description(format!("{}\n{}", printable(&finding.heading()), finding.details()));
    TestCase::new(printable(&format!("{} [{}]", finding.title(), finding.id)), status)
}

pub(super) fn findings(report: &Report) -> Result<String> {
    let mut cases: Vec<TestCase> = report.ranked().into_iter().map(case).collect();
    // An accepted leak that stops the proof leaves the rest open, and no finding says so.
    if report.findings.iter().all(|finding| finding.accepted.is_some()) {
        let status = match report.outcome() {
            Verdict::Secure => TestCaseStatus::success(),
            _ => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        cases.push(TestCase::new(if cases.is_empty() { "secure" } else { "no new leak" }, status));
    }
    let input = printable(&report.input);
    cases.iter_mut().for_each(|case| _ = case.set_classname(&input));
    document(&format!("{input} ({})", report.setup()), cases)
}
