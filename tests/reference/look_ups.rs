//! `aleak` against the oracle on table look-ups: those that only counting decides, so that its memo of answers is used,
//! and those in a masked table that begins at any byte.

use fastrand::Rng;

use crate::circuit::Role;
use crate::common::for_each_seed;
use crate::core::{CORES, Core};
use crate::firmware::{Firmware, Input};
use crate::renaming::fault;
use crate::setting::{Model, Setting};

const TABLES: usize = 3;
/// Where the tables begin, behind a blank and the two shares.
const FIRST_TABLE: usize = 16;

/// With `table[a0] ^ a1`, a secret is hidden exactly if `table[i] ^ i` is a permutation.
fn table(rng: &mut Rng, hides: bool) -> String {
    let mut images: Vec<usize> = (0..16).collect();
    rng.shuffle(&mut images);
    if !hides {
        images[0] = images[1];
    }
    let entries: Vec<String> =
        images.iter().enumerate().map(|(index, image)| (index ^ image).to_string()).collect();
    format!(".byte {}", entries.join(", "))
}

/// Each table is indexed by each share in turn, so one question is asked twice, between others of its structure.
fn random_firmware(rng: &mut Rng) -> Firmware {
    let core = Core::named(CORES[rng.usize(..CORES.len())]);
    let (begin, step, end) = match core.is_arm() {
        true => (
            ".syntax unified; .thumb; .text; .globl body; .thumb_func; body: ldr r0, =words",
            "ldr r1, [r0, #FIRST]; orr r1, r1, r0; ldrb r1, [r1, #TABLE]; ldr r3, [r0]; ldr r2, [r0, #SECOND]
            eor r1, r1, r2; mov r2, #0; ldr r3, [r0]; nop; nop; nop; mov r1, #0",
            "bx lr; .ltorg",
        ),
        false => (
            ".text; .globl body; body: la a0, words",
            "lw a1, FIRST(a0); or a1, a1, a0; lbu a1, TABLE(a1); lw a3, 0(a0); lw a2, SECOND(a0)
            xor a1, a1, a2; li a2, 0; lw a3, 0(a0); nop; nop; nop; li a1, 0",
            "ret",
        ),
    };
    let mut lines = vec![begin.to_owned()];
    for [first, second] in [[4, 8], [8, 4]] {
        for table in 0..TABLES {
            let numbers = [("FIRST", first), ("SECOND", second), ("TABLE", FIRST_TABLE + 16 * table)];
            lines.push(
                numbers
                    .iter()
                    .fold(step.to_owned(), |text, (word, number)| text.replace(word, &number.to_string())),
            );
        }
    }
    lines.push(format!("{end}\n.data; .balign 256; words: .zero {FIRST_TABLE}; .size words, {FIRST_TABLE}"));
    lines.extend((0..TABLES).map(|number| table(rng, number != 1)));
    let inputs = vec![Input::new(Role::Secret, "words+4 words+8", 0..4)];
    Firmware { core, function: "body", lines: lines.into_iter().map(|line| (line, false)).collect(), inputs }
}

#[test]
fn remembered_answers_are_right() {
    let mut remembered = 0;
    for_each_seed(3, |rng| {
        let (setting, firmware) =
            (Setting { model: Model::Value, ..Setting::random(rng) }, random_firmware(rng));
        let (report, expected) = firmware.verify_and_judge(setting);
        assert_eq!(fault(&report, &expected), None, "{}\nexpected {expected:?}\n{report}", firmware.source());
        assert_eq!(report.unknown_cycles(), [0usize; 0], "{report}");
        remembered += report.json["stats"]["remembered_with_tables"].as_u64().unwrap_or(0);
    });
    assert!(remembered > 0, "no proof came from the memo");
}

/// Eight entries of two bits are masked into a table, by masked loads or by masked stores, and looked up. The bytes around
/// it hold a share, a mask or a constant. The words are a blank, the two shares, and the masks of the index and the entries.
fn unaligned_table(rng: &mut Rng) -> Firmware {
    let (core, start, stride) =
        (Core::named(CORES[rng.usize(..CORES.len())]), 44 + rng.usize(1..4), rng.usize(1..=2));
    let (start, shift) = (start.next_multiple_of(stride), stride - 1);
    let [begin, beside, gathered, scattered, look_up, end] = match core.is_arm() {
        true => [
            ".syntax unified; .thumb; .text; .globl body; .thumb_func; body: ldr r0, =words; ldr r2, [r0, #12]; ldr r3, [r0, #16]",
            "ldr r1, [r0, #FROM]; strb r1, [r0, #TO]; mov r1, #0; ldr r1, [r0]; str r1, [r0]",
            "eor r1, r2, #ENTRY; orr r1, r1, r0; ldrb r1, [r1, #32]; eor r1, r1, r3; strb r1, [r0, #TO]",
            "ldrb r1, [r0, #FROM]; eor r1, r1, r3; eor ip, r2, #ENTRY; orr ip, r0, ip, lsl #SHIFT; strb r1, [ip, #TABLE]",
            "ldr r1, [r0, #4]; eor r1, r1, r2; mov r2, #0; mov r3, #0; mov ip, #0; ldr r3, [r0]; ldr r2, [r0, #8]; eor r1, r1, r2
            mov r2, #0; ldr r3, [r0]; orr r1, r0, r1, lsl #SHIFT; ldrb r1, [r1, #TABLE]; nop; nop; nop",
            "bx lr; .ltorg",
        ],
        false => [
            ".text; .globl body; body: la a0, words; lw a2, 12(a0); lw a3, 16(a0)",
            "lw a1, FROM(a0); sb a1, TO(a0); li a1, 0; lw a1, 0(a0); sw a1, 0(a0)",
            "xori a1, a2, ENTRY; or a1, a1, a0; lbu a1, 32(a1); xor a1, a1, a3; sb a1, TO(a0)",
            "lbu a1, FROM(a0); xor a1, a1, a3; xori a4, a2, ENTRY; slli a4, a4, SHIFT; or a4, a4, a0; sb a1, TABLE(a4)",
            "lw a1, 4(a0); xor a1, a1, a2; li a2, 0; li a3, 0; li a4, 0; lw a3, 0(a0); lw a2, 8(a0); xor a1, a1, a2
            li a2, 0; lw a3, 0(a0); slli a1, a1, SHIFT; or a1, a1, a0; lbu a1, TABLE(a1); nop; nop; nop",
            "ret",
        ],
    };
    let fill = |text: &str, [entry, from, to]: [usize; 3]| {
        let numbers = [("ENTRY", entry), ("FROM", from), ("TO", to), ("TABLE", start), ("SHIFT", shift)];
        numbers.iter().fold(text.to_owned(), |text, (word, number)| text.replace(word, &number.to_string()))
    };
    let (mut lines, copy) = (vec![begin.to_owned()], if rng.usize(..3) == 0 { scattered } else { gathered });
    lines.extend(
        [start - stride, start + 8 * stride]
            .map(|to| fill(beside, [0, [0, 0, 4, 12, 16, 32][rng.usize(..6)], to])),
    );
    lines.extend((0..8).map(|entry| fill(copy, [entry, 32 + entry, start + stride * entry])));
    let entries = Vec::from_iter((0..8).map(|_| rng.u8(..4).to_string())).join(", ");
    lines.push(fill(look_up, [0; 3]));
    lines.push(format!(
        "{end}\n.data; .balign 256; words: .zero 32; .byte {entries}; .zero 40; .size words, 80"
    ));
    let inputs = vec![
        Input::new(Role::Secret, "words+4 words+8", 0..3),
        Input::new(Role::Mask, "words+12", 0..3),
        Input::new(Role::Mask, "words+16", 0..2),
    ];
    Firmware { core, function: "body", lines: lines.into_iter().map(|line| (line, false)).collect(), inputs }
}

#[test]
fn the_bytes_beside_a_masked_table() {
    let mut unused = vec!["beside_tables", "proofs_by_selects", "proofs_by_cofactors"];
    for_each_seed(5, |rng| {
        let setting = match rng.usize(..4) {
            0 => Setting::random(rng),
            _ => Setting { word_probes: false, ..Setting::new(Model::Value) },
        };
        let firmware = unaligned_table(rng);
        let environment = ["ALEAK_CHECK=1", "ALEAK_EAGER=100000"][rng.usize(..2)];
        let (report, expected) = firmware.verify_and_judge(Setting { environment, ..setting });
        assert_eq!(fault(&report, &expected), None, "{}\nexpected {expected:?}\n{report}", firmware.source());
        assert_eq!(report.unknown_cycles(), [0usize; 0], "{report}");
        unused.retain(|rule| report.json["stats"].get(rule).is_none());
    });
    assert!(unused.is_empty(), "no run used {unused:?}");
}
