//! The gates for each of Yosys's own cell types.

mod arithmetic;
mod flop;
mod logic;
mod memory;
mod pins;
mod ram;
mod select;

use super::circuit::Circuit;
use crate::base::error::{Result, bail};
pub(super) use flop::{FlipFlop, latch};
pub(super) use memory::Memories;
pub(super) use pins::{Pins, UNSET, WordInput, check_cell, in_cell};
pub(super) use ram::{Ram, ReadPort, WritePort};
pub(super) use select::{decode, lookup, mux_tree};

pub(super) fn lower_internal(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let families = [logic::gate, flop::lower, logic::word, select::lower, arithmetic::lower];
    for lower in families {
        if lower(pins, circuit)? {
            return Ok(());
        }
    }
    match pins.kind() {
        "$fsm" => bail!("state machine cells are not supported; run Yosys's `fsm_map` first"),
        "$anyconst" | "$anyseq" | "$anyinit" | "$allconst" | "$allseq" | "$initstate" | "$equiv" => {
            bail!("this cell belongs to a formal proof, not to hardware; read the design without `-formal`")
        }
        kind => bail!("unknown cell type `{kind}`; Yosys's `techmap` may turn it into known cells"),
    }
}
