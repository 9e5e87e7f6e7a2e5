//! Instructions whose time the model of a core only guesses.

use super::Monitor;
use super::taint::LABELS;
use crate::cpu::{LinkedCore, Trace};
use crate::isa::{self, Effect, Unit, numbers};
use crate::run::Gap;
use crate::run::driver::Backend;

impl Monitor {
    pub fn distrust_guessed_timing(&mut self, core: &LinkedCore) {
        self.guessed.clone_from(&core.profile.guessed_timing);
        let mut operands = 0;
        for section in
            self.code.firmware.clone().code_sections().filter(|_| !core.profile.guessed_timing.is_empty())
        {
            let code = self.code.sweep(section);
            let guessed =
                code.iter().filter(|(address, effect)| self.guessed_mnemonic(*address, effect).is_some());
            operands |= guessed.fold(0, |all, (_, effect)| all | effect.reads);
        }
        self.find_registers(core, operands);
    }

    pub(super) fn guessed_mnemonic(&self, address: u32, effect: &Effect) -> Option<String> {
        (!self.guessed.is_empty() && matches!(effect.unit, Some(Unit::Multiplier | Unit::Divider)))
            .then_some(())?;
        let text = self.code.firmware.disassemble_alone(address)?.text;
        self.guessed.iter().find(|name| *name == isa::text::split_name(&text).0).cloned()
    }

    /// Looks at the operands of those that now have them.
    pub(super) fn check_guesses(&mut self, trace: &Trace, backend: &mut impl Backend) {
        while self.guesses.first().is_some_and(|(fence, ..)| trace.has_passed(*fence)) {
            let (_, pc, operands) = self.guesses.remove(0);
            let is_labelled = match backend.is_concrete() {
                true => self.tracker.operands(|instruction| instruction.pc == pc) & LABELS != 0,
                false => numbers(operands).any(|register| self.value(register, backend).is_none()),
            };
            let effect = self.code.effect(pc);
            if let Some(name) = self.guessed_mnemonic(pc, &effect).filter(|_| is_labelled) {
                let reason = format!(
                    "`{name}` has labelled operands, and the model only guesses how its time depends on them"
                );
                self.note(Gap::new(reason), pc);
            }
        }
    }
}
