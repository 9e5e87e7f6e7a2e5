//! Many concrete runs at once, with the number of wires that toggle in each.
//!
//! Counting needs every wire's last value, so no two gates can share a row as they do in [`super::lanes`], and a sweep
//! would miss the cache. But most wires of a core rest in all lanes, so only the readers of a row that changed are
//! evaluated. A journal keeps what each row held before its first change in a step. The count therefore compares settled
//! values, however often the step settles, and includes no glitches.

use super::program::{Cell, Program};
use super::ternary::Readers;
use crate::base::bits::set_bits;
use crate::base::lanes::{LaneRow, LaneWords, vectorised};
use crate::netlist::{Net, Netlist};

/// What all simulators of one netlist share.
pub(crate) struct ToggleCircuit {
    program: Program,
    readers: Readers,
    /// How many probed nets each cell stands for. An inverter has no cell, but its output toggles too.
    weights: Vec<u32>,
}

impl ToggleCircuit {
    /// Every input that is not `driven` stays 0.
    pub fn new(netlist: &Netlist, driven: &[Net]) -> Self {
        let program = Program::of_values(netlist, driven);
        let mut weights = vec![0; program.cell_count()];
        for (net, _) in (0..).map(Net).zip(&netlist.probed).filter(|(_, is_probed)| **is_probed) {
            weights[program.cell(net)] += 1;
        }
        Self { readers: Readers::new(&program), weights, program }
    }
}

/// The cells that have changed in this step, each once, with what they held before.
struct Journal {
    length: usize,
    cells: Vec<u32>,
    rows: Vec<LaneRow>,
    /// A bit for each source, and one for each gate.
    has_source: Vec<u64>,
    has_gate: Vec<u64>,
}

pub(crate) struct ToggleSimulator<'a> {
    circuit: &'a ToggleCircuit,
    rows: Vec<LaneRow>,
    /// The readers of a cell that has changed.
    due: Vec<u64>,
    journal: Journal,
    loads: Vec<(Cell, LaneRow)>,
    /// For each bit of the count, the rows that have its weight.
    summands: [Vec<LaneRow>; 32],
}

impl<'a> ToggleSimulator<'a> {
    /// In all lanes the flip-flops hold `start` and the inputs are 0, but nothing has settled.
    pub fn new(circuit: &'a ToggleCircuit, start: impl IntoIterator<Item = bool>) -> Self {
        let (cells, zero) = (circuit.program.cell_count(), LaneRow::filled(false));
        let journal = Journal {
            length: 0,
            cells: vec![0; cells + 1],
            rows: vec![zero; cells + 1],
            has_source: vec![0; circuit.program.first_gate.div_ceil(64)],
            has_gate: vec![0; circuit.readers.first_flop],
        };
        let (due, summands) = (circuit.readers.everyone.clone(), Default::default());
        let mut sim = Self { circuit, rows: vec![zero; cells], due, journal, loads: Vec::new(), summands };
        start.into_iter().enumerate().for_each(|(flop, bit)| sim.force(flop, LaneRow::filled(bit)));
        sim
    }

    #[inline(always)]
    fn set_source(&mut self, cell: Cell, row: LaneRow) {
        let old = std::mem::replace(&mut self.rows[cell], row);
        if (old ^ row).is_zero() {
            return;
        }
        self.circuit.readers.wake(cell, &mut self.due);
        let Journal { length, cells, rows, has_source, .. } = &mut self.journal;
        (cells[*length], rows[*length]) = (cell as u32, old);
        *length += usize::from(has_source[cell / 64] >> (cell % 64) & 1 == 0);
        has_source[cell / 64] |= 1 << (cell % 64);
    }

    pub fn drive(&mut self, input: Net, row: LaneRow) {
        if !input.is_literal() {
            self.set_source(self.circuit.program.cell(input), row);
        }
    }

    /// What a flip-flop holds, by its position among the netlist's registers.
    pub fn content(&self, flop: usize) -> LaneRow {
        self.rows[self.circuit.program.flops[flop].output]
    }

    /// Overwrites a flip-flop. Settle afterwards.
    pub fn force(&mut self, flop: usize, row: LaneRow) {
        self.set_source(self.circuit.program.flops[flop].output, row);
        self.due[self.circuit.readers.first_flop + flop / 64] |= 1 << (flop % 64);
    }

    pub fn settle(&mut self) {
        let ToggleCircuit { program, readers, .. } = self.circuit;
        let (rows, due, journal) = (self.rows.as_mut_slice(), self.due.as_mut_slice(), &mut self.journal);
        let (noted_cells, noted_rows) = (journal.cells.as_mut_slice(), journal.rows.as_mut_slice());
        let (length, has_gate) = (&mut journal.length, journal.has_gate.as_mut_slice());
        vectorised(
            #[inline(always)]
            move || {
                let mut noted = *length;
                for (word, gates) in program.operations[program.first_gate..].chunks(64).enumerate() {
                    let first = program.first_gate + 64 * word;
                    // A gate may wake a later one of its own word.
                    while due[word] != 0 {
                        let (mut changed, unnoted) = (0, !has_gate[word]);
                        for gate in set_bits(std::mem::take(&mut due[word])) {
                            let [select, low, high] = gates[gate].inputs;
                            let high = LaneRow::at(rows, high);
                            let new = rows[select.cell()].select(rows[low.cell()], high);
                            let old = std::mem::replace(&mut rows[first + gate], new);
                            // Written in any case, since a branch here would be mispredicted.
                            (noted_cells[noted], noted_rows[noted]) = ((first + gate) as u32, old);
                            let is_changed = u64::from(!(old ^ new).is_zero());
                            noted += (is_changed & unnoted >> gate) as usize;
                            changed |= is_changed << gate;
                        }
                        has_gate[word] |= changed;
                        set_bits(changed).for_each(|gate| readers.wake(first + gate, due));
                    }
                }
                *length = noted;
            },
        );
    }

    /// A clock edge. Drive the inputs afterwards, and settle.
    pub fn clock(&mut self) {
        let ToggleCircuit { program, readers, .. } = self.circuit;
        let mut loads = std::mem::take(&mut self.loads);
        vectorised(
            #[inline(always)]
            || {
                for word in readers.first_flop..self.due.len() {
                    for member in set_bits(std::mem::take(&mut self.due[word])) {
                        let cell = program.flops[64 * (word - readers.first_flop) + member].output;
                        let next = program.next[cell];
                        loads.push((cell, LaneRow::at(&self.rows, next)));
                    }
                }
                for (cell, row) in loads.drain(..) {
                    self.set_source(cell, row);
                }
            },
        );
        self.loads = loads;
    }

    /// The number on at most 32 nets, in each lane.
    pub fn read(&self, nets: &[Net]) -> LaneWords {
        let pins = nets.iter().map(|&net| self.circuit.program.pin(net));
        LaneWords::of_rows(pins.map(|pin| LaneRow::at(&self.rows, pin)))
    }

    /// For each lane, how many probed nets differ from what they were at the last call. Settle first.
    pub fn take_toggles(&mut self) -> LaneWords {
        let Self { circuit, rows, journal, summands, .. } = self;
        let mut count = [LaneRow::filled(false); 32];
        vectorised(
            #[inline(always)]
            || {
                for (&cell, &old) in journal.cells.iter().zip(&journal.rows[..journal.length]) {
                    for bit in set_bits(circuit.weights[cell as usize].into()) {
                        summands[bit].push(old ^ rows[cell as usize]);
                    }
                }
                // Full adders: each takes two rows of one weight, and gives one of twice that.
                for bit in 0..count.len() - 1 {
                    let (lower, higher) = summands.split_at_mut(bit + 1);
                    let (own, mut sum) = (&mut lower[bit], LaneRow::filled(false));
                    own.resize(own.len().next_multiple_of(2), sum);
                    for &[a, b] in own.as_chunks().0 {
                        higher[0].push((a ^ b).select(a, sum));
                        sum = sum ^ a ^ b;
                    }
                    own.clear();
                    higher[0].pop_if(|carry| carry.is_zero());
                    count[bit] = sum;
                }
            },
        );
        journal.length = 0;
        journal.has_source.fill(0);
        journal.has_gate.fill(0);
        LaneWords::of_rows(count)
    }
}
