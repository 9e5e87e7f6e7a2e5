//! ARMv7-M, with the AAPCS.
//!
//! Control flow is decoded from the bits, since a run asks for it at each instruction. The operands of the several
//! hundred other encodings are read from Capstone's disassembly.

mod control;
mod encode;
mod operands;
mod syntax;
mod traps;

use super::abi::Abi;
use super::disassemble;
use super::effect::{Constant, Effect, Image};
pub(crate) use control::it_block;
pub(super) use control::{control, it_conditions};
pub(super) use encode::ThumbSequences;
use syntax::{ALIASES, FIRST_SINGLE, LR, SP};
pub(crate) use syntax::{NAMES, PC, constant, parts, register, registers};
pub(super) use traps::trap_cause;

pub(crate) const ABI: Abi = Abi {
    names: &NAMES,
    stack: 1 << SP,
    frame: 1 << 7,
    link: LR,
    arguments: 0xf,
    results: 3,
    preserved: 0x2ff0,
    general: 0x5fff,
    in_even_pairs: true,
};

pub(super) fn register_names() -> Vec<(String, usize)> {
    let core = (0..15).map(|number| (format!("r{number}"), number));
    let aliases = ALIASES.into_iter().chain(["sp", "lr"]).map(str::to_owned).zip(9..);
    core.chain(aliases).chain((0..32).map(|number| (format!("s{number}"), FIRST_SINGLE + number))).collect()
}

pub(super) fn decode(image: &impl Image, address: u32) -> Effect {
    let instruction = disassemble::thumb(image.bytes_from(address), address, address);
    let Some((instruction, bits)) = instruction.zip(image.bits_at(address)) else {
        return Effect::undefined();
    };
    let mut effect = operands::complete(control(bits, address), &instruction.text, address);
    if let Some(literal) = effect.literal {
        let value = if effect.loads() { image.word(literal) } else { Some(literal) };
        effect.constant = value.map(Constant::Whole);
    }
    effect
}
