//! One step of expansion: `.macro`, `.rept`, `.irp`, `.irpc` and `#define`.

use super::listing::Listing;
use super::syntax::{Statement, StatementKind};
use crate::isa::text::{is_name_character, operands, split_name};

/// `\@` counts from here, clear of the numbers that the assembler gives the macros that stay.
const FIRST_SERIAL: usize = 1_000_000;
const MOST_REPETITIONS: u32 = 100_000;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Macro {
    name: String,
    pub is_preprocessed: bool,
    /// Each with its default.
    parameters: Vec<(String, String)>,
    /// The last parameter takes all further arguments.
    is_variadic: bool,
    body: String,
}

impl Macro {
    pub fn defined_by(statement: &Statement, body: Option<&str>) -> Option<Self> {
        let (directive, rest) = split_name(statement.code.trim_start_matches('#'));
        let (name, after) = split_name(rest);
        if statement.kind == StatementKind::Preprocessor && directive == "define" {
            let list = rest[name.len()..].strip_prefix('(').and_then(|rest| rest.split_once(')'));
            let (list, body) = list.unwrap_or(("", after));
            let parameter = |name: &str| match name.trim_end_matches('.') {
                "" => ("__VA_ARGS__".to_owned(), String::new()),
                name => (name.to_owned(), String::new()),
            };
            return Some(Self {
                name: name.to_owned(),
                is_preprocessed: true,
                parameters: operands(list).into_iter().map(parameter).collect(),
                is_variadic: list.contains("..."),
                body: body.to_owned(),
            });
        }
        let body = body.filter(|_| directive.eq_ignore_ascii_case(".macro"))?;
        let parameter = |text: &String| {
            let default = text.split_once('=').map_or("", |(_, default)| default.trim().trim_matches('"'));
            (split_name(text).0.to_owned(), default.to_owned())
        };
        Some(Self {
            name: name.to_owned(),
            is_preprocessed: false,
            parameters: arguments(after.trim_start_matches(',')).iter().map(parameter).collect(),
            is_variadic: after.contains(":vararg"),
            body: tidy(body),
        })
    }

    pub fn is_used_by(&self, code: &str) -> bool {
        let name = split_name(code).0;
        if self.is_preprocessed { name == self.name } else { name.eq_ignore_ascii_case(&self.name) }
    }

    /// `serial` differs for each use.
    pub fn expand(&self, code: &str, serial: usize, listing: &Listing) -> String {
        let rest = split_name(code).1;
        if !self.is_preprocessed {
            let values = self.bind(arguments(rest));
            return substitute(&self.body, &values, Some(FIRST_SERIAL + serial));
        }
        let call = rest.strip_prefix('(').and_then(|rest| rest.rsplit_once(')'));
        let (list, tail) = call.unwrap_or(("", rest));
        let values = self.bind(operands(list).into_iter().map(str::to_owned).collect());
        let mut text = String::new();
        for piece in self.body.split_inclusive(|next| !is_identifier(next)) {
            let name = piece.trim_end_matches(|next| !is_identifier(next));
            text += values.iter().find(|(parameter, _)| parameter == name).map_or(name, |(_, value)| value);
            text += &piece[name.len()..];
        }
        let pasted: String = text.split("##").map(str::trim).collect();
        let line = |statement: Statement| match statement.kind {
            StatementKind::Label => format!("{}:\n", statement.code),
            _ => format!("\t{}\n", statement.code),
        };
        let text = format!("{pasted} {tail}");
        let statements = listing.parse(&text);
        let has_block = statements.iter().any(|statement| matches!(statement.kind, StatementKind::Block(_)));
        if has_block { text } else { statements.into_iter().map(line).collect() }
    }

    fn bind(&self, arguments: Vec<String>) -> Vec<(String, String)> {
        let mut values = self.parameters.clone();
        let last = values.len().wrapping_sub(1);
        for (position, argument) in arguments.iter().enumerate() {
            let (name, rest) = split_name(argument);
            let named = values.iter().position(|(parameter, _)| parameter == name);
            match named.zip(rest.strip_prefix('=')).filter(|_| !self.is_preprocessed) {
                Some((at, value)) => values[at].1 = value.trim().to_owned(),
                None if self.is_variadic && position == last => values[last].1 = arguments[last..].join(", "),
                None if position < values.len() && !argument.is_empty() => {
                    values[position].1 = argument.clone()
                }
                None => {}
            }
        }
        values
    }
}

fn is_identifier(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The text that a `.rept` with that count, an `.irp` or an `.irpc` stands for.
pub(super) fn repetition(header: &str, body: &str, count: u32) -> Option<String> {
    let (directive, rest) = split_name(header);
    let (name, list) = split_name(rest);
    let (list, body) = (list.trim_start_matches(',').trim(), tidy(body));
    let values = match &*directive.to_ascii_lowercase() {
        ".rept" | ".rep" => return (count <= MOST_REPETITIONS).then(|| body.repeat(count as usize)),
        ".irp" => arguments(list),
        ".irpc" => list.trim_matches('"').chars().map(String::from).collect(),
        _ => return None,
    };
    Some(values.into_iter().map(|value| substitute(&body, &[(name.to_owned(), value)], None)).collect())
}

fn tidy(body: &str) -> String {
    format!("{}\n", body.trim_start_matches(['\n', ';']).trim_end())
}

/// Commas separate them, and so do blanks that no operator or bracket bridges.
fn arguments(text: &str) -> Vec<String> {
    let is_operator = |character: char| "+-*/%<>|&^=:".contains(character);
    let (mut arguments, mut depth, mut quoted) = (vec![String::new()], 0, false);
    let text = text.trim();
    for (at, next) in text.char_indices() {
        let current = arguments.last_mut().expect("the list is never empty");
        depth += i32::from("([".contains(next)) - i32::from(")]".contains(next));
        if next == '"' {
            quoted = !quoted;
        } else if quoted || next != ',' && (!next.is_whitespace() || depth > 0 && !current.is_empty()) {
            current.push(next);
        } else {
            let follower = text[at..].trim_start();
            let is_bridged = current.is_empty()
                || current.ends_with(is_operator)
                || follower.starts_with(|next| next == ',' || next != '%' && is_operator(next));
            if next == ',' || !is_bridged {
                arguments.push(String::new());
            }
        }
    }
    if text.is_empty() { Vec::new() } else { arguments }
}

fn substitute(body: &str, values: &[(String, String)], serial: Option<usize>) -> String {
    let mut pieces = body.split('\\');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = &piece[..piece.find(|next| !is_name_character(next)).unwrap_or(piece.len())];
        if let Some((_, value)) = values.iter().find(|(parameter, _)| parameter == name) {
            text += &format!("{value}{}", &piece[name.len()..]);
        } else if let Some(rest) = piece.strip_prefix("()") {
            text += rest;
        } else if let Some((serial, rest)) = serial.zip(piece.strip_prefix('@')) {
            text += &format!("{serial}{rest}");
        } else {
            text += &format!("\\{piece}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(definition: &str, usage: &str) -> String {
        let listing = Listing::new(definition.to_owned(), '#');
        Macro::defined_by(listing.statement(0), listing.body(0)).unwrap().expand(usage, 7, &listing)
    }

    #[test]
    fn assembler_macros_take_every_kind_of_argument() {
        let definition = ".macro m a b=2, c:vararg\n\\a\\()x \\b [\\c] L\\@\n.endm";
        assert_eq!(expand(definition, "m 1 + 1"), "1+1x 2 [] L1000007\n");
        assert_eq!(expand(definition, "m b=4(sp) a=\"p q\""), "p qx 4(sp) [] L1000007\n");
        assert_eq!(expand(definition, "m r0,, r1, r2"), "r0x 2 [r1, r2] L1000007\n");
    }

    #[test]
    fn preprocessor_macros_paste_and_split() {
        let text = expand("#define M(n, at) 1: lw a ## n, at; not an", "M(3, 4(sp))");
        assert_eq!(text, "1:\n\tlw a3, 4(sp)\n\tnot an\n");
    }
}
