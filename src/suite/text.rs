//! A suite's summary for a terminal.

use super::summary::{CaseResult, Outcome, Score, Summary};
use crate::base::text::{counted, printable};

/// Of a run's own report, enough to show the first cause.
const DETAIL_LINES: usize = 8;

impl CaseResult {
    pub(super) fn name(&self) -> String {
        format!("{} {}", self.sample, self.options).trim_end().to_owned()
    }

    pub(super) fn complaint(&self) -> String {
        let found = self.verdict.map_or("an error".to_owned(), |verdict| verdict.to_string());
        format!("expected {} (truth: {}), got {found}", self.expected, self.truth)
    }
}

impl Summary {
    pub fn to_text(&self) -> String {
        let mut lines = vec![self.headline()];
        lines.extend(self.incomplete.iter().map(|missing| format!("  {missing}")));
        let mut unexpected: Vec<&CaseResult> =
            self.runs.iter().filter(|run| run.outcome != Outcome::Correct).collect();
        unexpected.sort_by_key(|run| std::cmp::Reverse(run.outcome));
        for run in unexpected {
            lines.extend([String::new(), format!("{}: {}: {}", run.outcome, run.name(), run.complaint())]);
            let detail = run.detail.iter().flat_map(|detail| detail.lines()).filter(|line| !line.is_empty());
            lines.extend(detail.take(DETAIL_LINES).map(|line| format!("    {line}")));
        }

        let tags = self.tags.iter().map(|(tag, score)| (tag.clone(), score));
        let truths = self.truths.iter().map(|(truth, score)| (format!("truth: {truth}"), score));
        let rows: Vec<_> = tags.chain(truths).chain([("all".to_owned(), &self.total)]).collect();
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let titles =
            ["runs", "found", "missed", "proved", "false alarms", "unknown", "errors", "recall", "precision"];
        lines.extend([String::new(), format!("{:width$}  {}", "tag", titles.join("  "))]);
        for (name, score) in rows {
            let cells = cells(score).zip(titles).map(|(cell, title)| format!("  {cell:>0$}", title.len()));
            lines.push(format!("{name:width$}{}", cells.collect::<String>()));
        }
        lines.push("Recall and precision leave out unknown runs and errors.".to_owned());
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn headline(&self) -> String {
        let total = &self.total;
        let word = match self.worst() {
            Outcome::Correct => "passed",
            Outcome::Unknown => "undecided",
            _ => "failed",
        };
        let mut parts = vec![format!(
            "{} of {} as expected",
            total.leaks_found + total.proved,
            counted(total.runs, "run")
        )];
        let others = [
            (total.leaks_missed, "missed leak"),
            (total.false_alarms, "false alarm"),
            (total.errors, "error"),
            (total.unknown, "unknown run"),
        ];
        parts
            .extend(others.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)));
        parts.extend(self.shard.map(|shard| format!("in shard {shard} only")));
        let seconds = self.runs.iter().fold(0.0, |sum, run| sum + run.seconds);
        format!("{word}: {} ({seconds:.1} s)", parts.join(", "))
    }
}

fn cells(score: &Score) -> impl Iterator<Item = String> {
    let Score { runs, leaks_found, leaks_missed, proved, false_alarms, unknown, errors, recall, precision } =
        score;
    // Rounded down, so that only a perfect score shows as 100%.
    let percent =
        |part: &Option<f64>| part.map_or("-".to_owned(), |part| format!("{}%", (part * 100.0).floor()));
    let counts =
        [runs, leaks_found, leaks_missed, proved, false_alarms, unknown, errors].map(usize::to_string);
    counts.into_iter().chain([recall, precision].map(percent))
}
