//! What hardening must know of an instruction set: its calling convention, and how to write each remedy.

use crate::firmware::{Architecture, Firmware};
use crate::isa::{Effect, Registers};

pub(super) struct Convention {
    pub comment: char,
    pub names: &'static [&'static str],
    /// The registers that may hold labelled data.
    pub general: Registers,
    pub arguments: Registers,
    /// The registers of a result, its low word first.
    pub results: [u8; 2],
    /// What a function leaves as it was, the stack pointer included.
    pub preserved: Registers,
    /// Whether registers can meet inside the register file, so that live ones may have to leave it.
    pub spills: bool,
}

/// What an addition does. Those at one instruction are written in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Remedy {
    /// Like `Settle`, but ahead of the others.
    Pause,
    /// A live register is saved on the stack first, and reloaded before its next use.
    Clear(u8),
    Multiplier,
    Divider,
    WriteBus,
    ReadBus,
    /// The read bus on which constants come from the code memory.
    CodeBus,
    Flags,
    /// Puts public values on the read ports and into the operand latches. Counts from 0.
    Settle(u8),
    /// Stores a public value where the instruction is about to store.
    Wipe,
    /// The same for the slots in which the instruction's results are saved.
    WipeSlot,
    /// Moves the address of a load out of the register that it loads.
    Reroute,
    /// Writes a transfer of several words as single ones.
    Split,
}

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
    fn convention(&self) -> &'static Convention;

    /// If this instruction makes the following ones conditional, the condition of each.
    fn conditions(&self, firmware: &Firmware, address: u32) -> Vec<&'static str>;

    /// Whether other code measures from a label on this very instruction, so that nothing may come between.
    fn is_anchor(&self, context: &Context) -> bool;

    /// Single instructions that do the same as this one; none if it moves one word at most.
    fn split(&self, context: &Context) -> Vec<TransferWord>;

    /// `None` where the remedy does not apply or would change a live value.
    fn code(&self, remedy: Remedy, context: &Context) -> Option<RemedyCode>;

    /// How many bytes this branch or reference spans at most, as it was written.
    fn reach(&self, context: &Context) -> Option<u32>;

    /// The same instruction with a longer reach. It may define the label `skip`.
    fn far(&self, context: &Context, target: &str, skip: &str) -> Option<Vec<String>>;
}

pub(super) fn dialect(architecture: Architecture) -> &'static dyn Dialect {
    match architecture {
        Architecture::Rv32 => &super::riscv::Rv32Dialect,
        Architecture::Armv7m => &super::thumb::ThumbDialect,
    }
}
