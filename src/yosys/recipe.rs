//! Elaborates a user's Verilog or SystemVerilog as it is written, with slang as the one reader.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::process::error_lines;
use super::pyosys::run_python;
use super::sources::Sources;
use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;

const PROGRAM: &str = include_str!("elaborate.py");

/// The `-Wno-error` options and the relaxations admit what synthesis tools accept.
const READ: &str = "read_slang --no-proc -j 1 --single-unit --ignore-timing --ignore-assertions \
    --unroll-limit 1000000 --timescale 1ns/1ps --empty-blackboxes --show-parsed-files --allow-use-before-declare \
    --relax-enum-conversions --allow-merging-ansi-ports --allow-genblk-reference \
    -Wno-error=misplaced-trailing-separator -Wno-error=index-oob -Wno-error=range-oob -Wno-error=range-width-oob \
    -Wno-unconnected-output-port -Wport-width-trunc -Wport-width-expand -Wimplicit-net -v cells=cells.sv -L work -L cells design.sv";

/// What elaborates Verilog or SystemVerilog.
#[derive(Debug, Clone, Default)]
pub(crate) struct Verilog {
    pub sources: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub define: Vec<String>,
    /// Parameters of the top module, with values as Verilog writes them.
    pub parameters: BTreeMap<String, String>,
}

/// A library cell, which stays a cell even where the sources have a module of its name.
pub(crate) struct Declaration {
    pub name: String,
    /// A module with only ports and parameters.
    pub verilog: String,
}

pub(crate) struct Elaborated {
    /// The design as Yosys JSON.
    pub json: Vec<u8>,
    /// The sources and all that they include.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// The nets that no declaration names, each with the `file:line` that brings it in.
    pub implicit_nets: Vec<(String, String)>,
    sources: Sources,
}

impl Elaborated {
    /// The user's name for a file in a `src` attribute.
    pub fn file_name(&self, spelt: &str) -> String {
        self.sources.name(spelt).display().to_string()
    }
}

/// `explain` may know better what is wrong with a module that the reader lacks.
pub(crate) fn elaborate(
    verilog: &Verilog,
    top: Option<&str>,
    cells: &[Declaration],
    explain: impl Fn(&str) -> Error,
) -> Result<Elaborated> {
    check(verilog)?;
    let sources = Sources::new(&verilog.sources, &verilog.include)?;
    sources.write("cells.sv", &cells.iter().map(|cell| cell.verilog.as_str()).collect::<String>())?;
    let marked = if top.is_none() { marked_top(&verilog.sources)? } else { None };
    let arguments = arguments(verilog, top.or(marked.as_deref()), cells, &sources);
    let read = |old_keywords| {
        sources.write("design.sv", &sources.listing(old_keywords))?;
        let output = run_python(PROGRAM, &serde_json::json!(arguments).to_string(), &sources.folder)?;
        let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Log { is_success: output.status.success(), text: text.join("\n") })
    };
    let mut log: Log = read(false)?;
    // A `.v` file may be in either language, and one that is valid in both means the same in both.
    if !log.is_success && sources.has_plain_verilog() {
        let errors = |log: &Log| log.messages("ERROR", &sources).len();
        log = Some(read(true)?).filter(|old| old.is_success || errors(old) < errors(&log)).unwrap_or(log);
    }
    if !log.is_success {
        return Err(log.failure(&sources, explain).within(verilog.sources[0].display()));
    }
    let (mut warnings, mut implicit_nets) = (Vec::new(), Vec::new());
    for (place, text) in log.messages("Warning", &sources) {
        match quoted_after(text, "implicit net ") {
            Some(net) => implicit_nets.push((net.to_owned(), place)),
            None => warnings.push(placed(&place, text)),
        }
    }
    let included =
        log.text.lines().filter_map(|line| line.strip_prefix("Parsing include file '")?.strip_suffix("'."));
    let mut files = verilog.sources.clone();
    for file in included.map(|file| sources.name(file)) {
        if !files.contains(&file) {
            files.push(file);
        }
    }
    let json = FileKind::Design.read(&sources.folder.join("design.json"))?;
    Ok(Elaborated { json, files, warnings, implicit_nets, sources })
}

fn check(verilog: &Verilog) -> Result<()> {
    if verilog.sources.is_empty() {
        bail!("there is no Verilog source to read");
    }
    let defined = verilog.define.iter().map(|define| define.split('=').next().unwrap_or(""));
    for name in defined.chain(verilog.parameters.keys().map(String::as_str)) {
        let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(is_name_letter);
        if !is_identifier {
            bail!("`{}` is not a valid name for a define or a parameter", name.escape_debug());
        }
    }
    Ok(())
}

pub(crate) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$".contains(letter)
}

fn arguments(verilog: &Verilog, top: Option<&str>, cells: &[Declaration], sources: &Sources) -> Vec<String> {
    let mut arguments: Vec<String> = READ.split_whitespace().map(str::to_owned).collect();
    arguments.extend(top.map(|top| format!("--top={top}")));
    arguments.extend(cells.iter().map(|cell| format!("--blackboxed-module={}", cell.name)));
    arguments.extend(verilog.define.iter().map(|define| format!("-D{define}")));
    arguments.extend(sources.include.iter().map(|folder| format!("-I{folder}")));
    arguments.extend(verilog.parameters.iter().map(|(name, value)| format!("-G{name}={value}")));
    arguments
}

/// The one module that has the attribute `top`. The reader gives that attribute to every module that nothing uses.
fn marked_top(sources: &[PathBuf]) -> Result<Option<String>> {
    let mut marked = Vec::new();
    for path in sources {
        for line in code(path)?.split("(*").skip(1).filter_map(|rest| rest.split_once("*)")) {
            let is_mark = |attribute: &str| ["top", "top=1"].contains(&&*attribute.replace(' ', ""));
            let mut words = line.1.split(|letter| !is_name_letter(letter)).filter(|word| !word.is_empty());
            if line.0.split(',').any(is_mark) && words.next() == Some("module") {
                marked.extend(words.next().map(str::to_owned));
            }
        }
    }
    Ok(marked.pop().filter(|_| marked.is_empty()))
}

/// A file's text with its comments blanked, line for line.
pub(crate) fn code(path: &Path) -> Result<String> {
    let text = FileKind::Design.lossy_text(path)?;
    let (mut code, mut rest) = (String::new(), text.as_str());
    while let Some((start, _)) =
        rest.match_indices('/').find(|(at, _)| rest[at + 1..].starts_with(['/', '*']))
    {
        let end = if rest[start..].starts_with("//") { "\n" } else { "*/" };
        let length = rest[start + 2..].find(end).map_or(rest.len() - start, |at| at + 2 + end.len());
        code += &rest[..start];
        code.extend(std::iter::once(" ").chain(rest[start..][..length].matches('\n')));
        rest = &rest[start + length..];
    }
    Ok(code + rest)
}

/// What the reader printed.
struct Log {
    is_success: bool,
    text: String,
}

impl Log {
    /// Each distinct message of a severity, after its `file:line`, which may be empty.
    fn messages(&self, severity: &str, sources: &Sources) -> Vec<(String, &str)> {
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

    fn failure(&self, sources: &Sources, explain: impl Fn(&str) -> Error) -> Error {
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

fn placed(place: &str, text: &str) -> String {
    if place.is_empty() { text.to_owned() } else { format!("{place}: {text}") }
}

fn quoted_after<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    text.strip_prefix(start)?.split('\'').nth(1)
}
