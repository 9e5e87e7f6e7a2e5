//! `aleak example`: writes out an example that is built into the binary.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::{create_folder, print};
use crate::base::error::{Error, Result};
use crate::policy::choose;

struct BuiltInExample {
    name: &'static str,
    about: &'static str,
    /// Each with its path in this package.
    files: &'static [(&'static str, &'static [u8])],
    /// The arguments of `aleak verify` for the secure version, then for its leaking twin.
    runs: [&'static str; 2],
}

macro_rules! embed {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path)))),+]
    };
}

const BUNDLES: [BuiltInExample; 3] = [
    BuiltInExample {
        name: "aes",
        about: "a masked AES-128 in C, built for RV32",
        files: embed![
            "programs/aes/aes.c",
            "programs/common/masking.h",
            "programs/aes/aes.elf",
            "programs/aes/aes.aleak.toml",
            "programs/aes/aes_leaky.elf",
            "programs/aes/aes_leaky.aleak.toml",
        ],
        runs: ["--cpu ibex --model value aes.elf", "--cpu ibex --model value aes_leaky.elf"],
    },
    BuiltInExample {
        name: "masked_and",
        about: "a masked AND of two words in C, built for RV32",
        files: embed![
            "programs/masked_and/masked_and.c",
            "programs/common/masking.h",
            "programs/masked_and/masked_and.elf",
            "programs/masked_and/masked_and.aleak.toml",
            "programs/masked_and/masked_and_leaky.elf",
            "programs/masked_and/masked_and_leaky.aleak.toml",
        ],
        runs: ["--cpu ibex --model value masked_and.elf", "--cpu ibex --model value masked_and_leaky.elf"],
    },
    BuiltInExample {
        name: "dom_and",
        about: "a masked AND gate in Verilog, with its netlist",
        files: embed![
            "netlists/dom_and/dom_and.v",
            "netlists/dom_and/dom_and.json",
            "netlists/dom_and/dom_and.aleak.toml",
            "netlists/dom_and/dom_and_leaky.json",
            "netlists/dom_and/dom_and_leaky.aleak.toml",
        ],
        runs: ["dom_and.json", "dom_and_leaky.json"],
    },
];

#[derive(clap::Args)]
pub(super) struct Example {
    /// One that --list names
    #[arg(default_value = BUNDLES[0].name)]
    name: String,
    /// The new or empty folder to write it to (default: its name)
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the examples' names, and write nothing
    #[arg(long, conflicts_with_all = ["name", "output"])]
    list: bool,
}

impl Example {
    pub fn run(self) -> Result<ExitCode> {
        if self.list {
            print(&BUNDLES.map(|bundle| format!("{:12}{}\n", bundle.name, bundle.about)).concat())?;
            return Ok(ExitCode::SUCCESS);
        }
        let bundle = &BUNDLES[choose(&self.name.replace('-', "_"), &BUNDLES.map(|bundle| bundle.name))?];
        let folder = self.output.unwrap_or_else(|| bundle.name.into());
        create_folder(&folder, |draft| {
            bundle.files.iter().try_for_each(|(path, content)| {
                let name = Path::new(path).file_name().unwrap_or_default();
                std::fs::write(draft.join(name), content).map_err(|cause| Error::in_file(&folder, cause))
            })
        })?;
        let (about, [secure, leaky]) = (bundle.about, bundle.runs);
        print(&format!(
            "Wrote {about}.\nIn the folder {}, prove it and then find the leak of its twin:\n\n    \
             aleak verify {secure}\n    aleak verify {leaky}\n",
            folder.display()
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
