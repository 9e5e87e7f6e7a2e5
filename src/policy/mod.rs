//! The policy and the options, parsed and checked, as plain data. Knows no netlist and no ELF, and resolves no name.

mod choices;
mod constraints;
mod document;
mod entries;
mod files;
mod format;
mod limits;
mod load;
mod marks;
mod model;
mod number;
mod options;
mod place;
mod relation;
mod rule;
mod scalars;
mod sections;
mod settings;
mod shapes;
mod value;

pub(crate) use choices::{Choice, ChoiceParser, choice, choose};
pub(crate) use document::{Document, Origin};
pub(crate) use files::{files, verilog};
pub(crate) use format::json_schema;
pub(crate) use limits::MOST_BITS;
pub(crate) use load::{is_firmware, is_verilog, load};
pub(crate) use marks::MARKS_SECTION;
pub(crate) use model::*;
pub(crate) use number::positive;
pub use options::{Cells, Model, Notion, Options, Probe, Scope, Shard, Transition};
pub(crate) use options::{beside, byte_size, cpu_name, duration, read_cpu};
pub(crate) use place::{Base, CodePoint, Place, Position};
pub(crate) use rule::{Constraint, FieldRule, GrammarSymbol, Measure, Relation};
pub(crate) use scalars::{Positive, Text, Whole};
pub(crate) use settings::Settings;
pub(crate) use shapes::{At, List, TableOf, each};
