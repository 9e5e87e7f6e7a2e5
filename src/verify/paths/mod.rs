//! First-order probing of firmware that branches on masks or publics.
//!
//! A run that meets such a branch, or a shuffle, starts again, now with a record of which masks meet secrets. It follows the path of the
//! concrete run, and that gives the report. If it finds nothing, [`explore`] proves all paths, this one included, and only
//! that can make the verdict `secure`. The search joins paths and widens counters, so what fails there refutes nothing. A
//! path that leads to the failure is therefore run on its own, exactly, and only such a run says `leak`.

mod explore;

use super::Verification;
use super::ending::withdraw_leaks;
use super::stuck::RunStatus;
use crate::base::error::Result;
use crate::base::text::counted;
use crate::explain::describe;
use crate::expr::Role;
use crate::leakage::Session;
use crate::report::{Finding, Kind, Report, Verdict};
use crate::run::{BranchMode, BranchSite, Doubt, Ending, FirmwareRun, FollowedPath, Gap};
use explore::{Exploration, Unproved};

/// The outcomes of a path's branches, the last first.
type Route = Vec<(BranchSite, bool)>;

/// A note lists so many of a path's branches.
const LISTED_BRANCHES: usize = 4;
const TOO_COARSE: &str =
    "the masks that a branch tests had to be taken for publics, as their range is too large to write down";

fn firmware(session: &mut Session) -> &mut FirmwareRun {
    session.run.firmware().expect("only firmware has paths")
}

impl Verification<'_> {
    pub(super) fn all_paths(
        &self,
        session: &mut Session,
        report: &mut Report,
        status: &mut RunStatus,
    ) -> Result<Option<Ending>> {
        let blank = report.clone();
        session.run.firmware().into_iter().for_each(|run| run.set_branch_mode(BranchMode::Pause));
        let ending = self.first_order(session, report, status)?;
        if ending.is_none() || session.run.firmware().is_none_or(|run| run.pause().is_none()) {
            return Ok(ending);
        }
        (*report, *status) = (blank.clone(), RunStatus::default());
        *session = self.start_with(BranchMode::Follow(Route::new()))?;
        let Some(mut ending) = self.follow(session, report, status)? else { return Ok(None) };
        let branches = firmware(session).followed().branches.len();
        if branches == 0 {
            return Ok(Some(ending));
        }
        // Its outputs are those of one path.
        ending.concrete = true;
        let has_failed =
            !(report.findings.is_empty() && ending.stops.is_empty() && ending.coverage.is_whole());
        let others =
            if has_failed { "Other paths were not followed." } else { "All other paths were checked too." };
        let sentence = |others: &str| {
            format!(
                "The observer learns the path and the time. Cycles and outputs are those of the concrete run, whose control depends on masks or publics. {others}"
            )
        };
        let explored = if has_failed {
            None
        } else {
            Some(Exploration::run(self, report.simulated_cycles().unwrap_or(0), report)?)
        };
        self.prover.forget();
        match explored {
            _ if self.limits.is_hit() => return Ok(None),
            None => ending.assumptions.push(sentence(others)),
            Some(Ok(ends)) => {
                ends.iter().for_each(|end| ending.coverage.add_path(end));
                ending.assumptions.push(sentence(others));
            }
            Some(Err(unproved)) => {
                report.findings.extend(self.explain(unproved, &blank)?);
                ending.coverage.overlook_usage();
                ending
                    .assumptions
                    .push(sentence("The search of other paths ended at the first that failed."));
            }
        }
        Ok(Some(ending))
    }

    fn start_with(&self, mode: BranchMode) -> Result<Session> {
        self.prover.forget();
        let mut session = self.start()?;
        session.sim.store_mut().track_contacts();
        firmware(&mut session).set_branch_mode(mode);
        Ok(session)
    }

    /// Checks the one path that `session` is set to follow.
    fn follow(
        &self,
        session: &mut Session,
        report: &mut Report,
        status: &mut RunStatus,
    ) -> Result<Option<Ending>> {
        let ending = self.first_order(session, report, status)?;
        let FollowedPath { branches, publics, inexact_from } = firmware(session).followed().clone();
        if let Some(first) = inexact_from {
            withdraw_leaks(
                report,
                &Doubt { cycles: std::iter::once(first..u64::MAX).collect(), gap: Gap::new(TOO_COARSE) },
            );
        }
        let mut groups = Vec::from_iter(publics.keys().map(|public| public.label as usize));
        groups.sort_unstable();
        groups.dedup();
        let values = session
            .labels
            .values(&groups, Role::Public, |bit| publics.get(&bit).copied().unwrap_or(bit.concrete));
        let values =
            Vec::from_iter(values.into_iter().map(|(name, value)| format!("{name} = {value}"))).join(", ");
        let is_after_a_branch = |finding: &&mut Finding| {
            branches.first().is_some_and(|(first, _)| finding.cycles.last() >= Some(first))
        };
        for finding in report.findings.iter_mut().filter(is_after_a_branch) {
            finding.notes.extend(
                (!values.is_empty()).then(|| format!("The publics that steer this path are {values}.")),
            );
        }
        Ok(ending)
    }

    /// The findings of the first path to the failure that has a leak, or else any.
    fn explain(&self, Unproved { routes, reason, pc }: Unproved, blank: &Report) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for route in routes {
            let (mut session, mut report) = (self.start_with(BranchMode::Follow(route))?, blank.clone());
            let mut ending = self.follow(&mut session, &mut report, &mut RunStatus::default())?;
            if let Some(ending) = &mut ending {
                ending.coverage.overlook_usage();
                (ending.outputs, ending.concrete) = (Vec::new(), false);
            }
            self.report_ending(&mut session, ending, &mut report)?;
            let note = self.describe_path(&firmware(&mut session).followed().branches);
            report.findings.iter_mut().for_each(|finding| finding.notes.insert(0, note.clone()));
            if report.findings.iter().any(|finding| finding.verdict == Verdict::Leak) {
                findings = report.findings;
                break;
            } else if findings.is_empty() {
                findings = report.findings;
            }
        }
        self.prover.forget();
        if findings.is_empty() {
            let instruction = describe::instruction(self.design, pc);
            findings.push(Finding {
                instruction,
                option: Some("--effort".into()),
                ..Finding::unknown(Kind::Control, reason)
            });
        }
        Ok(findings)
    }

    fn describe_path(&self, branches: &[(u64, u32)]) -> String {
        let mut branches = branches.to_vec();
        branches.dedup();
        let place = |&(cycle, pc): &(u64, u32)| {
            let source = describe::instruction(self.design, pc).and_then(|instruction| instruction.source);
            format!(
                "cycle {cycle} at {pc:#x}{}",
                source.map_or(String::new(), |source| format!(" ({source})"))
            )
        };
        let listed = Vec::from_iter(branches.iter().take(LISTED_BRANCHES).map(place)).join(", ");
        let rest = branches.len().saturating_sub(LISTED_BRANCHES);
        let rest = if rest == 0 { String::new() } else { format!(" and {}", counted(rest, "later cycle")) };
        format!(
            "This is on another path than the concrete run's, and cycles count along it. It branches in {listed}{rest}."
        )
    }
}
