//! Tells the loop at the end of `main` from one in which a program has given up.
//!
//! Both are a jump to itself, a wait or a breakpoint, and a compiler may even make them one instruction. They differ in
//! what the run left out. So each branch on the way is asked where its other side leads. If that is work on labelled
//! data, which the run has no later chance to do, then the run has not shown what the program does.

use hashbrown::{HashMap, HashSet};

use crate::cfg::{DecodedCode, KnownConstants, reachable};
use crate::isa::{Abi, Effect, FLAGS, Flow, Registers, numbers};

/// Stands for the stack pointer, whose value the code does not show.
const STACK: u32 = 0xfff8_0000;
const STACK_REACH: u32 = 1 << 18;

/// One call that is under way: where it began, and the instruction at which it rests.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    pub entry: u32,
    pub at: u32,
}

/// Whether a stretch of code touches labelled data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    None,
    /// It reads memory at addresses that the code does not show.
    Possible,
    Evident,
}

pub(super) struct ExitAnalysis<'a> {
    pub code: &'a mut DecodedCode,
    /// Each instruction that ran, with the registers that held labelled data there. `None` without a trace.
    pub executed: Option<&'a HashMap<u32, Registers>>,
    /// The aligned words that hold labelled data or were labelled, in order.
    pub labelled: Vec<u32>,
    pub has_labelled_stack: bool,
}

fn is_work(effect: &Effect) -> bool {
    effect.access.is_some() && effect.literal.is_none() || matches!(effect.flow, Flow::Call(_))
}

/// Whether it only keeps the caller's registers on the stack, or takes them back.
fn saves_or_restores(effect: &Effect, abi: &Abi) -> bool {
    let kept = abi.preserved | abi.link | FLAGS;
    let on_stack = effect.access.is_some_and(|access| 1 << access.base == abi.stack);
    on_stack && (effect.flow == Flow::Return || (effect.reads | effect.kills) & !kept == 0)
}

impl ExitAnalysis<'_> {
    fn abi(&self) -> &'static Abi {
        self.code.firmware.architecture.abi()
    }

    /// Without a trace: some calls by which `entry` leads to `standstill`.
    pub fn find_calls(
        &mut self,
        entry: u32,
        standstill: u32,
        seen: &mut HashSet<u32>,
    ) -> Option<Vec<Activation>> {
        seen.insert(entry).then_some(())?;
        let mut body = Vec::from_iter(self.code.reach([entry], &[standstill]));
        if body.contains(&standstill) {
            return Some(vec![Activation { entry, at: standstill }]);
        }
        body.sort_unstable();
        body.into_iter().find_map(|at| {
            let Flow::Call(Some(callee)) = self.code.effect(at).flow else { return None };
            Some([vec![Activation { entry, at }], self.find_calls(callee, standstill, seen)?].concat())
        })
    }

    /// An instruction that would do more than idle or return, if the core went on after the last of `calls`.
    pub fn work_after(&mut self, calls: &[Activation]) -> Option<u32> {
        let (abi, mut seen) = (self.abi(), HashSet::new());
        for call in calls.iter().rev() {
            let starts = self.code.successors(call.at).into_iter();
            let mut waiting: Vec<_> = starts.map(|start| (start, abi.stack | abi.link, true)).collect();
            let mut returns = false;
            while let Some((address, harmless, is_own)) = waiting.pop() {
                let effect = self.code.effect(address);
                if !seen.insert((address, is_own)) || effect.traps || effect.flow == Flow::Halt && !is_own {
                    continue;
                }
                let frames = abi.stack | abi.frame;
                let moves_frame =
                    effect.access.is_none() && (effect.reads | effect.writes) & !(frames | FLAGS) == 0;
                let is_idle = match effect.flow {
                    Flow::Call(None) | Flow::Unknown => false,
                    _ if effect.access.is_some() => {
                        effect.literal.is_some() || saves_or_restores(&effect, abi)
                    }
                    _ => moves_frame || effect.reads & !harmless == 0,
                };
                if !is_idle {
                    return Some(address);
                }
                returns |= is_own && effect.flow == Flow::Return;
                if let Flow::Call(Some(callee)) = effect.flow {
                    waiting.push((callee, harmless, false));
                }
                let harmless = harmless | effect.kills;
                waiting
                    .extend(self.code.successors(address).into_iter().map(|next| (next, harmless, is_own)));
            }
            if !returns {
                break;
            }
        }
        None
    }

    /// The start of code that the run gave up on its way to the last of `calls`, of which the first is `main`.
    pub fn abandoned_work(&mut self, calls: &[Activation]) -> Option<u32> {
        calls.iter().enumerate().find_map(|(depth, &call)| {
            let body = self.walk(call);
            let mut addresses = Vec::from_iter(body.keys().copied());
            addresses.sort_unstable();
            // If it can return instead, the rest of its caller is left out.
            let exit = addresses.iter().find(|&&address| self.code.effect(address).flow == Flow::Return);
            if let Some(&exit) =
                exit.filter(|_| depth > 0).or((!body.contains_key(&call.at)).then_some(&call.entry))
            {
                return Some(exit);
            }
            let leading = self.leading_to([call.at], &addresses);
            addresses.retain(|&branch| branch != call.at && self.ran(branch) != Some(false));
            addresses.into_iter().find_map(|branch| {
                let sides = self.code.successors(branch);
                let taken =
                    sides.iter().filter(|&side| leading.contains(side) && self.ran(*side) != Some(false));
                let pairs = taken.flat_map(|&taken| sides.iter().map(move |&other| [taken, other]));
                let pairs: Vec<[u32; 2]> = pairs.filter(|[taken, other]| taken != other).collect();
                let mut pairs = pairs.into_iter();
                Some(
                    pairs.find(|&sides| self.gives_up([branch, call.at], sides, &leading, &body[&branch]))?
                        [1],
                )
            })
        })
    }

    fn ran(&self, address: u32) -> Option<bool> {
        self.executed.map(|executed| executed.contains_key(&address))
    }

    /// The code of a call up to where it rests, with the constants on one path to each instruction.
    fn walk(&mut self, call: Activation) -> HashMap<u32, KnownConstants> {
        let mut constants = KnownConstants::default();
        constants.0[self.abi().stack.ilog2() as usize] = Some(STACK);
        constants.0[3] = self.code.firmware.c_symbol("__global_pointer$").map(|symbol| symbol.address);
        let (mut body, mut waiting) = (HashMap::new(), vec![(call.entry, constants)]);
        while let Some((address, mut constants)) = waiting.pop() {
            if body.try_insert(address, constants.clone()).is_ok() && address != call.at {
                let effect = self.code.effect(address);
                self.advance(&mut constants, &effect);
                waiting
                    .extend(self.code.successors(address).into_iter().map(|next| (next, constants.clone())));
            }
        }
        body
    }

    fn advance(&self, constants: &mut KnownConstants, effect: &Effect) {
        let pointer = address_of(effect, constants).and_then(|address| self.code.firmware.word(address));
        constants.apply(effect);
        if let (Some(register), Some(_)) = (numbers(effect.kills).next(), pointer) {
            constants.0[usize::from(register)] = pointer;
        }
        if let Flow::Call(_) = effect.flow {
            numbers(!self.abi().preserved & 0xffff_ffff)
                .for_each(|register| constants.0[usize::from(register)] = None);
        }
    }

    fn leading_to(&mut self, goals: impl IntoIterator<Item = u32>, body: &[u32]) -> HashSet<u32> {
        let mut predecessors: HashMap<u32, Vec<u32>> = HashMap::new();
        for &address in body {
            self.code
                .successors(address)
                .into_iter()
                .for_each(|next| predecessors.entry(next).or_default().push(address));
        }
        reachable(goals, |address| predecessors.remove(&address).unwrap_or_default())
    }

    /// Whether the run gave up labelled work when the branch went to `taken`. `leading` is the code that can come to `rest`.
    fn gives_up(
        &mut self,
        [branch, rest]: [u32; 2],
        [taken, other]: [u32; 2],
        leading: &HashSet<u32>,
        constants: &KnownConstants,
    ) -> bool {
        let [after_taken, after_other] = [taken, other].map(|side| self.code.reach([side], &[branch, rest]));
        let ends_elsewhere = after_other.iter().any(|address| !leading.contains(address));
        let registers = self.executed.and_then(|executed| executed.get(&branch)).copied().unwrap_or(0);
        let is_repetition = after_other.contains(&branch) && self.ran(other) != Some(false);
        if after_other.contains(&branch) && after_taken.contains(&branch) {
            return false;
        } else if is_repetition {
            // It left a loop. With a second way out, that was the proper one only if the program's work went on.
            if !ends_elsewhere || self.exposure(taken, &after_taken, constants, registers) != Exposure::None {
                return false;
            }
        } else if self.ran(other) == Some(true) {
            return false;
        }
        if leading.contains(&other) && self.rejoins(other, &after_taken, [branch, rest], leading) {
            return false;
        }
        let skipped = after_other.difference(&after_taken).copied().collect();
        let least = if ends_elsewhere { Exposure::Possible } else { Exposure::Evident };
        self.exposure(other, &skipped, constants, registers) >= least
    }

    /// Whether the branch is an ordinary `if`: each path from `other` meets the run where work still follows.
    ///
    /// One such path is not enough. A later test may share the error handler that the run went to.
    fn rejoins(
        &mut self,
        other: u32,
        after_taken: &HashSet<u32>,
        [branch, rest]: [u32; 2],
        leading: &HashSet<u32>,
    ) -> bool {
        let taken: Vec<u32> = after_taken.iter().copied().filter(|&address| address != rest).collect();
        let work: Vec<u32> =
            taken.iter().copied().filter(|&address| is_work(&self.code.effect(address))).collect();
        let joins = self.leading_to(work, &taken);
        let ends: Vec<u32> = joins.iter().copied().chain([branch, rest]).collect();
        let apart = self.code.reach([other], &ends);
        let is_own_end = |address: &u32| *address == rest || !leading.contains(address);
        !apart.is_disjoint(&joins) && !apart.difference(&joins).any(is_own_end)
    }

    /// Of `region` from `start` on, with all that it calls. `registers` hold labelled data at the start.
    fn exposure(
        &mut self,
        start: u32,
        region: &HashSet<u32>,
        constants: &KnownConstants,
        registers: Registers,
    ) -> Exposure {
        let (abi, mut exposure) = (self.abi(), Exposure::None);
        // A callee is looked at anew for each call, which may pass it other pointers.
        let (mut seen, mut waiting) =
            (HashSet::new(), vec![(start, None, constants.clone(), registers & !FLAGS)]);
        while let Some((address, caller, mut constants, registers)) = waiting.pop() {
            let effect = self.code.effect(address);
            if caller.is_none() && !region.contains(&address)
                || effect.traps
                || !seen.insert((address, caller))
            {
                continue;
            }
            if !saves_or_restores(&effect, abi) {
                let is_labelled = address_of(&effect, &constants).map(|address| self.is_labelled(address));
                if effect.reads & registers != 0 || is_labelled == Some(true) {
                    return Exposure::Evident;
                }
                let is_opaque = effect.loads() && effect.literal.is_none() && is_labelled.is_none();
                if is_opaque || matches!(effect.flow, Flow::Call(None) | Flow::Unknown) {
                    exposure = Exposure::Possible;
                }
            }
            if let Flow::Call(Some(callee)) = effect.flow {
                let mut passed = constants.clone();
                passed.0[abi.stack.ilog2() as usize] = None;
                waiting.push((callee, Some(address), passed, registers));
            }
            self.advance(&mut constants, &effect);
            let registers = registers & !if effect.is_conditional { 0 } else { effect.kills };
            let next = self.code.successors(address).into_iter();
            waiting.extend(next.map(|next| (next, caller, constants.clone(), registers)));
        }
        exposure
    }

    /// Whether the object at `address` has labelled data anywhere.
    fn is_labelled(&self, address: u32) -> bool {
        if address.abs_diff(STACK) < STACK_REACH {
            return self.has_labelled_stack;
        }
        let symbol = self.code.firmware.symbol_at(address);
        let (first, size) = symbol.map_or((address, 1), |symbol| (symbol.address, symbol.size));
        let next = self.labelled.get(self.labelled.partition_point(|&word| word < first & !3));
        next.is_some_and(|&word| word < first.saturating_add(size))
    }
}

/// Of a load that is not from the constants beside the code.
fn address_of(effect: &Effect, constants: &KnownConstants) -> Option<u32> {
    let access = effect.access.filter(|_| effect.loads() && effect.literal.is_none())?;
    // Either of two registers may be the index.
    let base = numbers(effect.reads).filter_map(|register| constants.0[usize::from(register)]).max()?;
    Some(base.wrapping_add_signed(access.offset))
}
