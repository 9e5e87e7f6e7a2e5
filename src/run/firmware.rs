//! Runs firmware on a core as its policy says: boot, labels, calls, and the end of the run.

use super::caller::Caller;
use super::declassify::{self, Declassified};
use super::follower::{BOOT_CYCLES, End, Follower, MOST_CYCLES, Storage};
use super::labels::Labels;
use super::layout::Layout;
use super::places::{self, Places};
use super::window::Points;
use super::{Captured, Checked, Cycle, Ending, Obstacle, Run, RunEnd, Stop, Unchecked};
use crate::cpu::{self, Bus, Core, Fence, Isa, Request, Step, Trace};
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, Store};
use crate::firmware::Firmware;
use crate::policy::{self, Moment, Policy};
use crate::sim::{Fault, Memory, Simulator};

/// Code is read as it is in the concrete run.
impl Storage for (&mut Memory, &Store) {
    fn load(&mut self, address: u32, bytes: &[u8]) {
        self.0.load(address, bytes);
    }

    fn code_at(&self, address: u32) -> u32 {
        self.0.concrete_word(self.1, address)
    }

    fn is_mapped(&self, address: u32) -> bool {
        self.0.is_mapped(address)
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Reset(u32),
    Running,
    Ended,
    Aborted,
}

/// What a cycle left undone when it met something that cannot be followed symbolically.
enum Undone {
    Everything,
    Memory(Vec<Request>),
}

pub(crate) struct FirmwareRun {
    isa: &'static dyn Isa,
    bus: Bus,
    follower: Follower,
    places: Places,
    /// For each output, where it is declassified, and whether that is due.
    declassifications: Vec<(Points, Option<Fence>)>,
    /// The start was reached symbolically, and the labels in memory are due.
    has_started: bool,
    must_lay: bool,
    phase: Phase,
    cycle: u64,
    limit: u64,
    effort: u64,
    undone: Option<Undone>,
    /// What forced the run to go on concretely after a window had closed. It matters if another opens.
    dormant: Option<Stop>,
    unchecked: Unchecked,
    ending: Ending,
}

fn assumptions(core: &Core, run: &policy::FirmwareRun) -> Vec<String> {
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
        core: &Core,
        firmware: &Firmware,
        policy: &Policy,
        run: &policy::FirmwareRun,
        transitions: bool,
        effort: u64,
    ) -> Result<Self> {
        let isa = cpu::isa(core.profile.architecture);
        let layout = Layout::new(firmware, isa, policy, run)?;
        let caller = Caller::new(&layout, isa, run)?;
        let mut bus = Bus::new(core, isa, layout.stub, transitions, effort);
        layout.fill(&mut bus.memory);
        bus.memory.load(layout.stub, &caller.stub.code);
        let mut ending = Ending { assumptions: assumptions(core, run), ..Ending::default() };
        let mut declassifications = Vec::new();
        for output in &policy.outputs {
            let point = if let Some(Moment::Code(point)) = &output.declassify { Some(point) } else { None };
            ending
                .assumptions
                .extend(point.map(|point| declassify::assumption(output, format!("`{point}`"))));
            declassifications.push((Points::new(&layout, point)?, None));
        }
        Ok(Self {
            isa,
            bus,
            places: Places::new(&layout, core, isa, policy)?,
            follower: Follower::new(&layout, run, isa, caller, Trace::new(core, effort))?,
            declassifications,
            has_started: false,
            must_lay: false,
            phase: Phase::Reset(core.profile.reset_cycles),
            cycle: 0,
            limit: run.max_cycles.unwrap_or(MOST_CYCLES),
            effort,
            undone: None,
            dormant: None,
            unchecked: Unchecked::default(),
            ending,
        })
    }

    /// Whether an obstacle has ended the proof.
    pub fn has_stopped(&self) -> bool {
        !self.ending.stops.is_empty()
    }

    /// Whether the latest cycle was followed for all inputs.
    pub fn is_symbolic(&self) -> bool {
        !self.ending.concrete && self.undone.is_none()
    }

    /// Runs up to the cycle in which the firmware's first instruction begins, which is cycle 0.
    fn boot(&mut self, sim: &mut Simulator, labels: &mut Labels, reset_cycles: u32) -> Result<Cycle> {
        self.places.map(&mut sim.store, &mut self.bus.memory, labels)?;
        self.bus.reset(sim, reset_cycles);
        self.phase = Phase::Running;
        for _ in 0..BOOT_CYCLES {
            let cycle = self.act(sim, labels)?;
            if self.follower.caller.made > 0 || !matches!(self.phase, Phase::Running) {
                return Ok(cycle);
            }
            self.bus.tick(sim);
        }
        bail!(
            "the core did not reach the firmware in {BOOT_CYCLES} cycles; check the profile's reset, ties and `reset_address`"
        )
    }

    /// Reacts to a settled cycle.
    fn act(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Cycle> {
        let checked = if self.follower.window.is_open() { Checked::Everything } else { Checked::Nothing };
        let mut cycle = Cycle {
            number: self.cycle,
            checked,
            pcs: None,
            pipeline: Default::default(),
            ram: Vec::new(),
            outputs: Vec::new(),
            rewritten: false,
        };
        let was_concrete = self.ending.concrete;
        self.follower.trace.find_executing(sim);
        let followed = self
            .bus
            .requests(sim)
            .and_then(|requests| Ok((self.follower.trace.step(sim, &requests)?, requests)));
        let requests = match followed {
            Ok((step, _)) if self.follow(sim, labels, &step, &mut cycle)? => self.bus.requests(sim),
            Ok((_, requests)) => Ok(requests),
            Err(steering) => {
                self.give_up(Obstacle::Control(steering), Undone::Everything);
                Ok(Vec::new())
            }
        };
        match requests {
            Ok(requests) => self.serve(sim, labels, requests),
            Err(steering) => self.abort(Obstacle::Control(steering)),
        }
        if was_concrete {
            self.ending.stops.extend(self.dormant.take_if(|_| self.follower.window.is_running()));
            cycle.checked = Checked::Nothing;
        }
        cycle.pcs = Some([self.follower.trace.pc, self.follower.trace.previous_pc]);
        cycle.pipeline = self.follower.trace.pipeline;
        cycle.ram = self.bus.probes();
        Ok(cycle)
    }

    /// Does what the policy asks at this point of the program. Says whether that changed any wire.
    fn follow(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        step: &Step,
        cycle: &mut Cycle,
    ) -> Result<bool> {
        if self.bus.is_booting() {
            return Ok(false);
        }
        let cue = self.follower.follow(step, &mut (&mut self.bus.memory, &sim.store));
        let mut changed = false;
        if let Some(call) = cue.registers.filter(|_| !self.ending.concrete) {
            self.has_started = true;
            changed = self.lay_registers(sim, labels, step, call)?;
        }
        self.must_lay |= cue.memory && self.has_started;
        // An earlier store that is still on its way would overwrite a label.
        if self.must_lay && !(self.bus.has_late_stores() && self.follower.has_older_stores()) {
            self.must_lay = false;
            let contents = self.places.contents(&mut sim.store, labels, false, 0)?;
            self.write(sim, contents);
        }
        let silence = Step::default();
        cycle.rewritten = self.declassify(sim, labels, if cue.is_running { step } else { &silence })?;
        cycle.checked = cue.checked;
        match cue.end.filter(|_| matches!(self.phase, Phase::Running)) {
            Some(End::Finished | End::Early) => {
                self.phase = Phase::Ended;
                if cycle.checked == Checked::Everything {
                    cycle.checked = Checked::Sources;
                }
            }
            Some(End::Trapped) => self.trap(sim),
            _ => {}
        }
        Ok(changed || cycle.rewritten)
    }

    fn lay_registers(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        step: &Step,
        call: u64,
    ) -> Result<bool> {
        let contents = self.places.contents(&mut sim.store, labels, true, call)?;
        if contents.is_empty() {
            return Ok(false);
        }
        if !self.follower.can_lay_registers(step) {
            let reason =
                "labels cannot be laid in registers while earlier instructions are still writing; use `call`";
            self.abort(Obstacle::Run { reason: reason.into(), option: None });
        }
        self.write(sim, contents);
        Ok(true)
    }

    fn write(&mut self, sim: &mut Simulator, contents: impl IntoIterator<Item = (places::Bit, Expr)>) {
        let written = contents
            .into_iter()
            .try_for_each(|(bit, expr)| places::write(sim, &mut self.bus.memory, bit, expr));
        written.unwrap_or_else(|fault| self.abort(Obstacle::Memory(fault)));
        sim.settle();
    }

    fn declassify(&mut self, sim: &mut Simulator, labels: &mut Labels, step: &Step) -> Result<bool> {
        let mut rewritten = false;
        for number in 0..self.declassifications.len() {
            let (points, due) = &mut self.declassifications[number];
            if points.surely_met(step) {
                due.get_or_insert(self.follower.trace.fence());
            }
            if due.take_if(|fence| self.follower.trace.has_drained(*fence)).is_none() || self.ending.concrete
            {
                continue;
            }
            let (output, shares) = &self.places.outputs[number];
            let declassified = match places::read(sim, &mut self.bus.memory, shares) {
                Ok(old) => Declassified::new(&mut sim.store, labels, output, &old, self.effort)?
                    .map_err(|reason| Obstacle::Run { reason, option: Some("--effort") }),
                Err(fault) => Err(Obstacle::Memory(fault)),
            };
            match declassified {
                Ok(declassified) => {
                    let last = shares[shares.len() - 1].clone();
                    sim.rewrite(|_, expr| declassified.replace(expr));
                    self.bus.rewrite(|expr| declassified.replace(expr));
                    self.write(sim, last.into_iter().zip(declassified.share));
                    rewritten = true;
                }
                Err(obstacle) => self.abort(obstacle),
            }
        }
        Ok(rewritten)
    }

    fn trap(&mut self, sim: &Simulator) {
        let trace = &mut self.follower.trace;
        let cause = self
            .isa
            .trap_cause(self.bus.memory.concrete_word(&sim.store, trace.pc))
            .filter(|_| trace.is_exact());
        let reason = format!(
            "the core trapped: {}",
            cause.unwrap_or("an illegal instruction, a system call or a bad access")
        );
        // The refused instruction never gets as far as executing.
        trace.executing = trace.pc;
        self.abort(Obstacle::Run { reason, option: None });
    }

    fn serve(&mut self, sim: &mut Simulator, labels: &mut Labels, requests: Vec<Request>) {
        if !matches!(self.phase, Phase::Running) {
            return;
        }
        let (places, concrete) = (&mut self.places, self.ending.concrete);
        let served = self.bus.serve(sim, &requests, |store, memory, address| {
            // This load overtakes the wait for earlier stores, the last of which has just been served.
            if std::mem::take(&mut self.must_lay) {
                places.lay_in_memory(store, memory, labels)?;
            }
            places.renew(store, memory, labels, address, concrete)
        });
        match served {
            Ok(()) => {}
            Err(fault @ Fault::Unmapped(_)) if concrete || self.follower.window.is_running() => {
                self.abort(Obstacle::Memory(fault))
            }
            Err(fault) => self.give_up(Obstacle::Memory(fault), Undone::Memory(requests)),
        }
    }

    fn here(&self, obstacle: Obstacle) -> Stop {
        Stop { obstacle, cycle: self.cycle, pc: Some(self.follower.trace.executing) }
    }

    fn abort(&mut self, obstacle: Obstacle) {
        self.ending.stops.push(self.here(obstacle));
        self.phase = Phase::Aborted;
    }

    /// The proof stops here, but the concrete run goes on to its outputs.
    fn give_up(&mut self, obstacle: Obstacle, undone: Undone) {
        let stop = self.here(obstacle);
        let window = &self.follower.window;
        if window.has_closed && !window.is_open() && !window.is_running() {
            self.dormant = Some(stop);
        } else {
            self.ending.stops.push(stop);
        }
        self.undone = Some(undone);
    }

    fn continue_concretely(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        undone: Undone,
    ) -> Result<()> {
        self.ending.concrete = true;
        sim.rewrite(|store, expr| Expr::literal(store.concrete(expr)));
        self.bus.memory.make_concrete(&sim.store);
        self.bus.rewrite(|_| Expr::ZERO);
        match undone {
            Undone::Everything => _ = self.act(sim, labels)?,
            Undone::Memory(requests) => self.serve(sim, labels, requests),
        }
        Ok(())
    }
}

impl Run for FirmwareRun {
    fn step(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>> {
        if let Some(undone) = self.undone.take() {
            self.continue_concretely(sim, labels, undone)?;
        }
        let cycle = match self.phase {
            Phase::Ended | Phase::Aborted => return Ok(None),
            Phase::Reset(cycles) => self.boot(sim, labels, cycles)?,
            _ if self.cycle + 1 >= self.limit => {
                let reason = format!("the run did not end within {} cycles", self.limit);
                self.abort(Obstacle::Run { reason, option: Some("`max_cycles` or `stop` in the policy") });
                return Ok(None);
            }
            _ => {
                self.cycle += 1;
                self.bus.tick(sim);
                self.act(sim, labels)?
            }
        };
        self.unchecked.record(sim, &cycle);
        Ok(Some(cycle))
    }

    fn finish(&mut self, sim: &mut Simulator) -> Result<Ending> {
        let mut ending = std::mem::take(&mut self.ending);
        ending.assumptions.extend(self.unchecked.assumption());
        if let Some(stop) = &self.dormant {
            let sentence = format!(
                "From cycle {} on, after the last window, only the concrete run was followed.",
                stop.cycle
            );
            ending.assumptions.push(sentence);
        }
        if !matches!(self.phase, Phase::Ended) {
            return Ok(ending);
        }
        let (pc, reason) = (Some(self.follower.trace.pc), "the program came to its end".into());
        ending.coverage.end = Some(RunEnd { cycle: self.cycle, pc, reason, is_complete: true });
        if ending.stops.is_empty() {
            self.follower.require_reached()?;
            self.declassifications.iter().try_for_each(|(points, _)| points.require_all())?;
            let Caller { made, calls, .. } = self.follower.caller;
            if made < calls {
                let reason = format!("the run ended in call {made} of {calls}");
                ending.stops.push(self.here(Obstacle::Run { reason, option: None }));
            }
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
}
