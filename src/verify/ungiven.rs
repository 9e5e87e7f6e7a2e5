//! Confirms a leak through glitches that may rest on bits that nobody gave.
//!
//! One run covers all their values by taking them for publics. But a public select never holds a glitch back, while
//! each real value of it does. So such a leak stands only once a run with constant values shows one too, and if no
//! values do, those runs together are the proof.

use super::Verification;
use super::findings::PUBLIC_SELECT;
use crate::base::error::Result;
use crate::expr::noise;
use crate::policy::{Model, Policy, Target};
use crate::report::{Finding, Kind, Report, Verdict};
use crate::run::Design;
use crate::run::{Grant, NetlistRun};

/// All values of this many bits are tried.
const MOST_BITS: usize = 6;
/// Of more bits, this many values besides all 0 and all 1.
const SAMPLES: u64 = 6;

impl Verification<'_> {
    /// `report` is this job's, and `blank` is what it was before the run.
    pub(super) fn confirm_leak(self, report: Report, blank: &Report) -> Result<Report> {
        let (Design::Netlist(netlist), Target::Netlist(run)) = (self.design, &self.policy.target) else {
            return Ok(report);
        };
        let may_hold =
            self.settings.stability && matches!(self.settings.model, Model::Glitch | Model::Robust);
        if report.verdict != Verdict::Leak || !may_hold {
            return Ok(report);
        }
        let (names, bits) = NetlistRun::new(netlist, self.policy, run, self.settings)?.ungiven();
        let mut leaks = report.findings.iter().filter(|finding| finding.verdict == Verdict::Leak);
        let choices: Vec<u64> = match bits {
            1..=MOST_BITS => (0..1 << bits).collect(),
            _ if bits > 0 && leaks.all(|leak| leak.notes.iter().any(|note| note == PUBLIC_SELECT)) => {
                [0, !0].into_iter().chain((0..SAMPLES).map(noise)).collect()
            }
            _ => return Ok(report),
        };
        let choose = |choice| {
            let mut run = run.clone();
            run.initial.choice = Some(choice);
            Policy { target: Target::Netlist(run), ..self.policy.clone() }
        };
        let policies: Vec<Policy> = choices.into_iter().map(choose).collect();
        let (mut verification, mut worst) = (self, None::<(Report, Option<Grant>)>);
        for policy in &policies {
            verification =
                Verification { policy, prover: super::prover(verification.settings), ..verification };
            let mut part = blank.clone();
            let (grant, _) =
                verification.limits.guard(&verification.halt, || verification.verify(&mut part))?;
            if part.clone().decide(grant).verdict == Verdict::Leak || verification.limits.is_hit() {
                return Ok(report);
            }
            let doubts = |(part, grant): &(Report, Option<Grant>)| {
                (grant.is_none(), part.findings.len(), part.unknown_cycles.len())
            };
            worst = worst.into_iter().chain([(part, grant)]).max_by_key(doubts);
        }
        let (mut worst, grant) = worst.expect("there is a choice");
        if bits > MOST_BITS {
            let reason = format!("the verdict may depend on bits that nobody gave: `{}`", names.join("`, `"));
            let notes = vec!["Give them values, with `initial` under [netlist] or with `value`.".into()];
            worst.findings.push(Finding { notes, ..Finding::unknown(Kind::Run, reason) });
        }
        Ok(worst.decide(grant))
    }
}
