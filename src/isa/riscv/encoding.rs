//! Register numbers and opcodes.

pub(super) const ZERO: u32 = 0;
pub(super) const RA: u32 = 1;
pub(super) const SP: u32 = 2;
pub(super) const GP: u32 = 3;
pub(super) const TP: u32 = 4;
/// The alternate link register.
pub(super) const T0: u32 = 5;
pub(super) const FP: u32 = 8;
pub(super) const A0: u32 = 10;

pub(super) const LOAD: u32 = 0x03;
pub(super) const FENCE: u32 = 0x0f;
pub(super) const OP_IMM: u32 = 0x13;
pub(super) const AUIPC: u32 = 0x17;
pub(super) const STORE: u32 = 0x23;
pub(super) const OP: u32 = 0x33;
pub(super) const LUI: u32 = 0x37;
pub(super) const BRANCH: u32 = 0x63;
pub(super) const JALR: u32 = 0x67;
pub(super) const JAL: u32 = 0x6f;
pub(super) const SYSTEM: u32 = 0x73;
