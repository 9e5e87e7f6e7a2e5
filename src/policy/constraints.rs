//! Converts `[[constraint]]`, and parses its alphabets and grammars.

use super::document::Document;
use super::format::ConstraintTable;
use super::model::Label;
use super::relation::variable;
use super::rule::{Constraint, FieldRule, GrammarSymbol, Relation};
use super::scalars::{Interval, Scalar};
use super::shapes::{At, List, Map, OneOrMany, TableOf, each};
use crate::base::error::{Error, Result, bail, suggestion};

pub(super) fn read(
    document: &Document,
    At { span, value: TableOf(table) }: At<TableOf<ConstraintTable>>,
    labels: &[Label],
) -> Result<Vec<Constraint>> {
    if table.range.is_none() {
        document.refuse(&table.each, "this goes only with `range`")?;
    }
    let field = || match &table.field {
        Some(name) => document.check(name, |name| variable(&name.0, labels)),
        None => Err(document.origin(span).error("[[constraint]] needs `field`")),
    };
    let mut rules = each(table.holds, |text| {
        Ok((text.span, FieldRule::Holds(document.check(&text, |text| Relation::parse(&text.0, labels))?)))
    })?;
    if let Some(At { span, value: Interval((low, high)) }) = table.range {
        rules.push((
            span,
            FieldRule::Range { field: field()?, low, high, each: table.each.map(|bits| bits.0) },
        ));
    }
    if let Some(bytes) = table.alphabet {
        rules.push((bytes.span, FieldRule::Alphabet { field: field()?, bytes: alphabet(document, bytes)? }));
    }
    if let Some(At { span, value: Interval((low, high)) }) = table.length {
        rules.push((span, FieldRule::Length { field: field()?, low, high }));
    }
    if let Some(table) = table.grammar {
        rules.push((table.span, FieldRule::Grammar { field: field()?, rules: grammar(document, table)? }));
    }
    if rules.is_empty() {
        let cause = "[[constraint]] needs `holds`, or one of range, alphabet, length, grammar";
        return Err(document.origin(span).error(cause));
    }
    Ok(rules.into_iter().map(|(span, rule)| Constraint { origin: document.origin(span), rule }).collect())
}

/// A list of numbers, or a class of characters, in which a space counts like any other.
fn alphabet(document: &Document, bytes: List<Scalar>) -> Result<Vec<u8>> {
    match &bytes.value {
        OneOrMany::One(Scalar::Text(text)) => document.check(&bytes, |_| class(text.as_bytes())),
        OneOrMany::One(_) => Err(document.error(bytes.span, "expected text in quotes")),
        OneOrMany::Many(items) => items.iter().map(|byte| document.check(byte, Scalar::whole)).collect(),
    }
}

/// Takes one byte, `\xNN` or escaped character from the front.
fn take_byte(text: &mut &[u8]) -> Result<u8> {
    let (byte, length) = match **text {
        [b'\\', b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            let digit = |digit: u8| char::from(digit).to_digit(16).unwrap_or_default() as u8;
            (digit(high) << 4 | digit(low), 4)
        }
        [] | [b'\\'] | [b'\\', b'x', ..] => bail!("a backslash needs a character, or `x` and two hex digits"),
        [b'\\', byte, ..] => (byte, 2),
        [byte, ..] => (byte, 1),
    };
    *text = &text[length..];
    Ok(byte)
}

/// Bytes and ranges of them, such as `0-9a-f_`.
fn class(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while !text.is_empty() {
        let first = take_byte(&mut text)?;
        let mut last = first;
        if let [b'-', _, ..] = text {
            text = &text[1..];
            last = take_byte(&mut text)?;
        }
        if last < first {
            bail!("the range {}-{} runs backwards", first.escape_ascii(), last.escape_ascii());
        }
        bytes.extend(first..=last);
    }
    Ok(bytes)
}

fn grammar(document: &Document, table: At<Map<OneOrMany<String>>>) -> Result<Vec<Vec<Vec<GrammarSymbol>>>> {
    let mut rules = table.value.0;
    rules.sort_by_key(|(name, _)| name != "start");
    let (names, rules): (Vec<String>, Vec<_>) = rules.into_iter().unzip();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    if names.first() != Some(&"start") {
        return Err(document.origin(table.span).error("a grammar needs `start`"));
    }
    let alternative = |text: At<String>| document.check(&text, |text| symbols(text.as_bytes(), &names));
    rules.into_iter().map(|rule| each(Some(rule), alternative)).collect()
}

fn symbols(mut text: &[u8], names: &[&str]) -> Result<Vec<GrammarSymbol>> {
    let mut symbols = Vec::new();
    while let Some(&first) = text.first() {
        symbols.push(match first {
            b'[' => GrammarSymbol::OneOf(class(take_enclosed(&mut text, b']')?)?),
            b'<' => {
                let name = String::from_utf8_lossy(take_enclosed(&mut text, b'>')?);
                let help = suggestion(&name, names.iter().copied());
                let rule = names.iter().position(|known| *known == name);
                GrammarSymbol::Rule(
                    rule.ok_or_else(|| Error::new(format!("there is no rule `{name}`{help}")))?,
                )
            }
            _ => GrammarSymbol::OneOf(vec![take_byte(&mut text)?]),
        });
    }
    Ok(symbols)
}

/// Takes a pair of brackets from the front, and gives what is between them.
fn take_enclosed<'t>(text: &mut &'t [u8], closing: u8) -> Result<&'t [u8]> {
    let (whole, mut end) = (*text, 1);
    while let Some(&byte) = whole.get(end) {
        if byte == closing {
            *text = &whole[end + 1..];
            return Ok(&whole[1..end]);
        }
        end += if byte == b'\\' { 2 } else { 1 };
    }
    bail!("`{0}` is never closed; the character itself is written \\{0}", char::from(whole[0]))
}
