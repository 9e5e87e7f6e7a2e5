//! Typed reading of a TOML file, where every error names its line.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::Keys;
use super::limits::MOST_CYCLES;
use crate::base::error::{Error, Result, suggestion};
use crate::base::input::FileKind;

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

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text_of(path, FileKind::Toml)?;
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

    /// Parses the text and hands its top-level table to `read`.
    pub fn parse<T>(&self, read: impl FnOnce(TomlTable<'_>) -> Result<T>) -> Result<T> {
        let root = DeTable::parse(&self.text).map_err(|cause| {
            let (start, origin) = self.line_at(cause.span().map_or(0, |span| span.start));
            let line = self.text[*start..].lines().next().unwrap_or_default();
            let shown: String = line.trim().chars().take(60).collect();
            // Pasted text often holds a no-break space or a curly quote, which looks like the right character.
            let culprit = cause.span().and_then(|span| self.text.get(span.start..)?.chars().next());
            let hint = (culprit.filter(|culprit| !culprit.is_ascii())).map_or(String::new(), |culprit| {
                format!("; it has the character U+{:04X}", u32::from(culprit))
            });
            origin.error(format!("not valid TOML: {}, in `{shown}`{hint}", cause.message()))
        })?;
        read(TomlTable { document: self, entries: root.get_ref(), origin: self.origin(0) })
    }

    fn origin(&self, offset: usize) -> Origin {
        self.line_at(offset).1.clone()
    }

    fn line_at(&self, offset: usize) -> &(usize, Origin) {
        &self.lines[self.lines.partition_point(|(start, _)| *start <= offset) - 1]
    }
}

/// A text file of any likely size, such as a report.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    text_of(path, FileKind::Large)
}

/// A text file without its byte-order mark, and with plain line ends.
fn text_of(path: &Path, content: FileKind) -> Result<String> {
    let text = String::from_utf8(content.read(path)?)
        .map_err(|_| Error::in_file(path, "is not text in UTF-8 or UTF-16"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

#[derive(Clone)]
pub(crate) struct TomlTable<'a> {
    document: &'a Document,
    entries: &'a DeTable<'a>,
    pub origin: Origin,
}

impl<'a> TomlTable<'a> {
    /// In the order of the file.
    pub fn fields(&self) -> Vec<TomlField<'a>> {
        let mut fields: Vec<_> = (self.entries.iter())
            .map(|(key, value)| TomlField { document: self.document, key: key.get_ref(), value })
            .collect();
        fields.sort_by_key(|field| field.value.span().start);
        fields
    }

    pub fn get(&self, key: &str) -> Option<TomlField<'a>> {
        self.fields().into_iter().find(|field| field.is(key))
    }

    pub fn require(&self, key: &str, title: &str) -> Result<TomlField<'a>> {
        self.get(key).ok_or_else(|| self.origin.error(format!("{title} needs `{key}`")))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&TomlField<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Reads a key that holds one item or a list of them. A missing key is an empty list.
    pub fn list<T>(&self, key: &str, read: impl FnMut(&TomlField<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map(|field| field.items()).unwrap_or_default().iter().map(read).collect()
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.optional(key, TomlField::boolean)?.unwrap_or(false))
    }

    /// Fails on a key that is not `known`, or that stands twice in different spellings.
    pub fn allow(&self, known: &[&str], title: &str) -> Result<()> {
        let mut seen = vec![false; known.len()];
        for field in self.fields() {
            let Some(index) = known.iter().position(|key| field.is(key)) else {
                let mut help = suggestion(field.key, known.iter().copied());
                if help.is_empty() {
                    help = format!("; its keys are {}", known.join(", "));
                }
                return Err(field.origin().error(format!("unknown key `{}` in {title}{help}", field.key)));
            };
            if std::mem::replace(&mut seen[index], true) {
                return Err(field.error("this key is given twice"));
            }
        }
        Ok(())
    }

    pub(super) fn allow_keys(&self, keys: &Keys) -> Result<()> {
        self.allow(&keys.names(), keys.title)
    }

    /// Fails with `reason` on any of `keys`.
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<()> {
        keys.iter().find_map(|key| self.get(key)).map_or(Ok(()), |field| Err(field.error(reason)))
    }

    /// Fails unless `version` is absent or is `supported`.
    pub fn check_version(&self, supported: u64) -> Result<()> {
        let Some(field) = self.get("version") else { return Ok(()) };
        match field.number::<u64>()? {
            found if found == supported => Ok(()),
            found => Err(field.error(format!("this aleak reads version {supported}, not version {found}"))),
        }
    }
}

/// The value of a key, or one item of it.
#[derive(Clone, Copy)]
pub(crate) struct TomlField<'a> {
    document: &'a Document,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> TomlField<'a> {
    /// A key may be spelled as on the command line, with `-` for `_`.
    fn is(&self, key: &str) -> bool {
        self.key.bytes().map(|byte| if byte == b'-' { b'_' } else { byte }).eq(key.bytes())
    }

    pub fn origin(&self) -> Origin {
        self.document.origin(self.value.span().start)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.origin().error(format!("`{}`: {cause}", self.key))
    }

    pub fn mismatch(&self, expected: &str) -> Error {
        let found = match self.value.get_ref() {
            DeValue::Array(items) => format!("a list of {}", items.len()),
            DeValue::Table(_) => "a table".to_owned(),
            _ => self.document.text.get(self.value.span()).unwrap_or_default().chars().take(60).collect(),
        };
        self.error(format!("expected {expected}, found {found}"))
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// An integer of any size as its digits, with its sign and radix prefix.
    pub fn digits(&self) -> Option<String> {
        self.value.get_ref().as_integer().map(ToString::to_string)
    }

    pub fn string(&self) -> Result<String> {
        match self.as_str().map(str::trim) {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(self.mismatch("text in quotes")),
        }
    }

    /// A string, number or Boolean, as it would be typed on a command line.
    pub fn scalar(&self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(flag) => Ok(u8::from(*flag).to_string()),
            DeValue::String(_) => self.string(),
            _ => Err(self.mismatch("a number or text in quotes")),
        }
    }

    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.scalar()?).map_err(|cause| self.error(cause))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.mismatch("true or false"))
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Result<T> {
        let text = self.digits().or_else(|| self.as_str().map(str::to_owned));
        let number = text.as_deref().and_then(super::value::integer);
        let number = number.ok_or_else(|| self.mismatch("a whole number"))?;
        T::try_from(number).map_err(|_| self.error(format!("{number} is out of range")))
    }

    pub fn positive<T: TryFrom<i128>>(&self) -> Result<T> {
        if self.number::<i128>()? < 1 {
            return Err(self.mismatch("1 or more"));
        }
        self.number()
    }

    /// The number of a cycle.
    pub fn cycle(&self) -> Result<u64> {
        match self.number()? {
            cycle @ ..=MOST_CYCLES => Ok(cycle),
            cycle => Err(self.error(format!("{cycle} is past the limit of {MOST_CYCLES} cycles"))),
        }
    }

    /// How many cycles, or calls that each take one at least.
    pub fn cycle_count(&self) -> Result<u64> {
        self.positive::<u64>().and_then(|_| self.cycle())
    }

    /// A path, which is relative to the file that holds it.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.document.folder.join(self.string()?))
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<TomlField<'a>> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| TomlField { value, ..*self }).collect(),
            _ => vec![*self],
        }
    }

    pub fn table(&self) -> Result<TomlTable<'a>> {
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.mismatch("a table"))?;
        Ok(TomlTable { document: self.document, entries, origin: self.origin() })
    }
}
