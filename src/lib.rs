//! Proves masked hardware and firmware free of power side channels at gate level.
//!
//! [`verify`] does what `aleak verify` does, and returns the [`Report`]. [`Simulation`] replays the same run,
//! and shows any wire in any cycle. Both take the [`Options`] of the command line, and read the policy beside
//! the input.
//!
//! ```
//! use std::path::Path;
//!
//! use aleak::{Model, Options, Simulation, Verdict};
//!
//! // A masked AND gate without its registers.
//! let design = Path::new("netlists/dom_and/dom_and_leaky.json");
//! let in_model = |model| Options { model: Some(model), ..Options::default() };
//!
//! // Its settled values are safe. `()` ignores the progress.
//! assert_eq!(aleak::verify(design, &in_model(Model::Value), &())?.verdict, Verdict::Secure);
//!
//! // Its glitches are not.
//! let report = aleak::verify(design, &in_model(Model::Glitch), &())?;
//! assert_eq!(report.verdict, Verdict::Leak);
//! assert_eq!(report.findings[0].secrets, ["b"]);
//!
//! // Both shares of `b` reach the first output.
//! let output = &Simulation::open(design, &in_model(Model::Glitch))?.wire("c[0]", 0)?[0];
//! assert!(["b[0]", "b[1]"].iter().all(|share| output.glitch_set.iter().any(|seen| seen == share)));
//! # Ok::<(), aleak::Error>(())
//! ```

#![warn(missing_docs)]

mod base;
mod cfg;
mod cli;
mod cohort;
mod cpu;
mod explain;
mod expr;
mod firmware;
mod harden;
mod hazards;
mod isa;
mod leakage;
mod netlist;
mod policy;
mod prove;
mod report;
mod run;
mod sim;
mod starter;
mod suite;
mod timing;
mod traces;
mod verify;
mod yosys;

pub use base::error::{Error, Result};
pub use base::progress::Progress;
pub use cli::command_line;
pub use explain::{Outputs, Simulation, Wire};
pub use policy::{Cells, Model, Notion, Options, Probe, Scope, Shard, Tolerance, Transition};
pub use report::{Accuracy, Cause, Comparison, Distributions, Element, Mechanism, Operand, Stop, Strength};
pub use report::{Core, End, Extent, Finding, Frame, Instruction, Kind, Method, Report, Verdict, Witness};
pub use verify::verify;
