//! What DWARF says of functions, their inlined copies and variables. Damaged information counts as none.

use std::ops::Range;

use gimli::{AttributeValue, DwAt, DwTag, Dwarf, Operation, Reader, Unit};
use hashbrown::HashMap;

use super::Firmware;
use super::lines::Bytes;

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
    names: Vec<String>,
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

fn link(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Die) -> DieLink {
    let text = |name: DwAt| {
        Some(dwarf.attr_string(unit, entry.attr_value(name)?).ok()?.to_string_lossy().ok()?.into_owned())
    };
    let target = |name: DwAt| match entry.attr_value(name)? {
        AttributeValue::UnitRef(offset) => Some(offset.to_debug_info_offset(&unit.header)?.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    };
    let is_function = entry.tag() == gimli::DW_TAG_subprogram;
    let names = [gimli::DW_AT_name, gimli::DW_AT_linkage_name].into_iter().filter(|_| is_function);
    let targets = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_type];
    DieLink {
        tag: entry.tag(),
        names: names.filter_map(text).collect(),
        next: targets.into_iter().find_map(target),
    }
}

fn fixed_address(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: &Die) -> Option<u32> {
    let location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    match location.operations(unit.encoding()).next().ok()?? {
        Operation::Address { address } => Some(address as u32),
        Operation::AddressIndex { index } => Some(dwarf.address(unit, index).ok()? as u32),
        _ => None,
    }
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
        let (mut entries, mut is_linked) = (unit.entries(), false);
        while let Some(entry) = entries.next_dfs()? {
            let Some(offset) = entry.offset().to_debug_info_offset(&unit.header) else { break };
            match entry.tag() {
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
            self.links.insert(offset.0, link(dwarf, unit, entry));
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
        let is_named = move |link: &DieLink| link.names.iter().any(|known| known == name);
        let copies = self.copies.iter().filter(move |(entry, _)| self.chain(*entry).any(is_named));
        copies.map(|(_, ranges)| ranges.as_slice())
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
