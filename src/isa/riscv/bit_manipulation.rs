//! The bit-manipulation instructions, which Capstone lacks: the ratified Zba, Zbb, Zbc, Zbs, Zbkb and Zbkx, and Zbe,
//! Zbf, Zbp, Zbr and Zbt of the draft 0.93. Where both name an encoding, the ratified name is shown.

use super::ABI;
use super::encoding::{OP, OP_IMM, RA};

/// The operands after the target, in the order of assembly.
#[derive(Clone, Copy)]
enum Operands {
    Unary,
    Binary,
    Immediate,
    /// The condition, then the two choices.
    Select,
    /// The two words, then the distance.
    Funnel,
    FunnelImmediate,
}

use Operands::{Binary, Funnel, FunnelImmediate, Immediate, Select, Unary};

pub(in crate::isa) struct BitManipulation {
    bits: u32,
    name: &'static str,
    operands: Operands,
}

impl BitManipulation {
    pub fn decode(bits: u32) -> Option<Self> {
        let (upper, rs2, function) = (bits >> 25, bits >> 20 & 31, bits >> 12 & 7);
        let (name, operands) = match bits & 0x7f {
            OP => with_registers(upper, rs2, function)?,
            OP_IMM => with_immediate(upper, rs2, function)?,
            _ => return None,
        };
        Some(Self { bits, name, operands })
    }

    /// The registers that it reads, in the order of assembly.
    pub fn sources(&self) -> impl Iterator<Item = u32> {
        let fields: &[u32] = match self.operands {
            Unary | Immediate => &[15],
            Binary => &[15, 20],
            Select => &[20, 15, 27],
            Funnel => &[15, 27, 20],
            FunnelImmediate => &[15, 27],
        };
        fields.iter().map(|at| self.bits >> at & 31)
    }

    /// Whether a core with one shifter and two read ports needs two steps, and keeps the result of the first.
    pub fn has_two_steps(&self) -> bool {
        matches!(self.operands, Select | Funnel | FunnelImmediate)
            || ["ro", "crc", "bcompress", "bdecompress"].iter().any(|start| self.name.starts_with(start))
    }

    /// None for the encoding that is `cmov` in the draft and `czero.eqz` in Zicond.
    pub fn text(&self) -> Option<String> {
        (self.name != "cmov" || self.bits >> 27 != RA).then_some(())?;
        let registers = std::iter::once(self.bits >> 7 & 31).chain(self.sources());
        let registers: Vec<&str> = registers.map(|number| ABI.names[number as usize]).collect();
        // Capstone's way with numbers.
        let number = |value: u32| if value > 9 { format!(", {value:#x}") } else { format!(", {value}") };
        let immediate = match self.operands {
            Immediate => number(self.bits >> 20 & 31),
            FunnelImmediate => number(self.bits >> 20 & 63),
            _ => String::new(),
        };
        Some(format!("{} {}{immediate}", self.name, registers.join(", ")))
    }
}

fn with_registers(upper: u32, rs2: u32, function: u32) -> Option<(&'static str, Operands)> {
    let name = match (upper, function) {
        (_, 1) if upper & 3 == 3 => return Some(("cmix", Select)),
        (_, 5) if upper & 3 == 3 => return Some(("cmov", Select)),
        (_, 1) if upper & 3 == 2 => return Some(("fsl", Funnel)),
        (_, 5) if upper & 3 == 2 => return Some(("fsr", Funnel)),
        (0x04, 4) if rs2 == 0 => return Some(("zext.h", Unary)),
        (0x04, 1) => "shfl",
        (0x04, 4) => "pack",
        (0x04, 5) => "unshfl",
        (0x04, 6) => "bcompress",
        (0x04, 7) => "packh",
        (0x05, 1..) => ["clmul", "clmulr", "clmulh", "min", "minu", "max", "maxu"][function as usize - 1],
        (0x10, 1) => "slo",
        (0x10, 2) => "sh1add",
        (0x10, 4) => "sh2add",
        (0x10, 5) => "sro",
        (0x10, 6) => "sh3add",
        (0x14, 1) => "bset",
        (0x14, 2) => "xperm4",
        (0x14, 4) => "xperm8",
        (0x14, 5) => "gorc",
        (0x14, 6) => "xperm.h",
        (0x20, 4) => "xnor",
        (0x20, 6) => "orn",
        (0x20, 7) => "andn",
        (0x24, 1) => "bclr",
        (0x24, 4..) => ["packu", "bext", "bdecompress", "bfp"][function as usize - 4],
        (0x30, 1) => "rol",
        (0x30, 5) => "ror",
        (0x34, 1) => "binv",
        (0x34, 5) => "grev",
        _ => return None,
    };
    Some((name, Binary))
}

fn with_immediate(upper: u32, low: u32, function: u32) -> Option<(&'static str, Operands)> {
    Some(match (upper, function, low) {
        (_, 5, _) if upper & 2 != 0 => ("fsri", FunnelImmediate),
        (0x04, 1, 15) => ("zip", Unary),
        (0x04, 5, 15) => ("unzip", Unary),
        (0x04, 1, ..16) => ("shfli", Immediate),
        (0x04, 5, ..16) => ("unshfli", Immediate),
        (0x10, 1, _) => ("sloi", Immediate),
        (0x10, 5, _) => ("sroi", Immediate),
        (0x14, 1, _) => ("bseti", Immediate),
        (0x14, 5, 7) => ("orc.b", Unary),
        (0x14, 5, _) => ("gorci", Immediate),
        (0x24, 1, _) => ("bclri", Immediate),
        (0x24, 5, _) => ("bexti", Immediate),
        (0x30, 1, 0..=2) => (["clz", "ctz", "cpop"][low as usize], Unary),
        (0x30, 1, 4) => ("sext.b", Unary),
        (0x30, 1, 5) => ("sext.h", Unary),
        (0x30, 1, 16..=18) => (["crc32.b", "crc32.h", "crc32.w"][low as usize - 16], Unary),
        (0x30, 1, 24..=26) => (["crc32c.b", "crc32c.h", "crc32c.w"][low as usize - 24], Unary),
        (0x30, 5, _) => ("rori", Immediate),
        (0x34, 1, _) => ("binvi", Immediate),
        (0x34, 5, 7) => ("brev8", Unary),
        (0x34, 5, 24) => ("rev8", Unary),
        (0x34, 5, _) => ("grevi", Immediate),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use object::{Object, ObjectSection};

    use super::*;
    use crate::isa::riscv::decode;
    use crate::isa::{Unit, numbers};

    /// Every encoding of both opcodes, with `a0` as its target and `a1` as its first source.
    fn known() -> impl Iterator<Item = BitManipulation> {
        let fields = (0..1 << 15).map(|fields| fields >> 3 << 20 | 11 << 15 | (fields & 7) << 12 | 10 << 7);
        fields.flat_map(|bits| [bits | OP, bits | OP_IMM]).filter_map(BitManipulation::decode)
    }

    #[test]
    fn the_gnu_assembler_reads_each_ratified_instruction_back() {
        const DRAFTS: [&str; 15] = [
            "cmix",
            "cmov",
            "fs",
            "shfl",
            "unshfl",
            "bcompress",
            "bdecompress",
            "slo",
            "sro",
            "gorc",
            "grev",
            "xperm.h",
            "packu",
            "bfp",
            "crc",
        ];
        let ratified: Vec<_> =
            known().filter(|it| !DRAFTS.iter().any(|name| it.name.starts_with(name))).collect();
        let names: std::collections::HashSet<_> = ratified.iter().map(|it| it.name).collect();
        assert_eq!(names.len(), 3 + 18 + 3 + 8 + 5 + 2, "Zba, Zbb, Zbc, Zbs, and what Zbkb and Zbkx add");
        let dir = tempfile::tempdir().unwrap();
        let source: String = ratified.iter().map(|it| it.text().unwrap() + "\n").collect();
        std::fs::write(dir.path().join("a.s"), source).unwrap();
        let mut assembler = Command::new("riscv64-unknown-elf-as");
        assembler.args(["-march=rv32i_zba_zbb_zbc_zbs_zbkb_zbkx", "a.s"]).current_dir(&dir);
        assert!(assembler.status().expect("see scripts/test").success());
        let file = std::fs::read(dir.path().join("a.out")).unwrap();
        let object = object::File::parse(&*file).unwrap();
        let code: Vec<u8> = ratified.iter().flat_map(|it| it.bits.to_le_bytes()).collect();
        assert!(object.section_by_name(".text").unwrap().data().unwrap() == code);
    }

    /// The encodings are from Clang 14, which assembles the drafts.
    #[test]
    fn drafts_have_their_operands_in_order() {
        for (bits, text, reads, keeps) in [
            (0x6eb6_1533, "cmix a0, a1, a2, a3", &[11, 12, 13][..], true),
            (0x6eb6_5533, "cmov a0, a1, a2, a3", &[11, 12, 13], true),
            (0x64d5_9533, "fsl a0, a1, a2, a3", &[11, 12, 13], true),
            (0x64d5_d533, "fsr a0, a1, a2, a3", &[11, 12, 13], true),
            (0x6455_d513, "fsri a0, a1, a2, 5", &[11, 12], true),
            (0x68c5_d533, "grev a0, a1, a2", &[11, 12], false),
            (0x6835_d513, "grevi a0, a1, 3", &[11], false),
            (0x2835_d513, "gorci a0, a1, 3", &[11], false),
            (0x0835_9513, "shfli a0, a1, 3", &[11], false),
            (0x48c5_f533, "bfp a0, a1, a2", &[11, 12], false),
            (0x48c5_c533, "packu a0, a1, a2", &[11, 12], false),
            (0x28c5_e533, "xperm.h a0, a1, a2", &[11, 12], false),
            (0x6105_9513, "crc32.b a0, a1", &[11], true),
            (0x61a5_9513, "crc32c.w a0, a1", &[11], true),
        ] {
            assert_eq!(BitManipulation::decode(bits).unwrap().text().unwrap(), text);
            let effect = decode(0, |_| Some(bits));
            assert_eq!(numbers(effect.reads).collect::<Vec<_>>(), reads, "{text}");
            assert_eq!((effect.kills, effect.unit), (1 << 10, keeps.then_some(Unit::Multiplier)), "{text}");
        }
    }
}
