//! A fixed-against-random campaign on the lanes.
//!
//! Batches run side by side, each writes its own rows, and their sums are merged in order. So neither the files nor the
//! test depend on the threads, and memory does not grow with the number of traces.

use std::ops::Range;

use rayon::prelude::*;

use super::Job;
use super::draw::{Draws, LabelSampler};
use super::firmware::FirmwareRuns;
use super::folder::{DraftFolder, FolderWriter};
use super::netlist::NetlistRuns;
use super::record::{BatchEnd, Pilot, SampleSink, TraceFormat, TraceRecorder};
use super::report::ArrayFile;
use super::welch::PowerSums;
use crate::base::error::{Error, Result, bail};
use crate::base::lanes::LANES;
use crate::base::text::counted;
use crate::policy::Target;
use crate::run::{Design, Termination};

/// The batches that are merged together hold the sums of about this many samples for each thread.
const SAMPLES_PER_WAVE: usize = 1 << 16;
const MOST_BATCHES_PER_WAVE: usize = 16;

enum LaneRuns {
    Firmware(Box<FirmwareRuns>),
    Netlist(Box<NetlistRuns>),
}

impl LaneRuns {
    fn new(job: &Job, last: u64) -> Result<(Self, LabelSampler)> {
        let (runs, widths) = match (job.design, &job.policy.target) {
            (Design::Firmware(core, firmware), Target::Firmware(run)) => {
                let runs = FirmwareRuns::new(core, firmware, job.policy, run)?;
                let widths = runs.boot.places.labels.iter().map(|(_, shares)| shares[0].len()).collect();
                (Self::Firmware(Box::new(runs)), widths)
            }
            _ => {
                let runs = NetlistRuns::new(job.design, job.policy, job.settings, last, job.limits)?;
                let widths = runs.widths.clone();
                (Self::Netlist(Box::new(runs)), widths)
            }
        };
        Ok((runs, LabelSampler::new(job.policy.labels.iter().zip(widths), job.settings.seed)?))
    }

    fn run<S: SampleSink>(&self, draws: &Draws, new_sink: impl Fn() -> S) -> (S, BatchEnd) {
        let in_cohorts_of = |size| {
            let mut sink = new_sink();
            let end = match self {
                Self::Firmware(runs) => runs.run(draws, size, &mut sink)?,
                Self::Netlist(runs) => runs.run(draws, &mut sink),
            };
            Some((sink, end))
        };
        in_cohorts_of(LANES).or_else(|| in_cohorts_of(1)).expect("one lane agrees with itself")
    }
}

/// The runs whose traces are not simply one whole run each.
#[derive(Default)]
struct Irregularities {
    shorter: usize,
    longer: usize,
    failed: usize,
    first_failure: Option<String>,
    clipped: u64,
}

impl Irregularities {
    fn count(&mut self, ends: &[Option<(Termination, u64)>], length: u64) {
        for &end in ends {
            match end {
                None => self.longer += 1,
                Some((Termination::Finished, cycles)) => self.shorter += usize::from(cycles < length),
                Some((end, cycles)) => {
                    self.failed += 1;
                    self.first_failure.get_or_insert_with(|| end.describe(cycles));
                }
            }
        }
    }

    fn notes(&self, is_cut_on_purpose: bool) -> Vec<String> {
        let runs = |count| counted(count, "run");
        let notes = [
            (self.shorter > 0).then(|| {
                format!(
                    "{} ended before the last sample, and show no toggles from there on. If the time depends on a \
                     secret, that alone gives a high t; see `aleak timing`.",
                    runs(self.shorter)
                )
            }),
            (self.longer > 0 && !is_cut_on_purpose)
                .then(|| format!("{} went on past the last sample.", runs(self.longer))),
            (self.first_failure.as_ref()).map(|first| {
                format!("{} failed, and show no toggles from there on. The first {first}.", runs(self.failed))
            }),
            (self.clipped > 0).then(|| format!("{} did not fit 16 bits.", counted(self.clipped as usize, "sample"))),
        ];
        notes.into_iter().flatten().collect()
    }
}

pub(super) struct Campaign {
    pub cycles: Range<u64>,
    /// For each sample, whether a proof checks its cycle.
    pub is_checked: Vec<bool>,
    pub scale: u32,
    pub sums: PowerSums,
    pub files: Vec<ArrayFile>,
    pub notes: Vec<String>,
}

/// The cycles that were asked for, or else all up to the end of the pilot's longest run.
fn recorded_cycles(job: &Job, end: &BatchEnd) -> Result<Range<u64>> {
    let ended = || end.ends.iter().flatten();
    let finished = ended().filter(|(end, _)| *end == Termination::Finished).map(|&(_, cycles)| cycles).max();
    let longest = end.ends.iter().map(|end| end.map_or(u64::MAX, |(_, cycles)| cycles)).fold(0, u64::max);
    match (job.cycles.clone(), finished, ended().next()) {
        (Some(wanted), ..) if wanted.end <= longest => Ok(wanted),
        (None, Some(cycles @ 1..), _) => Ok(0..cycles),
        (_, None, Some(&(end, cycles))) => bail!(
            "{}: no run reached its end; the first {}. --cycles can record some of its {}",
            job.input.display(),
            end.describe(cycles),
            counted(cycles as usize, "cycle")
        ),
        _ => bail!("--cycles: the run has only {}, counted from 0", counted(longest as usize, "cycle")),
    }
}

pub(super) fn simulate(job: &Job, count: usize, noise: f64, folder: Option<DraftFolder>) -> Result<Campaign> {
    let stopped =
        || Error::limit(format!("{} before the first trace", job.limits.reason().unwrap_or_default()));
    job.progress.stage("measuring the run", None);
    let wanted = job.cycles.clone().unwrap_or(0..u64::MAX);
    let (runs, sampler) = LaneRuns::new(job, wanted.end - 1)?;
    let (pilot, pilot_end) = runs.run(&sampler.batch(0), || Pilot::new(wanted.clone(), job.limits));
    if job.limits.reason().is_some() {
        return Err(stopped());
    }
    let (cycles, scale) = (recorded_cycles(job, &pilot_end)?, pilot.scale(noise));
    let samples = (cycles.end - cycles.start) as usize;
    let centre = pilot.typical[..samples].iter().map(|toggles| (toggles / scale).into()).collect();
    let format = TraceFormat { cycles: cycles.clone(), noise, scale, centre };
    let create = |folder| FolderWriter::create(folder, samples, &sampler.batch(0), &pilot_end.instances);
    let writer = folder.map(create).transpose()?;

    let run_batch = |number: usize| -> Result<_> {
        let (draws, rows) = (sampler.batch(number), number * LANES..count.min((number + 1) * LANES));
        let file = writer.as_ref().map(FolderWriter::traces);
        let (recorder, mut end) =
            runs.run(&draws, || TraceRecorder::new(&format, file, job.limits, &draws, rows.clone()));
        let Some((sums, clipped)) = recorder.finish()? else { return Ok(None) };
        writer.iter().try_for_each(|writer| writer.write_inputs(&draws, rows.clone()))?;
        job.progress.advance(rows.len() as u64);
        end.ends.truncate(rows.len());
        Ok(Some((sums, clipped, end)))
    };
    job.progress.stage("traces", Some(count as u64));
    let (mut sums, mut odd, batches) =
        (PowerSums::new(samples), Irregularities::default(), count.div_ceil(LANES));
    let wave = rayon::current_num_threads() * (SAMPLES_PER_WAVE / samples).clamp(1, MOST_BATCHES_PER_WAVE);
    for first in (0..batches).step_by(wave).take_while(|_| job.limits.reason().is_none()) {
        // In order, so that a limit finds few finished batches behind an unfinished one.
        let numbered = (first..batches.min(first + wave)).par_bridge().map(|it| Ok((it, run_batch(it)?)));
        let mut finished = numbered.collect::<Result<Vec<_>>>()?;
        finished.sort_by_key(|(number, _)| *number);
        for (more, clipped, end) in finished.into_iter().map_while(|(_, batch)| batch) {
            sums.merge(&more);
            odd.clipped += clipped;
            odd.count(&end.ends, cycles.end);
        }
    }

    let done = sums.counts.iter().sum::<u64>() as usize;
    if done == 0 {
        return Err(stopped());
    }
    let mut notes = odd.notes(job.cycles.is_some());
    if let Some(reason) = job.limits.reason().filter(|_| done < count) {
        notes.insert(0, format!("There are only {done} of {count} traces: {reason}."));
    }
    let files = writer.map(|writer| writer.finish(done)).transpose()?.unwrap_or_default();
    Ok(Campaign { cycles, is_checked: pilot.is_checked[..samples].to_vec(), scale, sums, files, notes })
}
