//! Runs a tool as a child process that a limit can stop.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::base::cancel;

const POLL: Duration = Duration::from_millis(4);

/// Python that ends its process once aleak is gone, however that came about. The kernel signals the closing of
/// standard input, which works even while Yosys holds the interpreter.
pub(super) const DIE_WITH_PARENT: &str = "\
import fcntl, os, select, signal, sys
signal.signal(signal.SIGIO, signal.SIG_DFL)
fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
if select.select([0], [], [], 0)[0]: sys.exit(1)
";

/// As [`Command::output`], but kills the child if this thread is [cancelled](cancel).
pub(super) fn output(command: &mut Command) -> io::Result<Output> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdin(Stdio::piped()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if cancel::check().is_err() {
            child.kill()?;
        }
        cancel::set_tool_memory(resident_bytes(child.id()).unwrap_or(0));
        std::thread::sleep(POLL);
    };
    cancel::set_tool_memory(0);
    Ok(Output { status, stdout: content(stdout)?, stderr: content(stderr)? })
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

fn resident_bytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(kibibytes.trim().trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
}

/// The first errors of a failed tool, or else the end of what it printed.
pub(super) fn error_lines(stderr: &str, stdout: &str) -> String {
    const SHOWN: usize = 12;
    let errors_in = |text: &'_ str| -> Vec<String> {
        text.lines().filter(|line| line.contains("ERROR")).take(SHOWN).map(str::to_owned).collect()
    };
    let mut lines = errors_in(stderr);
    if lines.is_empty() {
        lines = errors_in(stdout);
    }
    if lines.is_empty() {
        lines = stdout.lines().chain(stderr.lines()).rev().take(SHOWN).map(str::to_owned).collect();
        lines.reverse();
    }
    lines.iter().map(|line| format!("  {}", line.trim())).collect::<Vec<_>>().join("\n")
}
