//! `aleak` against the oracle, cycle by cycle, on firmware that visits four sharings in an order that a mask chooses.

use fastrand::Rng;

use crate::circuit::Role;
use crate::common::for_each_seed;
use crate::core::{CORES, Core};
use crate::firmware::{Firmware, Input};
use crate::paths::{BEGIN, END, FLUSH, Spelling};
use crate::setting::{Model, Setting};

/// The order is in `a1` or `r1`, and a mask in `a4` or `r4`.
const LOAD_MASKS: Spelling = ["lw a1, 4(a0); lw a4, 8(a0)", "ldr r1, [r0, #4]; ldr r4, [r0, #8]"];
/// From the number `N` to an index. The last is no permutation.
const ORDERS: [Spelling; 4] = [
    ["xori t0, a1, N", "eor r5, r1, #N"],
    ["addi t0, a1, N", "add r5, r1, #N"],
    ["xori t0, a1, N; add t0, t0, a0; lbu t0, 12(t0)", "eor r5, r1, #N; add r5, r0; ldrb r5, [r5, #12]"],
    ["ori t0, a1, N", "orr r5, r1, #N"],
];
const POINT: Spelling =
    ["andi t0, t0, 3; slli t0, t0, 2; add t0, t0, a0", "and r5, #3; add r5, r0, r5, lsl #2"];
const VISITS: [Spelling; 6] = [
    [
        "lw a2, 16(t0); xor a2, a2, a4; lw a3, 32(t0); xor a2, a2, a3; sw a2, 16(t0)",
        "ldr r2, [r5, #16]; eor r2, r4; ldr r3, [r5, #32]; eor r2, r3; str r2, [r5, #16]",
    ],
    ["lw a2, 32(t0); xori a2, a2, 1; sw a2, 32(t0)", "ldr r2, [r5, #32]; eor r2, #1; str r2, [r5, #32]"],
    ["lw a2, 32(t0); and a2, a2, a4; sw a2, 48(t0)", "ldr r2, [r5, #32]; and r2, r4; str r2, [r5, #48]"],
    ["lw a2, 32(t0); lw a3, 16(a0); xor a2, a2, a3", "ldr r2, [r5, #32]; ldr r3, [r0, #16]; eor r2, r3"],
    // The order is no mask for the data.
    [
        "lw a2, 16(t0); xor a2, a2, a1; lw a3, 32(t0); xor a2, a2, a3",
        "ldr r2, [r5, #16]; eor r2, r1; ldr r3, [r5, #32]; eor r2, r3",
    ],
    ["lw a2, 32(t0); sw a2, 48(t0)", "ldr r2, [r5, #32]; str r2, [r5, #48]"],
];
const AFTERWARDS: [Spelling; 3] = [
    ["lw a2, 20(a0); xor a2, a2, a4", "ldr r2, [r0, #20]; eor r2, r4"],
    ["lw a2, 52(a0); lw a3, 20(a0); xor a2, a2, a3", "ldr r2, [r0, #52]; ldr r3, [r0, #20]; eor r2, r3"],
    ["lw a2, 56(a0); lw a3, 20(a0); xor a2, a2, a3", "ldr r2, [r0, #56]; ldr r3, [r0, #20]; eor r2, r3"],
];
const DATA: &str =
    "blank: .word 0; order: .word 0; mask: .word 0; .byte 2, 0, 3, 1; x0: .zero 16; x1: .zero 32";

fn random_program(rng: &mut Rng) -> Firmware {
    let core = Core::named(CORES[rng.usize(..CORES.len())]);
    let mut pick = |list: &[Spelling]| list[rng.usize(..list.len())];
    let (order, visit, afterwards) = (pick(&ORDERS), pick(&VISITS), pick(&AFTERWARDS));
    let spell = |step: Spelling| step[usize::from(core.is_arm())].to_owned();
    let round =
        |number: usize| [order, POINT, visit, FLUSH].map(spell).join("; ").replace('N', &number.to_string());
    let mut lines = vec![([BEGIN, LOAD_MASKS].map(spell).join("\n"), false)];
    lines.extend((0..rng.usize(3..=4)).map(|number| (round(number), true)));
    lines.extend([(spell(afterwards), true), (format!("{}\n{DATA}", spell(END)), false)]);
    let secret = |at: usize| Input::new(Role::Secret, &format!("x0+{0} x1+{0}", 4 * at), 0..1);
    let masks = [Input::new(Role::Mask, "order", 0..2), Input::new(Role::Mask, "mask", 0..1)];
    Firmware { core, function: "body", lines, inputs: (0..4).map(secret).chain(masks).collect() }
}

#[test]
fn look_ups_in_an_order_that_a_mask_chooses() {
    let (mut verdicts, mut uses) = ([0, 0], [0, 0]);
    for_each_seed(8, |rng| {
        let model = [Model::Value, Model::Value, Model::Transition][rng.usize(..3)];
        let environment = ["ALEAK_CHECK=1", "ALEAK_CHECK=1 ALEAK_EAGER=99999999"][rng.usize(..2)];
        let firmware = random_program(rng);
        let (report, expected) = firmware.verify_and_judge(Setting { environment, ..Setting::new(model) });
        assert!(
            report.verdict() != "unknown" && report.unknown_cycles().is_empty(),
            "{}\n{report}",
            firmware.source()
        );
        assert_eq!(report.leaking_cycles(), expected.leaking_cycles, "{}\n{report}", firmware.source());
        verdicts[usize::from(expected.leaks)] += 1;
        for (count, rule) in uses.iter_mut().zip(["proofs_by_cases", "stores_by_cases"]) {
            *count += report.json["stats"][rule].as_u64().unwrap_or(0);
        }
    });
    assert!(
        !verdicts.contains(&0) && !uses.contains(&0),
        "verdicts {verdicts:?}, uses of the rules {uses:?}"
    );
}
