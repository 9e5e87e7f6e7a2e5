//! An instruction of the firmware, and where it stands in the source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An instruction of the firmware.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Instruction {
    /// In hex, such as `0x10048`.
    pub pc: String,
    /// Its disassembly.
    #[serde(rename = "instruction")]
    pub text: String,
    /// The function that holds it, which may be inlined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// `file:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The calls that `function` was inlined at, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined_at: Vec<Frame>,
}

impl Instruction {
    /// `None` if a stored report is damaged.
    pub(crate) fn address(&self) -> Option<u32> {
        u32::from_str_radix(self.pc.trim_start_matches("0x"), 16).ok()
    }
}

/// The place of a call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// The caller.
    pub function: Option<String>,
    /// `file:line`.
    pub source: Option<String>,
}
