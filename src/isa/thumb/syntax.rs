//! Registers, conditions and constants as Thumb assembly spells them.

use crate::isa::effect::Registers;
use crate::isa::text::{names, operands, split_name};

pub(crate) const NAMES: [&str; 16] =
    ["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc"];
pub(super) const CONDITIONS: [&str; 15] =
    ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al"];
pub(super) const SP: u8 = 13;
pub(super) const LR: Registers = 1 << 14;
pub(crate) const PC: Registers = 1 << 15;
/// Other names of `r9` to `r12`.
pub(super) const ALIASES: [&str; 4] = ["sb", "sl", "fp", "ip"];
/// The number of `s0`; those below are core registers.
pub(super) const FIRST_SINGLE: usize = 32;

pub(crate) fn register(name: &str) -> Option<u8> {
    let alias = ALIASES.iter().position(|alias| *alias == name).map(|at| at + 9);
    NAMES.iter().position(|known| *known == name).or(alias).map(|number| number as u8)
}

pub(crate) fn registers(text: &str) -> Registers {
    names(text).filter_map(register).fold(0, |set, number| set | 1 << number)
}

/// The last constant in `text`, such as `#-0x10`.
pub(crate) fn constant(text: &str) -> Option<i64> {
    let (_, number) = text.rsplit_once('#')?;
    let digits = names(number).next()?;
    let size = digits.strip_prefix("0x").map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16)).ok()?;
    Some(if number.starts_with('-') { -size } else { size })
}

/// The mnemonic without a width, and the operands.
pub(crate) fn parts(text: &str) -> (&str, Vec<&str>) {
    let (name, rest) = split_name(text);
    (name.trim_end_matches(".w").trim_end_matches(".n"), operands(rest))
}
