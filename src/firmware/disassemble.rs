//! One instruction as text.

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm, riscv};

use super::Architecture;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Disassembly {
    /// Such as `xor a0, a1, a2`. A branch shows its target's address.
    pub text: String,
    /// In bytes.
    pub size: u32,
}

/// Far enough back for a walk through Thumb code to fall into step.
const RUN_UP: u32 = 64;

/// The address of the IT instruction that gives the one at `address` its condition.
pub(super) fn it_block_around<'a>(
    address: u32,
    function: u32,
    bytes_from: impl Fn(u32) -> &'a [u8],
) -> Option<u32> {
    let (mut at, mut start, mut left) = (function.max(address.saturating_sub(RUN_UP)), 0, 0u32);
    while at < address {
        let &[low, high] = bytes_from(at).first_chunk()?;
        left = left.saturating_sub(1);
        if high == 0xbf && low & 15 != 0 {
            (start, left) = (at, 4 - low.trailing_zeros());
        }
        at = at.checked_add(if high >= 0xe8 { 4 } else { 2 })?;
    }
    (at == address && left > 0).then_some(start)
}

/// `bytes` lie at `start`, from where Capstone reads on to `address`.
pub(super) fn one(architecture: Architecture, bytes: &[u8], start: u32, address: u32) -> Option<Disassembly> {
    let capstone = match architecture {
        Architecture::Rv32 => {
            let compressed = [riscv::ArchExtraMode::RiscVC].into_iter();
            Capstone::new().riscv().mode(riscv::ArchMode::RiscV32).extra_mode(compressed).build()
        }
        Architecture::Armv7m => {
            let microcontroller = [arm::ArchExtraMode::MClass].into_iter();
            Capstone::new().arm().mode(arm::ArchMode::Thumb).extra_mode(microcontroller).build()
        }
    }
    .ok()?;
    let length = bytes.len().min((address - start) as usize + 4);
    let decoded = capstone.disasm_all(&bytes[..length], start.into()).ok()?;
    let instruction = decoded.iter().find(|instruction| instruction.address() == u64::from(address))?;
    let mnemonic = instruction.mnemonic()?;
    let operands = instruction.op_str().unwrap_or_default();
    let absolute =
        (architecture == Architecture::Rv32).then(|| with_target(mnemonic, operands, address)).flatten();
    let text = format!("{mnemonic} {}", absolute.as_deref().unwrap_or(operands)).trim_end().to_owned();
    Some(Disassembly { text, size: instruction.len() as u32 })
}

/// Capstone prints a RISC-V branch with its offset, which a reader cannot find in a listing.
fn with_target(mnemonic: &str, operands: &str, address: u32) -> Option<String> {
    let name = mnemonic.trim_start_matches("c.");
    if !name.starts_with('b') && !matches!(name, "j" | "jal") {
        return None;
    }
    let (registers, offset) = operands.split_at(operands.rfind(' ').map_or(0, |space| space + 1));
    let magnitude = offset.trim_start_matches('-');
    let distance = u32::from_str_radix(magnitude.trim_start_matches("0x"), 16).ok()?;
    let target =
        if offset.starts_with('-') { address.wrapping_sub(distance) } else { address.wrapping_add(distance) };
    Some(format!("{registers}{target:#x}"))
}
