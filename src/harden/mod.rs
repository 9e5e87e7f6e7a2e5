//! Adds instructions to assembly until its proof holds, then removes those that the proof does not need.
//!
//! The search is guided by heuristics, and nothing rests on them: `confirm` checks that the result computes the same,
//! and `verify` proves the very text that is written. Each trial costs one build and one run on the core.
//!
//! | Files | Job |
//! | --- | --- |
//! | `syntax`, `listing`, `macros`, `expand` | Parse the assembly, and expand its macros. |
//! | `build`, `layout`, `tables`, `sites`, `frames`, `policy` | Build it, and find each instruction and what is live there. |
//! | `plan`, `dialect`, `riscv`, `thumb`, `patch`, `spill`, `relax`, `rewrite` | Turn a set of additions into text. |
//! | `recording`, `harness`, `history`, `trial` | Run a build, and record its leaks. |
//! | `diagnose`, `repair`, `prune`, `confirm`, `outcome` | Search, check and report. |

mod build;
mod confirm;
mod diagnose;
mod dialect;
mod expand;
mod frames;
mod harness;
mod history;
mod layout;
mod listing;
mod macros;
mod outcome;
mod patch;
mod plan;
mod policy;
mod prune;
mod recording;
mod relax;
mod repair;
mod rewrite;
mod riscv;
mod sites;
mod spill;
mod syntax;
mod tables;
mod thumb;
mod trial;

use std::ops::Range;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;
use crate::base::progress::Progress;
use crate::cfg::{Boundary, FlowGraph};
use crate::firmware::Firmware;
use crate::isa::{Architecture, numbers};
use crate::policy::{Notion, Options, Policy, beside};
use crate::report::Verdict;
use crate::verify::verify_with;
use build::BuildCommand;
use confirm::OriginalRun;
use diagnose::Flaw;
use dialect::Dialect;
use harness::Harness;
use listing::{Id, Listing};
pub(crate) use outcome::HardenReport;
use policy::{PolicySource, run_of};
use repair::RepairFailure;
use sites::{Original, SiteList};
use trial::TrialRunner;

/// What a policy allows if it names no limit, and how much longer hardened code may run.
const DEFAULT_CYCLES: u64 = 1_000_000;
const SLOWDOWN: u64 = 64;

/// Hardens the assembly in `source`, which `command` builds. Writes only temporary files.
pub(crate) fn harden(
    source: &Path,
    command: &str,
    options: &Options,
    progress: &dyn Progress,
) -> Result<HardenReport> {
    let bytes = FileKind::Large.read(source)?;
    let is_c = source.extension().is_some_and(|it| ["c", "cc", "cpp", "rs"].iter().any(|other| it == *other));
    if is_c || bytes.starts_with(b"\x7fELF") {
        return Err(Error::in_file(source, "is not assembly; give the compiler's output with -S"));
    }
    let (text, false) = crate::base::input::decode(&bytes) else {
        return Err(Error::in_file(source, "is not text in UTF-8 or UTF-16"));
    };
    let text = text.into_owned();
    let default = Some(beside(source)).filter(|path| path.exists());
    let options = Options { policy: options.policy.clone().or(default), ..options.clone() };
    let builder = BuildCommand::new(command, source)?;
    let run = || {
        let mut job = PreparedSource::start(source, text, &builder, options, progress)?;
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(job.harness.settings().jobs.unwrap_or(0)).build();
        pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?.install(|| job.run())
    };
    let mut outcome = run().map_err(|cause| builder.in_users_terms(&cause))?;
    outcome.report.iter_mut().for_each(|report| report.input = source.display().to_string());
    Ok(outcome)
}

/// The source with its macros expanded, built and ready to run.
struct PreparedSource<'a> {
    builder: &'a BuildCommand,
    progress: &'a dyn Progress,
    dialect: &'static dyn Dialect,
    listing: Listing,
    opaque: HashSet<Id>,
    text: String,
    firmware: Firmware,
    extents: HashMap<Id, Range<u32>>,
    policy: Policy,
    policies: PolicySource,
    harness: Harness,
    notes: Vec<String>,
    trials: usize,
}

impl<'a> PreparedSource<'a> {
    fn start(
        source: &Path,
        text: String,
        builder: &'a BuildCommand,
        options: Options,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        progress.stage("reading the source", None);
        let firmware = builder.build(&text)?;
        let (mut policy, settings) =
            crate::run::load_policy(&builder.elf, &options).map_err(|cause| match options.policy {
                None => Error::in_file(
                    source,
                    format!("needs --policy, or {} beside it ({cause})", beside(source).display()),
                ),
                Some(_) => cause,
            })?;
        if settings.order > 1 || settings.notion != Notion::Probing || settings.shard.is_some() {
            bail!("`aleak harden` works at order 1 in the probing notion, and without --shard");
        }
        let dialect: &dyn Dialect = match firmware.architecture {
            Architecture::Rv32 => &riscv::Rv32Dialect,
            Architecture::Armv7m => &thumb::ThumbDialect,
        };
        let followed: Vec<usize> = numbers(firmware.architecture.abi().general).map(usize::from).collect();
        let harness = Harness::new(&builder.elf, &policy, &settings, &followed)?;
        let mut listing = Listing::new(text.clone(), dialect.comment());
        let opaque = expand::expand(&mut listing, builder, &firmware)?;
        let marked = builder.build(&layout::mark_statements(&listing));
        let marked =
            marked.map_err(|cause| cause.within("the source builds, but not with aleak's marker symbols"))?;
        let extents = layout::extents(&marked);
        if extents.is_empty() || !build::same_code(&firmware, &marked) {
            return Err(Error::in_file(
                source,
                "its instructions cannot be found in the ELF; --build must assemble {source}, keep local symbols, \
                 and give the same code each time",
            ));
        }
        let run = run_of(&mut policy);
        let policies = PolicySource {
            options,
            name: source.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            timeout: settings.timeout,
            calls: (run.call.is_some() && run.calls.unwrap_or(1) == 1).then_some(2),
            least_cycles: 0,
        };
        let notes = Vec::from_iter(run.call.is_none().then(|| {
            "The policy has no `call`, so one run was verified, and not what it leaves for the next."
                .to_owned()
        }));
        Ok(Self {
            builder,
            progress,
            dialect,
            listing,
            opaque,
            text,
            firmware,
            extents,
            policy,
            policies,
            harness,
            notes,
            trials: 0,
        })
    }

    fn run(&mut self) -> Result<HardenReport> {
        let mut outcome = self.with_most_calls()?;
        outcome.trials = self.trials;
        if outcome.verdict != Verdict::Secure {
            return Ok(outcome);
        }
        let shifted = self.policies.shifted_points(&mut self.policy, &self.firmware);
        if !shifted.is_empty() && !outcome.changes.is_empty() {
            let points = shifted.join("`, `");
            self.notes.push(format!(
                "The additions move what the policy names as `{points}`; adapt it, or use labels."
            ));
        }
        if run_of(&mut self.policy).max_cycles.is_some_and(|most| most * outcome.calls < outcome.cycles_after)
        {
            self.notes.push("The result runs longer than the policy's `max_cycles`; raise it.".into());
        }
        outcome.notes.append(&mut self.notes);
        Ok(outcome)
    }

    /// Two calls, unless the program as it was given cannot be called twice.
    fn with_most_calls(&mut self) -> Result<HardenReport> {
        let mut baseline = self.baseline()?;
        if let Some(limit) = baseline.recording.limit {
            return Ok(RepairFailure::unknown(limit).into());
        }
        let obstacle = match baseline.recording.is_complete {
            false if self.policies.calls.is_none() => return self.explain_stop(),
            false => "a second call does not run to its end".to_owned(),
            true => match self.with_calls(&mut baseline)? {
                (Err(failure), length)
                    if self.policies.calls.is_some()
                        && matches!(failure.flaw, Some(Flaw::Computes | Flaw::Combines))
                        && failure.progress > length / 2 =>
                {
                    format!("in a second call on the same memory and masks, {}", failure.explanation[0])
                }
                (result, _) => return Ok(result.unwrap_or_else(HardenReport::from)),
            },
        };
        self.policies.calls = None;
        self.notes.push(format!("Only one call was verified: {obstacle}."));
        self.with_most_calls()
    }

    fn baseline(&mut self) -> Result<OriginalRun> {
        self.progress.stage("running the source", None);
        self.harness.load(self.builder.build(&self.text)?);
        let limit = run_of(&mut self.policy).max_cycles.unwrap_or(DEFAULT_CYCLES);
        self.policies.least_cycles = limit.saturating_mul(self.policies.calls.unwrap_or(1));
        let mut policy = self.policies.policy(&self.builder.elf, None)?;
        policy::watch_all_memory(&mut policy, &self.firmware);
        let (recording, results) = self.harness.simulate(&policy, None)?;
        if recording.is_complete {
            self.policies.least_cycles = SLOWDOWN * recording.cycles;
        }
        Ok(OriginalRun { recording, results })
    }

    fn explain_stop(&self) -> Result<HardenReport> {
        let report =
            verify_with(&self.builder.elf, self.policy.clone(), self.harness.settings(), self.progress)?;
        let explanation =
            "the proof stops or does not cover what the policy describes, and no addition changes that:";
        let mut outcome = HardenReport::new(report.verdict.max(Verdict::Unknown), vec![explanation.into()]);
        outcome.report = Some(report);
        Ok(outcome)
    }

    /// Also returns how many instructions of the source the run has.
    fn with_calls(
        &mut self,
        baseline: &mut OriginalRun,
    ) -> Result<(std::result::Result<HardenReport, RepairFailure>, usize)> {
        let (outputs, is_watched) = policy::output_registers(&mut self.policy, &self.firmware);
        let (abi, recording) = (self.firmware.architecture.abi(), &baseline.recording);
        let original = Original {
            listing: &self.listing,
            opaque: &self.opaque,
            firmware: &self.firmware,
            extents: &self.extents,
            recording,
        };
        // Assembly does not say which result registers a function uses, so all are kept.
        let unnamed = abi.results & !outputs;
        let mut boundary = Boundary {
            roots: self.extents.values().map(|extent| extent.start).collect(),
            entries: original.entries(),
            marks: policy::marks(&mut self.policy, &self.firmware),
            tables: HashMap::new(),
            results: outputs | unnamed,
            watched: if is_watched { outputs } else { 0 },
        };
        boundary.roots.sort_unstable();
        boundary.tables = tables::find_all(&original, &FlowGraph::new(&self.firmware, &boundary));
        let mut program = SiteList::new(&original, self.dialect, &boundary);
        if self.dialect.spills() {
            program.frames = frames::find_all(&program);
        }
        let (builder, policies, progress) = (self.builder, &self.policies, self.progress);
        let mut runner = TrialRunner {
            program: &program,
            builder,
            policies,
            harness: &mut self.harness,
            progress,
            trials: 0,
            work: 0,
        };
        progress.stage("repairing, trials", None);
        let result = match repair::repair(&mut runner)? {
            Ok(plan) => {
                progress.stage("pruning, trials", None);
                let (plan, minimal) = prune::prune(&mut runner, plan)?;
                let mut outcome = confirm::confirm(&mut runner, &plan, &mut baseline.results, recording)?;
                outcome.minimal = minimal;
                Ok(outcome)
            }
            Err(mut failure) => {
                let is_in_scheme = matches!(failure.flaw, Some(Flaw::Computes | Flaw::Loads));
                let held = numbers(failure.holders & unnamed).filter(|_| !is_in_scheme);
                failure.explanation.extend(held.map(|register| {
                    format!(
                        "{} may hold a result, so it keeps its value at a return. If it holds none, clear it there.",
                        abi.names[register as usize]
                    )
                }));
                Err(failure)
            }
        };
        self.trials += runner.trials;
        let counted = (0..program.sites.len()).filter(|&site| program.counts_progress(site));
        Ok((result, counted.map(|site| program.sites[site].visits).sum()))
    }
}
