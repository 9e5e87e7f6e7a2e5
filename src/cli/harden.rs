//! `aleak harden`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{Destination, print, print_error};
use super::progress::Bar;
use crate::base::error::{Result, bail};
use crate::policy::Options;

#[derive(clap::Args)]
pub(super) struct Harden {
    /// Assembly for RISC-V or Thumb, written by hand or by the compiler's -S. It is never changed
    source: PathBuf,
    /// The shell command that builds an ELF from it, such as 'CC {source} -o {elf}'
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// Where the hardened assembly goes, if it is proved; `-` prints it
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Write the changes and the final report as JSON; `-` prints that in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

impl Harden {
    pub fn run(self) -> Result<ExitCode> {
        let Self { source, build, output, json, options } = self;
        let policy = options.policy_file(&source);
        let inputs = [&source, &policy].into_iter().chain(&options.netlist).chain(options.library_files());
        let (assembly, summary) = (Destination(&output), json.as_deref().map(Destination));
        if json.as_ref() == Some(&output) {
            bail!("--output and --json name the same file");
        }
        summary.iter().try_for_each(|file| file.clear(inputs.clone()))?;
        assembly.check(inputs)?;
        super::interrupt::watch()?;
        let outcome = crate::harden::harden(&source, &build, &options, &Bar::new())?;
        outcome.assembly.iter().try_for_each(|text| assembly.write(text))?;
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
