//! The calls that are under way, from the instruction trace.

use crate::firmware::Firmware;
use crate::isa::{Effect, Flow};

#[derive(Clone, Copy)]
pub(super) struct OpenCall {
    /// The call instruction, where it led, and where it returns to.
    pub site: u32,
    pub entry: u32,
    pub returns_to: u32,
}

/// The outermost first.
#[derive(Clone, Default)]
pub(super) struct Calls(pub Vec<OpenCall>);

impl Calls {
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The instruction at `pc` begins, after the one at `from`, which has `effect`.
    ///
    /// In a recursion a branch may lead to a return address too, so the address alone does not show a return.
    pub fn follow(&mut self, firmware: &Firmware, effect: &Effect, from: u32, pc: u32) {
        let function = |address| firmware.symbol_at(address).map(|symbol| symbol.address);
        let returns_to = from.wrapping_add(effect.size);
        match effect.flow {
            // An IT block may have skipped the call, but one that never returns may also stand just before its callee.
            Flow::Call(_)
                if pc != returns_to
                    || firmware.symbol_at(pc).is_some_and(|it| it.is_function && it.address == pc) =>
            {
                self.0.push(OpenCall { site: from, entry: pc, returns_to });
            }
            // Hand-written code may use a call as a far jump, which leaves a frame that no return takes away.
            flow if flow == Flow::Return || effect.may_return => {
                let frame = self.0.iter().rposition(|frame| frame.returns_to == pc);
                self.0.truncate(frame.unwrap_or(self.0.len()));
            }
            _ if effect.is_computed_jump() => {
                self.0.pop_if(|frame| {
                    frame.returns_to == pc && function(from).is_none_or(|it| Some(it) != function(pc))
                });
            }
            _ => {}
        }
    }
}
