//! Links a core to its glue, checks the ports, and keeps the result in binary form.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use super::build::Recipe;
use super::folder::write_file;
use super::profile::Profile;
use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;
use crate::isa::Sequences;
use crate::netlist::{self, Gate, Link, LoadOptions, Net, Netlist, Signal};
use crate::yosys::{self, Cache, sha256};

const LINKED_FILE: &str = "netlist.bin";
/// Then come the hash of the rest, the hash of the core's JSON, and the netlist.
const LINKED_HEADER: &[u8] = b"aleak linked core 1\n";
const HASH_LENGTH: usize = 64;

const TRACE_PORTS: [(&str, usize); 5] =
    [("pc", 32), ("pc_valid", 1), ("issue", 1), ("pending", 3), ("trap", 1)];

/// A core and its glue as one netlist, with the ports that docs/cpus.md lists.
pub(crate) struct LinkedCore {
    pub profile: Profile,
    pub netlist: Netlist,
    /// Without it, the trace ports are missing or mean nothing.
    pub has_trace: bool,
    /// The nets of the profile's `read_ports`; none unless the netlist has them all.
    pub read_ports: Vec<Net>,
    pub provenance: Provenance,
}

impl LinkedCore {
    pub fn sequences(&self) -> &'static dyn Sequences {
        self.profile.architecture.sequences()
    }

    /// Whether the glue gives the lowest two bits of a data address.
    pub fn has_byte_addresses(&self) -> bool {
        let loading = self.profile.masters.iter().filter(|master| master.reads && !master.fetches);
        let lowest =
            loading.map(|master| super::bus::port(&self.netlist, &format!("{}_addr", master.name))[0]);
        lowest.into_iter().all(|net| self.netlist.gates[net.index()] != Gate::Literal)
    }
}

/// What a netlist was made from. It displays as one phrase for a report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Provenance {
    /// Such as `pythondata-cpu-ibex 0.0.post2937` and `Yosys 0.70`.
    pub versions: Vec<String>,
    pub user_netlist: Option<PathBuf>,
    /// Of the core's Yosys JSON.
    pub netlist_sha256: String,
}

impl Display for Provenance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.user_netlist {
            Some(path) => write!(out, "{}", path.display())?,
            None => write!(out, "{}", self.versions.join(", "))?,
        }
        write!(out, ", netlist SHA-256 {}", self.netlist_sha256)
    }
}

/// Loads a built-in core or a profile by path, on its own RTL or on the user's netlist of the core.
pub(crate) fn load(
    name_or_path: &str,
    user_netlist: Option<&Path>,
    options: &LoadOptions,
) -> Result<LinkedCore> {
    let mut profile = Profile::load(name_or_path)?;
    let cache = Cache::open()?;
    let mut versions = Vec::new();
    let (netlist, netlist_sha256) = match user_netlist {
        Some(path) => {
            profile.guessed_timing.clear();
            link_user_netlist(&profile, path, options, &cache)?
        }
        None => {
            profile.assumptions.splice(..0, profile.rtl_assumptions.clone());
            versions.extend(
                profile.packages.iter().map(|package| format!("{} {}", package.name, package.version)),
            );
            link_own_rtl(&profile, options, &cache)?
        }
    };
    versions.push(format!("Yosys {}", yosys::VERSION));
    check_ports(&profile, &netlist).map_err(|cause| Error::in_file(&profile.path, cause))?;
    let has_trace = has_trace_ports(&netlist) && netlist.absent_ports.is_empty();
    let provenance = Provenance { versions, user_netlist: user_netlist.map(Path::to_owned), netlist_sha256 };
    let read_ports = profile.read_ports.iter().map(|name| Ok(netlist.place(name)?.nets));
    let read_ports = match read_ports.collect::<Result<Vec<_>>>() {
        Err(cause) if user_netlist.is_none() => return Err(Error::in_file(&profile.path, cause)),
        nets => nets.unwrap_or_default().concat(),
    };
    let mut core = LinkedCore { profile, netlist, has_trace, read_ports, provenance };
    let is_built_in = user_netlist.is_none() && core.profile.name == name_or_path;
    if core.has_trace && !is_built_in && !super::pipeline::agrees_with_trace(&core) {
        core.has_trace = false;
        let sentence =
            "The core's pipeline differs from what the profile's trace ports say, so they are not used.";
        core.profile.assumptions.push(sentence.into());
    }
    Ok(core)
}

/// Whether the core loads without Python or a network.
pub(crate) fn is_built(profile: &Profile) -> Result<bool> {
    let cache = Cache::open()?;
    let is_cached = |recipe: Recipe| cache.path(&recipe.entry_name()).is_dir();
    Ok(is_cached(Recipe::glue(profile)) && Recipe::core(profile).is_ok_and(is_cached))
}

fn wiring(profile: &Profile) -> Link {
    Link {
        core_top: profile.core.top.clone(),
        glue_top: profile.glue.top.clone(),
        connect: profile.connect.clone().into_iter().chain(profile.trace.clone()).collect(),
        ties: profile.tie.clone().into_iter().collect(),
        optional: profile.trace.keys().cloned().collect(),
    }
}

/// Not cached: a user's netlist changes often, and each version would stay for ever.
fn link_user_netlist(
    profile: &Profile,
    path: &Path,
    options: &LoadOptions,
    cache: &Cache,
) -> Result<(Netlist, String)> {
    let core = FileKind::Design.lossy_text(path)?.into_bytes();
    // Synthesis often renames the top module, so the file's own top counts.
    let link = Link { core_top: options.top.clone(), ..wiring(profile) };
    let netlist = netlist::link(&core, &Recipe::glue(profile).json(cache)?, &link, options)
        .map_err(|cause| cause.within(format_args!("{} as the core of {}", path.display(), profile.name)))?;
    Ok((netlist, sha256(&core)))
}

fn link_own_rtl(profile: &Profile, options: &LoadOptions, cache: &Cache) -> Result<(Netlist, String)> {
    let (core, glue) = (Recipe::core(profile)?, Recipe::glue(profile));
    // The profile's own RTL must have every tap, or a misspelt one would silently turn the trace off.
    let link = Link { optional: Vec::new(), ..wiring(profile) };
    let libraries = options.liberty.iter().map(|path| Ok(sha256(&FileKind::Design.read(path)?)));
    let libraries = libraries.collect::<Result<Vec<_>>>()?;
    let importer = env!("ALEAK_IMPORTER_FINGERPRINT");
    let inputs = format!("{:?}", (importer, core.entry_name(), glue.entry_name(), &link, options, libraries));
    let name = format!("cores/{}-linked-{}", profile.name, &sha256(inputs.as_bytes())[..24]);
    if let Some(linked) = read_linked(&cache.path(&name)) {
        return Ok(linked);
    }
    let (core, glue) = (core.json(cache)?, glue.json(cache)?);
    let netlist =
        netlist::link(&core, &glue, &link, options).map_err(|cause| Error::in_file(&profile.path, cause))?;
    let core_hash = sha256(&core);
    let body = [core_hash.as_bytes(), &netlist.to_bytes()].concat();
    let content = [LINKED_HEADER, sha256(&body).as_bytes(), &body].concat();
    let store = |folder: &Path| write_file(&folder.join(LINKED_FILE), &content);
    // Storing only saves time, so a cache that is read-only by now does not stop the run.
    let _ = cache.checked_entry(&name, |folder| read_linked(folder).is_some(), store);
    Ok((netlist, core_hash))
}

fn read_linked(folder: &Path) -> Option<(Netlist, String)> {
    let content = fs::read(folder.join(LINKED_FILE)).ok()?;
    let parts = content.strip_prefix(LINKED_HEADER)?.split_at_checked(HASH_LENGTH);
    let (_, body) = parts.filter(|(hash, body)| sha256(body).as_bytes() == *hash)?;
    let (core_hash, netlist) = body.split_at_checked(HASH_LENGTH)?;
    Some((Netlist::from_bytes(netlist).ok()?, String::from_utf8(core_hash.to_vec()).ok()?))
}

fn has_trace_ports(netlist: &Netlist) -> bool {
    netlist.outputs.iter().any(|port| TRACE_PORTS.iter().any(|(name, _)| port.name == *name))
}

fn check_ports(profile: &Profile, netlist: &Netlist) -> Result<()> {
    let mut inputs = vec![("reset".to_owned(), 1)];
    let mut outputs = Vec::new();
    for master in &profile.masters {
        let port = |(suffix, width)| (format!("{}_{suffix}", master.name), width);
        outputs.extend([("req", 1), ("addr", 32)].map(port));
        if master.writes {
            outputs.extend([("we", 1), ("be", 4), ("wdata", 32)].map(port));
        }
        if master.reads {
            inputs.push(port(("rdata", 32)));
        }
    }
    if has_trace_ports(netlist) {
        outputs.extend(TRACE_PORTS.map(|(name, width)| (name.to_owned(), width)));
    }
    check_side("input", &inputs, &netlist.inputs)?;
    check_side("output", &outputs, &netlist.outputs)
}

fn check_side(direction: &str, expected: &[(String, usize)], found: &[Signal]) -> Result<()> {
    for (name, width) in expected {
        match found.iter().find(|port| port.name == *name).map(|port| port.nets.len()) {
            None => bail!("the glue needs the {direction} `{name}`"),
            Some(bits) if bits != *width => bail!("the glue's `{name}` has {bits} bits, but needs {width}"),
            Some(_) => {}
        }
    }
    match found.iter().find(|port| expected.iter().all(|(name, _)| port.name != *name)) {
        Some(extra) => {
            bail!("the {direction} `{}` is neither in [connect] nor a port of a master", extra.name)
        }
        None => Ok(()),
    }
}
