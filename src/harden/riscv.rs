//! Remedies in RV32 assembly.

use super::dialect::{Context, Dialect, RemedyCode, TransferWord};
use super::plan::Remedy;
use crate::isa::riscv::ABI;
use crate::isa::text::{operands, split_name};
use crate::isa::{Flow, Unit, numbers};

const OPPOSITES: [[&str; 2]; 8] = [
    ["beq", "bne"],
    ["blt", "bge"],
    ["bltu", "bgeu"],
    ["beqz", "bnez"],
    ["bltz", "bgez"],
    ["blez", "bgtz"],
    ["bgt", "ble"],
    ["bgtu", "bleu"],
];

/// How those instructions start that do more than compute, load or store. A `nop` is there for its time.
const SPECIAL: [&str; 9] = ["csr", "rd", "fence", "pause", "nop", "amo", "lr.", "sc.", "."];

pub(super) struct Rv32Dialect;

/// In lower case, and without the prefix that asks for a compressed encoding.
fn mnemonic(code: &str) -> String {
    let name = split_name(code).0.to_ascii_lowercase();
    name.strip_prefix("c.").map_or(name.clone(), |name| name.trim_end_matches("sp").to_owned())
}

pub(super) fn ends_with_register(code: &str) -> bool {
    let last = code.rsplit_once(',').map_or("", |(_, last)| last.trim());
    let is_numbered = last.strip_prefix('x').is_some_and(|number| number.parse::<u8>().is_ok());
    is_numbered || last == "fp" || ABI.names.contains(&last)
}

/// A load or store with another address.
pub(super) fn with_address(source: &str, address: &str) -> Option<String> {
    let [register, _] = operands(split_name(source).1)[..] else { return None };
    Some(format!("{} {register}, {address}", mnemonic(source)))
}

pub(super) fn reload(register: u8, offset: i32) -> String {
    format!("lw {}, {offset}(sp)", ABI.names[register as usize])
}

/// Register 0 wipes the slot.
pub(super) fn save(register: u8, offset: i32) -> String {
    format!("sw {}, {offset}(sp)", ABI.names[register as usize])
}

pub(super) fn move_stack(bytes: i32) -> String {
    format!("addi sp, sp, {bytes}")
}

fn clear(register: u8) -> String {
    format!("li {}, 0", ABI.names[register as usize])
}

fn reroute(context: &Context) -> Option<RemedyCode> {
    let effect = context.effect;
    let base = numbers(effect.reads & effect.kills).next().filter(|_| effect.unit == Some(Unit::Load))?;
    let spare = numbers(ABI.general & !ABI.preserved & !context.live).next()?;
    let (offset, _) = operands(split_name(context.source).1).last()?.rsplit_once('(')?;
    let [from, to] = [base, spare].map(|register| ABI.names[register as usize]);
    Some(RemedyCode {
        before: vec![format!("mv {to}, {from}"), clear(base)],
        instead: Some(with_address(context.source, &format!("{offset}({to})"))?),
        after: vec![clear(spare)],
    })
}

impl Dialect for Rv32Dialect {
    fn comment(&self) -> char {
        '#'
    }

    fn spills(&self) -> bool {
        true
    }

    fn is_anchor(&self, context: &Context) -> bool {
        mnemonic(context.source) == "auipc"
    }

    fn is_ordinary(&self, canonical: &str) -> bool {
        let name = mnemonic(canonical);
        !SPECIAL.iter().any(|start| name.starts_with(start))
    }

    fn has_plain_address(&self, _: &str) -> bool {
        true
    }

    fn split(&self, _: &Context) -> Vec<TransferWord> {
        Vec::new()
    }

    fn code(&self, remedy: Remedy, context: &Context) -> Option<RemedyCode> {
        let line = match remedy {
            Remedy::Pause | Remedy::Settle(_) => "nop".to_owned(),
            Remedy::Clear(register) => clear(register),
            Remedy::Multiplier => "mul zero, zero, zero".to_owned(),
            Remedy::Divider => "divu zero, zero, zero".to_owned(),
            // The scratch word is on the stack only for this access, so an interrupt never finds anything below `sp`.
            Remedy::WriteBus | Remedy::ReadBus => {
                let access = if remedy == Remedy::WriteBus { save(0, 0) } else { reload(0, 0) };
                let before = vec![move_stack(context.scratch), access, move_stack(-context.scratch)];
                return Some(RemedyCode { before, ..RemedyCode::default() });
            }
            Remedy::Wipe => {
                let store = mnemonic(context.source);
                let (_, address) = context.source.split_once(',')?;
                ["sb", "sh", "sw"].contains(&&*store).then(|| format!("{store} zero, {}", address.trim()))?
            }
            Remedy::Reroute => return reroute(context),
            Remedy::CodeBus | Remedy::Flags | Remedy::WipeSlot | Remedy::Split => return None,
        };
        Some(RemedyCode { before: vec![line], ..RemedyCode::default() })
    }

    fn reach(&self, context: &Context) -> Option<u32> {
        let is_compressed = context.source.to_ascii_lowercase().starts_with("c.");
        match (context.effect.is_conditional, is_compressed) {
            (true, true) => Some(254),
            (true, false) => Some(4094),
            (false, true) => Some(2046),
            (false, false) => None,
        }
    }

    fn far(&self, context: &Context, target: &str, skip: &str) -> Option<Vec<String>> {
        let name = mnemonic(context.source);
        if matches!(context.effect.flow, Flow::Call(_)) || !context.effect.is_conditional {
            return Some(vec![format!("{name} {target}")]);
        }
        let pair = OPPOSITES.iter().find(|pair| pair.contains(&&*name))?;
        let (registers, _) = split_name(context.source).1.rsplit_once(',')?;
        let opposite = pair[usize::from(pair[0] == name)];
        Some(vec![format!("{opposite} {registers}, {skip}"), format!("j {target}"), format!("{skip}:")])
    }
}
