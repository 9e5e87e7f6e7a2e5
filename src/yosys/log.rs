//! What the Verilog reader printed, with the user's names for the files.

use std::path::PathBuf;

use super::process::error_lines;
use super::sources::Sources;
use crate::base::error::Error;

pub(super) struct Log {
    pub is_success: bool,
    pub text: String,
}

impl Log {
    /// Each distinct message of a severity, after its `file:line`, which may be empty.
    pub fn messages(&self, severity: &str, sources: &Sources) -> Vec<(String, &str)> {
        let (marker, mut seen) = (format!("{severity}: "), hashbrown::HashSet::new());
        let lines = self.text.lines().filter(|line| !line.contains("see full log") && seen.insert(*line));
        let message = |(before, text): (&str, _)| match before.strip_suffix(": ") {
            Some(place) => {
                let (file, line) = place.rsplit_once(':')?;
                Some((format!("{}:{}", sources.name(file).display(), line.parse::<u32>().ok()?), text))
            }
            None => before.is_empty().then(|| (String::new(), text)),
        };
        lines.filter_map(|line| line.split_once(&marker)).filter_map(message).collect()
    }

    /// The files of a kind that the reader opened: `design` or `include`.
    pub fn parsed(&self, kind: &str, sources: &Sources) -> Vec<PathBuf> {
        let start = format!("Parsing {kind} file '");
        let spelt = self.text.lines().filter_map(|line| line.strip_prefix(&start)?.strip_suffix("'."));
        spelt.map(|file| sources.name(file)).filter(|file| !file.starts_with(&sources.folder)).collect()
    }

    pub fn unknown_modules(&self, sources: &Sources) -> Vec<&str> {
        self.messages("ERROR", sources)
            .into_iter()
            .filter_map(|(_, text)| quoted_after(text, "unknown module "))
            .collect()
    }

    pub fn failure(&self, sources: &Sources, explain: impl Fn(&str) -> Error) -> Error {
        const SHOWN: usize = 12;
        let line = |(place, text): (String, &str)| match quoted_after(text, "unknown module ") {
            Some(module) => format!("  {}", placed(&place, &explain(module).to_string())),
            None => format!("  {}", placed(&place, text)),
        };
        let lines: Vec<String> = self.messages("ERROR", sources).into_iter().take(SHOWN).map(line).collect();
        let lines = if lines.is_empty() { error_lines("", &self.text) } else { lines.join("\n") };
        Error::new(format!("Yosys cannot read the design:\n{lines}"))
    }
}

pub(super) fn placed(place: &str, text: &str) -> String {
    if place.is_empty() { text.to_owned() } else { format!("{place}: {text}") }
}

pub(super) fn quoted_after<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    text.strip_prefix(start)?.split('\'').nth(1)
}
