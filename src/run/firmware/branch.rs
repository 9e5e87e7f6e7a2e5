//! Follows one outcome of a control signal that is not constant.
//!
//! The observer learns the outcome. It shows no secret if the signal depends only on publics and on masks that are
//! [clean](crate::expr::Store::is_clean), and what was proved before still holds then. From here on, each probe must be
//! secure *given* the outcome. So the tested masks are replaced, in the whole state and in the cycle before, by masks that
//! are uniform over the values with this outcome. That is exact. Where that set is too large to write down, or publics take
//! part, the masks become publics: a proof for all their values covers those of the outcome.
//!
//! No label of the policy may bring a replaced variable back. A run that would is refused.

use hashbrown::{HashMap, HashSet};

use super::counters::CounterLabels;
use super::{FirmwareRun, PathState, Phase};
use crate::base::error::Result;
use crate::cpu::{LinkedCore, SymbolicControl, control, find_counters};
use crate::expr::{Atom, Constancy, Expr, NarrowedBit, NarrowedMasks, Role, Solutions, Store, Variable};
use crate::netlist::{Net, Netlist};
use crate::run::{Cycle, Labels};
use crate::sim::{Holder, Simulator, Visitor};

/// For so many cycles after a branch, the core may still work its condition out anew.
const FRESH_CYCLES: u32 = 4;
/// Enough for each bit of an address and of the handshakes, several times.
const MOST_BRANCHES_IN_A_CYCLE: usize = 256;
const STEP_COUNT_BITS: usize = 6;

const MET_A_SECRET: &str = "A branch on masks is followed only while they have met no secret and no share. Draw the \
    masks that steer the program apart from those that hide data, and test them first.";
const COMES_BACK: &str =
    "A branch is not followed on a label that a later call or read applies again. Make it one `fresh` word.";
const STEERS_A_STORE: &str =
    "A branch on a mask is not followed once that mask has chosen the address of a store.";

/// One control wire under one instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BranchSite {
    pub pc: u32,
    pub(super) net: Net,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pause {
    Branch(BranchSite),
    /// It has run as many instructions as it was asked to, or needs a store that tracks contacts.
    Meeting,
}

/// What a run does at a branch on masks or publics.
#[derive(Default, Clone, PartialEq, Eq)]
pub(crate) enum BranchMode {
    /// The proof ends there.
    #[default]
    Stop,
    Pause,
    /// It takes these outcomes, the last first, and otherwise those of the concrete run. Publics that it tests get values.
    Follow(Vec<(BranchSite, bool)>),
}

/// The path that a run has followed.
#[derive(Default, Clone)]
pub(crate) struct FollowedPath {
    /// With the cycle, and where the instruction was.
    pub branches: Vec<(u64, u32)>,
    /// The values that it gave to publics.
    pub publics: HashMap<Variable, bool>,
    /// From this cycle on it covers more than the path, so a leak refutes nothing.
    pub inexact_from: Option<u64>,
}

#[derive(Default)]
pub(super) struct Branching {
    pub mode: BranchMode,
    pub facts: Vec<Expr>,
    pub counters: CounterLabels,
    /// Why the latest branch could not be followed.
    pub refusal: Option<&'static str>,
    followed: FollowedPath,
    has_branched: bool,
    fresh_cycles: u32,
    pause_after: Option<u64>,
    /// The flip-flops of the core's words that could count the steps of a division.
    short_words: Vec<Net>,
}

impl Branching {
    pub fn new(Netlist { registers, words, .. }: &Netlist) -> Self {
        let flops: HashSet<Net> = registers.iter().map(|register| register.output).collect();
        let is_short =
            |word: &&Vec<Net>| word.len() <= STEP_COUNT_BITS && word.iter().all(|net| flops.contains(net));
        Self { short_words: words.iter().filter(is_short).flatten().copied().collect(), ..Self::default() }
    }

    pub fn resume(&mut self, facts: Vec<Expr>, pause_after: Option<u64>) {
        (self.facts, self.pause_after, self.refusal) = (facts, pause_after, None);
        (self.has_branched, self.fresh_cycles) = (true, FRESH_CYCLES);
    }

    pub fn visit(&mut self, visitor: Visitor) {
        self.facts.iter_mut().for_each(|fact| *fact = visitor(*fact, Holder::Record));
    }
}

/// `Err` is a sentence on why it cannot be followed, and `None` an outcome that no values give.
type Outcome = std::result::Result<Option<PathState>, &'static str>;

fn variables_of(store: &Store, expr: Expr) -> Vec<Variable> {
    store.variables_from(&[expr], Atom(0))
}

/// Whether the facts that speak of the same variables rule `outcome` out.
fn is_ruled_out(store: &mut Store, facts: &[Expr], outcome: Expr, effort: u64) -> bool {
    let tested = variables_of(store, outcome);
    let is_related = |fact: &&Expr| variables_of(store, **fact).iter().any(|it| tested.contains(it));
    let terms = facts.iter().filter(is_related).copied().chain([outcome]).collect();
    let all = store.all(terms);
    store.constancy(all, effort) == Constancy::Constant(false)
}

/// The new variables of a narrowing.
fn narrowed(
    store: &mut Store,
    labels: &mut Labels,
    NarrowedMasks { bits, domain }: NarrowedMasks,
) -> HashMap<Variable, Expr> {
    let mut images = HashMap::new();
    for kind in [NarrowedBit::Literal, NarrowedBit::Uniform, NarrowedBit::Ranged] {
        let (old, values): (Vec<Variable>, Vec<bool>) =
            bits.iter().filter(|bit| bit.1 == kind).map(|&(variable, _, value)| (variable, value)).unzip();
        let Some(label) = old.first().map(|&first| labels.group_of(first).label.clone()) else { continue };
        let new = match (kind, &domain) {
            (NarrowedBit::Literal, _) => values.into_iter().map(Expr::literal).collect(),
            (NarrowedBit::Ranged, Some(domain)) => {
                labels.add_narrowed(store, &label, domain.clone(), &values, old[0])
            }
            _ => labels.add_of_path(store, ["tested", &label], Role::Mask, &values),
        };
        images.extend(old.into_iter().zip(new));
    }
    images
}

/// Publics for all masks in `outcome`, and for the other digits of their numbers.
fn revealed(store: &mut Store, labels: &mut Labels, outcome: Expr) -> HashMap<Variable, Expr> {
    let mut masks = Vec::new();
    for variable in variables_of(store, outcome) {
        match store.ranged_group(variable.label) {
            _ if masks.contains(&variable) => {}
            Some(group) => {
                let digits = labels
                    .group_of(variable)
                    .variables()
                    .skip(variable.bit as usize / group.width * group.width);
                masks.extend(digits.take(group.domain.digits));
            }
            None => masks.extend((variable.role == Role::Mask).then_some(variable)),
        }
    }
    masks.sort_by_key(|mask| (mask.label, mask.bit));
    let Some(label) = masks.first().map(|&first| labels.group_of(first).label.clone()) else {
        return HashMap::new();
    };
    let values = Vec::from_iter(masks.iter().map(|mask| mask.concrete));
    masks.into_iter().zip(labels.add_of_path(store, ["revealed", &label], Role::Public, &values)).collect()
}

impl FirmwareRun {
    pub fn set_branch_mode(&mut self, mode: BranchMode) {
        self.branching.mode = mode;
    }

    pub fn pause(&self) -> Option<Pause> {
        if let Phase::Paused(pause) = self.phase { Some(pause) } else { None }
    }

    pub fn has_branched(&self) -> bool {
        self.branching.has_branched
    }

    pub fn followed(&self) -> &FollowedPath {
        &self.branching.followed
    }

    /// From the next [`Self::resume`] on, the core's counters hold any value.
    pub fn free_counters(&mut self, core: &LinkedCore, sim: &mut Simulator, labels: &mut Labels) {
        self.branching.counters = CounterLabels::new(find_counters(core), sim, labels);
    }

    /// Pauses the run if `control` may be a branch that can be followed.
    pub(super) fn pause_at(&mut self, sim: &Simulator, control: &SymbolicControl) -> bool {
        let store = sim.store();
        let pauses = self.branching.mode != BranchMode::Stop
            && self.branching.refusal.is_none()
            && !self.ending.concrete
            && self.driver.trace.is_exact()
            && self.driver.is_labelled()
            && !control.members.iter().any(|&member| store.has_secret(store.sum(member)))
            && self.polling.has_labels(store, &control.members)
            && !self.driver.is_past_windows();
        if pauses {
            self.phase = Phase::Paused(Pause::Branch(BranchSite {
                pc: self.driver.trace.executing,
                net: control.net,
            }));
        }
        pauses
    }

    /// A divider loads the number of its steps long before the last one shows it. Branching there spares a division by an
    /// unknown alignment.
    fn pause_at_divider(&mut self, sim: &mut Simulator) -> bool {
        if !sim.store().tracks_contacts() || !self.driver.is_dividing() {
            return false;
        }
        self.driver.trace.find_executing(sim);
        let is_new = |&net: &Net| sim.value(sim.program.cell(net)) != sim.previous(sim.program.cell(net));
        let loaded = Vec::from_iter(self.branching.short_words.iter().copied().filter(is_new));
        self.driver.is_dividing()
            && loaded.into_iter().any(|net| {
                let steps = control(sim, &[net], "", self.effort);
                steps.is_err_and(|steps| {
                    sim.store_mut().is_clean(steps.members[0]) && self.pause_at(sim, &steps)
                })
            })
    }

    /// Settles the next cycle, unless the last is unfinished, and reacts to it. `None` if the run pauses instead.
    pub(super) fn advance(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>> {
        let mut is_resumed = std::mem::replace(&mut self.phase, Phase::Running) == Phase::Resumed;
        if !is_resumed {
            self.assume(sim.store_mut());
            self.cycle += 1;
            sim.set_dividing(sim.store().has_ranges() && self.driver.is_dividing());
            self.bus.tick(sim);
            self.branching.fresh_cycles = self.branching.fresh_cycles.saturating_sub(1);
            self.branching.counters.watch(sim, labels, &[]);
            if !self.ending.concrete && self.is_due_to_pause(sim.store()) {
                self.phase = Phase::Paused(Pause::Meeting);
                return Ok(None);
            }
        }
        for branches in 0.. {
            self.assume(sim.store_mut());
            let cycle = if self.pause_at_divider(sim) { None } else { Some(self.act(sim, labels)?) };
            match (self.pause(), &self.branching.mode, cycle) {
                (Some(Pause::Branch(branch)), BranchMode::Follow(_), _) => {
                    self.take_branch(sim, labels, branch, branches < MOST_BRANCHES_IN_A_CYCLE);
                    (self.phase, is_resumed) = (Phase::Running, true);
                }
                (None, _, Some(mut cycle)) => {
                    if self.has_branched() {
                        self.branching.counters.watch(sim, labels, &self.bus.probes());
                    }
                    cycle.rewritten |= is_resumed;
                    return Ok(Some(cycle));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn is_due_to_pause(&self, store: &Store) -> bool {
        // Renaming may have mixed up the masks of an order, unless the store knew that they were clean.
        let must_start_again =
            self.branching.mode == BranchMode::Pause && store.has_order() && !store.tracks_contacts();
        must_start_again || self.branching.pause_after.is_some_and(|it| self.driver.trace.issued() >= it)
    }

    fn assume(&self, store: &mut Store) {
        if self.has_branched() {
            store.assume(&self.branching.facts, self.branching.fresh_cycles > 0);
        }
    }

    /// Takes the outcome that the route has for this branch, if that is possible, or else that of the concrete run.
    fn take_branch(&mut self, sim: &mut Simulator, labels: &mut Labels, branch: BranchSite, may_go_on: bool) {
        let BranchMode::Follow(route) = &mut self.branching.mode else { return };
        let asked =
            route.iter().rposition(|&(known, _)| known == branch).and_then(|at| route.drain(at..).next());
        let (condition, state) = (sim.expr(branch.net), self.snapshot(sim));
        let value = asked.map_or(sim.store().concrete(condition), |(_, value)| value);
        let mut outcomes = [value, !value].into_iter().filter(|_| may_go_on).filter_map(|value| {
            self.outcome(sim.store_mut(), labels, state.clone(), condition.inverted_if(!value)).transpose()
        });
        match outcomes.next().unwrap_or(Err("No outcome of this branch could be followed.")) {
            Ok(state) => {
                self.resume(sim, state, None);
                self.branching.followed.branches.push((self.cycle, branch.pc));
            }
            Err(refusal) => self.branching.refusal = Some(refusal),
        }
    }

    /// The states that the outcomes 0 and 1 lead to from `state`, which has paused at `branch`. Leaves the run in `state`.
    pub fn outcomes(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        state: PathState,
        branch: BranchSite,
    ) -> std::result::Result<[Option<PathState>; 2], &'static str> {
        self.resume(sim, state.clone(), None);
        self.assume(sim.store_mut());
        let condition = sim.expr(branch.net);
        let low = self.outcome(sim.store_mut(), labels, state.clone(), !condition)?;
        Ok([low, self.outcome(sim.store_mut(), labels, state, condition)?])
    }

    /// `state`, given that `outcome` is 1.
    fn outcome(
        &mut self,
        store: &mut Store,
        labels: &mut Labels,
        mut state: PathState,
        outcome: Expr,
    ) -> Outcome {
        if !store.is_clean(outcome) {
            return Err(MET_A_SECRET);
        }
        let is_following = matches!(self.branching.mode, BranchMode::Follow(_));
        let comes_back = |variable: &Variable| self.driver.will_reapply(&labels.group_of(*variable).label);
        let (images, is_exact) = match store.solutions(outcome, self.effort) {
            Solutions::None => return Ok(None),
            Solutions::Masks(narrowing) => (narrowed(store, labels, narrowing), true),
            Solutions::Publics(values) if is_following && !values.iter().any(|(it, _)| comes_back(it)) => {
                self.branching.followed.publics.extend(values.iter().copied());
                (values.into_iter().map(|(public, value)| (public, Expr::literal(value))).collect(), true)
            }
            _ if is_ruled_out(store, &state.facts, outcome, self.effort) => return Ok(None),
            _ => (revealed(store, labels, outcome), false),
        };
        let returns = |variable: &Variable| self.driver.will_reapply(&labels.group_of(*variable).label);
        if images.keys().any(returns) {
            return Err(COMES_BACK);
        }
        store.trust(images.keys().copied());
        // The outcome rides along as a fact, to be written over the new variables. Nothing may fold by it before that.
        store.assume(&[], true);
        state.facts.push(outcome);
        let image = |_: &mut Store, variable, old| Some(images.get(&variable).copied().unwrap_or(old));
        state.substitute(store, images.keys().map(|it| it.label), image).ok_or(STEERS_A_STORE)?;
        let outcome = state.facts.pop().expect("it was pushed");
        if is_exact {
            // With the publics at their values, masks may be left to decide.
            let was_public = images.keys().any(|it| labels.group_of(*it).role == Role::Public);
            let is_open =
                was_public && !matches!(store.constancy(outcome, self.effort), Constancy::Constant(_));
            return if is_open { self.outcome(store, labels, state, outcome) } else { Ok(Some(state)) };
        }
        self.branching.followed.inexact_from.get_or_insert(self.cycle);
        state.facts.push(outcome);
        store.assume(&state.facts, true);
        let (facts, mut folded) = (std::mem::take(&mut state.facts), HashMap::new());
        for root in state.roots() {
            folded.entry(root.plain()).or_insert_with(|| store.folded_on_path(root.plain()));
        }
        let has_followed = state.replace(store, &folded);
        state.facts = facts;
        if has_followed { Ok(Some(state)) } else { Err(STEERS_A_STORE) }
    }
}
