//! The size and the control flow of a Thumb instruction, from its bits.

use super::syntax::{CONDITIONS, LR, PC};
use crate::isa::effect::{Effect, Flow, Image, Standstill, gather, signed};

/// Far enough back for a walk through Thumb code to fall into step with the instructions.
const RUN_UP: u32 = 64;

fn size(first: u16) -> u32 {
    if first >= 0xe800 { 4 } else { 2 }
}

fn flowing(flow: Flow, reads: u64) -> Effect {
    Effect { flow, reads, ..Effect::default() }
}

fn calls(target: Option<u32>, reads: u64) -> Effect {
    Effect { writes: LR, kills: LR, ..flowing(Flow::Call(target), reads) }
}

/// A computation or a load whose result goes to the program counter.
fn writes_pc(returns: bool) -> Effect {
    Effect { writes: PC, ..flowing(if returns { Flow::Return } else { Flow::Unknown }, 0) }
}

/// The whole effect of a branch. Of any other instruction, only `size` and `flow` are known.
pub(in crate::isa) fn control(bits: u32, address: u32) -> Effect {
    let size = size(bits as u16);
    let effect = if size == 2 { narrow(bits & 0xffff, address) } else { wide(bits.rotate_left(16), address) };
    Effect { size, ..effect }
}

fn narrow(bits: u32, address: u32) -> Effect {
    let target = |offset: i32| address.wrapping_add(4).wrapping_add_signed(offset);
    let source = 1 << (bits >> 3 & 15);
    match bits {
        0x4400..=0x44ff | 0x4600..=0x46ff if bits & 0x87 == 0x87 => writes_pc(bits == 0x46f7),
        0x4700..=0x477f => flowing(if source == LR { Flow::Return } else { Flow::Unknown }, source),
        0x4780..=0x47ff => calls(None, source),
        _ if bits & 0xf500 == 0xb100 => {
            let flow = Flow::Jump(target(gather(bits, &[(3, 5, 1), (9, 1, 6)]) as i32));
            Effect { is_conditional: true, ..flowing(flow, 1 << (bits & 7)) }
        }
        0xbd00..=0xbdff => writes_pc(true),
        0xbeab => Effect::halt(Standstill::Semihosting),
        0xbe00..=0xbeff => Effect::halt(Standstill::Breakpoint),
        0xbf20 => flowing(Flow::Halt, 0),
        0xbf30 => Effect::halt(Standstill::Wait),
        0xd000..=0xddff => {
            flowing(Flow::Jump(target(signed(bits << 1, 9))), 0).under(CONDITIONS[bits as usize >> 8 & 15])
        }
        0xde00..=0xdeff => Effect { traps: true, ..flowing(Flow::Unknown, 0) },
        0xdf00..=0xdfff => flowing(Flow::Call(None), 0),
        0xe000.. => Effect::jump(address, target(signed(bits << 1, 12))),
        _ => Effect::default(),
    }
}

/// The first halfword is the upper half of `bits`, as Arm's manual draws it.
fn wide(bits: u32, address: u32) -> Effect {
    let is = |mask: u32, pattern: u32| bits & mask == pattern;
    let target = |fields: &[_], flipped: u32, width| {
        address.wrapping_add(4).wrapping_add_signed(signed(gather(bits, fields) ^ flipped, width))
    };
    let far = || {
        let flipped = if bits >> 26 & 1 == 0 { 3 << 22 } else { 0 };
        target(&[(0, 11, 1), (16, 10, 12), (11, 1, 22), (13, 1, 23), (26, 1, 24)], flipped, 25)
    };
    match bits {
        0xf3af_8002 => flowing(Flow::Halt, 0),
        0xf3af_8003 => Effect::halt(Standstill::Wait),
        _ if is(0xfff0_f000, 0xf7f0_a000) => Effect { traps: true, ..flowing(Flow::Unknown, 0) },
        _ if is(0xf800_d000, 0xf000_d000) => calls(Some(far()), 0),
        _ if is(0xf800_d000, 0xf000_9000) => Effect::jump(address, far()),
        _ if is(0xf800_d000, 0xf000_8000) && bits >> 23 & 7 != 7 => {
            let near = target(&[(0, 11, 1), (16, 6, 12), (13, 1, 18), (11, 1, 19), (26, 1, 20)], 0, 21);
            flowing(Flow::Jump(near), 0).under(CONDITIONS[bits as usize >> 22 & 15])
        }
        // `add.w pc`, which the architecture leaves unpredictable, may lead anywhere.
        _ if is(0xfbf0_8f00, 0xf100_0f00) => writes_pc(false),
        // `tbb` and `tbh`.
        _ if is(0xfff0_ffe0, 0xe8d0_f000) => {
            flowing(Flow::Unknown, 1 << (bits >> 16 & 15) | 1 << (bits & 15))
        }
        // `ldr pc` and `ldm` with `pc`, of which `pop` is one form each.
        _ if is(0xff70_f000, 0xf850_f000) => {
            Effect { may_return: bits >> 16 == 0xf85d, ..writes_pc(bits == 0xf85d_fb04) }
        }
        _ if is(0xffd0_8000, 0xe890_8000) || is(0xffd0_8000, 0xe910_8000) => writes_pc(bits >> 16 == 0xe8bd),
        _ => Effect::default(),
    }
}

/// If this is an `it`, the condition of each instruction in its block.
pub(in crate::isa) fn it_conditions(first: u16) -> impl Iterator<Item = &'static str> {
    let count = if first >> 8 == 0xbf { 4u32.saturating_sub((first & 15).trailing_zeros()) } else { 0 };
    let condition = move |position: u32| (first >> 4 & 14 | first >> (4 - position) & 1).min(14);
    (0..count).map(move |position| CONDITIONS[usize::from(condition(position))])
}

/// The address of the `it` that governs the instruction at `address`, and the condition. Thumb code cannot be read
/// backwards, so this walks up to it from a little earlier in its `function`.
pub(crate) fn it_block(
    image: &impl Image,
    address: u32,
    function: impl FnOnce() -> Option<u32>,
) -> Option<(u32, &'static str)> {
    let first_at = |at: u32| image.bits_at(at).map(|bits| bits as u16);
    (1..8)
        .any(|back| first_at(address.wrapping_sub(2 * back)).is_some_and(|it| it >> 8 == 0xbf))
        .then_some(())?;
    let mut at = function()?.max(address.saturating_sub(RUN_UP));
    let (mut start, mut conditions) = (0, it_conditions(0));
    while at < address {
        let first = first_at(at)?;
        conditions.next();
        if it_conditions(first).next().is_some() {
            (start, conditions) = (at, it_conditions(first));
        }
        at = at.checked_add(size(first))?;
    }
    Some((start, conditions.next().filter(|_| at == address)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::disassemble;
    use crate::isa::thumb::{constant, parts};

    /// Capstone is the reference for a sample of all encodings.
    #[test]
    fn control_flow_agrees_with_the_disassembly() {
        let (address, mut random) = (0x0800_1002, fastrand::Rng::with_seed(1));
        let (narrow, wide) =
            ((0..0xe800).step_by(7), (0..8000).map(|_| random.u32(0xe800_0000..).rotate_left(16)));
        let mut faults = Vec::new();
        for bits in narrow.chain(wide).chain([0x4770, 0x46f7, 0xfb04_f85d, 0xf001_e8df]) {
            let Some(found) = disassemble::thumb(&bits.to_le_bytes(), address, address) else { continue };
            let (effect, text) = (control(bits, address), &found.text);
            let (name, operands) = parts(text);
            let condition =
                name.strip_prefix('b').filter(|it| CONDITIONS.contains(it) || ["hs", "lo"].contains(it));
            let target = constant(text).map(|target| target as u32);
            let to_pc = ["mov", "add", "ldr"].contains(&name) && operands[0] == "pc"
                || (name == "pop" || name.starts_with("ldm")) && text.contains("pc}");
            let expected = match name {
                _ if condition.is_some() => Flow::Jump(target.unwrap()),
                "b" | "cbz" | "cbnz" => Flow::Jump(target.unwrap()),
                "bl" => Flow::Call(target),
                "blx" if target.is_none() => Flow::Call(None),
                "svc" | "blxns" => Flow::Call(None),
                _ if ["bx lr", "bxns lr", "mov pc, lr", "ldr pc, [sp], #4"].contains(&text.as_str()) => {
                    Flow::Return
                }
                "pop" if to_pc => Flow::Return,
                "bx" | "bxns" | "tbb" | "tbh" | "udf" | "trap" => Flow::Unknown,
                "bkpt" | "wfi" | "wfe" => Flow::Halt,
                _ if to_pc => Flow::Unknown,
                _ => Flow::Next,
            };
            if (effect.size, effect.flow) != (found.size, expected) {
                faults.push(format!("{bits:#x}: {text} is not {:?}", effect.flow));
            }
        }
        assert!(faults.is_empty(), "{faults:#?}");
    }
}
