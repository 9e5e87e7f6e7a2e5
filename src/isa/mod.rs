//! The instruction sets: one decoder, one calling convention and a few code sequences for each.
//!
//! It works on bytes and addresses, and knows no file format, core or policy.

mod abi;
mod assemble;
mod disassemble;
mod effect;
pub(crate) mod riscv;
mod sequences;
pub(crate) mod text;
pub(crate) mod thumb;

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use serde::Deserialize;

pub(crate) use abi::{Abi, ResolvedArgument};
pub(crate) use disassemble::Disassembly;
pub(crate) use effect::{
    Constant, EVERYTHING, Effect, FLAGS, Flow, Image, Registers, Stack, Standstill, Unit, numbers,
};
pub(crate) use sequences::{Call, Sequences, Stub};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Architecture {
    Rv32,
    Armv7m,
}

impl Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Rv32 => "RV32",
            Self::Armv7m => "Armv7-M",
        })
    }
}

/// What an architecture says about addresses.
pub(crate) struct AddressMap {
    pub peripherals: &'static [RangeInclusive<u32>],
    /// The parts of them in which each word stands for one bit of another address.
    pub aliases: &'static [RangeInclusive<u32>],
}

impl Architecture {
    pub fn address_map(self) -> &'static AddressMap {
        match self {
            Self::Rv32 => &AddressMap { peripherals: &[], aliases: &[] },
            Self::Armv7m => {
                const {
                    &AddressMap {
                        peripherals: &[0x4000_0000..=0x5fff_ffff, 0xe000_0000..=0xffff_ffff],
                        aliases: &[0x4200_0000..=0x43ff_ffff],
                    }
                }
            }
        }
    }

    pub fn abi(self) -> &'static Abi {
        match self {
            Self::Rv32 => &riscv::ABI,
            Self::Armv7m => &thumb::ABI,
        }
    }

    pub fn sequences(self) -> &'static dyn Sequences {
        match self {
            Self::Rv32 => &riscv::Rv32Sequences,
            Self::Armv7m => &thumb::ThumbSequences,
        }
    }

    /// The lower-case names that a policy may give a register, each with its number.
    pub fn register_names(self) -> Vec<(String, usize)> {
        match self {
            Self::Rv32 => riscv::register_names(),
            Self::Armv7m => thumb::register_names(),
        }
    }

    /// The size and the control flow of the instruction at `address`, whose operands may be left out. This is cheap
    /// enough for each instruction of a run. `code_at` gives four bytes from any address.
    pub fn control(self, address: u32, code_at: impl Fn(u32) -> u32) -> Effect {
        match self {
            Self::Rv32 => riscv::decode(address, |at| Some(code_at(at))),
            Self::Armv7m => thumb::control(code_at(address), address),
        }
    }

    /// The whole effect. An instruction in an IT block is decoded as if it stood alone.
    pub fn effect(self, image: &impl Image, address: u32) -> Effect {
        let effect = match self {
            Self::Rv32 => riscv::decode(address, |at| image.bits_at(at)),
            Self::Armv7m => thumb::decode(image, address),
        };
        if image.bytes_from(address).len() < effect.size as usize { Effect::undefined() } else { effect }
    }

    /// The instruction at `address`. Reading from an earlier `start` gives it the condition of an IT block there.
    pub fn disassemble(self, image: &impl Image, start: u32, address: u32) -> Option<Disassembly> {
        match self {
            Self::Rv32 => disassemble::riscv(image.bytes_from(address), address),
            Self::Armv7m => disassemble::thumb(image.bytes_from(start), start, address),
        }
    }

    /// Whether release 0.1.0 showed this word as a number, which the ids of its findings depend on.
    pub fn was_undecoded(self, word: u32) -> bool {
        self == Self::Rv32 && riscv::BitManipulation::decode(word).is_some()
    }

    /// If the instruction at `address` makes the following ones conditional, the condition of each.
    pub fn conditions(self, image: &impl Image, address: u32) -> Vec<&'static str> {
        let bits = image.bits_at(address).filter(|_| self == Self::Armv7m);
        bits.into_iter().flat_map(|bits| thumb::it_conditions(bits as u16)).collect()
    }

    /// Why a core is likely to trap at the instruction in the low end of `bits`.
    pub fn trap_cause(self, bits: u32) -> Option<&'static str> {
        match self {
            Self::Rv32 => riscv::trap_cause(bits),
            Self::Armv7m => thumb::trap_cause(bits),
        }
    }
}
