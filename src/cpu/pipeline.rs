//! Tests that a core's trace ports tell the truth about its pipeline.
//!
//! A netlist with one more stage than its profile knows of still has all the named nets. Its windows would close before
//! their last writes.

use super::registers::{CYCLES, find_register, marked_bus};
use super::{Fence, LinkedCore, Trace};
use crate::sim::{Program, Simulator, Stability};

/// A register with no special job in either architecture.
const TESTED_REGISTER: usize = 6;

/// Instructions, each with whether the tested register holds the word at `from` after it.
fn test_code(core: &LinkedCore, from: u32) -> Vec<(u32, bool)> {
    let code = core.sequences().register_writes(TESTED_REGISTER, from);
    let writes = [
        (code.load, true),
        (code.clear, false),
        (code.copy, true),
        (code.clear, false),
        (code.load, true),
        (code.nop, true),
        (code.jump_to_itself, true),
    ];
    code.set_up.into_iter().map(|word| (word, false)).chain(writes).collect()
}

/// Runs a few writes of one register. Each instruction must be reported in order and before its write, and the write
/// must be visible once it is said to have finished.
pub(super) fn agrees_with_trace(core: &LinkedCore) -> bool {
    test(core) == Some(true)
}

fn test(core: &LinkedCore) -> Option<bool> {
    let start = core.sequences().scratch_top();
    let register = find_register(core, TESTED_REGISTER).ok()?;
    let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
    let mut code = Vec::new();
    let (mut bus, marks) = marked_bus(core, &mut sim, 0, |marked| {
        code = test_code(core, marked);
        code.iter().flat_map(|(word, _)| word.to_le_bytes()).collect()
    });
    let (mut trace, mut fences) = (Trace::new(core, 1), Vec::<Fence>::new());
    bus.reset(&mut sim);
    for _ in 0..2 * CYCLES {
        let requests = bus.requests(&mut sim).ok()?;
        let begins = trace.step(&mut sim, &requests).ok()?.surely.is_some();
        if begins && fences.len() < code.len() && (!fences.is_empty() || trace.pc == start) {
            (trace.pc == start + 4 * fences.len() as u32).then_some(())?;
            fences.push(trace.fence());
        }
        let holds = register
            .iter()
            .zip(&marks)
            .all(|(bit, &mark)| sim.content(bit.flop).inverted_if(bit.inverted) == mark);
        // The latest fence that has drained stands just before the oldest unfinished instruction.
        if let Some(finished @ 1..) = fences.iter().rposition(|&fence| trace.has_drained(fence)) {
            let possible =
                &code[finished - 1..fences.len() - usize::from(begins).min(fences.len() - finished)];
            let is_settled = trace.pipeline.unfinished == usize::from(begins);
            let possible = if is_settled { &possible[possible.len() - 1..] } else { possible };
            possible.iter().any(|&(_, expected)| expected == holds).then_some(())?;
            if finished + 1 == code.len() {
                return Some(true);
            }
        }
        bus.serve(&mut sim, &requests).ok()?;
        bus.tick(&mut sim);
    }
    None
}
