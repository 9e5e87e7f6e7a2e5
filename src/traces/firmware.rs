//! Runs firmware on the lanes, and counts the toggles of the core and of the RAM around it.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashMap;

use super::draw::Draws;
use super::record::{BatchEnd, SampleSink};
use crate::base::error::Result;
use crate::base::lanes::{LANES, LaneRow, LaneWords};
use crate::cohort::{Buses, Cohort, Lane, LaneCores, LaneHost};
use crate::cpu::{LinkedCore, RAM_PROBES};
use crate::firmware::Firmware;
use crate::netlist::Net;
use crate::policy::{FirmwareSection, Policy};
use crate::run::{BootState, Checked, FreshBit, PlaceBit, Termination};
use crate::sim::{ToggleCircuit, ToggleSimulator};

/// Runs that have parted read the same instance of a fresh label at different times, so some are kept.
const KEPT_SHARES: usize = 256;

pub(super) struct FirmwareRuns {
    pub boot: BootState,
    circuit: ToggleCircuit,
    /// Whether each of [`RAM_PROBES`] counts.
    probes_ram: [bool; 3],
}

/// The words of the RAM that a proof probes, in one lane.
#[derive(Clone, Copy, Default)]
struct RamWords {
    /// The last address and the last written word: now, and in the next cycle.
    registers: [[u32; 2]; 2],
    /// How many bits of memory this cycle's store has changed.
    flipped: u32,
}

impl RamWords {
    /// Ends a cycle. Returns its toggles in memory, and the next cycle's in the registers.
    fn advance(&mut self, probed: [bool; 3]) -> [u32; 2] {
        let [address, word] = self.registers.map(|[now, next]| (now ^ next).count_ones());
        let [counts_address, counts_word, counts_memory] = probed.map(u32::from);
        self.registers = self.registers.map(|[_, next]| [next; 2]);
        [counts_memory * std::mem::take(&mut self.flipped), counts_address * address + counts_word * word]
    }
}

struct TraceHost<'a> {
    boot: &'a BootState,
    sim: ToggleSimulator<'a>,
    draws: &'a Draws<'a>,
    /// By label, share and instance.
    shares: HashMap<(usize, usize, u64), Rc<[LaneRow]>>,
    /// For each label, how many instances were used.
    instances: Vec<u64>,
    ram: Vec<RamWords>,
}

impl TraceHost<'_> {
    fn share(&mut self, label: usize, share: usize, instance: u64) -> Rc<[LaneRow]> {
        if self.shares.len() > KEPT_SHARES {
            self.shares.clear();
        }
        self.instances[label] = self.instances[label].max(instance + 1);
        let draw = || self.draws.share(label, share, instance).into();
        self.shares.entry((label, share, instance)).or_insert_with(draw).clone()
    }

    /// Each labelled bit in registers, or each in memory, with its value.
    fn contents(&mut self, in_registers: bool, call: u64) -> Vec<(PlaceBit, LaneRow)> {
        let is_wanted = |bit: &PlaceBit| matches!(bit, PlaceBit::Register(_)) == in_registers;
        let mut contents = Vec::new();
        for (number, (label, shares)) in self.boot.places.labels.iter().enumerate() {
            for (share, places) in shares.iter().enumerate().filter(|(_, it)| it.iter().any(is_wanted)) {
                let rows = self.share(number, share, if label.fresh { call } else { 0 });
                contents
                    .extend(places.iter().copied().zip(rows.iter().copied()).filter(|it| is_wanted(&it.0)));
            }
        }
        contents
    }
}

fn write_memory(lanes: &mut [Lane], contents: Vec<(PlaceBit, LaneRow)>) {
    let mut words: BTreeMap<u32, (u32, [LaneRow; 32])> = BTreeMap::new();
    for (place, row) in contents {
        if let PlaceBit::Memory { address, bit } = place {
            let (written, rows) =
                words.entry(address & !3).or_insert_with(|| (0, [LaneRow::filled(false); 32]));
            let position = 8 * (address as usize % 4) + usize::from(bit);
            (*written, rows[position]) = (*written | 1 << position, row);
        }
    }
    for (address, (written, rows)) in words {
        let numbers = LaneWords::of_rows(rows);
        for Lane { position, ram, .. } in &mut *lanes {
            let word = ram.word_mut(address);
            *word = *word & !written | numbers.get(*position);
        }
    }
}

impl LaneHost for TraceHost<'_> {
    fn read(&self, nets: &[Net]) -> LaneWords {
        self.sim.read(nets)
    }

    fn settle(&mut self) {
        self.sim.settle();
    }

    fn label_registers(&mut self, lanes: &[Lane], call: u64) {
        let mut members = LaneRow::filled(false);
        lanes.iter().for_each(|lane| members.0[lane.position / 64] |= 1 << (lane.position % 64));
        for (place, row) in self.contents(true, call) {
            if let PlaceBit::Register(bit) = place {
                let row = members.select(self.sim.content(bit.flop), row ^ LaneRow::filled(bit.inverted));
                for &flop in self.boot.places.check_bits.over(bit) {
                    self.sim.force(flop, self.sim.content(flop) ^ self.sim.content(bit.flop) ^ row);
                }
                self.sim.force(bit.flop, row);
            }
        }
    }

    fn label_memory(&mut self, lanes: &mut [Lane]) {
        write_memory(lanes, self.contents(false, 0));
    }

    fn renew(&mut self, lanes: &mut [Lane], bits: &[FreshBit], instance: u64) {
        let mut contents = Vec::new();
        for bits in bits.chunk_by(|a, b| (a.label, a.share) == (b.label, b.share)) {
            let FreshBit { label, share, .. } = bits[0];
            let (places, rows) =
                (&self.boot.places.labels[label].1[share], self.share(label, share, instance));
            contents.extend(bits.iter().map(|bit| (places[bit.position], rows[bit.position])));
        }
        write_memory(lanes, contents);
    }

    fn note_load(&mut self, lane: &Lane, address: u32) {
        self.ram[lane.position].registers[0][1] = address;
    }

    fn note_store(&mut self, lane: &Lane, address: u32, data: u32, flipped: u32) {
        let ram = &mut self.ram[lane.position];
        (ram.registers[0][1], ram.registers[1][1]) = (address, data);
        ram.flipped += flipped.count_ones();
    }
}

impl FirmwareRuns {
    pub fn new(
        core: &LinkedCore,
        firmware: &Firmware,
        policy: &Policy,
        run: &FirmwareSection,
    ) -> Result<Self> {
        let boot = BootState::new(core, firmware, policy, run)?;
        let circuit = ToggleCircuit::new(&core.netlist, &Buses::inputs(&boot));
        Ok(Self { boot, circuit, probes_ram: RAM_PROBES.map(|name| policy.probes.allows(name)) })
    }

    /// Runs until all lanes have ended or `sink` has enough. Lanes share a driver, up to `size` of them; `None` if
    /// they turned out to need their own.
    pub fn run(&self, draws: &Draws, size: usize, sink: &mut dyn SampleSink) -> Option<BatchEnd> {
        let boot = &self.boot;
        let host = TraceHost {
            boot,
            sim: ToggleSimulator::new(&self.circuit, boot.flops.iter().copied()),
            draws,
            shares: HashMap::new(),
            instances: vec![0; boot.places.labels.len()],
            ram: vec![RamWords::default(); LANES],
        };
        let mut cores = LaneCores::new(boot, host);
        let lanes = |first: usize| (first..first + size).map(|it| Lane::new(boot, it, it)).collect();
        let mut cohorts: Vec<_> =
            (0..LANES).step_by(size).map(|it| Cohort::new(boot, lanes(it), ())).collect();
        let (mut ends, mut carried) = (vec![None::<(Termination, u64)>; LANES], [0; LANES]);
        loop {
            for (wires, answers) in boot.masters.iter().zip(&cores.buses.answers) {
                let bits = wires.read_data.iter().zip(answers.rows());
                bits.for_each(|(&net, row)| cores.host.sim.drive(net, row));
            }
            let mut is_checked = false;
            cores.follow(&mut cohorts, |_, _, events| is_checked |= events.checked != Checked::Nothing);
            cores.serve(&mut cohorts)?;

            // The core of a run that has ended goes on without a memory, so it must not count.
            let (toggles, mut samples) = (cores.host.sim.take_toggles(), [0; LANES]);
            for &Lane { position, .. } in cohorts.iter().flat_map(|cohort| &cohort.lanes) {
                let [now, next] = cores.host.ram[position].advance(self.probes_ram);
                samples[position] =
                    toggles.get(position) + now + std::mem::replace(&mut carried[position], next);
            }
            // The cycles of the stub that calls the firmware have no number.
            let cycle = cohorts[0].driver.elapsed.checked_sub(1);
            for cohort in cohorts.extract_if(.., |cohort| cohort.end.is_some()) {
                let end = cohort.end.map(|end| (end, cohort.driver.elapsed));
                cohort.lanes.iter().for_each(|lane| ends[lane.position] = end);
                if cohort.end == Some(Termination::Finished) {
                    sink.note_finish(cohort.driver.elapsed);
                }
            }
            if !cycle.is_none_or(|cycle| sink.take(cycle, is_checked, &samples)) || cohorts.is_empty() {
                return Some(BatchEnd { ends, instances: cores.host.instances });
            }
            cores.host.sim.clock();
        }
    }
}
