//! Liberty's syntax: nested groups of attributes.

use crate::base::error::{Result, bail};

/// `kind (arguments) { ... }`. A complex attribute, `kind (arguments);`, is a group with nothing in it.
#[derive(Default)]
pub(super) struct LibertyGroup<'a> {
    pub kind: &'a str,
    pub arguments: Vec<&'a str>,
    pub line: usize,
    pub attributes: Vec<Attribute<'a>>,
    pub groups: Vec<LibertyGroup<'a>>,
}

pub(super) struct Attribute<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub line: usize,
}

/// Library, cell, bundle, pin, and the pin's own groups. What lies deeper is timing and power data.
const KEPT_DEPTH: usize = 4;

impl<'a> LibertyGroup<'a> {
    pub fn attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.attribute(name).map(|attribute| attribute.value)
    }

    pub fn children(&self, kind: &'static str) -> impl Iterator<Item = &LibertyGroup<'a>> {
        self.groups.iter().filter(move |group| group.kind == kind)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Text(&'a str),
    Mark(char),
    End,
}

const MARKS: [char; 8] = ['(', ')', '{', '}', ':', '=', ';', ','];

#[derive(Clone)]
struct Lexer<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
        taken
    }

    fn next(&mut self) -> Result<Token<'a>> {
        loop {
            self.take(
                self.rest
                    .find(|letter: char| !letter.is_whitespace() && letter != '\\')
                    .unwrap_or(self.rest.len()),
            );
            if self.rest.starts_with("/*") {
                let Some(end) = self.rest[2..].find("*/") else {
                    bail!("line {}: this comment never ends", self.line)
                };
                self.take(end + 4);
            } else if self.rest.starts_with("//") {
                self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            } else {
                break;
            }
        }
        Ok(match self.rest.chars().next() {
            None => Token::End,
            Some('"') => {
                let Some(end) = string_length(&self.rest[1..]) else {
                    bail!("line {}: this string never ends", self.line)
                };
                Token::Text(&self.take(end + 2)[1..=end])
            }
            Some(mark) if MARKS.contains(&mark) => {
                self.take(1);
                Token::Mark(mark)
            }
            Some(_) => Token::Text(self.take(word_length(self.rest))),
        })
    }

    /// A simple attribute's value. Without quotes it may be an expression, and its `;` may be missing.
    fn value(&mut self, name: &str) -> Result<&'a str> {
        let bare = self.rest.trim_start_matches([' ', '\t']);
        if !bare.starts_with(['"', '\\', '\r', '\n', ';', '/']) {
            let end = self.rest.find([';', '\n', '}']).unwrap_or(self.rest.len());
            return Ok(self.take(before_comment(&self.rest[..end])).trim().trim_end_matches('\\').trim_end());
        }
        match self.next()? {
            Token::Text(value) => Ok(value),
            _ => bail!("line {}: `{name}` has no value", self.line),
        }
    }

    fn arguments(&mut self, name: &str) -> Result<Vec<&'a str>> {
        let (mut arguments, line) = (Vec::new(), self.line);
        loop {
            match self.next()? {
                Token::Text(argument) => arguments.push(argument),
                Token::Mark(',' | ':' | '=') => {}
                Token::Mark(')') => return Ok(arguments),
                _ => bail!("line {line}: the `(` after `{name}` is not closed"),
            }
        }
    }
}

/// Where the string ends whose opening quote lies before `rest`.
fn string_length(rest: &str) -> Option<usize> {
    // `"C:\dir\";` ends at its quote, as an escaped quote is never followed by `;`.
    let is_escaped =
        |at: usize| rest[..at].ends_with('\\') && !rest[at + 1..].trim_start_matches(' ').starts_with(';');
    rest.match_indices('"').map(|(at, _)| at).find(|&at| !is_escaped(at))
}

/// The length of the word without quotes that `rest` starts with. A range such as `D[3:0]` is one word.
fn word_length(rest: &str) -> usize {
    let mut in_range = false;
    let ends = |&(at, letter): &(usize, char)| {
        in_range = letter == '[' || (in_range && letter != ']');
        let is_mark = MARKS.contains(&letter) && !(in_range && letter == ':');
        let starts_other =
            letter == '"' || ["/*", "\\\n", "\\\r"].iter().any(|start| rest[at..].starts_with(start));
        at > 0 && (letter.is_whitespace() || is_mark || starts_other)
    };
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

fn before_comment(text: &str) -> usize {
    ["/*", "//"].iter().filter_map(|start| text.find(start)).min().unwrap_or(text.len())
}

/// Returns a nameless group that holds the file's libraries.
pub(super) fn parse(text: &str) -> Result<LibertyGroup<'_>> {
    let mut lexer = Lexer { rest: text, line: 1 };
    let (mut outer, mut current) = (Vec::new(), LibertyGroup::default());
    loop {
        let token = lexer.next()?;
        let line = lexer.line;
        let finished = match token {
            Token::Mark(';') => continue,
            Token::End if outer.is_empty() => return Ok(current),
            Token::End => {
                let arguments = current.arguments.join(", ");
                bail!(
                    "line {}: `{} ({arguments})` is not closed at the end of the file",
                    current.line,
                    current.kind
                )
            }
            Token::Mark(mark) => match outer.pop() {
                Some(parent) if mark == '}' => std::mem::replace(&mut current, parent),
                _ => bail!("line {line}: unexpected `{mark}`"),
            },
            Token::Text(name) => match lexer.next()? {
                Token::Mark(':' | '=') => {
                    current.attributes.push(Attribute { name, value: lexer.value(name)?, line });
                    continue;
                }
                Token::Mark('(') => {
                    let group = LibertyGroup {
                        kind: name,
                        arguments: lexer.arguments(name)?,
                        line,
                        ..LibertyGroup::default()
                    };
                    if lexer.clone().next()? == Token::Mark('{') {
                        lexer.next()?;
                        outer.push(std::mem::replace(&mut current, group));
                        continue;
                    }
                    group
                }
                _ => bail!(
                    "line {line}: expected `:` or `(` after `{}`",
                    name.chars().take(40).collect::<String>().escape_debug()
                ),
            },
        };
        if outer.len() < KEPT_DEPTH {
            current.groups.push(finished);
        }
    }
}
