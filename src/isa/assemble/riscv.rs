//! The forms of RV32IMC. Only a mnemonic with `c.` is compressed.

use super::{EncodingForm, OperandField, field};

const RD: OperandField = field(&[(0, 5, 7)]);
const RS1: OperandField = field(&[(0, 5, 15)]);
const RS2: OperandField = field(&[(0, 5, 20)]);
/// Without the sign bit.
const IMMEDIATE: OperandField = field(&[(0, 11, 20)]);
const STORE_OFFSET: OperandField = field(&[(0, 5, 7), (5, 6, 25)]);
const SHORT_RS2: OperandField = field(&[(0, 5, 2)]);
/// One of `x8` to `x15`.
const NARROW_HIGH: OperandField = OperandField { runs: &[(0, 3, 7)], implied: 8 };
const NARROW_LOW: OperandField = OperandField { runs: &[(0, 3, 2)], implied: 8 };

const THREE_REGISTERS: &[OperandField] = &[RD, RS1, RS2];
const WITH_IMMEDIATE: &[OperandField] = &[RD, RS1, IMMEDIATE];
const LOAD: &[OperandField] = &[RD, IMMEDIATE, RS1];
const STORE: &[OperandField] = &[RS2, STORE_OFFSET, RS1];
const SHORT_TRANSFER: &[OperandField] =
    &[NARROW_LOW, field(&[(2, 1, 6), (3, 3, 10), (6, 1, 5)]), NARROW_HIGH];

/// The jump is over one 32-bit instruction.
pub(super) const FIXED: &[(&str, u32)] = &[("nop", 0x13), ("ret", 0x8067), ("jal x0, 1f", 0x0080_006f)];

pub(super) const FORMS: &[EncodingForm] = &[
    ("add R, R, R", 0x0033, THREE_REGISTERS),
    ("sll R, R, R", 0x1033, THREE_REGISTERS),
    ("xor R, R, R", 0x4033, THREE_REGISTERS),
    ("and R, R, R", 0x7033, THREE_REGISTERS),
    ("mul R, R, R", 0x0200_0033, THREE_REGISTERS),
    ("mulhu R, R, R", 0x0200_3033, THREE_REGISTERS),
    ("divu R, R, R", 0x0200_5033, THREE_REGISTERS),
    ("addi R, R, N", 0x0013, WITH_IMMEDIATE),
    ("xori R, R, N", 0x4013, WITH_IMMEDIATE),
    ("slli R, R, N", 0x1013, THREE_REGISTERS),
    (".insn i N, N, R, R, N", 0, &[field(&[(0, 7, 0)]), field(&[(0, 3, 12)]), RD, RS1, IMMEDIATE]),
    ("lui R, N", 0x0037, &[RD, field(&[(0, 20, 12)])]),
    ("lw R, N(R)", 0x2003, LOAD),
    ("lbu R, N(R)", 0x4003, LOAD),
    ("lhu R, N(R)", 0x5003, LOAD),
    ("sb R, N(R)", 0x0023, STORE),
    ("sh R, N(R)", 0x1023, STORE),
    ("sw R, N(R)", 0x2023, STORE),
    ("c.xor R, R", 0x8c21, &[NARROW_HIGH, NARROW_LOW]),
    ("c.mv R, R", 0x8002, &[RD, SHORT_RS2]),
    ("c.li R, N", 0x4001, &[RD, SHORT_RS2]),
    ("c.lw R, N(R)", 0x4000, SHORT_TRANSFER),
    ("c.sw R, N(R)", 0xc000, SHORT_TRANSFER),
];
