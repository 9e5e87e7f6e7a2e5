//! The little that aleak must know of an instruction set: how to call a function, and how a program ends.

use crate::firmware::{Architecture, Firmware};

/// The register that [`Isa::pipeline_test`] writes.
pub(super) const PIPELINE_TEST: usize = 6;

/// One argument, with its pointer resolved.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ResolvedArgument {
    Word(u32),
    DoubleWord(u64),
}

/// Arguments as the calling convention lays them out.
#[derive(Default)]
pub(crate) struct ArgumentLayout {
    pub registers: Vec<u32>,
    /// From the stack pointer upwards.
    pub stack: Vec<u32>,
}

impl ArgumentLayout {
    /// A double word is aligned on the stack, and with `in_even_pairs` among the registers too.
    pub(super) fn new(arguments: &[ResolvedArgument], registers: usize, in_even_pairs: bool) -> Self {
        let mut words = Vec::new();
        for &argument in arguments {
            match argument {
                ResolvedArgument::Word(word) => words.push(word),
                ResolvedArgument::DoubleWord(pair) => {
                    if in_even_pairs || words.len() > registers {
                        words.resize(words.len().next_multiple_of(2), 0);
                    }
                    words.extend([pair as u32, (pair >> 32) as u32]);
                }
            }
        }
        let stack = words.split_off(words.len().min(registers));
        Self { registers: words, stack }
    }
}

pub(crate) struct Call<'a> {
    pub firmware: &'a Firmware,
    pub target: u32,
    pub stack_pointer: u32,
    pub thread_pointer: Option<u32>,
    pub registers: &'a [u32],
}

/// Code that calls the target. Its register writes finish before the target is fetched.
#[derive(Clone)]
pub(crate) struct Stub {
    /// The call returns to the end of this, which is word-aligned.
    pub code: Vec<u8>,
    /// What goes there to call again, and what goes there to stay.
    pub again: Vec<u8>,
    pub stay: Vec<u8>,
}

/// An instruction that a core does not get past by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Park {
    Loop,
    Wait,
    Breakpoint,
    /// A breakpoint that asks a debugger for a service.
    Semihosting,
}

impl std::fmt::Display for Park {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Self::Loop => "a jump to itself",
            Self::Wait => "a wait for an interrupt",
            Self::Breakpoint => "a breakpoint",
            Self::Semihosting => "a semihosting call",
        })
    }
}

/// An instruction that may change which call is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Call {
        length: u32,
    },
    Return,
    /// A jump through another register than that of the return address.
    Computed,
}

pub(crate) trait Isa: Sync {
    /// Where stub, buffers and stack go if the firmware leaves that free; else they go lower.
    fn scratch_top(&self) -> u32;

    /// What lies at the reset address to lead the core to `stub`.
    fn reset_code(&self, stub: u32) -> Vec<u8>;

    fn lay_out(&self, arguments: &[ResolvedArgument]) -> ArgumentLayout;

    fn stub(&self, call: &Call) -> Stub;

    /// Code that loads the word at `from` into a register, leaves no other copy in the core, and then stays.
    fn load_register(&self, register: usize, from: u32) -> Vec<u8>;

    /// Lower-case names, each with its register's number.
    fn register_names(&self) -> Vec<(String, usize)>;

    /// Code in which the register [`PIPELINE_TEST`] gets the word at `from` and loses it again, by each kind of write.
    /// Each instruction has four bytes, and comes with whether the register holds the word after it.
    fn pipeline_test(&self, from: u32) -> Vec<([u8; 4], bool)>;

    /// `code_at` gives four bytes from any address.
    fn park(&self, address: u32, code_at: &dyn Fn(u32) -> u32) -> Option<Park>;

    /// Of the instruction in the low end of `bits`.
    fn transfer(&self, bits: u32) -> Option<Transfer>;

    /// Why a core is likely to trap at that instruction.
    fn trap_cause(&self, _bits: u32) -> Option<&'static str> {
        None
    }
}

pub(crate) fn isa(architecture: Architecture) -> &'static dyn Isa {
    match architecture {
        Architecture::Rv32 => &super::riscv::Rv32,
        Architecture::Armv7m => &super::thumb::Thumb,
    }
}
