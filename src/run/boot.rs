//! A firmware policy resolved and the core booted, for simulators other than the symbolic one.

use std::sync::Arc;

use hashbrown::HashMap;

use super::driver::Driver;
use super::labels::Labels;
use super::layout::Layout;
use super::places::{PlaceBit, Places};
use crate::base::error::Result;
use crate::cpu::{LinkedCore, Wires};
use crate::expr::Expr;
use crate::firmware::Firmware;
use crate::policy::{self, Policy};
use crate::sim::{Memory, Program, Simulator, Stability};

/// All that runs of one policy have in common. They begin as the core fetches the stub that calls the firmware.
pub(crate) struct BootState {
    pub masters: Vec<Wires>,
    /// What each master's read bus carries.
    pub answers: Vec<u32>,
    pub flops: Vec<bool>,
    pub places: Arc<Places>,
    /// For a run that a proof rests on, and for one that is only a sample.
    pub monitored: Driver,
    pub driver: Driver,
    memory: Memory,
    /// By aligned address. Every other word is 0 or does not exist.
    words: HashMap<u32, u32>,
}

impl BootState {
    pub fn new(
        core: &LinkedCore,
        firmware: &Firmware,
        policy: &Policy,
        run: &policy::FirmwareSection,
    ) -> Result<Self> {
        let layout = Layout::new(firmware, policy, run)?;
        let (mut monitored, mut bus) = Driver::new(core, &layout, policy, run, false, 1)?;
        let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
        monitored.boot(&mut sim, &mut bus, &mut Labels::new(0, false))?;
        monitored.distrust_guessed_timing(core);
        let places = monitored.places.clone();
        let thread_locals =
            layout.thread_locals.zip(firmware.thread_locals.as_ref().map(|it| it.bytes.len()));
        let added = thread_locals.into_iter().chain([(layout.stub, monitored.stub_length())]);
        let segments = firmware.segments.iter().flat_map(|segment| {
            [segment.load_address, segment.run_address].map(|start| (start, segment.bytes.len()))
        });
        let labelled = places.labels.iter().flat_map(|(_, shares)| shares).flatten().filter_map(|bit| {
            if let PlaceBit::Memory { address, .. } = *bit { Some((address, 1)) } else { None }
        });
        let mut words = HashMap::new();
        for (start, length) in segments.chain(labelled).chain(added) {
            for address in (0..length as u32).map(|offset| (start + offset) & !3) {
                words.entry(address).or_insert_with(|| bus.memory.concrete_word(sim.store(), address));
            }
        }
        Ok(Self {
            answers: bus.masters.iter().map(|wires| sim.literal(&wires.read_data).unwrap_or(0)).collect(),
            flops: (0..core.netlist.registers.len()).map(|flop| sim.content(flop) == Expr::ONE).collect(),
            driver: monitored.without_monitor(),
            monitored,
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
