//! Whether the place where a run came to rest is the end of its program.

use hashbrown::HashSet;

use super::idle::{Activation, ExitAnalysis};
use super::motion::SourceOrigin;
use super::taint::LABELS;
use super::{Monitor, computes, taint_of};
use crate::isa::Standstill;
use crate::run::Gap;
use crate::run::calls::Calls;
use crate::run::driver::{Backend, Finish};

/// The semihosting operations `SYS_EXIT` and `SYS_EXIT_EXTENDED`.
const EXITS: [u32; 2] = [0x18, 0x20];

const NAME_THE_END: &str = "If the program is meant to end here, name this place as `stop`. If it waits for set-up \
    that the run skips, or for a device, give the values with [[fixed]].";

impl Monitor {
    /// Says why `finish` at `pc` is the end of the program, or why it is not. `in_function` is one of `within`.
    pub fn classify_end(
        &mut self,
        finish: Finish,
        pc: u32,
        in_function: bool,
        calls: &Calls,
        backend: &mut impl Backend,
    ) -> std::result::Result<String, Gap> {
        let standstill = match finish {
            Finish::Stopped => {
                let Some(address) = self.sunk_behind(pc) else { return Ok("it came to `stop`".into()) };
                let reason =
                    format!("the compiler may have moved a part of the window past `stop`, to {address:#x}");
                return Err(Gap::new(reason).with_remedy(super::USE_WITHIN));
            }
            Finish::Returned => {
                return Ok(self
                    .call
                    .as_ref()
                    .map_or("the entry returned".into(), |call| format!("`{call}` returned")));
            }
            Finish::Standstill(standstill) => standstill,
        };
        let gap = |why: String| {
            Err(Gap::new(format!("the core rests in {standstill}, {why}")).with_remedy(NAME_THE_END))
        };
        if let Some(call) = self.call.as_ref().filter(|_| self.executed.is_none()) {
            return gap(format!("and `{call}` has not returned"));
        }
        if in_function {
            return gap("and the function of `within` has not returned".into());
        }
        if standstill == Standstill::Semihosting {
            let exits = self
                .value(self.first_argument(), backend)
                .is_some_and(|operation| EXITS.contains(&operation));
            return if exits {
                Ok("the program asked to exit".into())
            } else {
                gap("which does not ask to exit".into())
            };
        }
        let mut labelled: Vec<u32> = self
            .tracker
            .memory
            .iter()
            .filter(|(_, taint)| *taint & LABELS != 0)
            .map(|(word, _)| *word)
            .collect();
        labelled.extend(
            self.places.words().filter(|&(_, label)| taint_of(&self.places, label) != 0).map(|it| it.0),
        );
        labelled.sort_unstable();
        let mut analysis = ExitAnalysis {
            code: &mut self.code,
            executed: self.executed.as_ref().filter(|_| self.is_exact),
            labelled,
            has_labelled_stack: self.has_labelled_stack,
        };
        let main = self.main.filter(|_| self.main_depth.is_some() && !self.has_left_main);
        let (activations, is_after_main) = if self.is_exact {
            let depth = self.main_depth.filter(|_| main.is_some()).unwrap_or(1).min(calls.depth());
            let frames = &calls.0[depth..];
            let entries =
                [main.unwrap_or(self.target)].into_iter().chain(frames.iter().map(|frame| frame.entry));
            let places = frames.iter().map(|frame| frame.site).chain([pc]);
            (
                Some(entries.zip(places).map(|(entry, at)| Activation { entry, at }).collect()),
                self.has_left_main,
            )
        } else {
            match main.and_then(|main| analysis.find_calls(main, pc, &mut HashSet::new())) {
                Some(activations) => (Some(activations), false),
                None => (analysis.find_calls(self.target, pc, &mut HashSet::new()), main.is_some()),
            }
        };
        let Some(activations): Option<Vec<Activation>> = activations else {
            return gap("to which no call of the program leads".into());
        };
        if let Some(address) = analysis.work_after(&activations).filter(|_| standstill != Standstill::Loop) {
            return gap(format!("and the code at {address:#x} would follow it"));
        }
        match (!is_after_main).then(|| analysis.abandoned_work(&activations)).flatten() {
            Some(address) => gap(format!("and has left out the code at {address:#x}")),
            None => Ok(format!("the program ends in {standstill}")),
        }
    }

    /// An instruction behind a `stop` that may be a part of the window which the compiler has put off.
    fn sunk_behind(&mut self, stop: u32) -> Option<u32> {
        let (mut seen, mut waiting) = (HashSet::new(), vec![(stop, self.at_stop)]);
        while let Some((address, carried)) = waiting.pop() {
            if carried == 0 || !seen.insert((address, carried)) {
                continue;
            }
            let effect = self.code.effect(address);
            let handles = effect.reads & carried != 0;
            if handles
                && computes(&effect)
                && self.motion.origin(&self.code.firmware, address) != SourceOrigin::Outside
            {
                return Some(address);
            }
            let carried = if handles && effect.access.is_none() {
                carried | effect.kills
            } else {
                carried & !effect.kills
            };
            waiting.extend(self.code.successors(address).into_iter().map(|next| (next, carried)));
        }
        None
    }
}
