//! The texts and numbers in aleak's TOML files, each checked as it is decoded.
//!
//! A number may also stand in quotes. To an error that starts with "expected", the
//! [`Document`](super::document::Document) adds what it found.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::limits::MOST_CYCLES;
use super::number::integer;
use super::shapes::{OneOrMany, inline_schema};
use crate::base::error::{Result, bail};

/// A value whose meaning depends on other keys, or on the kind of input.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Scalar {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    /// A list or a table, which every use refuses.
    Other(IgnoredAny),
}

inline_schema!(Scalar, |_| json_schema!({ "type": ["string", "number", "boolean"] }));

impl Scalar {
    /// Without the spaces around it, and not empty.
    pub fn text(&self) -> Result<String> {
        match self {
            Self::Text(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
            _ => bail!("expected text in quotes"),
        }
    }

    /// As it would be typed on a command line.
    pub fn argument(&self) -> Result<String> {
        match self {
            Self::Flag(flag) => Ok(u8::from(*flag).to_string()),
            Self::Integer(number) => Ok(number.to_string()),
            Self::Float(number) => Ok(format!("{number:?}")),
            Self::Text(_) => self.text(),
            Self::Other(_) => bail!("expected a number or text in quotes"),
        }
    }

    pub fn whole<T: TryFrom<i128>>(&self) -> Result<T> {
        let number = match self {
            Self::Integer(number) => Some(i128::from(*number)),
            Self::Text(text) => integer(text),
            _ => None,
        };
        match number.map(T::try_from) {
            Some(Ok(number)) => Ok(number),
            Some(Err(_)) => bail!("is out of range"),
            None => bail!("expected a whole number"),
        }
    }

    pub fn positive<T: TryFrom<i128>>(&self) -> Result<T> {
        if self.whole::<i128>()? < 1 {
            bail!("expected 1 or more");
        }
        self.whole()
    }

    pub fn cycle(&self) -> Result<u64> {
        match self.whole()? {
            cycle @ ..=MOST_CYCLES => Ok(cycle),
            _ => bail!("is past the limit of {MOST_CYCLES} cycles"),
        }
    }

    fn cycle_or_end(&self) -> Result<Option<u64>> {
        match self {
            Self::Text(word) if word.trim().eq_ignore_ascii_case("end") => Ok(None),
            Self::Text(word) if integer(word).is_none() => bail!("expected a cycle or \"end\""),
            _ => self.cycle().map(Some),
        }
    }
}

/// Defines a wrapper that is decoded from `$from` by `$check`, and has the given schema.
macro_rules! checked {
    ($(#[$doc:meta])* $name:ident$(<$number:ident>)?($inner:ty), $schema:tt, |$raw:ident: $from:ty| $check:expr) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub(crate) struct $name$(<$number>)?(pub $inner);

        impl<'de, $($number: TryFrom<i128> + PartialOrd)?> Deserialize<'de> for $name$(<$number>)? {
            fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                let check = |$raw: $from| -> Result<$inner> { $check };
                check(<$from>::deserialize(input)?).map(Self).map_err(serde::de::Error::custom)
            }
        }

        inline_schema!($name$(<$number>)?, |_| json_schema!($schema));
    };
}

checked!(Text(String), { "type": "string" }, |raw: Scalar| raw.text());
checked!(Whole<T>(T), { "type": "integer" }, |raw: Scalar| raw.whole());
checked!(Positive<T>(T), { "type": "integer", "minimum": 1 }, |raw: Scalar| raw.positive());
checked!(CycleNumber(u64), { "type": "integer", "minimum": 0 }, |raw: Scalar| raw.cycle());

checked! {
    /// How many cycles, or calls that each take one at least.
    CycleCount(u64),
    { "type": "integer", "minimum": 1 },
    |raw: Scalar| raw.positive::<u64>().and_then(|_| raw.cycle())
}

checked! {
    /// `None` is `"end"`.
    CycleOrEnd(Option<u64>),
    { "anyOf": [{ "type": "integer" }, { "const": "end" }] },
    |raw: Scalar| raw.cycle_or_end()
}

checked! {
    /// `[first, last]`, where `None` is `"end"`.
    CycleRange((u64, Option<u64>)),
    { "type": "array", "items": { "anyOf": [{ "type": "integer" }, { "const": "end" }] }, "minItems": 2, "maxItems": 2 },
    |raw: OneOrMany<CycleOrEnd>| match pair(raw) {
        Some((CycleOrEnd(Some(first)), CycleOrEnd(Some(last)))) if last < first => {
            bail!("the last cycle, {last}, is before the first, {first}")
        }
        Some((CycleOrEnd(Some(first)), CycleOrEnd(last))) => Ok((first, last)),
        _ => bail!("expected [first, last], where last may be \"end\""),
    }
}

checked! {
    /// `[lowest, highest]`.
    Interval<T>((T, T)),
    { "type": "array", "items": { "type": ["integer", "string"] }, "minItems": 2, "maxItems": 2 },
    |raw: OneOrMany<Whole<T>>| match pair(raw) {
        Some((Whole(low), Whole(high))) if low <= high => Ok((low, high)),
        Some(_) => bail!("nothing satisfies this: the lowest value is above the highest"),
        None => bail!("expected [lowest, highest]"),
    }
}

checked! {
    /// `[first, last]`.
    AddressRange([u32; 2]),
    { "type": "array", "items": { "type": ["integer", "string"] }, "minItems": 2, "maxItems": 2 },
    |raw: OneOrMany<Whole<u32>>| match pair(raw) {
        Some((Whole(first), Whole(last))) if first <= last => Ok([first, last]),
        Some((Whole(first), Whole(last))) => bail!("the last address, {last:#x}, lies below the first, {first:#x}"),
        None => bail!("expected ranges of addresses, such as [[0x10000000, 0x10000fff]]"),
    }
}

fn pair<T>(list: OneOrMany<T>) -> Option<(T, T)> {
    let OneOrMany::Many(items) = list else { return None };
    let [first, second] = <[_; 2]>::try_from(items).ok()?;
    Some((first.value, second.value))
}
