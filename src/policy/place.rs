//! Places of data and points in code.

use std::fmt::{self, Display};

use super::document::{Document, Origin};
use super::number::integer;
use super::scalars::Scalar;
use super::shapes::{At, TextSpan};
use crate::base::error::{Error, Result, bail};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Base {
    /// A port or inner net; in firmware, a symbol or a buffer.
    Name(String),
    Address(u32),
    /// What follows `reg:`, in lower case.
    Register(String),
}

/// `[left:right]` as written; `[i]` is `[i:i]`. In firmware `left >= right >= 0`. In a netlist they
/// are indices of the declaration, which may ascend or be negative.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BitRange {
    pub left: i64,
    pub right: i64,
}

/// Displays as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Place {
    pub origin: Origin,
    /// In a netlist, a net with this very name (an escaped `a[0]`) comes before `base` and `range`.
    pub text: String,
    pub base: Base,
    /// In bytes; 0 for nets and registers.
    pub offset: u32,
    /// `None` is the whole port or register, or the symbol from `offset` to its end.
    pub range: Option<BitRange>,
}

impl Place {
    pub(super) fn in_netlist(document: &Document, span: TextSpan, text: String) -> Result<Self> {
        let (name, range) = split_range(&text).map_err(|cause| document.error(span, cause))?;
        Ok(Self { origin: document.origin(span), base: Base::Name(name.to_owned()), offset: 0, range, text })
    }

    /// For a place that stands as a key.
    pub(super) fn of_net(text: &str, origin: Origin) -> Self {
        Self { origin, text: text.to_owned(), base: Base::Name(text.to_owned()), offset: 0, range: None }
    }

    pub(super) fn in_firmware(document: &Document, place: &At<Scalar>) -> Result<Self> {
        let text = text_or_address(document, place)?;
        document.check(place, |_| Self::parse_in_firmware(text, document.origin(place.span)))
    }

    fn parse_in_firmware(text: String, origin: Origin) -> Result<Self> {
        let (rest, range) = split_range(&text)?;
        if let Some(BitRange { left, right }) = range
            && (left < right || right < 0)
        {
            bail!("`{text}`: write the bits as [high:low], counted from 0");
        }
        let (name, offset) = split_offset(rest)?;
        let base = match name.strip_prefix("reg:") {
            Some(_) if offset != 0 => bail!("`{text}`: a register takes no offset"),
            Some(register) => Base::Register(register.trim().to_lowercase()),
            None => address(name)?.map_or_else(|| Base::Name(name.to_owned()), Base::Address),
        };
        Ok(Self { origin, base, offset, range, text })
    }

    /// An error that names the file, the line and this place.
    pub fn error(&self, cause: impl Display) -> Error {
        self.origin.error(format!("`{self}`: {cause}"))
    }
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Position {
    Symbol {
        name: String,
        offset: u32,
    },
    Address(u32),
    /// Each copy that the compiler made of one mark in the source.
    Copies(Vec<u32>),
    Line {
        file: String,
        line: u32,
    },
}

/// A point in code. Displays as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CodePoint {
    pub origin: Origin,
    pub text: String,
    pub position: Position,
}

impl CodePoint {
    pub(super) fn read(document: &Document, point: &At<Scalar>) -> Result<Self> {
        let text = text_or_address(document, point)?;
        document.check(point, |_| Self::parse(text, document.origin(point.span)))
    }

    fn parse(text: String, origin: Origin) -> Result<Self> {
        let line = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.trim().parse().ok()?)));
        let position = if let Some((file, line)) = line {
            Position::Line { file: file.trim().to_owned(), line }
        } else {
            let (name, offset) = split_offset(&text)?;
            match address(name)?.map(|base| base.checked_add(offset)) {
                Some(sum) => Position::Address(sum.ok_or_else(|| Error::new("expected a 32-bit address"))?),
                None => Position::Symbol { name: name.to_owned(), offset },
            }
        };
        Ok(Self { origin, text, position })
    }

    /// An error that names the file, the line and this point.
    pub fn error(&self, cause: impl Display) -> Error {
        self.origin.error(format!("`{self}`: {cause}"))
    }
}

impl Display for CodePoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

fn text_or_address(document: &Document, value: &At<Scalar>) -> Result<String> {
    if document.is_integer(value) { document.written(value) } else { document.check(value, Scalar::text) }
}

fn split_range(text: &str) -> Result<(&str, Option<BitRange>)> {
    let malformed = || Error::new(format!("`{text}` is not a place; write name, name[high:low] or name[i]"));
    if text.matches('[').count() != text.matches(']').count() {
        return Err(malformed());
    }
    let Some((name, inside)) = text.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) else {
        return Ok((text, None));
    };
    let index = |text| integer(text).and_then(|n| i32::try_from(n).ok()).map(i64::from).ok_or_else(malformed);
    let (left, right) = inside.split_once(':').unwrap_or((inside, inside));
    if name.is_empty() {
        return Err(malformed());
    }
    Ok((name.trim_end(), Some(BitRange { left: index(left)?, right: index(right)? })))
}

fn split_offset(text: &str) -> Result<(&str, u32)> {
    let Some((name, offset)) = text.rsplit_once('+') else { return Ok((text, 0)) };
    match integer(offset).and_then(|offset| u32::try_from(offset).ok()) {
        Some(offset) if !name.is_empty() => Ok((name.trim_end(), offset)),
        _ => Err(Error::new(format!("`{text}`: write an offset as name+bytes, such as state+16"))),
    }
}

/// `None` for a name, which never starts with a digit.
fn address(text: &str) -> Result<Option<u32>> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        return Ok(None);
    }
    let address = integer(text).and_then(|number| u32::try_from(number).ok());
    address.map(Some).ok_or_else(|| Error::new(format!("`{text}` is not a 32-bit address")))
}
