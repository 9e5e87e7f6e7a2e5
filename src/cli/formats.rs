//! Where the report of `aleak verify` and `aleak merge` goes, and the baseline that it is held against.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};

use super::output::{Destination, print};
use super::suite::SuiteFormats;
use crate::base::error::{Error, Result, bail};
use crate::explain::{Simulation, code_around};
use crate::report::format::{Attachments, FORMATS, ReportFormat};
use crate::report::{Baseline, Report};

/// The formats that were asked for, each with its file. There is one option for each of [`FORMATS`].
struct ReportFiles(Vec<(&'static ReportFormat, PathBuf)>);

impl clap::Args for ReportFiles {
    fn augment_args(command: Command) -> Command {
        command.args(FORMATS.iter().map(|ReportFormat { option, help, .. }| {
            Arg::new(option)
                .long(option)
                .help(help)
                .value_name("FILE")
                .value_parser(clap::value_parser!(PathBuf))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ReportFiles {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let given = |format: &'static ReportFormat| Some((format, matches.get_one(format.option).cloned()?));
        Ok(Self(FORMATS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(super) struct Formats {
    #[command(flatten)]
    reports: ReportFiles,
    /// Print every cause in full, however many there are
    #[arg(long, short)]
    verbose: bool,
    /// End with status 0 if all leaks are among those that this file accepts; implies --all-causes
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's new leaks to the baseline, with this reason
    #[arg(long, value_name = "REASON", requires = "baseline")]
    accept: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(super) struct Waves {
    /// Write a waveform with concrete values, stability and leak markers
    #[arg(long, value_name = "FILE")]
    pub vcd: Option<PathBuf>,
    /// Put the signals that match into the waveform, such as '*.alu_i.*'; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "vcd")]
    pub vcd_signals: Vec<String>,
    /// Put only these cycles into the waveform
    #[arg(long, value_name = "FIRST-LAST", requires = "vcd", value_parser = cycle_range)]
    vcd_cycles: Option<RangeInclusive<u64>>,
}

fn cycle_range(text: &str) -> Result<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => bail!("write the first and the last cycle, such as 100-250"),
    }
}

impl Waves {
    pub fn write(&self, path: &Path, simulation: &Simulation, report: &Report) -> Result<()> {
        let cycles = self.vcd_cycles.clone().unwrap_or(0..=u64::MAX);
        Destination(path).write_with(|out| simulation.write_vcd(out, report, &self.vcd_signals, cycles))
    }
}

/// Equal for two spellings of one file, whether it exists or not.
fn resolved(path: &Path) -> PathBuf {
    if Destination(path).is_stdout() { "-".into() } else { Destination(path).target() }
}

impl Formats {
    /// Fails if any option is given that the summary of a suite has no use for.
    pub fn for_suite(&self) -> Result<SuiteFormats> {
        let mut given: BTreeMap<_, _> =
            self.reports.0.iter().map(|(format, file)| (format.option, file.clone())).collect();
        let formats = SuiteFormats { json: given.remove("json"), junit: given.remove("junit") };
        match given.into_keys().chain(self.baseline.as_ref().map(|_| "baseline")).next() {
            Some(name) => bail!("--{name} goes with reports of `aleak verify`, not with those of a suite"),
            None => Ok(formats),
        }
    }

    fn files<'f>(&'f self, vcd: Option<&'f Path>) -> Vec<&'f Path> {
        self.reports.0.iter().map(|(_, file)| file.as_path()).chain(vcd).collect()
    }

    /// Fails now, not after a long run, if a file cannot be written. Removes earlier reports, and reads the baseline.
    pub fn prepare(&self, inputs: &[&PathBuf], vcd: Option<&Path>) -> Result<Option<Baseline>> {
        let mut files = self.files(vcd);
        files.extend(self.baseline.as_deref());
        for (position, &file) in files.iter().enumerate() {
            if file != "/dev/null" && files[..position].iter().any(|other| resolved(other) == resolved(file))
            {
                return Err(Error::in_file(file, "is named by two options; give each a file of its own"));
            }
        }
        // One report that cannot be written does not keep the earlier ones of the others.
        let reports = self.files(vcd).into_iter().map(|file| Destination(file).clear(inputs.iter().copied()));
        reports.fold(Ok(()), Result::and)?;
        let mut grown = self.baseline.iter().filter(|_| self.accept.is_some());
        grown.try_for_each(|file| Destination(file).check(inputs.iter().copied()))?;
        if self.accept.as_ref().is_some_and(|reason| reason.trim().is_empty()) {
            bail!("--accept needs a reason, which the baseline keeps with each leak");
        }
        let read = |path: &Path| match (path.exists(), &self.accept) {
            _ if Destination(path).is_stdout() => bail!("--baseline needs a file"),
            (true, _) => Baseline::read(path),
            (false, Some(_)) => Ok(Baseline::empty(path)),
            (false, None) => Err(Error::in_file(path, "does not exist; --accept REASON creates it")),
        };
        self.baseline.as_deref().map(read).transpose()
    }

    /// If one format cannot be written, the others still hold the result.
    pub fn emit(
        &self,
        report: &mut Report,
        baseline: Option<Baseline>,
        vcd: Option<&Path>,
    ) -> Result<ExitCode> {
        let mut results = Vec::new();
        if let Some((mut baseline, path)) = baseline.zip(self.baseline.as_ref()) {
            if let Some(reason) = &self.accept {
                let grown = baseline.accepting(report, reason);
                results.push(
                    grown.and_then(|grown| Destination(path).write(&grown.text).map(|()| baseline = grown)),
                );
            }
            baseline.apply(report);
        }
        if !self.files(vcd).iter().any(|file| Destination(file).is_stdout()) {
            results.push(print(&report.to_text(self.verbose)));
        }
        let shows_code = self.reports.0.iter().any(|(format, _)| format.shows_code);
        let code = if shows_code { code_around(report) } else { Default::default() };
        let attachments = Attachments { code, root: std::env::current_dir().ok() };
        for (format, file) in &self.reports.0 {
            results
                .push((format.write)(report, &attachments).and_then(|text| Destination(file).write(&text)));
        }
        results.into_iter().collect::<Result<()>>()?;
        Ok(super::exit_status(report.outcome()))
    }
}
