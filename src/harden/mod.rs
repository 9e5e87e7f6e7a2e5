//! Adds instructions to assembly until its proof holds, then removes those that the proof does not need.

mod brief;
mod build;
mod confirm;
mod diagnose;
mod dialect;
mod expand;
mod flow;
mod history;
mod layout;
mod listing;
mod macros;
mod outcome;
mod plan;
mod program;
mod prune;
mod reach;
mod recording;
mod repair;
mod riscv;
mod spill;
mod syntax;
mod thumb;
mod watch;
mod workshop;

use std::ops::Range;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;
use crate::base::progress::Progress;
use crate::firmware::Firmware;
use crate::isa::{Registers, numbers};
use crate::policy::Options;
use crate::policy::{self, Notion, Policy};
use crate::report::Verdict;
use crate::verify::verify_with;
use brief::{Brief, run_of};
use build::BuildCommand;
use confirm::OriginalRun;
use diagnose::Flaw;
use dialect::Dialect;
use flow::Boundary;
use listing::{Id, Listing};
pub(crate) use outcome::HardenReport;
use program::{Original, SiteList};
use repair::Impasse;
use watch::Bench;
use workshop::Workshop;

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
    let beside = Some(policy::beside(source)).filter(|path| path.exists());
    let options = Options { policy: options.policy.clone().or(beside), ..options.clone() };
    let builder = BuildCommand::new(command, source)?;
    let run = || {
        let mut job = PreparedSource::start(source, text, &builder, options, progress)?;
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(job.bench.settings().jobs.unwrap_or(0)).build();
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
    brief: Brief,
    bench: Bench,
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
                    format!("needs --policy, or {} beside it ({cause})", policy::beside(source).display()),
                ),
                Some(_) => cause,
            })?;
        if settings.order > 1 || settings.notion != Notion::Probing || settings.shard.is_some() {
            bail!("`aleak harden` works at order 1 in the probing notion, and without --shard");
        }
        let dialect = dialect::dialect(firmware.architecture);
        let followed: Vec<usize> = numbers(dialect.convention().general).map(usize::from).collect();
        let bench = Bench::new(&builder.elf, &policy, &settings, &followed)?;
        let mut listing = Listing::new(text.clone(), dialect.convention().comment);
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
        let brief = Brief {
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
            brief,
            bench,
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
        let shifted = self.brief.shifted_points(&mut self.policy, &self.firmware);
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
            return Ok(Impasse::unknown(limit).into());
        }
        let obstacle = match baseline.recording.is_complete {
            false if self.brief.calls.is_none() => return self.explain_stop(),
            false => "a second call does not run to its end".to_owned(),
            true => match self.with_calls(&mut baseline)? {
                (Err(impasse), length)
                    if self.brief.calls.is_some()
                        && matches!(impasse.flaw, Some(Flaw::Computes | Flaw::Combines))
                        && impasse.progress > length / 2 =>
                {
                    format!("in a second call on the same memory and masks, {}", impasse.explanation[0])
                }
                (result, _) => return Ok(result.unwrap_or_else(HardenReport::from)),
            },
        };
        self.brief.calls = None;
        self.notes.push(format!("Only one call was verified: {obstacle}."));
        self.with_most_calls()
    }

    fn baseline(&mut self) -> Result<OriginalRun> {
        self.progress.stage("running the source", None);
        self.bench.load(self.builder.build(&self.text)?);
        let limit = run_of(&mut self.policy).max_cycles.unwrap_or(DEFAULT_CYCLES);
        self.brief.least_cycles = limit.saturating_mul(self.brief.calls.unwrap_or(1));
        let mut policy = self.brief.policy(&self.builder.elf, None)?;
        brief::watch_all_memory(&mut policy, &self.firmware);
        let (recording, results) = self.bench.simulate(&policy, None)?;
        if recording.is_complete {
            self.brief.least_cycles = SLOWDOWN * recording.cycles;
        }
        Ok(OriginalRun { recording, results })
    }

    fn explain_stop(&self) -> Result<HardenReport> {
        let report =
            verify_with(&self.builder.elf, self.policy.clone(), self.bench.settings(), self.progress)?;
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
    ) -> Result<(std::result::Result<HardenReport, Impasse>, usize)> {
        let (outputs, is_watched) = brief::output_registers(&mut self.policy, &self.firmware);
        let (convention, recording) = (self.dialect.convention(), &baseline.recording);
        let original = Original {
            listing: &self.listing,
            opaque: &self.opaque,
            firmware: &self.firmware,
            extents: &self.extents,
            recording,
        };
        // Assembly does not say which result registers a function uses, so all are kept.
        let unnamed: Registers =
            convention.results.iter().fold(0, |set, register| set | 1 << register) & !outputs;
        let mut boundary = Boundary {
            roots: self.extents.values().map(|extent| extent.start).collect(),
            entries: original.entries(),
            marks: brief::marks(&mut self.policy, &self.firmware),
            results: outputs | unnamed,
            watched: if is_watched { outputs } else { 0 },
        };
        boundary.roots.sort_unstable();
        let program = SiteList::new(&original, self.dialect, &boundary);
        let (builder, brief, progress) = (self.builder, &self.brief, self.progress);
        let mut workshop = Workshop {
            program: &program,
            builder,
            brief,
            bench: &mut self.bench,
            progress,
            trials: 0,
            work: 0,
        };
        progress.stage("repairing, trials", None);
        let result = match repair::repair(&mut workshop)? {
            Ok(plan) => {
                progress.stage("pruning, trials", None);
                let (plan, minimal) = prune::prune(&mut workshop, plan)?;
                let mut outcome = confirm::confirm(&mut workshop, &plan, &mut baseline.results, recording)?;
                outcome.minimal = minimal;
                Ok(outcome)
            }
            Err(mut impasse) => {
                let is_in_scheme = matches!(impasse.flaw, Some(Flaw::Computes | Flaw::Loads));
                let held = numbers(impasse.holders & unnamed).filter(|_| !is_in_scheme);
                impasse.explanation.extend(held.map(|register| {
                    format!(
                        "{} may hold a result, so it keeps its value at a return. If it holds none, clear it there.",
                        convention.names[register as usize]
                    )
                }));
                Err(impasse)
            }
        };
        self.trials += workshop.trials;
        let milestones = (0..program.sites.len()).filter(|&site| program.is_milestone(site));
        Ok((result, milestones.map(|site| program.sites[site].visits).sum()))
    }
}
