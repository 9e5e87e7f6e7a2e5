//! A built-in core as gates. They come from aleak's cache, so the importer is all that the two sides share, and
//! that has its own tests against Yosys.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::common::Sandbox;
use crate::gates::{Gate, Gates, Wire};

pub const CORES: [&str; 4] = ["ibex", "cv32e40p", "cortex-m3", "cortex-m4"];
/// Only the nightly run takes these.
pub const MORE_CORES: [&str; 2] = ["ibex-hardened", "ibex-opentitan"];
const HEADER: &[u8] = b"aleak netlist 1\n";
const CHECKSUM_BYTES: usize = 4;

#[derive(Deserialize)]
enum StoredGate {
    Literal,
    Input,
    Register,
    Not(Wire),
    And(Wire, Wire),
    Or(Wire, Wire),
    Xor(Wire, Wire),
    Mux(Wire, Wire, Wire),
}

#[derive(Deserialize)]
pub struct Port {
    pub name: String,
    pub wires: Vec<Wire>,
    _numbering: (i64, bool),
}

/// The first fields of a stored netlist.
#[derive(Deserialize)]
struct Stored {
    gates: Vec<StoredGate>,
    probed: Vec<bool>,
    registers: Vec<(Wire, Wire, bool)>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    words: Vec<Vec<Wire>>,
}

#[derive(Deserialize)]
pub struct Master {
    pub name: String,
    #[serde(default)]
    pub fetches: bool,
}

#[derive(Deserialize)]
pub struct Profile {
    pub architecture: String,
    pub reset_cycles: usize,
    #[serde(rename = "master")]
    pub masters: Vec<Master>,
}

pub struct Core {
    pub name: &'static str,
    pub profile: Profile,
    pub gates: Gates,
    pub inputs: Vec<Port>,
    outputs: Vec<Port>,
}

fn stored_netlist(name: &str) -> Vec<u8> {
    let built = Sandbox::new().aleak(&["cpu", "build", name]);
    assert_eq!(built.status, Some(0), "{built}");
    let default = || etcetera::choose_base_strategy().expect("a home folder").cache_dir().join("aleak");
    let cache =
        std::env::var_os("ALEAK_CACHE").filter(|path| !path.is_empty()).map_or_else(default, PathBuf::from);
    let entries = fs::read_dir(cache.join("cores")).expect("a cache").map(|entry| entry.expect("an entry"));
    let linked =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&format!("{name}-linked-")));
    let mut files: Vec<PathBuf> =
        linked.map(|entry| entry.path().join("netlist.bin")).filter(|file| file.is_file()).collect();
    files.sort_by_key(|file| fs::metadata(file).and_then(|metadata| metadata.modified()).ok());
    let hash = built.stdout.split_whitespace().last().expect("the hash of the netlist");
    let start = [hash.as_bytes(), HEADER].concat();
    let body = |file: &PathBuf| {
        let bytes = fs::read(file).ok()?;
        let at = bytes.windows(start.len()).position(|window| window == start)?;
        Some(bytes[at + start.len() + CHECKSUM_BYTES..].to_vec())
    };
    files.iter().rev().find_map(body).expect("a linked core of a known format")
}

impl Core {
    pub fn named(name: &str) -> &'static Self {
        static LOADED: [OnceLock<Core>; CORES.len() + MORE_CORES.len()] = [const { OnceLock::new() }; _];
        let mut cores = CORES.into_iter().chain(MORE_CORES).zip(&LOADED);
        let (name, loaded) = cores.find(|(core, _)| *core == name).expect("a built-in core");
        loaded.get_or_init(|| Self::load(name))
    }

    fn load(name: &'static str) -> Self {
        let (stored, _): (Stored, _) = postcard::take_from_bytes(&stored_netlist(name)).expect("a netlist");
        let gate = |(wire, gate): (Wire, &StoredGate)| match *gate {
            StoredGate::Literal | StoredGate::Input | StoredGate::Register => Gate::Literal(wire == 1),
            StoredGate::Not(a) => Gate::Not(a),
            StoredGate::And(a, b) => Gate::And(a, b),
            StoredGate::Or(a, b) => Gate::Or(a, b),
            StoredGate::Xor(a, b) => Gate::Xor(a, b),
            StoredGate::Mux(select, low, high) => Gate::Mux { select, low, high },
        };
        let mut gates = Gates::default();
        gates.gates = stored.gates.iter().enumerate().map(gate).collect();
        for (output, next, init) in stored.registers {
            gates.gates[output] = Gate::FlipFlop { init, next };
        }
        for (port, input) in stored.inputs.iter().enumerate() {
            for (bit, &wire) in input.wires.iter().enumerate().filter(|(_, wire)| **wire > 1) {
                gates.gates[wire] = Gate::Input { port, bit };
            }
        }
        gates.probed = (0..stored.probed.len()).filter(|&wire| stored.probed[wire]).collect();
        gates.words = stored.words;
        let profile = fs::read_to_string(format!("{}/cpus/{name}/profile.toml", env!("CARGO_MANIFEST_DIR")));
        let profile = toml::from_str(&profile.expect("a profile")).expect("a profile");
        Self { name, profile, gates, inputs: stored.inputs, outputs: stored.outputs }
    }

    pub fn is_arm(&self) -> bool {
        self.profile.architecture != "rv32"
    }

    pub fn input(&self, name: &str) -> usize {
        self.inputs.iter().position(|port| port.name == name).expect("an input of the glue")
    }

    /// Empty where the glue has no such port.
    pub fn output(&self, name: &str) -> &[Wire] {
        self.outputs.iter().find(|port| port.name == name).map_or(&[], |port| &port.wires)
    }
}
