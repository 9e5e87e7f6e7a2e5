//! All the names of a design, for those who show it to a person.

use super::gate::{Gate, Net, Signal};
use super::graph::Netlist;
use crate::base::error::Result;

impl Netlist {
    /// A port or a named net.
    pub fn signal(&self, name: &str) -> Option<Signal> {
        self.names.signal(name)
    }

    /// `name`, `name[hi:lo]` or `name[i]`. The error suggests a close name.
    pub fn place(&self, place: &str) -> Result<Signal> {
        self.names.place(place)
    }

    pub fn signal_names(&self) -> impl Iterator<Item = &str> {
        self.names.shown().map(|name| self.names.text(name.text))
    }

    /// Every port and named net.
    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.names.shown().map(|name| Signal {
            name: self.names.text(name.text).to_owned(),
            nets: self.names.nets(name).to_vec(),
            offset: name.offset,
            ascending: name.ascending,
        })
    }

    /// The net that carries a flip-flop's name.
    pub fn visible(&self, output: Net) -> Net {
        self.names.visible(output)
    }

    /// The outputs of the registers with an asynchronous reset or load.
    pub fn behind_resets(&self) -> impl Iterator<Item = Net> {
        let outputs = self.names.visible.iter().map(|&(_, visible)| visible);
        outputs.filter(|net| !matches!(self.gates[net.index()], Gate::Latch { .. }))
    }

    /// For each net, whether it is a flip-flop's output, before or behind an asynchronous reset.
    pub fn register_outputs(&self) -> Vec<bool> {
        let mut outputs: Vec<bool> = self.gates.iter().map(|&gate| gate == Gate::Register).collect();
        self.names.visible.iter().for_each(|&(_, Net(visible))| outputs[visible as usize] = true);
        outputs
    }
}
