//! `aleak traces`: simulates power traces, or reads a lab's, and holds their t-tests against the proof's findings.
//!
//! A test is statistics on one power model, so nothing here can grant a proof's verdict.

mod conclude;
mod draw;
mod firmware;
mod folder;
mod html;
mod lab;
mod netlist;
mod npy;
mod record;
mod report;
mod simulate;
mod text;
mod values;
mod welch;

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::progress::Progress;
use crate::policy::{LabelRole, Options, Policy, Settings};
use crate::report::{Finding, Report};
use crate::run::Design;
use crate::verify::{LeakEvent, WitnessObserver, verify_design};
pub(crate) use folder::DraftFolder;
use lab::LabTraces;
pub(crate) use report::{TraceReport, TraceVerdict};
use values::LabValues;

/// What the proof gets without `--timeout`. With it, it gets half.
const DEFAULT_PROOF_TIME: Duration = Duration::from_secs(60);

pub(crate) enum TraceSource<'a> {
    /// `noise` is a standard deviation in toggles. Without `has_proof`, there are no findings to compare with.
    Simulation {
        count: usize,
        noise: f64,
        folder: Option<DraftFolder<'a>>,
        has_proof: bool,
    },
    Lab(&'a Path),
}

/// What every part reads.
struct Job<'a> {
    input: &'a Path,
    design: &'a Design,
    policy: &'a Policy,
    settings: &'a Settings,
    /// Those that the traces span, if the user said so.
    cycles: Option<Range<u64>>,
    limits: &'a Limits,
    progress: &'a dyn Progress,
}

impl Job<'_> {
    fn prove(&self, observer: Option<WitnessObserver>) -> Result<Report> {
        let time = self.settings.timeout.map_or(DEFAULT_PROOF_TIME, |timeout| timeout / 2);
        let limits = Limits::start(Some(time), self.settings.max_memory);
        let blank = Report::new(self.input, self.settings, None);
        verify_design(self.design, self.policy, self.settings, limits, self.progress, observer, blank)
    }

    fn test_lab(&self, folder: &Path, traces: &LabTraces, values: &LabValues) -> Result<TraceReport> {
        // An event's expressions are gone once the proof has moved on, so each is evaluated when it is found.
        let partitions = Mutex::new(Vec::new());
        let observer = |finding: &Finding, event: &LeakEvent| {
            let (key, partition) = (conclude::witness_key(finding), values.partition(event, self.limits));
            partitions.lock().unwrap_or_else(PoisonError::into_inner).push((key, partition));
        };
        let proof = self.prove(Some(&observer))?;
        let partitions = partitions.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        let partitions =
            partitions.map(|(key, partition)| Ok((key, partition?))).collect::<Result<Vec<_>>>()?;
        conclude::of_lab(self, folder, traces, &proof, &partitions)
    }
}

pub(crate) fn traces(
    input: &Path,
    options: &Options,
    source: &TraceSource,
    cycles: Option<Range<u64>>,
    progress: &dyn Progress,
) -> Result<TraceReport> {
    let started = Instant::now();
    let (policy, settings) = crate::run::load_policy(input, options)?;
    if policy.labels.iter().all(|label| label.role != LabelRole::Secret) {
        return Err(Error::in_file(&policy.path, "nothing is secret; add a [[secret]]"));
    }
    let settings = Settings { shard: None, ..settings };
    let (pool, limits) = (settings.thread_pool()?, settings.start_limits());
    let load = || Design::load_within(input, &policy, &settings, &limits);
    let run = |design: &Design, work: &(dyn Fn(&Job) -> Result<TraceReport> + Sync)| {
        let (policy, settings, cycles, limits) = (&policy, &settings, cycles.clone(), &limits);
        pool.install(|| work(&Job { input, design, policy, settings, cycles, limits, progress }))
    };
    let mut report = match *source {
        TraceSource::Simulation { count, noise, folder, has_proof } => run(&load()?, &|job| {
            let proof = has_proof.then(|| job.prove(None)).transpose()?;
            Ok(conclude::of_simulation(
                job,
                simulate::simulate(job, count, noise, folder)?,
                noise,
                proof.as_ref(),
            ))
        })?,
        TraceSource::Lab(folder) => {
            // Bad files are refused before the design is loaded, which may take long.
            let traces = LabTraces::open(folder)?;
            let values = LabValues::open(folder, &policy.labels, traces.file.rows())?;
            if values.is_empty() && traces.groups.is_none() {
                let cause =
                    "has neither groups.npy nor any label's values in labels/, so there is nothing to test";
                return Err(Error::in_file(folder, cause));
            }
            run(&load()?, &|job| job.test_lab(folder, &traces, &values))?
        }
    };
    report.stats.insert("seconds".into(), started.elapsed().as_secs_f64());
    Ok(report)
}
