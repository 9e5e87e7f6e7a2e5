//! Loads what a run needs: the netlist, or the core and the firmware.

use std::path::Path;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::cpu::{self, LinkedCore};
use crate::firmware::Firmware;
use crate::netlist::{self, CellFamily, LoadOptions, Netlist};
use crate::policy::{self, Cells, Language, Policy, Settings, Target};

pub(crate) enum Design {
    Netlist(Arc<Netlist>),
    Firmware(Box<LinkedCore>, Box<Firmware>),
}

/// The policy of `input`, with the marks that firmware carries, and its options under those of the `command_line`.
pub(crate) fn load_policy(input: &Path, command_line: &policy::Options) -> Result<(Policy, Settings)> {
    let firmware = policy::is_firmware(input)?.then(|| Firmware::load(input)).transpose()?;
    let marks = firmware.as_ref().map(|firmware| firmware.section(policy::MARKS_SECTION).unwrap_or_default());
    policy::load(input, marks, command_line)
}

fn load_options(settings: &Settings) -> LoadOptions {
    let cells = settings.cells.map(|cells| match cells {
        Cells::Nangate45 => CellFamily::Nangate45,
        Cells::Xilinx => CellFamily::Xilinx,
        Cells::Ice40 => CellFamily::Ice40,
    });
    LoadOptions { cells, liberty: settings.liberty.clone(), ..LoadOptions::default() }
}

pub(crate) fn load_core(settings: &Settings) -> Result<LinkedCore> {
    cpu::load(
        settings.cpu.as_deref().unwrap_or_default(),
        settings.netlist.as_deref(),
        &load_options(settings),
    )
}

fn load_netlist(
    input: &Path,
    policy: &Policy,
    run: &policy::NetlistSection,
    settings: &Settings,
    mut options: LoadOptions,
) -> Result<Netlist> {
    let places = policy.labels.iter().flat_map(policy::Label::places).collect::<Vec<_>>().into_iter();
    options.cut_origins =
        places.clone().map(|place| (place.text.clone(), place.origin.to_string())).collect();
    options.cuts = places.map(|place| place.text.clone()).collect();
    (options.top, options.clock) = (run.top.clone(), run.clock.clone());
    match Language::of(input) {
        None => netlist::load(input, &options),
        Some(Language::Verilog) => netlist::from_verilog(&policy::verilog(input, run, settings)?, &options),
        Some(Language::Vhdl) => netlist::from_vhdl(&policy::vhdl(input, run)?, &options),
    }
}

impl Design {
    pub fn load(input: &Path, policy: &Policy, settings: &Settings) -> Result<Self> {
        Self::load_within(input, policy, settings, &settings.start_limits())
    }

    pub fn load_within(input: &Path, policy: &Policy, settings: &Settings, limits: &Limits) -> Result<Self> {
        let (input, policy, settings) = (input.to_owned(), policy.clone(), settings.clone());
        limits.watch(move || Self::read(&input, &policy, &settings))
    }

    fn read(input: &Path, policy: &Policy, settings: &Settings) -> Result<Self> {
        let has_verilog_options = !settings.file_lists.is_empty() || !settings.library_folders.is_empty();
        if has_verilog_options && !policy::is_verilog(input) {
            return Err(Error::in_file(input, "is not Verilog, which -f and -y need"));
        }
        let mut design = match &policy.target {
            Target::Netlist(run) => {
                Self::Netlist(Arc::new(load_netlist(input, policy, run, settings, load_options(settings))?))
            }
            Target::Firmware(_) => {
                let (firmware, name) = (Firmware::load(input)?, settings.cpu.as_deref().unwrap_or_default());
                cpu::Profile::load(name)?
                    .admit(&firmware, name)
                    .map_err(|cause| Error::in_file(input, cause))?;
                Self::Firmware(Box::new(load_core(settings)?), Box::new(firmware))
            }
        };
        if !policy.probes.is_empty() {
            let (netlist, outside) = match &mut design {
                Self::Netlist(netlist) => (Arc::get_mut(netlist).expect("no run has started"), &[][..]),
                Self::Firmware(core, _) => (&mut core.netlist, &cpu::RAM_PROBES[..]),
            };
            let [include, exclude] = [&policy.probes.include, &policy.probes.exclude]
                .map(|patterns| patterns.iter().map(|pattern| pattern.text.clone()).collect::<Vec<_>>());
            netlist
                .restrict_probes(&include, &exclude, outside)
                .map_err(|cause| Error::in_file(&policy.path, cause))?;
        }
        Ok(design)
    }

    pub fn netlist(&self) -> &Netlist {
        match self {
            Self::Netlist(netlist) => netlist,
            Self::Firmware(core, _) => &core.netlist,
        }
    }

    pub fn firmware(&self) -> Option<&Firmware> {
        if let Self::Firmware(_, firmware) = self { Some(firmware) } else { None }
    }
}
