//! The check mode, in which the engine tests its own steps on random values and stops at the first wrong one.

use std::sync::LazyLock;

pub(crate) fn is_on() -> bool {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("ALEAK_CHECK").is_some_and(|value| value != "0"));
    *IS_ON
}

/// With `ALEAK_EAGER=BYTES`, masks are renamed and expressions collected at every chance, and so many bytes of
/// history are kept. Small designs never need either, and only for those is the truth known.
pub(crate) fn eager_history() -> Option<u64> {
    static HISTORY: LazyLock<Option<u64>> = LazyLock::new(|| std::env::var("ALEAK_EAGER").ok()?.parse().ok());
    *HISTORY
}
