//! Checks that every sharing of an output's value is equally likely.
//!
//! Bits are jointly uniform exactly if they hide an offset that is added to them, which is a question for the
//! ordinary prover.

use super::Verification;
use crate::base::error::Result;
use crate::explain::describe::Wording;
use crate::expr::{Constancy, Expr, Role, Variable};
use crate::leakage::Observation;
use crate::leakage::Session;
use crate::policy::{Notion, Settings, Sharing};
use crate::prove::{Decision, Goal, Prover};
use crate::report::{Finding, Kind, Report, Verdict};
use crate::run::{Captured, Ending, combine, unshare};

impl Verification<'_> {
    pub(super) fn report_uniformity(
        &self,
        session: &mut Session,
        ending: &mut Ending,
        report: &mut Report,
    ) -> Result<()> {
        ending.require_symbolic(report.cycles, "the check of uniformity");
        let mut check = |prover: &Prover, session: &mut Session, outputs: &[Captured]| {
            let outputs = outputs.iter().filter(|captured| captured.output.uniform);
            report.findings.extend(outputs.filter_map(|captured| self.uniformity(prover, session, captured)));
        };
        match self.settings.notion {
            _ if !ending.stops.is_empty() => {}
            // A sharing is uniform or not, whatever distance the probes are allowed.
            Notion::Probing => check(&Prover::new(self.settings.effort), session, &ending.outputs),
            // The notions take the input shares as given, and this question needs them uniform.
            _ => {
                let settings = Settings { notion: Notion::Probing, ..self.settings.clone() };
                let mut replay = Session::start(self.design, self.policy, &settings, &self.leakage)?;
                while replay.step()?.is_some() {}
                let outputs = replay.run.finish(&mut replay.sim)?.outputs;
                check(&Prover::new(settings.effort), &mut replay, &outputs);
            }
        }
        Ok(())
    }

    /// `None` if the sharing is proved uniform.
    fn uniformity(
        &self,
        prover: &Prover,
        Session { sim, labels, .. }: &mut Session,
        Captured { output, shares }: &Captured,
    ) -> Option<Finding> {
        let store = sim.store_mut();
        let free = shares[..shares.len() - 1].concat();
        let offsets =
            labels.add(store, &format!("{}.offset", output.name), Role::Secret, &vec![false; free.len()]);
        let sum = if let Sharing::Modular(_) = output.sharing { output.sharing } else { Sharing::Boolean };
        let offset =
            |(share, offset): (&Vec<Expr>, &[Expr])| combine(store, sum, share, &[offset.to_vec()], false);
        let mut members: Vec<Expr> =
            shares.iter().zip(offsets.chunks(shares[0].len())).flat_map(offset).collect();
        let (value, group) = (unshare(store, output.sharing, shares), labels.groups.len() as u32 - 1);
        let hides_offsets = |variables: &[Variable]| variables.iter().all(|variable| variable.label != group);
        let goal = match store.constancy_in_masks(&value, self.settings.effort) {
            Constancy::Constant(_) => Goal::NoSecret,
            _ => {
                members.extend(value);
                Goal::AtMost(&hides_offsets)
            }
        };
        let members = Observation::of(members.into_iter()).members;
        let mut finding = Finding::new(Verdict::Unknown, Kind::Uniformity);
        finding.signals =
            output.shares.iter().flat_map(|share| &share.places).map(|place| place.text.clone()).collect();
        match prover.decide(store, &members, goal) {
            Decision::Secure => return None,
            Decision::Leak(witness) => {
                Wording { store, labels }.explain(&mut finding, &members, &witness);
                finding.verdict = Verdict::Leak;
                finding.reason = Some(format!(
                    "the sharing of `{0}` is not uniform: its first shares do not hide a value `{0}.offset` that is added to them",
                    output.name
                ));
            }
            Decision::Unknown(limit) => {
                finding.reason = Some(format!(
                    "whether the sharing of `{}` is uniform was not decided: {limit}",
                    output.name
                ));
                finding.option = Some("--effort".into());
            }
        }
        Some(finding)
    }
}
