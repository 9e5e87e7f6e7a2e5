//! Boot and call code for ARMv7-M, by the AAPCS.

use super::isa::{ArgumentLayout, Call, Isa, PIPELINE_TEST, Park, ResolvedArgument, Stub, Transfer};

const IP: u16 = 12;
const LR: u16 = 14;
const ARGUMENT_REGISTERS: usize = 4;
/// The number of `s0`; those below are core registers.
const FIRST_SINGLE: usize = 32;
const ALIASES: [(&str, usize); 6] = [("sb", 9), ("sl", 10), ("fp", 11), ("ip", 12), ("sp", 13), ("lr", 14)];

const CPACR: u32 = 0xe000_ed88;
const FULL_ACCESS_TO_FPU: u32 = 0xf << 20;

const MOVW: u16 = 0xf240;
const MOVT: u16 = 0xf2c0;
const MOV_SP_IP: u16 = 0x46e5;
const BLX_IP: u16 = 0x47e0;
const STR_LR_AT_IP: [u16; 2] = [0xf8cc, 0xe000];
const DSB: [u16; 2] = [0xf3bf, 0x8f4f];
const ISB: [u16; 2] = [0xf3bf, 0x8f6f];
const SEMIHOSTING: u16 = 0xbeab;
const WFI: u16 = 0xbf30;
const WIDE_WFI: [u16; 2] = [0xf3af, 0x8003];
const WIDE_JUMP_TO_ITSELF: [u16; 2] = [0xf7ff, 0xbffe];

const SPECIAL_REGISTERS: &str = "of the special registers, only APSR, MSP and PRIMASK are modelled";
const DSP_EXTENSION: &str = "the core lacks this instruction; those of the DSP extension need cortex-m4";

pub(super) struct Thumb;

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

fn halfwords(bits: u32) -> [u16; 2] {
    [bits as u16, (bits >> 16) as u16]
}

impl Isa for Thumb {
    /// In the SRAM region, so that the stack shares a bus with the data as it does on a chip.
    fn scratch_top(&self) -> u32 {
        0x3f00_0000
    }

    /// A vector table. The stub sets the stack pointer.
    fn reset_code(&self, stub: u32) -> Vec<u8> {
        [0, stub | 1].map(u32::to_le_bytes).concat()
    }

    fn lay_out(&self, arguments: &[ResolvedArgument]) -> ArgumentLayout {
        ArgumentLayout::new(arguments, ARGUMENT_REGISTERS, true)
    }

    fn stub(&self, call: &Call) -> Stub {
        let mut each_call = [&constant(IP, call.stack_pointer)[..], &[MOV_SP_IP]].concat();
        each_call.extend((0..).zip(call.registers).flat_map(|(register, &value)| constant(register, value)));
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

    fn register_names(&self) -> Vec<(String, usize)> {
        let core = (0..15).map(|number| (format!("r{number}"), number));
        let singles = (0..32).map(|number| (format!("s{number}"), FIRST_SINGLE + number));
        core.chain(ALIASES.map(|(name, number)| (name.to_owned(), number))).chain(singles).collect()
    }

    fn pipeline_test(&self, from: u32) -> Vec<([u8; 4], bool)> {
        let (tested, [a, b, c, d]) = (PIPELINE_TEST as u16, constant(IP, from));
        let [load, load_other] = [tested, LR].map(|register| [0xf8d0 | IP, register << 12]);
        let (copy, clear, nop) = ([0xea4f, tested << 8 | LR], [MOVW, tested << 8], [0xf3af, 0x8000]);
        let set_up = [[a, b], [c, d], load_other].map(|code| (code, false));
        let writes = [
            (load, true),
            (clear, false),
            (copy, true),
            (clear, false),
            (load, true),
            (nop, true),
            (WIDE_JUMP_TO_ITSELF, true),
        ];
        let word = |[first, second]: [u16; 2]| (u32::from(second) << 16 | u32::from(first)).to_le_bytes();
        set_up.into_iter().chain(writes).map(|(code, holds)| (word(code), holds)).collect()
    }

    fn park(&self, address: u32, code_at: &dyn Fn(u32) -> u32) -> Option<Park> {
        match halfwords(code_at(address)) {
            [SEMIHOSTING, _] => Some(Park::Semihosting),
            [0xbe00..=0xbeff, _] => Some(Park::Breakpoint),
            [WFI, _] | WIDE_WFI => Some(Park::Wait),
            code => (code[0] == jump_back(0) || code == WIDE_JUMP_TO_ITSELF).then_some(Park::Loop),
        }
    }

    fn transfer(&self, bits: u32) -> Option<Transfer> {
        let [first, second] = halfwords(bits);
        let loads_pc = first & 0xff70 == 0xf850 && second >> 12 == 15;
        Some(match first {
            0xf000..=0xf7ff if second & 0xd000 == 0xd000 => Transfer::Call { length: 4 },
            _ if first & 0xff87 == 0x4780 => Transfer::Call { length: 2 },
            // `bx lr`, `mov pc, lr`, and the three forms of `pop`.
            0x4770 | 0x46f7 | 0xbd00..=0xbdff => Transfer::Return,
            0xe8bd if second >> 15 == 1 => Transfer::Return,
            0xf85d if loads_pc => Transfer::Return,
            // `bx`, `mov pc`, `ldr pc` and `ldm` with any other register.
            _ if loads_pc || [0x4700, 0x4687].contains(&(first & 0xff87)) => Transfer::Computed,
            _ if [0xe890, 0xe910].contains(&(first & 0xffd0)) && second >> 15 == 1 => Transfer::Computed,
            _ => return None,
        })
    }

    fn trap_cause(&self, bits: u32) -> Option<&'static str> {
        let [first, second] = halfwords(bits);
        let is_data_processing = second >> 15 == 0;
        Some(match first {
            0xec00..=0xefff | 0xfc00.. => {
                "floating-point arithmetic is not modelled, and only cortex-m4 has floating-point moves and loads"
            }
            0xde00..=0xdfff => "this instruction raises an exception, and exceptions are not modelled",
            0xf380..=0xf3ff if second >> 12 == 8 => SPECIAL_REGISTERS,
            0xb660..=0xb67f => SPECIAL_REGISTERS,
            0xfa00..=0xfbff | 0xeac0..=0xeacf => DSP_EXTENSION,
            0xf320..=0xf32f | 0xf3a0..=0xf3af if is_data_processing => DSP_EXTENSION,
            0x4700..=0x47ff => "the target's lowest bit is 0, so it is not Thumb code",
            0xb400..=0xb5ff | 0xbc00..=0xbdff | 0xc000..=0xcfff | 0xe800..=0xe9ff => {
                "the address is not aligned, or the loaded program counter's lowest bit is 0"
            }
            _ => return None,
        })
    }
}
