//! The result of `aleak hazards` as data. Its JSON form has the same fields.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::policy::{Model, Probe, Transition};
use crate::report::{Core, Verdict};

pub(super) const VERSION: u32 = 1;

/// The hazards of a core, and how another core differs.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HazardReport {
    /// Of the JSON format.
    pub version: u32,
    /// `unknown` if the rules of a core are not complete. Otherwise the worst verdict of a rule, or `secure` without one.
    pub verdict: Verdict,
    /// What one probe sees.
    pub model: Model,
    /// What one probe may sit on.
    pub probe: Probe,
    /// What the transition model shows of two values in a row.
    pub transition: Transition,
    /// False with `--no-stability`.
    pub stability: bool,
    /// The longest distance that was tried.
    pub distance: usize,
    /// What `--only` restricted the places to.
    pub only: Vec<String>,
    #[serde(flatten)]
    pub own: CoreHazards,
    /// With `--compare`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<CoreComparison>,
    /// Times: the only part that may differ between two runs.
    pub stats: BTreeMap<&'static str, f64>,
}

/// What was learnt of one core.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CoreHazards {
    pub cpu: Core,
    /// No limit was hit, and each pattern is decided, but for the places that steer the core.
    pub complete: bool,
    /// The limit on time or memory that cut the work short, or that it was interrupted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    /// How many test vectors were verified.
    pub vectors: usize,
    pub rules: Vec<HazardRule>,
    /// Where a share was put. A place that is not `secure` by itself is in no pair.
    pub places: Vec<PlaceResult>,
    /// Each pair of places, then each instruction that meets both shares.
    pub patterns: Vec<PatternResult>,
    /// The places and patterns that the core cannot run. Nothing is known of them.
    pub untested: Vec<String>,
    /// Sentences that state what the rules rest on.
    pub assumptions: Vec<String>,
}

/// A way in which an instruction meets one share.
#[derive(Serialize, JsonSchema)]
pub(crate) struct PlaceResult {
    pub id: String,
    /// What the share is, such as "the first operand of".
    pub role: String,
    pub instruction: String,
    /// With one share in this place, and nothing else.
    pub verdict: Verdict,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PatternResult {
    /// The same on each core.
    pub id: String,
    /// The place of A and that of B. Absent if one instruction meets both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub places: Option<[String; 2]>,
    /// The worst at any distance.
    pub verdict: Verdict,
    /// The distances at which it is not secure with nops between. The next instruction has the distance 1.
    pub distances: Vec<usize>,
    /// The signals on which the shares first meet.
    pub signals: Vec<String>,
    /// The number of its rule. Each pattern that is not `secure` has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<usize>,
}

/// Patterns that leak in one component, end at one distance and have one remedy.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HazardRule {
    /// From 1.
    pub number: usize,
    /// `leak`, or `unknown` for patterns that are to be avoided because they are not proved.
    pub verdict: Verdict,
    pub title: String,
    /// The places of A, and those of B. Not each combination need leak.
    pub first: Vec<String>,
    pub second: Vec<String>,
    /// Where one instruction meets both shares, what it does.
    pub cases: Vec<String>,
    pub patterns: Vec<String>,
    /// Where the shares meet. The first outlasts the most instructions, and each pattern leaks there.
    pub components: Vec<LeakingComponent>,
    /// For pairs of places.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends: Option<EndDistance>,
    /// Absent if none was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<ProvedRemedy>,
    /// Why a vector was neither proved nor refuted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub example: RuleExample,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct LeakingComponent {
    /// An instance in the netlist, or a signal at its top.
    pub name: String,
    pub signals: Vec<String>,
}

/// The distance from which on a pair is proved. It is null if the longest that was tried is not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub(crate) struct EndDistance {
    /// With nops between.
    pub nops: Option<usize>,
    /// With ALU instructions on public data between.
    pub alu: Option<usize>,
}

/// The cheapest remedy that was found. It is proved for each pattern of its rule.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ProvedRemedy {
    pub text: String,
    /// In order.
    pub steps: Vec<String>,
    /// What the steps of the example cost, each measured alone.
    pub cycles: u64,
    /// The example with the remedy. `--emit` writes it with `.S` after this name.
    pub vector: String,
    /// What that has between A and B.
    pub code: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RuleExample {
    /// `--emit` writes it with `.S` after this name.
    pub vector: String,
    /// Where the shares are.
    pub legend: String,
    /// The code that handles A, what lies between, and the code that handles B.
    pub first: Vec<String>,
    pub between: Vec<String>,
    pub second: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CoreComparison {
    /// The second core.
    pub other: CoreHazards,
    /// What becomes of each rule of the first core on the second.
    pub forward: Vec<RuleChange>,
    /// And the other way round.
    pub backward: Vec<RuleChange>,
}

/// The patterns of one rule, on the other core.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RuleChange {
    pub rule: usize,
    /// Those that are proved there.
    pub gone: Vec<String>,
    /// Those that leak there too.
    pub remaining: Vec<String>,
    /// Those that are not decided there, or not tested.
    pub unknown: Vec<String>,
    /// The other core's rules for the last two.
    pub other_rules: Vec<usize>,
}

impl CoreHazards {
    pub(super) fn verdict(&self) -> Verdict {
        self.rules.iter().map(|rule| rule.verdict).max().unwrap_or(Verdict::Secure)
    }

    /// What becomes of each rule on `other`.
    pub(super) fn changes_on(&self, other: &Self) -> Vec<RuleChange> {
        let patterns = other.patterns.iter().map(|it| (&it.id, (it.verdict, it.rule)));
        let rule_of = |id| other.rules.iter().find(|rule| rule.patterns.contains(id)).map(|rule| rule.number);
        let places = other.places.iter().map(|it| (&it.id, (it.verdict, rule_of(&it.id))));
        let results: BTreeMap<_, _> = patterns.chain(places).collect();
        let change = |rule: &HazardRule| {
            let with = |wanted: Verdict| {
                let has_it = |id: &&String| results.get(id).map_or(Verdict::Unknown, |it| it.0) == wanted;
                rule.patterns.iter().filter(has_it).cloned().collect()
            };
            let mut other_rules: Vec<usize> =
                rule.patterns.iter().filter_map(|id| results.get(id)?.1).collect();
            other_rules.sort_unstable();
            other_rules.dedup();
            RuleChange {
                rule: rule.number,
                gone: with(Verdict::Secure),
                remaining: with(Verdict::Leak),
                unknown: with(Verdict::Unknown),
                other_rules,
            }
        };
        self.rules.iter().map(change).collect()
    }
}
