//! The report on traces for a terminal. The page for a browser takes its sentences from here.

use super::npy::shape_text;
use super::report::{GroupTest, Peak, TestedFinding, TraceReport, TraceVerdict};
use crate::base::text::{counted, printable};
use crate::report::cycle_list;

const LISTED_FINDINGS: usize = 10;
const LISTED_FILES: usize = 8;
const LISTED_CYCLES: usize = 6;
const LONGEST_EVENT: usize = 100;

impl TestedFinding {
    pub(super) fn height(&self) -> String {
        self.peak.map_or("-".into(), |peak| format!("{:.1}", peak.t.abs()))
    }
}

impl TraceReport {
    pub(super) fn place(&self, peak: Peak) -> String {
        match peak.cycle {
            Some(cycle) if self.has_sample_per_cycle() => format!("cycle {cycle}"),
            Some(cycle) => format!("sample {} (cycle {cycle})", peak.sample),
            None => format!("sample {}", peak.sample),
        }
    }

    pub(super) fn headline(&self) -> String {
        let (input, traces) = (&self.input, counted(self.traces, "trace"));
        match (self.verdict, self.deciding_peak()) {
            (TraceVerdict::Leak, Some(peak)) => {
                let (t, place) = (peak.t.abs(), self.place(peak));
                format!("leak: {input}, |t| = {t:.1} at order {} in {place} of {traces}", peak.order)
            }
            (_, Some(_)) => format!(
                "none found: {input}, no |t| above {} in {traces}, which proves nothing",
                self.threshold
            ),
            (_, None) => format!("unknown: {input}, nothing was tested in {traces}"),
        }
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let span = self.cycles.map(|[first, last]| format!(" for cycles {first}-{last}")).unwrap_or_default();
        let samples = format!("{}{span}", counted(self.samples, "sample"));
        let mut lines = vec![match &self.lab {
            Some(folder) => format!("measured, from {folder}: {samples}"),
            None => {
                let core = self.cpu.as_ref().map(|core| format!(" on {}", core.name)).unwrap_or_default();
                let scale =
                    self.scale.filter(|&scale| scale > 1).map(|scale| format!(", divided by {scale}"));
                let noise =
                    self.noise.filter(|&noise| noise > 0.0).map(|noise| format!(" with noise of {noise}"));
                let (noise, scale) = (noise.unwrap_or_default(), scale.unwrap_or_default());
                format!("simulated{core}: {samples}, each the number of wires that toggle{noise}{scale}")
            }
        }];
        lines
            .extend(self.groups.map(|[fixed, random]| {
                format!("{fixed} runs with fixed secrets, {random} with random ones")
            }));
        let tested: usize = self.tested.iter().map(|[first, last]| last - first + 1).sum();
        if self.groups.is_some() && tested < self.samples {
            lines.push(format!("only the {} in a checked window count", counted(tested, "sample")));
        }
        lines
    }

    pub(super) fn test_line(&self, test: &GroupTest) -> String {
        let Some(peak) = test.peak else { return "no sample was tested".into() };
        let above = match self.cycles {
            Some(_) => {
                let mut cycles: Vec<u64> =
                    test.above.iter().filter_map(|&sample| self.cycle_of(sample)).collect();
                cycles.dedup();
                cycle_list(&cycles, LISTED_CYCLES)
            }
            None => (!test.above.is_empty()).then(|| counted(test.above.len(), "sample")),
        };
        let above = above.map_or("nowhere".into(), |places| format!("in {places}"));
        let expected = test.order > self.order && !test.above.is_empty();
        let remark = if expected { "; masking of order 1 allows that" } else { "" };
        format!(
            "largest |t| {:.1} in {}, above {} {above}{remark}",
            peak.t.abs(),
            self.place(peak),
            self.threshold
        )
    }

    /// What stands above the findings, if there was a proof.
    pub(super) fn findings_title(&self) -> Option<String> {
        let setup = self.proof.as_ref()?;
        Some(match (self.findings.len(), &self.lab) {
            (0, _) => format!("The proof has no finding ({setup})"),
            (_, None) => format!("The proof's findings ({setup}), by the largest |t| in their cycles"),
            (_, Some(_)) => format!("The proof's findings ({setup}), by the |t| of their own events"),
        })
    }

    /// What the traces say of a finding, beside its height.
    pub(super) fn remark(&self, tested: &TestedFinding) -> Option<String> {
        let event = tested.finding.witness.as_ref().zip(tested.peak).filter(|_| self.lab.is_some());
        let shown = event.map(|(witness, peak)| {
            let event: String = witness.event.chars().take(LONGEST_EVENT).collect();
            let cut = if event.len() < witness.event.len() { "..." } else { "" };
            format!("in {}, by {event}{cut}", self.place(peak))
        });
        let untested = tested.untested.as_ref().map(|reason| format!("not tested: {reason}"));
        shown.or(untested).or_else(|| tested.finding.reason.clone())
    }

    /// The report for a person. Unless `complete`, long lists are cut.
    pub fn to_text(&self, complete: bool) -> String {
        let mut lines = vec![format!("{} ({:.2} s)", self.headline(), self.stats["seconds"])];
        lines.extend(self.summary().iter().map(|line| format!("  {line}")));
        let mut section = |title: &str, items: Vec<Vec<String>>, most: usize| {
            let shown = if complete { items.len() } else { most.min(items.len()) };
            lines.extend([String::new(), title.to_owned()]);
            lines.extend(items[..shown].iter().flatten().map(|line| format!("  {line}")));
            lines.extend(
                (shown < items.len())
                    .then(|| format!("  and {} more (--verbose shows all)", items.len() - shown)),
            );
        };
        if !self.tests.is_empty() {
            let line = |test: &GroupTest| vec![format!("order {}  {}", test.order, self.test_line(test))];
            section(
                "Welch's t-test, fixed against random",
                self.tests.iter().map(line).collect(),
                usize::MAX,
            );
        }
        if let Some(title) = self.findings_title() {
            let finding = |tested: &TestedFinding| {
                let heading = format!("{:>7}  {}", tested.height(), tested.finding.heading());
                std::iter::once(heading)
                    .chain(self.remark(tested).map(|remark| format!("{:9}{remark}", "")))
                    .collect()
            };
            section(&title, self.findings.iter().map(finding).collect(), LISTED_FINDINGS);
        }
        if !self.notes.is_empty() {
            section("Notes", self.notes.iter().map(|note| vec![format!("- {note}")]).collect(), usize::MAX);
        }
        if !self.files.is_empty() {
            let files =
                self.files.iter().map(|file| vec![format!("{}  {}", file.name, shape_text(&file.shape))]);
            section("Arrays", files.collect(), LISTED_FILES);
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
