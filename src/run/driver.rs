//! The one driver of firmware: calls, labels, windows, the buses and the end of the run.
//!
//! It decides what happens in each cycle and holds no data. The symbolic, the three-valued and the concrete simulator each
//! supply a [`Backend`] that moves their kind of value, so all commands agree on what a policy means.

mod paths;

use std::sync::Arc;

use hashbrown::HashMap;

use super::caller::Caller;
use super::calls::Calls;
use super::labels::Labels;
use super::layout::Layout;
use super::monitor::{Monitor, RunPoint};
use super::peripherals::{PeripheralLog, PeripheralRead};
use super::places::{FreshBit, PlaceBit, Places};
use super::window::{Points, Window};
use super::{Checked, Coverage, Gap, RunEnd};
use crate::base::error::{Result, bail};
use crate::cpu::{Bus, Fence, LinkedCore, RegisterBit, Request, Trace, TraceStep};
use crate::firmware::Firmware;
use crate::isa::{Effect, Flow, Standstill};
use crate::policy::{self, Policy};
use crate::sim::Simulator;

const MOST_CYCLES: u64 = 1_000_000;
const BOOT_CYCLES: u32 = 10_000;

/// The words that the address of a load or a store may name.
#[derive(Clone, Default)]
pub(crate) struct Targets {
    /// With its lowest bits, in one run that surely exists.
    pub known: Option<u32>,
    /// Where the address depends on labels, at least all that it can be.
    pub possible: Vec<u32>,
}

impl Targets {
    /// Aligned, perhaps with repeats.
    fn words(&self) -> impl Iterator<Item = u32> {
        let addresses = if self.possible.is_empty() { self.known.as_slice() } else { &self.possible };
        addresses.iter().map(|address| address & !3)
    }
}

/// The core and the memory of one run.
pub(crate) trait Backend {
    /// Why it cannot follow an access.
    type Fault;

    /// Each label has one value, so a known value says nothing of other runs.
    fn is_concrete(&self) -> bool;

    fn write_bytes(&mut self, address: u32, bytes: &[u8]);

    /// Four bytes from any address.
    fn code_at(&self, address: u32) -> u32;

    fn is_mapped(&self, address: u32) -> bool;

    /// `None` if it depends on labels, or the backend cannot tell.
    fn register(&mut self, bits: &[RegisterBit]) -> Option<u32>;

    /// `call` numbers the instances of fresh labels.
    fn label_registers(&mut self, call: u64);

    fn label_memory(&mut self) -> std::result::Result<(), Self::Fault>;

    fn fetch(&mut self, master: usize, address: u32) -> std::result::Result<(), Self::Fault>;

    /// Reads the address for the `renew`, `load` or `store` that follows. `targets` arrives empty.
    fn locate(&mut self, master: usize, targets: &mut Targets) -> std::result::Result<(), Self::Fault>;

    /// Gives some bits of labels the values of that instance.
    fn renew(&mut self, bits: &[FreshBit], instance: u64) -> std::result::Result<(), Self::Fault>;

    /// Gives the unnamed bits of a peripheral's word new values that depend on no label.
    fn read_peripheral(&mut self, read: PeripheralRead) -> std::result::Result<(), Self::Fault>;

    /// Whether the address or the data of the store that was located may depend on a label of the policy.
    fn stores_labels(&mut self, master: usize) -> bool;

    fn load(&mut self, master: usize) -> std::result::Result<(), Self::Fault>;

    /// Returns a bit for each byte lane that it surely wrote.
    fn store(&mut self, master: usize) -> std::result::Result<u32, Self::Fault>;
}

/// How a run ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Termination {
    /// It returned, stopped or came to a standstill. Only its [`Coverage`] tells whether that is the end of the program.
    Finished,
    Trapped,
    /// It read this address, where there is nothing.
    Strayed(u32),
    /// It ran into this address, where there is no code.
    Lost(u32),
    /// It was given up.
    Endless,
    /// It finished before its last call.
    Early,
    /// Earlier instructions were still writing when labels were due in registers.
    LabelsOverwritten,
}

impl Termination {
    /// What a run did that ended so after `cycles`, to follow "the run".
    pub fn describe(self, cycles: u64) -> String {
        match self {
            Self::Finished => "finished".to_owned(),
            Self::Trapped => "trapped".to_owned(),
            Self::Strayed(address) => {
                format!("read {address:#x}, outside the ELF, the stack and the policy's places")
            }
            Self::Lost(address) => format!("jumped to {address:#x}, where the ELF has no code"),
            Self::Endless => {
                format!("did not end within {cycles} cycles (`max_cycles` in the policy sets that)")
            }
            Self::Early => "ended before its last call".to_owned(),
            Self::LabelsOverwritten => {
                "could not lay labels in registers that earlier instructions write; use `call`".to_owned()
            }
        }
    }
}

/// What brought the program to rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finish {
    Returned,
    Stopped,
    Standstill(Standstill),
}

#[derive(Default)]
pub(crate) struct CycleEvents {
    /// Labels were applied in registers, so the requests must be read again.
    pub changed_registers: bool,
    pub end: Option<Termination>,
    pub checked: Checked,
    /// The window's first instruction is reading its operands, while the core still works for earlier ones.
    pub reads_operands: bool,
    /// The step is the firmware's, and comes before its end.
    pub is_running: bool,
}

#[derive(Clone)]
pub(crate) struct Driver {
    pub(super) firmware: Firmware,
    pub places: Arc<Places>,
    pub trace: Trace,
    caller: Caller,
    calls: Calls,
    window: Window,
    start: Points,
    stop: Points,
    /// Only a run that a proof rests on needs one.
    monitor: Option<Box<Monitor>>,
    /// `max_cycles`, or its default.
    pub limit: u64,
    /// A store reaches RAM along with the next instruction's load.
    has_late_stores: bool,
    /// The start, from its arrival until the labels are in memory.
    labelling: Option<Fence>,
    is_labelled: bool,
    /// How often each word with fresh bits was read.
    reads: HashMap<u32, u64>,
    pub(super) peripherals: PeripheralLog,
    targets: Targets,
    /// With the address of its instruction, while the earlier ones finish.
    finish: Option<(Finish, u32, Fence)>,
    stub_cycles: u32,
    /// The cycles since the firmware's first instruction, and those of them in a window.
    pub elapsed: u64,
    pub counted: u64,
}

impl Driver {
    /// Also fills the memory. With `transitions`, a written word's old content is looked up too.
    pub(super) fn new(
        core: &LinkedCore,
        layout: &Layout,
        policy: &Policy,
        run: &policy::FirmwareSection,
        transitions: bool,
        effort: u64,
    ) -> Result<(Self, Bus)> {
        let caller = Caller::new(layout, run)?;
        let mut bus = Bus::new(core, layout.stub, transitions, effort);
        layout.fill(&mut bus.memory);
        bus.memory.load(layout.stub, &caller.stub.code);
        let places = Arc::new(Places::new(layout, core, policy, run)?);
        let driver = Self {
            firmware: layout.firmware.clone(),
            start: caller.start(layout, run)?,
            stop: Points::new(layout, &run.stop)?,
            window: Window::new(layout, run, !core.read_ports.is_empty())?,
            monitor: Some(Box::new(Monitor::new(core, layout, run, &places, caller.target)?)),
            places,
            trace: Trace::new(core, effort),
            caller,
            calls: Calls::default(),
            limit: run.max_cycles.unwrap_or(MOST_CYCLES),
            has_late_stores: bus.has_late_stores(),
            labelling: None,
            is_labelled: false,
            reads: HashMap::new(),
            peripherals: PeripheralLog::default(),
            targets: Targets::default(),
            finish: None,
            stub_cycles: 0,
            elapsed: 0,
            counted: 0,
        };
        Ok((driver, bus))
    }

    /// Resets the core, and runs it until it fetches the stub that calls the firmware.
    pub(super) fn boot(&mut self, sim: &mut Simulator, bus: &mut Bus, labels: &mut Labels) -> Result<()> {
        self.places.map(sim.store_mut(), &mut bus.memory, labels)?;
        bus.reset(sim);
        let mut leaves_boot_code = || {
            let requests = bus.requests(sim).ok()?;
            self.trace.step(sim, &requests).ok()?;
            bus.serve(sim, &requests).ok()?;
            bus.tick(sim);
            Some(!bus.is_booting())
        };
        if !(0..BOOT_CYCLES).any(|_| leaves_boot_code() == Some(true)) {
            bail!("{}", Self::NO_BOOT);
        }
        Ok(())
    }

    pub(super) const NO_BOOT: &str =
        "the core did not reach the firmware; check the profile's reset, ties and `reset_address`";

    /// The same for a run that is only a sample, and so keeps no record of what it covered.
    pub fn without_monitor(&self) -> Self {
        Self { monitor: None, ..self.clone() }
    }

    /// From now on, an instruction whose time the core's model only guesses leaves a gap if its operands are labelled.
    pub fn distrust_guessed_timing(&mut self, core: &LinkedCore) {
        self.monitor.iter_mut().for_each(|monitor| monitor.distrust_guessed_timing(core));
    }

    pub(super) fn stub_length(&self) -> usize {
        self.caller.stub.code.len()
    }

    pub(super) fn has_begun(&self) -> bool {
        self.caller.made > 0
    }

    /// Call it once a cycle, with what the trace made of that cycle, and then [`serve`](Self::serve).
    pub fn follow<B: Backend>(
        &mut self,
        step: &TraceStep,
        backend: &mut B,
    ) -> std::result::Result<CycleEvents, B::Fault> {
        let (was_calling, calls_made) = (self.caller.in_call, self.caller.made);
        let returned = self.caller.step(step, |address, bytes| backend.write_bytes(address, bytes));
        if !self.has_begun() {
            self.stub_cycles += 1;
            return Ok(CycleEvents {
                end: (self.stub_cycles > BOOT_CYCLES).then_some(Termination::Endless),
                ..CycleEvents::default()
            });
        }
        let silence = TraceStep::default();
        let is_running = (was_calling || self.caller.in_call) && self.finish.is_none();
        let step = if is_running { step } else { &silence };
        let mut events = CycleEvents { is_running, ..CycleEvents::default() };
        if self.trace.is_exact()
            && step.surely.is_some()
            && (self.monitor.is_some() || self.window.follows_calls())
        {
            let Trace { previous_pc, pc, .. } = self.trace;
            self.calls.follow(&self.firmware, &self.decode(previous_pc, backend), previous_pc, pc);
        }
        let at_start = self.start.surely_met(step);
        if at_start && (self.caller.made > calls_made || !self.is_labelled && self.labelling.is_none()) {
            self.label_registers(step, backend, &mut events);
        }
        // An earlier store that is still on its way would overwrite a label.
        let waits = self.has_late_stores && self.trace.is_exact();
        if self
            .labelling
            .is_some_and(|it| if waits { self.trace.has_drained(it) } else { self.trace.has_passed(it) })
        {
            self.label_memory(backend)?;
        }
        self.move_window(step, at_start, backend, &mut events);
        self.elapsed += 1;
        if self.finish.is_none() {
            events.end = events.end.or(self.look_for_end(step, returned, backend));
        }
        if self.finish.is_some_and(|(.., fence)| self.trace.has_drained(fence)) {
            events.end = Some(if self.caller.made < self.caller.calls {
                Termination::Early
            } else {
                Termination::Finished
            });
            events.reads_operands = false;
            events.checked = match events.checked {
                Checked::Nothing | Checked::Operands => Checked::Nothing,
                Checked::Sources | Checked::Everything => Checked::Sources,
            };
        }
        events.end = events.end.or((self.elapsed >= self.limit).then_some(Termination::Endless));
        Ok(events)
    }

    fn label_registers(&mut self, step: &TraceStep, backend: &mut impl Backend, events: &mut CycleEvents) {
        self.labelling = (!self.is_labelled).then(|| self.trace.fence());
        self.monitor.iter_mut().for_each(|monitor| monitor.label_registers());
        if !self.places.registers.is_empty() {
            backend.label_registers(self.caller.made - 1);
            events.changed_registers = true;
            events.end = (!self.caller.leaves_registers_alone(&self.trace, step))
                .then_some(Termination::LabelsOverwritten);
        }
    }

    fn label_memory<B: Backend>(&mut self, backend: &mut B) -> std::result::Result<(), B::Fault> {
        (self.labelling, self.is_labelled) = (None, true);
        self.monitor.iter_mut().for_each(|monitor| monitor.label_memory());
        backend.label_memory()
    }

    fn move_window(
        &mut self,
        step: &TraceStep,
        at_start: bool,
        backend: &mut impl Backend,
        events: &mut CycleEvents,
    ) {
        self.window.pass_points(&self.trace, step, at_start, &self.calls);
        let moment = RunPoint {
            cycle: self.elapsed,
            trace: &self.trace,
            calls: &self.calls,
            in_window: self.window.is_asked_for(),
        };
        let step_of_firmware = Some(step).filter(|_| self.caller.in_call);
        let is_doubtful =
            self.monitor.as_mut().is_some_and(|it| it.follow(&moment, step_of_firmware, backend));
        let state = self.window.advance(&self.trace, step, is_doubtful, &self.calls);
        (events.checked, events.reads_operands) = (state.checked, state.reads_operands);
        self.counted += u64::from(state.counts);
        self.monitor.iter_mut().for_each(|monitor| monitor.note_window(self.elapsed, &state));
    }

    /// Notes a finish, or returns an end that waits for no earlier instruction.
    fn look_for_end(
        &mut self,
        step: &TraceStep,
        returned: bool,
        backend: &impl Backend,
    ) -> Option<Termination> {
        let trace = &self.trace;
        let standstill = if returned { None } else { self.find_standstill(step, backend) };
        let finish = match standstill {
            _ if self.stop.surely_met(step) => Some((Finish::Stopped, trace.pc)),
            _ if returned => Some((Finish::Returned, trace.previous_pc)),
            standstill => standstill.map(|(standstill, address)| (Finish::Standstill(standstill), address)),
        };
        self.finish = finish.map(|(finish, pc)| (finish, pc, trace.fence()));
        // Arm's cores would run through memory that holds nothing, as zeroes are an instruction there.
        let is_empty = |&address: &u32| {
            self.firmware.bytes_from(address).is_empty()
                && self.caller.in_call
                && backend.code_at(address) == 0
        };
        match step.surely.as_ref().map(|range| *range.start()).filter(is_empty) {
            _ if finish.is_some() => None,
            Some(address) if trace.is_exact() || !step.jumped => Some(Termination::Lost(address)),
            // Without a trace, this is how an exception shows.
            Some(_) => Some(Termination::Trapped),
            None => (step.trap || trace.is_asleep()).then_some(Termination::Trapped),
        }
    }

    /// The control flow of an instruction as it lies in memory now, which need not be as in the ELF.
    fn decode(&self, address: u32, backend: &impl Backend) -> Effect {
        self.firmware.architecture.control(address, |address| backend.code_at(address))
    }

    /// The instruction that the core will not get past by itself, and its address.
    fn find_standstill(&self, step: &TraceStep, backend: &impl Backend) -> Option<(Standstill, u32)> {
        let trace = &self.trace;
        let at = |address: u32| Some((self.decode(address, backend).standstill?, address));
        if trace.is_exact() {
            step.surely.as_ref()?;
            // A return may lead to itself once for each level of a recursion.
            let repeats = trace.pc == trace.previous_pc
                && matches!(self.decode(trace.pc, backend).flow, Flow::Next | Flow::Jump(_) | Flow::Halt);
            return at(trace.pc).or(repeats.then_some((Standstill::Loop, trace.pc)));
        }
        if step.jumped && trace.repeats_jump() && backend.is_mapped(trace.pc) {
            return [trace.pc, trace.pc + 2]
                .into_iter()
                .filter_map(at)
                .find(|(standstill, _)| *standstill == Standstill::Loop);
        }
        // A breakpoint sends the core to a trap vector that is not there, and a wait silences it.
        let last_fetch = if step.jumped && !backend.is_mapped(trace.pc) {
            trace.previous_pc
        } else {
            trace.is_asleep().then_some(trace.pc)?
        };
        Trace::shortly_before(last_fetch)
            .filter_map(at)
            .find(|(standstill, _)| *standstill != Standstill::Loop)
    }

    /// Answers the masters in their order.
    pub fn serve<B: Backend>(
        &mut self,
        requests: &[Request],
        backend: &mut B,
    ) -> std::result::Result<(), B::Fault> {
        for (master, &request) in requests.iter().enumerate() {
            match request {
                Request::Idle => {}
                Request::Fetch(address) => backend.fetch(master, address)?,
                Request::Load => self.load(master, backend)?,
                Request::Store => self.store(master, backend)?,
            }
        }
        Ok(())
    }

    fn locate<B: Backend>(&mut self, master: usize, backend: &mut B) -> std::result::Result<(), B::Fault> {
        self.targets.known = None;
        self.targets.possible.clear();
        backend.locate(master, &mut self.targets)
    }

    fn store<B: Backend>(&mut self, master: usize, backend: &mut B) -> std::result::Result<(), B::Fault> {
        self.locate(master, backend)?;
        let is_peripheral = self.targets.words().any(|word| self.places.peripherals.contains(word));
        self.peripherals.holds_labels |= is_peripheral && backend.stores_labels(master);
        let lanes = backend.store(master)?;
        for word in self.targets.words().filter(|_| is_peripheral) {
            self.places.fixed.get(&word).map_or(Ok(()), |bits| backend.renew(bits, 0))?;
        }
        self.monitor.iter_mut().for_each(|monitor| monitor.store(&self.targets, lanes));
        Ok(())
    }

    fn load<B: Backend>(&mut self, master: usize, backend: &mut B) -> std::result::Result<(), B::Fault> {
        // This load overtakes the wait for earlier stores, the last of which has just been served.
        if self.labelling.is_some_and(|fence| self.trace.has_passed(fence)) {
            self.label_memory(backend)?;
        }
        self.locate(master, backend)?;
        for word in self.targets.words() {
            if let Some(read) = self.peripherals.read(&self.places.peripherals, word, self.trace.executing) {
                backend.read_peripheral(read)?;
            }
            if let Some(bits) = self.places.fresh.get(&word) {
                let reads = self.reads.entry(word).or_default();
                backend.renew(bits, *reads)?;
                *reads += 1;
            }
        }
        backend.load(master)?;
        self.monitor.iter_mut().for_each(|monitor| monitor.load(&self.targets, &self.trace));
        Ok(())
    }

    /// Drops the instances of fresh labels in memory that each of their words has moved on from.
    pub(super) fn drop_spent_labels(&self, labels: &mut Labels) {
        for (number, (label, shares)) in self.places.labels.iter().enumerate() {
            let words =
                self.places.fresh.iter().filter(|(_, bits)| bits.iter().any(|bit| bit.label == number));
            let reads = words.map(|(word, _)| self.reads.get(word).copied().unwrap_or(0)).min();
            let in_memory = shares.iter().flatten().all(|bit| matches!(bit, PlaceBit::Memory { .. }));
            reads.filter(|_| in_memory).into_iter().for_each(|reads| labels.drop_before(label, reads));
        }
    }

    /// Whether any label has been applied yet.
    pub(super) fn has_labels(&self) -> bool {
        self.is_labelled || self.labelling.is_some() || !self.reads.is_empty()
    }

    pub(super) fn is_open(&self) -> bool {
        self.window.is_open()
    }

    /// A window has closed, and no path from here opens one, whatever the data is.
    pub fn is_past_windows(&mut self) -> bool {
        let Self { monitor: Some(monitor), window, trace, calls, caller, stop, .. } = self else {
            return false;
        };
        let is_between = window.has_closed && window.is_closed() && caller.made == caller.calls;
        is_between && trace.is_exact() && !monitor.may_reach_window(window, stop, trace, calls)
    }

    /// The instructions that read a fresh label, or reached outside the ELF, the stack and the buffers.
    pub(super) fn device_accesses(&self) -> Vec<u32> {
        self.monitor.iter().flat_map(|monitor| &monitor.device_accesses).copied().collect()
    }

    /// Fails if the finished run missed a point that the policy names.
    pub fn require_reached(&self) -> Result<()> {
        self.start.require_all()?;
        self.window.require_reached()?;
        self.stop.require_any()
    }

    /// What the run covered up to `end`. Without a monitor that is nothing.
    pub fn coverage(&mut self, end: RunEnd) -> Coverage {
        let coverage = self.monitor.as_mut().map(|monitor| monitor.coverage(end, self.caller.made));
        Coverage { peripherals: self.peripherals.assumption(), ..coverage.unwrap_or_default() }
    }

    /// The same after [`Termination::Finished`] or [`Termination::Early`].
    pub fn conclude(&mut self, backend: &mut impl Backend) -> Coverage {
        let (Some((finish, pc, _)), Some(monitor)) = (self.finish, &mut self.monitor) else {
            return Coverage::default();
        };
        let (cycle, in_function) = (self.elapsed - 1, self.trace.is_exact() && self.window.is_in_function());
        let Caller { made, calls, .. } = self.caller;
        let classified = match monitor.classify_end(finish, pc, in_function, &self.calls, backend) {
            Ok(_) if made < calls => Err(Gap::new(format!("the run ended in call {made} of {calls}"))),
            classified => classified,
        };
        let (reason, gap) = match classified {
            Ok(reason) => (reason, None),
            Err(gap) => (gap.reason.clone(), Some(gap.at(cycle, Some(pc)))),
        };
        let mut coverage = self.coverage(RunEnd { cycle, pc: Some(pc), reason, is_complete: gap.is_none() });
        coverage.gaps.extend(gap);
        coverage
    }
}
