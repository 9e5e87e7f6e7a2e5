//! A TOML file that is decoded with `serde`, and whose errors name the file, the line and the key.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::scalars::{Scalar, Text, Whole};
use super::shapes::{At, TextSpan};
use crate::base::error::{Error, Result, suggestion};
use crate::base::input::FileKind;

/// The most characters of the user's text that a message repeats.
const MOST_QUOTED: usize = 60;

/// Where the user wrote something. Displays as `file:line`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

impl Origin {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(format!("{self}: {cause}"))
    }
}

impl Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

/// The text of a TOML file.
pub(crate) struct Document {
    folder: PathBuf,
    text: String,
    /// The offset at which each line starts, and where the user wrote it.
    lines: Vec<(usize, Origin)>,
}

/// A key on the way from the top of a document to a value.
struct KeyInPath {
    name: String,
    is_list: bool,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = FileKind::Toml.text(path)?.replace("\r\n", "\n");
        let file: Arc<str> = path.display().to_string().into();
        let lines = text.split('\n').zip(1..).map(|(text, line)| (text, Origin { file: file.clone(), line }));
        Ok(Self {
            folder: path.parent().map(Path::to_path_buf).unwrap_or_default(),
            ..Self::from_lines(lines)
        })
    }

    /// There must be at least one line.
    pub(super) fn from_lines(lines: impl IntoIterator<Item = (impl AsRef<str>, Origin)>) -> Self {
        let mut document = Self { folder: PathBuf::new(), text: String::new(), lines: Vec::new() };
        for (text, origin) in lines {
            document.lines.push((document.text.len(), origin));
            document.text.extend([text.as_ref(), "\n"]);
        }
        document
    }

    /// Fails unless `version` is absent or is `supported`. It comes first, since another version has other keys.
    pub fn check_version(&self, supported: u64) -> Result<()> {
        #[derive(Deserialize)]
        struct VersionKey {
            version: Option<At<Whole<u64>>>,
        }
        match self.decode::<VersionKey>("", |_, _| None)?.version {
            Some(At { span, value: Whole(found) }) if found != supported => {
                Err(self.error(span, format!("this aleak reads version {supported}, not version {found}")))
            }
            _ => Ok(()),
        }
    }

    /// Messages call the whole document `title`. Given a table's title and a key that it lacks, `advice` may say why.
    pub fn decode<T: DeserializeOwned>(
        &self,
        title: &str,
        advice: impl Fn(&str, &str) -> Option<String>,
    ) -> Result<T> {
        let mut root = DeTable::parse(&self.text).map_err(|cause| self.syntax_error(&cause))?;
        root.get_mut().iter_mut().for_each(|(_, value)| self.quote_oddities(value));
        T::deserialize(toml::de::Deserializer::from(root)).map_err(|cause| {
            let (message, span) = (cause.message(), cause.span().unwrap_or_default().into());
            let (mut path, _) = self.find(span);
            // `serde` tells these faults only in words, which put each name in backticks.
            if let Some((_, known)) =
                message.rsplit_once("`, expected ").filter(|_| message.starts_with("unknown field"))
            {
                let key = path.pop().map(|key| key.name).unwrap_or_default();
                let title = table_title(&path, title);
                match advice(&title, &key.replace('-', "_")) {
                    Some(reason) => self.origin(span).error(format!("`{key}`: {reason}")),
                    None => self
                        .origin(span)
                        .error(format!("unknown key `{key}` in {title}{}", hint(&key, known))),
                }
            } else if let Some(key) = message.strip_prefix("missing field ") {
                self.origin(span).error(format!("{} needs {key}", table_title(&path, title)))
            } else if let Some(key) = message.strip_prefix("duplicate field ") {
                self.origin(span).error(format!("{key}: this key is given twice"))
            } else if let Some((_, wanted)) =
                message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type"))
            {
                let wanted =
                    wanted.replace("a boolean", "true or false").replace("a string", "text in quotes");
                self.error(span, format!("expected {wanted}"))
            } else {
                self.error(span, message)
            }
        })
    }

    /// `serde` has no dates and no integers of any size, so these go on as text.
    fn quote_oddities(&self, value: &mut Spanned<DeValue<'_>>) {
        let span = value.span().into();
        match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.quote_oddities(item)),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| self.quote_oddities(item)),
            DeValue::Integer(number) if i64::from_str_radix(number.as_str(), number.radix()).is_ok() => {}
            odd @ (DeValue::Integer(_) | DeValue::Datetime(_)) => {
                *odd = DeValue::String(self.source(span).to_owned().into());
            }
            _ => {}
        }
    }

    fn syntax_error(&self, cause: &toml::de::Error) -> Error {
        let (start, origin) = self.line_at(cause.span().map_or(0, |span| span.start));
        let line = self.text[*start..].lines().next().unwrap_or_default();
        let shown: String = line.trim().chars().take(MOST_QUOTED).collect();
        // Pasted text often holds a no-break space or a curly quote, which looks like the right character.
        let culprit = cause.span().and_then(|span| self.text.get(span.start..)?.chars().next());
        let hint = (culprit.filter(|culprit| !culprit.is_ascii()))
            .map_or(String::new(), |culprit| format!("; it has the character U+{:04X}", u32::from(culprit)));
        origin.error(format!("not valid TOML: {}, in `{shown}`{hint}", cause.message()))
    }

    /// The keys that lead to the key or value at `span`, and how a message describes that value.
    fn find(&self, span: TextSpan) -> (Vec<KeyInPath>, String) {
        fn in_table<'v>(
            table: &'v DeTable<'v>,
            span: TextSpan,
            path: &mut Vec<KeyInPath>,
        ) -> Option<&'v DeValue<'v>> {
            table.iter().find_map(|(key, value)| {
                let found =
                    in_value(value, span, path).or((span == key.span().into()).then(|| value.get_ref()))?;
                path.insert(
                    0,
                    KeyInPath { name: key.get_ref().to_string(), is_list: value.get_ref().is_array() },
                );
                Some(found)
            })
        }
        fn in_value<'v>(
            value: &'v Spanned<DeValue<'v>>,
            span: TextSpan,
            path: &mut Vec<KeyInPath>,
        ) -> Option<&'v DeValue<'v>> {
            match value.get_ref() {
                whole if span == value.span().into() => Some(whole),
                DeValue::Array(items) => items.iter().find_map(|item| in_value(item, span, path)),
                DeValue::Table(table) => in_table(table, span, path),
                _ => None,
            }
        }
        let (root, mut path) = (DeTable::parse(&self.text), Vec::new());
        let found = match root.as_ref().ok().and_then(|root| in_table(root.get_ref(), span, &mut path)) {
            Some(DeValue::Array(items)) => format!("a list of {}", items.len()),
            Some(DeValue::Table(_)) => "a table".to_owned(),
            _ => self.source(span).chars().take(MOST_QUOTED).collect(),
        };
        (path, found)
    }

    fn line_at(&self, offset: usize) -> &(usize, Origin) {
        &self.lines[self.lines.partition_point(|(start, _)| *start <= offset) - 1]
    }

    fn source(&self, span: TextSpan) -> &str {
        self.text.get(span.start..span.end).unwrap_or_default()
    }

    pub fn origin(&self, span: TextSpan) -> Origin {
        self.line_at(span.start).1.clone()
    }

    /// An error about the value at `span`. A cause that starts with "expected" or "is" gets that value as it was written.
    pub fn error(&self, span: TextSpan, cause: impl Display) -> Error {
        let ((path, found), cause) = (self.find(span), cause.to_string());
        let cause = match cause.split(' ').next() {
            Some("expected") if !cause.contains('`') => format!("{cause}, found {found}"),
            Some("is") => format!("{found} {cause}"),
            _ => cause,
        };
        let key = path.last().map(|key| format!("`{}`: ", key.name)).unwrap_or_default();
        self.origin(span).error(format!("{key}{cause}"))
    }

    /// Converts a value, and gives an error its place.
    pub fn check<T, U>(&self, value: &At<T>, convert: impl FnOnce(&T) -> Result<U>) -> Result<U> {
        convert(value).map_err(|cause| self.error(value.span, cause))
    }

    /// Fails with `reason` if the key is given.
    pub fn refuse<T>(&self, key: &Option<At<T>>, reason: &str) -> Result<()> {
        key.as_ref().map_or(Ok(()), |value| Err(self.error(value.span, reason)))
    }

    /// Whether it was written without quotes, as an integer of any size.
    pub fn is_integer(&self, value: &At<Scalar>) -> bool {
        let is_quoted = self.source(value.span).starts_with(['"', '\'']);
        matches!(value.value, Scalar::Integer(_) | Scalar::Text(_)) && !is_quoted
    }

    /// An integer in the radix that the user chose, or else [`Scalar::argument`].
    pub fn written(&self, value: &At<Scalar>) -> Result<String> {
        match value.value {
            Scalar::Integer(_) => Ok(self.source(value.span).to_owned()),
            _ => self.check(value, Scalar::argument),
        }
    }

    /// A path is relative to the file that holds it.
    pub fn path(&self, Text(path): &Text) -> PathBuf {
        self.folder.join(path)
    }
}

fn table_title(path: &[KeyInPath], top: &str) -> String {
    match path {
        [] => top.to_owned(),
        [KeyInPath { name, is_list: true }] => format!("[[{name}]]"),
        [KeyInPath { name, .. }] => format!("[{name}]"),
        [.., KeyInPath { name, .. }] => format!("a table in `{name}`"),
    }
}

/// The closest of the keys in backticks in `known`, or else all of them.
fn hint(key: &str, known: &str) -> String {
    let known: Vec<&str> = known.split('`').skip(1).step_by(2).filter(|key| !key.contains('-')).collect();
    let closest = suggestion(key, known.iter().copied());
    if closest.is_empty() { format!("; its keys are {}", known.join(", ")) } else { closest }
}
