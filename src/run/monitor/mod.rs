//! Watches a run of firmware for all that its [`Coverage`] must say.
//!
//! It follows the instruction trace and the addresses on the bus, and so serves every simulator alike. It can only add
//! gaps and checked cycles, which means that it can turn `secure` into `unknown` and never the reverse.
//!
//! | File | Asks |
//! | --- | --- |
//! | `taint` | Which labels may each register and word hold? |
//! | `usage` | Does the program read the labelled bits, or something that has replaced them? |
//! | `motion` | Has the compiler moved code out of a window? |
//! | `end`, `idle` | Is the place where the run ends the end of the program? |
//! | `paths` | What is known where two paths meet? |
//! | `guess` | Does labelled data reach an instruction whose time the core's model only guesses? |

mod end;
mod guess;
mod idle;
mod motion;
mod paths;
mod taint;
mod usage;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::calls::Calls;
use super::driver::{Backend, Targets};
use super::layout::Layout;
use super::places::{Granule, Places};
use super::window::{Points, Window, WindowState};
use super::{Checked, Coverage, Doubt, Gap, RunEnd};
use crate::base::error::Result;
use crate::cfg::DecodedCode;
use crate::cpu::{self, Fence, LinkedCore, RegisterBit, Trace, TraceStep};
use crate::isa::{self, Constant, Effect, Flow, Registers, Standstill, numbers};
use crate::policy::{self, LabelRole};
use motion::{CodeMotion, SourceOrigin};
use taint::{
    FLOATING, FROM_WINDOW, HOISTED, LABELS, OTHER_LABEL, Taint, TaintTracker, UNLABELLED, Unfinished,
};
use usage::PlaceUses;

const USE_WITHIN: &str = "A compiler moves arithmetic past a mark or a line. Put the window's code in a function, and use `within`.";

/// Where the run is.
pub(super) struct RunPoint<'a> {
    pub cycle: u64,
    pub trace: &'a Trace,
    pub calls: &'a Calls,
    /// The policy asks for the latest instruction to be checked.
    pub in_window: bool,
}

#[derive(Clone)]
pub(super) struct Monitor {
    code: DecodedCode,
    places: Arc<Places>,
    uses: PlaceUses,
    tracker: TaintTracker,
    motion: CodeMotion,
    /// The policy's `call`, and the address at which the run begins.
    call: Option<String>,
    target: u32,
    main: Option<u32>,
    stack: Range<u32>,
    /// What the ELF and the run's own stack and buffers take up, and the instructions that reached a device.
    ram: Vec<Range<u32>>,
    pub device_accesses: HashSet<u32>,
    is_exact: bool,
    /// The address of a load names its lowest byte, and not just its word.
    has_byte_addresses: bool,
    /// The flip-flops of the registers whose values are asked for.
    registers: HashMap<u8, Vec<RegisterBit>>,
    /// The mnemonics whose time is a guess, and such instructions that do not have their operands yet.
    guessed: Vec<String>,
    guesses: Vec<(Fence, u32, Registers)>,
    cycle: u64,
    /// The policy names its `start`, and so says that what comes before does not count.
    has_own_start: bool,
    has_started: bool,
    has_read_early: bool,
    /// The addresses of `stop`, and the labelled registers of an open window there.
    stops: Vec<u32>,
    at_stop: Registers,
    /// The addresses at which a store has an effect that the core's model lacks.
    unmodelled: Vec<[u32; 2]>,
    /// The depth of the call of `main`, once that was made, and whether it has returned.
    main_depth: Option<usize>,
    has_left_main: bool,
    /// Kept only where the program may end in a loop.
    executed: Option<HashMap<u32, Registers>>,
    has_labelled_stack: bool,
    was_in_window: bool,
    is_checked: bool,
    checked_cycles: u64,
    /// The labels that were in the core in a checked cycle.
    checked: Taint,
    doubtful: Vec<Range<u64>>,
    gaps: Vec<Gap>,
}

fn taint_of(places: &Places, label: usize) -> Taint {
    match places.labels[label].0.role {
        LabelRole::Secret => taint::of_secret(label),
        LabelRole::Mask | LabelRole::Public => OTHER_LABEL,
        LabelRole::Fixed => 0,
    }
}

/// It makes a new value of its operands.
fn computes(effect: &Effect) -> bool {
    effect.flow == Flow::Next && !effect.stores() && !matches!(effect.constant, Some(Constant::Sum(_, 0)))
}

impl Monitor {
    pub fn new(
        core: &LinkedCore,
        layout: &Layout,
        run: &policy::FirmwareSection,
        places: &Arc<Places>,
        target: u32,
    ) -> Result<Self> {
        let firmware = layout.firmware;
        let main = firmware.c_symbol("main").filter(|main| main.is_code).map(|main| main.address);
        let mut monitor = Self {
            code: DecodedCode::new(firmware),
            places: places.clone(),
            uses: PlaceUses::new(places),
            tracker: TaintTracker::new(),
            motion: CodeMotion::new(layout, run)?,
            call: run.call.as_ref().map(|call| call.to_string()),
            target,
            main,
            stack: layout.stack.clone(),
            ram: layout.memory().collect(),
            device_accesses: HashSet::new(),
            is_exact: core.has_trace,
            has_byte_addresses: core.has_byte_addresses(),
            registers: HashMap::new(),
            guessed: Vec::new(),
            guesses: Vec::new(),
            cycle: 0,
            has_own_start: run.start.is_some(),
            has_started: false,
            has_read_early: false,
            stops: Points::new(layout, &run.stop)?.addresses(),
            at_stop: 0,
            unmodelled: core.profile.unmodelled_stores.clone(),
            main_depth: None,
            has_left_main: false,
            executed: (run.call.is_none() || main == Some(target)).then(HashMap::new),
            has_labelled_stack: false,
            was_in_window: false,
            is_checked: false,
            checked_cycles: 0,
            checked: if core.has_trace { 0 } else { Taint::MAX },
            doubtful: Vec::new(),
            gaps: Vec::new(),
        };
        let standstill =
            |at| firmware.architecture.control(at, |at| firmware.word(at).unwrap_or(0)).standstill;
        let mut addresses = firmware.code_sections().flat_map(|section| section.step_by(2));
        if monitor.executed.is_some() && addresses.any(|at| standstill(at) == Some(Standstill::Semihosting)) {
            monitor.find_registers(core, 1 << monitor.first_argument());
        }
        Ok(monitor)
    }

    fn first_argument(&self) -> u8 {
        self.code.firmware.architecture.abi().arguments.trailing_zeros() as u8
    }

    /// One that is not found has no known value.
    fn find_registers(&mut self, core: &LinkedCore, registers: Registers) {
        let wanted: Vec<usize> = numbers(registers).map(usize::from).collect();
        let found = cpu::find_registers(core, &wanted);
        self.registers.extend(numbers(registers).zip(found.unwrap_or_default()));
    }

    fn value(&self, register: u8, backend: &mut impl Backend) -> Option<u32> {
        backend.register(self.registers.get(&register)?)
    }

    pub fn label_registers(&mut self) {
        self.has_started = true;
        for &(register, label) in &self.places.registers {
            self.uses.relabel(register);
            self.tracker.label_register(register, taint_of(&self.places, label));
            if !self.is_exact {
                self.uses.read(Granule::Register(register), true, self.cycle);
            }
        }
    }

    pub fn label_memory(&mut self) {
        self.uses.is_labelled = true;
        for (word, label) in self.places.words() {
            let taint = self.tracker.memory.entry(word).or_default();
            *taint = *taint & LABELS | taint_of(&self.places, label);
        }
        self.tracker.memory.retain(|_, taint| *taint != 0);
    }

    /// Says whether the instruction that begins, if one does, may belong to a window that it is not in.
    pub fn follow(
        &mut self,
        moment: &RunPoint,
        step: Option<&TraceStep>,
        backend: &mut impl Backend,
    ) -> bool {
        self.cycle = moment.cycle;
        let begun = step.and_then(|step| step.perhaps.clone());
        let is_watching = self.has_started && !moment.in_window && self.motion.is_possible();
        if !self.is_exact {
            self.main_depth = self
                .main_depth
                .or(begun.as_ref().zip(self.main).and_then(|(it, main)| it.contains(&main).then_some(0)));
            let mut origins = begun.into_iter().flatten().step_by(2).filter(|_| is_watching);
            return origins.any(|at| {
                matches!(
                    self.motion.origin(&self.code.firmware, at),
                    SourceOrigin::Inside | SourceOrigin::Undescribed
                )
            });
        }
        let is_doubtful = begun.is_some_and(|begun| self.begin(moment, *begun.start(), is_watching));
        self.check_guesses(moment.trace, backend);
        self.tracker.retire(moment.trace.pipeline.unfinished);
        is_doubtful
    }

    fn begin(&mut self, moment: &RunPoint, pc: u32, is_watching: bool) -> bool {
        let effect = self.code.effect(pc);
        let closes = std::mem::replace(&mut self.was_in_window, moment.in_window) && !moment.in_window;
        let mut instruction = Unfinished { pc, effect, added: (!effect.loads()).then_some(0), closes };
        self.main_depth = self.main_depth.or((self.main == Some(pc)).then_some(moment.calls.depth()));
        self.has_left_main |= self.main_depth.is_some_and(|depth| moment.calls.depth() < depth);
        if let Some(executed) = &mut self.executed {
            *executed.entry(pc).or_default() |=
                if effect.flow == Flow::Next { 0 } else { self.tracker.holding(LABELS) };
        }
        for &(register, _) in self.places.registers.iter().filter(|_| self.has_started) {
            let own = if register < 32 { 1 << register } else { FLOATING };
            if instruction.reads() & own != 0 {
                self.uses.read(Granule::Register(register), true, self.cycle);
            } else if effect.kills & own != 0 && !effect.is_conditional {
                match effect.constant {
                    Some(Constant::Whole(0)) => self.uses.clear(register),
                    _ => self.uses.write(
                        Granule::Register(register),
                        pc,
                        effect.reads & self.tracker.holding(LABELS) != 0,
                    ),
                }
            }
        }
        if moment.in_window && self.motion.is_possible() && self.stops.contains(&pc) {
            self.at_stop = self.tracker.holding(LABELS) & !isa::FLAGS;
        }
        if self.has_read_early && (moment.in_window || !self.has_started && !self.has_own_start) {
            self.check_early_copies(&instruction);
        }
        if moment.in_window && self.guessed_mnemonic(pc, &effect).is_some() {
            self.guesses.push((moment.trace.fence(), pc, effect.reads));
        }
        let handles = |taint: Taint| instruction.reads() & self.tracker.holding(taint) != 0;
        if moment.in_window && self.motion.is_possible() && handles(HOISTED) {
            let gap = Gap::new("the window uses a value that the compiler may have computed ahead of it");
            self.note(
                gap.with_remedy("Build with -g, so that the line table can tell, or use `within`."),
                pc,
            );
        }
        let is_doubtful = match is_watching.then(|| self.motion.origin(&self.code.firmware, pc)) {
            None | Some(SourceOrigin::Outside) => false,
            Some(SourceOrigin::Undescribed) => true,
            Some(SourceOrigin::Inside) => {
                let is_opaque =
                    effect.loads() && effect.literal.is_none() || matches!(effect.flow, Flow::Call(_));
                is_opaque || instruction.reads() & self.tracker.holding(LABELS) != 0
            }
            Some(origin @ (SourceOrigin::Suspect | SourceOrigin::Unsure)) => {
                let [labelled, carried] = [LABELS, if closes { LABELS } else { FROM_WINDOW }]
                    .map(|taint| computes(&effect) && instruction.reads() & self.tracker.holding(taint) != 0);
                let combines =
                    (instruction.reads() & self.tracker.holding(LABELS & !OTHER_LABEL) & !isa::FLAGS)
                        .count_ones()
                        > 1;
                instruction.added = instruction.added.map(|_| {
                    if origin == SourceOrigin::Unsure && labelled && combines && !carried {
                        HOISTED
                    } else {
                        0
                    }
                });
                carried
            }
        };
        self.tracker.unfinished.push_back(instruction);
        is_doubtful
    }

    /// What a program makes of two shares that it read before they were labelled is constant, and so would pass.
    fn check_early_copies(&mut self, instruction: &Unfinished) {
        let operands = |taint| instruction.effect.reads & !isa::FLAGS & self.tracker.holding(taint);
        let combines = operands(UNLABELLED) != 0 && operands(!OTHER_LABEL).count_ones() > 1;
        if combines && computes(&instruction.effect) && !instruction.effect.loads() {
            let gap =
                Gap::new("the program combines parts of a secret that it read before the labels were laid");
            self.note(
                gap.with_remedy(
                    "Set `start` to an earlier point, or to `main` if the code before it is only set-up.",
                ),
                instruction.pc,
            );
        }
    }

    fn note(&mut self, gap: Gap, pc: u32) {
        if self.gaps.iter().all(|known| known.reason != gap.reason) {
            self.gaps.push(gap.at(self.cycle, Some(pc)));
        }
    }

    pub fn note_window(&mut self, cycle: u64, state: &WindowState) {
        self.is_checked = state.checked != Checked::Nothing;
        self.checked_cycles += u64::from(self.is_checked && !state.is_doubtful);
        if self.is_checked && !state.is_doubtful {
            self.checked |= self.tracker.in_core();
        }
        match self.doubtful.last_mut() {
            _ if !state.is_doubtful => {}
            Some(cycles) if cycles.end == cycle => cycles.end += 1,
            _ => self.doubtful.push(cycle..cycle + 1),
        }
    }

    pub fn load(&mut self, targets: &Targets, trace: &Trace) {
        let loads = || self.tracker.unfinished.iter().filter(|instruction| instruction.effect.loads());
        let load = loads().find(|instruction| instruction.pc == trace.executing).or(loads().next_back());
        let width = load
            .and_then(|instruction| instruction.effect.access)
            .filter(|_| self.has_byte_addresses)
            .map(|it| it.width);
        let bytes = |address: u32| match width {
            Some(width) => address..=address.saturating_add(width - 1).min(address | 3),
            None => address & !3..=address | 3,
        };
        for &address in &targets.possible {
            bytes(address).for_each(|byte| self.uses.read(Granule::Byte(byte), false, self.cycle));
        }
        let is_early = |address| {
            !self.uses.is_labelled && bytes(address).any(|it| self.uses.has_secret(Granule::Byte(it)))
        };
        let is_early = targets.known.is_some_and(is_early);
        self.has_read_early |= is_early;
        if let Some(address) = targets.known {
            bytes(address).for_each(|byte| self.uses.read(Granule::Byte(byte), true, self.cycle));
            self.uses.count_read(address & !3);
            let is_ram = self.ram.iter().any(|range| range.contains(&address));
            if !is_ram || self.places.fresh.contains_key(&(address & !3)) {
                self.device_accesses.extend(loads().map(|instruction| instruction.pc));
            }
            for bits in self
                .places
                .fresh
                .get(&(address & !3))
                .into_iter()
                .flat_map(|it| it.chunk_by(|a, b| a.label == b.label))
            {
                *self.tracker.memory.entry(address & !3).or_default() |=
                    taint_of(&self.places, bits[0].label);
            }
        }
        let taint = self.tracker.load(targets, if is_early { UNLABELLED } else { 0 });
        self.checked |= if self.is_checked { taint } else { 0 };
    }

    pub fn store(&mut self, targets: &Targets, lanes: u32) {
        let taint = self.tracker.store(targets, lanes);
        let Some(address) = targets.known else { return };
        let store = self.tracker.unfinished.iter().find(|instruction| instruction.effect.stores());
        let stack_pointer = self.code.firmware.architecture.abi().stack;
        let on_stack =
            self.stack.contains(&address) || store.is_some_and(|it| it.effect.reads & stack_pointer != 0);
        self.has_labelled_stack |= taint & LABELS != 0 && on_stack;
        let pc = store.map_or(self.target, |instruction| instruction.pc);
        if !on_stack && !self.ram.iter().any(|range| range.contains(&address)) {
            self.device_accesses
                .extend(self.tracker.unfinished.iter().filter(|it| it.effect.stores()).map(|it| it.pc));
            if self.unmodelled.iter().any(|&[first, last]| (first..=last).contains(&address)) {
                let gap = Gap::new("a store has an effect on a chip that the model of the core lacks");
                let remedy = format!("It writes {address:#x}. Set `call` to code that does without it.");
                self.note(gap.with_remedy(remedy), pc);
            }
        }
        crate::base::bits::set_bits(lanes.into()).for_each(|lane| {
            self.uses.write(Granule::Byte(address & !3 | lane as u32), pc, taint & LABELS != 0)
        });
    }

    /// Whether any path from here leads to code that would be checked.
    pub fn may_reach_window(&mut self, window: &Window, stop: &Points, trace: &Trace, calls: &Calls) -> bool {
        // The latest instruction has had its turn, but one that the trace has not reported yet has not.
        let mut starts =
            if trace.executing == trace.pc { self.code.successors(trace.pc) } else { vec![trace.executing] };
        if let Flow::Call(callee) = self.code.effect(trace.executing).flow {
            starts.extend(callee.or(Some(trace.executing)));
        } else if self.code.effect(trace.executing).flow == Flow::Unknown {
            starts.push(trace.executing);
        }
        let firmware = self.code.firmware.clone();
        starts.extend(
            calls.0.iter().map(|frame| frame.returns_to).filter(|&address| firmware.is_code(address)),
        );
        self.code.may_reach(starts, &stop.addresses(), |address, effect| {
            let is_moved = match self.motion.origin(&firmware, address) {
                SourceOrigin::Undescribed => true,
                SourceOrigin::Inside => effect.reads != 0 && effect.literal.is_none(),
                SourceOrigin::Suspect | SourceOrigin::Unsure => {
                    computes(effect) && effect.reads & self.tracker.holding(FROM_WINDOW) != 0
                }
                SourceOrigin::Outside => false,
            };
            is_moved || window.opens_at(address)
        })
    }

    /// `calls` is how many were made.
    pub fn coverage(&mut self, end: RunEnd, calls: u64) -> Coverage {
        let mut gaps = self.gaps.clone();
        gaps.extend(self.uses.gaps(&self.code.firmware, calls));
        let (reason, remedy) = match &self.motion.undescribed {
            Some(function) => (
                format!(
                    "this code may be an inlined copy of `{function}`, and the ELF has no debug information to tell"
                ),
                "Build with -g.",
            ),
            None => {
                ("this instruction lies just outside the window, and may belong to it".to_owned(), USE_WITHIN)
            }
        };
        Coverage {
            end: Some(end),
            checked_cycles: self.checked_cycles,
            secrets: self.uses.secrets(|label| self.checked & taint::of_secret(label) != 0),
            gaps,
            peripherals: None,
            doubt: (!self.doubtful.is_empty())
                .then(|| Doubt { cycles: self.doubtful.clone(), gap: Gap::new(reason).with_remedy(remedy) }),
        }
    }
}
