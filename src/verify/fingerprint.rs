//! The hash by which `aleak merge` knows that shards belong to one run.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::base::error::{Error, Result};
use crate::policy::{self, Policy, Settings};
use crate::report::hex;

/// Tells runs on different files apart, wherever those files lie.
pub(super) fn fingerprint(input: &Path, policy: &Policy, settings: &Settings) -> Result<String> {
    // The effort can change how the work is split.
    let mut hash = Sha256::new_with_prefix(format!("{} {}", env!("CARGO_PKG_VERSION"), settings.effort));
    for file in policy::files(input, policy, settings) {
        hash.update(Sha256::digest(std::fs::read(&file).map_err(|cause| Error::in_file(&file, cause))?));
    }
    Ok(hex(&hash.finalize()))
}
