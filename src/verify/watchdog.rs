//! Carries a limit into the loops of the prover, which look at nothing but a flag of their store.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::limits::Limits;

const POLL: Duration = Duration::from_millis(20);

/// Does `work`, and sets `halt` as soon as a limit is hit meanwhile.
pub(super) fn guarded<T>(limits: &Limits, halt: &AtomicBool, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                halt.store(limits.is_hit(), Ordering::Relaxed);
            }
        });
        work()
    })
}
