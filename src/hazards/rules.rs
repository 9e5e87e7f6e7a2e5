//! Gathers the patterns that are not secure into rules. All that a rule says comes from the verdicts of its vectors.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::CoreStudy;
use super::catalogue::{ALU, Catalogue, NOP};
use super::pattern::PatternKind;
use super::report::{
    CoreHazards, EndDistance, HazardRule, LeakingComponent, PatternResult, PlaceResult, ProvedRemedy,
    RuleExample,
};
use super::runner::VectorOutcome;
use super::study::PatternStudy;
use super::vector::RemedyStep;
use crate::report::Verdict;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RuleFamily {
    Resting,
    Joint,
    Pair,
    Alone,
}

/// What the patterns of a rule have in common. Rules are listed in its order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RuleKey<'a> {
    verdict: Reverse<Verdict>,
    family: RuleFamily,
    /// `None` unless they are pairs that were tried at each distance.
    ends: Option<EndDistance>,
    component: Option<&'a str>,
    remedy: Option<&'a [RemedyStep]>,
    reason: Option<String>,
}

/// In the order of their first appearance.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn describe_remedy(catalogue: &Catalogue, steps: &[RemedyStep]) -> String {
    let phrase = |run: &[RemedyStep]| match (run[0], run.len()) {
        (RemedyStep::Clear, _) => "clear each register that holds A or a result of it".into(),
        (RemedyStep::Wipe, _) => "store a public word over A".into(),
        (RemedyStep::LoadLate, _) => "load B only after that".into(),
        (RemedyStep::Separate, _) => "give each share its own words, registers and instructions".into(),
        (RemedyStep::Flush(index), 1) => format!("run {}", catalogue.flushes[index].description),
        (RemedyStep::Flush(index), count) => {
            format!("run {} {count} times", catalogue.flushes[index].description)
        }
    };
    steps.chunk_by(|a, b| a == b).map(phrase).collect::<Vec<String>>().join(", then ")
}

fn title(key: &RuleKey) -> String {
    let Some(component) = key.component else {
        let is_alone = key.family == RuleFamily::Alone;
        let advice = if is_alone { "Keep shares out of these places" } else { "Avoid these patterns" };
        return format!("{advice}, which are not proved");
    };
    let last = key.ends.map(|ends| ends.nops.zip(ends.alu).map(|(nops, alu)| nops.max(alu) - 1));
    match (key.family, last) {
        (RuleFamily::Alone, _) => format!("One share alone leaks in {component}"),
        (RuleFamily::Resting, _) => format!("At rest in a register, A meets B in {component}"),
        (RuleFamily::Joint, _) => format!("Within one instruction, A and B meet in {component}"),
        (RuleFamily::Pair, None) => format!("A and B meet in {component}"),
        (RuleFamily::Pair, Some(None)) => format!("A stays behind, and B meets it in {component}"),
        (RuleFamily::Pair, Some(Some(1))) => {
            format!("In two instructions in a row, A and B meet in {component}")
        }
        (RuleFamily::Pair, Some(Some(last))) => format!("Up to distance {last}, A and B meet in {component}"),
    }
}

/// The case of an instruction that meets both shares, with the registers in which it fails.
fn case(study: &PatternStudy) -> Option<String> {
    let PatternKind::Joint(joint) = study.pattern.kind else { return None };
    let (failing, all) = (study.failures().count(), study.runnable().count());
    Some(match joint.swept && study.is_surveyed {
        true => format!("{} ({failing} of {all} pairs of registers)", joint.description),
        false => joint.description.into(),
    })
}

fn components(studies: &[&PatternStudy]) -> Vec<LeakingComponent> {
    let meetings = distinct(studies.iter().flat_map(|study| study.meetings()));
    let component = |name: &String| {
        let own = meetings.iter().filter(|meeting| meeting.component == *name);
        LeakingComponent { name: name.clone(), signals: own.map(|meeting| meeting.signal.clone()).collect() }
    };
    distinct(meetings.iter().map(|meeting| &meeting.component)).into_iter().map(component).collect()
}

impl CoreStudy {
    fn key<'a>(&self, study: &'a PatternStudy) -> RuleKey<'a> {
        let doubt = || study.failures().find_map(|trial| trial.outcome.doubt());
        RuleKey {
            verdict: Reverse(study.verdict()),
            family: match study.pattern.kind {
                PatternKind::Joint(joint) if joint.swept => RuleFamily::Resting,
                PatternKind::Joint(_) => RuleFamily::Joint,
                PatternKind::Pair(_) => RuleFamily::Pair,
                PatternKind::Alone(_) => RuleFamily::Alone,
            },
            ends: (study.is_pair() && study.is_surveyed)
                .then(|| EndDistance { nops: study.end(NOP), alu: study.end(ALU) }),
            component: study.component(),
            remedy: study.remedy.as_deref(),
            reason: self.limit.clone().filter(|_| study.is_cut).or_else(doubt),
        }
    }

    fn rule(&self, number: usize, key: RuleKey, studies: &[&PatternStudy]) -> HazardRule {
        let places = |index: usize| {
            let has = |study: &&PatternStudy, id: &str| match study.pattern.kind {
                PatternKind::Alone(site) => index == 0 && site.id == id,
                PatternKind::Pair(sites) => sites[index].id == id,
                PatternKind::Joint(_) => false,
            };
            let ids = studies[0].catalogue.sites.iter().map(|site| site.id);
            ids.filter(|id| studies.iter().any(|study| has(study, id))).map(String::from).collect()
        };
        let shown = studies[0];
        let failure = shown.failures().find(|trial| trial.outcome.verdict() == key.verdict.0);
        let (variant, steps) = failure.map_or((0, &[][..]), |trial| (trial.variant, &trial.steps));
        let remedy = key.remedy.map(|steps| ProvedRemedy {
            text: describe_remedy(shown.catalogue, steps),
            steps: steps.iter().map(|step| step.id(shown.catalogue).into()).collect(),
            cycles: self.costs.of(shown, steps).expect("a remedy is chosen by its cost"),
            vector: shown.vector(variant, steps).name(),
            code: shown.vector(variant, steps).code().between,
        });
        let vector = shown.vector(variant, steps);
        let code = vector.code();
        HazardRule {
            number,
            verdict: key.verdict.0,
            title: title(&key),
            first: places(0),
            second: places(1),
            cases: studies.iter().filter_map(|study| case(study)).collect(),
            patterns: studies.iter().map(|study| study.pattern.id()).collect(),
            components: components(studies),
            ends: key.ends,
            remedy,
            reason: key.reason,
            example: RuleExample {
                vector: vector.name(),
                legend: vector.legend(),
                first: code.first,
                between: code.between,
                second: code.second,
            },
        }
    }

    /// A place that steers the core has its answer: no proof is to be had there.
    fn is_complete(&self) -> bool {
        let is_open = |study: &PatternStudy| {
            let is_alone = matches!(study.pattern.kind, PatternKind::Alone(_));
            study.failures().any(|trial| match trial.outcome {
                VectorOutcome::Steers(_) => !is_alone,
                _ => trial.outcome.verdict() == Verdict::Unknown,
            })
        };
        self.limit.is_none() && !self.studies.iter().any(is_open)
    }

    pub(super) fn hazards(&self) -> CoreHazards {
        let (untested, tested): (Vec<_>, Vec<_>) = self.studies.iter().partition(|study| study.is_untested());
        let mut groups: BTreeMap<RuleKey, Vec<&PatternStudy>> = BTreeMap::new();
        for study in tested.iter().filter(|study| study.verdict() != Verdict::Secure) {
            groups.entry(self.key(study)).or_default().push(study);
        }
        let rules: Vec<HazardRule> =
            (1..).zip(groups).map(|(number, (key, studies))| self.rule(number, key, &studies)).collect();
        let numbers: BTreeMap<&String, usize> =
            rules.iter().flat_map(|rule| rule.patterns.iter().map(|id| (id, rule.number))).collect();
        let (mut places, mut patterns) = (Vec::new(), Vec::new());
        for study in tested {
            let (id, verdict) = (study.pattern.id(), study.verdict());
            let pair = match study.pattern.kind {
                PatternKind::Alone(site) => {
                    places.push(PlaceResult {
                        id,
                        role: site.role.into(),
                        instruction: site.instruction.into(),
                        verdict,
                    });
                    continue;
                }
                PatternKind::Pair(sites) => Some(sites.map(|site| site.id.into())),
                PatternKind::Joint(_) => None,
            };
            patterns.push(PatternResult {
                distances: study.failing_distances(NOP).filter(|_| pair.is_some()).collect(),
                signals: distinct(study.meetings().map(|meeting| meeting.signal.clone())),
                rule: numbers.get(&id).copied(),
                id,
                places: pair,
                verdict,
            });
        }
        CoreHazards {
            cpu: self.core.clone(),
            complete: self.is_complete(),
            limit: self.limit.clone(),
            vectors: self.studies.iter().map(|study| study.trials.len()).sum(),
            rules,
            places,
            patterns,
            untested: untested.iter().map(|study| study.pattern.id()).collect(),
            assumptions: self.assumptions.clone(),
        }
    }
}
