//! `aleak traces`.

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{Destination, create_folder, print};
use super::progress::Bar;
use crate::base::error::{Result, bail};
use crate::policy::{Options, positive};
use crate::report::Verdict;
use crate::traces::{DraftFolder, TraceReport, TraceSource, TraceVerdict, traces};

const MOST_TRACES: usize = 1_000_000_000;
const MOST_NOISE: f64 = 1e6;

fn adapt(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "timeout" => {
            argument.help("Keep the traces that are done by then; the proof gets half (default: it gets 60)")
        }
        "max_memory" => argument.help("Stop rather than use more memory than this, such as 512M or 2G"),
        "seed" => argument.help("Chooses the labels' values and the noise (default: 0)"),
        "order" => argument
            .help("The order of the proof, and of the highest t-test that counts as a leak (default: 1)"),
        "shard" => argument.hide(true),
        _ => argument,
    }
}

fn count(text: &str) -> Result<usize> {
    match positive(text)? {
        count @ ..=MOST_TRACES => Ok(count),
        _ => bail!("the limit is {MOST_TRACES} traces"),
    }
}

fn deviation(text: &str) -> Result<f64> {
    match text.trim().parse() {
        Ok(deviation @ 0.0..=MOST_NOISE) => Ok(deviation),
        _ => bail!("`{text}` is no standard deviation; write a number from 0 to {MOST_NOISE}"),
    }
}

fn cycle_range(text: &str) -> Result<Range<u64>> {
    match text.split_once('-').map(|(first, last)| (first.trim().parse::<u32>(), last.trim().parse::<u32>()))
    {
        Some((Ok(first), Ok(last))) if first <= last => Ok(first.into()..u64::from(last) + 1),
        _ => bail!("`{text}` is no range of cycles; write the first and the last, such as 100-599"),
    }
}

#[derive(clap::Args)]
#[command(mut_args(adapt))]
#[command(after_help = "Exit status: 1 a t-test shows a leak, 2 bad usage or input, 3 none does. \
                        It is never 0, since a test proves nothing.")]
pub(super) struct Traces {
    /// A Yosys JSON netlist, a Verilog or VHDL file, or an ELF (with --cpu)
    input: PathBuf,
    #[command(flatten)]
    options: Options,
    /// How many runs to simulate
    #[arg(long, short = 'n', value_name = "N", value_parser = count, default_value = "10000", help_heading = "Traces")]
    count: usize,
    /// A new folder for traces.npy, groups.npy, the labels' values and the report
    #[arg(long, short, value_name = "DIR", help_heading = "Traces")]
    output: Option<PathBuf>,
    /// Add Gaussian noise with this standard deviation, in toggles
    #[arg(long, value_name = "SIGMA", value_parser = deviation, default_value = "0", help_heading = "Traces")]
    noise: f64,
    /// The cycles to record, or those that a lab's traces span (default: the whole run)
    #[arg(long, value_name = "FIRST-LAST", value_parser = cycle_range, help_heading = "Traces")]
    cycles: Option<Range<u64>>,
    /// Leave out the proof and its findings
    #[arg(long, help_heading = "Traces")]
    no_proof: bool,
    /// Simulate nothing, but rank the findings by the traces in this folder, which is laid out as --output is
    #[arg(long, value_name = "DIR", help_heading = "Traces", conflicts_with_all = ["count", "noise", "no_proof"])]
    lab: Option<PathBuf>,
    /// Write the JSON report to a file; `-` prints it in place of the text
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,
    /// Write a page that plots the t-tests beside the proof's findings
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// Print every finding and every file
    #[arg(long, short, help_heading = "Report")]
    verbose: bool,
}

impl Traces {
    /// Fails now, not after a long run, if a report cannot be written.
    fn prepare(&self, destinations: &[&Destination]) -> Result<()> {
        if self.options.shard.is_some() {
            bail!("`aleak traces` takes no --shard; give each machine its own --seed");
        } else if destinations.len() == 2 && destinations[0].target() == destinations[1].target() {
            bail!("--json and --html name the same place");
        }
        let Self { input, options, .. } = self;
        let mut inputs = super::files_of(input, options);
        inputs.extend([input.clone(), options.policy_file(input)]);
        inputs.extend(options.netlist.iter().chain(options.library_files()).cloned());
        let output = self.output.as_deref().map(|folder| Destination(folder).target());
        for destination in destinations {
            if destination.0.extension().is_some_and(|extension| extension == "npy") {
                bail!("{}: a report does not take the place of an array", destination.0.display());
            }
            // The folder of the traces does not exist until they are whole.
            let folder = destination.0.parent().map(|folder| Destination(folder).target());
            if output.is_none() || folder != output {
                destination.clear(&inputs)?;
            }
        }
        Ok(())
    }

    fn report(&self, folder: Option<DraftFolder>) -> Result<TraceReport> {
        let (count, noise, has_proof) = (self.count, self.noise, !self.no_proof);
        let simulation = TraceSource::Simulation { count, noise, folder, has_proof };
        let source = self.lab.as_deref().map_or(simulation, TraceSource::Lab);
        traces(&self.input, &self.options, &source, self.cycles.clone(), &Bar::new())
    }

    pub fn run(self) -> Result<ExitCode> {
        let [json, html] = [&self.json, &self.html].map(|path| path.as_deref().map(Destination));
        self.prepare(&Vec::from_iter(json.iter().chain(&html)))?;
        super::interrupt::watch()?;
        let report = match &self.output {
            None => self.report(None)?,
            Some(name) => create_folder(name, |draft| {
                let report = self.report(Some(DraftFolder { draft, name }))?;
                Destination(&draft.join("report.json")).write(&report.to_json())?;
                Destination(&draft.join("report.html")).write(&report.to_html())?;
                Ok(report)
            })?,
        };
        // If one cannot be written, the others still hold the result.
        let is_silent = json.iter().chain(&html).any(Destination::is_stdout);
        let printed = if is_silent { Ok(()) } else { print(&report.to_text(self.verbose)) };
        let json = json.map_or(Ok(()), |json| json.write(&report.to_json()));
        let html = html.map_or(Ok(()), |html| html.write(&report.to_html()));
        json.and(html).and(printed)?;
        Ok(super::exit_status(match report.verdict {
            TraceVerdict::Leak => Verdict::Leak,
            TraceVerdict::Unknown => Verdict::Unknown,
        }))
    }
}
