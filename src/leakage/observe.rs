//! The probes of a cycle, and exactly what each sees.

use crate::cpu::RamProbe;
use crate::expr::Expr;
use crate::policy::{self, Model, Notion, Settings, Transition};
use crate::run::{Checked, Cycle};
use crate::sim::{Cell, Simulator, Stability};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ProbePoint {
    Bit(Cell),
    /// Among the program's words.
    Word(usize),
    /// Among the cycle's RAM words, whole or one bit of it.
    Ram(usize, Option<usize>),
}

/// The leakage model of a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Leakage {
    pub glitches: bool,
    pub transitions: bool,
    /// Only the XOR of the old and the new value is seen.
    pub xor: bool,
    pub words: bool,
    pub stability: Stability,
    pub effort: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Observation {
    /// Sorted, and without literals and inversions.
    pub members: Vec<Expr>,
    /// There may be too many members, so they can prove but not refute.
    pub doubtful: bool,
    pub rests_on_public: bool,
}

impl Observation {
    pub fn of(seen: impl Iterator<Item = Expr>) -> Self {
        let mut members: Vec<Expr> = seen.filter(|member| !member.is_literal()).map(Expr::plain).collect();
        members.sort_unstable();
        members.dedup();
        Self { members, ..Self::default() }
    }
}

impl Leakage {
    pub fn new(settings: &Settings) -> Self {
        let glitches = matches!(settings.model, Model::Glitch | Model::Robust);
        let stability = match (glitches, settings.stability, settings.notion) {
            (false, ..) => Stability::Untracked,
            (true, false, _) => Stability::Nothing,
            (true, true, Notion::Probing) => Stability::Unchanged,
            (true, true, _) => Stability::Constant,
        };
        Self {
            glitches,
            transitions: matches!(settings.model, Model::Transition | Model::Robust),
            xor: settings.transition == Transition::Xor,
            words: settings.probe == policy::Probe::Word,
            stability,
            effort: settings.effort,
        }
    }

    /// The old and new values that a probe in the RAM sees.
    pub fn ram_pairs(&self, ram: &RamProbe, bit: Option<usize>) -> Vec<[Expr; 2]> {
        let bits = bit.map_or(0..32, |bit| bit..bit + 1);
        let contents =
            bits.map(|bit| [if self.transitions { ram.old[bit] } else { Expr::ZERO }, ram.new[bit]]);
        contents.chain(ram.address.iter().map(|&bit| [Expr::ZERO, bit])).collect()
    }

    pub fn observe(&self, sim: &mut Simulator, cycle: &Cycle, probe: ProbePoint) -> Observation {
        let cells: Vec<Cell> = match probe {
            ProbePoint::Bit(cell) => vec![cell],
            ProbePoint::Word(word) => {
                sim.program.words[word].cells.iter().map(|&cell| cell as usize).collect()
            }
            ProbePoint::Ram(index, bit) => return self.of_pairs(sim, self.ram_pairs(&cycle.ram[index], bit)),
        };
        self.observe_cells(sim, &cells)
    }

    pub fn observe_cells(&self, sim: &mut Simulator, cells: &[Cell]) -> Observation {
        if self.glitches {
            let glitches = sim.glitches(cells, self.transitions, self.effort);
            return Observation {
                members: glitches.members,
                doubtful: glitches.doubtful,
                rests_on_public: glitches.rests_on_public,
            };
        }
        let pair = |&cell: &Cell| {
            let old = if self.transitions { sim.expr_of(sim.previous(cell)) } else { Expr::ZERO };
            [old, sim.expr_of(sim.value(cell))]
        };
        let pairs = cells.iter().map(pair).collect();
        self.of_pairs(sim, pairs)
    }

    fn of_pairs(&self, sim: &mut Simulator, pairs: Vec<[Expr; 2]>) -> Observation {
        let seen = pairs.into_iter().flat_map(|[old, new]| {
            if self.xor { [Expr::ZERO, sim.store_mut().xor(old, new)] } else { [old, new] }
        });
        Observation::of(seen)
    }
}

/// The cells and words that a cycle has to check.
#[derive(Default)]
pub(crate) struct Due {
    /// In order. Not all are probed.
    pub cells: Vec<u32>,
    pub words: Vec<u32>,
    listed: Vec<bool>,
}

impl Due {
    /// With `all` unset, leaves out what sees no more than it did one cycle ago.
    pub fn list(&mut self, sim: &Simulator, cycle: &Cycle, leakage: &Leakage, all: bool) {
        self.list_cells(sim, cycle, leakage, all);
        self.list_words(sim, cycle);
    }

    pub fn list_cells(&mut self, sim: &Simulator, cycle: &Cycle, leakage: &Leakage, all: bool) {
        let program = &sim.program;
        self.cells.clear();
        match (all, leakage.glitches) {
            (true, _) => sim.list_symbolic(leakage.transitions, &mut self.cells),
            (false, true) => sim.list_glitching(&mut self.cells),
            (false, false) => sim.list_changing(leakage.transitions, &mut self.cells),
        }
        if cycle.checked == Checked::Sources && cycle.read_ports.is_empty() {
            self.cells.retain(|&cell| program.is_source(cell as usize));
        }
    }

    /// Those that have one of the cells.
    pub fn list_words(&mut self, sim: &Simulator, cycle: &Cycle) {
        let program = &sim.program;
        self.listed.resize(program.words.len(), false);
        self.words.drain(..).for_each(|word| self.listed[word as usize] = false);
        for &word in self.cells.iter().flat_map(|&cell| program.words_of(cell as usize)) {
            let is_checked = || {
                cycle.checked == Checked::Everything
                    || program.words[word as usize]
                        .cells
                        .iter()
                        .all(|&cell| cycle.has_probe_on(program, cell as usize))
            };
            if !self.listed[word as usize] && is_checked() {
                self.listed[word as usize] = true;
                self.words.push(word);
            }
        }
    }

    pub fn ram_probes(
        cycle: &Cycle,
        leakage: &Leakage,
        wanted: impl Fn(&RamProbe) -> bool,
    ) -> impl Iterator<Item = ProbePoint> {
        let words = leakage.words;
        let bits = move |index| {
            (0..if words { 1 } else { 32 }).map(move |bit| ProbePoint::Ram(index, (!words).then_some(bit)))
        };
        (0..cycle.ram.len()).filter(move |&index| wanted(&cycle.ram[index])).flat_map(bits)
    }

    /// From the sources to the outputs, so that a leak's first probe is where the values meet.
    pub fn probes(&mut self, sim: &Simulator, cycle: &Cycle, leakage: &Leakage) -> Vec<ProbePoint> {
        let program = &sim.program;
        self.words.sort_unstable();
        let mut words = self.words.iter().map(|&word| word as usize).peekable();
        let mut probes = Vec::with_capacity(self.cells.len() + self.words.len());
        for cell in self
            .cells
            .iter()
            .map(|&cell| cell as usize)
            .filter(|&cell| program.probe(cell).is_some() && cycle.has_probe_on(program, cell))
        {
            while let Some(word) =
                words.next_if(|&word| program.words[word].cells.last() < Some(&(cell as u32)))
            {
                probes.push(ProbePoint::Word(word));
            }
            probes.push(ProbePoint::Bit(cell));
        }
        probes.extend(words.map(ProbePoint::Word).chain(Self::ram_probes(cycle, leakage, |_| true)));
        probes
    }
}
