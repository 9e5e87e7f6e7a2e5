//! `aleak` against the oracle on table look-ups that only counting decides, so that its memo of answers is used.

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
