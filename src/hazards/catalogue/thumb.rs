//! The catalogue of ARMv7-M, with one instruction each of the DSP extension and the floating-point unit.

use super::Holding::{Address, Halves, Register, Word};
use super::*;

pub(super) static CATALOGUE: Catalogue = Catalogue {
    architecture: Architecture::Armv7m,
    origin: 0x0800_0000,
    register_prefix: 'r',
    share_registers: [[1, 5, 9], [2, 6, 10]],
    common_registers: [0, 12, 4, 8],
    swept_registers: &[1, 2, 3, 5, 6, 9, 10, 11, 7],
    sites: &[
        site("xor_op1", FIRST, "eor.w", Register, "eor.w $t, $s, $p"),
        site("xor16_op1", FIRST, "eors.n", Register, "eors.n $s, $p"),
        site("add_op1", FIRST, "add.w", Register, "add.w $t, $s, $p"),
        site("mul_op1", FIRST, "mul", Register, "mul $t, $s, $p"),
        site("mul_long_op1", FIRST, "umull", Register, "umull $t, $d, $s, $p"),
        site("div_op1", FIRST, "udiv", Register, "udiv $t, $s, $p"),
        site("simd_op1", FIRST, "uadd8", Register, "uadd8 $t, $s, $p"),
        site(
            "skipped_op1",
            FIRST,
            "an instruction that is jumped over",
            Register,
            "b.n 1f; eor.w $z, $s, $p; 1:",
        ),
        site(
            "unmet_op1",
            FIRST,
            "an instruction whose condition fails",
            Register,
            "it eq; eoreq.w $z, $s, $p",
        ),
        site("xor_op2", SECOND, "eor.w", Register, "eor.w $t, $p, $s"),
        site("mov16_op2", SECOND, "mov.n", Register, "mov.n $t, $s"),
        site("rotated_op2", SECOND, "eor.w with ror", Register, "eor.w $t, $p, $s, ror #8"),
        site("shift_op2", SECOND, "lsl.w", Register, "lsl.w $t, $p, $s"),
        site("mul_op2", SECOND, "mul", Register, "mul $t, $p, $s"),
        site("float_op2", SECOND, "vmov", Register, "vmov s$n, $s"),
        site("accumulator", "the accumulator of", "mla", Register, "mla $t, $p, $p, $s"),
        site("xor_result", RESULT, "eor.w", Halves, "eor.w $d, $s, $t"),
        site("load", LOADED, "ldr.w", Word, "ldr.w $s, [$base, #$in]"),
        site("load16", LOADED, "ldr.n", Word, "ldr.n $s, [$base, #$in]"),
        site("load_byte", LOADED, "ldrb.w", Word, "ldrb.w $s, [$base, #$in]"),
        site("load_misaligned", LOADED, "a misaligned ldr.w", Word, "ldr.w $s, [$odd, #$in]"),
        site("store", STORED, "str.w", Register, "str.w $s, [$base, #$out]"),
        site("store16", STORED, "str.n", Register, "str.n $s, [$base, #$out]"),
        site("store_byte", STORED, "strb.w", Register, "strb.w $s, [$base, #$out]"),
        site("address", ADDRESS, "ldrb.w", Address, "ldrb.w $z, [$s, #$table]"),
        site("immediate", NAMED, "eor.w (bits 3:0)", Register, "eor.w $z, $p, #$n"),
        site("immediate16", NAMED, "movs.n (bits 2:0)", Register, "movs.n $t, #$n"),
        site("immediate_upper", NAMED, "movs.n (bits 5:3)", Register, "movs.n $t, #$n8"),
        site("immediate_short", NAMED, "adds.n (bits 2:0)", Register, "adds.n $t, $p, #$n"),
        site("immediate_offset", NAMED, "ldrb.w (bits 3:0)", Register, "ldrb.w $z, [$base, #$entry]"),
        site("stale", STALE, "eor.w", Register, "mov.w $s, #0; eor.w $z, $s, $p"),
        site("replaced", REPLACED, "mov.w", Register, "mov.w $s, #0"),
    ],
    joint_uses: &[
        RESTING_OP1.by("eor.w $z, $s, $p"),
        RESTING_OP2.by("eor.w $z, $p, $s"),
        RESTING_WRITE.by("ldr.w $s, [$base, #$in]"),
        RESTING_BOTH.by("eor.w $z, $spare, $spare"),
        OVERWRITE_BY_RESULT.by("eor.w $a, $s, $p"),
        OVERWRITE_BY_LOAD.by("ldr.w $a, [$base, #$in]"),
        OVERWRITE_WORD.by("str.w $s, [$base, #0]"),
        STORE_BESIDE.by("strh.w $s, [$base, #2]"),
        LOAD_NEXT_WORD.by("ldr.w $s, [$base, #4]"),
        NAMED_BESIDE.by("eor.w $t, $s, #$an"),
        BOTH_OPERANDS.by("and.w $t, $a, $s"),
        ADDRESS_AND_DATA.by("strb.w $s, [$a, #$table]"),
        LOAD_BESIDE.by("ldrh.w $s, [$base, #2]"),
        SLICED_XOR.by("eor.w $t, $s, $p"),
        SLICED_STORE.by("str.w $s, [$base, #$out]"),
        joint("load_double", "One ldrd loads A and B", IN_WORDS)
            .packed(Packing::Adjacent)
            .needing_both()
            .by("ldrd $a, $s, [$base, #0]"),
        joint("load_multiple", "One ldm loads A and B", IN_WORDS)
            .packed(Packing::Adjacent)
            .needing_both()
            .by("ldm.w $base, {$a, $s}"),
        joint("store_double", "One strd stores A and B", IN_REGISTERS)
            .needing_both()
            .by("strd $a, $s, [$base, #$out]"),
        joint("store_multiple", "One stm stores A and B", IN_REGISTERS)
            .needing_both()
            .by("stm.w $base, {$a, $s}"),
    ],
    flushes: &[
        flush("nop", "a nop", "nop"),
        flush("alu", "an ALU instruction", "and.w $p, $p, $p"),
        flush("load", "a load", "ldr.w $z, [$base, #$public]"),
        flush("store", "a store", "str.w $p, [$base, #$public]"),
        flush("cmp", "a comparison", "cmp.w $p, $base"),
        flush("misaligned", "a misaligned load", "ldr.w $z, [$odd, #$public]"),
        flush("simd", "a packed addition", "uadd8 $z, $p, $p"),
        flush("vmov", "a move to the floating-point unit", "vmov s0, $p"),
        flush("mla", "a multiplication", "mla $z, $p, $p, $p"),
        flush("div", "a division", "udiv $z, $p, $p"),
    ],
    // The comparison makes the condition `eq` fail.
    enter: "push.w {r4-r11}; movw $p, #30465; movt $p, #40503; cmp.w $p, $base",
    leave: "pop.w {r4-r11}; bx lr",
    set_odd: "add.w $odd, $base, #1",
    load: "ldr.w $s, [$base, #$in]",
    load_address: "ldrb.w $s, [$base, #$in]; add.w $s, $s, $base",
    clear: "mov.w $s, #0",
    wipe: "str.w $p, [$base, #$in]",
    padding: "nop.w",
    directives: ".syntax unified; .thumb",
    wrappers: &[("vmov", ".fpu fpv4-sp-d16", "")],
};
