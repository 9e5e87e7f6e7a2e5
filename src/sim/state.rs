//! What is known of a wire without any expression, in one byte.

use super::program::Stability;

/// The literal 1. Never set together with `SYMBOLIC`.
pub(super) const ONE: u8 = 1;
/// Literals do not decide the value. It may still turn out to be one, as `x ^ x` does.
pub(super) const SYMBOLIC: u8 = 1 << 1;
/// Without it, the value is that of the previous cycle.
pub(super) const UNSTABLE: u8 = 1 << 2;
/// The glitch set may have more than constants.
pub(super) const CARRIES: u8 = 1 << 3;
pub(super) const VALUE: u8 = ONE | SYMBOLIC;
pub(super) const FLAGS: u8 = UNSTABLE | CARRIES;
pub(super) const STATES: usize = 16;

/// A function of a state, in the form that a byte shuffle looks up.
pub(super) type StateTable = [u8; STATES];

/// A constant [`StateTable`], since closures are not.
macro_rules! table {
    (|$state:ident| $entry:expr) => {{
        let (mut entries, mut $state) = ([0u8; 16], 0u8);
        while $state < 16 {
            entries[$state as usize] = $entry;
            $state += 1;
        }
        entries
    }};
}
pub(super) use table;

/// Clears the bits that others overrule, and sets those that they imply.
pub(super) const fn normal(state: u8) -> u8 {
    match (state & SYMBOLIC != 0, state & UNSTABLE != 0) {
        (true, _) => state & !ONE | CARRIES,
        (false, true) => state,
        (false, false) => state & !CARRIES,
    }
}

/// The state of a source, if it was a literal wherever it is one now.
pub(super) const fn source(stability: Stability, value: u8, changed: bool) -> u8 {
    let is_unstable = match stability {
        Stability::Untracked | Stability::Unchanged => changed,
        Stability::Constant => changed || value & SYMBOLIC != 0,
        Stability::Nothing => true,
    };
    let carries = value & SYMBOLIC != 0 && !matches!(stability, Stability::Untracked);
    value | if is_unstable { UNSTABLE } else { 0 } | if carries { CARRIES } else { 0 }
}
