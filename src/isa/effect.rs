//! What a machine instruction reads, writes and leads to.

/// Memory that holds code and its constants.
pub(crate) trait Image {
    /// The bytes from `address` on; none where there is nothing.
    fn bytes_from(&self, address: u32) -> &[u8];

    fn word(&self, address: u32) -> Option<u32> {
        self.bytes_from(address).first_chunk().map(|&bytes| u32::from_le_bytes(bytes))
    }

    /// The word at `address`, or the halfword with which the image ends.
    fn bits_at(&self, address: u32) -> Option<u32> {
        let halfword =
            || self.bytes_from(address).first_chunk().map(|&bytes| u16::from_le_bytes(bytes).into());
        self.word(address).or_else(halfword)
    }
}

/// Joins fields, each given by its lowest bit, its width and its place in the number.
pub(super) fn gather(bits: u32, fields: &[(u32, u32, u32)]) -> u32 {
    fields.iter().fold(0, |number, (from, width, to)| number | (bits >> from & ((1 << width) - 1)) << to)
}

/// Extends the sign of the lowest `width` bits.
pub(super) fn signed(number: u32, width: u32) -> i32 {
    (number << (32 - width)) as i32 >> (32 - width)
}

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

/// An instruction that a core does not get past by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standstill {
    Loop,
    Wait,
    Breakpoint,
    /// A breakpoint that asks a debugger for a service.
    Semihosting,
}

impl std::fmt::Display for Standstill {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Self::Loop => "a jump to itself",
            Self::Wait => "a wait for an interrupt",
            Self::Breakpoint => "a breakpoint",
            Self::Semihosting => "a semihosting call",
        })
    }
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
    /// A computed jump whose target comes from the stack or from the alternate link register.
    pub may_return: bool,
    pub standstill: Option<Standstill>,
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
    pub(super) fn undefined() -> Self {
        Self {
            size: 2,
            reads: EVERYTHING,
            writes: EVERYTHING,
            flow: Flow::Unknown,
            traps: true,
            ..Self::default()
        }
    }

    pub(super) fn halt(standstill: Standstill) -> Self {
        Self { flow: Flow::Halt, standstill: Some(standstill), ..Self::default() }
    }

    pub(super) fn jump(from: u32, to: u32) -> Self {
        Self { flow: Flow::Jump(to), standstill: (from == to).then_some(Standstill::Loop), ..Self::default() }
    }

    /// The same under one of Arm's conditions, such as `eq`.
    pub fn under(self, condition: &str) -> Self {
        let tested = if ["eq", "ne", "mi", "pl"].contains(&condition) { ZERO_AND_SIGN } else { FLAGS };
        Self { is_conditional: true, reads: self.reads | tested, ..self }
    }

    pub fn is_computed_jump(&self) -> bool {
        self.flow == Flow::Unknown && !self.traps
    }

    pub fn loads(&self) -> bool {
        self.unit == Some(Unit::Load)
    }

    pub fn stores(&self) -> bool {
        self.unit == Some(Unit::Store)
    }
}
