//! `aleak timing`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{Destination, print};
use super::progress::Bar;
use crate::base::error::{Result, bail};
use crate::policy::Options;

/// The options of `verify` that are about probes, or about splitting its work.
const FOREIGN: [&str; 9] =
    ["model", "probe", "order", "scope", "notion", "transition", "no_stability", "tolerance", "shard"];

fn adapt(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "timeout" => argument.help("Report what is known by then (default: the search ends after about 60)"),
        "max_memory" => argument.help("Report what is known rather than use more memory, such as 512M or 2G"),
        "seed" => argument.help("Chooses the inputs of the search (default: 0)"),
        "effort" => argument.help("Multiplies the budgets of the proof and the search (default: 1)"),
        id if FOREIGN.contains(&id) => argument.hide(true),
        _ => argument,
    }
}

#[derive(clap::Args)]
#[command(mut_args(adapt))]
#[command(after_help = "Exit status: 0 proved constant-time, 1 two classes or more, 2 bad usage or input, \
                        3 one class but no proof.")]
pub(super) struct Timing {
    /// An ELF file
    input: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Cycle counts within this distance of a class's lowest belong to it (default: 0)
    #[arg(long, value_name = "CYCLES")]
    epsilon: Option<u64>,
    /// Write the JSON report to a file; `-` prints it in place of the text
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,
    /// Write a page with the histogram and the explanation
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// Print every class and every value in full
    #[arg(long, short, help_heading = "Report")]
    verbose: bool,
}

impl Timing {
    pub fn run(self) -> Result<ExitCode> {
        let options = Options { epsilon: self.epsilon, ..self.options };
        let Options { model, probe, order, scope, notion, transition, no_stability, shard, .. } = options;
        if (model, probe, order, scope, notion, transition, no_stability, shard, options.tolerance)
            != Default::default()
        {
            bail!(
                "`aleak timing` counts cycles in one run, so it takes no option about probes and no --shard"
            );
        }
        let [json, html] = [&self.json, &self.html].map(|path| path.as_deref().map(Destination));
        let policy = options.policy_file(&self.input);
        let named = super::files_of(&self.input, &options);
        for destination in json.iter().chain(&html) {
            let inputs =
                [&self.input, &policy].into_iter().chain(&options.netlist).chain(options.library_files());
            destination.clear(inputs.chain(&named))?;
        }
        if self.json.is_some() && self.json == self.html {
            bail!("--json and --html name the same place");
        }
        super::interrupt::watch()?;
        let report = crate::timing::timing(&self.input, &options, &Bar::new())?;
        // If one cannot be written, the others still hold the result.
        let is_silent = json.iter().chain(&html).any(Destination::is_stdout);
        let printed = if is_silent { Ok(()) } else { print(&report.to_text(self.verbose)) };
        let json = json.map_or(Ok(()), |json| json.write(&report.to_json()));
        let html = html.map_or(Ok(()), |html| html.write(&report.to_html()));
        json.and(html).and(printed)?;
        Ok(super::exit_status(report.verdict))
    }
}
