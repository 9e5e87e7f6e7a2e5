//! Orders a program's cells so that a group of gates reads few others, and long chains take few steps.

use super::blocks::LANES;
use super::compile::{Operation, Pin};
use super::lists::Lists;
use super::logic::Opcode;

/// A cell with this many readers steers a word.
const CONTROL_FANOUT: u32 = 8;
const SHORTEST_CHAIN: usize = 6;

/// Cells that need only earlier levels, and ANDs that also need the one before them.
#[derive(Default)]
struct ScheduleLevel {
    cells: Vec<u32>,
    chains: Vec<u32>,
}

struct Leveller<'a> {
    operations: &'a [Operation],
    readers: &'a Lists<u32>,
    /// How many inputs of each cell are in no level yet.
    open_inputs: Vec<u8>,
    placed: Vec<bool>,
    /// How many ANDs in a row can follow each cell.
    chain_lengths: Vec<u32>,
    word_of: Vec<Option<u32>>,
    /// For each word, how many of its gates are not ready, and those that wait for them.
    missing: Vec<usize>,
    waiting: Vec<Vec<u32>>,
}

impl<'a> Leveller<'a> {
    fn new(operations: &'a [Operation], readers: &'a Lists<u32>, words: &[Vec<u32>]) -> Self {
        let (mut word_of, mut missing) = (vec![None; operations.len()], vec![0; words.len()]);
        for (word, cells) in (0..).zip(words) {
            for &cell in cells.iter().filter(|&&cell| operations[cell as usize].kind != Opcode::Source) {
                missing[word as usize] += usize::from(*word_of[cell as usize].get_or_insert(word) == word);
            }
        }
        let mut chain_lengths = vec![0; operations.len()];
        for (cell, operation) in operations.iter().enumerate().rev() {
            if operation.kind == Opcode::And && word_of[cell].is_none() {
                for pin in &operation.inputs[..2] {
                    chain_lengths[pin.cell()] = chain_lengths[pin.cell()].max(chain_lengths[cell] + 1);
                }
            }
        }
        Self {
            operations,
            readers,
            open_inputs: operations.iter().map(|operation| operation.kind.arity() as u8).collect(),
            placed: vec![false; operations.len()],
            chain_lengths,
            word_of,
            missing,
            waiting: vec![Vec::new(); words.len()],
        }
    }

    /// The sources come first.
    fn levels(mut self) -> Vec<ScheduleLevel> {
        let sources = (0..).zip(&self.open_inputs).filter(|(_, open)| **open == 0).map(|(cell, _)| cell);
        let mut level = ScheduleLevel { cells: sources.collect(), chains: Vec::new() };
        level.cells.iter().for_each(|&cell| self.placed[cell as usize] = true);
        let (mut levels, mut first_unplaced) = (Vec::new(), 0);
        while !(level.cells.is_empty() && level.chains.is_empty()) {
            let mut ready = self.release(&level);
            if ready.is_empty() {
                // A word feeds itself. The first cell that is left has all its inputs, so it is waiting.
                first_unplaced += self.placed[first_unplaced..].iter().take_while(|&&placed| placed).count();
                if let Some(&Some(word)) = self.word_of.get(first_unplaced) {
                    ready.append(&mut self.waiting[word as usize]);
                }
            }
            levels.push(std::mem::replace(&mut level, self.place(ready)));
        }
        levels
    }

    /// The gates that `level` makes ready. A word's gates wait for each other: otherwise everything behind an
    /// adder would be spread over the levels of its carries.
    fn release(&mut self, level: &ScheduleLevel) -> Vec<u32> {
        let mut ready = Vec::new();
        for &reader in
            level.cells.iter().chain(&level.chains).flat_map(|&cell| self.readers.get(cell as usize))
        {
            self.open_inputs[reader as usize] -= 1;
            match self.word_of[reader as usize].map(|word| word as usize) {
                _ if self.open_inputs[reader as usize] > 0 || self.placed[reader as usize] => {}
                None => ready.push(reader),
                Some(word) => {
                    self.waiting[word].push(reader);
                    self.missing[word] -= 1;
                    if self.missing[word] == 0 {
                        ready.append(&mut self.waiting[word]);
                    }
                }
            }
        }
        ready
    }

    fn place(&mut self, ready: Vec<u32>) -> ScheduleLevel {
        let mut level = ScheduleLevel::default();
        for head in ready {
            let start = level.chains.len();
            level.chains.extend(std::iter::successors(Some(head), |&tail| self.link(tail)));
            if level.chains.len() - start < SHORTEST_CHAIN {
                level.chains.truncate(start);
                level.cells.push(head);
            }
        }
        level.cells.iter().chain(&level.chains).for_each(|&cell| self.placed[cell as usize] = true);
        level
    }

    /// An AND that needs nothing more than `tail`.
    fn link(&self, tail: u32) -> Option<u32> {
        let readers =
            if self.chain_lengths[tail as usize] > 0 { self.readers.get(tail as usize) } else { &[] };
        let can_follow = |&reader: &usize| {
            self.operations[reader].kind == Opcode::And
                && self.word_of[reader].is_none()
                && self.open_inputs[reader] == 1
        };
        let followers = readers.iter().map(|&reader| reader as usize).filter(can_follow);
        followers.max_by_key(|&reader| self.chain_lengths[reader]).map(|reader| reader as u32)
    }
}

/// Renumbers the cells level by level, in `pins` too. Returns them, and where each group begins and the last
/// ends. Within a level, gates come together that share a control input and read neighbouring cells.
pub(super) fn schedule<'a>(
    operations: &[Operation],
    mut words: Vec<Vec<u32>>,
    pins: impl Iterator<Item = &'a mut Pin>,
) -> (Vec<Operation>, Vec<u32>) {
    for cells in &mut words {
        cells.sort_unstable();
        cells.dedup();
    }
    let wires = (0..).zip(operations).flat_map(|(reader, operation)| {
        operation.inputs[..operation.kind.arity()].iter().map(move |pin| (pin.cell() as u32, reader))
    });
    let readers = Lists::new(operations.len(), &wires.collect::<Vec<_>>());
    let fanout = |pin: Pin| readers.get(pin.cell()).len() as u32;
    let (mut numbers, mut order) = (vec![0u32; operations.len()], Vec::with_capacity(operations.len()));
    let mut group_starts = Vec::new();
    for level in Leveller::new(operations, &readers, &words).levels() {
        let key = |old: u32| {
            let Operation { inputs: [a, b, c], kind } = operations[old as usize];
            let (control, data) = match kind {
                Opcode::Source => return (None, 0, old),
                Opcode::Mux => (a, numbers[b.cell()].max(numbers[c.cell()])),
                _ if fanout(a) > fanout(b) => (a, numbers[b.cell()]),
                _ => (b, numbers[a.cell()]),
            };
            ((fanout(control) >= CONTROL_FANOUT).then(|| numbers[control.cell()]), data, old)
        };
        let mut keys: Vec<_> = level.cells.into_iter().map(key).collect();
        keys.sort_unstable();
        let first = order.len() as u32;
        for old in level.chains.into_iter().chain(keys.into_iter().map(|(.., old)| old)) {
            numbers[old as usize] = order.len() as u32;
            order.push(operations[old as usize]);
        }
        group_starts.extend((first..order.len() as u32).step_by(LANES));
    }
    assert_eq!(order.len(), operations.len(), "every gate has a level");
    group_starts.push(order.len() as u32);
    let inputs = order.iter_mut().flat_map(|operation| &mut operation.inputs);
    let renumber = |pin: &mut Pin| *pin = Pin(numbers[pin.cell()] * 2 + pin.inversion());
    inputs.for_each(renumber);
    pins.for_each(renumber);
    (order, group_starts)
}
