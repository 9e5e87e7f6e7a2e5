//! Why a RISC-V core traps at an instruction: mostly, the extension that it belongs to.

use super::encoding::{OP, OP_IMM, SYSTEM};

macro_rules! lacks {
    ($extension:literal) => {
        concat!(
            "this instruction belongs to ",
            $extension,
            ", which the core lacks; leave that out of -march"
        )
    };
}

const FLOATING_POINT: &str = lacks!("a floating-point extension (F, D or Zfh)");
const BIT_MANIPULATION: &str =
    lacks!("a bit-manipulation extension (Zba, Zbb, Zbc, Zbs, Zbk or a draft such as Zbe)");
const CRYPTOGRAPHY: &str = lacks!("a scalar cryptography extension (Zkn or Zks)");
const VECTOR: &str = lacks!("the vector extension (V)");

pub(in crate::isa) fn trap_cause(bits: u32) -> Option<&'static str> {
    let (function, upper) = (bits >> 12 & 7, bits >> 25);
    if bits & 3 != 3 {
        return match (bits & 3, bits >> 13 & 7) {
            (0 | 2, 1 | 3 | 7) | (0, 5) => Some(FLOATING_POINT),
            (2, 5) => Some(lacks!("the extension Zcmp, Zcmt or D")),
            (0, 4) => Some(lacks!("the extension Zcb")),
            (1, 4) if bits >> 10 & 7 == 7 => Some(lacks!("the extension Zcb")),
            _ => None,
        };
    }
    Some(match bits & 0x7f {
        0x07 | 0x27 if (1..=4).contains(&function) => FLOATING_POINT,
        0x43 | 0x47 | 0x4b | 0x4f | 0x53 => FLOATING_POINT,
        0x07 | 0x27 | 0x57 => VECTOR,
        0x2f => lacks!("the atomic extension (A)"),
        0x0b | 0x2b | 0x5b | 0x7b => lacks!("a vendor's own extension"),
        OP if upper == 1 => lacks!("the multiplication extension (M)"),
        OP if upper == 7 && [5, 7].contains(&function) => lacks!("the extension Zicond"),
        OP if upper == 0 || upper == 0x20 && [0, 5].contains(&function) => return None,
        OP if function == 0 => CRYPTOGRAPHY,
        OP_IMM if function == 1 && upper == 8 => CRYPTOGRAPHY,
        OP => BIT_MANIPULATION,
        OP_IMM if function == 1 && upper != 0 || function == 5 && upper & !0x20 != 0 => BIT_MANIPULATION,
        SYSTEM if bits == SYSTEM => "this is a system call, and exceptions are not modelled",
        SYSTEM if function != 0 && (1..=3).contains(&(bits >> 20)) => FLOATING_POINT,
        SYSTEM if function != 0 => {
            "the core lacks this control and status register, or does not allow this access"
        }
        _ => return None,
    })
}
