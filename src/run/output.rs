//! Holds the outputs of a run against what the policy expects.

use super::hex;
use crate::base::error::Result;
use crate::policy::Output;

/// Fails if the policy expects another value.
pub(crate) fn check_output(output: &Output, value: &[bool]) -> Result<()> {
    if let Some(expected) = &output.expect
        && expected.bits(value.len())? != value
    {
        let numbers = output.sharing.layout().map(|layout| super::list_numbers(&layout.numbers(value)));
        let found = numbers.or_else(|| expected.notate(value)).unwrap_or_else(|| hex(value.to_vec()));
        let cause = format!("the output `{}` is {found}, but `expect` says {expected}", output.name);
        return Err(output.origin.error(format!("{cause}; the stimulus or the model is wrong")));
    }
    Ok(())
}
