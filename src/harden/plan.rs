//! A set of additions to the source, each with the leak that it closes.

use std::collections::BTreeMap;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Addition {
    pub site: usize,
    pub remedy: Remedy,
}

/// The leak that an addition closes.
#[derive(Debug, Clone)]
pub(super) struct Reason {
    pub text: String,
    /// How many instructions of the source had run when it showed.
    pub progress: usize,
}

pub(super) type Plan = BTreeMap<Addition, Reason>;
