//! A linked ELF file: its memory image, symbols, source lines and instructions. Knows no CPU.

mod attributes;
mod debug;
mod elf;
mod instructions;
mod lines;
mod locals;
mod names;
mod symbols;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use debug::{DebugInfo, Qualifier};
pub(crate) use lines::InlinedFrame;
pub(crate) use symbols::Symbol;

use crate::base::error::{Error, Result};
use crate::base::input::FileKind;
use crate::isa::Architecture;
use lines::Lines;
use symbols::Symbols;

/// A loadable segment. It ends within the address space at both of its addresses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Segment {
    /// Where `bytes` lie at reset.
    pub load_address: u32,
    /// Where the program uses them. Start-up code copies them if the two differ.
    pub run_address: u32,
    pub bytes: Vec<u8>,
    /// How many zeroed bytes follow `bytes` at the run address.
    pub bss_size: u32,
}

struct Section {
    name: String,
    in_file: Range<usize>,
    compressed: Option<object::CompressedFileRange>,
    /// Empty unless it is loaded.
    addresses: Range<u64>,
    is_writable: bool,
    is_code: bool,
}

/// A clone shares all of it.
#[derive(Clone)]
pub(crate) struct Firmware {
    pub path: PathBuf,
    pub architecture: Architecture,
    /// Without the Thumb bit, like every address here.
    pub entry: u32,
    pub segments: Arc<[Segment]>,
    /// What each thread's variables hold at first. Its addresses mean nothing.
    pub thread_locals: Option<Segment>,
    file: Arc<Vec<u8>>,
    sections: Arc<[Section]>,
    symbols: Arc<Symbols>,
    dwarf: Arc<OnceLock<Arc<gimli::Dwarf<lines::Bytes>>>>,
    /// By address, the letters of the mapping symbols: `d` starts data, `a` A32 code, `t` and `x` other instructions.
    mapping: Arc<[(u32, char)]>,
    lines: Arc<OnceLock<Lines>>,
    debug: Arc<OnceLock<DebugInfo>>,
}

impl Firmware {
    pub fn load(path: &Path) -> Result<Self> {
        let file = FileKind::Large.read(path)?;
        elf::parse(path, file).map_err(|cause| Error::in_file(path, cause))
    }

    /// Code that aleak generated, with its entry at `origin` and a symbol for each label.
    pub fn of_code(architecture: Architecture, origin: u32, bytes: Vec<u8>, labels: &[(&str, u32)]) -> Self {
        let section = u64::from(origin)..u64::from(origin) + bytes.len() as u64;
        let declare = |&(name, address): &(&str, u32)| {
            let (name, source_name, file) = (name.to_owned(), None, None);
            let symbol =
                Symbol { name, source_name, address, size: 0, is_code: true, is_function: false, file };
            symbols::Declared { symbol, section: Some(section.clone()) }
        };
        Self {
            path: "the generated code".into(),
            architecture,
            entry: origin,
            symbols: Symbols::new(labels.iter().map(declare).collect()).into(),
            segments: [Segment { load_address: origin, run_address: origin, bytes, bss_size: 0 }].into(),
            thread_locals: None,
            file: Arc::default(),
            sections: Arc::default(),
            dwarf: Arc::default(),
            mapping: Arc::default(),
            lines: Arc::default(),
            debug: Arc::default(),
        }
    }

    /// The content of the first section of that name, loadable or not.
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        let section = self.sections.iter().find(|section| section.name == name)?;
        Some(&self.file[section.in_file.clone()])
    }

    /// The file's bytes from a run address to the end of its segment; none outside the image.
    pub fn bytes_from(&self, address: u32) -> &[u8] {
        let mut tails = self
            .segments
            .iter()
            .filter_map(|segment| segment.bytes.get(address.checked_sub(segment.run_address)? as usize..));
        tails.find(|tail| !tail.is_empty()).unwrap_or_default()
    }

    /// The file's four bytes at a run address.
    pub fn word(&self, address: u32) -> Option<u32> {
        self.bytes_from(address).first_chunk().map(|&bytes| u32::from_le_bytes(bytes))
    }

    fn section_at(&self, address: u32) -> Option<&Section> {
        self.sections.iter().find(|section| section.addresses.contains(&address.into()))
    }

    /// The name of the section that gives `address` its first content, and whether the program may write there.
    pub fn initialised_in(&self, address: u32) -> Option<(&str, bool)> {
        self.section_at(address).map(|section| (section.name.as_str(), section.is_writable))
    }

    /// Whether the file has instructions at `address`, and no constants or padding.
    pub fn is_code(&self, address: u32) -> bool {
        let Some(section) = self.section_at(address) else {
            return self.sections.is_empty() && !self.bytes_from(address).is_empty();
        };
        self.mapping_letter(section, address).map_or(section.is_code, |letter| letter != 'd')
    }

    /// Whether the code at `address` is in Arm's 32-bit instruction set, which a Cortex-M lacks.
    pub fn is_a32(&self, address: u32) -> bool {
        // Without symbols, the condition "always" at the top of most words tells.
        let is_always =
            |index: &u32| self.word(address.wrapping_add(4 * index)).is_some_and(|word| word >> 28 == 14);
        let letter = self.section_at(address).and_then(|section| self.mapping_letter(section, address));
        self.architecture == Architecture::Armv7m
            && letter.map_or_else(|| (0..4).filter(is_always).count() >= 3, |letter| letter == 'a')
    }

    fn mapping_letter(&self, section: &Section, address: u32) -> Option<char> {
        let &(start, letter) =
            self.mapping[..self.mapping.partition_point(|&(start, _)| start <= address)].last()?;
        section.addresses.contains(&start.into()).then_some(letter)
    }

    /// The reset handler, if the image begins with a Cortex-M vector table.
    fn reset_vector(&self) -> Option<u32> {
        let loaded = self.sections.iter().filter(|section| !section.addresses.is_empty());
        let table = loaded.map(|section| section.addresses.start as u32).min()?;
        let (stack, reset) = (self.word(table)?, self.word(table.checked_add(4)?)?);
        let handler = self.symbol_at(reset & !1).filter(|it| it.is_code && it.address | 1 == reset)?;
        (self.architecture == Architecture::Armv7m && stack != 0 && stack % 4 == 0).then_some(handler.address)
    }

    /// The sections that hold instructions.
    pub fn code_sections(&self) -> impl Iterator<Item = Range<u32>> {
        let code = self.sections.iter().filter(|section| section.is_code);
        code.map(|section| section.addresses.start as u32..section.addresses.end as u32)
    }

    /// Whether a compiler made some of the code, and so may have inlined, moved or folded it.
    pub fn is_compiled(&self) -> bool {
        let comment = String::from_utf8_lossy(self.section(".comment").unwrap_or_default());
        let is_source = |file: &String| [".c", ".cc", ".cpp"].iter().any(|end| file.ends_with(end));
        ["GCC:", "clang", "rustc"].iter().any(|name| comment.contains(name))
            || self.symbols().iter().filter_map(|symbol| symbol.file.as_ref()).any(is_source)
            || self.debug().has_functions()
    }

    pub fn debug(&self) -> &DebugInfo {
        self.debug.get_or_init(|| DebugInfo::read(self))
    }

    /// All named symbols, by address.
    pub fn symbols(&self) -> &[Symbol] {
        self.symbols.all()
    }

    /// The one symbol of that name, or else its one renamed form: a clone `name.constprop.0` (whose
    /// parameters may differ from the source's), a function's static variable `name.0`, or a mangled name.
    pub fn symbol(&self, name: &str) -> Result<&Symbol> {
        self.symbols.unique(self.linker_name(name)).map_err(|cause| Error::in_file(&self.path, cause))
    }

    /// Every place where the function `name` can be entered: itself, its overloads, and the compiler's clones of them.
    pub fn symbol_and_clones(&self, name: &str) -> Result<Vec<&Symbol>> {
        self.symbols.with_clones(self.linker_name(name)).map_err(|cause| Error::in_file(&self.path, cause))
    }

    /// For a name that aleak looks for itself. A method `Task::main` is not the program's `main`.
    pub fn c_symbol(&self, name: &str) -> Option<&Symbol> {
        if let [only] = self.symbols.by_linker_name(name)[..] { Some(only) } else { None }
    }

    /// Whether any symbol has that name, be it one or several.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.has(self.linker_name(name))
    }

    /// The symbol of an `extern "C"` or `#[no_mangle]` item has no scopes. Only the debug information knows them.
    fn linker_name<'a>(&'a self, name: &'a str) -> &'a str {
        let bare = names::identifier(name);
        if bare == name || self.symbols.has(name) {
            return name;
        }
        let namesakes = self.symbols().iter().filter(|it| names::without_clone_suffix(&it.name) == bare);
        let mut declared = namesakes.filter(|symbol| self.debug().declares(name, symbol.address));
        declared.next().map_or(name, |symbol| names::without_clone_suffix(&symbol.name))
    }

    /// The symbol that covers `address`.
    pub fn symbol_at(&self, address: u32) -> Option<&Symbol> {
        self.symbols.covering(address)
    }

    /// Each address at which the code of that line starts. `file` may be any tail of the path.
    pub fn line_addresses(&self, file: &str, line: u32) -> Result<Vec<u32>> {
        Ok(self.lines().addresses(file, self.line_with_code(file, line)?))
    }

    /// `line` itself or, if the compiler left no code of it, the next line of its function that has some.
    pub fn line_with_code(&self, file: &str, line: u32) -> Result<u32> {
        self.lines().with_code(file, line).map_err(|cause| Error::in_file(&self.path, cause))
    }

    /// The function and line of an instruction, then the calls that it was inlined at, innermost
    /// first. Never empty.
    pub fn frames(&self, address: u32) -> Vec<InlinedFrame> {
        self.lines().frames(address, self.symbol_at(address))
    }

    /// The functions of [`Self::frames`] as release 0.1.0 named them, which the ids in its baselines hold. It demangled
    /// no name, and read no compressed section.
    pub fn former_functions(&self, address: u32) -> Vec<Option<String>> {
        let symbol = self.symbol_at(address).map(|symbol| &symbol.name);
        let is_compressed = |section: &Section| section.name == ".debug_info" && section.compressed.is_some();
        let chain = self.lines().inline_chain(address).filter(|_| !self.sections.iter().any(is_compressed));
        let chain: Vec<_> = chain.into_iter().flatten().map(|frame| frame.function).collect();
        match chain.last() {
            Some(Some(outermost)) if symbol.is_none_or(|name| name.starts_with(outermost)) => chain,
            _ => vec![symbol.cloned()],
        }
    }

    /// A section that cannot be decompressed counts as missing, like other damaged debug information.
    fn dwarf(&self) -> Arc<gimli::Dwarf<lines::Bytes>> {
        let content = |name: &str| match self.sections.iter().find(|it| it.name == name)?.compressed {
            Some(range) => elf::decompress(&self.file, range).map(Into::into),
            None => self.section(name).map(Arc::from),
        };
        let load = || {
            let Ok(dwarf) = gimli::Dwarf::load(|id| {
                let bytes = content(id.name()).unwrap_or_default();
                Ok::<_, std::convert::Infallible>(lines::Bytes::new(bytes, gimli::LittleEndian))
            });
            Arc::new(dwarf)
        };
        self.dwarf.get_or_init(load).clone()
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::read(self))
    }
}
