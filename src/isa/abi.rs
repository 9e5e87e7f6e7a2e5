//! A calling convention: the job of each register, and where arguments go.

use super::effect::Registers;

pub(crate) struct Abi {
    /// By number, as the assembler spells them.
    pub names: &'static [&'static str],
    pub stack: Registers,
    pub frame: Registers,
    pub link: Registers,
    pub arguments: Registers,
    pub results: Registers,
    /// What a function leaves as it was, the stack pointer included.
    pub preserved: Registers,
    /// The registers that may hold any data.
    pub general: Registers,
    /// A double word starts at an even register. On the stack it is always aligned.
    pub(super) in_even_pairs: bool,
}

/// One argument of a call, with a pointer resolved to its address.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ResolvedArgument {
    Word(u32),
    DoubleWord(u64),
}

impl Abi {
    /// The words for the argument registers, and those for the stack from its pointer upwards.
    pub fn assign(&self, arguments: &[ResolvedArgument]) -> (Vec<u32>, Vec<u32>) {
        let (mut words, registers) = (Vec::new(), self.arguments.count_ones() as usize);
        for &argument in arguments {
            match argument {
                ResolvedArgument::Word(word) => words.push(word),
                ResolvedArgument::DoubleWord(pair) => {
                    if self.in_even_pairs || words.len() > registers {
                        words.resize(words.len().next_multiple_of(2), 0);
                    }
                    words.extend([pair as u32, (pair >> 32) as u32]);
                }
            }
        }
        let stack = words.split_off(words.len().min(registers));
        (words, stack)
    }
}
