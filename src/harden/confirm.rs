//! The checks that a result must pass. They share nothing with the search but the build and the run.

use hashbrown::HashSet;

use super::build::same_code;
use super::history::progress_site;
use super::listing::Id;
use super::outcome::{Change, HardenReport};
use super::plan::Plan;
use super::policy::{run_of, watch_all_memory};
use super::recording::{OutputBits, Recording};
use super::rewrite::{Rewrite, action};
use super::survey::SourceSurvey;
use super::trial::TrialRunner;
use crate::base::error::{Result, bail};
use crate::expr::{Constancy, Expr};
use crate::firmware::Firmware;
use crate::policy::Policy;
use crate::report::Verdict;
use crate::verify::verify_with;

/// The expressions of both runs may take this much, times `--effort`.
const COMPARED_BYTES: u64 = 160 << 20;

const WHY: &str =
    "It may count bytes between instructions, name absolute addresses, or keep data below the stack pointer";

/// The source as it was given, and its whole run.
pub(super) struct GivenProgram<'a> {
    pub firmware: &'a Firmware,
    pub policy: &'a Policy,
    pub survey: &'a SourceSurvey,
}

/// How the outputs of two runs compare.
enum Agreement {
    Proved,
    /// The named output agrees on random inputs, but no proof was found.
    Sampled(String),
    Differs(String),
}

fn is_in_image(firmware: &Firmware, address: u32) -> bool {
    firmware.segments.iter().any(|segment| {
        address.wrapping_sub(segment.run_address) as usize <= segment.bytes.len() + segment.bss_size as usize
    })
}

/// Pairs the bits of two runs' outputs. A word is left out if `is_pointer` holds of its concrete value in both,
/// since code that grows moves what follows it.
fn paired<'o>(
    before: &'o [OutputBits],
    after: &'o [OutputBits],
    is_pointer: impl Fn(u32) -> bool + Copy,
) -> impl Iterator<Item = (&'o String, [(Expr, u64); 2])> {
    let concrete =
        |word: &[(Expr, u64)]| word.iter().rev().fold(0, |number, bit| number << 1 | bit.1 as u32 & 1);
    before.iter().zip(after).flat_map(move |(old, new)| {
        let words = old.words.iter().zip(&new.words);
        let compared =
            words.filter(move |(old, new)| !(is_pointer(concrete(old)) && is_pointer(concrete(new))));
        compared
            .flat_map(|(old, new)| old.iter().zip(new))
            .map(|(&before, &after)| (&old.name, [before, after]))
    })
}

/// Compares on 64 runs, and then for all values of the labels. The harness must hold the result's build.
fn compare(
    runner: &mut TrialRunner,
    given: &GivenProgram,
    policy: &Policy,
    outputs: &[OutputBits],
    is_all_memory: bool,
) -> Result<Agreement> {
    let (firmware, effort) = (runner.harness.firmware().clone(), runner.harness.settings().effort);
    let is_pointer =
        |word| is_all_memory && [given.firmware, &firmware].iter().any(|it| is_in_image(it, word));
    let mut sampled = paired(&given.survey.outputs, outputs, is_pointer).peekable();
    let Some(&(first, _)) = sampled.peek() else { return Ok(Agreement::Proved) };
    if let Some((name, _)) = sampled.find(|(_, [before, after])| before.1 != after.1) {
        return Ok(Agreement::Differs(name.clone()));
    }
    let bytes = COMPARED_BYTES.saturating_mul(effort);
    runner.harness.load(given.firmware.clone());
    let before = runner.harness.evaluate(given.policy, None, bytes)?;
    runner.harness.load(firmware.clone());
    let Some((store, before)) = before else { return Ok(Agreement::Sampled(first.clone())) };
    let Some((mut store, after)) = runner.harness.evaluate(policy, Some(store), 2 * bytes)? else {
        return Ok(Agreement::Sampled(first.clone()));
    };
    let mut agreement = Agreement::Proved;
    for (name, [(before, _), (after, _)]) in paired(&before, &after, is_pointer) {
        let difference = store.xor(before, after);
        match store.constancy(difference, effort) {
            Constancy::Constant(false) => {}
            Constancy::Undecided => agreement = Agreement::Sampled(name.clone()),
            _ => return Ok(Agreement::Differs(name.clone())),
        }
    }
    Ok(agreement)
}

/// Checks that the plan changes nothing that the program computes, and proves the very text that is written.
/// `run` is the plan's whole run, if a trial has just made one.
pub(super) fn confirm(
    runner: &mut TrialRunner,
    plan: &Plan,
    given: &GivenProgram,
    run: Option<Recording>,
) -> Result<HardenReport> {
    let (program, builder, policies) = (runner.program, runner.builder, runner.policies);
    runner.progress.stage("comparing with the source", None);
    let (layout, mut policy) = runner.build(plan)?;
    let is_all_memory = policy.outputs.is_empty();
    watch_all_memory(&mut policy, given.firmware);
    let recording = run.map_or_else(|| runner.harness.simulate(&policy, |_| false), Ok)?;
    if let Some(limit) = recording.limit {
        return Ok(HardenReport::new(Verdict::Unknown, vec![limit]));
    }
    let id = |site: usize| program.sites[site].id;
    let counted: HashSet<Id> =
        (0..program.sites.len()).filter(|&it| program.counts_progress(it)).map(id).collect();
    let path = recording.steps.iter().filter_map(|step| progress_site(program, &layout, step.pc)).map(id);
    if !recording.is_complete || !path.eq(given.survey.path.iter().copied().filter(|id| counted.contains(id)))
    {
        bail!("the program takes another path with additions, so it cannot be hardened. {WHY}");
    }
    let mut outcome = HardenReport::new(Verdict::Secure, Vec::new());
    match compare(runner, given, &policy, &recording.outputs, is_all_memory)? {
        Agreement::Proved => {}
        Agreement::Sampled(name) => outcome.notes.push(format!(
            "`{name}` agrees with the input's on random values, but the two were not proved equal; try --effort."
        )),
        Agreement::Differs(name) => bail!("`{name}` changes with additions, so the program cannot be hardened. {WHY}"),
    }
    drop(recording);
    let assembly = Rewrite::new(program, plan).text(false);
    if !same_code(&builder.build(&assembly)?, runner.harness.firmware()) {
        bail!("the build gives other code without aleak's marker symbols than with them");
    }
    let moved = Some((program, &layout));
    let as_written = policies.calls.map(|_| policies.as_written(&builder.elf, moved)).transpose()?;
    for mut policy in as_written.into_iter().chain([policies.policy(&builder.elf, moved)?]) {
        outcome.calls = run_of(&mut policy).calls.unwrap_or(1);
        let report = verify_with(&builder.elf, policy, runner.harness.settings(), runner.progress)?;
        if report.verdict != Verdict::Secure {
            let why = match report.verdict {
                Verdict::Leak => "the proof of the result failed:".to_owned(),
                _ => runner.harness.in_users_terms("the proof of the result was not completed:".into()),
            };
            let mut failure = HardenReport::new(report.verdict, vec![why]);
            failure.report = Some(report);
            return Ok(failure);
        }
        (outcome.cycles_after, outcome.report) = (report.cycles, Some(report));
    }
    let changes = plan.iter().map(|(addition, reason)| Change {
        line: program.listing.line(program.sites[addition.site].id),
        action: action(program, addition.remedy),
        reason: reason.text.clone(),
    });
    (outcome.changes, outcome.assembly) = (changes.collect(), Some(assembly));
    outcome.cycles_before = given.survey.checked_cycles;
    Ok(outcome)
}
