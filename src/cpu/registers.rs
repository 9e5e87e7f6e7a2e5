//! Finds the flip-flops of a processor register by loading a marked word into it, so no profile has to name
//! them and a netlist may have lost its names.

use hashbrown::HashMap;

use super::{Bus, LinkedCore};
use crate::base::error::{Error, Result};
use crate::expr::{Expr, Role, Variable};
use crate::sim::{Program, Simulator, Stability};

/// Ample for a dozen instructions on a multi-cycle core.
pub(super) const CYCLES: usize = 150;

/// The flip-flop of one bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RegisterBit {
    /// Its position among the netlist's registers.
    pub flop: usize,
    pub inverted: bool,
}

/// The flip-flops of an error-detecting code: for a register's bit, each that holds a parity over it.
#[derive(Default)]
pub(crate) struct CheckBits(HashMap<RegisterBit, Vec<usize>>);

impl CheckBits {
    /// Like [`find_register`], and notes the register's check bits.
    pub fn find_register(&mut self, core: &LinkedCore, register: usize) -> Result<Vec<RegisterBit>> {
        let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
        let bits = load_marks(core, &mut sim, register)?;
        for flop in 0..core.netlist.registers.len() {
            let content = sim.content(flop);
            let marks = sim.store().sum(content).atoms().map(|atom| sim.store().as_variable(atom));
            let marks: Vec<Variable> = marks.collect::<Option<_>>().unwrap_or_default();
            for mark in marks.iter().filter(|_| marks.len() > 1) {
                self.0.entry(bits[mark.bit as usize]).or_default().push(flop);
            }
        }
        Ok(bits)
    }

    /// The flip-flops that change whenever `bit` does.
    pub fn over(&self, bit: RegisterBit) -> &[usize] {
        self.0.get(&bit).map_or(&[], Vec::as_slice)
    }

    /// Call it before `bit` is forced to `new`. Stale check bits would hide their own leaks, and raise an alert that
    /// depends on the data.
    pub fn update(&self, sim: &mut Simulator, bit: RegisterBit, new: Expr) {
        for &flop in self.over(bit) {
            let terms = [sim.content(flop), sim.content(bit.flop).inverted_if(bit.inverted), new];
            let parity = sim.store_mut().total(&terms);
            sim.force(flop, parity);
        }
    }
}

pub(super) fn find_register(core: &LinkedCore, register: usize) -> Result<Vec<RegisterBit>> {
    Ok(find_registers(core, &[register])?.concat())
}

pub(crate) fn find_registers(core: &LinkedCore, registers: &[usize]) -> Result<Vec<Vec<RegisterBit>>> {
    let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
    registers.iter().map(|&register| load_marks(core, &mut sim, register)).collect()
}

/// A bus with the `code` that is made for the address of a marked word, and the bits of that word.
pub(super) fn marked_bus(
    core: &LinkedCore,
    sim: &mut Simulator,
    label: u32,
    code: impl FnOnce(u32) -> Vec<u8>,
) -> (Bus, Vec<Expr>) {
    let (stub, marked) = (core.sequences().scratch_top(), core.sequences().scratch_top() + 0x100);
    let mut bus = Bus::new(core, stub, false, 1);
    let marks: Vec<Expr> = (0..32)
        .map(|bit| sim.store_mut().variable(Variable { role: Role::Public, label, bit, concrete: false }))
        .collect();
    for (address, byte) in (marked..).zip(marks.as_chunks().0) {
        bus.memory.set_byte(address, *byte);
    }
    bus.memory.map_zeroes(0, marked);
    bus.memory.load(stub, &code(marked));
    (bus, marks)
}

fn load_marks(core: &LinkedCore, sim: &mut Simulator, register: usize) -> Result<Vec<RegisterBit>> {
    let lost = || Error::new("a word that was loaded into it is not in exactly 32 flip-flops of the core");
    let (mut bus, marks) =
        marked_bus(core, sim, register as u32, |marked| core.sequences().load_register(register, marked));
    bus.reset(sim);
    for _ in 0..CYCLES {
        let requests = bus.requests(sim).map_err(|_| lost())?;
        bus.serve(sim, &requests).map_err(|_| lost())?;
        bus.tick(sim);
    }
    let contents: Vec<Expr> =
        core.netlist.registers.iter().map(|register| sim.expr(register.output)).collect();
    let locate = |&mark: &Expr| {
        let mut holders = (0..contents.len()).filter(|&flop| contents[flop].plain() == mark);
        match (holders.next(), holders.next()) {
            (Some(flop), None) => Ok(RegisterBit { flop, inverted: contents[flop].is_inverted() }),
            _ => Err(lost()),
        }
    };
    marks.iter().map(locate).collect()
}
