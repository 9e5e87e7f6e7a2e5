//! Reads `[[constraint]]`: which inputs `aleak timing` may try.

use super::entries::allow_inner;
use super::relation::Relation;
use super::{Label, LabelRole, Origin, TomlField, TomlTable, keys};
use crate::base::error::{Error, Result, bail, suggestion};

const TITLE: &str = keys::CONSTRAINT.title;
const RULE_KEYS: [&str; 4] = ["range", "alphabet", "length", "grammar"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Constraint {
    pub origin: Origin,
    pub rule: FieldRule,
}

/// A `field` is the name of a label.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum FieldRule {
    /// Inclusive, for the whole field or for `each` piece of so many bits. Signed if `low` is negative.
    Range {
        field: String,
        low: i128,
        high: i128,
        each: Option<usize>,
    },
    Alphabet {
        field: String,
        bytes: Vec<u8>,
    },
    /// The field is text of so many bytes, and zeroes after it.
    Length {
        field: String,
        low: usize,
        high: usize,
    },
    /// For each rule, its alternatives. The first rule is the start.
    Grammar {
        field: String,
        rules: Vec<Vec<Vec<GrammarSymbol>>>,
    },
    Holds(Relation),
}

impl FieldRule {
    /// The one field that it is about, unless it is a relation.
    pub fn field(&self) -> Option<&String> {
        match self {
            Self::Range { field, .. }
            | Self::Alphabet { field, .. }
            | Self::Length { field, .. }
            | Self::Grammar { field, .. } => Some(field),
            Self::Holds(_) => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum GrammarSymbol {
    OneOf(Vec<u8>),
    Rule(usize),
}

pub(super) fn read(table: &TomlTable<'_>, labels: &[Label]) -> Result<Vec<Constraint>> {
    allow_inner(table, &keys::CONSTRAINT)?;
    if table.get("range").is_none() {
        table.refuse(&["each"], "this goes only with `range`")?;
    }
    let mut constraints = table.list("holds", |field| {
        let relation = field.parsed(|text| Relation::parse(text, labels))?;
        Ok(Constraint { origin: field.origin(), rule: FieldRule::Holds(relation) })
    })?;
    for value in RULE_KEYS.into_iter().filter_map(|key| table.get(key)) {
        let field = table.require("field", TITLE)?.parsed(|name| variable(name, labels))?;
        let rule = match value.key {
            "range" => {
                let (low, high) = bounds(&value)?;
                FieldRule::Range { field, low, high, each: table.optional("each", TomlField::positive)? }
            }
            "length" => {
                let (low, high) = bounds(&value)?;
                FieldRule::Length { field, low, high }
            }
            "alphabet" if value.is_list() => {
                FieldRule::Alphabet { field, bytes: table.list("alphabet", TomlField::number)? }
            }
            "alphabet" => {
                let bytes = class(text(&value)?).map_err(|cause| value.error(cause))?;
                FieldRule::Alphabet { field, bytes }
            }
            _ => FieldRule::Grammar { field, rules: grammar(&value.table()?)? },
        };
        constraints.push(Constraint { origin: value.origin(), rule });
    }
    if constraints.is_empty() {
        return Err(table.origin.error(format!("{TITLE} needs `holds`, or one of {}", RULE_KEYS.join(", "))));
    }
    Ok(constraints)
}

/// The name of a label that can be constrained.
pub(super) fn variable(name: &str, labels: &[Label]) -> Result<String> {
    match labels.iter().find(|label| label.name == name) {
        None => {
            let names = labels.iter().map(|label| label.name.as_str());
            bail!("no secret, public or mask is named `{name}`{}", suggestion(name, names))
        }
        Some(label) if label.role == LabelRole::Fixed => bail!("`{name}` is fixed, so it has only one value"),
        Some(label) if label.fresh => bail!("`{name}` is fresh, and a fresh label cannot be constrained"),
        Some(_) => Ok(name.to_owned()),
    }
}

fn bounds<T: TryFrom<i128> + PartialOrd>(field: &TomlField<'_>) -> Result<(T, T)> {
    let [low, high] = field.items()[..] else { return Err(field.mismatch("[lowest, highest]")) };
    let (low, high) = (low.number()?, high.number()?);
    if low > high {
        return Err(field.error("nothing satisfies this: the lowest value is above the highest"));
    }
    Ok((low, high))
}

/// Untrimmed, since a space is a character like any other.
fn text<'a>(field: &TomlField<'a>) -> Result<&'a [u8]> {
    field.as_str().map(str::as_bytes).ok_or_else(|| field.mismatch("text in quotes"))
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

fn grammar(table: &TomlTable<'_>) -> Result<Vec<Vec<Vec<GrammarSymbol>>>> {
    table.require("start", "a grammar")?;
    let mut rules = table.fields();
    rules.sort_by_key(|rule| rule.key != "start");
    let names: Vec<&str> = rules.iter().map(|rule| rule.key).collect();
    let alternative =
        |field: &TomlField<'_>| symbols(text(field)?, &names).map_err(|cause| field.error(cause));
    rules.iter().map(|rule| rule.items().iter().map(alternative).collect()).collect()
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
