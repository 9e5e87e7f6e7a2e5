//! The lists and tables that aleak's TOML files are built from, for `serde` and `schemars`.
//!
//! A key often takes several shapes, such as one item or a list. `#[serde(untagged)]` would lose both the spans and the
//! cause of an error, so these types choose by the shape that they find, and decode only that one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error as _, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::base::error;

/// A range of bytes in a [`Document`](super::document::Document).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TextSpan {
    pub start: usize,
    pub end: usize,
}

impl From<Range<usize>> for TextSpan {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}

/// A value and where it was written.
#[derive(Clone, Deserialize)]
#[serde(from = "toml::Spanned<T>")]
pub(crate) struct At<T> {
    pub span: TextSpan,
    pub value: T,
}

impl<T> From<toml::Spanned<T>> for At<T> {
    fn from(spanned: toml::Spanned<T>) -> Self {
        Self { span: spanned.span().into(), value: spanned.into_inner() }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Where a list is expected, one item alone will do.
pub(crate) enum OneOrMany<T> {
    One(T),
    Many(Vec<At<T>>),
}

pub(crate) type List<T> = At<OneOrMany<T>>;

impl<T> List<T> {
    pub fn into_items(self) -> Vec<At<T>> {
        match self.value {
            OneOrMany::One(value) => vec![At { span: self.span, value }],
            OneOrMany::Many(items) => items,
        }
    }
}

/// Converts each item. A missing key is an empty list.
pub(crate) fn each<T, U>(
    list: Option<List<T>>,
    convert: impl FnMut(At<T>) -> error::Result<U>,
) -> error::Result<Vec<U>> {
    list.into_iter().flat_map(List::into_items).map(convert).collect()
}

/// A table, or a shorter form of it.
pub(crate) enum TableOr<T, Short> {
    Table(T),
    Short(Short),
}

/// A struct that must be written as a table. By itself, `serde` would also fill its fields from a list.
pub(crate) struct TableOf<T>(pub T);

/// A table whose keys the user chooses, in the order of the file.
pub(crate) struct Map<T>(pub Vec<(String, At<T>)>);

/// Decodes a table as `A`, and every other shape as `B`. With `wants_list`, a list stands in the table's place.
struct ByShape<A, B> {
    wants_list: bool,
    types: PhantomData<(A, B)>,
}

fn by_shape<'de, D: Deserializer<'de>, A: Deserialize<'de>, B: Deserialize<'de>>(
    input: D,
    wants_list: bool,
) -> Result<TableOr<A, B>, D::Error> {
    input.deserialize_any(ByShape { wants_list, types: PhantomData })
}

macro_rules! visit_as_short {
    ($($method:ident($type:ty)),+) => {$(
        fn $method<E: serde::de::Error>(self, value: $type) -> Result<Self::Value, E> {
            B::deserialize(value.into_deserializer()).map(TableOr::Short)
        }
    )+};
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>> Visitor<'de> for ByShape<A, B> {
    type Value = TableOr<A, B>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value")
    }

    visit_as_short!(visit_bool(bool), visit_i64(i64), visit_f64(f64), visit_str(&str));

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Self::Value, S::Error> {
        let items = SeqAccessDeserializer::new(items);
        match self.wants_list {
            true => A::deserialize(items).map(TableOr::Table),
            false => B::deserialize(items).map(TableOr::Short),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, entries: M) -> Result<Self::Value, M::Error> {
        let entries = MapAccessDeserializer::new(entries);
        match self.wants_list {
            true => B::deserialize(entries).map(TableOr::Short),
            false => A::deserialize(entries).map(TableOr::Table),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(match by_shape(input, true)? {
            TableOr::Table(items) => Self::Many(items),
            TableOr::Short(item) => Self::One(item),
        })
    }
}

impl<'de, T: Deserialize<'de>, Short: Deserialize<'de>> Deserialize<'de> for TableOr<T, Short> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        by_shape(input, false)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TableOf<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match by_shape(input, false)? {
            TableOr::Table(table) => Ok(Self(table)),
            TableOr::Short(IgnoredAny) => Err(D::Error::custom("expected a table")),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut entries = Vec::from_iter(TableOf::<BTreeMap<String, At<T>>>::deserialize(input)?.0);
        entries.sort_by_key(|(_, value)| value.span.start);
        Ok(Self(entries))
    }
}

/// Gives a type a schema that stands where the type is used, and has no definition of its own.
macro_rules! inline_schema {
    ($name:ident $(<$($parameter:ident $(: $bound:path)?),+>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$($parameter $(: $bound)?),+>)? JsonSchema for $name$(<$($parameter),+>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}
pub(super) use inline_schema;

inline_schema!(At<T: JsonSchema>, |generator| generator.subschema_for::<T>());
inline_schema!(TableOf<T: JsonSchema>, |generator| generator.subschema_for::<T>());
inline_schema!(Map<T: JsonSchema>, |generator| generator.subschema_for::<BTreeMap<String, T>>());
inline_schema!(OneOrMany<T: JsonSchema>, |generator| either::<Vec<T>, T>(generator));
inline_schema!(TableOr<T: JsonSchema, Short: JsonSchema>, |generator| either::<T, Short>(generator));

fn either<A: JsonSchema, B: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [generator.subschema_for::<A>(), generator.subschema_for::<B>()] })
}
