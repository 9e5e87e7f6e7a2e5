//! The files that a run reads, for fingerprints and so that no report replaces one.

use std::path::{Path, PathBuf};

use super::language::Language;
use super::model::{NetlistSection, Policy, Target};
use super::settings::Settings;
use crate::base::error::{Error, Result};
use crate::base::input::FileKind;
use crate::yosys::{Verilog, Vhdl};

/// Their order does not depend on where they lie.
///
/// Each string in a source that names a file counts, which covers headers and memory files without elaborating.
pub(crate) fn files(input: &Path, policy: &Policy, settings: &Settings) -> Vec<PathBuf> {
    let mut files = vec![policy.path.clone()];
    files.extend(settings.netlist.iter().chain(&settings.liberty).cloned());
    let profile = settings.cpu.iter().flat_map(|cpu| [cpu.into(), Path::new(cpu).join("profile.toml")]);
    files.extend(profile.filter(|path| path.is_file()));
    let mut next = files.len();
    files.push(input.to_owned());
    let Target::Netlist(run) = &policy.target else { return files };
    let verilog = verilog(input, run, settings).unwrap_or_default();
    files.extend(run.sources.iter().cloned());
    let gathered: Vec<_> =
        verilog.gathered_files().into_iter().filter(|file| !files.contains(file)).collect();
    files.extend(gathered);
    files.extend(run.vhdl_libraries.iter().flat_map(|(_, sources)| sources).cloned());
    let mut known: hashbrown::HashSet<PathBuf> = files.iter().flat_map(|file| file.canonicalize()).collect();
    while let Some(file) = files.get(next).filter(|_| Language::of(input).is_some()).cloned() {
        next += 1;
        let text = FileKind::Design.lossy_text(&file).unwrap_or_default();
        for name in text.lines().flat_map(|line| line.split('"').skip(1).step_by(2)) {
            let places = file
                .parent()
                .into_iter()
                .chain(input.parent())
                .chain(verilog.include.iter().chain(&verilog.library_folders).map(PathBuf::as_path));
            let found = places.map(|folder| folder.join(name)).filter(|path| path.is_file());
            files.extend(found.filter(|path| path.canonicalize().is_ok_and(|path| known.insert(path))));
        }
    }
    files.extend(run.testbench.iter().map(|testbench| testbench.file.clone()));
    files
}

/// All that the policy and the command line say about how to read `input`, which is Verilog or a file list.
pub(crate) fn verilog(input: &Path, run: &NetlistSection, settings: &Settings) -> Result<Verilog> {
    let define = |(name, value): &(String, Option<String>)| {
        value.as_ref().map_or(name.clone(), |value| format!("{name}={value}"))
    };
    let verilog = Verilog {
        sources: run.sources.iter().cloned().chain([input.to_owned()]).collect(),
        include: run.include.clone(),
        define: run.define.iter().map(define).collect(),
        parameters: run.parameters.iter().cloned().collect(),
        library_folders: [&run.library_folders[..], &settings.library_folders].concat(),
        ..Verilog::default()
    };
    verilog.with_file_lists(&[&run.file_lists[..], &settings.file_lists].concat())
}

/// All that the policy says about how to read `input`, which is VHDL.
pub(crate) fn vhdl(input: &Path, run: &NetlistSection) -> Result<Vhdl> {
    if let Some(other) = run.sources.iter().find(|source| Language::of(source) == Some(Language::Verilog)) {
        return Err(Error::in_file(
            other,
            "is Verilog, and the input is VHDL; verify a netlist of a mixed design",
        ));
    }
    let others = run.sources.iter().filter(|source| source.canonicalize().ok() != input.canonicalize().ok());
    Ok(Vhdl {
        sources: others.cloned().chain([input.to_owned()]).collect(),
        libraries: run.vhdl_libraries.clone(),
        generics: run.parameters.clone(),
    })
}
