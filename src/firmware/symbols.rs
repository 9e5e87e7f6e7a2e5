//! The symbol table, made fit for look-up by the names in the user's source.

use std::ops::Range;

use super::names::{SourceName, identifier, without_clone_suffix};
use crate::base::error::{Error, Result, suggestion};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// As the linker knows it.
    pub name: String,
    /// If `name` is mangled, what C++ or Rust calls it.
    pub source_name: Option<SourceName>,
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
    /// What a report calls it.
    pub fn spelling(&self) -> &str {
        self.source_name.as_ref().map_or(&self.name, |name| &name.path)
    }

    fn is_clone(&self) -> bool {
        without_clone_suffix(&self.name) != self.name
    }

    fn is_clone_of(&self, name: &str) -> bool {
        let is_longer = self.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
        is_longer && without_clone_suffix(&self.name).len() <= name.len()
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

    /// The symbols that `name` fits best as a C++ or Rust name, with their clones.
    fn by_source_name(&self, name: &str) -> Vec<&Symbol> {
        let fits = self.by_address.iter().filter_map(|it| Some((it.source_name.as_ref()?.fit(name)?, it)));
        let fits: Vec<_> = fits.collect();
        let best = fits.iter().map(|&(fit, _)| fit).min();
        fits.into_iter().filter(|&(fit, _)| Some(fit) == best).map(|(_, symbol)| symbol).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.candidates(name).is_empty()
    }

    /// The symbols of exactly that name, or else its renamed forms.
    pub fn by_linker_name(&self, name: &str) -> Vec<&Symbol> {
        match self.matching(|symbol| symbol.name == name) {
            none if none.is_empty() => {
                self.matching(|symbol| symbol.is_clone_of(name) || symbol.is_static_named(name))
            }
            found => found,
        }
    }

    fn candidates(&self, name: &str) -> Vec<&Symbol> {
        let mut found = self.by_linker_name(name);
        if found.is_empty() {
            let all = self.by_source_name(name);
            let has_original = |clone: &Symbol| all.iter().any(|it| clone.is_clone_of(&it.name));
            found.extend(all.iter().filter(|symbol| !(symbol.is_clone() && has_original(symbol))));
            // A constructor has two symbols.
            found.dedup_by_key(|symbol| symbol.address);
        }
        found
    }

    pub fn unique(&self, name: &str) -> Result<&Symbol> {
        match self.candidates(name)[..] {
            [] => Err(self.missing(name)),
            [only] => Ok(only),
            ref several => Err(ambiguous(name, several)),
        }
    }

    /// Overloads and the instances of a template count as clones, since the source has one name for them.
    pub fn with_clones(&self, name: &str) -> Result<Vec<&Symbol>> {
        let mut found = self.matching(|symbol| symbol.is_code && symbol.is_clone_of(name));
        if self.by_address.iter().any(|symbol| symbol.name == name) {
            found.insert(0, self.unique(name)?);
        }
        let mut spelt = self.by_source_name(name);
        let family = |symbol: &Symbol| symbol.source_name.as_ref().map(SourceName::family);
        // Beside a C function, only its overloads have the same name.
        spelt.retain(|it| it.is_code && (found.is_empty() || family(it).is_some_and(|path| path == [name])));
        if spelt.iter().any(|symbol| family(symbol) != family(spelt[0])) {
            return Err(ambiguous(name, &spelt));
        }
        found.extend(spelt);
        if found.is_empty() { Ok(vec![self.unique(name)?]) } else { Ok(found) }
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
        let wanted = identifier(name);
        let names = || self.by_address.iter().filter_map(|symbol| symbol.source_name.as_ref());
        let short: Vec<String> = names().map(|name| identifier(&name.path)).collect();
        let plain = self.by_address.iter().filter_map(|symbol| symbol.name.split('.').next());
        let known = plain.chain(names().map(|name| &*name.path)).chain(short.iter().map(String::as_str));
        let mut advice = match names().zip(&short).find(|(_, short)| **short == wanted) {
            Some((namesake, _)) => format!("; did you mean `{}`?", namesake.in_full()),
            None => suggestion(name, known),
        };
        if advice.is_empty() {
            advice = "; if the source has it, the compiler inlined or dropped it".to_owned();
        }
        Error::new(format!("there is no symbol `{name}`{advice}"))
    }
}

fn ambiguous(name: &str, found: &[&Symbol]) -> Error {
    const LISTED: usize = 8;
    let described = found.iter().take(LISTED).map(|symbol| {
        let file = symbol.file.as_ref().map_or_else(String::new, |file| format!(" in {file}"));
        let name = symbol.source_name.as_ref().map_or(&*symbol.name, SourceName::in_full);
        format!("`{name}` at {:#x}{file}", symbol.address)
    });
    let more = (found.len() > LISTED).then(|| format!("{} more", found.len() - LISTED));
    let list = described.chain(more).collect::<Vec<_>>().join(" and ");
    let remedy = match found.iter().any(|symbol| symbol.source_name != found[0].source_name) {
        true => "write one of these names in full, or give the address",
        false => "give the address, or rename one",
    };
    Error::new(format!("the symbol `{name}` is ambiguous: there are {list}; {remedy}"))
}
