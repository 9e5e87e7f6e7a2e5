//! Says where a run stuck that could not finish, and what would help.

use std::time::{Duration, Instant};

use super::Verification;
use crate::base::text::counted;
use crate::explain::describe;
use crate::netlist::Location;
use crate::policy::Notion;
use crate::report::{Finding, Kind, Report, Verdict};
use crate::run::Cycle;

/// A cycle, and in firmware the instruction that reads its operands in it.
#[derive(Clone, Copy)]
pub(super) struct CyclePlace {
    pub cycle: u64,
    pub pc: Option<u32>,
}

impl CyclePlace {
    pub fn of(cycle: &Cycle) -> Self {
        Self { cycle: cycle.number, pc: cycle.pcs.map(|[pc, _]| pc) }
    }
}

#[derive(Default)]
pub(super) struct RunStatus {
    /// The cycle that was being worked on last.
    pub last: Option<CyclePlace>,
    /// When the work on it began, in a run with ranged masks.
    pub ranged_since: Option<Instant>,
    /// The checked cycles whose probes were all looked at, as the first, the last and their number.
    pub done: Option<(u64, u64, u64)>,
    /// The probe that was being counted when a limit was hit.
    pub probe: Option<Location>,
    /// From here on, products could not be kept shallow.
    pub deep_from: Option<CyclePlace>,
    /// At a higher order, the size of the sets that were being searched.
    pub set_size: Option<usize>,
    pub stop: Option<EarlyStop>,
}

/// Why the check ended before the run did, if no limit was hit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EarlyStop {
    FailFast,
    /// Each cycle costs more than the last, and stays undecided.
    GivenUp,
    /// A conversion to arithmetic shares negates masks, and then computes on a sharing of those. Renaming cannot keep that
    /// shallow while they count as masks, so the run is made again with them as numbers.
    MaskSums,
}

/// A cycle that takes longer is held up by something.
const SLOW_CYCLE: Duration = Duration::from_millis(500);
const GIVEN_UP: &str = "the budget for undecided probes was used up";

impl RunStatus {
    pub fn finish_cycle(&mut self, cycle: u64) {
        self.done = Some(self.done.map_or((cycle, cycle, 1), |(first, _, count)| (first, cycle, count + 1)));
    }

    fn proved(&self, report: &Report) -> String {
        let Some((first, last, count)) = self.done else { return "No cycle is proved.".into() };
        let mut failed: Vec<u64> =
            report.leaking_cycles.iter().chain(&report.unknown_cycles).copied().collect();
        failed.retain(|&cycle| cycle <= last);
        failed.sort_unstable();
        failed.dedup();
        let proved = counted(count as usize - failed.len().min(count as usize), "checked cycle");
        let but = if failed.is_empty() { "" } else { ", but for those that are listed" };
        format!("Proved: {proved}, from {first} to {last}{but}.")
    }
}

impl Verification<'_> {
    fn too_deep(&self, CyclePlace { cycle, pc }: CyclePlace) -> Vec<String> {
        let place = pc.and_then(|pc| describe::instruction(self.design, pc));
        let place = place.map_or(String::new(), |at| format!(" ({})", at.source.unwrap_or(at.pc)));
        vec![
            format!("The trouble begins in cycle {cycle}{place}."),
            "There the shares could not be shown to be uniform, so each later round is harder than the last."
                .into(),
            "Refresh them there with a fresh mask, or end the checked window before it.".into(),
        ]
    }

    /// Adds the finding of a limit that was hit, and advice to the undecided probes that follow a failed renaming.
    pub(super) fn report_status(&self, status: RunStatus, report: &mut Report) {
        if let (Some(end), Some(stop)) = (&mut report.end, status.stop) {
            end.reason = match stop {
                EarlyStop::FailFast => "--fail-fast stops at the first leak".into(),
                EarlyStop::GivenUp | EarlyStop::MaskSums => GIVEN_UP.into(),
            };
        }
        if let Some(from) = status.deep_from {
            let is_later = |finding: &&mut Finding| {
                (finding.verdict, finding.kind) == (Verdict::Unknown, Kind::Probe)
                    && finding.cycles.last() >= Some(&from.cycle)
            };
            report
                .findings
                .iter_mut()
                .filter(is_later)
                .take(1)
                .for_each(|finding| finding.notes.extend(self.too_deep(from)));
        }
        let given_up =
            || Finding { option: Some("--effort".into()), ..Finding::unknown(Kind::Run, GIVEN_UP) };
        let Some(mut finding) = Finding::of_limit(&self.limits)
            .or_else(|| matches!(status.stop, Some(EarlyStop::GivenUp | EarlyStop::MaskSums)).then(given_up))
        else {
            return;
        };
        if let Some(size) = status.set_size {
            let sets = counted(size, "probe");
            finding
                .notes
                .push(format!("All cycles were simulated, and the search was among sets of {sets}."));
            finding.notes.extend(
                (size > 1).then(|| format!("Smaller sets are done, so order {} is decided.", size - 1)),
            );
            finding
                .notes
                .push("--shard divides the search, and --scope cycle or a shorter window shrinks it.".into());
        } else if let Some(CyclePlace { cycle, pc }) = status.last {
            finding.cycles.push(cycle);
            finding.instruction = pc.and_then(|pc| describe::instruction(self.design, pc));
            finding.notes.push(if self.settings.order > 1 || self.settings.notion != Notion::Probing {
                "Sets of probes are searched only after the last cycle, so nothing is proved yet.".into()
            } else {
                status.proved(report)
            });
            finding.notes.extend(match (status.deep_from, &status.probe) {
                _ if status.ranged_since.is_some_and(|since| since.elapsed() > SLOW_CYCLE) => vec![
                    "In this cycle only ranged masks hide a secret, so their values had to be counted.".into(),
                    "That is slowest for a remainder of a wide random word, and for a mask that is not quite uniform."
                        .into(),
                ],
                (Some(from), _) => self.too_deep(from),
                (None, Some(_)) => vec![
                    "This signal needed exact counting, which is slow.".into(),
                    "To get on with the others, leave it out with `exclude` under [probes].".into(),
                ],
                (None, None) => {
                    vec!["Nothing was holding the run up. --shard divides its cycles among machines.".into()]
                }
            });
            status.probe.into_iter().for_each(|probe| describe::add_signal(&mut finding, probe));
        }
        report.findings.push(finding);
    }
}
