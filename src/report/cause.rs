//! Where the values of a leak meet, where they come from, and how much they give away.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::instruction::Instruction;
use crate::policy::choice;

choice! {
    /// The weakest assumption under which a place leaks.
    pub Mechanism {
        /// Its settled value depends on a secret.
        Value = "value",
        /// Its old and its new value do, together.
        Overwrite = "overwrite",
        /// Only what passes through it before it settles does.
        Glitch = "glitch",
    }
}

choice! {
    /// What drives a signal.
    pub Element {
        /// An AND gate.
        And = "and",
        /// An OR gate.
        Or = "or",
        /// An XOR gate.
        Xor = "xor",
        /// An inverter.
        Not = "not",
        /// A two-way multiplexer.
        Multiplexer = "multiplexer",
        /// A flip-flop.
        Register = "register",
        /// An input port, or a core's read bus.
        Input = "input",
        /// A word or a register of the RAM around a core.
        Ram = "ram",
    }
}

choice! {
    /// How far a [`Strength`] can be trusted.
    pub Accuracy {
        /// Counted.
        Exact = "exact",
        /// Estimated from random secrets, under the public values of the concrete run.
        Sampled = "sampled",
        /// Estimated like that, from only some of the observed bits.
        Partial = "partial",
    }
}

/// The first place where the values of a leak meet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// How they meet.
    pub mechanism: Mechanism,
    /// With word probes, the whole word where there is one.
    pub signal: String,
    /// What drives `signal`.
    pub element: Element,
    /// The RTL `file:line` of `signal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For a word of RAM: `symbol+offset` or its address, in the concrete run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The instruction that brings the values together. It may have left the decoder by then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction: Option<Instruction>,
    /// The bits that meet, old ones first.
    pub values: Vec<Operand>,
    /// How much they give away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    /// Where the bits are few enough to list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distributions: Option<Distributions>,
}

/// One of the bits that meet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Operand {
    /// In the policy's label names.
    pub expression: String,
    /// Whether it is a value of the previous cycle.
    pub old: bool,
    /// The register or input that holds it, or else the gate that computes it.
    #[serde(flatten)]
    pub holder: Stop,
    /// The cycle in which it got there, if it was not there from the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
    /// The instruction that put it there, or that computes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction: Option<Instruction>,
    /// Some of the signals on its way from there to the cause's, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Stop>,
}

/// A signal that a value passes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// Its hierarchical name.
    pub signal: String,
    /// What drives it.
    pub element: Element,
}

/// The mutual information between uniform secrets and one probe on a cause's signal, given the publics.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Strength {
    /// Its size in bits.
    pub bits: f64,
    /// How it was obtained.
    pub accuracy: Accuracy,
}

/// The exact joint distribution of a witness's bits, under each of its two secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Distributions {
    /// The expression of each bit.
    pub bits: Vec<String>,
    /// Bit `i` of an index is the value of `bits[i]`.
    pub probabilities: [Vec<f64>; 2],
}
