//! What hardening must know of an assembly language: how to write each remedy and each longer branch.

use super::plan::Remedy;
use crate::isa::{Effect, Registers};

/// The place of a remedy.
pub(super) struct Context<'a> {
    /// The instruction as it was written, and as it disassembles.
    pub source: &'a str,
    pub canonical: &'a str,
    pub effect: &'a Effect,
    /// In an IT block, the condition.
    pub condition: Option<&'static str>,
    pub live: Registers,
    /// The registers that never held labelled data here.
    pub public: Registers,
    /// An offset from the stack pointer at which the program keeps nothing.
    pub scratch: i32,
}

/// The lines of a remedy. Only one that rewrites the instruction has any but `before`.
#[derive(Default)]
pub(super) struct RemedyCode {
    pub before: Vec<String>,
    pub instead: Option<String>,
    pub after: Vec<String>,
}

/// One word of a transfer of several.
pub(super) struct TransferWord {
    pub text: String,
    pub writes: Registers,
}

pub(super) trait Dialect: Sync {
    /// What starts a comment that runs to the end of the line.
    fn comment(&self) -> char;

    /// Whether registers can meet inside the register file, so that live ones may have to leave it.
    fn spills(&self) -> bool;

    /// Whether other code measures from a label on this very instruction, so that nothing may come between.
    fn is_anchor(&self, context: &Context) -> bool;

    /// Whether the registers, flags and memory that this disassembly names are all that it touches.
    fn is_ordinary(&self, canonical: &str) -> bool;

    /// Whether it transfers one value, at a register plus a constant.
    fn has_plain_address(&self, canonical: &str) -> bool;

    /// Single instructions that do the same as this one; none if it moves one word at most.
    fn split(&self, context: &Context) -> Vec<TransferWord>;

    /// `None` where the remedy does not apply or would change a live value.
    fn code(&self, remedy: Remedy, context: &Context) -> Option<RemedyCode>;

    /// How many bytes this branch or reference spans at most, as it was written.
    fn reach(&self, context: &Context) -> Option<u32>;

    /// The same instruction with a longer reach. It may define the label `skip`.
    fn far(&self, context: &Context, target: &str, skip: &str) -> Option<Vec<String>>;
}
