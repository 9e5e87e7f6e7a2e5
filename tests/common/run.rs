//! Runs `aleak` in a temporary folder and reads its JSON report.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder for one test's files, and the working directory of the commands run in it.
pub struct Sandbox {
    folder: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().expect("a temporary folder") }
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves the folder on disk, for a person to look at.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a writable sandbox");
        fs::write(&path, content).expect("a writable sandbox");
        path
    }

    /// Runs `aleak` with exactly these arguments, but for one like `ALEAK_CHECK=1`, which sets that variable.
    pub fn aleak(&self, arguments: &[&str]) -> Outcome {
        fn variable(word: &str) -> Option<(&str, &str)> {
            word.split_once('=')
                .filter(|(name, _)| ["ALEAK_CHECK", "ALEAK_EAGER", "ALEAK_PORTABLE"].contains(name))
        }
        let output = Command::new(env!("CARGO_BIN_EXE_aleak"))
            .args(arguments.iter().filter(|word| variable(word).is_none()))
            .envs(arguments.iter().copied().filter_map(variable))
            .current_dir(self.root())
            .output()
            .expect("aleak starts");
        Outcome {
            command: format!("aleak {}", arguments.join(" ")),
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs `aleak verify --json -` with more arguments, given as one string and split at spaces.
    pub fn verify(&self, arguments: &str) -> Outcome {
        let words: Vec<&str> =
            ["verify", "--json", "-"].into_iter().chain(arguments.split_whitespace()).collect();
        self.aleak(&words)
    }
}

/// What one run of `aleak` did.
pub struct Outcome {
    pub command: String,
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The JSON report, if there is one and the exit status is that of its verdict.
    pub fn try_report(&self) -> Option<Report> {
        let json: Value = serde_json::from_str(&self.stdout).ok()?;
        let status = match json["verdict"].as_str()? {
            "secure" => 0,
            "leak" => 1,
            "unknown" => 3,
            _ => return None,
        };
        (self.status == Some(status)).then(|| Report { command: self.command.clone(), json })
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        self.try_report().unwrap_or_else(|| panic!("no report that matches the exit status\n{self}"))
    }

    /// Asserts status 2 and a message that holds every fragment.
    #[track_caller]
    pub fn assert_refused(&self, fragments: &[&str]) {
        assert_eq!(self.status, Some(2), "{self}");
        for fragment in fragments {
            assert!(self.stderr.contains(fragment), "the message lacks {fragment:?}\n{self}");
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "$ {}\nstatus: {:?}\n{}{}", self.command, self.status, self.stdout, self.stderr)
    }
}

/// The JSON report of one run.
pub struct Report {
    pub command: String,
    pub json: Value,
}

impl Report {
    pub fn verdict(&self) -> &str {
        self.json["verdict"].as_str().expect("a verdict")
    }

    pub fn checked_cycles(&self) -> u64 {
        self.json["cycles"].as_u64().expect("a count of cycles")
    }

    pub fn leaking_cycles(&self) -> Vec<usize> {
        self.cycle_list("leaking_cycles")
    }

    pub fn unknown_cycles(&self) -> Vec<usize> {
        self.cycle_list("unknown_cycles")
    }

    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().expect("a list of findings")
    }

    /// The concrete value of an `[[output]]` in hex, lowest byte first.
    #[track_caller]
    pub fn output(&self, name: &str) -> &str {
        self.json["outputs"][name].as_str().unwrap_or_else(|| panic!("no output {name}\n{self}"))
    }

    /// The part of the report that must not depend on the machine or on `--jobs`.
    pub fn without_stats(&self) -> Value {
        let mut json = self.json.clone();
        json.as_object_mut().expect("an object").remove("stats");
        json
    }

    #[track_caller]
    pub fn assert_verdict(&self, verdict: &str) -> &Self {
        assert!(self.verdict() == verdict, "expected {verdict}\n{self}");
        self
    }

    /// Asserts that the text occurs in the value of one top-level key, such as `findings`.
    #[track_caller]
    pub fn assert_mentions(&self, key: &str, text: &str) -> &Self {
        assert!(self.json[key].to_string().contains(text), "{key} lacks {text:?}\n{self}");
        self
    }

    fn cycle_list(&self, key: &str) -> Vec<usize> {
        serde_json::from_value(self.json[key].clone()).expect("a list of cycles")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let json: String = self.json.to_string().chars().take(6000).collect();
        write!(f, "$ {}\n{json}", self.command)
    }
}
