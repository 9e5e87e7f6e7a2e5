//! Which instruction runs: from the glue's trace ports, or else guessed from the fetches.

use std::ops::RangeInclusive;

use super::LinkedCore;
use super::bus::{Request, SymbolicControl, control, port};
use super::speculation::{Fetch, Fetches};
use crate::netlist::Net;
use crate::sim::Simulator;

/// No core fetches this many bytes ahead of the instruction that it runs.
const LOOKAHEAD: u32 = 32;

/// What the program did in one cycle.
#[derive(Default)]
pub(crate) struct TraceStep {
    /// The addresses of which one may have begun to run. With a trace, the one that did.
    pub perhaps: Option<RangeInclusive<u32>>,
    /// Likewise, where that is beyond doubt.
    pub surely: Option<RangeInclusive<u32>>,
    /// The program came here by a jump.
    pub jumped: bool,
    pub trap: bool,
}

/// With trace ports: whether an instruction began in this cycle, and how many have begun and not finished.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pipeline {
    pub began: bool,
    pub unfinished: usize,
}

/// Marks a moment, to tell when the instructions before it have finished.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    issued: u64,
    cycle: u64,
}

#[derive(Clone)]
struct TracePorts {
    pc: Vec<Net>,
    /// `pc_valid`, `issue`, `trap` and `pending`.
    status: Vec<Net>,
}

#[derive(Clone)]
pub(crate) struct Trace {
    ports: Option<TracePorts>,
    executes_at_pc: bool,
    drain: u64,
    effort: u64,
    cycle: u64,
    /// Without ports, the latest fetch.
    pub pc: u32,
    pub previous_pc: u32,
    /// The instruction that drives the ALU and the data bus. A deeper pipeline has it behind `pc`.
    pub executing: u32,
    last_issued: u32,
    /// The instruction at `pc` has not left its stage.
    waiting: bool,
    issuing: bool,
    issued: u64,
    pub pending: u64,
    pub pipeline: Pipeline,
    /// Without ports: where the latest jump led, and the cycle of the latest fetch.
    jump_target: u32,
    repeats_jump: bool,
    fetch_cycle: u64,
    fetches: Fetches,
}

impl Trace {
    pub fn new(core: &LinkedCore, effort: u64) -> Self {
        let port = |name| port(&core.netlist, name);
        let ports = || TracePorts {
            pc: port("pc"),
            status: ["pc_valid", "issue", "trap", "pending"].map(port).concat(),
        };
        Self {
            ports: core.has_trace.then(ports),
            executes_at_pc: core.profile.executes_at_pc,
            drain: core.profile.drain.into(),
            effort,
            cycle: 0,
            pc: 0,
            previous_pc: 0,
            executing: 0,
            last_issued: 0,
            waiting: false,
            issuing: false,
            issued: 0,
            pending: 0,
            pipeline: Pipeline::default(),
            jump_target: 0,
            repeats_jump: false,
            fetch_cycle: 0,
            fetches: Fetches::new(core.profile.speculative_fetch),
        }
    }

    pub fn is_exact(&self) -> bool {
        self.ports.is_some()
    }

    /// Call it before [`Self::step`]. It works even in a cycle whose control is not constant.
    pub fn find_executing(&mut self, sim: &Simulator) {
        let [status, pc] = self.nets();
        let pending = status.get(3..).and_then(|nets| sim.literal(nets));
        self.note_executing(pending, self.is_executing_pc(pending).then(|| sim.literal(pc)).flatten());
    }

    /// Whether the instruction at `pc` drives the ALU and the data bus while so many are pending.
    pub fn is_executing_pc(&self, pending: Option<u32>) -> bool {
        self.is_exact() && (self.executes_at_pc || pending == Some(0))
    }

    /// The same on values that any simulator has read, as far as they are known.
    pub fn note_executing(&mut self, pending: Option<u32>, pc: Option<u32>) {
        if self.issuing || self.ports.is_none() {
            self.last_issued = self.pc;
        }
        self.executing = pc.filter(|_| self.is_executing_pc(pending)).unwrap_or(self.last_issued);
    }

    /// Call it once a cycle. After an error nothing has changed.
    pub fn step(&mut self, sim: &mut Simulator, requests: &[Request]) -> Result<TraceStep, SymbolicControl> {
        let [status, pc] = self.nets();
        let status = control(sim, status, "the pipeline's handshake", self.effort)?;
        let arrival = self.arrives(status).then(|| control(sim, pc, "the program counter", self.effort));
        Ok(self.advance(requests, status, arrival.transpose()?))
    }

    /// The nets of the status and of the program counter; none without a trace.
    pub fn nets(&self) -> [&[Net]; 2] {
        self.ports.as_ref().map_or([&[]; 2], |ports| [&ports.status, &ports.pc])
    }

    /// Whether the instruction at `pc` has yet to leave its stage.
    pub fn is_waiting(&self) -> bool {
        self.waiting
    }

    /// Whether a new instruction begins in a cycle with this status.
    pub fn arrives(&self, status: u32) -> bool {
        status & 1 == 1 && !self.waiting
    }

    /// [`step`](Self::step) on values that any simulator has read from [`nets`](Self::nets).
    pub fn advance(&mut self, requests: &[Request], status: u32, arrival: Option<u32>) -> TraceStep {
        if !self.is_exact() {
            return self.follow_fetches(requests);
        }
        let [valid, issue, trap] = [0, 1, 2].map(|bit| status >> bit & 1 == 1);
        self.cycle += 1;
        self.issued += u64::from(std::mem::replace(&mut self.issuing, issue));
        self.pending = (status >> 3).into();
        self.waiting = (self.waiting || valid) && !issue;
        let unfinished = self.pending as usize + usize::from(self.waiting || issue);
        self.pipeline = Pipeline { began: arrival.is_some(), unfinished };
        let mut step = TraceStep { trap, ..TraceStep::default() };
        if let Some(pc) = arrival {
            step.jumped = ![2, 4].contains(&pc.wrapping_sub(self.pc));
            (step.perhaps, step.surely) = (Some(pc..=pc), Some(pc..=pc));
            self.previous_pc = std::mem::replace(&mut self.pc, pc);
        }
        step
    }

    fn follow_fetches(&mut self, requests: &[Request]) -> TraceStep {
        self.cycle += 1;
        let fetch = requests.iter().find_map(|request| match request {
            Request::Fetch(address) => Some(address & !3),
            _ => None,
        });
        let Some(word) = fetch else {
            return TraceStep::default();
        };
        self.fetch_cycle = self.cycle;
        let perhaps = Some(word..=word + 3);
        let (word, jumped) = match self.fetches.follow(word) {
            Fetch::Next => (word, false),
            Fetch::Jump(target) => (target, true),
            Fetch::Guess => return TraceStep { perhaps, ..TraceStep::default() },
        };
        self.previous_pc = std::mem::replace(&mut self.pc, word);
        if jumped {
            self.repeats_jump = std::mem::replace(&mut self.jump_target, word) == word;
        }
        let passed = word.checked_sub(LOOKAHEAD).filter(|&passed| passed > self.jump_target);
        let surely = if jumped { Some(word) } else { passed };
        TraceStep { perhaps, surely: surely.map(|word| word..=word + 3), jumped, trap: false }
    }

    /// Without a trace: the last two jumps led to the same word.
    pub fn repeats_jump(&self) -> bool {
        self.repeats_jump
    }

    /// Without a trace: the core has stopped fetching.
    pub fn is_asleep(&self) -> bool {
        !self.is_exact() && self.cycle > self.fetch_cycle + self.drain
    }

    /// Without a trace: the addresses that may have run last before the fetch of `word` was given up.
    pub fn shortly_before(word: u32) -> impl Iterator<Item = u32> {
        (word.saturating_sub(LOOKAHEAD)..word.saturating_add(4)).step_by(2)
    }

    /// How many instructions have left the stage of `pc`.
    pub fn issued(&self) -> u64 {
        self.issued + u64::from(self.issuing)
    }

    /// With trace ports: all that its future answers depend on, but for how long the run has taken.
    pub fn key(&self) -> impl Iterator<Item = u64> {
        let flags = [self.waiting, self.issuing].map(u64::from);
        [self.pc, self.previous_pc, self.last_issued]
            .map(u64::from)
            .into_iter()
            .chain(flags)
            .chain([self.pending])
    }

    /// The same for a fence.
    pub fn key_of(&self, fence: Fence) -> u64 {
        self.issued - fence.issued
    }

    /// Just before the instruction that is now at `pc`.
    pub fn fence(&self) -> Fence {
        Fence { issued: self.issued, cycle: self.cycle }
    }

    /// Whether all instructions before the fence have finished, and their writes are visible.
    pub fn has_drained(&self, fence: Fence) -> bool {
        match self.ports {
            Some(_) => self.pending <= self.issued - fence.issued,
            None => self.cycle >= fence.cycle + self.drain,
        }
    }

    /// Whether the instruction after the fence may reach memory now, where the earlier ones no longer do.
    pub fn has_passed(&self, fence: Fence) -> bool {
        !self.is_exact() || self.executes_at_pc || self.has_drained(fence) || self.issued > fence.issued
    }
}
