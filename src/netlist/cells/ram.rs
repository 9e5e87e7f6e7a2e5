//! Builds a memory from flip-flops: a decoder for each write port and a multiplexer tree for each read port.
//!
//! Every stored bit and every gate of these trees can be probed, as in a register file. The cost is about four gates
//! for each bit of a memory with one port of each kind.

use bitvec::vec::BitVec;

use super::flop::FlipFlop;
use super::logic::differs;
use super::pins::WordInput;
use super::select::{decode, sparse_mux_tree};
use crate::base::error::Result;
use crate::netlist::circuit::{Circuit, CircuitNode, ControlPin, WireId};
use crate::netlist::flatten::Instance;
use crate::netlist::gate::{Gate, Net, Signal};
use crate::netlist::names::{NameRole, NameTable};

pub(in crate::netlist) struct Ram {
    pub cell: u32,
    pub width: usize,
    /// The first word's address.
    pub offset: i64,
    /// The start values, word after word.
    pub contents: Vec<Option<bool>>,
    /// What a ROM reads where it has no content, and any memory where it has no word.
    pub undefined: WireId,
    pub out_of_range: WireId,
    /// The weakest first.
    pub writes: Vec<WritePort>,
    pub reads: Vec<ReadPort>,
}

pub(in crate::netlist) struct WritePort {
    pub cell: u32,
    /// Its place in the read ports' transparency masks.
    pub id: usize,
    pub clock: ControlPin,
    pub address: WordInput,
    pub data: Vec<WireId>,
    pub enable: Vec<WireId>,
}

pub(in crate::netlist) struct ReadPort {
    pub cell: u32,
    pub address: WordInput,
    pub targets: Vec<Option<WireId>>,
    /// Empty for an asynchronous port.
    pub flops: Vec<FlipFlop>,
    /// For each write port, whether data that it writes at the same edge is read.
    pub sees_write: BitVec,
}

impl Ram {
    pub fn build(
        mut self,
        instance: &Instance,
        name: &str,
        circuit: &mut Circuit,
        names: &mut NameTable,
    ) -> Result<()> {
        circuit.reserve(&[self.contents.len(), 1 + self.reads.len() + 2 * self.writes.len()])?;
        for port in &mut self.writes {
            circuit.begin_cell(port.cell, instance.probed);
            let domain = circuit.domain(port.clock);
            let mut gated = hashbrown::HashMap::new();
            for enable in &mut port.enable {
                let at_edge = CircuitNode::Clocked { domain, hold: Net::ZERO, take: *enable };
                *enable = *gated.entry(*enable).or_insert_with(|| circuit.add(at_edge));
            }
        }
        circuit.begin_cell(self.writes.first().map_or(self.cell, |port| port.cell), instance.probed);
        let words: Vec<Vec<WireId>> =
            (0..self.contents.len() / self.width).map(|word| self.word(circuit, word)).collect();
        if instance.probed && !self.writes.is_empty() && !name.starts_with('$') {
            let position = names.cell(self.cell).map(|cell| cell.position).unwrap_or_default();
            for (index, word) in words.iter().enumerate() {
                let name = format!("{name}[{}]", self.offset.wrapping_add(index as i64));
                let signal = Signal { name, nets: word.clone(), offset: 0, ascending: false };
                names.add(&instance.prefix, &signal, NameRole::Inner, position);
            }
        }
        for port in &self.reads {
            circuit.begin_cell(port.cell, instance.probed);
            let data = self.read(circuit, port, &words);
            circuit.add_word(&data);
            port.targets
                .iter()
                .zip(data)
                .filter_map(|(target, bit)| Some(((*target)?, bit)))
                .for_each(|(target, bit)| circuit.drive(target, bit));
        }
        Ok(())
    }

    /// The address of a word on a port with this many address bits. A negative one wraps around.
    fn address(&self, word: usize, bits: usize) -> u64 {
        let address = self.offset.wrapping_add(word as i64);
        if address < 0 && bits < 64 { address.wrapping_add(1 << bits) as u64 } else { address as u64 }
    }

    /// A word's flip-flops, or its constants in a ROM.
    fn word(&self, circuit: &mut Circuit, word: usize) -> Vec<WireId> {
        let starts = self.contents[word * self.width..][..self.width].iter().copied();
        if self.writes.is_empty() {
            return starts.map(|bit| bit.map_or(self.undefined, Net::literal)).collect();
        }
        let chosen = |port: &WritePort| {
            decode(
                circuit,
                &port.address.clone().trimmed().wires,
                self.address(word, port.address.wires.len()),
            )
        };
        let chosen: Vec<WireId> = self.writes.iter().map(chosen).collect();
        let flops = starts.enumerate().map(|(bit, start)| {
            let written = |circuit: &mut Circuit, old| {
                self.writes
                    .iter()
                    .zip(&chosen)
                    .fold(old, |old, (port, &chosen)| port.write(circuit, chosen, bit, old))
            };
            FlipFlop { start, ..FlipFlop::default() }.build(circuit, written)
        });
        let flops: Vec<WireId> = flops.collect();
        circuit.add_word(&flops);
        flops
    }

    fn read(&self, circuit: &mut Circuit, port: &ReadPort, words: &[Vec<WireId>]) -> Vec<WireId> {
        let mut addresses: Vec<(u64, usize)> =
            (0..words.len()).map(|word| (self.address(word, port.address.wires.len()), word)).collect();
        addresses.sort_unstable();
        let select = port.address.clone().trimmed().wires;
        let column =
            |bit: usize| addresses.iter().map(|&(address, word)| (address, words[word][bit])).collect();
        let mut data: Vec<WireId> = (0..self.width)
            .map(|bit| sparse_mux_tree(circuit, column(bit), &select, self.out_of_range))
            .collect();
        for write in port.sees_write.iter_ones().map(|index| &self.writes[index]) {
            let elsewhere = differs(circuit, &write.address, &port.address);
            let same = circuit.not(elsewhere);
            data =
                data.into_iter().enumerate().map(|(bit, old)| write.write(circuit, same, bit, old)).collect();
        }
        if port.flops.is_empty() {
            return data;
        }
        // The same word as where the register is a cell of its own.
        circuit.add_word(&data);
        port.flops.iter().zip(data).map(|(flop, data)| flop.build(circuit, |_, _| data)).collect()
    }
}

impl WritePort {
    /// One bit after this port has written it, where `chosen` and the bit's enable are 1.
    fn write(&self, circuit: &mut Circuit, chosen: WireId, bit: usize, old: WireId) -> WireId {
        let select = circuit.shared(Gate::And(chosen, self.enable[bit]));
        circuit.mux(select, old, self.data[bit])
    }
}
