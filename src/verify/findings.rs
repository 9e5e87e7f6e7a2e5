//! Groups leaks and undecided probes by cause.
//!
//! Tracing is expensive, so a leak is first looked up by its expressions, then by its signal and instructions.

use hashbrown::{HashMap, HashSet};

use crate::explain::describe::{self, Wording};
use crate::explain::{CauseBuilder, History, TracedLeak, Tracer};
use crate::expr::{Expr, Role, Store};
use crate::leakage::{Leakage, Observation, ProbePoint};
use crate::netlist::Location;
use crate::prove::{Distinguisher, Prover};
use crate::report::{Finding, Kind, Mechanism, Report, Verdict, without_bit};
use crate::run::Design;
use crate::run::{Cycle, Labels};
use crate::sim::{Simulator, Term};

pub(crate) const DOUBTFUL_GLITCHES: &str =
    "it leaks only if some wires glitch, and whether those are stable was not decided";
pub(crate) const PUBLIC_SELECT: &str = "This rests on glitches through a multiplexer whose select is public. A fixed select would hold them back.";
/// Without and with `--all-causes`.
const MOST_GROUPS: [usize; 2] = [400, 10_000];
const TRACES_PER_GROUP: usize = 8;
const SIGNALS_PER_GROUP: usize = 40;
const MOST_CARRIED: usize = 1 << 16;

/// One probe in one cycle.
pub(crate) struct FailedProbe<'a> {
    pub cycle: &'a Cycle,
    pub probe: ProbePoint,
    pub observation: &'a Observation,
}

/// A witness, with the expressions that its event numbers.
pub(crate) struct LeakEvent<'a> {
    pub store: &'a Store,
    pub labels: &'a Labels,
    pub members: &'a [Expr],
    pub witness: &'a Distinguisher,
}

/// Is shown each new finding about probes that leak, while its expressions exist.
pub(crate) type WitnessObserver<'a> = &'a (dyn Fn(&Finding, &LeakEvent) + Sync);

/// Failed probes that agree in this have one cause.
#[derive(PartialEq, Eq, Hash)]
struct LeakKey {
    verdict: Verdict,
    pcs: Option<[u32; 2]>,
    word: String,
    single_bit: bool,
}

/// In firmware an instruction and what holds its operands; in a netlist the word where they meet.
type CauseKey = ([Option<u32>; 2], Mechanism, Vec<String>);

/// The groups so far.
#[derive(Default)]
pub(crate) struct Groups {
    /// Every leaking cycle is searched for all its causes.
    all_causes: bool,
    findings: Vec<Finding>,
    by_key: HashMap<LeakKey, usize>,
    by_cause: HashMap<CauseKey, usize>,
    /// Bits that leak wherever they are copied to, with the group that first made them.
    carried: HashMap<Vec<Expr>, usize>,
    locations: HashMap<ProbePoint, Location>,
    history: History,
    causes: CauseBuilder,
    traces: usize,
    /// The probes and the cycles that count towards each group's extent.
    counted_probes: HashSet<(usize, ProbePoint)>,
    counted_cycles: HashSet<(usize, u64)>,
    leaking_cycles: Vec<u64>,
    unknown_cycles: Vec<u64>,
    overflowed: bool,
}

pub(crate) struct Findings<'a> {
    pub groups: &'a mut Groups,
    pub design: &'a Design,
    pub labels: &'a Labels,
    pub leakage: Leakage,
    pub prover: &'a Prover,
    pub observer: Option<WitnessObserver<'a>>,
}

/// Whether a probe sits on wires that compute nothing new.
fn is_passive(sim: &Simulator, probe: ProbePoint) -> bool {
    let passes = |cell: usize| !matches!(sim.value(cell).term(), Term::Gate(_));
    match probe {
        ProbePoint::Bit(cell) => passes(cell),
        ProbePoint::Word(word) => sim.program.words[word].cells.iter().all(|&cell| passes(cell as usize)),
        ProbePoint::Ram(..) => true,
    }
}

impl super::first_order::Sink for Findings<'_> {
    fn wants_all_causes(&self) -> bool {
        self.groups.all_causes
    }

    fn leak(&mut self, sim: &mut Simulator, failed: &FailedProbe, witness: &Distinguisher) {
        self.groups.leaking_cycles.push(failed.cycle.number);
        let (location, core) = (self.locate(sim, failed), witness.members(&failed.observation.members));
        let spot = self.spot(failed, &location, Verdict::Leak, core.len() == 1);
        let carried = self.groups.carried.get(&core).filter(|_| is_passive(sim, failed.probe));
        let counts = carried.is_none() || failed.cycle.pcs.is_none();
        let known = carried.or_else(|| self.groups.by_key.get(&spot)).copied();
        let Some(group) = known.or_else(|| self.trace(sim, failed, witness, spot)) else {
            self.groups.overflowed = true;
            return;
        };
        if core.len() == 1 {
            self.groups.carry(core.clone(), group);
        }
        if counts {
            let Groups { findings, counted_probes: probes, counted_cycles: cycles, .. } = &mut *self.groups;
            let extent = findings[group].extent.get_or_insert_default();
            extent.signals += usize::from(probes.insert((group, failed.probe)));
            extent.cycles += usize::from(cycles.insert((group, failed.cycle.number)));
        }
        if self.groups.attach(group, failed.cycle, location) {
            let secrets = &mut self.groups.findings[group].secrets;
            secrets.extend(Wording { store: sim.store(), labels: self.labels }.secrets_in(&core));
            secrets.sort();
            secrets.dedup();
        }
    }

    fn unknown(&mut self, sim: &Simulator, failed: &FailedProbe, limit: &str) {
        self.groups.unknown_cycles.push(failed.cycle.number);
        let location = self.locate(sim, failed);
        let spot = self.spot(failed, &location, Verdict::Unknown, false);
        let group = match self.groups.by_key.get(&spot) {
            Some(&group) => group,
            None if self.groups.is_full(Verdict::Unknown) => return self.groups.overflowed = true,
            None => {
                let (wording, members) =
                    (Wording { store: sim.store(), labels: self.labels }, &failed.observation.members);
                self.groups.findings.push(Finding {
                    secrets: wording.labels_in(members, |role| role == Role::Secret),
                    expression: Some(wording.list(members)),
                    reason: Some(limit.to_owned()),
                    option: Some("--effort".into()),
                    ..self.blank(Verdict::Unknown, failed.cycle)
                });
                *self.groups.by_key.entry(spot).or_insert(self.groups.findings.len() - 1)
            }
        };
        self.groups.attach(group, failed.cycle, location);
    }
}

impl Findings<'_> {
    fn locate(&mut self, sim: &Simulator, &FailedProbe { cycle, probe, .. }: &FailedProbe) -> Location {
        let locate = || describe::locate(self.design, sim, cycle, probe);
        match probe {
            ProbePoint::Ram(..) => locate(),
            _ => self.groups.locations.entry(probe).or_insert_with(locate).clone(),
        }
    }

    fn spot(&self, failed: &FailedProbe, location: &Location, verdict: Verdict, single_bit: bool) -> LeakKey {
        LeakKey { verdict, pcs: failed.cycle.pcs, word: without_bit(&location.name).to_owned(), single_bit }
    }

    fn blank(&self, verdict: Verdict, cycle: &Cycle) -> Finding {
        let at = |which: usize| describe::instruction(self.design, cycle.pcs?[which]);
        let previous = if self.leakage.transitions { at(1) } else { None };
        Finding { instruction: at(0), previous, ..Finding::new(verdict, Kind::Probe) }
    }

    /// The group of a leak that looks like none before. `None` once there are too many.
    fn trace(
        &mut self,
        sim: &mut Simulator,
        failed: &FailedProbe,
        witness: &Distinguisher,
        spot: LeakKey,
    ) -> Option<usize> {
        if self.groups.is_full(Verdict::Leak) {
            return None;
        }
        let mut finding = self.blank(Verdict::Leak, failed.cycle);
        let groups = &mut *self.groups;
        groups.traces += 1;
        let mut tracer =
            Tracer::new(self.design, self.leakage, self.prover, &groups.history, sim, failed.cycle);
        let meeting = tracer.trace(failed.probe, &failed.observation.members, witness);
        let core = meeting.core();
        if let Some(&group) = groups.carried.get(&core).filter(|_| meeting.is_passive) {
            return Some(group);
        }
        let key = cause_key(&mut groups.causes, &tracer, &meeting);
        let group = *groups.by_cause.entry(key).or_insert(groups.findings.len());
        let mut unmasked = Vec::new();
        if group == groups.findings.len() {
            unmasked = groups.causes.build(&mut tracer, self.labels, &meeting, &mut finding);
            finding.notes.extend(failed.observation.rests_on_public.then(|| PUBLIC_SELECT.to_owned()));
            if let Some(observer) = self.observer {
                let (members, witness) = meeting.evidence();
                observer(&finding, &LeakEvent { store: sim.store(), labels: self.labels, members, witness });
            }
            groups.findings.push(finding);
        }
        unmasked.into_iter().for_each(|bit| groups.carry(vec![bit], group));
        // In firmware, each register that two values overwrite needs a repair of its own.
        if meeting.is_passive && (meeting.mechanism == Mechanism::Value || meeting.culprit.is_none()) {
            groups.carry(core, group);
        }
        groups.by_key.insert(spot, group);
        Some(group)
    }
}

fn cause_key(causes: &mut CauseBuilder, tracer: &Tracer, meeting: &TracedLeak) -> CauseKey {
    let names = match (meeting.culprit, meeting.mechanism) {
        (None, _) => vec![causes.place_name(tracer, meeting)],
        // The gates that compute a value and the register that takes it have one instruction in common.
        (Some(_), Mechanism::Value) => Vec::new(),
        (Some(_), _) => causes.holder_names(tracer, meeting),
    };
    ([meeting.culprit, meeting.bystander], meeting.mechanism, names)
}

impl Groups {
    pub fn new(all_causes: bool) -> Self {
        Self { all_causes, ..Self::default() }
    }

    /// Call it in every cycle, before any finding of that cycle.
    pub fn follow(&mut self, design: &Design, sim: &Simulator, cycle: &Cycle) {
        self.history.follow(design, sim, cycle);
    }

    /// Call it when the store has been collected.
    pub fn forget(&mut self) {
        self.carried.clear();
        self.history.forget();
        self.causes.forget();
    }

    fn is_full(&self, verdict: Verdict) -> bool {
        let most = MOST_GROUPS[usize::from(self.all_causes)];
        (self.findings.len() >= most || self.traces >= most * TRACES_PER_GROUP)
            && self.findings.iter().any(|finding| finding.verdict == verdict)
    }

    fn carry(&mut self, core: Vec<Expr>, group: usize) {
        if self.carried.len() >= MOST_CARRIED {
            self.carried.clear();
        }
        self.carried.entry(core).or_insert(group);
    }

    /// Says whether the signal is new to the group.
    fn attach(&mut self, group: usize, cycle: &Cycle, location: Location) -> bool {
        let finding = &mut self.findings[group];
        if finding.cycles.last() != Some(&cycle.number) {
            finding.cycles.push(cycle.number);
        }
        let is_new = finding.signals.len() < SIGNALS_PER_GROUP && !finding.signals.contains(&location.name);
        if is_new {
            describe::add_signal(finding, location);
        }
        is_new
    }

    pub fn report(mut self, report: &mut Report) {
        const OVERFLOW: &str = "There are more causes than can be listed, but all their cycles are.";
        match self.findings.last_mut().filter(|_| self.overflowed) {
            // A baseline must not pass what it never saw.
            Some(_) if self.all_causes => self.findings.push(Finding::unknown(Kind::Run, OVERFLOW)),
            Some(last) => last.notes.push(OVERFLOW.into()),
            None => {}
        }
        report.findings.append(&mut self.findings);
        report.leaking_cycles.append(&mut self.leaking_cycles);
        report.unknown_cycles.append(&mut self.unknown_cycles);
    }
}
