//! Finds the policy of an input, reads it and merges the options.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::entries::EntryReader;
use super::marks::{self, Marks};
use super::options::OPTION_KEYS;
use super::{
    Document, Label, LabelRole, NetlistSection, Options, Origin, Policy, ProbeFilter, Settings, Target,
    TomlTable, constraints, keys, sections,
};
use crate::base::error::{Error, Result};
use crate::firmware::Firmware;

pub(super) const VERSION: u64 = 1;
const ROLES: [(&str, LabelRole); 4] = [
    ("secret", LabelRole::Secret),
    ("mask", LabelRole::Mask),
    ("public", LabelRole::Public),
    ("fixed", LabelRole::Fixed),
];

/// The policy of `input`, and its options under those of the `command_line`.
///
/// The target is firmware exactly if `input` is an ELF file. Then a policy file adds to its marks.
pub(crate) fn load(input: &Path, command_line: &Options) -> Result<(Policy, Settings)> {
    let firmware = is_firmware(input)?;
    let needs_elf = |options: &Options| match options.cpu {
        Some(_) if !firmware => Err(Error::in_file(input, "is not an ELF file, which a `cpu` needs")),
        _ => Ok(()),
    };
    needs_elf(command_line)?;
    let marks = if firmware { Marks::read(&Firmware::load(input)?)? } else { Marks::default() };
    let target =
        if firmware { Target::Firmware(marks.run) } else { Target::Netlist(NetlistSection::default()) };
    let (labels, outputs, probes) = (marks.labels, marks.outputs, ProbeFilter::default());
    let mut policy =
        Policy { path: input.to_owned(), labels, outputs, probes, constraints: Vec::new(), target };

    let path = command_line.policy_file(input);
    let mut options = Options::default();
    if command_line.policy.is_some() || path.symlink_metadata().is_ok() {
        Document::read(&path)?.parse(|top| {
            top.check_version(VERSION)?;
            options = Options::read(&top)?;
            needs_elf(&options).map_err(|cause| cause.within(path.display()))?;
            add(&top, &mut policy, is_verilog(input))
        })?;
        policy.path = path;
    } else if policy.labels.is_empty() {
        let cause = format!(
            "no policy says what is secret: {} does not exist; write it with `aleak init {}`, or give --policy",
            path.display(),
            input.display()
        );
        return Err(Error::in_file(input, cause));
    }
    marks::declassify(&mut policy.outputs, marks.declassified)?;
    // No value may be chosen silently, so the verdict covers them all.
    let without_value =
        policy.labels.iter_mut().filter(|label| label.role == LabelRole::Fixed && label.value.is_none());
    without_value.for_each(|label| (label.role, label.is_ungiven) = (LabelRole::Public, true));
    policy.labels.sort_by_key(|label| label.role);
    check(&policy)?;
    number_repeated_names(&mut policy.labels);
    Ok((policy, Settings::resolve(command_line.over(options), input, firmware)?))
}

/// Where the policy of `input` is by default.
pub(crate) fn beside(input: &Path) -> PathBuf {
    input.with_extension("aleak.toml")
}

pub(crate) fn is_firmware(input: &Path) -> Result<bool> {
    // It is read more than once, which would drain a pipe.
    if input.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Error::in_file(input, "is not a regular file; give a netlist, a Verilog file or an ELF"));
    }
    let mut magic = Vec::new();
    let read = std::fs::File::open(input).and_then(|file| file.take(4).read_to_end(&mut magic));
    read.map_err(|cause| Error::in_file(input, cause))?;
    let firmware = magic == b"\x7fELF";
    if !firmware && has_extension(input, "elf") {
        return Err(Error::in_file(input, "is not an ELF file: it does not start with the ELF magic number"));
    }
    if has_extension(input, "toml") {
        return Err(Error::in_file(input, "give the netlist or the ELF here, and a policy with --policy"));
    }
    Ok(firmware)
}

pub(crate) fn is_verilog(input: &Path) -> bool {
    ["v", "sv", "vg", "gv", "vm"].iter().any(|extension| has_extension(input, extension))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Adds what a policy file says to `policy`.
fn add(top: &TomlTable<'_>, policy: &mut Policy, verilog: bool) -> Result<()> {
    let writes = ["json", "html", "vcd", "sarif", "junit"];
    top.refuse(&writes, "a policy cannot name a file to write; give it on the command line")?;
    top.refuse(&["build"], "a policy cannot name a command to run; give it on the command line")?;
    top.allow(&[&keys::TOP.names()[..], &OPTION_KEYS].concat(), keys::TOP.title)?;

    let netlist = top.get("netlist").filter(|field| field.is_table());
    match &mut policy.target {
        Target::Firmware(run) => {
            if let Some(field) = netlist {
                return Err(
                    field.error("this table is for netlists, and the input is firmware; use [firmware]")
                );
            }
            if let Some(field) = top.get("firmware") {
                *run = sections::firmware(&field.table()?, std::mem::take(run))?;
            }
            run.buffers = top.list("buffer", |field| sections::buffer(&field.table()?))?;
        }
        Target::Netlist(run) => {
            top.refuse(
                &["firmware", "buffer"],
                "this table is for firmware, and the input is not an ELF file",
            )?;
            if let Some(field) = netlist {
                *run = sections::netlist(&field.table()?, verilog)?;
            }
        }
    }

    let entries = EntryReader { firmware: matches!(policy.target, Target::Firmware(_)) };
    for (key, role) in ROLES {
        policy.labels.extend(top.list(key, |field| entries.label(role, &field.table()?))?);
    }
    policy.outputs.extend(top.list("output", |field| entries.output(&field.table()?))?);
    policy.probes = top.optional("probes", sections::probes)?.unwrap_or_default();
    policy.constraints =
        top.list("constraint", |field| constraints::read(&field.table()?, &policy.labels))?.concat();
    Ok(())
}

/// Checks what must hold across entries, wherever they were written.
fn check(policy: &Policy) -> Result<()> {
    let secrets = policy.labels.iter().filter(|label| label.role == LabelRole::Secret);
    distinct("a secret", secrets.map(|label| (&label.name, &label.origin)))?;
    distinct("an output", policy.outputs.iter().map(|output| (&output.name, &output.origin)))?;
    if let Target::Firmware(run) = &policy.target {
        distinct("a buffer", run.buffers.iter().map(|buffer| (&buffer.name, &buffer.origin)))?;
        if let (Some(within), Some(edge)) = (run.within.first(), run.from.iter().chain(&run.to).next()) {
            let cause =
                format!("give the window by `within` or by `from` and `to`, not both (see {})", edge.origin);
            return Err(within.origin.error(cause));
        }
    }
    Ok(())
}

fn distinct<'p>(what: &str, names: impl Iterator<Item = (&'p String, &'p Origin)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (name, origin) in names {
        if let Some(earlier) = seen.insert(name, origin) {
            return Err(origin.error(format!("there is already {what} named `{name}`, at {earlier}")));
        }
    }
    Ok(())
}

/// Labels that drive one place in different cycles have the same default name.
fn number_repeated_names(labels: &mut [Label]) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for label in labels {
        while let Some(count) = uses.get_mut(&label.name) {
            *count += 1;
            label.name = format!("{}#{count}", label.name);
        }
        uses.insert(label.name.clone(), 1);
    }
}
