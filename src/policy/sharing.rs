//! How shares combine, and the range of the numbers that they hold.

use super::document::{Document, Origin};
use super::format::SharingKind;
use super::number::integer;
use super::scalars::{Positive, Scalar};
use super::shapes::At;
use crate::base::error::{Result, bail};
use crate::expr::Modulus;

/// The widest number, in bits, whose range is not all of its bits' values.
const WIDEST: usize = 64;
const MOST_MODULAR_SHARES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Boolean,
    /// The shares add up modulo 2^`bits`; `None` is the whole width of a share.
    Arithmetic {
        bits: Option<u32>,
    },
    /// The shares add up modulo q. A mask or a public in one place is such a sharing with one share.
    Modular(NumberLayout),
    /// The shares XOR to numbers in a range.
    BooleanInRange(NumberLayout),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NumberLayout {
    pub modulus: Modulus,
    /// The bits that one number occupies; `None` is the whole share.
    width: Option<usize>,
}

impl NumberLayout {
    /// Of one number, in a share of `bits`.
    pub fn width(self, bits: usize) -> usize {
        self.width.unwrap_or(bits)
    }

    pub fn numbers(self, bits: &[bool]) -> Vec<i128> {
        bits.chunks(self.width(bits.len())).map(|number| self.modulus.read(number)).collect()
    }

    /// `bits` with each number reduced to the range.
    pub fn reduce(self, bits: &[bool]) -> Vec<bool> {
        let write = |number| Modulus::write(self.modulus.reduce(number), self.width(bits.len()));
        self.numbers(bits).into_iter().flat_map(write).collect()
    }

    fn check_width(self, width: usize) -> Result<()> {
        let (q, digits) = (self.modulus.q, self.modulus.digits());
        match width {
            _ if width < digits => bail!("a number modulo {q} needs {digits} bits, and has only {width}"),
            _ if width > WIDEST && self.width.is_none() => {
                bail!(
                    "{width} bits are too many for one number; give `width`, the bits that each number occupies"
                )
            }
            _ if width > WIDEST => bail!("a number modulo {q} may occupy at most {WIDEST} bits"),
            _ => Ok(()),
        }
    }
}

impl Sharing {
    pub fn layout(self) -> Option<NumberLayout> {
        if let Self::Modular(layout) | Self::BooleanInRange(layout) = self { Some(layout) } else { None }
    }

    /// Fails unless shares of `bits` divide into numbers.
    pub fn check_width(self, origin: &Origin, bits: usize) -> Result<()> {
        match (self, self.layout()) {
            (Self::Arithmetic { bits: Some(own) }, _) if !bits.is_multiple_of(own as usize) => {
                Err(origin.error(format!("shares of {bits} bits do not divide into numbers modulo 2^{own}")))
            }
            (_, Some(layout)) if !bits.is_multiple_of(layout.width(bits)) => Err(origin.error(format!(
                "{bits} bits do not divide into numbers of `width = {}`",
                layout.width(bits)
            ))),
            (_, Some(layout)) => layout.check_width(layout.width(bits)).map_err(|cause| origin.error(cause)),
            _ => Ok(()),
        }
    }

    /// Fails if a stated value has a number outside the range.
    pub fn check_value(self, origin: &Origin, bits: &[bool]) -> Result<()> {
        let Some(layout) = self.layout() else { return Ok(()) };
        let (numbers, range) = (layout.numbers(bits), layout.modulus.range());
        let Some(at) = numbers.iter().position(|number| !range.contains(number)) else { return Ok(()) };
        let which =
            if numbers.len() == 1 { "the value".to_owned() } else { format!("number {at} of the value") };
        let (number, lowest, highest, q) = (numbers[at], range.start(), range.end(), layout.modulus.q);
        Err(origin.error(format!(
            "{which} is {number}, outside the range {lowest} to {highest} of `modulus = {q}`"
        )))
    }
}

/// The keys of an entry that say how its shares combine.
pub(super) struct SharingKeys {
    pub kind: Option<At<SharingKind>>,
    pub modulus: Option<At<Scalar>>,
    pub width: Option<At<Positive<u32>>>,
    pub signed: Option<At<bool>>,
}

/// A modulus as it is written. A power of two may be too large for any integer type.
enum WrittenModulus {
    PowerOfTwo(u32),
    Other(u64),
}

impl SharingKeys {
    pub fn read(self, document: &Document, shares: usize) -> Result<Sharing> {
        let (kind, width) =
            (self.kind.as_ref().map(|kind| kind.value), self.width.as_ref().map(|width| width.0));
        let is_arithmetic = kind == Some(SharingKind::Arithmetic);
        let Some(written) = &self.modulus else {
            document.refuse(&self.signed, "this goes only with `modulus`")?;
            if is_arithmetic {
                return Ok(Sharing::Arithmetic { bits: width });
            }
            return document.refuse(&self.width, "this goes only with `modulus`").map(|()| Sharing::Boolean);
        };
        let error = |cause: String| document.error(written.span, cause);
        let q = match document.check(written, read_modulus)? {
            _ if kind.is_none() && shares > 1 => {
                let cause = "say how the shares combine: `sharing = \"arithmetic\"`, or \"boolean\" for numbers that XOR";
                return Err(error(cause.into()));
            }
            WrittenModulus::PowerOfTwo(bits) if is_arithmetic && width.is_none_or(|width| width == bits) => {
                return Ok(Sharing::Arithmetic { bits: Some(bits) });
            }
            WrittenModulus::PowerOfTwo(bits) => 1u64.checked_shl(bits).ok_or_else(|| error(too_large()))?,
            WrittenModulus::Other(q) => q,
        };
        let modulus = Modulus { q, is_signed: self.signed.is_some_and(|signed| signed.value) };
        let layout = NumberLayout { modulus, width: width.map(|width| width as usize) };
        if let Some(width) = &self.width {
            document.check(width, |width| layout.check_width(width.0 as usize))?;
        }
        match kind {
            Some(SharingKind::Boolean) if shares > 1 => Ok(Sharing::BooleanInRange(layout)),
            _ if shares > MOST_MODULAR_SHARES => {
                Err(error(format!("it may have at most {MOST_MODULAR_SHARES} shares")))
            }
            _ => Ok(Sharing::Modular(layout)),
        }
    }
}

fn too_large() -> String {
    format!("a modulus must be below 2^{WIDEST}, unless it is a power of two that fills its numbers' bits")
}

fn read_modulus(modulus: &Scalar) -> Result<WrittenModulus> {
    let text = modulus.argument()?.replace(' ', "");
    if let Some(Ok(bits @ 1..)) = text.strip_prefix("2^").or(text.strip_prefix("2**")).map(str::parse) {
        return Ok(WrittenModulus::PowerOfTwo(bits));
    }
    let Some(modulus @ 2..) = integer(&text).and_then(|number| u128::try_from(number).ok()) else {
        bail!("expected a whole number from 2 on, such as 3329, or a power of two such as \"2^32\"")
    };
    match u64::try_from(modulus) {
        _ if modulus.is_power_of_two() => Ok(WrittenModulus::PowerOfTwo(modulus.ilog2())),
        Ok(q) => Ok(WrittenModulus::Other(q)),
        Err(_) => bail!("{}", too_large()),
    }
}
