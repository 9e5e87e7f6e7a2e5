//! `aleak verify` and `aleak merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::formats::{Formats, Waves};
use super::progress::Bar;
use crate::base::error::Result;
use crate::explain::Simulation;
use crate::policy::Options;
use crate::report::Report;

#[derive(clap::Args)]
pub(super) struct Verify {
    /// A Yosys JSON netlist, a Verilog or VHDL file, or an ELF (with --cpu)
    input: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Stop at the first cycle that leaks
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    waves: Waves,
}

#[derive(clap::Args)]
pub(super) struct Merge {
    /// The JSON report of each shard, from `aleak verify` or from `aleak suite` (then only --json and --junit apply)
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let Self { input, mut options, fail_fast, formats, waves } = self;
        options.fail_fast = fail_fast;
        options.all_causes |= formats.baseline.is_some();
        let (policy, vcd) = (options.policy_file(&input), waves.vcd.as_deref());
        let named = super::files_of(&input, &options);
        let inputs: Vec<_> = [&input, &policy]
            .into_iter()
            .chain(&options.netlist)
            .chain(options.library_files())
            .chain(&named)
            .collect();
        let baseline = formats.prepare(&inputs, vcd)?;
        super::interrupt::watch()?;
        let simulation = match vcd.map(|_| Simulation::open(&input, &options)).transpose() {
            Err(error) if error.is_limit() && crate::base::limits::is_interrupted() => None,
            opened => opened?,
        };
        simulation.iter().try_for_each(|simulation| simulation.check_patterns(&waves.vcd_signals))?;
        let mut report = crate::verify::verify(&input, &options, &Bar::new())?;
        let status = formats.emit(&mut report, baseline, vcd);
        let written = vcd.zip(simulation).map(|(path, simulation)| waves.write(path, &simulation, &report));
        written.unwrap_or(Ok(())).and(status)
    }
}

impl Merge {
    pub fn run(self) -> Result<ExitCode> {
        if self.reports.first().is_some_and(|first| crate::suite::is_summary(first)) {
            return super::suite::merge(&self.reports, &self.formats.for_suite()?);
        }
        let baseline = self.formats.prepare(&self.reports.iter().collect::<Vec<_>>(), None)?;
        let parts = self.reports.iter().map(|path| Ok((path.display().to_string(), Report::read(path)?)));
        self.formats.emit(&mut Report::merge(parts.collect::<Result<_>>()?)?, baseline, None)
    }
}
