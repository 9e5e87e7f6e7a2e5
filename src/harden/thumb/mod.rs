//! Remedies in Thumb-2 assembly, in unified syntax.
//!
//! There is no zero register, and the bits of an immediate can address a read port. So a register is cleared
//! with the stack pointer, and the other remedies work on a register that holds a public value.

mod split;

use super::dialect::{Context, Dialect, RemedyCode, TransferWord};
use super::plan::Remedy;
use crate::isa::text::{names, operands, split_name};
use crate::isa::thumb::{ABI, NAMES, PC, parts, register, registers};
use crate::isa::{FLAGS, Flow, Registers, Unit, numbers};

/// The low four bits of these immediates, which can address a read port, name no general register.
const COMPARE_NOTHING: &str = "cmp.w sp, #13";
const MOVE_STACK_AND_BACK: [&str; 2] = ["sub.w sp, sp, #0x478", "add.w sp, sp, #0x478"];

/// These may also set the flags.
const ORDINARY: &str = "mov movw movt mvn add addw adc sub subw sbc rsb and orr orn eor bic lsl lsr asr ror rrx mul mla mls \
    umull smull umlal smlal cmp cmn tst teq ubfx sbfx bfi bfc uxtb uxth sxtb sxth rev rev16 revsh rbit clz \
    ldr ldrb ldrh ldrsb ldrsh ldrd ldm str strb strh strd stm";

pub(super) struct ThumbDialect;

fn first(registers: Registers) -> Option<&'static str> {
    numbers(registers & ABI.general).next().map(|number| NAMES[number as usize])
}

/// `lines` for a register with a public value, which they must leave as it is.
fn with_public(context: &Context, lines: impl FnOnce(&str) -> Vec<String>) -> Option<Vec<String>> {
    match first(context.public) {
        Some(public) => Some(lines(public)),
        None => first(!context.live).map(|dead| [vec![format!("mov {dead}, sp")], lines(dead)].concat()),
    }
}

/// One instruction that writes a register with a public value and may read it.
fn with_spare(context: &Context, line: impl Fn(&str) -> String) -> Option<Vec<String>> {
    match (first(!context.live & context.public), first(!context.live), first(context.public)) {
        (Some(spare), ..) => Some(vec![line(spare)]),
        (_, Some(dead), _) => Some(vec![format!("mov {dead}, sp"), line(dead)]),
        (.., public) => public.map(|it| vec![format!("push {{{it}}}"), line(it), format!("pop {{{it}}}")]),
    }
}

fn under(condition: Option<&str>, name: &str, operands: &str) -> Vec<String> {
    let instruction = format!("{name}{} {operands}", condition.unwrap_or_default());
    condition.map(|condition| format!("it {condition}")).into_iter().chain([instruction]).collect()
}

fn wipe(context: &Context) -> Option<Vec<String>> {
    let (name, operands) = parts(context.canonical);
    let wiping = |name, operands: String| under(context.condition, name, &operands);
    match (name, &operands[..]) {
        ("vmov", [single, _]) if single.starts_with('s') && register(single).is_none() => {
            with_public(context, |public| wiping("vmov", format!("{single}, {public}")))
        }
        ("str" | "strb" | "strh", [_, address, ..])
            if !(address.starts_with("[sp") && address.ends_with('!')) =>
        {
            let store = |value: &str| wiping(name, format!("{value}, {}", address.trim_end_matches('!')));
            // The address is on the bus anyway.
            let base = names(address).next().filter(|&base| base != "sp" || name == "str");
            with_public(context, store).or_else(|| base.map(store))
        }
        _ => None,
    }
}

fn reroute(context: &Context) -> Option<RemedyCode> {
    let (effect, (name, operands)) = (context.effect, parts(context.canonical));
    let &[loaded, address] = operands.as_slice() else { return None };
    let applies = effect.unit == Some(Unit::Load) && context.condition.is_none() && !address.ends_with('!');
    let spare = first(!context.live).filter(|_| applies && registers(address) & effect.kills != 0)?;
    let renamed =
        address.trim_matches(['[', ']']).split(", ").map(|part| if part == loaded { spare } else { part });
    Some(RemedyCode {
        before: vec![format!("mov {spare}, {loaded}"), format!("mov {loaded}, sp")],
        instead: Some(format!("{name} {loaded}, [{}]", renamed.collect::<Vec<_>>().join(", "))),
        after: vec![format!("mov {spare}, sp")],
    })
}

fn lines<const N: usize>(lines: [&str; N]) -> Vec<String> {
    lines.map(str::to_owned).to_vec()
}

impl Dialect for ThumbDialect {
    fn comment(&self) -> char {
        '@'
    }

    fn spills(&self) -> bool {
        false
    }

    fn is_anchor(&self, context: &Context) -> bool {
        let effect = context.effect;
        effect.reads & PC != 0 && effect.literal.is_none()
    }

    fn is_ordinary(&self, canonical: &str) -> bool {
        let name = parts(canonical).0;
        ORDINARY.split(' ').any(|stem| name.strip_prefix(stem).is_some_and(|rest| ["", "s"].contains(&rest)))
    }

    fn has_plain_address(&self, canonical: &str) -> bool {
        let (name, operands) = parts(canonical);
        let is_plain = |address: &str| address.starts_with('[') && address.ends_with(']');
        let has_no_index = |address: &str| address.split(", ").skip(1).all(|part| part.starts_with('#'));
        !name.ends_with('d')
            && matches!(operands[..], [_, address] if is_plain(address) && has_no_index(address))
    }

    fn split(&self, context: &Context) -> Vec<TransferWord> {
        split::split(context.canonical).filter(|_| context.condition.is_none()).unwrap_or_default()
    }

    fn code(&self, remedy: Remedy, context: &Context) -> Option<RemedyCode> {
        let may_set_flags = context.live & FLAGS == 0;
        let before = match remedy {
            Remedy::Clear(number) => vec![format!("mov {}, sp", NAMES[number as usize])],
            Remedy::Pause | Remedy::Settle(_) => match first(context.public) {
                Some(public) => vec![format!("orr.w {public}, {public}, {public}")],
                None if may_set_flags => lines([COMPARE_NOTHING]),
                None => lines(MOVE_STACK_AND_BACK),
            },
            Remedy::Flags => may_set_flags.then(|| lines([COMPARE_NOTHING]))?,
            Remedy::Multiplier => {
                with_spare(context, |spare| format!("mla {spare}, {spare}, {spare}, {spare}"))?
            }
            Remedy::Divider => with_spare(context, |spare| format!("udiv {spare}, {spare}, {spare}"))?,
            Remedy::CodeBus => with_spare(context, |spare| format!("ldr.w {spare}, [pc, #-4]"))?,
            // It clears the write bus as well.
            Remedy::ReadBus => {
                with_public(context, |it| vec![format!("push {{{it}}}"), format!("pop {{{it}}}")])
                    .unwrap_or_else(|| {
                        lines(["sub sp, #4", "str.w sp, [sp]", "ldr.w sp, [sp]", "add sp, #4"])
                    })
            }
            Remedy::Wipe => wipe(context)?,
            Remedy::Reroute => return reroute(context),
            Remedy::WriteBus | Remedy::WipeSlot | Remedy::Split => return None,
        };
        Some(RemedyCode { before, ..RemedyCode::default() })
    }

    fn reach(&self, context: &Context) -> Option<u32> {
        let (name, effect) = (parts(context.canonical).0, context.effect);
        let is_narrow = split_name(context.source).0.to_ascii_lowercase().ends_with(".n");
        match name {
            "cbz" | "cbnz" => Some(126),
            "tbb" => Some(510),
            _ if effect.literal.is_some() => {
                Some(if is_narrow || ["ldrd", "vldr"].contains(&name) { 1020 } else { 4092 })
            }
            _ => is_narrow.then_some(if effect.is_conditional { 254 } else { 2046 }),
        }
    }

    fn far(&self, context: &Context, target: &str, skip: &str) -> Option<Vec<String>> {
        let (name, canonical) = parts(context.canonical);
        let line = |name, operands: String| under(context.condition, name, &operands);
        let address = |to: &str, value: &str| {
            let [low, high] = [("movw", "lower16"), ("movt", "upper16")]
                .map(|(name, half)| line(name, format!("{to}, #:{half}:({value})")));
            [low, high].concat()
        };
        let to = *canonical.first()?;
        Some(match (name, context.effect.flow) {
            ("cbz" | "cbnz", _) => {
                let opposite = if name == "cbz" { "cbnz" } else { "cbz" };
                vec![format!("{opposite} {to}, {skip}"), format!("b {target}"), format!("{skip}:")]
            }
            ("tbb", _) => vec![format!("tbh {}, lsl #1]", to.trim_end_matches(']'))],
            (_, Flow::Jump(_)) => line(name, target.to_owned()),
            _ if operands(split_name(context.source).1).last()?.starts_with('[') => return None,
            ("vldr", _) => {
                let borrowed = first(context.public).unwrap_or("r0");
                let [push, pop] = ["push", "pop"].map(|name| vec![format!("{name} {{{borrowed}}}")]);
                [push, address(borrowed, target), line(name, format!("{to}, [{borrowed}]")), pop].concat()
            }
            _ if context.effect.unit.is_none() => address(to, target),
            _ => match target.strip_prefix('=') {
                Some(value) => address(to, value.trim()),
                None => {
                    let loaded = canonical[..canonical.len() - 1].join(", ");
                    [address(to, target), line(name, format!("{loaded}, [{to}]"))].concat()
                }
            },
        })
    }
}
