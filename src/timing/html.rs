//! The timing report as one page. `templates/timing.html` has the markup, and escapes all text.

use askama::Template;

use super::report::{TimeClass, TimingReport};
use super::text::{assignments, counts, place};
use crate::base::text::printable;
use crate::report::Verdict;

/// Of the histogram, in the units of its SVG.
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 200.0;
const WIDEST_BAR: f64 = 60.0;
const DIGIT_WIDTH: f64 = 12.0;

#[derive(Template)]
#[template(path = "timing.html")]
struct TimingPage {
    verdict: Verdict,
    headline: String,
    summary: Vec<String>,
    histogram: Option<Histogram>,
    sections: Vec<(String, Vec<String>)>,
    classes: Vec<[String; 4]>,
}

/// A bar for each class, at its place on the axis of cycles.
struct Histogram {
    bars: Vec<HistogramBar>,
    bar_width: f64,
    most_runs: u64,
}

struct HistogramBar {
    left: f64,
    middle: f64,
    top: f64,
    height: f64,
    cycles: String,
    runs: u64,
    /// `None` where it would overlap the label before.
    label: Option<u64>,
}

impl Histogram {
    fn of(classes: &[TimeClass]) -> Option<Self> {
        let (lowest, highest) = (classes.first()?.cycles, classes.last()?.cycles);
        let most_runs = classes.iter().map(|class| class.runs).fold(1, u64::max);
        let scale = (WIDTH - WIDEST_BAR) / (highest - lowest).max(1) as f64;
        let nearest = classes.windows(2).map(|pair| pair[1].cycles - pair[0].cycles).min().unwrap_or(1);
        let bar_width = (0.8 * scale * nearest as f64).clamp(1.0, WIDEST_BAR);
        let mut free_from = 0.0;
        let bar = |class: &TimeClass| {
            let middle = WIDEST_BAR / 2.0 + scale * (class.cycles - lowest) as f64;
            let height = (HEIGHT * class.runs as f64 / most_runs as f64).max(2.0);
            let label = (middle >= free_from).then_some(class.cycles);
            if label.is_some() {
                free_from = middle + DIGIT_WIDTH * f64::from(highest.max(10).ilog10() + 1);
            }
            let (left, top) = (middle - bar_width / 2.0, HEIGHT - height);
            let cycles = counts(std::slice::from_ref(class));
            HistogramBar { left, middle, top, height, cycles, runs: class.runs, label }
        };
        Some(Self { bars: classes.iter().map(bar).collect(), bar_width, most_runs })
    }
}

fn table_row(class: &TimeClass) -> [String; 4] {
    let parting = class.parts_at.as_ref().map(|it| format!("cycle {}, {}", it.cycle, place(&it.instruction)));
    let (cycles, example) = (counts(std::slice::from_ref(class)), assignments(&class.secrets, true));
    [cycles, class.runs.to_string(), printable(&example), printable(&parting.unwrap_or_default())]
}

impl TimingReport {
    pub fn to_html(&self) -> String {
        let lines = |lines: Vec<String>| lines.iter().map(|line| printable(line)).collect();
        let classes = if self.proof.is_none() { &self.classes[..] } else { &[] };
        let sections = self.sections().into_iter().filter(|(_, items)| !items.is_empty());
        let page = TimingPage {
            verdict: self.verdict,
            headline: printable(&self.headline()),
            summary: lines(self.summary()),
            histogram: Histogram::of(classes),
            sections: sections.map(|(title, items)| (title, lines(items))).collect(),
            classes: classes.iter().map(table_row).collect(),
        };
        page.to_string()
    }
}
