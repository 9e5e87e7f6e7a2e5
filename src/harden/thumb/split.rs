//! Writes `ldrd`, `ldm`, `push` and their like as one instruction a word.

use crate::harden::dialect::TransferWord;
use crate::isa::numbers;
use crate::isa::text::names;
use crate::isa::thumb::{NAMES, PC, constant, parts, register, registers};

/// A single load or store reaches no further down.
const LOWEST_OFFSET: i64 = -255;

pub(super) fn split(text: &str) -> Option<Vec<TransferWord>> {
    let (name, operands) = parts(text);
    let list: Vec<u8> = numbers(registers(operands.last()?)).collect();
    let bytes = 4 * list.len() as i64;
    let (base, list, first, moved) = match name {
        "push" | "pop" if list.len() > 1 => {
            let piece = |&number: &u8| TransferWord {
                text: format!("{name} {{{}}}", NAMES[number as usize]),
                writes: u64::from(name == "pop") << number,
            };
            return Some(if name == "pop" {
                list.iter().map(piece).collect()
            } else {
                list.iter().rev().map(piece).collect()
            });
        }
        "ldrd" | "strd" => {
            let (address, offset) = (operands.get(2)?, constant(text).unwrap_or(0));
            let is_post_indexed = operands.len() == 4;
            let moved = if is_post_indexed || text.ends_with('!') { offset } else { 0 };
            let pair = vec![register(operands[0])?, register(operands[1])?];
            (*address, pair, if is_post_indexed { 0 } else { offset }, moved)
        }
        "ldm" | "stm" | "ldmia" | "stmia" => (operands[0], list, 0, bytes * i64::from(text.contains('!'))),
        "ldmdb" | "stmdb" => (operands[0], list, -bytes, -bytes * i64::from(text.contains('!'))),
        _ => return None,
    };
    let base = register(names(base).next()?)?;
    // A base that goes down moves first, so that nothing ever lies below a stack pointer.
    let first = first - moved.min(0);
    if registers(text) & PC != 0
        || first < LOWEST_OFFSET
        || list.len() < 2
        || moved != 0 && list.contains(&base)
    {
        return None;
    }
    let (loads, base_name) = (name.starts_with('l'), NAMES[base as usize]);
    let mut words: Vec<(u8, i64)> = list.into_iter().zip((first..).step_by(4)).collect();
    words.sort_by_key(|&(number, _)| loads && number == base);
    let word = |(number, offset): (u8, i64)| TransferWord {
        text: format!(
            "{} {}, [{base_name}, #{offset}]",
            if loads { "ldr" } else { "str" },
            NAMES[number as usize]
        ),
        writes: u64::from(loads) << number,
    };
    let step =
        |name| TransferWord { text: format!("{name} {base_name}, {base_name}, #{}", moved.abs()), writes: 0 };
    let (down, up) = ((moved < 0).then(|| step("subw")), (moved > 0).then(|| step("addw")));
    Some(down.into_iter().chain(words.into_iter().map(word)).chain(up).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_keeps_its_addresses() {
        let check = |text, expected: &str| {
            let pieces: Vec<String> = split(text).unwrap_or_default().into_iter().map(|it| it.text).collect();
            assert_eq!(pieces.join("; "), expected);
        };
        check("ldrd r0, r1, [r0, #8]", "ldr r1, [r0, #12]; ldr r0, [r0, #8]");
        check("strd r2, r3, [sp, #-8]!", "subw sp, sp, #8; str r2, [sp, #0]; str r3, [sp, #4]");
        check("ldrd r2, r3, [r1], #-8", "subw r1, r1, #8; ldr r2, [r1, #8]; ldr r3, [r1, #12]");
        check("ldm r4!, {r0, ip}", "ldr r0, [r4, #0]; ldr r12, [r4, #4]; addw r4, r4, #8");
        check("stmdb r4, {r0, r1}", "str r0, [r4, #-8]; str r1, [r4, #-4]");
        check("push.w {r4, lr}", "push {lr}; push {r4}");
        check("ldrd r0, r1, [pc, #8]", "");
    }
}
