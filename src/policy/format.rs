//! The policy file as it is written. `serde` decodes these types, and `schemars` derives the JSON Schema from them.
//!
//! To add a key, add a field here, convert it in `entries`, `sections` or `load`, and describe it in docs/policy.md.
//! Editors show a field's doc comment. A key with `_` takes the spelling with `-` as an alias.

use clap::Args;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::choices::choice;
use super::options::{Cells, Model, Notion, Options, Probe, Scope, Transition};
use super::scalars::{
    AddressRange, CycleCount, CycleNumber, CycleOrEnd, CycleRange, Interval, Positive, Scalar, Text, Whole,
};
use super::shapes::{At, List, Map, OneOrMany, TableOf, TableOr};

pub(super) const VERSION: u64 = 1;
pub(super) const TITLE: &str = "the policy";

/// A key that may be left out, and that a later check may have to point at.
type Optional<T> = Option<At<T>>;

/// The options come first. They take their descriptions from the command line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(
    title = "A policy for aleak",
    description = "Which bits are secret, which are masks, and what to run"
)]
pub(super) struct PolicyFile {
    pub cpu: Option<Text>,
    pub model: Option<Model>,
    pub probe: Option<Probe>,
    pub order: Option<Positive<usize>>,
    pub scope: Option<Scope>,
    pub notion: Option<Notion>,
    pub transition: Option<Transition>,
    #[serde(alias = "no-stability")]
    pub no_stability: Option<bool>,
    /// As a table, how a netlist is read and run. As a path, your own netlist of the CPU
    pub netlist: Optional<TableOr<NetlistTable, Text>>,
    pub liberty: Option<List<Text>>,
    pub cells: Option<Cells>,
    pub jobs: Option<Positive<usize>>,
    pub timeout: Optional<Scalar>,
    #[serde(alias = "max-memory")]
    pub max_memory: Optional<Scalar>,
    pub seed: Option<Whole<u64>>,
    pub effort: Option<Positive<u64>>,
    pub tolerance: Optional<Scalar>,
    pub shard: Optional<Scalar>,
    /// For `aleak timing`: cycle counts that differ by no more than this share a class
    pub epsilon: Option<Whole<u64>>,

    /// Of this format
    #[serde(rename = "version")]
    #[schemars(with = "Option<u64>", extend("const" = VERSION))]
    _version: Option<IgnoredAny>,
    /// How the firmware is run
    pub firmware: Optional<TableOf<FirmwareTable>>,
    /// The waveform of a testbench, to take inputs from and to check outputs against
    pub testbench: Optional<TableOf<TestbenchTable>>,
    /// Values that must not leak
    #[schemars(with = "Option<List<SecretSchema>>")]
    pub secret: Option<List<TableOf<LabelTable>>>,
    /// Uniform random bits
    #[schemars(with = "Option<List<MaskSchema>>")]
    pub mask: Option<List<TableOf<LabelTable>>>,
    /// Values that the observer knows
    #[schemars(with = "Option<List<PublicSchema>>")]
    pub public: Option<List<TableOf<LabelTable>>>,
    /// Bits with one stated value
    #[schemars(with = "Option<List<FixedSchema>>")]
    pub fixed: Option<List<TableOf<LabelTable>>>,
    /// Results that the report shows
    pub output: Option<List<TableOf<OutputTable>>>,
    /// Memory for code that has no globals
    pub buffer: Option<List<TableOf<BufferTable>>>,
    /// Limits the probes by name
    pub probes: Option<TableOf<ProbesTable>>,
    /// Which inputs `aleak timing` may try
    pub constraint: Option<List<TableOf<ConstraintTable>>>,
}

choice! {
    /// Whether the shares XOR or add up to the value.
    pub(super) SharingKind {
        /// The shares XOR to the value.
        Boolean = "boolean",
        /// The shares add up to the value.
        Arithmetic = "arithmetic",
    }
}

/// A place, or a list of places that are concatenated.
pub(super) type PlaceList = OneOrMany<TableOr<Box<PartTable>, Scalar>>;
pub(super) type ShareEntry = TableOr<ShareTable, PlaceList>;

// The keys of all four roles. Each role refuses some, which its schema below leaves out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct LabelTable {
    /// What reports call it
    pub name: Option<Text>,
    /// Where its bits are
    pub at: Optional<ShareEntry>,
    /// Where each share is; one share is an unshared value
    pub shares: Option<List<ShareEntry>>,
    pub sharing: Optional<SharingKind>,
    /// Its numbers lie below this, and arithmetic shares add up modulo it: such as 3329, 256 or "2^32"
    pub modulus: Optional<Scalar>,
    /// The bits that one number occupies; a wider share holds several
    pub width: Optional<Positive<u32>>,
    /// With `modulus`: the numbers lie around zero, in two's complement
    pub signed: Optional<bool>,
    /// A new variable in each cycle, or at each read
    pub fresh: Optional<bool>,
    /// Its value in the concrete run, as a number
    pub value: Optional<Scalar>,
    /// Its value in the concrete run, as hex bytes, lowest first
    #[schemars(with = "Option<String>")]
    pub bytes: Optional<Scalar>,
    /// In a netlist: its first and last cycle
    pub cycles: Optional<CycleRange>,
    /// In a netlist: the value passes one slice a cycle
    pub serial: Optional<bool>,
    /// In a netlist: it moves on only in cycles in which these bits are 1, or with `!` in front 0
    pub when: Option<List<Text>>,
    /// With `when`: how many transfers it takes
    pub transfers: Optional<CycleCount>,
    /// With `when`: an input that is 1 while this is offered
    pub valid: Optional<Text>,
    /// In a netlist: more ports that carry the same bits, or with `!` in front their inverse
    pub also: Option<List<Text>>,
}

/// Defines the schema of one role of [`LabelTable`].
macro_rules! role_schema {
    ($name:ident, $key:tt, requires $required:tt, refuses $refused:tt) => {
        #[derive(JsonSchema)]
        #[schemars(rename = $key, extend("required" = $required), transform = without(&$refused))]
        struct $name(#[expect(dead_code)] LabelTable);
    };
}

role_schema!(SecretSchema, "secret", requires ["name", "shares"], refuses ["at"]);
role_schema!(MaskSchema, "mask", requires ["at"], refuses ["shares", "sharing"]);
role_schema!(PublicSchema, "public", requires [], refuses []);
role_schema!(FixedSchema, "fixed", requires ["at"], refuses ["shares", "sharing", "modulus", "width", "signed", "fresh"]);

fn without(keys: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| {
        if let Some(properties) = schema.get_mut("properties").and_then(|keys| keys.as_object_mut()) {
            properties.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "output")]
pub(super) struct OutputTable {
    /// What reports call it
    pub name: Text,
    /// Where each share is; one share is an unshared value
    pub shares: List<ShareEntry>,
    pub sharing: Optional<SharingKind>,
    /// Its numbers lie below this, and arithmetic shares add up modulo it: such as 3329, 256 or "2^32"
    pub modulus: Optional<Scalar>,
    /// The bits that one number occupies; a wider share holds several
    pub width: Optional<Positive<u32>>,
    /// With `modulus`: the numbers lie around zero, in two's complement
    pub signed: Optional<bool>,
    /// What the concrete run must give: a number, or in quotes hex bytes, lowest first
    pub expect: Optional<Scalar>,
    /// In a netlist: its one cycle
    pub cycle: Optional<CycleOrEnd>,
    /// In a netlist: its first and last cycle
    pub cycles: Optional<CycleRange>,
    /// In a netlist: the value passes one slice a cycle
    pub serial: Optional<bool>,
    /// In a netlist: it moves on only in cycles in which these bits are 1, or with `!` in front 0
    pub when: Option<List<Text>>,
    /// With `when`: how many transfers it takes
    pub transfers: Optional<CycleCount>,
    /// The cycle or point in code from which its value is public
    pub declassify: Optional<Scalar>,
    /// Also check that its sharing is uniform
    pub uniform: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "share")]
pub(super) struct ShareTable {
    /// A place, or a list of them, lowest first
    pub at: At<PlaceList>,
    /// In firmware: how many pieces like `at` there are
    pub count: Optional<Positive<u32>>,
    /// The bytes from one piece to the next
    pub stride: Optional<Positive<u32>>,
    /// It is stored rotated left by this many bits
    pub rotate: Option<Whole<i64>>,
    /// The bits within which it is rotated
    pub lane: Option<Positive<u32>>,
    /// In a netlist: its first and last cycle
    pub cycles: Optional<CycleRange>,
    /// In a netlist: its one cycle
    pub cycle: Optional<CycleOrEnd>,
    /// In a netlist: more ports that carry the same bits, or with `!` in front their inverse
    pub also: Option<List<Text>>,
}

/// A part of a concatenation
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "part")]
pub(super) struct PartTable {
    /// Its first piece
    pub at: At<PlaceList>,
    /// In firmware: how many pieces like `at` there are
    pub count: Optional<Positive<u32>>,
    /// The bytes from one piece to the next
    pub stride: Optional<Positive<u32>>,
}

/// `{ NAME = value }` or `["NAME=value", "NAME"]`.
pub(super) type Assignments = TableOr<Map<Scalar>, OneOrMany<Text>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "netlist")]
pub(super) struct NetlistTable {
    /// The top module
    pub top: Optional<Text>,
    /// The clock's port
    pub clock: Option<Text>,
    /// How many cycles to run; with `until`, the most
    pub cycles: Option<CycleCount>,
    /// Ends the run once a bit is 1
    pub until: Optional<TableOr<UntilTable, Text>>,
    /// The first and last checked cycle
    pub check: Optional<CycleRange>,
    /// Start values: 0 or 1 for every undefined bit, or by place
    pub initial: Optional<TableOr<Map<Scalar>, Scalar>>,
    /// More source files
    pub sources: Option<List<Text>>,
    /// Lists of more Verilog files and options, as for `-f`
    pub file_lists: Option<List<Text>>,
    /// Folders in which to look for missing Verilog modules, packages and headers, as for `-y`
    pub library_folders: Option<List<Text>>,
    /// Folders with Verilog headers
    pub include: Option<List<Text>>,
    /// Verilog macros
    pub define: Optional<Assignments>,
    /// Parameters of the top module
    pub parameters: Optional<Assignments>,
    /// The files of each VHDL library other than `work`
    #[serde(alias = "vhdl-libraries")]
    pub vhdl_libraries: Optional<Map<OneOrMany<Text>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "testbench")]
pub(super) struct TestbenchTable {
    /// A VCD or FST file
    pub file: Text,
    /// The design's instance in it, such as tb.dut
    pub scope: Option<Text>,
    /// The clock's name in it
    pub clock: Option<Text>,
    /// The inputs that take their values from it, by name or pattern
    pub inputs: Option<List<Text>>,
    /// The outputs that must agree with it; by default all
    pub outputs: Option<List<Text>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "until")]
pub(super) struct UntilTable {
    /// The bit to wait for
    pub at: At<Text>,
    /// The first cycle in which it counts
    pub from: Option<CycleNumber>,
    /// How many more cycles to run
    pub extra: Option<CycleNumber>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "firmware")]
pub(super) struct FirmwareTable {
    /// The function to call, in place of running from the entry
    pub call: Optional<Scalar>,
    /// Its arguments
    pub args: Option<List<TableOr<ArgumentTable, Scalar>>>,
    /// How often to call it
    pub calls: Optional<CycleCount>,
    /// Where the labels take effect
    pub start: Optional<Scalar>,
    /// Where the checked window opens
    pub from: Option<List<Scalar>>,
    /// Where the checked window closes
    pub to: Option<List<Scalar>>,
    /// Functions that are checked from entry to return
    pub within: Option<List<Scalar>>,
    /// Where the run ends
    pub stop: Option<List<Scalar>>,
    /// A run that needs more is unknown
    #[serde(alias = "max-cycles")]
    pub max_cycles: Option<CycleCount>,
    /// Ranges [first, last] in which an unnamed read is a public of unknown value
    pub peripherals: Option<Vec<AddressRange>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "argument")]
pub(super) struct ArgumentTable {
    /// An unsigned number of 64 bits
    pub u64: Optional<Scalar>,
    /// A signed number of 64 bits
    pub i64: Optional<Scalar>,
    /// An unsigned number of 32 bits
    pub u32: Optional<Scalar>,
    /// A signed number of 32 bits
    pub i32: Optional<Scalar>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "buffer")]
pub(super) struct BufferTable {
    /// What places and arguments call it
    pub name: At<Text>,
    /// In bytes
    pub size: Positive<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "probes")]
pub(super) struct ProbesTable {
    /// Only signals that match one of these patterns have probes
    pub include: Option<List<Text>>,
    /// No signal that matches one of these patterns has a probe
    pub exclude: Option<List<Text>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "constraint")]
pub(super) struct ConstraintTable {
    /// The label that it constrains
    pub field: Optional<Text>,
    /// The range holds for each piece of this many bits
    pub each: Optional<Positive<usize>>,
    /// Comparisons between labels
    pub holds: Option<List<Text>>,
    /// The lowest and highest value
    pub range: Optional<Interval<i128>>,
    /// The bytes that it may hold
    pub alphabet: Option<List<Scalar>>,
    /// The fewest and most bytes of its text
    pub length: Optional<Interval<usize>>,
    /// The rules that its text follows, from `start`
    pub grammar: Optional<Map<OneOrMany<String>>>,
}

/// The JSON Schema of a policy, for editors.
pub(crate) fn json_schema() -> serde_json::Value {
    let mut schema =
        SchemaSettings::draft07().into_generator().into_root_schema_for::<PolicyFile>().to_value();
    for option in Options::augment_args(clap::Command::new("aleak")).get_arguments() {
        let key = schema["properties"].get_mut(option.get_id().as_str());
        if let (Some(key), Some(help)) = (key.filter(|key| key["description"].is_null()), option.get_help()) {
            key["description"] = help.to_string().into();
        }
    }
    schema
}

/// Why the table with this title lacks a key that users often put there.
pub(super) fn advice(table: &str, key: &str) -> Option<String> {
    let reason = match (table, key) {
        (TITLE, "json" | "html" | "vcd" | "sarif" | "junit") => {
            "a policy cannot name a file to write; give it on the command line"
        }
        (TITLE, "build") => "a policy cannot name a command to run; give it on the command line",
        ("[firmware]", "cycles") => "this is for netlists; firmware runs to its end, or for `max_cycles`",
        _ if table.starts_with('[') && json_schema()["properties"].get(key).is_some() => {
            return Some(format!(
                "this belongs at the top of the policy, above the first table, not in {table}"
            ));
        }
        _ => return None,
    };
    Some(reason.to_owned())
}
