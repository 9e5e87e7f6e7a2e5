//! Cuts assembly into statements, as the GNU assembler and Clang do. Knows no instruction set.

use std::ops::Range;

use crate::isa::text::{is_name_character, split_name};

const PREPROCESSOR: [&str; 12] = [
    "define", "undef", "include", "if", "ifdef", "ifndef", "elif", "else", "endif", "error", "warning",
    "pragma",
];
const REPEATS: [&str; 4] = [".rept", ".rep", ".irp", ".irpc"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum StatementKind {
    Label,
    Directive,
    /// Or the use of a macro.
    Instruction,
    Preprocessor,
    /// From `.macro` to `.endm`, or from `.rept` or `.irp` to `.endr`, with the span of its body.
    Block(Range<usize>),
}

#[derive(Debug, Clone)]
pub(super) struct Statement {
    pub kind: StatementKind,
    /// Without comments. Of a block, its first statement; of a label, its name.
    pub code: String,
    pub span: Range<usize>,
    /// Where its line starts, if only blanks precede it.
    pub line_start: Option<usize>,
    /// Past the comment that follows it, if there is one.
    pub end: usize,
    /// From 1.
    pub line: usize,
}

/// `comment` starts a comment that runs to the end of the line.
pub(super) fn parse(text: &str, comment: char) -> Vec<Statement> {
    let mut scanner = Scanner { text, comment, at: 0 };
    let (mut statements, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some((kind, code, span)) = scanner.statement() {
        line += text[counted..span.start].matches('\n').count();
        counted = span.start;
        let indented = text[..span.start].trim_end_matches([' ', '\t']);
        let line_start = (indented.is_empty() || indented.ends_with('\n')).then_some(indented.len());
        scanner.skip_comments();
        statements.push(Statement { kind, code, span, line_start, end: scanner.at, line });
    }
    join_blocks(&statements)
}

fn join_blocks(flat: &[Statement]) -> Vec<Statement> {
    let name = |statement: &Statement| split_name(&statement.code).0.to_ascii_lowercase();
    let (mut joined, mut at) = (Vec::new(), 0);
    while let Some(first) = flat.get(at) {
        let (openers, closer): (&[&str], _) =
            if name(first) == ".macro" { (&[".macro"], ".endm") } else { (&REPEATS, ".endr") };
        let mut depth = 0;
        let balances = |statement: &Statement| {
            depth += i32::from(openers.contains(&&*name(statement))) - i32::from(name(statement) == closer);
            depth <= 0
        };
        let length = flat[at..].iter().position(balances).unwrap_or(0);
        let last = &flat[at + length];
        joined.push(match length {
            0 => first.clone(),
            _ => Statement {
                kind: StatementKind::Block(first.end..last.span.start),
                span: first.span.start..last.span.end,
                end: last.end,
                ..first.clone()
            },
        });
        at += length + 1;
    }
    joined
}

struct Scanner<'a> {
    text: &'a str,
    comment: char,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_line(&mut self) {
        self.at += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    /// Skips one comment between `/*` and `*/`, or one escaped line break.
    fn skip_inner_break(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest.strip_prefix("/*") {
            Some(comment) => comment.find("*/").map_or(rest.len(), |end| end + 4),
            None => {
                ["\\\n", "\\\r\n"].iter().find(|escape| rest.starts_with(**escape)).map_or(0, |it| it.len())
            }
        };
        self.at += length;
        length > 0
    }

    fn is_at_line_comment(&self) -> bool {
        self.rest().starts_with(self.comment) || self.rest().starts_with("//")
    }

    /// Stays on the line.
    fn skip_comments(&mut self) {
        loop {
            self.at = self.text.len() - self.rest().trim_start_matches([' ', '\t', '\r', '\x0c']).len();
            if self.is_at_line_comment() && !self.is_at_preprocessor() {
                self.skip_line();
            }
            if !self.skip_inner_break() {
                return;
            }
        }
    }

    fn is_at_preprocessor(&self) -> bool {
        let before = self.text[..self.at].trim_end_matches([' ', '\t']);
        let line = self.rest().strip_prefix('#').and_then(|rest| rest.lines().next());
        (before.is_empty() || before.ends_with('\n'))
            && line.is_some_and(|line| PREPROCESSOR.contains(&split_name(line).0))
    }

    fn statement(&mut self) -> Option<(StatementKind, String, Range<usize>)> {
        loop {
            self.skip_comments();
            match self.rest().chars().next()? {
                '\n' | ';' => self.at += 1,
                '#' if !self.is_at_preprocessor() => self.skip_line(),
                _ => break,
            }
        }
        let (start, rest) = (self.at, self.rest());
        let name = &rest[..rest.find(|next| !is_name_character(next)).unwrap_or(rest.len())];
        if let Some(after) = rest[name.len()..].trim_start_matches([' ', '\t']).strip_prefix(':')
            && !name.is_empty()
        {
            self.at = self.text.len() - after.len();
            return Some((StatementKind::Label, name.to_owned(), start..self.at));
        }
        let kind = match rest.as_bytes()[0] {
            b'#' => StatementKind::Preprocessor,
            b'.' => StatementKind::Directive,
            _ => StatementKind::Instruction,
        };
        let (code, end) = self.code(&kind, rest[name.len()..].starts_with('('));
        Some((kind, code, start..end))
    }

    /// The arguments of a preprocessor macro may span lines, if it `is_call`.
    fn code(&mut self, kind: &StatementKind, is_call: bool) -> (String, usize) {
        let (mut code, mut end, mut depth) = (String::new(), self.at, 0);
        while let Some(next) = self.rest().chars().next() {
            if self.skip_inner_break() {
                code.push(' ');
                continue;
            }
            let ends = match kind {
                StatementKind::Preprocessor => next == '\n' || self.rest().starts_with("//"),
                _ => !(is_call && depth > 0) && (matches!(next, '\n' | ';') || self.is_at_line_comment()),
            };
            if ends {
                break;
            }
            depth += i32::from(next == '(') - i32::from(next == ')');
            let token = &self.rest()[..token_length(self.rest())];
            code.push_str(if next == '\n' { " " } else { token });
            self.at += token.len();
            if !next.is_whitespace() {
                end = self.at;
            }
        }
        (code.trim_end().to_owned(), end)
    }
}

/// Of a string, a character constant, an escape such as `\@`, or else one character.
fn token_length(text: &str) -> usize {
    let mut characters = text.char_indices().take_while(|&(at, next)| at == 0 || next != '\n');
    let mut last = characters.next();
    match last {
        Some((_, '"')) => {
            while let Some((at, next)) = characters.next() {
                last = if next == '\\' { characters.next().or(last) } else { Some((at, next)) };
                if next == '"' {
                    break;
                }
            }
        }
        Some((_, '\\')) => last = characters.next().or(last),
        Some((_, '\'')) => {
            last = characters.next().or(last);
            if let Some((_, '\\')) = last {
                last = characters.next().or(last);
            }
            last = characters.next().filter(|&(_, next)| next == '\'').or(last);
        }
        _ => {}
    }
    last.map_or(0, |(at, next)| at + next.len_utf8())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(text: &str, comment: char) -> Vec<String> {
        parse(text, comment).into_iter().map(|statement| statement.code).collect()
    }

    #[test]
    fn comments_and_strings_hide_separators() {
        let text = "1: li a0, ';' ; nop # x; y\n/* z;\n */ .ascii \"a;\\\"#\" // w\n# 3 \"f.c\"\nret";
        assert_eq!(codes(text, '#'), ["1", "li a0, ';'", "nop", ".ascii \"a;\\\"#\"", "ret"]);
        assert_eq!(
            codes("mov r0, #1 @ one\n#define A(x) \\\n b x", '@'),
            ["mov r0, #1", "#define A(x)   b x"]
        );
    }

    #[test]
    fn blocks_nest_and_keep_their_line() {
        let statements = parse("nop\n.rept 2\n.irp r, a\nx\n.endr\n.endr\nret\n.macro open", '#');
        let shape: Vec<_> =
            statements.iter().map(|it| (it.line, matches!(it.kind, StatementKind::Block(_)))).collect();
        assert_eq!(shape, [(1, false), (2, true), (7, false), (8, false)]);
    }
}
