//! An assembler for the instructions of the programs that aleak generates, so that it needs no toolchain.
//!
//! A statement is spelt as the GNU and Clang assemblers read it, in a way that leaves them no choice of encoding.

mod riscv;
mod thumb;

use super::Architecture;
use super::text::{is_name_character, split_name};

/// Where the bits of an operand go: runs of `(lowest bit of the value, width, lowest bit in the instruction)`.
struct OperandField {
    runs: &'static [(u32, u32, u32)],
    /// What the value has outside the runs.
    implied: u32,
}

/// A statement with `R` for each register and `N` for each number, its bits with those at zero, and their fields.
type EncodingForm = (&'static str, u32, &'static [OperandField]);

const fn field(runs: &'static [(u32, u32, u32)]) -> OperandField {
    OperandField { runs, implied: 0 }
}

impl OperandField {
    /// `None` if the value does not fit.
    fn place(&self, value: u32) -> Option<u32> {
        let (mut bits, mut rest) = (0, value);
        for &(from, width, to) in self.runs {
            let mask = (1 << width) - 1;
            bits |= (value >> from & mask) << to;
            rest &= !(mask << from);
        }
        (rest == self.implied).then_some(bits)
    }
}

/// The statement as an [`EncodingForm`] spells it, and the values that were taken out.
fn shape_of(statement: &str) -> (String, Vec<u32>) {
    let (mnemonic, operands) = split_name(statement);
    let (mut shape, mut values) = (format!("{mnemonic} "), Vec::new());
    for piece in operands.split_inclusive(|next| !is_name_character(next)) {
        let word = piece.trim_end_matches(|last| !is_name_character(last));
        let (letter, digits) = word.strip_prefix(['x', 'r', 's']).map_or(("N", word), |digits| ("R", digits));
        let value = digits.parse::<u32>().ok();
        shape.extend([if value.is_some() { letter } else { word }, &piece[word.len()..]]);
        values.extend(value);
    }
    (shape, values)
}

impl Architecture {
    /// The bytes of one statement, and none for a label. `None` if it has no known form, or an operand does not fit.
    pub fn assemble(self, statement: &str) -> Option<Vec<u8>> {
        if statement.ends_with(':') {
            return Some(Vec::new());
        }
        let (fixed, forms) = match self {
            Self::Rv32 => (riscv::FIXED, riscv::FORMS),
            Self::Armv7m => (thumb::FIXED, thumb::FORMS),
        };
        let bits = match fixed.iter().find(|(text, _)| *text == statement) {
            Some(&(_, bits)) => bits,
            None => {
                let (shape, values) = shape_of(statement);
                let &(_, bits, fields) = forms.iter().find(|(known, ..)| *known == shape)?;
                fields
                    .iter()
                    .zip(values)
                    .try_fold(bits, |bits, (field, value)| Some(bits | field.place(value)?))?
            }
        };
        Some(match self {
            Self::Rv32 if bits & 3 == 3 => bits.to_le_bytes().into(),
            Self::Armv7m if bits > 0xffff => bits.rotate_left(16).to_le_bytes().into(),
            _ => (bits as u16).to_le_bytes().into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_that_does_not_fit_is_refused() {
        assert_eq!(Architecture::Rv32.assemble("c.lw x9, 32(x8)"), Some(vec![0x04, 0x50]));
        for statement in ["c.lw x5, 32(x8)", "c.lw x9, 34(x8)", "c.lw x9, 128(x8)", "fence"] {
            assert_eq!(Architecture::Rv32.assemble(statement), None, "{statement}");
        }
    }
}
