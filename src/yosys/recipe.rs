//! Elaborates a user's Verilog or SystemVerilog as it is written, with slang as the one reader.

use std::path::PathBuf;

use super::inputs::Verilog;
use super::log::{Log, placed, quoted_after};
use super::pyosys::run_python;
use super::scan;
use super::sources::Sources;
use super::tokens::is_name_letter;
use crate::base::error::{Error, Result, bail};
use crate::base::input::FileKind;

const PROGRAM: &str = include_str!("elaborate.py");

/// The `-Wno-error` options and the relaxations admit what synthesis tools accept.
const READ: &str = "read_slang --no-proc -j 1 --single-unit --ignore-timing --ignore-assertions \
    --unroll-limit 1000000 --timescale 1ns/1ps --empty-blackboxes --show-parsed-files --allow-use-before-declare \
    --relax-enum-conversions --allow-merging-ansi-ports --allow-genblk-reference \
    -Wno-error=misplaced-trailing-separator -Wno-error=index-oob -Wno-error=range-oob -Wno-error=range-width-oob \
    -Wno-unconnected-output-port -Wport-width-trunc -Wport-width-expand -Wimplicit-net -Wno-udp-port-empty \
    -Wno-udp-coverage --udp-handling blackboxes --libraries-inherit-macros --allow-lib-module-redef \
    -v library.sv -v cells=cells.sv -L work -L cells design.sv";

/// Yosys's models of its own cells, which declare them. The program links their folder.
const YOSYS_CELLS: [&str; 4] = ["-v", "cells=yosys/simcells.v", "-v", "cells=yosys/simlib.v"];

/// A library cell, which stays a cell even where the sources have a module of its name.
pub(crate) struct Declaration {
    pub name: String,
    /// A module with only ports and parameters. Empty if a source has the module.
    pub verilog: String,
}

/// The cells that a design may use without defining them.
pub(crate) trait CellLibrary {
    /// Looks for cell models among the design's files.
    fn add_models(&mut self, files: &[PathBuf], verilog: &Verilog) -> Result<()>;

    /// Every cell, with the `supplies` as further pins.
    fn declarations(&self, supplies: &[String]) -> Vec<Declaration>;

    /// Why there is no function for a cell, and how to give one.
    fn lacks(&self, kind: &str) -> Error;
}

pub(crate) struct Elaborated {
    /// The design as Yosys JSON.
    pub json: Vec<u8>,
    /// The sources, then the files from libraries and the headers.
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

pub(crate) fn elaborate(
    verilog: &Verilog,
    top: Option<&str>,
    library: &mut impl CellLibrary,
) -> Result<Elaborated> {
    check(verilog)?;
    let mut sources = Sources::new(verilog)?;
    // The reader gives the attribute `top` to every module that nothing uses, so the source's own is looked up here.
    let marked = Some(&sources.marked_tops).filter(|tops| tops.len() == 1).map(|tops| tops[0].clone());
    let top = top.or(verilog.top.as_deref()).or(marked.as_deref());
    if top.is_none() {
        sources.treat_models_as_library();
    }
    // Only a run shows which files come from library folders, and which cells are missing.
    let mut pinless = None;
    let log = loop {
        let known = sources.named();
        library.add_models(&known, verilog)?;
        let cells = library.declarations(&Vec::from_iter(sources.supply_pins.iter().cloned()));
        let declared = cells.iter().map(|cell| cell.verilog.as_str()).chain(pinless.as_deref());
        sources.write("cells.sv", &declared.collect::<String>())?;
        let log = read(&arguments(verilog, top, &cells, &sources), &sources)?;
        for file in log.parsed("design", &sources) {
            if !log.is_success || Sources::needs_preparing(&file)? {
                sources.add_file(&file, true)?;
            }
        }
        if sources.named().len() > known.len() {
            continue;
        } else if log.is_success {
            break log;
        } else if sources.treat_models_as_library() {
            continue;
        }
        let more = if pinless.is_none() {
            declare_pinless(&known, &log.unknown_modules(&sources), &cells)?
        } else {
            None
        };
        let failure = || log.failure(&sources, |kind| library.lacks(kind)).within(verilog.name().display());
        pinless = Some(more.ok_or_else(failure)?);
    };
    let (mut warnings, mut implicit_nets) = (Vec::new(), Vec::new());
    for (place, text) in log.messages("Warning", &sources) {
        match quoted_after(text, "implicit net ") {
            Some(net) => implicit_nets.push((net.to_owned(), place)),
            None => warnings.push(placed(&place, text)),
        }
    }
    let mut files = Vec::new();
    for file in [sources.named(), log.parsed("design", &sources), log.parsed("include", &sources)].concat() {
        if !files.contains(&file) {
            files.push(file);
        }
    }
    let json = FileKind::Design.read(&sources.folder.join("design.json"))?;
    Ok(Elaborated { json, files, warnings, implicit_nets, sources })
}

fn read(arguments: &[String], sources: &Sources) -> Result<Log> {
    let run = |old_keywords| {
        sources.write("design.sv", &sources.listing(false, old_keywords))?;
        sources.write("library.sv", &sources.listing(true, old_keywords))?;
        let output = run_python(PROGRAM, &serde_json::json!(arguments).to_string(), &sources.folder)?;
        let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Log { is_success: output.status.success(), text: text.join("\n") })
    };
    let log: Log = run(false)?;
    let errors = |log: &Log| log.messages("ERROR", sources).len();
    let lacks_only_modules = errors(&log) > 0 && errors(&log) == log.unknown_modules(sources).len();
    if log.is_success || lacks_only_modules || !sources.has_plain_verilog() {
        return Ok(log);
    }
    // A `.v` file may be in either language, and one that is valid in both means the same in both.
    let is_better = |old: &Log| {
        old.is_success
            || errors(old) - old.unknown_modules(sources).len()
                < errors(&log) - log.unknown_modules(sources).len()
    };
    Ok(Some(run(true)?).filter(is_better).unwrap_or(log))
}

/// Empty modules for the cells that place and route adds without pins, if any of them is `unknown`.
fn declare_pinless(files: &[PathBuf], unknown: &[&str], cells: &[Declaration]) -> Result<Option<String>> {
    let texts = files.iter().map(|file| FileKind::Design.lossy_text(file)).collect::<Result<Vec<_>>>()?;
    let mut pinless = scan::pinless_cells(&texts);
    cells.iter().for_each(|cell| drop(pinless.remove(&*cell.name)));
    let declarations = pinless.iter().map(|(name, pins)| {
        let ports: Vec<String> = pins.iter().map(|pin| format!("input {pin} = '0")).collect();
        format!("module \\{name} ({}); endmodule\n", ports.join(", "))
    });
    Ok(unknown.iter().any(|name| pinless.contains_key(name)).then(|| declarations.collect()))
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

fn arguments(verilog: &Verilog, top: Option<&str>, cells: &[Declaration], sources: &Sources) -> Vec<String> {
    let mut arguments: Vec<String> = READ.split_whitespace().map(str::to_owned).collect();
    arguments.extend(top.map(|top| format!("--top={top}")));
    let kept = cells.iter().map(|cell| &cell.name).chain(&sources.yosys_cells);
    arguments.extend(kept.map(|name| format!("--blackboxed-module={name}")));
    if !sources.yosys_cells.is_empty() {
        arguments.extend(YOSYS_CELLS.map(str::to_owned));
    }
    arguments.extend(sources.libraries.iter().map(|folder| format!("--libdir={folder}")));
    arguments.extend(verilog.extensions.iter().map(|extension| format!("--libext={extension}")));
    arguments.extend(verilog.define.iter().map(|define| format!("-D{define}")));
    arguments.extend(sources.include.iter().map(|folder| format!("-I{folder}")));
    arguments.extend(verilog.parameters.iter().map(|(name, value)| format!("-G{name}={value}")));
    arguments
}
