//! `aleak suite`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::output::{Destination, print};
use super::progress::Bar;
use crate::base::error::{Result, bail};
use crate::base::text::printable;
use crate::policy::{self, Options, Shard};
use crate::report::{Verdict, to_json};
use crate::suite::{self, Filter, Outcome, Summary};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 1 for a missed leak or a false alarm, else 2 for an error, else 3 for an unknown run, else 0."
)]
pub(super) struct Suite {
    /// Folders to search for NAME.sample.toml, or such files
    #[arg(default_value = ".", value_name = "FOLDER")]
    roots: Vec<PathBuf>,
    /// Print the runs and their expected verdicts, and run none
    #[arg(long, conflicts_with_all = ["json", "junit"])]
    list: bool,
    /// Pass even if some runs end as `unknown`
    #[arg(long)]
    allow_unknown: bool,
    /// Do part I of N of the runs; `aleak merge` joins the JSON reports
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How many threads each run uses (default: all cores)
    #[arg(long, short, value_name = "N", value_parser = policy::positive::<usize>)]
    jobs: Option<usize>,
    /// The time limit of each run
    #[arg(long, value_name = "SECONDS", value_parser = policy::duration)]
    timeout: Option<Duration>,
    /// The memory limit of each run, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = policy::byte_size)]
    max_memory: Option<u64>,
    /// Multiplies the prover's step budgets
    #[arg(long, value_name = "N", value_parser = policy::positive::<u64>)]
    effort: Option<u64>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    formats: SuiteFormats,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(super) struct SuiteFormats {
    /// Write the results as JSON; `-` prints them in place of the text
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the results as JUnit XML; `-` prints them in place of the text
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

impl Suite {
    pub fn run(self) -> Result<ExitCode> {
        let all = suite::find(&self.roots).inspect_err(|_| drop(self.formats.check(&self.roots)))?;
        let inputs = all.iter().flat_map(|case| [case.file.clone(), case.input.clone(), case.policy_file()]);
        self.formats.check(&inputs.collect::<Vec<_>>())?;
        let cases = self.filter.apply(all)?;
        if self.list {
            let line = |(_, case): (usize, &suite::Case)| {
                printable(format!("{:6}  {} {}", case.expected, case.sample, case.arguments()).trim_end())
                    + "\n"
            };
            print(&suite::cases_of_shard(&cases, self.shard).into_iter().map(line).collect::<String>())?;
            return Ok(ExitCode::SUCCESS);
        }
        let Self { jobs, timeout, max_memory, effort, .. } = self;
        let limits = Options { jobs, timeout, max_memory, effort, ..Options::default() };
        super::interrupt::watch()?;
        let summary = suite::run(&cases, self.shard, &limits, self.allow_unknown, &Bar::new());
        self.formats.emit(&summary)
    }
}

pub(super) fn merge(reports: &[PathBuf], formats: &SuiteFormats) -> Result<ExitCode> {
    formats.check(reports)?;
    let parts = reports.iter().map(|path| Ok((path.display().to_string(), Summary::read(path)?)));
    formats.emit(&Summary::merge(parts.collect::<Result<_>>()?)?)
}

impl SuiteFormats {
    fn destinations(&self) -> impl Iterator<Item = Destination<'_>> {
        self.json.iter().chain(&self.junit).map(|path| Destination(path))
    }

    fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        if self.json.is_some() && self.json == self.junit {
            bail!("--json and --junit name the same file");
        }
        self.destinations().try_for_each(|destination| destination.clear(inputs))
    }

    fn emit(&self, summary: &Summary) -> Result<ExitCode> {
        // If one cannot be written, the others still hold the result.
        let written = [
            (!self.destinations().any(|destination| destination.is_stdout()))
                .then(|| print(&summary.to_text())),
            self.json.as_ref().map(|path| Destination(path).write(&to_json(summary))),
            self.junit.as_ref().map(|path| Destination(path).write(&summary.to_junit()?)),
        ];
        written.into_iter().flatten().collect::<Result<()>>()?;
        Ok(match summary.worst() {
            Outcome::Correct => ExitCode::SUCCESS,
            Outcome::Unknown => super::exit_status(Verdict::Unknown),
            Outcome::Error => ExitCode::from(super::BAD_INPUT),
            Outcome::FalseAlarm | Outcome::MissedLeak => ExitCode::FAILURE,
        })
    }
}
