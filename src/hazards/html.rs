//! The rules as one page, with a matrix of the pairs. `templates/hazards.html` has the markup, and escapes all text.

use std::collections::BTreeMap;

use askama::Template;

use super::report::{CoreHazards, HazardReport, PatternResult, PlaceResult};
use super::text::{ChangeTable, KEY};
use crate::base::text::printable;
use crate::report::{LabelledLines, Verdict};

#[derive(Template)]
#[template(path = "hazards.html")]
struct HazardPage {
    cores: Vec<CoreSection>,
    changes: Vec<ChangeTable>,
}

struct CoreSection {
    verdict: Verdict,
    headline: String,
    summary: Vec<String>,
    digest: Vec<String>,
    /// The place of A, its description, and a cell for each place of B.
    matrix: Vec<(String, String, Vec<MatrixCell>)>,
    rules: Vec<(usize, Verdict, String, Vec<LabelledLines>)>,
    assumptions: Vec<String>,
}

struct MatrixCell {
    /// A verdict, or `lasting` for a leak with no end.
    class: String,
    rule: Option<usize>,
    tooltip: String,
}

fn describe(place: &PlaceResult) -> String {
    format!("{} {}", place.role, place.instruction)
}

fn matrix(core: &CoreHazards) -> Vec<(String, String, Vec<MatrixCell>)> {
    let pairs: BTreeMap<[&String; 2], &PatternResult> =
        core.patterns.iter().filter_map(|it| Some((it.places.as_ref()?.each_ref(), it))).collect();
    let cell = |first: &PlaceResult, second: &PlaceResult| {
        let pattern = pairs.get(&[&first.id, &second.id]);
        let (verdict, rule) = pattern.map_or((Verdict::Unknown, None), |it| (it.verdict, it.rule));
        let ends = rule.and_then(|number| core.rules[number - 1].ends);
        let lasts = verdict == Verdict::Leak && ends.is_some_and(|ends| ends.nops.or(ends.alu).is_none());
        MatrixCell {
            class: if lasts { "lasting".into() } else { verdict.to_string() },
            rule,
            tooltip: format!("A is {}, then B is {}: {verdict}", describe(first), describe(second)),
        }
    };
    let row = |first: &PlaceResult| {
        (first.id.clone(), describe(first), core.places.iter().map(|second| cell(first, second)).collect())
    };
    core.places.iter().map(row).collect()
}

fn printable_lines(lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| printable(line)).collect()
}

impl HazardReport {
    pub fn to_html(&self) -> String {
        let section = |core: &CoreHazards| {
            let rules = core.rules.iter().map(|rule| {
                let rows =
                    self.rows(core, rule, false).into_iter().map(|(label, it)| (label, printable_lines(&it)));
                (rule.number, rule.verdict, printable(&rule.heading()), rows.collect())
            });
            CoreSection {
                verdict: if core.complete { core.verdict() } else { Verdict::Unknown },
                headline: printable(&core.headline()),
                summary: printable_lines(&[vec![self.setup()], core.summary()].concat()),
                digest: core.digest(),
                matrix: matrix(core),
                rules: rules.collect(),
                assumptions: printable_lines(&core.assumptions),
            }
        };
        let changes =
            self.comparison.iter().flat_map(|comparison| self.changes(comparison)).map(|(title, rules)| {
                (printable(&title), rules.into_iter().map(|(rule, fate)| (printable(&rule), fate)).collect())
            });
        HazardPage { cores: self.cores().map(section).collect(), changes: changes.collect() }.to_string()
    }
}
