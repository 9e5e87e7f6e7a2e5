//! A core with its RAM, run on all values of the labels at once.

use std::collections::{BTreeSet, HashMap};

use crate::core::Core;
use crate::domains::{self, Domains};
use crate::gates::{Gate, Wire};
use crate::oracle::{Oracle, Sightings};
use crate::setting::Setting;
use crate::truth::{Function, ONE, Tables, ZERO};

type Word = [Function; 32];

/// By aligned address. All other words are 0.
#[derive(Clone, Default)]
pub struct Ram(HashMap<usize, Word>);

/// A word that gives the content of another at each read.
#[derive(Clone, Default)]
pub struct Stream {
    pub address: usize,
    /// The next is last.
    pub draws: Vec<usize>,
    pub has_run_dry: bool,
}

/// Why a run on some rows has no one length.
pub enum Unfinished {
    /// This function steers the core.
    Forks(Function),
    RunsDry,
}

impl Ram {
    pub fn set_bit(&mut self, address: usize, bit: usize, value: Function) {
        let position = 8 * address + bit;
        self.0.entry(position / 32 * 4).or_insert([ZERO; 32])[position % 32] = value;
    }

    /// Each word that the address can name, and the function that says where it does.
    fn targets(address: &Word, tables: &mut Tables) -> Vec<(usize, Function)> {
        let rows = tables.pack(&address[2..]);
        let distinct: BTreeSet<usize> = rows.iter().copied().collect();
        distinct.into_iter().map(|word| (4 * word, tables.tabulate(|row| rows[row] == word))).collect()
    }

    fn read(&self, address: &Word, tables: &mut Tables) -> Word {
        Self::targets(address, tables).into_iter().fold([ZERO; 32], |others, (target, is_named)| {
            let word = self.0.get(&target).unwrap_or(&[ZERO; 32]);
            std::array::from_fn(|bit| tables.mux(is_named, others[bit], word[bit]))
        })
    }

    fn write(&mut self, address: &Word, enables: &[Function], data: &Word, tables: &mut Tables) {
        for (target, is_named) in Self::targets(address, tables) {
            for (bit, content) in self.0.entry(target).or_insert([ZERO; 32]).iter_mut().enumerate() {
                let is_written = tables.mux(is_named, ZERO, enables[bit / 8]);
                *content = tables.mux(is_written, *content, data[bit]);
            }
        }
    }
}

/// A word of the RAM that can be probed: its old and new content, and the address that is seen with it.
struct Held([Word; 2], Vec<Function>);

#[derive(Clone)]
pub struct Machine<'a> {
    pub stream: Option<Stream>,
    core: &'a Core,
    ram: Ram,
    inputs: Vec<Vec<Function>>,
    before: Vec<Function>,
    now: Vec<Function>,
    /// The last data address and the last written word: one cycle ago, now, and in the next cycle.
    registers: [[Word; 3]; 2],
}

impl<'a> Machine<'a> {
    /// Runs from reset to the cycle in which the instruction at `entry` begins.
    pub fn boot(core: &'a Core, ram: Ram, entry: usize, tables: &mut Tables) -> Self {
        let mut inputs: Vec<Vec<Function>> =
            core.inputs.iter().map(|port| vec![ZERO; port.wires.len()]).collect();
        inputs[core.input("reset")] = vec![ONE];
        let now = domains::settle(&core.gates, &inputs, None, tables);
        let mut machine =
            Self { stream: None, core, ram, inputs, before: vec![], now, registers: [[[ZERO; 32]; 3]; 2] };
        (1..core.profile.reset_cycles).for_each(|_| machine.tick(tables));
        machine.inputs[core.input("reset")] = vec![ZERO];
        for _ in 0..100 {
            machine.tick(tables);
            if machine.is_at(entry) {
                return machine;
            }
            machine.serve(tables);
        }
        panic!("{} does not reach {entry:#x}", core.name);
    }

    fn tick(&mut self, tables: &mut Tables) {
        let next = domains::settle(&self.core.gates, &self.inputs, Some(&self.now), tables);
        self.before = std::mem::replace(&mut self.now, next);
        self.registers.iter_mut().for_each(|history| history.copy_within(1.., 0));
    }

    fn port(&self, name: &str) -> Vec<Function> {
        self.core.output(name).iter().map(|&wire| self.now[wire]).collect()
    }

    fn control(&self, name: &str) -> usize {
        let bits = self.port(name);
        assert!(bits.iter().all(|bit| bit.is_constant()), "labels steer `{name}`");
        bits.iter().rev().fold(0, |high, &bit| high << 1 | usize::from(bit == ONE))
    }

    fn is_at(&self, address: usize) -> bool {
        self.control("pc_valid") == 1 && self.control("pc") == address
    }

    /// Returns the words that were written.
    fn serve(&mut self, tables: &mut Tables) -> Vec<Held> {
        let mut written = vec![];
        for master in &self.core.profile.masters {
            let name = |suffix: &str| format!("{}_{suffix}", master.name);
            if self.control(&name("req")) == 0 {
                continue;
            }
            let address: Word = self.port(&name("addr")).try_into().expect("32 bits");
            if !master.fetches {
                self.registers[0][2] = address;
            }
            if let Some(stream) = &mut self.stream
                && Ram::targets(&address, tables).iter().any(|&(target, _)| target == stream.address)
            {
                stream.has_run_dry |= stream.draws.is_empty();
                let drawn = stream.draws.pop().map(|draw| (stream.address, self.ram.0[&draw]));
                self.ram.0.extend(drawn);
            }
            let old = self.ram.read(&address, tables);
            if self.control(&name("we")) == 0 {
                self.inputs[self.core.input(&name("rdata"))] = old.to_vec();
                continue;
            }
            let data: Word = self.port(&name("wdata")).try_into().expect("32 bits");
            self.ram.write(&address, &self.port(&name("be")), &data, tables);
            self.registers[1][2] = data;
            written.push(Held([old, self.ram.read(&address, tables)], address.to_vec()));
        }
        written
    }

    /// A control signal of this cycle that is not constant.
    fn steering(&self) -> Option<Function> {
        let mut ports = ["pc_valid", "issue", "pending"].map(str::to_owned).to_vec();
        ports.extend((self.port("pc_valid") == [ONE]).then(|| "pc".to_owned()));
        for master in &self.core.profile.masters {
            let asks = self.port(&format!("{}_req", master.name)) == [ONE];
            let suffixes = [("req", true), ("we", asks), ("addr", asks && master.fetches)];
            ports.extend(
                suffixes.iter().filter(|it| it.1).map(|(suffix, _)| format!("{}_{suffix}", master.name)),
            );
        }
        ports.iter().flat_map(|port| self.port(port)).find(|bit| !bit.is_constant())
    }

    /// The cycles up to and with the one in which the instruction at `end` begins.
    pub fn length(mut self, end: usize, tables: &mut Tables) -> Result<usize, Unfinished> {
        for cycle in 1..1000 {
            self.steering().map_or(Ok(()), |signal| Err(Unfinished::Forks(signal)))?;
            if self.is_at(end) {
                return Ok(cycle);
            }
            self.serve(tables);
            if self.stream.as_ref().is_some_and(|stream| stream.has_run_dry) {
                return Err(Unfinished::RunsDry);
            }
            self.tick(tables);
        }
        panic!("the program does not end");
    }

    /// Probes `cycles` cycles, in the last of which the instructions before `end` have finished.
    pub fn watch(mut self, cycles: usize, end: usize, setting: Setting, oracle: &mut Oracle) -> Sightings {
        let (gates, mut sightings, mut has_ended) = (&self.core.gates, Sightings::default(), false);
        let mut sites = gates.sites(setting);
        for cycle in 0..cycles {
            has_ended |= self.is_at(end);
            let mut wires = domains::of_cycle(gates, &self.now, &self.before, setting);
            if cycle + 1 == cycles {
                let is_source =
                    |&wire: &Wire| matches!(gates.gates[wire], Gate::Input { .. } | Gate::FlipFlop { .. });
                sites.retain(|site| site.iter().all(is_source));
            }
            let (in_core, registers) =
                (sites.len(), self.registers.map(|[old, new, _]| Held([old, new], vec![])));
            let written = if cycle + 1 < cycles { self.serve(&mut oracle.tables) } else { vec![] };
            for Held([old, new], address) in registers.into_iter().chain(written) {
                let first = wires.len();
                let pairs = old.into_iter().zip(new).chain(address.into_iter().map(|bit| (ZERO, bit)));
                wires.extend(pairs.map(|(old, new)| Domains::of_source(new, old, setting)));
                let width = if setting.word_probes { 32 } else { 1 };
                let site = |low: usize| (low..low + width).chain(first + 32..wires.len()).collect();
                sites.extend((first..first + 32).step_by(width).map(site));
            }
            oracle.watch(cycle, &sites, &wires, setting, &mut sightings);
            sites.truncate(in_core);
            self.tick(&mut oracle.tables);
        }
        assert!(has_ended, "{cycles} cycles do not reach the end");
        sightings
    }
}
