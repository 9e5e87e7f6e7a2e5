//! Lists many failing sets of probes in one search, for a caller that repairs them. It gives no verdict.

use std::path::Path;
use std::sync::Arc;

use super::family::ItemNumber;
use super::pool::{Detail, ProbeSite};
use super::search::Failure;
use super::{Persistence, Tuples};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::leakage::{Leakage, ProbePoint, Session};
use crate::policy::{Policy, Settings};
use crate::prove::Decision;
use crate::report::Report;
use crate::run::{Cycle, Design};
use crate::verify::stuck::RunStatus;
use crate::verify::{Verification, prover};

const CHEAP: Persistence = Persistence { leaks: 256, thorough_unknowns: 0 };
const EXACT: Persistence = Persistence { leaks: 1, thorough_unknowns: 1 };

/// Probes that leak together, or were not proved.
pub(crate) struct FailedSet {
    /// Each with the bits that it contributes.
    pub probes: Vec<(Arc<Cycle>, ProbePoint, Vec<Expr>)>,
    /// The limit that was hit, if there is no witness.
    pub undecided: Option<String>,
}

/// The sets, the session that holds their expressions, and the limit that cut the search short. Undecided sets are
/// listed only if none leaks. The exact methods can take seconds for each set.
pub(crate) fn failed_sets(
    design: &Design,
    policy: &Policy,
    settings: &Settings,
    is_exact: bool,
) -> Result<(Vec<FailedSet>, Session, Option<String>)> {
    let verification = Verification {
        history: settings.effort,
        keeps_mask_sums: false,
        design,
        policy,
        settings,
        leakage: Leakage::new(settings),
        prover: prover(settings),
        limits: settings.start_limits(),
        halt: Arc::default(),
        progress: &(),
        observer: None,
    };
    let (mut session, mut report) = (verification.start()?, Report::new(Path::new(""), settings, None));
    let sets = verification.limits.guard(&verification.halt, || -> Result<Vec<FailedSet>> {
        let status = &mut RunStatus::default();
        let searched = verification.search_tuples(
            &mut session,
            &mut report,
            status,
            if is_exact { EXACT } else { CHEAP },
        )?;
        let Some((tuples, _)) = searched else { return Ok(Vec::new()) };
        let failures = if tuples.leaks.is_empty() { &tuples.unknowns } else { &tuples.leaks };
        Ok(failures.iter().map(|failure| tuples.failed_set(failure)).collect())
    })?;
    Ok((sets, session, verification.limits.reason()))
}

impl Tuples<'_> {
    /// What one probe of a set sees of the bits that its witness looks at.
    fn contribution(&self, failure: &Failure, item: ItemNumber) -> Vec<Expr> {
        let mut members = match &failure.decision {
            Decision::Leak(witness) => witness.members(&failure.seen.members),
            _ => failure.seen.members.clone(),
        };
        members.retain(|member| self.pool.items[item].seen.members.contains(member));
        members
    }

    /// The probes that contribute most to a leak. They would leak again with many other partners.
    pub(super) fn fullest_probes(&self, failure: &Failure) -> Vec<ItemNumber> {
        let count = |&item: &ItemNumber| self.contribution(failure, item).len();
        let most = failure.set.iter().map(count).max();
        failure.set.iter().copied().filter(|item| Some(count(item)) == most).collect()
    }

    fn failed_set(&self, failure: &Failure) -> FailedSet {
        let probe = |&item: &ItemNumber| match &self.pool.items[item].detail {
            Detail::Probe(ProbeSite::Internal(cycle, probe)) => {
                Some((cycle.clone(), *probe, self.contribution(failure, item)))
            }
            _ => None,
        };
        let undecided = if let Decision::Unknown(limit) = &failure.decision { Some(limit) } else { None };
        FailedSet { probes: failure.set.iter().filter_map(probe).collect(), undecided: undecided.cloned() }
    }
}
