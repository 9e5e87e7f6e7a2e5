//! What a run found, as data and in every format. Knows no netlist and no expression, and opens no input.

mod baseline;
mod cause;
mod finding;
pub(crate) mod format;
mod identity;
mod instruction;
mod merge;
mod names;
mod phrases;
mod text;
mod waveform;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::policy::{Model, Notion, Probe, Scope, Settings, Shard, Tolerance, Transition};
use crate::run::Grant;

pub(crate) use baseline::Baseline;
pub use cause::{Accuracy, Cause, Distributions, Element, Mechanism, Operand, Stop, Strength};
pub use finding::{Extent, Finding, Kind, Method, Verdict, Witness};
pub use instruction::{Frame, Instruction};
pub(crate) use merge::missing_shards;
pub(crate) use names::{named_part, unit, without_bit};
pub(crate) use phrases::{LabelledLines, abridge, aligned, cycle_list};
pub(crate) use waveform::{WaveName, Waveform};

const VERSION: u32 = 1;

/// The result of one run. Its JSON form has the same fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Of the JSON format.
    pub version: u32,
    /// The worst of the findings. It is secure if there is none and the run covered all that its policy describes.
    pub verdict: Verdict,
    /// The netlist or ELF, as it was named.
    pub input: String,
    /// What one probe sees.
    pub model: Model,
    /// How many probes are combined.
    pub order: usize,
    /// What one probe may sit on.
    pub probe: Probe,
    /// The property that was checked.
    pub notion: Notion,
    /// Which probes are combined.
    pub scope: Scope,
    /// What the transition model shows of two values in a row.
    pub transition: Transition,
    /// False with `--no-stability`.
    pub stability: bool,
    /// With `--tolerance`: a probe passed if no two secrets lie further apart than this statistical distance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<Tolerance>,
    /// Of the concrete run and the samples.
    pub seed: u64,
    /// The core that ran the firmware.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Core>,
    /// The part of a split run that this report covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// In a shard: a hash of the input files and of aleak's version, which all parts have in common.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// How many cycles were checked.
    pub cycles: u64,
    /// Where and why the run ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
    /// At order 1, every cycle with a leak, even where `findings` groups or caps them.
    pub leaking_cycles: Vec<u64>,
    /// The cycles with an undecided probe and no leak.
    pub unknown_cycles: Vec<u64>,
    /// Leaks first, each by its first cycle.
    pub findings: Vec<Finding>,
    /// With `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    /// Sentences that state what the verdict rests on.
    pub assumptions: Vec<String>,
    /// Each output's concrete value in hex, lowest byte first.
    pub outputs: BTreeMap<String, String>,
    /// The outputs with a `modulus`, and those whose `expect` the policy wrote as a number, in that notation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub numbers: BTreeMap<String, String>,
    /// Times and counters: the only part that may differ between two runs. The text shows `seconds`.
    #[serde(default)]
    pub stats: BTreeMap<String, serde_json::Value>,
}

/// The last cycle that a proof followed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct End {
    /// Its number.
    pub cycle: u64,
    /// Why the run ended there.
    pub reason: String,
    /// Whether that is the end that the policy asks for.
    pub complete: bool,
    /// In firmware, the last instruction. In JSON its fields are the end's own.
    #[serde(flatten)]
    pub instruction: Option<Instruction>,
}

/// Where a core's netlist comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Core {
    /// As its profile gives it.
    pub name: String,
    /// The version of each package and tool that made the netlist.
    pub versions: BTreeMap<String, String>,
    /// The hash of the core's Yosys JSON.
    pub netlist_sha256: String,
}

impl Core {
    /// Its name, then its versions and hash in brackets.
    pub(crate) fn describe(&self) -> String {
        let versions = self.versions.iter().map(|(name, version)| format!("{name} {version}, "));
        format!("{} ({}netlist {:.12})", self.name, versions.collect::<String>(), self.netlist_sha256)
    }
}

/// What a baseline made of a run's leaks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The baseline, as it was named.
    pub file: String,
    /// How many leaks it accepts.
    pub accepted: usize,
    /// How many leaks it does not hold.
    pub new: usize,
    /// The entries that match no leak of this run.
    pub unused: Vec<String>,
    /// The entries whose leak has outgrown them. Those leaks count as new.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grown: Vec<String>,
    /// The entries that match but hold no size, so that their leak could grow unseen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without_size: Vec<String>,
}

impl Report {
    /// A report with no result yet. Fill it in, then [`decide`](Self::decide) it.
    pub(crate) fn new(input: &Path, settings: &Settings, fingerprint: Option<String>) -> Self {
        Self {
            version: VERSION,
            verdict: Verdict::Unknown,
            input: input.display().to_string(),
            model: settings.model,
            order: settings.order,
            probe: settings.probe,
            notion: settings.notion,
            scope: settings.scope,
            transition: settings.transition,
            stability: settings.stability,
            tolerance: settings.tolerance,
            seed: settings.seed,
            cpu: None,
            shard: settings.shard,
            fingerprint,
            cycles: 0,
            end: None,
            leaking_cycles: Vec::new(),
            unknown_cycles: Vec::new(),
            findings: Vec::new(),
            baseline: None,
            assumptions: Vec::new(),
            outputs: BTreeMap::new(),
            numbers: BTreeMap::new(),
            stats: BTreeMap::new(),
        }
    }

    /// Gives a run its verdict. Call it once, last.
    pub(crate) fn decide(mut self, grant: Option<Grant>) -> Self {
        // A report must show by its findings alone that it is no proof, as baselines and merges read only those.
        if grant.is_none() && self.findings.is_empty() {
            self.findings
                .push(Finding::unknown(Kind::Run, "the run did not cover what its policy describes"));
        }
        self.conclude()
    }

    /// Sorts the findings and cycles, and derives the verdict from them.
    fn conclude(mut self) -> Self {
        if let Some(shard) = self.shard {
            let reason = format!("this is only shard {shard} of the run; join all parts with `aleak merge`");
            self.findings.push(Finding::unknown(Kind::Shard, reason));
        }
        self.findings.iter_mut().for_each(Finding::sort_cycles);
        self.findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.cycle));
        identity::identify(&mut self.findings);
        sort_distinct(&mut self.leaking_cycles);
        sort_distinct(&mut self.unknown_cycles);
        self.unknown_cycles.retain(|cycle| self.leaking_cycles.binary_search(cycle).is_err());
        self.verdict = self.derived_verdict();
        self
    }

    fn derived_verdict(&self) -> Verdict {
        let of_cycles = match (self.leaking_cycles.is_empty(), self.unknown_cycles.is_empty()) {
            (false, _) => Verdict::Leak,
            (true, false) => Verdict::Unknown,
            (true, true) => Verdict::Secure,
        };
        self.findings.iter().map(|finding| finding.verdict).fold(of_cycles, Verdict::max)
    }

    /// Checked or not. A merged report does not say.
    pub(crate) fn simulated_cycles(&self) -> Option<u64> {
        self.stats.get("simulated_cycles")?.as_u64()
    }

    /// Reads a JSON report.
    pub fn read(path: &Path) -> Result<Self> {
        read_json(path, VERSION, "a report of `aleak verify`")
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        to_json(self)
    }
}

fn sort_distinct(cycles: &mut Vec<u64>) {
    cycles.sort_unstable();
    cycles.dedup();
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports hold only string keys") + "\n"
}

/// Reads a JSON file of ours, and judges its version before its shape.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path, version: u32, what: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let text = crate::base::input::FileKind::Large.text(path)?;
    let malformed = |cause| Error::in_file(path, format!("is not {what}: {cause}"));
    match serde_json::from_str::<Header>(&text).map_err(malformed)?.version {
        found if found == version => serde_json::from_str(&text).map_err(malformed),
        found => {
            Err(Error::in_file(path, format!("this aleak reads version {version}, not version {found}")))
        }
    }
}
