//! Reads `[netlist]`, `[firmware]`, `[[buffer]]` and `probes`.

use super::entries::{allow_inner, read_cycles};
use super::{
    Argument, Base, Buffer, CodePoint, FirmwareSection, Initial, Literal, NetlistSection, Pattern, Place,
    ProbeFilter, TomlField, TomlTable, Until, keys,
};
use crate::base::error::Result;

pub(super) fn netlist(table: &TomlTable<'_>, verilog: bool) -> Result<NetlistSection> {
    allow_inner(table, &keys::NETLIST)?;
    if !verilog {
        table.refuse(
            &["define", "parameters"],
            "this is for Verilog input, and cannot change a JSON netlist",
        )?;
    }
    let cycles = table.optional("cycles", TomlField::cycle_count)?;
    let check = table.optional("check", |field| match (read_cycles(field)?, cycles) {
        (check, Some(cycles)) if check.last.unwrap_or(check.first) >= cycles => {
            Err(field.error(format!("the run has only the cycles 0 to {}", cycles - 1)))
        }
        (check, _) => Ok(check),
    })?;
    let parameters = definitions(table, "parameters")?.into_iter().map(|(name, value)| match value {
        Some(value) => Ok((name, value)),
        None => Err(table.origin.error(format!("the parameter `{name}` needs a value"))),
    });
    Ok(NetlistSection {
        origin: Some(table.origin.clone()),
        top: table.optional("top", |field| inert(field, field.string()?))?,
        clock: table.optional("clock", TomlField::string)?,
        cycles,
        until: table.optional("until", until)?,
        check,
        initial: table.optional("initial", initial)?.unwrap_or_default(),
        sources: table.list("sources", TomlField::path)?,
        include: table.list("include", TomlField::path)?,
        define: definitions(table, "define")?,
        parameters: parameters.collect::<Result<_>>()?,
    })
}

/// Reads `0`, `1` or `{ place = value, "*" = 0 }`.
fn initial(field: &TomlField<'_>) -> Result<Initial> {
    let bit = |field: &TomlField<'_>| Ok(Literal::from_number(field)?.bits(1)?[0]);
    if !field.is_table() {
        return Ok(Initial { all: Some(bit(field)?), ..Initial::default() });
    }
    let mut initial = Initial::default();
    for entry in field.table()?.fields() {
        match entry.key {
            "*" => initial.all = Some(bit(&entry)?),
            name => initial.places.push((Place::of_net(name, entry.origin()), Literal::from_number(&entry)?)),
        }
    }
    Ok(initial)
}

fn until(field: &TomlField<'_>) -> Result<Until> {
    if !field.is_table() {
        return Ok(Until { at: Place::in_netlist(field)?, from: 0, extra: 0 });
    }
    let table = field.table()?;
    table.allow_keys(&keys::UNTIL)?;
    Ok(Until {
        at: Place::in_netlist(&table.require("at", "`until`")?)?,
        from: table.optional("from", TomlField::cycle)?.unwrap_or(0),
        extra: table.optional("extra", TomlField::cycle)?.unwrap_or(0),
    })
}

/// Text that goes into a Yosys script, where it must not start a command of its own.
fn inert(field: &TomlField<'_>, text: String) -> Result<String> {
    if text.contains(|c: char| c.is_control() || c == ';') {
        return Err(field.error("a semicolon or a control character is not allowed here"));
    }
    Ok(text)
}

/// Reads `{ NAME = value }` or `["NAME=value", "NAME"]`.
fn definitions(table: &TomlTable<'_>, key: &str) -> Result<Vec<(String, Option<String>)>> {
    let checked = |field: &TomlField<'_>, name: &str, value: Option<String>| {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c));
        if !is_name {
            return Err(field.error(format!("`{name}` is not a Verilog name")));
        }
        Ok((name.to_owned(), value.map(|value| inert(field, value)).transpose()?))
    };
    if let Some(map) = table.get(key).filter(TomlField::is_table) {
        let entry = |field: &TomlField<'_>| match field.as_str() {
            Some("") => checked(field, field.key, None),
            _ if field.digits().is_some() => {
                checked(field, field.key, Some(field.number::<i128>()?.to_string()))
            }
            _ => checked(field, field.key, Some(field.scalar()?)),
        };
        return map.table()?.fields().iter().map(entry).collect();
    }
    table.list(key, |field| {
        let text = field.string()?;
        match text.split_once('=') {
            Some((name, value)) => checked(field, name.trim(), Some(value.trim().to_owned())),
            None => checked(field, &text, None),
        }
    })
}

/// Adds the table to what the marks in the source say.
pub(super) fn firmware(table: &TomlTable<'_>, marked: FirmwareSection) -> Result<FirmwareSection> {
    table.refuse(&["cycles"], "this is for netlists; firmware runs to its end, or for `max_cycles`")?;
    allow_inner(table, &keys::FIRMWARE)?;
    let run = FirmwareSection {
        call: table.optional("call", CodePoint::read)?.or(marked.call),
        args: table.list("args", argument)?,
        calls: table.optional("calls", TomlField::cycle_count)?,
        start: table.optional("start", CodePoint::read)?,
        from: [marked.from, table.list("from", CodePoint::read)?].concat(),
        to: [marked.to, table.list("to", CodePoint::read)?].concat(),
        within: [marked.within, table.list("within", CodePoint::read)?].concat(),
        stop: [marked.stop, table.list("stop", CodePoint::read)?].concat(),
        max_cycles: table.optional("max_cycles", TomlField::cycle_count)?,
        buffers: Vec::new(),
    };
    if run.call.is_none() && (!run.args.is_empty() || run.calls > Some(1)) {
        table.refuse(&["args", "calls"], "this needs `call`, the function to call")?;
    }
    Ok(run)
}

fn argument(field: &TomlField<'_>) -> Result<Argument> {
    /// A signed or unsigned number of that width.
    fn bits(field: &TomlField<'_>, width: u32) -> Result<u64> {
        match field.number::<i128>()? {
            number if (-(1 << (width - 1))..1 << width).contains(&number) => Ok(number as u64),
            number => {
                Err(field.error(format!("{number} needs more than {width} bits; {{ u64 = N }} has 64")))
            }
        }
    }
    if field.digits().is_some() {
        return Ok(Argument::Word(bits(field, 32)? as u32));
    }
    if field.is_table() {
        let table = field.table()?;
        table.allow_keys(&keys::ARGUMENT)?;
        return match table.fields()[..] {
            [number] if number.key.ends_with("64") => Ok(Argument::DoubleWord(bits(&number, 64)?)),
            [number] => Ok(Argument::Word(bits(&number, 32)? as u32)),
            _ => Err(field.mismatch("one number, such as { u64 = 8 }")),
        };
    }
    let place = Place::in_firmware(field)?;
    match (&place.base, place.range) {
        (Base::Name(_), None) => Ok(Argument::Pointer(place)),
        (Base::Address(address), None) => Ok(Argument::Word(address.wrapping_add(place.offset))),
        _ => Err(place.error(
            "an argument is a number or an address; to pass a share, put 0 here and label its register",
        )),
    }
}

pub(super) fn buffer(table: &TomlTable<'_>) -> Result<Buffer> {
    const TITLE: &str = keys::BUFFER.title;
    allow_inner(table, &keys::BUFFER)?;
    let field = table.require("name", TITLE)?;
    let name = field.string()?;
    if Place::in_firmware(&field)?.base != Base::Name(name.clone()) {
        return Err(field.mismatch("a plain name"));
    }
    Ok(Buffer { origin: table.origin.clone(), name, size: table.require("size", TITLE)?.positive()? })
}

pub(super) fn probes(field: &TomlField<'_>) -> Result<ProbeFilter> {
    let table = field.table()?;
    table.allow_keys(&keys::PROBES)?;
    let pattern = |field: &TomlField<'_>| Ok(Pattern { origin: field.origin(), text: field.string()? });
    Ok(ProbeFilter { include: table.list("include", pattern)?, exclude: table.list("exclude", pattern)? })
}
