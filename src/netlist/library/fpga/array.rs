//! The storage inside a memory primitive, built like any other [`Ram`].
//!
//! A design often uses a small part of a large block, with the other address pins tied off. Words that no port can
//! reach are left out, and so is a write port that is never enabled, which turns a block into a ROM.

use bitvec::vec::BitVec;

use super::primitive::FpgaCell;
use crate::base::error::Result;
use crate::netlist::cells::{Ram, ReadPort, WordInput, WritePort};
use crate::netlist::circuit::{Circuit, CircuitNode, ControlPin, WireId, as_pad, is_pad};
use crate::netlist::constants::Constants;
use crate::netlist::gate::Net;
use crate::netlist::names::NameTable;

/// Each port may have its own width, a power of two. Its address counts words of that width, and spans the array.
pub(super) struct MemoryArray {
    /// The start value of each bit.
    pub contents: Vec<Option<bool>>,
    /// The weakest first.
    pub writes: Vec<ArrayWrite>,
    pub reads: Vec<ArrayRead>,
}

pub(super) struct ArrayWrite {
    pub clock: ControlPin,
    pub address: Vec<WireId>,
    pub data: Vec<WireId>,
    /// One for each bit of data.
    pub enable: Vec<WireId>,
}

/// It reads without a clock.
pub(super) struct ArrayRead {
    pub address: Vec<WireId>,
    pub width: usize,
    /// The write port whose data it shows ahead of the edge that stores it.
    pub shows_write: Option<usize>,
}

/// The wire itself, or padding if it is a constant, so that the gates on it fold away.
pub(super) fn folded(circuit: &Circuit, wire: WireId) -> WireId {
    Constants::default().level(circuit, wire).map_or(wire, |level| as_pad(Net::literal(level)))
}

impl MemoryArray {
    /// Returns the data of each read port. The words are named after the instance and `part`.
    pub fn build(
        mut self,
        cell: &FpgaCell,
        part: &str,
        circuit: &mut Circuit,
        names: &mut NameTable,
    ) -> Result<Vec<Vec<WireId>>> {
        let addresses =
            self.writes.iter_mut().flat_map(|port| port.address.iter_mut().chain(&mut port.enable));
        for wire in addresses.chain(self.reads.iter_mut().flat_map(|port| &mut port.address)) {
            *wire = folded(circuit, *wire);
        }
        let never = as_pad(Net::ZERO);
        let writes =
            || self.writes.iter().enumerate().filter(|(_, port)| port.enable.iter().any(|&bit| bit != never));
        let widths =
            writes().map(|(_, port)| port.data.len()).chain(self.reads.iter().map(|port| port.width));
        let Some(width) = widths.min() else { return Ok(Vec::new()) };

        // A wider port is several ports of the narrowest width, on consecutive words.
        let address = |own: &[WireId], own_width: usize, slice: usize| {
            let low = (0..(own_width / width).ilog2()).map(|bit| as_pad(Net::literal(slice >> bit & 1 == 1)));
            WordInput::unsigned(low.chain(own.iter().copied()).collect())
        };
        let mut ram = Ram {
            cell: cell.pins.number,
            width,
            offset: 0,
            contents: self.contents,
            undefined: cell.pins.flat.undefined,
            out_of_range: never,
            writes: Vec::new(),
            reads: Vec::new(),
        };
        for (id, port) in writes() {
            for (slice, (data, enable)) in port.data.chunks(width).zip(port.enable.chunks(width)).enumerate()
            {
                let (address, data, enable) =
                    (address(&port.address, port.data.len(), slice), data.to_vec(), enable.to_vec());
                ram.writes.push(WritePort { cell: ram.cell, id, clock: port.clock, address, data, enable });
            }
        }
        let mut outputs = Vec::new();
        for port in &self.reads {
            let data: Vec<WireId> = (0..port.width).map(|_| circuit.add(CircuitNode::Undriven)).collect();
            let sees_write: BitVec =
                ram.writes.iter().map(|write| Some(write.id) == port.shows_write).collect();
            for (slice, targets) in data.chunks(width).enumerate() {
                ram.reads.push(ReadPort {
                    cell: ram.cell,
                    address: address(&port.address, port.width, slice),
                    targets: targets.iter().copied().map(Some).collect(),
                    flops: Vec::new(),
                    sees_write: sees_write.clone(),
                });
            }
            outputs.push(data);
        }
        drop_unreachable_words(&mut ram);
        let name = format!("{}.{part}", cell.pins.leaf.name);
        ram.build(cell.pins.instance(), &name, circuit, names).map(|()| outputs)
    }
}

/// Takes out each address bit that has the same constant level on all ports.
fn drop_unreachable_words(ram: &mut Ram) {
    let writes = ram.writes.iter_mut().map(|port| &mut port.address.wires);
    let mut addresses: Vec<_> =
        writes.chain(ram.reads.iter_mut().map(|port| &mut port.address.wires)).collect();
    for bit in (0..addresses[0].len()).rev() {
        let level = addresses[0][bit];
        if is_pad(level) && addresses.iter().all(|address| address[bit] == level) {
            addresses.iter_mut().for_each(|address| _ = address.remove(bit));
            let runs = ram.contents.chunks(ram.width << bit).skip(usize::from(level == as_pad(Net::ONE)));
            ram.contents = runs.step_by(2).flatten().copied().collect();
        }
    }
}
