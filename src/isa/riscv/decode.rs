//! What an instruction does, from its bits.

use super::BitManipulation;
use super::encoding::{AUIPC, BRANCH, FENCE, JAL, JALR, LOAD, LUI, OP, OP_IMM, RA, SP, STORE, SYSTEM, T0};
use crate::isa::effect::{
    Access, Constant, Effect, Flow, Registers, Stack, Standstill, Unit, gather, signed,
};

const ECALL: u32 = SYSTEM;
const EBREAK: u32 = 0x0010_0073;
const WFI: u32 = 0x1050_0073;
/// `slli zero, zero, 31` and `srai zero, zero, 7`, around an `ebreak`.
const SEMIHOSTING: [Option<u32>; 2] = [Some(0x01f0_1013), Some(0x4070_5013)];

fn set(registers: &[u32]) -> Registers {
    registers.iter().fold(0, |set, register| set | 1 << register) & !1
}

fn computes(rd: u32, sources: &[u32]) -> Effect {
    Effect { reads: set(sources), writes: set(&[rd]), kills: set(&[rd]), ..Effect::default() }
}

fn adds(rd: u32, rs: u32, constant: i32) -> Effect {
    let stack =
        (rs == SP).then_some(if rd == SP { Stack::Adjust(constant) } else { Stack::Address(constant) });
    let constant = if rs == 0 { Constant::Whole(constant as u32) } else { Constant::Sum(rs as u8, constant) };
    Effect { stack, constant: Some(constant), ..computes(rd, &[rs]) }
}

fn sets(rd: u32, constant: u32) -> Effect {
    Effect { constant: Some(Constant::Whole(constant)), ..computes(rd, &[]) }
}

fn transfers(unit: Unit, register: u32, base: u32, offset: i32, width: u32) -> Effect {
    let effect =
        if unit == Unit::Load { computes(register, &[base]) } else { computes(0, &[register, base]) };
    let stack = (base == SP).then_some(Stack::Access { register: register as u8, offset });
    Effect { unit: Some(unit), stack, access: Some(Access { base: base as u8, offset, width }), ..effect }
}

fn branches(sources: &[u32], target: u32) -> Effect {
    Effect { flow: Flow::Jump(target), is_conditional: true, ..computes(0, sources) }
}

fn jumps(rd: u32, rs: u32, target: Option<u32>) -> Effect {
    let flow = match (rd, target) {
        (0, Some(target)) => Flow::Jump(target),
        (0, None) if rs == RA => Flow::Return,
        (0, None) => Flow::Unknown,
        _ => Flow::Call(target),
    };
    Effect { flow, may_return: flow == Flow::Unknown && rs == T0, ..computes(rd, &[rs]) }
}

/// `code_at` gives the bits at any address, since a call and a semihosting call span several instructions.
pub(in crate::isa) fn decode(address: u32, code_at: impl Fn(u32) -> Option<u32>) -> Effect {
    let decoded = code_at(address).and_then(|bits| match bits & 3 {
        3 => Some(Effect { size: 4, ..wide(bits, address, &code_at) }),
        _ => compressed(bits & 0xffff, address).map(|effect| Effect { size: 2, ..effect }),
    });
    let effect = decoded.unwrap_or_else(Effect::undefined);
    let is_loop = effect.flow == Flow::Jump(address) && !effect.is_conditional;
    Effect { standstill: effect.standstill.or(is_loop.then_some(Standstill::Loop)), ..effect }
}

fn wide(bits: u32, address: u32, code_at: impl Fn(u32) -> Option<u32>) -> Effect {
    let [rd, rs1, rs2] = [7, 15, 20].map(|at| bits >> at & 31);
    let (function, constant) = (bits >> 12 & 7, bits as i32 >> 20);
    let relative = |fields: &[_], width| address.wrapping_add_signed(signed(gather(bits, fields), width));
    if let Some(operation) = BitManipulation::decode(bits) {
        // Ibex keeps the first step's result in the multiplier's register, so a multiplication clears it.
        let unit = operation.has_two_steps().then_some(Unit::Multiplier);
        let reads = operation.sources().fold(0, |all, source| all | set(&[source]));
        return Effect { unit, reads, ..computes(rd, &[]) };
    }
    match bits & 0x7f {
        LUI => sets(rd, bits & !0xfff),
        AUIPC => sets(rd, address.wrapping_add(bits & !0xfff)),
        OP_IMM if function == 0 => adds(rd, rs1, constant),
        OP_IMM => computes(rd, &[rs1]),
        OP => {
            let unit =
                (bits >> 25 == 1).then_some(if function < 4 { Unit::Multiplier } else { Unit::Divider });
            Effect { unit, ..computes(rd, &[rs1, rs2]) }
        }
        LOAD => transfers(Unit::Load, rd, rs1, constant, 1 << (function & 3)),
        STORE => transfers(Unit::Store, rs2, rs1, constant & !31 | rd as i32, 1 << (function & 3)),
        BRANCH => branches(&[rs1, rs2], relative(&[(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)], 13)),
        JAL => jumps(rd, 0, Some(relative(&[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)], 21))),
        JALR => {
            let previous = address.wrapping_sub(4);
            let upper = code_at(previous).filter(|upper| upper & 0xfff == rs1 << 7 | AUIPC);
            jumps(
                rd,
                rs1,
                upper.map(|upper| previous.wrapping_add(upper & !0xfff).wrapping_add_signed(constant)),
            )
        }
        FENCE => Effect::default(),
        _ if bits == EBREAK => {
            let neighbours = [-4, 4].map(|step| code_at(address.wrapping_add_signed(step)));
            Effect::halt(if neighbours == SEMIHOSTING {
                Standstill::Semihosting
            } else {
                Standstill::Breakpoint
            })
        }
        _ if bits == WFI => Effect::halt(Standstill::Wait),
        _ if bits == ECALL => Effect { flow: Flow::Call(None), ..Effect::default() },
        SYSTEM if function != 0 => computes(rd, &[if function < 4 { rs1 } else { 0 }]),
        _ => Effect::undefined(),
    }
}

fn compressed(bits: u32, address: u32) -> Option<Effect> {
    let (rd, rs2) = (bits >> 7 & 31, bits >> 2 & 31);
    let (high, low) = (8 + (rd & 7), 8 + (rs2 & 7));
    let number = |fields: &[_]| gather(bits, fields) as i32;
    let relative = |fields: &[_], width| address.wrapping_add_signed(signed(gather(bits, fields), width));
    let far = [(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)];
    let word_offset = [(6, 1, 2), (10, 3, 3), (5, 1, 6)];
    let small = signed(gather(bits, &[(2, 5, 0), (12, 1, 5)]), 6);
    let links = bits >> 12 & 1;
    Some(match (bits & 3, bits >> 13) {
        (0, 0) if bits != 0 => adds(low, SP, number(&[(6, 1, 2), (5, 1, 3), (11, 2, 4), (7, 4, 6)])),
        (0, 2) => transfers(Unit::Load, low, high, number(&word_offset), 4),
        (0, 6) => transfers(Unit::Store, low, high, number(&word_offset), 4),
        (1, 0) => adds(rd, rd, small),
        (1, 1) => jumps(RA, 0, Some(relative(&far, 12))),
        (1, 3) if rd == SP => {
            adds(SP, SP, signed(gather(bits, &[(6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)]), 10))
        }
        (1, 2) => sets(rd, small as u32),
        (1, 3) => sets(rd, (small << 12) as u32),
        (1, 4) => computes(high, &[high, if bits >> 10 & 3 == 3 { low } else { 0 }]),
        (1, 5) => jumps(0, 0, Some(relative(&far, 12))),
        (1, _) => branches(&[high], relative(&[(3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)], 9)),
        (2, 0) => computes(rd, &[rd]),
        (2, 2) => transfers(Unit::Load, rd, SP, number(&[(4, 3, 2), (12, 1, 5), (2, 2, 6)]), 4),
        (2, 4) if rs2 == 0 && rd == 0 => (links == 1).then(|| Effect::halt(Standstill::Breakpoint))?,
        (2, 4) if rs2 == 0 => jumps(links * RA, rd, None),
        (2, 4) if links == 0 => adds(rd, rs2, 0),
        (2, 4) => computes(rd, &[rd, rs2]),
        (2, 6) => transfers(Unit::Store, rs2, SP, number(&[(9, 4, 2), (7, 2, 6)]), 4),
        _ => return None,
    })
}
