//! `aleak hazards`: learns how a core leaks, as rules for those who write its assembly.
//!
//! It puts two shares, A and B, into each pair of the places in the architecture's [`catalogue`], and verifies the small
//! program that results at each distance. Patterns that are not proved get a [`remedy`], and those that behave alike
//! form one of the [`rules`]. No part of this knows a core.

mod catalogue;
mod emit;
mod html;
mod pattern;
mod remedy;
mod report;
mod rules;
mod runner;
mod study;
mod text;
mod vector;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use rayon::prelude::*;

use crate::base::error::{Error, Result, bail, suggestion};
use crate::base::limits::Limits;
use crate::base::progress::Progress;
use crate::base::text::glob;
use crate::cpu::{LinkedCore, Profile};
use crate::explain::describe;
use crate::policy::{self, Options, Settings};
use crate::report::{Core, Verdict};
use catalogue::Catalogue;
use pattern::LeakPattern;
use remedy::{RemedySearch, StepCosts};
pub(crate) use report::HazardReport;
use report::{CoreComparison, CoreHazards};
use runner::VectorRunner;
use study::PatternStudy;

/// What to learn of which cores.
pub(crate) struct HazardQuery {
    pub options: Options,
    /// The same for a second core.
    pub compared: Option<Options>,
    /// The longest distance that is tried. At least 2.
    pub distance: usize,
    /// Globs for the ids of the places and joint uses to try. Empty is all.
    pub only: Vec<String>,
}

/// Every vector that was verified on one core.
#[derive(Default)]
pub(crate) struct CoreStudy {
    core: Core,
    /// The places alone, the pairs, then the joint uses.
    studies: Vec<PatternStudy>,
    costs: StepCosts,
    /// The limit that cut it short.
    limit: Option<String>,
    assumptions: Vec<String>,
}

/// Also returns the vectors of the first core.
pub(crate) fn hazards(query: &HazardQuery, progress: &dyn Progress) -> Result<(HazardReport, CoreStudy)> {
    let started = Instant::now();
    let settings = query.settings(&query.options)?;
    let compared =
        query.compared.as_ref().map(|it| query.settings(it).map(|settings| (it, settings))).transpose()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs.unwrap_or(0)).build();
    let pool = pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
    let (limits, halt) = (settings.start_limits(), Arc::<AtomicBool>::default());
    let load = |settings: &Settings| {
        let settings = settings.clone();
        match limits.watch(move || crate::run::load_core(&settings)) {
            Err(error) if !error.is_limit() => Err(error),
            loaded => Ok(loaded),
        }
    };
    let study = |core: Result<LinkedCore>, options: &Options, settings: &Settings| match core {
        Ok(core) => {
            let runner = VectorRunner::new(core, options, settings, &limits, halt.clone());
            limits.guard(&halt, || pool.install(|| query.study(&runner, &limits, progress)))
        }
        Err(limit) => {
            let core = Core { name: settings.cpu.clone().unwrap_or_default(), ..Core::default() };
            Ok(CoreStudy { core, limit: Some(limit.to_string()), ..CoreStudy::default() })
        }
    };
    // Both are loaded first, so that bad input is refused at once.
    let (core, other) =
        (load(&settings)?, compared.as_ref().map(|(_, settings)| load(settings)).transpose()?);
    let vectors = study(core, &query.options, &settings)?;
    let own = vectors.hazards();
    let mut comparison = None;
    if let Some((core, (options, settings))) = other.zip(compared) {
        let other = study(core, options, &settings)?.hazards();
        comparison =
            Some(CoreComparison { forward: own.changes_on(&other), backward: other.changes_on(&own), other });
    }
    let cores = || [&own].into_iter().chain(comparison.as_ref().map(|it| &it.other));
    let worst = cores().map(CoreHazards::verdict).max().filter(|_| cores().all(|core| core.complete));
    let report = HazardReport {
        version: report::VERSION,
        verdict: worst.unwrap_or(Verdict::Unknown),
        model: settings.model,
        probe: settings.probe,
        transition: settings.transition,
        stability: settings.stability,
        distance: query.distance,
        only: query.only.clone(),
        own,
        comparison,
        stats: [("seconds", started.elapsed().as_secs_f64())].into(),
    };
    Ok((report, vectors))
}

impl HazardQuery {
    /// Also checks that each glob names something on this core.
    fn settings(&self, options: &Options) -> Result<Settings> {
        let (_, settings) = policy::of_generated_firmware("", options)?;
        let architecture = Profile::load(settings.cpu.as_deref().unwrap_or_default())?.architecture;
        let Catalogue { sites, joint_uses, .. } = Catalogue::of(architecture);
        let ids = || sites.iter().map(|site| site.id).chain(joint_uses.iter().map(|joint| joint.id));
        if let Some(stray) = self.only.iter().find(|wanted| !ids().any(|id| glob(wanted, id))) {
            let (hint, all) = (suggestion(stray, ids()), ids().collect::<Vec<_>>().join(", "));
            bail!("--only: {architecture} has no place `{stray}`{hint}\nIts places are {all}");
        }
        Ok(settings)
    }

    fn wants(&self, id: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|wanted| glob(wanted, id))
    }

    fn study(&self, runner: &VectorRunner, limits: &Limits, progress: &dyn Progress) -> Result<CoreStudy> {
        let core = runner.core();
        let catalogue = Catalogue::of(core.profile.architecture);
        let costs = StepCosts::measure(runner, catalogue)?;
        let survey = |stage: &str, patterns: Vec<LeakPattern>| -> Result<Vec<PatternStudy>> {
            progress.stage(&format!("{stage} on {}", core.profile.name), Some(patterns.len() as u64));
            let survey = |pattern| {
                PatternStudy::survey(runner, pattern, self.distance).inspect(|_| progress.advance(1))
            };
            patterns.into_par_iter().with_max_len(1).map(survey).collect()
        };

        let sites: Vec<_> = catalogue.sites.iter().filter(|site| self.wants(site.id)).collect();
        let mut studies =
            survey("places", sites.iter().map(|site| LeakPattern::alone(catalogue, site)).collect())?;
        let usable =
            || sites.iter().zip(&studies).filter(|(_, it)| it.verdict() == Verdict::Secure).map(|it| *it.0);
        let pairs = usable().flat_map(|a| usable().map(move |b| LeakPattern::pair(catalogue, [a, b])));
        let joint_uses = catalogue.joint_uses.iter().filter(|joint| self.wants(joint.id));
        let patterns = pairs.chain(joint_uses.map(|joint| LeakPattern::joint(catalogue, joint))).collect();
        let mut patterns = survey("patterns", patterns)?;

        let failing = patterns.iter_mut().filter(|study| study.failures().next().is_some()).collect();
        RemedySearch { runner, costs: &costs, reach: self.distance, progress }.run(catalogue, failing)?;
        studies.extend(patterns);
        if studies.iter().all(PatternStudy::is_untested) {
            bail!("--only: `{}` runs none of these instructions", core.profile.name);
        }
        let limit = limits.reason().filter(|_| studies.iter().any(|study| study.is_cut));
        Ok(CoreStudy {
            core: describe::provenance(core),
            studies,
            costs,
            limit,
            assumptions: assumptions(core),
        })
    }
}

fn assumptions(core: &LinkedCore) -> Vec<String> {
    let own = [
        "Each vector has one secret and one probe. Three values may leak together where no two do.",
        "Other operands have one fixed value, and pairs of places have one choice of registers.",
        "The rules are a guide, not a proof of a program. `aleak verify` gives that.",
    ];
    let traceless = "The netlist has no instruction trace, so the code after each vector is checked with it.";
    let own = own.into_iter().chain((!core.has_trace).then_some(traceless)).map(String::from);
    core.netlist.assumptions.iter().chain(&core.profile.assumptions).cloned().chain(own).collect()
}
