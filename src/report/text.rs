//! The report for a terminal: the verdict, the causes, the outputs and the assumptions.

use std::collections::HashMap;

use super::phrases::{abridge, aligned, cycle_list, file_and_line};
use super::{End, Finding, Report, Verdict};
use crate::base::text::{counted, printable};
use crate::policy::{Model, Notion, Scope, Transition};

/// The strongest causes are shown in full, as far as the screen has room, and the next ones on a line each.
const DETAILED_CAUSES: usize = 3;
const BRIEF_CAUSES: usize = 8;
const SCREEN_LINES: usize = 40;
const SCREEN_COLUMNS: usize = 120;
const LINES_PER_LABEL: usize = 4;

impl std::fmt::Display for End {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} in cycle {}", if self.complete { "ended" } else { "stopped" }, self.cycle)?;
        if let Some(instruction) = &self.instruction {
            write!(out, " at {}", instruction.pc)?;
            instruction.function.iter().try_for_each(|function| write!(out, " in {function}"))?;
        }
        write!(out, ": {}", self.reason)
    }
}

impl Report {
    /// The report for a person. Unless `complete`, it is cut to a screen.
    pub fn to_text(&self, complete: bool) -> String {
        let lines = match complete {
            true => self.page(self.ranked().into_iter().flat_map(in_full).collect()),
            false => {
                let pages = (2..=DETAILED_CAUSES).rev().map(|detailed| self.page(self.summary(detailed)));
                let fitting = pages.into_iter().find(|lines| lines.len() <= SCREEN_LINES);
                fitting.unwrap_or_else(|| self.page(self.summary(1)))
            }
        };
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn page(&self, findings: Vec<String>) -> Vec<String> {
        let outputs =
            section("Outputs", super::finding::named_values(&self.outputs, &self.numbers).into_iter());
        let assumptions =
            section("Assumptions", self.assumptions.iter().map(|assumption| format!("- {assumption}")));
        [self.header(), findings, outputs, assumptions].concat()
    }

    /// The leaks that no baseline accepts, then what is undecided.
    fn summary(&self, detailed: usize) -> Vec<String> {
        let ranked = self.ranked();
        let [leaks, unknowns] = [Verdict::Leak, Verdict::Unknown].map(|verdict| {
            fold(
                ranked
                    .iter()
                    .copied()
                    .filter(|finding| finding.verdict == verdict && finding.accepted.is_none()),
            )
        });
        let lines = match (leaks.is_empty(), unknowns.is_empty()) {
            (false, false) => [list(&leaks, detailed, BRIEF_CAUSES / 2), list(&unknowns, 1, 1)],
            _ => [leaks, unknowns].map(|places| list(&places, detailed, BRIEF_CAUSES)),
        };
        lines.into_iter().flatten().map(|line| clip(&line)).collect()
    }

    /// The verdict, then what it is about.
    pub(super) fn header(&self) -> Vec<String> {
        let mut lines = vec![self.headline(), format!("  {}", self.setup())];
        lines.extend(self.cpu.as_ref().map(|core| format!("  on {}", core.describe())));
        lines.extend(self.end.as_ref().map(|end| clip(&format!("  {end}"))));
        if self.order > 1 && self.scope != Scope::All {
            let scope = self.scope;
            lines.push(format!(
                "  Only probes of one {scope} were combined, which is weaker than --scope all."
            ));
        }
        if let Some(baseline) = &self.baseline {
            let (new, accepted) = (counted(baseline.new, "new leak"), baseline.accepted);
            lines.push(format!("  {new}, and {accepted} that {} accepts", baseline.file));
            if self.findings.iter().any(|finding| finding.accepted.is_some() && self.is_ended_by(finding)) {
                lines.push("  an accepted leak ended the search, so the rest is unknown".into());
            }
            if !baseline.grown.is_empty() {
                let grown = abridge(&baseline.grown, LINES_PER_LABEL);
                lines.push(format!("  leaks have outgrown its entries {grown}"));
            }
            if !baseline.without_size.is_empty() {
                lines.push(
                    "  entries that hold no size let their leaks grow; accept them again with --accept"
                        .into(),
                );
            }
            if !baseline.unused.is_empty() {
                let unused = abridge(&baseline.unused, LINES_PER_LABEL);
                lines.push(format!("  no leak matches its entries {unused}"));
            }
        }
        lines
    }

    fn headline(&self) -> String {
        let checked = counted(self.cycles as usize, "checked cycle");
        let (leaking, unknown) = (self.leaking_cycles.len(), self.unknown_cycles.len());
        let summary = match (self.verdict, leaking, unknown) {
            (Verdict::Secure, ..) => match self.tolerance {
                Some(tolerance) => format!("proved within a tolerance of {tolerance} for {checked}"),
                None => format!("proved for {checked}"),
            },
            (_, 0, 0) => checked,
            // A run can stop in a cycle that no window holds.
            _ if (leaking + unknown) as u64 > self.cycles => {
                let leaks = cycle_list(&self.leaking_cycles, 1).map(|cycles| format!("in {cycles}"));
                let open = cycle_list(&self.unknown_cycles, 1).map(|cycles| format!("undecided in {cycles}"));
                let extent = match self.cycles {
                    0 => "before any cycle was checked".to_owned(),
                    _ => format!("with {checked}"),
                };
                leaks.into_iter().chain(open).chain([extent]).collect::<Vec<_>>().join(", ")
            }
            (_, 0, _) => format!("undecided in {unknown} of {checked}"),
            (_, _, 0) => format!("in {leaking} of {checked}"),
            _ => format!("in {leaking} of {checked}, and {unknown} more undecided"),
        };
        let seconds = self.stats.get("seconds").and_then(serde_json::Value::as_f64);
        let time = seconds.map(|seconds| format!(" ({seconds:.2} s)")).unwrap_or_default();
        format!("{}: {}, {summary}{time}", self.verdict, self.input)
    }

    pub(crate) fn setup(&self) -> String {
        let glitches = matches!(self.model, Model::Glitch | Model::Robust);
        let parts = [
            Some(format!("{} model", self.model)),
            (self.transition == Transition::Xor).then(|| "XOR of transitions".to_owned()),
            (glitches && !self.stability).then(|| "no stability".to_owned()),
            (self.notion != Notion::Probing).then(|| self.notion.to_string().to_uppercase()),
            Some(format!("order {}, {} probes", self.order, self.probe)),
            self.tolerance.map(|tolerance| format!("statistical distances up to {tolerance} pass")),
            self.shard.map(|shard| format!("shard {shard}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn section(title: &str, items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let heading = (items.len() > 0).then(|| [String::new(), title.to_owned()]);
    heading.into_iter().flatten().chain(items.map(|item| format!("  {item}"))).collect()
}

/// Drops the folders of source files, and then cuts out the middle, since a name or a path is known by its end.
fn clip(line: &str) -> String {
    const TAIL: usize = 40;
    let mut line = printable(line);
    while line.chars().count() > SCREEN_COLUMNS
        && let Some(shorter) = without_outermost_folder(&line)
    {
        line = shorter;
    }
    let letters: Vec<char> = line.chars().collect();
    match letters.len() > SCREEN_COLUMNS {
        true => [&letters[..SCREEN_COLUMNS - TAIL - 3], &['.'; 3], &letters[letters.len() - TAIL..]].concat(),
        false => letters,
    }
    .into_iter()
    .collect()
}

/// `None` if no `file:line` in the line has a folder left.
fn without_outermost_folder(line: &str) -> Option<String> {
    line.split([' ', ',', '(', ')']).filter(|word| file_and_line(word).is_some()).find_map(|source| {
        let (_, rest) = source.trim_start_matches(['.', '/']).split_once('/')?;
        Some(line.replacen(source, &format!(".../{rest}"), 1))
    })
}

fn in_full(finding: &Finding) -> Vec<String> {
    let cycles = cycle_list(&finding.cycles, usize::MAX).filter(|all| !finding.heading().ends_with(all));
    let mut rows = finding.rows();
    rows.extend([("when", cycles.into_iter().collect()), ("id", vec![finding.id.clone()])]);
    let rows = rows.into_iter().flat_map(|(label, values)| aligned(label, values));
    [String::new(), finding.heading()].into_iter().chain(rows).collect()
}

/// Findings that one edit would mend: those of one source line, or else of the same signals.
struct FindingGroup<'r> {
    strongest: &'r Finding,
    findings: usize,
    cycles: Vec<u64>,
}

fn fold<'r>(ranked: impl Iterator<Item = &'r Finding>) -> Vec<FindingGroup<'r>> {
    let mut places: Vec<FindingGroup<'r>> = Vec::new();
    let mut numbers = HashMap::new();
    for finding in ranked {
        let key: Vec<&String> = match (finding.culprit(), &finding.cause) {
            (Some(at), _) if finding.probe_cycles.is_empty() => {
                let callers = at.inlined_at.iter().filter_map(|frame| frame.source.as_ref());
                callers.chain([at.source.as_ref().unwrap_or(&at.pc)]).collect()
            }
            (_, Some(cause)) => vec![cause.source.as_ref().unwrap_or(&cause.signal)],
            _ => {
                finding.signals.iter().map(|name| finding.signal_sources.get(name).unwrap_or(name)).collect()
            }
        };
        let number = *numbers.entry((finding.kind, &finding.reason, key)).or_insert(places.len());
        if number == places.len() {
            places.push(FindingGroup { strongest: finding, findings: 0, cycles: Vec::new() });
        }
        places[number].findings += 1;
        places[number].cycles.extend(&finding.cycles);
    }
    places.iter_mut().for_each(|place| super::sort_distinct(&mut place.cycles));
    places
}

impl FindingGroup<'_> {
    fn detailed(&self) -> Vec<String> {
        let mut lines = vec![String::new(), self.strongest.heading()];
        for (label, mut values) in self.strongest.rows() {
            let most = match label {
                "signal" if self.strongest.cause.is_some() => 1,
                "probes" => usize::MAX,
                // These are entries for the policy, of no use in part.
                "note" if self.strongest.kind == super::Kind::Control => usize::MAX,
                _ => LINES_PER_LABEL,
            };
            if values.len() > most {
                let hidden = values.split_off(most).len();
                values[most - 1] += &format!(", and {hidden} more");
            }
            lines.extend(aligned(label, values));
        }
        let others = (self.findings > 1).then(|| {
            let (findings, cycles) =
                (counted(self.findings - 1, "more finding"), counted(self.cycles.len(), "cycle"));
            format!("{findings} here, {cycles} in all")
        });
        lines.extend(aligned("also", others.into_iter().collect()));
        lines
    }

    fn brief(&self) -> String {
        let finding = self.strongest;
        let how = match (&finding.cause, finding.culprit()) {
            (Some(cause), Some(_)) => Some(format!("{} of {}", cause.mechanism, cause.short_place())),
            (Some(cause), None) => Some(cause.mechanism.to_string()),
            (None, Some(_)) => {
                finding.signals.first().map(|name| format!("on {}", super::names::short(name)))
            }
            (None, None) => None,
        };
        let when = match self.cycles.len() {
            0 | 1 => cycle_list(&self.cycles, 1),
            several => Some(counted(several, "cycle")),
        };
        let strength = finding.strength().map(|strength| strength.to_string());
        let parts = [Some(finding.title()), strength, how, when, finding.reason.clone()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn list(places: &[FindingGroup<'_>], detailed: usize, brief: usize) -> Vec<String> {
    let (first, rest) = places.split_at(detailed.min(places.len()));
    let title = format!("{} (--verbose and --html show all)", counted(rest.len(), "more place"));
    let mut lines: Vec<String> = first.iter().flat_map(FindingGroup::detailed).collect();
    lines.extend(section(&title, rest.iter().take(brief).map(FindingGroup::brief)));
    lines.extend((rest.len() > brief).then(|| format!("  and {} more", rest.len() - brief)));
    lines
}
