//! What a Thumb instruction reads and writes, from its disassembly. One that is not listed reads all that it names.

use super::syntax::{PC, SP, constant, parts, register, registers};
use crate::isa::effect::{
    Access, CARRY_AND_OVERFLOW, Constant, Effect, FLAGS, Flow, Registers, Unit, ZERO_AND_SIGN,
};
use crate::isa::text::{names, split_name};

const ARITHMETIC: [&str; 7] = ["add", "sub", "rsb", "adc", "sbc", "cmp", "cmn"];
const LOGICAL: [&str; 15] =
    ["mov", "mvn", "and", "orr", "orn", "eor", "bic", "lsl", "lsr", "asr", "ror", "rrx", "mul", "tst", "teq"];
const COMPARISONS: [&str; 4] = ["cmp", "cmn", "tst", "teq"];
/// With two operands, these do not read the first.
const UNARY: [&str; 15] = [
    "mov", "movw", "mvn", "adr", "rev", "rev16", "revsh", "rbit", "clz", "sxtb", "sxth", "uxtb", "uxth",
    "rrx", "vmov",
];
/// With three or more, nor do those that start like these.
const REPLACING: [&str; 20] = [
    "addw", "subw", "mla", "mls", "udiv", "sdiv", "ubfx", "sbfx", "ssat", "usat", "sadd", "uadd", "ssub",
    "usub", "sel", "pkh", "sxt", "uxt", "qadd", "qsub",
];

/// Adds the operands to what is known of an instruction's `control` flow.
pub(super) fn complete(control: Effect, text: &str, address: u32) -> Effect {
    let Effect { size, flow, may_return, writes, .. } = control;
    if flow != Flow::Next && writes & PC == 0 {
        return control;
    }
    let (name, operands) = parts(text);
    let data = transfer(name, &operands, text)
        .unwrap_or_else(|| computation(name, &operands, registers(split_name(text).1)));
    let mut effect = Effect { size, flow, may_return, ..data };
    if name == "adr" || effect.reads & !FLAGS == PC && effect.flow == Flow::Next && name != "mov" {
        let offset = constant(text).unwrap_or(0) * if name.starts_with("sub") { -1 } else { 1 };
        effect.literal = Some((address.wrapping_add(4) & !3).wrapping_add(offset as u32));
    }
    let number = constant(text).map(|number| number as u32);
    effect.constant = match (name, &operands[..], number) {
        ("mov" | "movs" | "movw", [_, _], Some(number)) => Some(Constant::Whole(number)),
        ("movt", _, Some(number)) => Some(Constant::Upper(number << 16)),
        ("mov" | "movs", [_, from], None) => register(from).map(|from| Constant::Sum(from, 0)),
        ("add" | "adds" | "addw" | "sub" | "subs" | "subw", [.., from, last], Some(number))
            if last.starts_with('#') =>
        {
            let number = if name.starts_with("sub") { number.wrapping_neg() } else { number };
            register(from).map(|from| Constant::Sum(from, number as i32))
        }
        _ => None,
    };
    Effect { is_floating: name.starts_with('v'), ..effect }
}

fn transfer(name: &str, operands: &[&str], text: &str) -> Option<Effect> {
    let starts =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| name.trim_start_matches('v').starts_with(prefix));
    let loads = starts(&["ldr", "ldm", "pop"]);
    if !loads && !starts(&["str", "stm", "push"]) {
        return None;
    }
    let (data, address, moved) = match text.split_once('[') {
        Some((data, address)) => {
            let writes_back = address.ends_with('!') || address.contains("],");
            let base = names(address).next().map_or(0, registers);
            (registers(data), registers(address), if writes_back { base } else { 0 })
        }
        None if operands.len() == 1 => (registers(operands[0]), 1 << SP, 1 << SP),
        None => {
            let base = registers(operands.first()?);
            (registers(operands.last()?), base, if text.contains('!') { base } else { 0 })
        }
    };
    let status = if name.starts_with("strex") { data } else { 0 };
    let (loaded, stored, unit) = if loads { (data, 0, Unit::Load) } else { (0, data, Unit::Store) };
    let writes = loaded | moved | status;
    let (access, reads) = (access(name, operands), address | stored);
    Some(Effect { reads, writes, kills: loaded, unit: Some(unit), access, ..Effect::default() })
}

fn access(name: &str, operands: &[&str]) -> Option<Access> {
    let width = match name.trim_end_matches('t') {
        "ldrb" | "ldrsb" | "ldrexb" | "strb" | "strexb" => 1,
        "ldrh" | "ldrsh" | "ldrexh" | "strh" | "strexh" => 2,
        _ => 4,
    };
    let (base, offset) = match operands.iter().find(|operand| operand.starts_with('[')) {
        Some(address) => {
            (register(names(address).next()?)?, constant(address).filter(|_| !address.contains("lsl")))
        }
        None if operands.len() == 1 => (SP, None),
        None => (register(names(operands.first()?).next()?)?, None),
    };
    Some(Access { base, offset: offset.unwrap_or(0) as i32, width })
}

fn computation(name: &str, operands: &[&str], named: Registers) -> Effect {
    let is_basic = |name: &str| ARITHMETIC.contains(&name) || LOGICAL.contains(&name);
    let stem = name.strip_suffix('s').filter(|stem| is_basic(stem)).unwrap_or(name);
    let compares = COMPARISONS.contains(&stem);
    let replaced = match operands.len() {
        _ if compares => 0,
        4 if ["umull", "smull"].contains(&stem) => 2,
        2 => usize::from(UNARY.contains(&stem)),
        3.. => usize::from(is_basic(stem) || REPLACING.iter().any(|prefix| stem.starts_with(prefix))),
        _ => 0,
    };
    let set = |operands: &[&str]| registers(&operands.join(","));
    let mut effect =
        Effect { kills: set(&operands[..replaced]), reads: set(&operands[replaced..]), ..Effect::default() };
    effect.writes = match replaced {
        _ if compares => 0,
        0 if is_basic(stem) || ["movt", "bfi", "bfc"].contains(&stem) => {
            set(&operands[..operands.len().min(1)])
        }
        0 => named & !PC,
        _ => effect.kills,
    };
    if compares || stem != name {
        effect.writes |= FLAGS;
        effect.kills |= if ARITHMETIC.contains(&stem) { FLAGS } else { ZERO_AND_SIGN };
    }
    if ["adc", "sbc", "rrx"].contains(&stem) || operands.last() == Some(&"rrx") {
        effect.reads |= CARRY_AND_OVERFLOW;
    }
    effect.reads |= if name == "mrs" { FLAGS } else { 0 };
    effect.writes |= if ["msr", "vmrs"].contains(&name) { FLAGS } else { 0 };
    let multiplies = ["mul", "mla", "mls", "maal", "mua", "mus"].iter().any(|part| stem.contains(part));
    effect.unit =
        if stem.ends_with("div") { Some(Unit::Divider) } else { multiplies.then_some(Unit::Multiplier) };
    effect
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effect(text: &str, address: u32) -> Effect {
        complete(Effect::default(), text, address)
    }

    #[test]
    fn what_is_read_and_replaced() {
        let check = |text, reads: &str, kills: &str| {
            let effect = effect(text, 0);
            assert_eq!(
                (effect.reads & !FLAGS, effect.kills & !FLAGS),
                (registers(reads), registers(kills)),
                "{text}"
            );
        };
        check("eors r0, r1", "r0 r1", "");
        check("eor.w r0, r1, ip, ror #3", "r1 r12", "r0");
        check("movt r2, #1", "r2", "");
        check("bfi r2, r3, #1, #4", "r2 r3", "");
        check("umlal r0, r1, r2, r3", "r0 r1 r2 r3", "");
        check("umull r0, r1, r2, r3", "r2 r3", "r0 r1");
        check("ldrd r0, r1, [r2], #8", "r2", "r0 r1");
        check("stmdb r0!, {r1, r2}", "r0 r1 r2", "");
        check("vmov s0, r1", "r1", "");
        assert_eq!(effect("ldr r0, [pc, #0x10]", 0x102).literal, Some(0x114));
        assert_eq!(effect("ands r0, r1", 0).kills, ZERO_AND_SIGN);
    }
}
