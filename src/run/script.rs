//! A firmware policy resolved and the core booted, for simulators other than the symbolic one.

use hashbrown::HashMap;

use super::caller::Caller;
use super::follower::{BOOT_CYCLES, Follower, MOST_CYCLES};
use super::labels::Labels;
use super::layout::Layout;
use super::places::{Bit, Places};
use crate::cpu::{self, Bus, Core, Trace, Wires};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::firmware::Firmware;
use crate::policy::{self, Policy};
use crate::sim::{Memory, Program, Simulator, Stability};

/// All that runs of one policy have in common. They begin as the core fetches the stub that calls the firmware.
pub(crate) struct Script {
    pub masters: Vec<Wires>,
    /// What each master's read bus carries.
    pub answers: Vec<u32>,
    pub flops: Vec<bool>,
    pub places: Places,
    pub follower: Follower,
    /// `max_cycles`, or its default.
    pub limit: u64,
    memory: Memory,
    /// By aligned address. Every other word is 0 or does not exist.
    words: HashMap<u32, u32>,
}

/// Says whether the core has left its boot code.
fn boot(sim: &mut Simulator, bus: &mut Bus, trace: &mut Trace) -> Option<bool> {
    let requests = bus.requests(sim).ok()?;
    trace.step(sim, &requests).ok()?;
    bus.serve(sim, &requests, |_, _, _| Ok(())).ok()?;
    bus.tick(sim);
    Some(!bus.is_booting())
}

impl Script {
    pub fn new(core: &Core, firmware: &Firmware, policy: &Policy, run: &policy::FirmwareRun) -> Result<Self> {
        let isa = cpu::isa(core.profile.architecture);
        let layout = Layout::new(firmware, isa, policy, run)?;
        let caller = Caller::new(&layout, isa, run)?;
        let places = Places::new(&layout, core, isa, policy)?;
        let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
        let (mut bus, mut trace) = (Bus::new(core, isa, layout.stub, false, 1), Trace::new(core, 1));
        layout.fill(&mut bus.memory);
        bus.memory.load(layout.stub, &caller.stub.code);
        places.map(&mut sim.store, &mut bus.memory, &mut Labels::new(0, false))?;
        bus.reset(&mut sim, core.profile.reset_cycles);
        if !(0..BOOT_CYCLES).any(|_| boot(&mut sim, &mut bus, &mut trace) == Some(true)) {
            bail!("the core did not boot; check the profile's reset, ties and `reset_address`");
        }

        let segments = firmware.segments.iter().flat_map(|segment| {
            [segment.load_address, segment.run_address].map(|start| (start, segment.bytes.len()))
        });
        let labelled =
            places.labels.iter().flat_map(|(_, shares)| shares).flatten().filter_map(|bit| {
                if let Bit::Memory { address, .. } = *bit { Some((address, 1)) } else { None }
            });
        let mut words = HashMap::new();
        for (start, length) in segments.chain(labelled).chain([(layout.stub, caller.stub.code.len())]) {
            for address in (0..length as u32).map(|offset| (start + offset) & !3) {
                words.entry(address).or_insert_with(|| bus.memory.concrete_word(&sim.store, address));
            }
        }
        Ok(Self {
            answers: bus.masters.iter().map(|wires| sim.literal(&wires.read_data).unwrap_or(0)).collect(),
            flops: (0..core.netlist.registers.len()).map(|flop| sim.content(flop) == Expr::ONE).collect(),
            follower: Follower::new(&layout, run, isa, caller, trace)?,
            limit: run.max_cycles.unwrap_or(MOST_CYCLES),
            masters: bus.masters,
            memory: bus.memory,
            places,
            words,
        })
    }

    /// The word at an aligned address before the run, if it exists.
    pub fn word(&self, address: u32) -> Option<u32> {
        self.words.get(&address).copied().or_else(|| self.memory.is_mapped(address).then_some(0))
    }
}
