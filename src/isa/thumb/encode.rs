//! Boot and call code for ARMv7-M, by the AAPCS.

use super::syntax::FIRST_SINGLE;
use crate::isa::sequences::{Call, RegisterWrites, Sequences, Stub};

const IP: u16 = 12;
const LR: u16 = 14;

const CPACR: u32 = 0xe000_ed88;
const FULL_ACCESS_TO_FPU: u32 = 0xf << 20;

const MOVW: u16 = 0xf240;
const MOVT: u16 = 0xf2c0;
const MOV_SP_IP: u16 = 0x46e5;
const BLX_IP: u16 = 0x47e0;
const STR_LR_AT_IP: [u16; 2] = [0xf8cc, 0xe000];
const DSB: [u16; 2] = [0xf3bf, 0x8f4f];
const ISB: [u16; 2] = [0xf3bf, 0x8f6f];
const WIDE_JUMP_TO_ITSELF: [u16; 2] = [0xf7ff, 0xbffe];

pub(in crate::isa) struct ThumbSequences;

/// Without a literal pool, whose load would replace what an earlier call left on the bus.
fn constant(register: u16, value: u32) -> [u16; 4] {
    let half = |opcode: u16, half: u16| {
        [opcode | (half >> 11 & 1) << 10 | half >> 12, (half >> 8 & 7) << 12 | register << 8 | half & 0xff]
    };
    let ([a, b], [c, d]) = (half(MOVW, value as u16), half(MOVT, (value >> 16) as u16));
    [a, b, c, d]
}

fn jump_back(halfwords: usize) -> u16 {
    0xe000 | (halfwords as u16 + 2).wrapping_neg() & 0x7ff
}

/// Arm's cores come out of reset with the floating-point registers switched off.
fn enable_fpu() -> Vec<u16> {
    [&constant(IP, CPACR)[..], &constant(LR, FULL_ACCESS_TO_FPU), &STR_LR_AT_IP, &DSB, &ISB].concat()
}

fn bytes(code: &[u16]) -> Vec<u8> {
    code.iter().flat_map(|halfword| halfword.to_le_bytes()).collect()
}

impl Sequences for ThumbSequences {
    /// In the SRAM region, so that the stack shares a bus with the data as it does on a chip.
    fn scratch_top(&self) -> u32 {
        0x3f00_0000
    }

    /// A vector table. The stub sets the stack pointer.
    fn reset_code(&self, stub: u32) -> Vec<u8> {
        [0, stub | 1].map(u32::to_le_bytes).concat()
    }

    fn stub(&self, call: &Call) -> Stub {
        let mut each_call = [&constant(IP, call.stack_pointer)[..], &[MOV_SP_IP]].concat();
        each_call.extend((0..).zip(call.arguments).flat_map(|(register, &value)| constant(register, value)));
        each_call.extend(constant(IP, call.target | 1));
        each_call.push(BLX_IP);
        Stub {
            again: bytes(&[jump_back(each_call.len())]),
            stay: bytes(&[jump_back(0)]),
            code: bytes(&[enable_fpu(), each_call].concat()),
        }
    }

    fn load_register(&self, register: usize, from: u32) -> Vec<u8> {
        let base = if register == usize::from(IP) { LR } else { IP };
        let load = match register.checked_sub(FIRST_SINGLE).map(|single| single as u16) {
            Some(single) => [0xed90 | (single & 1) << 6 | base, (single >> 1) << 12 | 0x0a00],
            None => [0xf8d0 | base, (register as u16) << 12],
        };
        let load_word_below = [0xf850 | base, base << 12 | 0x0c04];
        bytes(&[&enable_fpu()[..], &constant(base, from), &load, &load_word_below, &[jump_back(0)]].concat())
    }

    fn register_writes(&self, register: usize, from: u32) -> RegisterWrites {
        let word = |[first, second]: [u16; 2]| u32::from(second) << 16 | u32::from(first);
        let (register, [a, b, c, d]) = (register as u16, constant(IP, from));
        let load = |register: u16| [0xf8d0 | IP, register << 12];
        RegisterWrites {
            set_up: [[a, b], [c, d], load(LR)].map(word).to_vec(),
            load: word(load(register)),
            copy: word([0xea4f, register << 8 | LR]),
            clear: word([MOVW, register << 8]),
            nop: word([0xf3af, 0x8000]),
            jump_to_itself: word(WIDE_JUMP_TO_ITSELF),
        }
    }
}
