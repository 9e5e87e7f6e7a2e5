//! The instructions in the image, as `isa` decodes them.

use super::Firmware;
use crate::isa::{Architecture, Disassembly, Effect, Image, thumb};

impl Image for Firmware {
    fn bytes_from(&self, address: u32) -> &[u8] {
        Firmware::bytes_from(self, address)
    }
}

impl Firmware {
    /// The effect of the instruction at a run address, without the condition that an IT block gives it.
    pub fn effect_alone(&self, address: u32) -> Effect {
        self.architecture.effect(self, address)
    }

    /// The instruction at a run address, if the file holds a valid one there.
    pub fn disassemble(&self, address: u32) -> Option<Disassembly> {
        self.architecture.disassemble(
            self,
            self.it_block(address).map_or(address, |(start, _)| start),
            address,
        )
    }

    /// The same without the condition that an IT block gives it.
    pub fn disassemble_alone(&self, address: u32) -> Option<Disassembly> {
        self.architecture.disassemble(self, address, address)
    }

    /// The address of the IT instruction that gives the one at `address` a condition, and that condition.
    pub fn it_block(&self, address: u32) -> Option<(u32, &'static str)> {
        (self.architecture == Architecture::Armv7m).then_some(())?;
        thumb::it_block(self, address, || Some(self.symbol_at(address)?.address))
    }
}
