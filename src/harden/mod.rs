//! Rearranges assembly and adds instructions to it until its proof holds, then removes those that the proof does not need.
//!
//! The search is guided by heuristics, and nothing rests on them: `confirm` checks that the result computes the same,
//! and `verify` proves the very text that is written. Each trial costs one build and one run on the core.
//!
//! | Files | Job |
//! | --- | --- |
//! | `syntax`, `listing`, `macros`, `expand` | Parse the assembly, and expand its macros. |
//! | `build`, `source`, `layout`, `tables`, `sites`, `frames`, `policy` | Build it, and find each instruction and what is live there. |
//! | `blocks`, `registers` | Move instructions and rename registers, where that changes no result. |
//! | `plan`, `dialect`, `riscv`, `thumb`, `patch`, `spill`, `relax`, `rewrite` | Turn a set of additions into text. |
//! | `fingerprint`, `recording`, `harness`, `survey`, `history`, `trial` | Run a build, and record its leaks. |
//! | `diagnose`, `rearrange`, `repair`, `prune`, `search` | Search. |
//! | `confirm`, `partial`, `outcome` | Check and report. |

mod blocks;
mod build;
mod confirm;
mod diagnose;
mod dialect;
mod expand;
mod fingerprint;
mod frames;
mod harness;
mod history;
mod layout;
mod listing;
mod macros;
mod outcome;
mod partial;
mod patch;
mod plan;
mod policy;
mod prune;
mod rearrange;
mod recording;
mod registers;
mod relax;
mod repair;
mod rewrite;
mod riscv;
mod search;
mod sites;
mod source;
mod spill;
mod survey;
mod syntax;
mod tables;
mod thumb;
mod trial;

use std::path::Path;

use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;
use crate::base::progress::Progress;
use crate::isa::{Architecture, numbers};
use crate::policy::{Notion, Options, beside};
use build::BuildCommand;
use dialect::Dialect;
use harness::Harness;
use listing::Listing;
pub(crate) use outcome::HardenReport;
use policy::{PolicySource, run_of};
use search::HardenSearch;
use source::BuiltSource;

/// What may be changed in a source.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct HardenOptions {
    /// Keep the order and the registers of the source's instructions
    #[arg(long)]
    only_add: bool,
    /// The source's functions return nothing to other code, so a0 and a1 (r0 and r1) may be cleared
    #[arg(long)]
    returns_nothing: bool,
}

/// Hardens the assembly in `source`, which `command` builds. Writes only temporary files.
pub(crate) fn harden(
    source: &Path,
    command: &str,
    allowed: HardenOptions,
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
        let (given, mut search) = prepare(source, text, &builder, allowed, options, progress)?;
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(search.harness.settings().jobs.unwrap_or(0)).build();
        let pool = pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
        pool.install(|| search.run(&given, allowed.only_add))
    };
    let mut outcome = run().map_err(|cause| builder.in_users_terms(&cause))?;
    outcome.report.iter_mut().for_each(|report| report.input = source.display().to_string());
    Ok(outcome)
}

/// Builds the source, expands its macros, and loads its policy and its core.
fn prepare<'a>(
    source: &Path,
    text: String,
    builder: &'a BuildCommand,
    allowed: HardenOptions,
    options: Options,
    progress: &'a dyn Progress,
) -> Result<(BuiltSource, HardenSearch<'a>)> {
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
    if settings.notion != Notion::Probing || settings.shard.is_some() {
        bail!("`aleak harden` works in the probing notion, and without --shard");
    }
    let dialect: &dyn Dialect = match firmware.architecture {
        Architecture::Rv32 => &riscv::Rv32Dialect,
        Architecture::Armv7m => &thumb::ThumbDialect,
    };
    let followed: Vec<usize> = numbers(firmware.architecture.abi().general).map(usize::from).collect();
    let harness = Harness::new(&builder.elf, &policy, &settings, &followed)?;
    let mut listing = Listing::new(text, dialect.comment());
    let opaque = expand::expand(&mut listing, builder, &firmware)?;
    // Assembly does not say which result registers a function uses, so all are kept.
    let results = if allowed.returns_nothing { 0 } else { firmware.architecture.abi().results };
    let Some(given) = BuiltSource::new(listing, dialect, opaque, results, firmware, builder)? else {
        return Err(Error::in_file(
            source,
            "its instructions cannot be found in the ELF; --build must assemble {source}, keep local symbols, \
             and give the same code each time",
        ));
    };
    let run = run_of(&mut policy);
    let policies = PolicySource {
        options,
        name: source.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        calls: (run.call.is_some() && run.calls.unwrap_or(1) == 1).then_some(2),
        least_cycles: 0,
    };
    let (log, notes) = Default::default();
    Ok((given, HardenSearch { builder, progress, policy, policies, harness, log, notes }))
}
