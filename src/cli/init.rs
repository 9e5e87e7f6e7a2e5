//! `aleak init`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::{Destination, print_error};
use crate::base::error::{Error, Result};
use crate::firmware::Firmware;
use crate::netlist::{self, CellFamily, LoadOptions, Verilog};
use crate::policy;
use crate::starter;

const HEADER: &str = include_str!("../../include/aleak.h");

#[derive(clap::Args)]
pub(super) struct Init {
    /// A Yosys JSON netlist, a Verilog or VHDL file or an ELF
    #[arg(required_unless_present = "header")]
    input: Option<PathBuf>,
    /// More Verilog or VHDL files
    sources: Vec<PathBuf>,
    /// Where to write the policy; `-` prints it (default: NAME.aleak.toml beside the input)
    #[arg(long, short, visible_alias = "policy", value_name = "FILE", requires = "input")]
    output: Option<PathBuf>,
    /// Write aleak.h, for labels in the source, to this file or folder
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "aleak.h")]
    header: Option<PathBuf>,
    /// The core to name in the policy of an ELF
    #[arg(long, value_parser = policy::cpu_name)]
    cpu: Option<String>,
    /// The netlist's top module
    #[arg(long, value_name = "MODULE")]
    top: Option<String>,
    /// A folder with Verilog headers
    #[arg(long, short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// A Verilog macro
    #[arg(long, short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// The netlist's clock
    #[arg(long, value_name = "PORT")]
    clock: Option<String>,
    /// A list of more Verilog files and options
    #[arg(long = "file-list", short = 'f', value_name = "FILE")]
    file_lists: Vec<PathBuf>,
    /// A folder in which to look for missing Verilog modules, packages and headers
    #[arg(long = "library-folder", short = 'y', value_name = "DIR")]
    library_folders: Vec<PathBuf>,
    /// A Liberty file or Verilog models with the functions of the netlist's cells; repeat it for more
    #[arg(long, value_name = "FILE")]
    liberty: Vec<PathBuf>,
    /// Built-in cell functions
    #[arg(long, ignore_case = true)]
    cells: Option<CellFamily>,
}

impl Init {
    pub fn run(self) -> Result<ExitCode> {
        let mut files = Vec::new();
        if let Some(input) = &self.input {
            let path = self.output.clone().unwrap_or_else(|| policy::beside(input));
            let text = self.starter(input, &path)?;
            files.push((path, text));
        }
        if let Some(path) = &self.header {
            files.push((if path.is_dir() { path.join("aleak.h") } else { path.clone() }, HEADER.to_owned()));
        }
        // Either all files are written or none.
        for (path, _) in &files {
            Destination(path).check_new()?;
        }
        for (path, text) in &files {
            Destination(path).create(text)?;
            if !Destination(path).is_stdout() {
                print_error(&format!("wrote {}", path.display()));
            }
        }
        if self.input.is_some() {
            print_error("Its labels are guesses from names: check each one before you trust a verdict.");
        }
        Ok(ExitCode::SUCCESS)
    }

    fn starter(&self, input: &Path, policy_file: &Path) -> Result<String> {
        let is_vhdl = policy::Language::of(input) == Some(policy::Language::Vhdl);
        let has_verilog_options =
            ![&self.include, &self.file_lists, &self.library_folders].iter().all(|paths| paths.is_empty())
                || !self.define.is_empty()
                || !is_vhdl && !self.sources.is_empty();
        if has_verilog_options && !policy::is_verilog(input) {
            return Err(Error::in_file(
                input,
                "is not Verilog, which more files, -f, -y, --include and --define need",
            ));
        }
        if policy::is_firmware(input)? {
            return Ok(starter::for_firmware(&Firmware::load(input)?, self.cpu.as_deref()));
        }
        if self.cpu.is_some() {
            return Err(Error::in_file(input, "is not an ELF file, which --cpu needs"));
        }
        let options = LoadOptions {
            top: self.top.clone(),
            clock: self.clock.clone(),
            cells: self.cells,
            liberty: self.liberty.clone(),
            ..LoadOptions::default()
        };
        // The input comes last, as in `aleak verify`. A wildcard may have named it twice.
        let others = self.sources.iter().map(PathBuf::as_path).filter(|&source| source != input);
        let verilog = Verilog {
            sources: others.chain([input]).map(Path::to_owned).collect(),
            include: self.include.clone(),
            define: self.define.clone(),
            library_folders: self.library_folders.clone(),
            ..Verilog::default()
        };
        let netlist = match policy::is_verilog(input) {
            true => netlist::from_verilog(&verilog.clone().with_file_lists(&self.file_lists)?, &options)?,
            false if is_vhdl => {
                let vhdl = netlist::Vhdl { sources: verilog.sources.clone(), ..Default::default() };
                netlist::from_vhdl(&vhdl, &options)?
            }
            false => netlist::load(input, &options)?,
        };
        Ok(starter::for_netlist(&netlist, &options, &verilog, &self.file_lists, policy_file))
    }
}
