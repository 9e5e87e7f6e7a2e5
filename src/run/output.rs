//! Holds the outputs of a run against what the policy expects.

use super::hex;
use crate::base::error::Result;
use crate::policy::Output;

/// Fails if the policy expects another value.
pub(crate) fn check_output(output: &Output, value: &[bool]) -> Result<()> {
    if let Some(expected) = output.expect.as_ref().map(|expect| expect.bits(value.len())).transpose()?
        && expected != value
    {
        let cause = format!(
            "the output `{}` is {}, but `expect` says {}",
            output.name,
            hex(value.to_vec()),
            hex(expected)
        );
        return Err(output.origin.error(format!("{cause}; the stimulus or the model is wrong")));
    }
    Ok(())
}
