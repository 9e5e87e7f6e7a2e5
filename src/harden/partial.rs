//! The best text that the search has reached, which is kept if it ends without a verdict.

use std::cmp::Reverse;

use serde::Serialize;

use super::diagnose::Diagnosis;
use super::history::SourceHistory;
use super::listing::comment;
use super::plan::Plan;
use super::repair::{avoidable, reason};
use super::rewrite::Rewrite;
use super::sites::SiteList;
use crate::base::text::counted;

const SHOWN_LEAKS: usize = 20;

/// A leak that the best text still has.
#[derive(Serialize)]
pub(crate) struct RemainingLeak {
    /// In the input, if its instruction is there.
    line: Option<usize>,
    instruction: String,
    signal: String,
    secrets: Vec<String>,
    /// There is no witness, but no proof either.
    undecided: bool,
    description: String,
}

#[derive(Serialize)]
pub(crate) struct PartialResult {
    /// Where it was written. There is no file if the search changed nothing.
    pub file: Option<String>,
    #[serde(skip)]
    assembly: Option<String>,
    additions: usize,
    /// How far its last trial ran.
    cycles: u64,
    leaks: Vec<RemainingLeak>,
}

/// A text is better if no single probe leaks, then if its first leak comes later, and then if it has fewer.
#[derive(Default)]
pub(super) struct BestSoFar {
    pub result: Option<PartialResult>,
    rank: (bool, usize, Reverse<usize>),
}

fn text(program: &SiteList, plan: &Plan) -> Option<String> {
    (!plan.is_empty() || program.listing.rearranged().next().is_some())
        .then(|| Rewrite::new(program, plan).text(false))
}

impl BestSoFar {
    /// `history` is a trial of `plan`. Once a text has shown no leak, the later trials are longer and know better.
    pub fn offer(&mut self, plan: &Plan, history: &SourceHistory) {
        let (program, recording) = (history.program, &history.recording);
        let first = recording.leaks.iter().map(|leak| leak.step).min();
        let rank = (
            recording.sets().all(|set| set.len() > 1),
            first.map_or(usize::MAX, |step| history.progress()[step]),
            Reverse(recording.leaks.len()),
        );
        let is_known = self.result.as_ref().is_some_and(|best| !best.leaks.is_empty());
        let is_better = match recording.limit {
            Some(_) => !is_known && first.is_some(),
            None => !is_known || rank >= self.rank,
        };
        if !is_better {
            return;
        }
        let mut leaks: Vec<RemainingLeak> = Vec::new();
        for leak in recording.sets().flat_map(|set| avoidable(history, set)) {
            let diagnosis = Diagnosis::new(history, leak);
            let description = reason(history, leak, &diagnosis);
            if leaks.iter().all(|known| known.description != description) {
                let span = history.span(diagnosis.newest);
                leaks.push(RemainingLeak {
                    line: span.map(|span| program.listing.line(program.sites[span.site].id)),
                    instruction: history.describe(diagnosis.newest),
                    signal: leak.signal.clone(),
                    secrets: leak.secrets.clone(),
                    undecided: leak.undecided.is_some(),
                    description,
                });
            }
        }
        let (assembly, additions, cycles) = (text(program, plan), plan.len(), recording.cycles);
        (self.result, self.rank) =
            (Some(PartialResult { file: None, assembly, additions, cycles, leaks }), rank);
    }

    /// `plan` has passed the same trial as the best, and costs less.
    pub fn shorten(&mut self, program: &SiteList, plan: &Plan) {
        if let Some(best) = &mut self.result {
            (best.assembly, best.additions) = (text(program, plan), plan.len());
        }
    }
}

impl PartialResult {
    /// The text, under a warning. `None` if it is the input's.
    pub fn assembly(&self) -> Option<String> {
        let warning = "NOT PROVED: the search ended before this text was verified or compared with its input";
        let leaks = self.leaks.iter().map(|leak| format!("still open: {}", leak.description));
        let head: String =
            [warning.to_owned()].into_iter().chain(leaks).map(|it| comment(&it) + "\n").collect();
        Some(head + self.assembly.as_ref()?)
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let mut lines = vec![match &self.file {
            Some(file) => {
                format!(
                    "The best result so far is in {file}, with {}. It is not proved.",
                    counted(self.additions, "addition")
                )
            }
            None => "The search had not improved on the input.".to_owned(),
        }];
        lines.push(match self.leaks.len() {
            0 => format!("No leak showed in its last trial of {} cycles.", self.cycles),
            _ => format!(
                "It still leaks. Its last trial of {} cycles found these, and there may be more:",
                self.cycles
            ),
        });
        let shown = self.leaks.iter().take(SHOWN_LEAKS);
        lines.extend(shown.map(|leak| format!("  - at {}: {}", leak.instruction, leak.description)));
        let others = self.leaks.len().saturating_sub(SHOWN_LEAKS);
        lines.extend((others > 0).then(|| format!("  and {others} more, which --json lists")));
        lines
    }
}
