//! The results of a suite, with their scores. Its JSON form has the same fields.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::sample::Truth;
use crate::base::error::{Result, bail};
use crate::policy::{Shard, choice};
use crate::report::{Verdict, missing_shards, read_json};

const VERSION: u32 = 1;

choice! {
    /// How a verdict compares with the expected one, from best to worst.
    pub(crate) Outcome {
        Correct = "correct",
        Unknown = "unknown",
        Error = "error",
        FalseAlarm = "false alarm",
        MissedLeak = "missed leak",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CaseResult {
    /// Its place in the whole suite.
    pub number: usize,
    pub sample: String,
    pub options: String,
    pub tags: Vec<String>,
    pub truth: Truth,
    pub expected: Verdict,
    /// `None` after an error.
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    /// The error, or the text report of a verdict that was not expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub seconds: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Score {
    pub runs: usize,
    pub leaks_found: usize,
    pub leaks_missed: usize,
    pub proved: usize,
    pub false_alarms: usize,
    pub unknown: usize,
    pub errors: usize,
    /// Of the decided runs that leak, the part that was found. `None` if there is no such run.
    pub recall: Option<f64>,
    /// Of the reported leaks, the part that is real.
    pub precision: Option<f64>,
}

impl Score {
    fn count(&mut self, run: &CaseResult) {
        self.runs += 1;
        *match (run.outcome, run.expected) {
            (Outcome::Correct, Verdict::Leak) => &mut self.leaks_found,
            (Outcome::Correct, _) => &mut self.proved,
            (Outcome::Unknown, _) => &mut self.unknown,
            (Outcome::Error, _) => &mut self.errors,
            (Outcome::FalseAlarm, _) => &mut self.false_alarms,
            (Outcome::MissedLeak, _) => &mut self.leaks_missed,
        } += 1;
        let found = self.leaks_found;
        let part = |wrong: usize| (found + wrong > 0).then(|| found as f64 / (found + wrong) as f64);
        (self.recall, self.precision) = (part(self.leaks_missed), part(self.false_alarms));
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    version: u32,
    pub(super) passed: bool,
    pub(super) allow_unknown: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shard: Option<Shard>,
    /// Why runs are missing: a merge lacks shards, or the suite was interrupted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) incomplete: Option<String>,
    fingerprint: String,
    pub(super) total: Score,
    pub(super) tags: BTreeMap<String, Score>,
    pub(super) truths: BTreeMap<Truth, Score>,
    pub(super) runs: Vec<CaseResult>,
}

impl Summary {
    pub(super) fn new(
        runs: Vec<CaseResult>,
        shard: Option<Shard>,
        fingerprint: String,
        allow_unknown: bool,
        incomplete: Option<String>,
    ) -> Self {
        let (mut total, mut tags, mut truths) = (Score::default(), BTreeMap::new(), BTreeMap::new());
        for run in &runs {
            total.count(run);
            Score::count(truths.entry(run.truth).or_default(), run);
            for tag in &run.tags {
                Score::count(tags.entry(tag.clone()).or_default(), run);
            }
        }
        let (version, passed) = (VERSION, false);
        let summary = Self {
            version,
            passed,
            allow_unknown,
            shard,
            incomplete,
            fingerprint,
            total,
            tags,
            truths,
            runs,
        };
        Self { passed: summary.worst() == Outcome::Correct, ..summary }
    }

    /// The outcome that decides the suite. A missing run counts as `unknown`, and is never allowed.
    pub fn worst(&self) -> Outcome {
        let floor = if self.incomplete.is_some() { Outcome::Unknown } else { Outcome::Correct };
        let outcomes = self.runs.iter().map(|run| run.outcome);
        outcomes
            .filter(|&outcome| !(self.allow_unknown && outcome == Outcome::Unknown))
            .fold(floor, Outcome::max)
    }

    pub fn read(path: &Path) -> Result<Self> {
        read_json(path, VERSION, "a report of `aleak suite`")
    }

    /// Joins the shards of one suite, each with a name for messages.
    pub fn merge(parts: Vec<(String, Self)>) -> Result<Self> {
        let missing = missing_shards(parts.iter().map(|(name, part)| (name.as_str(), part.shard)))?;
        let (first_name, first) = &parts[0];
        if let Some((name, _)) = parts.iter().find(|(_, part)| part.fingerprint != first.fingerprint) {
            bail!(
                "{name}: is not from the same suite as {first_name}: the samples, filters or versions differ"
            );
        }
        let allow_unknown = parts.iter().all(|(_, part)| part.allow_unknown);
        let incomplete = missing.or_else(|| parts.iter().find_map(|(_, part)| part.incomplete.clone()));
        let fingerprint = first.fingerprint.clone();
        let mut runs: Vec<CaseResult> = parts.into_iter().flat_map(|(_, part)| part.runs).collect();
        runs.sort_by_key(|run| run.number);
        Ok(Self::new(runs, None, fingerprint, allow_unknown, incomplete))
    }
}

/// Whether a JSON file comes from a suite and not from a single run.
pub(crate) fn is_summary(path: &Path) -> bool {
    #[derive(Deserialize)]
    struct HasRuns {
        #[serde(rename = "runs")]
        _runs: serde::de::IgnoredAny,
    }
    crate::base::input::FileKind::Large
        .text(path)
        .is_ok_and(|text| serde_json::from_str::<HasRuns>(&text).is_ok())
}
