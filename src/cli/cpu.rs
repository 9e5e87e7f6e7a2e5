//! `aleak cpu`: lists, builds and exports cores.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::{Destination, create_folder, print};
use crate::base::error::{Error, Result};
use crate::cpu::{self, Profile};
use crate::netlist::LoadOptions;

#[derive(clap::Args)]
pub(super) struct Cpu {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the built-in cores (the default)
    List,
    /// Download and build cores now, so that later runs need neither Python nor a network
    Build {
        /// A built-in core, or the path of a profile
        #[arg(required = true, value_name = "CPU")]
        cpus: Vec<String>,
    },
    /// Write a core's netlist, profile or RTL
    Export(Export),
}

#[derive(clap::Args)]
struct Export {
    /// A built-in core, or the path of a profile
    cpu: String,
    /// Write the core as Yosys JSON, fit for --netlist [default: standard output, if nothing else is asked for]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the profile and its files to NAME/ in this new or empty folder
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Write the RTL that reports refer to into this new or empty folder
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
}

impl Cpu {
    pub fn run(self) -> Result<ExitCode> {
        match self.action.unwrap_or(Action::List) {
            Action::List => list()?,
            Action::Build { cpus } => cpus.iter().try_for_each(|name| build(name))?,
            Action::Export(export) => export.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list() -> Result<()> {
    let names = Profile::built_in_names();
    let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
    for name in names {
        let profile = Profile::load(name)?;
        let state = match profile.has_rtl() {
            false => "needs --netlist",
            true if cpu::is_built(&profile)? => "built",
            true => "not built yet",
        };
        print(&format!("{name:width$}  {:7}  {state:15}  {}\n", profile.architecture, profile.description))?;
    }
    Ok(())
}

fn build(name: &str) -> Result<()> {
    let core = cpu::load(name, None, &LoadOptions::default())?;
    let (nets, flip_flops) = (core.netlist.gates.len(), core.netlist.registers.len());
    print(&format!("{}: {nets} nets, {flip_flops} flip-flops; {}\n", core.profile.name, core.provenance))
}

impl Export {
    fn run(self) -> Result<()> {
        let profile = Profile::load(&self.cpu)?;
        let is_only_output = self.profile.is_none() && self.sources.is_none();
        if let Some(path) = self.output.as_deref().or(is_only_output.then_some(Path::new("-"))) {
            let destination = Destination(path);
            destination.check([&profile.path])?;
            destination.write(&String::from_utf8_lossy(&cpu::core_json(&profile)?))?;
        }
        if let Some(folder) = &self.profile {
            create_folder(folder, |draft| profile.export(draft))?;
        }
        if let Some(folder) = &self.sources {
            create_folder(folder, |draft| {
                copy_contents(&cpu::core_sources(&profile)?, draft)
                    .map_err(|cause| Error::in_file(folder, cause))
            })?;
        }
        Ok(())
    }
}

fn copy_contents(from: &Path, to: &Path) -> io::Result<()> {
    for child in fs::read_dir(from)? {
        let child = child?;
        let copy = to.join(child.file_name());
        if child.file_type()?.is_dir() {
            fs::create_dir(&copy)?;
            copy_contents(&child.path(), &copy)?;
        } else {
            fs::copy(child.path(), copy)?;
        }
    }
    Ok(())
}
