//! Puts probes, instructions and witnesses into the user's terms.

use crate::expr::{Expr, Role, Store, Sum};
use crate::leakage::ProbePoint;
use crate::netlist::Location;
use crate::prove::{self, Distinguisher};
use crate::report::{self, Finding, Frame, Instruction, Method, Verdict};
use crate::run::{Cycle, Design, Labels, RunEnd};
use crate::sim::Simulator;

/// With no more labels than this, a witness lists them all, which spares a walk through its cone.
const FEW_LABELS: usize = 4;
const SHOWN_MEMBERS: usize = 4;
const FALSE_ALARM_LOG2: f64 = -64.0;

pub(crate) fn locate(design: &Design, sim: &Simulator, cycle: &Cycle, probe: ProbePoint) -> Location {
    match probe {
        ProbePoint::Bit(cell) => {
            design.netlist().locate(sim.program.probe(cell).expect("only probed cells are examined"))
        }
        ProbePoint::Word(word) => design.netlist().locate_word(sim.program.words[word].index),
        ProbePoint::Ram(index, bit) => {
            let name = cycle.ram[index].name;
            Location { name: bit.map_or(name.to_owned(), |bit| format!("{name}[{bit}]")), source: None }
        }
    }
}

pub(crate) fn add_signal(finding: &mut Finding, location: Location) {
    finding.signal_sources.extend(location.source.map(|source| (location.name.clone(), source)));
    finding.signals.push(location.name);
}

pub(crate) fn instruction(design: &Design, pc: u32) -> Option<Instruction> {
    let firmware = design.firmware()?;
    let mut frames = firmware.frames(pc).into_iter().map(|frame| Frame {
        source: frame.file.zip(frame.line).map(|(file, line)| format!("{file}:{line}")),
        function: frame.function,
    });
    let Frame { function, source } = frames.next().unwrap_or_default();
    let undecoded = || firmware.word(pc).map_or("(not in the ELF)".into(), as_number);
    let text = firmware.disassemble(pc).map_or_else(undecoded, |instruction| instruction.text);
    Some(Instruction { pc: format!("{pc:#x}"), text, function, source, inlined_at: frames.collect() })
}

fn as_number(word: u32) -> String {
    format!(".word {word:#010x}")
}

/// Gives each leak the instruction that release 0.1.0 would have named, where that differs in what an id covers.
pub(crate) fn keep_former_instructions(design: &Design, findings: &mut [Finding]) {
    let Some(firmware) = design.firmware() else { return };
    for finding in findings.iter_mut().filter(|finding| finding.verdict == Verdict::Leak) {
        let Some(at) = finding.former_instruction.as_ref().or(finding.culprit()) else { continue };
        let address = at.address().expect("it was printed from a number");
        let functions = firmware.former_functions(address);
        let number = firmware.word(address).filter(|&word| firmware.architecture.was_undecoded(word));
        let shown = std::iter::once(&at.function).chain(at.inlined_at.iter().map(|frame| &frame.function));
        if !shown.eq(&functions) || number.is_some() {
            let text = number.map_or(at.text.clone(), as_number);
            let mut frames = functions.into_iter().map(|function| Frame { function, source: None });
            let function = frames.next().and_then(|frame| frame.function);
            finding.former_instruction =
                Some(Instruction { text, function, inlined_at: frames.collect(), ..at.clone() });
        }
    }
}

/// Expressions in the names of their labels.
#[derive(Clone, Copy)]
pub(crate) struct Wording<'a> {
    pub store: &'a Store,
    pub labels: &'a Labels,
}

impl Wording<'_> {
    pub fn expr(&self, expr: Expr) -> String {
        let name = |expr| self.labels.name(self.store, expr);
        name(expr).unwrap_or_else(|| self.store.print(expr, &name))
    }

    pub fn list(&self, members: &[Expr]) -> String {
        let mut shown: Vec<String> =
            members.iter().take(SHOWN_MEMBERS).map(|&member| self.expr(member)).collect();
        if members.len() > SHOWN_MEMBERS {
            shown.push(format!("and {} more", members.len() - SHOWN_MEMBERS));
        }
        shown.join(", ")
    }

    /// The groups of variables that occur in `members`.
    fn groups_in(&self, members: &[Expr]) -> Vec<usize> {
        let cone = self.store.cone(&Sum::union(members.iter().map(|&member| self.store.sum(member))));
        let variables = cone.atoms().filter_map(|atom| Some((atom, self.store.as_variable(atom)?)));
        let (names, own): (Vec<_>, Vec<_>) = variables.partition(|(_, variable)| variable.is_name());
        let mut groups: Vec<usize> = own.into_iter().map(|(_, variable)| variable.label as usize).collect();
        groups.extend(Vec::from_iter(groups.iter().filter_map(|&group| self.labels.groups[group].value)));
        // A name for a mask shows no secret, whatever it was computed from.
        for is_mask in [false, true] {
            let names = names.iter().filter(|(_, variable)| (variable.role == Role::Mask) == is_mask);
            let labels = self.store.labels_in(&names.map(|&(atom, _)| atom).collect());
            let all =
                self.labels.groups.iter().enumerate().take(if labels.is_empty() { 0 } else { usize::MAX });
            let behind = all.filter(|(_, group)| {
                (group.role == Role::Mask) == is_mask && labels.contains(&&*group.label)
            });
            groups.extend(behind.map(|(at, _)| at));
        }
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    fn label_names(&self, groups: &[usize], wanted: impl Fn(Role) -> bool) -> Vec<String> {
        let groups = groups.iter().map(|&group| &self.labels.groups[group]);
        let mut names: Vec<String> =
            groups.filter(|group| wanted(group.role)).map(|group| group.label.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn labels_in(&self, members: &[Expr], wanted: impl Fn(Role) -> bool) -> Vec<String> {
        self.label_names(&self.groups_in(members), wanted)
    }

    /// For bits that are known to leak. A lone secret spares the walk through their cone.
    pub fn secrets_in(&self, members: &[Expr]) -> Vec<String> {
        let secrets = self.labels.groups.iter().filter(|group| group.role == Role::Secret);
        let mut names = secrets.map(|group| &group.label);
        match names.next() {
            Some(first) if names.all(|name| name == first) => vec![first.clone()],
            _ => self.labels_in(members, |role| role == Role::Secret),
        }
    }

    /// Fills in the secrets, the expression and the witness.
    pub fn explain(&self, finding: &mut Finding, observed: &[Expr], witness: &Distinguisher) {
        let members = witness.members(observed);
        let unmasked =
            (0..self.labels.groups.len()).filter(|&group| self.labels.groups[group].role != Role::Mask);
        let mut groups: Vec<usize> = unmasked.take(FEW_LABELS + 1).collect();
        if groups.len() > FEW_LABELS || self.label_names(&groups, |role| role == Role::Secret).len() > 1 {
            groups = self.groups_in(&members);
        }
        finding.secrets = self.label_names(&groups, |role| role == Role::Secret);
        finding.expression = Some(self.list(&members));
        let name = |expr| self.labels.name(self.store, expr);
        let conditions = witness.event.iter().map(|parity| {
            let sum = Sum::total(parity.members.iter().map(|&member| self.store.sum(observed[member])));
            format!("{} = {}", self.store.print_sum(&sum, &name), u8::from(parity.value))
        });
        let values = |side: usize, role| {
            self.labels.values(&groups, role, |variable| witness.scenarios[side].value(self.store, variable))
        };
        let samples = if let prove::Method::Sampled(samples) = witness.method { Some(samples) } else { None };
        finding.witness = Some(report::Witness {
            method: samples.map_or(Method::Exact, |_| Method::Sampled),
            probabilities: witness.probabilities,
            gap: Some(witness.gap),
            distance: witness.distance,
            samples,
            false_alarm_log2: samples.map(|_| FALSE_ALARM_LOG2),
            public: values(0, Role::Public),
            secrets: [0, 1].map(|side| values(side, Role::Secret)),
            numbers: Some(witness.scenarios.each_ref().map(|scenario| {
                self.labels.numbers(&groups, |it| scenario.value(self.store, it), |it| scenario.is_chosen(it))
            }))
            .filter(|[first, _]| !first.is_empty()),
            event: conditions.collect::<Vec<_>>().join(" and "),
        });
    }
}

pub(crate) fn provenance(core: &crate::cpu::LinkedCore) -> report::Core {
    let versions = core.provenance.versions.iter().filter_map(|version| version.split_once(' '));
    report::Core {
        name: core.profile.name.clone(),
        versions: versions.map(|(name, version)| (name.to_owned(), version.to_owned())).collect(),
        netlist_sha256: core.provenance.netlist_sha256.clone(),
    }
}

pub(crate) fn end(design: &Design, end: &RunEnd) -> report::End {
    let instruction = end.pc.and_then(|pc| instruction(design, pc));
    report::End { cycle: end.cycle, reason: end.reason.clone(), complete: end.is_complete, instruction }
}
