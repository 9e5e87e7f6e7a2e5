//! The TOML file that describes a core. docs/cpus.md is its reference.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::folder::{self, Files, Folder};
use crate::base::error::{Error, Result, bail, suggestion};
use crate::firmware::Firmware;
use crate::isa::Architecture;

const FORMAT_VERSION: i64 = 1;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(rename = "version")]
    _version: i64,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub architecture: Architecture,
    /// The first instruction, or on Arm the vector table.
    pub reset_address: u32,
    pub reset_cycles: u32,
    /// Without a trace: the cycles from a fetch until all older instructions have surely finished.
    pub drain: u32,
    /// The core may fetch one word at the target of a branch that it does not take.
    #[serde(default)]
    pub(super) speculative_fetch: bool,
    /// The instruction at `pc` drives the ALU and the data bus, and only its register write comes later.
    #[serde(default)]
    pub(super) executes_at_pc: bool,
    /// RISC-V extensions of which the core runs some encodings as other instructions, and does not trap.
    #[serde(default)]
    conflicting_extensions: Vec<String>,
    /// Sentences for each report.
    #[serde(default)]
    pub assumptions: Vec<String>,
    /// More of them, which do not hold for a user's netlist.
    #[serde(default)]
    pub(super) rtl_assumptions: Vec<String>,
    /// The nets on which an instruction reads its operands, where the one before is still executing then.
    #[serde(default)]
    pub(super) read_ports: Vec<String>,
    /// The mnemonics of the multiplications and divisions whose time the RTL only guesses.
    #[serde(default)]
    pub guessed_timing: Vec<String>,
    /// The first and last addresses of each range where a store does more on a chip than RAM does.
    #[serde(default)]
    pub unmodelled_stores: Vec<[u32; 2]>,
    /// The same for peripherals, besides those that the architecture defines.
    #[serde(default)]
    pub peripherals: Vec<[u32; 2]>,
    /// In the order in which RAM serves them.
    #[serde(rename = "master")]
    pub masters: Vec<MasterProfile>,
    #[serde(default, rename = "files")]
    file_names: Vec<PathBuf>,
    #[serde(default, rename = "package")]
    pub(super) packages: Vec<Package>,
    #[serde(default, rename = "patch")]
    pub(super) patches: Vec<RtlPatch>,
    #[serde(default)]
    pub(super) core: RtlPart,
    pub(super) glue: RtlPart,
    pub(super) connect: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) trace: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) tie: BTreeMap<String, u64>,
    /// Where the profile was read, for messages.
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    pub(super) files: Files,
}

/// One user of the RAM port.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MasterProfile {
    pub name: String,
    #[serde(default)]
    pub reads: bool,
    #[serde(default)]
    pub writes: bool,
    /// Its reads are instruction fetches.
    #[serde(default)]
    pub fetches: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    pub name: String,
    pub version: String,
    pub sha256: String,
    /// The folder of the wheel that the script sees as `into`.
    pub folder: PathBuf,
    pub into: PathBuf,
    /// The files and folders of `folder` to unpack; all if empty.
    #[serde(default)]
    pub only: Vec<PathBuf>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RtlPatch {
    pub file: PathBuf,
    pub find: String,
    pub replace: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RtlPart {
    pub top: Option<String>,
    pub script: Option<String>,
}

impl Profile {
    pub fn built_in_names() -> Vec<&'static str> {
        folder::built_in_names()
    }

    /// A built-in name, or the path of a profile or of its folder.
    pub fn load(name_or_path: &str) -> Result<Self> {
        let folder = Folder::find(name_or_path)?;
        Self::read(&folder).map_err(|cause| Error::in_file(&folder.profile, cause))
    }

    /// False where the user has to bring the core's netlist.
    pub fn has_rtl(&self) -> bool {
        self.core.script.is_some()
    }

    /// Refuses firmware that was built for another kind of core. The user calls this one `name`.
    pub fn admit(&self, firmware: &Firmware, name: &str) -> Result<()> {
        if firmware.architecture != self.architecture {
            bail!("is {} firmware, but the core `{name}` runs {}", firmware.architecture, self.architecture);
        }
        if let Some(extension) = self.conflicting_extensions.iter().find(|it| firmware.is_built_for(it)) {
            bail!(
                "is built for the extension `{extension}`, which the core `{name}` would run as other instructions; \
                 leave that out of -march"
            );
        }
        Ok(())
    }

    /// Writes the profile and its files to `target/NAME/`, and those that it shares with others beside that.
    pub fn export(&self, target: &Path) -> Result<()> {
        let own = target.join(&self.name);
        folder::write_file(&own.join("profile.toml"), self.text.as_bytes())?;
        for (name, content) in &self.files {
            let base = if name.starts_with("..") { target } else { &own };
            folder::write_file(&base.join(folder::confined(name)), content)?;
        }
        Ok(())
    }

    fn read(folder: &Folder) -> Result<Self> {
        let mut profile = Self::parse(&folder.profile_text()?)?;
        for name in &profile.file_names {
            folder.collect(name, &mut profile.files).map_err(|cause| cause.within("`files`"))?;
        }
        profile.path.clone_from(&folder.profile);
        Ok(profile)
    }

    fn parse(text: &str) -> Result<Self> {
        // The version comes first: a later format's keys would be reported as unknown.
        let table: toml::Table = toml::from_str(text).map_err(|error| toml_error(&error))?;
        match table.get("version").and_then(toml::Value::as_integer) {
            Some(FORMAT_VERSION) => {}
            Some(other) => bail!("this aleak reads profiles of version {FORMAT_VERSION}, not {other}"),
            None => bail!("a profile starts with `version = {FORMAT_VERSION}`"),
        }
        let mut profile: Self = toml::from_str(text).map_err(|error| toml_error(&error))?;
        profile.text = text.to_owned();
        profile.check()?;
        profile.check_masters()?;
        Ok(profile)
    }

    fn check(&self) -> Result<()> {
        check_name("`name`", &self.name)?;
        for package in &self.packages {
            check_name("a package's `name`", &package.name)?;
            check_name("a package's `version`", &package.version)?;
            if package.sha256.len() != 64 || !package.sha256.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                bail!("the `sha256` of the package `{}` must be 64 hex digits", package.name);
            }
        }
        if let Some(name) = self.file_names.iter().find(|name| name.is_absolute()) {
            bail!("`files`: {} must be relative to the profile", name.display());
        }
        if !self.reset_address.is_multiple_of(4) {
            bail!("`reset_address` must be a multiple of 4, not {:#x}", self.reset_address);
        }
        if let Some([first, last]) = self.peripherals.iter().find(|[first, last]| first > last) {
            bail!("`peripherals`: a range is [first, last], and {first:#x} lies above {last:#x}");
        }
        if self.reset_cycles == 0 {
            bail!("`reset_cycles` must be at least 1");
        }
        if self.glue.script.is_none() {
            bail!("[glue] needs a `script`");
        }
        if let Some(port) = self.trace.keys().find(|port| self.connect.contains_key(*port)) {
            bail!("the glue port `{port}` is in both [connect] and [trace]");
        }
        Ok(())
    }

    fn check_masters(&self) -> Result<()> {
        for (index, master) in self.masters.iter().enumerate() {
            let name = &master.name;
            if self.masters[..index].iter().any(|earlier| earlier.name == *name) {
                bail!("there are two masters named `{name}`");
            }
            if !master.reads && (master.fetches || !master.writes) {
                bail!("the master `{name}` needs `reads = true`, unless it only writes");
            }
        }
        if !self.masters.iter().any(|master| master.fetches) {
            bail!("no [[master]] has `fetches = true`");
        }
        Ok(())
    }
}

/// These names become parts of paths, and arguments of pip.
fn check_name(what: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-+".contains(letter));
    if !is_plain || !name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) {
        bail!("{what} must be letters, digits and `._-+`, starting with a letter or digit, not `{name}`");
    }
    Ok(())
}

fn toml_error(error: &toml::de::Error) -> Error {
    // Serde words it "unknown field `wrong`, expected one of `a`, `b`".
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let wrong = quoted.next().filter(|_| error.message().starts_with("unknown"));
    let advice = wrong.map_or_else(String::new, |wrong| suggestion(wrong, quoted));
    Error::new(format!("{}{advice}", error.to_string().trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_profiles_survive_export() {
        let target = tempfile::tempdir().unwrap();
        for name in Profile::built_in_names() {
            let built_in = Profile::load(name).unwrap();
            built_in.export(target.path()).unwrap();
            let copy = Profile::load(target.path().join(name).to_str().unwrap()).unwrap();
            assert_eq!((&copy.name[..], &copy.text, &copy.files), (name, &built_in.text, &built_in.files));
        }
    }

    #[test]
    fn mistakes_are_named() {
        let ibex = Profile::load("ibex").unwrap().text;
        for (right, wrong, expected) in [
            ("version = 1", "version = 2\nnovelty = 1", "version 1, not 2"),
            ("reset_cycles", "reset_cycle", "did you mean `reset_cycles`"),
            ("\"rv32\"", "\"rv64\"", "did you mean `rv32`"),
            ("fetches = true", "", "no [[master]] has"),
            ("name = \"fetch\"", "name = \"data\"", "two masters named `data`"),
            ("name = \"ibex\"", "name = \"../ibex\"", "`name` must be"),
            ("sha256 = \"", "sha256 = \"0", "64 hex digits"),
            ("[tie]", "[tie", "line"),
        ] {
            let message = Profile::parse(&ibex.replacen(right, wrong, 1)).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
        assert!(Profile::load("ibx").unwrap_err().to_string().contains("did you mean `ibex`"));
    }
}
