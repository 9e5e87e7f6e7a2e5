//! A position in the tokens of one definition.

use super::preprocess::ModelToken;
use crate::base::error::{Error, Result};
use crate::yosys::identifier;

#[derive(Clone, Copy)]
pub(super) struct TokenCursor<'a>(pub &'a [ModelToken]);

impl<'a> TokenCursor<'a> {
    /// Empty at the end.
    pub fn peek(&self) -> &'a str {
        self.0.first().map_or("", |token| &token.text)
    }

    pub fn take(&mut self) -> &'a str {
        self.0.split_off_first().map_or("", |token| &token.text)
    }

    /// Takes these tokens if they come next.
    pub fn accept_all(&mut self, wanted: &[&str]) -> bool {
        let found = self.0.iter().map(|token| &*token.text).take(wanted.len()).eq(wanted.iter().copied());
        self.0 = &self.0[if found { wanted.len() } else { 0 }..];
        found
    }

    pub fn accept(&mut self, wanted: &str) -> bool {
        self.accept_all(&[wanted])
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let name = identifier(self.peek()).ok_or_else(|| self.unexpected())?;
        self.take();
        Ok(name)
    }

    /// Takes all up to the first `end` outside brackets, and that too. Returns what lies before it.
    pub fn until(&mut self, end: &str) -> TokenCursor<'a> {
        let mut depth = 0usize;
        let length = self.0.iter().position(|token| {
            let is_end = depth == 0 && &*token.text == end;
            match &*token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            is_end
        });
        let (before, rest) = self.0.split_at(length.unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or(rest);
        TokenCursor(before)
    }

    /// The parts between commas. An empty part counts, unless it is the only one.
    pub fn list(mut self) -> Vec<TokenCursor<'a>> {
        let ends_empty = self.0.last().is_some_and(|token| &*token.text == ",");
        let mut parts = Vec::new();
        while !self.0.is_empty() {
            parts.push(self.until(","));
        }
        parts.extend(ends_empty.then_some(self));
        parts
    }

    /// What lies between the `(` that comes next and its `)`.
    pub fn brackets(&mut self) -> Result<TokenCursor<'a>> {
        if self.accept("(") { Ok(self.until(")")) } else { Err(self.unexpected()) }
    }

    pub fn skip_attributes(&mut self) {
        while self.accept_all(&["(", "*"]) {
            self.until(")");
        }
    }

    /// Skips `#1`, `#0.5` or `#(...)`.
    pub fn skip_delay(&mut self) {
        if self.accept("#") && self.brackets().is_err() {
            self.take();
            if self.accept(".") {
                self.take();
            }
        }
    }

    pub fn end(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn unexpected(&self) -> Error {
        let Some(token) = self.0.first() else { return Error::new("a statement ends too soon") };
        Error::new(format!(
            "line {}: unexpected `{}`; a library's model may hold one-bit nets, gates, tables and `assign`, and any \
             other module belongs under `sources`",
            token.line,
            token.text.chars().take(40).collect::<String>()
        ))
    }
}
