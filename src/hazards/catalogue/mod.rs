//! The questions that are put to a core: where an instruction set can hold a share, and what may be put between two.
//!
//! A catalogue belongs to an architecture and knows no core. It says what to try, never what leaks.
//!
//! Code is a list of statements with `;` between them, in which `$` starts a placeholder:
//!
//! | Placeholder | Stands for |
//! | --- | --- |
//! | `$s`, `$t`, `$d` | The share's register, and two more that only this share uses |
//! | `$n`, `$n8`, `$entry` | The number of `$s`, that times 8, and that plus `$table` |
//! | `$in`, `$out` | The offsets of the share's word, and of a word that only it is stored to |
//! | `$a`, `$an` | In the code for B, the register of A and its number |
//! | `$base`, `$odd` | Registers with the address of the buffer, and with that plus 1 |
//! | `$p`, `$z`, `$spare` | Registers: one with a public value, one for unwanted results, and one that nothing else uses |
//! | `$public`, `$table` | The offsets of a public word, and of 256 public bytes |
//!
//! A register file that is a tree of multiplexers shows the registers between two addresses. So that this hazard does not
//! hide all others, the registers of A are 1 modulo 4, those of B are 2, and the common ones and all offsets are 0.
//! The [swept](JointUse::swept) patterns then try other registers.

mod riscv;
mod thumb;

use crate::isa::Architecture;
use crate::isa::text::names;

pub(super) fn mentions(code: &str, placeholder: &str) -> bool {
    names(code).any(|name| name == placeholder)
}

/// Where a share is when the checked code begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    /// In `$s`.
    Register,
    /// It is the XOR of `$s` and `$t`, so that it first exists as a result.
    Halves,
    /// In the word at `$in`.
    Word,
    /// Its low byte has been added to the buffer's address in `$s`.
    Address,
}

/// One way in which an instruction meets a share.
pub(super) struct ShareSite {
    /// The same on each architecture that has such a place.
    pub id: &'static str,
    /// What the share is, up to the name of the instruction.
    pub role: &'static str,
    pub instruction: &'static str,
    pub holding: Holding,
    pub code: &'static str,
}

const fn site(
    id: &'static str,
    role: &'static str,
    instruction: &'static str,
    holding: Holding,
    code: &'static str,
) -> ShareSite {
    ShareSite { id, role, instruction, holding, code }
}

const FIRST: &str = "the first operand of";
const SECOND: &str = "the second operand of";
const RESULT: &str = "the result of";
const LOADED: &str = "loaded by";
const STORED: &str = "stored by";
const ADDRESS: &str = "in the address of";
const NAMED: &str = "in a register whose number is in the immediate of";
const STALE: &str = "the old content of a register that was just overwritten and is read by";
const REPLACED: &str = "in a register that is overwritten by";

/// Where B lies in memory, relative to A.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Apart,
    Adjacent,
    /// Both have 16 bits, and lie apart.
    Narrow,
    /// B is the upper half of A's word.
    OneWord,
}

/// One instruction that meets both shares. Its placeholders are those of B.
pub(super) struct JointUse {
    pub id: &'static str,
    /// A sentence without its full stop.
    pub description: &'static str,
    pub holdings: [Holding; 2],
    pub packing: Packing,
    pub code: &'static str,
    /// The instruction is there to handle both, so nothing that is put before it can help.
    pub needs_both: bool,
    /// It is tried with each pair of [`Catalogue::swept_registers`].
    pub swept: bool,
}

const fn joint(id: &'static str, description: &'static str, holdings: [Holding; 2]) -> JointUse {
    JointUse { id, description, holdings, packing: Packing::Apart, code: "", needs_both: false, swept: false }
}

const IN_REGISTERS: [Holding; 2] = [Holding::Register; 2];
const IN_WORDS: [Holding; 2] = [Holding::Word; 2];
const REGISTER_AND_WORD: [Holding; 2] = [Holding::Register, Holding::Word];
const WORD_AND_REGISTER: [Holding; 2] = [Holding::Word, Holding::Register];

// Each architecture gives these its code.
const RESTING_OP1: JointUse =
    joint("resting_op1", "A rests in a register while B is read as a first operand", IN_REGISTERS).swept();
const RESTING_OP2: JointUse =
    joint("resting_op2", "A rests in a register while B is read as a second operand", IN_REGISTERS).swept();
const RESTING_WRITE: JointUse =
    joint("resting_write", "A rests in a register while B is loaded into another", REGISTER_AND_WORD).swept();
const RESTING_BOTH: JointUse =
    joint("resting_both", "A and B rest in registers while a third one is read", IN_REGISTERS).swept();
const OVERWRITE_BY_RESULT: JointUse =
    joint("overwrite_by_result", "B is computed into the register that holds A", IN_REGISTERS);
const OVERWRITE_BY_LOAD: JointUse =
    joint("overwrite_by_load", "B is loaded into the register that holds A", REGISTER_AND_WORD);
const OVERWRITE_WORD: JointUse =
    joint("overwrite_word", "B is stored over the word that holds A", WORD_AND_REGISTER);
const STORE_BESIDE: JointUse =
    joint("store_beside", "B is stored into the other half of the word that holds A", WORD_AND_REGISTER)
        .packed(Packing::Narrow);
const LOAD_NEXT_WORD: JointUse =
    joint("load_next_word", "B is loaded from the word after A's", IN_WORDS).packed(Packing::Adjacent);
const NAMED_BESIDE: JointUse = joint(
    "named_beside",
    "B is the operand of an instruction whose immediate is the number of A's register",
    IN_REGISTERS,
);
const BOTH_OPERANDS: JointUse =
    joint("both_operands", "A and B are the two operands of an instruction", IN_REGISTERS).needing_both();
const ADDRESS_AND_DATA: JointUse = joint(
    "address_and_data",
    "B is stored at an address that depends on A",
    [Holding::Address, Holding::Register],
)
.needing_both();
const LOAD_BESIDE: JointUse =
    joint("load_beside", "B is loaded from a word whose other half holds A", IN_WORDS)
        .packed(Packing::OneWord)
        .needing_both();
const SLICED_XOR: JointUse = joint(
    "sliced_xor",
    "A and B are the halves of a register that is the operand of an XOR",
    WORD_AND_REGISTER,
)
.packed(Packing::OneWord)
.needing_both();
const SLICED_STORE: JointUse =
    joint("sliced_store", "A and B are the halves of a register that is stored", WORD_AND_REGISTER)
        .packed(Packing::OneWord)
        .needing_both();

impl JointUse {
    const fn by(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    const fn packed(self, packing: Packing) -> Self {
        Self { packing, ..self }
    }

    const fn needing_both(self) -> Self {
        Self { needs_both: true, ..self }
    }

    const fn swept(self) -> Self {
        Self { swept: true, ..self }
    }
}

/// A public instruction that may be put between two shares.
pub(super) struct Flush {
    pub id: &'static str,
    /// With its article.
    pub description: &'static str,
    pub code: &'static str,
}

const fn flush(id: &'static str, description: &'static str, code: &'static str) -> Flush {
    Flush { id, description, code }
}

/// The positions in [`Catalogue::flushes`] of the two that distances are measured with, and of the load.
pub(super) const NOP: usize = 0;
pub(super) const ALU: usize = 1;
pub(super) const LOAD: usize = 2;

pub(super) struct Catalogue {
    pub architecture: Architecture,
    /// Where the code is put.
    pub origin: u32,
    pub register_prefix: char,
    /// `$s`, `$t` and `$d` of A and of B.
    pub share_registers: [[u8; 3]; 2],
    /// `$base`, `$odd`, `$p` and `$z`.
    pub common_registers: [u8; 4],
    /// None of the common ones. `$spare` is the last that is free.
    pub swept_registers: &'static [u8],
    pub sites: &'static [ShareSite],
    pub joint_uses: &'static [JointUse],
    pub flushes: &'static [Flush],
    /// Saves what the calling convention preserves, and sets `$base` and `$p`.
    pub enter: &'static str,
    pub leave: &'static str,
    pub set_odd: &'static str,
    pub load: &'static str,
    pub load_address: &'static str,
    /// Of `$s`.
    pub clear: &'static str,
    /// Of the word at `$in`.
    pub wipe: &'static str,
    /// Does nothing, in 32 bits.
    pub padding: &'static str,
    /// What a file of assembly begins with.
    pub directives: &'static str,
    /// The directives before and after a statement that starts so.
    pub wrappers: &'static [(&'static str, &'static str, &'static str)],
}

impl Catalogue {
    pub fn of(architecture: Architecture) -> &'static Self {
        match architecture {
            Architecture::Rv32 => &riscv::CATALOGUE,
            Architecture::Armv7m => &thumb::CATALOGUE,
        }
    }
}
