//! What `aleak timing` found. Its JSON form has the same fields.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use crate::base::error::Error;
use crate::policy::Settings;
use crate::policy::choice;
use crate::report::{self, Core, Instruction, Verdict};
use crate::run::Termination;

const VERSION: u32 = 1;

/// Values by the names of their labels, in hex with the lowest byte first.
pub(super) type LabelValues = BTreeMap<String, String>;

choice! {
    /// How constant time is proved.
    pub(super) Method {
        ThreeValued = "three-valued simulation",
        Symbolic = "symbolic simulation",
        Exhaustion = "exhaustion",
    }
}

choice! {
    /// Why the search ended.
    pub(super) Stop {
        Exhausted = "exhausted",
        Settled = "settled",
        Limit = "limit",
    }
}

#[derive(Serialize)]
pub(crate) struct TimingReport {
    pub(super) version: u32,
    pub verdict: Verdict,
    pub(super) input: String,
    /// Only its name, if it was not loaded.
    pub(super) cpu: Core,
    pub(super) seed: u64,
    pub(super) epsilon: u64,
    pub(super) proof: Option<Method>,
    /// Where and why the run ended that the proof, or the furthest attempt at one, followed.
    pub(super) end: report::End,
    /// Why there is no proof.
    pub(super) obstacles: Vec<ProofObstacle>,
    /// `None` where a proof made the search needless.
    pub(super) search: Option<Stop>,
    /// The fastest first.
    pub classes: Vec<TimeClass>,
    /// The logarithm of their number, unless the count may vary with the masks or no run finished.
    pub(super) bits: Option<f64>,
    pub(super) least_gap: Option<u64>,
    /// What all classes have in common.
    pub(super) public: LabelValues,
    pub(super) varies_with_masks: Option<MaskDependence>,
    pub(super) explanation: Option<Explanation>,
    pub(super) secret_addresses: Vec<SecretAccess>,
    /// They were looked for before this cycle only; `None` is the whole run.
    pub(super) secret_addresses_before: Option<u64>,
    pub(super) failures: Vec<FailedRuns>,
    pub(super) outputs: LabelValues,
    pub(super) notes: Vec<String>,
    pub(super) assumptions: Vec<String>,
    pub(super) stats: Stats,
}

/// Times and counters.
#[derive(Default, Serialize)]
pub(super) struct Stats {
    pub seconds: f64,
    pub gates: usize,
    pub runs: u64,
    /// Summed over the runs of the search.
    pub simulated_cycles: u64,
    pub search_seconds: f64,
    /// From the start until the last class was found.
    pub seconds_to_last_class: f64,
}

#[derive(Serialize)]
pub(super) struct ProofObstacle {
    pub method: Method,
    pub reason: String,
    pub labels: Vec<String>,
    pub cycle: u64,
    #[serde(flatten)]
    pub instruction: Instruction,
}

#[derive(Serialize)]
pub(crate) struct TimeClass {
    /// Its lowest count, which is that of `secrets`, and its highest.
    pub(super) cycles: u64,
    pub(super) max_cycles: u64,
    /// How many of the runs fell into it.
    pub(super) runs: u64,
    pub(super) secrets: LabelValues,
    /// Where its example parts from that of the class before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parts_at: Option<Parting>,
}

#[derive(Clone, Serialize)]
pub(super) struct Parting {
    pub cycle: u64,
    #[serde(flatten)]
    pub instruction: Instruction,
}

/// Two runs that differ only in their masks.
#[derive(Serialize)]
pub(super) struct MaskDependence {
    pub secrets: LabelValues,
    pub masks: [LabelValues; 2],
    pub cycles: [u64; 2],
}

/// What sets the fastest class apart.
#[derive(Serialize)]
pub(super) struct Explanation {
    #[serde(flatten)]
    pub parting: Option<Parting>,
    #[serde(flatten)]
    pub separation: Option<Separation>,
}

#[derive(Serialize)]
pub(super) struct Separation {
    /// When it holds, a run takes more than `above` cycles.
    pub condition: String,
    pub above: u64,
    /// On inputs that it was not learnt from; `None` if they hold no case to count.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub unseen: usize,
    pub unseen_slow: usize,
    /// False if it is only for the report's public input.
    pub any_public: bool,
}

/// A load or a store whose address may depend on a secret.
#[derive(Serialize)]
pub(super) struct SecretAccess {
    #[serde(flatten)]
    pub instruction: Instruction,
    pub store: bool,
    pub times: u64,
    pub labels: Vec<String>,
}

/// The runs that ended badly in one way, and one of them.
#[derive(Serialize)]
pub(super) struct FailedRuns {
    pub kind: &'static str,
    pub runs: u64,
    pub reason: String,
    pub example: LabelValues,
    #[serde(flatten)]
    pub instruction: Instruction,
}

pub(super) fn kind(end: Termination) -> &'static str {
    match end {
        Termination::Finished => "finished",
        Termination::Trapped => "trap",
        Termination::Strayed(_) | Termination::Lost(_) => "stray",
        Termination::Endless => "endless",
        Termination::Early => "early",
        Termination::LabelsOverwritten => "unlaid",
    }
}

impl TimingReport {
    /// Without a result.
    pub(super) fn new(settings: &Settings, cpu: Core, end: report::End) -> Self {
        Self {
            version: VERSION,
            verdict: Verdict::Unknown,
            input: String::new(),
            cpu,
            seed: settings.seed,
            epsilon: settings.epsilon,
            proof: None,
            end,
            obstacles: Vec::new(),
            search: None,
            classes: Vec::new(),
            bits: None,
            least_gap: None,
            public: LabelValues::new(),
            varies_with_masks: None,
            explanation: None,
            secret_addresses: Vec::new(),
            secret_addresses_before: Some(0),
            failures: Vec::new(),
            outputs: LabelValues::new(),
            notes: Vec::new(),
            assumptions: Vec::new(),
            stats: Stats::default(),
        }
    }

    /// Of a run that a `limit` ended while the core was built or loaded.
    pub(super) fn unstarted(input: &Path, settings: &Settings, limit: &Error, started: Instant) -> Self {
        let cpu = Core { name: settings.cpu.clone().unwrap_or_default(), ..Core::default() };
        let end = report::End { cycle: 0, reason: limit.to_string(), complete: false, instruction: None };
        let stats = Stats { seconds: started.elapsed().as_secs_f64(), ..Stats::default() };
        Self { input: input.display().to_string(), stats, ..Self::new(settings, cpu, end) }
    }

    pub fn to_json(&self) -> String {
        crate::report::to_json(self)
    }
}
