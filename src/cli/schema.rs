//! `aleak schema`.

use std::process::ExitCode;

use schemars::generate::SchemaSettings;

use super::output::print;
use crate::base::error::Result;
use crate::hazards::HazardReport;
use crate::report::{Report, to_json};

#[derive(clap::Args)]
pub(super) struct Schema {
    /// The kind of file that it describes
    #[arg(ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// NAME.aleak.toml
    Policy,
    /// What `aleak verify --json` writes
    Report,
    /// What `aleak traces --json` writes
    Traces,
    /// What `aleak hazards --json` writes
    Hazards,
}

impl Schema {
    pub fn run(self) -> Result<ExitCode> {
        let generator = SchemaSettings::draft07().for_serialize().into_generator();
        print(&match self.format {
            Format::Policy => to_json(&crate::policy::json_schema()),
            Format::Report => to_json(&generator.into_root_schema_for::<Report>()),
            Format::Traces => to_json(&generator.into_root_schema_for::<crate::traces::TraceReport>()),
            Format::Hazards => to_json(&generator.into_root_schema_for::<HazardReport>()),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
