//! The progress bar, on standard error and only if that is a terminal.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};

use super::output::print_error;
use crate::base::progress::Progress;
use crate::base::text::printable;

/// Leaves nothing on the screen once it is dropped.
pub(super) struct Bar(Option<ProgressBar>);

impl Bar {
    pub fn new() -> Self {
        Self(std::io::stderr().is_terminal().then(ProgressBar::no_length))
    }
}

impl Progress for Bar {
    fn stage(&self, name: &str, steps: Option<u64>) {
        let Some(bar) = &self.0 else { return };
        let template = match steps {
            Some(_) => "{msg} [{wide_bar}] {percent}%, about {eta} left",
            None => "{spinner} {msg}{done} ({elapsed})",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are well formed");
        let done = |state: &ProgressState, out: &mut dyn Write| {
            if state.pos() > 0 {
                let _ = write!(out, ": {}", HumanCount(state.pos()));
            }
        };
        bar.set_style(style.progress_chars("=> ").with_key("done", done));
        bar.set_length(steps.unwrap_or(u64::MAX));
        bar.set_message(printable(name));
        bar.reset();
        bar.enable_steady_tick(Duration::from_millis(200));
    }

    fn advance(&self, steps: u64) {
        if let Some(bar) = &self.0 {
            bar.inc(steps);
        }
    }

    fn notice(&self, message: &str) {
        match &self.0 {
            Some(bar) => bar.suspend(|| print_error(message)),
            None => print_error(message),
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
