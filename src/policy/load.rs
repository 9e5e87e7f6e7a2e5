//! Finds the policy of an input, reads it and merges the options.

use std::collections::HashMap;
use std::path::Path;

use super::document::{Document, Origin};
use super::entries::EntryReader;
use super::format::{self, PolicyFile};
use super::language::Language;
use super::marks::{self, Marks};
use super::model::{Label, LabelRole, NetlistSection, Policy, ProbeFilter, Target};
use super::options::{Options, byte_size, duration, read_cpu};
use super::scalars::Scalar;
use super::settings::Settings;
use super::shapes::{At, TableOr, each};
use super::{constraints, sections};
use crate::base::error::{Error, Result};

/// The policy of `input`, and its options under those of the `command_line`.
///
/// `marks` is given exactly if `input` is firmware, and is the content of its section of marks. A policy file adds to them.
pub(crate) fn load(input: &Path, marks: Option<&[u8]>, command_line: &Options) -> Result<(Policy, Settings)> {
    let firmware = marks.is_some();
    let needs_elf = |options: &Options| match options.cpu {
        Some(_) if !firmware => Err(Error::in_file(input, "is not an ELF file, which a `cpu` needs")),
        _ => Ok(()),
    };
    needs_elf(command_line)?;
    let marks = Marks::read(input, marks.unwrap_or_default())?;
    let target =
        if firmware { Target::Firmware(marks.run) } else { Target::Netlist(NetlistSection::default()) };
    let (labels, outputs, probes) = (marks.labels, marks.outputs, ProbeFilter::default());
    let mut policy =
        Policy { path: input.to_owned(), labels, outputs, probes, constraints: Vec::new(), target };

    let path = command_line.policy_file(input);
    let mut options = Options::default();
    if command_line.policy.is_some() || path.symlink_metadata().is_ok() {
        let document = Document::read(&path)?;
        document.check_version(format::VERSION)?;
        let mut file: PolicyFile = document.decode(format::TITLE, format::advice)?;
        options = read_options(&document, &mut file)?;
        needs_elf(&options).map_err(|cause| cause.within(path.display()))?;
        add(&document, file, &mut policy, Language::of(input))?;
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

/// The policy that aleak wrote for a program of its own, and the options of the `command_line`.
pub(crate) fn of_generated_firmware(text: &str, command_line: &Options) -> Result<(Policy, Settings)> {
    const NAME: &str = "the generated policy";
    let lines = text.split('\n').zip(1..).map(|(text, line)| (text, Origin { file: NAME.into(), line }));
    let document = Document::from_lines(lines);
    let mut policy = Policy {
        path: NAME.into(),
        labels: Vec::new(),
        outputs: Vec::new(),
        probes: ProbeFilter::default(),
        constraints: Vec::new(),
        target: Target::Firmware(Default::default()),
    };
    add(&document, document.decode(format::TITLE, format::advice)?, &mut policy, None)?;
    Ok((policy, Settings::resolve(command_line.clone(), Path::new(NAME), true)?))
}

fn read_options(document: &Document, file: &mut PolicyFile) -> Result<Options> {
    fn parsed<T>(
        document: &Document,
        key: &Option<At<Scalar>>,
        parse: fn(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        key.as_ref().map(|value| document.check(value, |value| parse(&value.argument()?))).transpose()
    }
    Ok(Options {
        cpu: file.cpu.as_ref().map(|cpu| read_cpu(document, cpu)),
        model: file.model,
        probe: file.probe,
        order: file.order.as_ref().map(|order| order.0),
        scope: file.scope,
        notion: file.notion,
        transition: file.transition,
        no_stability: file.no_stability,
        netlist: match file.netlist.as_deref() {
            Some(TableOr::Short(path)) => Some(document.path(path)),
            _ => None,
        },
        libraries: each(file.liberty.take(), |path| Ok(document.path(&path)))?,
        cells: file.cells,
        jobs: file.jobs.as_ref().map(|jobs| jobs.0),
        timeout: parsed(document, &file.timeout, duration)?,
        max_memory: parsed(document, &file.max_memory, byte_size)?,
        seed: file.seed.as_ref().map(|seed| seed.0),
        effort: file.effort.as_ref().map(|effort| effort.0),
        tolerance: parsed(document, &file.tolerance, str::parse)?,
        shard: parsed(document, &file.shard, str::parse)?,
        epsilon: file.epsilon.as_ref().map(|epsilon| epsilon.0),
        ..Options::default()
    })
}

/// Adds what a policy file says to `policy`.
fn add(document: &Document, file: PolicyFile, policy: &mut Policy, language: Option<Language>) -> Result<()> {
    let netlist = match file.netlist {
        Some(At { span, value: TableOr::Table(value) }) => Some(At { span, value }),
        _ => None,
    };
    match &mut policy.target {
        Target::Firmware(run) => {
            document
                .refuse(&netlist, "this table is for netlists, and the input is firmware; use [firmware]")?;
            document.refuse(&file.testbench, "this table is for netlists, and the input is firmware")?;
            if let Some(table) = file.firmware {
                *run = sections::firmware(document, table.value.0, std::mem::take(run))?;
            }
            run.buffers = each(file.buffer, |table| sections::buffer(document, table))?;
        }
        Target::Netlist(run) => {
            let reason = "this table is for firmware, and the input is not an ELF file";
            document.refuse(&file.firmware, reason)?;
            document.refuse(&file.buffer, reason)?;
            if let Some(table) = netlist {
                *run = sections::netlist(document, table.span, table.value, language)?;
            }
            run.testbench = file.testbench.map(|table| sections::testbench(document, table)).transpose()?;
        }
    }

    let entries = EntryReader { document, firmware: matches!(policy.target, Target::Firmware(_)) };
    let roles = [
        (LabelRole::Secret, file.secret),
        (LabelRole::Mask, file.mask),
        (LabelRole::Public, file.public),
        (LabelRole::Fixed, file.fixed),
    ];
    for (role, tables) in roles {
        policy.labels.extend(each(tables, |table| entries.label(role, table))?);
    }
    policy.outputs.extend(each(file.output, |table| entries.output(table))?);
    policy.probes =
        file.probes.map(|table| sections::probes(document, table.0)).transpose()?.unwrap_or_default();
    policy.constraints =
        each(file.constraint, |table| constraints::read(document, table, &policy.labels))?.concat();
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
