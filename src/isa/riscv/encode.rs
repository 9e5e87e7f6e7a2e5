//! Boot and call code for RV32, by the ilp32 convention.

use super::encoding::{A0, BRANCH, GP, JAL, JALR, LOAD, LUI, OP, OP_IMM, RA, SP, STORE, TP, ZERO};
use crate::isa::sequences::{Call, RegisterWrites, Sequences, Stub};

const LOAD_WORD: u32 = 2 << 12 | LOAD;
const ADDI: u32 = OP_IMM;
/// Enough to empty a pipeline and its prefetch buffer.
const PADDING: [u32; 6] = [ADDI; 6];

pub(in crate::isa) struct Rv32Sequences;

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

impl Sequences for Rv32Sequences {
    fn scratch_top(&self) -> u32 {
        0x7f00_0000
    }

    fn reset_code(&self, stub: u32) -> Vec<u8> {
        bytes(&with_constant(JALR, RA, stub))
    }

    fn stub(&self, call: &Call) -> Stub {
        let settings = [(SP, call.stack_pointer)]
            .into_iter()
            .chain(call.global_pointer.map(|address| (GP, address)))
            .chain(call.thread_pointer.map(|address| (TP, address)));
        let settings = settings.chain((A0..).zip(call.arguments.iter().copied()));
        let mut code: Vec<u32> =
            settings.flat_map(|(register, value)| with_constant(ADDI, register, value)).collect();
        code.extend(with_constant(JALR, RA, call.target));
        Stub { again: bytes(&[jump(-4 * code.len() as i32)]), stay: bytes(&[jump(0)]), code: bytes(&code) }
    }

    fn load_register(&self, register: usize, from: u32) -> Vec<u8> {
        let load = with_constant(LOAD_WORD, register as u32, from);
        bytes(&[&load[..], &with_constant(LOAD_WORD, ZERO, 0), &PADDING, &[jump(0)]].concat())
    }

    fn busy_loop(&self, from: u32) -> Vec<u8> {
        let [load, store] = [LOAD_WORD, 2 << 12 | STORE].map(|access| A0 << 15 | access);
        let [taken, untaken] = [0, 1 << 12].map(|condition| 4 << 7 | condition | BRANCH);
        let [multiply, divide] =
            [3 << 12, 5 << 12].map(|function| 1 << 25 | A0 << 20 | A0 << 15 | function | OP);
        let two_compressed_nops = 0x0001_0001;
        let body = [load, store, taken, untaken, multiply, divide, two_compressed_nops];
        let mut code = [&with_constant(ADDI, A0, from)[..], &body].concat();
        code.push(jump(-4 * code.len() as i32));
        bytes(&code)
    }

    fn register_writes(&self, register: usize, from: u32) -> RegisterWrites {
        let destination = (register as u32) << 7;
        RegisterWrites {
            set_up: [with_constant(ADDI, A0, from), with_constant(LOAD_WORD, RA, from)].concat(),
            load: A0 << 15 | destination | LOAD_WORD,
            copy: RA << 15 | destination | ADDI,
            clear: destination | ADDI,
            nop: ADDI,
            jump_to_itself: jump(0),
        }
    }
}
