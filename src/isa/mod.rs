//! What a machine instruction reads, writes and leads to. Knows no core and no policy.

mod riscv;
pub(crate) mod text;
pub(crate) mod thumb;

use crate::firmware::{Architecture, Firmware};

/// A set of registers by number, with the flags above them.
pub(crate) type Registers = u64;

pub(crate) const ZERO_AND_SIGN: Registers = 1 << 32;
pub(crate) const CARRY_AND_OVERFLOW: Registers = 1 << 33;
pub(crate) const FLAGS: Registers = ZERO_AND_SIGN | CARRY_AND_OVERFLOW;
pub(crate) const EVERYTHING: Registers = FLAGS | 0xffff_ffff;

/// The numbers of the registers in a set, without the flags.
pub(crate) fn numbers(registers: Registers) -> impl Iterator<Item = u8> {
    crate::base::bits::set_bits(registers & !FLAGS).map(|number| number as u8)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Flow {
    #[default]
    Next,
    Jump(u32),
    /// `None` is a call through a register.
    Call(Option<u32>),
    Return,
    /// A breakpoint or a wait, at which a run ends but a debugger may go on.
    Halt,
    /// A computed jump, or no instruction at all.
    Unknown,
}

/// A part of the core that keeps what it last handled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Load,
    Store,
    Multiplier,
    Divider,
}

/// A use of the stack pointer with a constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stack {
    Adjust(i32),
    Access {
        register: u8,
        offset: i32,
    },
    /// Another register gets an address in the stack.
    Address(i32),
}

/// The address of a load or a store.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Access {
    pub base: u8,
    /// A second register may add to it.
    pub offset: i32,
    /// Of each transfer, in bytes.
    pub width: u32,
}

/// A result that is a constant, or a step in making one.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Constant {
    Whole(u32),
    /// A register and a number.
    Sum(u8, i32),
    /// It replaces the upper half.
    Upper(u32),
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Effect {
    pub size: u32,
    pub reads: Registers,
    /// What it may write, and of that what it always replaces.
    pub writes: Registers,
    pub kills: Registers,
    pub flow: Flow,
    /// It may do nothing, and go on to the next instruction.
    pub is_conditional: bool,
    pub unit: Option<Unit>,
    pub stack: Option<Stack>,
    /// The address of the constant that it loads or names, relative to the program counter.
    pub literal: Option<u32>,
    pub access: Option<Access>,
    pub constant: Option<Constant>,
    /// It reads or writes floating-point registers, which the sets leave out.
    pub is_floating: bool,
    /// It is undefined, so nothing follows it.
    pub traps: bool,
}

impl Effect {
    pub fn unknown() -> Self {
        Self {
            size: 2,
            reads: EVERYTHING,
            writes: EVERYTHING,
            flow: Flow::Unknown,
            traps: true,
            ..Self::default()
        }
    }

    pub fn loads(&self) -> bool {
        self.unit == Some(Unit::Load)
    }

    pub fn stores(&self) -> bool {
        self.unit == Some(Unit::Store)
    }
}

/// The instruction at a run address. One in an IT block is decoded as if it stood alone.
pub(crate) fn effect(firmware: &Firmware, address: u32) -> Effect {
    match firmware.architecture {
        Architecture::Rv32 => riscv::effect(firmware, address),
        Architecture::Armv7m => thumb::effect_at(firmware, address),
    }
}

/// The registers that the calling convention gives a job.
pub(crate) struct Roles {
    pub stack: Registers,
    pub frame: Registers,
    pub link: Registers,
    pub arguments: Registers,
    /// What a function leaves as it was, the stack pointer included.
    pub preserved: Registers,
}

pub(crate) const fn roles(architecture: Architecture) -> Roles {
    match architecture {
        Architecture::Rv32 => Roles {
            stack: 1 << 2,
            frame: 1 << 8,
            link: 1 << 1,
            arguments: 0xff << 10,
            preserved: 0x0ffc_031c,
        },
        Architecture::Armv7m => {
            Roles { stack: 1 << 13, frame: 1 << 7, link: 1 << 14, arguments: 0xf, preserved: 0x2ff0 }
        }
    }
}
