//! Files that accept known leaks, each by its id and up to its size.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::identity::former_ids;
use super::{Accuracy, Comparison, Extent, Finding, Kind, Report, Verdict};
use crate::base::error::{Error, Result};
use crate::base::text::printable;
use crate::policy::Notion;

const VERSION: u32 = 1;
/// A strength that was sampled may move this much with the seed.
const SAMPLING_ERROR_BITS: f64 = 0.1;

/// Leaks that a project knows and accepts.
pub(crate) struct Baseline {
    path: PathBuf,
    /// As the user wrote it, so that adding an entry keeps the comments.
    pub text: String,
    entries: Vec<AcceptedLeak>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    accept: Vec<AcceptedLeak>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AcceptedLeak {
    id: String,
    /// For the reader only.
    #[serde(default)]
    what: String,
    reason: String,
    /// Release 0.1.0 wrote none.
    #[serde(default)]
    size: Option<Size>,
}

/// How large a leak is.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Size {
    signals: usize,
    cycles: usize,
    /// Its strength, where that was measured.
    bits: Option<f64>,
}

impl Size {
    fn of(leak: &Finding) -> Self {
        let Extent { signals, cycles } =
            leak.extent.unwrap_or(Extent { signals: leak.signals.len(), cycles: leak.cycle_count });
        Self { signals, cycles, bits: leak.strength().map(|strength| (strength.bits * 1e3).ceil() / 1e3) }
    }

    fn covers(self, leak: &Finding) -> bool {
        let is_exact = leak.strength().is_some_and(|strength| strength.accuracy == Accuracy::Exact);
        let (now, slack) = (Self::of(leak), if is_exact { 0.0 } else { SAMPLING_ERROR_BITS });
        now.signals <= self.signals
            && now.cycles <= self.cycles
            && match (now.bits, self.bits) {
                (Some(now), Some(accepted)) => now <= accepted + slack,
                (now, accepted) => now == accepted,
            }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bits = self.bits.map(|bits| format!(", bits = {bits:?}")).unwrap_or_default();
        write!(out, "{{ signals = {}, cycles = {}{bits} }}", self.signals, self.cycles)
    }
}

/// A leak as a baseline sees it.
struct BaselineMatch<'r> {
    finding: &'r Finding,
    former_id: String,
    /// Of the other leaks with the same former id, which an entry under that id must cover too.
    other_signals: usize,
}

/// The leaks of a report, each with its place among the findings.
fn candidates(report: &Report) -> Vec<(usize, BaselineMatch<'_>)> {
    let all = report.findings.iter().zip(former_ids(&report.findings)).enumerate();
    let leaks: Vec<_> = all.filter(|(_, (finding, _))| finding.verdict == Verdict::Leak).collect();
    let mut signals: HashMap<&str, usize> = HashMap::new();
    for (_, (finding, id)) in &leaks {
        let total = signals.entry(id).or_default();
        *total = total.saturating_add(Size::of(finding).signals);
    }
    let candidate = |&(at, (finding, ref id)): &(usize, (_, String))| {
        let other_signals = signals[id.as_str()] - Size::of(finding).signals;
        (at, BaselineMatch { finding, former_id: id.clone(), other_signals })
    };
    leaks.iter().map(candidate).collect()
}

impl Baseline {
    pub fn empty(path: &Path) -> Self {
        let text = format!("# Leaks that `aleak verify --baseline` lets pass.\nversion = {VERSION}\n");
        Self { path: path.to_owned(), text, entries: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, crate::base::input::FileKind::Large.text(path)?.replace("\r\n", "\n"))
    }

    fn parse(path: &Path, text: String) -> Result<Self> {
        #[derive(Deserialize)]
        struct BaselineHeader {
            version: u32,
        }
        let malformed = |cause: toml::de::Error| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            Error::new(format!("{}:{line}: is not a baseline: {}", path.display(), cause.message()))
        };
        let BaselineHeader { version } = toml::from_str(&text).map_err(malformed)?;
        if version != VERSION {
            return Err(Error::in_file(
                path,
                format!("this aleak reads version {VERSION}, not version {version}"),
            ));
        }
        let entries = toml::from_str::<BaselineFile>(&text).map_err(malformed)?.accept;
        if let Some(entry) = entries.iter().find(|entry| entry.reason.trim().is_empty()) {
            return Err(Error::in_file(path, format!("the entry `{}` gives no reason", entry.id)));
        }
        Ok(Self { path: path.to_owned(), text, entries })
    }

    /// The entries for a leak. One with a size takes the place of one without.
    fn entries_for(&self, leak: &BaselineMatch) -> impl Iterator<Item = &AcceptedLeak> {
        let named =
            self.entries.iter().filter(|entry| [&leak.finding.id, &leak.former_id].contains(&&entry.id));
        let has_size = named.clone().any(|entry| entry.size.is_some());
        named.filter(move |entry| entry.size.is_some() == has_size)
    }

    fn accepts(&self, leak: &BaselineMatch) -> Option<&AcceptedLeak> {
        self.entries_for(leak).find(|entry| {
            let others = if entry.id == leak.finding.id { 0 } else { leak.other_signals };
            let left = |size: Size| Size { signals: size.signals.saturating_sub(others), ..size };
            entry.size.is_none_or(|size| left(size).covers(leak.finding))
        })
    }

    /// With an entry for each leak of `report` that has none of its size yet.
    pub fn accepting(&self, report: &Report, reason: &str) -> Result<Self> {
        let mut text = self.text.trim_end().to_owned() + "\n";
        for (_, candidate) in candidates(report) {
            let leak = candidate.finding;
            // An entry that only lacks its size keeps its reason.
            let reason = match self.accepts(&candidate) {
                Some(AcceptedLeak { size: Some(_), .. }) => continue,
                entry => entry.map_or(reason, |entry| &entry.reason).to_owned(),
            };
            let what = [Some(leak.title()), leak.summary()].into_iter().flatten().collect::<Vec<_>>();
            let entry =
                AcceptedLeak { id: leak.id.clone(), what: printable(&what.join("; ")), reason, size: None };
            let entry = toml::to_string(&entry).expect("an entry holds only strings");
            text += &format!("\n[[accept]]\n{entry}size = {}\n", Size::of(leak));
        }
        Self::parse(&self.path, text)
    }

    /// Marks the leaks that it accepts. The verdict stays as it is.
    pub fn apply(&self, report: &mut Report) {
        let (mut grown, mut without_size, mut ids) = (Vec::new(), Vec::new(), BTreeSet::new());
        let matched = candidates(report).into_iter().map(|(at, leak)| {
            ids.extend([leak.finding.id.clone(), leak.former_id.clone()]);
            (at, self.accepts(&leak), self.entries_for(&leak).last())
        });
        for (at, entry, last) in matched.collect::<Vec<_>>() {
            let finding = &mut report.findings[at];
            without_size.extend(entry.filter(|entry| entry.size.is_none()).map(|entry| entry.id.clone()));
            let outgrown = last.filter(|_| entry.is_none()).and_then(|entry| Some((entry, entry.size?)));
            finding.accepted = entry.map(|entry| entry.reason.clone());
            if let Some((entry, size)) = outgrown {
                grown.push(entry.id.clone());
                finding
                    .notes
                    .push(format!("It has grown to {} from the accepted {size}.", Size::of(finding)));
            }
        }
        let leaks = || report.findings.iter().filter(|finding| finding.verdict == Verdict::Leak);
        let accepted = leaks().filter(|finding| finding.accepted.is_some()).count();
        report.baseline = Some(Comparison {
            file: self.path.display().to_string(),
            accepted,
            new: leaks().count() - accepted,
            unused: self
                .entries
                .iter()
                .map(|entry| &entry.id)
                .filter(|id| !ids.contains(*id))
                .cloned()
                .collect(),
            grown,
            without_size,
        });
    }
}

impl Report {
    /// Whether nothing was checked after this leak. The search over sets of probes ends at its first leaks.
    pub(super) fn is_ended_by(&self, leak: &Finding) -> bool {
        let combines_probes = self.order > 1 || self.notion != Notion::Probing;
        leak.kind == Kind::Control || leak.kind == Kind::Probe && combines_probes
    }

    /// The verdict without the accepted leaks, which decides the exit status.
    pub(crate) fn outcome(&self) -> Verdict {
        if self.baseline.as_ref().is_none_or(|baseline| baseline.accepted == 0) {
            return self.verdict;
        }
        let remaining = |finding: &Finding| match finding.accepted {
            None => finding.verdict,
            Some(_) if self.is_ended_by(finding) => Verdict::Unknown,
            Some(_) => Verdict::Secure,
        };
        let of_cycles = if self.unknown_cycles.is_empty() { Verdict::Secure } else { Verdict::Unknown };
        self.findings.iter().map(remaining).fold(of_cycles, Verdict::max)
    }
}
