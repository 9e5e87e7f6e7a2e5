//! The finding of a run that peripherals steer, with the policy entries that get it past them.

use super::describe;
use crate::report::{Finding, Kind};
use crate::run::{Design, PeripheralTest};

/// Such as ``` `ldr r3, [r2]` at 0x8000124 in SystemInit (system.c:40) ```.
fn place(design: &Design, pc: u32) -> String {
    let Some(at) = describe::instruction(design, pc) else { return format!("{pc:#x}") };
    let function = at.function.map_or(String::new(), |function| format!(" in {function}"));
    let source = at.source.map_or(String::new(), |source| format!(" ({source})"));
    format!("`{}` at {}{function}{source}", at.text, at.pc)
}

/// The first and last bit of each run of ones.
fn fields(bits: u32) -> impl Iterator<Item = (u32, u32)> {
    let starts = (0..32).filter(move |&bit| bits >> bit & 1 == 1 && (bit == 0 || bits >> (bit - 1) & 1 == 0));
    starts.map(move |low| (low, low + (bits >> low).trailing_ones() - 1))
}

/// Lines of TOML for the tests of one word.
fn entries(design: &Design, tests: &[&PeripheralTest]) -> Vec<String> {
    let &PeripheralTest { address, unnamed, value, .. } = tests[0];
    let mut lines = Vec::new();
    for test in tests {
        lines.push(format!("# bits {:#x} of {}", test.bits, place(design, test.read_at)));
        let caveat = match test {
            _ if test.compares_reads => "two reads are compared, as in a delay, which no fixed value ends",
            _ if test.is_stuck => "no value that was tried ends this wait",
            _ if (test.passed_with ^ value) & test.bits != 0 => {
                "passed with other bits, so no fixed value serves if this is a wait"
            }
            _ => continue,
        };
        lines.push(format!("#   {caveat}; `call` can begin behind it"));
    }
    lines.dedup();
    let tested = tests.iter().fold(0, |bits, test| bits | test.bits);
    for (low, high) in fields(unnamed) {
        let field = |word: u32| word << (31 - high) >> (31 - high + low);
        if field(tested) != 0 {
            let (at, value) = (format!("at = \"{address:#x}[{high}:{low}]\""), field(value));
            lines.extend(["[[fixed]]".to_owned(), at, format!("value = {value:#x}")]);
        }
    }
    lines
}

pub(crate) fn steered_by_peripherals(design: &Design, tests: &[PeripheralTest]) -> Finding {
    let mut addresses: Vec<u32> = Vec::new();
    for test in tests {
        addresses.extend((!addresses.contains(&test.address)).then_some(test.address));
    }
    let reason = "control depends on a peripheral that the policy does not name, so the proof stops here";
    let mut notes =
        vec!["Add this to the policy. The values are guesses; check them against the chip's manual.".into()];
    for address in addresses {
        notes.extend(entries(
            design,
            &tests.iter().filter(|test| test.address == address).collect::<Vec<_>>(),
        ));
    }
    Finding { notes, ..Finding::unknown(Kind::Control, reason) }
}
