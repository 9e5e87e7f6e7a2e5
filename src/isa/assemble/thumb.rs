//! The forms of Thumb-2. A 32-bit instruction is written with its first halfword on top, as in Arm's manual.

use super::{EncodingForm, OperandField, field};

const RN: OperandField = field(&[(0, 4, 16)]);
const RT: OperandField = field(&[(0, 4, 12)]);
const RD: OperandField = field(&[(0, 4, 8)]);
const RM: OperandField = field(&[(0, 4, 0)]);
const BYTE: OperandField = field(&[(0, 8, 0)]);
const HALFWORD: OperandField = field(&[(0, 8, 0), (8, 3, 12), (11, 1, 26), (12, 4, 16)]);
/// One of `r0` to `r7`, by its position.
const LOW_0: OperandField = field(&[(0, 3, 0)]);
const LOW_3: OperandField = field(&[(0, 3, 3)]);
const LOW_6: OperandField = field(&[(0, 3, 6)]);

const THREE_REGISTERS: &[OperandField] = &[RD, RN, RM];
const TRANSFER: &[OperandField] = &[RT, RN, field(&[(0, 12, 0)])];
const DOUBLE_TRANSFER: &[OperandField] = &[RT, RD, RN, field(&[(2, 8, 0)])];
const SHORT_TRANSFER: &[OperandField] = &[LOW_0, LOW_3, field(&[(2, 5, 6)])];

pub(super) const FIXED: &[(&str, u32)] = &[
    ("nop", 0xbf00),
    ("nop.w", 0xf3af_8000),
    ("it eq", 0xbf08),
    // Over one 32-bit instruction. Clang would widen a branch to `. + 6`.
    ("b.n 1f", 0xe001),
    ("bx lr", 0x4770),
    ("push.w {r4-r11}", 0xe92d_0ff0),
    ("pop.w {r4-r11}", 0xe8bd_0ff0),
    ("ldm.w r0, {r1, r2}", 0xe890_0006),
    ("stm.w r0, {r1, r2}", 0xe880_0006),
];

pub(super) const FORMS: &[EncodingForm] = &[
    ("and.w R, R, R", 0xea00_0000, THREE_REGISTERS),
    ("eor.w R, R, R", 0xea80_0000, THREE_REGISTERS),
    ("eoreq.w R, R, R", 0xea80_0000, THREE_REGISTERS),
    ("add.w R, R, R", 0xeb00_0000, THREE_REGISTERS),
    ("lsl.w R, R, R", 0xfa00_f000, THREE_REGISTERS),
    ("uadd8 R, R, R", 0xfa80_f040, THREE_REGISTERS),
    ("mul R, R, R", 0xfb00_f000, THREE_REGISTERS),
    ("udiv R, R, R", 0xfbb0_f0f0, THREE_REGISTERS),
    ("eor.w R, R, R, ror #N", 0xea80_0030, &[RD, RN, RM, field(&[(0, 2, 6), (2, 3, 12)])]),
    ("mla R, R, R, R", 0xfb00_0000, &[RD, RN, RM, RT]),
    ("umull R, R, R, R", 0xfba0_0000, &[RT, RD, RN, RM]),
    ("cmp.w R, R", 0xebb0_0f00, &[RN, RM]),
    ("mov.w R, R", 0xea4f_0000, &[RD, RM]),
    ("mov.w R, #N", 0xf04f_0000, &[RD, BYTE]),
    ("eor.w R, R, #N", 0xf080_0000, &[RD, RN, BYTE]),
    ("add.w R, R, #N", 0xf100_0000, &[RD, RN, BYTE]),
    ("movw R, #N", 0xf240_0000, &[RD, HALFWORD]),
    ("movt R, #N", 0xf2c0_0000, &[RD, HALFWORD]),
    ("ldr.w R, [R, #N]", 0xf8d0_0000, TRANSFER),
    ("ldrh.w R, [R, #N]", 0xf8b0_0000, TRANSFER),
    ("ldrb.w R, [R, #N]", 0xf890_0000, TRANSFER),
    ("str.w R, [R, #N]", 0xf8c0_0000, TRANSFER),
    ("strh.w R, [R, #N]", 0xf8a0_0000, TRANSFER),
    ("strb.w R, [R, #N]", 0xf880_0000, TRANSFER),
    ("ldrd R, R, [R, #N]", 0xe9d0_0000, DOUBLE_TRANSFER),
    ("strd R, R, [R, #N]", 0xe9c0_0000, DOUBLE_TRANSFER),
    // From a core register to a floating-point one.
    ("vmov R, R", 0xee00_0a10, &[field(&[(0, 1, 7), (1, 4, 16)]), RT]),
    ("eors.n R, R", 0x4040, &[LOW_0, LOW_3]),
    ("mov.n R, R", 0x4600, &[field(&[(0, 3, 0), (3, 1, 7)]), field(&[(0, 4, 3)])]),
    ("movs.n R, #N", 0x2000, &[field(&[(0, 3, 8)]), BYTE]),
    ("adds.n R, R, #N", 0x1c00, &[LOW_0, LOW_3, LOW_6]),
    ("ldr.n R, [R, #N]", 0x6800, SHORT_TRANSFER),
    ("str.n R, [R, #N]", 0x6000, SHORT_TRANSFER),
];
