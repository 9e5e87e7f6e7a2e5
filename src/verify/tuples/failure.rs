//! Turns sets of probes that failed into findings.

use super::Tuples;
use super::pool::{Detail, ProbeSite};
use super::search::Failure;
use crate::base::text::counted;
use crate::explain::describe::{self, Wording};
use crate::expr::Role;
use crate::policy::Notion;
use crate::prove::Decision;
use crate::report::{Finding, Kind, Report, Verdict};
use crate::verify::findings::{DOUBTFUL_GLITCHES, LeakEvent, PUBLIC_SELECT};

const LISTED: usize = 8;
const ACROSS_DECLASSIFICATION: &str =
    "the probes lie on both sides of a declassification, and may show no more than the declassified value";

impl ProbeSite {
    fn cycle(&self) -> u64 {
        match self {
            ProbeSite::Internal(cycle, _) => cycle.number,
            ProbeSite::Output(cycle, _) => *cycle,
        }
    }
}

impl Tuples<'_> {
    /// In the order of their cycles.
    fn sites(&self, failure: &Failure) -> Vec<&ProbeSite> {
        let site = |&item: &usize| match &self.pool.items[item].detail {
            Detail::Probe(site) => Some(site),
            _ => None,
        };
        let mut sites: Vec<&ProbeSite> = failure.set.iter().filter_map(site).collect();
        sites.sort_by_key(|site| site.cycle());
        sites
    }

    /// Why a witness for this set might not be one for the real circuit.
    pub(super) fn doubt(&self, failure: &Failure) -> Option<&'static str> {
        let sites = self.sites(failure);
        let spanned = sites.first()?.cycle() + 1..=sites.last()?.cycle();
        let across = self.pool.rewritten.iter().any(|cycle| spanned.contains(cycle));
        failure.seen.doubtful.then_some(DOUBTFUL_GLITCHES).or(across.then_some(ACROSS_DECLASSIFICATION))
    }

    fn violation(&self, failure: &Failure) -> Option<String> {
        let (notion, internal) = (self.verification.settings.notion, failure.allowance.internal_probes);
        let needed = match (notion, &failure.allowance.output_indices[..]) {
            (Notion::Probing, _) => return None,
            (Notion::Pini, []) => format!("input shares of more than {internal} of the indices"),
            (Notion::Pini, outputs) => {
                format!(
                    "input shares of more than {internal} of the indices other than the outputs' {outputs:?}"
                )
            }
            _ => format!("more than {} of one input", counted(internal, "share")),
        };
        let notion = notion.to_string().to_uppercase();
        Some(format!(
            "not {notion}: to simulate this set, with {}, takes {needed}",
            counted(internal, "internal probe")
        ))
    }

    fn finding(&self, failure: &Failure) -> Finding {
        let (design, sim) = (self.verification.design, &self.session.sim);
        let wording = Wording { store: sim.store(), labels: &self.session.labels };
        let (mut finding, members) = (Finding::new(Verdict::Unknown, Kind::Probe), &failure.seen.members);
        for site in self.sites(failure) {
            finding.probe_cycles.push(site.cycle());
            match site {
                ProbeSite::Output(_, location) => describe::add_signal(&mut finding, location.clone()),
                ProbeSite::Internal(cycle, probe) => {
                    describe::add_signal(&mut finding, describe::locate(design, sim, cycle, *probe));
                    let instruction = cycle.pcs.and_then(|[pc, _]| describe::instruction(design, pc));
                    finding.previous = std::mem::replace(&mut finding.instruction, instruction);
                }
            }
        }
        finding.cycles.clone_from(&finding.probe_cycles);
        if let Decision::Leak(witness) = &failure.decision {
            (finding.verdict, finding.reason) = (Verdict::Leak, self.violation(failure));
            wording.explain(&mut finding, members, witness);
            if let Some(observer) = self.verification.observer {
                observer(
                    &finding,
                    &LeakEvent { store: wording.store, labels: wording.labels, members, witness },
                );
            }
            finding.notes.extend(failure.seen.rests_on_public.then(|| PUBLIC_SELECT.to_owned()));
        } else if let Decision::Unknown(limit) = &failure.decision {
            finding.secrets = wording.labels_in(members, |role| role == Role::Secret);
            finding.expression = Some(wording.list(members));
            finding.reason = Some(limit.clone());
            finding.option = (limit != ACROSS_DECLASSIFICATION).then(|| "--effort".into());
        }
        finding
    }

    pub(super) fn report(&self, report: &mut Report) {
        let first = report.findings.len();
        for (failures, cycles) in
            [(&self.leaks, &mut report.leaking_cycles), (&self.unknowns, &mut report.unknown_cycles)]
        {
            cycles.extend(failures.iter().flat_map(|failure| self.sites(failure)).map(ProbeSite::cycle));
            report.findings.extend(failures.iter().take(LISTED).map(|failure| self.finding(failure)));
        }
        let note = match (self.leaks.len(), self.unknowns.len()) {
            (1.., _) => "The search ends at its first leaking sets, so there may be others.".to_owned(),
            (0, unknowns) if !self.set_aside.is_empty() && self.verification.settings.order > 1 => format!(
                "{} undecided. The search went on without {} of them.",
                if unknowns == 1 { "1 set is".into() } else { format!("{unknowns} sets are") },
                counted(self.set_aside.len(), "probe")
            ),
            (0, unknowns) if unknowns > LISTED => format!("{unknowns} sets are undecided in all."),
            _ => return,
        };
        report.findings[first].notes.push(note);
    }
}
