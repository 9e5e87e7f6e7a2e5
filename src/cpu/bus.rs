//! The RAM port: synchronous memory without wait states, shared by a core's bus masters.

use std::ops::Range;

use super::LinkedCore;
use crate::expr::{Constancy, Expr};
use crate::netlist::{Net, Netlist};
use crate::sim::{Address, Fault, Holder, Memory, Simulator, Visitor, Word};

/// Signals that steer the run and are not constant.
pub(crate) struct SymbolicControl {
    pub signal: String,
    pub members: Vec<Expr>,
    /// The wire of the first member.
    pub net: Net,
    /// A sentence on why its outcomes were not followed one by one.
    pub note: Option<&'static str>,
}

/// The value of a signal that must not depend on any label.
pub(crate) fn control(
    sim: &mut Simulator,
    nets: &[Net],
    name: &str,
    effort: u64,
) -> Result<u32, SymbolicControl> {
    if let Some(value) = sim.literal(nets) {
        return Ok(value);
    }
    let (mut value, mut members, mut first) = (0, Vec::new(), None);
    for (bit, &net) in nets.iter().enumerate() {
        let expr = sim.expr(net);
        let expr = sim.store_mut().folded_on_path(expr);
        match sim.store_mut().constancy(expr, effort) {
            Constancy::Constant(one) => value |= u32::from(one) << bit,
            _ => {
                members.push(expr.plain());
                first.get_or_insert(net);
            }
        }
    }
    first.map_or(Ok(value), |net| Err(SymbolicControl { signal: name.to_owned(), members, net, note: None }))
}

/// The nets of a port of the glue; none where it has no such port.
pub(super) fn port(netlist: &Netlist, name: &str) -> Vec<Net> {
    let mut ports = netlist.inputs.iter().chain(&netlist.outputs);
    ports.find(|port| port.name == name).map_or_else(Vec::new, |port| port.nets.clone())
}

/// A word in the RAM that a probe can sit on in this cycle.
#[derive(Debug, Clone)]
pub(crate) struct RamProbe {
    pub name: &'static str,
    pub old: Word,
    pub new: Word,
    /// A symbolic address that the probe sees as well.
    pub address: Vec<Expr>,
    /// For a written word, its address in the concrete run.
    pub target: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request {
    Idle,
    Fetch(u32),
    Load,
    Store,
}

#[derive(Clone)]
pub(crate) struct Wires {
    pub fetches: bool,
    /// For messages.
    pub handshake: String,
    pub request: Vec<Net>,
    pub address: Vec<Net>,
    pub write: Vec<Net>,
    pub enables: Vec<Net>,
    pub write_data: Vec<Net>,
    pub read_data: Vec<Net>,
    /// What the read bus carries from the next cycle on.
    pub answer: Option<Word>,
}

#[derive(Clone)]
pub(crate) struct Bus {
    pub memory: Memory,
    pub masters: Vec<Wires>,
    reset: Vec<Net>,
    reset_cycles: u32,
    /// Until the stub is fetched, this code hides whatever lies at the reset address.
    boot: Option<(Range<u32>, Vec<u8>, u32)>,
    /// The last data address and the last written word: one cycle ago, now, and in the next cycle.
    pub registers: [[Word; 3]; 2],
    written: Vec<RamProbe>,
    /// Whether the old content of a written word is probed.
    transitions: bool,
    effort: u64,
}

/// The two registers, then the word that a store changes.
pub(crate) const RAM_PROBES: [&str; 3] = ["ram.last_address", "ram.last_written_word", "ram.written_word"];
const NOTHING: Word = [Expr::ZERO; 32];

fn stored_word(sim: &mut Simulator, nets: &[Net]) -> Word {
    std::array::from_fn(|bit| sim.stored(nets[bit]))
}

impl Bus {
    pub fn new(core: &LinkedCore, stub: u32, transitions: bool, effort: u64) -> Self {
        let master = |master: &super::MasterProfile| {
            let port = |suffix: &str| port(&core.netlist, &format!("{}_{suffix}", master.name));
            Wires {
                fetches: master.fetches,
                handshake: format!("the handshake of the {} bus", master.name),
                request: port("req"),
                address: port("addr"),
                write: port("we"),
                enables: port("be"),
                write_data: port("wdata"),
                read_data: port("rdata"),
                answer: None,
            }
        };
        let (code, start) = (core.sequences().reset_code(stub), core.profile.reset_address);
        Self {
            memory: Memory::default(),
            masters: core.profile.masters.iter().map(master).collect(),
            reset: port(&core.netlist, "reset"),
            reset_cycles: core.profile.reset_cycles,
            boot: Some((start..start.saturating_add(code.len() as u32), code, stub)),
            registers: [[NOTHING; 3]; 2],
            written: Vec::new(),
            transitions,
            effort,
        }
    }

    /// Holds the core in reset, then settles the first cycle after it.
    pub fn reset(&mut self, sim: &mut Simulator) {
        let cycles = self.reset_cycles;
        for cycle in 0..=cycles {
            self.reset.iter().for_each(|&net| sim.drive(net, Expr::literal(cycle < cycles)));
            sim.settle();
            if cycle < cycles {
                sim.tick();
            }
        }
    }

    /// Whether a store reaches RAM along with the next instruction's load, as on AHB-Lite.
    pub fn has_late_stores(&self) -> bool {
        self.masters.iter().any(|master| master.read_data.is_empty())
    }

    pub fn is_booting(&self) -> bool {
        self.boot.is_some()
    }

    /// Settles the next cycle, with the answers to this one's reads.
    pub fn tick(&mut self, sim: &mut Simulator) {
        sim.tick();
        for master in &mut self.masters {
            if let Some(word) = master.answer.take() {
                master.read_data.iter().zip(word).for_each(|(&net, bit)| sim.drive(net, bit));
            }
        }
        sim.settle();
        self.registers.iter_mut().for_each(|history| history.copy_within(1.., 0));
        self.written.clear();
    }

    /// What each master asks for in this cycle.
    pub fn requests(&self, sim: &mut Simulator) -> Result<Vec<Request>, SymbolicControl> {
        let request = |master: &Wires| {
            let mut control = |nets: &[Net], name: &str| control(sim, nets, name, self.effort);
            Ok(if control(&master.request, &master.handshake)? == 0 {
                Request::Idle
            } else if control(&master.write, &master.handshake)? == 1 {
                Request::Store
            } else if master.fetches {
                Request::Fetch(control(&master.address, "the fetch address")?)
            } else {
                Request::Load
            })
        };
        self.masters.iter().map(request).collect()
    }

    /// Serves them in order, for code that has no labels to mind.
    pub fn serve(&mut self, sim: &mut Simulator, requests: &[Request]) -> Result<(), Fault> {
        for (master, &request) in requests.iter().enumerate() {
            match request {
                Request::Idle => {}
                Request::Fetch(address) => self.fetch(sim, master, address)?,
                Request::Load => self.data_address(sim, master).and_then(|it| self.load(sim, master, &it))?,
                Request::Store => {
                    _ = self.data_address(sim, master).and_then(|it| self.store(sim, master, &it))?
                }
            }
        }
        Ok(())
    }

    /// A core fetches ahead, so this may read where there is nothing.
    pub fn fetch(&mut self, sim: &mut Simulator, master: usize, address: u32) -> Result<(), Fault> {
        self.answer(sim, master, &Address::literal(address & !3))
    }

    pub fn load(&mut self, sim: &mut Simulator, master: usize, address: &Address) -> Result<(), Fault> {
        if !self.is_booting() {
            self.memory.require_mapped(sim.store_mut(), address, self.effort)?;
        }
        self.answer(sim, master, address)
    }

    fn answer(&mut self, sim: &mut Simulator, master: usize, address: &Address) -> Result<(), Fault> {
        let booted = self.boot_word(address.concrete & !3);
        self.masters[master].answer =
            Some(booted.map_or_else(|| self.memory.read(sim.store_mut(), address), Ok)?);
        Ok(())
    }

    fn boot_word(&mut self, address: u32) -> Option<Word> {
        self.boot.take_if(|(_, _, stub)| *stub == address);
        let (range, code, _) = self.boot.as_ref().filter(|(range, ..)| range.contains(&address))?;
        let bytes = &code[(address - range.start) as usize..];
        Some(std::array::from_fn(|bit| {
            Expr::literal(bytes.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1))
        }))
    }

    pub fn data_address(&mut self, sim: &mut Simulator, master: usize) -> Result<Address, Fault> {
        let nets = &self.masters[master].address;
        let address = match sim.literal(nets) {
            Some(address) => Address::literal(address),
            None => {
                let bits = stored_word(sim, nets);
                Address::new(sim.store_mut(), bits)?
            }
        };
        self.registers[0][2] = address.bits;
        Ok(address)
    }

    /// Returns a bit for each byte lane that the concrete run writes.
    pub fn store(&mut self, sim: &mut Simulator, master: usize, address: &Address) -> Result<u32, Fault> {
        let master = &self.masters[master];
        let enables = std::array::from_fn(|lane| sim.stored(master.enables[lane]));
        let data = stored_word(sim, &master.write_data);
        let store = sim.store_mut();
        let whole = enables == [Expr::ONE; 4];
        let old = if self.transitions { self.memory.read(store, address)? } else { NOTHING };
        self.memory.write(store, address, enables, &data)?;
        let new = if whole { data } else { self.memory.read(store, address)? };
        let target = Some(address.concrete & !3);
        let address = address.bits.into_iter().filter(|bit| !bit.is_literal()).collect();
        self.written.push(RamProbe { name: RAM_PROBES[2], old, new, address, target });
        self.registers[1][2] = data;
        Ok(enables.iter().rev().fold(0, |lanes, &enable| lanes << 1 | u32::from(store.concrete(enable))))
    }

    /// Those of this cycle that see anything symbolic.
    pub fn probes(&self) -> Vec<RamProbe> {
        let registers = RAM_PROBES.into_iter().zip(&self.registers);
        let registers = registers.map(|(name, &[old, new, _])| RamProbe {
            name,
            old,
            new,
            address: Vec::new(),
            target: None,
        });
        let is_symbolic = |word: &Word| word.iter().fold(false, |any, bit| any | !bit.is_literal());
        let probes = registers.chain(self.written.iter().cloned());
        probes
            .filter(|probe| is_symbolic(&probe.old) || is_symbolic(&probe.new) || !probe.address.is_empty())
            .collect()
    }

    /// Shows all that outlasts this cycle.
    pub fn visit(&mut self, visitor: Visitor) {
        let answers = self.masters.iter_mut().filter_map(|master| master.answer.as_mut());
        for bit in self.registers.as_flattened_mut().iter_mut().chain(answers).flatten() {
            *bit = visitor(*bit, Holder::State);
        }
        self.written.clear();
        self.memory.visit(visitor);
    }

    /// Replaces expressions in the RAM's registers, as if they had always been the new ones.
    pub fn rewrite(&mut self, replace: impl Fn(Expr) -> Expr) {
        self.registers.as_flattened_mut().as_flattened_mut().iter_mut().for_each(|bit| *bit = replace(*bit));
    }
}
