//! The options of a run, spelled alike on the command line and at the top of a policy.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::choices::choice;
use super::document::Document;
use super::number::{positive, whole};
use super::scalars::Text;
use super::tolerance::Tolerance;
use crate::base::error::{Error, Result, bail};

choice! {
    /// What one probe sees.
    pub Model {
        /// The settled value.
        Value = "value",
        /// The settled values of two cycles in a row.
        Transition = "transition",
        /// All that can glitch through to the wire.
        Glitch = "glitch",
        /// Glitches and transitions together.
        Robust = "robust",
    }
}

choice! {
    /// What one probe may sit on.
    pub Probe {
        /// One wire.
        Bit = "bit",
        /// One wire, or a whole word.
        Word = "word",
    }
}

choice! {
    /// Which probes may be combined at a higher order.
    pub Scope {
        /// Any wires in any cycles.
        All = "all",
        /// Any wires in one cycle.
        Cycle = "cycle",
        /// One wire in any cycles.
        Wire = "wire",
    }
}

choice! {
    /// The property to prove.
    pub Notion {
        /// No set of probes depends on the secrets.
        Probing = "probing",
        /// Non-interference.
        Ni = "ni",
        /// Strong non-interference.
        Sni = "sni",
        /// Probe-isolating non-interference.
        Pini = "pini",
    }
}

choice! {
    /// What the transition model shows of two values in a row.
    pub Transition {
        /// Both.
        Pair = "pair",
        /// Only their XOR.
        Xor = "xor",
    }
}

choice! {
    /// A built-in cell library.
    pub Cells {
        /// The NanGate 45 nm open cell library.
        Nangate45 = "nangate45",
        /// Xilinx FPGA primitives.
        Xilinx = "xilinx",
        /// Lattice iCE40 primitives.
        Ice40 = "ice40",
    }
}

/// One of several parts of a run, written `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: u32,
    /// How many parts there are.
    pub count: u32,
}

impl Shard {
    /// Whether this part does the piece of work with that number. Exactly one part does.
    pub(crate) fn owns(self, piece: u64) -> bool {
        piece % u64::from(self.count) + 1 == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => bail!("`{text}` is not a shard; write I/N with I from 1 to N, such as 2/8"),
        }
    }
}

impl Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// The options of a run. One that is `None` comes from the policy, or else has its default.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
pub struct Options {
    /// The policy (default: NAME.aleak.toml beside the input)
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The core that runs an ELF: a name that `aleak cpu` lists, or the path of a profile
    #[arg(long, value_parser = cpu_name)]
    pub cpu: Option<String>,
    /// What a probe sees: robust (default), value, transition or glitch
    #[arg(long, hide_possible_values = true)]
    pub model: Option<Model>,
    /// What a probe sits on: word (default for firmware) or bit (default for netlists)
    #[arg(long, hide_possible_values = true)]
    pub probe: Option<Probe>,
    /// How many probes are combined (default: 1)
    #[arg(long, value_name = "D", value_parser = positive::<usize>)]
    pub order: Option<usize>,
    /// Which probes are combined: all (default), those of one cycle, or of one wire
    #[arg(long, hide_possible_values = true)]
    pub scope: Option<Scope>,
    /// What to prove: probing (default), ni, sni or pini
    #[arg(long, hide_possible_values = true)]
    pub notion: Option<Notion>,
    /// What the transition model shows of two values: pair (default) or xor
    #[arg(long, hide_possible_values = true)]
    pub transition: Option<Transition>,
    /// Let every wire glitch in every cycle: the classic robust probing model
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_stability: Option<bool>,
    /// Your own netlist of the CPU
    #[arg(long, value_name = "FILE")]
    pub netlist: Option<PathBuf>,
    /// One file with the functions of the netlist's cells, which is read before `libraries`
    #[arg(skip)]
    pub liberty: Option<PathBuf>,
    /// A Liberty file or Verilog models, plain or gzipped, with the functions of the netlist's cells; repeat it for more
    #[arg(id = "liberty", long, value_name = "FILE")]
    pub libraries: Vec<PathBuf>,
    /// Built-in cell functions: nangate45, xilinx or ice40
    #[arg(long, hide_possible_values = true)]
    pub cells: Option<Cells>,
    /// A list of more Verilog files and options, besides those of the policy
    #[arg(long = "file-list", short = 'f', value_name = "FILE")]
    pub file_lists: Vec<PathBuf>,
    /// A folder in which to look for missing Verilog modules, packages and headers, besides those of the policy
    #[arg(long = "library-folder", short = 'y', value_name = "DIR")]
    pub library_folders: Vec<PathBuf>,
    /// How many threads to use (default: all cores)
    #[arg(long, short, value_name = "N", value_parser = positive::<usize>)]
    pub jobs: Option<usize>,
    /// Give `unknown` for what is not decided by then
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Give `unknown` rather than use more memory than this, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = byte_size)]
    pub max_memory: Option<u64>,
    /// Chooses the values of the concrete run and the samples (default: 0)
    #[arg(long, value_name = "N", value_parser = whole::<u64>)]
    pub seed: Option<u64>,
    /// Multiplies the prover's step budgets (default: 1)
    #[arg(long, value_name = "N", value_parser = positive::<u64>)]
    pub effort: Option<u64>,
    /// Let a probe pass if no two secrets lie further apart than this statistical distance (default: exact)
    #[arg(long, value_name = "2^-N")]
    pub tolerance: Option<Tolerance>,
    /// Do part I of N of the work; `aleak merge` joins the JSON reports
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Search every leaking cycle for all its causes, which is slower
    #[arg(long)]
    pub all_causes: bool,
    /// For `aleak verify`: stop at the first cycle that leaks
    #[arg(skip)]
    pub fail_fast: bool,
    /// For `aleak timing`: cycle counts that differ by no more than this share a class (default: 0)
    #[arg(skip)]
    pub epsilon: Option<u64>,
}

/// Where the policy of `input` is by default.
pub(crate) fn beside(input: &Path) -> PathBuf {
    input.with_extension("aleak.toml")
}

impl Options {
    pub(crate) fn policy_file(&self, input: &Path) -> PathBuf {
        self.policy.clone().unwrap_or_else(|| beside(input))
    }

    pub(crate) fn library_files(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.liberty.iter().chain(&self.libraries)
    }

    /// These options, with their gaps filled from `weaker`.
    pub(crate) fn over(&self, weaker: Self) -> Self {
        let own = self.clone();
        // An option falls with the choice that it refines.
        let other_model = own.model.is_some_and(|model| model != Model::Transition);
        let other_cpu = own.cpu.is_some() && weaker.cpu.is_some() && own.cpu != weaker.cpu;
        let libraries = if own.library_files().next().is_some() { &own } else { &weaker }
            .library_files()
            .cloned()
            .collect();
        Self {
            policy: own.policy.or(weaker.policy),
            cpu: own.cpu.or(weaker.cpu),
            model: own.model.or(weaker.model),
            probe: own.probe.or(weaker.probe),
            order: own.order.or(weaker.order),
            scope: own.scope.or(weaker.scope),
            notion: own.notion.or(weaker.notion),
            transition: own.transition.or(weaker.transition.filter(|_| !other_model)),
            no_stability: own.no_stability.or(weaker.no_stability),
            netlist: own.netlist.or(weaker.netlist.filter(|_| !other_cpu)),
            liberty: None,
            libraries,
            file_lists: [weaker.file_lists, own.file_lists].concat(),
            library_folders: [weaker.library_folders, own.library_folders].concat(),
            cells: own.cells.or(weaker.cells),
            jobs: own.jobs.or(weaker.jobs),
            timeout: own.timeout.or(weaker.timeout),
            max_memory: own.max_memory.or(weaker.max_memory),
            seed: own.seed.or(weaker.seed),
            effort: own.effort.or(weaker.effort),
            tolerance: own.tolerance.or(weaker.tolerance),
            shard: own.shard.or(weaker.shard),
            all_causes: own.all_causes || weaker.all_causes,
            fail_fast: own.fail_fast || weaker.fail_fast,
            epsilon: own.epsilon.or(weaker.epsilon),
        }
    }
}

fn is_profile_path(cpu: &str) -> bool {
    cpu.contains(['/', '\\', '.'])
}

pub(crate) fn cpu_name(text: &str) -> Result<String> {
    Ok(if is_profile_path(text) || Path::new(text).exists() { text.to_owned() } else { text.to_lowercase() })
}

/// In a file, the path of a profile is relative to that file.
pub(crate) fn read_cpu(document: &Document, cpu: &Text) -> String {
    if is_profile_path(&cpu.0) { document.path(cpu).display().to_string() } else { cpu.0.to_lowercase() }
}

/// Splits `1.5 GB` into 1.5 and `gb`.
fn quantity(text: &str) -> Option<(f64, String)> {
    let number = text.trim().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let size: f64 = number.trim().parse().ok()?;
    (size >= 0.0).then(|| (size, text.trim()[number.len()..].to_lowercase()))
}

pub(crate) fn duration(text: &str) -> Result<Duration> {
    // Any more would overflow the clock, and never comes anyway.
    const CENTURY: f64 = 3.2e9;
    let seconds = quantity(text).and_then(|(size, unit)| match unit.as_str() {
        "ms" => Some(size / 1000.0),
        "" | "s" => Some(size),
        "m" | "min" => Some(size * 60.0),
        "h" => Some(size * 3600.0),
        _ => None,
    });
    let Some(seconds) = seconds else {
        bail!("`{text}` is not a time; write seconds, such as 90, or 5m or 2h")
    };
    Ok(Duration::from_secs_f64(seconds.min(CENTURY)))
}

pub(crate) fn byte_size(text: &str) -> Result<u64> {
    let bytes = quantity(text).and_then(|(size, unit)| {
        let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
        Some((size * (1u64 << (10 * power)) as f64) as u64)
    });
    match bytes {
        Some(bytes) if bytes > 0 => Ok(bytes),
        _ => bail!("`{text}` is not a size; write bytes, or a size such as 512M or 2G"),
    }
}
