//! What DWARF says of functions, their inlined copies and variables. Damaged information counts as none.

use std::ops::Range;

use gimli::{AttributeValue, DwAt, DwTag, Dwarf, Operation, Reader, Unit};
use hashbrown::HashMap;

use super::Firmware;
use super::lines::Bytes;
use super::names::SourceName;

pub(super) type Die = gimli::DebuggingInformationEntry<Bytes>;

/// Bounds the walk along links that a damaged file leads in a circle.
const LONGEST_CHAIN: usize = 32;

/// What a variable's type lets the compiler assume of its content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Qualifier {
    Plain,
    Const,
    Volatile,
}

/// An entry that others refer to.
struct DieLink {
    tag: DwTag,
    /// Of a function or a variable.
    name: Option<SourceName>,
    /// Its name for the linker, which `asm("label")` may have chosen.
    label: Option<String>,
    /// The entry that declares it, or else its type.
    next: Option<usize>,
}

#[derive(Default)]
pub(crate) struct DebugInfo {
    /// By offset in `.debug_info`.
    links: HashMap<usize, DieLink>,
    functions: Vec<Range<u32>>,
    assembly: Vec<Range<u32>>,
    /// Each inlined copy: its entry, and its addresses.
    copies: Vec<(usize, Vec<Range<u32>>)>,
    /// By address.
    variables: HashMap<u32, usize>,
    /// Each piece of a function: its address, and its entry.
    entries: Vec<(u32, usize)>,
}

pub(super) fn ranges(
    dwarf: &Dwarf<Bytes>,
    unit: &Unit<Bytes>,
    entry: &Die,
) -> gimli::Result<Vec<Range<u32>>> {
    let (mut found, mut ranges) = (dwarf.die_ranges(unit, entry)?, Vec::new());
    while let Some(range) = found.next()? {
        ranges.extend((range.begin < range.end).then_some(range.begin as u32..range.end as u32));
    }
    Ok(ranges)
}

fn text(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Die, name: DwAt) -> Option<String> {
    Some(dwarf.attr_string(unit, entry.attr_value(name)?).ok()?.to_string_lossy().ok()?.into_owned())
}

/// `scopes` are the namespaces and types around the entry, each with its depth.
fn link(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Die, scopes: &[(isize, String)]) -> DieLink {
    let target = |name: DwAt| match entry.attr_value(name)? {
        AttributeValue::UnitRef(offset) => Some(offset.to_debug_info_offset(&unit.header)?.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    };
    let name = || {
        let linked = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
        let linked = linked.into_iter().find_map(|name| text(dwarf, unit, entry, name));
        linked.as_deref().and_then(SourceName::demangle).or_else(|| {
            let scopes: String = scopes.iter().map(|(_, scope)| format!("{scope}::")).collect();
            let path = scopes + &text(dwarf, unit, entry, gimli::DW_AT_name)?;
            Some(SourceName { path, signature: None })
        })
    };
    let is_named = matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_variable);
    let targets = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_type];
    DieLink {
        tag: entry.tag(),
        name: is_named.then(name).flatten(),
        label: is_named.then(|| text(dwarf, unit, entry, gimli::DW_AT_linkage_name)).flatten(),
        next: targets.into_iter().find_map(target),
    }
}

fn fixed_address(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Die) -> Option<u32> {
    let location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    let mut operations = location.operations(unit.encoding());
    let base = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => dwarf.address(unit, index).ok()?,
        _ => return None,
    };
    // LLVM merges variables into one block, and gives each an offset in it.
    let offset =
        if let Some(Operation::PlusConstant { value }) = operations.next().ok()? { value } else { 0 };
    Some(base.wrapping_add(offset) as u32)
}

impl DebugInfo {
    pub(super) fn read(firmware: &Firmware) -> Self {
        let (dwarf, mut info) = (firmware.dwarf(), Self::default());
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let known = info.functions.len();
            if dwarf.unit(header).and_then(|unit| info.read_unit(firmware, &dwarf, &unit)).is_err() {
                info.functions.truncate(known);
            }
        }
        info
    }

    fn read_unit(
        &mut self,
        firmware: &Firmware,
        dwarf: &Dwarf<Bytes>,
        unit: &Unit<Bytes>,
    ) -> gimli::Result<()> {
        let (mut entries, mut is_linked, mut scopes) = (unit.entries(), false, Vec::new());
        while let Some(entry) = entries.next_dfs()? {
            let Some(offset) = entry.offset().to_debug_info_offset(&unit.header) else { break };
            scopes.retain(|(depth, _)| *depth < entry.depth());
            match entry.tag() {
                gimli::DW_TAG_namespace
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_union_type => {
                    scopes.extend(text(dwarf, unit, entry, gimli::DW_AT_name).map(|it| (entry.depth(), it)));
                    continue;
                }
                gimli::DW_TAG_compile_unit => {
                    let assembly = AttributeValue::Language(gimli::DW_LANG_Mips_Assembler);
                    if entry.attr_value(gimli::DW_AT_language) == Some(assembly) {
                        self.assembly.extend(ranges(dwarf, unit, entry)?);
                        break;
                    }
                }
                gimli::DW_TAG_subprogram => {
                    let ranges = ranges(dwarf, unit, entry)?;
                    // The linker moves a function that it discards to address 0, where there may be another.
                    let is_there = |range: &Range<u32>| {
                        range.start > 1 || firmware.symbol_at(0).is_some_and(|it| it.size == range.end)
                    };
                    is_linked = ranges.first().map_or(is_linked, is_there);
                    self.entries.extend(ranges.iter().filter(|_| is_linked).map(|it| (it.start, offset.0)));
                    self.functions.extend(ranges.into_iter().filter(|_| is_linked));
                }
                gimli::DW_TAG_inlined_subroutine if is_linked => {
                    self.copies.push((offset.0, ranges(dwarf, unit, entry)?));
                }
                gimli::DW_TAG_variable => {
                    self.variables
                        .extend(fixed_address(dwarf, unit, entry).map(|address| (address, offset.0)));
                }
                gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_typedef
                | gimli::DW_TAG_array_type => {}
                _ => continue,
            }
            self.links.insert(offset.0, link(dwarf, unit, entry, &scopes));
        }
        Ok(())
    }

    fn chain(&self, first: usize) -> impl Iterator<Item = &DieLink> {
        std::iter::successors(self.links.get(&first), |link| self.links.get(&link.next?)).take(LONGEST_CHAIN)
    }

    pub(super) fn has_functions(&self) -> bool {
        !self.functions.is_empty()
    }

    /// The code of which it is known what was inlined there.
    pub fn described(&self) -> impl Iterator<Item = &Range<u32>> {
        self.functions.iter().chain(&self.assembly)
    }

    /// The addresses of each place where the function `name` was inlined.
    pub fn copies_of(&self, name: &str) -> impl Iterator<Item = &[Range<u32>]> {
        let written = SourceName::demangle(name).map_or(name.to_owned(), |it| it.in_full().to_owned());
        let copies = self.copies.iter().filter(move |(entry, _)| self.is_named(*entry, &written));
        copies.map(|(_, ranges)| ranges.as_slice())
    }

    /// Whether `name` fits the function or variable that starts at `address`.
    pub(super) fn declares(&self, name: &str, address: u32) -> bool {
        let functions = self.entries.iter().filter(|(start, _)| *start == address).map(|(_, entry)| entry);
        functions.chain(self.variables.get(&address)).any(|&entry| self.is_named(entry, name))
    }

    fn is_named(&self, entry: usize, name: &str) -> bool {
        self.chain(entry).any(|link| {
            link.label.as_deref() == Some(name)
                || link.name.as_ref().is_some_and(|own| own.fit(name).is_some())
        })
    }

    /// Of the variable that starts at `address`.
    pub fn qualifier(&self, address: u32) -> Option<Qualifier> {
        let tags: Vec<DwTag> = self.chain(*self.variables.get(&address)?).map(|link| link.tag).collect();
        Some(match [gimli::DW_TAG_volatile_type, gimli::DW_TAG_const_type].map(|tag| tags.contains(&tag)) {
            [true, _] => Qualifier::Volatile,
            [false, true] => Qualifier::Const,
            [false, false] => Qualifier::Plain,
        })
    }
}
