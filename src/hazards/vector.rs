//! A leakage test vector: one pattern with something between its shares, as a function that runs on a chip too.
//!
//! The function takes the address of a buffer that holds the shares. It loads those that belong in registers, and puts
//! public values on the buses and in the pipeline. Only what follows, from `begin` to `end`, is checked.

use std::fmt::Write;

use super::catalogue::{ALU, Catalogue, Holding, LOAD, mentions};
use super::pattern::{LeakPattern, ShareSide};
use crate::firmware::Firmware;

/// More offsets in the buffer.
const SECOND_HALF: u32 = 16;
const PUBLIC_WORD: u32 = 96;
const UNTOUCHED_WORD: u32 = 112;
const TABLE: u32 = 128;
const BUFFER_BYTES: u32 = TABLE + 256;
/// With the public load and ALU instruction before it, more than a core fetches ahead. Without a trace, a window opens
/// at a fetch.
const PADDING_BEFORE: usize = 4;
/// Inside the window, so that it shows what the last instruction leaves on the buses.
const PADDING_AFTER: usize = 3;

/// What is done between the instruction on A and the one on B.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum RemedyStep {
    /// The registers that hold A, or what was computed from it.
    Clear,
    /// The word that holds A.
    Wipe,
    /// Among the catalogue's.
    Flush(usize),
    /// B comes into its registers only now.
    LoadLate,
    /// A is in a word of its own, and a public value takes its place.
    Separate,
}

impl RemedyStep {
    pub fn id(self, catalogue: &Catalogue) -> &'static str {
        match self {
            Self::Clear => "clear",
            Self::Wipe => "wipe",
            Self::Flush(index) => catalogue.flushes[index].id,
            Self::LoadLate => "late",
            Self::Separate => "separate",
        }
    }
}

/// Which bits of its word a share fills.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShareWidth {
    Whole,
    /// The lowest and the highest; the others are 0. A leak has a witness at once then, even behind a multiplier.
    TwoBits,
}

#[derive(Clone, Copy)]
pub(super) struct TestVector<'a> {
    pub catalogue: &'static Catalogue,
    pub pattern: &'a LeakPattern,
    pub variant: usize,
    pub steps: &'a [RemedyStep],
    pub width: ShareWidth,
}

/// The statements of a vector.
pub(super) struct VectorCode {
    set_up: Vec<String>,
    pub first: Vec<String>,
    pub between: Vec<String>,
    pub second: Vec<String>,
    padding: Vec<String>,
    clean_up: Vec<String>,
}

impl VectorCode {
    /// Each label with the statements that follow it.
    fn blocks(&self) -> [(&'static str, Vec<&String>); 3] {
        let checked = self.first.iter().chain(&self.between).chain(&self.second).chain(&self.padding);
        [
            ("vector", self.set_up.iter().collect()),
            ("begin", checked.collect()),
            ("end", self.clean_up.iter().collect()),
        ]
    }
}

impl TestVector<'_> {
    fn sides(&self) -> &[ShareSide; 2] {
        &self.pattern.variants[self.variant]
    }

    pub fn name(&self) -> String {
        let mut parts = vec![self.pattern.id()];
        if self.pattern.variants.len() > 1 {
            parts.push(self.share_registers().join("_"));
        }
        if !self.steps.is_empty() {
            parts.push(self.steps.iter().map(|step| step.id(self.catalogue)).collect::<Vec<_>>().join("_"));
        }
        parts.join("__")
    }

    /// `$s` of A and of B.
    pub fn share_registers(&self) -> [String; 2] {
        self.sides().map(|side| self.register(side.registers[0]))
    }

    /// Where the shares and the public value are at `begin`.
    pub fn legend(&self) -> String {
        let [base, odd, public, _] = self.catalogue.common_registers.map(|number| self.register(number));
        let place = |side: &ShareSide| {
            let [s, t, _] = side.registers.map(|number| self.register(number));
            match side.holding {
                Holding::Register => format!("is in {s}"),
                Holding::Halves => format!("is {s} ^ {t}"),
                Holding::Word => format!("is at {base} + {}", side.input),
                Holding::Address => format!("is {s} - {base}"),
            }
        };
        let [a, b] = self.sides().each_ref().map(place);
        // A register that is loaded for B gets all of its word.
        let [first, second] = self.sides();
        let a = if second.input & !3 == first.input && second.holding == Holding::Register { &b } else { &a };

        let and_b = if second.code.is_empty() { String::new() } else { format!(", B {b}") };
        let odd = if self.needs_odd() { format!(", {odd} is {base} + 1") } else { String::new() };
        format!("A {a}{and_b}{odd}, and {public} is public")
    }

    fn register(&self, number: u8) -> String {
        format!("{}{number}", self.catalogue.register_prefix)
    }

    fn expand(&self, code: &str, side: &ShareSide) -> Vec<String> {
        let [base, odd, public, unwanted] = self.catalogue.common_registers;
        let ([s, t, d], [a, b]) = (side.registers, self.sides().map(|side| side.registers[0]));
        let value = |placeholder: &str| {
            let is_free = |&number: &u8| number != a && number != b;
            let register = match placeholder {
                "s" => s,
                "t" => t,
                "d" => d,
                "a" => a,
                "base" => base,
                "odd" => odd,
                "p" => public,
                "z" => unwanted,
                "spare" => {
                    self.catalogue.swept_registers.iter().copied().rfind(is_free).expect("a third one")
                }
                "n" => return s.to_string(),
                "n8" => return (8 * s).to_string(),
                "an" => return a.to_string(),
                "entry" => return (TABLE + u32::from(s)).to_string(),
                "in" => return (side.input & !3).to_string(),
                "out" => return side.output.to_string(),
                "public" => return PUBLIC_WORD.to_string(),
                "table" => return TABLE.to_string(),
                _ => unreachable!("the catalogue has no placeholder `{placeholder}`"),
            };
            self.register(register)
        };
        let statement = |text: &str| {
            let mut pieces = text.split('$');
            let mut statement = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let end = piece.find(|next: char| !next.is_ascii_alphanumeric()).unwrap_or(piece.len());
                statement.extend([&value(&piece[..end]), &piece[end..]]);
            }
            statement
        };
        code.split("; ").filter(|text| !text.is_empty()).map(statement).collect()
    }

    /// Brings a share to where its code expects it.
    pub fn preload(&self, side: &ShareSide) -> Vec<String> {
        let Catalogue { load, load_address, .. } = self.catalogue;
        let second_half =
            ShareSide { registers: [side.registers[1]; 3], input: side.input + SECOND_HALF, ..*side };
        match side.holding {
            Holding::Word => Vec::new(),
            Holding::Register => self.expand(load, side),
            Holding::Halves => [self.expand(load, side), self.expand(load, &second_half)].concat(),
            Holding::Address => self.expand(load_address, side),
        }
    }

    fn clear(&self, side: &ShareSide) -> Vec<String> {
        let clear = |it: u8| self.expand(self.catalogue.clear, &ShareSide { registers: [it; 3], ..*side });
        side.used_registers().flat_map(clear).collect()
    }

    fn needs_odd(&self) -> bool {
        let flushes = self.steps.iter().filter_map(|step| match step {
            RemedyStep::Flush(index) => Some(self.catalogue.flushes[*index].code),
            _ => None,
        });
        flushes.chain(self.sides().map(|side| side.code)).any(|code| mentions(code, "$odd"))
    }

    pub fn code(&self) -> VectorCode {
        let (catalogue, [a, b]) = (self.catalogue, self.sides());
        let common = |code: &str| self.expand(code, a);
        let flush = |index: usize| common(catalogue.flushes[index].code);
        let padding = |count: usize| vec![catalogue.padding.to_owned(); count];

        let mut set_up = common(catalogue.enter);
        if self.needs_odd() {
            set_up.extend(common(catalogue.set_odd));
        }
        let early = if self.steps.contains(&RemedyStep::LoadLate) { &[a][..] } else { &[a, b] };
        for preload in early.iter().map(|side| self.preload(side)).filter(|code| !code.is_empty()) {
            set_up.extend([preload, flush(LOAD), flush(ALU)].concat());
        }
        set_up.extend(padding(PADDING_BEFORE));

        let step = |step: &RemedyStep| match *step {
            RemedyStep::Clear => self.clear(a),
            RemedyStep::Wipe => common(catalogue.wipe),
            RemedyStep::Flush(index) => flush(index),
            RemedyStep::LoadLate => self.preload(b),
            RemedyStep::Separate => Vec::new(),
        };
        let clean_up = [flush(ALU), self.clear(a), flush(ALU), self.clear(b), common(catalogue.leave)];
        VectorCode {
            set_up,
            first: self.expand(a.code, a),
            between: self.steps.iter().flat_map(step).collect(),
            second: self.expand(b.code, b),
            padding: padding(PADDING_AFTER),
            clean_up: clean_up.concat(),
        }
    }

    pub fn firmware(&self) -> Firmware {
        let Catalogue { architecture, origin, .. } = *self.catalogue;
        let (code, mut bytes, mut labels) = (self.code(), Vec::new(), Vec::new());
        for (label, statements) in code.blocks() {
            labels.push((label, origin + bytes.len() as u32));
            for statement in statements {
                bytes.extend(
                    architecture.assemble(statement).unwrap_or_else(|| panic!("no form for {statement}")),
                );
            }
        }
        Firmware::of_code(architecture, origin, bytes, &labels)
    }

    /// The offsets of the words whose XOR is the secret.
    fn share_offsets(&self) -> Vec<u32> {
        let mut offsets = Vec::new();
        for side in self.sides() {
            offsets.push(side.input);
            offsets.extend((side.holding == Holding::Halves).then_some(side.input + SECOND_HALF));
        }
        if self.steps.contains(&RemedyStep::Separate) {
            offsets[0] = UNTOUCHED_WORD;
        }
        offsets
    }

    /// Vectors with the same shares have the same policy.
    pub fn policy_file(&self) -> String {
        let offsets: String = self.share_offsets().iter().map(|offset| format!("_{offset}")).collect();
        let part = if self.width == ShareWidth::Whole { "all" } else { "two" };
        format!("{part}_of_{}_bits_at{offsets}.aleak.toml", self.pattern.bits())
    }

    pub fn policy(&self) -> String {
        let top = self.pattern.bits() - 1;
        let share = |at: u32| match self.width {
            ShareWidth::Whole => format!("\"words+{at}[{top}:0]\""),
            ShareWidth::TwoBits => format!("[\"words+{at}[0]\", \"words+{at}[{top}]\"]"),
        };
        let shares: Vec<_> = self.share_offsets().into_iter().map(share).collect();
        format!(
            "version = 1\n\n\
             [firmware]\ncall = \"vector\"\nargs = [\"words\"]\nfrom = \"begin\"\nto = \"end\"\nstop = \"end\"\n\n\
             [[buffer]]\nname = \"words\"\nsize = {BUFFER_BYTES}\n\n\
             [[secret]]\nname = \"secret\"\nshares = [{}]\n",
            shares.join(", ")
        )
    }

    /// `note` is a sentence for the head of the file.
    pub fn assembly(&self, note: &str) -> String {
        let (name, top) = (self.name(), self.pattern.bits() - 1);
        let bits = format!("bits 0 {} {top}", if self.width == ShareWidth::Whole { "to" } else { "and" });
        let offsets: Vec<_> = self.share_offsets().iter().map(u32::to_string).collect();
        let mut text = format!(
            "/* void aleak_{name}(uint32_t words[{}]);\n *\n * {note}\n \
             * The secret is the XOR of {bits} at the byte offsets {}. Clear all other bits before each call.\n \
             * At `begin`, {}. Only the code from there to `end` is checked.\n * Policy: {}\n */\n",
            BUFFER_BYTES / 4,
            offsets.join(", "),
            self.legend(),
            self.policy_file(),
        );
        let mut line = |indent: &str, statement: &str| {
            if !statement.is_empty() {
                writeln!(text, "{indent}{statement}").expect("a string takes all");
            }
        };
        let head = format!(".text; .balign 4; .globl aleak_{name}; .type aleak_{name}, %function");
        self.catalogue.directives.split("; ").chain(head.split("; ")).for_each(|it| line("\t", it));
        line("", &format!("aleak_{name}:"));
        for (label, statements) in self.code().blocks() {
            line("", &format!("{label}:"));
            for statement in statements {
                let wrapper = self.catalogue.wrappers.iter().find(|(start, ..)| statement.starts_with(start));
                let (_, before, after) = wrapper.copied().unwrap_or_default();
                [before, statement, after].iter().for_each(|it| line("\t", it));
            }
        }
        line("\t", &format!(".size aleak_{name}, . - aleak_{name}"));
        text
    }
}
