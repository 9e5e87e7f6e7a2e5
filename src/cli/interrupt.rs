//! Ctrl-C or SIGTERM ends a run early, with a report of what was decided.

use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::output::print_error;
use crate::base::error::{Error, Result};

/// `timeout` and other wrappers signal a process and then its group, which is one request and not two.
const ECHO: Duration = Duration::from_secs(1);

/// From now on, the first such signal stops all verification and a later one kills the process.
pub(super) fn watch() -> Result<()> {
    let cannot = |cause| Error::new(format!("cannot watch for Ctrl-C: {cause}"));
    let mut signals = Signals::new([SIGINT, SIGTERM]).map_err(cannot)?;
    let watcher = move || {
        let mut received = signals.forever();
        received.next();
        let first = Instant::now();
        crate::base::limits::interrupt();
        print_error("interrupted: reporting what is decided so far; Ctrl-C again quits at once");
        if let Some(signal) = received.find(|_| first.elapsed() > ECHO) {
            // It does not return if it succeeds, and otherwise the report still comes.
            let _ = emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watcher).map(drop).map_err(cannot)
}
