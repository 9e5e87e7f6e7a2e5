//! One cause of leaks, and the evidence for it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cause::{Cause, Strength};
use super::instruction::Instruction;
use crate::base::limits::Limits;
use crate::policy::choice;

choice! {
    /// Ordered from best to worst, so a run's verdict is the greatest of its findings'.
    pub Verdict {
        /// Proved: no allowed set of probes leaks.
        Secure = "secure",
        /// Neither proved nor refuted.
        Unknown = "unknown",
        /// Refuted, with a witness.
        Leak = "leak",
    }
}

choice! {
    /// What a finding is about.
    pub Kind {
        /// What a set of probes sees.
        Probe = "probe",
        /// A fetch address or a bus handshake that depends on labels.
        Control = "control",
        /// A memory access that cannot be followed.
        Memory = "memory",
        /// The run as a whole: it hit a limit, trapped, never ended or checked nothing.
        Run = "run",
        /// The distribution of an output's shares.
        Uniformity = "uniformity",
        /// Parts of a split run are not in this report.
        Shard = "shard",
    }
}

choice! {
    /// How a witness's probabilities were obtained.
    pub Method {
        /// Counted over all masks.
        Exact = "exact",
        /// Estimated from random masks.
        Sampled = "sampled",
    }
}

/// All leaks, or all undecided probes, that have one cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stays the same when code moves, lines shift or cycles are added. A baseline names findings by it.
    #[serde(default)]
    pub id: String,
    /// Leak or unknown.
    pub verdict: Verdict,
    /// What it is about.
    pub kind: Kind,
    /// The first of `cycles`, which the witness is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycle: Option<u64>,
    /// The cycles in which it occurs.
    pub cycles: Vec<u64>,
    /// How many those are.
    pub cycle_count: usize,
    /// At order 1, the signals that show this cause. At a higher order, one for each probe.
    pub signals: Vec<String>,
    /// At a higher order, the cycle of each of `signals`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probe_cycles: Vec<u64>,
    /// The RTL `file:line` of those signals that have one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub signal_sources: BTreeMap<String, String>,
    /// The names of the secrets that it shows.
    pub secrets: Vec<String>,
    /// In firmware, the instruction that was running. In JSON its fields are the finding's own.
    #[serde(flatten)]
    pub instruction: Option<Instruction>,
    /// For a transition, the instruction before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Instruction>,
    /// What the probes see, in the user's label names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// What went wrong, where that is more than a probe that leaks. An `unknown` names its limit here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The option that raises that limit, such as `--effort`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    /// Sentences that help to read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The evidence for a leak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
    /// For a leak of one probe, where its values meet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// For a leak of one probe, how far it spreads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extent: Option<Extent>,
    /// The instruction that release 0.1.0 named here, with the function names that it gave, where its id would differ.
    /// It lets a baseline of that release match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_instruction: Option<Instruction>,
    /// The reason for which a baseline accepts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

impl Finding {
    /// Says which limit ended the run, if one did.
    pub(crate) fn of_limit(limits: &Limits) -> Option<Self> {
        let finding = Self::unknown(Kind::Run, limits.reason()?);
        Some(Self { option: limits.option().map(Into::into), ..finding })
    }

    /// A finding with no detail yet. Of the three cycle fields, fill in only `cycles`.
    pub(crate) fn new(verdict: Verdict, kind: Kind) -> Self {
        Self {
            id: String::new(),
            verdict,
            kind,
            cycle: None,
            cycles: Vec::new(),
            cycle_count: 0,
            signals: Vec::new(),
            probe_cycles: Vec::new(),
            signal_sources: BTreeMap::new(),
            secrets: Vec::new(),
            instruction: None,
            previous: None,
            expression: None,
            reason: None,
            option: None,
            notes: Vec::new(),
            witness: None,
            cause: None,
            extent: None,
            former_instruction: None,
            accepted: None,
        }
    }

    pub(crate) fn unknown(kind: Kind, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::new(Verdict::Unknown, kind) }
    }

    /// The instruction to blame.
    pub(crate) fn culprit(&self) -> Option<&Instruction> {
        self.cause.as_ref().and_then(|cause| cause.instruction.as_ref()).or(self.instruction.as_ref())
    }

    pub(super) fn strength(&self) -> Option<Strength> {
        self.cause.as_ref()?.strength
    }

    pub(super) fn main_signal(&self) -> Option<&String> {
        self.cause.as_ref().map(|cause| &cause.signal).or(self.signals.first())
    }

    /// The `file:line` to change: in the firmware, or else in the RTL.
    pub(super) fn source(&self) -> Option<&String> {
        match self.culprit() {
            Some(at) => at.source.as_ref(),
            None => (self.cause.as_ref().and_then(|cause| cause.source.as_ref()))
                .or_else(|| self.signals.iter().find_map(|name| self.signal_sources.get(name))),
        }
    }

    pub(super) fn sort_cycles(&mut self) {
        self.cycles.extend(self.cycle);
        super::sort_distinct(&mut self.cycles);
        self.cycle = self.cycles.first().copied();
        self.cycle_count = self.cycles.len();
    }
}

/// How far a leak spreads. In firmware, what only holds or passes on its bits does not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    /// How many signals show it, listed or not.
    pub signals: usize,
    /// In how many cycles.
    pub cycles: usize,
}

/// An event whose probability differs between two values of the secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    /// How the probabilities were obtained.
    pub method: Method,
    /// Of the event, under each of `secrets`.
    pub probabilities: [f64; 2],
    /// How far they lie apart: the size of the leak. It may be too small to show in them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<f64>,
    /// The statistical distance between the two distributions of what the probes see, where it was computed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    /// If sampled: how many samples each probability rests on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// If sampled: the chance of a false alarm is at most 2 to this power, such as -64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub false_alarm_log2: Option<f64>,
    /// Each public label's value in hex, lowest byte first.
    pub public: BTreeMap<String, String>,
    /// Two assignments to the secrets, in the same form.
    pub secrets: [BTreeMap<String, String>; 2],
    /// Under each of the two assignments, the labels with a `modulus`, and those whose `value` the policy wrote as a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numbers: Option<[BTreeMap<String, String>; 2]>,
    /// A condition on what the probes see.
    pub event: String,
}

impl Witness {
    /// `name = value` for each of `values`, which belong to one of the two assignments.
    pub(super) fn pairs(&self, side: usize, values: &BTreeMap<String, String>) -> Vec<String> {
        named_values(values, self.numbers.as_ref().map_or(&BTreeMap::new(), |numbers| &numbers[side]))
    }
}

/// `name = value` for each, as a number where `numbers` has one.
pub(super) fn named_values(
    bytes: &BTreeMap<String, String>,
    numbers: &BTreeMap<String, String>,
) -> Vec<String> {
    bytes.iter().map(|(name, value)| format!("{name} = {}", numbers.get(name).unwrap_or(value))).collect()
}
