//! What hardening came to, as text and as JSON.

use serde::Serialize;

use super::partial::PartialResult;
use super::repair::RepairFailure;
use crate::base::text::{counted, printable};
use crate::report::{Report, Verdict, to_json};

const VERSION: u32 = 1;

/// One change to the source.
#[derive(Clone, Serialize)]
pub(crate) struct Change {
    /// The line of the input that it precedes or rewrites.
    pub line: usize,
    pub action: String,
    pub reason: String,
}

#[derive(Serialize)]
pub(crate) struct HardenReport {
    pub(super) version: u32,
    pub verdict: Verdict,
    /// Only if it was proved.
    #[serde(skip)]
    pub assembly: Option<String>,
    /// Why there is no result.
    pub explanation: Vec<String>,
    /// The additions.
    pub changes: Vec<Change>,
    /// The instructions that were moved, and the registers that were renamed.
    pub rearrangements: Vec<Change>,
    /// Each addition was shown to be needed.
    pub minimal: bool,
    pub calls: u64,
    /// The checked cycles of all those calls.
    pub cycles_before: u64,
    pub cycles_after: u64,
    pub trials: usize,
    pub notes: Vec<String>,
    /// How far the search got, if the verdict is `unknown`.
    pub partial: Option<PartialResult>,
    /// The last verification: of the result, or of an input whose run cannot be followed.
    pub report: Option<Report>,
}

impl HardenReport {
    pub(super) fn new(verdict: Verdict, explanation: Vec<String>) -> Self {
        Self {
            version: VERSION,
            verdict,
            assembly: None,
            explanation,
            changes: Vec::new(),
            rearrangements: Vec::new(),
            minimal: false,
            calls: 0,
            cycles_before: 0,
            cycles_after: 0,
            trials: 0,
            notes: Vec::new(),
            partial: None,
            report: None,
        }
    }

    pub fn to_json(&self) -> String {
        to_json(self)
    }

    pub fn to_text(&self, input: &str, output: &str) -> String {
        let mut lines = Vec::new();
        match self.report.as_ref().filter(|_| self.assembly.is_some()) {
            Some(report) => lines = self.success(report, output),
            None => {
                let (first, rest) =
                    self.explanation.split_first().map_or(("", &[][..]), |(it, rest)| (it, rest));
                lines.push(format!("{}: {input} was not hardened; {first}", self.verdict));
                lines.extend(rest.iter().map(|line| format!("  {line}")));
            }
        }
        lines.extend(self.partial.iter().flat_map(PartialResult::summary));
        for (title, items) in [("Notes", &self.notes[..]), ("Assumptions", self.assumptions())] {
            lines.extend((!items.is_empty()).then(|| title.to_owned()));
            lines.extend(items.iter().map(|item| format!("  - {item}")));
        }
        let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
        let failed = self.report.as_ref().filter(|_| self.assembly.is_none());
        text + &failed.map_or(String::new(), |report| report.to_text(false))
    }

    fn assumptions(&self) -> &[String] {
        self.report.as_ref().filter(|_| self.assembly.is_some()).map_or(&[], |report| &report.assumptions)
    }

    fn success(&self, report: &Report, output: &str) -> Vec<String> {
        let core = report.cpu.as_ref().map_or("", |core| &core.name);
        let calls = counted(self.calls as usize, "call");
        let ratio = self.cycles_after as f64 / self.cycles_before.max(1) as f64;
        let changes = match (self.changes.len(), self.minimal) {
            (0, _) if self.rearrangements.is_empty() => "no additions: the input was secure".to_owned(),
            (0, _) => "no additions".to_owned(),
            (count, true) => format!("{}, each of them needed", counted(count, "addition")),
            (count, false) => counted(count, "addition"),
        };
        let rearranged = match self.rearrangements.len() {
            0 => String::new(),
            1 => "1 move or renaming, and ".to_owned(),
            count => format!("{count} moves or renamings, and "),
        };
        vec![
            format!("secure: {output}, proved on {core} for {calls}"),
            format!("  {} model, order {}, {} probes", report.model, report.order, report.probe),
            format!("  {rearranged}{changes}"),
            format!(
                "  {} checked cycles, {ratio:.2} times the input's {}",
                self.cycles_after, self.cycles_before
            ),
        ]
    }
}

impl From<RepairFailure> for HardenReport {
    fn from(failure: RepairFailure) -> Self {
        Self::new(failure.verdict, failure.explanation)
    }
}
