//! Finds and replaces registers in the text of an instruction, under any name that the source has for them.
//!
//! A name may be missed, as in `lsl r2`. The caller decodes what was built, and drops a renaming that came out wrong.

use hashbrown::HashMap;

use super::sites::SiteList;
use crate::isa::text::{operands, split_name};

pub(super) struct RegisterNames {
    numbers: HashMap<String, u8>,
    spellings: &'static [&'static str],
}

impl RegisterNames {
    pub fn new(program: &SiteList) -> Self {
        let known = program.firmware.architecture.register_names().into_iter();
        let numbers = known.map(|(name, number)| (name, number as u8)).collect();
        let mut names = Self { numbers, spellings: program.abi().names };
        for id in program.listing.leaves() {
            let words: Vec<&str> = program.listing.statement(id).code.split_whitespace().collect();
            if let [alias, ".req", register] | ["#define", alias, register] = words[..] {
                names.numbers.extend(names.number(register).map(|number| (alias.to_owned(), number)));
            }
        }
        names
    }

    fn number(&self, name: &str) -> Option<u8> {
        self.numbers.get(name).or_else(|| self.numbers.get(&name.to_ascii_lowercase())).copied()
    }

    pub fn is_first_operand(&self, code: &str, register: u8) -> bool {
        operands(split_name(code).1).first().is_some_and(|first| self.number(first) == Some(register))
    }

    /// Replaces `from` in the operands at the `wanted` positions. `None` if it is in none of them.
    pub fn replace(&self, code: &str, from: u8, to: u8, wanted: impl Fn(usize) -> bool) -> Option<String> {
        let (name, rest) = split_name(code);
        let old = operands(rest);
        let renamed =
            |(at, operand): (usize, &&str)| self.in_operand(operand, from, to).filter(|_| wanted(at));
        let new: Vec<Option<String>> = old.iter().enumerate().map(renamed).collect();
        let all: Vec<&str> = old.iter().zip(&new).map(|(old, new)| new.as_deref().unwrap_or(old)).collect();
        new.iter().any(Option::is_some).then(|| format!("{name} {}", all.join(", ")))
    }

    fn in_operand(&self, operand: &str, from: u8, to: u8) -> Option<String> {
        let alone =
            |name: &str| (self.number(name.trim()) == Some(from)).then(|| self.spellings[to as usize]);
        if let Some((inside, after)) = operand.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            let parts = operands(inside);
            let renamed: Vec<&str> = parts.iter().map(|part| alone(part).unwrap_or(part)).collect();
            return (renamed != parts).then(|| format!("[{}]{after}", renamed.join(", ")));
        }
        match operand.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) {
            // In `%hi(a0)`, the name is that of a variable.
            Some((offset, _)) if offset.contains('%') && !offset.contains(')') => None,
            Some((offset, base)) => Some(format!("{offset}({})", alone(base)?)),
            None => alone(operand).map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_registers_are_replaced() {
        let numbers = [("a0", 0), ("share", 0)].map(|(name, number)| (name.to_owned(), number)).into();
        let names = RegisterNames { numbers, spellings: &["a0", "t1"] };
        let check = |code, expected| assert_eq!(names.replace(code, 0, 1, |at| at > 0).as_deref(), expected);
        check("lw a0,%lo(a0)(a0)", Some("lw a0, %lo(a0)(t1)"));
        check("addi a0,a5,%lo(a0)", None);
        check("xor share, share, A0", Some("xor share, t1, t1"));
        check("ldr r1, [a0, #4]!", Some("ldr r1, [t1, #4]!"));
        check("ldr r1, =a0", None);
    }
}
