//! Follows one run through a policy's calls, start, windows and end, and leaves the data to its caller.

use super::Checked;
use super::caller::Caller;
use super::layout::Layout;
use super::window::{Points, Window};
use crate::cpu::{Fence, Isa, Step, Trace};
use crate::error::Result;
use crate::policy;

pub(super) const MOST_CYCLES: u64 = 1_000_000;
pub(super) const BOOT_CYCLES: u32 = 10_000;

/// The memory of a run.
pub(crate) trait Storage {
    fn load(&mut self, address: u32, bytes: &[u8]);

    /// Four bytes from any address.
    fn code_at(&self, address: u32) -> u32;

    fn is_mapped(&self, address: u32) -> bool;
}

/// How a run ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Finished,
    Trapped,
    /// It read this address, where there is nothing.
    Strayed(u32),
    /// It was given up.
    Endless,
    /// It finished before its last call.
    Early,
    /// Earlier instructions were still writing when labels were due in registers.
    Unlaid,
}

/// What the caller must do in this cycle, before it serves the buses.
#[derive(Default)]
pub(crate) struct Cue {
    /// Lay the labels in registers for the call with this number, and settle again.
    pub registers: Option<u64>,
    pub memory: bool,
    pub end: Option<End>,
    pub checked: Checked,
    /// The step is the firmware's, and comes before its end.
    pub is_running: bool,
}

#[derive(Clone)]
pub(crate) struct Follower {
    isa: &'static dyn Isa,
    pub trace: Trace,
    pub(super) caller: Caller,
    pub(super) window: Window,
    start: Points,
    stop: Points,
    laying: Option<Fence>,
    laid: bool,
    /// The labels are laid, but the instructions before this have not finished.
    unsettled: Option<Fence>,
    ending: Option<Fence>,
    stub_cycles: u32,
    /// How many calls had begun when a window last closed.
    closed_in_call: u64,
    /// The cycles since the firmware's first instruction, and those of them in a window.
    pub elapsed: u64,
    pub counted: u64,
}

impl Follower {
    pub(super) fn new(
        layout: &Layout,
        run: &policy::FirmwareRun,
        isa: &'static dyn Isa,
        caller: Caller,
        trace: Trace,
    ) -> Result<Self> {
        Ok(Self {
            start: caller.start(layout, run)?,
            stop: Points::new(layout, &run.stop)?,
            window: Window::new(layout, run)?,
            isa,
            trace,
            caller,
            laying: None,
            laid: false,
            unsettled: None,
            ending: None,
            stub_cycles: 0,
            closed_in_call: 0,
            elapsed: 0,
            counted: 0,
        })
    }

    /// Call it once a cycle, with what the trace made of that cycle.
    pub fn follow(&mut self, step: &Step, memory: &mut impl Storage) -> Cue {
        let (was_calling, calls_made) = (self.caller.in_call, self.caller.made);
        let returned = self.caller.step(step, |address, bytes| memory.load(address, bytes));
        if self.caller.made == 0 {
            self.stub_cycles += 1;
            return Cue { end: (self.stub_cycles > BOOT_CYCLES).then_some(End::Endless), ..Cue::default() };
        }
        let silence = Step::default();
        let is_running = (was_calling || self.caller.in_call) && self.ending.is_none();
        let step = if is_running { step } else { &silence };
        let trace = &self.trace;
        if self.window.follows_calls() && trace.is_exact() && step.surely.is_some() {
            let length = self.isa.call_length(memory.code_at(trace.previous_pc));
            self.window.follow_call(trace.pc, length.map(|length| trace.previous_pc.wrapping_add(length)));
        }
        let (mut cue, at_start) = (Cue { is_running, ..Cue::default() }, self.start.surely_met(step));
        if at_start && (self.caller.made > calls_made || !self.laid && self.laying.is_none()) {
            cue.registers = Some(self.caller.made - 1);
            self.laying = (!self.laid).then(|| trace.fence());
        }
        let passed = self.laying.take_if(|fence| trace.has_passed(*fence));
        cue.memory = passed.is_some();
        self.unsettled =
            self.unsettled.or(passed).filter(|&fence| trace.is_exact() && !trace.has_drained(fence));
        self.laid |= cue.memory;
        self.elapsed += 1;
        cue.checked = self.window.step(trace, step, at_start);
        self.counted += u64::from(cue.checked != Checked::Nothing);
        if cue.checked == Checked::Sources {
            self.closed_in_call = self.caller.made;
        }
        if self.ending.is_none() {
            let (ends, traps) = self.ends_or_traps(step, memory);
            if self.stop.surely_met(step) || ends || returned {
                self.ending = Some(trace.fence());
            } else if traps {
                cue.end = Some(End::Trapped);
            }
        }
        if self.ending.is_some_and(|fence| trace.has_drained(fence)) {
            cue.end = Some(if self.caller.made < self.caller.calls { End::Early } else { End::Finished });
        }
        cue
    }

    /// Whether the program ends in this cycle, and whether the core traps.
    fn ends_or_traps(&self, step: &Step, memory: &impl Storage) -> (bool, bool) {
        let (trace, ends_at) = (&self.trace, |address| self.isa.ends_run(memory.code_at(address)));
        if trace.is_exact() {
            (step.surely.is_some() && (ends_at(trace.pc) || trace.pc == trace.previous_pc), step.trap)
        } else {
            // A breakpoint sends the core to a trap vector that is not there, and a wait silences it.
            let left = if step.jumped && !memory.is_mapped(trace.pc) {
                Some(trace.previous_pc)
            } else {
                trace.is_asleep().then_some(trace.pc)
            };
            let spins = step.jumped && trace.repeats_jump() && (ends_at(trace.pc) || ends_at(trace.pc + 2));
            (spins || left.is_some_and(|word| Trace::shortly_before(word).any(ends_at)), left.is_some())
        }
    }

    /// Whether a master that only writes is still storing for instructions before the start, so that the labels
    /// must be laid again.
    pub fn has_older_stores(&self) -> bool {
        self.unsettled.is_some()
    }

    /// Whether labels that are laid in registers now would stay there.
    pub fn can_lay_registers(&self, step: &Step) -> bool {
        self.caller.leaves_registers_alone(&self.trace, step)
    }

    /// Every window has opened and closed in the last call, and none is open.
    pub fn is_past_windows(&self) -> bool {
        let has_passed = self.closed_in_call == self.caller.calls && self.window.require_reached().is_ok();
        has_passed && !self.window.is_open() && !self.window.is_running()
    }

    /// Fails if the finished run missed a point that the policy names.
    pub fn require_reached(&self) -> Result<()> {
        self.start.require_all()?;
        self.window.require_reached()?;
        self.stop.require_any()
    }
}
