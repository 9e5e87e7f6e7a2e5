//! The symbol table, made fit for look-up by the names in the user's source.

use std::ops::Range;

use crate::base::error::{Error, Result, bail, suggestion};

/// What GCC and Clang put after the name of a function that they copy or rename.
const CLONE_SUFFIXES: [&str; 7] =
    ["constprop", "isra", "part", "lto_priv", "llvm", "specialized", "localalias"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub name: String,
    pub address: u32,
    /// As declared, or else up to the next symbol or the section's end. 0 outside any section.
    pub size: u32,
    /// A function, or a label without a type in a code section.
    pub is_code: bool,
    /// It has the type and the size that a compiler gives each function.
    pub is_function: bool,
    /// The file that a local symbol belongs to.
    pub file: Option<String>,
}

impl Symbol {
    fn is_clone_of(&self, name: &str) -> bool {
        let Some(suffix) = self.name.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')) else {
            return false;
        };
        let mut parts = suffix.split('.');
        parts.all(|part| CLONE_SUFFIXES.contains(&part) || part.bytes().all(|byte| byte.is_ascii_digit()))
    }

    /// Clang names a function's static variable `function.name`.
    fn is_static_named(&self, name: &str) -> bool {
        !self.is_code && self.name.split_once('.').is_some_and(|(_, rest)| rest == name)
    }
}

pub(super) struct Declared {
    pub symbol: Symbol,
    pub section: Option<Range<u64>>,
}

pub(super) struct Symbols {
    by_address: Vec<Symbol>,
    /// Indexed like `by_address`.
    has_declared_size: Vec<bool>,
}

impl Symbols {
    pub fn new(mut declared: Vec<Declared>) -> Self {
        declared.sort_by(|a, b| (a.symbol.address, &a.symbol.name).cmp(&(b.symbol.address, &b.symbol.name)));
        declared.dedup_by(|a, b| a.symbol.address == b.symbol.address && a.symbol.name == b.symbol.name);
        // The linker's `__global_pointer$` points into the middle of the data, and ends nothing.
        let boundaries: Vec<u64> = declared
            .iter()
            .filter(|entry| entry.section.is_some() && entry.symbol.name != "__global_pointer$")
            .map(|entry| entry.symbol.address.into())
            .collect();
        let has_declared_size = declared.iter().map(|entry| entry.symbol.size != 0).collect();
        let sized = declared.into_iter().map(|Declared { mut symbol, section }| {
            let start = u64::from(symbol.address);
            if let Some(section) = section.filter(|section| symbol.size == 0 && section.contains(&start)) {
                let next = boundaries.get(boundaries.partition_point(|&address| address <= start));
                symbol.size = (next.map_or(section.end, |&next| next.min(section.end)) - start) as u32;
            }
            symbol
        });
        Self { by_address: sized.collect(), has_declared_size }
    }

    pub fn all(&self) -> &[Symbol] {
        &self.by_address
    }

    pub fn unique(&self, name: &str) -> Result<&Symbol> {
        let mut found = self.matching(|symbol| symbol.name == name);
        if found.is_empty() {
            found = self.matching(|symbol| symbol.is_clone_of(name) || symbol.is_static_named(name));
        }
        match found[..] {
            [] => Err(self.missing(name)),
            [only] => Ok(only),
            _ => {
                let described = found.iter().map(|symbol| {
                    let file = symbol.file.as_ref().map_or_else(String::new, |file| format!(" in {file}"));
                    format!("`{}` at {:#x}{file}", symbol.name, symbol.address)
                });
                let list = described.collect::<Vec<_>>().join(" and ");
                bail!("the symbol `{name}` is ambiguous: there are {list}; give the address, or rename one")
            }
        }
    }

    pub fn with_clones(&self, name: &str) -> Result<Vec<&Symbol>> {
        let mut found = self.matching(|symbol| symbol.is_code && symbol.is_clone_of(name));
        if found.is_empty() || self.by_address.iter().any(|symbol| symbol.name == name) {
            found.insert(0, self.unique(name)?);
        }
        Ok(found)
    }

    /// A function beats a label inside it, and a user's name beats a linker's `_name` at the same place.
    pub fn covering(&self, address: u32) -> Option<&Symbol> {
        let before = self.by_address.partition_point(|symbol| symbol.address <= address);
        self.by_address[..before]
            .iter()
            .zip(&self.has_declared_size)
            .filter(|(symbol, _)| address - symbol.address < symbol.size)
            .max_by_key(|&(symbol, &is_sized)| (is_sized, symbol.address, !symbol.name.starts_with('_')))
            .map(|(symbol, _)| symbol)
    }

    fn matching(&self, wanted: impl Fn(&Symbol) -> bool) -> Vec<&Symbol> {
        self.by_address.iter().filter(|symbol| wanted(symbol)).collect()
    }

    fn missing(&self, name: &str) -> Error {
        if self.by_address.is_empty() {
            return Error::new(format!("there is no symbol `{name}`: the file is stripped of its symbols"));
        }
        let known = self.by_address.iter().filter_map(|symbol| symbol.name.split('.').next());
        let mut advice = suggestion(name, known);
        if advice.is_empty() {
            advice = "; if the source has it, the compiler inlined or dropped it".to_owned();
        }
        Error::new(format!("there is no symbol `{name}`{advice}"))
    }
}
