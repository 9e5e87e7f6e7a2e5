//! Turns a profile's RTL into Yosys JSON, once, in the cache.

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::{confined, plain_text, write_file};
use super::profile::{Package, Profile, RtlPatch};
use crate::base::error::{Error, Result, bail};
use crate::yosys::{self, Cache, Wheel, sha256};

/// Raised when this file comes to make something else of the same profile.
const RECIPE_VERSION: u32 = 1;

const JSON_FILE: &str = "netlist.json";
const HASH_FILE: &str = "netlist.sha256";
const SOURCES: &str = "sources";

/// One run of Yosys, with all that shapes its result.
pub(super) struct Recipe<'a> {
    profile: &'a Profile,
    part: &'static str,
    script: String,
    packages: &'a [Package],
    patches: &'a [RtlPatch],
}

impl<'a> Recipe<'a> {
    pub fn core(profile: &'a Profile) -> Result<Self> {
        let Some(script) = &profile.core.script else {
            bail!(
                "the profile `{}` has no RTL of its core; give your netlist with `--netlist FILE`",
                profile.name
            );
        };
        // With `keep`, the taps survive when a user maps the exported netlist to gates.
        let nets = profile.trace.values().map(|place| place.split('[').next().unwrap_or(place));
        let keep: String = nets.map(|net| format!("setattr -set keep 1 w:{net}\n")).collect();
        let script = format!("{script}\n{keep}");
        Ok(Self { profile, part: "core", script, packages: &profile.packages, patches: &profile.patches })
    }

    /// The glue needs no package, so a user with their own netlist downloads no RTL.
    pub fn glue(profile: &'a Profile) -> Self {
        let script = profile.glue.script.clone().unwrap_or_default();
        Self { profile, part: "glue", script, packages: &[], patches: &[] }
    }

    pub fn entry_name(&self) -> String {
        let Self { profile, part, script, packages, patches } = self;
        let files: Vec<_> = profile.files.iter().map(|(name, content)| (name, sha256(content))).collect();
        let inputs = format!("{:?}", (RECIPE_VERSION, yosys::VERSION, script, packages, patches, files));
        format!("cores/{}-{part}-{}", profile.name, &sha256(inputs.as_bytes())[..24])
    }

    pub fn json(&self, cache: &Cache) -> Result<Vec<u8>> {
        let path = self.built(cache)?.join(JSON_FILE);
        fs::read(&path).map_err(|cause| Error::in_file(&path, cause))
    }

    fn built(&self, cache: &Cache) -> Result<PathBuf> {
        let is_sound =
            |folder: &Path| match (fs::read(folder.join(JSON_FILE)), fs::read(folder.join(HASH_FILE))) {
                (Ok(json), Ok(hash)) => sha256(&json).as_bytes() == hash,
                _ => false,
            };
        cache
            .checked_entry(&self.entry_name(), is_sound, |folder| self.build(cache, folder))
            .map_err(|cause| Error::in_file(&self.profile.path, cause))
    }

    fn build(&self, cache: &Cache, folder: &Path) -> Result<()> {
        let sources = folder.join(SOURCES);
        fs::create_dir(&sources).map_err(|cause| Error::in_file(&sources, cause))?;
        self.packages.iter().try_for_each(|package| unpack(package, cache, &sources))?;
        for (name, content) in &self.profile.files {
            write_file(&sources.join(confined(name)), content)?;
        }
        self.patches.iter().try_for_each(|patch| apply(patch, &sources))?;
        eprintln!("aleak: building the {} of {} with Yosys {}", self.part, self.profile.name, yosys::VERSION);
        yosys::run(&format!("{}\nwrite_json ../{JSON_FILE}", self.script), &sources)?;
        let json = folder.join(JSON_FILE);
        let hash = sha256(&fs::read(&json).map_err(|cause| Error::in_file(&json, cause))?);
        write_file(&folder.join(HASH_FILE), hash.as_bytes())
    }
}

fn unpack(package: &Package, cache: &Cache, sources: &Path) -> Result<()> {
    let wheel = Wheel { name: &package.name, version: &package.version, sha256: vec![&package.sha256] };
    let target = sources.join(confined(&package.into));
    wheel.unpack(cache, &target, |member| {
        let name = member.strip_prefix(&package.folder).ok()?;
        let is_wanted = package.only.is_empty() || package.only.iter().any(|part| name.starts_with(part));
        is_wanted.then(|| name.to_owned())
    })?;
    if !target.exists() {
        bail!("the package `{}` has nothing to unpack in {}", package.name, package.folder.display());
    }
    Ok(())
}

fn apply(patch: &RtlPatch, sources: &Path) -> Result<()> {
    let path = sources.join(confined(&patch.file));
    let unreadable = |cause| Error::in_file(&patch.file, format!("cannot patch it: {cause}"));
    let text = String::from_utf8_lossy(&plain_text(fs::read(&path).map_err(unreadable)?)).into_owned();
    let count = text.matches(&patch.find).count();
    if count != 1 {
        bail!("{}: a patch must match once, but `{}` occurs {count} times", patch.file.display(), patch.find);
    }
    write_file(&path, text.replace(&patch.find, &patch.replace).as_bytes())
}

/// The Yosys JSON of the core alone, as `--netlist` takes it.
pub(crate) fn core_json(profile: &Profile) -> Result<Vec<u8>> {
    Recipe::core(profile)?.json(&Cache::open()?)
}

/// The folder in the cache with the patched RTL that the netlist's source positions refer to.
pub(crate) fn core_sources(profile: &Profile) -> Result<PathBuf> {
    Ok(Recipe::core(profile)?.built(&Cache::open()?)?.join(SOURCES))
}
