//! The report on traces as one page. `templates/traces.html` has the markup, and escapes all text.

use askama::Template;

use super::report::{TestedFinding, TraceReport, TraceVerdict};
use crate::base::text::printable;
use crate::report::Verdict;

/// Of a plot, in the units of its SVG.
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 200.0;
const MARGIN: f64 = 56.0;
const NARROWEST_BAND: f64 = 2.0;
/// A longer curve is drawn by the lowest and the highest value in each of so many columns.
const COLUMNS: usize = 900;
const MOST_TICKS: usize = 10;
/// The findings that get their number in the plots, and the room that one takes.
const NUMBERED_FINDINGS: usize = 20;
const NUMBER_WIDTH: f64 = 16.0;

#[derive(Template)]
#[template(path = "traces.html")]
struct TracePage {
    is_leak: bool,
    headline: String,
    summary: Vec<String>,
    plots: Vec<TracePlot>,
    /// `cycle` or `sample`, and the marks on that axis.
    unit: &'static str,
    ticks: Vec<(f64, u64)>,
    untested: Vec<PlotBand>,
    leaks: Vec<PlotBand>,
    numbers: Vec<(f64, usize)>,
    findings_title: Option<String>,
    findings: Vec<FindingRow>,
    notes: Vec<String>,
}

struct TracePlot {
    title: String,
    caption: String,
    points: String,
    /// The height and the value of each mark on the axis, and whether it is a threshold.
    levels: Vec<(f64, String, bool)>,
}

struct PlotBand {
    left: f64,
    width: f64,
}

struct FindingRow {
    height: String,
    is_shown: bool,
    heading: String,
    remark: String,
    details: String,
}

impl TraceReport {
    /// Where a sample begins.
    fn left_of(&self, sample: usize) -> f64 {
        WIDTH * sample as f64 / self.samples as f64
    }

    /// Covers the samples that are set. Bands that would touch become one.
    fn bands(&self, is_set: &[bool]) -> Vec<PlotBand> {
        let mut bands: Vec<PlotBand> = Vec::new();
        for sample in (0..is_set.len()).filter(|&sample| is_set[sample]) {
            let (left, width) = (self.left_of(sample), self.left_of(1).max(NARROWEST_BAND));
            match bands.last_mut() {
                Some(last) if left <= last.left + last.width + 0.01 => last.width = left + width - last.left,
                _ => bands.push(PlotBand { left, width }),
            }
        }
        bands
    }

    fn plot(&self, title: String, caption: String, t: &[f64]) -> TracePlot {
        let most = t.iter().fold(1.5 * self.threshold, |most, t| t.abs().max(most));
        let height = |t: f64| HEIGHT / 2.0 * (1.0 - t / most);
        let per_column = t.len().div_ceil(COLUMNS);
        let mut points = String::new();
        for (column, values) in t.chunks(per_column).enumerate() {
            let middle = self.left_of(column * per_column) + self.left_of(values.len()) / 2.0;
            let extremes =
                [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or_default());
            for t in &extremes[..values.len().min(2)] {
                points += &format!("{middle:.1},{:.1} ", height(*t));
            }
        }
        // The labels of two thresholds that lie close together would overlap.
        let has_room = height(0.0) - height(self.threshold) > 7.0;
        let label = |t: f64| {
            if has_room {
                t.to_string()
            } else if t > 0.0 {
                format!("±{t}")
            } else {
                String::new()
            }
        };
        let extremes = [most, -most].map(|t| (height(t), format!("{t:.0}"), false));
        let thresholds = [self.threshold, -self.threshold].map(|t| (height(t), label(t), true));
        TracePlot { title, caption, points, levels: extremes.into_iter().chain(thresholds).collect() }
    }

    /// Round numbers of cycles if there is one sample for each, and else of samples.
    fn ticks(&self) -> Vec<(f64, u64)> {
        let first = self.cycle_of(0).filter(|_| self.has_sample_per_cycle()).unwrap_or(0);
        let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
        let step = steps.find(|step| step * MOST_TICKS >= self.samples).expect("the steps grow");
        let numbers = (first.next_multiple_of(step as u64)..first + self.samples as u64).step_by(step);
        numbers
            .map(|number| (self.left_of((number - first) as usize) + self.left_of(1) / 2.0, number))
            .collect()
    }

    /// The rank of the first findings, each above its peak, as far as there is room.
    fn numbers(&self) -> Vec<(f64, usize)> {
        let mut numbers: Vec<(f64, usize)> = Vec::new();
        for (rank, tested) in (1..).zip(&self.findings).take(NUMBERED_FINDINGS) {
            let middle = tested.peak.map(|peak| self.left_of(peak.sample) + self.left_of(1) / 2.0);
            let is_free =
                |middle: &f64| numbers.iter().all(|(other, _)| (other - middle).abs() >= NUMBER_WIDTH);
            numbers.extend(middle.filter(is_free).map(|middle| (middle, rank)));
        }
        numbers
    }

    fn row(&self, tested: &TestedFinding) -> FindingRow {
        FindingRow {
            height: tested.height(),
            is_shown: tested.peak.is_some_and(|peak| peak.t.abs() > self.threshold),
            heading: printable(&tested.finding.heading()),
            remark: printable(&self.remark(tested).unwrap_or_default()),
            details: tested.finding.details(),
        }
    }

    pub fn to_html(&self) -> String {
        let lines = |lines: &[String]| lines.iter().map(|line| printable(line)).collect();
        let mut plots = Vec::new();
        if !self.specific.is_empty() {
            let caption =
                "At each sample, the t furthest from 0 among the findings that may show there.".into();
            plots.push(self.plot("By the findings' events".into(), caption, &self.specific));
        }
        for test in &self.tests {
            plots.push(self.plot(
                format!("Fixed against random, order {}", test.order),
                self.test_line(test),
                &test.t,
            ));
        }
        let (mut is_untested, mut is_leaking) =
            (vec![self.groups.is_some(); self.samples], vec![false; self.samples]);
        self.tested.iter().for_each(|&[first, last]| is_untested[first..=last].fill(false));
        let leaks =
            self.findings.iter().map(|tested| &tested.finding).filter(|it| it.verdict == Verdict::Leak);
        for &cycle in leaks.filter(|_| self.cycles.is_some()).flat_map(|finding| &finding.cycles) {
            is_leaking[self.samples_of(cycle)].fill(true);
        }
        let page = TracePage {
            is_leak: self.verdict == TraceVerdict::Leak,
            headline: printable(&self.headline()),
            summary: lines(&self.summary()),
            plots,
            unit: if self.has_sample_per_cycle() { "cycle" } else { "sample" },
            ticks: self.ticks(),
            untested: self.bands(&is_untested),
            leaks: self.bands(&is_leaking),
            numbers: self.numbers(),
            findings_title: self.findings_title(),
            findings: self.findings.iter().map(|tested| self.row(tested)).collect(),
            notes: lines(&self.notes),
        };
        page.to_string()
    }
}
