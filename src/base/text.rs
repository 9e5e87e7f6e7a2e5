//! Helpers for messages and names.

/// Escapes what could move the cursor, recolour the terminal or reorder the line.
pub(crate) fn printable(line: &str) -> String {
    let mut safe = String::with_capacity(line.len());
    for c in line.chars() {
        if c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{fffe}' | '\u{ffff}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// "1 cycle", "2 cycles".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the first few of many names in a message.
pub(crate) fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `*` is any text and `?` one character. Brackets stand for themselves, because names hold them.
pub(crate) fn glob(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text, mut last_star) = (0, 0, None);
    while in_text < text.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            (Some(&wanted), _) if wanted == b'?' || wanted == text[in_text] => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1);
            }
            (_, Some((after_star, tried))) => {
                (in_pattern, in_text) = (after_star, tried + 1);
                last_star = Some((in_pattern, in_text));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&rest| rest == b'*')
}
