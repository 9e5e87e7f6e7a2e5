//! Numbers and byte strings of any width.

use super::document::{Document, Origin};
use super::limits::MOST_DIGITS;
use super::number::split_number;
use super::scalars::Scalar;
use super::shapes::At;
use crate::base::error::Result;

/// A stated value. Its width is only known once its place is resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Literal {
    pub origin: Origin,
    /// Lowest first, without the sign.
    magnitude: Vec<u8>,
    negative: bool,
    /// Written as bytes, and so must cover its place; a number is extended.
    sized: bool,
    /// As the policy wrote it.
    text: String,
}

impl std::fmt::Display for Literal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

impl Literal {
    pub(super) fn from_number(document: &Document, number: &At<Scalar>) -> Result<Self> {
        let error = |cause: &str| document.error(number.span, cause);
        let text = document.written(number)?;
        let (negative, radix, digits) =
            split_number(&text).ok_or_else(|| error("expected a whole number"))?;
        if digits.len() > MOST_DIGITS {
            return Err(error(&format!("a number may have at most {MOST_DIGITS} digits; use `bytes`")));
        }
        let mut magnitude: Vec<u8> = Vec::new();
        for mut carry in digits.chars().filter_map(|c| c.to_digit(radix)) {
            for byte in &mut magnitude {
                carry += u32::from(*byte) * radix;
                *byte = carry as u8;
                carry >>= 8;
            }
            if carry != 0 {
                magnitude.push(carry as u8);
            }
        }
        let negative = negative && !magnitude.is_empty();
        Ok(Self { origin: document.origin(number.span), magnitude, negative, sized: false, text })
    }

    pub(super) fn from_hex(document: &Document, bytes: &At<Scalar>) -> Result<Self> {
        let error = |cause: &str| document.error(bytes.span, cause);
        let text = match &bytes.value {
            Scalar::Text(text) if !document.is_integer(bytes) => text,
            _ => return Err(error("expected hex bytes in quotes, such as \"00ff\"")),
        };
        let mut magnitude = Vec::new();
        for group in text.split(|c: char| c.is_whitespace() || ",:_".contains(c)) {
            let group = group.strip_prefix("0x").or(group.strip_prefix("0X")).unwrap_or(group);
            let digits = (group.chars())
                .map(|c| c.to_digit(16).ok_or_else(|| error(&format!("`{c}` is not a hex digit"))))
                .collect::<Result<Vec<u32>>>()?;
            match digits[..] {
                [only] => magnitude.push(only as u8),
                _ if digits.len() % 2 == 1 => {
                    return Err(error(&format!("`{group}` has an odd number of hex digits")));
                }
                _ => magnitude.extend(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8)),
            }
        }
        if magnitude.is_empty() {
            return Err(error("expected at least one byte"));
        }
        Ok(Self {
            origin: document.origin(bytes.span),
            magnitude,
            negative: false,
            sized: true,
            text: text.trim().to_owned(),
        })
    }

    /// How many bits it has, if it was written as bytes.
    pub fn width(&self) -> Option<usize> {
        self.sized.then_some(8 * self.magnitude.len())
    }

    /// If this was written as a number: `bits` as a number in the same notation.
    pub fn notate(&self, bits: &[bool]) -> Option<String> {
        let (_, radix, _) = split_number(&self.text).filter(|_| !self.sized)?;
        if self.bits(bits.len()).is_ok_and(|own| own == bits) {
            return Some(self.text.clone());
        }
        let number = |bits: &[bool]| bits.iter().rev().fold(0, |number, &bit| number << 1 | u128::from(bit));
        let (prefix, digit_bits) = match radix {
            10 if bits.len() <= 128 => return Some(number(bits).to_string()),
            2 => ("0b", 1),
            8 => ("0o", 3),
            _ => ("0x", 4),
        };
        let digits = bits.chunks(digit_bits).rev().map(|digit| format!("{:x}", number(digit)));
        Some(prefix.to_owned() + &digits.collect::<String>())
    }

    /// Exactly `width` bits, lowest first. Fails if the value does not fit, or bytes are missing.
    pub fn bits(&self, width: usize) -> Result<Vec<bool>> {
        let (given, needed) = (self.magnitude.len(), width.div_ceil(8));
        let mut bits: Vec<bool> =
            self.magnitude.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1)).collect();
        bits.resize(bits.len().max(width) + 1, false);
        if self.negative {
            let lowest_one = bits.iter().position(|&bit| bit).unwrap_or_default();
            bits[lowest_one + 1..].iter_mut().for_each(|bit| *bit = !*bit);
        }
        let sign_from = if self.negative { width.saturating_sub(1) } else { width };
        let fits = bits[sign_from..].iter().all(|&bit| bit == self.negative);
        if self.sized && (given < needed || given > needed && !fits) {
            let cause = format!("the value has {given} bytes, but its place of {width} bits takes {needed}");
            return Err(self.origin.error(cause));
        }
        if !fits {
            return Err(self
                .origin
                .error(format!("the value {self} does not fit in the {width} bits of its place")));
        }
        bits.truncate(width);
        Ok(bits)
    }
}
