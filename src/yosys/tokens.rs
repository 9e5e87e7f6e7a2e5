//! Splits Verilog into tokens, for the few things that aleak looks up in the text itself. It never fails: what is
//! malformed is left for the parser to report.

/// A name, a number, a string, a compiler directive with its backtick, or any other single character.
#[derive(Clone, Copy)]
pub(crate) struct VerilogToken<'a> {
    pub text: &'a str,
    /// Its offset in bytes.
    pub start: usize,
    pub line: usize,
}

impl<'a> VerilogToken<'a> {
    pub fn name(&self) -> Option<&'a str> {
        identifier(self.text)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The name that a token spells, without the backslash of an escaped one. A keyword counts as a name.
pub(crate) fn identifier(token: &str) -> Option<&str> {
    let is_plain = token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if is_plain { Some(token) } else { token.strip_prefix('\\').filter(|name| !name.is_empty()) }
}

pub(crate) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$'
}

/// The tokens of `text`, without its comments.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = VerilogToken<'_>> {
    let (mut start, mut line) = (0, 1);
    std::iter::from_fn(move || {
        loop {
            let (length, is_token) = piece(&text[start..])?;
            let token = VerilogToken { text: &text[start..start + length], start, line };
            start += length;
            line += token.text.bytes().filter(|&byte| byte == b'\n').count();
            if is_token {
                return Some(token);
            }
        }
    })
}

/// The length of what `rest` starts with, and whether that is a token rather than a blank or a comment.
fn piece(rest: &str) -> Option<(usize, bool)> {
    let first = rest.chars().next()?;
    let until = |ends: fn(char) -> bool| {
        let after = first.len_utf8();
        rest[after..].find(ends).map_or(rest.len(), |at| at + after)
    };
    Some(match first {
        _ if first.is_whitespace() => (until(|letter| !letter.is_whitespace()), false),
        '/' if rest.starts_with("//") => (until(|letter| letter == '\n'), false),
        '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |at| at + 4), false),
        '\\' => (until(char::is_whitespace), true),
        '"' => {
            let mut is_escaped = false;
            let end = rest[1..].find(|letter| {
                let ends = !is_escaped && matches!(letter, '"' | '\n');
                is_escaped = !is_escaped && letter == '\\';
                ends
            });
            (end.map_or(rest.len(), |at| at + 2), true)
        }
        '0'..='9' | '\'' => (until(|letter| !is_name_letter(letter) && letter != '\''), true),
        _ if first == '`' || is_name_letter(first) => (until(|letter| !is_name_letter(letter)), true),
        _ => (first.len_utf8(), true),
    })
}
