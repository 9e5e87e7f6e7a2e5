//! Whether the compiler has computed a function's local variables by some address, or has put that off.

use gimli::{AttributeValue, Dwarf, Expression, Operation, Unit};

use super::Firmware;
use super::debug::{Die, ranges};
use super::lines::Bytes;

/// It names a place or a constant, and does not tell a debugger how to compute the value.
fn is_plain(unit: &Unit<Bytes>, location: Expression<Bytes>) -> gimli::Result<bool> {
    let mut operations = location.operations(unit.encoding());
    while let Some(operation) = operations.next()? {
        match operation {
            Operation::Register { .. }
            | Operation::RegisterOffset { .. }
            | Operation::FrameOffset { .. }
            | Operation::Address { .. }
            | Operation::AddressIndex { .. }
            | Operation::UnsignedConstant { .. }
            | Operation::SignedConstant { .. }
            | Operation::EntryValue { .. }
            | Operation::StackValue
            | Operation::Piece { .. } => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

fn has_value(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, variable: &Die, address: u32) -> gimli::Result<bool> {
    let list = match variable.attr_value(gimli::DW_AT_location) {
        Some(AttributeValue::Exprloc(location)) => return is_plain(unit, location),
        Some(list) => dwarf.attr_locations(unit, list)?,
        None => None,
    };
    let Some(mut list) = list else { return Ok(variable.attr_value(gimli::DW_AT_const_value).is_some()) };
    while let Some(entry) = list.next()? {
        if (entry.range.begin..entry.range.end).contains(&address.into()) {
            return is_plain(unit, entry.data);
        }
    }
    Ok(false)
}

/// `None` if the unit has no variable there.
fn in_unit(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, address: u32, line: u32) -> gimli::Result<Option<bool>> {
    let (mut entries, mut skipped_below, mut answer) = (unit.entries(), isize::MAX, None);
    while let Some(entry) = entries.next_dfs()? {
        if entry.depth() > skipped_below {
            continue;
        }
        let is_entered = match entry.tag() {
            gimli::DW_TAG_compile_unit | gimli::DW_TAG_namespace => true,
            gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block => {
                let ranges = ranges(dwarf, unit, entry)?;
                ranges.iter().any(|range| range.contains(&address))
                    || ranges.is_empty() && entry.tag() != gimli::DW_TAG_subprogram
            }
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                let declared = entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value());
                let is_local = entry.depth() > 1 && entry.attr_value(gimli::DW_AT_declaration).is_none();
                if is_local && declared.unwrap_or(0) < line.into() {
                    answer = Some(answer != Some(false) && has_value(dwarf, unit, entry, address)?);
                }
                false
            }
            _ => false,
        };
        skipped_below = if is_entered { isize::MAX } else { entry.depth() };
    }
    Ok(answer)
}

impl Firmware {
    /// Whether DWARF shows that each variable which the function at `address` declares before `line` has its value there.
    pub fn has_computed_locals(&self, address: u32, line: u32) -> bool {
        let dwarf = self.dwarf();
        let mut headers = dwarf.units();
        let units = std::iter::from_fn(|| headers.next().ok()?).filter_map(|header| dwarf.unit(header).ok());
        let answers: Vec<bool> =
            units.filter_map(|unit| in_unit(&dwarf, &unit, address, line).unwrap_or(Some(false))).collect();
        !answers.is_empty() && answers.into_iter().all(|is_computed| is_computed)
    }
}
