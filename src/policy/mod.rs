//! The policy and the options, parsed and checked. Knows no netlist and resolves no name.

mod choices;
mod constraints;
mod document;
mod entries;
mod files;
mod keys;
mod limits;
mod load;
mod marks;
mod model;
mod options;
mod place;
mod relation;
mod schema;
mod sections;
mod settings;
mod value;

pub(crate) use choices::{Choice, ChoiceParser, choice, choose};
pub(crate) use constraints::{Constraint, FieldRule, GrammarSymbol};
pub(crate) use document::{Document, Origin, TomlField, TomlTable, read_text};
pub(crate) use files::files;
pub(crate) use limits::MOST_BITS;
pub(crate) use load::{beside, is_firmware, is_verilog, load};
pub(crate) use model::*;
pub use options::{Cells, Model, Notion, Options, Probe, Scope, Shard, Transition};
pub(crate) use options::{byte_size, cpu_name, duration, positive, read_cpu};
pub(crate) use place::{Base, CodePoint, Place, Position};
pub(crate) use relation::{Measure, Relation};
pub(crate) use schema::json_schema;
pub(crate) use settings::Settings;
pub(crate) use value::Literal;
