//! One instruction as text, by Capstone where it knows the instruction.

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm, riscv};

use super::riscv::BitManipulation;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Disassembly {
    /// Such as `xor a0, a1, a2`. A branch shows its target's address.
    pub text: String,
    /// In bytes.
    pub size: u32,
}

pub(super) fn riscv(bytes: &[u8], address: u32) -> Option<Disassembly> {
    if let Some(operation) =
        bytes.first_chunk().and_then(|&word| BitManipulation::decode(u32::from_le_bytes(word)))
    {
        return Some(Disassembly { text: operation.text()?, size: 4 });
    }
    let compressed = [riscv::ArchExtraMode::RiscVC].into_iter();
    let capstone = Capstone::new().riscv().mode(riscv::ArchMode::RiscV32).extra_mode(compressed).build();
    let found = one(&capstone.ok()?, bytes, address, address)?;
    Some(Disassembly { text: with_target(&found.text, address).unwrap_or(found.text), ..found })
}

/// `bytes` lie at `start`, from where Capstone reads on to `address`.
pub(super) fn thumb(bytes: &[u8], start: u32, address: u32) -> Option<Disassembly> {
    let microcontroller = [arm::ArchExtraMode::MClass].into_iter();
    let capstone = Capstone::new().arm().mode(arm::ArchMode::Thumb).extra_mode(microcontroller).build();
    one(&capstone.ok()?, bytes, start, address)
}

fn one(capstone: &Capstone, bytes: &[u8], start: u32, address: u32) -> Option<Disassembly> {
    let length = bytes.len().min((address - start) as usize + 4);
    let decoded = capstone.disasm_all(&bytes[..length], start.into()).ok()?;
    let instruction = decoded.iter().find(|instruction| instruction.address() == u64::from(address))?;
    let text = format!("{} {}", instruction.mnemonic()?, instruction.op_str().unwrap_or_default());
    Some(Disassembly { text: text.trim_end().to_owned(), size: instruction.len() as u32 })
}

/// Capstone prints a RISC-V branch with its offset, which a reader cannot find in a listing.
fn with_target(text: &str, address: u32) -> Option<String> {
    let name = text.split_once(' ')?.0.trim_start_matches("c.");
    if !name.starts_with('b') && !matches!(name, "j" | "jal") {
        return None;
    }
    let (front, offset) = text.rsplit_once(' ')?;
    let magnitude = offset.trim_start_matches('-');
    let distance = u32::from_str_radix(magnitude.trim_start_matches("0x"), 16).ok()?;
    let target =
        if offset.starts_with('-') { address.wrapping_sub(distance) } else { address.wrapping_add(distance) };
    Some(format!("{front} {target:#x}"))
}
