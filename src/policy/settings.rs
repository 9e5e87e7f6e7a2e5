//! The options of a run, with defaults filled in and checked against each other.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::limits::{HIGHEST_ORDER, MOST_EFFORT, MOST_JOBS};
use super::options::{Cells, Model, Notion, Options, Probe, Scope, Shard, Transition};
use super::tolerance::Tolerance;
use crate::base::error::{Error, Result, bail};
use crate::base::limits::Limits;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Settings {
    pub model: Model,
    pub probe: Probe,
    /// At least 1.
    pub order: usize,
    pub scope: Scope,
    pub notion: Notion,
    /// `Pair` in every model but the transition model.
    pub transition: Transition,
    /// False with `--no-stability`.
    pub stability: bool,
    /// A name or the path of a profile. Set exactly if the input is firmware.
    pub cpu: Option<String>,
    pub netlist: Option<PathBuf>,
    pub liberty: Vec<PathBuf>,
    pub file_lists: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    pub cells: Option<Cells>,
    /// `None` is all cores.
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
    /// In bytes.
    pub max_memory: Option<u64>,
    pub seed: u64,
    /// At least 1.
    pub effort: u64,
    pub tolerance: Option<Tolerance>,
    /// `None` for a whole run, which `1/1` is too.
    pub shard: Option<Shard>,
    pub all_causes: bool,
    pub fail_fast: bool,
    pub epsilon: u64,
}

fn in_range<T: PartialOrd + From<u8> + Display>(option: &str, value: Option<T>, most: T) -> Result<()> {
    match value {
        Some(value) if value < T::from(1) || value > most => {
            bail!("{option} must be from 1 to {most}, not {value}")
        }
        _ => Ok(()),
    }
}

impl Settings {
    /// The clock of `--timeout` starts now.
    pub fn start_limits(&self) -> Limits {
        Limits::start(self.timeout, self.max_memory)
    }

    /// With the threads of `--jobs`.
    pub fn thread_pool(&self) -> Result<rayon::ThreadPool> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(0)).build();
        pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))
    }

    pub(super) fn resolve(options: Options, input: &Path, firmware: bool) -> Result<Self> {
        let model = options.model.unwrap_or(Model::Robust);
        if options.transition.is_some() && model != Model::Transition {
            bail!("--transition goes only with --model transition, and the model is {model}");
        }
        if options.fail_fast && options.all_causes {
            bail!(
                "--fail-fast stops at the first leak, and --all-causes or a baseline needs to see them all"
            );
        }
        if let (Some(_), Some(notion)) =
            (options.tolerance, options.notion.filter(|&it| it != Notion::Probing))
        {
            bail!("--tolerance goes only with --notion probing, and the notion is {notion}");
        }
        if firmware && options.cpu.is_none() {
            let cause = "firmware needs a core to run on: add --cpu NAME, such as --cpu ibex";
            return Err(Error::in_file(input, cause));
        }
        if !firmware && options.netlist.is_some() {
            bail!("--netlist names your own netlist of a CPU, so it goes only with --cpu and an ELF");
        }
        in_range("--order", options.order, HIGHEST_ORDER)?;
        in_range("--effort", options.effort, MOST_EFFORT)?;
        in_range("--jobs", options.jobs, MOST_JOBS)?;
        if let Some(shard) = options.shard {
            shard.to_string().parse::<Shard>()?;
        }
        let liberty = options.library_files().cloned().collect();
        Ok(Self {
            model,
            probe: options.probe.unwrap_or(if firmware { Probe::Word } else { Probe::Bit }),
            order: options.order.unwrap_or(1),
            scope: options.scope.unwrap_or(Scope::All),
            notion: options.notion.unwrap_or(Notion::Probing),
            transition: options.transition.unwrap_or(Transition::Pair),
            stability: options.no_stability != Some(true),
            cpu: options.cpu,
            netlist: options.netlist,
            liberty,
            file_lists: options.file_lists,
            library_folders: options.library_folders,
            cells: options.cells,
            jobs: options.jobs,
            timeout: options.timeout,
            max_memory: options.max_memory,
            seed: options.seed.unwrap_or(0),
            effort: options.effort.unwrap_or(1),
            tolerance: options.tolerance,
            shard: options.shard.filter(|shard| shard.count > 1),
            all_causes: options.all_causes,
            fail_fast: options.fail_fast,
            epsilon: options.epsilon.unwrap_or(0),
        })
    }
}
