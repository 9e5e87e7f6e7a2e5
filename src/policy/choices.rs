//! Enums whose variants the user writes as words.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};

use crate::base::error::{Error, Result, suggestion};

pub(crate) trait Choice: FromStr<Err = Error> + Clone + Send + Sync + 'static {
    const WORDS: &[&str];
}

/// Reads a word on the command line as a policy does, and lists the words for shell completions.
#[derive(Clone)]
pub struct ChoiceParser<T>(pub(crate) PhantomData<T>);

impl<T: Choice> TypedValueParser for ChoiceParser<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        word: &OsStr,
    ) -> std::result::Result<T, clap::Error> {
        T::from_str.parse_ref(command, argument, word)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(T::WORDS.iter().map(PossibleValue::new)))
    }
}

/// The index of `text` among `words`, in any letter case.
pub(crate) fn choose(text: &str, words: &[&str]) -> Result<usize> {
    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let hint = suggestion(text, words.iter().copied());
        Error::new(format!("`{text}` is not one of {}{hint}", words.join(", ")))
    })
}

/// Defines an enum whose variants the user writes as words.
macro_rules! choice {
    ($(#[$doc:meta])* $visibility:vis $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        $visibility enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)+
        }

        impl $crate::policy::Choice for $name {
            const WORDS: &[&str] = &[$($word),+];
        }

        impl clap::builder::ValueParserFactory for $name {
            type Parser = $crate::policy::ChoiceParser<Self>;

            fn value_parser() -> Self::Parser {
                $crate::policy::ChoiceParser(std::marker::PhantomData)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::base::error::Error;

            fn from_str(text: &str) -> $crate::base::error::Result<Self> {
                Ok([$(Self::$variant),+][$crate::policy::choose(text, &[$($word),+])?])
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.pad(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}
pub(crate) use choice;
