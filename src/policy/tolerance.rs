//! The statistical distance up to which a dependence passes.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result, bail};

const SMALLEST: u32 = 1000;

/// A statistical distance of 2^-N, written `2^-N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Tolerance(#[schemars(with = "String")] u32);

impl Tolerance {
    /// As a probability.
    pub fn distance(self) -> f64 {
        0.5f64.powi(self.0 as i32)
    }
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.replace([' ', '(', ')'], "");
        match plain.strip_prefix("2^-").or(plain.strip_prefix("2**-")).map(str::parse) {
            Some(Ok(exponent @ 1..=SMALLEST)) => Ok(Self(exponent)),
            _ => bail!("`{text}` is not a tolerance; write 2^-N with N from 1 to {SMALLEST}, such as 2^-20"),
        }
    }
}

impl Display for Tolerance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "2^-{}", self.0)
    }
}

impl TryFrom<String> for Tolerance {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Tolerance> for String {
    fn from(tolerance: Tolerance) -> Self {
        tolerance.to_string()
    }
}
