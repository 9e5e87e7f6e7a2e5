//! Runs firmware on the symbolic simulator, and goes on concretely where that cannot follow.

mod branch;
mod counters;
mod join;
mod state;

use std::sync::Arc;

use super::declassify::{self, Declassified};
use super::driver::{Driver, Termination};
use super::labels::Labels;
use super::layout::Layout;
use super::places::{self, Places};
use super::polling::Polling;
use super::symbolic::Symbolic;
use super::window::Points;
use super::{Captured, Checked, Cycle, EarlyEnd, Ending, Obstacle, Run, RunEnd, Unchecked};
use crate::base::error::{Error, Result, bail};
use crate::cpu::{Bus, Fence, LinkedCore, Request, TraceStep};
use crate::expr::{Expr, Store};
use crate::firmware::Firmware;
use crate::netlist::Net;
use crate::policy::{self, Moment, Policy};
use crate::sim::{Fault, Simulator, Visitor};
use branch::Branching;
pub(crate) use branch::{BranchMode, BranchSite, FollowedPath, Pause};
pub(crate) use join::SourceWords;
pub(crate) use state::PathState;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Reset,
    Running,
    /// The cycle has settled, and nothing has been done about it.
    Paused(Pause),
    /// The same, once the caller has dealt with the pause.
    Resumed,
    Ended,
    Aborted,
}

/// What a cycle left undone when it met something that cannot be followed symbolically.
enum Pending {
    Everything,
    Memory(Vec<Request>),
}

pub(crate) struct FirmwareRun {
    bus: Bus,
    driver: Driver,
    places: Arc<Places>,
    read_ports: Vec<Net>,
    /// For each output, where it is declassified, and whether that is due.
    declassifications: Vec<(Points, Option<Fence>)>,
    phase: Phase,
    cycle: u64,
    effort: u64,
    pending: Option<Pending>,
    /// What forced the run to go on concretely after the last window.
    stop_after_windows: Option<EarlyEnd>,
    polling: Polling,
    unchecked: Unchecked,
    ending: Ending,
    branching: Branching,
}

fn assumptions(core: &LinkedCore, run: &policy::FirmwareSection) -> Vec<String> {
    let mut assumptions = core.profile.assumptions.clone();
    assumptions.push("The run starts from a clean core: no earlier code left labelled data in it.".into());
    assumptions.push("RAM is synchronous, has no wait states and answers with whole words.".into());
    if !core.has_trace {
        assumptions.push(format!(
            "The netlist has no instruction trace. A window runs from the fetch of its first instruction to {} cycles \
             after a jump to, or fetches well past, the word of its end{}. Findings name the latest fetch.",
            core.profile.drain,
            if run.within.is_empty() { "" } else { "; `within` never closes it" }
        ));
    }
    assumptions
}

impl FirmwareRun {
    /// With `transitions`, a written word's old content is looked up too.
    pub fn new(
        core: &LinkedCore,
        firmware: &Firmware,
        policy: &Policy,
        run: &policy::FirmwareSection,
        transitions: bool,
        effort: u64,
    ) -> Result<Self> {
        let layout = Layout::new(firmware, policy, run)?;
        let (driver, bus) = Driver::new(core, &layout, policy, run, transitions, effort)?;
        let mut ending = Ending { assumptions: assumptions(core, run), ..Ending::default() };
        ending.assumptions.extend(super::moved_points(firmware, run));
        let mut declassifications = Vec::new();
        for output in &policy.outputs {
            let point = if let Some(Moment::Code(point)) = &output.declassify { Some(point) } else { None };
            ending
                .assumptions
                .extend(point.map(|point| declassify::assumption(output, format!("`{point}`"))));
            declassifications.push((Points::new(&layout, point)?, None));
        }
        Ok(Self {
            bus,
            places: driver.places.clone(),
            driver,
            read_ports: core.read_ports.clone(),
            declassifications,
            phase: Phase::Reset,
            cycle: 0,
            effort,
            pending: None,
            stop_after_windows: None,
            polling: Polling::default(),
            unchecked: Unchecked::default(),
            ending,
            branching: Branching::new(&core.netlist),
        })
    }

    /// Whether an obstacle has ended the proof.
    pub fn has_stopped(&self) -> bool {
        !self.ending.stops.is_empty()
    }

    /// Whether the latest cycle was followed for all inputs.
    pub fn is_symbolic(&self) -> bool {
        !self.ending.concrete && self.pending.is_none()
    }

    /// Fails if no path has come to a point that the policy names.
    pub fn require_reached(&self) -> Result<()> {
        self.driver.require_reached()?;
        self.declassifications.iter().try_for_each(|(points, _)| points.require_all())
    }

    /// See [`Driver::distrust_guessed_timing`].
    pub fn distrust_guessed_timing(&mut self, core: &LinkedCore) {
        self.driver.distrust_guessed_timing(core);
    }

    fn drive<'a>(
        &'a mut self,
        sim: &'a mut Simulator,
        labels: &'a mut Labels,
    ) -> (&'a mut Driver, Symbolic<'a>) {
        let (bus, places, is_concrete) = (&mut self.bus, &*self.places, self.ending.concrete);
        (
            &mut self.driver,
            Symbolic { sim, labels, bus, places, polling: &mut self.polling, is_concrete, address: None },
        )
    }

    /// Runs up to the cycle in which the firmware's first instruction begins, which is cycle 0.
    fn boot(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Cycle> {
        self.driver.boot(sim, &mut self.bus, labels)?;
        self.phase = Phase::Running;
        loop {
            let cycle = self.act(sim, labels)?;
            if self.driver.has_begun() {
                return Ok(cycle);
            } else if self.phase != Phase::Running || self.has_stopped() {
                bail!("{}", Driver::NO_BOOT);
            }
            self.bus.tick(sim);
        }
    }

    /// Reacts to a settled cycle.
    fn act(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Cycle> {
        let mut cycle = Cycle {
            half: None,
            number: self.cycle,
            checked: if self.driver.is_open() { Checked::Everything } else { Checked::Nothing },
            pcs: None,
            pipeline: Default::default(),
            read_ports: Vec::new(),
            ram: Vec::new(),
            outputs: Vec::new(),
            rewritten: false,
        };
        let was_concrete = self.ending.concrete;
        self.driver.trace.find_executing(sim);
        let followed = self
            .bus
            .requests(sim)
            .and_then(|requests| Ok((self.driver.trace.step(sim, &requests)?, requests)));
        let requests = match followed {
            Ok((step, _)) if self.follow(sim, labels, &step, &mut cycle)? => self.bus.requests(sim),
            Ok((_, requests)) => Ok(requests),
            Err(control) if self.pause_at(sim, &control) => return Ok(cycle),
            Err(mut control) => {
                control.note = self.branching.refusal;
                let members = control.members.clone();
                self.give_up(sim, &members, Obstacle::Control(control), Pending::Everything);
                Ok(Vec::new())
            }
        };
        match requests {
            Ok(requests) => self.serve(sim, labels, requests),
            Err(control) => self.abort(Obstacle::Control(control)),
        }
        if was_concrete {
            // Code that the ELF does not show may still lead to a window.
            self.ending.stops.extend(self.stop_after_windows.take_if(|_| self.driver.is_open()));
            cycle.checked = Checked::Nothing;
        }
        cycle.pcs = Some([self.driver.trace.pc, self.driver.trace.previous_pc]);
        cycle.pipeline = self.driver.trace.pipeline;
        if cycle.checked != Checked::Operands {
            cycle.ram = self.bus.probes();
        }
        Ok(cycle)
    }

    /// Does what the policy asks at this point of the program. Says whether that changed any wire.
    fn follow(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        step: &TraceStep,
        cycle: &mut Cycle,
    ) -> Result<bool> {
        let (driver, mut backend) = self.drive(sim, labels);
        let events = match driver.follow(step, &mut backend) {
            Ok(events) => events,
            Err(fault) => {
                self.abort(Obstacle::Memory(fault));
                return Ok(false);
            }
        };
        let silence = TraceStep::default();
        cycle.rewritten = self.declassify(sim, labels, if events.is_running { step } else { &silence })?;
        cycle.checked = events.checked;
        if events.reads_operands {
            cycle.read_ports = self.read_ports.iter().map(|&net| sim.program.cell(net)).collect();
            cycle.read_ports.sort_unstable();
        }
        match events.end.filter(|_| self.phase == Phase::Running) {
            None => {}
            Some(Termination::Finished | Termination::Early) => {
                let (driver, mut backend) = self.drive(sim, labels);
                self.ending.coverage = driver.conclude(&mut backend);
                self.phase = Phase::Ended;
            }
            Some(Termination::Trapped) => self.trap(sim),
            Some(Termination::Endless) => {
                let reason = format!("the run did not end within {} cycles", self.driver.limit);
                self.abort(Obstacle::Run { reason, option: Some("`max_cycles` or `stop` in the policy") });
            }
            Some(end) => {
                self.abort(Obstacle::Run {
                    reason: format!("the run {}", end.describe(self.cycle)),
                    option: None,
                });
            }
        }
        cycle.rewritten |= events.changed_registers;
        Ok(cycle.rewritten)
    }

    fn declassify(&mut self, sim: &mut Simulator, labels: &mut Labels, step: &TraceStep) -> Result<bool> {
        let mut rewritten = false;
        for number in 0..self.declassifications.len() {
            let (points, due) = &mut self.declassifications[number];
            if points.surely_met(step) {
                due.get_or_insert(self.driver.trace.fence());
            }
            if due.take_if(|fence| self.driver.trace.has_drained(*fence)).is_none() || self.ending.concrete {
                continue;
            }
            let (output, shares) = &self.places.outputs[number];
            let declassified = match places::read(sim, &mut self.bus.memory, shares) {
                Ok(old) => Declassified::new(sim.store_mut(), labels, output, &old, self.effort)?
                    .map_err(|reason| Obstacle::Run { reason, option: Some("--effort") }),
                Err(fault) => Err(Obstacle::Memory(fault)),
            };
            match declassified {
                Ok(declassified) => {
                    let last = shares[shares.len() - 1].clone();
                    sim.rewrite(|_, expr| declassified.replace(expr));
                    self.bus.rewrite(|expr| declassified.replace(expr));
                    let written = self.drive(sim, labels).1.write(last.into_iter().zip(declassified.share));
                    written.unwrap_or_else(|fault| self.abort(Obstacle::Memory(fault)));
                    sim.settle();
                    rewritten = true;
                }
                Err(obstacle) => self.abort(obstacle),
            }
        }
        Ok(rewritten)
    }

    fn trap(&mut self, sim: &Simulator) {
        let (architecture, trace) = (self.driver.firmware.architecture, &mut self.driver.trace);
        let cause = architecture
            .trap_cause(self.bus.memory.concrete_word(sim.store(), trace.pc))
            .filter(|_| trace.is_exact());
        let reason = format!(
            "the core trapped: {}",
            cause.unwrap_or("an illegal instruction, a system call or a bad access")
        );
        // The refused instruction never gets as far as executing.
        trace.executing = trace.pc;
        self.abort(Obstacle::Trap(reason));
    }

    fn serve(&mut self, sim: &mut Simulator, labels: &mut Labels, requests: Vec<Request>) {
        if self.phase != Phase::Running {
            return;
        }
        let (driver, mut backend) = self.drive(sim, labels);
        match driver.serve(&requests, &mut backend) {
            Ok(()) => {}
            Err(fault) => {
                let accesses = self
                    .bus
                    .masters
                    .iter()
                    .zip(&requests)
                    .filter(|(_, it)| matches!(it, Request::Load | Request::Store));
                let nets = accesses.flat_map(|(wires, _)| &wires.address);
                let members: Vec<Expr> =
                    nets.map(|&net| sim.stored(net)).filter(|bit| !bit.is_literal()).collect();
                let is_stray = matches!(fault, Fault::Unmapped(_) | Fault::BitBand(_));
                // A concrete run at a constant address would only meet the same fault again.
                if self.ending.concrete && members.is_empty()
                    || !self.ending.concrete && is_stray && self.driver.is_open()
                {
                    self.abort(Obstacle::Memory(fault));
                } else {
                    self.give_up(sim, &members, Obstacle::Memory(fault), Pending::Memory(requests));
                }
            }
        }
    }

    fn here(&self, obstacle: Obstacle) -> EarlyEnd {
        EarlyEnd { obstacle, cycle: self.cycle, pc: Some(self.driver.trace.executing) }
    }

    fn abort(&mut self, obstacle: Obstacle) {
        self.ending.stops.push(self.here(obstacle));
        self.phase = Phase::Aborted;
    }

    /// The proof stops here, since `members` are not constant. The concrete run goes on to its outputs.
    fn give_up(&mut self, sim: &Simulator, members: &[Expr], obstacle: Obstacle, pending: Pending) {
        let may_go_on = self.polling.note_test(sim.store(), members, self.driver.trace.executing);
        if !self.ending.concrete {
            let is_peripheral = !members.is_empty() && !self.polling.has_labels(sim.store(), members);
            let stop = self.here(if is_peripheral { Obstacle::Peripherals(Vec::new()) } else { obstacle });
            if self.driver.is_past_windows() {
                self.stop_after_windows = Some(stop);
            } else {
                self.ending.stops.push(stop);
            }
        }
        if may_go_on {
            self.pending = Some(pending);
        } else if self.has_stopped() {
            self.phase = Phase::Aborted;
        } else {
            self.abort(Obstacle::Peripherals(Vec::new()));
        }
    }

    fn continue_concretely(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        pending: Pending,
    ) -> Result<()> {
        self.ending.concrete = true;
        sim.rewrite(|store, expr| Expr::literal(store.concrete(expr)));
        self.bus.memory.make_concrete(sim.store());
        self.bus.rewrite(|_| Expr::ZERO);
        match pending {
            Pending::Everything => _ = self.act(sim, labels)?,
            Pending::Memory(requests) => self.serve(sim, labels, requests),
        }
        Ok(())
    }
}

impl Run for FirmwareRun {
    fn step(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>> {
        if let Some(pending) = self.pending.take() {
            self.continue_concretely(sim, labels, pending)?;
        }
        let cycle = match self.phase {
            Phase::Ended | Phase::Aborted | Phase::Paused(_) => return Ok(None),
            Phase::Reset => self.boot(sim, labels)?,
            Phase::Running | Phase::Resumed => match self.advance(sim, labels)? {
                Some(cycle) => cycle,
                None => return Ok(None),
            },
        };
        // Otherwise only the values of peripherals are symbolic.
        if !self.driver.peripherals.has_reads() || self.driver.has_labels() && !self.ending.concrete {
            self.unchecked.record(sim, &cycle);
        }
        Ok(Some(cycle))
    }

    fn finish(&mut self, sim: &mut Simulator) -> Result<Ending> {
        let mut ending = std::mem::take(&mut self.ending);
        ending.device_accesses = self.driver.device_accesses();
        ending
            .assumptions
            .extend(self.driver.peripherals.assumption().into_iter().chain(self.unchecked.assumption()));
        let mut rests_on_guesses = false;
        for stop in &mut ending.stops {
            if let Obstacle::Peripherals(tests) = &mut stop.obstacle {
                (*tests, rests_on_guesses) = (self.polling.tests(), true);
            }
        }
        if let Some(stop) = &self.stop_after_windows {
            let sentence = format!(
                "From cycle {} on, where no path leads to a window any more, only the concrete run was followed.",
                stop.cycle
            );
            ending.assumptions.push(sentence);
        }
        if let Some(EarlyEnd { cycle, pc, .. }) = ending.stops.first() {
            let end = RunEnd {
                cycle: *cycle,
                pc: *pc,
                reason: "the proof met an obstacle".into(),
                is_complete: false,
            };
            let has_finished = ending.coverage.end.as_ref().is_some_and(|end| end.is_complete);
            ending.coverage = self.driver.coverage(end);
            if !has_finished || rests_on_guesses {
                return Ok(ending);
            }
        } else if ending.coverage.end.as_ref().is_some_and(|end| end.is_complete) {
            if !self.has_branched() {
                self.require_reached()?;
            }
        } else {
            return Ok(ending);
        }
        for (output, shares) in &self.places.outputs {
            let too_tangled =
                |_| Error::new(format!("{}: the output cannot be read from symbolic memory", output.origin));
            let shares = places::read(sim, &mut self.bus.memory, shares).map_err(too_tangled)?;
            ending.outputs.push(Captured { output: output.clone(), shares });
        }
        Ok(ending)
    }

    fn length(&self) -> Option<u64> {
        None
    }

    fn visit(&mut self, visitor: Visitor) {
        self.bus.visit(visitor);
        self.branching.visit(visitor);
        self.ending.stops.iter_mut().chain(&mut self.stop_after_windows).for_each(|stop| stop.visit(visitor));
    }

    fn drop_spent_labels(&self, labels: &mut Labels) {
        // Another path may be behind in reading the shares of a fresh label.
        if self.branching.mode != BranchMode::Pause
            || !self.has_branched()
            || self.driver.reads_nothing_in_step()
        {
            self.driver.drop_spent_labels(labels);
        }
    }

    fn forget(&mut self, store: &Store) {
        self.bus.memory.forget(store);
        self.branching.counters.forget();
    }

    fn firmware(&mut self) -> Option<&mut FirmwareRun> {
        Some(self)
    }
}
