//! RV32IMC and bit manipulation, with the ilp32 calling convention.

mod bit_manipulation;
mod decode;
mod encode;
mod encoding;
mod traps;

use super::abi::Abi;
pub(super) use bit_manipulation::BitManipulation;
pub(super) use decode::decode;
pub(super) use encode::Rv32Sequences;
use encoding::{A0, FP, RA, SP};
pub(super) use traps::trap_cause;

pub(crate) const ABI: Abi = Abi {
    names: &[
        "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
        "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    ],
    stack: 1 << SP,
    frame: 1 << FP,
    link: 1 << RA,
    arguments: 0xff << A0,
    results: 3 << A0,
    preserved: 0x0ffc_031c,
    general: 0xffff_fffa,
    in_even_pairs: false,
};

pub(super) fn register_names() -> Vec<(String, usize)> {
    let names = |number: usize| [(ABI.names[number].to_owned(), number), (format!("x{number}"), number)];
    (1..32).flat_map(names).chain([("fp".to_owned(), FP as usize)]).collect()
}
