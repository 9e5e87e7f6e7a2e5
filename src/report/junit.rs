//! The findings as JUnit XML: one test case for each, or one that passes.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Finding, Report, Verdict};
use crate::base::error::{Error, Result};
use crate::base::text::printable;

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

impl Report {
    pub(crate) fn to_junit(&self) -> Result<String> {
        let mut cases: Vec<TestCase> = self.ranked().into_iter().map(case).collect();
        // An accepted leak that stops the proof leaves the rest open, and no finding says so.
        if self.findings.iter().all(|finding| finding.accepted.is_some()) {
            let status = match self.outcome() {
                Verdict::Secure => TestCaseStatus::success(),
                _ => TestCaseStatus::non_success(NonSuccessKind::Error),
            };
            cases.push(TestCase::new(if cases.is_empty() { "secure" } else { "no new leak" }, status));
        }
        let input = printable(&self.input);
        let mut suite = TestSuite::new(format!("{input} ({})", self.setup()));
        for mut case in cases {
            case.set_classname(&input);
            suite.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("aleak");
        report.add_test_suite(suite);
        report.to_string().map_err(|cause| Error::new(format!("the JUnit report cannot be made: {cause}")))
    }
}
