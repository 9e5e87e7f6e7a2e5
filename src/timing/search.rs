//! The search for one public input and many secrets with the most classes of cycle counts.
//!
//! A generation's batches do not depend on the number of threads, so neither does the result.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::batch::{self, Batch, Cutoff};
use super::breed::Breeder;
use super::findings::Measurements;
use super::mutate::Mutant;
use super::space::{TestInput, set_bit};
use super::{Deadline, Machine};
use crate::base::error::{Error, Result};
use crate::base::lanes::LANES;

/// The search has settled after this many runs, or cycles of a batch, without anything new.
const IDLE_RUNS: u64 = 40_000;
const IDLE_CYCLES: u64 = 20_000;
const IDLE_GENERATIONS: u64 = 2;
/// Batches in a generation. It grows while nothing is found, since then no batch waits for another's result.
const NARROWEST: u64 = 2;
const WIDEST: u64 = 32;
/// A batch fills its lanes at most this often, and for at most this many cycles.
const MOST_FILLS: u64 = 6;
const QUEUED_CYCLES: u64 = 4000;
/// All inputs are tried if that takes at most this many cycles of a batch.
const ENUMERATION_CYCLES: u64 = 40_000;
const MOST_FREE_BITS: usize = 24;
/// Without `max_cycles`, an input that was set aside gets this many cycles, or times the longest run.
const RETRY_CYCLES: u64 = 50_000;
const RETRY_FACTOR: u64 = 16;

/// What was simulated, in all or since the last find.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub generations: u64,
    pub batches: u64,
    pub batch_cycles: u64,
    pub runs: u64,
    /// Summed over the runs.
    pub cycles: u64,
    pub time: Duration,
}

pub(super) struct TimingSearch<'a> {
    machine: &'a Machine<'a>,
    /// After the first no generation begins, and at the second one is cut short.
    deadlines: [Deadline<'a>; 2],
    breeder: Breeder<'a>,
    pub findings: Measurements,
    pub work: Work,
    /// The work up to the last find.
    fruitful: Work,
    /// Every valid input was run to its end, or to a failure.
    pub exhaustive: bool,
    /// All runs had the same fetches and handshakes. Exact only where the search was exhaustive.
    pub lockstep: bool,
    pub timed_out: bool,
    /// The complaint of a run that missed one of the policy's points, until some run reaches them all.
    missed: Option<Option<Error>>,
}

impl<'a> TimingSearch<'a> {
    pub fn new(machine: &'a Machine<'a>, deadlines: [Deadline<'a>; 2]) -> Self {
        Self {
            machine,
            deadlines,
            breeder: Breeder::new(machine, machine.settings.seed),
            findings: Measurements::default(),
            work: Work::default(),
            fruitful: Work::default(),
            exhaustive: false,
            lockstep: true,
            timed_out: false,
            missed: None,
        }
    }

    fn simulate(&mut self, inputs: &[Vec<TestInput>], cutoff: Cutoff) -> Vec<Batch> {
        let (machine, deadline, started) = (self.machine, self.deadlines[1], Instant::now());
        let batches: Vec<Batch> =
            inputs.par_iter().map(|inputs| batch::run(machine, inputs, cutoff, deadline)).collect();
        self.work.generations += 1;
        for batch in &batches {
            let runs = batch.outcomes.iter().flatten();
            self.work.batches += 1;
            self.work.batch_cycles += batch.cycles;
            self.work.runs += runs.clone().count() as u64;
            self.work.cycles += runs.clone().map(|outcome| outcome.elapsed).sum::<u64>();
            self.timed_out |= runs.count() < batch.outcomes.len();
            self.lockstep &= batch.lockstep;
            machine.progress.advance(batch.outcomes.len() as u64);
        }
        self.work.time += started.elapsed();
        batches
    }

    /// Runs a generation, and takes in all but the first `skipped` inputs of each batch.
    fn generation(&mut self, mutants: Vec<Vec<Mutant>>, cutoff: Cutoff, skipped: usize) {
        let inputs: Vec<Vec<TestInput>> =
            mutants.iter().map(|batch| batch.iter().map(|mutant| mutant.input.clone()).collect()).collect();
        let mut batches = self.simulate(&inputs, cutoff);
        for (batch, inputs) in batches.iter_mut().zip(&inputs).rev() {
            self.breeder.watch(&inputs[0], batch.hints.iter().copied().collect());
            for miss in batch.misses.drain(..) {
                self.missed = Some(self.missed.take().unwrap_or(miss.clone()).and(miss));
            }
        }
        let runs = mutants.into_iter().zip(batches).flat_map(|(mutants, batch)| {
            mutants
                .into_iter()
                .zip(batch.outcomes)
                .skip(skipped)
                .filter_map(|(it, outcome)| Some((it, outcome?)))
        });
        if self.findings.absorb(&self.machine.space, self.machine.settings.epsilon, runs) {
            self.fruitful = self.work;
        }
    }

    pub fn cutoff(&self) -> Cutoff {
        Cutoff::Beyond(self.findings.longest)
    }

    pub fn breed(&mut self, width: u64) {
        // Where runs differ in length, a lane that is done early should find more work.
        let (shortest, longest) = self.findings.extremes.unwrap_or_default();
        let fills = if 2 * shortest < longest { (QUEUED_CYCLES / longest).clamp(1, MOST_FILLS) } else { 1 };
        let batch =
            |number| (0..fills).flat_map(|_| self.breeder.batch(&self.findings, number == 0)).collect();
        let batches = (0..width).map(batch).collect();
        self.generation(batches, self.cutoff(), 0);
    }

    fn is_out_of_time(&mut self) -> bool {
        self.timed_out |= self.deadlines[0].has_passed();
        self.timed_out
    }

    /// Runs the first generation, and every input if there are few.
    pub fn begin(&mut self) {
        self.machine.progress.stage("inputs", None);
        if self.work.generations == 0 {
            self.breed(NARROWEST);
            self.enumerate();
        }
    }

    /// Evolves the inputs until `patience` is used up.
    pub fn run(&mut self, patience: u64) -> Result<()> {
        self.begin();
        while !self.exhaustive && !self.is_out_of_time() {
            match self.width(patience.saturating_mul(self.machine.settings.effort)) {
                Some(width) => self.breed(width),
                None if self.retry() => {}
                None => break,
            }
        }
        self.missed.clone().flatten().map_or(Ok(()), Err)
    }

    /// How many batches the next generation has; `None` if the search has settled.
    fn width(&self, patience: u64) -> Option<u64> {
        let (work, fruitful) = (self.work, self.fruitful);
        let (batches, cycles) = (work.batches - fruitful.batches, work.batch_cycles - fruitful.batch_cycles);
        let affordable = IDLE_CYCLES.saturating_mul(patience).saturating_sub(cycles);
        let affordable = affordable / (work.batch_cycles / work.batches).max(1);
        let left = IDLE_RUNS.saturating_mul(patience).saturating_sub(work.runs - fruitful.runs);
        let left = affordable.min(left / (work.runs / work.batches).max(1));
        // A search that was slow to get here may be slow to get further.
        let idle_generations = IDLE_GENERATIONS.max(fruitful.generations / 2);
        let is_young =
            self.findings.longest.is_some() && work.generations - fruitful.generations < idle_generations;
        (left > 0 || is_young).then(|| batches.min(left).clamp(NARROWEST, WIDEST))
    }

    /// Gives the inputs that were set aside much more time. Says whether that brought anything new.
    fn retry(&mut self) -> bool {
        let (Some(longest), false) = (self.findings.longest, self.findings.stragglers.is_empty()) else {
            return false;
        };
        let limit = self.machine.run.max_cycles.unwrap_or(RETRY_CYCLES.max(RETRY_FACTOR * longest));
        let inputs = std::mem::take(&mut self.findings.stragglers);
        let (retried, batches) = (inputs.len() as u64, self.fruitful.batches);
        let earlier = self.findings.take_endless();
        self.generation(vec![inputs.into_iter().map(Mutant::from).collect()], Cutoff::At(limit), 0);
        self.findings.restore_endless(earlier, retried, self.timed_out);
        self.findings.stragglers.clear();
        self.fruitful.batches > batches
    }

    /// Runs all valid inputs, one public input after another, if that is affordable.
    fn enumerate(&mut self) {
        let Machine { space, validity, first, settings, .. } = self.machine;
        let (mut base, mut free) = (first.clone(), Vec::new());
        for (field, rules) in space.fields.iter().zip(&validity.rules) {
            for (at, bit) in field.bit_range().enumerate() {
                rules.forced(at).map_or_else(|| free.push(bit), |value| set_bit(&mut base, bit, value));
            }
        }
        free.sort_unstable();
        let Some(longest) = self.findings.longest.filter(|_| self.findings.stragglers.is_empty()) else {
            return;
        };
        let budget = ENUMERATION_CYCLES.saturating_mul(settings.effort);
        if self.timed_out || free.len() > MOST_FREE_BITS || (longest << free.len()) / LANES as u64 > budget {
            return;
        }
        let inputs = (0..1u32 << free.len()).map(|number| {
            let mut input = base.clone();
            free.iter().enumerate().for_each(|(at, &bit)| set_bit(&mut input, bit, number >> at & 1 == 1));
            input
        });
        let mut inputs = inputs.filter(|input| validity.admits(space, input)).peekable();
        let sampled = std::mem::take(&mut self.findings);
        self.findings.longest = sampled.longest;
        while inputs.peek().is_some() && self.findings.stragglers.is_empty() && !self.is_out_of_time() {
            // With the same first input in each batch, lockstep in each is lockstep in all.
            let batch = || {
                let batch = [first.clone()].into_iter().chain(inputs.by_ref().take(LANES - 1));
                Some(batch.map(Mutant::from).collect::<Vec<_>>()).filter(|batch| batch.len() > 1)
            };
            let batches = std::iter::from_fn(batch).take(WIDEST as usize).collect();
            self.generation(batches, self.cutoff(), 1);
        }
        self.exhaustive = self.findings.stragglers.is_empty() && !self.timed_out;
        if !self.exhaustive {
            self.findings = sampled;
        }
    }
}
