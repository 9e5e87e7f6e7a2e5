//! The source as a tree of statements and their expansions, and its text after edits.

use std::fmt::Write;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::riscv;
use super::syntax::{self, Statement, StatementKind};
use crate::base::text::printable;

/// The number of a statement.
pub(super) type Id = usize;

/// Lines to put around a statement, or in its place.
#[derive(Default)]
pub(super) struct Edit {
    pub before: Vec<String>,
    pub instead: Option<Vec<String>>,
    pub after: Vec<String>,
}

pub(super) type Edits = HashMap<Id, Edit>;

/// The source, or what one macro or repetition expands to.
#[derive(Clone)]
struct Text {
    source: String,
    statements: Range<Id>,
    replaces: Option<Id>,
}

#[derive(Clone)]
pub(super) struct Listing {
    comment: char,
    texts: Vec<Text>,
    /// Each with the number of its text.
    statements: Vec<(Statement, usize)>,
    expansions: HashMap<Id, usize>,
    replacements: HashMap<Id, Replacement>,
}

/// What stands in the place of an instruction that was moved or given other registers.
#[derive(Clone)]
struct Replacement {
    /// The statement as which it was written.
    origin: Id,
    /// Why; empty for one that only made way.
    about: Vec<String>,
}

/// A comment that every assembler and the preprocessor take, whatever `text` holds.
pub(super) fn comment(text: &str) -> String {
    format!("/* aleak: {} */", printable(text).replace("*/", "* /").replace("/*", "/ *"))
}

/// An instruction with its reason, or a label.
pub(super) fn line(code: &str, about: &str) -> String {
    if code.ends_with(':') {
        return code.to_owned();
    }
    // Clang's RISC-V assembler takes no such comment straight after a register.
    let end = if riscv::ends_with_register(code) { ";" } else { "" };
    format!("{:<23} {}", format!("{code}{end}"), comment(about))
}

impl Listing {
    pub fn new(source: String, comment: char) -> Self {
        let (expansions, replacements) = Default::default();
        let mut listing =
            Self { comment, texts: Vec::new(), statements: Vec::new(), expansions, replacements };
        listing.add(source, None);
        listing
    }

    fn add(&mut self, source: String, replaces: Option<Id>) {
        let (first, text) = (self.statements.len(), self.texts.len());
        self.statements.extend(self.parse(&source).into_iter().map(|statement| (statement, text)));
        self.texts.push(Text { source, statements: first..self.statements.len(), replaces });
    }

    pub fn parse(&self, text: &str) -> Vec<Statement> {
        syntax::parse(text, self.comment)
    }

    /// The expansion shows in the output only if something in it is edited.
    pub fn expand(&mut self, id: Id, text: String) {
        self.expansions.insert(id, self.texts.len());
        self.add(text, Some(id));
    }

    /// Puts the instruction that `old` has at `from` into the place `to`, as `code`.
    pub fn replace(&mut self, to: Id, old: &Self, from: Id, code: String, about: Option<String>) {
        let mut replacement =
            old.replacements.get(&from).cloned().unwrap_or(Replacement { origin: from, about: Vec::new() });
        replacement.about.extend(about);
        self.statements[to].0.code = code;
        self.replacements.insert(to, replacement);
    }

    /// The statements that were moved or given other registers, as they were written.
    pub fn rearranged(&self) -> impl Iterator<Item = Id> {
        self.replacements.values().map(|replacement| replacement.origin)
    }

    /// The statement as which the one in this place was written.
    pub fn origin(&self, id: Id) -> Id {
        self.replacements.get(&id).map_or(id, |replacement| replacement.origin)
    }

    /// With the user's comment, which moves along.
    fn replaced_line(&self, id: Id) -> Option<String> {
        let Replacement { origin, about } = self.replacements.get(&id)?;
        let ((written, text), code) = (&self.statements[*origin], &self.statement(id).code);
        let code = if about.is_empty() { code.clone() } else { line(code, &about.join("; ")) };
        Some(code + self.texts[*text].source[written.span.end..written.end].trim_end())
    }

    pub fn len(&self) -> usize {
        self.statements.len()
    }

    pub fn statement(&self, id: Id) -> &Statement {
        &self.statements[id].0
    }

    pub fn body(&self, id: Id) -> Option<&str> {
        let (statement, text) = &self.statements[id];
        if let StatementKind::Block(body) = &statement.kind {
            Some(&self.texts[*text].source[body.clone()])
        } else {
            None
        }
    }

    /// The statement, the one that it was expanded from, and so on.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| self.texts[self.statements[id].1].replaces)
    }

    /// Its line in the input file.
    pub fn line(&self, id: Id) -> usize {
        self.statement(self.lineage(self.origin(id)).last().unwrap_or(id)).line
    }

    /// The statements that are not expanded, in the order in which the assembler meets them.
    pub fn leaves(&self) -> Vec<Id> {
        let mut waiting: Vec<Id> = self.texts[0].statements.clone().rev().collect();
        let mut leaves = Vec::new();
        while let Some(id) = waiting.pop() {
            match self.expansions.get(&id) {
                Some(&text) => waiting.extend(self.texts[text].statements.clone().rev()),
                None => leaves.push(id),
            }
        }
        leaves
    }

    /// Whatever is not edited stays as it was written.
    pub fn render(&self, edits: &Edits) -> String {
        let changed = edits.keys().chain(self.replacements.keys());
        let touched: HashSet<Id> = changed.flat_map(|&id| self.lineage(id)).collect();
        let mut out = String::new();
        self.render_text(&self.texts[0], edits, &touched, &mut out);
        out
    }

    fn render_text(&self, text: &Text, edits: &Edits, touched: &HashSet<Id>, out: &mut String) {
        let (mut copied, nothing) = (0, Edit::default());
        for id in text.statements.clone().filter(|id| touched.contains(id)) {
            let (statement, edit) = (self.statement(id), edits.get(&id).unwrap_or(&nothing));
            let expansion = self.expansions.get(&id).map(|&text| &self.texts[text]);
            let expansion = expansion.filter(|text| text.statements.clone().any(|id| touched.contains(&id)));
            let start = statement.line_start.unwrap_or(statement.span.start).max(copied);
            out.push_str(&text.source[copied..start]);
            write_lines(out, &edit.before);
            let replaced = self.replaced_line(id);
            if let Some(expansion) = expansion {
                write_lines(out, &[comment(&format!("expands `{}`", statement.code))]);
                self.render_text(expansion, edits, touched, out);
                end_line(out);
            } else if let Some(lines) = &edit.instead {
                write_lines(out, lines);
            } else if replaced.is_some() {
                write_lines(out, replaced.as_slice());
            } else {
                if statement.line_start.is_none() && out.ends_with('\n') {
                    out.push('\t');
                }
                out.push_str(&text.source[start..statement.span.end]);
            }
            let remark = &text.source[statement.span.end..statement.end];
            if replaced.is_none() && (!out.ends_with('\n') || !remark.trim().is_empty()) {
                out.push_str(remark);
            }
            write_lines(out, &edit.after);
            let ended = out.ends_with('\n') && text.source[statement.end..].starts_with(['\n', ';']);
            copied = statement.end + usize::from(ended);
        }
        out.push_str(&text.source[copied..]);
    }
}

fn end_line(out: &mut String) {
    out.truncate(out.trim_end_matches([' ', '\t']).len());
    if !out.is_empty() && !out.ends_with('\n') {
        out.push('\n');
    }
}

fn write_lines(out: &mut String, lines: &[String]) {
    for line in lines {
        end_line(out);
        let indent = if line.ends_with(':') { "" } else { "\t" };
        writeln!(out, "{indent}{line}").expect("a string takes any text");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_get_lines_of_their_own_and_leave_the_rest() {
        let mut listing = Listing::new("f: a; b # why\n  M 1\n  M 2\n".into(), '#');
        listing.expand(3, "c\nd\n".into());
        listing.expand(4, "e\n".into());
        let around = || Edit { before: vec!["x".into()], instead: None, after: vec!["y".into()] };
        let edits = Edits::from_iter([(2, around()), (6, around())]);
        let expected = "f: a;\n\tx\n\tb # why\n\ty\n\t/* aleak: expands `M 1` */\nc\n\tx\nd\n\ty\n  M 2\n";
        assert_eq!(listing.render(&edits), expected);
    }

    #[test]
    fn a_name_cannot_end_a_comment() {
        assert_eq!(comment("a*/ b\nc **//"), "/* aleak: a* / b\\nc ** // */");
    }
}
