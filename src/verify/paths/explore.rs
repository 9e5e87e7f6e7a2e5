//! Proves every path of firmware that branches on masks or publics.
//!
//! A path runs, with all its probes checked, until it ends or pauses at a branch. There its state is dropped if one that has
//! been or will be explored [covers](PathState::covers) it, and otherwise waits for its turn. Each possible outcome of a
//! waiting state is run. So every path is either checked to its end, or reaches a state from which another was. That holds
//! for paths of any length, because a state is dropped only after at least one checked cycle since the last.
//!
//! The order of the search, and when it joins states, only decide what it costs. Paths are taken by the number of their
//! branches, so that the arms of one meet at the next. They also pause a while after their last branch, to meet there.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Route, Verification, firmware};
use crate::base::error::Result;
use crate::leakage::Session;
use crate::prove::Distinguisher;
use crate::report::Report;
use crate::run::{BranchMode, BranchSite, Checked, Coverage, Design, PathState, Pause, SourceWords};
use crate::sim::Simulator;
use crate::verify::compaction::Compaction;
use crate::verify::findings::FailedProbe;
use crate::verify::first_order::{FirstOrder, Sink};

/// A step is a cycle. The search may take so many, and so many more for each cycle of the concrete run.
const STEPS: u64 = 100_000;
const STEPS_PER_CYCLE: u64 = 200;
const STEPS_PER_STATE: u64 = 20;
const MOST_WAITING: u64 = 400;
/// How many explored states are remembered, and how many of them outlast a collection.
const REMEMBERED: [usize; 2] = [192, 24];
/// Fewer states that could be joined are explored apart, unless they have run for long. The second number holds once
/// a loop has closed, since a join within a loop may keep it from closing.
const JOINED_FROM: [usize; 2] = [4, 24];
/// The instructions from a branch to the first meeting, and the factor by which each later one is further.
const MEETINGS: [u64; 2] = [48, 8];
/// How many branches a path gives way for at a meeting.
const PATIENCE: u64 = 6;
/// Of the paths that a state stands for, so many are kept to look for a witness on.
const KEPT_TRAILS: usize = 4;

/// The outcomes that led to a state, the last first.
#[derive(Clone, Default)]
struct Trail(Option<Rc<(BranchSite, bool, Trail)>>);

impl Trail {
    fn route(&self) -> Route {
        let links = std::iter::successors(self.0.as_deref(), |(.., earlier)| earlier.0.as_deref());
        links.map(|&(branch, value, _)| (branch, value)).collect()
    }
}

impl Drop for Trail {
    /// A long trail would overflow the stack.
    fn drop(&mut self) {
        while let Some((.., mut earlier)) = self.0.take().and_then(Rc::into_inner) {
            self.0 = earlier.0.take();
        }
    }
}

/// How a state came about.
#[derive(Clone)]
struct Lineage {
    trails: Vec<Trail>,
    /// The instructions that branched, and how many had run before the last of them.
    branches: u64,
    branched_after: Option<u64>,
    /// Since then.
    meetings: u32,
}

impl Lineage {
    fn rank(&self) -> u64 {
        self.branches + PATIENCE * u64::from(self.meetings)
    }

    fn next_meeting(&self) -> Option<u64> {
        Some(
            self.branched_after?
                .saturating_add(MEETINGS[0].saturating_mul(MEETINGS[1].saturating_pow(self.meetings))),
        )
    }
}

struct WaitingPath {
    state: PathState,
    fingerprint: u64,
    pause: Pause,
    lineage: Lineage,
}

struct ExploredPath {
    state: PathState,
    fingerprint: u64,
    /// Those of the store when its exploration began.
    betrayals: u64,
}

pub(super) struct Unproved {
    /// Some paths that lead there. None if the search ran out of steps.
    pub routes: Vec<Route>,
    /// For the case that none of them fails alone.
    pub reason: String,
    pub pc: u32,
}

#[derive(Default)]
struct AnyFailure(bool);

impl Sink for AnyFailure {
    fn wants_all_causes(&self) -> bool {
        false
    }

    fn leak(&mut self, _: &mut Simulator, _: &FailedProbe, _: &Distinguisher) {
        self.0 = true;
    }

    fn unknown(&mut self, _: &Simulator, _: &FailedProbe, _: &str) {
        self.0 = true;
    }
}

pub(super) struct Exploration<'a> {
    verification: &'a Verification<'a>,
    session: Session,
    checker: FirstOrder<'a>,
    compaction: Compaction,
    words: SourceWords,
    /// To be run before any that waits.
    ready: Vec<(PathState, Lineage)>,
    waiting: Vec<WaitingPath>,
    explored: VecDeque<ExploredPath>,
    /// Of the path that is running.
    lineage: Lineage,
    pc: u32,
    ends: Vec<Coverage>,
    steps: u64,
    /// The cycles that were run, and the states that were explored, covered and joined.
    counts: [u64; 4],
}

/// The inner error ends the search.
type Searched<T> = Result<std::result::Result<T, Unproved>>;

impl<'a> Exploration<'a> {
    /// What the paths that came to an end have covered. `cycles` is the length of the concrete run.
    pub fn run(
        verification: &'a Verification<'a>,
        cycles: u64,
        report: &mut Report,
    ) -> Searched<Vec<Coverage>> {
        let Verification { design, settings, leakage, prover, limits, .. } = verification;
        let session = verification.start_with(BranchMode::Pause)?;
        let mut exploration = Self {
            verification,
            checker: FirstOrder::new(*leakage, prover, limits, &session.sim),
            compaction: Compaction::new(verification.history),
            words: SourceWords::new(design.netlist(), &session.sim.program),
            session,
            ready: Vec::new(),
            waiting: Vec::new(),
            explored: VecDeque::new(),
            lineage: Lineage {
                trails: vec![Trail::default()],
                branches: 0,
                branched_after: None,
                meetings: 0,
            },
            pc: 0,
            ends: Vec::new(),
            steps: STEPS
                .saturating_add(STEPS_PER_CYCLE.saturating_mul(cycles))
                .saturating_mul(settings.effort),
            counts: [0; 4],
        };
        verification.progress.stage("paths", None);
        let searched = exploration.search()?;
        let names = ["path_cycles", "explored_states", "covered_states", "joined_states"];
        report.stats.extend(
            names.into_iter().zip(exploration.counts).map(|(name, count)| (name.into(), count.into())),
        );
        if searched.is_ok() {
            firmware(&mut exploration.session).require_reached()?;
        }
        Ok(searched.map(|()| exploration.ends))
    }

    fn search(&mut self) -> Searched<()> {
        loop {
            let step =
                self.run_path()?.and_then(|has_moved| self.arrive(has_moved)).and_then(|()| self.choose());
            match step {
                Ok(true) => {}
                other => return Ok(other.map(|_| ())),
            }
        }
    }

    fn fail<T>(&self, reason: &str) -> std::result::Result<T, Unproved> {
        let routes = self.lineage.trails.iter().map(Trail::route).collect();
        Err(Unproved {
            routes,
            reason: format!("{reason}, on a path that several joined paths may take"),
            pc: self.pc,
        })
    }

    fn spend(&mut self, steps: u64) -> std::result::Result<(), Unproved> {
        self.steps = self.steps.saturating_sub(steps);
        let most = MOST_WAITING.saturating_mul(self.verification.settings.effort);
        let reason = match () {
            _ if self.verification.limits.is_hit() => "a limit ended the search of paths",
            _ if self.steps == 0 => {
                "the paths through branches on masks or publics are too long, or a loop never comes back to the same state"
            }
            _ if self.waiting.len() as u64 > most => {
                "there are too many paths through branches on masks or publics that do not meet again"
            }
            _ => return Ok(()),
        };
        Err(Unproved { routes: Vec::new(), reason: reason.into(), pc: self.pc })
    }

    /// Checks the running path up to its pause or its end. Says whether that took any cycle.
    fn run_path(&mut self) -> Searched<bool> {
        let before = self.counts[0];
        while let Some(cycle) = self.verification.step(&mut self.session)? {
            (self.counts[0], self.pc) = (self.counts[0] + 1, cycle.pcs.map_or(0, |[pc, _]| pc));
            let mut failure = AnyFailure::default();
            if cycle.checked != Checked::Nothing {
                self.checker.check(&mut self.session.sim, &cycle, &mut failure);
            }
            if let Err(unproved) = self.spend(1) {
                return Ok(Err(unproved));
            } else if failure.0 {
                return Ok(self.fail("a probe was not proved"));
            } else if self.session.sim.has_labelled_counter() {
                return Ok(self.fail("labelled data is written to a counter of the core"));
            }
            let has_counted = self.checker.has_counted();
            self.compaction.rename(|| self.verification.start(), &mut self.session, &cycle, has_counted)?;
            self.collect();
            self.verification.progress.advance(1);
        }
        if firmware(&mut self.session).pause().is_none() {
            let ending = self.session.run.finish(&mut self.session.sim)?;
            if !(ending.stops.is_empty() && ending.coverage.is_whole()) {
                return Ok(self.fail("the run does not end well"));
            }
            self.ends.push(ending.coverage);
        }
        Ok(Ok(self.counts[0] > before))
    }

    fn collect(&mut self) {
        if self.compaction.is_due(&self.session) {
            self.explored.truncate(REMEMBERED[1]);
            let ready = self.ready.iter_mut().map(|(state, _)| state);
            let others = ready.chain(self.waiting.iter_mut().map(|path| &mut path.state));
            let mut others =
                Vec::from_iter(others.chain(self.explored.iter_mut().map(|path| &mut path.state)));
            self.compaction.collect(&mut self.session, &mut others);
            self.verification.prover.forget();
            self.checker.forget();
        }
    }

    /// Puts a path that has paused among those that wait, unless it is covered.
    fn arrive(&mut self, has_moved: bool) -> std::result::Result<(), Unproved> {
        let Session { sim, labels, run } = &mut self.session;
        let run = run.firmware().expect("only firmware has paths");
        let Some(pause) = run.pause() else { return Ok(()) };
        if let (false, Design::Firmware(core, _)) = (run.has_branched(), self.verification.design) {
            run.free_counters(core, sim, labels);
        }
        let mut state = run.snapshot(sim);
        if state.has_gaps() {
            return self.fail("the run leaves a gap");
        }
        self.lineage.meetings += u32::from(pause == Pause::Meeting);
        let (store, fingerprint) = (sim.store_mut(), state.fingerprint());
        if !has_moved {
            return self.split(state, pause);
        }
        let betrayals = store.betrayals();
        let waiting = self.waiting.iter().map(|path| (&path.state, path.fingerprint));
        let explored = self.explored.iter().filter(|path| path.betrayals == betrayals);
        let mut known = waiting.chain(explored.map(|path| (&path.state, path.fingerprint)));
        if known.any(|(known, theirs)| theirs == fingerprint && known.covers(&mut state, store, labels)) {
            self.counts[2] += 1;
        } else {
            self.waiting.push(WaitingPath { state, fingerprint, pause, lineage: self.lineage.clone() });
        }
        self.spend(STEPS_PER_STATE)
    }

    /// Sets the run to the next path. Says whether there is one.
    fn choose(&mut self) -> std::result::Result<bool, Unproved> {
        while self.ready.is_empty() {
            let first = (0..self.waiting.len()).min_by_key(|&at| self.waiting[at].lineage.rank());
            let Some(first) = first else { return Ok(false) };
            let path = self.waiting.remove(first);
            let (pause, state) = (path.pause, self.gather(path));
            self.split(state, pause)?;
        }
        let (state, lineage) = self.ready.pop().expect("a path is ready");
        let Session { sim, run, .. } = &mut self.session;
        run.firmware().expect("only firmware has paths").resume(sim, state, lineage.next_meeting());
        self.checker.change_path();
        self.lineage = lineage;
        Ok(true)
    }

    /// The state to explore for `first`, which may stand for others that wait. All of those count as explored.
    fn gather(&mut self, first: WaitingPath) -> PathState {
        let Session { sim, labels, .. } = &mut self.session;
        let (store, mut state) = (sim.store_mut(), first.state.clone());
        let (betrayals, is_late) = (store.betrayals(), first.lineage.meetings > 1);
        self.lineage = first.lineage.clone();
        let mut fitting = Vec::from_iter(
            (0..self.waiting.len()).filter(|&at| state.can_join(&self.waiting[at].state, &self.words)),
        );
        if fitting.len() + 1 < JOINED_FROM[usize::from(self.counts[2] > 0)] && !is_late {
            fitting.clear();
        }
        fitting.retain(|&at| state.join(&self.waiting[at].state, store, labels));
        self.counts[3] += fitting.len() as u64;
        for path in fitting.into_iter().rev().map(|at| self.waiting.remove(at)).chain([first]) {
            self.lineage.trails.extend(path.lineage.trails.into_iter().take(1));
            self.explored.push_front(ExploredPath {
                state: path.state,
                fingerprint: path.fingerprint,
                betrayals,
            });
        }
        // The last is `first` again. The newest joins come before the old ones.
        self.lineage.trails.pop();
        let trails = &mut self.lineage.trails;
        trails.drain(1..1 + trails.len().saturating_sub(KEPT_TRAILS));
        self.explored.truncate(REMEMBERED[0]);
        self.counts[1] += 1;
        state
    }

    /// Makes each outcome of a paused state ready.
    fn split(&mut self, state: PathState, pause: Pause) -> std::result::Result<(), Unproved> {
        let Pause::Branch(branch) = pause else {
            self.ready.push((state, self.lineage.clone()));
            return Ok(());
        };
        let (instructions, Session { sim, labels, run }) = (state.instructions(), &mut self.session);
        self.pc = branch.pc;
        let Ok(outcomes) =
            run.firmware().expect("only firmware has paths").outcomes(sim, labels, state, branch)
        else {
            return self.fail("a branch cannot be followed");
        };
        for (state, value) in
            outcomes.into_iter().zip([false, true]).filter_map(|(state, value)| Some((state?, value)))
        {
            let trails =
                self.lineage.trails.iter().map(|trail| Trail(Some(Rc::new((branch, value, trail.clone())))));
            let branches =
                self.lineage.branches + u64::from(self.lineage.branched_after != Some(instructions));
            let lineage = Lineage {
                trails: trails.collect(),
                branches,
                branched_after: Some(instructions),
                meetings: 0,
            };
            self.ready.push((state, lineage));
        }
        self.spend(STEPS_PER_STATE)
    }
}
