//! The stored form of a netlist, for the cache: a header with a version and a checksum, then `postcard`.

use super::circuit::NO_CELL;
use super::gate::{Gate, Net};
use super::graph::Netlist;
use crate::base::error::{Result, bail};

/// Its number goes up with each change to the stored types or to what the importer builds.
pub(crate) const FORMAT: &str = "aleak netlist 1\n";

impl Netlist {
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("a netlist holds only plain data");
        [FORMAT.as_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// The circuit without its names, which hold paths.
    pub fn structure(&self) -> Vec<u8> {
        postcard::to_stdvec(&(
            &self.gates,
            &self.probed,
            &self.registers,
            &self.inputs,
            &self.outputs,
            &self.words,
            &self.undefined,
        ))
        .expect("a netlist holds only plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Netlist> {
        let Some(rest) = bytes.strip_prefix(FORMAT.as_bytes()) else {
            bail!("not a stored netlist of this version of aleak")
        };
        let netlist = rest
            .split_first_chunk()
            .filter(|(checksum, body)| u32::from_le_bytes(**checksum) == crc32fast::hash(body))
            .and_then(|(_, body)| postcard::from_bytes::<Netlist>(body).ok());
        match netlist {
            Some(netlist) if netlist.is_consistent() => Ok(netlist),
            _ => bail!("the stored netlist is damaged"),
        }
    }

    /// Whether all its indices are in range and its gates are sorted, so that using it cannot panic.
    pub(super) fn is_consistent(&self) -> bool {
        let gate = |net: Net| self.gates.get(net.index()).copied();
        let in_order = |(net, &gate): (usize, &Gate)| {
            (gate == Gate::Literal) == (net < 2) && gate.inputs().all(|input| input.index() < net)
        };
        let count = |wanted| self.gates.iter().filter(|&&gate| gate == wanted).count();
        let input_bits = || self.inputs.iter().flat_map(|port| &port.nets).filter(|net| !net.is_literal());
        let mut other_nets =
            self.outputs.iter().flat_map(|port| &port.nets).chain(self.words.iter().flatten());
        self.gates.len() >= 2
            && self.gates.iter().enumerate().all(in_order)
            && self.probed.len() == self.gates.len()
            && self.registers.len() == count(Gate::Register)
            && self.registers.is_sorted_by(|a, b| a.output < b.output)
            && self
                .registers
                .iter()
                .all(|flop| gate(flop.output) == Some(Gate::Register) && gate(flop.next).is_some())
            && input_bits().count() == count(Gate::Input)
            && input_bits().all(|&net| gate(net) == Some(Gate::Input))
            && other_nets.all(|&net| gate(net).is_some())
            && self.words.iter().all(|word| (2..=32).contains(&word.len()))
            && self.word_cells.len() == self.words.len()
            && self.word_cells.iter().all(|&cell| cell == NO_CELL || self.names.cell(cell).is_some())
            && self.names.is_consistent(self.gates.len())
    }
}
