//! Synthesises VHDL with the user's GHDL, as a separate process, and hands on its netlist as Yosys JSON.
//!
//! GHDL can also write Verilog, but that changes the design: release 2.0 drops `when others`, shifts signed numbers
//! as unsigned and turns wide constants into strings. So we read the netlist itself, and refuse any cell that we do
//! not know. GHDL neither merges nor re-associates logic, so the gates are those of the source.

mod dump;
mod dynamic;
mod json;
mod ranges;
mod translate;
mod wires;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::process;
use super::python::Python;
use crate::base::cancel;
use crate::base::error::{Error, Result, bail};
use crate::base::input::{FileKind, decode};

const NOT_FOUND: i32 = 127;
/// Follows [`process::DIE_WITH_PARENT`], whose signal stays armed in the program that replaces Python.
const BECOME_GHDL: &str = "\
try: os.execvp('ghdl', ['ghdl'] + sys.argv[1:])
except FileNotFoundError: sys.exit(127)";

/// The relaxations admit what synthesis tools accept.
const OPTIONS: [&str; 6] =
    ["--synth", "-frelaxed", "-fsynopsys", "-fexplicit", "--mb-comments", "--no-formal"];
/// A design that is valid in both means the same in both.
const STANDARDS: [&str; 2] = ["--std=08", "--std=93c"];
/// `-de` leaves variable indices as they are, for [`dynamic`].
const DUMP: [&str; 2] = ["--out=dump", "-de"];
const ERRORS_SHOWN: usize = 12;

/// What synthesises a VHDL design.
#[derive(Debug, Clone, Default)]
pub(crate) struct Vhdl {
    /// In any order. GHDL runs in the folder of the last, where it finds the files that the design reads.
    pub sources: Vec<PathBuf>,
    /// The sources of libraries other than `work`, by name.
    pub libraries: Vec<(String, Vec<PathBuf>)>,
    /// Generics of the top entity, with values as VHDL writes them.
    pub generics: Vec<(String, String)>,
}

pub(crate) struct Synthesised {
    pub json: Vec<u8>,
    pub warnings: Vec<String>,
}

pub(crate) fn synthesise(vhdl: &Vhdl, top: Option<&str>) -> Result<Synthesised> {
    if let Some(top) = top.filter(|top| !top.starts_with(char::is_alphabetic)) {
        bail!("`{top}` is not the name of a VHDL entity");
    }
    let mut ghdl = Ghdl::prepare(vhdl, top)?;
    let mut attempt = ghdl.run(&DUMP)?;
    if attempt.netlist.is_none() {
        ghdl.standard = STANDARDS[1];
        let older = ghdl.run(&DUMP)?;
        if older.netlist.is_some() || older.errors().count() < attempt.errors().count() {
            attempt = older;
        }
    }
    let Some(netlist) = &attempt.netlist else {
        let errors = attempt.errors().take(ERRORS_SHOWN);
        bail!(
            "GHDL cannot synthesise the design:{}",
            errors.map(|error| format!("\n  {error}")).collect::<String>()
        );
    };
    let mut modules = dump::parse(netlist)?;
    for instance in modules.iter_mut().flat_map(|module| &mut module.instances) {
        match instance.kind {
            // GHDL 2.0 has one cell for dropping high bits and for a signed `resize`, which keeps the sign.
            "$strunc" if ghdl.statement_at(instance.place).starts_with("resize") => instance.kind = "$resize",
            "$eq" | "$ne" | "$ult" | "$ule" | "$ugt" | "$uge" | "$slt" | "$sle" | "$sgt" | "$sge" => {
                let mut sources =
                    ghdl.sources.iter().filter(|source| instance.place.starts_with(&source.path));
                instance.compares_whole = sources.any(|source| !source.uses_synopsys);
            }
            "$memidx" => instance.hides_wrap = converts_a_sum(&ghdl.statement_at(instance.place)),
            _ => {}
        }
    }
    modules.iter_mut().for_each(dynamic::add_port_signals);
    let entity = ghdl.run(&["--out=vhdl", "-de"])?.netlist.unwrap_or_default();
    let json = translate::design(&modules, &ranges::of_ports(&entity), &|place| ghdl.in_users_terms(place))?;
    let warnings = attempt.messages.iter().filter(|message| is_warning(message));
    Ok(Synthesised { json, warnings: warnings.map(|warning| warning.replacen("warning:", "", 1)).collect() })
}

fn is_warning(message: &str) -> bool {
    message.contains(":warning:")
}

struct Ghdl {
    python: Python,
    /// Holds the copies, and hides the libraries that earlier runs of GHDL left beside the sources.
    scratch: tempfile::TempDir,
    folder: PathBuf,
    standard: &'static str,
    arguments: Vec<OsString>,
    sources: Vec<SourceCopy>,
}

struct SourceCopy {
    /// The path by which GHDL knows it.
    path: String,
    /// The user's name for it.
    name: String,
    lines: Vec<Vec<u8>>,
    /// Whether it uses Synopsys's arithmetic, and not that of `numeric_std`.
    uses_synopsys: bool,
}

/// What one run of GHDL gave.
struct Synthesis {
    netlist: Option<String>,
    messages: Vec<String>,
}

impl Synthesis {
    fn errors(&self) -> impl Iterator<Item = &String> {
        self.messages.iter().filter(|message| !is_warning(message))
    }
}

impl Ghdl {
    fn prepare(vhdl: &Vhdl, top: Option<&str>) -> Result<Self> {
        let scratch = tempfile::tempdir()
            .map_err(|cause| Error::new(format!("cannot make a temporary folder: {cause}")))?;
        let folder = vhdl.sources.last().and_then(|input| input.parent()).unwrap_or(Path::new(""));
        let mut ghdl = Self {
            python: Python::find()?,
            scratch,
            folder: Path::new(".").join(folder),
            standard: STANDARDS[0],
            arguments: vhdl.generics.iter().map(|(name, value)| format!("-g{name}={value}").into()).collect(),
            sources: Vec::new(),
        };
        let libraries = vhdl.libraries.iter().map(|(name, sources)| (name.as_str(), sources));
        for (library, sources) in libraries.chain([("work", &vhdl.sources)]) {
            ghdl.arguments.push(format!("--work={library}").into());
            sources.iter().try_for_each(|source| ghdl.add(source))?;
        }
        ghdl.arguments.extend(["-e"].into_iter().chain(top).map(OsString::from));
        Ok(ghdl)
    }

    /// GHDL takes no byte-order mark, and a path must come back from it as it went in. So it gets a plain copy.
    fn add(&mut self, source: &Path) -> Result<()> {
        let bytes = FileKind::Design.read(source)?;
        let (text, is_lossy) = decode(&bytes);
        let copy = self.scratch.path().join(format!("{}.vhd", self.sources.len()));
        // VHDL's own encoding is Latin-1, so bytes that are no UTF-8 stay as they are.
        let content = if is_lossy { &bytes } else { text.as_bytes() };
        std::fs::write(&copy, content).map_err(|cause| Error::in_file(&copy, cause))?;
        let lines = content.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let code = text.lines().flat_map(|line| line.split("--").next()).collect::<String>().to_lowercase();
        let uses_synopsys = ["arith", "unsigned", "signed"]
            .iter()
            .any(|name| code.contains(&format!("ieee.std_logic_{name}")))
            && !code.contains("ieee.numeric_std");
        self.sources.push(SourceCopy {
            uses_synopsys,
            path: copy.display().to_string(),
            name: source.display().to_string(),
            lines,
        });
        self.arguments.push(copy.into());
        Ok(())
    }

    fn run(&self, output: &[&str]) -> Result<Synthesis> {
        let mut command = self.python.command();
        command.args(["-I", "-c", &[process::DIE_WITH_PARENT, BECOME_GHDL].concat()]).args(OPTIONS);
        command.args([self.standard, "-fno-caret-diagnostics"]).args(output);
        command.arg(format!("--workdir={}", self.scratch.path().display()));
        let output = process::output(command.args(&self.arguments).current_dir(&self.folder))
            .map_err(|cause| Error::new(format!("cannot run GHDL: {cause}")))?;
        cancel::check()?;
        if output.status.code() == Some(NOT_FOUND) {
            bail!(
                "VHDL needs GHDL, and there is no `ghdl` on the PATH; install it with `apt install ghdl`, \
                 `dnf install ghdl` or `brew install ghdl`, or from https://github.com/ghdl/ghdl/releases"
            );
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let lines = said.lines().filter(|line| !line.trim().is_empty() && !line.contains(":note:"));
        let mut messages: Vec<String> = lines.map(|line| self.in_users_terms(line)).collect();
        if let Some((_, report)) = said.split_once("GHDL Bug occurred") {
            let cause = report.lines().find(|line| line.starts_with("raised")).unwrap_or_default();
            messages = vec![format!("GHDL crashed ({cause}); a newer release may read this design")];
        } else if messages.is_empty() && !output.status.success() {
            messages.push(format!("it ended with {}", output.status));
        }
        let netlist = output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned());
        Ok(Synthesis { netlist, messages })
    }

    fn in_users_terms(&self, text: &str) -> String {
        self.sources.iter().fold(text.to_owned(), |text, source| text.replace(&source.path, &source.name))
    }

    /// The source from `file:line:column` to the next semicolon, in lower case and without comments.
    fn statement_at(&self, place: &str) -> String {
        let find = || {
            let (rest, column) = place.rsplit_once(':')?;
            let (path, line) = rest.rsplit_once(':')?;
            let lines = &self.sources.iter().find(|source| source.path == path)?.lines;
            let (first, later) = lines.get(line.parse::<usize>().ok()?.checked_sub(1)?..)?.split_first()?;
            // Columns count from 1, with a tab stop at every eighth.
            let (column, mut at) = (column.parse::<usize>().ok()?, 0);
            let start = first.iter().position(|&byte| {
                at = if byte == b'\t' { at / 8 * 8 + 8 } else { at + 1 };
                at >= column
            })?;
            let lines = [&first[start..]].into_iter().chain(later.iter().map(Vec::as_slice));
            let code = lines.map(|line| {
                String::from_utf8_lossy(line).split("--").next().unwrap_or_default().to_lowercase()
            });
            Some(
                code.flat_map(|line| Vec::from_iter(line.chars()))
                    .take_while(|&letter| letter != ';')
                    .collect(),
            )
        };
        find().unwrap_or_default()
    }
}

/// Whether `to_integer` or `conv_integer` has a `+` or a `-` in its argument.
fn converts_a_sum(statement: &str) -> bool {
    statement.match_indices("_integer").any(|(start, word)| {
        let mut depth = 0;
        let mut argument = statement[start + word.len()..].trim_start().chars().take_while(|letter| {
            depth += i32::from(*letter == '(') - i32::from(*letter == ')');
            depth > 0
        });
        argument.any(|letter| letter == '+' || letter == '-')
    })
}
