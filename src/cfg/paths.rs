//! Where the firmware's code can lead, on paths that the run does not take.
//!
//! Instructions are decoded as they are asked for, and each query is a walk over their successors. A computed jump may
//! go to any code of its function that nothing runs into, and a call through a pointer to any function whose address
//! the image holds. So the answers err on the side of more paths, which can only turn `secure` into `unknown`.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::worklist::reachable;
use crate::firmware::Firmware;
use crate::isa::{Constant, Effect, Flow, numbers};

/// The firmware's instructions, decoded as they are asked for.
#[derive(Clone)]
pub(crate) struct DecodedCode {
    pub firmware: Firmware,
    effects: HashMap<u32, Effect>,
    returns: HashMap<u32, bool>,
}

/// The constant or the address that each register holds along one path.
#[derive(Clone, Default)]
pub(crate) struct KnownConstants(pub [Option<u32>; 32]);

impl KnownConstants {
    /// Returns the constant that the instruction makes.
    pub fn apply(&mut self, effect: &Effect) -> Option<u32> {
        let written = if effect.access.is_some() { effect.kills } else { effect.writes };
        let old = numbers(written).next().and_then(|register| self.0[usize::from(register)]);
        let result = match effect.constant {
            Some(Constant::Whole(value)) => Some(value),
            Some(Constant::Sum(register, number)) => {
                self.0[usize::from(register)].map(|value| value.wrapping_add_signed(number))
            }
            Some(Constant::Upper(half)) => old.map(|value| value & 0xffff | half),
            None if effect.access.is_some() || effect.flow != Flow::Next => None,
            // An address with an index added still points into the same object.
            None => numbers(effect.reads).filter_map(|register| self.0[usize::from(register)]).max(),
        };
        numbers(written).for_each(|register| self.0[usize::from(register)] = result);
        result
    }
}

impl DecodedCode {
    pub fn new(firmware: &Firmware) -> Self {
        Self { firmware: firmware.clone(), effects: HashMap::new(), returns: HashMap::new() }
    }

    pub fn effect(&mut self, address: u32) -> Effect {
        *self.effects.entry(address).or_insert_with(|| {
            let effect = self.firmware.effect_alone(address);
            self.firmware.it_block(address).map_or(effect, |(_, condition)| effect.under(condition))
        })
    }

    /// The instructions in a stretch of code, one after another.
    pub fn sweep(&mut self, range: Range<u32>) -> Vec<(u32, Effect)> {
        let (mut address, mut found) = (range.start, Vec::new());
        while address < range.end {
            let effect = self.firmware.is_code(address).then(|| self.effect(address));
            found.extend(effect.map(|effect| (address, effect)));
            address = address.saturating_add(effect.map_or(2, |effect| effect.size));
        }
        found
    }

    /// What can run next without leaving the current call. A call counts as one instruction.
    pub fn successors(&mut self, address: u32) -> Vec<u32> {
        let effect = self.effect(address);
        let next = address.wrapping_add(effect.size);
        let (goes_on, mut targets) = match effect.flow {
            Flow::Next | Flow::Call(None) => (true, Vec::new()),
            Flow::Call(Some(callee)) => (self.may_return(callee), Vec::new()),
            Flow::Halt => {
                let is_entry =
                    |symbol: &crate::firmware::Symbol| symbol.address == next && symbol.is_function;
                (!self.firmware.symbols().iter().any(is_entry), Vec::new())
            }
            Flow::Jump(target) => (false, vec![target]),
            Flow::Unknown if !effect.traps => (false, self.cases(address)),
            Flow::Unknown | Flow::Return => (false, Vec::new()),
        };
        targets.extend(((goes_on || effect.is_conditional) && self.firmware.is_code(next)).then_some(next));
        targets
    }

    /// The code in the function of a computed jump that nothing runs into. The rest follows from there.
    fn cases(&mut self, jump: u32) -> Vec<u32> {
        let Some(function) = self.firmware.symbol_at(jump) else { return Vec::new() };
        let code = self.sweep(function.address..function.address.saturating_add(function.size));
        let cases = code.windows(2).filter(|pair| pair[0].1.flow != Flow::Next && !pair[0].1.is_conditional);
        cases.map(|pair| pair[1].0).collect()
    }

    fn may_return(&mut self, entry: u32) -> bool {
        if let Some(&known) = self.returns.get(&entry) {
            return known;
        }
        self.returns.insert(entry, true);
        let returns = self.reach([entry], &[]).into_iter().any(|address| {
            let effect = self.effect(address);
            let leaves = effect.flow == Flow::Return || effect.is_computed_jump();
            leaves || !self.firmware.is_code(address)
        });
        self.returns.insert(entry, returns);
        returns
    }

    /// All that [`successors`](Self::successors) lead to, up to and including `ends`.
    pub fn reach(&mut self, starts: impl IntoIterator<Item = u32>, ends: &[u32]) -> HashSet<u32> {
        reachable(
            starts,
            |address| if ends.contains(&address) { Vec::new() } else { self.successors(address) },
        )
    }

    /// Whether a path from `starts`, through calls of any kind and not past `ends`, comes to a `wanted` instruction.
    pub fn may_reach(
        &mut self,
        starts: Vec<u32>,
        ends: &[u32],
        mut wanted: impl FnMut(u32, &Effect) -> bool,
    ) -> bool {
        let (mut seen, mut waiting, mut has_pointers) = (HashSet::new(), starts, false);
        while let Some(address) = waiting.pop() {
            if !seen.insert(address) || ends.contains(&address) {
                continue;
            }
            let effect = self.effect(address);
            if wanted(address, &effect) {
                return true;
            }
            waiting.extend(self.successors(address));
            match effect.flow {
                Flow::Call(Some(callee)) => waiting.push(callee),
                Flow::Call(None) | Flow::Unknown if !effect.traps && !has_pointers => {
                    has_pointers = true;
                    waiting.extend(self.pointed_to());
                }
                _ => {}
            }
        }
        false
    }

    /// The labels in code whose address the image holds or computes, except the entry, which a vector table names.
    fn pointed_to(&mut self) -> Vec<u32> {
        let firmware = self.firmware.clone();
        let words = firmware.segments.iter().flat_map(|segment| segment.bytes.windows(4).step_by(2));
        let mut values: HashSet<u32> =
            words.map(|bytes| u32::from_le_bytes(std::array::from_fn(|at| bytes[at])) & !1).collect();
        let mut constants = KnownConstants::default();
        for section in firmware.code_sections() {
            let made = self.sweep(section).into_iter().filter_map(|(_, effect)| constants.apply(&effect));
            values.extend(made.map(|value| value & !1));
        }
        let labels = firmware.symbols().iter().filter(|symbol| symbol.is_code).map(|symbol| symbol.address);
        labels.filter(|address| values.contains(address) && *address != firmware.entry).collect()
    }
}
