//! Converts `[netlist]`, `[testbench]`, `[firmware]`, `[[buffer]]` and `probes`.

use super::document::Document;
use super::format::{
    ArgumentTable, Assignments, BufferTable, FirmwareTable, NetlistTable, ProbesTable, TestbenchTable,
    UntilTable,
};
use super::language::Language;
use super::model::{
    Argument, Buffer, Cycles, FirmwareSection, Initial, NetlistSection, Pattern, ProbeFilter, Testbench,
    Until,
};
use super::place::{Base, CodePoint, Place};
use super::scalars::{Scalar, Text};
use super::shapes::{At, List, Map, TableOf, TableOr, TextSpan, each};
use super::value::Literal;
use crate::base::error::Result;

pub(super) fn netlist(
    document: &Document,
    span: TextSpan,
    table: NetlistTable,
    language: Option<Language>,
) -> Result<NetlistSection> {
    for key in [&table.define, &table.parameters].into_iter().filter(|_| language.is_none()) {
        document.refuse(key, "this is for Verilog input, and cannot change a JSON netlist")?;
    }
    if language == Some(Language::Vhdl) {
        document.refuse(&table.define, "this is for Verilog, and the input is VHDL")?;
        document.refuse(&table.include, "this is for Verilog, and the input is VHDL")?;
    } else {
        document.refuse(&table.vhdl_libraries, "this is for VHDL input")?;
    }
    let (origin, cycles) = (document.origin(span), table.cycles.map(|count| count.0));
    let check = table.check.map(|range| match (Cycles::from(range.0), cycles) {
        (check, Some(cycles)) if check.last.unwrap_or(check.first) >= cycles => {
            Err(document.error(range.span, format!("the run has only the cycles 0 to {}", cycles - 1)))
        }
        (check, _) => Ok(check),
    });
    let parameters =
        definitions(document, table.parameters, language)?.into_iter().map(|(name, value)| match value {
            Some(value) => Ok((name, value)),
            None => Err(origin.error(format!("the parameter `{name}` needs a value"))),
        });
    let path = |path: At<Text>| Ok(document.path(&path));
    Ok(NetlistSection {
        top: table.top.map(|top| inert(document, top.span, top.value.0)).transpose()?,
        clock: table.clock.map(|clock| clock.0),
        cycles,
        until: table.until.map(|key| until(document, key)).transpose()?,
        check: check.transpose()?,
        initial: table.initial.map(|key| initial(document, key)).transpose()?.unwrap_or_default(),
        sources: each(table.sources, path)?,
        file_lists: each(table.file_lists, path)?,
        library_folders: each(table.library_folders, path)?,
        include: each(table.include, path)?,
        define: definitions(document, table.define, language)?,
        parameters: parameters.collect::<Result<_>>()?,
        vhdl_libraries: (table.vhdl_libraries.into_iter().flat_map(|libraries| libraries.value.0))
            .map(|(name, files)| Ok((name, each(Some(files), path)?)))
            .collect::<Result<_>>()?,
        testbench: None,
        origin: Some(origin),
    })
}

/// Converts `0`, `1` or `{ place = value, "*" = 0 }`.
fn initial(document: &Document, At { span, value }: At<TableOr<Map<Scalar>, Scalar>>) -> Result<Initial> {
    let entries = match value {
        TableOr::Table(Map(entries)) => entries,
        TableOr::Short(value) => vec![("*".to_owned(), At { span, value })],
    };
    let mut initial = Initial::default();
    for (name, number) in entries {
        let value = Literal::from_number(document, &number)?;
        match name.as_str() {
            "*" => initial.all = Some(value.bits(1)?[0]),
            name => initial.places.push((Place::of_net(name, value.origin.clone()), value)),
        }
    }
    Ok(initial)
}

fn until(document: &Document, At { span, value }: At<TableOr<UntilTable, Text>>) -> Result<Until> {
    let UntilTable { at, from, extra } = match value {
        TableOr::Table(table) => table,
        TableOr::Short(value) => UntilTable { at: At { span, value }, from: None, extra: None },
    };
    Ok(Until {
        at: Place::in_netlist(document, at.span, at.value.0)?,
        from: from.map_or(0, |cycle| cycle.0),
        extra: extra.map_or(0, |cycles| cycles.0),
    })
}

/// Text that goes into a Yosys script, where it must not start a command of its own.
fn inert(document: &Document, span: TextSpan, text: String) -> Result<String> {
    if text.contains(|c: char| c.is_control() || c == ';') {
        return Err(document.error(span, "a semicolon or a control character is not allowed here"));
    }
    Ok(text)
}

fn definitions(
    document: &Document,
    key: Option<At<Assignments>>,
    language: Option<Language>,
) -> Result<Vec<(String, Option<String>)>> {
    let checked = |span, name: &str, value: Option<String>| {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c));
        if !is_name {
            return Err(document.error(span, format!("`{name}` is not a Verilog name")));
        }
        Ok((name.to_owned(), value.map(|value| inert(document, span, value)).transpose()?))
    };
    let Some(At { span, value }) = key else { return Ok(Vec::new()) };
    match value {
        TableOr::Table(Map(entries)) => (entries.iter())
            .map(|(name, value)| match &value.value {
                Scalar::Text(text) if text.is_empty() => checked(value.span, name, None),
                Scalar::Flag(flag) if language == Some(Language::Vhdl) => {
                    checked(value.span, name, Some(flag.to_string()))
                }
                // Verilog has no `0x`, so a number goes on in decimal.
                _ if document.is_integer(value) => {
                    checked(value.span, name, Some(document.check(value, Scalar::whole::<i128>)?.to_string()))
                }
                _ => checked(value.span, name, Some(document.check(value, Scalar::argument)?)),
            })
            .collect(),
        TableOr::Short(value) => each(Some(At { span, value }), |item| match item.0.split_once('=') {
            Some((name, value)) => checked(item.span, name.trim(), Some(value.trim().to_owned())),
            None => checked(item.span, &item.0, None),
        }),
    }
}

/// Adds the table to what the marks in the source say.
pub(super) fn firmware(
    document: &Document,
    table: FirmwareTable,
    marked: FirmwareSection,
) -> Result<FirmwareSection> {
    let point = |point: At<Scalar>| CodePoint::read(document, &point);
    let needs_call =
        table.args.as_ref().map(|args| args.span).or(table.calls.as_ref().map(|calls| calls.span));
    let run = FirmwareSection {
        call: table.call.map(point).transpose()?.or(marked.call),
        args: each(table.args, |item| argument(document, item))?,
        calls: table.calls.map(|count| count.0),
        start: table.start.map(point).transpose()?,
        from: [marked.from, each(table.from, point)?].concat(),
        to: [marked.to, each(table.to, point)?].concat(),
        within: [marked.within, each(table.within, point)?].concat(),
        stop: [marked.stop, each(table.stop, point)?].concat(),
        max_cycles: table.max_cycles.map(|count| count.0),
        peripherals: table.peripherals.into_iter().flatten().map(|range| range.0).collect(),
        buffers: Vec::new(),
    };
    match needs_call.filter(|_| run.call.is_none() && (!run.args.is_empty() || run.calls > Some(1))) {
        Some(span) => Err(document.error(span, "this needs `call`, the function to call")),
        None => Ok(run),
    }
}

fn argument(document: &Document, At { span, value }: At<TableOr<ArgumentTable, Scalar>>) -> Result<Argument> {
    // A signed or unsigned number of that width.
    let bits = |number: At<Scalar>, width: u32| match document.check(&number, Scalar::whole::<i128>)? {
        value if (-(1 << (width - 1))..1 << width).contains(&value) => Ok(value as u64),
        _ => Err(document.error(number.span, format!("is wider than {width} bits; {{ u64 = N }} has 64"))),
    };
    let word = |number| Ok(Argument::Word(bits(number, 32)? as u32));
    let scalar = match value {
        TableOr::Short(value) => At { span, value },
        TableOr::Table(ArgumentTable { u64, i64, u32, i32 }) => {
            return match (u64, i64, u32, i32) {
                (Some(wide), None, None, None) | (None, Some(wide), None, None) => {
                    bits(wide, 64).map(Argument::DoubleWord)
                }
                (None, None, Some(narrow), None) | (None, None, None, Some(narrow)) => word(narrow),
                _ => Err(document.error(span, "expected one number, such as { u64 = 8 }")),
            };
        }
    };
    if document.is_integer(&scalar) {
        return word(scalar);
    }
    let place = Place::in_firmware(document, &scalar)?;
    match (&place.base, place.range) {
        (Base::Name(_), None) => Ok(Argument::Pointer(place)),
        (Base::Address(address), None) => Ok(Argument::Word(address.wrapping_add(place.offset))),
        _ => Err(place.error(
            "an argument is a number or an address; to pass a share, put 0 here and label its register",
        )),
    }
}

pub(super) fn buffer(document: &Document, table: At<TableOf<BufferTable>>) -> Result<Buffer> {
    let BufferTable { name: At { span, value: Text(name) }, size } = table.value.0;
    let place = Place::in_firmware(document, &At { span, value: Scalar::Text(name.clone()) })?;
    if place.base != Base::Name(name.clone()) {
        return Err(document.error(span, "expected a plain name"));
    }
    Ok(Buffer { origin: document.origin(table.span), name, size: size.0 })
}

fn patterns(document: &Document, list: Option<List<Text>>) -> Result<Vec<Pattern>> {
    each(list, |text| Ok(Pattern { origin: document.origin(text.span), text: text.value.0 }))
}

pub(super) fn probes(document: &Document, table: ProbesTable) -> Result<ProbeFilter> {
    Ok(ProbeFilter {
        include: patterns(document, table.include)?,
        exclude: patterns(document, table.exclude)?,
    })
}

pub(super) fn testbench(
    document: &Document,
    At { span, value: TableOf(table) }: At<TableOf<TestbenchTable>>,
) -> Result<Testbench> {
    Ok(Testbench {
        origin: document.origin(span),
        file: document.path(&table.file),
        scope: table.scope.map(|scope| scope.0),
        clock: table.clock.map(|clock| clock.0),
        inputs: patterns(document, table.inputs)?,
        outputs: table.outputs.map(|list| patterns(document, Some(list))).transpose()?,
    })
}
