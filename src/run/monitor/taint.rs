//! Which labels may have reached each register and word, instruction by instruction.
//!
//! It goes by addresses and register numbers, so it is the same for every simulator. It may name too many labels: a load
//! or a store is credited to each unfinished instruction of its kind. No proof of a probe rests on it.

use std::collections::VecDeque;

use hashbrown::HashMap;

use crate::base::bits::set_bits;
use crate::isa::{Effect, Registers};
use crate::run::driver::Targets;

/// A bit for each secret, and those below.
pub(super) type Taint = u64;

/// A mask or a public.
pub(super) const OTHER_LABEL: Taint = 1 << 63;
/// The value was in a register when a window closed, or comes from such a one.
pub(super) const FROM_WINDOW: Taint = 1 << 62;
/// It was computed outside a window, by an instruction that may belong to one.
pub(super) const HOISTED: Taint = 1 << 61;
/// It was read from the place of a secret before the labels were applied.
pub(super) const UNLABELLED: Taint = 1 << 60;
/// Any label.
pub(super) const LABELS: Taint = !UNLABELLED;
/// Later secrets share the last one's bit.
const SECRETS: usize = 60;

/// All floating-point registers count as one.
pub(super) const FLOATING: Registers = 1 << 34;
type RegisterTaints = [Taint; 35];

pub(super) fn of_secret(number: usize) -> Taint {
    1 << number.min(SECRETS - 1)
}

/// An instruction that has begun and not finished.
#[derive(Clone)]
pub(super) struct Unfinished {
    pub pc: u32,
    pub effect: Effect,
    /// What it adds to its results. `None` is a load that has not read yet.
    pub added: Option<Taint>,
    /// It is the first after a window.
    pub closes: bool,
}

fn union(file: &RegisterTaints, registers: Registers) -> Taint {
    set_bits(registers).fold(0, |taint, register| taint | file[register])
}

impl Unfinished {
    pub fn reads(&self) -> Registers {
        self.effect.reads | if self.effect.is_floating { FLOATING } else { 0 }
    }

    /// Returns the taint of its operands.
    fn apply(&self, file: &mut RegisterTaints, unread: Taint) -> Taint {
        if self.closes {
            file.iter_mut().filter(|taint| **taint & LABELS != 0).for_each(|taint| *taint |= FROM_WINDOW);
        }
        let Effect { writes, kills, is_conditional, is_floating, .. } = self.effect;
        let operands = union(file, self.reads());
        // A transfer's other write is to its address register, which its data does not reach.
        let written = if self.effect.access.is_some() { kills } else { writes };
        let result = operands | self.added.unwrap_or(unread);
        for register in set_bits(written | if is_floating { FLOATING } else { 0 }) {
            let is_replaced = kills >> register & 1 == 1 && !is_conditional;
            file[register] = result | if is_replaced { 0 } else { file[register] };
        }
        operands
    }
}

#[derive(Clone)]
pub(super) struct TaintTracker {
    /// After the finished instructions.
    registers: RegisterTaints,
    /// The oldest first.
    pub unfinished: VecDeque<Unfinished>,
    /// By aligned address, and without zeroes.
    pub memory: HashMap<u32, Taint>,
}

impl TaintTracker {
    pub fn new() -> Self {
        Self { registers: [0; _], unfinished: VecDeque::new(), memory: HashMap::new() }
    }

    /// Adds what another path with the same unfinished instructions may hold. Says whether that is more.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let mut has_grown = false;
        let mut add = |ours: &mut Taint, theirs: Taint| {
            has_grown |= std::mem::replace(ours, *ours | theirs) & theirs != theirs
        };
        self.registers.iter_mut().zip(other.registers).for_each(|(ours, theirs)| add(ours, theirs));
        other.memory.iter().for_each(|(&word, &theirs)| add(self.memory.entry(word).or_default(), theirs));
        for (ours, theirs) in self.unfinished.iter_mut().zip(&other.unfinished) {
            ours.added.iter_mut().for_each(|ours| add(ours, theirs.added.unwrap_or(0)));
        }
        has_grown
    }

    pub fn label_register(&mut self, register: usize, taint: Taint) {
        self.retire(0);
        self.registers[if register < 32 { register } else { FLOATING.ilog2() as usize }] |= taint;
    }

    pub fn retire(&mut self, remaining: usize) {
        for instruction in self.unfinished.drain(..self.unfinished.len().saturating_sub(remaining)) {
            instruction.apply(&mut self.registers, 0);
        }
    }

    /// The registers as the next instruction will find them. `unread` stands for what a load has yet to read.
    fn ahead(&self, unread: Taint) -> RegisterTaints {
        let mut file = self.registers;
        self.unfinished.iter().for_each(|instruction| _ = instruction.apply(&mut file, unread));
        file
    }

    /// The registers that may have any of `taint` for the next instruction.
    pub fn holding(&self, taint: Taint) -> Registers {
        self.ahead(OTHER_LABEL).iter().rev().fold(0, |set, own| set << 1 | Registers::from(own & taint != 0))
    }

    /// All that the core holds or is loading.
    pub fn in_core(&self) -> Taint {
        let added = self.unfinished.iter().filter_map(|instruction| instruction.added);
        self.registers.into_iter().chain(added).fold(0, |all, taint| all | taint)
    }

    /// Of the operands of those unfinished instructions that are `wanted`.
    pub fn operands(&self, wanted: impl Fn(&Unfinished) -> bool) -> Taint {
        let mut file = self.registers;
        let operands =
            self.unfinished.iter().map(|instruction| (wanted(instruction), instruction.apply(&mut file, 0)));
        operands.fold(0, |all, (is_wanted, taint)| if is_wanted { all | taint } else { all })
    }

    /// Returns the taint of what was read, with `more`.
    pub fn load(&mut self, targets: &Targets, more: Taint) -> Taint {
        let words = targets.known.iter().chain(&targets.possible);
        let taint =
            words.filter_map(|address| self.memory.get(&(address & !3))).fold(more, |all, taint| all | taint);
        for instruction in self.unfinished.iter_mut().filter(|instruction| instruction.effect.loads()) {
            *instruction.added.get_or_insert(0) |= taint;
        }
        taint
    }

    /// Returns the taint of what was written.
    pub fn store(&mut self, targets: &Targets, lanes: u32) -> Taint {
        let taint = self.operands(|instruction| instruction.effect.stores()) & !(FROM_WINDOW | HOISTED);
        if let Some(address) = targets.known.filter(|_| lanes == 15 && targets.possible.is_empty()) {
            self.memory.remove(&(address & !3));
        }
        for address in targets.known.iter().chain(&targets.possible).filter(|_| taint != 0) {
            *self.memory.entry(address & !3).or_default() |= taint;
        }
        taint
    }
}
