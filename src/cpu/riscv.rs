//! Boot and call code for RV32, by the ilp32 convention.

use super::isa::{ArgumentLayout, Call, Isa, PIPELINE_TEST, Park, ResolvedArgument, Stub, Transfer};

pub(crate) const NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6",
    "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
];
const ZERO: u32 = 0;
const RA: u32 = 1;
const SP: u32 = 2;
const GP: u32 = 3;
const TP: u32 = 4;
/// The second register for return addresses.
const T0: u32 = 5;
const FP: usize = 8;
const A0: u32 = 10;
const ARGUMENT_REGISTERS: usize = 8;

const LOAD_WORD: u32 = 0x2003;
const ADDI: u32 = 0x13;
const LUI: u32 = 0x37;
const JALR: u32 = 0x67;
const JAL: u32 = 0x6f;
const EBREAK: u32 = 0x0010_0073;
/// `slli zero, zero, 31` and `srai zero, zero, 7`, around an `ebreak`.
const SEMIHOSTING: [u32; 2] = [0x01f0_1013, 0x4070_5013];
const WFI: u32 = 0x1050_0073;
const COMPRESSED_EBREAK: u32 = 0x9002;
const COMPRESSED_JUMP_TO_ITSELF: u32 = 0xa001;
/// Enough to empty a pipeline and its prefetch buffer.
const PADDING: [u32; 6] = [ADDI; 6];

pub(super) struct Rv32;

/// `opcode rd, value(rd)`, after putting the upper bits of `value` into `rd`.
fn with_constant(opcode: u32, rd: u32, value: u32) -> [u32; 2] {
    [value.wrapping_add(0x800) & !0xfff | rd << 7 | LUI, value << 20 | rd << 15 | rd << 7 | opcode]
}

fn jump(offset: i32) -> u32 {
    let offset = offset as u32;
    (offset >> 20 & 1) << 31
        | (offset >> 1 & 0x3ff) << 21
        | (offset >> 11 & 1) << 20
        | offset & 0xf_f000
        | JAL
}

fn bytes(code: &[u32]) -> Vec<u8> {
    code.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Isa for Rv32 {
    fn scratch_top(&self) -> u32 {
        0x7f00_0000
    }

    fn reset_code(&self, stub: u32) -> Vec<u8> {
        bytes(&with_constant(JALR, RA, stub))
    }

    fn lay_out(&self, arguments: &[ResolvedArgument]) -> ArgumentLayout {
        ArgumentLayout::new(arguments, ARGUMENT_REGISTERS, false)
    }

    fn stub(&self, call: &Call) -> Stub {
        let global_pointer =
            call.firmware.symbol("__global_pointer$").ok().map(|symbol| (GP, symbol.address));
        let settings = [(SP, call.stack_pointer)]
            .into_iter()
            .chain(global_pointer)
            .chain(call.thread_pointer.map(|address| (TP, address)));
        let settings = settings.chain((A0..).zip(call.registers.iter().copied()));
        let mut code: Vec<u32> =
            settings.flat_map(|(register, value)| with_constant(ADDI, register, value)).collect();
        code.extend(with_constant(JALR, RA, call.target));
        Stub { again: bytes(&[jump(-4 * code.len() as i32)]), stay: bytes(&[jump(0)]), code: bytes(&code) }
    }

    fn load_register(&self, register: usize, from: u32) -> Vec<u8> {
        let load = with_constant(LOAD_WORD, register as u32, from);
        bytes(&[&load[..], &with_constant(LOAD_WORD, ZERO, 0), &PADDING, &[jump(0)]].concat())
    }

    fn register_names(&self) -> Vec<(String, usize)> {
        let names =
            (1..32).flat_map(|number| [(NAMES[number].to_owned(), number), (format!("x{number}"), number)]);
        names.chain([("fp".to_owned(), FP)]).collect()
    }

    fn pipeline_test(&self, from: u32) -> Vec<([u8; 4], bool)> {
        let tested = PIPELINE_TEST as u32;
        let (load, copy, clear) =
            (A0 << 15 | tested << 7 | LOAD_WORD, RA << 15 | tested << 7 | ADDI, tested << 7 | ADDI);
        let set_up = [with_constant(ADDI, A0, from), with_constant(LOAD_WORD, RA, from)].concat();
        let writes = [
            (load, true),
            (clear, false),
            (copy, true),
            (clear, false),
            (load, true),
            (ADDI, true),
            (jump(0), true),
        ];
        set_up
            .into_iter()
            .map(|word| (word, false))
            .chain(writes)
            .map(|(word, holds)| (word.to_le_bytes(), holds))
            .collect()
    }

    fn park(&self, address: u32, code_at: &dyn Fn(u32) -> u32) -> Option<Park> {
        let bits = code_at(address);
        match if bits & 3 == 3 { bits } else { bits & 0xffff } {
            EBREAK if [-4, 4].map(|step| code_at(address.wrapping_add_signed(step))) == SEMIHOSTING => {
                Some(Park::Semihosting)
            }
            EBREAK | COMPRESSED_EBREAK => Some(Park::Breakpoint),
            WFI => Some(Park::Wait),
            JAL | COMPRESSED_JUMP_TO_ITSELF => Some(Park::Loop),
            _ => None,
        }
    }

    fn transfer(&self, bits: u32) -> Option<Transfer> {
        let through =
            |register| if [RA, T0].contains(&register) { Transfer::Return } else { Transfer::Computed };
        let named = bits >> 7 & 31;
        match (bits & 0x7f, bits & 0xf07f) {
            (JAL | JALR, _) if named != 0 => Some(Transfer::Call { length: 4 }),
            (JALR, _) => Some(through(bits >> 15 & 31)),
            (_, 0x9002) if named != 0 => Some(Transfer::Call { length: 2 }),
            (_, 0x8002) if named != 0 => Some(through(named)),
            _ => (bits & 0xe003 == 0x2001).then_some(Transfer::Call { length: 2 }),
        }
    }
}
