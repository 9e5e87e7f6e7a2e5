//! A run on the symbolic simulator, which is set up for one leakage model.

use super::observe::Leakage;
use crate::base::error::Result;
use crate::expr::Store;
use crate::policy::{Notion, Policy, Settings, Target};
use crate::run::{Cycle, Design, FirmwareRun, Labels, NetlistRun, Run};
use crate::sim::{Program, Simulator, Visitor};

const TABLE_BYTES: std::ops::RangeInclusive<u32> = 16..=4096;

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
        name_tables(design, sim.store_mut());
        Ok(Self { sim, labels: Labels::new(settings.seed, settings.notion != Notion::Probing), run })
    }
}

/// Lets expressions call a look-up by the symbol of its table.
fn name_tables(design: &Design, store: &mut Store) {
    let Some(firmware) = design.firmware() else { return };
    let fits = |size: u32| size.is_power_of_two() && TABLE_BYTES.contains(&size);
    for symbol in firmware.symbols().iter().filter(|symbol| fits(symbol.size)) {
        if let Some(bytes) = firmware.bytes_from(symbol.address).get(..symbol.size as usize) {
            store.name_table(&symbol.name, bytes);
        }
    }
}
