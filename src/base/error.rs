//! The one error type: bad usage or input, told in the user's terms.

use std::fmt::{self, Display};
use std::path::Path;

/// Bad usage or input. The message names the file, the place and the cause.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    is_limit: bool,
}

/// The result of anything that reads what a user wrote.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_limit: false }
    }

    /// No fault of the input: a limit or a signal stopped the work before it had a result.
    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self { is_limit: true, ..Self::new(message) }
    }

    pub(crate) fn is_limit(&self) -> bool {
        self.is_limit
    }

    /// Puts `context` in front of the message.
    pub(crate) fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()))
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::base::error::Error::new(format!($($format)*)))
    };
}
pub(crate) use bail;

/// The tail "; did you mean `x`?" of a message, or nothing where no known name is close.
pub(crate) fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let lowered = wrong.to_lowercase();
    let allowed_edits = wrong.chars().count().div_ceil(3);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(wrong.len()) <= allowed_edits)
        .map(|name| (strsim::osa_distance(&lowered, &name.to_lowercase()), name))
        .filter(|&(edits, _)| edits <= allowed_edits)
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
