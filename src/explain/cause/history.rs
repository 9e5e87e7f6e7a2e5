//! Remembers when each register, input and RAM word last changed, and so which instruction wrote it.
//!
//! An instruction writes some cycles after it has read its operands, and the flip-flops between the fetch bus and a net
//! tell how many. Cycles outside the window are followed too, since what they leave behind can leak inside it.

use std::cell::OnceCell;

use hashbrown::HashMap;

use crate::cpu::{LinkedCore, MasterProfile, RamProbe};
use crate::netlist::{Gate, Net};
use crate::run::{Checked, Cycle, Design};
use crate::sim::{Cell, Settled, Simulator};

/// Deeper than any pipeline that a profile describes.
const MOST_STAGES: u8 = 8;
/// Past this many, only the addresses that a write leads to are kept.
const MOST_PCS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct LastWrite {
    cycle: u64,
    /// The value came in on a read bus one cycle before.
    loaded: bool,
    /// The policy may have put it there, as it does with a label in a register.
    may_be_label: bool,
}

/// When a value got to its place, and the address of the instruction that put it there.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    pub cycle: Option<u64>,
    pub pc: Option<u32>,
    /// The instruction began before the present window.
    pub is_leftover: bool,
}

/// Each pair holds the last write but one, then the last.
#[derive(Default)]
pub(crate) struct History {
    first: u64,
    next: u64,
    /// The cycle after the last unchecked one.
    window_start: u64,
    /// From the cycle `first` on, and of earlier cycles those that a change may ask for.
    pcs: Vec<u32>,
    earlier_pcs: HashMap<u64, u32>,
    changes: Vec<[Option<LastWrite>; 2]>,
    ram: HashMap<(&'static str, Option<u32>), [Option<u64>; 2]>,
    is_bus: Vec<bool>,
    loaded: Vec<Settled>,
    pipeline: OnceCell<StageDelays>,
}

/// How many cycles after an instruction reads its operands each net works for it.
struct StageDelays {
    lags: Vec<u8>,
    /// Of the cycle in which the RAM gets the request.
    load: u8,
    store: u8,
}

impl StageDelays {
    /// A net's stage is the fewest flip-flops between it and the fetch bus, so no profile has to list stages.
    fn of(core: &LinkedCore) -> Self {
        let netlist = &core.netlist;
        let port = |name: String| {
            let ports = netlist.inputs.iter().chain(&netlist.outputs);
            ports
                .filter(move |port| port.name == name)
                .flat_map(|port| port.nets.iter().map(|net| net.index()))
        };
        let first_port = |wanted: fn(&&MasterProfile) -> bool, suffix: &str| {
            let master = core.profile.masters.iter().find(wanted);
            port(master.map(|master| format!("{}_{suffix}", master.name)).unwrap_or_default())
        };
        let mut stages = vec![MOST_STAGES; netlist.gates.len()];
        // A further fetch bus is often shared with loads, whose data would be a short cut to every stage.
        first_port(|master| master.fetches, "rdata").for_each(|net| stages[net] = 0);
        for _ in 0..MOST_STAGES {
            for register in &netlist.registers {
                stages[register.output.index()] = (stages[register.next.index()] + 1).min(MOST_STAGES);
            }
            for (net, gate) in netlist.gates.iter().enumerate() {
                stages[net] = gate.inputs().map(|input| stages[input.index()]).fold(stages[net], u8::min);
            }
        }
        let decoder = port("issue".into()).map(|net| stages[net]).find(|&stage| stage < MOST_STAGES);
        let lag =
            |stage: u8| if stage < MOST_STAGES { stage.saturating_sub(decoder.unwrap_or(0)) } else { 0 };
        let bus = |wanted| first_port(wanted, "addr").map(|net| stages[net]).min().map_or(0, lag);
        let (load, store) = (bus(|master| master.reads && !master.fetches), bus(|master| master.writes));
        let lags = netlist.gates.iter().zip(stages).map(|(gate, stage)| match gate {
            Gate::Input => load + 1,
            Gate::Register => lag(stage).max(1),
            _ => lag(stage),
        });
        Self { lags: lags.collect(), load, store }
    }
}

impl History {
    /// Call it in every cycle.
    pub fn follow(&mut self, design: &Design, sim: &Simulator, cycle: &Cycle) {
        if self.changes.is_empty() {
            self.start(design, sim, cycle.step());
        }
        if self.pcs.len() >= MOST_PCS {
            self.drop_unreachable_pcs();
        }
        self.next += 1;
        if cycle.checked == Checked::Nothing {
            self.window_start = self.next;
        }
        self.pcs.extend(cycle.pcs.map(|[pc, _]| pc));
        let earlier = self.loaded.len();
        for cell in sim.changed_sources().iter().map(|&cell| cell as Cell) {
            let (value, last) = (sim.value(cell), self.changes[cell][1]);
            if last.is_none_or(|last| last.cycle != cycle.step()) {
                let loaded = !self.is_bus[cell] && self.loaded[..earlier].contains(&value);
                self.changes[cell] =
                    [last, Some(LastWrite { cycle: cycle.step(), loaded, may_be_label: cycle.rewritten })];
            }
            if self.is_bus[cell] && !value.is_literal() {
                self.loaded.push(value);
            }
        }
        self.loaded.drain(..earlier);
        for ram in cycle.ram.iter().filter(|ram| ram.old != ram.new) {
            let writes = self.ram.entry((ram.name, ram.target)).or_default();
            *writes = [writes[1], Some(cycle.step())];
        }
    }

    fn start(&mut self, design: &Design, sim: &Simulator, cycle: u64) {
        let sources =
            (1..sim.program.cell_count()).take_while(|&cell| sim.program.is_source(cell)).count() + 1;
        let mut is_bus = vec![false; sources];
        if design.firmware().is_some() {
            let inputs = design.netlist().inputs.iter().flat_map(|port| &port.nets);
            inputs.for_each(|&net| is_bus[sim.program.cell(net)] = true);
        }
        (self.first, self.next, self.window_start) = (cycle, cycle, cycle);
        (self.changes, self.is_bus) = (vec![[None; 2]; sources], is_bus);
    }

    /// The instruction that read its operands `lag` cycles before `cycle`.
    fn writer(&self, design: &Design, cycle: u64, lag: impl Fn(&StageDelays) -> u8) -> Arrival {
        let unknown = Arrival { cycle: Some(cycle), ..Arrival::default() };
        let Design::Firmware(core, firmware) = design else { return unknown };
        let lag = lag(self.pipeline.get_or_init(|| StageDelays::of(core)));
        let Some(begun) = cycle.checked_sub(lag.into()) else { return unknown };
        let is_leftover = begun < self.window_start;
        // The code with which aleak calls a function is not the user's to change.
        let pc = self.pc_in(begun).filter(|&pc| !is_leftover || firmware.is_code(pc));
        Arrival { pc, is_leftover, ..unknown }
    }

    fn pc_in(&self, cycle: u64) -> Option<u32> {
        cycle
            .checked_sub(self.first)
            .map_or(self.earlier_pcs.get(&cycle), |at| self.pcs.get(at as usize))
            .copied()
    }

    /// Drops the values of a store that was collected.
    pub fn forget(&mut self) {
        self.loaded.clear();
        self.drop_unreachable_pcs();
    }

    fn drop_unreachable_pcs(&mut self) {
        let changes = self.changes.iter().flatten().flatten().map(|change| change.cycle);
        let mut cycles: Vec<u64> =
            changes.chain(self.ram.values().flatten().flatten().copied()).chain([self.next]).collect();
        cycles.sort_unstable();
        cycles.dedup();
        let asked =
            cycles.into_iter().flat_map(|cycle| cycle.saturating_sub(2 * u64::from(MOST_STAGES))..=cycle);
        self.earlier_pcs = asked.filter_map(|cycle| Some((cycle, self.pc_in(cycle)?))).collect();
        self.pcs.clear();
        self.first = self.next;
    }

    /// The instruction of this window that a gate works for, now or one cycle ago.
    pub fn user(&self, design: &Design, net: Net, old: bool) -> Option<u32> {
        let user = self.writer(design, self.next - 1, |pipeline| pipeline.lags[net.index()] + u8::from(old));
        user.pc.filter(|_| !user.is_leftover)
    }

    /// Of the present or the previous value of a register or an input.
    pub(super) fn arrival(&self, design: &Design, net: Net, cell: Cell, old: bool) -> Arrival {
        let [earlier, last] = self.changes[cell];
        let is_new = last.is_some_and(|last| last.cycle + 1 == self.next);
        let Some(LastWrite { cycle, loaded, may_be_label }) = (if old && is_new { earlier } else { last })
        else {
            return Arrival::default();
        };
        let lag =
            |pipeline: &StageDelays| if loaded { pipeline.load + 2 } else { pipeline.lags[net.index()] };
        let arrival = self.writer(design, cycle, lag);
        let cycle = Some(if design.netlist().phase.is_some() { cycle / 2 } else { cycle });
        Arrival { cycle, pc: arrival.pc.filter(|_| !(may_be_label && arrival.is_leftover)), ..arrival }
    }

    pub(super) fn ram_arrival(&self, design: &Design, ram: &RamProbe, old: bool) -> Arrival {
        let [earlier, last] = self.ram.get(&(ram.name, ram.target)).copied().unwrap_or_default();
        let cycle = if old && last == Some(self.next - 1) { earlier } else { last };
        // A word is probed as it is written, and the RAM's registers one cycle later.
        let lag = |pipeline: &StageDelays| pipeline.store + u8::from(ram.target.is_none());
        cycle.map(|cycle| self.writer(design, cycle, lag)).unwrap_or_default()
    }
}
