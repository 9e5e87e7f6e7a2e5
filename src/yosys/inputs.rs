//! What a design's Verilog consists of, and the file lists (`-f`) that can say so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;

/// Of lists in all, since a list may name another many times.
const MAX_LISTS: usize = 1000;

/// What elaborates Verilog or SystemVerilog.
#[derive(Debug, Clone, Default)]
pub(crate) struct Verilog {
    pub sources: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub define: Vec<String>,
    /// Parameters of the top module, with values as Verilog writes them.
    pub parameters: BTreeMap<String, String>,
    /// Files whose modules count only where the design uses them.
    pub library_files: Vec<PathBuf>,
    /// Where a missing module, interface or package is looked for, in a file of its name.
    pub library_folders: Vec<PathBuf>,
    /// Of such files, besides `.v` and `.sv`.
    pub extensions: Vec<String>,
    /// The file lists that were read.
    pub lists: Vec<PathBuf>,
    /// The top module that a file list names.
    pub top: Option<String>,
}

impl Verilog {
    /// Puts what `lists` name before the sources, and reads each source that ends in `.f` as a list too. A parameter
    /// that has a value keeps it.
    pub fn with_file_lists(mut self, lists: &[PathBuf]) -> Result<Self> {
        let sources = std::mem::take(&mut self.sources);
        lists.iter().try_for_each(|list| self.add_nested_list(list, &mut Vec::new()))?;
        for source in sources {
            match source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("f")) {
                true => self.add_nested_list(&source, &mut Vec::new())?,
                false => self.sources.push(source),
            }
        }
        match self.lists.last() {
            Some(list) if self.sources.is_empty() => {
                Err(Error::in_file(list, "the file list names no source"))
            }
            _ => Ok(self),
        }
    }

    /// The file that stands for the design in a message.
    pub fn name(&self) -> &Path {
        self.lists.first().unwrap_or(&self.sources[0])
    }

    /// The lists, what they name, and each file in the library folders that the reader may open.
    pub fn gathered_files(&self) -> Vec<PathBuf> {
        let mut files = [&self.lists[..], &self.sources, &self.library_files].concat();
        let extensions = || self.extensions.iter().map(String::as_str).chain([".v", ".sv"]);
        for folder in &self.library_folders {
            let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let is_source =
                |path: &PathBuf| extensions().any(|extension| path.to_string_lossy().ends_with(extension));
            files.extend(entries.filter(is_source).collect::<BTreeSet<_>>());
        }
        files
    }

    fn add_nested_list(&mut self, path: &Path, open: &mut Vec<PathBuf>) -> Result<()> {
        let text = FileKind::Toml.lossy_text(path)?;
        let canonical = path.canonicalize().map_err(|cause| Error::in_file(path, cause))?;
        if open.contains(&canonical) || self.lists.len() == MAX_LISTS {
            return Err(Error::in_file(
                path,
                format!("the file list includes itself, or there are more than {MAX_LISTS}"),
            ));
        }
        open.push(canonical);
        self.lists.push(path.to_owned());
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut words = words(&text).into_iter();
        while let Some((line, word)) = words.next() {
            let argument = || words.next().map(|(_, argument)| argument);
            self.add_entry(&word, argument, folder, open)
                .map_err(|error| error.within(format_args!("{}:{line}", path.display())))?;
        }
        open.pop();
        Ok(())
    }

    fn add_entry(
        &mut self,
        word: &str,
        mut next: impl FnMut() -> Option<String>,
        folder: &Path,
        open: &mut Vec<PathBuf>,
    ) -> Result<()> {
        if let Some(option) = word.strip_prefix('+') {
            let mut values = option.split('+').filter(|value| !value.is_empty());
            match values.next() {
                Some("incdir") => {
                    self.include.extend(values.map(|name| find(name, folder)).collect::<Result<Vec<_>>>()?)
                }
                Some("define") => self.define.extend(values.map(str::to_owned)),
                Some("libext") => self.extensions.extend(values.map(str::to_owned)),
                // The other plus options steer a simulator.
                _ => {}
            }
            return Ok(());
        }
        let (option, attached) = match word.get(..2) {
            Some("-I" | "-D" | "-G") => word.split_at(2),
            _ => word.split_once('=').filter(|_| word.starts_with('-')).unwrap_or((word, "")),
        };
        let mut argument = || match attached {
            "" => next().ok_or_else(|| Error::new(format!("`{option}` needs a value"))),
            _ => Ok(attached.to_owned()),
        };
        match option {
            "-f" | "-F" => self.add_nested_list(&find(&argument()?, folder)?, open)?,
            "-v" => self.library_files.push(find(&argument()?, folder)?),
            "-y" => self.library_folders.push(find(&argument()?, folder)?),
            "-I" | "-incdir" => self.include.push(find(&argument()?, folder)?),
            "-D" | "-define" => self.define.push(argument()?),
            "-G" => {
                let argument = argument()?;
                let Some((name, value)) = argument.split_once('=') else {
                    bail!("`-G{argument}` needs `=` and a value")
                };
                self.parameters.entry(name.to_owned()).or_insert_with(|| value.to_owned());
            }
            "-top" | "--top" | "--top-module" => self.top = Some(argument()?),
            "-timescale" | "--timescale" => drop(argument()?),
            "-sv" | "--sv" | "-sverilog" | "--lint-only" => {}
            _ if option.starts_with("-W") || option.ends_with(".vlt") => {}
            _ if option.starts_with('-') => {
                bail!(
                    "unknown option `{option}`; a file list may hold files, -f, -F, -v, -y, -I, -D, -G, --top, +incdir+, +define+ and +libext+"
                )
            }
            _ => self.sources.push(find(word, folder)?),
        }
        Ok(())
    }
}

/// The words of a list, each with its line. Double quotes hold blanks, and a comment starts a word.
fn words(text: &str) -> Vec<(usize, String)> {
    let (mut words, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let length = if first.is_whitespace() {
            first.len_utf8()
        } else if first == '#' || rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            rest.find("*/").map_or(rest.len(), |at| at + 2)
        } else {
            let mut is_quoted = false;
            let ends = |letter: char| {
                is_quoted ^= letter == '"';
                letter == '\n' || (!is_quoted && letter.is_whitespace())
            };
            let word = &rest[..rest.find(ends).unwrap_or(rest.len())];
            // The quotes in the value of a macro or a parameter belong to it.
            let has_value = word.contains('=') && word.starts_with(['+', '-']);
            words.extend(
                (word != "\\")
                    .then(|| (line, if has_value { word.to_owned() } else { word.replace('"', "") })),
            );
            word.len()
        };
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    words
}

/// Tools differ on whether a path starts at the list or in the working folder, so it may be either, but not both.
fn find(word: &str, folder: &Path) -> Result<PathBuf> {
    let name = PathBuf::from(with_variables(word)?);
    let beside = folder.join(&name);
    match (beside.canonicalize(), name.canonicalize()) {
        (Ok(first), Ok(second)) if first != second && first.is_file() => {
            bail!("`{word}` could be {} or {}; give its full path", first.display(), second.display())
        }
        (Ok(_), _) => Ok(beside),
        (_, Ok(_)) => Ok(name),
        _ => bail!("`{}` exists neither beside the list nor in the working folder", name.display()),
    }
}

/// Replaces `$NAME`, `${NAME}` and `$(NAME)` from the environment.
fn with_variables(word: &str) -> Result<String> {
    let mut parts = word.split('$');
    let mut text = parts.next().unwrap_or("").to_owned();
    for part in parts {
        let bracketed = part.strip_prefix(['{', '(']).and_then(|inner| inner.split_once(['}', ')']));
        let length =
            part.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(part.len());
        let (name, rest) = bracketed.unwrap_or(part.split_at(length));
        let Ok(value) = std::env::var(name) else { bail!("the environment variable `{name}` is not set") };
        text.extend([&*value, rest]);
    }
    Ok(text)
}
