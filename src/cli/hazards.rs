//! `aleak hazards`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{Destination, check_new_folder, create_folder, print};
use super::progress::Bar;
use crate::base::error::{Error, Result, bail};
use crate::cpu::Profile;
use crate::hazards::{HazardQuery, hazards};
use crate::policy::{Options, cpu_name};
use crate::report::to_json;

/// The options of `verify` that are about its input, about several probes, or about splitting its work.
const FOREIGN: [&str; 9] = [
    "policy",
    "order",
    "scope",
    "notion",
    "tolerance",
    "shard",
    "file_lists",
    "library_folders",
    "all_causes",
];

fn adapt(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "cpu" => {
            argument.required(true).help("The core: a name that `aleak cpu` lists, or the path of a profile")
        }
        "probe" => argument.help("What a probe sits on: word (default) or bit"),
        "timeout" => argument.help("Report the rules that are known by then"),
        "max_memory" => argument.help("Report what is known rather than use more memory, such as 512M or 2G"),
        id if FOREIGN.contains(&id) => argument.hide(true),
        _ => argument,
    }
}

#[derive(clap::Args)]
#[command(mut_args(adapt))]
#[command(
    after_help = "Exit status: 0 no hazard, 1 hazards, and the rules are complete, 2 bad usage or input, \
                        3 the rules are not complete."
)]
pub(super) struct Hazards {
    #[command(flatten)]
    options: Options,
    /// Study a second core too, and say what becomes of each rule there
    #[arg(long, value_name = "CPU", value_parser = cpu_name)]
    compare: Option<String>,
    /// Your own netlist of the second core
    #[arg(long, value_name = "FILE", requires = "compare")]
    compare_netlist: Option<PathBuf>,
    /// The longest distance between two instructions that is tried
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(2..=32))]
    distance: u8,
    /// Try only these places, such as 'load*,store'
    #[arg(long, value_name = "PLACES", value_delimiter = ',')]
    only: Vec<String>,
    /// Write the rules and each pattern's verdict as JSON; `-` prints that in place of the text
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,
    /// Write a page with the rules and a matrix of all pairs
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// Write the test vectors of --cpu as assembly, into a new folder
    #[arg(long, value_name = "DIR", help_heading = "Report")]
    emit: Option<PathBuf>,
    /// List every pair and signal of a rule
    #[arg(long, short, help_heading = "Report")]
    verbose: bool,
}

impl Hazards {
    pub fn run(self) -> Result<ExitCode> {
        let options = self.options;
        let Options { scope, notion, tolerance, shard, all_causes, .. } = options;
        let has_input =
            options.policy.is_some() || !options.file_lists.is_empty() || !options.library_folders.is_empty();
        if has_input
            || options.order > Some(1)
            || (scope, notion, tolerance, shard, all_causes) != Default::default()
        {
            bail!(
                "`aleak hazards` writes its own programs and checks them at order 1, so it takes no --policy, --order, \
                 --scope, --notion, --tolerance, --shard, --all-causes, -f or -y"
            );
        }
        let [json, html] = [&self.json, &self.html].map(|path| path.as_deref().map(Destination));
        if json.as_ref().zip(html.as_ref()).is_some_and(|(json, html)| json.target() == html.target()) {
            bail!("--json and --html name the same place");
        }
        self.emit.iter().try_for_each(|folder| check_new_folder(folder))?;
        let profiles = options.cpu.iter().chain(&self.compare).map(|cpu| Ok(Profile::load(cpu)?.path));
        let mut inputs = profiles.collect::<Result<Vec<PathBuf>>>()?;
        inputs.extend(
            options.netlist.iter().chain(&self.compare_netlist).chain(options.library_files()).cloned(),
        );
        json.iter().chain(&html).try_for_each(|destination| destination.clear(&inputs))?;

        super::interrupt::watch()?;
        let compared = self.compare.map(|cpu| Options {
            cpu: Some(cpu),
            netlist: self.compare_netlist,
            ..options.clone()
        });
        let only = self.only.iter().map(|place| place.trim().to_lowercase()).collect();
        let query = HazardQuery { options, compared, distance: self.distance.into(), only };
        let (report, vectors) = hazards(&query, &Bar::new())?;

        // If one cannot be written, the others still hold the result. The folder is first, as a report may go into it.
        let emitted = self.emit.map_or(Ok(()), |folder| {
            let unwritable = |cause| Error::in_file(&folder, format!("cannot be written: {cause}"));
            create_folder(&folder, |draft| {
                vectors.emit(|name, text| fs::write(draft.join(name), text).map_err(unwritable))
            })
        });
        let is_silent = json.iter().chain(&html).any(Destination::is_stdout);
        let printed = if is_silent { Ok(()) } else { print(&report.to_text(self.verbose)) };
        let json = json.map_or(Ok(()), |json| json.write(&to_json(&report)));
        let html = html.map_or(Ok(()), |html| html.write(&report.to_html()));
        emitted.and(json).and(html).and(printed)?;
        Ok(super::exit_status(report.verdict))
    }
}
