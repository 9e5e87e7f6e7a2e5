//! A run on the symbolic simulator, which is set up for one leakage model.

use super::observe::Leakage;
use crate::base::error::Result;
use crate::expr::Store;
use crate::firmware::Symbol;
use crate::policy::{Notion, Policy, Settings, Target};
use crate::run::{Cycle, Design, FirmwareRun, Labels, NetlistRun, Run};
use crate::sim::{Program, Simulator, Visitor};

/// A smaller table is a few gates, and has no name in an expression.
const FEWEST_TABLE_BYTES: u32 = 8;

/// A run under way.
pub(crate) struct Session {
    pub sim: Simulator,
    pub labels: Labels,
    pub run: Box<dyn Run>,
}

impl Session {
    pub fn step(&mut self) -> Result<Option<Cycle>> {
        self.run.step(&mut self.sim, &mut self.labels)
    }

    /// Shows every expression that outlasts the cycle.
    pub fn visit(&mut self, visitor: Visitor) {
        self.sim.visit(visitor);
        self.run.visit(visitor);
        self.labels.visit(visitor);
    }

    pub fn start(design: &Design, policy: &Policy, settings: &Settings, leakage: &Leakage) -> Result<Self> {
        let run: Box<dyn Run> = match (design, &policy.target) {
            (Design::Netlist(netlist), Target::Netlist(run)) => {
                Box::new(NetlistRun::new(netlist, policy, run, settings)?)
            }
            (Design::Firmware(core, firmware), Target::Firmware(run)) => {
                Box::new(FirmwareRun::new(core, firmware, policy, run, leakage.transitions, settings.effort)?)
            }
            _ => unreachable!("the design was loaded for this policy"),
        };
        let mut sim = Simulator::new(Program::new(design.netlist(), leakage.stability, leakage.words));
        sim.prune(design.netlist());
        name_tables(design, sim.store_mut());
        Ok(Self {
            sim,
            labels: Labels::new(settings.seed, settings.notion != Notion::Probing).reserving(&policy.labels),
            run,
        })
    }
}

/// Lets expressions call a look-up by the symbol of its table.
fn name_tables(design: &Design, store: &mut Store) {
    let Some(firmware) = design.firmware() else { return };
    // A linker's symbol, such as `__DATA_BEGIN__`, may start at the same address as the table's own.
    let is_table = |symbol: &&Symbol| {
        symbol.size >= FEWEST_TABLE_BYTES
            && !symbol.is_function
            && firmware.symbol_at(symbol.address) == Some(symbol)
    };
    for symbol in firmware.symbols().iter().filter(is_table) {
        let bytes = firmware.bytes_from(symbol.address).get(..symbol.size as usize).unwrap_or_default();
        store.name_table(
            symbol.spelling(),
            symbol.address..symbol.address.saturating_add(symbol.size),
            bytes,
        );
    }
}
