//! Runs a batch of inputs at once, one in each lane, and notes how long each takes and where it goes.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::lanes::{PathCounts, SearchHost};
use super::space::TestInput;
use super::{Deadline, Machine};
use crate::base::error::Error;
use crate::base::lanes::LANES;
use crate::cohort::{Cohort, Cohorts, Lane, LaneCores};
use crate::run::{Driver, Termination};

/// A run is set aside after this many times the longest one that ended, and the grace.
const PATIENCE: u64 = 4;
const GRACE_CYCLES: u64 = 500;
const MOST_HINTS: usize = 1024;

pub(super) struct LaneOutcome {
    pub end: Termination,
    /// In the window, and in all.
    pub cycles: u64,
    pub elapsed: u64,
    pub pc: u32,
    /// The jumps and stalls of the run, each with roughly how often it happened.
    pub features: Vec<u32>,
    /// The secret byte that it loaded last.
    pub last_read: Option<usize>,
}

impl LaneOutcome {
    pub fn count(&self) -> Option<u64> {
        (self.end == Termination::Finished).then_some(self.cycles)
    }
}

pub(super) struct Batch {
    /// For each input; `None` where the time ran out.
    pub outcomes: Vec<Option<LaneOutcome>>,
    /// The inputs that ran together had the same fetches and handshakes in every cycle.
    pub lockstep: bool,
    /// Values that the registers held for the first input.
    pub hints: BTreeSet<u32>,
    /// How many cycles it took.
    pub cycles: u64,
    /// For each cohort that finished, its complaint if it missed a point that the policy names.
    pub misses: Vec<Option<Error>>,
}

/// When to give up on a run.
#[derive(Clone, Copy)]
pub(super) enum Cutoff {
    /// Well after the longest run that has ended, of which this is the length so far.
    Beyond(Option<u64>),
    At(u64),
}

impl Cutoff {
    fn cycles(self) -> u64 {
        match self {
            Self::Beyond(longest) => longest.map_or(u64::MAX, |longest| PATIENCE * longest + GRACE_CYCLES),
            Self::At(cycles) => cycles,
        }
    }
}

impl Batch {
    fn record(&mut self, cohort: &Cohort<PathCounts>, end: Termination, last_reads: &[Option<usize>]) {
        let (Driver { counted, elapsed, trace, .. }, features) = (&cohort.driver, cohort.notes.features());
        for &Lane { number, .. } in &cohort.lanes {
            let (cycles, elapsed, pc, features) = (*counted, *elapsed, trace.pc, features.clone());
            self.outcomes[number] =
                Some(LaneOutcome { end, cycles, elapsed, pc, features, last_read: last_reads[number] });
        }
        self.misses.extend((end == Termination::Finished).then(|| cohort.driver.require_reached().err()));
    }
}

/// Where there are more inputs than lanes, a lane whose run has ended takes the next one.
pub(super) fn run<'a>(
    machine: &'a Machine<'a>,
    inputs: &'a [TestInput],
    cutoff: Cutoff,
    deadline: Deadline,
) -> Batch {
    let in_cohorts_of = |size| run_in_cohorts(machine, inputs, cutoff, deadline, size);
    in_cohorts_of(LANES).or_else(|| in_cohorts_of(1)).expect("one lane agrees with itself")
}

/// Runs that begin together share a driver, up to `size` of them. `None` if they turned out to need their own.
fn run_in_cohorts<'a>(
    machine: &'a Machine<'a>,
    inputs: &'a [TestInput],
    mut cutoff: Cutoff,
    deadline: Deadline,
    size: usize,
) -> Option<Batch> {
    let boot = &machine.boot;
    let mut cores = LaneCores::new(boot, SearchHost::new(machine, inputs));
    let outcomes = inputs.iter().map(|_| None).collect();
    let mut batch = Batch { outcomes, lockstep: true, hints: BTreeSet::new(), cycles: 0, misses: Vec::new() };
    let (mut waiting, mut free, mut cohorts) = (0..inputs.len(), Vec::from_iter(0..LANES), Cohorts::new());
    let mut registers = vec![0; machine.registers.len()];
    loop {
        let mut starting = free.drain(..).zip(waiting.by_ref()).map(|(position, number)| {
            cores.host.sim.restart(position);
            let answers = cores.buses.answers.iter_mut().zip(&boot.answers);
            answers.for_each(|(answers, &first)| answers.set(position, first));
            Lane::new(boot, position, number)
        });
        let lanes = std::iter::repeat_with(|| Vec::from_iter(starting.by_ref().take(size)));
        cohorts.extend(
            lanes
                .take_while(|lanes| !lanes.is_empty())
                .map(|lanes| Cohort::new(boot, lanes, PathCounts::NONE)),
        );
        drop(starting);
        if cohorts.is_empty() || deadline.interrupts(batch.cycles) {
            batch.lockstep &= cohorts.is_empty();
            return Some(batch);
        }
        cores.host.sim.clock();
        for (wires, answers) in boot.masters.iter().zip(&cores.buses.answers) {
            cores.host.sim.drive(&wires.read_data, answers);
        }
        cores.follow(&mut cohorts, |cohort, step, _| cohort.notes.follow(&cohort.driver.trace, step));
        let running = cohorts.iter().filter(|cohort| cohort.end.is_none());
        let mut paths = running.map(|it| (&it.control.requests, it.control.status, it.driver.trace.pc));
        batch.lockstep = batch.lockstep && paths.next().is_none_or(|first| paths.all(|path| path == first));
        cores.serve(&mut cohorts)?;
        let limit = cutoff.cycles();
        for cohort in cohorts.iter_mut().filter(|cohort| cohort.driver.elapsed >= limit) {
            cohort.end.get_or_insert(Termination::Endless);
        }
        if cohorts[0].lanes[0].number == 0 && batch.hints.len() < MOST_HINTS {
            for (old, nets) in registers.iter_mut().zip(&machine.registers) {
                let new = cores.host.sim.read_first(nets);
                batch.hints.extend((std::mem::replace(old, new) != new).then_some(new));
            }
        }
        for cohort in cohorts.extract_if(.., |cohort| cohort.end.is_some()) {
            if let (Cutoff::Beyond(longest), Some(Termination::Finished)) = (&mut cutoff, cohort.end) {
                *longest = Some(cohort.driver.elapsed).max(*longest);
            }
            batch.record(&cohort, cohort.end.unwrap_or(Termination::Endless), &cores.host.last_reads);
            cohort.lanes.iter().for_each(|lane| cores.host.sim.park(lane.position));
            free.extend(cohort.lanes.iter().map(|lane| lane.position));
        }
        batch.lockstep &= free.is_empty() || cohorts.is_empty();
        batch.cycles += 1;
    }
}

/// The count of each input, or `None` for one that fails. Empty if the time runs out.
pub(super) fn measure(
    machine: &Machine,
    inputs: &[TestInput],
    cutoff: Cutoff,
    deadline: Deadline,
) -> Vec<Option<u64>> {
    let outcomes =
        inputs.par_chunks(LANES).flat_map_iter(|inputs| run(machine, inputs, cutoff, deadline).outcomes);
    outcomes.map(|outcome| Some(outcome?.count())).collect::<Option<_>>().unwrap_or_default()
}
