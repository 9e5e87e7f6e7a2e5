//! Adds remedies for all leaks of a run at once, until a run has none.
//!
//! A leak that persists gets the next attempt of its diagnosis, so the plan only grows. Most rounds check a sample of
//! each loop, and only a run of the whole program ends the search.

use super::diagnose::{Diagnosis, Flaw};
use super::history::SourceHistory;
use super::plan::{Addition, Plan, Reason};
use super::recording::Leak;
use super::rewrite::Rewrite;
use super::trial::{TrialLength, TrialRunner};
use crate::base::error::Result;
use crate::isa::Registers;
use crate::policy::Probe;
use crate::report::{Verdict, without_bit};

const MOST_ROUNDS: usize = 200;

/// Why no plan was found.
pub(super) struct RepairFailure {
    pub verdict: Verdict,
    pub explanation: Vec<String>,
    pub flaw: Option<Flaw>,
    /// How many instructions of the source had run, and the registers that held the leaking bits.
    pub progress: usize,
    pub holders: Registers,
}

impl RepairFailure {
    pub fn unknown(reason: String) -> Self {
        Self { verdict: Verdict::Unknown, explanation: vec![reason], flaw: None, progress: 0, holders: 0 }
    }
}

/// A plan that left no leak, and the run that showed it.
pub(super) struct Repaired<'a> {
    pub plan: Plan,
    pub history: SourceHistory<'a>,
}

/// Grows `plan`. The first trials have this `extent`.
pub(super) fn repair<'a>(
    runner: &mut TrialRunner<'a>,
    mut plan: Plan,
    mut extent: TrialLength,
) -> Result<std::result::Result<Repaired<'a>, RepairFailure>> {
    let sees_words = runner.harness.settings().probe == Probe::Word;
    for _ in 0..MOST_ROUNDS {
        let history = runner.trial(&plan, extent)?;
        runner.log.best.offer(&plan, &history);
        let recording = &history.recording;
        if let Some(limit) = &recording.limit {
            return Ok(Err(RepairFailure::unknown(limit.clone())));
        }
        if recording.leaks.is_empty() && recording.has_skipped {
            extent = TrialLength::Whole;
            continue;
        }
        if recording.leaks.is_empty() {
            let rewrite = Rewrite::new(runner.program, &plan);
            plan.retain(|addition, _| rewrite.shows(addition));
            return Ok(Ok(Repaired { plan, history }));
        }
        let (progress, mut added) = (history.progress(), Plan::new());
        for set in recording.sets() {
            if is_flawed(&history, set, sees_words) {
                return Ok(Err(failure(&history, set, &progress)));
            }
            for leak in avoidable(&history, set) {
                let diagnosis = Diagnosis::new(&history, leak);
                let reason =
                    Reason { text: reason(&history, leak, &diagnosis), progress: progress[leak.step] };
                for addition in untried(&diagnosis, &plan, &added, runner.has_glitches()) {
                    added.entry(addition).or_insert_with(|| reason.clone());
                }
            }
        }
        if added.is_empty() {
            let set = recording.sets().min_by_key(|set| set[0].undecided.is_some()).expect("there is a leak");
            return Ok(Err(failure(&history, set, &progress)));
        }
        plan.append(&mut added);
    }
    Ok(Err(RepairFailure::unknown(format!(
        "leaks were still being found after {MOST_ROUNDS} rounds of repair"
    ))))
}

/// Whether each probe of the set sees no more than a word that the program computes or loads.
pub(super) fn is_flawed(history: &SourceHistory, set: &[Leak], sees_words: bool) -> bool {
    set.iter().all(|leak| {
        let diagnosis = Diagnosis::new(history, leak);
        let flaw = if set.len() == 1 { diagnosis.flaw() } else { diagnosis.origin() };
        let is_seen_whole = leak.undecided.is_none() && (sees_words || leak.members.len() == 1);
        is_seen_whole && matches!(flaw, Some((_, Flaw::Computes | Flaw::Loads)))
    })
}

/// The probes of a set that see more than any one instruction handles; all, if none does.
pub(super) fn avoidable<'l>(history: &SourceHistory, set: &'l [Leak]) -> Vec<&'l Leak> {
    let sees_more = |leak: &&Leak| set.len() > 1 && Diagnosis::new(history, leak).origin().is_none();
    let found: Vec<&Leak> = set.iter().filter(sees_more).collect();
    if found.is_empty() { set.iter().collect() } else { found }
}

/// The first attempt that the plan has not made yet. What this round has `added` serves again if it can.
fn untried(diagnosis: &Diagnosis, plan: &Plan, added: &Plan, has_glitches: bool) -> Vec<Addition> {
    let attempts = diagnosis.attempts(has_glitches).into_iter().map(|attempt| {
        let open =
            attempt.into_iter().filter(|choice| !choice.iter().any(|addition| plan.contains_key(addition)));
        let best = open
            .filter_map(|choice| choice.iter().find(|it| added.contains_key(it)).or(choice.first()).copied());
        best.collect::<Vec<_>>()
    });
    attempts.into_iter().find(|additions| !additions.is_empty()).unwrap_or_default()
}

fn secrets(leak: &Leak) -> String {
    if leak.secrets.is_empty() { "a secret".to_owned() } else { leak.secrets.join(", ") }
}

/// Such as `key leaked on data_rdata_i, lines 12 and 14`.
pub(super) fn reason(history: &SourceHistory, leak: &Leak, diagnosis: &Diagnosis) -> String {
    let program = history.program;
    let line = |step| Some(program.listing.line(program.sites[history.span(step)?.site].id));
    let lines = match (diagnosis.oldest().and_then(line), line(diagnosis.newest).or_else(|| line(leak.step)))
    {
        (Some(old), Some(new)) if old != new => format!(", lines {old} and {new}"),
        (Some(only), _) | (_, Some(only)) => format!(", line {only}"),
        (None, None) => String::new(),
    };
    let word = without_bit(&leak.signal);
    let start = word.rmatch_indices('.').nth(1).map_or(0, |(at, _)| at + 1);
    let verb = if leak.undecided.is_some() { "could leak" } else { "leaked" };
    format!("{} {verb} on {}{lines}", secrets(leak), &word[start..])
}

/// A set whose probes each see only what one instruction handles.
fn flawed_set(history: &SourceHistory, set: &[Leak], progress: usize) -> Option<RepairFailure> {
    let origin = |leak| Some(history.describe(Diagnosis::new(history, leak).origin()?.0));
    let places = set.iter().map(origin).collect::<Option<Vec<_>>>()?.join(" and at ");
    let finding = format!(
        "the masking scheme is flawed at order {}: the values at {places} together depend on {}",
        set.len(),
        secrets(&set[0])
    );
    let seen = set.iter().map(|leak| format!("{} sees: {}", leak.signal, leak.expression));
    let advice = "No clearing hides a value that the program itself handles. Order D needs at least D + 1 shares, and \
                  an instruction that takes two shares of a secret costs one order.";
    Some(RepairFailure {
        verdict: Verdict::Leak,
        explanation: [finding].into_iter().chain(seen).chain([advice.into()]).collect(),
        flaw: Some(Flaw::Computes),
        progress,
        holders: 0,
    })
}

fn failure(history: &SourceHistory, set: &[Leak], progress: &[usize]) -> RepairFailure {
    let (leak, progress) =
        (avoidable(history, set)[0], progress[set.iter().fold(0, |last, leak| leak.step.max(last))]);
    let is_joint = set.len() > 1;
    if let Some(failure) = flawed_set(history, set, progress).filter(|_| is_joint && leak.undecided.is_none())
    {
        return failure;
    }
    let diagnosis = Diagnosis::new(history, leak);
    let place = |step| history.describe(step);
    let (secrets, flaw) = (secrets(leak), diagnosis.flaw().filter(|_| leak.undecided.is_none() && !is_joint));
    let (finding, advice) = match (flaw, &leak.undecided) {
        (_, Some(limit)) => (
            format!("the prover cannot decide a probe at {}: {limit}", place(diagnosis.newest)),
            "A higher --effort may decide it.",
        ),
        (Some((step, Flaw::Computes)), _) => (
            format!(
                "the masking scheme is flawed: {} computes a value that depends on {secrets}",
                place(step)
            ),
            "No clearing hides a value that the program itself unmasks. Check the masks and the order of the \
             operations, which a compiler may have changed.",
        ),
        (Some((step, Flaw::Loads)), _) => (
            format!("the masking scheme is flawed: {} loads a word that depends on {secrets}", place(step)),
            "A load puts the whole word on the bus. Mask the value, or keep shares, and bytes with the same \
             mask, in separate words.",
        ),
        (Some((step, Flaw::Combines)), _) => (
            format!(
                "the masking scheme is flawed: the operands of {} together depend on {secrets}",
                place(step)
            ),
            "They meet in the core whatever the instruction computes. Refresh one of them first.",
        ),
        (None, None) => {
            let earlier = diagnosis.oldest().map_or(String::new(), |step| format!(", after {}", place(step)));
            (
                format!("no addition closes the leak of {secrets} at {}{earlier}", place(diagnosis.newest)),
                if history.caller(diagnosis.newest).is_some() && history.span(diagnosis.newest).is_none() {
                    "Nothing can be added outside this source. Give that function one share in each call, or put its code \
 into this source. A compiler may call `memcpy` to copy a struct or for a loop; -fno-builtin and \
 -fno-tree-loop-distribute-patterns keep loops as they are written."
                } else {
                    "The values must not be in the core, or in one word of memory, at the same time. Pass shares \
                 in memory, each in a word of its own, and keep the code that handles them in this source."
                },
            )
        }
    };
    let seen = |leak: &Leak| [format!("signal: {}", leak.signal), format!("it sees: {}", leak.expression)];
    RepairFailure {
        verdict: if leak.undecided.is_some() { Verdict::Unknown } else { Verdict::Leak },
        explanation: [finding].into_iter().chain(set.iter().flat_map(seen)).chain([advice.into()]).collect(),
        flaw: flaw.map(|(_, flaw)| flaw),
        progress,
        holders: diagnosis.holders().fold(0, |set, register| set | 1 << register),
    }
}
