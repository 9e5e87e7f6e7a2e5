//! Sets the t-tests beside the proof's findings, and gives the verdict.

use std::path::Path;

use super::Job;
use super::lab::{LabTest, LabTraces};
use super::report::{GroupTest, Peak, TestedFinding, TraceReport, TraceVerdict, VERSION};
use super::simulate::Campaign;
use super::values::Split;
use super::welch::{FEWEST_TRACES, threshold};
use crate::base::error::Result;
use crate::explain::describe::provenance;
use crate::policy::Model;
use crate::report::{Finding, Report, Verdict, Witness, cycle_list};
use crate::run::Design;

const HIGHEST_ORDER: usize = 2;
const LISTED_CYCLES: usize = 6;
const NOT_RECORDED: &str = "the traces leave out its cycles";

/// Finds a finding again after the report has been sorted.
pub(super) type WitnessKey = (Option<Witness>, Option<String>);

pub(super) fn witness_key(finding: &Finding) -> WitnessKey {
    (finding.witness.clone(), finding.signals.first().cloned())
}

fn too_few() -> String {
    format!("a t-test needs at least {FEWEST_TRACES} traces on each side")
}

impl TraceReport {
    fn new(job: &Job, proof: Option<&Report>, traces: usize, samples: usize) -> Self {
        let untested = |finding: &Finding| TestedFinding {
            peak: None,
            classes: None,
            untested: None,
            finding: finding.clone(),
        };
        Self {
            version: VERSION,
            verdict: TraceVerdict::Unknown,
            input: job.input.display().to_string(),
            cpu: if let Design::Firmware(core, _) = job.design { Some(provenance(core)) } else { None },
            seed: job.settings.seed,
            order: job.settings.order.min(HIGHEST_ORDER),
            lab: None,
            traces,
            samples,
            cycles: None,
            noise: None,
            scale: None,
            groups: None,
            tested: Vec::new(),
            threshold: 0.0,
            tests: Vec::new(),
            proof: proof.map(Report::setup),
            findings: proof.iter().flat_map(|proof| proof.ranked()).map(untested).collect(),
            specific: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
            stats: Default::default(),
        }
    }

    /// The threshold must be set.
    fn test_groups(&mut self, counts: [u64; 2], curves: Option<[Vec<f64>; 2]>, tested: &[usize]) {
        self.groups = Some(counts);
        self.tested = tested.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect();
        self.notes.extend(curves.is_none().then(|| format!("The groups were not compared: {}.", too_few())));
        for (order, t) in (1..).zip(curves.into_iter().flatten()) {
            let peak =
                self.peak(std::slice::from_ref(&t), 0, tested.iter().copied()).map(|it| Peak { order, ..it });
            let above = tested.iter().copied().filter(|&sample| t[sample].abs() > self.threshold).collect();
            self.tests.push(GroupTest { order, peak, above, t });
        }
    }

    /// Where a finding may show, in order.
    fn samples_of_finding(&self, finding: &Finding) -> Vec<usize> {
        let mut ranges: Vec<_> = finding.cycles.iter().map(|&cycle| self.samples_of(cycle)).collect();
        ranges.dedup();
        let mut samples: Vec<usize> = ranges.into_iter().flatten().collect();
        samples.sort_unstable();
        samples.dedup();
        samples
    }

    fn decide(mut self, job: &Job) -> Self {
        let height = |finding: &TestedFinding| finding.peak.map_or(-1.0, |peak| peak.t.abs());
        self.findings.sort_by(|a, b| height(b).total_cmp(&height(a)));
        if self.deciding_peak().is_some_and(|peak| peak.t.abs() > self.threshold) {
            self.verdict = TraceVerdict::Leak;
            if job.policy.outputs.iter().any(|output| output.declassify.is_some()) {
                self.notes.push(
                    "A declassified output differs between the groups too, and counts here as a leak.".into(),
                );
            }
        }
        self
    }
}

/// Says where the traces show what the proof did not name.
fn unnamed_cycles(report: &TraceReport, proof: &Report) -> Option<String> {
    let samples = report.tests.first()?.above.iter();
    let cycles = samples.filter_map(|&sample| report.cycle_of(sample));
    let cycles: Vec<u64> =
        cycles.filter(|cycle| proof.leaking_cycles.binary_search(cycle).is_err()).collect();
    let cause = match proof.model {
        Model::Value | Model::Glitch => format!("The {} model does not see toggles.", proof.model),
        _ if !proof.findings.iter().all(|finding| finding.verdict == Verdict::Leak) => {
            "It did not decide all.".into()
        }
        _ => "At the edge of a window, the instructions outside it toggle wires too.".into(),
    };
    Some(format!("The proof names no leak in {}. {cause}", cycle_list(&cycles, LISTED_CYCLES)?))
}

pub(super) fn of_simulation(
    job: &Job,
    campaign: Campaign,
    noise: f64,
    proof: Option<&Report>,
) -> TraceReport {
    let Campaign { cycles, is_checked, scale, sums, files, notes } = campaign;
    let blank = TraceReport::new(job, proof, sums.counts.iter().sum::<u64>() as usize, is_checked.len());
    let tested: Vec<usize> = (0..is_checked.len()).filter(|&sample| is_checked[sample]).collect();
    let mut report = TraceReport {
        cycles: Some([cycles.start, cycles.end - 1]),
        noise: Some(noise),
        scale: Some(scale),
        threshold: threshold(tested.len() * blank.order),
        files,
        notes,
        ..blank
    };
    let curves = sums.t();
    for at in 0..report.findings.len() {
        let finding = &report.findings[at].finding;
        if finding.verdict == Verdict::Leak {
            let samples = report.samples_of_finding(finding).into_iter();
            let peak = curves.as_ref().and_then(|curves| report.peak(&curves[..report.order], 0, samples));
            let untested =
                peak.is_none().then(|| if curves.is_some() { NOT_RECORDED.into() } else { too_few() });
            (report.findings[at].peak, report.findings[at].untested) = (peak, untested);
        }
    }
    report.test_groups(sums.counts, curves, &tested);
    report
        .notes
        .extend(tested.is_empty().then(|| "No sample lies in a checked window, so none was tested.".into()));
    report.notes.extend(proof.and_then(|proof| unnamed_cycles(&report, proof)));
    report.decide(job)
}

pub(super) fn of_lab(
    job: &Job,
    folder: &Path,
    traces: &LabTraces,
    proof: &Report,
    partitions: &[(WitnessKey, Split)],
) -> Result<TraceReport> {
    let mut report = TraceReport::new(job, Some(proof), traces.file.rows(), traces.file.columns());
    let whole_run =
        proof.simulated_cycles().filter(|&cycles| cycles == report.samples as u64).map(|cycles| 0..cycles);
    report.cycles = job.cycles.clone().or(whole_run).map(|cycles| [cycles.start, cycles.end - 1]);
    report.lab = Some(folder.display().to_string());

    let groups = traces.groups.as_ref();
    let mut tests =
        Vec::from_iter(groups.map(|classes| LabTest { classes, among: None, samples: 0..report.samples }));
    // For each finding that can be tested: its position, that of its test, and its samples.
    let mut planned = Vec::new();
    for at in 0..report.findings.len() {
        let finding = &report.findings[at].finding;
        let (key, samples) = (witness_key(finding), report.samples_of_finding(finding));
        let partition = partitions.iter().rfind(|(known, _)| *known == key).map(|(_, partition)| partition);
        report.findings[at].untested = match (partition, samples.first().zip(samples.last())) {
            _ if finding.verdict != Verdict::Leak => None,
            (None, _) => Some("it is about no probe".into()),
            (Some(Err(reason)), _) => Some(reason.clone()),
            (_, None) => Some(NOT_RECORDED.into()),
            (Some(Ok(classes)), Some((&first, &last))) => {
                // Where the secret is fixed, an event on it is too, and would take any other leak for its own.
                let test = LabTest { classes, among: groups, samples: first..last + 1 };
                let known = tests.iter().position(|known| *known == test);
                planned.push((at, known.unwrap_or(tests.len()), samples));
                tests.extend(known.is_none().then_some(test));
                None
            }
        };
    }
    report.threshold = threshold(report.order * tests.iter().map(|test| test.samples.len()).sum::<usize>());
    let results = traces.run(job, &tests, |sums| (sums.counts, sums.t()))?;

    report.specific = vec![0.0; if planned.is_empty() { 0 } else { report.samples }];
    for (at, test, samples) in planned {
        let ((counts, curves), first) = (&results[test], tests[test].samples.start);
        let curves = curves.as_ref().map_or(&[][..], |curves| &curves[..report.order]);
        for (&sample, t) in curves.iter().flat_map(|t| samples.iter().map(move |it| (it, t[it - first]))) {
            report.specific[sample] =
                if t.abs() > report.specific[sample].abs() { t } else { report.specific[sample] };
        }
        let peak = report.peak(curves, first, samples.into_iter());
        let untested = || {
            format!("its event holds in {} of {} traces, and {}", counts[1], counts[0] + counts[1], too_few())
        };
        let finding = &mut report.findings[at];
        (finding.peak, finding.classes, finding.untested) =
            (peak, Some(*counts), peak.is_none().then(untested));
    }
    if let Some((counts, curves)) = results.into_iter().next().filter(|_| groups.is_some()) {
        report.test_groups(counts, curves, &Vec::from_iter(0..report.samples));
    }
    if report.cycles.is_none() && !report.specific.is_empty() {
        let note = "Each finding was looked for in the whole trace, so findings with one event rank alike. --cycles says \
                    which cycles the traces span.";
        report.notes.push(note.into());
    }
    Ok(report.decide(job))
}
