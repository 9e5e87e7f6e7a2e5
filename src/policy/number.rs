//! Whole numbers as a policy or an option spells them.

use crate::base::error::{Error, Result, bail};

/// Splits `-0x1f` into its sign, radix and digits.
pub(super) fn split_number(text: &str) -> Option<(bool, u32, String)> {
    let text: String = text.chars().filter(|&c| c != '_' && !c.is_whitespace()).collect();
    let (negative, text) = match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(&text)),
    };
    let (radix, digits) = match text.get(..2) {
        Some("0x" | "0X") => (16, &text[2..]),
        Some("0o") => (8, &text[2..]),
        Some("0b") => (2, &text[2..]),
        _ => (10, text),
    };
    let valid = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    valid.then(|| (negative, radix, digits.to_owned()))
}

/// A whole number, in decimal or with the prefix `0x`, `0o` or `0b`.
pub(super) fn integer(text: &str) -> Option<i128> {
    let (negative, radix, digits) = split_number(text)?;
    i128::from_str_radix(&digits, radix).ok().map(|size| if negative { -size } else { size })
}

pub(super) fn whole<T: TryFrom<i128>>(text: &str) -> Result<T> {
    let Some(number) = integer(text) else { bail!("`{text}` is not a whole number") };
    T::try_from(number).map_err(|_| Error::new(format!("{text} is out of range")))
}

pub(crate) fn positive<T: TryFrom<i128>>(text: &str) -> Result<T> {
    if whole::<i128>(text)? < 1 {
        bail!("it must be 1 or more, not {text}");
    }
    whole(text)
}
