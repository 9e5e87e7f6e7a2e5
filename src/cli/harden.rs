//! `aleak harden`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::{Destination, print, print_error};
use super::progress::Bar;
use crate::base::error::{Result, bail};
use crate::harden::HardenOptions;
use crate::policy::Options;

#[derive(clap::Args)]
pub(super) struct Harden {
    /// Assembly for RISC-V or Thumb, written by hand or by the compiler's -S. It is never changed
    source: PathBuf,
    /// The shell command that builds an ELF from it, such as 'CC {source} -o {elf}'
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// Where the hardened assembly goes, if it is proved; `-` prints it. A search that is cut short leaves its best
    /// result beside it, as NAME.partial.EXT
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    allowed: HardenOptions,
    /// Write the changes and the final report as JSON; `-` prints that in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// `NAME.partial.EXT`, with a number if that exists: it may be an earlier result, or the source itself.
fn partial_file(beside: &Path) -> PathBuf {
    let numbered = |number: u32| {
        let mut name = beside.file_stem().unwrap_or_default().to_owned();
        name.push(if number == 1 { ".partial".to_owned() } else { format!(".partial{number}") });
        beside.extension().iter().for_each(|extension| name.extend([".".as_ref(), *extension]));
        beside.with_file_name(name)
    };
    (1..).map(numbered).find(|path| path.symlink_metadata().is_err()).expect("some name is free")
}

impl Harden {
    pub fn run(self) -> Result<ExitCode> {
        let Self { source, build, output, allowed, json, options } = self;
        let policy = options.policy_file(&source);
        let inputs = [&source, &policy].into_iter().chain(&options.netlist).chain(options.library_files());
        let (assembly, summary) = (Destination(&output), json.as_deref().map(Destination));
        if json.as_ref() == Some(&output) {
            bail!("--output and --json name the same file");
        }
        summary.iter().try_for_each(|file| file.clear(inputs.clone()))?;
        assembly.check(inputs)?;
        super::interrupt::watch()?;
        let mut outcome = crate::harden::harden(&source, &build, allowed, &options, &Bar::new())?;
        outcome.assembly.iter().try_for_each(|text| assembly.write(text))?;
        if let Some(partial) = &mut outcome.partial
            && let Some(text) = partial.assembly()
        {
            let name = if assembly.is_stream() {
                Path::new(source.file_name().unwrap_or_default())
            } else {
                &output
            };
            let file = partial_file(name);
            Destination(&file).create(&text)?;
            partial.file = Some(file.display().to_string());
        }
        summary.iter().try_for_each(|file| file.write(&outcome.to_json()))?;
        let text = outcome.to_text(&source.display().to_string(), &output.display().to_string());
        if assembly.is_stdout() {
            print_error(&text);
        } else if !summary.is_some_and(|file| file.is_stdout()) {
            print(&text)?;
        }
        Ok(super::exit_status(outcome.verdict))
    }
}
