//! A suite's summary as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use super::summary::{Outcome, Summary};
use crate::base::error::Result;
use crate::report::format::junit;

impl Summary {
    pub fn to_junit(&self) -> Result<String> {
        let mut cases = Vec::new();
        for run in &self.runs {
            let mut status = match run.outcome {
                Outcome::Correct => TestCaseStatus::success(),
                Outcome::Unknown if self.allow_unknown => TestCaseStatus::skipped(),
                Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
                _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
            };
            status.set_type(run.outcome.to_string()).set_message(run.complaint());
            if let Some(detail) = &run.detail {
                status.set_description(detail);
            }
            let mut case = TestCase::new(run.name(), status);
            case.set_classname(&run.sample)
                .set_time(Duration::try_from_secs_f64(run.seconds).unwrap_or_default());
            cases.push(case);
        }
        if let Some(missing) = &self.incomplete {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(missing);
            cases.push(TestCase::new("every run took place", status));
        }
        junit::document("aleak suite", cases)
    }
}
