//! The checks that a result must pass. They share nothing with the search but the build.

use super::build::same_code;
use super::harness::{Agreement, Results};
use super::history::progress_site;
use super::layout::SiteMap;
use super::outcome::{Change, HardenReport};
use super::plan::Plan;
use super::policy::{run_of, watch_all_memory};
use super::recording::Recording;
use super::rewrite::{Rewrite, action};
use super::trial::TrialRunner;
use crate::base::error::{Result, bail};
use crate::firmware::Firmware;
use crate::report::Verdict;
use crate::verify::verify_with;

/// The run of the source as it was given.
pub(super) struct OriginalRun {
    pub recording: Recording,
    pub results: Results,
}

const WHY: &str =
    "It may count bytes between instructions, name absolute addresses, or keep data below the stack pointer";

fn is_in_image(firmware: &Firmware, address: u32) -> bool {
    firmware.segments.iter().any(|segment| {
        address.wrapping_sub(segment.run_address) as usize <= segment.bytes.len() + segment.bss_size as usize
    })
}

/// Checks that the plan changes nothing that the program computes, and proves the very text that is written.
pub(super) fn confirm(
    runner: &mut TrialRunner,
    plan: &Plan,
    baseline: &mut Results,
    run: &Recording,
) -> Result<HardenReport> {
    let (program, builder, policies) = (runner.program, runner.builder, runner.policies);
    let (layout, mut policy) = runner.build(plan)?;
    let is_all_memory = policy.outputs.is_empty();
    watch_all_memory(&mut policy, program.firmware);
    let (recording, results) = runner.harness.simulate(&policy, Some(baseline))?;
    if let Some(limit) = recording.limit {
        return Ok(HardenReport::new(Verdict::Unknown, vec![limit]));
    }
    let path = |recording: &Recording, layout: &SiteMap| {
        recording.steps.iter().filter_map(|step| progress_site(program, layout, step.pc)).collect::<Vec<_>>()
    };
    if !recording.is_complete || path(&recording, &layout) != path(run, &program.layout()) {
        bail!("the program takes another path with additions, so it cannot be hardened. {WHY}");
    }
    let mut outcome = HardenReport::new(Verdict::Secure, Vec::new());
    let firmware = runner.harness.firmware();
    let is_pointer =
        |word| is_all_memory && [program.firmware, firmware].iter().any(|it| is_in_image(it, word));
    match runner.harness.compare(baseline, results, is_pointer) {
        Agreement::Proved => {}
        Agreement::Sampled(name) => outcome.notes.push(format!(
            "`{name}` agrees with the input's on random values, but the two were not proved equal; try --effort."
        )),
        Agreement::Differs(name) => bail!("`{name}` changes with additions, so the program cannot be hardened. {WHY}"),
    }
    let assembly = Rewrite::new(program, plan).text(false);
    if !same_code(&builder.build(&assembly)?, firmware) {
        bail!("the build gives other code without aleak's marker symbols than with them");
    }
    let moved = Some((program, &layout));
    let as_written = policies.calls.map(|_| policies.as_written(&builder.elf, moved)).transpose()?;
    for mut policy in as_written.into_iter().chain([policies.policy(&builder.elf, moved)?]) {
        outcome.calls = run_of(&mut policy).calls.unwrap_or(1);
        let report = verify_with(&builder.elf, policy, runner.harness.settings(), runner.progress)?;
        if report.verdict != Verdict::Secure {
            let mut failure =
                HardenReport::new(report.verdict, vec!["the proof of the result failed:".into()]);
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
    outcome.cycles_before = run.checked_cycles;
    Ok(outcome)
}
