//! Exact distributions by bit-sliced enumeration, for cones with few variables and no structure.
//!
//! Every value of the masks is tried under every secret and public, and the histograms are compared. That is the
//! definition of security, so it needs no further argument. It costs `2^variables / 64` evaluations of the cone, and
//! is not begun unless that fits the budget.

use rayon::prelude::*;

use super::Rows;
use super::exact::Sensitivity;
use crate::base::bits::counting_word;
use crate::expr::{Lanes, Role, Store, Variable};

const MOST_MASKS: usize = 24;
const MOST_ROWS: usize = 32;
/// `2^BLOCK` lanes are evaluated together: enough for vector instructions, few enough for the cache.
const BLOCK: usize = 14;

/// The values that occur, in order, each with its count.
type Distribution = Vec<(u32, u32)>;

/// An assignment is a number: the masks in its lowest bits, then the secrets, then the publics.
struct Enumeration<'a> {
    store: &'a Store,
    rows: &'a Rows,
    variables: Vec<Variable>,
    masks: usize,
    /// A task covers `2^task` assignments, which are whole distributions.
    task: usize,
}

impl<'a> Enumeration<'a> {
    /// `None` if it would take more than `steps`, which are roughly operations on one word.
    fn new(store: &'a Store, rows: &'a Rows, steps: u64) -> Option<Self> {
        let cone = store.cone(&rows.atoms());
        let with_role =
            |role| cone.atoms().filter_map(|atom| store.as_variable(atom)).filter(move |at| at.role == role);
        let variables: Vec<Variable> =
            [Role::Mask, Role::Secret, Role::Public].into_iter().flat_map(with_role).collect();
        let masks = with_role(Role::Mask).count();
        let atom_steps = cone.atoms().map(|atom| if store.node(atom).operands().len() > 2 { 200 } else { 8 });
        let word_steps = atom_steps.sum::<u64>() + 32 * rows.0.len() as u64 + 128;
        let words = 1u64.checked_shl(variables.len().saturating_sub(6) as u32)?;
        let affordable =
            masks <= MOST_MASKS && rows.0.len() <= MOST_ROWS && words.checked_mul(word_steps)? <= steps;
        affordable.then(|| Self {
            store,
            rows,
            task: masks.max(BLOCK).min(variables.len()),
            variables,
            masks,
        })
    }
}

/// Two secrets that give different distributions, if there are any. `None` where there is too much to count.
pub(super) fn difference(store: &Store, rows: &Rows, steps: u64) -> Option<Option<Sensitivity>> {
    let enumeration = Enumeration::new(store, rows, steps)?;
    let Enumeration { masks, task, .. } = enumeration;
    let secrets = enumeration.variables.iter().filter(|variable| variable.role == Role::Secret).count();
    let (tasks, per_task) = (1usize << (enumeration.variables.len() - task), 1usize << (task - masks));
    let tasks_per_public = (1usize << secrets).div_ceil(per_task);
    let found = (0..tasks).into_par_iter().step_by(tasks_per_public).find_map_first(|first| {
        let references = enumeration.distributions(first);
        let compare = |task: usize, distributions: &[Distribution]| {
            distributions.iter().enumerate().find_map(|(at, distribution)| {
                let reference = at >> secrets << secrets;
                let value = first_difference(&references[reference], distribution)?;
                Some(([first * per_task + reference, task * per_task + at], value))
            })
        };
        let others = (first + 1..first + tasks_per_public).into_par_iter();
        compare(first, &references)
            .or_else(|| others.find_map_first(|task| compare(task, &enumeration.distributions(task))))
    });
    (!store.is_halted()).then_some(())?;
    Some(found.map(|(numbers, value)| {
        let unmasked = &enumeration.variables[masks..];
        let point = |number: usize| {
            unmasked.iter().enumerate().map(|(at, &variable)| (variable, number >> at & 1 == 1)).collect()
        };
        Sensitivity {
            variable: unmasked[(numbers[0] ^ numbers[1]).trailing_zeros() as usize],
            points: numbers.map(point),
            values: (0..rows.0.len()).map(|row| value >> row & 1 == 1).collect(),
        }
    }))
}

/// Both have the same total, so neither is a proper prefix of the other.
fn first_difference(a: &Distribution, b: &Distribution) -> Option<u32> {
    a.iter().zip(b).find(|(a, b)| a != b).map(|(a, b)| a.0.min(b.0))
}

impl Enumeration<'_> {
    /// They are empty or wrong once the store is halted.
    fn distributions(&self, task: usize) -> Vec<Distribution> {
        if self.store.is_halted() {
            return vec![Vec::new(); 1 << (self.task - self.masks)];
        }
        let block = self.task.min(BLOCK);
        let words = 1 << block.saturating_sub(6);
        let mut values = vec![0u32; 1 << self.task];
        for (number, values) in (task << (self.task - block)..).zip(values.chunks_mut(1 << block)) {
            if self.store.is_halted() {
                break;
            }
            let assign = |variable, word| {
                let position = self.variables.iter().take_while(|&&other| other != variable).count();
                counting_word(position, number * words + word)
            };
            let mut lanes = Lanes::new(words);
            for (position, row) in self.rows.0.iter().enumerate() {
                for (word, values) in
                    lanes.evaluate(self.store, &row.sum, assign).into_iter().zip(values.chunks_mut(64))
                {
                    values
                        .iter_mut()
                        .enumerate()
                        .for_each(|(lane, value)| *value |= (word >> lane & 1) as u32 * (1 << position));
                }
            }
        }
        values.chunks_mut(1 << self.masks).map(|values| self.distribution(values)).collect()
    }

    fn distribution(&self, values: &mut [u32]) -> Distribution {
        if self.rows.0.len() <= self.masks {
            let mut counts = vec![0; 1 << self.rows.0.len()];
            values.iter().for_each(|&value| counts[value as usize] += 1);
            return (0..).zip(counts).filter(|&(_, count)| count > 0).collect();
        }
        values.sort_unstable();
        values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
    }
}
