//! The parts of one statement of assembly.

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$')
}

/// The leading name, and the rest without its blanks.
pub(crate) fn split_name(code: &str) -> (&str, &str) {
    let code = code.trim();
    let (name, rest) = code.split_at(code.find(|next| !is_name_character(next)).unwrap_or(code.len()));
    (name, rest.trim_start())
}

pub(crate) fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|next| !is_name_character(next)).filter(|name| !name.is_empty())
}

/// Splits at the commas outside brackets of any kind.
pub(crate) fn operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |next| {
        depth += i32::from("([{".contains(next)) - i32::from(")]}".contains(next));
        next == ',' && depth == 0
    };
    if text.trim().is_empty() { Vec::new() } else { text.split(separates).map(str::trim).collect() }
}
