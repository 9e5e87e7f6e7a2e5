//! What an RV32IMC instruction does, from its bits.

use super::{Access, Constant, Effect, Flow, Registers, Stack, Unit};
use crate::firmware::Firmware;

const RA: u32 = 1;
const SP: u32 = 2;
const AUIPC: u32 = 0x17;
const ECALL: u32 = 0x73;
const EBREAK: u32 = 0x0010_0073;
const WFI: u32 = 0x1050_0073;

fn set(registers: &[u32]) -> Registers {
    registers.iter().fold(0, |set, register| set | 1 << register) & !1
}

/// Joins fields, each given by its lowest bit, its width and its place in the number.
fn gather(bits: u32, fields: &[(u32, u32, u32)]) -> u32 {
    fields.iter().fold(0, |number, (from, width, to)| number | (bits >> from & ((1 << width) - 1)) << to)
}

fn signed(number: u32, width: u32) -> i32 {
    (number << (32 - width)) as i32 >> (32 - width)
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
    Effect { flow, ..computes(rd, &[rs]) }
}

pub(super) fn effect(firmware: &Firmware, address: u32) -> Effect {
    let decoded = match firmware.bytes_from(address) {
        [low, high, ..] if low & 3 != 3 => {
            compressed(u16::from_le_bytes([*low, *high]).into(), address).map(|it| Effect { size: 2, ..it })
        }
        _ => firmware.word(address).map(|bits| Effect { size: 4, ..wide(firmware, bits, address) }),
    };
    decoded.unwrap_or_else(Effect::unknown)
}

fn wide(firmware: &Firmware, bits: u32, address: u32) -> Effect {
    let [rd, rs1, rs2] = [7, 15, 20].map(|at| bits >> at & 31);
    let (function, constant) = (bits >> 12 & 7, bits as i32 >> 20);
    let relative = |fields: &[_], width| address.wrapping_add_signed(signed(gather(bits, fields), width));
    match bits & 0x7f {
        0x37 => sets(rd, bits & !0xfff),
        AUIPC => sets(rd, address.wrapping_add(bits & !0xfff)),
        0x13 if function == 0 => adds(rd, rs1, constant),
        0x13 => computes(rd, &[rs1]),
        0x33 => {
            let unit =
                (bits >> 25 == 1).then_some(if function < 4 { Unit::Multiplier } else { Unit::Divider });
            Effect { unit, ..computes(rd, &[rs1, rs2]) }
        }
        0x03 => transfers(Unit::Load, rd, rs1, constant, 1 << (function & 3)),
        0x23 => transfers(Unit::Store, rs2, rs1, constant & !31 | rd as i32, 1 << (function & 3)),
        0x63 => branches(&[rs1, rs2], relative(&[(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)], 13)),
        0x6f => jumps(rd, 0, Some(relative(&[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)], 21))),
        0x67 => {
            let previous = address.wrapping_sub(4);
            let upper = firmware.word(previous).filter(|upper| upper & 0xfff == rs1 << 7 | AUIPC);
            jumps(
                rd,
                rs1,
                upper.map(|upper| previous.wrapping_add(upper & !0xfff).wrapping_add_signed(constant)),
            )
        }
        0x0f => Effect::default(),
        _ if bits == EBREAK || bits == WFI => Effect { flow: Flow::Halt, ..Effect::default() },
        _ if bits == ECALL => Effect { flow: Flow::Call(None), ..Effect::default() },
        ECALL if function != 0 => computes(rd, &[if function < 4 { rs1 } else { 0 }]),
        _ => Effect::unknown(),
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
        (2, 4) if rs2 == 0 && rd == 0 => Effect { flow: Flow::Halt, ..Effect::default() },
        (2, 4) if rs2 == 0 => jumps(links * RA, rd, None),
        (2, 4) if links == 0 => adds(rd, rs2, 0),
        (2, 4) => computes(rd, &[rd, rs2]),
        (2, 6) => transfers(Unit::Store, rs2, SP, number(&[(9, 4, 2), (7, 2, 6)]), 4),
        _ => return None,
    })
}
