//! Says where classes part, which inputs are the fastest, and whether the masks matter.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::HashSet;

use super::batch::{Cutoff, measure};
use super::condition::{Condition, TimedInput, terms};
use super::group::Class;
use super::mutate::{Aids, Mutator};
use super::report::{MaskDependence, Separation};
use super::space::TestInput;
use super::walk::Halt;
use super::{Deadline, Machine};
use crate::base::lanes::LANES;
use crate::policy::LabelRole;

const REFINEMENTS: usize = 3;
/// Of each round's runs, so many of either side join the samples, and so many that the condition gets wrong.
const KEPT_PER_ROUND: usize = 64;
/// One input in this many is never learnt from, so that a small space keeps some for the test.
const HELD_OUT: u64 = 4;
const ATTEMPTS_PER_LANE: usize = 8;
/// With less than this, the condition is learnt again for one public input.
const GOOD_SCORE: f64 = 0.99;
const MASKED_EXAMPLES: usize = 16;

/// The cycle in which the runs of two inputs first differ, and the instruction behind that.
pub(super) fn parting(machine: &Machine, inputs: [&TestInput; 2], deadline: Deadline) -> Option<(u64, u32)> {
    let [mut one, mut other] = inputs.map(|input| machine.replay(input, deadline));
    loop {
        let (cycle, halts) = (one.driver.elapsed, [one.step(), other.step()]);
        if halts.contains(&Err(Halt::OutOfTime)) {
            return None;
        }
        if one.control != other.control {
            let in_status =
                (one.control.status, one.control.arrival) != (other.control.status, other.control.arrival);
            let busier = if one.driver.trace.pending < other.driver.trace.pending { other } else { one };
            return Some((cycle, busier.pipeline.culprit(in_status)));
        }
        if halts.iter().any(Result::is_err) {
            return None;
        }
    }
}

/// Further runs, for questions about the classes that the search found.
pub(super) struct Inquiry<'a> {
    machine: &'a Machine<'a>,
    mutator: Mutator<'a>,
    cutoff: Cutoff,
    deadline: Deadline<'a>,
}

fn is_held_out(input: &TestInput) -> bool {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    hasher.finish().is_multiple_of(HELD_OUT)
}

impl<'a> Inquiry<'a> {
    pub fn new(machine: &'a Machine<'a>, cutoff: Cutoff, deadline: Deadline<'a>) -> Self {
        Self { machine, mutator: Mutator::new(machine, !machine.settings.seed), cutoff, deadline }
    }

    /// Runs examples under other masks. The outer `None` means that the time ran out.
    pub fn mask_dependence(&mut self, classes: &[Class]) -> Option<Option<MaskDependence>> {
        const MASK: &[LabelRole] = &[LabelRole::Mask];
        let examples =
            classes.iter().step_by(classes.len().div_ceil(MASKED_EXAMPLES)).cycle().take(2 * LANES);
        let vary = |class: &Class| match self.mutator.rng.bool() {
            true => self.mutator.redraw(class.example, MASK),
            false => self.mutator.mutate(class.example, [MASK; 2], Aids::default()).input,
        };
        let inputs: Vec<TestInput> = examples.clone().map(vary).collect();
        let counts = measure(self.machine, &inputs, self.cutoff, self.deadline);
        let mut runs = examples.zip(&inputs).zip(&counts);
        let dependence = runs.find_map(|((class, input), count)| {
            let (space, cycles) = (&self.machine.space, count.filter(|&cycles| cycles != class.lowest)?);
            Some(MaskDependence {
                secrets: space.show(input, &[LabelRole::Secret]),
                masks: [class.example, input].map(|input| space.show(input, MASK)),
                cycles: [class.lowest, cycles],
            })
        });
        (!counts.is_empty()).then_some(dependence)
    }

    /// A condition under which a run is slower than the first class: for any public input, if there is one.
    pub fn separate(&mut self, classes: &[Class]) -> Option<Separation> {
        let score = |it: &Separation| it.precision.unwrap_or(0.0).min(it.recall.unwrap_or(0.0));
        let general = self.learn(classes, &[LabelRole::Secret, LabelRole::Public]);
        if !self.machine.space.has(LabelRole::Public)
            || general.as_ref().is_some_and(|it| score(it) >= GOOD_SCORE)
        {
            return general;
        }
        let special = self.learn(classes, &[LabelRole::Secret]);
        special.into_iter().chain(general).max_by(|a, b| score(a).total_cmp(&score(b)))
    }

    fn learn(&mut self, classes: &[Class], roles: &[LabelRole]) -> Option<Separation> {
        let above = classes[0].highest;
        let fields = self.machine.space.fields.iter().filter(|field| field.role != LabelRole::Mask);
        let terms = terms(&fields.collect::<Vec<_>>(), [classes[0].example, classes[1].example]);
        let example = |class: &Class| TimedInput { input: class.example.clone(), slow: class.lowest > above };
        let mut samples: Vec<TimedInput> = classes.iter().take(KEPT_PER_ROUND).map(example).collect();
        let mut seen: HashSet<TestInput> = samples.iter().map(|sample| sample.input.clone()).collect();
        let mut condition = Condition::learn(&terms, &samples)?;
        for _ in 0..REFINEMENTS {
            let is_new = |input: &TestInput| !is_held_out(input) && seen.insert(input.clone());
            let inputs = self.challenges(&samples, &condition, roles, is_new);
            let mut room = [KEPT_PER_ROUND; 3];
            samples.extend(self.label(inputs, above)?.into_iter().filter(|TimedInput { input, slow }| {
                let room = &mut room[if condition.holds(input) == *slow { usize::from(*slow) } else { 2 }];
                std::mem::replace(room, room.saturating_sub(1)) > 0
            }));
            condition = Condition::learn(&terms, &samples)?;
        }
        let inputs = self.challenges(&samples, &condition, roles, |input| seen.insert(input.clone()));
        let unseen = self.label(inputs, above)?;
        let count =
            |wanted: &dyn Fn(&TimedInput) -> bool| unseen.iter().filter(|sample| wanted(sample)).count();
        let hits = count(&|sample| sample.slow && condition.holds(&sample.input));
        let part_of = |all: usize| (all > 0).then(|| hits as f64 / all as f64);
        Some(Separation {
            condition: condition.to_string(),
            above,
            precision: part_of(count(&|sample| condition.holds(&sample.input))),
            recall: part_of(count(&|sample| sample.slow)),
            unseen: unseen.len(),
            unseen_slow: count(&|sample| sample.slow),
            any_public: roles.contains(&LabelRole::Public),
        })
    }

    /// Inputs that may break the condition, from parents on either side of it.
    fn challenges(
        &mut self,
        samples: &[TimedInput],
        condition: &Condition,
        roles: &[LabelRole],
        mut is_new: impl FnMut(&TestInput) -> bool,
    ) -> Vec<TestInput> {
        let sides = [false, true].map(|slow| samples.iter().filter(|it| it.slow == slow).collect::<Vec<_>>());
        let (read, mutator) = (condition.bytes(), &mut self.mutator);
        let attempts = (0..ATTEMPTS_PER_LANE * LANES).map(|attempt| {
            let side = &sides[attempt % 2];
            let parent = &side[mutator.rng.usize(..side.len())].input;
            let hot = mutator.rng.choice(&read).copied();
            let mut fresh = mutator.redraw(parent, roles);
            match attempt / 2 % 4 {
                // All that the condition ignores changes, and the outcome must not.
                0 => {
                    read.iter().for_each(|&byte| fresh[byte] = parent[byte]);
                    mutator.repaired(fresh, roles, parent)
                }
                1 => mutator.mutate(&fresh, [roles; 2], Aids::default()).input,
                _ => mutator.mutate(parent, [roles; 2], Aids { hot, ..Aids::default() }).input,
            }
        });
        attempts.filter(|input| is_new(input)).take(LANES).collect()
    }

    /// `None` if the time runs out.
    fn label(&self, inputs: Vec<TestInput>, above: u64) -> Option<Vec<TimedInput>> {
        let counts = measure(self.machine, &inputs, self.cutoff, self.deadline);
        let sample =
            |(input, count): (TestInput, Option<u64>)| Some(TimedInput { input, slow: count? > above });
        (counts.len() == inputs.len()).then(|| inputs.into_iter().zip(counts).filter_map(sample).collect())
    }
}
